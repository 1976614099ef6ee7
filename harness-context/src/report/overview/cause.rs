//! From what the model was told to what went wrong, and its cure.
//!
//! The log keeps refusals as text, so this goes by their wording. One that it does not know is
//! still counted, by its first line, and only lacks advice.

use std::path::Path;

use harness_core::{Evidence, Status};
use serde_json::{Value, json};

use crate::report::format::label;

const WHAT_CHARS: usize = 240;
/// A rule that is longer would never be met again.
const MAX_RULE_BYTES: usize = 1_000;
const INSTRUCT: &str = "Say in the project's instructions";
const FORMATTERS: [&str; 6] =
    ["cargo fmt", "rustfmt", "prettier", "black", "ruff format", "dprint"];

pub(super) type RulesFor = fn(&str) -> Vec<String>;

pub(super) struct Call {
    pub(super) tool: String,
    pub(super) input: Value,
}

/// Causes with the same `what` are one trouble.
pub(super) struct Cause {
    pub(super) kind: &'static str,
    pub(super) what: String,
    pub(super) advice: Option<String>,
    pub(super) setting: Option<Value>,
}

impl Cause {
    fn new(kind: &'static str, what: impl AsRef<str>) -> Self {
        Self { kind, what: label(what.as_ref(), WHAT_CHARS), advice: None, setting: None }
    }

    fn advise(self, advice: impl AsRef<str>) -> Self {
        Self { advice: Some(label(advice.as_ref(), 2 * WHAT_CHARS)), ..self }
    }

    fn set(self, advice: impl AsRef<str>, setting: Value) -> Self {
        Self { setting: Some(setting), ..self.advise(advice) }
    }

    fn needs_rule(rule: &str) -> Self {
        Self::new("approval", format!("No rule allows `{rule}`"))
            .set("If it may run unasked:", json!({"permissions": {"allow": [rule]}}))
    }
}

pub(super) fn rule_for_line(line: &str) -> String {
    format!("Bash({})", line.trim().replace('*', "\\*").replace('(', "\\(").replace(')', "\\)"))
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}

fn first_line(text: &str) -> &str {
    text.trim().lines().next().unwrap_or_default()
}

impl Call {
    /// The rules that name this call, unless it is about files.
    fn rules(&self, rules_for: RulesFor) -> Vec<String> {
        let mut rules = match (&*self.tool, &self.input) {
            ("Bash", input) => input["command"].as_str().map(rules_for).unwrap_or_default(),
            ("WebFetch", input) => {
                let host = input["url"].as_str().and_then(host_of);
                Vec::from_iter(host.map(|host| format!("WebFetch(domain:{host})")))
            }
            ("Read" | "Write" | "Edit" | "Glob" | "Grep" | "apply_patch", _) => Vec::new(),
            (tool, _) => vec![tool.into()],
        };
        rules.retain(|rule| rule.len() <= MAX_RULE_BYTES);
        rules
    }
}

/// Only of a plain URL: a rule must not come of a guess.
fn host_of(url: &str) -> Option<String> {
    let host = url.split_once("://").map_or(url, |(_, rest)| rest).split(['/', '?', '#']).next()?;
    let host = host
        .rsplit_once(':')
        .filter(|(_, port)| port.parse::<u16>().is_ok())
        .map_or(host, |it| it.0);
    let is_plain = host.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c));
    (is_plain && !host.is_empty()).then(|| host.to_ascii_lowercase())
}

pub(super) fn of_denial(call: &Call, text: &str, rules_for: RulesFor) -> Vec<Cause> {
    if !text.starts_with("The user denied this call") {
        let reason = text.trim_start_matches("Permission denied: ");
        return of_refusal(call, reason, rules_for);
    }
    // Which of several commands the user objected to is not known.
    vec![match &call.rules(rules_for)[..] {
        [rule] => Cause::new("denial", format!("You denied `{rule}`"))
            .set("To refuse it without a question:", json!({"permissions": {"deny": [rule]}})),
        _ => {
            let subject = call.input["file_path"].as_str().or(call.input["command"].as_str());
            Cause::new(
                "denial",
                format!("You denied {} {}", call.tool, subject.unwrap_or_default()),
            )
        }
    }]
}

