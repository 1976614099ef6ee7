//! A plain loop behind an editor. `tests/clients/acp.mjs` has the official client drive the command.

use std::time::Duration;

use harness_core::Loop;
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_protocols::acp::Server;
use harness_sdk::coding_agent;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, duplex};
use tokio::task::JoinHandle;

use crate::agent::agent;

struct Editor {
    output: DuplexStream,
    input: Lines<BufReader<DuplexStream>>,
    serving: JoinHandle<std::io::Result<()>>,
    session: Value,
    updates: Vec<Value>,
}

impl Editor {
    fn of(server: Server) -> Self {
        let ((output, theirs), (input, ours)) = (duplex(4096), duplex(4096));
        let serving = tokio::spawn(async move { server.serve(theirs, ours).await });
        let input = BufReader::new(input).lines();
        Self { output, input, serving, session: Value::Null, updates: Vec::new() }
    }

    async fn with(agent: Loop) -> Self {
        let mut editor = Self::of(Server::new(agent));
        let opened = editor.call("session/new", json!({"cwd": "/", "mcpServers": []})).await;
        editor.session = opened["result"]["sessionId"].clone();
        editor
    }

    async fn send(&mut self, message: Value) {
        self.output.write_all(format!("{message}\n").as_bytes()).await.unwrap();
    }

    /// The next response or request.
    async fn next(&mut self) -> Value {
        loop {
            let line = tokio::time::timeout(Duration::from_secs(120), self.input.next_line()).await;
            let message: Value = serde_json::from_str(&line.unwrap().unwrap().unwrap()).unwrap();
            match message.get("id") {
                Some(_) => return message,
                None => self.updates.push(message["params"]["update"].clone()),
            }
        }
    }

    async fn call(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"jsonrpc": "2.0", "id": "ours", "method": method, "params": params}))
            .await;
        self.next().await
    }

    async fn prompt(&mut self, text: &str) -> Value {
        let prompt = json!([{"type": "text", "text": text}]);
        self.call("session/prompt", json!({"sessionId": self.session, "prompt": prompt})).await
    }

    async fn choose(&mut self, question: &Value, option: &str) -> Value {
        let result = json!({"outcome": {"outcome": "selected", "optionId": option}});
        self.send(json!({"jsonrpc": "2.0", "id": question["id"], "result": result})).await;
        self.next().await
    }

    fn take(&mut self, kind: &str) -> Vec<Value> {
        self.updates.extract_if(.., |update| update["sessionUpdate"] == kind).collect()
    }

    fn take_text(&mut self, kind: &str) -> String {
        self.take(kind).iter().filter_map(|chunk| chunk["content"]["text"].as_str()).collect()
    }

    fn said(&mut self) -> String {
        self.take_text("agent_message_chunk")
    }
}

async fn editor() -> Editor {
    Editor::with(agent().build().unwrap()).await
}

fn stop(response: &Value) -> &str {
    response["result"]["stopReason"].as_str().unwrap_or_else(|| panic!("{response}"))
}

#[tokio::test]
async fn a_call_runs_only_on_an_answer_that_allows_it() {
    for (script, option, runs) in [
        ("refund", "once", true),
        ("refund", "no", false),
        ("refund", "always", false),
        ("helper", "once", true),
        ("helper", "no", false),
    ] {
        let mut editor = editor().await;
        let question = editor.prompt(script).await;
        let call = &question["params"]["toolCall"];
        assert_eq!(call["rawInput"], json!({"order": 7}), "{question}");
        assert!(editor.take("tool_call").iter().any(|it| it["toolCallId"] == call["toolCallId"]));
        assert_eq!(stop(&editor.choose(&question, option).await), "end_turn");
        assert_eq!(editor.said().contains("refunded 7"), runs, "{script} {option}");
        let updates = editor.take("tool_call_update");
        let last = updates.iter().rfind(|it| it["toolCallId"] == call["toolCallId"]).unwrap();
        assert_eq!(last["status"], if runs { "completed" } else { "failed" });
    }
}

#[tokio::test]
async fn a_retry_repeats_no_text_and_owns_up_to_a_change() {
    let mut editor = editor().await;
    editor.prompt("same").await;
    assert_eq!(editor.said(), "Hello, world.");
    editor.prompt("other").await;
    assert_eq!(editor.said(), "Hey\n\n*(The reply above was withdrawn.)*\n\nHello, world.");
    assert_eq!(editor.take("tool_call"), [] as [Value; 0]);
}

#[tokio::test]
async fn a_cancel_stops_the_prompt_before_it_and_not_the_one_after() {
    let mut editor = editor().await;
    let message = |id: u8, text: &str| {
        let params =
            json!({"sessionId": editor.session, "prompt": [{"type": "text", "text": text}]});
        json!({"jsonrpc": "2.0", "id": id, "method": "session/prompt", "params": params})
    };
    let cancel = json!({"method": "session/cancel", "params": {"sessionId": editor.session}});
    let lines = format!("{}\n{cancel}\n{}\n", message(1, "slow"), message(2, "look"));
    editor.output.write_all(lines.as_bytes()).await.unwrap();
    let (first, second) = (editor.next().await, editor.next().await);
    assert_eq!((&first["id"], stop(&first), stop(&second)), (&json!(1), "cancelled", "end_turn"));
}

