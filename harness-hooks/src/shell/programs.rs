//! What well-known programs do to files, going by their arguments.

use super::options::Arguments;
use super::usage::{Class, Reach, Touch, Usage};
use super::{Word, WordKind};
use crate::text::list_has;

const GREP: &str = "#EFGPHhiIlLnoqsvwxcabzZrRe:f:m:A:B:C: recursive dereference-recursive \
    regexp= file= include= exclude= exclude-dir= color colour line-number ignore-case count quiet \
    invert-match word-regexp fixed-strings extended-regexp files-with-matches only-matching \
    max-count= context= after-context= before-context= no-filename with-filename";
const RIPGREP: &str = "FHIiSslnNoqvwxcaUPLu.0e:f:g:t:T:m:A:B:C:M:r:j:d: regexp= file= glob= iglob= \
    type= type-not= files hidden no-ignore follow color= line-number no-line-number ignore-case \
    smart-case count fixed-strings files-with-matches only-matching max-count= context= json \
    no-heading heading multiline word-regexp max-depth= sort= max-columns= no-filename";

/// Programs that can show or pack what is in the files that are their operands.
const OTHER_READERS: &str = "less more most pg bat batcat view strings xxd hexdump hd base32 \
    base64 basenc uuencode paste join fold fmt pr column expand unexpand shuf split csplit tsort \
    look iconv dos2unix sdiff diff3 colordiff vimdiff xmllint openssl gpg source . zcat zless zmore \
    zdiff zcmp bzcat bzless xzcat xzless lzcat lz4cat zstdcat zstdless unzip ar";
/// The same, and they go into folders.
const ARCHIVERS: &str = "tar gtar bsdtar zip 7z 7za 7zr 7zz rar jar pax shar scp";
/// The same, but only with `-r`.
const COMPRESSORS: &str = "gzip gunzip pigz unpigz bzip2 bunzip2 pbzip2 xz unxz lzma unlzma lzip \
    lzop lz4 unlz4 zstd unzstd brotli compress uncompress";

/// The harmless options of a program that only reads the files that are its operands.
fn reader_options(program: &str) -> Option<&'static str> {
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

/// Fills in a usage from a program's name and its arguments.
type Classifier = fn(&mut Usage, &str, &[Word]);

fn classifier(program: &str) -> Option<Classifier> {
    Some(match program {
        "grep" | "egrep" | "fgrep" | "rg" | "rgrep" | "ugrep" | "ag" | "ack" | "zgrep"
        | "zegrep" | "zfgrep" | "bzgrep" | "xzgrep" | "zstdgrep" => Usage::search,
        "find" => Usage::find,
        "git" => Usage::git,
        "sed" | "awk" | "gawk" | "mawk" | "nawk" | "gsed" | "perl" | "jq" | "yq" => Usage::filter,
        "cp" | "mv" | "ln" | "install" | "rsync" => Usage::copy,
        "mkdir" | "touch" | "rm" | "rmdir" | "unlink" | "shred" | "truncate" | "tee" | "chmod"
        | "chown" | "chgrp" | "patch" => Usage::change,
        "dd" | "curl" | "wget" => Usage::transfer,
        "test" | "[" | "[[" => Usage::test,
        "echo" | "printf" | "pwd" | "true" | "false" | ":" | "basename" | "dirname" | "tr"
        | "seq" | "sleep" | "which" | "type" | "whoami" | "uname" | "id" | "nproc" | "date"
        | "command" => Usage::without_files,
        _ if [OTHER_READERS, ARCHIVERS, COMPRESSORS].iter().any(|all| list_has(all, program)) => {
            Usage::read
        }
        _ => return reader_options(program).map(|_| Usage::read as Classifier),
    })
}

/// Whether the files that this argument's glob matches would tell more. The last argument of a
/// copy is left unknown, since the locale decides which match becomes the destination.
pub(crate) fn wants_matches(program: &str, is_last: bool) -> bool {
    classifier(program).is_some()
        && !list_has("echo printf", program)
        && !(is_last && list_has("cp mv ln install rsync", program))
}

impl Usage {
    pub(crate) fn of(program: &str, arguments: &[Word]) -> Self {
        let mut usage = Self::default();
        if let Some(classifier) = classifier(program) {
            classifier(&mut usage, program, arguments);
        }
        // An unquoted pattern or script could split into more operands.
        if list_has("grep egrep fgrep rg sed awk gawk jq", program) {
            let splits =
                |word: &&Word| word.kind == WordKind::Unknown && word.raw.starts_with(['$', '`']);
            usage.touch(arguments.iter().filter(splits), false, Reach::Itself);
        }
        usage
    }

    /// Reads `paths` or, with none, the current folder.
    fn read_or_here(&mut self, paths: &[&Word], reach: Reach) {
        let here = paths.is_empty().then(|| Word::new("."));
        self.touch(paths.iter().copied().chain(&here), false, reach);
    }

