//! As much of Markdown as tells prose from code.

const MAX_PATH_BYTES: usize = 1024;
const DOCUMENTS: [&str; 9] = ["md", "mdc", "mdx", "txt", "rst", "json", "yaml", "yml", "toml"];
const CODE: [&str; 12] =
    ["ts", "tsx", "js", "jsx", "py", "rs", "go", "java", "rb", "sh", "sql", "prisma"];

/// Follows fenced code, line by line.
#[derive(Default)]
pub(crate) struct Fences(Option<(char, usize)>);

impl Fences {
    /// Whether `line`, the next one, is in a fence or is one of its ends.
    pub(crate) fn is_code(&mut self, line: &str) -> bool {
        let line = line.trim();
        let mark = line.chars().next().filter(|mark| "`~".contains(*mark));
        let fence = mark.map(|mark| (mark, line.len() - line.trim_start_matches(mark).len()));
        match (self.0, fence.filter(|(_, length)| *length >= 3)) {
            (None, Some((mark, length))) if !line[length..].contains('`') => {
                self.0 = Some((mark, length));
            }
            (None, _) => return false,
            (Some(open), Some((mark, length))) if mark == open.0 && length >= open.1 => {
                self.0 = self.0.filter(|_| length < line.len());
            }
            (Some(_), _) => {}
        }
        true
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.is_some()
    }
}

/// What follows each `@` that starts a word outside code and comments, without the sentence's punctuation.
pub fn mentions(text: &str) -> Vec<String> {
    let mut fences = Fences::default();
    let prose = text.lines().filter(|line| !fences.is_code(line)).flat_map(outside_spans);
    let (mut found, mut is_in_comment) = (Vec::new(), false);
    for mut rest in prose {
        loop {
            let split = rest.split_once(if is_in_comment { "-->" } else { "<!--" });
            if !is_in_comment {
                found.extend(mentions_in(split.map_or(rest, |(before, _)| before)));
            }
            let Some((_, after)) = split else { break };
            (rest, is_in_comment) = (after, !is_in_comment);
        }
    }
    found
}

fn outside_spans(mut line: &str) -> Vec<&str> {
    let mut prose = Vec::new();
    while let Some(start) = line.find('`') {
        let rest = line[start..].trim_start_matches('`');
        let ticks = &line[start..line.len() - rest.len()];
        prose.push(&line[..start]);
        line = rest.split_once(ticks).map_or(rest, |(_, after)| after);
    }
    prose.push(line);
    prose
}

fn mentions_in(prose: &str) -> impl Iterator<Item = String> {
    let starts_word = move |at: &usize| {
        !prose[..*at].ends_with(|c: char| c.is_ascii_alphanumeric() || "\\/.-@".contains(c))
    };
    prose.match_indices('@').map(|(at, _)| at).filter(starts_word).filter_map(move |at| {
        let mut previous = '@';
        let ends = |c: char| {
            let is_escaped = std::mem::replace(&mut previous, c) == '\\';
            (c.is_whitespace() && !is_escaped) || "，。；：、（）！？".contains(c)
        };
        let after = &prose[at + 1..];
        let word = after[..after.floor_char_boundary(MAX_PATH_BYTES)].split(ends).next()?;
        let word = ["#", "](", ",@"].iter().try_fold(word, |word, end| word.split(end).next())?;
        let word = up_to_extension(word).trim_end_matches(|c| ".,;:!?)]}>*\"'|".contains(c));
        (!word.is_empty()).then(|| word.replace("\\ ", " "))
    })
}

/// Chinese, a dash or an `'s` may follow a file's name with no space.
fn up_to_extension(word: &str) -> &str {
    let end = word.match_indices('.').find_map(|(dot, _)| {
        let rest = word[dot + 1..].trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let end = word.len() - rest.len();
        let is_last = &word[dot..end] == ".md" || end > dot + 1 && !rest.contains(['.', '/']);
        (is_last && rest.starts_with(|c: char| !c.is_ascii() || c == '\'')).then_some(end)
    });
    &word[..end.unwrap_or(word.len())]
}

/// What a mention is, by its looks. It tells a missing file from `@app.route`.
#[derive(PartialEq)]
pub enum Mention {
    /// A document, or a relative path.
    File,
    /// A source file, or a package with such a name.
    Code,
    /// Anything else.
    Other,
}

impl Mention {
    /// What this one is.
    pub fn of(mention: &str) -> Self {
        let extension = mention.rsplit_once('.').map(|(_, end)| end.to_ascii_lowercase());
        let has = |known: &[&str]| extension.as_deref().is_some_and(|own| known.contains(&own));
        let is_relative = ["./", "../", "~/"].iter().any(|start| mention.starts_with(start));
        let is_pattern = mention.contains(['*', '<', '{', '$'])
            || mention.starts_with('/') && !mention.ends_with(".md");
        if is_pattern {
            Self::Other
        } else if is_relative || has(&DOCUMENTS) {
            Self::File
        } else if has(&CODE) {
            Self::Code
        } else {
            Self::Other
        }
    }
}

/// `text` on one line of at most `limit` characters.
pub(crate) fn one_line(text: &str, limit: usize) -> String {
    let line = text.split_whitespace().take(limit).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", line[..end].trim_end()),
        None => line,
    }
}

/// A list item's text.
pub(crate) fn without_list_marker(line: &str) -> &str {
    let after_number = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let markers: &[&str] =
        if after_number == line { &["- ", "* ", "+ "] } else { &[". ", ") ", "、"] };
    markers.iter().find_map(|marker| after_number.strip_prefix(marker)).unwrap_or(line)
}
