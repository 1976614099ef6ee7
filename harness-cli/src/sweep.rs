//! `harness sweep`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use harness_core::{Budget, Check};
use harness_review::sweep::{Baseline, Fix, Report, Skipped, Sweep, SweepError};
use harness_sdk::{CodingAgent, Project};
use serde_json::json;

use crate::agent::{self, Each};
use crate::args::{AccessArgs, Goal, LimitArgs, ModelArgs, OnAsk, RunArgs};
use crate::problem::{FAILED, Problem};
use crate::stop::{Cause, Stop};
use crate::terminal::{note, print};

/// How many files that do not parse are named in a note.
const MAX_NAMED: usize = 5;

#[derive(Args)]
#[command(mut_args = crate::args::hide(&["json_schema", "on_ask"]))]
pub(crate) struct SweepArgs {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// Report only the findings that this baseline lacks
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write all findings to this file, as a baseline
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Leave out these files, as a line of .gitignore would; repeatable
    #[arg(long, value_name = "GLOB")]
    exclude: Vec<String>,
    /// Only print each direct import between the project's files, as JSON lines
    #[arg(long, conflicts_with_all = ["baseline", "save", "exclude", "fix"])]
    imports: bool,
    /// Have the agent mend each finding; a fix that --verify does not pass is taken back
    #[arg(long)]
    fix: bool,
    /// Always refused with --fix, which takes a fix back by undo.
    #[arg(long, hide = true, conflicts_with = "fix")]
    no_undo: bool,
    /// More instructions for the model
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, requires = "fix")]
    append_system_prompt: Vec<String>,
    #[command(flatten, next_help_heading = "Model, for --fix")]
    model: ModelArgs,
    #[command(flatten, next_help_heading = "When a fix is kept")]
    goal: Goal,
    #[command(flatten, next_help_heading = "Limits: turns for each finding, the others for all")]
    limits: LimitArgs,
    #[command(flatten, next_help_heading = "Settings, and tools and permissions for --fix")]
    access: AccessArgs,
}

impl From<SweepError> for Problem {
    fn from(error: SweepError) -> Self {
        match error {
            SweepError::Agent(error) => error.into(),
            SweepError::NotTakenBack { .. } => Self::failure(error),
            error => Self::misuse(error.to_string()),
        }
    }
}

/// `defaults` are the flags of a run that was given none.
pub(crate) async fn run(
    args: SweepArgs,
    defaults: RunArgs,
    project: &Project,
    home: &Path,
) -> Result<u8, Problem> {
    let SweepArgs { append_system_prompt, model, goal, limits, access, .. } = args;
    let run = RunArgs { append_system_prompt, model, goal, limits, access, ..defaults };
    let has_checks = !(run.goal.verify.is_empty() && run.goal.until.is_empty());
    if has_checks && !args.fix {
        return Err(Problem::misuse("a sweep runs checks only on its fixes; add --fix"));
    }
    let sweep = Sweep::new(project.folder()).each(&args.exclude, Sweep::exclude);
    if args.imports {
        let list = sweep.imports()?;
        note_skipped(&list.skipped);
        for import in &list.imports {
            print(&serde_json::to_string(import).map_err(Problem::failure)?)?;
        }
        return Ok(0);
    }
    let sweep = sweep
        .constraints(agent::describe(&run, project, home)?.read_constraints()?)
        .each(args.baseline.as_ref().map(Baseline::open).transpose()?, Sweep::baseline);
    let (report, fixes, cause) = match args.fix {
        true => fix(sweep, run, project, home, args.json).await?,
        false => (sweep.run().inspect(note_gaps)?, Vec::new(), None),
    };
    if let Some(file) = &args.save {
        report.to_baseline().save(file)?;
    }
    if args.json {
        #[derive(serde::Serialize)]
        struct Output<'a> {
            #[serde(flatten)]
            report: &'a Report,
            known: usize,
            fixes: &'a [serde_json::Value],
        }
        let output = Output { report: &report, known: report.known.len(), fixes: &fixes };
        print(&serde_json::to_string(&output).map_err(Problem::failure)?)?;
    } else {
        report.findings.iter().try_for_each(|finding| print(&finding.to_string()))?;
        let (new, known) = (count(report.findings.len(), "finding"), report.known.len());
        note(&if known == 0 { new } else { format!("{new}, beside {known} in the baseline") });
    }
    let is_accepted = args.save.is_some() && args.baseline.is_none();
    Ok(match cause {
        Some(Cause::Signal(status)) => status,
        _ if report.findings.is_empty() || is_accepted => 0,
        _ => FAILED,
    })
}

