//! Hooks of the type `command`: where one runs, with what variables, and how it ended.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::RunContext;
use harness_core::workspace::{Command, Exit, Finished};
use serde_json::Value;

use super::action::Launch;
use super::answer::{Answer, message};
use super::env_file::{make_private, scratch_folder};
use super::event::Event;
use super::handler::Handler;
use super::{CommandHooks, MAX_IN_BACKGROUND};
use crate::Dialect;
use crate::git::inert_git;

/// Bytes kept of each stream. A rewritten input can hold a whole file.
pub(super) const MAX_OUTPUT: usize = 4 << 20;
const GIT_TIME: Duration = Duration::from_secs(10);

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
        let project = handler.project(&self.project);
        let copy = match input["cwd"].as_str().map(Path::new) {
            Some(cwd) if cwd != self.project => self.copy_in_worktree(project, cwd).await,
            _ => None,
        };
        let copy = copy.filter(|copy| handler.scripts.are_the_same_from(copy));
        let command = command
            .with_dir(copy.as_deref().unwrap_or(project))
            .with_stdin(format!("{input}\n"))
            .with_separate_stderr()
            .with_output_limit(MAX_OUTPUT);
        match handler.in_background {
            true => self.start_in_background(handler, command).map(|()| Answer::default()),
            false => self.run_to_end(handler, command).await,
        }
    }

    /// The folder that stands for `project` in another worktree of its repository, if `cwd` is in one.
    /// A hook follows the agent nowhere else, since its relative paths would mean other files.
    async fn copy_in_worktree(&self, project: &Path, cwd: &Path) -> Option<PathBuf> {
        let (project, cwd) = (project.canonicalize().ok()?, cwd.canonicalize().ok()?);
        let is_top = |folder: &&Path| folder.join(".git").exists();
        let own = project.ancestors().find(is_top)?;
        let others: Vec<_> = cwd.ancestors().take_while(|top| *top != own).filter(is_top).collect();
        if others.is_empty() {
            return None;
        }
        // The project's repository is asked, as anyone can write a `.git` file.
        let git = self.runner.spawn(inert_git(own, ["worktree", "list", "--porcelain"])).ok()?;
        let listing = git.finish(GIT_TIME).await.ok()?.output.stdout.to_string();
        let listed: Vec<_> = listing
            .lines()
            .filter_map(|line| line.strip_prefix("worktree "))
            .map(Path::new)
            .collect();
        let top = others.into_iter().find(|top| listed.contains(top))?;
        Some(top.join(project.strip_prefix(own).ok()?)).filter(|copy| copy.is_dir())
    }

    fn variables(&self, handler: &Handler, run: &RunContext) -> io::Result<Vec<(String, String)>> {
        let source = &handler.source;
        let mut folders: Vec<(_, PathBuf)> =
            vec![("PROJECT_DIR", handler.project(&self.project).into())];
        if let Some(root) = &source.plugin_root {
            let temporary =
                || Ok(scratch_folder(run)?.join(root.file_name().unwrap_or("plugin".as_ref())));
            let data = source.plugin_data.clone().map_or_else(temporary, io::Result::Ok)?;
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

    fn start_in_background(&self, handler: &Handler, command: Command) -> Result<(), String> {
        let place = self.background.clone().try_acquire_owned();
        let place = place.map_err(|_| format!("{MAX_IN_BACKGROUND} hooks are running already"))?;
        let process = self.runner.spawn(command.with_output_limit(0)).map_err(|e| e.to_string())?;
        let timeout = handler.timeout;
        tokio::spawn(async move { drop((process.finish(timeout).await, place)) });
        Ok(())
    }

    async fn run_to_end(&self, handler: &Handler, command: Command) -> Result<Answer, String> {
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
