//! Reads the words and redirects of one simple command, as bash does.

use std::ops::Range;

use tree_sitter::Node;

use super::structure::{ParsedLine, children};
use super::{Reader, Redirect, SimpleCommand, Word, WordKind, heredoc, is_name};
use crate::wildcard::{ANY, ONE};

const MAX_BRACE_WORDS: usize = 64;
const REDIRECTS: &[&str] =
    &["&>>", "<<<", "<<-", "&>", ">>", ">|", ">&", "<<", "<&", "<>", ">", "<"];

struct Cursor<'a> {
    line: ParsedLine<'a>,
    at: usize,
    end: usize,
}

impl<'a> Cursor<'a> {
    fn new(line: ParsedLine<'a>, range: Range<usize>) -> Self {
        Self { line, at: range.start, end: range.end }
    }

    fn rest(&self) -> &'a str {
        self.line.text.get(self.at..self.end).unwrap_or_default()
    }

    fn next(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|next| self.at += next.len_utf8())
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        self.at += if found { prefix.len() } else { 0 };
        found
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
    }

    fn at_process_substitution(&self) -> bool {
        self.rest().starts_with("<(") || self.rest().starts_with(">(")
    }

    fn at_word_end(&self) -> bool {
        let next = self.rest().bytes().next();
        next.is_none_or(|next| b" \t\n;&|()<>".contains(&next)) && !self.at_process_substitution()
    }

    /// The text up to the next `close` that no backslash escapes, which is passed over.
    fn until(&mut self, close: char) -> Option<&'a str> {
        let (rest, start) = (self.rest(), self.at);
        loop {
            match self.next()? {
                '\\' => drop(self.next()),
                found if found == close => return Some(&rest[..self.at - start - 1]),
                _ => {}
            }
        }
    }
}

impl Word {
    fn push_wildcard(&mut self, wildcard: char, kind: WordKind) {
        self.text.push(wildcard);
        self.kind = self.kind.max(kind);
    }

    fn push_unknown(&mut self) {
        self.push_wildcard(ANY, WordKind::Unknown);
    }
}

