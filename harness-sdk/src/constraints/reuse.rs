//! Points a new function to the one that it copies. This is advice, so it keeps no state and holds no run back.

use std::path::Path;

use harness_code::__private::{Function, is_test};
use harness_core::__private::may_show;
use harness_core::RunContext;

use super::file::FileChange;
use super::index::Index;

/// How many of one call's new functions are compared with the whole project.
const MAX_COMPARED: usize = 40;
const MAX_NAMED: usize = 5;
/// Functions that every type defines for itself, so that a likeness means nothing.
const BOILERPLATE: &[&str] = &[
    "__eq__",
    "__init__",
    "__repr__",
    "constructor",
    "equals",
    "fmt",
    "hashCode",
    "new",
    "toString",
];

type Located<'a> = (&'a str, &'a Function);

/// What to add to the result of the call that made these changes.
pub(super) fn note(index: &Index, changed: &[FileChange], run: &RunContext) -> Option<String> {
    let added = added(index, changed);
    let is_shown = |path: &str| may_show(run, Path::new(path));
    let lines = added.iter().enumerate().filter_map(|(at, &(path, new))| {
        // Of two that are new, the later is the copy.
        let is_earlier = |old: &Function| !added[at..].iter().any(|it| std::ptr::eq(it.1, old));
        let all = index
            .files
            .iter()
            .flat_map(|(path, file)| file.functions.iter().map(move |it| (&**path, it)));
        let mut alike: Vec<_> = all.filter_map(|old| Some((new.likeness(old.1)?, old))).collect();
        alike.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (likeness, (other, old)) = alike.into_iter().find(|&(_, old)| {
            is_earlier(old.1) && could_serve(old, (path, new)) && is_shown(old.0) && is_shown(path)
        })?;
        let copies = if likeness > 0.99 { "copies" } else { "nearly copies" };
        Some(format!(
            "\n- `{}` ({path}:{}) {copies} `{}` ({other}:{}-{})",
            new.name, new.line, old.name, old.line, old.end_line
        ))
    });
    let lines: String = lines.take(MAX_NAMED).collect();
    (!lines.is_empty()).then(|| {
        format!(
            "This change writes again what the project already has:{lines}\n\
             Reuse the existing function, extending or moving it if need be, and remove the copy."
        )
    })
}

/// The functions that the changes brought, without those that they only edited, renamed or moved.
fn added<'a>(index: &'a Index, changed: &'a [FileChange]) -> Vec<Located<'a>> {
    let (mut come, mut gone) = (Vec::new(), Vec::new());
    for FileChange { path, old } in changed {
        let [old, new] = [old.as_ref(), index.files.get(path)]
            .map(|it| it.map_or(&[][..], |file| &file.functions));
        let (mut old, mut new): (Vec<_>, Vec<_>) = (old.iter().collect(), new.iter().collect());
        // Several may have one name, so those that are unchanged are paired first.
        for is_exact in [true, false] {
            new.retain(|new| {
                let same = old.iter().position(|old| {
                    old.name == new.name && (!is_exact || new.likeness(old) == Some(1.0))
                });
                same.map(|at| old.remove(at)).is_none()
            });
        }
        gone.extend(old);
        come.extend(new.into_iter().map(|function| (&**path, function)));
    }
    let is_own = |it: &Located<'_>| !BOILERPLATE.contains(&&*it.1.name) && !it.1.is_test;
    let compared = come.into_iter().filter(is_own).take(MAX_COMPARED);
    compared.filter(|(_, new)| !gone.iter().any(|old| new.likeness(old).is_some())).collect()
}

fn could_serve((old_path, old): Located<'_>, (new_path, new): Located<'_>) -> bool {
    let is_nested = old_path == new_path && old.line <= new.end_line && new.line <= old.end_line;
    let is_in_tests = |path: &str| is_test(Path::new(path));
    // Tests make many small stand-ins with one name, and the product cannot call any of their code.
    let is_for_tests = is_in_tests(old_path)
        && (!is_in_tests(new_path) || old_path == new_path && old.name == new.name);
    !is_nested && !old.is_test && !is_for_tests
}
