//! Figures and names as people read them.

use harness_core::Cost;

pub(super) const NAME_CHARS: usize = 100;
pub(super) const PROMPT_CHARS: usize = 200;

/// Session text as one short line that cannot steer a terminal or reorder what is around it.
pub(crate) fn label(text: &str, limit: usize) -> String {
    let mut chars = text.trim().chars().map(|c| match c {
        _ if c.is_whitespace() => ' ',
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => char::REPLACEMENT_CHARACTER,
        _ if c.is_control() => char::REPLACEMENT_CHARACTER,
        _ => c,
    });
    let mut line: String = chars.by_ref().take(limit).collect();
    line.extend(chars.next().map(|_| '…'));
    line
}

pub(crate) fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}

pub(crate) fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count as u64), if count == 1 { one } else { many })
}

pub(crate) fn money(cost: Option<Cost>) -> String {
    match cost {
        Some(cost) if (1..50_000).contains(&cost.as_nano_usd()) => format!("${:.6}", cost.as_usd()),
        Some(cost) => cost.to_string(),
        None => "unknown".into(),
    }
}

/// Rounded down, so that 100% means all.
pub(super) fn percent(share: f64) -> String {
    format!("{}%", (share * 100.0 + 1e-9).floor())
}

pub(super) fn duration(seconds: u64) -> String {
    match seconds {
        0..120 => format!("{seconds} s"),
        120..7200 => format!("{} min", seconds / 60),
        _ => format!("{} h", seconds / 3600),
    }
}
