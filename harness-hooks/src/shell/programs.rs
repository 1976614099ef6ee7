//! What well-known programs do to files, going by their arguments.

use super::options::{Arguments, listed};
use super::{GIT_OPTIONS, Word, WordKind};

/// What one use of a program does.
#[derive(Default)]
pub(crate) struct Usage {
    pub(crate) class: Class,
    pub(crate) touches: Vec<Touch>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Class {
    /// It changes nothing, and reads only what it is shown to touch.
    ReadOnly,
    /// It only reads a repository, whose configuration can name programs to run.
    GitQuery { shows_content: bool },
    /// It only makes, copies or moves what it is shown to touch.
    FileEdit,
    /// It may do more.
    #[default]
    Other,
}

pub(crate) struct Touch {
    pub(crate) path: Word,
    pub(crate) writes: bool,
    pub(crate) reach: Reach,
    /// Where it is copied or moved to.
    pub(crate) destination: Option<Word>,
}

/// How much of a folder is touched.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Nothing in it, or only names.
    Itself,
    /// The files that are neither hidden nor ignored.
    Visible,
    /// The files whose names match one of these wildcard patterns.
    Named(Vec<String>),
    All,
    /// Everything, and what its symlinks lead to.
    AllAndLinks,
}

const GREP: &str = "#EFGPHhiIlLnoqsvwxcabzZrRe:f:m:A:B:C: recursive dereference-recursive \
    regexp= file= include= exclude= exclude-dir= color colour line-number ignore-case count quiet \
    invert-match word-regexp fixed-strings extended-regexp files-with-matches only-matching \
    max-count= context= after-context= before-context= no-filename with-filename";
const RIPGREP: &str = "FHIiSslnNoqvwxcaUPLu.0e:f:g:t:T:m:A:B:C:M:r:j:d: regexp= file= glob= iglob= \
    type= type-not= files hidden no-ignore follow color= line-number no-line-number ignore-case \
    smart-case count fixed-strings files-with-matches only-matching max-count= context= json \
    no-heading heading multiline word-regexp max-depth= sort= max-columns= no-filename";
const GIT_QUERY: &str = "#abpsuvwzMrlqtn:S:G:L:U oneline stat shortstat numstat name-only graph all \
    name-status cached staged short branch porcelain decorate no-decorate pretty format date since= \
    until= author= grep= max-count= no-merges merges reverse follow color no-color patch no-patch \
    abbrev-ref abbrev-commit show-toplevel show-current verify untracked-files unified check quiet \
    others exclude-standard modified first-parent diff-filter= word-diff tags always count list \
    is-inside-work-tree remotes verbose";

/// The harmless options of a program that only reads the files that are its operands.
fn reader(program: &str) -> Option<&'static str> {
    Some(match program {
        "cat" => "AbeEnstTuv number",
        "head" => "#qvn:c: lines= bytes=",
        "tail" => "#qvfFn:c: lines= bytes=",
        "wc" => "clmwL lines words bytes chars",
        "ls" => "1aAbBcCdfFghiklmnopqQrRsStuUvxX all almost-all color group-directories-first",
        "tree" => "adfiFhpsCL:I:P: dirsfirst gitignore noreport",
        "du" => "abchkmsxd: max-depth= exclude=",
        "stat" => "Ltc: format= printf=",
        "file" => "bi mime mime-type",
        "nl" => "b:n:s:v:w:",
        "cut" => "sb:c:d:f: delimiter= fields= complement",
        "sort" => "bdfghMnrsuVzk:t: reverse unique numeric-sort",
        "uniq" => "cdiu count",
        "cmp" => "bls",
        "comm" => "123",
        "diff" => "abBiNpqrsuwyU: brief recursive color unified",
        "od" => "bcdxvA:j:N:t:",
        "realpath" | "readlink" => "efm",
        "tac" | "rev" | "md5sum" | "sha1sum" | "sha256sum" | "cksum" => "",
        "cd" => "LP",
        _ => return None,
    })
}

type Rule = fn(&mut Usage, &str, &[Word]);

