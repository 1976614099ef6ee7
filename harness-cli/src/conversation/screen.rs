//! All that a conversation prints. Only this file writes escape sequences, and no text that it is
//! given can hold one.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use icu_properties::props::{DefaultIgnorableCodePoint, GeneralCategory};
use icu_properties::{CodePointMapData, CodePointSetData};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::wrap::Wrap;
use crate::terminal::{inert, one_line};

/// More marks than this on one letter spill over the lines around it.
const MAX_COMBINING: usize = 3;
/// A reply that is silent for this long, as while it writes a call, gets the status row below it.
const LULL: Duration = Duration::from_millis(600);

/// Each is its own number in an escape sequence.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Plain,
    Bold = 1,
    Dim = 2,
    Reversed = 7,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
}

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
    shows_status: bool,
    /// A streamed piece ended with a CR, which may be half of a CRLF.
    holds_cr: bool,
    reply: Wrap,
    last_streamed: Instant,
}

impl Screen {
    pub(super) fn new() -> Self {
        let can_redraw = std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let has_colour = can_redraw && std::env::var_os("NO_COLOR").is_none_or(|no| no.is_empty());
        Self {
            has_colour,
            can_redraw,
            newlines: 2,
            shows_status: false,
            holds_cr: false,
            reply: Wrap::default(),
            last_streamed: Instant::now(),
        }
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

    /// More of a reply.
    pub(super) fn stream(&mut self, text: &str) {
        let text = if self.holds_cr { format!("\r{text}") } else { text.to_owned() };
        self.holds_cr = text.ends_with('\r');
        self.last_streamed = Instant::now();
        let (text, columns) = (inert(text.strip_suffix('\r').unwrap_or(&text)), self.size().1);
        let ready = self.reply.push(&text, columns);
        self.write(Style::Plain, &ready);
    }

    /// Text on lines of its own.
    pub(super) fn say(&mut self, style: Style, text: &str) {
        self.end_line();
        let (mut wrap, columns) = (Wrap::default(), self.size().1);
        self.write(style, &(wrap.push(&inert(text), columns) + &wrap.flush(columns)));
        self.end_line();
    }

    /// One row, cut to the screen's width.
    pub(super) fn row(&mut self, indent: usize, parts: &[(Style, &str)]) {
        self.end_line();
        let mut room = self.size().1.saturating_sub(indent);
        self.write(Style::Plain, &" ".repeat(indent));
        for (index, &(style, text)) in parts.iter().filter(|(_, it)| !it.is_empty()).enumerate() {
            let text = fit(&format!("{}{}", &" "[..index.min(1)], one_line(text, room + 1)), room);
            room -= text.width().min(room);
            self.write(style, &text);
        }
        self.end_line();
    }

    /// One row of a list of names and meanings.
    pub(super) fn entry(&mut self, name: &str, meaning: &str) {
        self.end_line();
        let columns = self.size().1;
        let name = format!("{:24}  ", fit(&one_line(name, columns), columns - 2));
        self.write(Style::Bold, &name);
        self.write(
            Style::Plain,
            &fit(&one_line(meaning, columns), columns.saturating_sub(name.width())),
        );
        self.end_line();
    }

    /// One line of something to be approved, with nothing cut and nothing unseen. Each of its rows
    /// has a gutter, so that it cannot pass for anything else. Gives how many rows it took.
    pub(super) fn quote(&mut self, gutter: &str, style: Style, line: &str) -> usize {
        self.end_line();
        let room = self.size().1.saturating_sub(gutter.width()).max(10);
        let (mut rows, mut used, mut combining, mut run) = (1, 0, 0, String::new());
        self.write(if style == Style::Plain { Style::Dim } else { style }, gutter);
        for c in line.chars() {
            combining = if c.width() == Some(0) { combining + 1 } else { 0 };
            let code = (is_unseen(c) || combining > MAX_COMBINING)
                .then(|| format!("<U+{:04X}>", u32::from(c)));
            let width = code.as_ref().map_or(c.width().unwrap_or(1), String::len);
            if used + width > room {
                self.write(style, &std::mem::take(&mut run));
                self.write(Style::Dim, &format!("\n{:>1$}", "↪ ", gutter.width()));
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

    /// Leaves the cursor after `text`.
    pub(super) fn prompt(&mut self, text: &str) {
        self.end_line();
        self.write(Style::Bold, text);
    }

    /// The terminal has echoed a line that the user typed.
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

    /// A row that whatever comes next replaces.
    pub(super) fn status(&mut self, text: &str) {
        let (columns, is_lull) = (self.size().1, self.last_streamed.elapsed() > LULL);
        if is_lull {
            let word = self.reply.flush(columns);
            self.write(Style::Plain, &word);
        }
        let text = self.styled(Style::Dim, &fit(&one_line(text, columns), columns - 1));
        match self.newlines {
            _ if !self.can_redraw => return,
            1.. => send(&format!("\r{text}\x1b[K")),
            // Makes sure of a row below, saves the cursor's place, and comes back to it.
            0 if is_lull && !self.reply.is_at_edge() => {
                send(&format!("\x1bD\x1bM\x1b7\n{text}\x1b[K\x1b8"));
            }
            0 => return,
        }
        self.shows_status = true;
    }

    pub(super) fn end_line(&mut self) {
        self.holds_cr = false;
        let word = std::mem::take(&mut self.reply).flush(self.size().1);
        self.write(Style::Plain, &word);
        self.write(Style::Plain, if self.newlines == 0 { "\n" } else { "" });
        self.clear_status();
    }

    /// Ends what the line editor began, if it is left in the middle of a line.
    pub(super) fn abandon_editor(&mut self) {
        send(if self.can_redraw { "\x1b[?2004l\n" } else { "\n" });
        self.newlines = 1;
    }

    fn clear_status(&mut self) {
        if std::mem::take(&mut self.shows_status) {
            send(if self.newlines > 0 { "\r\x1b[K" } else { "\x1b[J" });
        }
    }

    fn write(&mut self, style: Style, text: &str) {
        if text.is_empty() {
            return;
        }
        self.clear_status();
        let text = inert(text);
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

fn fit(text: &str, columns: usize) -> String {
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 1;
    let fits = |c: &char| {
        used += c.width().unwrap_or(1);
        used <= columns
    };
    text.chars().take_while(fits).chain((columns > 0).then_some('…')).collect()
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
