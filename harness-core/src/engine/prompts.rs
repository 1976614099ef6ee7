//! How the user's words get past the `prompt` hooks and into the conversation.

use super::{End, Scope, Step};
use crate::agent::handoff::HANDOFF_COUNT;
use crate::hook::Prompt;
use crate::message::Role;
use crate::session::{Entry, Journal};
use crate::{Message, Refusal};

/// What the hooks leave of something, or the end of a run that cannot do without it.
type Screened<T> = Result<T, End>;

/// The step that takes a steering message or a follow-up into the conversation.
pub(super) async fn steer(scope: &Scope, journal: &mut Journal, message: Message) -> Step {
    match screen(scope, message, false).await? {
        Ok(message) => journal.append([Entry::Message { message }]).await?,
        Err(denial) => scope.run.warn(denial.reason),
    }
    Ok(())
}

pub(super) async fn screen(
    scope: &Scope,
    message: Message,
    is_history: bool,
) -> Step<Screened<Message>> {
    let mut prompt = Prompt { run: scope.run.clone(), message, denial: None, is_history };
    let mut denier = None;
    for hook in &scope.setup.hooks {
        scope.try_hook(&**hook, &mut prompt).await??;
        denier = denier.or(prompt.denial.as_ref().map(|_| hook.name()));
    }
    let what = if is_history { "a message of the history" } else { "the prompt" };
    Ok(match prompt.denial.zip(denier) {
        Some((reason, hook)) => {
            let words = format!("a hook refused {what}: {reason}");
            Err(End::halted(words, Some(Refusal::Prompt { hook: hook.into(), reason })))
        }
        None if prompt.message.is_prompt() => {
            scope.run.session().remove_state(HANDOFF_COUNT);
            Ok(prompt.message)
        }
        None => Err(End::halted(format!("a hook left {what} empty"), None)),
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
