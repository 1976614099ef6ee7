//! Finds what is left over from debugging.

use std::path::Path;

use harness_core::workspace::Workspace;
use sha2::{Digest, Sha256};

use super::file_kinds::language;
use super::settings::Setting;
use crate::text::list_has;
use crate::workspace::read_text;

/// The most marks that are kept for one file.
const MAX_MARKS: usize = 1000;

/// Calls that only debug, by one extension of their language.
const IN_CODE: &[(&str, &[&str])] = &[
    ("rs", &["dbg!("]),
    (
        "js",
        &[
            "console.log(",
            "console.debug(",
            "debugger;",
            "it.only(",
            "test.only(",
            "describe.only(",
        ],
    ),
    ("py", &["breakpoint()", "pdb.set_trace(", "ipdb.set_trace("]),
    ("rb", &["binding.pry", "binding.irb", "byebug"]),
    ("php", &["var_dump(", "dd("]),
    ("ex", &["IO.inspect(", "IEx.pry"]),
    ("go", &["spew.Dump(", "runtime.Breakpoint("]),
];
/// In two halves, so that this file does not set off other tools that look for them.
const IN_COMMENTS: &[&str] = &[concat!("DO NOT ", "COMMIT"), concat!("DO NOT ", "SUBMIT")];

pub(super) struct Mark {
    pub(super) line: usize,
    pub(super) text: String,
    /// Of its line, without what a formatter would change.
    pub(super) hash: u32,
}

pub(super) async fn find(setting: &Setting, workspace: &dyn Workspace, path: &Path) -> Vec<Mark> {
    let language = language(path);
    let has_marks = language.is_some() || !setting.include.is_empty();
    if !setting.covers(workspace.root(), path, has_marks) {
        return Vec::new();
    }
    let in_code = IN_CODE.iter().find(|(one, _)| language.is_some_and(|all| list_has(all, one)));
    let in_code = in_code.map_or(&[][..], |(_, marks)| marks);
    let usual = IN_COMMENTS.iter().copied().filter(|_| language.is_some());
    let anywhere: Vec<_> = usual.chain(setting.include.iter().map(|mark| &*mark.text)).collect();
    let mark = |(index, line): (usize, &str)| {
        let text = in_code.iter().find(|mark| is_code(line, mark));
        let text = text.or_else(|| anywhere.iter().find(|mark| line.contains(**mark)))?;
        Some(Mark { line: index + 1, text: (*text).into(), hash: hash(line) })
    };
    let content = read_text(workspace, path).await.unwrap_or_default();
    content.lines().enumerate().filter_map(mark).take(MAX_MARKS).collect()
}

/// Whether `mark` is in `line` as code: not in a comment, a string or a longer name.
fn is_code(line: &str, mark: &str) -> bool {
    line.find(mark).is_some_and(|at| {
        let before = line[..at].trim_start();
        let quoted = ['"', '`'].iter().any(|&quote| before.matches(quote).count() % 2 == 1)
            || before.ends_with('\'');
        let comment =
            before.contains("//") || ["#", "/*", "* "].iter().any(|c| before.starts_with(c));
        !(quoted || comment || before.ends_with(|c: char| c.is_alphanumeric() || c == '_'))
    })
}

fn hash(line: &str) -> u32 {
    let alphanumeric: String = line.chars().filter(|c| c.is_alphanumeric()).collect();
    Sha256::digest(alphanumeric).iter().take(4).fold(0, |hash, &byte| hash << 8 | u32::from(byte))
}
