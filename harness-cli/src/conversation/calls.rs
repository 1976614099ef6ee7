//! What is shown under a call's line: a command's last lines, or the todo list.

use harness_sdk::tools::{Todo, TodoStatus};

use super::screen::Screen;
use super::style::Style;
use super::wrap::fit;
use crate::terminal::escape_controls;

const LAST_LINES: usize = 5;
/// A longer list leaves out what is done, and then its end.
const MAX_TODOS: usize = 20;

/// What a terminal would be left with of a line that redraws itself, as a progress bar does.
pub(super) fn as_last_drawn(line: &str) -> &str {
    line.rsplit('\r').find(|drawn| !drawn.is_empty()).unwrap_or_default()
}

/// `ending` is how the command ended, which its own line has said already.
pub(super) fn show_output(screen: &mut Screen, indent: usize, output: &str, ending: &str) {
    let is_news = |line: &&str| {
        let note = line.strip_prefix('[').and_then(|line| line.strip_suffix(']'));
        !line.trim().is_empty() && note.is_none_or(|note| note != "no output" && note != ending)
    };
    let lines: Vec<_> = output.lines().map(as_last_drawn).filter(is_news).collect();
    let cut = (lines.len() > LAST_LINES).then_some("…");
    for line in cut.iter().chain(&lines[lines.len().saturating_sub(LAST_LINES)..]) {
        let row = format!("{:indent$}  ┆ {}", "", escape_controls(line).replace('\t', "    "));
        screen.verbatim(Style::Dim, &fit(row.trim_end(), screen.size().1 - 1));
    }
}

pub(super) fn show_todos(screen: &mut Screen, indent: usize, todos: &[Todo]) {
    let is_shown = |todo: &&Todo| todos.len() <= MAX_TODOS || todo.status != TodoStatus::Completed;
    let shown: Vec<_> = todos.iter().filter(is_shown).collect();
    for todo in shown.iter().take(MAX_TODOS) {
        let (mark, style) = match todo.status {
            TodoStatus::Completed => ('x', Style::Dim),
            TodoStatus::InProgress => ('>', Style::Bold),
            _ => (' ', Style::Plain),
        };
        let text = crate::terminal::one_line(&todo.content, 300);
        screen.item(&format!("{:indent$}  [{mark}] ", ""), &[(style, &text)]);
    }
    if shown.len() > MAX_TODOS {
        screen.row(indent + 2, &[(Style::Dim, &format!("and {} more", shown.len() - MAX_TODOS))]);
    }
}
