//! Hooks of the type `command`: where one runs, with what variables, and how it ended.

use std::io;
use std::path::{Path, PathBuf};

use harness_core::RunContext;
use harness_core::workspace::{Command, Exit, Finished};
use serde_json::Value;

use super::answer::{Answer, message};
use super::env_file::{make_private, scratch};
use super::handler::{Event, Handler, Launch};
use super::{CommandHooks, MAX_IN_BACKGROUND};
use crate::Dialect;

/// Bytes kept of each stream. A rewritten input can hold a whole file.
pub(super) const MAX_OUTPUT: usize = 4 << 20;

impl CommandHooks {
    pub(super) async fn run_command(
        &self,
        handler: &Handler,
        (line, launch): (&str, &Launch),
        input: &Value,
        run: &RunContext,
    ) -> Result<Answer, String> {
        let variables = self.variables(handler, run);
        let variables = variables.map_err(|error| format!("its folder cannot be made: {error}"))?;
        let fill = |word: &str| {
            let with = |word: String, (name, value): &(_, String)| {
                word.replace(&format!("${{{name}}}"), value)
            };
            variables.iter().fold(word.to_owned(), with)
        };
        let codebuddy = handler.source.dialect == Dialect::CodeBuddy;
        let mut command = match (launch, std::env::var("SHELL")) {
            (Launch::Args(args), _) => Command::program(fill(line), args.iter().map(|it| fill(it))),
            (Launch::Shell, _) if !codebuddy => Command::program("/bin/sh", ["-c", line]),
            (Launch::Shell, Ok(shell)) if is_shell(&shell) => Command::program(shell, ["-c", line]),
            _ => Command::shell(line),
        };
        command.env = self.env.iter().cloned().chain(variables).collect();
        let (project, cwd) = (handler.project(&self.project), input["cwd"].as_str().map(Path::new));
        let cwd = cwd.filter(|cwd| *cwd == project || handler.scripts.are_the_same_from(cwd));
        let command = command
            .with_dir(cwd.unwrap_or(project))
            .with_stdin(format!("{input}\n"))
            .with_separate_stderr()
            .with_output_limit(MAX_OUTPUT);
        match handler.in_background {
            true => self.start(handler, command).map(|()| Answer::default()),
            false => self.finish(handler, command).await,
        }
    }

    fn variables(&self, handler: &Handler, run: &RunContext) -> io::Result<Vec<(String, String)>> {
        let source = &handler.source;
        let mut folders: Vec<(_, PathBuf)> =
            vec![("PROJECT_DIR", handler.project(&self.project).into())];
        if let Some(root) = &source.plugin_root {
            let for_now = || Ok(scratch(run)?.join(root.file_name().unwrap_or("plugin".as_ref())));
            let data = source.plugin_data.clone().map_or_else(for_now, io::Result::Ok)?;
            make_private(&data)?;
            folders.extend([("PLUGIN_ROOT", root.clone()), ("PLUGIN_DATA", data)]);
        }
        if handler.event == Event::SessionStart {
            folders.push(("ENV_FILE", self.new_env_file(handler, run)?));
        }
        let mut variables = Vec::new();
        for (name, path) in folders {
            // Without a manifest, nothing says which product a plugin was written for.
            let is_both = source.dialect == Dialect::CodeBuddy || source.plugin_root.is_some();
            for product in ["CLAUDE"].into_iter().chain(is_both.then_some("CODEBUDDY")) {
                variables.push((format!("{product}_{name}"), path.display().to_string()));
            }
        }
        Ok(variables)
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
}

/// A service's account has `nologin` or `false` for a shell, which would fail every hook unnoticed.
fn is_shell(path: &str) -> bool {
    path.ends_with("sh")
}
