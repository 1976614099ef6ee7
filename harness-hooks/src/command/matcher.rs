//! A hook's `matcher`, which chooses the tools or sources that it runs for.

use crate::rules::Rule;
use crate::text::quoted;
use crate::{Dialect, Source};

/// The expression is parsed and compiled by recursion, with no limit of its own.
const MAX_BYTES: usize = 4096;
const MAX_GROUPS: usize = 32;
const MAX_CHOICES: usize = 256;

const TOOLS: [&str; 6] = ["Bash", "Read", "Write", "Edit", "Glob", "Grep"];

/// Other names for tools: Claude Code's earlier one, then those of CodeBuddy's IDE.
const ALIASES: &[(&str, &str)] = &[
    ("Agent", "Task"),
    ("Agent", "task"),
    ("Read", "read_file"),
    ("Write", "write_to_file"),
    ("Edit", "replace_in_file"),
    ("Glob", "list_dir"),
    ("Grep", "search_content"),
    ("Bash", "execute_command"),
];

#[derive(Clone, Debug)]
pub(super) struct Matcher {
    text: String,
    /// `None` matches everything, unless there are `rules`.
    regex: Option<regress::Regex>,
    /// The tools that it names by an alias, with that alias.
    aliases: Vec<(&'static str, &'static str)>,
    /// What it says if it is written as permission rules are, such as `Bash(git push *)`.
    pub(super) rules: Vec<Rule>,
}

impl Matcher {
    pub(super) fn new(text: &str, source: &Source, is_for_calls: bool) -> Result<Self, String> {
        let dialect = source.dialect;
        let choices = text.split(['|', ',']).count();
        if text.len() > MAX_BYTES || text.matches('(').count() > MAX_GROUPS || choices > MAX_CHOICES
        {
            return Err(format!(
                "{} has over {MAX_BYTES} bytes, {MAX_GROUPS} groups or {MAX_CHOICES} choices; split it",
                quoted(text)
            ));
        }
        let is_list = dialect == Dialect::ClaudeCode
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-,| ".contains(c));
        let pattern = match text.trim() {
            "" | "*" => None,
            _ if is_list => {
                let names: Vec<_> = text.split(['|', ',']).map(str::trim).collect();
                Some(format!("^(?:{})$", names.join("|")))
            }
            _ => Some(text.to_owned()),
        };
        let regex = pattern.map(|pattern| regress::Regex::new(&pattern)).transpose();
        let rules = Rule::in_matcher(text, source).filter(|_| is_for_calls).unwrap_or_default();
        let regex = match regex {
            Err(error) if rules.is_empty() => {
                return Err(format!("{text:?} is not a regular expression: {error}"));
            }
            regex => regex.unwrap_or_default(),
        };
        let aliases = if dialect == Dialect::CodeBuddy { ALIASES } else { &ALIASES[..1] };
        let aliases = aliases.iter().copied().filter(|(_, alias)| text.contains(alias)).collect();
        Ok(Self { text: text.into(), regex, aliases, rules })
    }

    /// Why it may not choose the calls that its writer meant.
    pub(super) fn warning(&self) -> Option<String> {
        let differs_in_case = |tool: &&str| {
            !self.matches(tool)
                && (self.matches(&tool.to_lowercase()) || self.matches(&tool.to_uppercase()))
        };
        if let Some(tool) = TOOLS.into_iter().find(differs_in_case) {
            return Some(format!("does not match the tool {tool}, as case matters"));
        }
        let mut names = self.text.split(['|', ',']).map(str::trim);
        let is_server = |name: &&str| {
            name.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__"))
                && self.matches(name)
                && !self.matches(&format!("{name}__tool"))
        };
        if let Some(server) = names.clone().find(is_server) {
            return Some(format!("matches none of that server's tools; write `{server}__.*`"));
        }
        let advice = "a matcher names tools, and a hook's `if` takes a rule";
        if !self.rules.is_empty() {
            let is_regex = TOOLS.iter().any(|tool| self.matches(tool));
            return (!is_regex).then(|| format!("is read as a permission rule; {advice}"));
        }
        let is_no_name = |name: &str| {
            let bare =
                ["(?:", "(?=", "(?<="].iter().fold(name.into(), |n: String, g| n.replace(g, ""));
            bare.contains([' ', '"', '\'', '=', ':', '/'])
                || (TOOLS.contains(&name) && !self.matches(name))
        };
        let odd = names.find(|name| is_no_name(name))?;
        Some(format!("matches no tool by {}; {advice}", quoted(odd)))
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        let aliases =
            self.aliases.iter().filter(|(tool, _)| *tool == name).map(|(_, alias)| *alias);
        let mut names = [name].into_iter().chain(aliases);
        let matches = |regex: &regress::Regex| names.any(|name| regex.find(name).is_some());
        self.regex.as_ref().map_or(self.rules.is_empty(), matches)
    }
}
