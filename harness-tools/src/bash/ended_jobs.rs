//! Tells the model that a background job has ended.

use harness_core::__private::show_output;
use harness_core::hook::{BeforeModel, HookResult};
use harness_core::{Hook, RunContext, async_trait};
use serde_json::json;

use super::jobs::Jobs;

const LAST_LINES: usize = 20;
const NOTE_CHARS: usize = 2000;

/// Tells the model that a background job of [`Bash`](super::Bash) has ended, with its last lines,
/// so that it need not spend turns on asking. The job can still be polled for all its output.
///
/// ```
/// use harness_core::LoopBuilder;
/// use harness_tools::{Bash, EndedJobs};
///
/// fn with_a_shell(agent: LoopBuilder) -> LoopBuilder {
///     agent.tool(Bash::new()).hook(EndedJobs::new())
/// }
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct EndedJobs;

impl EndedJobs {
    /// The hook.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Hook for EndedJobs {
    async fn before_model(&self, run: &mut BeforeModel) -> HookResult {
        for (id, job) in Jobs::of(run).newly_ended().await {
            // As a call of Bash, so that a hook that redacts Bash's output sees this too.
            let polled = job.while_peeking(run.call_tool("Bash", json!({"job_id": id}))).await;
            let ending = match polled {
                Ok(output) => last_lines(run, &job.line, output.text()).await,
                Err(_) => "Poll it for its output.".into(),
            };
            run.add_context(format!("Background job {id} has ended.\n{ending}"));
        }
        Ok(())
    }
}

async fn last_lines(run: &RunContext, command: &str, output: &str) -> String {
    // One more line says how the job ended.
    match output.rmatch_indices('\n').nth(LAST_LINES) {
        Some((at, _)) => {
            let last = show_output(run, command, &output[at + 1..], NOTE_CHARS).await;
            format!("[poll it for the earlier lines]\n{last}")
        }
        None => show_output(run, command, output, NOTE_CHARS).await,
    }
}
