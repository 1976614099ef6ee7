//! All that restricts a call: deny and ask rules, and the paths that are always protected.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use harness_core::__private::worktree;

use super::path_pattern::PathPattern;
use super::rule::{Rule, Target};
use super::verdict::{Finding, Level};

/// Files and folders, at any depth, whose content decides what runs later.
const PROTECTED: &[&str] = &[
    ".git",
    ".gitconfig",
    ".harness",
    ".claude",
    ".claude.json",
    ".codebuddy",
    ".codebuddy.json",
    ".mcp.json",
    "managed-settings.json",
    ".profile",
    ".bashrc",
    ".bash_aliases",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".zshenv",
    ".zshrc",
    ".zprofile",
    ".zlogin",
    ".zlogout",
    ".kshrc",
    ".cshrc",
    ".tcshrc",
    ".envrc",
    "config.fish",
    "bash.bashrc",
];

#[derive(Clone, Debug, Default)]
pub(super) struct Restrictions {
    /// Deny rules, then ask rules.
    pub(super) rules: Vec<Arc<Rule>>,
    /// Those of them that are about paths, in the same order.
    path_rules: Vec<Arc<Rule>>,
    /// Matches every path that any of those does, and so clears most files in one test.
    any_path: OnceLock<Option<PathPattern>>,
    pub(super) protected: Vec<PathBuf>,
}

impl Restrictions {
    pub(super) fn add(&mut self, rule: Rule) {
        let rule = Arc::new(rule);
        let insert = |rules: &mut Vec<Arc<Rule>>| {
            rules.insert(rules.partition_point(|held| held.list <= rule.list), rule.clone());
        };
        insert(&mut self.rules);
        if matches!(rule.target, Target::Read(_) | Target::Edit(_)) {
            insert(&mut self.path_rules);
            self.any_path.take();
        }
    }

    /// The first rule against this kind of access to any path at all.
    pub(super) fn any_path_rule(&self, writes: bool) -> Option<&Rule> {
        self.path_rules.iter().map(|rule| &**rule).find(|rule| rule.restricts(writes))
    }

    /// The strictest rule against this access.
    pub(super) fn path_rule(&self, root: &Path, path: &Path, writes: bool) -> Option<&Rule> {
        let mut rules = self.path_rules.iter().map(|rule| &**rule);
        let any_path = self.any_path.get_or_init(|| {
            PathPattern::any_of(rules.clone().map(Rule::path_pattern).collect::<Option<Vec<_>>>()?)
        });
        if any_path.as_ref().is_some_and(|any| !any.matches(root, path)) {
            return None;
        }
        rules.find(|rule| rule.restricts(writes) && rule.matches_path(root, path))
    }

    /// The strictest objection to this access.
    pub(super) fn objection(&self, root: &Path, path: &Path, writes: bool) -> Option<Finding> {
        let access =
            || format!("it {} {}", if writes { "writes" } else { "reads" }, path.display());
        if let Some(rule) = self.path_rule(root, path, writes) {
            return Some(Finding::against(rule, access()));
        }
        (writes && self.protects(root, path)).then(|| {
            let reason = "where settings, hooks and the repository are always protected";
            Finding::new(Level::AlwaysAsk, format!("{}, {reason}", access()))
        })
    }

    fn protects(&self, root: &Path, path: &Path) -> bool {
        // A workspace may itself lie in such a folder, as worktrees do.
        let mut names = path.strip_prefix(root).unwrap_or(path).iter();
        names.any(|name| PROTECTED.iter().any(|protected| name.eq_ignore_ascii_case(protected)))
            || self.is_listed(path)
            || worktree::original(path).is_some_and(|path| self.is_listed(&path))
    }

    fn is_listed(&self, path: &Path) -> bool {
        self.protected.iter().any(|protected| path.starts_with(protected))
    }

    /// Whether the name of something protected stands anywhere in a command line.
    pub(super) fn is_protected_name_in(&self, line: &str) -> bool {
        let line = line.replace(['\'', '"', '\\'], "");
        line.split(|c: char| !(c.is_alphanumeric() || "._-".contains(c))).any(|name| {
            PROTECTED.iter().any(|protected| name.eq_ignore_ascii_case(protected))
                || self.protected.iter().any(|path| path.file_name().is_some_and(|n| n == name))
        })
    }
}

impl Rule {
    /// A file that is denied for reading is denied for writing too.
    fn restricts(&self, writes: bool) -> bool {
        match &self.target {
            Target::Read(path) => !writes || (path.is_some() && self.list == super::List::Deny),
            Target::Edit(_) => writes,
            _ => false,
        }
    }

    /// `None` if it is not limited to some paths.
    fn path_pattern(&self) -> Option<&PathPattern> {
        match &self.target {
            Target::Read(pattern) | Target::Edit(pattern) => pattern.as_ref(),
            _ => None,
        }
    }

    pub(super) fn matches_path(&self, root: &Path, path: &Path) -> bool {
        matches!(&self.target, Target::Read(pattern) | Target::Edit(pattern)
            if pattern.as_ref().is_none_or(|pattern| pattern.matches(root, path)))
    }
}
