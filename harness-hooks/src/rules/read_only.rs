//! Tells whether a command line only reads. This is about what it does, and not whether it may.

use std::path::Path;

use super::command_pattern::sets_only_harmless_variables;
use crate::shell::usage::{Class, Usage};
use crate::shell::{Redirect, Script, SimpleCommand};

const DISCARDS: [&str; 3] = ["/dev/null", "/dev/stdout", "/dev/stderr"];
/// No argument makes these write, so theirs need not be written out.
const NEVER_WRITE: [&str; 7] = ["cat", "echo", "grep", "head", "ls", "tail", "wc"];

pub(super) fn only_reads(line: &str, home: Option<&Path>) -> bool {
    let script = Script::parse(line, home);
    script.doubt.is_none() && script.commands.iter().all(changes_nothing)
}

pub(super) fn changes_nothing(command: &SimpleCommand) -> bool {
    let writes_a_file = |Redirect { writes, target, .. }: &Redirect| {
        *writes && !target.literal().is_some_and(|path| DISCARDS.contains(&path))
    };
    if !sets_only_harmless_variables(command) || command.redirects.iter().any(writes_a_file) {
        return false;
    }
    // What a wrapper runs is a command of its own.
    let Some(program) = command.program().filter(|_| !command.transparent) else {
        return command.words.is_empty() || command.transparent;
    };
    let usage = Usage::of(program, command.arguments());
    let reads = matches!(usage.class, Class::ReadOnly | Class::GitQuery { .. })
        && usage.touches.iter().all(|touch| !touch.writes);
    command.is_on_path() && (reads || NEVER_WRITE.contains(&program))
}