    fn without_files(&mut self, program: &str, arguments: &[Word]) {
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
            "command" => first.is_some_and(|first| list_has("-v -V", &first.text)),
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
        let known = reader_options(program);
        let parsed = Arguments::parse(arguments, known.unwrap_or_default());
        let mut read_only = known.is_some() && !parsed.unlisted;
        match (program, &parsed.operands[..]) {
            // These take names from a file, and show those that are missing.
            _ if parsed.has("files0-from fromfile") => {
                let lists = parsed.operands.iter().copied().chain(parsed.values("files0-from"));
                self.touch(lists, false, Reach::Itself);
            }
            ("ls" | "tree" | "du", operands) => self.read_or_here(operands, Reach::Names),
            ("cd", operands) if operands.len() != 1 || operands[0].text == "-" => read_only = false,
            ("uniq" | "xxd", [input, outputs @ ..]) if !outputs.is_empty() && !parsed.unlisted => {
                self.touch([*input], false, Reach::Itself);
                self.touch(outputs.iter().copied(), true, Reach::Itself);
                read_only = false;
            }
            ("diff", all) => self.touch(all.iter().copied(), false, Reach::AllAndLinks),
            ("cd" | "stat" | "realpath" | "readlink", all) => {
                self.touch(all.iter().copied(), false, Reach::Names);
            }
            ("tar" | "gtar" | "bsdtar", _) => self.tar(arguments),
            (_, all)
                if list_has(ARCHIVERS, program)
                    || (list_has(COMPRESSORS, program) && parsed.has("r recursive")) =>
            {
                self.touch(all.iter().copied(), false, Reach::All);
            }
            (_, all) => self.touch(all.iter().copied(), false, Reach::Itself),
        }
        if list_has("sort tree", program) {
            let parsed = Arguments::parse(arguments, "k:t:o: output=");
            self.touch(parsed.values("o output"), true, Reach::Itself);
        }
        self.class_if(read_only, Class::ReadOnly);
    }

    fn tar(&mut self, arguments: &[Word]) {
        let parsed = Arguments::parse(arguments, "C: directory=");
        self.touch(parsed.operands.iter().copied(), false, Reach::All);
        for folder in parsed.values("C directory").filter(|_| !parsed.has("x extract")) {
            let inside = parsed.operands.iter().map(|path| Word {
                raw: path.raw.clone(),
                text: format!("{}/{}", folder.text, path.text),
                kind: path.kind.max(folder.kind),
            });
            self.touch(&inside.collect::<Vec<_>>(), false, Reach::All);
        }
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
        let recursive = list_has("rg rgrep ag ack", program)
            || parsed.has("r R d recursive dereference-recursive directories");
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
        self.class_if(
            list_has("grep egrep fgrep rg", program) && !parsed.unlisted,
            Class::ReadOnly,
        );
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
        self.read_or_here(&starts, Reach::Names);
        while let Some(word) = expression.next() {
            match &*word.text {
                test if list_has(TESTS, test) => drop(expression.next()),
                flag if list_has(FLAGS, flag) => {}
                action => {
                    read_only = false;
                    if action == "-delete" {
                        // Which files go depends on the tests.
                        self.touch([&Word::unknown("what `find` deletes")], true, Reach::Itself);
                    } else if list_has("-fprint -fprint0 -fprintf -fls", action) {
                        self.touch(expression.next(), true, Reach::Itself);
                    } else if action == "-files0-from" {
                        self.touch(expression.next(), false, Reach::Itself);
                    }
                }
            }
        }
        self.class_if(read_only, Class::ReadOnly);
    }

    /// Programs whose first operand is a script, unless an option gave one.
    fn filter(&mut self, program: &str, arguments: &[Word]) {
        let (known, script_options) = match program {
            "sed" | "gsed" => ("nEre:f: quiet expression= file=", "e f expression file"),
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
        let writes = list_has("mv ln", program) || (program == "cp" && parsed.has("l s link"));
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
        self.class_if(list_has("cp mv", program) && !parsed.unlisted, Class::FileEdit);
    }

    fn change(&mut self, program: &str, arguments: &[Word]) {
        let parsed = Arguments::parse(arguments, "pvacm parents verbose");
        let reach = if parsed.has("r R recursive") { Reach::All } else { Reach::Itself };
        self.touch(parsed.operands.iter().copied(), true, reach);
        self.class_if(list_has("mkdir touch", program) && !parsed.unlisted, Class::FileEdit);
    }

    fn transfer(&mut self, program: &str, arguments: &[Word]) {
        let (known, outputs) = match program {
            "curl" => ("o:H:X:d: output=", "o output"),
            _ => ("O:o: output-document=", "O o output-document"),
        };
        self.touch(Arguments::parse(arguments, known).values(outputs), true, Reach::Itself);
        let sent = Arguments::parse(arguments, "T:d:F:H:X:o: upload-file= post-file= body-file=");
        for word in arguments.iter().chain(sent.values("d F data data-binary form json")) {
            let named = ["file://", "@"].iter().find_map(|mark| word.text.strip_prefix(mark));
            let named = named.or(word.text.split_once("=@").map(|(_, path)| path));
            let path = named.map(|path| Word { text: path.into(), ..word.clone() });
            self.touch(&path, false, Reach::Itself);
        }
        if program == "curl" || !sent.has("T") {
            self.touch(sent.values("T upload-file post-file body-file"), false, Reach::Itself);
        }
        for word in arguments.iter().filter(|_| program == "dd") {
            if let Some((side @ ("if" | "of"), path)) = word.text.split_once('=') {
                let path = Word { text: path.into(), ..word.clone() };
                self.touch([&path], side == "of", Reach::Itself);
            }
        }
    }
}
