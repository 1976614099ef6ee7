//! Prints the public API in a file of rustdoc's JSON, one item a line.

use std::collections::BTreeSet;

/// Of the automatic traits, only `Send` and `Sync` are promised. The others' methods add nothing.
const LEFT_OUT: [&str; 8] = [
    "Freeze for ",
    "Unpin for ",
    "UnwindSafe for ",
    "StructuralPartialEq for ",
    "::fmt(&self",
    "::clone(&self",
    "::eq(&self",
    "serialize<__",
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::env::args().nth(1).ok_or("give a file of rustdoc's JSON")?;
    let api = public_api::Builder::from_rustdoc_json(file).omit_blanket_impls(true).build()?;
    let items = api.items().map(|item| without_modules(&item.to_string()));
    let kept = items.filter(|item| !LEFT_OUT.iter().any(|part| item.contains(part)));
    kept.collect::<BTreeSet<_>>().iter().for_each(|item| println!("{item}"));
    Ok(())
}

/// Another crate's item is named by where it is defined, which may be private and may move.
fn without_modules(item: &str) -> String {
    let own = item.find("harness_").filter(|_| !item.starts_with("impl"));
    let mut line = String::new();
    for word in item.split_inclusive(|c: char| !c.is_alphanumeric() && !"_:".contains(c)) {
        let is_own = own.is_some() && !line.contains("harness_") && word.starts_with("harness_");
        let name = word.match_indices("::").map(|(at, _)| &word[at + 2..]).find(|rest| {
            rest.starts_with(char::is_uppercase) && word.starts_with(char::is_lowercase)
        });
        line.push_str(name.filter(|_| !is_own).unwrap_or(word));
    }
    line
}
