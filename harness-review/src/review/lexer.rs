//! Reads a file as tokens, so that two versions compare without their comments and spacing.
//!
//! It is no parser, so it errs to one side: what it is unsure of counts as code, with its spacing.

use super::language::{Language, Layout};

/// Ends each token in [`Line::code`].
const END: char = '\u{1}';

/// Comments that a compiler, a linter or a test runner obeys.
const DIRECTIVES: &[&str] = &[
    "#!/",
    "@ts-",
    "eslint-",
    "biome-ignore",
    "@type {",
    "@flow",
    "@jsx",
    "<reference ",
    "__pure__",
    "webpackchunkname",
    "noqa",
    "type: ",
    "pylint:",
    "pyright:",
    "mypy:",
    "pragma",
    "nosec",
    "coding:",
    ">>> ",
    "//go:",
    "+build",
    "nolint",
    "#cgo",
    "//export ",
    "+kubebuilder",
    "frozen_string_literal",
    "rubocop:",
    "shellcheck ",
    "phpcs:",
    "@phpstan-",
    "@psalm-",
    "nosonar",
    "nosemgrep",
    "istanbul ignore",
    "syntax=",
    "+goose",
    "migrate:",
    "/*+",
    "/*!",
];

#[derive(Clone, Default)]
pub(super) struct Line {
    /// Its tokens.
    pub code: String,
    pub has_comment: bool,
    pub is_import: bool,
    /// Whether a comment or a string goes on in the next line.
    pub is_open: bool,
}

impl Line {
    pub(super) fn tokens(&self) -> impl Iterator<Item = &str> + Clone {
        self.code.split_terminator(END).filter(|token| !token.starts_with('\n'))
    }
}

