//! Chooses what to show of other files: a few windows of like code, and many signatures.
//!
//! A window shows how something is used, and costs as much as eight signatures. So windows get a
//! third of the room, and the rest goes to the names that are likeliest to be typed next.

mod names;
mod page;
mod query;

use std::collections::HashMap;

use self::page::Page;
pub(crate) use self::query::Query;
use crate::index::State;
use crate::index::shelf::{Part, Shelf};
use crate::{Cursor, Snippet};

/// How many like windows have a say in which names are likely.
const NEIGHBOURS: usize = 60;
/// How many windows of open and recently edited files go ahead of all others.
const ACTIVE_WINDOWS: usize = 2;
/// Reciprocal rank fusion's usual constant.
const FUSION_OFFSET: f32 = 60.0;

/// How near a window's text is to the cursor's in meaning, if that is known.
pub(crate) type Near<'a> = dyn Fn(&str) -> Option<f32> + 'a;

pub(crate) fn snippets(
    state: &State,
    path: &str,
    cursor: &Cursor,
    chars: usize,
    near: Option<&Near<'_>>,
) -> Vec<Snippet> {
    let Some(shelf) = state.shelf(path) else { return Vec::new() };
    let query = Query::at(cursor);
    let scores = shelf.windows.scores(&query.terms);
    let own = shelf.files.get(path).map_or(&[][..], |own| &own.windows);
    let neighbours = scores.best(NEIGHBOURS, own);

    let active =
        state.recent.iter().chain(state.open.iter().filter(|it| !state.recent.contains(it)));
    let active = active.filter(|it| *it != path).filter_map(|it| {
        let windows = shelf.files.get(it)?.windows.iter().map(|&id| (id, scores.of(id)));
        windows.filter(|(_, score)| *score > 0.0).min_by(|a, b| b.1.total_cmp(&a.1))
    });
    let mut active: Vec<_> = active.collect();
    active.sort_by(|a, b| b.1.total_cmp(&a.1));
    let active = active.iter().take(ACTIVE_WINDOWS).filter_map(|(id, _)| shelf.windows.get(*id));
    let mut windows: Vec<_> = neighbours.iter().map(|(part, _)| *part).collect();
    if let Some(near) = near {
        windows = fused([windows, nearest(shelf, path, near)]);
    }
    let windows: Vec<_> = active.chain(windows).collect();

    let mut page = Page::default();
    // The first window may have more than the share, or a small budget would show none.
    windows.iter().take(1).for_each(|part| page.add_window(part, chars));
    windows.iter().for_each(|part| page.add_window(part, chars / 3));
    let imported = state.imports.imported_by(path);
    for part in names::likeliest(shelf, path, &imported, &query, &neighbours) {
        page.add_signature(part, chars);
    }
    windows.iter().for_each(|part| page.add_window(part, chars));
    page.into_snippets()
}

fn nearest<'a>(shelf: &'a Shelf, path: &str, near: &Near<'_>) -> Vec<&'a Part> {
    let others = shelf.files.values().filter(|it| it.file.path != path);
    let windows = others.flat_map(|it| &it.windows).filter_map(|&id| shelf.windows.get(id));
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
