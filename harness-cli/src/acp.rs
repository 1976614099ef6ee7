//! `harness acp`.

use std::path::Path;

use harness_core::Budget;
use harness_protocols::acp::Server;
use harness_sdk::CodingAgent;
use harness_sdk::tools::Sandbox;

use crate::agent::{Each, describe};
use crate::args::{AcpArgs, OnAsk, RunArgs};
use crate::problem::Problem;
use crate::resume::{had_sandbox, save_run_flags_hook};
use crate::signals::Signals;

/// `defaults` are the flags of a run that was given none.
pub(crate) async fn run(args: AcpArgs, defaults: RunArgs, home: &Path) -> Result<u8, Problem> {
    let AcpArgs { append_system_prompt, no_undo, model, mut limits, access } = args;
    let has_tape = model.record.is_some() || model.replay.is_some();
    if has_tape || model.native_schema || access.on_ask == OnAsk::Pause {
        return Err(Problem::misuse(
            "--record, --replay, --native-schema and --on-ask are for one run, not for acp",
        ));
    }
    // A limit on spending that began anew with each message would limit nothing.
    let (usd, tokens) = (limits.max_budget_usd.take(), limits.max_total_tokens.take());
    let budgets: Vec<_> =
        usd.map(Budget::usd).into_iter().chain(tokens.map(Budget::tokens)).collect();
    let asks_trust = !access.trust && !access.bare;
    let mut args = RunArgs { append_system_prompt, model, limits, access, ..defaults };
    args.session.no_undo = no_undo;

    let state = home.to_owned();
    let server = Server::coding(home, move |opening| {
        let agent = describe(&args, opening.project(), &state).map_err(|it| it.message)?;
        let has_sandbox = args.access.sandbox || opening.session().is_some_and(had_sandbox);
        Ok(agent
            .each(has_sandbox.then(Sandbox::new), CodingAgent::sandbox)
            .each(budgets.clone(), CodingAgent::budget)
            .hook(save_run_flags_hook(has_sandbox)))
    });
    let (mut signals, mut status) = (Signals::listen()?, 0);
    let (input, output) = (tokio::io::stdin(), tokio::io::stdout());
    let stop = async { status = signals.next().await };
    server.ask_for_trust(asks_trust).serve_until(input, output, stop).await?;
    if status != 0 {
        // All is closed, and the runtime would wait for a read of standard input that never ends.
        std::process::exit(status.into());
    }
    Ok(0)
}
