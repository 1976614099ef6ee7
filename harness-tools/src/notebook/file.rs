//! A notebook's JSON, in format 4. What a change does not touch keeps its bytes.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::cell::{Cell, WrittenCell};
use crate::text::{clip, count};

pub(super) const EMPTY: &str =
    "{\n \"cells\": [],\n \"metadata\": {},\n \"nbformat\": 4,\n \"nbformat_minor\": 5\n}\n";

pub(super) struct Notebook<'a> {
    json: &'a str,
    /// The list of cells, within `json`.
    list: &'a str,
    has_ids: bool,
    pub(super) cells: Vec<Cell<'a>>,
}

impl<'a> Notebook<'a> {
    pub(super) fn parse(json: &'a str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Fields<'a> {
            #[serde(borrow)]
            cells: &'a RawValue,
            #[serde(default)]
            nbformat_minor: u32,
        }
        let Fields { cells, nbformat_minor } = serde_json::from_str(json).ok()?;
        let list = cells.get();
        let cells: Vec<&RawValue> = serde_json::from_str(list).ok()?;
        let cells = cells.into_iter().map(|cell| Cell::parse(cell.get())).collect::<Option<_>>()?;
        Some(Self { json, list, has_ids: nbformat_minor >= 5, cells })
    }

    /// The JSON with these cells in place of its own, and the end of a sentence on what changed.
    pub(super) fn with_cells(&self, written: &[WrittenCell]) -> (String, String) {
        let style = Style::of(self.json);
        let origins = self.origins(written);
        let (mut changed, mut added, mut stale) = (Vec::new(), Vec::new(), false);
        let mut cells = Vec::new();
        for ((new, origin), number) in written.iter().zip(&origins).zip(1_usize..) {
            cells.push(match origin.map(|index| &self.cells[index]) {
                Some(old) if old.source == new.source => old.json.to_owned(),
                Some(old) => {
                    changed.push(number.to_string());
                    stale |= old.output.is_some();
                    let is_list = old.source_json.starts_with('[');
                    let source = if is_list { lines(&new.source) } else { json!(new.source) };
                    replace(old.json, old.source_json, &style.write(&source, 3))
                }
                None => {
                    added.push(number.to_string());
                    style.write(&self.new_cell(new, number), 2)
                }
            });
        }
        let list = match cells.is_empty() {
            true => "[]".into(),
            false => {
                let start = style.line(2);
                format!("[{start}{}{}]", cells.join(&format!(",{start}")), style.line(1))
            }
        };

        let removed = self.cells.len() - origins.iter().flatten().count();
        let parts = [
            (!changed.is_empty()).then(|| format!("changed cell {}", changed.join(", "))),
            (!added.is_empty()).then(|| format!("added cell {}", added.join(", "))),
            (removed > 0).then(|| format!("removed {}", count(removed, "cell"))),
        ];
        let parts: Vec<_> = parts.into_iter().flatten().collect();
        let summary =
            if parts.is_empty() { "no cell's source changed".into() } else { parts.join("; ") };
        let note = if stale { " Outputs are from before the change." } else { "" };
        (replace(self.json, self.list, &list), format!(": {}.{note}", clip(&summary, 500)))
    }

    /// Which old cell each written one is, if any. A model may renumber cells, so source comes first.
    fn origins(&self, written: &[WrittenCell]) -> Vec<Option<usize>> {
        let mut origins = vec![None; written.len()];
        let mut taken = vec![false; self.cells.len()];
        let mut by_source = HashMap::<_, Vec<_>>::new();
        for (index, cell) in self.cells.iter().enumerate().rev() {
            by_source.entry((cell.kind, &cell.source)).or_default().push(index);
        }
        let by_number = |new: &WrittenCell| {
            let index = new.number?.checked_sub(1)?;
            (self.cells.get(index)?.kind == new.kind).then_some(index)
        };
        for pass in [MatchBy::NumberAndSource, MatchBy::Source, MatchBy::Number] {
            for (new, origin) in
                written.iter().zip(&mut origins).filter(|(_, origin)| origin.is_none())
            {
                let candidate = match pass {
                    MatchBy::NumberAndSource => {
                        by_number(new).filter(|&index| self.cells[index].source == new.source)
                    }
                    MatchBy::Source => {
                        by_source.get_mut(&(new.kind, &new.source)).and_then(|same| {
                            std::iter::from_fn(|| same.pop()).find(|&index| !taken[index])
                        })
                    }
                    MatchBy::Number => by_number(new),
                };
                *origin = candidate.filter(|&index| !std::mem::replace(&mut taken[index], true));
            }
        }
        origins
    }

    fn new_cell(&self, new: &WrittenCell, number: usize) -> Value {
        let is_code = new.kind == "code";
        let seed = format!("{number} {} {}", self.json.len(), new.source);
        let id = format!("{:016x}", xxh3_64(seed.as_bytes()));
        let fields = [
            Some(("cell_type", json!(new.kind))),
            is_code.then_some(("execution_count", Value::Null)),
            self.has_ids.then(|| ("id", json!(id))),
            Some(("metadata", json!({}))),
            is_code.then(|| ("outputs", json!([]))),
            Some(("source", lines(&new.source))),
        ];
        fields.into_iter().flatten().collect()
    }
}

#[derive(Clone, Copy)]
enum MatchBy {
    NumberAndSource,
    Source,
    Number,
}

fn lines(source: &str) -> Value {
    source.split_inclusive('\n').collect()
}

/// `whole` with `new` in place of `part`, which is a slice of it.
fn replace(whole: &str, part: &str, new: &str) -> String {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    [&whole[..start], new, &whole[start + part.len()..]].concat()
}

/// How a file lays out its JSON. Both are empty if it is on one line.
struct Style<'a> {
    ending: &'a str,
    indent: &'a str,
}

impl<'a> Style<'a> {
    fn of(json: &'a str) -> Self {
        let before_key = json.split('"').next().and_then(|start| start.split_once('{'));
        match before_key.and_then(|(_, space)| space.rsplit_once('\n')) {
            Some((above, indent)) if above.ends_with('\r') => Self { ending: "\r\n", indent },
            Some((_, indent)) => Self { ending: "\n", indent },
            None => Self { ending: "", indent: "" },
        }
    }

    /// What starts a new line at this depth.
    fn line(&self, depth: usize) -> String {
        [self.ending, &self.indent.repeat(depth)].concat()
    }

    fn write(&self, value: &Value, depth: usize) -> String {
        let mut bytes = Vec::new();
        let formatter = PrettyFormatter::with_indent(self.indent.as_bytes());
        let _ = value.serialize(&mut Serializer::with_formatter(&mut bytes, formatter));
        String::from_utf8_lossy(&bytes).replace('\n', &self.line(depth))
    }
}
