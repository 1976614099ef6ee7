//! The tool with which the model writes to memory.

use std::io;
use std::time::SystemTime;

use harness_core::__private::Dialect;
use harness_core::{Effects, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    LASTING, LoadLimit, MAX_BYTES, MAX_LINES, MAX_NOTE_CHARS, Memory, MemoryFiles, notes_of,
};

pub(in crate::knowledge) struct MemoryTool(pub(in crate::knowledge) Memory);

#[derive(Deserialize, JsonSchema)]
pub(in crate::knowledge) struct MemoryInput {
    /// One short fact
    note: Option<String>,
    /// Keep it past 30 days
    lasting: Option<bool>,
    /// Text of a note to remove
    forget: Option<String>,
}

struct MemoryDialect;

impl Dialect for MemoryDialect {
    fn parameters(&self) -> &[(&str, &[&str])] {
        &[("note", &["fact", "content", "text"])]
    }

    fn refuses_unknown(&self) -> bool {
        true
    }
}

#[async_trait]
impl Tool for MemoryTool {
    type Input = MemoryInput;

    fn name(&self) -> &str {
        "Memory"
    }

    fn description(&self) -> &str {
        "Saves a note for later sessions. Keep only what code and git history cannot show: preferences, reasons for decisions, pitfalls. No secrets or progress logs."
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&MemoryDialect)
    }

    fn effects(&self, _: &MemoryInput, _: &ToolContext) -> Effects {
        Effects::none().writes_resource("memory")
    }

    async fn call(&self, input: MemoryInput, context: &ToolContext) -> ToolResult {
        let one_line = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
        let [note, forget] = [input.note, input.forget]
            .map(|text| text.map(one_line).filter(|text| !text.is_empty()));
        let done = match (&note, &forget) {
            (None, None) => return Err("give note, forget or both".into()),
            (Some(note), _) if note.chars().count() > MAX_NOTE_CHARS => {
                return Err(format!("a note has at most {MAX_NOTE_CHARS} characters; keep the fact, and drop the story").into());
            }
            (Some(_), _) => "Saved.",
            (None, Some(_)) => "Forgotten.",
        };
        let file =
            if input.lasting == Some(true) { LASTING.into() } else { notes_of(SystemTime::now()) };
        let change = move |files: &mut MemoryFiles| {
            forget.iter().try_for_each(|text| remove(files, text))?;
            note.iter().try_for_each(|note| add(files, &file, note))
        };
        let memory = context.value::<Memory>().unwrap_or(&self.0).clone();
        tokio::task::spawn_blocking(move || memory.edit(change)).await??;
        Ok(done.into())
    }
}

fn add(files: &mut MemoryFiles, name: &str, note: &str) -> io::Result<()> {
    let (text, line) = (files.entry(name.into()).or_default(), format!("- {note}"));
    if text.lines().any(|old| old == line) {
        return Ok(());
    }
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.extend([&line, "\n"]);
    let mut limit = LoadLimit::default();
    limit.take(text.trim().lines());
    if limit.is_reached {
        let why = format!(
            "{name} is full ({MAX_LINES} lines or {MAX_BYTES} bytes), so nothing was changed; forget a note first"
        );
        return Err(io::Error::other(why));
    }
    Ok(())
}

/// Removes the line that is `text`, or else the only one that has it.
fn remove(files: &mut MemoryFiles, text: &str) -> io::Result<()> {
    let mut matches: Vec<_> =
        files.values().flat_map(|file| file.lines()).filter(|line| line.contains(text)).collect();
    matches.sort_unstable();
    matches.dedup();
    let exact =
        matches.iter().find(|line| line.trim_start_matches("- ") == text.trim_start_matches("- "));
    let line = match (exact, &matches[..]) {
        (Some(line), _) | (None, [line]) => (*line).to_owned(),
        (None, []) => return Err(io::Error::other("no note that you can change has that text")),
        (None, many) => {
            return Err(io::Error::other(format!(
                "{} notes have that text; give more of the one to forget",
                many.len()
            )));
        }
    };
    for file in files.values_mut() {
        *file =
            file.split_inclusive('\n').filter(|old| old.trim_end_matches('\n') != line).collect();
    }
    Ok(())
}
