//! `harness -p`: one run, with nobody to ask.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use harness_core::store::SessionQuery;
use harness_core::{Failure, Run, Session, SessionId, Status, Task};
use harness_sdk::Project;
use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::agent::build;
use crate::args::{Goal, RunArgs, SessionArgs};
use crate::output::Output;
use crate::problem::{FAILED, MISUSED, Problem};
use crate::terminal::note;

/// Larger than any model's window.
const MAX_PROMPT_BYTES: u64 = 16 << 20;
const GOAL_KEY: &str = "cli/goal";
const CHANGED_KEY: &str = "cli/changed";
const SANDBOX_KEY: &str = "cli/sandbox";

pub(crate) async fn run(mut args: RunArgs, project: &Project, home: &Path) -> Result<u8, Problem> {
    let prompt = prompt(&mut args)?;
    let mut output = Output::new(&args, project.folder());
    let mut signals = Signals::listen()?;

    let earlier = earlier_session(&args.session, project)
        .await
        .inspect_err(|problem| output.never_started(problem))?;
    if let (None, Some(session)) = (&prompt, &earlier) {
        args.goal = std::mem::take(&mut args.goal)
            .or(session.context().state::<Goal>(GOAL_KEY).unwrap_or_default());
        output.carry_over(session.context().state(CHANGED_KEY).unwrap_or_default());
    }
    if let Some(session) = &earlier {
        args.access.sandbox |= session.context().state(SANDBOX_KEY).unwrap_or(false);
    }
    let agent = match build(&args, project, home).await {
        Ok(agent) => agent,
        Err(problem) => {
            return Err(
                abandon(earlier.filter(|_| args.session.fork_session), project, problem).await
            );
        }
    };
    let session = match earlier {
        Some(session) => session,
        None => project
            .sessions()
            .create(new_id(&args.session))
            .await
            .map_err(Problem::from)
            .inspect_err(|problem| output.never_started(problem))?,
    };
    session.context().set_state(GOAL_KEY, &args.goal).map_err(Problem::failure)?;
    session.context().set_state(SANDBOX_KEY, &args.access.sandbox).map_err(Problem::failure)?;
    if prompt.is_some() {
        session.context().remove_state(CHANGED_KEY);
    }

    if let Some(instructions) = &args.session.compact {
        let freed = tokio::select! {
            status = signals.next() => return Ok(status),
            freed = agent.compact(Task::resume(&session), instructions) => freed.map_err(Problem::failure)?,
        };
        note(&format!("compacted session {} by about {freed} tokens", session.id()));
        if prompt.is_none() {
            return Ok(agent.close(session).await.map(|_| 0)?);
        }
    }

    let mut run = agent.run(match prompt {
        Some(prompt) => Task::new(prompt).session(&session),
        None => Task::resume(&session),
    });
    output.begin(&agent, &session, project)?;
    let interrupted = follow(&mut run, &mut output, &mut signals).await;
    let (outcome, is_misuse) = match run.await {
        Ok(outcome) => (outcome, false),
        Err(error) => {
            let is_misuse = matches!(error.failure(), Some(Failure::Setup(_)));
            (error.into_outcome(), is_misuse)
        }
    };
    if !args.session.no_undo {
        output.set_changed_files(project.snapshots().changed_files(session.context()));
    }
    session.context().set_state(CHANGED_KEY, &output.changed_files()).map_err(Problem::failure)?;
    match agent.close(session).await {
        Ok(warnings) => warnings.into_iter().try_for_each(|warning| output.event(warning))?,
        Err(error) if outcome.status() != Status::Failed => note(&format!("warning: {error}")),
        Err(_) => {}
    }
    output.finish(&outcome, &args.goal)?;
    Ok(match outcome.status() {
        status if status.is_done() => 0,
        Status::Cancelled => interrupted.unwrap_or(FAILED),
        _ if is_misuse => MISUSED,
        _ => FAILED,
    })
}

