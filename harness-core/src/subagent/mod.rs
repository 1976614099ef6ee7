//! A run that a call starts: it has a context of its own, and its parent's limits on what it may
//! do.
//!
//! A subagent is an ordinary run with its own session, so it pauses and resumes as any other does.
//! Its parent gets only its last reply, which keeps the parent's context small but hides the rest
//! of what it saw. `inherit` passes on the parent's rules, and `tool` makes a tool of any loop.

mod inherit;
mod tool;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use futures::FutureExt;
use futures::future::{Either, select};
use xxhash_rust::xxh3::xxh3_128;

use crate::agent::Setup;
use crate::message::Role;
use crate::session::{Answer, PendingCall};
use crate::text::describe;
use crate::tool::wait_clock::WaitClock;
use crate::{
    BuildError, EventKind, Failure, Message, Outcome, Run, RunContext, RunError, SessionId, Status,
    Task, ToolContext, ToolError,
};

/// Where a subagent's run stands among those that started it; see
/// [`RunContext::subagent`](crate::RunContext::subagent).
#[derive(Clone, Debug)]
pub struct Lineage {
    name: String,
    parent: SessionId,
    depth: u32,
    pub(crate) starter: RunContext,
    /// The clock of the call that runs it.
    pub(crate) wait_clock: Arc<WaitClock>,
}

impl Lineage {
    /// The subagent's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The session of the run that started it.
    pub fn parent(&self) -> &SessionId {
        &self.parent
    }

    /// 1 if the outermost run started it, 2 if one of that run's subagents did, and so on.
    pub fn depth(&self) -> u32 {
        self.depth
    }
}

impl RunContext {
    /// This run or, for a subagent, the one that is nobody's subagent and led to it.
    pub fn outermost(&self) -> &Self {
        self.subagent().map_or(self, |lineage| lineage.starter.outermost())
    }
}

/// What a subagent's call was told while its parent was paused.
#[derive(Clone)]
pub(crate) struct RelayedAnswer {
    /// The call as the subagent's own log has it.
    pub(crate) call: PendingCall,
    pub(crate) answer: Answer,
}

impl ToolContext {
    /// Runs `task` as a subagent called `name`, and gives its outcome once it is done. A tool that
    /// calls this declares [`Effects::delegates`](crate::Effects::delegates).
    ///
    /// The subagent is this loop with an empty history and no checks, and `task` can give it other
    /// tools, instructions, limits or another model. It shares this run's policy, hooks, approver,
    /// budgets, values and cancellation.
    ///
    /// Pass an error on with `?`. If the subagent ended undone, that tells the model why and what
    /// it had done. If it paused, that pauses this run: the tool is then called again on resume,
    /// and each of its subagents, taken in the same order, goes on from its own log.
    ///
    /// ```
    /// use harness_core::{Effects, Task, ToolContext, tool_fn};
    ///
    /// #[derive(serde::Deserialize, schemars::JsonSchema)]
    /// struct Question { question: String }
    ///
    /// let research = async |Question { question }, context: ToolContext| {
    ///     let task = Task::new(question).retain_tools(|name| name == "search").max_turns(10);
    ///     Ok(context.run_subagent("researcher", task).await?.text().into())
    /// };
    /// let tool = tool_fn("research", "Looks into a question.", research)
    ///     .with_effects(|_| Effects::none().delegates());
    /// ```
    pub async fn run_subagent(&self, name: &str, task: Task) -> Result<Outcome, ToolError> {
        let blank = self.setup()?.blank_for_subagent(self);
        self.delegate(Arc::new(blank), name, task).await
    }

