//! `harness eval`.

use std::fs;
use std::io;
use std::path::{Path, PathBuf, absolute};
use std::time::Duration;

use clap::Args;
use harness_sdk::eval::{Attempt, AttemptId, Eval, Margin, Report, Suite};
use harness_sdk::{CodingAgent, Error};
use indicatif::ProgressBar;

use crate::agent::{Each, apply_shared_flags};
use crate::args::{AccessArgs, ModelArgs, OnAsk, amount, seconds};
use crate::problem::{FAILED, INCOMPLETE, Problem};
use crate::signals::Signals;
use crate::terminal::{note, one_line, print, progress_bar};

#[derive(Args)]
#[command(mut_args = crate::args::hide(&["on_ask"]))]
pub(crate) struct EvalArgs {
    /// A folder of tasks, or one task
    suite: PathBuf,
    /// Run only this task; repeatable
    #[arg(long, value_name = "NAME")]
    task: Vec<String>,
    /// How often to try each task
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    attempts: u32,
    /// How many attempts run at once
    #[arg(short, long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: u16,
    /// Use no model: prove that each check fails at the start and passes on its solution
    #[arg(long)]
    validate: bool,
    /// Start again, and forget what an unfinished run of this suite did
    #[arg(long)]
    fresh: bool,
    /// Copy this file or folder, such as CLAUDE.md, into each attempt; repeatable
    #[arg(long, value_name = "PATH")]
    include: Vec<PathBuf>,
    /// More instructions for the model
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_system_prompt: Vec<String>,
    /// Let commands reach all that you can, the solutions too; for a throwaway machine
    #[arg(long, conflicts_with = "sandbox")]
    no_sandbox: bool,

    #[command(flatten, next_help_heading = "Results")]
    results: ResultArgs,
    #[command(flatten, next_help_heading = "Limits")]
    limits: SuiteLimits,
    #[command(flatten, next_help_heading = "Model")]
    model: ModelArgs,
    #[command(flatten, next_help_heading = "Tools and permissions")]
    access: AccessArgs,
}

#[derive(Args)]
struct ResultArgs {
    /// Print a JSON object in place of the table
    #[arg(long)]
    json: bool,
    /// Write the JSON to this file, which can then be a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Write JUnit XML to this file
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write each attempt's conversation to this folder
    #[arg(long, value_name = "DIR")]
    transcripts: Option<PathBuf>,
    /// Exit 1 if worse than this saved report by more than the margin
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// How many percentage points the pass rate may fall
    #[arg(long, value_name = "POINTS", default_value_t = 10.0, value_parser = amount, requires = "baseline")]
    margin: f64,
    /// By what percentage the cost of an attempt may rise [default: any]
    #[arg(long, value_name = "PERCENT", value_parser = amount, requires = "baseline")]
    cost_margin: Option<f64>,
}

#[derive(Args)]
struct SuiteLimits {
    /// Cost in US dollars, of all attempts together
    #[arg(long, value_name = "X", value_parser = amount)]
    max_budget_usd: Option<f64>,
    /// Tokens of all attempts together
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_total_tokens: Option<u64>,
    /// Turns of one attempt, where its task sets none [default: 50]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_turns: Option<u32>,
    /// Time for one attempt, where its task sets none
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    max_time: Option<Duration>,
}

pub(crate) async fn run(mut args: EvalArgs, home: &Path) -> Result<u8, Problem> {
    let mut signals = Signals::listen()?;
    if args.access.on_ask == OnAsk::Pause {
        return Err(Problem::misuse("an eval cannot pause, as nobody is there to approve"));
    }
    let suite = chosen_tasks(&args)?;
    let (tasks, progress_file) = (suite.names().len(), progress_file(&args, home)?);
    let attempts = tasks as u64 * u64::from(args.attempts);
    // A replay is free, and is there to test what has changed since the last.
    let is_fresh = args.fresh || args.model.replay.is_some();
    make_paths_absolute(&mut args.access)?;
    let EvalArgs { results, limits, model, access, append_system_prompt, .. } = args;
    let agent = move |agent: CodingAgent, attempt: &AttemptId<'_>| {
        let tape =
            |folder: &PathBuf| folder.join(format!("{}-{}.json", attempt.task, attempt.number));
        apply_shared_flags(agent, &model, &access)
            .each(model.record.as_ref().map(tape), CodingAgent::record)
            .each(model.replay.as_ref().map(tape), CodingAgent::replay)
            .each(&append_system_prompt, CodingAgent::instructions)
            .each(limits.max_turns, CodingAgent::max_turns)
            .each(limits.max_time, CodingAgent::max_time)
    };
    let eval =
        Eval::new(suite, agent).sandboxed(!args.no_sandbox).each(args.include, Eval::include);
    if args.validate {
        return tokio::select! {
            status = signals.next() => Ok(status),
            status = validate(eval, tasks) => status,
        };
    }

    let margin =
        Margin::points(results.margin).each(results.cost_margin, Margin::with_cost_percent);
    let baseline = results.baseline.as_ref().map(Report::read).transpose()?;
    results.save.iter().chain(&results.junit).try_for_each(|file| prepare_output_file(file))?;
    if is_fresh && progress_file.exists() {
        fs::remove_file(&progress_file)?;
    }
    let bar = progress_bar(attempts);
    let shown = bar.clone();
    let eval = eval
        .attempts(args.attempts)
        .jobs(args.jobs.into())
        .progress_file(progress_file)
        .each(limits.max_budget_usd, Eval::max_cost_usd)
        .each(limits.max_total_tokens, Eval::max_total_tokens)
        .each(&results.transcripts, Eval::transcripts)
        .each(baseline, |eval, baseline| eval.baseline(baseline, margin))
        .on_attempt(move |attempt| show(attempt, &shown, attempts));
    let ended = tokio::select! {
        status = signals.next() => Err(status),
        report = eval.run() => Ok(report),
    };
    let done = bar.position();
    bar.finish_and_clear();
    match ended {
        Ok(report) => print_results(&report.map_err(problem)?, &results),
        Err(status) => {
            note(&format!("stopped after {done} of {attempts} attempts; run it again to go on"));
            Ok(status)
        }
    }
}

