//! The provider's cache, kept alive through a long call.

use harness_core::model::Settings;
use tokio::time::Instant;

use crate::support::*;

const CACHED: u64 = 10_000;

fn claude() -> ModelInfo {
    let price = Price::usd_per_million(1.0, 5.0).with_cache(0.25, 1.25);
    let mut info = ModelInfo::new("claude").with_price(price).with_cache_life(SECOND * 300);
    info.refreshes_cache = true;
    info.with_max_output_tokens(100)
}

/// Makes one call that takes `secs`. Gives the second at which each refresh came, of which each finds `found` tokens.
async fn waiting(secs: u64, info: ModelInfo, found: u64, task: Task) -> (Vec<String>, Outcome) {
    let (refreshes, began) = (Trace::default(), Instant::now());
    let seen = refreshes.clone();
    let model = model_fn(async move |request| {
        if request.settings().max_output_tokens == Some(0) {
            assert_eq!(texts(request.messages()), ["go"]);
            seen.push(began.elapsed().as_secs());
            return Ok(
                Reply::new([]).with_usage(Usage::new(0, 0).with_cache(found, CACHED - found))
            );
        }
        let first = request.messages().len() == 1;
        let reply = if first { acts([json!({"say": "a", "secs": secs})]) } else { done() };
        Ok(reply.with_usage(Usage::new(0, 10).with_cache(0, CACHED)))
    });
    let agent = Loop::builder(model.with_info(info), AllowAll).tool(act_tool(&Trace::default()));
    let agent = agent.limits(|limits| limits.tool_time = SECOND * 9_000).build().unwrap();
    let outcome = end(agent.run(task)).await;
    (refreshes.lines(), outcome)
}

fn kept_warm() -> Task {
    Task::new("go").settings(Settings::default().with_cache_kept_warm(true))
}

#[tokio::test(start_paused = true)]
async fn it_is_refreshed_before_it_lapses_until_that_has_cost_a_rewrite() {
    for (secs, expected) in
        [(200, &[][..]), (600, &["270", "540"]), (8_000, &["270", "540", "810", "1080"])]
    {
        let (refreshes, outcome) = waiting(secs, claude(), CACHED, kept_warm()).await;
        assert_eq!(refreshes, expected);
        assert_eq!(
            (outcome.turns(), outcome.usage().cache_read),
            (2, CACHED * expected.len() as u64)
        );
    }
    assert_eq!(waiting(600, claude(), CACHED, Task::new("go")).await.0, [""; 0]);
}

#[tokio::test(start_paused = true)]
async fn it_stops_with_a_warning_where_it_would_be_in_vain_or_over_budget() {
    let mut unable = claude();
    unable.refreshes_cache = false;
    for (info, found, task, count, words) in [
        (claude(), 0, kept_warm(), 1, "did not find it"),
        (unable, CACHED, kept_warm(), 0, "no way to refresh it"),
        (claude(), CACHED, kept_warm().max_total_tokens(25_000), 1, "does not fit the limit"),
    ] {
        let (refreshes, outcome) = waiting(2_000, info, found, task).await;
        assert_eq!(refreshes.len(), count, "{words}");
        assert_has(outcome.warnings().join("\n"), words);
    }
}