impl Reader<'_> {
    pub(super) fn command(&mut self, line: ParsedLine, range: Range<usize>, heredoc: Option<Node>) {
        let mut cursor = Cursor::new(line, range);
        let mut command = SimpleCommand::default();
        let is_condition = cursor.rest().starts_with("[[ ");
        loop {
            cursor.skip_blanks();
            let rest = cursor.rest();
            if rest.is_empty() {
                return self.add(command);
            }
            // Between `[[` and `]]` these compare and combine.
            if is_condition
                && command.words.iter().all(|word| word.raw != "]]")
                && !cursor.at_process_substitution()
                && ["&&", "||", "(", ")", "<", ">"].iter().any(|operator| cursor.eat(operator))
            {
                continue;
            }
            let unnumbered = rest.trim_start_matches(|digit: char| digit.is_ascii_digit());
            if !cursor.at_process_substitution()
                && unnumbered.starts_with(['<', '>', '&'])
                && let Some(operator) = REDIRECTS.iter().find(|op| unnumbered.starts_with(**op))
                && (rest.len() == unnumbered.len() || !operator.starts_with('&'))
            {
                let descriptor = &rest[..rest.len() - unnumbered.len()];
                cursor.at += descriptor.len() + operator.len();
                cursor.skip_blanks();
                let target = self.word(&mut cursor);
                // A file opened for reading could be written through `/dev/stdout`.
                if operator.starts_with('<') && !matches!(descriptor, "" | "0") {
                    self.doubt("input on a numbered descriptor");
                }
                self.redirect(&mut command, operator, target, line, heredoc);
            } else if cursor.at_word_end() || rest.starts_with('#') {
                self.doubt_ambiguous();
                cursor.next();
                self.add(std::mem::take(&mut command));
            } else {
                let word = self.word(&mut cursor);
                if word.raw.starts_with('{') && cursor.rest().starts_with(['<', '>']) {
                    self.doubt("a named descriptor");
                }
                if command.words.is_empty() && word.assigned_name().is_some() {
                    command.assignments.push(word);
                } else if let Some(words) = expand_braces(&word.raw) {
                    command.words.extend(words);
                } else {
                    command.words.push(word);
                }
            }
        }
    }

    /// Reads `name in values`, which assigns to the name.
    pub(super) fn loop_head(&mut self, line: ParsedLine, range: Range<usize>) {
        let mut cursor = Cursor::new(line, range);
        let name = self.word(&mut cursor).raw;
        cursor.skip_blanks();
        while !cursor.at_word_end() {
            self.word(&mut cursor);
            cursor.skip_blanks();
        }
        if !cursor.rest().is_empty() {
            self.doubt_ambiguous();
        }
        let assignments = vec![Word::unknown(format!("{name}=$@"))];
        self.add(SimpleCommand { assignments, ..SimpleCommand::default() });
    }

    fn redirect(
        &mut self,
        command: &mut SimpleCommand,
        operator: &str,
        target: Word,
        line: ParsedLine,
        heredoc: Option<Node>,
    ) {
        match operator {
            _ if target.raw.is_empty() => self.doubt_ambiguous(),
            "<<<" => command.input = Some(target),
            "<<" | "<<-" => {
                let Some(body) = heredoc.and_then(|node| heredoc::body(line.text, node, &target))
                else {
                    return self.doubt("a here-document whose end is unclear");
                };
                let mut input = Word::default();
                if heredoc::expands(&target) {
                    self.quoted(&mut Cursor::new(line, body), &mut input, None);
                } else {
                    input.text = line.text[body].into();
                }
                command.input = Some(input);
            }
            ">&" if matches!(&*target.text, "1" | "2" | "-") => {}
            "<&" if target.text == "-" => {}
            ">&" | "<&" => self.doubt("a redirect to a descriptor other than 1 or 2"),
            _ => command.redirects.push(Redirect { writes: operator != "<", target }),
        }
    }

    fn word(&mut self, cursor: &mut Cursor) -> Word {
        let (rest, start) = (cursor.rest(), cursor.at);
        let mut word = Word::default();
        let (mut bracket, mut brace) = (None, None);
        while !cursor.at_word_end() {
            let so_far = &rest[..cursor.at - start];
            match cursor.next().unwrap_or_default() {
                '\\' => match cursor.next() {
                    // It could join the halves of `$(`, of a keyword or of a name.
                    Some('\n') if !cursor.at_word_end() => self.doubt_ambiguous(),
                    Some('\n') => {}
                    Some(escaped) => word.text.push(escaped),
                    None => self.doubt_ambiguous(),
                },
                '\'' => match cursor.rest().split_once('\'') {
                    Some((inside, _)) => {
                        word.text.push_str(inside);
                        cursor.at += inside.len() + 1;
                    }
                    None => self.doubt_ambiguous(),
                },
                '"' => self.quoted(cursor, &mut word, Some('"')),
                '$' if cursor.eat("'") => match cursor.until('\'') {
                    Some(plain) if !plain.contains('\\') => word.text.push_str(plain),
                    Some(_) => word.push_unknown(),
                    None => self.doubt_ambiguous(),
                },
                '$' if cursor.rest().starts_with('"') => {}
                '$' => self.dollar(cursor, &mut word),
                '`' => self.backticks(cursor, &mut word),
                '<' | '>' => {
                    self.substitution(cursor);
                    word.text.push_str("/dev/fd/63");
                }
                '*' => word.push_wildcard(ANY, WordKind::Glob),
                '?' => word.push_wildcard(ONE, WordKind::Glob),
                '~' if so_far.is_empty() || so_far.strip_suffix('=').is_some_and(is_name) => {
                    match self.home {
                        Some(home) if cursor.at_word_end() || cursor.rest().starts_with('/') => {
                            word.text.push_str(home);
                        }
                        _ => word.push_unknown(),
                    }
                }
                other => {
                    let opened = match other {
                        ']' => bracket,
                        '}' => brace.filter(|_| so_far.contains(',') || so_far.contains("..")),
                        _ => None,
                    };
                    bracket = bracket.or((other == '[').then_some(word.text.len()));
                    brace = brace.or((other == '{').then_some(word.text.len()));
                    match opened {
                        Some(opened) => {
                            word.text.truncate(opened);
                            word.push_unknown();
                            bracket = bracket.map(|at: usize| at.min(opened));
                            brace = brace.map(|at: usize| at.min(opened));
                        }
                        None => word.text.push(other),
                    }
                }
            }
        }
        word.raw = rest[..cursor.at - start].into();
        word
    }

    /// Reads text in which only `$`, backticks and backslashes are special.
    fn quoted(&mut self, cursor: &mut Cursor, word: &mut Word, close: Option<char>) {
        loop {
            match cursor.next() {
                found if found == close => return,
                None => return self.doubt_ambiguous(),
                Some('\\') if cursor.eat("\n") => {}
                Some('\\') if cursor.rest().starts_with(['$', '`', '\\', close.unwrap_or('$')]) => {
                    word.text.extend(cursor.next());
                }
                Some('$') => self.dollar(cursor, word),
                Some('`') => self.backticks(cursor, word),
                Some(other) => word.text.push(other),
            }
        }
    }

    /// Reads what follows a `$`. Most expansions can evaluate a variable's value as code, so only
    /// the plain ones are accepted.
    fn dollar(&mut self, cursor: &mut Cursor, word: &mut Word) {
        let rest = cursor.rest();
        let in_name = |next: char| next.is_ascii_alphanumeric() || next == '_';
        if let Some(sum) = rest.strip_prefix("((") {
            let plain = |next: char| next.is_ascii_digit() || " +-*/%".contains(next);
            match sum.trim_start_matches(plain).strip_prefix("))") {
                Some(after) => cursor.at += rest.len() - after.len(),
                None => self.doubt("arithmetic on variables"),
            }
        } else if rest.starts_with('(') {
            let first = self.script.commands.len();
            let inside = self.substitution(cursor);
            if cursor.rest().starts_with('"')
                && cursor.line.text[..cursor.end - rest.len()].ends_with("\"$")
                && let Some(text) = printed_text(inside, &self.script.commands[first..])
            {
                return word.text.push_str(text);
            }
        } else if let Some(braced) = rest.strip_prefix('{') {
            match braced.split_once('}').filter(|(inside, _)| is_plain_expansion(inside)) {
                Some((_, after)) => cursor.at += rest.len() - after.len(),
                None => self.doubt("a parameter expansion that could run code"),
            }
        } else if rest.starts_with(|next: char| "@*#?-$!0123456789".contains(next)) {
            cursor.next();
        } else if rest.starts_with(in_name) {
            cursor.at += rest.len() - rest.trim_start_matches(in_name).len();
        } else if rest.starts_with('[') || rest.starts_with("\\\n") {
            self.doubt_ambiguous();
        } else {
            return word.text.push('$');
        }
        word.push_unknown();
    }

    /// Reads the commands in the parentheses at the cursor, and returns their text.
    fn substitution<'a>(&mut self, cursor: &mut Cursor<'a>) -> &'a str {
        let open = cursor.line.root.descendant_for_byte_range(cursor.at, cursor.at + 1);
        let node = open.filter(|open| matches!(open.kind(), "$(" | "<(" | ">("));
        let parts = node.and_then(|open| open.parent()).map(children).unwrap_or_default();
        match &parts[..] {
            [open, inside @ .., close]
                if open.end_byte() == cursor.at + 1
                    && close.kind() == ")"
                    && close.end_byte() <= cursor.end =>
            {
                let (line, span) = (cursor.line, open.end_byte()..close.start_byte());
                cursor.at = close.end_byte();
                self.subshell(|reader| {
                    reader.nested(|reader| reader.sequence(line, inside.to_vec(), span.clone()));
                });
                line.text.get(span).unwrap_or_default()
            }
            _ => {
                self.doubt_ambiguous();
                ""
            }
        }
    }

    fn backticks(&mut self, cursor: &mut Cursor, word: &mut Word) {
        word.push_unknown();
        let Some(inside) = cursor.until('`') else { return self.doubt_ambiguous() };
        if inside.contains('\\') {
            self.doubt("a backslash between backticks");
        }
        self.subshell(|reader| reader.line(&inside.replace("\\`", "`")));
    }
}

