//! Output that shows a file or a diff. An edit will quote it, so it is never folded.
//!
//! The command is only skimmed, not parsed: a mistake costs a few tokens and grants nothing.

use super::Line;

/// They show a file, unless they read a pipe.
const VIEWERS: &str = "cat tac nl head tail sed awk gawk cut sort uniq tr column paste rev fold \
    expand less more bat batcat zcat bzcat xzcat strings xxd od hexdump jq yq iconv pr dd";
/// They show files, or the very lines that were asked for.
const SELECTORS: &str = "grep egrep fgrep zgrep rg ag ack diff sdiff colordiff comm";
const GIT_VIEWERS: &str = "diff show log blame grep cat-file format-patch range-diff diff-tree";
/// What may stand before a program's name.
const PRELUDES: &str = "sudo env time timeout nice command exec xargs do then else if while ! { \
    bash sh busybox";
/// A script on the command line that reads a file.
const READS: [&str; 5] = ["open(", "read_text(", "readFile", "getsource(", "$(<"];

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Whether a shell command shows a file, a diff, or lines that it picks out.
pub fn shows_a_file(command: &str) -> bool {
    if READS.iter().any(|read| command.contains(read)) {
        return true;
    }
    let mut command = without_documents(command).replace("||", ";").replace(">&", ">");
    if !command.contains("echo") && !command.contains("printf") {
        // What `$(cat list)` prints goes to another command.
        command = command.replace("$(", " ");
    }
    let mut pipelines = command.split([';', '&', '\n', '(', ')', '`']);
    pipelines
        .any(|pipeline| pipeline.split('|').enumerate().any(|(at, stage)| shows(stage, at > 0)))
}

fn shows(stage: &str, is_piped: bool) -> bool {
    let words: Vec<_> =
        stage.split_whitespace().map(|word| word.trim_matches(['"', '\''])).collect();
    let is_prelude = |word: &&&str| {
        is_in(PRELUDES, word)
            || word.contains('=')
            || word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
    };
    let executed = words.iter().position(|word| *word == "-exec").map_or(0, |at| at + 1);
    let mut rest = words[executed..].iter().skip_while(is_prelude);
    let program = rest.next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let writes =
        |word: &&str| word.starts_with('>') || (program == "sed" && word.starts_with("-i"));
    let is_quiet = (program.ends_with("grep") || program == "git")
        && words.iter().any(|word| word.starts_with("-q") || *word == "--quiet");
    if is_quiet || words.iter().any(writes) {
        return false;
    }
    match program {
        "git" => rest.any(|word| is_in(GIT_VIEWERS, word)),
        // As in `while read line; do echo "$line"; done < file`.
        "done" => stage.contains('<'),
        _ if is_in(VIEWERS, program) => !is_piped || words.contains(&"xargs"),
        _ => is_in(SELECTORS, program),
    }
}

/// The command without the text of its here-documents, which is not run by the shell.
fn without_documents(command: &str) -> String {
    let (mut kept, mut end) = (Vec::new(), None);
    for line in command.lines() {
        if end.is_some() {
            end = end.filter(|end| *end != line.trim());
            continue;
        }
        kept.push(line);
        end = line.split_once("<<").and_then(|(_, rest)| {
            let word = rest.trim_start_matches(['-', ' ', '\'', '"', '\\']);
            let mut words = word.split(|next: char| !next.is_alphanumeric() && next != '_');
            words.next().filter(|word| word.starts_with(char::is_alphabetic))
        });
    }
    kept.join("\n")
}

/// Whether escape codes are the command's own, rather than part of the file.
pub(super) fn may_be_coloured_by(command: &str) -> bool {
    let mut words = command.split(|next: char| !next.is_alphanumeric());
    words.any(|word| is_in("git color colour colordiff bat", &word.to_ascii_lowercase()))
}

/// Marks the hunks of unified diffs, whatever printed them.
pub(super) fn mark_diffs(lines: &mut [Line]) {
    let mut is_in_hunk = false;
    for line in lines {
        let goes_on = line.text.is_empty() || line.text.starts_with([' ', '+', '-', '\\']);
        is_in_hunk = line.text.starts_with("@@ -") || (is_in_hunk && goes_on);
        line.is_verbatim |= is_in_hunk;
    }
}
