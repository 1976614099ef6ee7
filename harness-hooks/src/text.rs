//! Small helpers for text: lists of words, and shortening for messages.

/// Whether `name` is one of `names`, which spaces separate.
pub(crate) fn list_has(names: &str, name: &str) -> bool {
    !name.is_empty() && names.split(' ').any(|listed| listed == name)
}

/// `text` in quotes for a message, cut if it is long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(200) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The start of a name or a line, on one line, for a message.
pub(crate) fn one_line(text: &str) -> String {
    let escaped =
        |c: char| if c.is_control() { c.escape_default().collect() } else { String::from(c) };
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(200).map(escaped).collect();
    if characters.next().is_some() { start + "..." } else { start }
}

/// The first few of `items`, and how many more there are.
pub(crate) fn some_of(items: &[String], separator: &str) -> String {
    const MAX_SHOWN: usize = 10;
    match items.split_at_checked(MAX_SHOWN) {
        Some((first, rest)) if !rest.is_empty() => {
            format!("{}{separator}and {} more", first.join(separator), rest.len())
        }
        _ => items.join(separator),
    }
}
