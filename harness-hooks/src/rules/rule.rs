//! One rule: `Tool` or `Tool(specifier)`.

use std::fmt;
use std::path::PathBuf;

use serde_json::Value;

use super::command_pattern::CommandPattern;
use super::entry;
use super::host::{host_of, normalize_host};
use super::path_pattern::PathPattern;
use crate::text::quoted;
use crate::{ConfigError, Source, wildcard};

const MAX_LENGTH: usize = 128 * 1024;
/// No-break and zero-width spaces.
const INVISIBLE_CHARS: &[char] = &['\u{a0}', '\u{202f}', '\u{200b}', '\u{2060}', '\u{feff}'];
const READERS: &[&str] = &["Read", "Grep", "Glob"];
const EDITORS: &[&str] = &["Edit", "Write", "MultiEdit", "NotebookEdit"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum List {
    Deny,
    Ask,
    Allow,
}

#[derive(Clone, Debug)]
pub(crate) struct Rule {
    pub(super) text: String,
    pub(super) list: List,
    pub(super) target: Target,
    /// How it is read, where that may surprise its author.
    pub(super) note: Option<&'static str>,
    file: Option<PathBuf>,
}

/// With no pattern, a rule is about every command, read or write.
#[derive(Clone, Debug)]
pub(super) enum Target {
    Command(Option<CommandPattern>),
    Read(Option<PathPattern>),
    Edit(Option<PathPattern>),
    /// Tools whose names match a wildcard pattern.
    Tool(String),
    Agent(String),
    Skill(String),
    Domain(String),
    Nothing,
}

impl Rule {
    pub(crate) fn in_code(text: &str, list: List) -> Result<Vec<Self>, ConfigError> {
        let error = |problem: &str| ConfigError::in_code(format!("rule {}", quoted(text)), problem);
        let rules = Self::parse_entry(text, list, None).map_err(|problem| error(&problem))?;
        match rules.iter().find(|rule| matches!(rule.target, Target::Nothing)) {
            Some(no_effect) => Err(error(no_effect.note.unwrap_or_default())),
            None => Ok(rules),
        }
    }

    /// One rule or, in an entry that restricts, every rule that its writer may have meant.
    pub(crate) fn parse_entry(
        text: &str,
        list: List,
        source: Option<&Source>,
    ) -> Result<Vec<Self>, String> {
        let parts = if text.len() > MAX_LENGTH { vec![text] } else { entry::parts(text.trim()) };
        if list == List::Allow {
            let mut rule = Self::parse(text, list, source)?;
            if parts.len() > 1 {
                rule.note = Some("is read as one rule; give each rule an entry of its own");
            }
            return Ok(vec![rule]);
        }
        let mut rules = Vec::new();
        for part in parts {
            rules.push(Self::parse(part, list, source)?);
            let others = entry::other_readings(part);
            rules.extend(others.iter().filter_map(|other| Self::parse(other, list, source).ok()));
        }
        Ok(rules)
    }

    /// The rules in a hook's matcher, if it is written as rules are.
    pub(crate) fn in_matcher(text: &str, source: &Source) -> Option<Vec<Self>> {
        entry::parts(text.trim()).into_iter().find_map(entry::tool_of)?;
        Self::parse_entry(text, List::Ask, Some(source)).ok()
    }

    pub(crate) fn parse(text: &str, list: List, source: Option<&Source>) -> Result<Self, String> {
        let text = text.trim();
        if text.len() > MAX_LENGTH || text.contains([wildcard::ANY, wildcard::ONE]) {
            return Err(format!("has a control character or more than {MAX_LENGTH} bytes"));
        }
        let (tool, specifier) = match text.split_once('(') {
            Some((tool, rest)) => {
                let specifier = rest.strip_suffix(')').ok_or("must end with `)`")?.trim();
                if specifier.is_empty() {
                    return Err(format!("has empty parentheses; write `{tool}` for every call"));
                }
                (tool.trim_end(), Some(specifier).filter(|specifier| *specifier != "*"))
            }
            None => (text, None),
        };
        let tool = tool.replace("__:*", "__*");
        if tool.is_empty() || !tool.chars().all(|c| c.is_alphanumeric() || "_-.*".contains(c)) {
            return Err("is not a rule; write `Tool` or `Tool(specifier)`".into());
        }
        let mut known =
            READERS.iter().chain(EDITORS).chain(&["Bash", "WebFetch", "Agent", "Skill"]);
        let misspelt = known.find(|name| name.eq_ignore_ascii_case(&tool) && **name != tool);
        if let (Some(name), Some(_)) = (misspelt, specifier) {
            return Err(format!("names no tool; write `{name}`"));
        }
        // Pasted from a web page, such a rule would look right and stop nothing.
        let invisible = text.chars().find(|c| INVISIBLE_CHARS.contains(c));
        if let Some(invisible) = invisible.filter(|_| tool == "Bash" && list != List::Allow) {
            let code = u32::from(invisible);
            return Err(format!("has the invisible character U+{code:04X}; type it again"));
        }
        let (target, note) = target(&tool, specifier, list, source)?;
        Ok(Self { text: text.into(), list, target, note, file: source.map(|s| s.file.clone()) })
    }

    /// Whether it matches every call of the tool.
    pub(super) fn covers_tool(&self, tool: &str) -> bool {
        match &self.target {
            Target::Command(None) => tool == "Bash",
            Target::Read(None) => READERS.contains(&tool),
            Target::Edit(None) => EDITORS.contains(&tool),
            Target::Tool(name) => wildcard::matches(name, tool),
            _ => false,
        }
    }

    /// Whether it matches a call by its name and input, whatever the call touches.
    pub(super) fn matches_call(&self, tool: &str, input: &Value) -> bool {
        match (&self.target, tool) {
            (Target::Agent(name), "Agent") => wildcard::matches(
                name,
                input["subagent_type"].as_str().unwrap_or("general-purpose"),
            ),
            (Target::Skill(name), "Skill") => input["skill"].as_str().is_some_and(|skill| {
                let skill = skill.trim().trim_start_matches('/');
                wildcard::matches(name, skill) || name.strip_suffix(" \0") == Some(skill)
            }),
            (Target::Domain(domain), "WebFetch") => match host_of(input) {
                Some(host) => wildcard::matches(domain, &host),
                None => self.list != List::Allow,
            },
            _ => self.covers_tool(tool),
        }
    }
}

fn target(
    tool: &str,
    specifier: Option<&str>,
    list: List,
    source: Option<&Source>,
) -> Result<(Target, Option<&'static str>), String> {
    let allows = list == List::Allow;
    let path = || {
        let anchor = source.map(|source| &*source.anchor);
        let levels = source.map_or(0, |source| source.levels_up);
        let read =
            |pattern| Ok(PathPattern::new(pattern, anchor, !allows)?.moved_up(levels, !allows));
        specifier.map::<Result<_, String>, _>(read).transpose()
    };
    let target = match (tool, specifier) {
        ("Bash", Some(line)) if !allows && is_like_a_regex(line) => {
            let note = "is not a regular expression: only `*` is special, and `|` is a pipe";
            return Ok((Target::Command(Some(CommandPattern::new(line))), Some(note)));
        }
        ("Bash", _) => Target::Command(specifier.map(CommandPattern::new)),
        ("Read", _) => Target::Read(path()?),
        ("Edit", _) => Target::Edit(path()?),
        (_, Some(_)) if READERS.contains(&tool) || EDITORS.contains(&tool) => {
            return Ok(match (allows, READERS.contains(&tool)) {
                (true, _) => {
                    (Target::Nothing, Some("has no effect; put paths in Read or Edit rules"))
                }
                (false, true) => (Target::Read(path()?), Some("is applied as a Read rule")),
                (false, false) => (Target::Edit(path()?), Some("is applied as an Edit rule")),
            });
        }
        ("Agent" | "Task", Some(name)) => Target::Agent(wildcard::from_stars(name)),
        ("Task", None) => Target::Tool("Agent".into()),
        ("Skill", Some(name)) => Target::Skill(wildcard::from_stars(name.trim_start_matches('/'))),
        ("WebFetch", Some(specifier)) => {
            let domain =
                specifier.strip_prefix("domain:").ok_or("must be `WebFetch(domain:host)`")?;
            let host = url::Host::parse(domain.trim().trim_end_matches('.'));
            let host = host.map_err(|error| format!("does not name a host: {error}"))?;
            Target::Domain(wildcard::from_stars(&normalize_host(&host)))
        }
        (_, Some(_)) if allows => {
            return Ok((Target::Nothing, Some("has no effect, as this tool takes no specifier")));
        }
        _ => {
            let name = wildcard::from_stars(tool);
            let after_mcp = name.strip_prefix("mcp__");
            let server = after_mcp.map(|rest| rest.split_once("__").map_or(rest, |(name, _)| name));
            if allows && server.unwrap_or(&name).contains(wildcard::ANY) {
                return Ok((Target::Nothing, Some("has no effect; name the tool or its server")));
            }
            let whole_server = server.is_some() && server == after_mcp;
            let name = if whole_server { format!("{name}__\0") } else { name };
            let note = specifier.map(|_| "applies to every call, as this tool takes no specifier");
            return Ok((Target::Tool(name), note));
        }
    };
    Ok((target, None))
}

/// Whether it is such as `^rm`, `rm\s+-rf`, `git push.*` or `rm|mv`.
fn is_like_a_regex(command: &str) -> bool {
    let follows_a_word = |mark| {
        let mut before = command.match_indices(mark).map(|(at, _)| &command[..at]);
        before.any(|before| before.ends_with(|last: char| last.is_ascii_alphabetic()))
    };
    command.starts_with(['^', '('])
        || ["\\s", "\\b"].iter().any(|class| command.contains(class))
        || (follows_a_word(".*") && command.matches('.').count() == command.matches(".*").count())
        || follows_a_word("|")
}

/// A phrase such as "the deny rule `Read(.env)` in /app/.claude/settings.json".
impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = match self.list {
            List::Deny => "deny",
            List::Ask => "ask",
            List::Allow => "allow",
        };
        write!(f, "the {list} rule `{}`", self.text)?;
        self.file.iter().try_for_each(|file| write!(f, " in {}", file.display()))
    }
}
