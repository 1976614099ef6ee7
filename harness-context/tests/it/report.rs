//! Reports, made from real runs of a model whose usage is scripted.

use std::ops::Range;
use std::time::Duration;

use futures::TryStreamExt;
use harness_context::{FileStore, HistoryChange, MissCause, Report};
use harness_core::compact::{Compaction, HistoryEdit};
use harness_core::model::{ModelError, ModelErrorKind, ModelInfo, Reply};
use harness_core::session::Sessions;
use harness_core::testing::ScriptedModel;
use harness_core::{
    AllowAll, BoxError, Compactor, Cost, Event, EventKind, Loop, LoopBuilder, Message, Price,
    Spend, Task, Usage, async_trait,
};
use serde_json::json;

fn info(name: &str) -> ModelInfo {
    ModelInfo::new(name).with_price(Price::usd_per_million(10.0, 50.0).with_cache(1.0, 12.5))
}

/// A reply with this much input fresh, read and written.
fn used([fresh, read, written]: [u64; 3]) -> Reply {
    Reply::text("ok").with_usage(Usage::new(fresh, 10).with_cache(read, written))
}

fn model(usage: &[[u64; 3]]) -> ScriptedModel {
    ScriptedModel::new(usage.iter().copied().map(used)).with_info(info("big"))
}

fn agent(model: ScriptedModel) -> LoopBuilder {
    Loop::builder(model, AllowAll).section("rules", "Be brief.")
}

fn task() -> Task {
    Task::new("Go.").session("s")
}

async fn ask(agent: &Loop, times: usize) {
    for _ in 0..times {
        agent.run(task()).await.unwrap();
    }
}

async fn read(agent: &Loop) -> Report {
    Report::read(&agent.sessions(), "s").await.unwrap()
}

async fn report_of(usage: &[[u64; 3]]) -> Report {
    let agent = agent(model(usage)).build().unwrap();
    ask(&agent, usage.len()).await;
    read(&agent).await
}

/// The report, had `minutes` passed before the last run, with a cache that lives for ten.
async fn read_after(agent: &Loop, minutes: u64) -> Report {
    let events = agent.sessions().events("s", 0).await.unwrap();
    let events: Vec<Event> = events.try_collect().await.unwrap();
    let is_start = |event: &Event| matches!(event.kind, EventKind::Started { .. });
    let last_run = events.iter().rposition(is_start).unwrap();
    let mut report = Report::new();
    for (at, mut event) in events.into_iter().enumerate() {
        event.at_ms = 1 + if at < last_run { 0 } else { minutes * 60_000 };
        if let EventKind::Reply { reply, .. } = &mut event.kind {
            reply.cache_life = Some(Duration::from_secs(600));
        }
        report.record(&event);
    }
    report
}

fn misses(report: &Report) -> Vec<String> {
    report.misses().map(|(turn, miss)| format!("{}: {miss}", turn.number)).collect()
}

/// Drops these messages once there are five.
struct DropRange(Range<usize>);

#[async_trait]
impl Compactor for DropRange {
    fn is_due(&self, history: &Compaction) -> bool {
        history.messages().len() == 5
    }

    async fn compact(&self, _: &Compaction) -> Result<HistoryEdit, BoxError> {
        Ok(HistoryEdit::new().replace(self.0.clone(), []))
    }
}

#[tokio::test]
async fn turns_and_spend_without_a_reply_add_up_to_the_sessions_spend() {
    let wasted = Spend::new(Usage::new(700, 3), info("big").price);
    let calls = Reply::call("a", "{}").and_call("b", "{}").and_call("a", "{}");
    let model = ScriptedModel::new([calls.with_usage(Usage::new(4, 20).with_cache(0, 5000))])
        .then_fail(ModelError::new(ModelErrorKind::Other, "cut").with_spend(wasted))
        .then(used([1000, 5000, 4000]))
        .with_info(info("big"));
    let agent = agent(model).build().unwrap();
    agent.run(task()).await.unwrap_err();
    assert_eq!(read(&agent).await.other_spend(), wasted);
    let outcome = agent.run(task()).await.unwrap();

    let report = read(&agent).await;
    assert_eq!(report.spend(), outcome.session_spend());
    assert_eq!((report.turns()[1].other_spend, report.turns()[1].cache_share()), (wasted, 0.5));
    let table = "
 Turn   Input  Fresh  Cache read  Cache write  Output  Cached     Cost  Tools (tokens of each result)
    1   5,004      4           0        5,000      20      0%  $0.0635  a ×2 (29 + 29), b (29)
other     700    700           0            0       3      0%  $0.0072  (no reply)
    2  10,000  1,000       5,000        4,000      10     50%  $0.0655
Total  15,704  1,704       5,000        9,000      33     31%  $0.1362

2 turns, 0 cache misses.";
    assert_eq!(format!("\n{report}"), table);
    let result = &serde_json::to_value(&report).unwrap()["turns"][0]["results"][1];
    assert_eq!((&result["tool"], &result["tokens"]), (&"b".into(), &29.into()));
    assert!(report.to_html().contains("a ×2 (29 + 29), b (29)"));
}

