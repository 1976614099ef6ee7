//! What git does to files, going by its arguments.

use super::options::Arguments;
use super::usage::{Class, Reach, ShownFiles, Usage};
use super::{GIT_OPTIONS, Word};
use crate::text::list_has;

const QUERY: &str = "#abpsuvwzMrlqtn:S:G:L:U oneline stat shortstat numstat name-only graph all \
    name-status cached staged short branch porcelain decorate no-decorate pretty format date since= \
    until= author= grep= max-count= no-merges merges reverse follow color no-color patch no-patch \
    abbrev-ref abbrev-commit show-toplevel show-current verify untracked-files unified check quiet \
    others exclude-standard modified first-parent diff-filter= word-diff tags always count list \
    is-inside-work-tree remotes verbose";
const GREP: &str = "e:f:A:B:C:m: max-count= max-depth= context= after-context= before-context=";
const PATCH: &str = "p u U L c W patch unified word-diff color-words check cc dd binary \
    patch-with-stat patch-with-raw function-context remerge-diff diff-merges";
const SUMMARY: &str = "s stat shortstat numstat name-only name-status no-patch raw summary \
    dirstat compact-summary quiet";

impl Usage {
    pub(super) fn git(&mut self, _: &str, arguments: &[Word]) {
        let global = Arguments::parse_leading(arguments, GIT_OPTIONS);
        let Some(subcommand) = global.operands.first().map(|word| &*word.text) else { return };
        let rest = &arguments[arguments.len() + 1 - global.operands.len()..];
        let parsed = Arguments::parse(rest, if subcommand == "grep" { GREP } else { QUERY });
        let folder: String = global.values("C").map(|folder| folder.text.clone() + "/").collect();
        let skipped = usize::from(subcommand == "grep" && !parsed.has("e f"));
        let operands = parsed.operands.get(skipped..).unwrap_or_default();
        let path = |word: &&Word| {
            let path = word.text.split_once(':').map_or(&*word.text, |(_revision, path)| path);
            Word { text: [&folder, path].concat(), ..(*word).clone() }
        };
        // Most operands are revisions, so one that is not known is not taken for a path.
        let is_path = |word: &&&Word| word.literal().is_some() && !is_pathspec_magic(word);
        let paths: Vec<_> = operands.iter().filter(is_path).map(path).collect();
        let patch = parsed.has(PATCH);
        let unless_summary = patch || !parsed.has(SUMMARY);
        let names_a_blob = |word: &&Word| word.text.contains(':') && !is_pathspec_magic(word);
        let only_blobs = !operands.is_empty() && operands.iter().all(names_a_blob);
        let first = operands.first().map_or("", |word| &word.text);

        let shows_unnamed = match subcommand {
            "diff" | "show" => unless_summary && !only_blobs,
            "cat-file" => !only_blobs && !parsed.has("t s e batch-check"),
            "log" | "whatchanged" | "reflog" | "diff-tree" | "diff-index" | "diff-files" => patch,
            "stash" | "add" | "checkout" | "restore" | "reset" => {
                parsed.has("p patch") || (first == "show" && patch)
            }
            "status" => parsed.has("v verbose"),
            "commit" => parsed.has("p patch") || (parsed.has("v verbose") && parsed.has("dry-run")),
            "grep" | "archive" | "format-patch" | "range-diff" | "fast-export" | "difftool" => true,
            _ => false,
        };
        let plain = global.options.iter().all(|(name, _)| *name == "no-pager")
            && rest.iter().all(|word| word.literal().is_some())
            // Not every subcommand takes a value after these letters.
            && !parsed.values("n S G L").any(|value| value.text.starts_with('-'))
            && !(global.unlisted || parsed.unlisted || list_has("grep cat-file", subcommand));
        if shows_unnamed {
            // With these, the names are garbled, or are not all of those shown.
            let lists = plain
                && list_has("diff show log", subcommand)
                && !parsed.has("M L s graph follow diff-filter no-patch quiet");
            let start = "--name-only -z --no-renames --no-textconv --format=".split(' ');
            let prints_messages = |word: &str| {
                ["--oneline", "--format", "--pretty"].iter().any(|option| word.starts_with(option))
            };
            let own =
                rest.iter().map(|w| if prints_messages(&w.text) { "--format=" } else { &w.text });
            let listing = [subcommand].into_iter().chain(start).chain(own);
            let after_dashes = rest.iter().skip_while(|word| word.text != "--").skip(1);
            let paths: Vec<_> = after_dashes.cloned().collect();
            let before = &operands[..operands.len().saturating_sub(paths.len())];
            // These take paths only to choose commits, or not at all.
            let is_whole = parsed.has("full-diff") || list_has("status stash commit", subcommand);
            self.shown = Some(ShownFiles {
                folder: match global.values("C").all(|folder| folder.literal().is_some()) {
                    true => Word::new(format!("{folder}.")),
                    false => Word::unknown("the folder of `git -C`"),
                },
                operands: before.iter().filter(|_| !is_whole).map(|&word| word.clone()).collect(),
                paths: if is_whole { Vec::new() } else { paths },
                stays_in_folder: list_has("grep archive", subcommand),
                reads_untracked: parsed.has("no-index untracked no-exclude-standard"),
                listing: lists.then(|| listing.map(String::from).collect()),
            });
        }

        let shows_content = match subcommand {
            "diff" | "log" | "status" => shows_unnamed,
            "show" => shows_unnamed || operands.iter().any(names_a_blob),
            "blame" | "grep" | "cat-file" => true,
            "rev-parse" | "rev-list" | "ls-files" | "describe" | "merge-base" => false,
            "branch" | "remote" | "tag"
                if rest.iter().all(|w| list_has("-a -r -v -vv --list --show-current", &w.text)) =>
            {
                false
            }
            "config" if parsed.operands.len() > 1 || parsed.has("e edit unset unset-all") => {
                if !parsed.has("get") && first != "get" {
                    self.touch([&Word::new(".git/config")], true, Reach::Itself);
                }
                return;
            }
            "rm" | "mv" | "restore" | "checkout" => return self.touch(&paths, true, Reach::Itself),
            "annotate" | "merge-file" => return self.touch(&paths, false, Reach::Itself),
            _ => return,
        };
        self.touch(&paths, false, if shows_content { Reach::Itself } else { Reach::Names });
        self.touch(parsed.values("output"), true, Reach::Itself);
        self.class_if(plain, Class::GitQuery { shows_content });
    }
}

/// Whether it is such as `:!private.txt`, `:(glob)*.rs` or `:/`.
pub(crate) fn is_pathspec_magic(word: &Word) -> bool {
    word.text.strip_prefix(':').is_some_and(|rest| rest.starts_with(['!', '^', '(', '/']))
}