/// An eval is sandboxed without having been asked to be.
fn problem(error: Error) -> Problem {
    match error {
        Error::Sandbox(error) => Problem::misuse(format!("{error}; see --no-sandbox")),
        error => error.into(),
    }
}

fn chosen_tasks(args: &EvalArgs) -> Result<Suite, Problem> {
    let mut suite = Suite::load(&args.suite)?;
    let names: Vec<_> = suite.names().collect();
    if let Some(unknown) = args.task.iter().find(|task| !names.contains(&task.as_str())) {
        let names = names.join(", ");
        return Err(Problem::misuse(format!(
            "there is no task {unknown:?}; the tasks are {names}"
        )));
    }
    suite.retain(|name| args.task.is_empty() || args.task.iter().any(|task| task == name));
    Ok(suite)
}

/// One for each suite, model, tape and pair of limits. The library tells other changes apart.
fn progress_file(args: &EvalArgs, home: &Path) -> io::Result<PathBuf> {
    let EvalArgs { model, limits, .. } = args;
    let models = (&model.model, &model.fallback_model, &model.record, &model.replay);
    let run = (args.suite.canonicalize()?, &args.task, models, limits.max_turns, limits.max_time);
    let hash = xxhash_rust::xxh3::xxh3_64(format!("{run:?}").as_bytes());
    Ok(home.join(format!("evals/{hash:016x}.jsonl")))
}

/// An agent takes relative paths from its own folder, which is a scratch copy.
fn make_paths_absolute(access: &mut AccessArgs) -> io::Result<()> {
    let given = access.settings.iter_mut().chain(&mut access.mcp_config);
    for file in given.filter(|given| !crate::args::is_json(given)) {
        *file = absolute(&*file)?.to_string_lossy().into_owned();
    }
    for folder in access.add_dir.iter_mut().chain(&mut access.plugin_dir) {
        *folder = absolute(&*folder)?;
    }
    Ok(())
}

/// Finds out now, and not after the money is spent, if a result cannot be written.
fn prepare_output_file(file: &Path) -> Result<(), Problem> {
    let is_new = file.symlink_metadata().is_err();
    let tried = (file.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::File::options().append(true).create(true).open(file))
        .and_then(|_| if is_new { fs::remove_file(file) } else { Ok(()) });
    tried.map_err(|error| Problem::misuse(format!("cannot write {}: {error}", file.display())))
}

async fn validate(eval: Eval, tasks: usize) -> Result<u8, Problem> {
    let flaws = eval.validate().await.map_err(problem)?;
    for flaw in &flaws {
        print(&format!("{}: {}", flaw.task, flaw.problem))?;
    }
    let sound = tasks - flaws.len();
    print(&format!("{sound} of {tasks} checks fail at the start and pass on their solution."))?;
    Ok(if flaws.is_empty() { 0 } else { FAILED })
}

/// A line for each attempt, which in a CI log is all the progress there is.
fn show(attempt: &Attempt, bar: &ProgressBar, attempts: u64) {
    bar.inc(1);
    let (done, task) = (bar.position(), one_line(&attempt.task, 200));
    let earlier = if attempt.resumed { " (in an earlier run)" } else { "" };
    let line =
        format!("[{done}/{attempts}] {task} #{} {}{earlier}", attempt.number, attempt.verdict);
    bar.suspend(|| note(&line));
}

fn print_results(report: &Report, results: &ResultArgs) -> Result<u8, Problem> {
    let json = serde_json::to_string_pretty(report).map_err(Problem::failure)?;
    let write = |file: &Option<PathBuf>, text: String| match file {
        Some(file) => fs::write(file, text)
            .map_err(|error| Problem::failure(format!("cannot write {}: {error}", file.display()))),
        None => Ok(()),
    };
    let is_baseline = |file: &Path| {
        let real = |file: &Path| file.canonicalize().ok();
        results.baseline.as_deref().is_some_and(|baseline| real(baseline) == real(file))
    };
    let would_spoil = |file: &Path| match is_baseline(file) {
        true => report.has_regressed() || !report.is_complete(),
        false => report.summary().pass_rate.is_none() && file.exists(),
    };
    let save = results.save.clone().filter(|file| !would_spoil(file));
    if let (Some(file), None) = (&results.save, &save) {
        note(&format!("{} is kept as it was, since this result is no baseline", file.display()));
    }
    let written = [write(&save, format!("{json}\n")), write(&results.junit, report.to_junit())];
    print(&if results.json { json } else { report.to_string() })?;
    written.into_iter().collect::<Result<(), _>>()?;
    if !report.is_complete() {
        note("some attempts have no result; once the cause is gone, run it again to make them");
    }
    Ok(match (report.has_regressed(), report.is_complete()) {
        (true, _) => FAILED,
        (false, false) => INCOMPLETE,
        (false, true) => 0,
    })
}
