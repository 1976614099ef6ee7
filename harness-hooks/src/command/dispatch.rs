//! Runs the hooks that match an event.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::join_all;
use harness_core::__private::SHELL_DIRECTORY;
use harness_core::{Effects, Lineage, RunContext, SessionId};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::CommandHooks;
use super::action::Action;
use super::answer::Answer;
use super::event::Event;
use super::handler::Handler;
use super::scripts::Fingerprint;
use crate::Dialect;
use crate::paths::normalize;
use crate::rules::Rule;

/// What a matcher and an `if` are matched against.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    None,
    Name(&'a str),
    Call { tool: &'a str, input: &'a Value, effects: &'a Effects },
}

impl CommandHooks {
    /// Runs the matching hooks side by side, and returns their answers in the order of the
    /// settings. What every event does alike is done here. `fields` are the event's own.
    pub(super) async fn fire(
        &self,
        event: Event,
        run: &RunContext,
        subject: Subject<'_>,
        fields: impl Fn() -> Value,
    ) -> Vec<Answer> {
        let root = run.workspace().map_or(&*self.project, |workspace| workspace.root());
        let mut matching: Vec<&Arc<Handler>> = Vec::new();
        for handler in self.handlers.iter().filter(|handler| handler.is_for(event, run)) {
            if handler.once && run.session().state(&done_key(handler)) == Some(true) {
                continue;
            }
            let matches = match subject {
                Subject::None => true,
                Subject::Name(name) => handler.matcher.matches(name),
                Subject::Call { tool, input, effects } => {
                    let applies = |rules: &[Rule]| {
                        rules.iter().any(|rule| rule.may_apply(tool, input, effects, root))
                    };
                    (handler.matcher.matches(tool) || applies(&handler.matcher.rules))
                        && (handler.conditions.is_empty() || applies(&handler.conditions))
                }
            };
            if matches && !matching.iter().any(|earlier| earlier.repeats(handler)) {
                matching.push(handler);
            }
        }
        let runs = matching.into_iter().map(|handler| {
            let mut input = self.input(handler, run, root, subject, fields());
            input["hook_event_name"] = json!(event.name());
            self.answer(handler, input, run)
        });
        let mut answers = join_all(runs).await;
        let rejected =
            event == Event::UserPromptSubmit && answers.iter().any(|a| a.block.is_some());
        for answer in &mut answers {
            answer.warnings.drain(..).for_each(|warning| run.warn(warning));
            // The context from a `PreCompact` hook goes to the summary instead.
            if let Some(context) =
                answer.context.take_if(|_| !rejected && event != Event::PreCompact)
            {
                run.add_context(context);
            }
            if let Some(reason) = &answer.halt {
                run.halt(reason);
            }
        }
        answers
    }

    fn input(
        &self,
        handler: &Handler,
        run: &RunContext,
        root: &Path,
        subject: Subject,
        mut fields: Value,
    ) -> Value {
        let transcript = |session: &SessionId| {
            let file = self.transcripts.as_ref().map(|f| f.join(format!("{session}.jsonl")));
            json!(file.unwrap_or_default().to_string_lossy())
        };
        let own = run.session().id();
        let session = run.subagent().map_or(own, Lineage::parent);
        fields["session_id"] = json!(session);
        fields["transcript_path"] = transcript(session);
        if let Some(subagent) = run.subagent() {
            fields["agent_id"] = json!(own);
            fields["agent_type"] = json!(subagent.name());
            fields["agent_transcript_path"] = transcript(own);
        }
        fields["cwd"] = json!(self.cwd(run).to_string_lossy());
        let mode =
            crate::session_mode::switched_mode(run.outermost().session()).unwrap_or(self.mode);
        fields["permission_mode"] = json!(mode.to_string());
        if let Subject::Call { tool, input, effects } = subject {
            let mut input = input.clone();
            if let Some(path) = input["file_path"].as_str() {
                input["file_path"] = json!(absolute(&root.join(path), effects).to_string_lossy());
                if handler.source.dialect == Dialect::CodeBuddy {
                    input["filePath"] = input["file_path"].clone();
                }
                if let Some(response) = fields.get_mut("tool_response") {
                    response["filePath"] = input["file_path"].clone();
                }
            }
            fields["tool_name"] = json!(tool);
            fields["tool_input"] = input;
        }
        fields
    }

    /// Where the agent is working, if that is on this machine: Bash's directory, in a subagent's
    /// own workspace if it has one.
    fn cwd(&self, run: &RunContext) -> PathBuf {
        let root = |run: &RunContext| Some(run.workspace().ok()?.root().to_owned());
        let moved: PathBuf = run.session().state(SHELL_DIRECTORY).unwrap_or_default();
        let has_left = !moved.as_os_str().is_empty() || root(run) != root(run.outermost());
        let place = root(run).filter(|_| has_left).map(|root| normalize(&root.join(moved)));
        place.filter(|place| place.is_dir()).unwrap_or_else(|| self.project.clone())
    }

    async fn answer(&self, handler: &Handler, input: Value, run: &RunContext) -> Answer {
        let guards = handler.event.guards_a_call() && !handler.in_background;
        let must_answer = handler.blocks_on_failure.unwrap_or(guards && !self.fails_open);
        let failure = |blocks: bool, problem: String| Answer {
            block: blocks.then(|| problem.clone()),
            warnings: vec![problem],
            ..Answer::default()
        };
        if let Some(script) = self.changed_script(handler).await {
            let problem =
                format!("{handler} was not run: {} changed after the start", script.display());
            return failure(guards || must_answer, problem);
        }
        let timed_out = |_| Err(format!("it timed out after {:?}", handler.timeout));
        let answer = match &handler.action {
            Action::Command { command, launch } => {
                self.run_command(handler, (command, launch), &input, run).await
            }
            Action::Prompt(prompt_hook) => {
                let reply = self.run_prompt_hook(handler, prompt_hook, &input, run);
                timeout(handler.timeout, reply).await.unwrap_or_else(timed_out)
            }
            Action::Http(http_hook) => {
                timeout(handler.timeout, self.run_http_hook(handler, http_hook, &input))
                    .await
                    .unwrap_or_else(timed_out)
            }
        };
        if handler.once && answer.as_ref().is_ok_and(|it| it.block.is_none() && it.halt.is_none()) {
            // A flag always has a JSON form.
            let _ = run.session().set_state(done_key(handler), &true);
        }
        answer
            .unwrap_or_else(|why| failure(must_answer, format!("{handler} gave no answer: {why}")))
    }

    async fn changed_script(&self, handler: &Handler) -> Option<PathBuf> {
        let pinned = self.pinned.as_ref()?;
        for script in &handler.scripts.all {
            let path = script.clone();
            let now = tokio::task::spawn_blocking(move || Fingerprint::of(&path)).await;
            if now.ok().as_ref() != pinned.get(script) {
                return Some(script.clone());
            }
        }
        None
    }
}

fn done_key(handler: &Handler) -> String {
    format!("hooks/done/{}", handler.id())
}

/// The path with no `..`, which a script's test of a prefix would miss.
fn absolute(written: &Path, effects: &Effects) -> PathBuf {
    use harness_core::tool::Effect::{Read, Write};
    let resolved = effects.iter().find_map(|effect| match effect {
        Read { path, resolved, .. } | Write { path, resolved, .. } if path == written => {
            Some(resolved)
        }
        _ => None,
    });
    let climbs = written.components().any(|part| part == std::path::Component::ParentDir);
    resolved.filter(|_| climbs).cloned().unwrap_or_else(|| normalize(written))
}