#[tokio::test]
async fn what_a_cache_normally_does_is_no_miss() {
    let healthy: [(&str, &[[u64; 3]]); 7] = [
        ("no caching", &[[9000, 0, 0], [19_000, 0, 0], [29_000, 0, 0]]),
        ("exact", &[[3, 0, 5000], [3, 5000, 900], [3, 5900, 20_000]]),
        ("a fresh tail", &[[9000, 0, 5000], [9500, 5000, 0], [9900, 5000, 0]]),
        ("small, exact", &[[2000, 0, 0], [3900, 0, 0], [3, 0, 4500], [3, 4500, 100]]),
        ("small, automatic", &[[600, 0, 0], [1000, 0, 0], [1500, 0, 0], [392, 1408, 0]]),
        ("large steps", &[[7000, 0, 0], [3900, 4072, 0], [5000, 4072, 0], [1500, 8165, 0]]),
        ("thinking dropped", &[[3, 0, 9000], [3, 6000, 10]]),
    ];
    for (name, usage) in healthy {
        assert_eq!(misses(&report_of(usage).await), [""; 0], "{name}");
    }
    assert!(report_of(healthy[0].1).await.to_string().contains("misses cannot be judged"));
}

#[tokio::test]
async fn a_miss_without_a_cause_is_unknown_and_priced_as_it_was_billed() {
    let written = report_of(&[[3, 0, 10_000], [3, 2000, 9000]]).await;
    let (_, miss) = written.misses().next().unwrap();
    assert_eq!((&miss.cause, miss.tokens), (&MissCause::Unknown, 8000));
    assert_eq!(miss.cost, Some(Cost::from_usd(0.092)));

    let fell_back = report_of(&[[3000, 0, 0], [156, 2944, 0], [2176, 1024, 0]]).await;
    let expected = "3: cache miss of 2,076 tokens ($0.0187 extra): the log shows no cause";
    assert_eq!(misses(&fell_back), [expected]);
}

#[tokio::test]
async fn an_early_miss_shows_once_the_provider_proves_to_cache() {
    let usage = [[10_000, 0, 0], [11_000, 0, 0], [1120, 10_880, 0]];
    assert_eq!(report_of(&usage[..2]).await.misses().count(), 0);
    let expected = "2: cache miss of 10,000 tokens ($0.0900 extra): the log shows no cause";
    assert_eq!(misses(&report_of(&usage).await), [expected]);
}

#[tokio::test]
async fn a_changed_tool_section_or_model_is_named() {
    let agent = agent(model(&[[0, 0, 5000]; 3])).build().unwrap();
    let cheap = model(&[[0, 0, 5000]]).with_info(ModelInfo::new("small"));
    let other = || task().instructions("New.");
    for task in [task(), other(), task(), task().model(cheap)] {
        agent.run(task).await.unwrap();
    }
    let report = read(&agent).await;
    let causes: Vec<_> = report.misses().map(|(_, miss)| miss.cause.to_string()).collect();
    let model_changed = "the model changed from big to small";
    assert_eq!(causes[0], "section instructions changed");
    assert_eq!(causes[2], model_changed);
    assert_eq!(misses(&report)[2], format!("4: cache miss of 5,000 tokens: {model_changed}"));
    assert_eq!(json!(report)["total_cost_usd"], json!(null));

    let tool = harness_core::tool_fn("look", "Looks.", async |(): (), _| Ok("seen".into()));
    let agent = self::agent(model(&[[0, 0, 5000]; 2])).tool(tool).build().unwrap();
    agent.run(task()).await.unwrap();
    agent.run(task().retain_tools(|name| name != "look")).await.unwrap();
    assert!(misses(&read(&agent).await)[0].ends_with("tool look changed"));
}

