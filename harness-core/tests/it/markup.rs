//! Thinking and calls that arrive as a reply's text.

use futures::StreamExt;
use harness_core::model::Delta;
use harness_core::store::MemoryStore;

use crate::support::*;

/// Each reply, and what is left of it as text.
const CALLS: &[(&str, &str)] = &[
    // Qwen
    (
        "<tool_call>\n<function=act>\n<parameter=say>\nhi\n</parameter>\n</function>\n</tool_call>",
        "",
    ),
    ("<tool_call><function=act><parameter=say> hi there </parameter></function></tool_call>", ""),
    (
        "Let me look.\n\n<function=act>\n<parameter=say>hi</parameter>\n</function>\n</tool_call>",
        "Let me look.",
    ),
    (
        "I will run <tool_call>{\"name\": \"act\", \"arguments\": {\"say\": \"a > b\"}}</tool_call>",
        "I will run",
    ),
    ("<tool_call>\n{\"name\": \"act\", \"arguments\": {}}\n</tool_call>\nAll the tests pass.", ""),
    ("<tool_call>\n{\"name\": \"no_such_tool\", \"arguments\": {}}\n</tool_call>", ""),
    ("<tool_call><function=act><parameter=say>hi the", ""),
    ("<tool_call><function=act>", ""),
    ("<think>Act.</think>\n\n<tool_call>{\"name\": \"act\", \"arguments\": {}}</tool_call>", ""),
    (
        "Use `x`:\n```\ncode\n```\n<tool_call>{\"name\": \"act\"}</tool_call>",
        "Use `x`:\n```\ncode\n```",
    ),
    (
        "It is <tool_call> here.\r\n<tool_call>\r\n{\"name\": \"act\"}\r\n</tool_call>\r\n",
        "It is <tool_call> here.",
    ),
    // GLM
    (
        "我来看看。<tool_call>act\n<arg_key>say</arg_key>\n<arg_value>hi</arg_value>\n</tool_call>",
        "我来看看。",
    ),
    ("<tool_call>act<arg_key>say</arg_key><arg_value>hi</arg_value></tool_call>", ""),
    // DeepSeek
    (
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>act\n```json\n{\"say\": \"hi\"}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        "",
    ),
    (
        "Next.<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>act<｜tool▁sep｜>{}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        "Next.",
    ),
    (
        "Next.\n\n<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"act\">\n<｜DSML｜parameter name=\"say\" string=\"true\">hi</｜DSML｜parameter>\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>",
        "Next.",
    ),
    ("<｜｜DSML｜｜invoke name=\"act\"></｜｜DSML｜｜invoke>", ""),
    ("act{\"say\": \"hi\"}", ""),
    // gpt-oss
    (
        "<|channel|>analysis<|message|>Act.<|end|><|start|>assistant<|channel|>commentary to=functions.act <|constrain|>json<|message|>{}<|call|>",
        "",
    ),
    ("<|start|>assistant to=functions.act<|channel|>commentary json<|message|>{}", ""),
    ("On it.<|channel|>commentary to=functions.act<|message|>{}", "On it."),
    ("analysisWe act.assistantcommentary to=functions.act json{\"say\": \"hi\"}", ""),
    ("to=functions.act {\"say\": \"hi\"}", ""),
    // Kimi
    (
        "Checking.<|tool_calls_section_begin|><|tool_call_begin|>functions.act:0<|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|>",
        "Checking.",
    ),
    // Mistral
    ("[TOOL_CALLS] [{\"name\": \"act\", \"arguments\": {\"say\": \"hi\"}}]", ""),
    ("Now.[TOOL_CALLS]act[ARGS]{\"say\": \"hi there\"}", "Now."),
    ("act[ARGS]{\"say\": \"hi\"}", ""),
    // Llama
    ("<|python_tag|>{\"name\": \"act\", \"parameters\": {\"say\": \"hi\"}}<|eom_id|>", ""),
    ("<|python_tag|>act.call(say=\"hi\")", ""),
    ("<function=act>{\"say\": \"hi\"}</function>", ""),
    ("<|python_start|>[act(say=\"hi\")]<|python_end|>", ""),
    ("[act(say=\"hi\"), act(say=\"ho\")]", ""),
    // Bare JSON
    ("{\"name\": \"act\", \"arguments\": {\"say\": \"hi\"}}", ""),
    ("\n{\n  \"arguments\": {\"say\": \"hi\"},\n  \"name\": \"Act\"\n}\n", ""),
    ("I will act. {\"type\": \"function\", \"name\": \"act\", \"parameters\": {}}", "I will act."),
    ("{\"name\": \"act\", \"parameters\": {}}; {\"name\": \"act\", \"parameters\": {}}", ""),
    ("[{\"id\": \"call_1\", \"function\": {\"name\": \"act\", \"arguments\": \"{}\"}}]", ""),
    ("{\"tool_calls\": [{\"name\": \"act\", \"args\": {}}]}", ""),
    ("{\"name\": \"act\", \"arguments\": {\"say\": \"a \"b\"\"}", ""),
];

/// Each reply, its thinking and its answer.
const THOUGHTS: &[(&str, &str, &str)] = &[
    ("<think>\nIs 1 < 2?\n</think>\n\nYes.", "Is 1 < 2?", "Yes."),
    ("\n<think> let me see </think>Yes.", "let me see", "Yes."),
    ("<think></think>Yes.", "", "Yes."),
    ("<think>a</think>\n<think>b</think>Yes.", "ab", "Yes."),
    (
        "<think>Use <tool_call>{}</tool_call>?</think>It ends in `</think>`.",
        "Use <tool_call>{}</tool_call>?",
        "It ends in `</think>`.",
    ),
    ("The user asks.\n</think>\n\nYes.", "The user asks.", "Yes."),
    ("用户在问。</think>是的。", "用户在问。", "是的。"),
    ("</think>Yes.", "", "Yes."),
    ("[THINK]Hm.[/THINK]Yes.", "Hm.", "Yes."),
    ("◁think▷Hm.◁/think▷Yes.", "Hm.", "Yes."),
    (
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.<|return|>",
        "Hm.",
        "Yes.",
    ),
    ("Hm.<|end|><|start|>assistant<|channel|>final<|message|>Yes.", "Hm.", "Yes."),
    ("<|channel|>final <|constrain|>json<|message|>[1]", "", "[1]"),
    ("analysisHm.assistantfinalYes.", "Hm.", "Yes."),
    ("Yes.<|im_end|>\n", "", "Yes."),
];

const ANSWERS: &[&str] = &[
    "  Plain, with a < b, a[0], {x} and 5\" of rain.\n",
    "Qwen writes:\n```xml\n<tool_call>\n<function=act>\n</function>\n</tool_call>\n```",
    "~~~\n<think>a</think>\n[TOOL_CALLS]act[ARGS]{}\n~~~",
    "```json\n{\"name\": \"act\", \"arguments\": {}}\n```",
    "It sent `<tool_call><function=act></function></tool_call>`",
    "It sent ``a ` <tool_call>{}</tool_call>``",
    "It sent:\n\n    <tool_call>{\"name\": \"act\"}</tool_call>",
    "> <tool_call>{\"name\": \"act\"}</tool_call>",
    "Qwen writes <tool_call>{\"name\": \"act\", \"arguments\": {}}</tool_call> to call a tool.",
    "The format is <tool_call><function=act></function></tool_call>.",
    "The reply was <tool_call><function=act> as text, so nothing ran.",
    "Calls open with <tool_call> and end with </tool_call>",
    "<tool_call> is the tag that Qwen uses.",
    "模型用<tool_call>{\"name\": \"act\"}</tool_call>来调用工具。",
    "The tokens:\n- [TOOL_CALLS]\n- <|python_tag|>\n- <｜tool▁calls▁begin｜>",
    "For example:\n<tool_call>\n{\"name\": \"get_weather\"}\n</tool_call>\nThe server parses that.",
    "<think> tags hold the reasoning.",
    "<think> and </think> wrap the reasoning.",
    "Reasoning is in <think>…</think>, and it ends with </think>",
    "gpt-oss opens with <|channel|>analysis<|message|> and ends with <|return|>",
    "analysisResult is unused.",
    "act(1) returns nothing, and\nact is a tool.",
    "Send {\"name\": \"act\", \"arguments\": {}} to call it.",
    "{\"name\": \"Ada\", \"arguments\": {\"for\": 1}}",
    "{\"name\": \"act\", \"calls\": 3}",
    "{\"name\": \"act\", \"description\": \"Acts.\", \"parameters\": {}}",
    "{\"steps\": [{\"name\": \"act\", \"arguments\": {}}]}",
    "{\"log\": \"a \\\" b.</think>c\\n<tool_call>{}</tool_call>\"}",
    "[a link](b) and <b>bold</b> and <",
];

/// What a reader of the events is left with, and what the first reply was logged as.
#[derive(Debug, Default, PartialEq)]
struct Seen {
    text: String,
    thinking: String,
    logged: Vec<Block>,
    replies: usize,
}

/// Runs a model that streams `pieces`, or gives `whole` unstreamed, and then says "Done."
async fn seen(whole: &str, pieces: Vec<String>) -> Seen {
    let whole = whole.to_owned();
    let model = model_fn(async move |request| {
        if request.messages().len() > 1 {
            return Ok(Reply::text("Done."));
        }
        pieces.iter().for_each(|piece| request.emit(Delta::Text(piece)));
        Ok(Reply::text(whole))
    });
    let ran = Trace::default();
    let agent = Loop::builder(model, AllowAll).tool(act_tool(&ran)).build().unwrap();
    let (mut run, mut seen) = (agent.run("Go"), Seen::default());
    while let Some(event) = run.next().await {
        match (event.kind, seen.replies) {
            (EventKind::TextDelta { text, .. }, 0) => seen.text += &text,
            (EventKind::ThinkingDelta { text, .. }, 0) => seen.thinking += &text,
            (EventKind::Retry { .. }, _) => seen.text.clear(),
            (EventKind::Reply { reply, .. }, 0) => {
                (seen.logged, seen.replies) = (reply.message.content().to_vec(), 1);
            }
            (EventKind::Reply { .. }, _) => seen.replies += 1,
            _ => {}
        }
    }
    assert!(run.await.is_ok() && ran.lines().is_empty());
    Seen { text: seen.text.trim().into(), thinking: seen.thinking.trim().into(), ..seen }
}

/// What is seen of `reply`, which must be the same however it is split.
async fn seen_however_split(reply: &str) -> Seen {
    let unstreamed = seen(reply, Vec::new()).await;
    let in_two = reply.char_indices().map(|(at, _)| vec![reply[..at].into(), reply[at..].into()]);
    for pieces in in_two.chain([reply.chars().map(String::from).collect()]) {
        assert_eq!(seen(reply, pieces.clone()).await, unstreamed, "{pieces:?}");
    }
    unstreamed
}

#[tokio::test]
async fn a_call_that_is_written_as_text_is_neither_shown_nor_run_nor_an_answer() {
    for (reply, left) in CALLS {
        let seen = seen_however_split(reply).await;
        let logged = Message::new(Role::Assistant, seen.logged).text();
        assert_eq!((&*seen.text, logged.trim(), seen.replies), (*left, *left, 2), "{reply}");
    }
}

#[tokio::test]
async fn thinking_that_is_written_as_text_is_thinking() {
    for &(reply, thinking, answer) in THOUGHTS {
        let thought = (!thinking.is_empty()).then(|| Block::thinking(thinking));
        let logged = thought.into_iter().chain([Block::text(answer)]).collect();
        let expected = Seen { text: answer.into(), thinking: thinking.into(), logged, replies: 1 };
        assert_eq!(seen_however_split(reply).await, expected, "{reply}");
    }
    for only in ["<think>Hm.</think>\n", "<think>\nHm.", "<|channel|>analysis<|message|>Hm.<|end|>"]
    {
        let logged = vec![Block::thinking("Hm.")];
        let expected = Seen { text: String::new(), thinking: "Hm.".into(), logged, replies: 2 };
        assert_eq!(seen_however_split(only).await, expected, "{only}");
    }
}

#[tokio::test]
async fn an_answer_that_quotes_markup_is_left_as_it_is() {
    for &reply in ANSWERS {
        let logged = vec![Block::text(reply)];
        let expected = Seen { text: reply.trim().into(), logged, replies: 1, ..Seen::default() };
        assert_eq!(seen_however_split(reply).await, expected, "{reply}");
    }
}

#[tokio::test]
async fn any_jumble_of_markup_is_sorted_the_same_however_it_is_split() {
    let texts = CALLS.iter().map(|it| it.0).chain(THOUGHTS.iter().map(|it| it.0));
    let texts: Vec<Vec<char>> =
        texts.chain(ANSWERS.iter().copied()).map(|it| it.chars().collect()).collect();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..600 {
        let mut jumble: Vec<char> = Vec::new();
        for _ in 0..random.usize(1..4) {
            let text = &texts[random.usize(..texts.len())];
            let start = if random.bool() { 0 } else { random.usize(..text.len()) };
            let end = if random.bool() { text.len() } else { random.usize(start..text.len()) };
            jumble.extend(&text[start..end]);
        }
        let whole = String::from_iter(&jumble);
        let pieces: Vec<_> = jumble.chunks(random.usize(1..9)).map(String::from_iter).collect();
        assert_eq!(
            seen(&whole, pieces.clone()).await,
            seen(&whole, Vec::new()).await,
            "{pieces:?}"
        );
    }
}

#[tokio::test]
async fn ordinary_text_is_passed_on_piece_by_piece() {
    let pieces = ["Hello", " a < b", " and [1]", ".\nNext", " {\"a\": 1}"];
    let model = model_fn(async move |request| {
        pieces.iter().for_each(|piece| request.emit(Delta::Text(piece)));
        Ok(Reply::text(pieces.concat()))
    });
    let agent = Loop::builder(model, AllowAll).tool(act_tool(&Trace::default())).build().unwrap();
    let deltas = agent.run("Go").filter_map(async |event| match event.kind {
        EventKind::TextDelta { text, .. } => Some(text),
        _ => None,
    });
    assert_eq!(deltas.collect::<Vec<_>>().await, pieces);
}

const LEAK: &str = "Let me act.\n<tool_call>{\"name\": \"act\", \"arguments\": {}}</tool_call>";

fn agent_of(model: &ScriptedModel, ran: &Trace) -> LoopBuilder {
    Loop::builder(model.clone(), AllowAll).tool(act_tool(ran))
}

#[tokio::test]
async fn the_model_is_told_and_its_proper_call_runs() {
    let (leak, call) = (Reply::text(LEAK), acts([json!({"say": "hi"})]));
    let both = Reply::text(LEAK).and_call("act", json!({"say": "ho"}));
    let script = [leak.clone(), leak.clone(), call, leak.clone(), leak, both, Reply::text("Done.")];
    let (model, ran) = (ScriptedModel::new(script), Trace::default());
    let outcome = agent_of(&model, &ran).build().unwrap().run("Go").await.unwrap();
    assert_eq!((outcome.text(), ran.lines()), ("Done.", vec!["hi".into(), "ho".into()]));
    let requests = model.requests();
    for request in [&requests[1], &requests[6]] {
        check_history(request.messages()).unwrap();
        let told = request.messages().last().unwrap();
        assert!(told.is_note() && told.text().contains("did not run"), "{told:?}");
    }
}

#[tokio::test]
async fn the_tellings_are_bounded_across_resumes() {
    let (model, store) = (ScriptedModel::new(vec![Reply::text(LEAK); 9]), MemoryStore::new());
    let agent = || agent_of(&model, &Trace::default()).store(store.clone()).build().unwrap();
    let mut outcome = agent().run(Task::new("Go").session("s").one_step()).await;
    while outcome.as_ref().is_ok_and(|outcome| outcome.status() == Status::Suspended) {
        outcome = agent().run(Task::resume("s").one_step()).await;
    }
    let error = outcome.unwrap_err();
    assert!(matches!(error.failure(), Some(Failure::CallsAsText)), "{error}");
    assert_eq!(model.requests().len(), 3);
}

#[tokio::test]
async fn a_typed_answer_may_have_the_shape_of_a_call() {
    let plan = json!({"name": "act", "arguments": {"say": "hi"}});
    let replies = [LEAK.into(), format!("<think>Plan.</think>{plan}")];
    let model = ScriptedModel::new(replies.map(Reply::text));
    let agent = agent_of(&model, &Trace::default()).build().unwrap();
    assert_eq!(agent.run_as::<Value>("Plan").await.unwrap().0, plan);
}

#[tokio::test]
async fn a_program_that_offers_no_tools_reads_calls_from_the_text_itself() {
    let agent = Loop::builder(ScriptedModel::new([Reply::text(LEAK)]), AllowAll).build().unwrap();
    assert_eq!(agent.run("Go").await.unwrap().text(), LEAK);
}
