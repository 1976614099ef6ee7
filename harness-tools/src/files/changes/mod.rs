//! Several changes in one call: what each amounts to, and making all of them or none.
//!
//! Hooks and the policy see each change as a call of Edit or Write, so they need to know no other
//! tool. The changes are first made in memory ([`stage`]), and then on disk by steps that can be
//! taken back ([`commit`]). There is no journal, so a process that is killed in the middle of those
//! steps leaves some of them made.

mod commit;
mod stage;

use std::collections::BTreeMap;

use harness_core::__private::Part;
use harness_core::{Effects, ToolContext, ToolError, ToolResult};
use serde::{Deserialize, de};
use serde_json::{Value, json};

use super::{EditInput, WriteInput};
pub(super) use stage::Stage;

/// Each is shown to the hooks, which may be programs.
const MAX_CHANGES: usize = 1_000;
/// Marks a move whose whole text cannot be shown, as it is binary or may not be read yet.
const PARTIAL: &str = "partial";

#[derive(Clone)]
pub(super) enum Change {
    Edit(EditInput),
    Write {
        path: String,
        content: String,
    },
    Delete {
        path: String,
    },
    /// The first half of a move. `content` is the text that it leaves, where that is known.
    Copy {
        from: String,
        to: String,
        edits: Vec<EditInput>,
        content: Option<String>,
    },
}

impl Change {
    /// The file that it writes.
    pub(super) fn path(&self) -> &str {
        match self {
            Self::Edit(edit) => &edit.file_path,
            Self::Write { path, .. } | Self::Delete { path } | Self::Copy { to: path, .. } => path,
        }
    }

    fn add_effects(&self, effects: Effects) -> Effects {
        match self {
            Self::Edit(edit) => effects.reads(&edit.file_path).writes(&edit.file_path),
            Self::Write { path, .. } | Self::Delete { path } => effects.writes(path),
            Self::Copy { from, to, .. } => effects.reads(from).writes(to),
        }
    }

    fn part(&self) -> Part {
        let (tool, input) = match self {
            Self::Edit(EditInput { file_path, old_string, new_string, replace_all }) => {
                let mut input = json!({"file_path": file_path, "old_string": old_string, "new_string": new_string});
                if let Some(all) = replace_all {
                    input["replace_all"] = (*all).into();
                }
                ("Edit", input)
            }
            Self::Write { path, content } => {
                ("Write", json!({"file_path": path, "content": content}))
            }
            Self::Delete { path } => {
                ("Write", json!({"file_path": path, "content": "", "delete": true}))
            }
            Self::Copy { from, to, content: Some(content), .. } => {
                ("Write", json!({"file_path": to, "content": content, "moved_from": from}))
            }
            // Hooks still get every line that the model wrote.
            Self::Copy { from, to, edits, content: None } => {
                let new: String = edits.iter().map(|edit| edit.new_string.as_str()).collect();
                (
                    "Write",
                    json!({"file_path": to, "content": new, "moved_from": from, PARTIAL: true}),
                )
            }
        };
        Part { tool, input, effects: self.add_effects(Effects::none()) }
    }

    /// The change that its part's new `input` describes.
    fn rewritten(&self, input: &Value) -> Result<Self, serde_json::Error> {
        if let Self::Edit(_) = self {
            return EditInput::deserialize(input).map(Self::Edit);
        }
        if input[PARTIAL] == true {
            return Err(de::Error::custom("its content is only a part of the file"));
        }
        let WriteInput { file_path: path, content } = WriteInput::deserialize(input)?;
        Ok(match self {
            Self::Delete { .. } => Self::Delete { path },
            Self::Copy { from, edits, .. } => Self::Copy {
                from: from.clone(),
                to: path,
                edits: edits.clone(),
                content: Some(content),
            },
            _ => Self::Write { path, content },
        })
    }
}

/// By index, the inputs that a hook or a person gave to parts of a call.
#[derive(Clone, Debug, Default, Deserialize)]
pub(super) struct Rewrites(BTreeMap<String, Value>);

impl Rewrites {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn apply_to(&self, mut changes: Vec<Change>) -> Result<Vec<Change>, String> {
        for (index, change) in changes.iter_mut().enumerate() {
            if let Some(input) = self.0.get(&index.to_string()) {
                let misfit = |error| format!("change {} was rewritten wrongly: {error}", index + 1);
                *change = change.rewritten(input).map_err(misfit)?;
            }
        }
        Ok(changes)
    }
}

pub(super) fn parts(changes: &[Change]) -> Result<Vec<Part>, String> {
    check_count(changes.len())?;
    Ok(changes.iter().map(Change::part).collect())
}

pub(super) fn check_count(changes: usize) -> Result<(), String> {
    match changes {
        0 => Err("it changes nothing".into()),
        1..=MAX_CHANGES => Ok(()),
        _ => Err(format!("one call makes at most {MAX_CHANGES} changes")),
    }
}

/// What all the changes touch, with a run of edits to one file counted once.
pub(super) fn effects(changes: &[Change]) -> Effects {
    let is_same_file = |a: &Change, b: &Change| matches!((a, b), (Change::Edit(a), Change::Edit(b)) if a.file_path == b.file_path);
    changes.chunk_by(is_same_file).fold(Effects::none(), |effects, run| run[0].add_effects(effects))
}

pub(super) async fn make(changes: &[Change], context: &ToolContext) -> ToolResult {
    let mut stage = Stage::new(context);
    for (index, change) in changes.iter().enumerate() {
        let numbered = |error| format!("change {} of {}: {error}", index + 1, changes.len()).into();
        stage.apply(change).await.map_err(numbered).map_err(nothing_changed)?;
    }
    stage.commit().await
}

pub(super) fn nothing_changed(error: ToolError) -> ToolError {
    format!("Nothing was changed: {error}").into()
}
