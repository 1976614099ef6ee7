//! Calls as models make them: what has one meaning is taken, and what has two is refused.

use std::collections::BTreeMap;

use harness_core::hook::{BeforeModel, BeforeTool};
use harness_core::model::{Settings, ToolChoice};
use harness_core::permission::{Decision, Pause, policy_fn};
use harness_core::session::Answer;
use harness_core::tool::{CALL_TOOL, FnTool};

use crate::support::*;

/// A tool that gives back its input.
fn echo(name: &str, schema: Value) -> FnTool<Value> {
    tool_fn(name, "Echoes.", async |input: Value, _| Ok(input.into())).with_schema(schema)
}

fn object(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "properties": properties, "required": required})
}

async fn outcome_of(tool: impl Tool, arguments: impl ToString) -> (CallStatus, String) {
    let rig = Rig::new([Reply::call(tool.name(), arguments.to_string()), done()]);
    go(rig.agent().tool(tool)).await;
    (statuses(&rig.sent())[0], results(&rig.sent()).remove(0))
}

/// What reaches a tool whose one parameter `x` has this schema, if anything does.
async fn received(schema: &Value, sent: &Value) -> Option<Value> {
    let mut whole = object(json!({"x": schema}), &["x"]);
    whole["$defs"] = json!({
        "Point": object(json!({"y": {"type": "integer"}}), &["y"]),
        "Loop": {"anyOf": [{"$ref": "#/$defs/Loop"}, {"$ref": "#/$defs/Loop"}]},
    });
    let (status, text) = outcome_of(echo("echo", whole), json!({"x": sent})).await;
    (status == Done).then(|| serde_json::from_str::<Value>(&text).unwrap()["x"].take())
}