#[tokio::test]
async fn a_question_that_the_editor_cancels_ends_the_turn() {
    let mut editor = editor().await;
    let question = editor.prompt("refund").await;
    editor
        .send(json!({"id": question["id"], "result": {"outcome": {"outcome": "cancelled"}}}))
        .await;
    assert_eq!(stop(&editor.next().await), "cancelled");
    assert_eq!(editor.said(), "On it.");
}

#[tokio::test]
async fn an_editor_that_leaves_frees_the_session_for_the_next() {
    let agent = agent().build().unwrap();
    let mut first = Editor::with(agent.clone()).await;
    first.prompt("refund").await;
    drop((first.output, first.input));
    first.serving.await.unwrap().unwrap();

    let mut second = Editor::of(Server::new(agent));
    let loaded = second.call("session/load", json!({"sessionId": first.session, "cwd": "/"})).await;
    assert_eq!(loaded["result"], json!({}), "{loaded}");
    assert_eq!(second.take_text("user_message_chunk"), "refund");
    assert_eq!(second.said(), "On it.");
    assert_eq!(second.take("tool_call_update").pop().unwrap()["status"], "failed");
}

#[tokio::test]
async fn a_bad_message_costs_only_itself() {
    let mut editor = editor().await;
    for (line, code) in [
        (&b"{\"id\":"[..], -32700),
        (b"\xff\xfe", -32700),
        (b"[1]", -32600),
        (&vec![b' '; 65 << 20], -32600),
        (b"\xef\xbb\xbf{\"id\": 1, \"method\": \"session/fork\"}\r", -32601),
        (br#"{"id": 1, "method": "session/new", "params": 7}"#, -32602),
        (br#"{"id": 1, "method": "session/new", "params": {"cwd": "here"}}"#, -32602),
        (br#"{"id": 1, "method": "session/prompt", "params": {"sessionId": "x"}}"#, -32002),
        (
            br#"{"id": 1, "method": "session/load", "params": {"sessionId": "../x", "cwd": "/"}}"#,
            -32002,
        ),
    ] {
        editor.output.write_all(&[b"\n", line, b"\n"].concat()).await.unwrap();
        assert_eq!(editor.next().await["error"]["code"], code);
    }
    assert_eq!(editor.prompt(" ").await["error"]["message"], "the prompt is empty");
    // The first bytes of a PDF, and then of nothing known.
    for (blob, why) in [("JVBERi0xLjQ=", "the PDF is cut short"), ("AAAA", "the data is not a")] {
        let prompt = json!([{"type": "resource", "resource": {"uri": "file:///a", "blob": blob}}]);
        let params = json!({"sessionId": editor.session, "prompt": prompt});
        let refusal = editor.call("session/prompt", params).await["error"].to_string();
        assert!(refusal.contains(&format!("a cannot be attached: {why}")), "{refusal}");
    }
    assert_eq!(stop(&editor.prompt("look").await), "end_turn");
}

#[tokio::test]
async fn a_coding_agent_shows_whole_files_as_diffs_also_for_a_patch() {
    let (folder, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    std::fs::write(folder.path().join("a b.txt"), "one\ntwo\n").unwrap();
    let patch = "*** Begin Patch\n*** Update File: a b.txt\n@@\n one\n-two\n+2\n\
                 *** Add File: new.txt\n+new\n*** End Patch";
    let server = Server::coding(home.path(), move |opening| {
        let replies = [Reply::call("apply_patch", json!({"input": patch})), Reply::text("Done.")];
        let agent = coding_agent(opening.project().folder());
        Ok(agent
            .custom_model(ScriptedModel::new(replies))
            .tool(harness_sdk::tools::ApplyPatch::new()))
    });
    let mut editor = Editor::of(server);
    let opened = editor.call("session/new", json!({"cwd": folder.path()})).await;
    editor.session = opened["result"]["sessionId"].clone();
    let question = editor.prompt("Change @a\\ b.txt").await;
    let diff = |name: &str, old: Option<&str>, new: &str| json!({"type": "diff", "path": folder.path().join(name), "oldText": old, "newText": new});
    let diffs = [diff("a b.txt", Some("one\ntwo\n"), "one\n2\n"), diff("new.txt", None, "new\n")];
    assert_eq!(question["params"]["toolCall"]["content"][0], diffs[0], "{question}");
    assert_eq!(stop(&editor.choose(&question, "edits").await), "end_turn");
    let last = editor.take("tool_call_update").pop().unwrap();
    assert_eq!(last["content"].as_array().unwrap()[..2], diffs);
    assert_eq!(editor.take("current_mode_update")[0]["currentModeId"], "acceptEdits");
}
