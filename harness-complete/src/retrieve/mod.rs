//! Chooses what to show of other files: a few windows of like code, and many signatures.
//!
//! A window shows how something is used, and costs as much as eight signatures. So windows get a
//! third of the room, and the rest goes to the names that are likeliest to be typed next.
//!
//! `query` reads the code around the cursor, `names` ranks the signatures, and `selection` fits what is
//! chosen into the room.

mod names;
mod query;
mod selection;

use std::collections::HashMap;

pub(crate) use self::query::Query;
use self::selection::Selection;
use crate::index::State;
use crate::index::per_language::{LanguageIndex, Part};
use crate::{Cursor, Error, Index, Prompt, Snippet};

/// How many of the most similar windows count towards which names are likely.
const NEIGHBOURS: usize = 60;
/// How many windows of open and recently edited files go ahead of all others.
const ACTIVE_WINDOWS: usize = 2;
/// Reciprocal rank fusion's usual constant.
const FUSION_OFFSET: f32 = 60.0;

/// How near a window's text is to the cursor's in meaning, if that is known.
pub(crate) type Near<'a> = dyn Fn(&str) -> Option<f32> + 'a;

impl Index {
    /// The text around a cursor, and up to `context_chars` characters of other files, found by
    /// their words. [`Completer::prompt`](crate::Completer::prompt) also uses the completer's embedder.
    pub fn prompt(&self, cursor: &Cursor, context_chars: usize) -> Result<Prompt, Error> {
        self.prompt_with(cursor, context_chars, None)
    }

    pub(crate) fn prompt_with(
        &self,
        cursor: &Cursor,
        context_chars: usize,
        near: Option<&Near<'_>>,
    ) -> Result<Prompt, Error> {
        let mut prompt = Prompt::around(cursor);
        prompt.path = self.sendable_path(&cursor.path)?;
        prompt.project = self.root().file_name().unwrap_or_default().to_string_lossy().into();
        if context_chars > 0 {
            prompt.snippets = snippets(&self.read(), &prompt.path, cursor, context_chars, near);
        }
        Ok(prompt)
    }
}

fn snippets(
    state: &State,
    path: &str,
    cursor: &Cursor,
    chars: usize,
    near: Option<&Near<'_>>,
) -> Vec<Snippet> {
    let Some(index) = state.index_for(path) else { return Vec::new() };
    let query = Query::at(cursor);
    let scores = index.windows.scores(&query.terms);
    let own = index.files.get(path).map_or(&[][..], |own| &own.windows);
    let neighbours = scores.best(NEIGHBOURS, own);

    let active =
        state.recent.iter().chain(state.open.iter().filter(|it| !state.recent.contains(it)));
    let active = active.filter(|it| *it != path).filter_map(|it| {
        let windows = index.files.get(it)?.windows.iter().map(|&id| (id, scores.of(id)));
        windows.filter(|(_, score)| *score > 0.0).min_by(|a, b| b.1.total_cmp(&a.1))
    });
    let mut active: Vec<_> = active.collect();
    active.sort_by(|a, b| b.1.total_cmp(&a.1));
    let active = active.iter().take(ACTIVE_WINDOWS).filter_map(|(id, _)| index.windows.get(*id));
    let mut windows: Vec<_> = neighbours.iter().map(|(part, _)| *part).collect();
    if let Some(near) = near {
        windows = fused([windows, nearest(index, path, near)]);
    }
    let windows: Vec<_> = active.chain(windows).collect();

    let mut selection = Selection::default();
    // The first window may have more than the share, or a small budget would show none.
    windows.iter().take(1).for_each(|part| selection.add_window(part, chars));
    windows.iter().for_each(|part| selection.add_window(part, chars / 3));
    let imported = state.imports.imported_by(path);
    for part in names::likeliest(index, path, &imported, &query, &neighbours) {
        selection.add_signature(part, chars);
    }
    windows.iter().for_each(|part| selection.add_window(part, chars));
    selection.into_snippets()
}

fn nearest<'a>(index: &'a LanguageIndex, path: &str, near: &Near<'_>) -> Vec<&'a Part> {
    let others = index.files.values().filter(|it| it.file.path != path);
    let windows = others.flat_map(|it| &it.windows).filter_map(|&id| index.windows.get(id));
    let mut scored: Vec<_> =
        windows.filter_map(|part| Some((part, near(part.window())?))).collect();
    scored.sort_by(|a, b| b.1.total_cmp(&a.1));
    scored.into_iter().take(NEIGHBOURS).map(|(part, _)| part).collect()
}

fn fused(rankings: [Vec<&Part>; 2]) -> Vec<&Part> {
    let mut scores = HashMap::new();
    for (rank, part) in rankings.iter().flat_map(|ranking| ranking.iter().enumerate()) {
        *scores.entry(part.key()).or_insert(0.0) += 1.0 / (FUSION_OFFSET + rank as f32);
    }
    let mut all = rankings.concat();
    all.sort_by(|a, b| f32::total_cmp(&scores[&b.key()], &scores[&a.key()]));
    all
}
