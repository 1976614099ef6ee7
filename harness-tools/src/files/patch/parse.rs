//! Reads the patch format that GPT models are trained on.

use std::iter::Peekable;

use crate::text::{Chunk, LineKind};

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";
const OPERATIONS: &str = "`*** Add File: PATH`, `*** Update File: PATH` or `*** Delete File: PATH`";

pub(super) enum Operation {
    Add { path: String, content: String },
    Delete { path: String },
    Update { path: String, move_to: Option<String>, chunks: Vec<Chunk> },
}

type Line<'a> = (usize, &'a str);

pub(super) fn parse(patch: &str) -> Result<Vec<Operation>, String> {
    let lines: Vec<Line> = (1..).zip(patch.trim_start_matches('\u{feff}').lines()).collect();
    let mut lines = body(&lines)?.iter().copied().peekable();
    let mut operations = Vec::new();
    while let Some((number, line)) = lines.next() {
        let header = line.trim();
        operations.push(if let Some(path) = path_after(header, "*** Add File:") {
            Operation::Add { path, content: added(&mut lines)? }
        } else if let Some(path) = path_after(header, "*** Delete File:") {
            Operation::Delete { path }
        } else if let Some(path) = path_after(header, "*** Update File:") {
            let move_to = lines.peek().and_then(|(_, line)| path_after(line, "*** Move to:"));
            lines.next_if(|_| move_to.is_some());
            let chunks = chunks(&mut lines)?;
            if move_to.is_none() && chunks.iter().all(|chunk| chunk.as_written().is_none()) {
                return Err(format!("line {number}: the update of {path} changes no line"));
            }
            Operation::Update { path, move_to, chunks }
        } else if header.is_empty() {
            continue;
        } else {
            return Err(format!("line {number}: expected {OPERATIONS}, and found: {line:.200}"));
        });
    }
    if operations.is_empty() {
        return Err(format!("the patch is empty. Give {OPERATIONS}"));
    }
    Ok(operations)
}

/// The lines between the two markers. A code fence or a heredoc may stand around those.
fn body<'a>(mut lines: &'a [Line<'a>]) -> Result<&'a [Line<'a>], String> {
    let is_wrapping = |line: &str| {
        let line = line.trim().trim_start_matches("apply_patch").trim_start();
        line.is_empty() || line == "EOF" || line.starts_with("```") || line.starts_with("<<")
    };
    while let [(_, first), rest @ ..] = lines
        && is_wrapping(first)
    {
        lines = rest;
    }
    while let [rest @ .., (_, last)] = lines
        && is_wrapping(last)
    {
        lines = rest;
    }
    match lines {
        [(_, first), body @ .., (_, last)] if (first.trim(), last.trim()) == (BEGIN, END) => {
            Ok(body)
        }
        [(_, first), ..] if first.trim() == BEGIN => Err(format!("the last line must be `{END}`")),
        _ => Err(format!("the first line must be `{BEGIN}`, and the next {OPERATIONS}")),
    }
}

fn path_after(line: &str, marker: &str) -> Option<String> {
    line.strip_prefix(marker).map(str::trim).filter(|path| !path.is_empty()).map(String::from)
}

fn added<'a>(lines: &mut Peekable<impl Iterator<Item = Line<'a>>>) -> Result<String, String> {
    let (mut content, mut blanks) = (String::new(), 0);
    while let Some((number, line)) = lines.next_if(|(_, line)| !line.trim().starts_with("*** ")) {
        match line.strip_prefix('+') {
            Some(line) => content.extend([&"\n".repeat(std::mem::take(&mut blanks)), line, "\n"]),
            // It is part of the file only if more of that follows.
            None if line.trim().is_empty() => blanks += 1,
            None => return Err(format!("line {number}: each line of a new file starts with `+`")),
        }
    }
    lines.next_if(|(_, line)| line.trim() == END_OF_FILE);
    Ok(content)
}

fn chunks<'a>(lines: &mut Peekable<impl Iterator<Item = Line<'a>>>) -> Result<Vec<Chunk>, String> {
    let (mut chunks, mut chunk) = (Vec::new(), Chunk::default());
    let is_inside = |(_, line): &Line| !line.starts_with("*** ") || line.trim_end() == END_OF_FILE;
    while let Some((number, line)) = lines.next_if(is_inside) {
        let is_last = line.trim_end() == END_OF_FILE;
        chunk.is_at_end = is_last;
        if (is_last || line.starts_with("@@")) && !chunk.lines.is_empty() {
            chunks.push(std::mem::take(&mut chunk));
        }
        let kind = match line.chars().next() {
            _ if is_last => continue,
            _ if line.starts_with("@@") => {
                chunk.anchors.extend(anchor(line));
                continue;
            }
            None | Some(' ') => LineKind::Kept,
            Some('-') => LineKind::Removed,
            Some('+') => LineKind::Added,
            Some(_) => {
                return Err(format!(
                    "line {number}: each line of a chunk starts with a space, `-` or `+`, and this does not: {line:.200}"
                ));
            }
        };
        chunk.lines.push((kind, line.get(1..).unwrap_or_default().into()));
    }
    chunks.push(chunk);
    // Blank lines between chunks say nothing.
    chunks.retain(|it| {
        it.lines.iter().any(|(kind, line)| *kind != LineKind::Kept || !line.is_empty())
    });
    Ok(chunks)
}

/// The text after `@@`. The line numbers of a unified diff are passed over.
fn anchor(line: &str) -> Option<String> {
    let text = line[2..].strip_prefix(' ').unwrap_or(&line[2..]);
    let is_numbers = |text: &str| text.chars().all(|c| c.is_ascii_digit() || "-+, ".contains(c));
    let text = match text.split_once("@@") {
        Some((numbers, rest)) if is_numbers(numbers) => rest.trim_start(),
        _ => text,
    };
    (!text.trim().is_empty()).then(|| text.into())
}
