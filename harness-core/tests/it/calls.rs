//! Scheduling, bad calls, failing tools and long results.

use harness_core::message::ToolCall;
use harness_core::tool::READ_RESULT;

use crate::support::*;

/// How many seconds one reply's calls take, when each takes a second less than the one before.
async fn seconds_for(effects: &[(&str, &str)], parallel_calls: usize) -> u64 {
    let inputs = effects.iter().enumerate().map(
        |(at, (how, path))| json!({"say": at.to_string(), "secs": effects.len() - at, *how: path}),
    );
    let rig = Rig::new([acts(inputs), done()]);
    let outcome = go(rig.agent().limits(|limits| limits.parallel_calls = parallel_calls)).await;
    let in_order: Vec<_> = (0..effects.len()).map(|at| at.to_string()).collect();
    assert_eq!((results(&rig.sent()), rig.ran.lines()), (in_order.clone(), in_order));
    outcome.duration().as_secs()
}

#[tokio::test(start_paused = true)]
async fn calls_run_together_unless_they_conflict_and_results_keep_their_order() {
    let apart = [("reads", "a"), ("reads", "a"), ("writes", "b")];
    assert_eq!(seconds_for(&apart, 16).await, 3);
    assert_eq!(seconds_for(&apart, 2).await, 4);
    assert_eq!(seconds_for(&apart, 0).await, 6);
    assert_eq!(seconds_for(&[("reads", "a"), ("writes", "a"), ("reads", "a")], 16).await, 6);
    assert_eq!(seconds_for(&[("writes", "dir/a"), ("reads", "dir")], 16).await, 3);
    assert_eq!(seconds_for(&[("reads", "a"), ("unknown", ""), ("reads", "b")], 16).await, 6);
}