/// For a call that was denied for `reason`, or that paused for it.
pub(super) fn of_refusal(call: &Call, reason: &str, rules_for: RulesFor) -> Vec<Cause> {
    let line = first_line(reason);
    let guards = of_guards(line);
    if !guards.is_empty() {
        return guards;
    }
    let rule = |list| {
        let rest = line.rsplit_once(&format!("which matches the {list} rule `"))?.1;
        Some(rest.split_once('`')?.0)
    };
    let cause = if let Some(rule) = rule("deny") {
        Cause::new("denial", format!("The deny rule `{rule}` stops the model"))
            .advise(format!("{INSTRUCT} that this is not allowed, and what to do instead."))
    } else if let Some(rule) = rule("ask") {
        Cause::new("approval", format!("The ask rule `{rule}` needs an answer"))
            .advise("If it may run unasked, move the rule from `ask` to `allow`.")
    } else if let Some(command) = between(line, "Before a commit, fix this: `", "` failed") {
        Cause::new("guard", format!("beforeCommit: `{command}` fails"))
            .advise(format!("{INSTRUCT} to run it before a commit."))
    } else if let Some((act, _)) = line.split_once(", which no rule allows in ") {
        return of_missing_rule(call, act, line, rules_for);
    } else {
        Cause::new("denial", format!("{} is refused: {}", call.tool, generalized(line)))
    };
    vec![cause]
}

fn of_missing_rule(call: &Call, act: &str, line: &str, rules_for: RulesFor) -> Vec<Cause> {
    let outside = |verb| act.strip_prefix(verb)?.strip_suffix(", outside the workspace");
    if let Some(path) = outside("it reads ").or(outside("it writes ")) {
        let (tool, path) = match act.starts_with("it reads") {
            true => ("Read", folder_to_read(Path::new(path)).unwrap_or(path)),
            false => ("Edit", path),
        };
        if path.starts_with('/') && !path.contains(['*', '?', '[', '{', '\\']) {
            return vec![Cause::needs_rule(&format!("{tool}(/{path})"))];
        }
    }
    if act.starts_with("it writes /") && outside("it writes ").is_none() {
        let setting = json!({"permissions": {"defaultMode": "acceptEdits"}});
        return vec![
            Cause::new("approval", "Edits need approval").set("To let them run unasked:", setting),
        ];
    }
    // The refusal may name a rule that the project has, and that covers another part of the line.
    let mut rules = call.rules(rules_for);
    rules.retain(|rule| !line.contains(&format!("the allow rule `{rule}`")));
    match rules.is_empty() {
        true => vec![Cause::new(
            "approval",
            format!("{} needs approval: {}", call.tool, generalized(act)),
        )],
        false => rules.iter().map(|rule| Cause::needs_rule(rule)).collect(),
    }
}

/// The folder of a file, unless it is one such as `/etc`, `/home/me` or `~/.ssh`, which hold secrets.
fn folder_to_read(file: &Path) -> Option<&str> {
    let folder = file.extension().and(file.parent())?;
    let is_hidden = folder.file_name()?.to_string_lossy().starts_with('.');
    folder.to_str().filter(|_| {
        folder.components().count() > 3
            && !is_hidden
            && !file.to_string_lossy().contains("/.config/")
    })
}

