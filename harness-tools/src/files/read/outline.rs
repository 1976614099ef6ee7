//! A file's definitions, as Read lists them and finds them by name.

use std::path::Path;

use crate::text::count;

const MAX_SIGNATURE_CHARS: usize = 120;

/// What Read needs of a definition, in a type that every build has.
pub(super) struct Definition {
    name: String,
    full_name: String,
    signature: String,
    depth: usize,
    pub(super) first: usize,
    pub(super) last: usize,
}

/// The file's definitions in order, or why they are not known.
#[cfg(any(feature = "languages", feature = "c-languages"))]
pub(super) fn parse(path: &Path, text: &str) -> Result<Vec<Definition>, String> {
    let source = harness_code::Source::parse(path, text).map_err(|error| error.to_string())?;
    let definitions = source.outline().iter().map(|definition| Definition {
        name: definition.name().into(),
        full_name: definition.full_name().into(),
        signature: definition.signature().into(),
        depth: definition.depth(),
        first: *definition.lines().start(),
        last: *definition.lines().end(),
    });
    Ok(definitions.collect())
}

#[cfg(not(any(feature = "languages", feature = "c-languages")))]
pub(super) fn parse(_: &Path, _: &str) -> Result<Vec<Definition>, String> {
    Err("this build parses no language".into())
}

/// Those that a name means, but for any that is inside another of them.
pub(super) fn named<'a>(all: &'a [Definition], name: &str) -> Vec<&'a Definition> {
    // Models copy a signature, as in `def total(self)`, and use their language's separator.
    let bare = name.split(['(', '<', '{']).next().and_then(|start| start.split_whitespace().last());
    let bare = bare.unwrap_or(name).trim_end_matches(':').replace("::", ".");
    let names = [name.to_owned(), bare.replace('#', "."), bare];
    let matching = |name: &str| -> Vec<_> {
        let ending = format!(".{name}");
        all.iter().filter(|one| one.full_name == name || one.full_name.ends_with(&ending)).collect()
    };
    let mut found =
        names.iter().map(|name| matching(name)).find(|found| !found.is_empty()).unwrap_or_default();
    found.dedup_by(|inner, outer| inner.last <= outer.last);
    found
}

/// Where to end a page that could hold the lines from `first` to `last`.
///
/// It ends before the outermost definition that it would split, if half a page is left then.
pub(super) fn page_end(all: &[Definition], first: usize, last: usize) -> usize {
    let lines = last - first;
    let split =
        || all.iter().filter(|one| first < one.first && one.first <= last && last < one.last);
    let outermost = split().find(|one| one.first - first > lines / 2);
    // One that is longer than a page is split whatever is done.
    let fits_next_page = || split().find(|one| one.last - one.first <= lines);
    outermost.or_else(fits_next_page).map_or(last, |one| one.first - 1)
}

/// Definitions, one a line.
pub(super) struct Listing {
    /// Each line starts with its line ending.
    pub(super) text: String,
    /// The line up to which it lists the file.
    pub(super) reach: usize,
}

/// Lists definitions in `room` bytes, with less of each and then with fewer if need be.
pub(super) fn list<'a>(all: impl IntoIterator<Item = &'a Definition>, room: usize) -> Listing {
    let all: Vec<_> = all.into_iter().collect();
    let row = |one: &Definition, label: &str| {
        let label: String = label.chars().take(MAX_SIGNATURE_CHARS).collect();
        format!("\n{}{}-{} {label}", " ".repeat(one.depth), one.first, one.last)
    };
    let signatures: String = all.iter().map(|one| row(one, &one.signature)).collect();
    if signatures.len() <= room {
        return Listing { text: signatures, reach: usize::MAX };
    }
    let mut text = String::new();
    for (index, one) in all.iter().enumerate() {
        let row = row(one, &one.name);
        if text.len() + row.len() > room {
            let rest = count(all.len() - index, "more definition");
            text += &format!("\n[and {rest}, from line {}]", one.first);
            return Listing { text, reach: one.first };
        }
        text += &row;
    }
    Listing { text, reach: usize::MAX }
}
