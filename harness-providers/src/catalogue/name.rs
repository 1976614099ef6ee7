//! The ways in which vendors, clouds and resellers write one model's name.

/// Where a cloud's path to a model ends: in Google's resource names, and in Amazon's ARNs.
const CLOUD_PATHS: &[&str] = &["models/", "inference-profile/", "foundation-model/"];

/// A name as it was given, then plainer and plainer.
pub(super) struct Spellings<'a> {
    all: Vec<&'a str>,
    pub(super) is_of_a_cloud: bool,
    /// Bedrock's `us` or `global`.
    pub(super) region: Option<&'a str>,
}

impl<'a> Spellings<'a> {
    pub(super) fn of(model: &'a str) -> Self {
        let in_path = CLOUD_PATHS.iter().find_map(|path| Some(model.rsplit_once(path)?.1));
        let id = in_path.unwrap_or(model);
        let on_bedrock = on_bedrock(id);
        let unprefixed = on_bedrock.map_or(id, |(_, name)| name);
        let untagged = without_tag(unprefixed);
        // Elsewhere, `-v3` is part of the name.
        let unversioned = if on_bedrock.is_some() { without_version(untagged) } else { untagged };
        let mut all = vec![model, id, untagged, unversioned, without_date(unversioned)];
        all.dedup();
        Self {
            all,
            is_of_a_cloud: in_path.is_some() || on_bedrock.is_some(),
            region: on_bedrock.and_then(|(region, _)| region),
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &'a str> {
        self.all.iter().copied()
    }
}

/// Whether the last parts of two names agree. OpenRouter writes `5.5` where Anthropic writes `5-5`.
pub(super) fn is_same_model(one: &str, other: &str) -> bool {
    fn backwards(name: &str) -> impl Iterator<Item = u8> {
        let last_part = name.bytes().rev().take_while(|&byte| byte != b'/');
        last_part.map(|byte| if byte == b'.' { b'-' } else { byte.to_ascii_lowercase() })
    }
    backwards(one).eq(backwards(other))
}

/// The region and the name in `us.anthropic.claude-…` or `anthropic.claude-…`.
fn on_bedrock(id: &str) -> Option<(Option<&str>, &str)> {
    fn split_word(id: &str) -> Option<(&str, &str)> {
        let is_word = |word: &str| word.bytes().all(|b| b.is_ascii_lowercase() || b == b'-');
        id.split_once('.')
            .filter(|(word, rest)| is_word(word) && rest.starts_with(char::is_alphabetic))
    }
    let (first, rest) = split_word(id)?;
    Some(split_word(rest).map_or((None, rest), |(_, name)| (Some(first), name)))
}

/// Drops Vertex's `@20261001`, Bedrock's `:0`, OpenRouter's `:nitro`, and a fine-tune's owner.
fn without_tag(name: &str) -> &str {
    let start = if name.starts_with("ft:") { "ft:".len() } else { 0 };
    name[start..].find(['@', ':']).map_or(name, |at| &name[..start + at])
}

/// Drops Bedrock's `-v1` or `-1`, where that cannot be a part of the model's own number.
fn without_version(name: &str) -> &str {
    let is_number = |text: &str| text.parse::<u8>().is_ok();
    match name.rsplit_once('-') {
        Some((start, end)) if end.strip_prefix('v').is_some_and(is_number) => start,
        Some((start, "1")) if start.starts_with("gpt-oss") => start,
        _ => name,
    }
}

/// Drops an ending such as `-20261001` or `-2026-10-01`.
fn without_date(name: &str) -> &str {
    let strip = |pattern: &str| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(pattern.len())?)?;
        (end.replace(|c: char| c.is_ascii_digit(), "0") == pattern).then_some(start)
    };
    strip("-00000000").or_else(|| strip("-0000-00-00")).unwrap_or(name)
}