#[derive(Clone, Copy)]
enum Open<'a> {
    Comment { close: &'a str },
    String { close: &'a str, has_escapes: bool },
    HereDocument { tag: &'a str },
}

struct Bracket {
    opening: &'static str,
    /// A comma before its end changes nothing, as it would in `(one,)`.
    ignores_last_comma: bool,
}

struct Lexer<'a> {
    language: &'static Language,
    lines: Vec<Line>,
    open: Option<Open<'a>>,
    brackets: Vec<Bracket>,
    indents: Vec<usize>,
    /// The last token, and the index of its line.
    last: (&'a str, usize),
    /// How many brackets were open when the present import began.
    import_depth: Option<usize>,
    /// The first token of the present statement, where indentation marks statements.
    statement: &'a str,
}

pub(super) fn lex(language: &'static Language, lines: &[String]) -> Vec<Line> {
    let mut lexer = Lexer {
        language,
        lines: Vec::with_capacity(lines.len()),
        open: None,
        brackets: Vec::new(),
        indents: Vec::new(),
        last: ("", 0),
        import_depth: None,
        statement: "",
    };
    lines.iter().for_each(|line| lexer.line(line));
    lexer.lines
}

pub(super) fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub(super) fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

impl<'a> Lexer<'a> {
    fn line(&mut self, text: &'a str) {
        self.lines.push(Line::default());
        if self.open.is_none() && self.import_depth.is_none() && self.starts_import(text) {
            self.import_depth = Some(self.brackets.len());
        }
        let mut rest = self.continue_open(text);
        while !rest.trim_start().is_empty() {
            rest = self.next(text, rest.trim_start());
        }
        if self.language.has_here_documents
            && self.open.is_none()
            && !self.current_line().code.is_empty()
        {
            self.open = here_document(text).map(|tag| Open::HereDocument { tag });
        }
        let (is_open, in_import) = (self.open.is_some(), self.import_depth.is_some());
        self.import_depth.take_if(|depth| self.brackets.len() <= *depth);
        let line = self.current_line();
        line.is_open = is_open;
        // An import under the name `_` is there for its effects.
        let only_imports = !line.tokens().any(|token| token == "_")
            && line.tokens().skip_while(|token| *token != ";").count() <= 1;
        line.is_import = in_import && only_imports;
    }

    fn current_line(&mut self) -> &mut Line {
        let at = self.lines.len() - 1;
        &mut self.lines[at]
    }

    fn starts_import(&self, text: &str) -> bool {
        let is_js = self.language.family == "js" && !self.language.imports.is_empty();
        let requires = text.starts_with("const ")
            && text.contains("= require(")
            && text.matches('(').count() == 1;
        let Some(rest) = self.language.imports.iter().find_map(|it| text.strip_prefix(it)) else {
            return is_js && requires;
        };
        match self.language.family {
            "js" => !rest.starts_with(['"', '\'', '(']),
            "c#" => !rest.contains('(') && !rest.starts_with("var "),
            "python" => !rest.starts_with("__future__"),
            _ => true,
        }
    }

    /// Takes the part of `text` that belongs to what is open, and gives the rest.
    fn continue_open(&mut self, text: &'a str) -> &'a str {
        let end = match self.open {
            None => return text,
            Some(Open::Comment { close }) => text.find(close).map(|at| at + close.len()),
            Some(Open::String { close, has_escapes }) => string_end(text, close, has_escapes),
            Some(Open::HereDocument { tag }) => {
                text.trim_start().starts_with(tag).then(|| indent(text) + tag.len())
            }
        };
        let (inside, rest) = text.split_at(end.unwrap_or(text.len()));
        match self.open {
            Some(Open::Comment { .. }) => self.comment(inside),
            _ => self.push(inside),
        }
        self.open = self.open.filter(|_| end.is_none());
        rest
    }

    /// Takes one token or comment from `rest`, the end of the line `text`.
    fn next(&mut self, text: &'a str, rest: &'a str) -> &'a str {
        let language = self.language;
        let before = &text[..text.len() - rest.len()];
        let is_first = before.trim().is_empty();
        let stands_apart = is_first || before.ends_with([' ', '\t', ';']);
        if stands_apart && language.comments.iter().any(|mark| rest.starts_with(mark)) {
            self.comment(rest);
            return "";
        }
        if let Some((open, close)) = language.block_comment
            && let Some(inside) = rest.strip_prefix(open)
            && (is_first || inside.contains(close))
        {
            self.open = Some(Open::Comment { close });
            self.comment(&rest[..rest.ceil_char_boundary(open.len() + 1)]);
            return self.continue_open(inside);
        }
        let long = language.long_strings.iter().find(|(open, _)| rest.starts_with(open));
        if let Some(&(open, close)) = long.filter(|_| is_first && self.takes_a_docstring()) {
            (self.open, self.statement) = (Some(Open::Comment { close }), "docstring");
            return self.continue_open(&rest[open.len()..]);
        }
        let is_preprocessed = is_first && rest.starts_with('#') && language.family == "c";
        if matches!(language.layout, Layout::Trimmed | Layout::Exact) || is_preprocessed {
            let whole = if language.layout == Layout::Exact { text } else { rest };
            // A space after it keeps a backslash from joining the lines.
            let is_joined = whole.trim_end().ends_with('\\');
            self.push(if is_joined { whole } else { whole.trim_end() });
            return "";
        }
        if is_first {
            self.break_line(before.len(), rest);
        }
        if let Some(&(open, close)) = long {
            let has_escapes = !open.starts_with(['r', 'R', '@']) && language.family != "go";
            self.push(open);
            self.open = Some(Open::String { close, has_escapes });
            return self.continue_open(&rest[open.len()..]);
        }
        let (token, rest) = rest.split_at(self.token_length(rest));
        self.token(token);
        rest
    }

    fn takes_a_docstring(&self) -> bool {
        let follows_heading =
            self.last.0 == ":" && ["def", "class", "async"].contains(&self.statement);
        self.language.family == "python"
            && self.brackets.is_empty()
            && (self.statement.is_empty() || follows_heading)
    }

    /// Notes the line break before `rest`, if the language gives it a meaning.
    fn break_line(&mut self, indent: usize, rest: &'a str) {
        let mark = match self.language.layout {
            Layout::Indented if self.brackets.is_empty() => {
                self.indents.retain(|outer| *outer < indent);
                self.indents.push(indent);
                self.statement = &rest[..self.token_length(rest)];
                format!("\n{}{END}", self.indents.len())
            }
            Layout::Lines
                if self.brackets.last().is_none_or(|bracket| bracket.opening == "{")
                    && !self.last.0.ends_with(['{', ',', ';', '=', '&', '|', '.'])
                    && !rest.starts_with(['.', '}', '?', ':']) =>
            {
                format!("\n{END}")
            }
            _ => return,
        };
        self.current_line().code += &mark;
    }

    fn token_length(&self, rest: &str) -> usize {
        let mut chars = rest.chars();
        let first = chars.next().unwrap_or_default();
        let run = |is_part: fn(char) -> bool| rest.find(|c| !is_part(c)).unwrap_or(rest.len());
        let quoted = || string_end(&rest[1..], &rest[..1], true).map_or(rest.len(), |end| end + 1);
        let is_operator = |c: char| "+-*/%<>=!&|^~?.:".contains(c);
        let follows_value = self.last.0.ends_with(|c| is_word(c) || ")]\"'".contains(c));
        let has_patterns = matches!(self.language.family, "js" | "ruby");
        match first {
            '\'' if self.language.family == "rust" => match (chars.next(), chars.next()) {
                (Some('\\'), _) | (_, Some('\'')) => quoted(),
                _ => 1,
            },
            '"' | '\'' => quoted(),
            '/' if has_patterns && (!follows_value || self.last.0 == "return") => quoted(),
            _ if is_word(first) => run(is_word),
            _ if is_operator(first) => run(is_operator),
            _ => first.len_utf8(),
        }
    }

    fn token(&mut self, token: &'a str) {
        match token {
            "(" => {
                let is_call =
                    self.last.0.ends_with(is_word) && !["return", "in"].contains(&self.last.0);
                self.brackets.push(Bracket { opening: "(", ignores_last_comma: is_call });
            }
            "[" => {
                let is_index = self.last.0.ends_with(|c| is_word(c) || c == ']' || c == ')');
                self.brackets.push(Bracket { opening: "[", ignores_last_comma: !is_index });
            }
            "{" => self.brackets.push(Bracket { opening: "{", ignores_last_comma: true }),
            ")" | "]" | "}" => {
                let ignores = self.brackets.pop().is_some_and(|it| it.ignores_last_comma);
                // In data, a last comma may be an error.
                if ignores && self.last.0 == "," && self.language.is_code() {
                    let code = &mut self.lines[self.last.1].code;
                    code.truncate(code.strip_suffix(",\u{1}").map_or(code.len(), str::len));
                }
            }
            _ => {}
        }
        // Formatters choose between the two quotes.
        let has_two_quotes = matches!(self.language.family, "js" | "python");
        let inside = token.strip_prefix('\'').and_then(|it| it.strip_suffix('\''));
        match inside.filter(|it| has_two_quotes && !it.contains(['"', '\\'])) {
            Some(inside) => {
                self.current_line().code += &format!("\"{inside}\"{END}");
                self.last = (token, self.lines.len() - 1);
            }
            None => self.push(token),
        }
    }

    fn push(&mut self, token: &'a str) {
        self.current_line().code.extend([token, END.encode_utf8(&mut [0; 4])]);
        self.last = (token, self.lines.len() - 1);
    }

    fn comment(&mut self, text: &str) {
        let (lower, line) = (text.to_lowercase(), self.current_line());
        line.has_comment = true;
        if DIRECTIVES.iter().any(|directive| lower.contains(directive)) {
            line.code += &format!("{}{END}", text.trim());
        }
    }
}

/// Where the string that `text` is inside ends, after `close`.
fn string_end(text: &str, close: &str, has_escapes: bool) -> Option<usize> {
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        if c == '\\' && has_escapes {
            chars.next();
        } else if text[at..].starts_with(close) {
            return Some(at + close.len());
        }
    }
    None
}

fn here_document(line: &str) -> Option<&str> {
    let rest = line.split_once("<<")?.1.trim_start_matches(['<', '-', '~', ' ', '\'', '"', '\\']);
    let tag = &rest[..rest.find(|c| !is_word(c)).unwrap_or(rest.len())];
    let is_tag = tag.len() > 1 && tag.bytes().all(|it| it.is_ascii_uppercase() || it == b'_');
    is_tag.then_some(tag)
}