    async fn delegate(
        &self,
        own: Arc<Setup>,
        name: &str,
        task: Task,
    ) -> Result<Outcome, ToolError> {
        let mut run = Run::new(own, self.child_task(name, task)?);
        let (handle, mut cancelled) = (run.handle(), self.cancelled().boxed());
        loop {
            let event = match select(futures::StreamExt::next(&mut run), &mut cancelled).await {
                Either::Left((Some(event), _)) => event,
                Either::Left((None, _)) => break,
                Either::Right(_) => {
                    handle.cancel();
                    cancelled = std::future::pending().boxed();
                    continue;
                }
            };
            let (call, agent) = (self.call_id().to_owned(), name.to_owned());
            self.emit(|| EventKind::Subagent {
                call_id: call,
                name: agent,
                event: Box::new(event),
            });
            self.events().drained().await;
        }
        self.report(name, run.await)
    }

    /// Makes `task` this call's child, if the limits leave room for one.
    fn child_task(&self, name: &str, mut task: Task) -> Result<Task, ToolError> {
        let parent = self.setup()?.clone();
        let depth = self.subagent().map_or(0, Lineage::depth) + 1;
        if depth > parent.limits.subagent_depth {
            let most = parent.limits.subagent_depth;
            return Err(format!("Subagents nest at most {most} deep. Do this yourself.").into());
        }
        let (started, most) = (self.subagents_started(), parent.limits.subagents);
        let one_more = |count| (count < most).then_some(count + 1);
        if started.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).is_err() {
            return Err(format!("A run may start {most} subagents. Do this yourself.").into());
        }

        // A call that runs again, after a pause or a crash, finds its subagent where it left it.
        let key = format!("{}:{}", self.idempotency_key(), self.next_subagent());
        task.session = None;
        if self.session().is_stored() {
            task = task.session(format!("agent-{:032x}", xxh3_128(key.as_bytes())));
        }
        task.owner.clone_from(&self.session().info().owner);
        task.relayed = self.relayed().cloned();
        let lineage = Lineage {
            name: name.into(),
            parent: self.session().id().clone(),
            depth,
            starter: (**self).clone(),
            wait_clock: self.wait_clock().clone(),
        };
        let run = (**self).clone();
        Ok(task
            .label("subagent", name)
            .label("call", self.call_id())
            .inherit_values(self)
            .with(move |setup| setup.inherit(&parent, &run, lineage)))
    }

    fn report(&self, name: &str, ended: Result<Outcome, RunError>) -> Result<Outcome, ToolError> {
        let error = match ended {
            Ok(outcome) => {
                let Some(call) = outcome.pending().first() else {
                    return Ok(outcome);
                };
                let id = format!("{}/{}", self.call_id(), call.id);
                let subagent = call.subagent.clone().or(Some(name.into()));
                return Err(ToolError::paused(PendingCall { id, subagent, ..call.clone() }));
            }
            Err(error) => error,
        };
        if let Some(Failure::Setup(missing @ BuildError::MissingValue(_))) = error.failure() {
            return Err(missing.clone().into());
        }
        // The hook that halted it guards this run as well.
        if error.status() == Status::Halted {
            self.halt_for(error.outcome().reason().into(), error.outcome().refusal().cloned());
        }
        let work = work_so_far(error.outcome().messages());
        Err(format!("The subagent {name} did not finish: {}\n{work}", describe(&error)).into())
    }
}

/// What a subagent said and did, for a parent that must go on without its report.
fn work_so_far(messages: &[Message]) -> String {
    const CALLS: usize = 30;
    let replies = || messages.iter().filter(|message| message.role() == Role::Assistant);
    let texts = replies().map(Message::text).filter(|text| !text.trim().is_empty());
    let mut lines: Vec<_> = texts.map(|text| format!("It said: {text}")).collect();
    let calls: Vec<_> = replies().flat_map(Message::calls).collect();
    for call in &calls[calls.len().saturating_sub(CALLS)..] {
        let result = messages.iter().filter_map(Message::result).rfind(|found| found.id == call.id);
        let result = result.map(|result| result.text()).unwrap_or_default();
        lines.push(format!(
            "It called {} {:.200} and got: {result:.300}",
            call.name, call.arguments
        ));
    }
    if lines.is_empty() { "It had done nothing yet.".into() } else { lines.join("\n") }
}
