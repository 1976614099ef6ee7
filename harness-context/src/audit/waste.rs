//! The waste in what every request carries. A block is counted by the first finding that claims it.

use std::collections::BTreeMap;

use harness_core::TokenCounter;

use super::blocks::{Block, Shape, empty_headings, split};
use super::phrases::Phrases;
use super::repeats::RepeatIndex;
use super::{Finding, FindingKind};
use crate::Knowledge;
use crate::knowledge::markdown::one_line;
use crate::knowledge::{Document, Load, Rule};

const LEAST_REPEAT: u64 = 30;
/// A rule or a skill may quote an instruction or two.
const LEAST_REPEAT_OF_DEFERRED: u64 = 100;
/// A file that repeats this share of itself is best deleted.
const REDUNDANT_SHARE: f64 = 0.8;
/// One that repeats this share of another product's file is its counterpart.
const TWIN_SHARE: f64 = 0.5;
const LARGE_RULE: u64 = 1_000;
const LARGE_RULE_ON_A_SUBJECT: u64 = 400;
const LARGE_RULE_WITH_GLOBS: u64 = 100;
const LARGE_MEMORY: u64 = 1_500;
const LEAN_MEMORY: u64 = 500;

/// Words in a rule's name or title, and the files that such a rule is about.
const SUBJECTS: [(&str, &str); 14] = [
    ("react,jsx,tsx,frontend,front end,前端", "*.{tsx,jsx}"),
    ("vue", "*.vue"),
    ("typescript", "*.{ts,tsx}"),
    ("javascript", "*.{js,jsx}"),
    ("css,scss,tailwind", "*.{css,scss}"),
    ("python,django,pytest", "*.py"),
    ("rust", "*.rs"),
    ("golang", "*.go"),
    ("java,spring", "*.java"),
    ("swift,ios", "*.swift"),
    ("sql,migration,migrations,database,数据库", "*.sql"),
    ("docker,dockerfile", "Dockerfile*"),
    ("terraform", "*.tf"),
    ("kubernetes,k8s,helm", "*.yaml"),
];

/// In a rule's first lines, these say that it is for some work only.
const FOR_SOME_WORK: &str = "only when,only for,only applies,applies only,when editing,when working on,when working with,when working in,when writing,when changing,仅在,仅适用,只适用";

struct AuditedText<'a> {
    document: &'a Document,
    blocks: Vec<Block>,
    /// Its tokens that no finding has counted.
    unclaimed_tokens: u64,
}

struct WasteFinder<'a> {
    counter: &'a dyn TokenCounter,
    findings: Vec<Finding>,
}

pub(super) fn find(
    knowledge: &Knowledge,
    memory: &[Document],
    counter: &dyn TokenCounter,
) -> Vec<Finding> {
    let text = |document| AuditedText {
        document,
        blocks: split(&document.text),
        unclaimed_tokens: counter.count(&document.render()),
    };
    let mut texts: Vec<_> = knowledge.always_loaded().into_iter().chain(memory).map(text).collect();
    let mut finder = WasteFinder { counter, findings: Vec::new() };
    texts.iter_mut().for_each(|text| finder.not_a_rule(text, knowledge));
    finder.repeats(&mut texts, knowledge);
    finder.broken_imports(&mut texts, knowledge);
    for text in &mut texts {
        finder.empty_sections_and_placeholders(text);
        if let Some(rule) = knowledge.rule_of(text.document) {
            finder.large_rule(text, rule);
        }
    }
    finder.large_memory(&texts[texts.len() - memory.len()..]);
    finder.findings
}

impl AuditedText<'_> {
    fn unclaimed(&self, at: &[usize], counter: &dyn TokenCounter) -> u64 {
        let blocks = at.iter().map(|at| &self.blocks[*at]).filter(|block| !block.is_claimed);
        blocks.map(|block| counter.count(&block.text)).sum::<u64>().min(self.unclaimed_tokens)
    }

    fn claim(&mut self, at: &[usize], counter: &dyn TokenCounter) -> u64 {
        let tokens = self.unclaimed(at, counter);
        at.iter().for_each(|at| self.blocks[*at].is_claimed = true);
        let is_emptied = self.blocks.iter().all(|block| block.is_claimed);
        let tokens = if is_emptied { self.unclaimed_tokens } else { tokens };
        self.unclaimed_tokens -= tokens;
        tokens
    }

    fn quote(&self, at: usize) -> String {
        format!("\"{}\"", one_line(&self.blocks[at].text, 60))
    }
}