#[tokio::test]
async fn a_wait_is_blamed_only_if_it_outlasts_the_cache() {
    let agent = agent(model(&[[0, 0, 5000], [0, 0, 5100]])).build().unwrap();
    ask(&agent, 2).await;
    assert!(misses(&read_after(&agent, 9).await)[0].ends_with("the log shows no cause"));
    let expired = "the cache expired (idle for 11 min, and it lives 10 min)";
    assert!(misses(&read_after(&agent, 11).await)[0].ends_with(expired));
}

#[tokio::test]
async fn a_compaction_names_its_first_message_unless_the_cache_had_expired() {
    let usage = [[0, 0, 5000], [0, 5000, 20_000], [0, 0, 9000]];
    let agent = agent(model(&usage)).compactor(DropRange(1..3)).build().unwrap();
    ask(&agent, 3).await;
    let report = read_after(&agent, 0).await;
    let (turn, miss) = report.misses().next().unwrap();
    assert_eq!((turn.number, miss.cause.to_string()), (3, "a compaction changed message 2".into()));
    assert!((8950..9000).contains(&miss.tokens), "what is new is not missed: {miss}");
    assert!(matches!(
        report.changes(),
        [HistoryChange::Compacted { after_turn: 2, message: 2, .. }]
    ));
    assert!(misses(&read_after(&agent, 60).await)[0].contains("expired"));
}

#[tokio::test]
async fn a_rewind_misses_only_if_what_is_left_is_paid_for_again() {
    for (last, missed) in [([0, 5000, 3000], None), ([0, 1000, 7000], Some(4000))] {
        let agent = agent(model(&[[0, 0, 5000], [0, 5000, 9000], last])).build().unwrap();
        let session = agent.sessions().create("s").await.unwrap();
        agent.run(task().session(&session)).await.unwrap();
        let after_first = session.context().position();
        agent.run(task().session(&session)).await.unwrap();
        session.rewind(after_first).await.unwrap();
        agent.run(task().session(&session)).await.unwrap();

        let report = read(&agent).await;
        assert_eq!(report.spend(), session.spend().await.unwrap());
        assert_eq!(report.changes()[0].to_string(), "rewound to 2 messages");
        let found = report.misses().next().map(|(_, miss)| (miss.tokens, miss.cause.to_string()));
        assert_eq!(found, missed.map(|tokens| (tokens, "a rewind changed message 3".into())));
    }
}

#[tokio::test]
async fn a_live_run_tells_of_a_miss_with_its_reply_and_agrees_with_the_log() {
    let agent = agent(model(&[[0, 0, 5000], [0, 0, 5100]])).build().unwrap();
    ask(&agent, 1).await;
    let (mut report, mut recorded) = (read(&agent).await, Vec::new());
    let mut run = agent.run(task());
    while let Some(event) = run.next().await {
        recorded.extend(report.record(&event).and_then(|turn| turn.miss.clone()));
        assert_eq!(report.record(&event), None, "an event counts once");
    }
    assert_eq!(recorded.iter().map(|miss| miss.tokens).collect::<Vec<_>>(), [5000]);
    assert_eq!(json!(report), json!(read(&agent).await));
}

#[tokio::test]
async fn a_reply_without_usage_is_an_estimate_and_never_a_miss() {
    let silent = harness_core::model::model_fn(async |_| Ok(Reply::text("ok")));
    let agent = agent(model(&[[0, 0, 5000]])).build().unwrap();
    ask(&agent, 1).await;
    let outcome = agent.run(task().model(silent)).await.unwrap();
    let report = read(&agent).await;
    assert_eq!((report.spend(), report.misses().count()), (outcome.session_spend(), 0));
    assert!(report.turns()[1].estimated && report.to_string().contains("~5,0"));
}