fn rule(program: &str) -> Option<Rule> {
    Some(match program {
        "grep" | "egrep" | "fgrep" | "rg" => Usage::search,
        "find" => Usage::find,
        "git" => Usage::git,
        "sed" | "awk" | "gawk" | "perl" | "jq" => Usage::filter,
        "cp" | "mv" | "ln" | "install" | "rsync" => Usage::copy,
        "mkdir" | "touch" | "rm" | "rmdir" | "unlink" | "shred" | "truncate" | "tee" | "chmod"
        | "chown" | "chgrp" | "patch" => Usage::change,
        "dd" | "curl" | "wget" => Usage::transfer,
        "test" | "[" => Usage::test,
        "echo" | "printf" | "pwd" | "true" | "false" | ":" | "basename" | "dirname" | "tr"
        | "seq" | "sleep" | "which" | "type" | "whoami" | "uname" | "id" | "nproc" | "date"
        | "command" => Usage::fileless,
        "less" | "more" | "strings" | "xxd" | "hexdump" | "base64" | "paste" | "fold" | "bat"
        | "zcat" | "source" | "." | "tar" | "zip" => Usage::read,
        _ => return reader(program).map(|_| Usage::read as Rule),
    })
}

/// Whether the files that this argument's glob matches would tell more. The last argument of a
/// copy is left unknown, since the locale decides which match becomes the destination.
pub(crate) fn wants_matches(program: &str, is_last: bool) -> bool {
    rule(program).is_some()
        && !listed("echo printf", program)
        && !(is_last && listed("cp mv ln install rsync", program))
}

impl Usage {
    pub(crate) fn of(program: &str, arguments: &[Word]) -> Self {
        let mut usage = Self::default();
        if let Some(rule) = rule(program) {
            rule(&mut usage, program, arguments);
        }
        // An unquoted pattern or script could split into more operands.
        if listed("grep egrep fgrep rg sed awk gawk jq", program) {
            let splits =
                |word: &&Word| word.kind == WordKind::Unknown && word.raw.starts_with(['$', '`']);
            usage.touch(arguments.iter().filter(splits), false, Reach::Itself);
        }
        usage
    }

