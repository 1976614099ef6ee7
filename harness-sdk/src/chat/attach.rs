//! What goes to the model along with a prompt: the files that it names, and what the person ran.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use harness_context::__private::{Mention, mentions};
use harness_core::__private::show_output;
use harness_core::hook::{HookResult, Prompt};
use harness_core::message::Block;
use harness_core::session::SessionContext;
use harness_core::workspace::FileKind;
use harness_core::{Hook, Message, ToolOutput, async_trait};
use serde_json::json;

use super::shell::ShellRun;
use super::{Chat, Input};

const MAX_FILES: usize = 20;
const OUTPUT_CHARS: usize = 10_000;
const FILE_TAG: &str = "<file path=";

/// The commands that wait for the session's next prompt.
#[derive(Default)]
struct PendingShellRuns(Mutex<Vec<ShellRun>>);

pub(super) fn queue_shell_runs(session: &SessionContext, shell_runs: Vec<ShellRun>) {
    session
        .live::<PendingShellRuns>()
        .0
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .extend(shell_runs);
}

pub(super) struct Attachments;

#[async_trait]
impl Hook for Attachments {
    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        if prompt.denial().is_some() || prompt.is_history() {
            return Ok(());
        }
        let pending = prompt.session().live::<PendingShellRuns>();
        let shell_runs =
            std::mem::take(&mut *pending.0.lock().unwrap_or_else(PoisonError::into_inner));
        for ShellRun { line, output, exit } in shell_runs {
            let output = show_output(prompt, &line, output.trim_end(), OUTPUT_CHARS).await;
            prompt.add_context(format!(
                "Before that message, the user ran `{line}` ({exit}):\n{output}"
            ));
        }

        let (text, mut seen, mut files) = (prompt.message().text(), HashSet::new(), 0);
        // A skill attaches the files that its arguments name.
        if matches!(Input::of(&text), Input::Command(..)) {
            return Ok(());
        }
        for path in mentions(&text).into_iter().filter(|path| seen.insert(path.clone())) {
            match read(&path, files, prompt).await {
                Ok(Some(file)) => {
                    files += 1;
                    prompt.add_context(format!(
                        "{FILE_TAG}{}>\n{}\n</file>",
                        json!(path),
                        file.text()
                    ));
                    let images = file.images().iter().cloned().map(Block::Image);
                    let documents = file.documents().iter().cloned().map(Block::Document);
                    let content =
                        prompt.message().content().iter().cloned().chain(images).chain(documents);
                    prompt.set_message(prompt.message().with_content(content));
                }
                Ok(None) => {}
                Err(why) => prompt.warn(format!("@{path} is not attached: {why}")),
            }
        }
        Ok(())
    }
}

/// Reads a file as a tool call, so that rules and guards apply. `None` if the word is no file's
/// name.
async fn read(path: &str, earlier: usize, prompt: &Prompt) -> Result<Option<ToolOutput>, String> {
    let workspace = prompt.workspace().map_err(|error| error.to_string())?;
    let (tool, input) = match workspace.metadata(Path::new(path)).await {
        Ok(found) if found.kind != FileKind::Directory => ("Read", json!({"file_path": path})),
        Ok(_) if path.contains('/') => ("Glob", json!({"pattern": "**", "path": path})),
        Err(error) if Mention::of(path) != Mention::Other => {
            let is_absent = error.kind() == ErrorKind::NotFound;
            return Err(if is_absent { "it was not found".into() } else { error.to_string() });
        }
        // Most words after an `@` are people or packages.
        _ => return Ok(None),
    };
    if earlier >= MAX_FILES {
        return Err(format!("only {MAX_FILES} files are"));
    }
    prompt.call_tool(tool, input).await.map(Some).map_err(|error| error.to_string())
}

impl Chat {
    /// The path, if a message that joined the conversation is a file that a prompt named.
    pub fn attached_file(message: &Message) -> Option<String> {
        let text = message.is_note().then(|| message.text())?;
        let tag = text.lines().find_map(|line| line.strip_prefix(FILE_TAG))?;
        serde_json::from_str(tag.strip_suffix('>')?).ok()
    }
}