#[tokio::test]
async fn a_log_without_prices_is_reported_with_the_sessions_spend() {
    let folder = tempfile::tempdir().unwrap();
    let log = include_str!("../../../harness-core/tests/fixtures/format-1/s.jsonl");
    std::fs::write(folder.path().join("s.jsonl"), log).unwrap();
    let sessions = Sessions::new(FileStore::new(folder.path())).owner("acme");
    let report = Report::read(&sessions, "s").await.unwrap();
    assert_eq!(report.spend(), sessions.open("s").await.unwrap().spend().await.unwrap());
    assert_eq!(report.changes().len(), 2);
}

#[tokio::test]
async fn session_text_stays_text() {
    let odd = "</title></svg><script>x()</script><img src=x>&amp;\u{1b}[2J\n\u{202e}";
    let call = Reply::call(odd, "{}").with_usage(Usage::new(0, 1).with_cache(0, 5000));
    let model = ScriptedModel::new([call, used([0, 0, 5000]), used([0, 0, 5000])]);
    let first = Loop::builder(model.clone().with_info(info(odd)), AllowAll).section(odd, "Rules.");
    let agent = first.build().unwrap();
    agent.run(Task::new(Message::user(odd)).session("s")).await.unwrap();
    agent.run(task().model(model)).await.unwrap();

    let report = read(&agent).await;
    let (page, table) = (report.to_html(), report.to_string());
    for markup in ["<script", "<img", "</title></svg>", "\u{1b}", "\u{202e}", "://", "url("] {
        assert!(!page.contains(markup), "{markup}");
    }
    // The prompt, the model, the tool, and the miss in two tables and two charts.
    assert_eq!(
        page.matches("&lt;script&gt;x()&lt;/script&gt;&lt;img src=x&gt;&amp;amp;").count(),
        7
    );
    assert!(table.contains("<script>") && !table.contains(['\u{1b}', '\u{202e}']));
}

#[test]
fn the_chart_is_drawn_for_any_number_of_turns_and_any_usage() {
    assert!(!Report::new().to_html().contains("<svg"));
    let long: Vec<_> =
        (0..2000).map(|turn| if turn == 1233 { [0, 0, 5000] } else { [0, 5000, 1] }).collect();
    for (usage, bars, marks) in
        [(&long[..1], 1, 0), (&[[0; 3]], 1, 0), (&[[u64::MAX; 3]], 1, 0), (&long, 200, 1)]
    {
        let mut report = Report::new();
        for (position, reply) in usage.iter().map(|usage| used(*usage)).enumerate() {
            let spend = Spend::new(reply.usage.unwrap(), info("big").price);
            let event = json!({
                "session": "s", "position": position, "logged": true,
                "type": "reply", "reply": reply, "spend": spend,
            });
            report.record(&serde_json::from_value(event).unwrap());
        }
        let page = report.to_html();
        let count = |markup| page.matches(markup).count();
        assert_eq!(count("<svg"), 2);
        assert_eq!(
            (count(r#"class="slot""#), count(r#"<path class="miss""#)),
            (2 * bars, 2 * marks)
        );
        assert_eq!(count("NaN") + count("inf"), 0);
    }
}

#[tokio::test]
async fn an_overview_reads_any_store_with_its_subagents() {
    use harness_core::testing::ScriptedModel;
    use harness_core::{AllowAll, Loop, Mode, Task, tool_fn};

    let turns = || [Reply::call("refund", serde_json::json!({})), Reply::text("Denied.")];
    let clerk = Loop::builder(ScriptedModel::new([turns(), turns()].concat()), Mode::Default)
        .tool(tool_fn("refund", "", async |(): (), _| Ok("Paid.".into())));
    let turns =
        || [Reply::call("clerk", serde_json::json!({"prompt": "Pay."})), Reply::text("No.")];
    let desk = Loop::builder(ScriptedModel::new([turns(), turns()].concat()), AllowAll)
        .tool(clerk.build().unwrap().as_tool("clerk", ""));
    let desk = desk.build().unwrap();
    for session in ["a", "b"] {
        desk.run(Task::new("Refund").session(session)).await.unwrap();
    }
    let overview = harness_context::Overview::read(&desk.sessions()).await.unwrap();
    let [trouble] = overview.troubles() else { panic!("{overview}") };
    assert_eq!((overview.sessions(), trouble.sessions), (2, 2));
    assert_eq!(trouble.what, "refund is refused: it has unknown effects");
}
