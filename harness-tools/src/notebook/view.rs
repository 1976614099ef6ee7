//! The text that stands for a notebook.
//!
//! A line such as `<cell 3 code>` starts each cell, and one that starts with `<output>` has the
//! start of what it printed. A line of source that looks like either gets a backslash before it.

use super::cell::{Cell, WrittenCell, known_kind};

const OUTPUT: &str = "<output>";

/// Without `outputs` their lines are bare, so that an edit's text cannot match in one.
pub(super) fn render(cells: &[Cell<'_>], outputs: bool) -> String {
    let mut text = String::new();
    for (cell, number) in cells.iter().zip(1..) {
        text += &format!("<cell {number} {}>\n", cell.kind);
        for line in cell.source.split('\n').filter(|_| !cell.source.is_empty()) {
            text.extend([if looks_like_markup(line) { "\\" } else { "" }, line, "\n"]);
        }
        match &cell.output {
            Some(output) if outputs => text += &format!("{OUTPUT} {output}\n"),
            Some(_) => text += &format!("{OUTPUT}\n"),
            None => {}
        }
    }
    text
}

/// A part of the text, with its outputs' lines made bare.
pub(super) fn without_outputs(part: &str) -> String {
    let lines = part.split('\n').map(|line| if line.starts_with(OUTPUT) { OUTPUT } else { line });
    lines.collect::<Vec<_>>().join("\n")
}

pub(super) fn starts_with_cell(text: &str) -> bool {
    text.trim_start().lines().next().and_then(heading).is_some()
}

pub(super) fn parse(text: &str) -> Result<Vec<WrittenCell>, String> {
    let mut cells: Vec<(WrittenCell, Vec<&str>)> = Vec::new();
    for line in text.split_terminator('\n').filter(|line| !line.starts_with(OUTPUT)) {
        if let Some(cell) = heading(line) {
            cells.push((cell, Vec::new()));
        } else if line.starts_with("<cell") && looks_like_markup(line) {
            return Err(format!(
                "`{line}` starts no cell. Write <cell code> or <cell markdown> on a line of its own"
            ));
        } else if let Some((_, lines)) = cells.last_mut() {
            lines.push(line.strip_prefix('\\').filter(|_| looks_like_markup(line)).unwrap_or(line));
        } else if !line.trim().is_empty() {
            return Err(
                "that would leave text outside any cell. Put a line <cell code> above it".into()
            );
        }
    }
    Ok(cells
        .into_iter()
        .map(|(cell, lines)| WrittenCell { source: lines.join("\n"), ..cell })
        .collect())
}

fn heading(line: &str) -> Option<WrittenCell> {
    let inside = line.trim_end().strip_prefix("<cell ")?.strip_suffix('>')?;
    let (number, kind) = match inside.split_once(' ') {
        Some((number, kind)) => (Some(number.parse().ok()?), kind),
        None => (None, inside),
    };
    Some(WrittenCell { number, kind: known_kind(kind)?, source: String::new() })
}

fn looks_like_markup(line: &str) -> bool {
    let line = line.trim_start_matches('\\');
    [OUTPUT, "<cell ", "<cell>"].iter().any(|start| line.starts_with(start))
}