#[tokio::test]
async fn a_bad_call_gets_an_error_that_says_what_is_wrong() {
    let deep = format!(r#"{{"say": "a", "x": {}{}}}"#, "[".repeat(100), "]".repeat(100));
    for (tool, arguments, hint) in [
        ("nope", "{}", "The tools are: act"),
        ("", "{}", "no tool"),
        ("act", "{", "not valid JSON"),
        ("act", "[]", "object"),
        ("act", "", "missing field `say`"),
        ("act", r#"{"say": 1}"#, "say"),
        ("act", r#"{"say": "a", "secs": -1}"#, "secs"),
        ("act", &deep, "nest"),
    ] {
        let rig = Rig::new([
            Reply::call(tool, arguments).and_call("act", json!({"say": "next"})),
            done(),
        ]);
        assert_eq!(go(rig.agent()).await.status(), Status::Answered);
        assert_eq!(
            (statuses(&rig.sent()), rig.ran.lines()),
            (vec![Invalid, Done], vec!["next".into()])
        );
        assert_has(&results(&rig.sent())[0], hint);
    }
}

#[tokio::test]
async fn a_tool_without_parameters_runs_with_empty_or_missing_arguments() {
    for arguments in ["", " ", "{}", "null"] {
        let unit = tool_fn("unit", "Takes nothing.", async |(), _| Ok("ran".into()));
        let any = tool_fn("any", "Takes anything.", async |input: Value, _| Ok(input.into()));
        let rig = Rig::new([Reply::call("unit", arguments).and_call("any", arguments), done()]);
        go(rig.agent().tool(unit).tool(any)).await;
        assert_eq!(results(&rig.sent()), ["ran", "{}"]);
    }
}

#[tokio::test]
async fn no_two_calls_of_a_conversation_share_an_id() {
    let call = |id| Block::from(ToolCall::new(id, "act", r#"{"say": "a"}"#));
    let rig = Rig::new([
        Reply::new([call("x"), call("x"), call("")]),
        Reply::new([call("x"), call("y")]),
        done(),
    ]);
    let outcome = go(rig.agent()).await;
    let ids: Vec<_> =
        outcome.messages().iter().flat_map(Message::calls).map(|call| &call.id).collect();
    assert_eq!(ids.iter().collect::<std::collections::HashSet<_>>().len(), 5, "{ids:?}");
    assert_eq!([ids[0], ids[4]], ["x", "y"]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_fails_panics_or_hangs_gives_the_model_an_error() {
    let tool = |name| {
        tool_fn(name, "Fails.", async move |(), _| match name {
            "error" => Ok("x".parse::<u8>()?.to_string().into()),
            "private" => Err(ToolError::new("password 123").shown_as("try later")),
            "panic" => panic!("boom"),
            _ => std::future::pending().await,
        })
    };
    for (tool, status, shown) in [
        (tool("error"), Failed, "invalid digit"),
        (tool("private"), Failed, "try later"),
        (tool("panic"), Failed, "boom"),
        (tool("hang"), Failed, "timed out after 120s"),
        (tool("hang").with_timeout(SECOND), Failed, "timed out after 1s"),
        (tool("hang").with_effects(|_| panic!("bang")), Invalid, "bang"),
    ] {
        let rig = Rig::new([Reply::call(tool.name(), "{}"), done()]);
        assert_eq!(go(rig.agent().tool(tool)).await.status(), Status::Answered);
        assert_eq!((statuses(&rig.sent()), mentions(&rig.sent(), "password")), (vec![status], 0));
        assert_has(&results(&rig.sent())[0], shown);
    }
}

#[tokio::test(start_paused = true)]
async fn a_fatal_error_ends_the_run_once_running_calls_have_finished() {
    let fatal = tool_fn("fatal", "Fails.", async |(), _| Err(ToolError::new("gone").fatal()));
    let reply = acts([json!({"say": "a", "secs": 5, "reads": "a"})]).and_call("fatal", "{}");
    let rig = Rig::new([reply.and_call("act", json!({"say": "b"}))]);
    let agent = rig.agent().tool(fatal.with_effects(|_| Effects::none())).build().unwrap();
    let error = agent.run("go").await.unwrap_err();
    assert!(matches!(error.failure(), Some(Failure::Tool { .. })));
    assert_eq!(statuses(error.outcome().messages()), [Done, Failed, NotStarted]);
}

#[tokio::test(start_paused = true)]
async fn the_last_words_of_a_cancelled_tool_pass_the_hooks_and_are_cut_to_size() {
    let tidy = tool_fn("tidy", "Tidies up.", async |(), context| {
        context.cancelled().await;
        Err("secret ".repeat(50_000).into())
    });
    let redact = On(|call: &mut hook::AfterTool| {
        call.set_output(call.output().text().replace("secret", "***"))
    });
    let agent = Rig::new([Reply::call("tidy", "{}")]).agent().tool(tidy).hook(redact);
    let outcome = go(agent.max_time(SECOND)).await;
    assert_eq!(
        (statuses(outcome.messages()), mentions(outcome.messages(), "secret")),
        (vec![Interrupted], 0)
    );
    assert!(results(outcome.messages())[0].len() < 30_200);
}

#[tokio::test]
async fn a_long_result_shows_both_ends_and_can_be_paged_whole() {
    let whole: String = (0..10_000).map(|line| format!("é{line}\n")).collect();
    // Pages from the start, for as long as a page says how to go on.
    let model = model_fn(async |request| {
        let seen = results(request.messages());
        let Some(first) = seen.first() else { return Ok(Reply::call("long", "{}")) };
        let mut page: Value =
            serde_json::from_str(&first[first.find('{').unwrap()..=first.find('}').unwrap()])
                .unwrap();
        page["offset"] = match seen.last().unwrap().split_once("from offset ") {
            Some((_, rest)) => rest.split(' ').next().unwrap().parse().unwrap(),
            None if seen.len() == 1 => 0.into(),
            None => return Ok(done()),
        };
        Ok(Reply::call(READ_RESULT, page))
    });
    let text = whole.clone();
    let long = tool_fn("long", "Is long.", async move |(), _| Ok(text.into()));
    let agent = Loop::builder(model, AllowAll).tool(long).build().unwrap();
    for task in [Task::new("go"), task("stored")] {
        let seen = results(agent.run(task).await.unwrap().messages());
        assert!(seen[0].starts_with("é0\n") && seen[0].ends_with("é9999\n"));
        assert!(seen.iter().all(|result| result.chars().count() < 30_200));
        let pages: String =
            seen[1..].iter().map(|page| page.split("\n[Go on").next().unwrap()).collect();
        assert!(pages == whole);
    }
}

#[tokio::test]
async fn paging_what_was_never_kept_is_an_error() {
    let page = |id| json!({"id": id});
    let rig = Rig::new([
        Reply::call(READ_RESULT, page("result-1-0")).and_call(READ_RESULT, page("../s")),
        done(),
    ]);
    rig.agent().build().unwrap().run(task("s")).await.unwrap();
    assert_eq!(statuses(&rig.sent()), [Failed, Failed]);
}

#[test]
fn tools_that_a_provider_would_refuse_fail_the_build() {
    let build = |name: &str| {
        Rig::new([]).agent().tool(tool_fn(name, "", async |(), _| Ok("".into()))).build()
    };
    for name in ["", "a.b", "é", &"x".repeat(65)] {
        assert!(matches!(build(name), Err(BuildError::ToolName(_))), "{name}");
    }
    assert!(matches!(build("act"), Err(BuildError::DuplicateTool(_))));
    let bare = tool_fn("bare", "", async |text: String, _| Ok(text.into()));
    assert!(matches!(Rig::new([]).agent().tool(bare).build(), Err(BuildError::ToolSchema(_))));
}
