//! Private definitions that no file within their reach mentions.

use std::collections::HashMap;

use harness_code::__private::Reach;

use super::paths::{extension, is_under, split};
use super::scan::FileDigest;
use super::{Finding, Kind, Place, mentions};

/// Code in these is there to be looked at, or to be fed to a program.
const SAMPLE_FOLDERS: &[&str] = &[
    "__fixtures__",
    "_testdata",
    "compile-fail",
    "corpus",
    "doc",
    "docs",
    "fixture",
    "fixtures",
    "snippets",
    "test-data",
    "test_data",
    "testdata",
];

/// Whether it is a file whose definitions are for others to use.
fn only_declares(path: &str) -> bool {
    matches!(extension(path), "pyi" | "h" | "hh" | "hpp" | "hxx" | "h++")
        || [".d.", "test-d."].iter().any(|part| split(path).1.contains(part))
}

pub(super) fn find(files: &[FileDigest<'_>]) -> Vec<Finding> {
    let candidates = || {
        let judged =
            files.iter().filter(|it| !is_under(it.path, SAMPLE_FOLDERS) && !only_declares(it.path));
        judged.flat_map(|file| file.declarations.unmentioned.iter().map(move |it| (file.path, it)))
    };
    let mut mentioned_in: HashMap<u64, Vec<&str>> = candidates()
        .flat_map(|(_, candidate)| mentions::spellings(&candidate.name))
        .map(|word| (word, Vec::new()))
        .collect();
    for file in files {
        for word in &file.mentions {
            mentioned_in.get_mut(word).into_iter().for_each(|paths| paths.push(file.path));
        }
    }
    let unused = candidates().filter(|(path, candidate)| {
        let whole = mentions::hash(&candidate.name);
        !mentions::spellings(&candidate.name).any(|word| {
            mentioned_in[&word].iter().any(|other| match candidate.reach {
                _ if other == path => word != whole,
                Reach::File => false,
                Reach::Folder => other.starts_with(split(path).0),
                Reach::Project => true,
            })
        })
    });
    let findings = unused.map(|(path, it)| {
        let message = format!("nothing uses the private {} `{}`; remove it", it.what, it.name);
        Finding::new(
            Kind::Unused,
            Place::new(path, it.lines.clone()),
            message,
            vec![it.name.clone()],
        )
    });
    findings.collect()
}
