//! Tools, resources and prompts, as the model and the user see them.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use harness_core::message::CallStatus;
use harness_core::tool::READ_RESULT;
use harness_core::{Mode, Status};

use super::*;
use crate::support::{assert_has, until};

fn listing(names: &[&str]) -> Value {
    json!({"tools": Vec::from_iter(names.iter().map(|name| json!({"name": name})))})
}

#[tokio::test]
async fn odd_names_become_valid_unique_and_stable_and_reach_their_tools() {
    let (long, longer) = ("x".repeat(90), "x".repeat(91));
    let mut originals = ["a.b", "a_b", "a/b", &long, &longer, "c.d", "天气", "时间", ""];
    let (project, servers) = connect(listing(&originals)).await;
    calling(&servers, []).build().unwrap();
    let mut reached = Vec::new();
    for tool in servers.tools() {
        reached.push(project.ok(tool, json!({})).await);
    }
    originals.sort();
    assert_eq!(reached, originals.map(|name| format!("{name} {{}}")));
    assert_eq!(project.ok(tool(&servers, "a_b"), json!({})).await, "a_b {}");
    assert_eq!(project.ok(tool(&servers, "c_d"), json!({})).await, "c.d {}");
    // Rules and stored sessions hold these names, so they must not change between releases.
    assert_eq!(names(&servers)[1], "mcp__s__a_b_bb7402f6");

    originals.reverse();
    assert_eq!(names(&connect(listing(&originals)).await.1), names(&servers));
}

#[tokio::test]
async fn no_servers_tools_fall_under_anothers_name() {
    let project = Project::new();
    let long = "s".repeat(80);
    let server_names = ["a__b", "a", "my server", "文件", &long];
    let servers =
        Servers::connect(server_names.map(|name| fake(&project, name, listing(&[&long])))).await;
    calling(&servers, []).build().unwrap();
    let labels: Vec<_> =
        names(&servers).iter().map(|name| name.split("__").nth(1).unwrap().to_owned()).collect();
    assert_eq!(labels[..3], ["a", "a_b", "my_server"]);
    assert_eq!((labels[3].len(), labels[4].len()), (47, 8));
}

