//! Formats and checks the edited files in one batch, when the run is about to end.

use std::io;
use std::path::{Path, PathBuf};

use harness_core::__private::{OUTPUT_BYTES, show_output};
use harness_core::RunContext;
use harness_core::workspace::{Command, FileKind, Workspace};

use super::settings::{GuardCommand, Setting};
use super::state::{self, FileRecord};
use super::{Guard, Guards, debug_marks};
use crate::text::{one_line, some_of};

/// How much of a failed command's output the model is shown.
const SHOWN_CHARS: usize = 4000;

/// The reasons why the run may not end yet.
pub(super) async fn objections(guards: &Guards, run: &RunContext) -> io::Result<Vec<String>> {
    let (session, Ok(workspace)) = (run.session(), run.workspace()) else { return Ok(Vec::new()) };
    let mut changed = state::edited(session);
    changed.retain(|path| {
        state::get(session, &state::file_key(path)).is_some_and(|f: FileRecord| f.unchecked)
    });
    let mut present = Vec::new();
    for path in &changed {
        if workspace.metadata(path).await.is_ok_and(|found| found.kind == FileKind::File) {
            present.push(path.clone());
        }
    }

    // Before the formatters, which may break an old mark's line in a new place.
    let mut objections = Vec::new();
    if let Some(setting) = guards.if_enabled(Guard::DebugMarks) {
        objections.extend(new_marks(setting, run, workspace, &present).await);
    }
    let root = workspace.root();
    let settings = [Guard::FormatOnStop, Guard::CheckOnStop].map(|guard| guards.if_enabled(guard));
    for command in settings.into_iter().flatten().flat_map(|setting| &setting.commands) {
        // Removing a file can break a check of the whole project.
        let candidates = if command.line.contains(FILES) { &present } else { &changed };
        let is_for = |path: &&PathBuf| {
            command.files.as_ref().is_none_or(|f| f.matches(root, &root.join(path)))
        };
        let files: Vec<_> = candidates.iter().filter(is_for).map(PathBuf::as_path).collect();
        if !files.is_empty() {
            objections.extend(run_for_failure(command, run, workspace, &files).await?);
        }
    }
    if objections.is_empty() {
        for path in &changed {
            state::update(session, &state::file_key(path), |file: &mut FileRecord| {
                file.unchecked = false
            });
        }
    }
    if let Some(setting) = guards.if_enabled(Guard::DebugMarks).filter(|_| settings[0].is_some()) {
        // What the formatters have laid out anew is not new.
        new_marks(setting, run, workspace, &present).await;
    }
    Ok(objections)
}

/// Lists the marks that the model has added and has not been told of. From now on it has been.
async fn new_marks(
    setting: &Setting,
    run: &RunContext,
    workspace: &dyn Workspace,
    files: &[PathBuf],
) -> Option<String> {
    let mut places = Vec::new();
    for path in files {
        let found = debug_marks::find(setting, workspace, &workspace.root().join(path)).await;
        let mut known =
            state::update(run.session(), &state::file_key(path), |file: &mut FileRecord| {
                std::mem::replace(
                    &mut file.known_marks,
                    found.iter().map(|mark| mark.hash).collect(),
                )
            });
        for mark in found {
            match known.iter().position(|&hash| hash == mark.hash) {
                Some(index) => drop(known.swap_remove(index)),
                None => places.push(one_line(&format!(
                    "{}:{}: {}",
                    path.display(),
                    mark.line,
                    mark.text
                ))),
            }
        }
    }
    let list = some_of(&places, "\n");
    (!places.is_empty())
        .then(|| format!("Remove these debug marks, unless they are meant to stay:\n{list}"))
}

const FILES: &str = "{files}";

/// Runs a command at the root, and says how it failed if it did.
pub(super) async fn run_for_failure(
    guard_command: &GuardCommand,
    run: &RunContext,
    workspace: &dyn Workspace,
    files: &[&Path],
) -> io::Result<Option<String>> {
    // Names go in as arguments, so the shell never reads them, and none looks like an option.
    let line = guard_command.line.replace("\"{files}\"", FILES).replace("'{files}'", FILES);
    let files = files.iter().filter(|_| line.contains(FILES));
    let files = files.map(|file| Path::new(".").join(file).to_string_lossy().into_owned());
    let start = ["-c".into(), line.replace(FILES, "\"$@\""), "bash".into()];
    let command = Command::program("bash", start.into_iter().chain(files));
    let command = command.with_timeout(guard_command.timeout).with_output_limit(OUTPUT_BYTES);
    let finished = workspace.run(command).await?;
    if finished.success() {
        return Ok(None);
    }
    let output = show_output(run, &guard_command.line, &finished.to_string(), SHOWN_CHARS).await;
    Ok(Some(format!("`{}` failed:\n{output}", one_line(&guard_command.line))))
}
