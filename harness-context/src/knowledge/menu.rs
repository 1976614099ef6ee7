//! The list of what the model may ask for, a line each.

use std::collections::HashSet;
use std::path::Path;

use harness_core::{QuickEstimate, TokenCounter};

use super::document::{Document, Tag};
use super::markdown::one_line;
use super::skill::MAX_DESCRIPTION_CHARS;
use super::{Knowledge, Load};

/// A description that is cut shorter than this says nothing.
const LEAST_CHARS: usize = 24;

pub(super) struct Entry<'a> {
    pub(super) name: String,
    description: String,
    path: Option<&'a Path>,
}

pub(crate) struct Menu<'a> {
    /// Each line, with the name and the file of what it lists.
    pub(crate) lines: Vec<(String, Option<&'a Path>, String)>,
    unlisted: usize,
}

pub(super) fn entries(knowledge: &Knowledge) -> impl Iterator<Item = Entry<'_>> {
    let skills = knowledge.skills().iter().filter(|skill| skill.load() == Load::OnRequest);
    // A team may keep one rule for each of its products.
    let mut names = HashSet::new();
    let rules = (knowledge.rules().iter())
        .filter(move |rule| rule.load() == Load::OnRequest && names.insert(rule.name()));
    let skills = skills.map(|skill| Entry {
        name: skill.name().into(),
        description: skill.menu_text(),
        path: skill.path(),
    });
    skills.chain(rules.map(|rule| Entry {
        name: match knowledge.skill(rule.name()) {
            Some(_) => format!("rule:{}", rule.name()),
            None => rule.name().into(),
        },
        description: rule.description().unwrap_or_default().into(),
        path: rule.path(),
    }))
}

impl Entry<'_> {
    fn line(&self, chars: usize) -> String {
        match one_line(&self.description, chars) {
            description if description.is_empty() => format!("- {}", self.name),
            description => format!("- {}: {description}", self.name),
        }
    }
}

impl<'a> Menu<'a> {
    /// The longest descriptions are cut first. Then all go, and last the names.
    pub(super) fn within(knowledge: &'a Knowledge, budget: u64) -> Option<Self> {
        let entries: Vec<_> = entries(knowledge).collect();
        let cost = |entry: &Entry<'_>, chars| QuickEstimate.count(&(entry.line(chars) + "\n")) + 1;
        let fits =
            |chars: &usize| entries.iter().map(|entry| cost(entry, *chars)).sum::<u64>() <= budget;
        let lengths: Vec<_> = (LEAST_CHARS..=MAX_DESCRIPTION_CHARS).step_by(8).collect();
        let chars = match fits(&MAX_DESCRIPTION_CHARS) {
            true => MAX_DESCRIPTION_CHARS,
            false => lengths[..lengths.partition_point(fits)].last().copied().unwrap_or(0),
        };
        let mut spent = 0;
        let listed = entries.iter().take_while(|entry| {
            spent += cost(entry, chars);
            spent <= budget
        });
        let lines: Vec<_> =
            listed.map(|entry| (entry.name.clone(), entry.path, entry.line(chars))).collect();
        (!entries.is_empty()).then(|| Self { unlisted: entries.len() - lines.len(), lines })
    }

    pub(crate) fn is_from_code(&self) -> bool {
        self.lines.iter().all(|(_, path, _)| path.is_none())
    }

    pub(crate) fn document(&self) -> Document {
        let more = (self.unlisted > 0)
            .then(|| format!("And {} more: ask Skill for \"?\".", self.unlisted));
        let lines: Vec<_> =
            self.lines.iter().map(|(.., line)| line.as_str()).chain(more.as_deref()).collect();
        Document::new(Tag::Skills, "the menu of skills", lines.join("\n"))
    }
}