async fn fix(
    sweep: Sweep,
    mut run: RunArgs,
    project: &Project,
    home: &Path,
    is_json: bool,
) -> Result<(Report, Vec<serde_json::Value>, Option<Cause>), Problem> {
    if run.access.on_ask == OnAsk::Pause || run.goal.json_schema.is_some() {
        return Err(Problem::misuse("--fix takes neither --on-ask pause nor --json-schema"));
    }
    // The project passes its check before a fix too, which would end the run at once.
    let until = std::mem::take(&mut run.goal.until);
    run.goal.verify.extend(until);
    let check = run.goal.verify.pop().ok_or_else(|| {
        Problem::misuse(
            "--fix keeps only what a check verifies; add --verify CMD, such as your tests",
        )
    })?;
    run.goal.counted_at_start = run.goal.verify.clone();
    let is_strict = std::mem::take(&mut run.goal.strict);
    let stop = Stop::listen(run.limits.max_time.take())?;
    let agent = agent::describe(&run, project, home)?
        .strict(is_strict)
        .each(run.limits.max_total_tokens.map(Budget::tokens), CodingAgent::budget)
        .each(run.limits.max_budget_usd.map(Budget::usd), CodingAgent::budget);
    let mut fixer =
        stop.bound(Duration::ZERO, sweep.fixer(agent, home, Check::from(check))).await??;
    note_gaps(fixer.report());

    let stopped = || async { _ = stop.bound(Duration::ZERO, std::future::pending::<()>()).await };
    let mut fixes = Vec::new();
    while stop.cause().is_none()
        && let Some(fix) = fixer.next(stopped()).await?
    {
        if fixes.is_empty() {
            fix.outcome.warnings().iter().for_each(|warning| note(&format!("warning: {warning}")));
        }
        if !is_json {
            print(&told(&fix))?;
        }
        let mut entry = json!(fix);
        entry["cost_usd"] = json!(fix.outcome.cost().map(|cost| cost.as_usd()));
        fixes.push(entry);
    }
    if let Some(cause @ Cause::Time(_)) = stop.cause() {
        note(&Problem::from(cause).message);
    }
    agent::stop_servers(fixer.agent()).await;
    Ok((fixer.report().clone(), fixes, stop.cause()))
}

fn told(fix: &Fix) -> String {
    let Fix { finding, session, reason, .. } = fix;
    let what = format!("{} at {}:{} (session {session})", finding.kind, finding.path, finding.line);
    if fix.kept { format!("fixed: {what}") } else { format!("taken back: {what}: {reason}") }
}

fn note_gaps(report: &Report) {
    report.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    note_skipped(&report.skipped);
}

fn note_skipped(skipped: &Skipped) {
    let Skipped { unparsed, unresolved_imports, generated_or_vendored, .. } = skipped;
    if !unparsed.is_empty() {
        let named = unparsed[..unparsed.len().min(MAX_NAMED)].join(", ");
        let more = if unparsed.len() > MAX_NAMED { " and more" } else { "" };
        note(&format!(
            "skipped {} that did not parse: {named}{more}",
            count(unparsed.len(), "file")
        ));
    }
    if *unresolved_imports > 0 {
        note(&format!("skipped {} that did not resolve", count(*unresolved_imports, "import")));
    }
    if *generated_or_vendored > 0 {
        note(&format!("left out {}", count(*generated_or_vendored, "generated or vendored file")));
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
