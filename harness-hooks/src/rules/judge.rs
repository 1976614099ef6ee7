//! Judges one call: by its name, then by each thing that it touches.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use harness_core::__private::worktree::is_in_other_checkout;
use harness_core::Mode;
use harness_core::permission::{Decision, PermissionRequest};
use harness_core::tool::Effect;
use harness_core::workspace::Workspace;

use super::rule::{List, Rule, Target};
use super::verdict::{Finding, Level, Verdict};
use super::{Rules, path_pattern, web};
use crate::paths::normalize;
use crate::shell::usage::Reach;

/// The work on one call. It gathers findings, and the strictest of them decides.
pub(super) struct Judge<'a> {
    pub(super) rules: &'a Rules,
    pub(super) allow: &'a [Arc<Rule>],
    pub(super) workspace: Option<&'a dyn Workspace>,
    pub(super) root: &'a Path,
    /// Whether an allow rule names the tool itself.
    pub(super) tool_is_allowed: bool,
    /// The command line that is being judged.
    pub(super) line: &'a str,
    /// The allow rule that came nearest to a command that none matches.
    pub(super) nearest_rule: Option<&'a Rule>,
    call: &'a PermissionRequest,
    findings: Vec<Finding>,
    allowed_by: Vec<Arc<Rule>>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(
        rules: &'a Rules,
        allow: &'a [Arc<Rule>],
        call: &'a PermissionRequest,
    ) -> Self {
        let workspace = call.workspace().ok().map(|workspace| &**workspace);
        Self {
            rules,
            allow,
            workspace,
            root: workspace.map_or(Path::new("/"), Workspace::root),
            tool_is_allowed: false,
            line: "",
            nearest_rule: None,
            call,
            findings: Vec::new(),
            allowed_by: Vec::new(),
        }
    }

    pub(super) async fn verdict(mut self) -> Verdict {
        let (tool, input) = (self.call.tool(), self.call.input());
        if let Some(rule) =
            self.rules.restrictions.rules.iter().find(|r| r.matches_call(tool, input))
        {
            self.add_finding(Finding::against(rule, format_args!("it calls {tool}")));
        }
        self.tool_is_allowed = self.allowing_rule(|rule| rule.matches_call(tool, input)).is_some();
        for effect in self.call.effects().iter() {
            match effect {
                Effect::Session { .. } | Effect::Delegate { .. } => {}
                Effect::Read { path, resolved, .. } => {
                    self.check_path(path, resolved, false);
                    self.permit_path(path, resolved, false);
                }
                Effect::Write { path, resolved, .. } => {
                    self.check_path(path, resolved, true);
                    self.check_below(path, resolved, true, &Reach::All, None).await;
                    self.permit_path(path, resolved, true);
                }
                Effect::Command { line, directory, .. } => self.command_line(line, directory).await,
                Effect::WriteResource { .. } if self.rules.mode == Mode::Plan => {
                    self.refuse_in_plan(format_args!("it {effect}"));
                }
                _ if self.tool_is_allowed => {}
                _ => self.ask(format_args!("it {effect}"), || web::rule_for_call(tool, input)),
            }
        }
        self.conclude()
    }

    pub(super) fn add_finding(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    pub(super) fn is_denied(&self) -> bool {
        self.findings.iter().any(|finding| finding.level == Level::Deny)
    }

    /// Nothing allows `act`, so it is up to the mode.
    pub(super) fn ask(&mut self, act: impl Display, remedy: impl FnOnce() -> Option<String>) {
        let hook_allowed = self.call.hooks_said() == Some(&Decision::Allow);
        if self.rules.mode != Mode::BypassPermissions && !hook_allowed {
            let reason = format!("{act}, which no rule allows in {} mode", self.rules.mode);
            let remedy = remedy().filter(|rule| reads_as_written(rule));
            self.add_finding(Finding { level: Level::Ask, reason, remedy });
        }
    }

    /// What `act` does cannot be told. It asks in every mode if it could be what `rule` is against,
    /// or if it `writes` in a line that names something protected.
    pub(super) fn cannot_check(&mut self, act: impl Display, rule: Option<&Rule>, writes: bool) {
        let reason = match rule {
            Some(rule) => format!("{act}, so it cannot be checked against {rule}"),
            None if writes && self.rules.restrictions.is_protected_name_in(self.line) => {
                format!("{act}, and the command names a protected file")
            }
            None if writes => return self.ask(act, || None),
            None => return,
        };
        self.add_finding(Finding::new(Level::AlwaysAsk, reason));
    }

    pub(super) fn refuse_in_plan(&mut self, act: impl Display) {
        if self.rules.mode == Mode::Plan {
            self.add_finding(Finding::new(
                Level::Deny,
                format!("{act}, and plan mode allows no changes"),
            ));
        }
    }

    /// A subagent in a worktree changes no other checkout.
    pub(super) fn keep_to_worktree(&mut self, verb: &str, path: &Path) {
        if self.call.subagent().is_some() && is_in_other_checkout(self.root, path) {
            let (path, root) = (path.display(), self.root.display());
            self.add_finding(Finding::new(
                Level::Deny,
                format!("it {verb} {path}, outside your worktree {root}"),
            ));
        }
    }

    /// The first allow rule that `matches`, which the verdict then names.
    pub(super) fn allowing_rule(&mut self, matches: impl Fn(&Rule) -> bool) -> Option<&'a Rule> {
        let rule = self.allow.iter().find(|rule| matches(rule))?;
        if !self.allowed_by.iter().any(|named| Arc::ptr_eq(named, rule)) {
            self.allowed_by.push(rule.clone());
        }
        Some(rule)
    }

    pub(super) fn is_inside(&self, resolved: &Path) -> bool {
        self.workspace.is_some_and(|workspace| workspace.contains(resolved))
            || self.rules.directories.iter().any(|folder| resolved.starts_with(folder))
    }

    /// Applies all that restricts a path. Either the link or its target can match.
    pub(super) fn check_path(&mut self, path: &Path, resolved: &Path, writes: bool) {
        let (path, resolved) =
            (normalize(&self.root.join(path)), normalize(&self.root.join(resolved)));
        let restrictions = &self.rules.restrictions;
        self.findings.extend(restrictions.objection(self.root, &resolved, writes));
        if path != resolved {
            self.findings.extend(restrictions.objection(self.root, &path, writes));
        }
        if writes {
            self.refuse_in_plan(format_args!("it writes {}", resolved.display()));
            self.keep_to_worktree("writes", &resolved);
        }
    }

    /// Asks unless the mode or a rule allows a path. Both the link and its target must match.
    pub(super) fn permit_path(&mut self, path: &Path, resolved: &Path, writes: bool) {
        let inside = self.is_inside(resolved);
        if self.tool_is_allowed || (inside && (!writes || self.rules.mode == Mode::AcceptEdits)) {
            return;
        }
        let root = self.root;
        let mut spellings = vec![normalize(&root.join(path)), normalize(&root.join(resolved))];
        spellings.dedup();
        for path in spellings {
            // What may be edited may be read.
            let applies = |rule: &Rule| !writes || matches!(rule.target, Target::Edit(_));
            if self.allowing_rule(|rule| applies(rule) && rule.matches_path(root, &path)).is_none()
            {
                let (verb, tool) = if writes { ("writes", "Edit") } else { ("reads", "Read") };
                let place = if inside { "" } else { ", outside the workspace" };
                self.ask(format_args!("it {verb} {}{place}", resolved.display()), || {
                    Some(format!("{tool}({})", path_pattern::exact_pattern(&path)))
                });
            }
        }
    }

    /// Only for a call that merely lacks an allow rule: it must not help anyone past a denial.
    fn hint(&self) -> String {
        let partly = || self.allowed_by.iter().find(|rule| rule.command_is(|_| true));
        match self.nearest_rule {
            _ if self.findings.is_empty() => String::new(),
            Some(rule) => format!(" (the nearest allow rule is `{}`)", rule.text),
            None => partly()
                .map(|rule| format!(" (the allow rule `{}` covers only a part)", rule.text))
                .unwrap_or_default(),
        }
    }

    fn conclude(self) -> Verdict {
        let hint = self.hint();
        let Self { findings, allowed_by, .. } = self;
        let hooks = self.call.hooks_said().cloned().unwrap_or(Decision::Allow);
        let remedies: Option<Vec<_>> = findings.iter().map(|found| found.remedy.clone()).collect();
        let mut remedies = remedies.filter(|_| hooks == Decision::Allow).unwrap_or_default();
        remedies.sort();
        remedies.dedup();
        let ours = match findings.into_iter().rev().max_by_key(|finding| finding.level) {
            None => Decision::Allow,
            Some(Finding { level: Level::Deny, reason, .. }) => Decision::deny(reason),
            Some(Finding { level: Level::Ask, reason, .. }) if hooks == Decision::Allow => {
                Decision::ask(reason + &hint)
            }
            Some(Finding { reason, .. }) => Decision::ask(reason),
        };
        let decision = match hooks.and(ours) {
            Decision::Ask { reason, .. } if self.rules.mode == Mode::DontAsk => Decision::deny(
                format!("{reason}; that needs approval, and dontAsk mode never asks"),
            ),
            decision => decision,
        };
        Verdict { decision, allowed_by, remedies }
    }
}

/// A rule's specifier is trimmed, also of spaces that a shell or a file name keeps. Such a rule would
/// allow something other than what was asked about.
fn reads_as_written(rule: &str) -> bool {
    let specifier = rule.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')'));
    specifier.is_none_or(|text| text == text.trim()) && Rule::parse(rule, List::Allow, None).is_ok()
}
