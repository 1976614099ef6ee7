//! Judges a command line, one simple command at a time.

use std::borrow::Cow;
use std::path::Path;

use harness_core::Mode;

use super::command_pattern::{
    CommandPattern, every_spelling, exact_spellings, rule_for, sets_only_harmless_variables,
};
use super::judge::Judge;
use super::nearest;
use super::read_only::changes_nothing;
use super::rule::{Rule, Target};
use super::verdict::Finding;
use crate::paths::normalize;
use crate::shell::usage::{Class, Usage};
use crate::shell::{Script, SimpleCommand, WordKind, programs};
use crate::text::one_line;
use crate::wildcard;

impl Rule {
    /// Whether it is a `Bash` rule that has no pattern, or one that passes `test`.
    pub(super) fn command_is(&self, test: impl FnOnce(&CommandPattern) -> bool) -> bool {
        matches!(&self.target, Target::Command(pattern) if pattern.as_ref().is_none_or(test))
    }
}

impl<'a> Judge<'a> {
    pub(super) async fn command_line(&mut self, line: &'a str, start: &Path) {
        self.line = line;
        let script = Script::parse(line, self.rules.home.as_deref());
        let restrictions = &self.rules.restrictions;
        if let Some(rule) =
            restrictions.rules.iter().find(|r| r.command_is(|p| p.matches_line(line)))
        {
            self.add_finding(Finding::against(
                rule,
                format_args!("it runs `{}`", one_line(line.trim())),
            ));
        }
        if let Some(doubt) = &script.doubt {
            let rule =
                restrictions.rules.iter().map(|rule| &**rule).find(|r| r.command_is(|_| true));
            let rule =
                rule.or(restrictions.any_path_rule(true)).or(restrictions.any_path_rule(false));
            self.cannot_check(format_args!("the command has {doubt}"), rule, true);
        }
        script.commands.iter().for_each(|command| self.check_command(command));

        let tool_was_allowed = self.tool_is_allowed;
        self.tool_is_allowed |= self.allowing_rule(|r| r.command_is(|p| p.is_line(line))).is_some();
        let mut allowed_by: Vec<Option<&Rule>> = Vec::new();
        for (index, command) in script.commands.iter().enumerate() {
            if self.is_denied() {
                break;
            }
            let spellings = exact_spellings(command);
            if !changes_nothing(command) {
                for folder in command.directories.iter().flat_map(|all| all.iter()) {
                    self.keep_to_worktree("runs a command in", &normalize(&start.join(folder)));
                }
            }
            let wrapper = command.wrapper.and_then(|index| allowed_by[index]);
            let rule =
                wrapper.filter(|r| r.command_is(|p| p.spells_out(&spellings[0]))).or_else(|| {
                    self.allowing_rule(|rule| {
                        rule.command_is(|p| spellings.iter().any(|s| p.matches(s)))
                    })
                });
            allowed_by.push(rule);
            let is_allowed = rule.is_some() || self.tool_is_allowed;
            let earlier = &script.commands[..index];
            if !self.check_files(command, earlier, start, is_allowed).await && !is_allowed {
                let act = format!("it runs `{}`", one_line(spellings[0].trim()));
                self.ask(act, || Some(rule_for(command)));
                let allow = self.allow.iter().map(|rule| &**rule);
                self.nearest_rule = self.nearest_rule.or_else(|| nearest::rule(allow, command));
            }
            for redirect in &command.redirects {
                self.redirect(redirect, command, start).await;
            }
        }
        self.tool_is_allowed = tool_was_allowed;
    }

    /// Applies deny and ask rules to one command.
    fn check_command(&mut self, command: &SimpleCommand) {
        let mut rules = self.rules.restrictions.rules.iter();
        if rules.len() == 0 {
            return;
        }
        let spellings = every_spelling(command);
        let act = || format!("it runs `{}`", one_line(spellings[0].trim()));
        let matches = |pattern: &CommandPattern| spellings.iter().any(|s| pattern.matches(s));
        if let Some(rule) = rules.clone().find(|rule| rule.command_is(matches)) {
            return self.add_finding(Finding::against(rule, act()));
        }
        let partly_known: Vec<_> = spellings.iter().filter_map(|s| wildcard::ends(s)).collect();
        let could = |pattern: &CommandPattern| partly_known.iter().any(|e| pattern.could_match(*e));
        if !partly_known.is_empty()
            && let Some(rule) = rules.find(|rule| rule.command_is(could))
        {
            self.cannot_check(
                format_args!("{}, which is not written out in full", act()),
                Some(rule),
                false,
            );
        }
    }

    /// Applies path rules to what a command is known to touch. Returns whether it needs no rule.
    async fn check_files(
        &mut self,
        command: &SimpleCommand,
        earlier: &[SimpleCommand],
        start: &Path,
        is_allowed: bool,
    ) -> bool {
        let plain = sets_only_harmless_variables(command);
        let Some(program) = command.program().filter(|_| !command.transparent) else {
            return plain && (command.words.is_empty() || command.transparent);
        };
        let mut arguments = Cow::Borrowed(command.arguments());
        for index in (0..arguments.len()).rev() {
            if arguments[index].kind == WordKind::Glob
                && programs::wants_matches(program, index + 2 == command.words.len())
                && let Some(matches) = self.expand(&arguments[index], command, start).await
            {
                arguments.to_mut().splice(index..=index, matches);
            }
        }
        let usage = Usage::of(program, &arguments);
        let hides_files = self.rules.restrictions.any_path_rule(false).is_some();
        let mut inside = true;
        for touch in &usage.touches {
            if touch.writes || touch.destination.is_some() || hides_files || !is_allowed {
                inside &= self.touch(touch, command, start).await;
            }
        }
        if let Some(shown) = usage.shown.as_ref().filter(|_| hides_files) {
            self.check_shown(shown, command, earlier, start).await;
        }
        if is_allowed || !(inside && plain && command.is_on_path()) {
            return false;
        }
        match usage.class {
            Class::ReadOnly => true,
            Class::FileEdit => self.rules.mode == Mode::AcceptEdits,
            // History can hold a denied file that the folder no longer does.
            Class::GitQuery { shows_content } => {
                !(shows_content && hides_files) && self.is_in_own_repository(command, start).await
            }
            Class::Other => false,
        }
    }
}
