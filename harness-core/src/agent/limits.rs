//! [`Limits`]: what a run may use, with the defaults.

use std::time::Duration;

use crate::Cost;

/// What a run may use. Start from the default and change what you need.
///
/// Turns, tokens and cost count over a whole run, across resumes. Time counts from each start.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// Requests to the model: 50.
    pub turns: u32,
    /// Input and output tokens, cached or not: no limit. It is held to as a
    /// [budget](crate::budget) of the run's own.
    pub total_tokens: Option<u64>,
    /// Money, held to in the same way: no limit.
    pub cost: Option<Cost>,
    /// The whole run: no limit.
    pub time: Option<Duration>,
    /// What a run that is cancelled or out of time has left, to log its end and for its `run_end`
    /// and `session_end` hooks: 3 s. Each of those waits gets at least a second.
    pub wind_down_time: Duration,
    /// One request with all its retries, or one compaction: an hour.
    pub model_time: Duration,
    /// One call, unless its tool [says otherwise](crate::Tool::timeout): 120 s.
    pub tool_time: Duration,
    /// One check: 600 s.
    pub check_time: Duration,
    /// One hook at one event, or one decision of the policy: 660 s.
    pub hook_time: Duration,
    /// One answer from the approver, or [from a person](crate::ToolContext::wait_for_person): an
    /// hour.
    pub approval_time: Duration,
    /// Calls that run at once: 16.
    pub parallel_calls: usize,
    /// Characters of a result that the model is shown: 30,000.
    pub result_chars: usize,
    /// Characters of a failing check's output that the model is shown: 8,000.
    pub feedback_chars: usize,
    /// Times that a model that has stopped is sent back to work, and replies in a row that a
    /// guardrail sends back: 8.
    pub send_backs: u32,
    /// Further tries after replies in a row that are empty, cut short, or have a call only as
    /// text: 2.
    pub bad_replies: u32,
    /// Turns in a row that only repeat recent calls, with the same results, before the run ends as
    /// stalled: 7. The model is warned halfway.
    pub repeats: u32,
    /// Tokens that the tools' definitions may add to every request: 3,000. Past that they wait
    /// behind [a search tool](crate::tool::TOOL_SEARCH). Those that are
    /// [always offered](crate::Tool::always_offered) neither count nor wait.
    pub tool_tokens: u64,
    /// Subagents that a run may start, theirs included. Like time, they count from each start: 32.
    pub subagents: u32,
    /// How deep subagents nest. At 1, they can start none of their own: 2.
    pub subagent_depth: u32,
    /// One call that runs a subagent, unless its tool says otherwise: two hours.
    pub subagent_time: Duration,
    /// Times that the conversation is [handed over](crate::LoopBuilder::handoff) before the user
    /// speaks again: 6. The agent that has it then must answer.
    pub handoffs: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            turns: 50,
            total_tokens: None,
            cost: None,
            time: None,
            wind_down_time: Duration::from_secs(3),
            model_time: Duration::from_secs(3600),
            tool_time: Duration::from_secs(120),
            check_time: Duration::from_secs(600),
            hook_time: Duration::from_secs(660),
            approval_time: Duration::from_secs(3600),
            parallel_calls: 16,
            result_chars: 30_000,
            feedback_chars: 8_000,
            send_backs: 8,
            bad_replies: 2,
            repeats: 7,
            tool_tokens: 3_000,
            subagents: 32,
            subagent_depth: 2,
            subagent_time: Duration::from_secs(7200),
            handoffs: 6,
        }
    }
}
