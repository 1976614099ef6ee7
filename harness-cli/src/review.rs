//! `harness review`.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand, ValueEnum, value_parser};
use harness_core::Budget;
use harness_review::review::{Change, Review, ReviewError, Reviewer, Severity, repository_root};
use harness_sdk::{Project, coding_agent, providers};

use crate::agent::{Each, apply_shared_flags, project_reviewer, settings};
use crate::args::{AccessArgs, ModelArgs, amount, seconds};
use crate::problem::{FAILED, INCOMPLETE, Problem};
use crate::signals::Signals;
use crate::terminal::{note, one_line, print, progress_bar};

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, mut_args = crate::args::hide(&["record", "replay", "mask"]))]
pub(crate) struct ReviewArgs {
    #[command(subcommand)]
    feedback: Option<FeedbackCommand>,
    /// What to compare with; main... is where this branch left main
    #[arg(default_value = "HEAD")]
    revision: String,
    /// Review what is staged, in place of the working tree
    #[arg(long)]
    staged: bool,
    /// What standard output holds
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    format: Format,
    /// Use no model: print what would be sent and what is dropped, as JSON
    #[arg(long)]
    dry_run: bool,
    /// What the change is meant to do, such as a pull request's title
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    title: Option<String>,
    /// Also show the findings that an earlier review reported
    #[arg(long)]
    all: bool,
    /// Ask the model again about units that have not changed
    #[arg(long)]
    fresh: bool,
    /// Show only findings that are at least this grave [default: medium]
    #[arg(long, value_name = "LEVEL", value_parser = severity())]
    min_severity: Option<Severity>,
    /// Show at most this many new findings [default: 10]
    #[arg(long, value_name = "N", value_parser = count(10_000))]
    max_findings: Option<usize>,
    /// Have this many finders read each unit
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = count(16))]
    finders: usize,
    /// Keep only what this many finders say [default: most of them]
    #[arg(long, value_name = "N", value_parser = count(16))]
    agree: Option<usize>,
    /// Leave out the second pass, which tries to refute each claim
    #[arg(long)]
    no_refute: bool,
    /// Compare findings by this model's embeddings, in place of their words
    #[arg(long, value_name = "PROVIDER/NAME")]
    embedding_model: Option<String>,
    /// That model's server, with /v1
    #[arg(long, value_name = "URL", requires = "embedding_model")]
    embedding_base_url: Option<String>,

    #[command(flatten, next_help_heading = "Limits")]
    limits: ReviewLimits,
    #[command(flatten, next_help_heading = "Model")]
    model: ModelArgs,
}

#[derive(Args)]
struct ReviewLimits {
    /// Cost in US dollars, of the whole review
    #[arg(long, value_name = "X", value_parser = amount)]
    max_budget_usd: Option<f64>,
    /// Tokens of the whole review
    #[arg(long, value_name = "N", value_parser = value_parser!(u64).range(1..))]
    max_total_tokens: Option<u64>,
    /// Time for the whole review
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    max_time: Option<Duration>,
    /// Units that the model is given; the rest are named as unreviewed [default: 200]
    #[arg(long, value_name = "N", value_parser = count(100_000))]
    max_units: Option<usize>,
    /// Characters of code in a unit, from 4000 [default: 8000]
    #[arg(long, value_name = "N", value_parser = count(1_000_000))]
    context_chars: Option<usize>,
    /// How many units are reviewed at once [default: 4]
    #[arg(short, long, value_name = "N", value_parser = count(256))]
    jobs: Option<usize>,
}

#[derive(Subcommand)]
enum FeedbackCommand {
    /// Note that a finding was right
    Accept {
        /// The finding
        id: String,
    },
    /// Note that a finding is not wanted; it is not shown again
    Dismiss {
        /// The finding
        id: String,
        /// Why, for the team and for later reviews
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
        /// The finding is from another machine, such as CI's, so take its whole id on trust
        #[arg(long)]
        unseen: bool,
    },
    /// Show acceptance by category, and the noisiest ones
    Stats {
        /// Print a JSON object
        #[arg(long)]
        json: bool,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
    Sarif,
    Rdjsonl,
}

fn count(most: i64) -> impl TypedValueParser<Value = usize> {
    value_parser!(u32).range(1..=most).map(|count| count as usize)
}

fn severity() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(["low", "medium", "high"])
        .try_map(|level| serde_json::from_value(level.into()))
}

/// Status 1 says that there are findings, so no error has it.
impl From<ReviewError> for Problem {
    fn from(error: ReviewError) -> Self {
        match error {
            ReviewError::Agent(error) => Self::misuse(Self::from(error).message),
            error => Self::misuse(error.to_string()),
        }
    }
}

/// `access` is that of a run that was given no flags.
pub(crate) async fn run(args: ReviewArgs, access: &AccessArgs, home: &Path) -> Result<u8, Problem> {
    let mut signals = Signals::listen()?;
    let work = async {
        match &args.feedback {
            Some(command) => give_feedback(command, home).await.map(|()| 0),
            None => review(&args, access, home).await,
        }
    };
    tokio::select! {
        status = work => status,
        status = signals.next() => {
            note("stopped, so the review is incomplete; run it again to go on");
            Ok(status)
        }
    }
}

