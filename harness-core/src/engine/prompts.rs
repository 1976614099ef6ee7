//! How the user's words get past the `prompt` hooks and into the conversation.

use super::{Scope, Step};
use crate::Message;
use crate::hook::Prompt;
use crate::message::Role;
use crate::session::{Entry, Journal};

/// What the hooks leave of something, or why it may not be sent.
type Screened<T> = Result<T, String>;

/// The step that takes a steering message or a follow-up into the conversation.
pub(super) async fn steer(scope: &Scope, journal: &mut Journal, message: Message) -> Step {
    match screen(scope, message, false).await? {
        Ok(message) => journal.append([Entry::Message { message }]).await?,
        Err(denial) => scope.run.warn(denial),
    }
    Ok(())
}

pub(super) async fn screen(
    scope: &Scope,
    message: Message,
    is_history: bool,
) -> Step<Screened<Message>> {
    let mut prompt = Prompt { run: scope.run.clone(), message, denial: None, is_history };
    scope.hooks(&mut prompt).await?;
    let what = if is_history { "a message of the history" } else { "the prompt" };
    Ok(match prompt.denial {
        Some(reason) => Err(format!("a hook refused {what}: {reason}")),
        None if prompt.message.is_prompt() => Ok(prompt.message),
        None => Err(format!("a hook left {what} empty")),
    })
}

/// Notes are screened too: the model reads them in the user's role, and anyone can mark one.
pub(super) async fn screen_history(
    scope: &Scope,
    mut history: Vec<Message>,
) -> Step<Screened<Vec<Message>>> {
    for message in history.iter_mut().filter(|message| message.role() == Role::User) {
        match screen(scope, message.clone(), true).await? {
            Ok(screened) => *message = screened,
            Err(denial) => return Ok(Err(denial)),
        }
    }
    Ok(Ok(history))
}
