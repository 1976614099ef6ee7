//! What must hold in every format.

use std::time::Duration;

use harness_core::message::{Block, CallResult, CallStatus, ProviderData, Role, ToolCall};
use harness_core::model::{Effort, ModelErrorKind, Request, Settings, StopReason, ToolChoice};
use harness_core::tool::ToolSpec;
use harness_core::{Cost, Message, Model, Price, Status, Task, Usage};
use harness_providers::RetryPolicy;
use serde_json::{Value, json};

use crate::server::{Answer, Ending, Server};
use crate::support::{agent, answered, hello, image, listen, lookup_spec, unmarked};
use crate::vendor::{EVERY_WIRE, Part, Turn, Wire};

#[tokio::test]
async fn thinking_text_and_parallel_calls_arrive_however_the_bytes_are_split() {
    for wire in EVERY_WIRE {
        for size in [1, 5, usize::MAX] {
            let server = Server::script([wire.answer(&Turn::busy()).in_pieces_of(size)]).await;
            let (request, heard) = listen(hello());
            let reply = wire.model(&server).build().unwrap().respond(request).await.unwrap();
            let heard = heard.lock().unwrap();
            assert_eq!(
                (&*heard.thinking, &*heard.text),
                ("Two are needed.", "Looking… 🔍"),
                "{wire:?}"
            );
            assert_eq!(
                (reply.message.text(), reply.stop),
                (heard.text.clone(), StopReason::Complete)
            );
            let calls: Vec<_> =
                reply.message.calls().map(|call| (&*call.name, call.input().unwrap())).collect();
            assert_eq!(
                calls,
                [("lookup", json!({"n": 1})), ("lookup", json!({"n": 2}))],
                "{wire:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_loop_runs_on_one_connection_and_each_request_extends_the_last() {
    for wire in EVERY_WIRE {
        let second =
            Turn::new([Part::Thinking(""), Part::Text("\n"), Part::Call(3), Part::Call(4)]);
        let server = wire.serve([Turn::busy(), second, Turn::done()]).await;
        let (agent, ran) = agent(wire.model(&server).build().unwrap());
        let outcome = agent.build().unwrap().run("Go").await.unwrap();
        assert_eq!(
            (outcome.text(), &**ran.lock().unwrap()),
            ("Done.", &[1, 2, 3, 4][..]),
            "{wire:?}"
        );
        for pair in server.seen().windows(2) {
            let [old, new] =
                [0, 1].map(|at| serde_json::from_str::<Value>(&unmarked(&pair[at].raw)).unwrap());
            assert!(wire.history(&new).starts_with(wire.history(&old)), "{wire:?}");
            assert_eq!((&old["tools"], pair[1].connection), (&new["tools"], 0), "{wire:?}");
        }
    }
}

#[tokio::test]
async fn each_token_is_counted_and_priced_once() {
    for wire in EVERY_WIRE {
        let server = wire.serve([Turn::done()]).await;
        let price = Price::usd_per_million(1.0, 10.0).with_cache(0.1, 2.0);
        let (agent, _) = agent(wire.model(&server).price(price).build().unwrap());
        let budget = harness_core::Budget::usd(1.0);
        let outcome = agent.budget(budget.clone()).build().unwrap().run("Go").await.unwrap();
        let written = if wire == Wire::Gemini { 0 } else { 300 };
        let spent = budget.balance().await.unwrap().spent;
        assert_eq!((spent.tokens, Some(spent.cost)), (2140 + written, outcome.cost()), "{wire:?}");
        assert_eq!(outcome.usage(), Usage::new(100, 40).with_cache(2000, written), "{wire:?}");
        assert_eq!(
            outcome.cost(),
            Some(Cost::from_nano_usd((100 + 400 + 200 + 2 * written) * 1000))
        );
    }
}

#[tokio::test]
async fn a_cut_reply_and_a_refusal_say_so() {
    for wire in EVERY_WIRE {
        for stop in [StopReason::MaxTokens, StopReason::Refusal] {
            let server = wire.serve([Turn { stop, ..Turn::busy() }]).await;
            let reply = wire.model(&server).build().unwrap().respond(hello()).await.unwrap();
            assert_eq!(reply.stop, stop, "{wire:?}");
        }
    }
}

#[tokio::test]
async fn a_stream_that_closes_at_any_point_before_its_end_is_an_error() {
    for wire in EVERY_WIRE {
        let events = wire.frames(&Turn::busy());
        let needed =
            events[..events.len() - wire.trailing_events()].concat().trim_ascii_end().len();
        let boundaries = (0..events.len()).map(|count| events[..count].concat().len());
        let cuts: Vec<_> =
            boundaries.chain((0..needed).step_by(37)).filter(|&at| at < needed).collect();
        let whole = events.concat();
        let answers = cuts.iter().flat_map(|&at| {
            [Ending::Clean, Ending::Dropped].map(|ending| Answer::ok(&whole[..at]).ending(ending))
        });
        let server = Server::script(answers.collect::<Vec<_>>()).await;
        let model = wire.model(&server).retry(RetryPolicy::never()).build().unwrap();
        for at in cuts.iter().flat_map(|at| [at, at]) {
            let error = model.respond(hello()).await.expect_err(&format!("{wire:?} cut at {at}"));
            assert!(error.is_retryable(), "{wire:?} cut at {at}: {error}");
        }
    }
}

#[tokio::test]
async fn a_broken_attempt_is_void_and_none_of_its_calls_run() {
    for wire in EVERY_WIRE {
        let events = wire.frames(&Turn::busy());
        let cut = Answer::ok(events[..events.len() - wire.trailing_events() - 1].concat());
        let done = wire.answer(&Turn::done());
        let server = Server::script([cut.clone(), done.clone(), cut, done]).await;
        let model = wire.model(&server).build().unwrap();
        let (request, heard) = listen(hello());
        model.respond(request).await.unwrap();
        assert_eq!(
            format!("{:?}", heard.lock().unwrap()),
            r#"Heard { text: "Done.", thinking: "", retries: 1 }"#
        );

        let (agent, ran) = agent(model);
        let outcome = agent.build().unwrap().run("Go").await.unwrap();
        assert_eq!((outcome.text(), ran.lock().unwrap().len()), ("Done.", 0), "{wire:?}");
        if wire == Wire::Anthropic {
            assert_eq!(outcome.usage().cache_read, 2 * 2000, "the broken attempt was paid for too");
        }
    }
}

#[tokio::test]
async fn a_silent_stream_is_retried_a_bounded_number_of_times() {
    for wire in EVERY_WIRE {
        let server = Server::script([
            Answer::ok(wire.frames(&Turn::busy())[..2].concat()).ending(Ending::Silent)
        ])
        .await;
        let model = wire.model(&server).idle_timeout(Duration::from_millis(50)).build().unwrap();
        let (request, heard) = listen(hello());
        let error = model.respond(request).await.unwrap_err();
        assert_eq!(
            (error.kind(), heard.lock().unwrap().retries),
            (ModelErrorKind::BrokenStream, 2)
        );
        assert!(error.to_string().contains("silent for 50ms"), "{error}");
    }
}

#[tokio::test]
async fn a_run_can_be_cancelled_while_the_stream_is_silent() {
    for wire in EVERY_WIRE {
        let server = Server::script([
            Answer::ok(wire.frames(&Turn::busy())[..2].concat()).ending(Ending::Silent)
        ])
        .await;
        let run = agent(wire.model(&server).build().unwrap()).0.build().unwrap().run("Go");
        let handle = run.handle();
        let cancel = async {
            while server.seen().is_empty() {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            handle.cancel();
        };
        let (result, ()) = tokio::join!(run.into_future(), cancel);
        assert_eq!(result.unwrap_err().status(), Status::Cancelled, "{wire:?}");
    }
}

#[tokio::test]
async fn signed_thinking_goes_back_unchanged_and_in_order_after_a_resume() {
    let turn =
        Turn::new([Part::Thinking("First."), Part::Call(1), Part::Thinking(""), Part::Call(2)]);
    for wire in EVERY_WIRE {
        let server = wire.serve([turn.clone(), Turn::done()]).await;
        let agent = agent(wire.model(&server).build().unwrap()).0.build().unwrap();
        let stopped = agent.run(Task::new("Go").session("s").max_turns(1)).await.unwrap_err();
        assert_eq!(stopped.status(), Status::MaxTurns);
        agent.run(Task::resume("s").model(wire.model(&server).build().unwrap())).await.unwrap();

        let sent = server.last().raw;
        let marks = match wire {
            Wire::Chat => {
                vec![r#""reasoning_content":"First.""#.into(), "call_1".into(), "call_3".into()]
            }
            Wire::Gemini => vec![r#"{"n":1}"#.into(), wire.sign(""), r#"{"n":2}"#.into()],
            _ => vec![
                wire.sign("First."),
                r#"_1","name""#.into(),
                wire.sign(""),
                r#"_3","name""#.into(),
            ],
        };
        let places: Vec<_> = marks.iter().map(|mark| sent.find(mark).expect(mark)).collect();
        assert!(places.is_sorted(), "{wire:?}: {sent}");
    }
}

#[tokio::test]
async fn history_stays_valid_across_every_change_of_provider() {
    for (first, second) in
        EVERY_WIRE.into_iter().flat_map(|first| EVERY_WIRE.map(|second| (first, second)))
    {
        let mut history = Vec::new();
        for wire in [first, second, first] {
            let server = wire.serve([Turn::busy(), Turn::done()]).await;
            let agent = agent(wire.model(&server).build().unwrap()).0.build().unwrap();
            let outcome = agent.run(Task::new("Go").history(history)).await;
            history = outcome
                .unwrap_or_else(|error| panic!("{first:?}, {second:?}: {error}"))
                .messages()
                .to_vec();
            let results = history.iter().filter(|message| message.role() == Role::Tool).count();
            assert_eq!(server.last().raw.matches("is blue").count(), results);
        }
    }
}

/// Everything awkward that the loop's history may hold.
pub fn awkward_history() -> Vec<Message> {
    let reply = |blocks: Vec<Block>| Message::new(Role::Assistant, blocks);
    let foreign = ProviderData::new("elsewhere", json!({"type": "secret-of-another"}));
    let calls = [
        ToolCall::new("functions.lookup:0", "lookup", r#"{"n": 1, "cut"#),
        ToolCall::new("x".repeat(500), "no such/tool.名", ""),
        ToolCall::new("same", "", "[1, 2]"),
        ToolCall::new("last", "9lives", r#"{"a": "\ud83d"}"#),
    ];
    let mut pictured = CallResult::new(&calls[0], CallStatus::Done, " ");
    pictured.content.push(image().into());
    let mut history = vec![
        Message::assistant("How can I help?"),
        Message::new(
            Role::User,
            [Block::text(""), image().into(), Block::text("\"Quoted\"\n\u{0}\\ ]}")],
        ),
        Message::note("A note."),
        reply(vec![Block::Opaque(foreign.clone())]),
        reply(vec![Block::text("Cut short"), Block::thinking("unsigned")]),
        reply(
            [Block::thinking("theirs").with_data(foreign), Block::text(" \n")]
                .into_iter()
                .chain(calls.clone().map(Block::Call))
                .collect(),
        ),
        pictured.clone().into(),
        CallResult::new(&calls[1], CallStatus::Invalid, "No such tool.").into(),
        CallResult::new(&calls[2], CallStatus::Failed, "").into(),
        CallResult::new(&calls[3], CallStatus::Done, "").into(),
        Message::note("The check failed."),
    ];
    history.extend(answered(reply(vec![calls[2].clone().into()])));
    history.extend([
        reply(vec![calls[0].clone().into()]),
        pictured.into(),
        Message::assistant("Paused "),
    ]);
    history
}

#[tokio::test]
async fn awkward_history_is_accepted_wherever_it_ends() {
    let history = awkward_history();
    let whole = (1..=history.len())
        .filter(|&end| harness_core::message::check_history(&history[..end]).is_ok());
    for wire in EVERY_WIRE {
        let server = wire.serve([Turn::done()]).await;
        let model = wire.model(&server).build().unwrap();
        for end in whole.clone() {
            let request = Request::new(history[..end].to_vec()).with_tools([lookup_spec()]);
            model
                .respond(request)
                .await
                .unwrap_or_else(|error| panic!("{wire:?} at {end}: {error}"));
        }
        let sent = server.last().raw;
        assert_eq!(sent.matches(image().base64()).count(), 3, "{wire:?}");
        assert!(
            sent.contains("The check failed.") && !sent.contains("secret-of-another"),
            "{wire:?}"
        );
        let flag = [
            r#""is_error":true"#,
            r#""status":"error""#,
            "Error: No such tool.",
            r#""error":"No such tool.""#,
        ];
        assert!(flag.iter().any(|flag| sent.contains(flag)), "{wire:?}");
    }
}

#[tokio::test]
async fn a_long_history_built_turn_by_turn_is_the_same_as_one_built_at_once() {
    for wire in EVERY_WIRE {
        let turns = (0..24).map(|n| Turn::new([Part::Thinking("Next."), Part::Call(n)]));
        let server = wire.serve(turns.chain([Turn::done()]).collect::<Vec<_>>()).await;
        let model = wire.model(&server).build().unwrap();
        let blob = harness_core::tool_fn("lookup", "Reads.", async |input: Value, _| {
            Ok(format!("{input}\n").repeat(2_500).into())
        });
        let agent = harness_core::Loop::builder(model.clone(), harness_core::AllowAll)
            .tool(blob)
            .build()
            .unwrap();
        let outcome = agent.run("Go").await.unwrap();
        let grown = server.last().raw;
        assert!(grown.len() > 2 * (256 << 10), "it should span several blocks");

        let history = &outcome.messages()[..outcome.messages().len() - 1];
        let request = Request::new(history.to_vec()).with_system(agent.system_prompt());
        model.respond(request.with_tools(agent.tools().to_vec())).await.unwrap();
        assert!(server.last().raw == grown, "{wire:?}");
    }
}

#[tokio::test]
async fn any_tool_schema_and_name_is_accepted() {
    let variant = |kind: &str, field: &str| json!({"type": "object", "properties": {"kind": {"const": kind}, field: true}, "required": ["kind", field]});
    let tools = [
        ToolSpec::new(
            "either",
            "",
            json!({"$schema": "x", "oneOf": [variant("a", "left"), variant("b", "right")]}),
        ),
        ToolSpec::new(
            "tree",
            "",
            json!({"$ref": "#/$defs/Node", "$defs": {"Node": {"properties": {"const": {"type": "array"}}}}}),
        ),
        ToolSpec::new("3d.render/".repeat(10), "", json!(true)),
    ];
    for wire in EVERY_WIRE {
        let server = wire.serve([Turn::done()]).await;
        wire.model(&server)
            .build()
            .unwrap()
            .respond(hello().with_tools(tools.clone()))
            .await
            .unwrap();
        if wire != Wire::Responses {
            continue;
        }
        let sent = server.last().body["tools"].take();
        let properties =
            json!({"kind": {"anyOf": [{"enum": ["a"]}, {"enum": ["b"]}]}, "left": {}, "right": {}});
        assert_eq!(
            sent[0]["parameters"],
            json!({"type": "object", "properties": properties, "required": ["kind"]})
        );
        assert_eq!(
            sent[1]["parameters"]["properties"],
            json!({"const": {"type": "array", "items": {}}})
        );

        let stream = wire
            .events(&Turn::new([Part::Call(1)]))
            .concat()
            .replace("lookup", sent[2]["name"].as_str().unwrap());
        let server = Server::script([Answer::ok(stream)]).await;
        let reply = wire
            .model(&server)
            .build()
            .unwrap()
            .respond(hello().with_tools(tools.clone()))
            .await
            .unwrap();
        assert_eq!(reply.message.calls().next().unwrap().name, tools[2].name);
    }
}

#[tokio::test]
async fn every_setting_is_accepted_with_and_without_tools() {
    let choices = [
        ToolChoice::Auto,
        ToolChoice::None,
        ToolChoice::Required,
        ToolChoice::Tool("lookup".into()),
    ];
    for wire in EVERY_WIRE {
        let server = wire.serve([Turn::done()]).await;
        let model = wire.model(&server).build().unwrap();
        for (effort, limit) in [(Effort::Off, 1), (Effort::Medium, 4_000), (Effort::Max, u64::MAX)]
        {
            for (choice, tools) in
                choices.iter().flat_map(|choice| [(choice, None), (choice, Some(lookup_spec()))])
            {
                let settings =
                    Settings::default().with_effort(effort).with_tool_choice(choice.clone());
                let settings =
                    settings.with_max_output_tokens(limit).with_temperature(0.2).with_top_p(0.9);
                let result = model.respond(hello().with_tools(tools).with_settings(settings)).await;
                result.unwrap_or_else(|error| panic!("{effort:?}, {choice:?}: {error}"));
            }
        }
    }
}

#[tokio::test]
async fn thinking_that_the_server_no_longer_accepts_is_dropped() {
    for (wire, message) in [
        (Wire::Anthropic, "messages.1.content.0: Invalid `signature` in `thinking` block"),
        (Wire::Responses, "The encrypted content gAAA could not be verified."),
    ] {
        let refusal = Answer::new(400, json!({"error": {"message": message}}).to_string());
        let server = Server::start(move |seen, at| match at {
            0 => wire.answer(&Turn::busy()),
            _ if seen.raw.contains("signed-by") => refusal.clone(),
            _ => wire.answer(&Turn::done()),
        })
        .await;
        let agent = agent(wire.model(&server).build().unwrap()).0.build().unwrap();
        assert_eq!(agent.run("Go").await.unwrap().text(), "Done.");
        assert_eq!(server.seen().len(), 3);
    }
}

#[tokio::test]
async fn every_format_and_wrapper_passes_the_suite() {
    use harness_core::testing::check_model;
    use harness_providers::{Fallback, Router};

    for wire in EVERY_WIRE {
        let server = Server::start(move |seen, _| {
            let may_call =
                seen.raw.contains("lookup") && !seen.raw.to_lowercase().contains("\"none\"");
            wire.strictly(seen, || if may_call { Turn::busy() } else { Turn::done() })
        })
        .await;
        let model = wire.model(&server).build().unwrap();
        check_model(model.clone()).await;
        check_model(Fallback::new(model.clone()).or(model.clone())).await;
        check_model(Router::by_size(model.clone(), model.clone(), model)).await;
    }
}

#[tokio::test]
async fn a_users_opaque_block_is_sent_or_refused_and_the_session_goes_on() {
    let document = json!({"document": {"name": "file-7", "source": {"text": "Sales rose."}}});
    let prompt = |origin: &str| {
        let block = Block::Opaque(ProviderData::new(origin, document.clone()));
        Task::new(Message::new(Role::User, [Block::text("Sum it up."), block])).session("chat")
    };
    for wire in EVERY_WIRE {
        let server = Server::script([wire.answer(&Turn::done())]).await;
        let model = wire.model(&server).build().unwrap();
        let name = model.info().name;
        let agent = agent(model).0.build().unwrap();

        let error = agent.run(prompt("elsewhere")).await.unwrap_err().to_string();
        assert!(error.contains("opaque block for \"elsewhere\""), "{error}");
        assert_eq!(server.count(), 0);

        agent.run(prompt(name.split('/').next().unwrap())).await.unwrap();
        let sent = server.last().raw;
        assert_eq!(sent.matches("file-7").count(), 1, "{sent}");
        assert!(sent.contains("An attachment was here"), "{sent}");
    }
}
