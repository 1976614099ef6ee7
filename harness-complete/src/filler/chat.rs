//! Asks a chat model for the middle, and takes the code out of whatever it says.

use harness_core::model::{Effort, ModelError, Request, Settings, StopReason};
use harness_core::{Message, Model, Spend};

use super::Answer;
use crate::Prompt;
use crate::markers::Markers;
use crate::text::normalized;

const HOLE: &str = "<|HOLE|>";
const OPEN: &str = "<completion>";
const CLOSE: &str = "</completion>";
const SYSTEM: &str = "You complete code in an editor. The last file has <|HOLE|> where the cursor \
is. Any files before it are excerpts, for reference. Reply with exactly the text that belongs in \
place of <|HOLE|>, between <completion> and </completion>. Keep the file's indentation. Do not \
repeat the text before or after the hole, and do not explain. If nothing belongs there, reply \
<completion></completion>.";

pub(super) async fn fill(
    model: &impl Model,
    prompt: &Prompt,
    max_output_tokens: u64,
) -> Result<Answer, ModelError> {
    let markers = Markers::new([HOLE, OPEN, CLOSE, "<file path=", "</file>"]);
    let Prompt { path, prefix, suffix, snippets, .. } = markers.escape(prompt);
    let file = |path: &str, text: &str| format!("<file path={path:?}>\n{text}</file>\n");
    let mut text: String = snippets.iter().map(|it| file(&it.path, &it.text)).collect();
    text += &file(&path, &format!("{prefix}{HOLE}{suffix}"));
    let settings =
        Settings::default().with_max_output_tokens(max_output_tokens).with_temperature(0.0);
    let request = Request::new([Message::user(text)]).with_system(SYSTEM);
    let reply = model.respond(request.with_settings(settings.with_effort(Effort::Off))).await?;

    let mut spend = Spend::new(reply.usage.unwrap_or_default(), reply.price.or(model.info().price));
    spend.cost = reply.cost.or(spend.cost.filter(|_| reply.usage.is_some()));
    let reply_text =
        if reply.stop == StopReason::Refusal { String::new() } else { reply.message.text() };
    let reply_text = normalized(&reply_text);
    let code = markers.unescape(&code_in(&reply_text).replace(HOLE, ""));
    Ok(Answer {
        text: without_echo(&code, &prompt.prefix).into(),
        is_cut: reply.stop == StopReason::MaxTokens && !reply_text.contains(CLOSE),
        spend,
    })
}

/// What is in the tags that were asked for, or in a fence, or else all of it.
fn code_in(reply_text: &str) -> &str {
    let reply_text = reply_text
        .rsplit_once("</think>")
        .map_or(reply_text, |(_, rest)| rest.trim_start_matches('\n'));
    let tagged = reply_text.split_once(OPEN).map(|(_, rest)| rest);
    let text = tagged.unwrap_or(reply_text).split(CLOSE).next().unwrap_or_default();
    let fence = match tagged {
        Some(_) => text.trim_start().strip_prefix("```"),
        None => text.strip_prefix("```").or(text.split_once("\n```").map(|(_, rest)| rest)),
    };
    match fence.and_then(|it| it.split_once('\n')) {
        Some((_, code)) => code.split("\n```").next().unwrap_or_default().trim_end_matches("```"),
        None => text,
    }
}

/// Chat models like to start at the start of the line, or some lines above.
fn without_echo<'a>(code: &'a str, prefix: &str) -> &'a str {
    let starts = prefix.match_indices('\n').map(|(at, _)| at + 1);
    let echoes = [0].into_iter().chain(starts).map(|at| prefix[at..].trim_start());
    let line = prefix.rsplit('\n').next().unwrap_or_default();
    // A line such as `}` above the cursor may rightly come again.
    let mut echoes = echoes.filter(|echo| echo.contains(char::is_alphanumeric));
    match echoes.find_map(|echo| code.trim_start().strip_prefix(echo)) {
        Some(rest) => rest,
        None if line.trim().is_empty() => {
            let code = code.trim_start_matches('\n');
            code.strip_prefix(line).unwrap_or(code)
        }
        // One that puts its tags on lines of their own means no line break by that.
        None if line.ends_with([' ', '.']) => code.trim_start(),
        None => code,
    }
}
