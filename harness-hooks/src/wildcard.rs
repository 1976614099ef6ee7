//! Text with wildcards. They are control characters, so that `*` and `?` can stand for themselves.

/// Any run of characters.
pub(crate) const ANY: char = '\0';
/// Any one character.
pub(crate) const ONE: char = '\u{1}';

/// Whether `pattern` matches all of `text`.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let (mut pattern, mut text) = (pattern.chars(), text.chars());
    let mut retry = None;
    loop {
        let wanted = pattern.next();
        if wanted == Some(ANY) {
            if pattern.as_str().is_empty() {
                return true;
            }
            retry = Some((pattern.clone(), text.clone()));
            continue;
        }
        match (wanted, text.next(), &mut retry) {
            (None, None, _) => return true,
            (Some(wanted), Some(found), _) if wanted == found || wanted == ONE => {}
            (_, Some(_), Some((after_any, rest))) => {
                rest.next();
                (pattern, text) = (after_any.clone(), rest.clone());
            }
            _ => return false,
        }
    }
}

/// What stands before the first wildcard and after the last, if there is one.
pub(crate) fn ends(pattern: &str) -> Option<(&str, &str)> {
    let (first, last) = (pattern.find([ANY, ONE])?, pattern.rfind([ANY, ONE])?);
    Some((&pattern[..first], &pattern[last + 1..]))
}

/// A pattern in which `*` is [`ANY`].
pub(crate) fn from_stars(text: &str) -> String {
    text.replace('*', "\0")
}

/// The pattern with `*` and `?` for its wildcards.
pub(crate) fn spelled(pattern: &str) -> String {
    pattern.replace(ANY, "*").replace(ONE, "?")
}
