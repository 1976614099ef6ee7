//! `harness -p`: one run, with nobody to ask.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use harness_core::{Failure, Run, Status, Task};
use harness_sdk::Project;

use crate::agent::{build, stop_servers};
use crate::args::{Format, RunArgs};
use crate::output::Output;
use crate::problem::{FAILED, MISUSED, Problem};
use crate::resume::{CHANGED_KEY, abandon, bequeath, earlier_session, inherit, new_id};
use crate::signals::{HUNG_UP, Signals};
use crate::terminal::note;

/// Larger than any model's window.
const MAX_PROMPT_BYTES: u64 = 16 << 20;

pub(crate) async fn run(mut args: RunArgs, project: &Project, home: &Path) -> Result<u8, Problem> {
    let prompt = prompt(&mut args)?;
    let mut output = Output::new(&args, project.folder());
    let mut signals = Signals::listen()?;

    let earlier = earlier_session(&args.session, project)
        .await
        .inspect_err(|problem| output.never_started(problem))?;
    if let Some(session) = &earlier {
        inherit(&mut args, session, prompt.is_none());
        if prompt.is_none() {
            output.carry_over(session.context().state(CHANGED_KEY).unwrap_or_default());
        }
    }
    let built = tokio::select! {
        biased;
        built = build(&args, project, home) => built,
        status = signals.next() => Err(Problem { message: "stopped".into(), status }),
    };
    let agent = match built {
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
    bequeath(&args, &session, prompt.is_none())?;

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
    stop_servers(&agent).await;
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
                // A terminal that closes sends SIGHUP twice: the shell's, and then the kernel's.
                if interrupted.replace(status).is_some() && status != HUNG_UP {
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