/// A guard signs what it says, as in `(guard secretFiles)`.
pub(super) fn of_guards(text: &str) -> Vec<Cause> {
    let of_line = |line: &str| {
        let (act, rest) = line.split_once(" (guard ")?;
        let guard =
            rest.split_once(')').filter(|(name, _)| name.chars().all(char::is_alphabetic))?.0;
        let subject = match guard {
            "secretFiles" | "configFiles" => act.splitn(3, ' ').nth(2)?.split(", which ").next(),
            "destructiveCommands" => act.strip_prefix('`')?.rsplit_once('`').map(|it| it.0),
            _ => None,
        };
        let Some(subject) = subject else {
            let cause = Cause::new("guard", format!("{guard}: {}", generalized(act)));
            return Some(cause.advise(format!("{INSTRUCT} what this guard asks for.")));
        };
        // `/x` starts at the project, and `//x` at the root of the file system.
        let anchor = if guard == "destructiveCommands" { "" } else { "/" };
        let pattern = format!("{anchor}{subject}");
        let cause = Cause::new("guard", format!("{guard} stops `{subject}`"));
        let advice = format!("{INSTRUCT} what to do instead.");
        // In a pattern these would exempt more than was stopped.
        Some(match subject.contains(['*', '?', '[', '{']) || subject.ends_with("...") {
            true => cause.advise(advice),
            false => cause.set(
                advice + " Or, if it is harmless:",
                json!({"guards": {guard: {"exclude": [pattern]}}}),
            ),
        })
    };
    text.lines().filter_map(of_line).collect()
}

/// The guards for code list a change's violations in its result, as `- PATH:LINE MESSAGE`.
pub(super) fn of_violations(result: &str) -> Vec<Cause> {
    let listed = result.split_once("This change breaks the project's rules").unwrap_or_default().1;
    let items = listed.lines().skip(1).map_while(|line| line.strip_prefix("- "));
    let of_item = |item: &str| {
        let message = item.split_once(':')?.1.split_once(' ')?.1;
        let rule = message.split_once(", but ").map_or(message, |(_, rule)| rule);
        let rule = rule.split(". ").next()?.split(" (").next()?;
        let cause = Cause::new("guard", format!("Edits break a rule: {rule}"));
        Some(cause.advise(format!("{INSTRUCT} what this rule asks for.")))
    };
    items.filter_map(of_item).collect()
}

/// For a model that stopped and was sent back.
pub(super) fn of_checks(feedback: &str, evidence: Option<&Evidence>) -> Vec<Cause> {
    let failed = evidence.iter().flat_map(|it| &it.checks).find(|check| !check.passed);
    if let Some(check) = failed {
        let name = check.command.as_ref().map_or("A check".into(), |line| format!("`{line}`"));
        let cause = match (&check.void, missing_program(&check.tail)) {
            (Some(why), _) => {
                Cause::new("check", format!("{name} passes, but {}", generalized(why)))
                    .advise("Protect the tests and their configuration with `protectExisting`.")
            }
            (_, Some(program)) => Cause::new("check", format!("{name} cannot find `{program}`"))
                .advise("Install it, or mend the check."),
            // The model must not hear of a holdout.
            _ if check.holdout => Cause::new("check", format!("The holdout {name} fails")),
            _ => Cause::new("check", format!("{name} fails when the model stops"))
                .advise(format!("{INSTRUCT} to run it before stopping, and allow it by a rule.")),
        };
        return vec![cause];
    }
    let of_line = |line: &str| {
        if let Some(command) = line.strip_prefix('`').and_then(|it| it.strip_suffix("` failed:")) {
            let cause = Cause::new("check", format!("`{command}` fails when the model stops"));
            let formats = FORMATTERS.iter().any(|formatter| command.contains(formatter));
            let mends = if command.contains("prettier") { " --write" } else { "" };
            return Some(match formats && command.contains(" --check") {
                true => {
                    let run = command.replace(" -- --check", "").replace(" --check", mends);
                    cause.set(
                        "To format before that check:",
                        json!({"guards": {"formatOnStop": run}}),
                    )
                }
                false => cause.advise(format!("{INSTRUCT} to run it before stopping.")),
            });
        }
        let (what, instruction) = match line {
            _ if line.starts_with("Remove these debug marks") => {
                ("debugMarks: marks are left behind", "to remove them")
            }
            _ if line.starts_with("These files are protected") => {
                ("Protected files are changed", "why they must stay as they are")
            }
            _ => return None,
        };
        Some(Cause::new("guard", what).advise(format!("{INSTRUCT} {instruction}.")))
    };
    let mut causes: Vec<_> =
        feedback.lines().filter_map(of_line).chain(of_guards(feedback)).collect();
    if let (true, Some(objection)) = (causes.is_empty(), feedback.lines().nth(1)) {
        causes
            .push(Cause::new("check", format!("A stop hook objects: {}", generalized(objection))));
    }
    causes
}