impl WasteFinder<'_> {
    fn report(&mut self, kind: FindingKind, paths: &[&str], tokens: u64, message: String) {
        let mut paths: Vec<_> = paths.iter().map(|path| (*path).to_owned()).collect();
        paths.dedup();
        self.findings.push(Finding { kind, paths, tokens, message });
    }

    fn not_a_rule(&mut self, text: &mut AuditedText<'_>, knowledge: &Knowledge) {
        let Some(rule) = knowledge.rule_of(text.document).filter(|it| it.path().is_some()) else {
            return;
        };
        let own_name = rule.name().rsplit('/').next().unwrap_or_default().to_lowercase();
        if ["readme", "changelog", "license"]
            .contains(&own_name.split('.').next().unwrap_or_default())
        {
            let (name, all) = (&text.document.name, Vec::from_iter(0..text.blocks.len()));
            let message =
                format!("{name} loads as a rule, with every request. Move it out of that folder.");
            self.report(FindingKind::NotARule, &[name], text.claim(&all, self.counter), message);
        }
    }

    fn repeats(&mut self, texts: &mut [AuditedText<'_>], knowledge: &Knowledge) {
        // What loads only when needed comes first, since the copy to remove is the one in every request.
        let shown = |path: Option<_>, name: &str| {
            path.map_or(name.into(), |path| knowledge.display_path(path).display().to_string())
        };
        let rules = knowledge.rules().iter().filter(|rule| rule.load() != Load::Always);
        let rules = rules.map(|rule| (shown(rule.path(), rule.name()), rule.text()));
        let skills = knowledge
            .skills()
            .iter()
            .map(|skill| (shown(skill.path(), skill.name()), skill.body()));
        let (mut seen, mut names) = (RepeatIndex::default(), Vec::new());
        for (name, text) in rules.chain(skills) {
            seen.add(names.len(), &split(text));
            names.push(name);
        }

        let deferred = names.len();
        for text in texts {
            let own = names.len();
            names.push(text.document.name.clone());
            let mut by_origin = BTreeMap::<_, Vec<_>>::new();
            for (at, origin) in seen.add(own, &text.blocks).into_iter().enumerate() {
                origin.into_iter().for_each(|origin| by_origin.entry(origin).or_default().push(at));
            }
            for (origin, mut blocks) in by_origin {
                let tokens = text.unclaimed(&blocks, self.counter);
                if tokens < if origin < deferred { LEAST_REPEAT_OF_DEFERRED } else { LEAST_REPEAT }
                {
                    continue;
                }
                let (name, other, first) = (&names[own], &names[origin], text.quote(blocks[0]));
                let message = if origin == own {
                    format!("{name} repeats itself, from {first} on. Say each thing once.")
                } else if are_for_two_products(name, other) {
                    // Each product reads only its own, so neither can go.
                    let is_twin = tokens as f64 >= text.unclaimed_tokens as f64 * TWIN_SHARE;
                    match (is_twin, origin < deferred) {
                        (false, _) => continue,
                        (true, true) => format!(
                            "{name} is sent with every request, while its twin {other} waits until it is needed. Have it wait too."
                        ),
                        (true, false) => format!(
                            "{name} and its twin {other} differ a little, so both are sent. Give them the same text, which then loads once."
                        ),
                    }
                } else if tokens as f64 >= text.unclaimed_tokens as f64 * REDUNDANT_SHARE {
                    blocks = (0..text.blocks.len()).collect();
                    format!(
                        "{name} says little that {other} does not. Move what differs there, and delete it."
                    )
                } else {
                    format!(
                        "{name} repeats part of {other}, from {first} on. Keep that in one of them."
                    )
                };
                self.report(
                    FindingKind::Duplicate,
                    &[name, other],
                    text.claim(&blocks, self.counter),
                    message,
                );
            }
        }
    }

    fn broken_imports(&mut self, texts: &mut [AuditedText<'_>], knowledge: &Knowledge) {
        for (file, import) in knowledge.broken_imports() {
            let (mention, name) = (format!("@{import}"), file.display().to_string());
            let text = texts.iter_mut().find(|text| text.document.path.as_ref() == Some(file));
            let tokens = text.map_or(0, |text| {
                // A paragraph has more to say than its import.
                let is_meant = |block: &Block| {
                    block.text.contains(&mention) && block.text.len() < mention.len() + 80
                };
                let at = text.blocks.iter().position(is_meant);
                text.claim(at.as_slice(), self.counter)
            });
            let message = format!(
                "{name} imports {mention}, which does not exist. Correct the path, or remove the import."
            );
            self.report(FindingKind::BrokenImport, &[&name], tokens, message);
        }
    }

    fn empty_sections_and_placeholders(&mut self, text: &mut AuditedText<'_>) {
        let name = &text.document.name;
        let mut empty = empty_headings(&text.blocks, None);
        empty.retain(|at| !text.blocks[*at].is_claimed);
        if let Some(first) = empty.first() {
            let which = and_more(text.quote(*first), empty.len());
            let message = format!(
                "{name} has nothing under {which}. Write each such section, or remove its heading."
            );
            self.report(
                FindingKind::EmptySection,
                &[name],
                text.claim(&empty, self.counter),
                message,
            );
        }

        let is_open = |at: &usize| {
            text.blocks[*at].shape == Shape::Placeholder && !text.blocks[*at].is_claimed
        };
        let mut blanks: Vec<_> = (0..text.blocks.len()).filter(is_open).collect();
        if let Some(first) = blanks.first() {
            let which = and_more(text.quote(*first), blanks.len());
            let message =
                format!("{name} has the placeholder {which}. Fill each in, or remove it.");
            blanks.extend(empty_headings(&text.blocks, Some(Shape::Placeholder)));
            self.report(
                FindingKind::Placeholder,
                &[name],
                text.claim(&blanks, self.counter),
                message,
            );
        }
    }

    fn large_rule(&mut self, text: &AuditedText<'_>, rule: &Rule) {
        let title = text.document.text.lines().next().filter(|line| line.starts_with('#'));
        let about = Phrases::of(
            &[rule.name(), title.unwrap_or_default(), rule.description().unwrap_or_default()]
                .join(" "),
        );
        let subject = SUBJECTS.iter().find(|(words, _)| about.find(words).is_some());
        let is_for_some_work =
            Phrases::of(&one_line(rule.text(), 300)).find(FOR_SOME_WORK).is_some();
        let (least, cure) = match subject {
            _ if !rule.globs().is_empty() => (LARGE_RULE_WITH_GLOBS, "It names paths already; set `alwaysApply: false` so that it waits for them.".into()),
            Some((_, glob)) => (LARGE_RULE_ON_A_SUBJECT, format!("Set `alwaysApply: false` and `paths`, such as \"{glob}\".")),
            None => (if is_for_some_work { LARGE_RULE_ON_A_SUBJECT } else { LARGE_RULE }, "Set `alwaysApply: false`, with `paths` or with a `description` for the model to ask by.".into()),
        };
        if text.unclaimed_tokens >= least {
            let name = &text.document.name;
            self.report(
                FindingKind::LargeRule,
                &[name],
                text.unclaimed_tokens,
                format!("{name} is sent with every request. {cure}"),
            );
        }
    }

    fn large_memory(&mut self, files: &[AuditedText<'_>]) {
        let tokens: u64 = files.iter().map(|file| file.unclaimed_tokens).sum();
        let is_cut = files.iter().any(|file| file.document.text.contains(" not loaded.]"));
        if tokens > LARGE_MEMORY || is_cut {
            let paths: Vec<_> = files.iter().map(|file| file.document.name.as_str()).collect();
            let cut = if is_cut { ", and has more than is loaded" } else { "" };
            let message = format!(
                "Memory takes {tokens} tokens{cut}. Cut it to about {LEAN_MEMORY}: drop what code and history show, and move detail to files that it names."
            );
            self.report(
                FindingKind::OversizedMemory,
                &paths,
                tokens.saturating_sub(LEAN_MEMORY),
                message,
            );
        }
    }
}

fn are_for_two_products(one: &str, other: &str) -> bool {
    let product = |path: &str| {
        let folders = [".claude/rules/", ".codebuddy/rules/", ".cursor/rules/", ".agents/rules/"];
        folders.into_iter().find(|folder| path.contains(folder))
    };
    product(one).zip(product(other)).is_some_and(|(one, other)| one != other)
}

fn and_more(first: String, count: usize) -> String {
    if count > 1 { format!("{first} and {} more", count - 1) } else { first }
}
