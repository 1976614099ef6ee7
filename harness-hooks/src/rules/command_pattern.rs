//! The specifier of a `Bash` rule.

use super::routine::routine_words;
use crate::shell::options::Arguments;
use crate::shell::{GIT_OPTIONS, SimpleCommand, Word, join};
use crate::text::list_has;
use crate::wildcard::{self, ANY};

/// Variables that change how a program reports, and not what it runs.
const HARMLESS_VARIABLES: &str = "CI DEBUG LANG LC_ALL TZ TERM COLUMNS NO_COLOR FORCE_COLOR \
    NODE_ENV RUST_LOG RUST_BACKTRACE CARGO_TERM_COLOR PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE \
    GOOS GOARCH CGO_ENABLED";

#[derive(Clone, Debug)]
pub(super) struct CommandPattern {
    pattern: String,
    /// The length of what all matches start with.
    head: usize,
    /// The longest text that all matches hold, to refuse the rest quickly.
    longest_literal: String,
    /// Whether it speaks of pipes or redirects, and so of a whole line.
    has_operators: bool,
}

impl CommandPattern {
    pub(super) fn new(specifier: &str) -> Self {
        let mut pattern = String::new();
        let mut characters = specifier.chars().peekable();
        while let Some(character) = characters.next() {
            let escaped = characters.next_if(|next| character == '\\' && "*()".contains(*next));
            pattern.push(escaped.unwrap_or(if character == '*' { ANY } else { character }));
        }
        if let Some(prefix) = pattern.strip_suffix(":\0") {
            pattern = format!("{} \0", prefix.trim_end());
        }
        let head = pattern.split(ANY).next().unwrap_or_default().trim_end().len();
        let longest_literal = pattern.split(ANY).map(str::trim).max_by_key(|part| part.len());
        let longest_literal = longest_literal.unwrap_or_default().into();
        Self {
            head,
            longest_literal,
            has_operators: pattern.contains(['|', '&', ';', '<', '>']),
            pattern,
        }
    }

    pub(super) fn matches(&self, command: &str) -> bool {
        command.as_bytes().starts_with(&self.pattern.as_bytes()[..self.head])
            && command.contains(&self.longest_literal)
            && (wildcard::matches(&self.pattern, command)
                || self.without_arguments().is_some_and(|bare| wildcard::matches(bare, command)))
    }

    /// The words before its first `*`.
    pub(super) fn leading_words(&self) -> impl Iterator<Item = &str> {
        self.pattern[..self.head].split_whitespace()
    }

    fn without_arguments(&self) -> Option<&str> {
        self.pattern.strip_suffix(" \0")
    }

    /// Whether it matches a line as a whole, such as `curl * | sh`.
    pub(super) fn matches_line(&self, line: &str) -> bool {
        self.has_operators && self.matches(line.trim())
    }

    /// Whether it is exactly this line.
    pub(super) fn is_line(&self, line: &str) -> bool {
        self.has_operators && self.is_exact() && self.pattern == line.trim()
    }

    fn is_exact(&self) -> bool {
        self.head == self.pattern.len()
    }

    /// Whether it could match a command of which only the start and the end are known.
    pub(super) fn could_match(&self, (start, end): (&str, &str)) -> bool {
        // A word that turns out empty takes a space with it.
        let fits = |pattern: &str| match wildcard::ends(pattern) {
            None => pattern.starts_with(start.trim_end()) && pattern.ends_with(end.trim_start()),
            Some((head, tail)) => {
                (head.starts_with(start) || start.starts_with(head))
                    && (tail.ends_with(end.trim_start()) || end.ends_with(tail))
            }
        };
        !self.has_operators && (fits(&self.pattern) || self.without_arguments().is_some_and(fits))
    }

    /// Whether a pattern that matched a wrapper spells out the command inside, as `sudo apt *` does.
    pub(super) fn spells_out(&self, inner: &str) -> bool {
        let head = self.pattern.split(ANY).next().unwrap_or_default();
        let inner = format!("{inner} ");
        let mut tails = head.match_indices(' ').map(|(at, _)| &head[at + 1..]);
        self.is_exact() || tails.any(|tail| !tail.is_empty() && inner.starts_with(tail))
    }
}

/// The ways of writing a command that a deny or an ask rule is matched against.
pub(super) fn every_spelling(command: &SimpleCommand) -> Vec<String> {
    let mut spellings = vec![command.written()];
    let mut add = |spelling: String| {
        if !spellings.contains(&spelling) {
            spellings.push(spelling);
        }
    };
    let plain = join(command.words.iter().map(|word| &*word.text));
    for Word { text, .. } in command.redirects.iter().filter(|r| r.writes).map(|r| &r.target) {
        let text = wildcard::spelled(text);
        add(format!("{} >{text}", wildcard::spelled(&plain)));
        add(format!("{} > {text}", wildcard::spelled(&plain)));
    }
    add(plain);
    if let Some(program) = command.program() {
        let arguments = command.arguments();
        add(join([program].into_iter().chain(arguments.iter().map(|word| &*word.text))));
        add(join([program].into_iter().chain(arguments.iter().map(|word| &*word.raw))));
        if program == "git" && arguments.first().is_some_and(|first| first.text.starts_with('-')) {
            let rest = Arguments::parse_leading(arguments, GIT_OPTIONS).operands;
            add(join([program].into_iter().chain(rest.iter().map(|word| &*word.text))));
        }
    }
    spellings
}

/// The ways of writing a command that an allow rule may match.
pub(super) fn exact_spellings(command: &SimpleCommand) -> Vec<String> {
    let mut spellings = vec![command.written()];
    if sets_only_harmless_variables(command) {
        if !command.assignments.is_empty() {
            spellings.push(join(command.words.iter().map(|word| &*word.raw)));
        }
        let plain = |word: &Word| word.literal().is_some_and(|t| !t.is_empty() && !t.contains(' '));
        if command.words.iter().any(|w| w.raw != w.text) && command.words.iter().all(plain) {
            spellings.push(join(command.words.iter().map(|word| &*word.text)));
        }
    }
    spellings
}

/// Whether its assignments cannot change what it, or a later command, runs.
pub(super) fn sets_only_harmless_variables(command: &SimpleCommand) -> bool {
    command.assignments.iter().all(|word| {
        word.assigned_name().is_some_and(|name| {
            // Lowercase names are the shell's own, apart from a few that programs read.
            let local = !name.contains(|c: char| c.is_ascii_uppercase())
                && !name.ends_with("_proxy")
                && !name.starts_with("npm_");
            list_has(HARMLESS_VARIABLES, name) || (local && command.words.is_empty())
        })
    })
}

/// An allow rule that matches the command.
pub(super) fn rule_for(command: &SimpleCommand) -> String {
    if let Some(count) =
        routine_words(&command.words).filter(|_| sets_only_harmless_variables(command))
    {
        return format!("Bash({} *)", join(command.words[..count].iter().map(|word| &*word.raw)));
    }
    let escaped = command.written().replace('*', "\\*").replace('(', "\\(").replace(')', "\\)");
    format!("Bash({escaped})")
}
