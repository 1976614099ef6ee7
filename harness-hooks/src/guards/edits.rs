//! Follows the files that calls write.

use std::collections::BTreeSet;
use std::path::Path;

use harness_core::workspace::{FileKind, Workspace};

use super::call::Call;
use super::file_kinds::{SHARED_FILES, language};
use super::settings::Setting;
use super::state::{self, FileRecord, MAX_FILES};
use super::{Guard, Guards, debug_marks, referrers};
use crate::text::some_of;
use crate::workspace::read_text;

const MAX_LINES: u64 = 400;

/// Notes how each file stood before its first write.
pub(super) async fn before(guards: &Guards, call: &Call<'_>) {
    let (session, Some(workspace)) = (call.run.session(), call.workspace) else { return };
    for path in call.edits().map(|access| &access.resolved) {
        let key = state::file_key(call.relative(path));
        if state::get::<FileRecord>(session, &key).is_some()
            || call.kind(path).await != Some(FileKind::File)
        {
            continue;
        }
        let mut file = FileRecord { existed: true, ..FileRecord::default() };
        if let Some(setting) = guards.if_enabled(Guard::DebugMarks) {
            let found = debug_marks::find(setting, workspace, path).await;
            file.known_marks = found.iter().map(|mark| mark.hash).collect();
        }
        if guards.if_enabled(Guard::LongFiles).is_some_and(|on| follows_length(on, call, path)) {
            file.lines = lines(workspace, path).await.unwrap_or_default();
        }
        state::set(session, &key, &file);
    }
}

pub(super) async fn after(guards: &Guards, call: &Call<'_>, succeeded: bool) {
    let session = call.run.session();
    // A command may fail after it has written.
    let edits = call.edits().filter(|access| succeeded || access.step.is_some());
    let mut paths: Vec<_> = edits.map(|access| &*access.resolved).collect();
    let mut seen = BTreeSet::new();
    paths.retain(|path| seen.insert(*path));

    let (mut long, mut shared) = (Vec::new(), Vec::new());
    for path in paths {
        let key = state::file_key(call.relative(path));
        let is_file = call.kind(path).await == Some(FileKind::File);
        if !is_file && state::get::<FileRecord>(session, &key).is_none() {
            continue;
        }
        let (existed, lines_before, is_new) =
            state::update(session, &key, |file: &mut FileRecord| {
                file.unchecked = true;
                (file.existed, file.lines, !std::mem::replace(&mut file.edited, true))
            });
        if is_new
            && !state::add_edited(session, call.relative(path))
            && state::first_time(session, "full")
        {
            call.run.warn(format!("the guards follow only the first {MAX_FILES} edited files"));
        }
        if let Some(setting) = guards.if_enabled(Guard::LongFiles) {
            long.extend(length_if_long(setting, call, path, lines_before).await);
        }
        let usual = || language(path).is_some() && SHARED_FILES.matches(call.root, path);
        if existed
            && is_new
            && guards
                .if_enabled(Guard::SharedFiles)
                .is_some_and(|on| on.covers(call.root, path, usual()))
        {
            shared.push(path);
        }
    }

    let mut notes = referrers::notes(call, &shared).await;
    if !long.is_empty() {
        let limit =
            guards.if_enabled(Guard::LongFiles).and_then(|on| on.number).unwrap_or(MAX_LINES);
        let long = some_of(&long, ", ");
        notes.push(format!("Past {limit} lines: {long}. Consider a split before adding more."));
    }
    call.run.add_context(notes.join("\n"));
}

fn follows_length(setting: &Setting, call: &Call<'_>, path: &Path) -> bool {
    setting.covers(call.root, path, language(path).is_some())
}

async fn lines(workspace: &dyn Workspace, path: &Path) -> Option<u64> {
    Some(read_text(workspace, path).await?.lines().count() as u64)
}

/// The file's name and length, the first time that it is both too long and longer than before.
async fn length_if_long(
    setting: &Setting,
    call: &Call<'_>,
    path: &Path,
    lines_before: u64,
) -> Option<String> {
    let (session, key) = (call.run.session(), format!("long:{}", call.relative(path).display()));
    if !follows_length(setting, call, path) || state::get(session, &key) == Some(true) {
        return None;
    }
    let lines = lines(call.workspace?, path).await?;
    let should_tell = lines > setting.number.unwrap_or(MAX_LINES).max(lines_before)
        && state::first_time(session, &key);
    should_tell.then(|| format!("{} ({lines})", call.display_path(path)))
}
