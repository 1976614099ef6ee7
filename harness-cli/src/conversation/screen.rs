//! All that a conversation prints. Only this file writes escape sequences, and no text that it is
//! given can hold one.

use std::io::{self, Write};

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};
use unicode_width::UnicodeWidthChar;

use super::markdown::Markdown;
use super::style::Style;
use super::wrap::{Row, columns_of, fit, fit_end, styled, text_width, wrap};
use crate::terminal::{escape_controls, one_line};

/// More marks than this on one letter spill over the lines around it.
const MAX_COMBINING: usize = 3;
/// With less room than this after a prompt, the answer is typed on a row of its own.
const MIN_ANSWER_COLUMNS: usize = 16;

impl Style {
    pub(super) fn paint(self, text: &str) -> String {
        format!("\x1b[{}m{text}\x1b[0m", self as u8)
    }
}

pub(super) struct Screen {
    pub(super) has_colour: bool,
    can_redraw: bool,
    /// How many newlines the output ends with, up to two.
    newlines: usize,
    /// The status, and the bytes that drew it, while it is on the screen.
    status: Option<(String, String)>,
    reply: Markdown,
}

/// The place where an answer is being typed.
pub(super) struct Field {
    room: usize,
    shown: String,
}

impl Screen {
    pub(super) fn new() -> Self {
        let can_redraw = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let has_colour = can_redraw && std::env::var_os("NO_COLOR").is_none_or(|no| no.is_empty());
        Self { has_colour, can_redraw, newlines: 2, status: None, reply: Markdown::new(has_colour) }
    }

    /// Rows and columns.
    pub(super) fn size(&self) -> (usize, usize) {
        match rustix::termios::tcgetwinsize(io::stdout()) {
            Ok(size) if size.ws_row > 0 && size.ws_col > 0 => {
                (size.ws_row.into(), usize::from(size.ws_col).max(20))
            }
            _ => (24, 80),
        }
    }

    /// More of a reply, in Markdown. Its unfinished row is shown with the [status](Self::status).
    pub(super) fn stream(&mut self, text: &str) {
        let rows = self.reply.push(text, self.size().1);
        let status = self.status.as_ref().filter(|_| !rows.is_empty()).map(|it| it.0.clone());
        self.print_rows(&rows);
        status.iter().for_each(|status| self.status(status));
    }

    pub(super) fn end_reply(&mut self) {
        let rows = self.reply.finish(self.size().1);
        self.print_rows(&rows);
    }

    /// The last rows of a whole reply.
    pub(super) fn end_of_reply(&mut self, text: &str, most: usize) {
        let (mut reply, columns) = (Markdown::new(self.has_colour), self.size().1);
        let mut rows = [reply.push(text, columns), reply.finish(columns)].concat();
        if rows.len() > most {
            rows.splice(..rows.len() - most, [styled(Style::Dim, "…")]);
        }
        self.print_rows(&rows);
    }

    /// Text on lines of its own, broken between words. Gives how many rows it took.
    pub(super) fn say(&mut self, style: Style, text: &str) -> usize {
        let line = |line: &str| {
            let bare = line.trim_start_matches(' ');
            self.item(&line[..line.len() - bare.len()], &[(style, bare)])
        };
        text.lines().map(line).sum()
    }

    /// One line after a `mark`, with its later rows indented as far. Gives how many rows it took.
    pub(super) fn item(&mut self, mark: &str, parts: &[(Style, &str)]) -> usize {
        let rows = self.hanging(mark, parts);
        self.print_rows(&rows);
        rows.len()
    }

    fn hanging(&self, mark: &str, parts: &[(Style, &str)]) -> Vec<Row> {
        let columns = self.size().1;
        let indent = text_width(mark).min(columns / 2);
        let line: Row = parts.iter().flat_map(|&(style, text)| styled(style, text)).collect();
        let style =
            parts.first().filter(|_| !mark.trim().is_empty()).map_or(Style::Plain, |it| it.0);
        let margins = std::iter::repeat(styled(Style::Plain, &" ".repeat(indent)));
        let margins = [styled(style, mark)].into_iter().chain(margins);
        margins.zip(wrap(&line, columns - 1 - indent)).map(|(a, b)| [a, b].concat()).collect()
    }

