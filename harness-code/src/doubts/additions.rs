//! Whether a file of tests has only gained tests.

use std::collections::HashSet;

use super::file::{File, Role};
use super::tokens::TokenKind;
use super::{Change, doubts};

/// Whether a change leaves all the code that was there as it was, and adds only tests, or the
/// helpers, constants and imports of new tests. Any new file does, unless it draws a doubt.
pub fn only_adds_tests(change: &Change) -> bool {
    let is_addition = match (&change.old, &change.new) {
        (_, None) => false,
        (None, _) => true,
        (Some(old), Some(new)) => {
            let files = File::read(&change.path, old).zip(File::read(&change.path, new));
            files.is_some_and(|(old, new)| keeps_all(&old, &new))
        }
    };
    is_addition && doubts(std::slice::from_ref(change), Vec::new).is_empty()
}

fn keeps_all(old: &File<'_>, new: &File<'_>) -> bool {
    let names: HashSet<_> = old.scopes.iter().map(|it| &it.full_name).collect();
    let in_use = (0..old.tokens.all.len())
        .filter(|&at| old.tokens.is(at, TokenKind::Word) && !old.tokens.all[at].is_import);
    let words: HashSet<_> = in_use.map(|at| old.tokens.text(at)).collect();
    let (tokens, mut has_new_test) = (&new.tokens, false);
    let mut is_added = vec![false; tokens.all.len()];
    for scope in new.scopes.iter().filter(|it| it.is_test_code) {
        let is_harmless = scope.role == Role::Test
            || !(words.contains(&*scope.name) && scope.role == Role::Function
                || new.is_automatic(scope));
        if !names.contains(&scope.full_name) && is_harmless {
            has_new_test |= scope.role == Role::Test;
            is_added[scope.part.span.clone()].fill(true);
        }
        for part in scope.assignments.iter().filter(|_| scope.role == Role::Group) {
            let mut targets = tokens
                .of_kind(part.span.start..part.second, TokenKind::Word)
                .filter(|it| !matches!(*it, "const" | "static"));
            if targets.all(|name| !words.contains(name))
                && !tokens.has(part.span.start..part.second, &[".", "pytest*", "__*"])
            {
                is_added[part.span.clone()].fill(true);
            }
        }
    }
    let (old_imports, new_imports) = (imports(old), imports(new));
    let count = |imports: &[&str], name: &str| imports.iter().filter(|it| **it == name).count();
    let is_kept = old_imports.iter().all(|name| count(&new_imports, name) > 0);
    let shadows = |name: &&str| {
        (words.contains(name) || *name == "*")
            && count(&new_imports, name) > count(&old_imports, name)
    };
    has_new_test
        && old_imports.len().max(new_imports.len()) < 2000
        && is_kept
        && !new_imports.iter().any(shadows)
        && modules(old).is_subset(&modules(new))
        && code(old, |_| true).eq(code(new, |at| !is_added[at]))
}

fn code<'a>(
    file: &'a File<'_>,
    wanted: impl Fn(usize) -> bool + 'a,
) -> impl Iterator<Item = &'a str> {
    let is_code = move |&at: &usize| wanted(at) && !is_import(file, at);
    file.tokens.significant((0..file.tokens.all.len()).filter(is_code))
}

/// `const { a, b } = require("x")` is an import too.
fn is_import(file: &File<'_>, at: usize) -> bool {
    let requires = |it: &super::tokens::SplitSpan| {
        it.span.contains(&at) && file.tokens.matches(it.second, "require (")
    };
    file.tokens.all[at].is_import
        || (file.scope_of[at] == 0 && file.scopes[0].assignments.iter().take(100).any(requires))
}

fn imported<'a>(file: &'a File<'_>) -> impl Iterator<Item = usize> + 'a {
    (0..file.tokens.all.len()).filter(|&at| is_import(file, at))
}

/// The names that imports bring in.
fn imports<'a>(file: &'a File<'_>) -> Vec<&'a str> {
    let tokens = &file.tokens;
    let is_name = |&at: &usize| {
        let is_keyword = matches!(
            tokens.text(at),
            "import" | "from" | "use" | "as" | "require" | "static" | "type"
        );
        let is_path = matches!(tokens.text(at + 1), "." | "::")
            || (tokens.text(at + 1) == "import" && tokens.line(at) == tokens.line(at + 1));
        (tokens.is(at, TokenKind::Word) || tokens.text(at) == "*") && !is_keyword && !is_path
    };
    imported(file).filter(is_name).map(|at| tokens.text(at)).collect()
}

/// All that imports say, which includes where the names come from.
fn modules<'a>(file: &'a File<'_>) -> HashSet<&'a str> {
    imported(file)
        .filter(|&at| !file.tokens.is(at, TokenKind::Sign))
        .map(|at| file.tokens.text(at))
        .collect()
}