pub(super) fn of_failure(call: &Call, text: &str) -> Option<Cause> {
    let (tool, line) = (&call.tool, first_line(text));
    if call.tool == "Bash" && !line.starts_with("The arguments do not fit") {
        return of_command(call.input["command"].as_str().unwrap_or_default(), text);
    }
    Some(if let Some(rule) = between(line, "Only the user can allow it, with the rule `", "`") {
        Cause::new("tool", format!("A private address needs `{rule}`"))
            .set("If the model may read it:", json!({"permissions": {"allow": [rule]}}))
    } else if line.starts_with("There is no tool ") {
        Cause::new("tool", format!("The model calls {tool}, which it does not have"))
            .advise("Give it the tool, or take the name out of the instructions and skills.")
    } else {
        Cause::new("tool", format!("{tool} fails: {}", generalized(line)))
    })
}

/// That a command fails is ordinary work, unless its surroundings are the cause.
fn of_command(command: &str, output: &str) -> Option<Cause> {
    let sandbox = between(output, "[The sandbox probably refused this.", "]").unwrap_or_default();
    let start = command.split_whitespace().take(2).collect::<Vec<_>>().join(" ");
    if sandbox.contains("have no network") {
        let setting = json!({"sandbox": {"allowNetwork": true}});
        Some(Cause::new("tool", "The sandbox refuses the network").set("To allow it:", setting))
    } else if !sandbox.is_empty() {
        let cause = Cause::new("tool", format!("The sandbox refuses `{start}` something"));
        Some(cause.advise("If it needs a folder, add that to the sandbox's `allowWrite`."))
    } else if let Some(program) = missing_program(output) {
        let cause = Cause::new("tool", format!("The model runs `{program}`, which is not found"));
        Some(cause.advise(format!("{INSTRUCT} what to run instead, or install it.")))
    } else if output.lines().rev().take(3).any(|line| line.starts_with("[timed out")) {
        let cause = Cause::new("tool", format!("`{start}` times out"));
        Some(cause.advise(format!("{INSTRUCT} to run it in the background, or to run a part.")))
    } else {
        None
    }
}

fn missing_program(output: &str) -> Option<&str> {
    let line = output.lines().find_map(|line| line.strip_suffix(": command not found"))?;
    line.rsplit(' ').next()
}

pub(super) fn of_ending(status: Status, reason: &str) -> Option<Cause> {
    let cause = Cause::new("ending", format!("Runs end {status}"));
    let flag = match status {
        Status::MaxTurns => "--max-turns",
        Status::MaxTokens => "--max-total-tokens",
        Status::MaxCost => "--max-budget-usd",
        Status::MaxTime => "--max-time",
        Status::Stalled | Status::Refused => return Some(cause),
        Status::Failed | Status::Halted => {
            return Some(Cause::new(
                "ending",
                format!("Runs end {status}: {}", generalized(first_line(reason))),
            ));
        }
        _ => return None,
    };
    Some(cause.advise(format!("Raise {flag}, or give smaller tasks.")))
}

/// The first sentence of a message, without the paths, numbers and quotations that differ each time.
fn generalized(line: &str) -> String {
    let end = [". ", " ("].iter().filter_map(|end| line.find(end)).min().unwrap_or(line.len());
    let sentence = line[..end].trim_end_matches('.');
    let unquoted = sentence.split('"').step_by(2).collect::<Vec<_>>().join("…");
    let general = |word: &str| {
        let bare = word.trim_end_matches([':', ',', ';']);
        let is_status =
            bare.len() == 3 && bare.starts_with(['4', '5']) && bare.parse::<u16>().is_ok();
        let varies = bare.contains(|c: char| c.is_ascii_digit() || "/.".contains(c));
        if varies && !is_status { format!("…{}", &word[bare.len()..]) } else { word.into() }
    };
    unquoted.split_whitespace().take(40).map(general).collect::<Vec<_>>().join(" ")
}