    /// One line as it is, for the terminal to fold.
    pub(super) fn verbatim(&mut self, style: Style, line: &str) {
        self.print_rows(&[line.chars().map(|c| (style, c)).collect()]);
    }

    fn print_rows(&mut self, rows: &[Row]) {
        for row in rows {
            self.end_line();
            send(&(self.painted(row) + "\n"));
            self.newlines = if row.is_empty() { 2 } else { 1 };
        }
    }

    fn painted(&self, row: &[(Style, char)]) -> String {
        let paint = |run: &[(Style, char)]| {
            self.styled(run[0].0, &escape_controls(&String::from_iter(run.iter().map(|(_, c)| c))))
        };
        row.chunk_by(|a, b| a.0 == b.0).map(paint).collect()
    }

    /// One row, cut to the screen's width.
    pub(super) fn row(&mut self, indent: usize, parts: &[(Style, &str)]) {
        self.end_line();
        let mut room = self.size().1.saturating_sub(indent);
        self.write(Style::Plain, &" ".repeat(indent));
        for (index, &(style, text)) in parts.iter().filter(|(_, it)| !it.is_empty()).enumerate() {
            let text = fit(&format!("{}{}", &" "[..index.min(1)], one_line(text, room + 1)), room);
            room -= text_width(&text).min(room);
            self.write(style, &text);
        }
        self.end_line();
    }

    /// One row of a list of names and meanings.
    pub(super) fn entry(&mut self, name: &str, meaning: &str) {
        const NAME_COLUMNS: usize = 24;
        let columns = self.size().1;
        let (name, meaning) = (one_line(name, 200), one_line(meaning, 200));
        let used = text_width(&name).max(NAME_COLUMNS) + 2;
        if used + text_width(&meaning).min(columns / 2) >= columns {
            self.say(Style::Bold, &name);
            self.item("    ", &[(Style::Plain, &meaning)]);
            return;
        }
        let rest = " ".repeat(used - text_width(&name)) + &fit(&meaning, columns - used);
        self.print_rows(&[[styled(Style::Bold, &name), styled(Style::Plain, &rest)].concat()]);
    }

    /// One line of something to be approved, with nothing cut and nothing unseen. Each of its rows
    /// has a gutter, so that it cannot pass for anything else. Gives how many rows it took.
    pub(super) fn quote(&mut self, gutter: &str, style: Style, line: &str) -> usize {
        self.end_line();
        let room = self.size().1.saturating_sub(text_width(gutter)).max(10);
        let (mut rows, mut used, mut combining, mut run) = (1, 0, 0, String::new());
        self.write(if style == Style::Plain { Style::Dim } else { style }, gutter);
        for c in line.chars() {
            combining = if c.width() == Some(0) { combining + 1 } else { 0 };
            let code = (is_unseen(c) || combining > MAX_COMBINING)
                .then(|| format!("<U+{:04X}>", u32::from(c)));
            let width = code.as_ref().map_or(columns_of(c), String::len);
            if used + width > room {
                self.write(style, &std::mem::take(&mut run));
                self.write(Style::Dim, &format!("\n{:>1$}", "↪ ", text_width(gutter)));
                (rows, used) = (rows + 1, 0);
            }
            used += width;
            match code {
                Some(code) => {
                    self.write(style, &std::mem::take(&mut run));
                    self.write(Style::Reversed, &code);
                }
                None => run.push(c),
            }
        }
        self.write(style, &run);
        self.end_line();
        rows
    }

    /// Leaves the cursor after `text`, which is indented by two and ends in a space.
    pub(super) fn prompt(&mut self, text: &str) -> Field {
        let mut rows = self.hanging("  ", &[(Style::Bold, text.trim())]);
        let columns = self.size().1;
        let room_after = |row: &Row| columns.saturating_sub(super::wrap::width(row) + 2);
        let last = rows.pop_if(|last| room_after(last) >= MIN_ANSWER_COLUMNS);
        let last = last.unwrap_or_else(|| styled(Style::Bold, "  >"));
        self.print_rows(&rows);
        self.end_line();
        send(&self.painted(&[&last[..], &[(Style::Bold, ' ')]].concat()));
        self.newlines = 0;
        Field { room: room_after(&last), shown: String::new() }
    }