    fn touch<'a>(&mut self, paths: impl IntoIterator<Item = &'a Word>, writes: bool, reach: Reach) {
        self.touches.extend(paths.into_iter().map(|path| Touch {
            path: path.clone(),
            writes,
            reach: reach.clone(),
            destination: None,
        }));
    }

    /// Reads `paths` or, with none, the current folder.
    fn read_or_here(&mut self, paths: &[&Word], reach: Reach) {
        let here = paths.is_empty().then(|| Word::new("."));
        self.touch(paths.iter().copied().chain(&here), false, reach);
    }

    fn class_if(&mut self, sure: bool, class: Class) {
        self.class = if sure { class } else { Class::Other };
    }

    fn fileless(&mut self, program: &str, arguments: &[Word]) {
        let first = arguments.first();
        let harmless = match program {
            "printf" => first.and_then(Word::literal).is_some_and(|format| {
                // `-v` and `%n` set variables.
                let modifier = |c: char| !c.is_ascii_alphabetic() || "hjlLtz".contains(c);
                let mut conversions = format.split('%').skip(1);
                !format.starts_with('-')
                    && !conversions.any(|rest| rest.trim_start_matches(modifier).starts_with('n'))
            }),
            "date" => arguments.iter().all(|word| {
                word.literal().is_some_and(|text| text.starts_with('+') || text == "-u")
            }),
            "command" => first.is_some_and(|first| listed("-v -V", &first.text)),
            _ => true,
        };
        // The shell would list a folder for a glob.
        let lists = |word: &Word| word.kind == WordKind::Glob && word.text.contains('/');
        self.class_if(harmless && !arguments.iter().any(lists), Class::ReadOnly);
    }

    fn test(&mut self, _: &str, arguments: &[Word]) {
        let inside = |text: &str| !text.starts_with('/') && !text.contains("..");
        let plain = arguments.iter().all(|word| word.literal().is_some_and(inside));
        self.class_if(plain, Class::ReadOnly);
    }

    fn read(&mut self, program: &str, arguments: &[Word]) {
        let known = reader(program);
        let parsed = Arguments::parse(arguments, known.unwrap_or_default());
        let mut read_only = known.is_some() && !parsed.unlisted;
        match (program, &parsed.operands[..]) {
            ("ls" | "tree" | "du", operands) => self.read_or_here(operands, Reach::Itself),
            ("cd", operands) if operands.len() != 1 || operands[0].text == "-" => read_only = false,
            ("uniq" | "xxd", [input, outputs @ ..]) if !outputs.is_empty() && !parsed.unlisted => {
                self.touch([*input], false, Reach::Itself);
                self.touch(outputs.iter().copied(), true, Reach::Itself);
                read_only = false;
            }
            ("diff", all) => self.touch(all.iter().copied(), false, Reach::AllAndLinks),
            ("tar" | "zip", all) => self.touch(all.iter().copied(), false, Reach::All),
            (_, all) => self.touch(all.iter().copied(), false, Reach::Itself),
        }
        if listed("sort tree", program) {
            let parsed = Arguments::parse(arguments, "k:t:o: output=");
            self.touch(parsed.values("o output"), true, Reach::Itself);
        }
        self.class_if(read_only, Class::ReadOnly);
    }

    fn search(&mut self, program: &str, arguments: &[Word]) {
        let ripgrep = program == "rg";
        let parsed = Arguments::parse(arguments, if ripgrep { RIPGREP } else { GREP });
        let has_pattern = parsed.has("e f regexp file files");
        let paths = parsed.operands.get(usize::from(!has_pattern)..).unwrap_or_default();
        let names: Vec<_> = parsed.values("include").map(|name| &*name.text).collect();
        let by_name = !names.is_empty()
            && !parsed.has("exclude")
            && names.iter().all(|name| !name.contains(['[', '?', '\\', '/']));
        let recursive = ripgrep || parsed.has("r R d recursive dereference-recursive directories");
        let reach = if parsed.unlisted
            || parsed.has(if ripgrep { "L follow" } else { "R dereference-recursive" })
        {
            Reach::AllAndLinks
        } else if ripgrep && !parsed.has("u . g t glob iglob type hidden no-ignore") {
            Reach::Visible
        } else if by_name {
            Reach::Named(names.into_iter().map(crate::wildcard::from_stars).collect())
        } else {
            Reach::All
        };
        if recursive {
            self.read_or_here(paths, reach);
        } else {
            let reach = if parsed.unlisted { reach } else { Reach::Itself };
            self.touch(paths.iter().copied(), false, reach);
        }
        self.touch(parsed.values("f file"), false, Reach::Itself);
        self.class_if(!parsed.unlisted, Class::ReadOnly);
    }

    fn find(&mut self, _: &str, arguments: &[Word]) {
        const TESTS: &str = "-name -iname -path -ipath -regex -iregex -type -maxdepth -mindepth \
            -size -mtime -mmin -newer -perm -user -printf";
        const FLAGS: &str = "-o -or -a -and -not ! ( ) -print -print0 -prune -empty -ls -depth \
            -executable -quit";
        let starts: Vec<_> =
            arguments.iter().take_while(|word| !word.text.starts_with(['-', '(', '!'])).collect();
        let mut read_only = arguments.iter().all(|word| word.literal().is_some());
        let mut expression = arguments[starts.len()..].iter();
        self.read_or_here(&starts, Reach::Itself);
        while let Some(word) = expression.next() {
            match &*word.text {
                test if listed(TESTS, test) => drop(expression.next()),
                flag if listed(FLAGS, flag) => {}
                action => {
                    read_only = false;
                    if action == "-delete" {
                        // Which files go depends on the tests.
                        self.touch([&Word::unknown("what `find` deletes")], true, Reach::Itself);
                    } else if listed("-fprint -fprint0 -fprintf -fls", action) {
                        self.touch(expression.next(), true, Reach::Itself);
                    }
                }
            }
        }
        self.class_if(read_only, Class::ReadOnly);
    }

    fn git(&mut self, _: &str, arguments: &[Word]) {
        let global = Arguments::parse_leading(arguments, GIT_OPTIONS);
        let Some(subcommand) = global.operands.first().map(|word| &*word.text) else { return };
        let rest = &arguments[arguments.len() + 1 - global.operands.len()..];
        let parsed = Arguments::parse(rest, GIT_QUERY);
        let folder: String = global.values("C").map(|folder| folder.text.clone() + "/").collect();
        let path = |word: &&Word| {
            let path = word.text.split_once(':').map_or(&*word.text, |(_revision, path)| path);
            Word { text: [&folder, path].concat(), ..(*word).clone() }
        };
        // Most operands are revisions, so one that is not known is not taken for a path.
        let paths: Vec<_> =
            parsed.operands.iter().filter(|w| w.literal().is_some()).map(path).collect();
        let summary = parsed.has("stat shortstat numstat name-only name-status no-patch");
        let patch = parsed.has("p u U L patch unified word-diff check");
        let shows_content = match subcommand {
            "diff" => patch || !summary,
            "log" => patch,
            "show" | "blame" | "grep" | "cat-file" => true,
            "status" => parsed.has("v verbose"),
            "rev-parse" | "rev-list" | "ls-files" | "describe" | "merge-base" => false,
            "branch" | "remote" | "tag"
                if rest.iter().all(|w| listed("-a -r -v -vv --list --show-current", &w.text)) =>
            {
                false
            }
            "config" if parsed.operands.len() > 1 || parsed.has("e edit unset unset-all") => {
                if !parsed.has("get") && parsed.operands.first().is_none_or(|w| w.text != "get") {
                    self.touch([&Word::new(".git/config")], true, Reach::Itself);
                }
                return;
            }
            "rm" | "mv" | "restore" | "checkout" => return self.touch(&paths, true, Reach::Itself),
            _ => return,
        };
        self.touch(&paths, false, Reach::Itself);
        self.touch(parsed.values("output"), true, Reach::Itself);
        let plain = global.options.iter().all(|(name, _)| *name == "no-pager")
            && rest.iter().all(|word| word.literal().is_some())
            // Not every subcommand takes a value after these letters.
            && !parsed.values("n S G L").any(|value| value.text.starts_with('-'))
            && !(global.unlisted || parsed.unlisted || listed("grep cat-file", subcommand));
        self.class_if(plain, Class::GitQuery { shows_content });
    }

    /// Programs whose first operand is a script, unless an option gave one.
    fn filter(&mut self, program: &str, arguments: &[Word]) {
        let (known, script_options) = match program {
            "sed" => ("nEre:f: quiet expression= file=", "e f expression file"),
            "perl" => ("e:E:", "e E"),
            "jq" => ("rcesSMjf: raw-output compact-output slurp", "f"),
            _ => ("F:v:f:i:", "f"),
        };
        let parsed = Arguments::parse(arguments, known);
        let files = parsed.operands.get(usize::from(!parsed.has(script_options))..);
        let in_place = parsed.options.iter().any(|(name, _)| "in-place".starts_with(name));
        self.touch(files.unwrap_or_default().iter().copied(), in_place, Reach::Itself);
        self.touch(parsed.values("f file"), false, Reach::Itself);
        let script = parsed.operands.first().and_then(|script| script.literal());
        let read_only = script.is_some_and(|script| match program {
            // Only `sed -n 5,10p`: other scripts can write files and run commands.
            "sed" => script.chars().all(|c| c.is_ascii_digit() || ",$;pq".contains(c)),
            "jq" => !["import", "include", "env", "ENV"].iter().any(|word| script.contains(word)),
            _ => false,
        });
        self.class_if(
            read_only && !parsed.unlisted && !parsed.has(script_options),
            Class::ReadOnly,
        );
    }

    fn copy(&mut self, program: &str, arguments: &[Word]) {
        let known = match program {
            "install" => "t:m:o:g: target-directory=",
            "rsync" => "e: exclude= include=",
            _ => "afinprRuvt: recursive force verbose no-clobber target-directory=",
        };
        let parsed = Arguments::parse(arguments, known);
        let mut sources = parsed.operands.clone();
        let here = Word::new(".");
        let destination = match parsed.values("t target-directory").last() {
            Some(folder) => folder,
            None if sources.len() > 1 => sources.pop().unwrap_or(&here),
            None => &here,
        };
        // A link is a way to write to its source.
        let writes = listed("mv ln", program) || (program == "cp" && parsed.has("l s link"));
        for source in sources {
            let mut path = source.clone();
            // These copy what is in a folder, as `cp -r a/. b` does.
            if parsed.has("T no-target-directory")
                || (program == "rsync" && path.text.ends_with('/'))
            {
                path.text.push_str("/.");
            }
            let destination = Some(destination.clone());
            self.touches.push(Touch { path, writes, reach: Reach::AllAndLinks, destination });
        }
        self.class_if(listed("cp mv", program) && !parsed.unlisted, Class::FileEdit);
    }

    fn change(&mut self, program: &str, arguments: &[Word]) {
        let parsed = Arguments::parse(arguments, "pvacm parents verbose");
        let reach = if parsed.has("r R recursive") { Reach::All } else { Reach::Itself };
        self.touch(parsed.operands.iter().copied(), true, reach);
        self.class_if(listed("mkdir touch", program) && !parsed.unlisted, Class::FileEdit);
    }

    fn transfer(&mut self, program: &str, arguments: &[Word]) {
        let (known, outputs) = match program {
            "curl" => ("o:H:X:d: output=", "o output"),
            _ => ("O:o: output-document=", "O o output-document"),
        };
        self.touch(Arguments::parse(arguments, known).values(outputs), true, Reach::Itself);
        for word in arguments.iter().filter(|_| program == "dd") {
            if let Some((side @ ("if" | "of"), path)) = word.text.split_once('=') {
                let path = Word { text: path.into(), ..word.clone() };
                self.touch([&path], side == "of", Reach::Itself);
            }
        }
    }
}