#[tokio::test]
async fn a_value_with_one_meaning_is_taken() {
    let of = |kind: &str| json!({"type": kind});
    let list = |items: Value| json!({"type": "array", "items": items});
    let point = json!({"$ref": "#/$defs/Point"});
    for (schema, sent, meant) in [
        (of("integer"), json!("2"), json!(2)),
        (of("integer"), json!(" -2 "), json!(-2)),
        (of("integer"), json!(1.0), json!(1)),
        (of("integer"), json!("3.0"), json!(3)),
        (of("integer"), json!("9007199254740993"), json!(9007199254740993_u64)),
        (of("number"), json!("0.5"), json!(0.5)),
        (of("boolean"), json!("true"), json!(true)),
        (of("boolean"), json!("False"), json!(false)),
        (of("object"), json!(r#"{"a": 1}"#), json!({"a": 1})),
        (list(of("integer")), json!(r#"[1, "2"]"#), json!([1, 2])),
        (list(of("integer")), json!("7"), json!([7])),
        (list(of("string")), json!("a.txt"), json!(["a.txt"])),
        (list(point.clone()), json!({"y": "1"}), json!([{"y": 1}])),
        (json!({"enum": ["in_progress", "done"]}), json!("In Progress"), json!("in_progress")),
        (json!({"enum": [1, 2]}), json!("2"), json!(2)),
        (json!({"type": ["integer", "null"]}), json!("2"), json!(2)),
        (json!({"anyOf": [of("integer"), of("null")]}), json!("2"), json!(2)),
        (json!({"oneOf": [point, of("boolean")]}), json!({"y": "2"}), json!({"y": 2})),
        (json!({"allOf": [point]}), json!(r#"{"y": "2"}"#), json!({"y": 2})),
        (json!({"additionalProperties": of("integer")}), json!({"a": "1"}), json!({"a": 1})),
    ] {
        assert_eq!(received(&schema, &sent).await, Some(meant), "{sent} for {schema}");
    }
}

#[tokio::test]
async fn a_value_with_no_meaning_or_two_is_refused() {
    let list = json!({"type": "array", "items": {"type": "string"}});
    for (schema, sent) in [
        (json!({"type": "integer"}), json!("2.5")),
        (json!({"type": "integer"}), json!(2.5)),
        (json!({"type": "integer"}), json!("010")),
        (json!({"type": "integer"}), json!("1,000")),
        (json!({"type": "integer"}), json!("123456789012345678901234567890")),
        (json!({"type": "integer", "maximum": 5}), json!("6")),
        (json!({"type": "boolean"}), json!("maybe")),
        (json!({"type": "string"}), json!(3.1)),
        (json!({"type": "string"}), json!({"a": 1})),
        (json!({"enum": ["mB", "MB"]}), json!("mb")),
        (json!({"enum": ["1.10"]}), json!("11.0")),
        (list.clone(), json!("a, b")),
        (list, json!(r#"["a", "b""#)),
    ] {
        assert_eq!(received(&schema, &sent).await, None, "{sent} for {schema}");
    }
}

#[tokio::test]
async fn what_fits_is_left_as_it_is() {
    for (schema, sent) in [
        (json!({"type": "string"}), json!("2")),
        (json!({"type": "string"}), json!(r#"{"a": 1}"#)),
        (json!({"type": "number"}), json!(1.0)),
        (json!({"type": ["integer", "string"]}), json!("2")),
        (json!({"anyOf": [{"type": "boolean"}, {"type": "string"}]}), json!("true")),
        (json!({}), json!("true")),
        (json!({"$ref": "#/$defs/Loop"}), json!("1")),
        (object(json!({"n": {"type": "integer"}}), &[]), json!({"n": null})),
        (object(json!({"max_size": {"type": "integer"}}), &[]), json!({"maxSize": "1"})),
    ] {
        assert_eq!(received(&schema, &sent).await, Some(sent.clone()), "{schema}");
    }
}

#[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
struct Save {
    file_path: String,
    content: String,
    #[serde(default, alias = "overwrite")]
    force: bool,
    copies: Option<u8>,
}

fn save() -> impl Tool {
    tool_fn("save", "Saves.", async |Save { file_path, content, force, copies }, _| {
        Ok(format!("{file_path} {content} {force} {copies:?}").into())
    })
}

#[tokio::test]
async fn a_typed_tool_takes_near_misses() {
    let plain = json!({"file_path": "a", "content": "b"});
    for (sent, result) in [
        (json!({"path": "a", "text": "b"}), "a b false None"),
        (json!({"filePath": "a", "content": "b", "copies": 2.0}), "a b false Some(2)"),
        (json!({"file_path": "a", "content": "", "force": null, "copies": ""}), "a  false None"),
        (json!({"file_path": "a", "content": "b", "overwrite": true}), "a b true None"),
        (json!({"path": "a.json", "content": {"k": 1}}), "a.json {\n  \"k\": 1\n}\n false None"),
        (json!({"arguments": plain}), "a b false None"),
        (json!(plain.to_string()), "a b false None"),
    ] {
        assert_eq!(outcome_of(save(), &sent).await, (Done, result.into()), "{sent}");
    }
    for sent in [
        json!({"path": "a", "file": "b", "content": "c"}),
        json!({"file_path": "a.py", "content": {"k": 1}}),
        json!({"content": "c"}),
    ] {
        assert_eq!(outcome_of(save(), &sent).await.0, Invalid, "{sent}");
    }
    let text = json!({"type": "string"});
    let two = echo("echo", object(json!({"path": text, "filename": text}), &["path"]));
    assert_eq!(outcome_of(two, json!({"file": "a"})).await.0, Invalid);
}

#[tokio::test]
async fn the_result_names_what_was_ignored() {
    let (status, text) =
        outcome_of(save(), json!({"file_path": "a", "content": "b", "mode": "append", "x": null}))
            .await;
    let note = "[Ignored: `mode`. The parameters are: file_path, content, force, copies.]";
    assert_eq!((status, text), (Done, format!("a b false None\n{note}")));

    let listed = object(json!({"a": {}}), &[]);
    let (_, text) = outcome_of(echo("echo", listed.clone()), json!({"b": 1})).await;
    assert!(text.starts_with(r#"{"b":1}"#) && text.contains("perhaps ignored: `b`"), "{text}");

    // These take any name.
    let mut open = listed;
    open["additionalProperties"] = true.into();
    assert_eq!(outcome_of(echo("echo", open), json!({"b": 1})).await.1, r#"{"b":1}"#);
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Flat {
        a: Option<u8>,
        #[serde(flatten)]
        rest: BTreeMap<String, u8>,
    }
    let flat =
        tool_fn("flat", "", async |Flat { a, rest }, _| Ok(format!("{a:?} {rest:?}").into()));
    assert_eq!(outcome_of(flat, json!({"b": 1})).await.1, r#"None {"b": 1}"#);
}

#[tokio::test]
async fn a_name_with_one_meaning_is_taken() {
    let tools =
        ["find_order", "mcp__shop__refund", "mcp__shop__list", "mcp__crm__list", "Go", "GO"];
    for (called, meant) in [
        ("FindOrder", Ok("find_order")),
        ("find-order", Ok("find_order")),
        ("functions.find_order", Ok("find_order")),
        ("default_api:find_order", Ok("find_order")),
        ("find_order<|channel|>commentary", Ok("find_order")),
        ("refund", Ok("mcp__shop__refund")),
        ("crm.list", Ok("mcp__crm__list")),
        ("mcp_crm_list", Ok("mcp__crm__list")),
        ("functions.GO", Ok("GO")),
        ("list", Err("mcp__shop__list or mcp__crm__list")),
        ("go", Err("Go or GO")),
        ("Refund", Err("The tools are")),
        ("find_orders", Err("The tools are")),
    ] {
        let named = |name: &'static str| {
            AnyTool::new(tool_fn(name, "", async move |(), _| Ok(name.into())))
        };
        let rig = Rig::new([Reply::call(called, "{}"), done()]);
        go(rig.agent().tools(tools.map(named))).await;
        let result = rig.sent().iter().find_map(Message::result).unwrap().clone();
        assert_eq!((&*result.name, result.status == Done), (called, meant.is_ok()), "{result:?}");
        assert_has(result.text(), meant.unwrap_or_else(|hint| hint));
    }
}

#[tokio::test]
async fn the_log_has_what_was_sent_and_the_gate_sees_what_runs() {
    let sent = r#"{"path":"a","content":"b","copies":"2"}"#;
    let meant = json!({"file_path": "a", "content": "b", "copies": 2});
    let seen = Trace::default();
    let policy = {
        let (seen, meant) = (seen.clone(), meant.clone());
        policy_fn(async move |call| {
            seen.push(format!("{} {}", call.tool(), *call.input() == meant));
            Decision::ask("to be sure")
        })
    };
    let hook = On(|call: &mut BeforeTool| {
        if (call.tool(), &call.input()["copies"]) != ("save", &json!(2)) {
            call.deny("it was not mended");
        }
    });
    let rig = Rig::new([Reply::call("functions.Save", sent), done()]);
    let agent = rig.under(policy).tool(save()).hook(hook).approver(Pause).build().unwrap();
    let paused = agent.run(task("s")).await.unwrap();
    let pending = &paused.pending()[0];
    assert_eq!((&*pending.tool, &pending.input), ("save", &meant));

    let session = agent.sessions().open("s").await.unwrap();
    session.answer(&pending.id, Answer::Approve).await.unwrap();
    let outcome = agent.run(Task::resume(&session)).await.unwrap();
    let call = outcome.messages().iter().flat_map(Message::calls).next().unwrap();
    assert_eq!((&*call.name, &*call.arguments), ("functions.Save", sent));
    assert_eq!(results(outcome.messages()), ["a b false Some(2)"]);
    assert_eq!(seen.lines(), ["save true", "save true"]);
}

#[tokio::test]
async fn an_input_check_sees_the_mended_call_and_may_panic() {
    let checked = || {
        AnyTool::new(save()).with_input_check(|input, _| match input["copies"].as_u64() {
            Some(9) => panic!("nine"),
            Some(3..) => Err("too many copies".into()),
            _ => Ok(()),
        })
    };
    for (copies, status, text) in
        [("2", Done, "Some(2)"), ("3", Invalid, "too many"), ("9", Invalid, "nine")]
    {
        let got = outcome_of(checked(), json!({"path": "a", "text": "b", "copies": copies})).await;
        assert_eq!(got.0, status);
        assert_has(got.1, text);
    }
}

/// Each request's choice, once it is known to name only what the request offers.
fn choices(rig: &Rig) -> Vec<ToolChoice> {
    let choice = |request: &Request| {
        let choice = request.settings().tool_choice.clone();
        if let ToolChoice::Tool(name) = &choice {
            assert!(request.tools().iter().any(|tool| tool.name == *name), "{name}");
        }
        choice
    };
    rig.model.requests().iter().map(choice).collect()
}

#[tokio::test]
async fn a_forced_tool_is_offered_and_a_choice_can_hold_once() {
    let forced = ToolChoice::Tool("act".into());
    let rig = Rig::new([act("a"), done(), act("b"), done()]);
    let agent = rig.agent().tool(save()).limits(|limits| limits.tool_tokens = 0);
    let agent = agent.settings(Settings::default().with_tool_choice_once(forced.clone()));
    let agent = agent.build().unwrap();
    agent.run(task("s")).await.unwrap();
    let mut stepped = end(agent.run(task("s").one_step())).await;
    while stepped.status() == Status::Suspended {
        stepped = end(agent.run(Task::resume("s").one_step())).await;
    }
    assert_eq!(choices(&rig), [forced.clone(), ToolChoice::Auto, forced, ToolChoice::Auto]);
    assert!(rig.model.requests().windows(2).all(|two| two[0].tools() == two[1].tools()));
}

#[tokio::test]
async fn a_hook_can_force_a_tool_that_waits_and_one_that_is_missing_is_warned_of() {
    let force = On(|turn: &mut BeforeModel| {
        let name = if turn.turn() == 1 { "act" } else { "gone" };
        turn.settings_mut().tool_choice = ToolChoice::Tool(name.into());
    });
    let through = json!({"tool": "Act", "arguments": {"say": "a", "secs": "0"}});
    let rig = Rig::new([Reply::call("functions.CallTool", through), done()]);
    let agent = rig.agent().hook(force).limits(|limits| limits.tool_tokens = 0).build().unwrap();
    let (events, _) = stream(agent.run("go")).await;
    assert_eq!(choices(&rig), [ToolChoice::Tool(CALL_TOOL.into()), ToolChoice::Auto]);
    assert_eq!(mentions(rig.model.requests()[0].messages(), r#""name":"act""#), 1);
    assert_eq!(rig.ran.lines(), ["a"]);
    assert_has(warnings(&events).concat(), r#"no tool "gone""#);
}
