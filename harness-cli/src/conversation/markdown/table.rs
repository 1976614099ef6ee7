//! A table in aligned columns or, if those would not fit, as one record after another.

use super::inline::inline;
use crate::conversation::style::Style;
use crate::conversation::wrap::{Row, styled, width, wrap};

const BETWEEN: usize = 2;

pub(super) fn render(lines: &[String], columns: usize, keeps_backticks: bool) -> Vec<Row> {
    let is_ruler = |line: &String| line.contains('-') && line.chars().all(|c| "|-: ".contains(c));
    if !lines.get(1).is_some_and(is_ruler) {
        return lines.iter().map(|line| styled(Style::Plain, line)).collect();
    }
    let rendered = |line: &String, style| -> Vec<Row> {
        cells(line).iter().map(|cell| inline(cell.trim(), style, keeps_backticks)).collect()
    };
    let head = rendered(&lines[0], Style::Bold);
    let body: Vec<_> = lines[2..].iter().map(|line| rendered(line, Style::Plain)).collect();
    let mut widths = Vec::new();
    for cells in [&head].into_iter().chain(&body) {
        widths.resize(widths.len().max(cells.len()), 0);
        widths.iter_mut().zip(cells).for_each(|(most, cell)| *most = width(cell).max(*most));
    }
    if !body.is_empty() && widths.iter().map(|it| it + BETWEEN).sum::<usize>() > columns + 1 {
        let records = body.iter().map(|cells| record(&head, cells, columns));
        return records.collect::<Vec<_>>().join(&Row::new());
    }
    let ruler = widths.iter().map(|&it| styled(Style::Dim, &"─".repeat(it))).collect();
    [head, ruler].iter().chain(&body).map(|cells| aligned(cells, &widths)).collect()
}

/// A bar within code, or after a backslash, does not separate cells.
fn cells(line: &str) -> Vec<String> {
    let (mut cells, mut cell) = (Vec::new(), String::new());
    let pairs_backticks = line.matches('`').count().is_multiple_of(2);
    let mut is_in_code = false;
    for c in line.chars().skip(1) {
        is_in_code ^= c == '`' && pairs_backticks;
        match c {
            '|' if cell.ends_with('\\') => cell.replace_range(cell.len() - 1.., "|"),
            '|' if !is_in_code => cells.push(std::mem::take(&mut cell)),
            _ => cell.push(c),
        }
    }
    cells.extend((!cell.trim().is_empty()).then_some(cell));
    cells
}

fn aligned(cells: &[Row], widths: &[usize]) -> Row {
    let (mut row, mut padding) = (Row::new(), 0);
    for (cell, room) in cells.iter().zip(widths) {
        row.extend(styled(Style::Plain, &" ".repeat(padding)).iter().chain(cell));
        padding = room - width(cell) + BETWEEN;
    }
    row
}

fn record(head: &[Row], cells: &[Row], columns: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    for (at, cell) in cells.iter().enumerate() {
        let name = head.get(at).filter(|name| !name.is_empty());
        let name = name.map(|name| [&name[..], &styled(Style::Bold, ": ")].concat());
        let lines = wrap(&[&name.unwrap_or_default()[..], cell].concat(), columns - 3);
        let indent = |at| styled(Style::Plain, if at == 0 { "" } else { "  " });
        rows.extend(lines.into_iter().enumerate().map(|(at, row)| [indent(at), row].concat()));
    }
    rows
}
