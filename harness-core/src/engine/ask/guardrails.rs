//! Shows a reply to the `before_reply` hooks. One that they withhold leaves only its cost in the
//! log, so the model never sees it again either, and is told only the reason.

use super::NextRequest;
use super::receive::show_whole;
use crate::engine::{End, Scope, Step};
use crate::hook::{BeforeReply, Withheld};
use crate::model::Reply;
use crate::session::Entry;
use crate::text::shorten;
use crate::{EventKind, Message, Refusal, Spend};

/// A reply that the hooks let through.
pub(super) struct PassedReply {
    pub(super) reply: Reply,
    pub(super) is_changed: bool,
}

/// `None` if the model is to be asked again.
pub(super) async fn screen(
    turn: &mut NextRequest<'_>,
    reply: Reply,
    spend: Spend,
) -> Step<Option<PassedReply>> {
    let scope = turn.scope;
    let is_held = scope.setup.holds_text();
    let void_the_stream = |what: &str| {
        if !is_held {
            scope.run.emit(|| EventKind::Retry { reason: format!("a hook {what} the reply") });
        }
    };
    let mut event = BeforeReply::new(scope.run.clone(), reply);
    let (hook, verdict) = match ask_hooks(scope, &mut event).await {
        Ok(Some(withheld)) => withheld,
        Ok(None) => {
            let BeforeReply { reply, is_changed, .. } = event;
            if is_changed {
                void_the_stream("changed");
            }
            if is_changed || is_held {
                for query in &reply.searches {
                    scope.run.emit(|| EventKind::WebSearch { query: query.clone() });
                }
                show_whole(scope, &reply);
            }
            return Ok(Some(PassedReply { reply, is_changed }));
        }
        Err(end) => {
            void_the_stream("did not pass");
            scope.run.session().log_spend(spend);
            return Err(end);
        }
    };
    void_the_stream("withheld");
    let (limits, withheld) = (&scope.setup.limits, Entry::Withheld { spend });
    match verdict {
        Withheld::SentBack(reason) if turn.journal.progress().withheld < limits.send_backs => {
            let message = Message::note(format!(
                "Your last reply was withheld: nobody saw it, and none of its calls ran. {}",
                shorten(&reason, limits.feedback_chars)
            ));
            turn.journal.append([withheld, Entry::Message { message }]).await?;
            Ok(None)
        }
        Withheld::SentBack(reason) | Withheld::Refused(reason) => {
            turn.journal.append([withheld]).await?;
            Err(End::from(Refusal::Reply { hook, reason }))
        }
    }
}

/// Stops at the first hook that withholds the reply, and gives its name.
async fn ask_hooks(scope: &Scope, event: &mut BeforeReply) -> Step<Option<(String, Withheld)>> {
    for hook in &scope.setup.hooks {
        scope.call_hook(&**hook, event).await??;
        if let Some(verdict) = event.verdict.take() {
            return Ok(Some((hook.name().to_owned(), verdict)));
        }
    }
    Ok(None)
}
