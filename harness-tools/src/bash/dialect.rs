//! Commands as models send them: with a folder to run in, as a list of words, or holding a patch.

use std::borrow::Cow;

use harness_core::__private::{Dialect, Toolset};
use harness_core::{AnyTool, RunContext};
use serde_json::{Map, Value};

use super::directory;
use crate::files::patch;

pub(super) struct BashDialect;

impl Dialect for BashDialect {
    fn names(&self) -> &[&str] {
        &[
            "shell",
            "shell_command",
            "exec_command",
            "execute_command",
            "execute_bash",
            "run_command",
            "run_shell_command",
            "run_terminal_cmd",
            "container.exec",
        ]
    }

    fn parameters(&self) -> &[(&str, &[&str])] {
        &[
            (
                "workdir",
                &["cwd", "working_directory", "working_dir", "directory", "dir", "dir_path"],
            ),
            ("timeout", &["timeout_ms"]),
            ("run_in_background", &["background", "is_background"]),
        ]
    }

    fn refuses_unknown(&self) -> bool {
        true
    }

    fn restate(
        &self,
        input: &mut Map<String, Value>,
        tools: Toolset<'_>,
        run: &RunContext,
    ) -> Result<Option<AnyTool>, String> {
        if let Some(line) = input.get("command").and_then(line_of_words) {
            input.insert("command".into(), line.into());
        }
        let Some(Value::String(line)) = input.get("command") else { return Ok(None) };
        // Whatever else names a folder is left for the checks to refuse.
        let workdir = match input.get("workdir") {
            _ if input.contains_key("cwd") || line.trim().is_empty() => return Ok(None),
            Some(Value::String(workdir)) => Some(workdir.as_str()),
            None | Some(Value::Null) => None,
            Some(_) => return Ok(None),
        };
        if let Some(text) = heredoc_patch(line).filter(|_| patch::is_understood(tools)) {
            let (text, folder) = (text.into(), directory(run).join(workdir.unwrap_or_default()));
            let own = ["command", "workdir", "timeout", "run_in_background", "job_id", "kill"];
            input.retain(|name, _| !own.contains(&name.as_str()));
            input.insert("input".into(), text);
            if !folder.as_os_str().is_empty() {
                input.insert("workdir".into(), folder.to_string_lossy().into());
            }
            return Ok(Some(patch::tool()));
        }
        if workdir.is_some() {
            let line = in_folder(line, workdir).into();
            input.insert("command".into(), line);
            input.shift_remove("workdir");
        }
        Ok(None)
    }
}

/// A command line that runs all of `line` in `folder`, and none of it if there is no such folder.
pub(super) fn in_folder<'a>(line: &'a str, folder: Option<&str>) -> Cow<'a, str> {
    let Some(folder) = folder.filter(|folder| !folder.trim().is_empty()) else {
        return line.into();
    };
    let folder = match folder.strip_prefix('~') {
        Some("" | "/") => "~".into(),
        Some(rest) if rest.starts_with('/') => format!("~/{}", quoted(&rest[1..])),
        _ if folder.starts_with('-') => quoted(&format!("./{folder}")),
        _ => quoted(folder),
    };
    // `&&` binds tighter than these, and a comment or a heredoc would swallow the `)`.
    let rest = line.replace("&&", "").replace(">&", "");
    match rest.contains([';', '\n', '&', '#']) || rest.contains("||") || rest.ends_with('\\') {
        true => format!("(cd {folder} && {{\n{line}\n}})").into(),
        false => format!("(cd {folder} && {line})").into(),
    }
}

fn quoted(word: &str) -> String {
    match word.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c)) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}

/// Any other list could be one command's words or several commands.
fn line_of_words(command: &Value) -> Option<String> {
    let words: Option<Vec<_>> = command.as_array()?.iter().map(Value::as_str).collect();
    match words?[..] {
        [line] | ["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", line] => Some(line.into()),
        ["apply_patch", text] if text.lines().all(|line| line != "EOF") => {
            Some(format!("apply_patch <<'EOF'\n{text}\nEOF"))
        }
        _ => None,
    }
}

/// The patch in `apply_patch <<'EOF' ...`, if that is the whole command and the shell would pass
/// the text on as it stands.
fn heredoc_patch(line: &str) -> Option<&str> {
    let line = line.trim();
    let rest = line.strip_prefix("apply_patch").or_else(|| line.strip_prefix("applypatch"))?;
    let (opening, rest) =
        rest.trim_start_matches([' ', '\t']).strip_prefix("<<")?.split_once('\n')?;
    let opening = opening.trim();
    let unquoted = |quote| opening.strip_prefix(quote)?.strip_suffix(quote);
    let literal = unquoted('\'').or(unquoted('"')).or(opening.strip_prefix('\\'));
    let word = literal.unwrap_or(opening);
    let (text, closing) = rest.rsplit_once('\n')?;
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && closing == word
        && text.lines().all(|line| line != word)
        && (literal.is_some() || !text.contains(['$', '`', '\\']));
    is_plain.then_some(text)
}