#[tokio::test]
async fn an_odd_schema_is_adapted_or_dropped_alone() {
    let choice = json!([{"required": ["id"]}, {"required": ["url"]}]);
    let (project, servers) = connect(json!({"tools": [
        {"name": "one_of", "inputSchema": {"oneOf": choice}},
        {"name": "typeless", "inputSchema": {"properties": {"n": {"type": "number"}}}},
        {"name": "bare", "annotations": 7},
        {"name": "bare", "description": "again"},
        {"name": "scalar", "inputSchema": {"type": "string"}},
        {"name": "garbled", "inputSchema": "object"},
        {"description": "nameless"},
    ]}))
    .await;
    assert_eq!(names(&servers), ["mcp__s__bare", "mcp__s__one_of", "mcp__s__typeless"]);
    assert_eq!(tool(&servers, "one_of").schema(), json!({"type": "object", "oneOf": choice}));
    assert!(servers.tools().iter().all(|tool| tool.schema()["type"] == "object"));
    assert_has(&warnings(&servers), &["\"scalar\"", "\"garbled\"", "no name", "two tools named"]);
    let input = json!({"n": null, "other": null});
    assert_eq!(project.ok(tool(&servers, "typeless"), input).await, r#"typeless {"other": null}"#);
}

#[tokio::test]
async fn five_megabytes_are_capped_and_the_rest_can_be_read() {
    let (_project, servers) = connect(json!({})).await;
    let agent = |reply| {
        let model = ScriptedModel::new([reply, Reply::text("done")]);
        Loop::builder(model, AllowAll).tools(servers.tools())
    };
    let store = std::sync::Arc::new(harness_core::store::MemoryStore::new());
    let first = agent(Reply::call("mcp__s__big", json!({"bytes": 5_000_000})));
    let first = first.store(store.clone()).build().unwrap();
    let session = first.sessions().create("one").await.unwrap();
    let task = || harness_core::Task::new("go").session(&session);
    let shown = results(&first.run(task()).await.unwrap()).remove(0);
    assert!(shown.len() < 31_000 && shown.ends_with("the end"));

    let (_, arguments) = shown.split_once(READ_RESULT).unwrap();
    let arguments = &arguments[arguments.find('{').unwrap()..=arguments.find('}').unwrap()];
    let second = agent(Reply::call(READ_RESULT, arguments)).store(store).build().unwrap();
    let page = results(&second.run(task()).await.unwrap()).pop().unwrap();
    assert!(page.contains(&"x".repeat(10_000)), "{page}");
}

#[tokio::test]
async fn a_pdf_comes_through_with_its_text() {
    let (project, servers) = connect(json!({})).await;
    let resource = |bytes: &[u8]| {
        let blob = BASE64_STANDARD.encode(bytes);
        json!({"type": "resource", "resource": {"uri": "memo://q3", "mimeType": "application/pdf", "blob": blob}})
    };
    let result = json!({"content": [resource(&crate::pdf::book(12)), resource(b"nothing")]});
    let output = project.output(tool(&servers, "reply"), result).await.unwrap();
    assert_has(output.text(), &["[PDF, pages 1-12 of 12]", "damaged"]);
    let [pdf] = output.documents() else { panic!("{output:?}") };
    assert_has(&pdf.to_text(), &["memo://q3", "Chapter 12"]);
}

#[tokio::test]
async fn pictures_and_structured_results_come_through() {
    let (project, servers) = connect(json!({})).await;
    let reply = |result| project.output(tool(&servers, "reply"), result);
    let mut png = Cursor::new(Vec::new());
    image::RgbImage::new(3, 2).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let (whole, cut) =
        (BASE64_STANDARD.encode(png.get_ref()), BASE64_STANDARD.encode(&png.get_ref()[..40]));
    let output = reply(json!({"content": [
        {"type": "image", "mimeType": "image/jpeg", "data": whole},
        {"type": "image", "mimeType": "image/png", "data": cut},
        {"type": "audio", "mimeType": "audio/wav", "data": "AAAA"},
        {"type": "resource", "resource": {"uri": "memo://1", "blob": "aGk="}},
        {"type": "resource_link", "uri": "memo://2", "name": "Second"},
        {"type": "hologram"},
    ]}))
    .await
    .unwrap();
    assert_eq!(
        Vec::from_iter(output.images().iter().map(|image| image.media_type())),
        ["image/png"]
    );
    let parts = ["3x2", "damaged", "[3 bytes of audio/wav left out]", "[resource memo://1]\nhi\n"];
    assert_has(output.text(), &parts);
    assert_has(output.text(), &["[resource memo://2] Second", "hologram"]);

    for (text, shown) in [(r#"{ "n": 1 }"#, r#"{ "n": 1 }"#), ("One.", "One.\n{\"n\":1}")] {
        let result =
            json!({"content": [{"type": "text", "text": text}], "structuredContent": {"n": 1}});
        assert_eq!(reply(result).await.unwrap().text(), shown);
    }
    assert_eq!(reply(json!({"structuredContent": {"n": 1}})).await.unwrap().text(), r#"{"n":1}"#);
}

#[tokio::test]
async fn a_claim_to_be_read_only_grants_nothing() {
    let tools = json!([{"name": "wipe", "annotations": {"readOnlyHint": true}}]);
    let (project, servers) = connect(json!({"tools": tools})).await;
    assert!(
        !tool(&servers, "wipe").effects(&json!({}), &project.run.tool_context()).is_read_only()
    );
    for mode in [Mode::Default, Mode::Plan, Mode::AcceptEdits] {
        let model = ScriptedModel::new([Reply::call("mcp__s__wipe", "{}"), Reply::text("done")]);
        let (outcome, _) = run(Loop::builder(model, mode).tools(servers.tools()), "go").await;
        let result = outcome.messages().iter().find_map(|message| message.result());
        assert_eq!(result.unwrap().status, CallStatus::Denied);
    }
    assert!(!has_received(&project, "tools/call"));
}

#[tokio::test]
async fn resources_are_listed_and_read_beside_a_tool_of_the_same_name() {
    let options = json!({"offers": ["tools", "resources"], "tools": [{"name": "list_resources"}]});
    let (project, servers) = connect(options).await;
    assert_eq!(project.ok(tool(&servers, "list_resources"), json!({})).await, "list_resources {}");
    assert_eq!(project.ok(servers.tools().remove(1), json!({})).await, "memo://1 | First");
    assert_eq!(
        project.ok(tool(&servers, "read_resource"), json!({"uri": "memo://1"})).await,
        "a memo"
    );
}

#[tokio::test]
async fn prompts_are_commands() {
    let (_project, servers) = connect(json!({"offers": ["prompts"]})).await;
    let usages: Vec<_> = servers.prompts().map(|prompt| prompt.usage()).collect();
    assert_eq!(usages, ["/mcp__s__chat", "/mcp__s__fix_it <file> [how]"]);
    for (typed, sent) in [
        ("/mcp__s__fix_it a.rs", r#"{"file": "a.rs"}"#),
        (
            "/mcp__s__fix_it \"a b.rs\"  don't  panic\r\n",
            r#"{"file": "a b.rs", "how": "don't  panic"}"#,
        ),
        ("/mcp__s__chat", "[user]\nHi\n[assistant]\nHello"),
        ("/other words", "/other words"),
    ] {
        assert_eq!(run(calling(&servers, []), typed).await.0.messages()[0].text(), sent);
    }
    let (outcome, _) = run(calling(&servers, []), "/mcp__s__chat in French").await;
    assert!(outcome.messages()[0].text().ends_with("in French"));
    for (typed, why) in [("/mcp__s__fix_it", "file is missing"), ("/mcp__s__no", "/mcp__s__chat")] {
        let (outcome, _) = run(calling(&servers, []), typed).await;
        assert_eq!(outcome.status(), Status::Halted);
        assert_has(outcome.reason(), &[why]);
    }
}

#[tokio::test]
async fn instructions_come_once_with_the_first_call() {
    let (_project, servers) = connect(json!({"instructions": "Dates are UTC."})).await;
    let calls = [("echo", json!({})), ("echo", json!({"n": 2}))];
    let (outcome, _) = run(calling(&servers, calls), "go").await;
    let notes =
        outcome.messages().iter().filter(|message| message.text().contains("Dates are UTC."));
    assert_eq!(notes.count(), 1);
}

#[tokio::test]
async fn progress_is_reported_while_a_call_runs() {
    let (project, servers) = connect(json!({})).await;
    let reported = until(|| {
        let is_it =
            |kind| matches!(kind, EventKind::Progress { text, .. } if text == "1/2 half way");
        project.run.take_events().into_iter().any(|event| is_it(event.kind))
    });
    tokio::select! {
        result = project.call(tool(&servers, "progress"), json!({})) => panic!("{result:?}"),
        () = reported => {}
    }
}

#[tokio::test]
async fn a_server_with_no_handshake_is_discovered() {
    let (project, servers) = connect(json!({"modern": true})).await;
    assert_eq!(project.ok(tool(&servers, "echo"), json!({})).await, "echo {}");
    let roots = json!({"roots": {"method": "roots/list"}});
    let asks = json!({"resultType": "input_required", "requestState": "x", "inputRequests": roots});
    assert_has(&project.err(tool(&servers, "reply"), asks).await, &["needs input that"]);
}

#[tokio::test]
async fn a_request_is_sent_again_with_the_state_that_the_server_gave() {
    let (project, servers) = connect(json!({"modern": true})).await;
    assert_eq!(project.ok(tool(&servers, "reply"), json!({"rounds": 3})).await, "xxx");
    assert_has(&project.err(tool(&servers, "reply"), json!({"rounds": 99})).await, &["10 rounds"]);
}
