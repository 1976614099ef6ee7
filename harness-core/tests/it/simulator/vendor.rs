//! A model's server that bills as it goes, refuses, breaks off, and makes calls of every kind.

use harness_core::model::ModelErrorKind::*;
use tokio::time::{Instant, sleep};

use super::world::{LEAK, RunId, SECRETS, World};
use crate::support::*;

const TOKENS_A_SECOND: u64 = 200;
const MOST_OUTPUT: u64 = 2_000;

#[derive(Clone)]
pub(super) struct Vendor {
    pub(super) world: World,
    /// The session that everything here works for.
    pub(super) session: String,
}

/// Bills the input and the output so far, however the request ends.
struct BillOnDrop<'a> {
    world: &'a World,
    run: RunId,
    requester: String,
    input: u64,
    output: u64,
    began: Instant,
}

impl Drop for BillOnDrop<'_> {
    fn drop(&mut self) {
        let written = self.began.elapsed().as_millis() as u64 * TOKENS_A_SECOND / 1_000;
        self.world.bill(&self.run, &self.requester, self.input + written.min(self.output));
    }
}

impl Vendor {
    fn count(&self, message: &Message) -> u64 {
        match self.world.bills_bytes && message.role() != Role::Assistant {
            true => message.text().len() as u64,
            false => message.estimated_tokens(),
        }
    }

    fn call(&self, reply: Reply) -> Reply {
        let world = &self.world;
        let kinds = ["read", "read", "read", "write", "write", "risky", "forbidden", "private"];
        let input = |kind| json!({"name": world.new_name(), "kind": kind});
        match world.pick(0..31) {
            0..3 => reply.and_call("delegate", input("subagent")),
            3 => reply.and_call("consult", input("request")),
            4 => reply.and_call("browser", input("external")),
            5 => reply.and_call("hidden", input("hidden")),
            6 => reply.and_call("work", "{"),
            7 | 8 => reply.and_call("transfer_to_specialist", "{}"),
            9 => reply.and_call("transfer_back", "{}"),
            10 => reply.and_call("special", input("special")),
            11 => reply.and_call("switch", "{}"),
            12 => reply.and_call("switched", input("write")),
            13 => reply.and_call("careful", input("careful")),
            _ => reply.and_call("work", input(kinds[world.pick(0..8) as usize])),
        }
    }

    fn reply(&self, request: &Request) -> Reply {
        let world = &self.world;
        match world.pick(0..40) {
            _ if world.is_calm() || request.tools().is_empty() => done(),
            0 => done().with_stop(StopReason::Refusal),
            1 => self.call(done()).with_stop(StopReason::MaxTokens),
            2 => Reply::new([]),
            3 => Reply::text(LEAK),
            4 | 5 => self.call(Reply::text(SECRETS[world.pick(0..3) as usize])),
            6 | 7 => Reply::text("[1, 2]"),
            8..12 => done(),
            _ => (0..world.pick(1..6)).fold(Reply::new([]), |reply, _| self.call(reply)),
        }
    }
}

#[async_trait]
impl Model for Vendor {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        let world = &self.world;
        let Some(first) = request.messages().first().filter(|first| first.role() == Role::User)
        else {
            world.violation("a request was sent that does not open with the user");
            return Err(ModelError::new(Other, "no prompt"));
        };
        if let Err(problem) = check_history(request.messages()) {
            world.violation(format!("a history was sent that providers refuse: {problem}"));
        }
        let mut replies = request.messages().iter().filter(|it| it.role() == Role::Assistant);
        if replies.any(|reply| reply.text().contains("secret")) {
            world.violation("a reply that a guardrail withheld was sent to the model");
        }
        let input = request.messages().iter().map(|message| self.count(message)).sum::<u64>() + 10;
        let roll = if world.is_calm() { u64::MAX } else { world.pick(0..40) };
        let refusal = match roll {
            _ if input > world.real_window => Some(ContextTooLong),
            0 => Some(RateLimit),
            1 => Some(BadRequest),
            _ => None,
        };
        if let Some(kind) = refusal {
            sleep(world.millis(300)).await;
            return Err(ModelError::new(kind, "turned away"));
        }
        let cap = request.settings().max_output_tokens.unwrap_or(MOST_OUTPUT);
        let mut reply = self.reply(&request);
        let mut output = reply.message.estimated_tokens();
        if output > cap {
            (reply, output) = (Reply::new([]).with_stop(StopReason::MaxTokens), cap);
        }
        // A tool's own request says which call it is.
        let call = first.text().strip_prefix("Well, ").map(str::to_owned);
        let requester = format!("{} {call:?}", request.run().session().id());
        let (run, began) = (world.run_of(&self.session), Instant::now());
        let _till = BillOnDrop { world, run, requester, input, output, began };
        request.emit(Delta::Thinking("hm"));
        request.emit(Delta::Text(&reply.message.text()));
        sleep(SECOND * output as u32 / TOKENS_A_SECOND as u32 + world.millis(1_000)).await;
        match roll {
            2 | 3 => Err(ModelError::new(BrokenStream, "the stream broke off")),
            _ => Ok(reply.with_usage(Usage::new(input, output))),
        }
    }

    fn info(&self) -> ModelInfo {
        let info = ModelInfo::new("vendor").with_context_window(self.world.window);
        info.with_max_output_tokens(MOST_OUTPUT)
    }
}

/// Tries three times, as the providers' own wrapper would.
#[derive(Clone)]
pub(super) struct Retrying(pub(super) Vendor);

#[async_trait]
impl Model for Retrying {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        for _ in 0..2 {
            match request.clone().send_to(&self.0).await {
                Err(error) if error.is_retryable() => request.emit(Delta::Retry(&error)),
                outcome => return outcome,
            }
            sleep(self.0.world.millis(3_000)).await;
        }
        request.send_to(&self.0).await
    }

    fn info(&self) -> ModelInfo {
        self.0.info()
    }

    fn delegates(&self) -> bool {
        true
    }
}
