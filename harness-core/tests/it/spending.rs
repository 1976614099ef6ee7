//! A budget against the bill: across kills, for dense input, and for runs that it can afford.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use harness_core::message::Image;
use harness_core::model::Delta;
use harness_core::store::MemoryStore;
use tokio::time::sleep;

use crate::faulty_store::FaultyStore;
use crate::support::*;

/// Bills 1,000 tokens a request, each of which takes a second, and never stops calling.
fn never_stopping(bill: &Arc<AtomicU64>) -> impl Model + Clone + use<> {
    let bill = bill.clone();
    let respond = async move |request: Request| {
        let number = bill.fetch_add(1_000, Relaxed);
        sleep(SECOND).await;
        let usage = Usage::new(0, request.settings().max_output_tokens.unwrap_or(1_000));
        bill.fetch_sub(1_000 - usage.output, Relaxed);
        Ok(act(number).with_usage(usage))
    };
    model_fn(respond).with_info(ModelInfo::new("tireless").with_max_output_tokens(1_000))
}

#[tokio::test(start_paused = true)]
async fn a_kill_loses_no_more_than_the_request_in_flight() {
    for spender in ["subagent", "nested", "tool"] {
        let bill = Arc::default();
        let model = never_stopping(&bill);
        let ask = json!({"prompt": "work"});
        let inner = Loop::builder(model.clone(), AllowAll).tool(act_tool(&Trace::default()));
        let inner = inner.max_turns(1_000).build().unwrap().as_tool("subagent", "Works.");
        let nested = Rig::new([Reply::call("subagent", &ask)]).agent().tool(inner.clone());
        let tool = tool_fn("tool", "Asks.", async move |_: Value, context| {
            loop {
                context.new_request([Message::user("Well?")]).send_to(&model).await?;
            }
        });
        let agent = Rig::new([Reply::call(spender, &ask), done()])
            .agent()
            .tool(inner)
            .tool(nested.build().unwrap().as_tool("nested", "Delegates."))
            .tool(tool.with_effects(|_| Effects::none()))
            .store(FaultyStore::new(MemoryStore::new()))
            .max_total_tokens(50_000)
            .build()
            .unwrap();
        crash_after(30, agent.run(task("s"))).await;
        sleep(SECOND).await;
        let reported = end(agent.run(Task::resume("s"))).await.usage().total();
        let bill = bill.load(Relaxed);
        assert!((40_000..=51_000).contains(&bill) && reported + 1_000 >= bill, "{spender}: {bill}");
    }
}

/// Writes `length` tokens if it may, and refuses a cap above its own `limit`.
fn writer(length: u64, limit: u64, asked: &Trace) -> impl Model + use<> {
    let asked = asked.clone();
    let respond = async move |request: Request| {
        let cap = request.settings().max_output_tokens;
        asked.push(format!("{cap:?}"));
        sleep(SECOND * 10).await;
        if cap > Some(limit) {
            return Err(ModelError::new(ModelErrorKind::BadRequest, "le nombre est trop grand"));
        }
        let output = length.min(cap.unwrap_or(limit));
        let stop = if output < length { StopReason::MaxTokens } else { StopReason::Complete };
        Ok(done().with_stop(stop).with_usage(Usage::new(5, output)))
    };
    model_fn(respond).with_info(ModelInfo::new("new").with_price(Price::usd_per_million(3.0, 15.0)))
}

