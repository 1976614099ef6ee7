//! Renders Markdown as it streams in.
//!
//! A row in the scrollback cannot be taken back, so each line is judged by itself and by whether a
//! fence is open. The price is that emphasis which spans lines is shown as it was written.

mod inline;
mod table;

use inline::inline;

use super::style::Style;
use super::wrap::{Row, styled, width, wrap};

/// A table is held until its widths are known, but for no more lines than this.
const MAX_TABLE_LINES: usize = 500;
const RULE_COLUMNS: usize = 40;

#[derive(Default)]
pub(super) struct Markdown {
    /// Without colour, only its backticks set code apart.
    keeps_backticks: bool,
    /// The line that has not ended yet.
    line: String,
    /// How many of its rendered characters, spaces apart, were given out already.
    emitted_chars: usize,
    /// The marks that opened the block of code that it is in.
    fence: Option<String>,
    table: Vec<String>,
    has_begun: bool,
    /// An empty line waits for something to follow it.
    has_pending_gap: bool,
}

impl Markdown {
    pub(super) fn new(has_colour: bool) -> Self {
        Self { keeps_backticks: !has_colour, ..Self::default() }
    }

    /// The rows of the lines that `text` ends.
    pub(super) fn push(&mut self, text: &str, columns: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        for piece in text.split_inclusive('\n') {
            self.line += piece;
            if piece.ends_with('\n') {
                self.end_line(&mut rows, columns);
            }
        }
        rows
    }

    /// Of the unfinished line: the rows that nothing to come can change, and the one that is growing.
    pub(super) fn peek(&mut self, columns: usize) -> (Vec<Row>, Row) {
        let (line, mut rows) = (self.line.trim_end().to_owned(), Vec::new());
        if self.fence.is_some() || line.is_empty() || line.trim_start().starts_with('|') {
            return (rows, styled(Style::Plain, &line));
        }
        self.end_table(&mut rows, columns);
        self.begin(&mut rows);
        let (lead, mut prose) = self.prose(&line, columns);
        let growing = prose.pop().unwrap_or_default();
        let settled = prose.into_iter().take_while(|row| !inline::may_open_markup(&row[lead..]));
        for row in settled {
            self.emitted_chars += row[lead..].iter().filter(|(_, c)| *c != ' ').count();
            rows.push(row);
        }
        (rows, growing)
    }

    /// All that is left. What comes next is another text.
    pub(super) fn finish(&mut self, columns: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        if !self.line.is_empty() {
            self.end_line(&mut rows, columns);
        }
        self.end_table(&mut rows, columns);
        *self = Self::new(!self.keeps_backticks);
        rows
    }

    fn end_line(&mut self, rows: &mut Vec<Row>, columns: usize) {
        let whole = std::mem::take(&mut self.line);
        let line = whole.trim_end_matches(['\r', '\n']);
        let (bare, indent) = (line.trim(), &line[..line.len() - line.trim_start().len()]);
        let edge = |label: &str| styled(Style::Dim, format!("{indent}─── {label}").trim_end());
        if let Some(fence) = &self.fence {
            let closes = bare.starts_with(fence) && bare.chars().all(|c| fence.contains(c));
            self.fence.take_if(|_| closes);
            // Code is left whole, tabs and all, so that it can be copied as it was written.
            let code = || {
                crate::terminal::escape_controls(line).chars().map(|c| (Style::Plain, c)).collect()
            };
            return rows.push(if closes { edge("") } else { code() });
        }
        if bare.starts_with('|') && self.table.len() < MAX_TABLE_LINES {
            return self.table.push(bare.into());
        }
        self.end_table(rows, columns);
        if bare.is_empty() {
            self.has_pending_gap = self.has_begun;
            return;
        }
        self.begin(rows);
        if let Some((fence, language)) = opening_fence(bare).filter(|_| self.emitted_chars == 0) {
            self.fence = Some(fence.into());
            rows.push(edge(language));
        } else if is_rule(bare) {
            rows.push(styled(Style::Dim, &"─".repeat(RULE_COLUMNS.min(columns - 1))));
        } else {
            rows.extend(self.prose(line.trim_end(), columns).1);
        }
        self.emitted_chars = 0;
    }

    fn begin(&mut self, rows: &mut Vec<Row>) {
        rows.extend(std::mem::take(&mut self.has_pending_gap).then(Row::new));
        self.has_begun = true;
    }

    fn end_table(&mut self, rows: &mut Vec<Row>, columns: usize) {
        let lines = std::mem::take(&mut self.table);
        if !lines.is_empty() {
            self.begin(rows);
            rows.extend(table::render(&lines, columns, self.keeps_backticks));
        }
    }

    /// The rows of a line that were not given out yet, and how many characters of each are margin.
    fn prose(&self, line: &str, columns: usize) -> (usize, Vec<Row>) {
        let (mut first, style, text) = margin(line);
        first.drain(..first.len().saturating_sub(columns / 2));
        let hanging = |&(style, c): &(Style, char)| (style, if c == '│' { c } else { ' ' });
        let later: Row = first.iter().map(hanging).collect();
        let (text, mut skipped) = (inline(text, style, self.keeps_backticks), 0);
        let was_given = |(_, c): &&(Style, char)| {
            skipped += usize::from(*c != ' ');
            self.emitted_chars > 0 && skipped <= self.emitted_chars
        };
        let rest: Row = text.iter().skip_while(was_given).copied().collect();
        let rows = wrap(&rest, columns - 1 - width(&first)).into_iter().enumerate();
        let margin = |at| if at == 0 && self.emitted_chars == 0 { &first } else { &later };
        (first.len(), rows.map(|(at, row)| [&margin(at)[..], &row].concat()).collect())
    }
}

/// Parts a line into what stands for its indentation and marks, its style, and its text.
fn margin(mut line: &str) -> (Row, Style, &str) {
    let mut margin = Row::new();
    loop {
        let bare = line.trim_start_matches([' ', '\t']);
        margin.extend(styled(Style::Plain, &line[..line.len() - bare.len()]));
        let (mark, rest) = bare.split_once(' ').unwrap_or((bare, ""));
        let number = mark.strip_suffix(['.', ')']).filter(|it| (1..=9).contains(&it.len()));
        margin.extend(match mark {
            ">" => styled(Style::Dim, "│ "),
            _ if rest.is_empty() => return (margin, Style::Plain, bare),
            "-" | "*" | "+" if !margin.contains(&(Style::Plain, '•')) => {
                styled(Style::Plain, "• ")
            }
            _ if number.is_some_and(|it| it.bytes().all(|digit| digit.is_ascii_digit())) => {
                styled(Style::Plain, &format!("{mark} "))
            }
            "#" | "##" | "###" | "####" | "#####" | "######" => return (margin, Style::Bold, rest),
            _ => return (margin, Style::Plain, bare),
        });
        line = rest;
    }
}

/// Its marks, and the language.
fn opening_fence(line: &str) -> Option<(&str, &str)> {
    let mark = line.chars().next().filter(|mark| "`~".contains(*mark))?;
    let (fence, language) = line.split_at(line.len() - line.trim_start_matches(mark).len());
    (fence.len() >= 3 && !language.contains('`')).then_some((fence, language.trim()))
}

fn is_rule(line: &str) -> bool {
    let is_of =
        |mark: char| line.matches(mark).count() >= 3 && line.chars().all(|c| c == mark || c == ' ');
    ['-', '*', '_'].into_iter().any(is_of)
}
