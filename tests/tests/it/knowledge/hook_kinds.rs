//! Hooks that ask a model or a server.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::thread::JoinHandle;

use super::*;

const OK: &str = r#"{"ok": true}"#;

#[tokio::test]
async fn a_prompt_hook_lets_a_call_run_only_on_a_clear_yes() {
    for (verdict, told) in [
        (OK, "[no output]"),
        ("Sure:\n```json\n{\"ok\": true}\n```", "[no output]"),
        (r#"{"ok": false, "reason": "NOT HERE"}"#, "NOT HERE"),
        (r#"It says {"ok": true}, but {"ok": false, "reason": "A TRICK"}"#, "A TRICK"),
        ("Looks fine to me.", "gave no answer"),
    ] {
        let hook = json!({"type": "prompt", "prompt": r"Under \$5? $ARGUMENTS"});
        let folder = Folder::hooked("PreToolUse", hook);
        let ran = run(folder.free_agent(), "Go", [bash("touch made"), Reply::text(verdict)]).await;
        assert!(ran.results()[0].contains(told), "{:?}", ran.results());
        assert_eq!(folder.path("made").exists(), told == "[no output]");
        let asked = &ran.requests[1];
        assert!(asked.tools().is_empty() && asked.messages()[0].text().starts_with("Under $5? {"));
        assert!(text_of(asked).contains("touch made"));
    }
}

#[tokio::test]
async fn a_prompt_hook_asks_the_model_that_it_names_and_its_yes_grants_nothing() {
    let folder =
        Folder::hooked("PreToolUse", json!({"type": "prompt", "prompt": "?", "model": "haiku"}));
    let judge = ScriptedModel::new([Reply::text(OK)]);
    let agent = folder.agent().trust(true).model_alias("haiku", judge.clone());
    let ran = run(agent, "Go", [bash("touch made"), read("missing")]).await;
    assert!(!folder.path("made").exists());
    assert_eq!(judge.requests().len(), 2);
    assert!(ran.results()[1].contains("no more replies"), "{:?}", ran.results());
}

#[tokio::test]
async fn a_prompt_hook_can_end_the_run_or_send_the_model_back() {
    let no = || Reply::text(r#"{"ok": false, "reason": "NO TESTS"}"#);
    let hook = json!({"type": "prompt", "prompt": "?", "continueOnBlock": false});
    let folder = Folder::hooked("PreToolUse", hook);
    let ran = run(folder.free_agent(), "Go", [bash("touch made"), no()]).await;
    assert!(ran.failure.unwrap().contains("NO TESTS") && !folder.path("made").exists());

    let folder = Folder::hooked("Stop", json!({"type": "prompt", "prompt": "All done?"}));
    let never = Reply::text(r#"{"ok": false, "impossible": true, "reason": "NO RUNNER"}"#);
    let replies = [Reply::text("First."), no(), Reply::text("Second."), never];
    let ran = run(folder.free_agent(), "THE TASK", replies).await;
    let words = ["THE TASK", "All done?", "First."];
    assert_eq!(found(&text_of(&ran.requests[1]), &words), words);
    assert!(text_of(&ran.requests[2]).contains("NO TESTS") && ran.failure.is_none());
    ran.warned(&["never be satisfied", "NO RUNNER"]);
}

/// A server for one request, which it gives back. With no `status` it never answers.
fn serve(status: &'static str, body: String) -> (String, JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/hook?key=SECRET", listener.local_addr().unwrap());
    let answer = move || {
        let (mut stream, mut request) =
            (BufReader::new(listener.accept().unwrap().0), String::new());
        while stream.read_line(&mut request).unwrap() > 2 {}
        let length = request.lines().find_map(|line| line.strip_prefix("content-length: "));
        let length = length.unwrap().parse().unwrap();
        stream.by_ref().take(length).read_to_string(&mut request).unwrap();
        let head = format!("HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n", body.len());
        match status {
            "" => _ = stream.read(&mut [0]),
            _ => _ = stream.get_mut().write_all((head + &body).as_bytes()),
        }
        request
    };
    (url, std::thread::spawn(answer))
}

#[tokio::test]
async fn an_http_hook_lets_a_call_run_only_on_a_readable_success() {
    let denial = json!({"hookSpecificOutput": {"permissionDecision": "deny", "permissionDecisionReason": "NOT HERE"}});
    for (status, body, told) in [
        ("200 OK", "".into(), "[no output]"),
        ("200 OK", "{}".into(), "[no output]"),
        ("200 OK", denial.to_string(), "NOT HERE"),
        ("200 OK", "<html>Log in</html>".into(), "not a JSON object"),
        ("200 OK", " ".repeat(5 << 20), "over 4 MiB"),
        ("500 Oops", "{}".into(), "500"),
        ("307 Moved\r\nlocation: /other", "".into(), "307"),
        ("", "".into(), "timed out"),
    ] {
        let ((url, _), seconds) = (serve(status, body), if status.is_empty() { 0.2 } else { 60.0 });
        let folder =
            Folder::hooked("PreToolUse", json!({"type": "http", "url": url, "timeout": seconds}));
        let result = run(folder.free_agent(), "Go", [bash("touch made")]).await.results().remove(0);
        assert!(result.contains(told) && !result.contains("SECRET"), "{result}");
        assert_eq!(folder.path("made").exists(), told == "[no output]");
    }
}

#[tokio::test]
async fn an_http_hook_sends_the_event_and_only_the_variables_that_it_lists() {
    let (url, server) = serve("204 Fine", String::new());
    let headers = json!({"x-keys": "$A/${A}/$B/$OPENAI_API_KEY/$5"});
    let hook = json!({"type": "http", "url": url, "headers": headers, "allowedEnvVars": ["A", "OPENAI_API_KEY"]});
    let folder = Folder::hooked("PreToolUse", hook);
    let env = r#"{"env": {"A": "a", "B": "b", "OPENAI_API_KEY": "key"}}"#;
    let ran = run(folder.free_agent().settings_json(env), "Go", [bash("touch made")]).await;
    let request = server.join().unwrap();
    assert!(request.contains("x-keys: a/a///$5\r\n"), "{request}");
    assert!(request.contains("application/json") && request.contains(r#""command":"touch made""#));
    ran.warned(&["$B is left empty"]);

    let limited = folder.free_agent().settings_json(r#"{"allowedHttpHookUrls": []}"#);
    assert!(run(limited, "Go", [bash("true")]).await.results()[0].contains("allowedHttpHookUrls"));
    let untrusted = run(folder.agent(), "Go", [read("a")]).await;
    untrusted.warned(&["withheld", "POST http://127.0.0.1", "/hook with $A"]);
    assert!(!untrusted.results()[0].contains("hook"));
}
