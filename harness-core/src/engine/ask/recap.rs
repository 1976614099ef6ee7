//! What the model is told again once turns have been dropped.

use std::path::Path;

use crate::engine::Scope;
use crate::engine::contain::catch;
use crate::message::Role;
use crate::session::Journal;
use crate::text::shorten;
use crate::{Message, Tool};

/// The files touched and the tools' own recaps, if an edit drops any reply.
pub(super) fn recap(
    scope: &Scope,
    journal: &Journal,
    before: &[Message],
    after: &[Message],
) -> Option<String> {
    let replies = |messages: &[Message]| {
        messages.iter().filter(|message| message.role() == Role::Assistant).count()
    };
    if replies(after) >= replies(before) {
        return None;
    }
    let touched = &journal.state.touched;
    let files = [
        file_list(scope, "Files written so far", touched.written.iter()),
        file_list(
            scope,
            "Files read lately",
            touched.read.iter().filter(|path| !touched.written.contains(path)),
        ),
    ];
    let of_tools =
        scope.setup.prefix.tools.iter().map(|tool| catch(|| tool.recap(&scope.run)).ok().flatten());
    let limit = scope.setup.limits.feedback_chars;
    let parts: Vec<_> = files
        .into_iter()
        .chain(of_tools)
        .flatten()
        .map(|part| shorten(&part, limit).into_owned())
        .collect();
    let recap = parts.join("\n");
    let is_there = after.iter().any(|message| message.is_note() && message.text() == recap);
    (!is_there && !recap.trim().is_empty()).then_some(recap)
}

fn file_list<'a>(
    scope: &Scope,
    title: &str,
    paths: impl Iterator<Item = &'a String>,
) -> Option<String> {
    let root = scope.run.workspace().map_or(Path::new(""), |workspace| workspace.root());
    let shown = |path: &'a String| {
        Path::new(path).strip_prefix(root).ok().and_then(Path::to_str).unwrap_or(path)
    };
    let paths: Vec<_> = paths.map(shown).filter(|path| !path.is_empty()).collect();
    (!paths.is_empty()).then(|| format!("{title}: {}", paths.join(", ")))
}
