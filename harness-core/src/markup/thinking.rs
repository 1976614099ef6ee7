//! The markup of thinking, and of gpt-oss's channels, in which its every message comes.

use super::lookahead::{Decided, Lookahead, MissingText};

/// What ends thinking, and whether it also opens what follows.
pub(super) type Closers = &'static [(&'static str, bool)];

/// Qwen, DeepSeek and GLM; Mistral; Kimi; Seed; Gemma.
const TAGS: &[(&str, Closers)] = &[
    ("<think>", &[("</think>", false)]),
    ("[THINK]", &[("[/THINK]", false)]),
    ("◁think▷", &[("◁/think▷", false)]),
    ("<seed:think>", &[("</seed:think>", false)]),
    ("<|channel>thought", &[("<channel|>", false)]),
];
const CHANNEL_ENDS: Closers = &[("<|end|>", false), ("<|start|>", true), ("<|channel|>", true)];
/// The same, from a server that drops special tokens.
const BARE_CHANNEL_ENDS: Closers = &[
    ("assistantfinal", false),
    ("assistantcommentary to=", true),
    ("assistantanalysis to=", true),
];
const LONGEST_HEADER: usize = 256;

/// These come alone when the prompt's template has written the opening tag.
pub(super) const LONE_CLOSERS: &[&str] = &["</think>", "[/THINK]", "</seed:think>"];

pub(super) const ENDS_OF_TURN: &[&str] = &[
    "<|return|>",
    "<|end|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|endoftext|>",
    "<|user|>",
    "<|observation|>",
    "<｜end▁of▁sentence｜>",
];

/// What markup at the start of a message opens.
pub(super) enum Opened {
    Thinking(Closers),
    Text,
    Call,
}

/// What the markup that `ahead` starts with opens, if any, and the text after it.
pub(super) fn opening(ahead: Lookahead<'_>) -> Decided<Option<(Opened, Lookahead<'_>)>> {
    for &(tag, closers) in TAGS {
        let Some(inside) = ahead.after_any(&[tag])? else { continue };
        // "<think> tags hold…" is a sentence about the tag, unless the tag is closed.
        if inside.starts_with(" ")? && inside.skip(1).next_char()?.is_some_and(char::is_lowercase) {
            let thought = inside.all()?.split_once(closers[0].0).map(|(thought, _)| thought.trim());
            if matches!(thought, None | Some("and" | "or" | "to")) {
                return Ok(None);
            }
        }
        return Ok(Some((Opened::Thinking(closers), inside)));
    }
    if let Some(inside) = ahead.after_any(&["analysis"])?
        && inside.next_char()?.is_some_and(char::is_uppercase)
    {
        let all = inside.all()?;
        let is_closed = BARE_CHANNEL_ENDS.iter().any(|(closer, _)| all.contains(closer));
        return Ok(is_closed.then_some((Opened::Thinking(BARE_CHANNEL_ENDS), inside)));
    }
    channel(ahead)
}

/// The same for a header such as `<|start|>assistant<|channel|>final<|message|>`.
pub(super) fn channel(ahead: Lookahead<'_>) -> Decided<Option<(Opened, Lookahead<'_>)>> {
    const END: &str = "<|message|>";
    if ahead.after_any(&["<|start|>assistant", "<|channel|>"])?.is_none() {
        return Ok(None);
    }
    let near = &ahead.text[..ahead.text.floor_char_boundary(LONGEST_HEADER)];
    let Some((header, _)) = near.split_once(END) else {
        let may_come = !ahead.is_all && ahead.text.len() < LONGEST_HEADER;
        return if may_come { Err(MissingText::More) } else { Ok(None) };
    };
    let opened = match header {
        _ if header.contains(" to=") => Opened::Call,
        _ if header.contains(' ') && !header.contains("<|constrain|>") => return Ok(None),
        _ if header.contains("analysis") => Opened::Thinking(CHANNEL_ENDS),
        _ => Opened::Text,
    };
    Ok(Some((opened, ahead.skip(header.len() + END.len()))))
}
