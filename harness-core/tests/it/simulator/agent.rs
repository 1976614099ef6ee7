//! The simulated product: its tools, its policies and its guard.

use harness_core::hook::{AfterModel, BeforeReply};
use harness_core::permission::{Decision, Pause, policy_fn};
use harness_core::tool::external_tool;
use tokio::time::sleep;

use super::store::Disk;
use super::vendor::{Retrying, Vendor};
use super::world::{LEAK, SECRETS, World};
use crate::support::*;

pub(super) fn build(world: &World, session: &str) -> LoopBuilder {
    let model = Retrying(Vendor { world: world.clone(), session: session.into() });
    let policy = policy_fn(async |call| match call.input()["kind"].as_str() {
        Some("forbidden") => Decision::deny("never"),
        Some("risky") => Decision::ask("it is risky"),
        _ => Decision::Allow,
    });
    let guard = On(|after: &mut AfterModel| {
        if after.reply().message.text().contains(LEAK) {
            after.halt("a leak");
        }
    });
    let specialist = Loop::builder(model.clone(), AllowAll)
        .tools(
            [work("work", world), work("hidden", world), work("special", world)].map(AnyTool::new),
        )
        .build()
        .unwrap();
    Loop::builder(model.clone(), policy)
        .handoff("specialist", "Specialises.", &specialist)
        .tool(work("careful", world).needs_approval())
        .tool(switch())
        .tool(work("switched", world).only_when(is_switched_on))
        .hook(guardrail())
        .tool(work("work", world))
        .tool(work("hidden", world))
        .tool(delegate())
        .tool(consult(model))
        .tool(external_tool::<Value>("browser", "Asks."))
        .hook(guard)
        .approver(Pause)
        .store(Disk(world.clone()))
        .limits(|limits| (limits.result_chars, limits.parallel_calls) = (400, 4))
}

/// What each task adds to the loop.
pub(super) fn restrict(task: Task) -> Task {
    let policy = policy_fn(async |call| match call.input()["kind"] == "private" {
        true => Decision::deny("it is private"),
        false => Decision::Allow,
    });
    task.policy(policy).retain_tools(|name| name != "hidden")
}

fn guardrail() -> impl Hook {
    let guard = hook_fn(async |reply: &mut BeforeReply| {
        let Some(secret) = SECRETS.iter().position(|secret| reply.text() == *secret) else {
            return Ok(());
        };
        // Long enough for a cancellation to fall into it.
        sleep(SECOND * 2).await;
        match secret {
            0 => reply.set_text("nothing"),
            1 => reply.send_back("Say less."),
            _ => reply.refuse("it says too much"),
        }
        Ok(())
    });
    guard.hold_text()
}

fn is_switched_on(run: &RunContext) -> bool {
    run.session().state("on").unwrap_or(false)
}

fn switch() -> impl Tool {
    let switch = async |(), context: ToolContext| {
        context.session().set_state("on", &!is_switched_on(&context))?;
        Ok("switched".into())
    };
    tool_fn("switch", "Switches.", switch).with_effects(|_| Effects::none().uses_session("on"))
}

fn work(name: &'static str, world: &World) -> impl Tool + use<> {
    let world = world.clone();
    let work = async move |input: Value, context: ToolContext| {
        let is_allowed = match name {
            "special" => context.agent().is_some(),
            "switched" => is_switched_on(&context) || context.subagent().is_some(),
            _ => true,
        };
        if !is_allowed {
            world.violation(format!("{name} ran although the run did not have it"));
        }
        world.saw(name);
        // Calls that end at the same moment are the ones that meet at the store.
        sleep(SECOND * world.pick(0..2) as u32).await;
        world.effect(&input);
        match world.pick(0..30) {
            0 => sleep(SECOND * 1_000).await,
            1 => return Err("it failed".into()),
            _ => {}
        }
        Ok(format!("{input} {}", "⣿".repeat(world.pick(0..900) as usize)).into())
    };
    tool_fn(name, "Works.", work).with_effects(|input| match input["kind"] == "read" {
        true => Effects::none().reads_resource("files"),
        false => Effects::none().writes_resource((input["name"].as_u64().unwrap() % 3).to_string()),
    })
}

fn delegate() -> impl Tool {
    let delegate = async |_: Value, context: ToolContext| {
        Ok(context
            .run_subagent("helper", Task::new("help").max_turns(8))
            .await?
            .text()
            .len()
            .to_string()
            .into())
    };
    tool_fn("delegate", "Delegates.", delegate).with_effects(|_| Effects::none().delegates())
}

fn consult(model: Retrying) -> impl Tool {
    let consult = async move |input: Value, context: ToolContext| {
        for _ in 0..4 {
            let question = format!("Well, {}? {}", input["name"], "Think. ".repeat(100));
            context.new_request([Message::user(question)]).send_to(&model).await?;
        }
        Ok("consulted".into())
    };
    tool_fn("consult", "Asks.", consult).with_effects(|_| Effects::none())
}
