//! `harness -p`: one run, with nobody to ask.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Duration;

use harness_core::{Failure, Run, Status, Task};
use harness_sdk::Project;

use crate::agent::{build, stop_servers};
use crate::args::{Format, RunArgs};
use crate::output::Output;
use crate::printer::Printer;
use crate::problem::{FAILED, MISUSED, Problem};
use crate::resume::{
    CHANGED_KEY, earlier_session, new_id, remove_unused_fork, restore_run_flags, save_run_flags,
};
use crate::stdin;
use crate::stop::{Cause, Stop};
use crate::terminal::note;

/// How long each step of closing may take once it is time to stop.
const CLOSING_TIME: Duration = Duration::from_secs(2);

pub(crate) async fn run(args: RunArgs, project: &Project, home: &Path) -> Result<u8, Problem> {
    let stop = Stop::listen(args.limits.max_time)?;
    let mut printer = Printer::hold_lines(&stop);
    let status =
        perform(args, project, home, &stop, &mut printer).await.unwrap_or_else(|problem| {
            note(&problem.message);
            problem.status
        });
    Ok(printer.finish().await.unwrap_or(status))
}

async fn perform(
    mut args: RunArgs,
    project: &Project,
    home: &Path,
    stop: &Stop,
    printer: &mut Printer<'_>,
) -> Result<u8, Problem> {
    let mut output = Output::new(&args, project.folder());
    let prompt = unless_stopped(stop, &output, prompt(&mut args)).await??;
    let earlier = unless_stopped(stop, &output, earlier_session(&args.session, project))
        .await?
        .inspect_err(|problem| output.never_started(problem))?;
    if let Some(session) = &earlier {
        restore_run_flags(&mut args, session, prompt.is_none());
        if prompt.is_none() {
            output.carry_over(session.context().state(CHANGED_KEY).unwrap_or_default());
        }
    }
    let agent = match unless_stopped(stop, &output, build(&args, project, home)).await.flatten() {
        Ok(agent) => agent,
        Err(problem) => {
            return Err(remove_unused_fork(
                earlier.filter(|_| args.session.fork_session),
                project,
                problem,
            )
            .await);
        }
    };
    let session = match earlier {
        Some(session) => session,
        None => unless_stopped(stop, &output, project.sessions().create(new_id(&args.session)))
            .await?
            .map_err(Problem::from)
            .inspect_err(|problem| output.never_started(problem))?,
    };
    save_run_flags(&args, &session, prompt.is_none())?;

    if let Some(instructions) = &args.session.compact {
        let compacting = agent.compact(Task::resume(&session), instructions);
        let freed = unless_stopped(stop, &output, compacting).await?.map_err(Problem::failure)?;
        note(&format!("compacted session {} by about {freed} tokens", session.id()));
        if prompt.is_none() {
            return Ok(stop.bound(CLOSING_TIME, agent.close(session)).await?.map(|_| 0)?);
        }
    }

    let task = match prompt {
        Some(prompt) => Task::new(prompt).session(&session),
        None => Task::resume(&session),
    };
    let has_warned = stdin::warn_if_unread();
    let mut run = agent.run(stop.time_left().into_iter().fold(task, Task::max_time));
    output.begin(&agent, &session, project)?;
    follow(&mut run, &mut output, stop, printer).await;
    let (outcome, is_misuse) = match run.await {
        Ok(outcome) => (outcome, false),
        Err(error) => {
            let is_misuse = matches!(error.failure(), Some(Failure::Setup(_)));
            (error.into_outcome(), is_misuse)
        }
    };
    // Whoever writes to the pipe may have been slower than the start.
    if !has_warned {
        stdin::warn_if_unread();
    }
    if !args.session.no_undo {
        output.set_changed_files(project.snapshots().changed_files(session.context()));
    }
    session.context().set_state(CHANGED_KEY, &output.changed_files()).map_err(Problem::failure)?;
    match stop.bound(CLOSING_TIME, agent.close(session)).await {
        Ok(Ok(warnings)) => warnings.into_iter().try_for_each(|warning| output.event(warning))?,
        Ok(Err(error)) if outcome.status() != Status::Failed => note(&format!("warning: {error}")),
        Ok(Err(_)) => {}
        Err(_) => note("warning: closing the session, with its hooks, was cut short"),
    }
    output.finish(&outcome, &args.goal)?;
    printer.flush().await;
    // Those that are still running are killed with the agent.
    let _ = stop.bound(CLOSING_TIME, stop_servers(&agent)).await;
    Ok(match (outcome.status(), stop.cause()) {
        (status, _) if status.is_done() => 0,
        (Status::Cancelled, Some(Cause::Signal(status))) => status,
        _ if is_misuse => MISUSED,
        _ => FAILED,
    })
}

/// Does a step that comes before the run.
async fn unless_stopped<T>(
    stop: &Stop,
    output: &Output,
    step: impl Future<Output = T>,
) -> Result<T, Problem> {
    stop.bound(Duration::ZERO, step).await.map_err(|cause| output.stopped_early(cause))
}

/// Shows events until the run ends. The run keeps to its time by itself.
async fn follow(run: &mut Run, output: &mut Output, stop: &Stop, printer: &mut Printer<'_>) {
    let handle = run.handle();
    let mut showing = std::pin::pin!(async {
        loop {
            // With nobody reading the output, there is no point in spending more.
            if !printer.flush().await && stop.cause().is_none() {
                handle.cancel();
            }
            let Some(event) = run.next().await else { return };
            output.event(event).unwrap_or_else(|_| handle.cancel());
        }
    });
    tokio::select! {
        biased;
        _ = stop.signalled() => handle.cancel(),
        () = &mut showing => return,
    }
    showing.await;
}

/// `None` goes on with an unfinished run.
async fn prompt(args: &mut RunArgs) -> Result<Option<String>, Problem> {
    let resumes = args.session.resume.is_some() || args.session.continue_latest;
    let prompt = match (args.print.take(), args.prompt.take()) {
        (Some(Some(_)), Some(stray)) => {
            return Err(Problem::misuse(format!(
                "unexpected word {stray:?}; put the whole prompt in quotes"
            )));
        }
        (Some(Some(prompt)), _) | (_, Some(prompt)) => prompt,
        _ if resumes && !args.stdin => return Ok(None),
        (Some(None), _) if !io::stdin().is_terminal() => "-".into(),
        (None, _) if args.output_format == Format::Text => {
            return Err(Problem::misuse(
                "a conversation needs a terminal; without one pass -p PROMPT, or pipe a prompt into -p -",
            ));
        }
        _ => {
            return Err(Problem::misuse(
                "there is nothing to do; pass -p PROMPT, or see harness --help",
            ));
        }
    };
    let is_piped = prompt == "-";
    let prompt = if is_piped { stdin::read().await? } else { prompt };
    if prompt.trim().is_empty() {
        return Err(Problem::misuse("the prompt is empty; pass -p PROMPT, or pipe one into -p -"));
    }
    Ok(Some(if args.stdin && !is_piped { stdin::attach(prompt).await? } else { prompt }))
}
