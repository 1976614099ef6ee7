//! Commands that run other commands, or change how the shell reads what follows.

use std::path::Path;

use super::options::Arguments;
use super::{Reader, SimpleCommand, Word, WordKind, assigned_name, join};
use crate::text::list_has;

/// Options of `git` itself, which come before its subcommand.
pub(crate) const GIT_OPTIONS: &str =
    "C:c:pP no-pager paginate bare git-dir= work-tree= namespace= config-env= no-optional-locks";

/// Variables that change how bash reads a line, or whose values it evaluates.
const SHELL_VARIABLES: &str =
    "HOME CDPATH GLOBIGNORE ENV PS4 SHELLOPTS RANDOM SRANDOM SECONDS OPTIND HISTCMD";

/// The options of a program that runs its operands, and how many operands come before the command.
fn wrapper_syntax(program: &str) -> Option<(&'static str, usize)> {
    Some(match program {
        "timeout" | "gtimeout" => ("k:s:v kill-after= signal= foreground preserve-status", 1),
        "time" => ("pv", 0),
        "nice" => ("#n: adjustment=", 0),
        "stdbuf" => ("i:o:e: input= output= error=", 0),
        "command" => ("pvV", 0),
        "nohup" | "builtin" | "noglob" | "busybox" | "unbuffer" => ("", 0),
        "exec" => ("cla:", 0),
        "env" => ("i0u:C: ignore-environment null unset= chdir=", 0),
        "sudo" | "doas" => ("AbEHknSu:g:p:D: user= group= chdir= preserve-env non-interactive", 0),
        "xargs" => ("0rtxa:d:E:I:L:n:P:s: null no-run-if-empty max-args= max-procs= delimiter=", 0),
        "setsid" => ("cfw fork wait", 0),
        "ionice" => ("tc:n:", 0),
        "taskset" | "chrt" => ("abcfior", 1),
        "chroot" => ("", 1),
        "flock" => ("nsxuow:E: nonblock shared exclusive timeout=", 1),
        "strace" | "ltrace" => ("cfqtTe:o:s:", 0),
        "watch" => ("bcdegtn: interval=", 0),
        _ => return None,
    })
}

