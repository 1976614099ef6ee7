//! Quotes text for the place in a shell command where it is put.

pub(super) fn is_plain(word: &str) -> bool {
    !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:,+@%".contains(c))
}

pub(super) fn quoted(word: &str) -> String {
    if is_plain(word) { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// `text` for a place inside `quote`s, which are closed before it and opened again after.
pub(super) fn requoted(text: &str, quote: char) -> String {
    if is_plain(text) { text.into() } else { format!("{quote}{}{quote}", quoted(text)) }
}

pub(super) enum Place {
    Bare,
    Quoted(char),
    Comment,
    /// After the start of something with its own rules for quotes, such as a here-document.
    Unknown,
}

/// Where text that follows `start`, the first part of a command line, would be.
pub(super) fn place_after(start: &str) -> Place {
    let (mut open, mut chars, mut previous) = (Vec::new(), start.char_indices(), ' ');
    while let Some((at, c)) = chars.next() {
        let starts = |marks: &[&str]| marks.iter().any(|mark| start[at..].starts_with(mark));
        match (open.last(), c) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') | (Some('#'), '\n') => {
                _ = open.pop()
            }
            (Some('\'' | '#'), _) => {}
            (_, '\\') if chars.next().is_none() => return Place::Unknown,
            (_, '\\') => {}
            _ if starts(&["`", "$((", "$["]) || starts(&["${"]) && !start[at..].contains('}') => {
                return Place::Unknown;
            }
            (Some('"'), '$') if starts(&["$("]) => open.extend(chars.next().map(|(_, c)| c)),
            (Some('"'), _) => {}
            _ if starts(&["<<<"]) => _ = chars.nth(1),
            _ if starts(&["<<", "$'", "(("]) => return Place::Unknown,
            (_, '#') if previous.is_whitespace() || ";&|(".contains(previous) => open.push(c),
            (_, '\'' | '"' | '(') => open.push(c),
            _ => {}
        }
        previous = c;
    }
    match open.pop() {
        Some('#') => Place::Comment,
        Some(quote @ ('\'' | '"')) => Place::Quoted(quote),
        _ if previous == '$' => Place::Unknown,
        _ => Place::Bare,
    }
}
