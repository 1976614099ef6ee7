//! A hook's `matcher`.

use crate::Dialect;
use crate::source::quoted;

/// The expression is parsed and compiled by recursion, with no limit of its own.
const MAX_BYTES: usize = 4096;
const MAX_GROUPS: usize = 32;
const MAX_CHOICES: usize = 256;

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
    /// `None` matches everything.
    regex: Option<regress::Regex>,
    /// The tools that it names by an alias, with that alias.
    aliases: Vec<(&'static str, &'static str)>,
}

impl Matcher {
    pub(super) fn new(text: &str, dialect: Dialect) -> Result<Self, String> {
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
        let regex =
            regex.map_err(|error| format!("{text:?} is not a regular expression: {error}"))?;
        let aliases = if dialect == Dialect::CodeBuddy { ALIASES } else { &ALIASES[..1] };
        let aliases = aliases.iter().copied().filter(|(_, alias)| text.contains(alias)).collect();
        Ok(Self { regex, aliases })
    }

    /// A built-in tool that it misses only by naming it in lower case.
    pub(super) fn miscased_tool(&self) -> Option<&'static str> {
        let mut tools = ["Bash", "Read", "Write", "Edit", "Glob", "Grep"].into_iter();
        tools.find(|tool| !self.matches(tool) && self.matches(&tool.to_lowercase()))
    }

    pub(super) fn matches(&self, name: &str) -> bool {
        let aliases =
            self.aliases.iter().filter(|(tool, _)| *tool == name).map(|(_, alias)| *alias);
        let mut names = [name].into_iter().chain(aliases);
        self.regex.as_ref().is_none_or(|regex| names.any(|name| regex.find(name).is_some()))
    }
}