/// Shows events until the run ends. Gives the exit status of the signal that cancelled it, if one did.
async fn follow(run: &mut Run, output: &mut Output, signals: &mut Signals) -> Option<u8> {
    let (handle, mut interrupted) = (run.handle(), None);
    loop {
        tokio::select! {
            biased;
            status = signals.next() => {
                if interrupted.replace(status).is_some() {
                    // Asked twice. The log is safe, and the process runner's watchdog ends the children.
                    std::process::exit(status.into());
                }
                handle.cancel();
            }
            event = run.next() => match event {
                // With nobody reading the output, there is no point in spending more.
                Some(event) => output.event(event).unwrap_or_else(|_| handle.cancel()),
                None => return interrupted,
            },
        }
    }
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
}

impl Signals {
    fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
        })
    }

    async fn next(&mut self) -> u8 {
        tokio::select! {
            _ = self.interrupt.recv() => 130,
            _ = self.terminate.recv() => 143,
        }
    }
}

/// `None` goes on with an unfinished run.
fn prompt(args: &mut RunArgs) -> Result<Option<String>, Problem> {
    let resumes = args.session.resume.is_some() || args.session.continue_latest;
    let prompt = match (args.print.take(), args.prompt.take()) {
        (Some(Some(_)), Some(stray)) => {
            return Err(Problem::misuse(format!(
                "unexpected word {stray:?}; put the whole prompt in quotes"
            )));
        }
        (Some(Some(prompt)), _) | (_, Some(prompt)) => prompt,
        _ if resumes => return Ok(None),
        (Some(None), _) if !io::stdin().is_terminal() => "-".into(),
        _ => {
            return Err(Problem::misuse(
                "there is nothing to do; pass -p PROMPT, or see harness --help",
            ));
        }
    };
    let prompt = if prompt == "-" { read_stdin()? } else { prompt };
    if prompt.trim().is_empty() {
        return Err(Problem::misuse("the prompt is empty; pass -p PROMPT, or pipe one into -p -"));
    }
    Ok(Some(prompt))
}

fn read_stdin() -> Result<String, Problem> {
    let mut bytes = Vec::new();
    io::stdin().take(MAX_PROMPT_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_PROMPT_BYTES {
        return Err(Problem::misuse(
            "the prompt is over 16 MiB; put the bulk in a file for the agent to read",
        ));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Problem::misuse(
            "standard input is not UTF-8; save it as that, or convert it with iconv",
        )),
    }
}

fn new_id(args: &SessionArgs) -> String {
    args.session_id.clone().unwrap_or_else(|| SessionId::random().to_string())
}

/// The session to go on in, or a fork of it.
async fn earlier_session(
    args: &SessionArgs,
    project: &Project,
) -> Result<Option<Session>, Problem> {
    let id = match &args.resume {
        Some(id) => id.clone(),
        None if args.continue_latest => {
            let latest =
                project.sessions().list(SessionQuery::default().with_page(0, 1)).await?.pop();
            latest
                .ok_or_else(|| {
                    Problem::misuse("this folder has no session to continue; start one with -p")
                })?
                .info
                .id
                .to_string()
        }
        None => return Ok(None),
    };
    match (args.fork_session, &args.session_id) {
        (true, _) => Ok(Some(project.fork(&id, &new_id(args)).await?)),
        (false, Some(_)) => Err(Problem::misuse(
            "--session-id names a new session; to resume under a new id, add --fork-session",
        )),
        (false, None) => Ok(Some(project.sessions().open(id).await?)),
    }
}

/// Removes a fork that was made for a run that cannot start.
async fn abandon(fork: Option<Session>, project: &Project, problem: Problem) -> Problem {
    if let Some(fork) = fork {
        let id = fork.id().to_string();
        // At worst an unused copy stays, and the first problem is the one to report.
        let _ = fork.close().await;
        let _ = project.delete(&id).await;
    }
    problem
}