/// What `"$(cat <<'EOF' ... EOF)"` gives, which is how long messages are usually passed.
fn printed_text<'a>(inside: &str, commands: &'a [SimpleCommand]) -> Option<&'a str> {
    let [cat] = commands else { return None };
    let plain = inside.starts_with("cat <<") && cat.words.len() == 1 && cat.redirects.is_empty();
    Some(cat.input.as_ref().filter(|_| plain)?.literal()?.trim_end_matches('\n'))
}

/// Whether the inside of `${...}` is a variable, perhaps with a fixed default or pattern.
fn is_plain_expansion(inside: &str) -> bool {
    let inside = inside.strip_prefix('#').unwrap_or(inside);
    let operation = inside.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let operation =
        ["[0]", "[1]", "[@]"].iter().find_map(|at| operation.strip_prefix(at)).unwrap_or(operation);
    let known = [":-", ":+", "-", "+", "#", "%", "/", "^", ","];
    operation.len() < inside.len()
        && (operation.is_empty() || known.iter().any(|known| operation.starts_with(known)))
        && !operation.contains(['$', '`', '\'', '"', '\\', '(', '{', '\n'])
}

/// The words that `src/{a,b}.rs` stands for, where braces are all that is special in it.
fn expand_braces(raw: &str) -> Option<Vec<Word>> {
    let plain = |part: &str| part.chars().all(|c| c.is_alphanumeric() || "_-./,+@".contains(c));
    let (head, rest) = raw.split_once('{')?;
    let (choices, tail) = rest.split_once('}')?;
    let count = choices.split(',').count();
    if !(2..=MAX_BRACE_WORDS).contains(&count) || ![head, choices, tail].into_iter().all(plain) {
        return None;
    }
    let words = choices.split(',').map(|choice| Word::new([head, choice, tail].concat()));
    Some(words.filter(|word| !word.text.is_empty()).collect())
}
