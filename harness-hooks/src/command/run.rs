//! Runs the hooks that match an event.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::future::join_all;
use harness_core::__private::worktree;
use harness_core::workspace::{Command, Exit, Finished};
use harness_core::{Effects, Lineage, RunContext, SessionId};
use serde_json::{Value, json};

use super::answer::{Answer, message};
use super::handler::{Event, Handler, Launch};
use super::scripts::Fingerprint;
use super::{CommandHooks, MAX_IN_BACKGROUND};
use crate::Dialect;
use crate::paths::normalize;
use crate::rules::Rule;

/// Bytes kept of each stream. A rewritten input can hold a whole file.
const MAX_OUTPUT: usize = 4 << 20;

/// What a matcher and an `if` are held against.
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
        for handler in self.handlers.iter().filter(|handler| handler.event == event) {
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
            let input = self.input(handler, run, root, subject, fields());
            let command = self.command(handler, &input);
            // A worktree's copy of a script is not the one that was trusted.
            let worktree = worktree::root_of(run).filter(|_| !handler.scripts.any_is_relative);
            self.answer(handler, worktree.into_iter().fold(command, Command::with_dir))
        });
        let mut answers = join_all(runs).await;
        let rejected =
            event == Event::UserPromptSubmit && answers.iter().any(|a| a.block.is_some());
        for answer in &mut answers {
            answer.warnings.drain(..).for_each(|warning| run.warn(warning));
            if let Some(context) = answer.context.take().filter(|_| !rejected) {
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
        fields["cwd"] = json!(worktree::root_of(run).unwrap_or(&self.project).to_string_lossy());
        fields["hook_event_name"] = json!(handler.event.name());
        let mode = crate::switched::switched_mode(run.outermost().session()).unwrap_or(self.mode);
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

    fn command(&self, handler: &Handler, input: &Value) -> Command {
        let codebuddy = handler.source.dialect == Dialect::CodeBuddy;
        let folders = [
            ("PROJECT_DIR", Some(&self.project)),
            ("PLUGIN_ROOT", handler.source.plugin_root.as_ref()),
        ];
        let mut variables = Vec::new();
        for product in ["CLAUDE"].into_iter().chain(codebuddy.then_some("CODEBUDDY")) {
            for (name, folder) in folders {
                variables
                    .extend(folder.map(|f| (format!("{product}_{name}"), f.display().to_string())));
            }
        }
        let fill = |word: &String| {
            variables
                .iter()
                .fold(word.clone(), |word, (name, v)| word.replace(&format!("${{{name}}}"), v))
        };
        let line = &*handler.command;
        let mut command = match (&handler.launch, std::env::var("SHELL")) {
            (Launch::Args(args), _) => {
                Command::program(fill(&handler.command), args.iter().map(fill))
            }
            (Launch::Shell, _) if !codebuddy => Command::program("/bin/sh", ["-c", line]),
            (Launch::Shell, Ok(shell)) if is_shell(&shell) => Command::program(shell, ["-c", line]),
            _ => Command::shell(line),
        };
        command.env = self.env.iter().cloned().chain(variables).collect();
        command
            .with_dir(&self.project)
            .with_stdin(format!("{input}\n"))
            .with_separate_stderr()
            .with_output_limit(MAX_OUTPUT)
    }

    async fn answer(&self, handler: &Handler, command: Command) -> Answer {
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
        let answer = match handler.in_background {
            true => self.start(handler, command).map(|()| Answer::default()),
            false => self.finish(handler, command).await,
        };
        answer
            .unwrap_or_else(|why| failure(must_answer, format!("{handler} gave no answer: {why}")))
    }

    fn start(&self, handler: &Handler, command: Command) -> Result<(), String> {
        let place = self.background.clone().try_acquire_owned();
        let place = place.map_err(|_| format!("{MAX_IN_BACKGROUND} hooks are running already"))?;
        let process = self.runner.spawn(command.with_output_limit(0)).map_err(|e| e.to_string())?;
        let timeout = handler.timeout;
        tokio::spawn(async move { drop((process.finish(timeout).await, place)) });
        Ok(())
    }

    async fn finish(&self, handler: &Handler, command: Command) -> Result<Answer, String> {
        let process = self.runner.spawn(command).map_err(|error| error.to_string())?;
        let finished = process.finish(handler.timeout).await;
        let Finished { exit, output, .. } = finished.map_err(|error| error.to_string())?;
        let stderr = message(&output.stderr.to_string());
        let found_no_file = stderr.as_ref().is_some_and(|stderr| stderr.contains("No such file"));
        let ending = stderr.map_or(exit.to_string(), |stderr| format!("{exit}: {stderr}"));
        match exit {
            // Python and dash exit with 2 when their script is missing, which is no objection.
            Exit::Code(2) if found_no_file && handler.scripts.main_is_missing() => Err(ending),
            Exit::Code(code @ (0 | 2)) => Answer::read(handler, code, &output),
            // The shell's codes for a script that cannot be run or found, and for signals.
            Exit::Code(126 | 127 | 129..=159) => Err(ending),
            // Some interpreters exit with 1 when their script is missing.
            Exit::Code(_) if handler.scripts.main_is_missing() => Err(ending),
            Exit::Code(code) if handler.blocks_on_failure != Some(true) => {
                let mut answer = Answer::read(handler, code, &output)?;
                answer.warnings.push(format!("{handler} ended with {ending}"));
                Ok(answer)
            }
            _ => Err(ending),
        }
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

/// A service's account has `nologin` or `false` for a shell, which would fail every hook unnoticed.
fn is_shell(path: &str) -> bool {
    path.ends_with("sh")
}
