//! `replay-cost [--json] [--call-overhead=TOKENS] FILE...`: what recorded runs would have been billed for input, under each
//! way of keeping their history, and in money with their output. `docs/reference/benchmarks.md` has the method.

mod cache;
mod trajectory;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use harness_context::{ClearResults, Tiktoken};
use harness_core::compact::{Compaction, HistoryEdit};
use harness_core::message::{Block, Role};
use harness_core::model::{ModelInfo, Request};
use harness_core::testing::{ScriptedModel, TestRun};
use harness_core::tool::{READ_RESULT, ToolSpec};
use harness_core::{BoxError, Compactor, Message};
use serde_json::json;

use cache::{Cache, PREFIX_TOKENS, Scale};

const SUMMARY_AT: u64 = 180_000;
const SUMMARY_TOKENS: usize = 2_000;
const KEEP_TURNS: usize = 10;
/// List prices, in dollars a million tokens.
const INPUT_USD: f64 = 3.0;
const OUTPUT_USD: f64 = 15.0;
const FLEX_SHARE: f64 = 0.5;

#[derive(Clone, Copy)]
enum Policy {
    Default,
    KeptWarm,
    AppendOnly,
    Sliding,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let (flags, files): (Vec<_>, Vec<_>) = std::env::args_os()
        .skip(1)
        .map(PathBuf::from)
        .partition(|word| word.to_string_lossy().starts_with("--"));
    let as_json = flags.iter().any(|flag| flag == "--json");
    let overhead =
        |flag: &PathBuf| flag.to_str()?.strip_prefix("--call-overhead=")?.parse::<u16>().ok();
    let scale = Scale { call_overhead: flags.iter().find_map(overhead).unwrap_or(0).into() };
    if files.is_empty() || flags.iter().any(|flag| flag != "--json" && overhead(flag).is_none()) {
        eprintln!("usage: replay-cost [--json] [--call-overhead=TOKENS] FILE...");
        return 2.into();
    }
    let mut bills = Vec::new();
    for file in &files {
        let [default, append_only, sliding, uncached, kept_warm, output] =
            match bill_file(file, scale).await {
                Ok(bill) => bill.map(|tokens| tokens.round() as u64),
                Err(error) => {
                    eprintln!("{}: {error}", file.display());
                    return 1.into();
                }
            };
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let share = default as f64 / append_only as f64;
        let in_usd = |input| (input as f64 * INPUT_USD + output as f64 * OUTPUT_USD) / 1e6;
        let (usd, flex_usd, warm_usd) =
            (in_usd(default), in_usd(default) * FLEX_SHARE, in_usd(kept_warm));
        if !as_json {
            println!(
                "{name:26} default {default:8} ({share:.3})  append_only {append_only:8}  sliding {sliding:8}  uncached {uncached:9}  with output ${usd:.2}, flex ${flex_usd:.2}, kept warm ${warm_usd:.2}"
            );
        } else {
            println!(
                "{}",
                json!({"name": name, "default": default, "append_only": append_only, "sliding": sliding, "uncached": uncached,
                    "output": output, "usd": {"default": usd, "flex": flex_usd, "kept_warm": warm_usd}})
            );
        }
        bills.push((default as f64, append_only as f64));
    }
    if !as_json {
        let total = bills.iter().map(|bill| bill.0).sum::<f64>()
            / bills.iter().map(|bill| bill.1).sum::<f64>();
        let shares = || bills.iter().map(|(default, append_only)| default / append_only);
        let (mean, worst) =
            (shares().sum::<f64>() / bills.len() as f64, shares().fold(0.0, f64::max));
        println!(
            "default as a share of append_only: total {total:.3}, mean {mean:.3}, worst {worst:.3}"
        );
    }
    ExitCode::SUCCESS
}

