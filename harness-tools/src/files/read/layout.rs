//! Which lines a Read shows, and what it says of the rest.

use std::ops::RangeInclusive;
use std::path::Path;

use super::outline::{self, Definition};
use crate::notebook;
use crate::text::{Document, Format, PAGE_BYTES, Rows};

const DEFAULT_LINES: usize = 2_000;
/// The most of a page that an outline takes.
const OUTLINE_BYTES: usize = PAGE_BYTES / 2;
/// How many definitions of one name are shown. The others are listed.
const MAX_SAME_NAME: usize = 20;

/// What a call asks for.
pub(super) struct LineRequest {
    pub(super) first: usize,
    pub(super) limit: Option<usize>,
    pub(super) definition: Option<String>,
    /// The line up to which the model has the file's outline in view.
    pub(super) outlined: usize,
}

impl LineRequest {
    pub(super) fn lines(&self) -> usize {
        self.limit.unwrap_or(DEFAULT_LINES)
    }

    fn from(&self, first: usize) -> RangeInclusive<usize> {
        first..=first.saturating_add(self.lines() - 1)
    }
}

/// A result, in the parts that a repeated one may leave out.
pub(super) struct Layout {
    pub(super) rows: Rows,
    /// The outline of the rest, or the other definitions of the name that was asked for.
    pub(super) extra: String,
    /// The line up to which `extra` outlines the file.
    pub(super) outlined: usize,
    /// Whether `extra` is part of what was asked for.
    pub(super) needs_extra: bool,
    pub(super) footer: String,
}

impl Layout {
    pub(super) fn plain(rows: Rows) -> Self {
        let footer = match rows.total {
            Some(0) => "[the file is empty]".into(),
            _ if rows.is_at_end() => String::new(),
            _ => rows.continuation(),
        };
        Self { rows, extra: String::new(), outlined: 0, needs_extra: false, footer }
    }

    pub(super) fn of_notebook(cells: &str, wanted: &LineRequest) -> Result<Self, String> {
        if wanted.definition.is_some() {
            return Err("a notebook is read by its lines. Leave out definition".into());
        }
        let format = Format::of(b"").ok_or("it is not text")?;
        let mut layout =
            Self::plain(Rows::of(cells.as_bytes(), format, wanted.from(wanted.first))?);
        layout.footer += notebook::HOW_TO_EDIT;
        Ok(layout)
    }

    pub(super) fn of(
        path: &Path,
        bytes: &[u8],
        format: Format,
        wanted: &LineRequest,
    ) -> Result<Self, String> {
        let parse = || outline::parse(path, &Document::new(bytes).ok_or("it is not text")?.text);
        let rows = |lines| Rows::of(bytes, format, lines);
        if let Some(name) = &wanted.definition {
            let all = parse().map_err(|cause| format!("{cause}. Find `{name}` with Grep"))?;
            return Self::of_definition(&all, name, wanted, rows);
        }
        let rows = rows(wanted.from(wanted.first))?;
        if rows.is_at_end() || Some(rows.rows.len()) == wanted.limit {
            return Ok(Self::plain(rows));
        }
        Ok(Self::cut(rows, &parse().unwrap_or_default(), wanted))
    }

    /// A page that cannot hold all that was asked for.
    fn cut(mut rows: Rows, all: &[Definition], wanted: &LineRequest) -> Self {
        let after = |line| all.iter().filter(move |one| one.last > line);
        let needs_outline = wanted.outlined <= rows.last();
        if needs_outline {
            let outline = outline::list(after(rows.first), OUTLINE_BYTES);
            rows.fit(PAGE_BYTES - outline.text.len());
        }
        let last = outline::page_end(all, rows.first, rows.last());
        rows.rows.truncate(last + 1 - rows.first);
        let mut layout = Self::plain(rows);
        if needs_outline && after(last).next().is_some() {
            let outline = outline::list(after(last), OUTLINE_BYTES);
            layout.extra = format!(
                "\n[Outline of the rest. To read one, name it as definition]{}",
                outline.text
            );
            layout.outlined = outline.reach;
        }
        layout
    }

    fn of_definition(
        all: &[Definition],
        name: &str,
        wanted: &LineRequest,
        rows: impl Fn(RangeInclusive<usize>) -> Result<Rows, String>,
    ) -> Result<Self, String> {
        let mut found = outline::named(all, name);
        found.retain(|one| one.last >= wanted.first);
        let Some((one, others)) = found.split_first() else {
            let place = if wanted.first > 1 {
                format!(" from line {}", wanted.first)
            } else {
                String::new()
            };
            let listed = outline::list(all, OUTLINE_BYTES).text;
            let listed = if all.is_empty() { " none" } else { &listed };
            return Err(format!("it does not define `{name}`{place}. Its definitions:{listed}"));
        };
        let lines = wanted.from(one.first.max(wanted.first));
        let page = rows(*lines.start()..=one.last.min(*lines.end()))?;
        let mut layout = if page.last() >= one.last {
            Self { footer: String::new(), ..Self::plain(page) }
        } else if Some(page.rows.len()) == wanted.limit {
            Self::plain(page)
        } else {
            let inside = all.iter().position(|later| later.first > one.last).unwrap_or(all.len());
            Self::cut(page, &all[..inside], wanted)
        };
        (layout.outlined, layout.needs_extra) = (0, !others.is_empty());

        let mut left_out = Vec::new();
        for (index, &other) in others.iter().enumerate() {
            let room = PAGE_BYTES.saturating_sub(layout.rows.bytes() + layout.extra.len());
            let may_fit =
                index + 1 < MAX_SAME_NAME && layout.footer.is_empty() && wanted.limit.is_none();
            match may_fit.then(|| rows(other.first..=other.last)).transpose()? {
                Some(page) if page.last() == other.last && page.bytes() < room => {
                    layout.extra += &format!("\n--\n{}", page.rows.join("\n"));
                }
                _ => left_out.push(other),
            }
        }
        if !left_out.is_empty() {
            let listed = outline::list(left_out, 1_000).text;
            layout.extra += &format!("\n[Also of that name, and not shown]{listed}");
        }
        Ok(layout)
    }
}
