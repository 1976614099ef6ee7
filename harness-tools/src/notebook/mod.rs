//! Jupyter notebooks, which the model reads and edits as their cells.
//!
//! Most of a notebook's JSON is pictures and quoting. The model is shown a plain text instead
//! ([`view`]), and a change to that text is carried back to the JSON ([`file`](mod@file)). So
//! notebooks need no tool of their own, but the model sees only the start of each output.

mod cell;
mod file;
mod view;

use std::path::Path;

use self::file::Notebook;
use crate::text::{self, Chunk, Document};

/// Ends a Read of a notebook.
pub(crate) const HOW_TO_EDIT: &str = "\n[A notebook. Edit this text, not its JSON. A line <cell code> or <cell markdown> starts a new cell]";

pub(crate) fn is_notebook_path(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ipynb"))
}

/// The text that stands for a notebook. `None` for any other file, or a notebook that is damaged.
pub(crate) fn cells(path: &Path, bytes: &[u8]) -> Option<String> {
    let document = is_notebook_path(path).then(|| Document::new(bytes))??;
    Some(view::render(&Notebook::parse(&document.text)?.cells, true))
}

/// The file's new content and the end of a sentence about it, or why it cannot be changed.
type EditResult = Result<(Vec<u8>, String), String>;

/// Replaces text in a notebook's cells. `None` if the file is no notebook, or `old` is in its JSON only.
pub(crate) fn edit(
    path: &Path,
    bytes: &[u8],
    old: &str,
    new: &str,
    all: bool,
) -> Option<EditResult> {
    let document = is_notebook_path(path).then(|| Document::new(bytes))??;
    let notebook = Notebook::parse(&document.text)?;
    let cells = view::render(&notebook.cells, false);
    if old.is_empty() && !cells.is_empty() || !cells.contains(old) && document.text.contains(old) {
        return None;
    }
    let edited = || -> Result<String, String> {
        if old.is_empty() {
            return Ok(new.into());
        }
        let (old, new) = (view::without_outputs(old), view::without_outputs(new));
        let edited = text::edit(&cells, &old, &new, all)?;
        let bytes =
            Document::new(cells.as_bytes()).ok_or("a cell holds NUL")?.apply(&edited.splices)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    };
    Some(edited().and_then(|cells| {
        let (json, summary) = notebook.with_cells(&view::parse(&cells)?);
        Ok((document.apply(&text::rewrite(&document.text, &json))?, summary))
    }))
}

/// Whether `content`, as the whole of this file, is a notebook's cells and not its JSON.
pub(crate) fn is_cells(path: &Path, content: &str) -> bool {
    is_notebook_path(path) && view::starts_with_cell(content)
}

/// The JSON of a notebook with these cells. It keeps what it can of the `old` one.
pub(crate) fn with_cells(old: &[u8], cells: &str) -> Result<String, String> {
    let old = Document::new(old).map(|document| document.text).unwrap_or_default();
    let notebook = Notebook::parse(&old).or_else(|| Notebook::parse(file::EMPTY));
    let cells = view::parse(&cells.replace("\r\n", "\n"))?;
    Ok(notebook.ok_or("it is not a notebook")?.with_cells(&cells).0)
}

/// The text that [`edit`] changes, and a patch's chunks as they would quote it.
pub(crate) fn patch_target(
    path: &Path,
    bytes: &[u8],
    chunks: &[Chunk],
) -> Option<(String, Vec<Chunk>)> {
    let document = is_notebook_path(path).then(|| Document::new(bytes))??;
    let mut chunks = chunks.to_vec();
    for (_, line) in chunks.iter_mut().flat_map(|chunk| &mut chunk.lines) {
        *line = view::without_outputs(line);
    }
    Some((view::render(&Notebook::parse(&document.text)?.cells, false), chunks))
}