async fn review(args: &ReviewArgs, access: &AccessArgs, home: &Path) -> Result<u8, Problem> {
    let ReviewArgs { limits, model, .. } = args;
    if model.record.is_some() || model.replay.is_some() {
        return Err(Problem::misuse("a review has no tape; leave out --record and --replay"));
    }
    if args.dry_run && matches!(args.format, Format::Sarif | Format::Rdjsonl) {
        return Err(Problem::misuse("--dry-run prints JSON; leave out --format"));
    }
    let change = match args.staged {
        true => Change::staged(".", &args.revision).await?,
        false => Change::working_tree(".", &args.revision).await?,
    };
    let change = change.each(&args.title, Change::with_title);
    let reviewer = project_reviewer(&Project::new(change.root(), home)?)
        .finders(args.finders, args.agree.unwrap_or(args.finders / 2 + 1))
        .refute(!args.no_refute)
        .fresh(args.fresh)
        .repeat(args.all)
        .each(args.min_severity, Reviewer::min_severity)
        .each(args.max_findings, Reviewer::max_findings)
        .each(limits.max_budget_usd.map(Budget::usd), Reviewer::budget)
        .each(limits.max_total_tokens.map(Budget::tokens), Reviewer::budget)
        .each(limits.max_time, Reviewer::max_time)
        .each(limits.max_units, Reviewer::max_units)
        .each(limits.context_chars, Reviewer::context_chars)
        .each(limits.jobs, Reviewer::jobs);
    if args.dry_run {
        let plan = reviewer.plan(&change).await?;
        plan.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
        print(&serde_json::to_string(&plan).map_err(Problem::failure)?)?;
        return Ok(0);
    }

    let name = model
        .model
        .as_deref()
        .filter(|name| !name.is_empty())
        .ok_or(harness_sdk::Error::NoModel)?;
    let embedder = args.embedding_model.as_ref().map(|name| {
        let builder =
            providers::model(name).each(&args.embedding_base_url, |it, url| it.base_url(url));
        builder.build_embedder().map_err(|error| Problem::misuse(error.to_string()))
    });
    let bar = progress_bar(0);
    let shown = bar.clone();
    let reviewer = reviewer
        .model(apply_shared_flags(coding_agent("."), model, access).models().named(name)?)
        .each(settings(model), Reviewer::settings)
        .each(embedder.transpose()?, Reviewer::embedder)
        .on_progress(move |done, all| {
            shown.set_length(all as u64);
            shown.set_position(done as u64);
            // In a CI log, a line for each tenth is all the progress there is.
            if done > 0 && done * 10 / all != (done - 1) * 10 / all && !io::stderr().is_terminal() {
                note(&format!("{done} of {all} units"));
            }
        });
    let review = reviewer.review(&change).await;
    bar.finish_and_clear();
    print_results(&review?, args.format)
}

fn print_results(review: &Review, format: Format) -> Result<u8, Problem> {
    review.warnings.iter().for_each(|warning| note(&format!("warning: {warning}")));
    let text = match format {
        Format::Text => review.to_string(),
        Format::Json => review.to_json(),
        Format::Sarif => review.to_sarif(),
        Format::Rdjsonl => review.to_rdjsonl(),
    };
    // To reviewdog, an empty line is an error.
    if !text.is_empty() {
        print(&text)?;
    }
    if format != Format::Text {
        note(&review.summary());
    }
    if !review.reported_before.is_empty() {
        note("--all shows the findings that were reported before");
    }
    Ok(match (review.is_complete(), review.is_clean()) {
        (false, _) => INCOMPLETE,
        (true, false) => FAILED,
        (true, true) => 0,
    })
}

async fn give_feedback(command: &FeedbackCommand, home: &Path) -> Result<(), Problem> {
    let root = repository_root(".").await?;
    let feedback = project_reviewer(&Project::new(&root, home)?).feedback(root);
    let (verb, id, given) = match command {
        FeedbackCommand::Stats { json: false } => {
            return Ok(print(&feedback.stats()?.to_string())?);
        }
        FeedbackCommand::Stats { json: true } => {
            return Ok(print(
                &serde_json::to_string(&feedback.stats()?).map_err(Problem::failure)?,
            )?);
        }
        FeedbackCommand::Accept { id } => ("accepted", id, feedback.accept(id)),
        FeedbackCommand::Dismiss { id, reason, unseen } => {
            let reason = reason.as_deref().unwrap_or_default();
            let given = if *unseen {
                feedback.dismiss_unseen(id, reason)
            } else {
                feedback.dismiss(id, reason)
            };
            if !unseen && let Err(error @ ReviewError::UnknownFinding { .. }) = &given {
                return Err(Problem::misuse(format!(
                    "{error}, with --unseen if that was on another machine"
                )));
            }
            ("dismissed", id, given)
        }
    };
    print(format!("{verb} {id} {}", one_line(&given?, 200)).trim_end())?;
    note("commit .harness/review to share this with your team");
    Ok(())
}
