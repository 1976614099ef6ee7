//! The allow rules that a command line needs, told from the line alone.

use super::command_pattern::rule_for;
use super::read_only::changes_nothing;
use crate::shell::Script;

/// One for each command in `line` that may change something. There are none if it cannot be read,
/// or redirects into a file, which no such rule allows.
pub fn rules_for_line(line: &str) -> Vec<String> {
    let script = Script::parse(line, std::env::home_dir().as_deref());
    let mut redirects = script.commands.iter().flat_map(|command| &command.redirects);
    if script.doubt.is_some() || redirects.any(|to| to.writes && to.target.text != "/dev/null") {
        return Vec::new();
    }
    let commands = script.commands.iter();
    let commands = commands.filter(|command| command.program().is_some() && !command.transparent);
    let mut rules: Vec<_> = commands.filter(|it| !changes_nothing(it)).map(rule_for).collect();
    rules.sort();
    rules.dedup();
    rules
}