impl Reader<'_> {
    /// Records a command, then those that it runs.
    pub(super) fn add(&mut self, mut command: SimpleCommand) {
        command.directories = self.directories.now.clone();
        command.wrapper = self.wrapper;
        for assignment in &command.assignments {
            self.check_assignment(assignment);
        }
        if !command.words.is_empty() && command.program().is_none() {
            self.doubt("a program whose name is not written out");
        }
        self.nested(|reader| {
            let index = reader.script.commands.len();
            // It takes its place before the commands that it runs.
            reader.script.commands.push(SimpleCommand::default());
            let outer = reader.wrapper.replace(index);
            command.transparent = reader.add_inner_commands(&command) && command.is_on_path();
            reader.wrapper = outer;
            reader.script.commands[index] = command;
        });
    }

    fn check_assignment(&mut self, word: &Word) {
        let name = assigned_name(&word.text).or(word.assigned_name()).unwrap_or_default();
        if name.starts_with("BASH") || list_has(SHELL_VARIABLES, name) {
            self.doubt(format!("a change to {name}"));
        }
        // Bash runs a substitution in a subscript wherever it takes the text for a name or a number.
        if word.text.split_once('[').is_some_and(|(_, at)| at.contains("$(") || at.contains('`')) {
            self.doubt("a subscript that could run code");
        }
    }

    /// Returns whether the command does nothing but run another.
    fn add_inner_commands(&mut self, command: &SimpleCommand) -> bool {
        let (Some(program), arguments) = (command.program(), command.arguments()) else {
            return false;
        };
        let has = |option: &str| arguments.iter().any(|word| word.text == option);
        match program {
            "cd" | "pushd" | "popd" => self.change_directory(program, arguments),
            "eval" => {
                self.directories.chained = false;
                self.evaluate(Arguments::parse_leading(arguments, "").operands);
            }
            "sh" | "bash" | "dash" | "ash" | "zsh" | "ksh" => self.shell(command),
            "find" => self.find(arguments),
            "source" | "." => {
                if arguments.first().is_none_or(is_stream) {
                    self.doubt("a script that is not a named file");
                }
            }
            "export" | "readonly" | "local" | "read" | "unset" => {
                for word in arguments {
                    self.check_assignment(word);
                    if word.literal().is_none() && word.assigned_name().is_none() {
                        self.doubt("a variable whose name is not written out");
                    }
                }
            }
            "printf" if arguments.first().is_some_and(|first| first.text.starts_with("-v")) => {
                self.doubt("`printf -v`");
            }
            "test" | "[" if has("-v") => self.doubt("`test -v`"),
            "[[" => self.condition(arguments),
            "trap" | "su" | "runuser" | "script" | "fish" | "csh" | "tcsh" => {
                self.doubt(format!("`{program}`"));
                let after_c = arguments.iter().skip_while(|word| word.text != "-c").nth(1);
                self.subshell(|reader| reader.evaluate(after_c.or(arguments.first())));
            }
            "alias" | "shopt" | "hash" | "enable" | "let" | "declare" | "typeset" | "mapfile"
            | "readarray" | "compgen" | "fc" | "parallel" => {
                self.doubt(format!("`{program}`"));
            }
            "!" | "{" | "}" | "if" | "then" | "elif" | "else" | "fi" | "while" | "until"
            | "for" | "do" | "done" | "case" | "esac" | "select" | "function" | "coproc" => {
                self.doubt(format!("`{program}` where it is not checked"));
                self.run(command, arguments.to_vec());
            }
            _ => return self.add_wrapped(program, command),
        }
        false
    }

    /// `[[` evaluates as code what it takes for a number or for a variable's name.
    fn condition(&mut self, words: &[Word]) {
        let is_number = |word: &Word| {
            matches!(word.raw.trim_matches('"'), "$?" | "$#") || word.text.parse::<i64>().is_ok()
        };
        let computes = |three: &[Word]| {
            list_has("-eq -ne -lt -le -gt -ge", &three[1].text)
                && !(is_number(&three[0]) && is_number(&three[2]))
        };
        if words.windows(3).any(computes) || words.iter().any(|word| list_has("-v -R", &word.text))
        {
            self.doubt("`[[` on a variable's name or on arithmetic");
        }
        if words.last().is_none_or(|last| last.raw != "]]") {
            self.doubt_ambiguous();
        }
    }

    fn change_directory(&mut self, program: &str, arguments: &[Word]) {
        let parsed = Arguments::parse(arguments, "LP");
        let target = match parsed.operands[..] {
            [] if program == "cd" => self.home,
            [target] => target.literal().filter(|target| !target.starts_with(['-', '+'])),
            _ => None,
        };
        if self.directories.open_loops > 0 {
            self.doubt("a change of folder in a loop");
        }
        self.directories.change(target.filter(|_| !parsed.unlisted).map(Path::new));
    }

    fn add_wrapped(&mut self, program: &str, command: &SimpleCommand) -> bool {
        let Some((options, skipped)) = wrapper_syntax(program) else { return false };
        let parsed = Arguments::parse_leading(command.arguments(), options);
        if program == "command" && parsed.has("v V") {
            return false;
        }
        if parsed.unlisted {
            self.doubt(format!("arguments of `{program}` that are not checked"));
        }
        let mut words: Vec<Word> = parsed.operands.iter().skip(skipped).copied().cloned().collect();
        match (program, words.first().map(|first| &*first.text)) {
            (_, None) => return false,
            ("watch", _) => self.subshell(|reader| reader.evaluate(&words)),
            ("flock", Some("-c" | "--command")) => self.subshell(|r| r.evaluate(words.get(1))),
            ("env", Some("-")) => self.run(command, words.split_off(1)),
            ("xargs", _) => {
                match parsed.values("I").last() {
                    Some(placeholder) => mark_placeholders(&mut words, &placeholder.text),
                    None => words.push(Word::unknown("$@")),
                }
                self.run(&SimpleCommand::default(), words);
                return parsed.options.is_empty();
            }
            _ if parsed.has("C D chdir") || program == "chroot" => self.subshell(|reader| {
                reader.directories.change(None);
                reader.run(command, words);
            }),
            _ => self.run(command, words),
        }
        list_has("timeout time nice nohup stdbuf command builtin noglob", program)
    }

    /// Adds the command that a wrapper is given as words.
    fn run(&mut self, wrapper: &SimpleCommand, mut assignments: Vec<Word>) {
        let program = assignments.iter().position(|word| assigned_name(&word.text).is_none());
        let words = assignments.split_off(program.unwrap_or(assignments.len()));
        self.directories.chained = false;
        self.add(SimpleCommand {
            assignments,
            words,
            input: wrapper.input.clone(),
            ..SimpleCommand::default()
        });
    }

    /// Adds the commands that a wrapper is given as text.
    fn evaluate<'w>(&mut self, words: impl IntoIterator<Item = &'w Word>) {
        let words: Vec<_> = words.into_iter().collect();
        if words.iter().any(|word| word.literal().is_none()) {
            self.doubt("a command line that is not written out");
        }
        let line = join(words.iter().map(|word| &*word.text));
        self.line(&line.replace([crate::wildcard::ANY, crate::wildcard::ONE], "$@"));
    }

    fn shell(&mut self, command: &SimpleCommand) {
        let options = "cefilnsuvxEo: login noprofile norc posix version";
        let parsed = Arguments::parse_leading(command.arguments(), options);
        let first = parsed.operands.first().copied();
        if parsed.unlisted || first.is_some_and(|first| first.text.starts_with(['+', '-'])) {
            self.doubt("arguments of a shell that are not checked");
        }
        if parsed.has("c") {
            self.subshell(|reader| reader.evaluate(first));
        } else if !parsed.has("version") && (parsed.has("s") || first.is_none_or(is_stream)) {
            self.doubt("a shell that reads commands from its input");
            self.subshell(|reader| reader.evaluate(&command.input));
        }
    }

    fn find(&mut self, arguments: &[Word]) {
        let mut arguments = arguments.iter();
        while let Some(action) = arguments.next() {
            if action.kind == WordKind::Unknown {
                self.doubt("arguments of `find` that are not written out");
            }
            if matches!(&*action.text, "-exec" | "-execdir" | "-ok" | "-okdir") {
                let mut words: Vec<Word> = Vec::new();
                for word in arguments.by_ref() {
                    let after_names = words.last().is_some_and(|last| last.text == "{}");
                    if word.text == ";" || (word.text == "+" && after_names) {
                        break;
                    }
                    words.push(word.clone());
                }
                mark_placeholders(&mut words, "{}");
                self.subshell(|reader| {
                    if action.text.ends_with("dir") {
                        reader.directories.change(None);
                    }
                    reader.run(&SimpleCommand::default(), words);
                });
            }
        }
    }
}

/// Marks the places where a wrapper will put file names.
fn mark_placeholders(words: &mut [Word], placeholder: &str) {
    for word in words.iter_mut().filter(|word| word.text.contains(placeholder)) {
        word.text = word.text.replace(placeholder, "\0");
        word.kind = WordKind::Unknown;
    }
}

fn is_stream(script: &Word) -> bool {
    script.literal().is_none_or(|path| path.starts_with("/dev/") || path.starts_with("/proc/"))
}