async fn bill_file(file: &Path, scale: Scale) -> Result<[f64; 6], BoxError> {
    let (messages, run) =
        (trajectory::read(file)?, TestRun::builder().token_counter(Tiktoken).build());
    let (default, _) = replay(&run, &messages, scale, Policy::Default).await?;
    let (append_only, uncached) = replay(&run, &messages, scale, Policy::AppendOnly).await?;
    let (sliding, _) = replay(&run, &messages, scale, Policy::Sliding).await?;
    let (kept_warm, _) = replay(&run, &messages, scale, Policy::KeptWarm).await?;
    let replies = messages.iter().filter(|(message, _)| message.role() == Role::Assistant);
    let output = replies.map(|(reply, _)| reply.tokens(&Tiktoken)).sum::<u64>() as f64;
    if uncached == 0.0 {
        Err("it has no replies".into())
    } else {
        Ok([default, append_only, sliding, uncached, kept_warm, output])
    }
}

/// The billed input, with a cache and without.
async fn replay(
    run: &TestRun,
    messages: &[(Message, f64)],
    scale: Scale,
    policy: Policy,
) -> Result<(f64, f64), BoxError> {
    // A window that counts as full just where the summary is due.
    let model = ModelInfo::new("replay")
        .with_context_window((SUMMARY_AT - PREFIX_TOKENS) / 4 * 5)
        .with_cache_life(cache::LIFE);
    let model = ScriptedModel::new([]).with_info(model);
    let mut request = Request::new([]).with_tools([ToolSpec::new(READ_RESULT, "", json!({}))]);
    let (mut cache, mut billed, mut uncached, mut last_sent) = (Cache::default(), 0.0, 0.0, 0.0);
    for (message, time) in messages {
        if message.role() == Role::Assistant {
            let mut idle =
                Duration::try_from_secs_f64(time - std::mem::replace(&mut last_sent, *time))
                    .unwrap_or_default();
            // A wait for the user is between runs, where nothing refreshes.
            let waits_for_a_call =
                request.messages().last().is_some_and(|last| last.role() == Role::Tool);
            if matches!(policy, Policy::KeptWarm) && waits_for_a_call {
                let (cost, unused) = cache.keep_warm(idle);
                (billed, idle) = (billed + cost, unused);
            }
            if idle > cache::LIFE {
                cache.expire();
            }
            let mut send = |history: &Compaction| {
                billed += cache.send(history, scale);
                uncached += scale.size(history, history.messages()) as f64;
            };
            let mut history = run.compaction(request, model.clone(), idle);
            let edit = policy.edit(&history).await?;
            if !edit.is_empty() {
                history = history.after(&edit)?;
            }
            if scale.size(&history, history.messages()) > SUMMARY_AT {
                send(&history);
                let summary = Message::note(" word".repeat(SUMMARY_TOKENS));
                history = history
                    .after(&HistoryEdit::new().replace(0..start_of_kept(&history), [summary]))?;
            }
            send(&history);
            request = history.request().clone();
        }
        request = request.and_message(message.clone());
    }
    Ok((billed, uncached))
}

impl Policy {
    async fn edit(self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
        let mut edit = HistoryEdit::new();
        match self {
            Self::Default | Self::KeptWarm if ClearResults::new().is_due(history) => {
                edit = ClearResults::new().compact(history).await?
            }
            Self::Default | Self::KeptWarm | Self::AppendOnly => {}
            Self::Sliding => {
                for at in history.request().settled().end..start_of_kept(history) {
                    if let Some(mut result) = history.messages()[at].result().cloned() {
                        result.content = vec![Block::text(history.stub(at))];
                        edit = edit.replace(at..at + 1, [result.into()]);
                    }
                }
            }
        }
        Ok(edit)
    }
}

fn start_of_kept(history: &Compaction) -> usize {
    let mut replies = history
        .messages()
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, message)| message.role() == Role::Assistant);
    replies.nth(KEEP_TURNS - 1).map_or(0, |(at, _)| at)
}
