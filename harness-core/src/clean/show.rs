//! Shows a command's output to the model, and keeps the whole for `ReadResult`.

use super::{CleanedOutput, is_plainly_clean};
use crate::RunContext;
use crate::run::Clock;
use crate::text::{fingerprint, head_and_tail, shorten};
use crate::tool::{READ_RESULT, pager};

/// How much of one output is kept for paging.
const KEPT_CHARS: usize = 16_000_000;

/// What the model is shown of some output.
pub(crate) struct ShownOutput {
    pub(crate) text: String,
    /// The attachment that has the whole, if `text` does not.
    pub(crate) kept: Option<String>,
}

/// Output that is ready to be shown, within a limit of characters.
pub(crate) struct RawOutput<'a> {
    whole: &'a str,
    /// Absent if it is only to be cut.
    cleaned: Option<CleanedOutput<'a>>,
    limit: usize,
}

impl<'a> RawOutput<'a> {
    /// Only the output of a `command` is cleaned, and only if the run cleans output.
    pub(crate) fn new(
        run: &RunContext,
        command: Option<&str>,
        whole: &'a str,
        limit: usize,
    ) -> Self {
        let cleans = run.setup().map_or(true, |setup| setup.cleans_output);
        let command = command.filter(|_| cleans && whole.len() <= KEPT_CHARS);
        Self { whole, cleaned: command.map(|command| CleanedOutput::new(command, whole)), limit }
    }

    pub(crate) fn cleaned(&self) -> Option<&CleanedOutput<'a>> {
        self.cleaned.as_ref()
    }

    /// Keeps the whole as `name` if any of it is left out. A hook has no `clock`, as its own time
    /// is limited.
    pub(crate) async fn show(
        &self,
        run: &RunContext,
        clock: Option<&Clock>,
        name: String,
    ) -> ShownOutput {
        let is_whole = match &self.cleaned {
            Some(cleaned) => cleaned.is_whole(self.limit),
            None => fits(self.whole, self.limit),
        };
        let kept = if is_whole { None } else { keep(run, clock, name, self.whole).await };
        let can_page = run.setup().is_ok_and(|setup| setup.tool(READ_RESULT).is_some());
        let id = kept.as_deref().filter(|_| can_page);
        let text = match &self.cleaned {
            Some(cleaned) => cleaned.show(self.limit, id),
            None => {
                head_and_tail(self.whole, self.limit, |at, dropped| pager::gap(id, at, dropped))
                    .into_owned()
            }
        };
        ShownOutput { text, kept }
    }
}

/// A name for output that no call has given. It is the same when the run is replayed.
pub(crate) fn attachment_name(run: &RunContext, command: &str) -> String {
    format!("result-{}-{}", run.session().position(), fingerprint(command))
}

/// Whether the model can be shown `text` as it is, with no closer look.
pub(crate) fn can_show_unchanged(command: Option<&str>, text: &str, limit: usize) -> bool {
    if command.is_some() { is_plainly_clean(text, limit) } else { fits(text, limit) }
}

fn fits(text: &str, limit: usize) -> bool {
    text.len() <= limit || text.chars().count() <= limit
}

async fn keep(
    run: &RunContext,
    clock: Option<&Clock>,
    name: String,
    whole: &str,
) -> Option<String> {
    let content = shorten(whole, KEPT_CHARS).into_owned().into_bytes();
    let write = run.session().attach(&name, content);
    let kept = match clock {
        Some(clock) => clock.store(write).await,
        None => write.await,
    };
    kept.map_err(|error| run.warn(format!("the whole of a long output could not be kept: {error}")))
        .ok()
        .map(|()| name)
}

/// What the model should read of the `output` of `command`, in about `limit` characters.
pub async fn show_output(run: &RunContext, command: &str, output: &str, limit: usize) -> String {
    RawOutput::new(run, Some(command), output, limit)
        .show(run, None, attachment_name(run, command))
        .await
        .text
}