#[tokio::test(start_paused = true)]
async fn a_long_reply_that_the_budget_can_afford_is_not_cut() {
    for (usd, length, caps) in [(100.0, 12_000, ["None"]), (1.5, 60_000, ["Some(64000)"])] {
        let asked = Trace::default();
        let agent = Loop::builder(writer(length, 128_000, &asked), AllowAll).max_cost_usd(usd);
        assert_eq!(
            (go(agent).await.status(), asked.lines()),
            (Status::Answered, caps.map(String::from).into())
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_that_refuses_the_cap_gets_a_modest_one_from_then_on() {
    let asked = Trace::default();
    let agent = Loop::builder(writer(100, 16_384, &asked), AllowAll).max_cost_usd(1.5);
    let run = agent.build().unwrap().run("go");
    run.handle().follow_up("again").unwrap();
    assert_eq!(run.await.unwrap().usage().total(), 210);
    assert_eq!(asked.lines(), ["Some(64000)", "Some(8192)", "Some(8192)"]);
}

#[tokio::test(start_paused = true)]
async fn subagents_under_a_small_budget_still_run_side_by_side() {
    let child = Loop::builder(writer(100, 128_000, &Trace::default()), AllowAll).build().unwrap();
    let calls = (0..4)
        .fold(Reply::new([]), |reply, n| reply.and_call("child", json!({"prompt": n.to_string()})));
    let priced = ModelInfo::new("parent").with_price(Price::usd_per_million(3.0, 15.0));
    let agent = Rig::new([calls, done()]).with_info(priced).agent();
    let outcome = go(agent.tool(child.as_tool("child", "Writes.")).max_cost_usd(2.0)).await;
    assert_eq!((statuses(outcome.messages()), outcome.duration()), (vec![Done; 4], SECOND * 10));
}

#[tokio::test(start_paused = true)]
async fn a_broken_attempt_counts_no_more_output_than_it_had_time_for() {
    for (secs, streamed, output) in
        [(0, 4, 504), (20, 4, 20_504), (0, 9_000, 9_500), (900, 4, 64_000)]
    {
        let broken = model_fn(async move |request: Request| {
            request.emit(Delta::Text(&"x".repeat(streamed)));
            sleep(SECOND * secs).await;
            Err(ModelError::new(ModelErrorKind::BrokenStream, "cut"))
        });
        let broken = broken.with_info(ModelInfo::new("m").with_max_output_tokens(64_000));
        let outcome = go(Loop::builder(broken, AllowAll).max_total_tokens(1_000_000)).await;
        assert_eq!(outcome.usage().output, output);
    }
}

#[tokio::test]
async fn text_and_pictures_far_over_their_estimate_do_not_pass_a_limit() {
    fn billed(block: &Block) -> u64 {
        match block {
            Block::Text { text, .. } => text.len() as u64,
            Block::Result(result) => result.content.iter().map(billed).sum(),
            Block::Image(_) => 4_784,
            _ => 0,
        }
    }
    let model = model_fn(async |request: Request| {
        let input = request.messages().iter().flat_map(Message::content).map(billed).sum();
        Ok(Reply::call("look", json!({"n": input})).with_usage(Usage::new(input, 10)))
    });
    let picture = Image::from_bytes(b"GIF89a\x01\0\x01\0\0\0\0\0;").unwrap();
    let dense = ["⠋⠙⠹⠸", "MZXW6YTBOI4Q", "አማርኛ"].map(|text| ToolOutput::from(text.repeat(500)));
    for output in dense.into_iter().chain([picture.into()]) {
        let prompt = format!("go {}", output.text());
        let look = tool_fn("look", "Looks.", async move |_: Value, _| Ok(output));
        let agent = Loop::builder(model.clone(), AllowAll).tool(look).build().unwrap();
        for limit in (3_000..40_000).step_by(997) {
            let limited = |task: Task| agent.run(task.max_total_tokens(limit));
            end(limited(Task::new(&prompt).session(limit.to_string()).max_turns(2))).await;
            let outcome = end(limited(Task::resume(limit.to_string()))).await;
            assert_eq!(outcome.status(), Status::MaxTokens);
            assert!(outcome.usage().total() <= limit, "{limit}: {:?}", outcome.usage());
        }
    }
}

#[tokio::test]
async fn a_wrappers_reply_is_known_for_what_it_is_and_not_by_its_figures() {
    let total = async |how: &'static str, usage: Option<Usage>| {
        let reply = move || usage.map_or(done(), |usage| done().with_usage(usage));
        let wrapper = model_fn(async move |request: Request| {
            let inner = request.send_to(&ScriptedModel::new([reply()])).await?;
            Ok(match how {
                "passes it on" => inner,
                "copies its usage" => Reply::text("redacted").with_usage(inner.usage.unwrap()),
                _ => reply(),
            })
        });
        go(Loop::builder(wrapper, AllowAll).max_total_tokens(10_000)).await.usage().total()
    };
    let usage = Some(Usage::new(70, 30));
    assert_eq!(total("passes it on", usage).await, 100);
    assert_eq!(total("copies its usage", usage).await, 100);
    assert_eq!(total("answers too", usage).await, 200);
    assert_eq!(total("answers too", None).await, 2 * total("passes it on", None).await);
}