    /// Shows the end of what has been typed. It stays on one row, so backspaces can take it back.
    pub(super) fn echo(&mut self, field: &mut Field, typed: &str) {
        let text = fit_end(&escape_controls(&typed.replace(['\n', '\t'], " ")), field.room);
        match text.strip_prefix(&field.shown) {
            Some(more) => send(more),
            None => {
                let drawn = unicode_width::UnicodeWidthStr::width(&*field.shown);
                let back = "\x08".repeat(drawn);
                send(&format!("{back}{:drawn$}{back}{text}", ""));
            }
        }
        field.shown = text;
    }

    /// The line editor has shown a line that the user typed.
    pub(super) fn echoed(&mut self) {
        self.newlines = 1;
    }

    /// One empty line, unless there is one already.
    pub(super) fn gap(&mut self) {
        self.end_line();
        if self.newlines < 2 {
            self.write(Style::Plain, "\n");
        }
    }

    /// A row that whatever comes next replaces, under the row of a reply that is still growing.
    pub(super) fn status(&mut self, text: &str) {
        let columns = self.size().1;
        let (settled, mut growing) = self.reply.peek(columns);
        self.print_rows(&settled);
        if !self.can_redraw || self.newlines == 0 {
            return;
        }
        let status = self.styled(
            Style::Dim,
            &fit(&escape_controls(&text.replace(['\n', '\t'], " ")), columns - 1),
        );
        let mut used = 0;
        growing.retain(|&(_, c)| {
            used += columns_of(c);
            used < columns
        });
        let drawing = match self.painted(&growing) {
            growing if growing.is_empty() => format!("\r{status}\x1b[J"),
            // Makes sure of a row below, saves the cursor's place, and comes back to it.
            growing => format!("\r{growing}\x1b[K\x1bD\x1bM\x1b7\n{status}\x1b[K\x1b8"),
        };
        if self.status.as_ref().is_none_or(|(_, drawn)| *drawn != drawing) {
            send(&drawing);
            self.status = Some((text.into(), drawing));
        }
    }

    pub(super) fn end_line(&mut self) {
        self.write(Style::Plain, if self.newlines == 0 { "\n" } else { "" });
        self.clear_status();
    }

    /// Ends what the line editor began, if it is left in the middle of a line.
    pub(super) fn abandon_editor(&mut self) {
        send(if self.can_redraw { "\x1b[?2004l\n" } else { "\n" });
        self.newlines = 1;
    }

    fn clear_status(&mut self) {
        if self.status.take().is_some() {
            send("\r\x1b[J");
        }
    }

    fn write(&mut self, style: Style, text: &str) {
        if text.is_empty() {
            return;
        }
        self.clear_status();
        let text = escape_controls(text);
        let ending = text.len() - text.trim_end_matches('\n').len();
        self.newlines = (ending + if ending == text.len() { self.newlines } else { 0 }).min(2);
        send(&self.styled(style, &text));
    }

    fn styled(&self, style: Style, text: &str) -> String {
        match self.has_colour && style != Style::Plain {
            true => style.paint(text),
            false => text.into(),
        }
    }
}

/// If the terminal is gone, SIGHUP or the next read ends the conversation.
fn send(bytes: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(bytes.as_bytes()).and_then(|()| stdout.flush());
}

/// Whether a reader could miss it, or take it for a plain space.
fn is_unseen(c: char) -> bool {
    use GeneralCategory::{Control, Format, PrivateUse, Unassigned};
    const BLANK_BRAILLE: char = '\u{2800}';
    let category = CodePointMapData::<GeneralCategory>::new().get(c);
    matches!(category, Control | Format | PrivateUse | Unassigned)
        || (c.is_whitespace() && c != ' ')
        || c == BLANK_BRAILLE
        || CodePointSetData::new::<DefaultIgnorableCodePoint>().contains(c)
}
