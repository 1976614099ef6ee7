//! Waits that a server names in words.

use std::time::Duration;

/// What comes just before the wait.
const LEADS: &[&str] = &[
    "again in",
    "again after",
    "retry in",
    "retry after",
    "retry-after",
    "retry_after",
    "retry_after_seconds",
    "retryafter",
    "reset in",
    "resets in",
    "reset after",
    "available in",
    "wait",
    "wait for",
];
const HEDGES: &[&str] = &["about", "around", "approximately", "at least", "~"];

/// The first wait in a text such as "try again in 1m21.6s" or "retry after 6 seconds".
pub(crate) fn stated_wait(text: &str) -> Option<Duration> {
    let text = text.to_lowercase();
    let found = LEADS.iter().flat_map(|lead| text.match_indices(lead));
    let waits = found.filter_map(|(at, lead)| {
        let rest = text[at + lead.len()..].trim_start_matches([' ', ':', '=', '"', '\\']);
        let rest = HEDGES.iter().find_map(|hedge| rest.strip_prefix(hedge)).unwrap_or(rest);
        // As in the header, the number in a field is in seconds.
        Some((at, duration(rest, lead.starts_with("retry") && !lead.contains(' '))?))
    });
    waits.min().map(|(_, wait)| wait)
}

/// The sum of the numbers with units that `text` starts with.
fn duration(mut text: &str, may_lack_unit: bool) -> Option<Duration> {
    let mut total = None;
    loop {
        let (number, rest) = split_while(text.trim_start(), |c| c.is_ascii_digit() || c == '.');
        let Ok(number) = number.parse::<f64>() else { break };
        let (unit, rest) = split_while(rest.trim_start(), |c| c.is_ascii_alphabetic());
        let seconds = match unit {
            "ms" | "msec" | "millisecond" | "milliseconds" => 0.001,
            "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
            "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
            "h" | "hr" | "hrs" | "hour" | "hours" => 3600.0,
            "d" | "day" | "days" => 86_400.0,
            "" if may_lack_unit && total.is_none() && !rest.starts_with(['-', ':']) => 1.0,
            _ => break,
        };
        *total.get_or_insert(0.0) += number * seconds;
        text = rest.strip_prefix(" and ").unwrap_or(rest);
    }
    total.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}
