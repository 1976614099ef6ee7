//! The language server, as an editor talks to it.

use std::io::{BufReader, PipeReader, PipeWriter, Write};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use harness_complete::{Completer, Error, Index, Typing, serve_lsp};
use lsp_server::{Message, Notification, Request};
use serde_json::{Value, json};

use crate::support::{Log, Project, chat};

struct Editor {
    project: Project,
    to: PipeWriter,
    from: BufReader<PipeReader>,
    server: JoinHandle<Result<(), Error>>,
    shown: Log<String>,
}

impl Editor {
    /// Its debounce never ends, so only a request that is invoked is answered.
    fn start() -> Self {
        let ((input, to), (from, output)) = (std::io::pipe().unwrap(), std::io::pipe().unwrap());
        let (filler, shown) = chat(|_| "größe()".into());
        let server = thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(serve_lsp(input, output, |root| {
                let index = Index::for_agent(harness_sdk::coding_agent(root.unwrap()))?;
                Ok(Typing::new(Completer::new(index).filler(filler.clone()))
                    .debounce(Duration::from_secs(3_600)))
            }))
        });
        let mut editor =
            Self { project: Project::new(&[]), to, from: BufReader::new(from), server, shown };
        editor.request(1, "initialize", json!({"rootUri": editor.uri(""), "capabilities": {}}));
        assert_eq!(editor.next()["result"]["capabilities"]["inlineCompletionProvider"], true);
        editor
    }

    fn uri(&self, path: &str) -> String {
        url::Url::from_file_path(self.project.path(path)).unwrap().into()
    }

    fn request(&mut self, id: i32, method: &str, params: Value) {
        Message::from(Request::new(id.into(), method.into(), params)).write(&mut self.to).unwrap();
    }

    fn notify(&mut self, method: &str, params: Value) {
        Message::from(Notification::new(method.into(), params)).write(&mut self.to).unwrap();
    }

    fn open(&mut self, path: &str, text: &str) {
        let document =
            json!({"uri": self.uri(path), "languageId": "python", "version": 1, "text": text});
        self.notify("textDocument/didOpen", json!({"textDocument": document}));
    }

    fn complete(&mut self, id: i32, path: &str, position: Value, trigger: u8) {
        let document = json!({"uri": self.uri(path)});
        let params = json!({"textDocument": document, "position": position, "context": {"triggerKind": trigger}});
        self.request(id, "textDocument/inlineCompletion", params);
    }

    fn next(&mut self) -> Value {
        serde_json::to_value(Message::read(&mut self.from).unwrap().unwrap()).unwrap()
    }
}

fn at(line: u32, character: u32) -> Value {
    json!({"line": line, "character": character})
}

#[test]
fn positions_count_utf16_units_in_edits_and_in_requests() {
    let (mut editor, path) = (Editor::start(), "my größe/a#.py");
    editor.open(path, "# é\r\nf('😀', x)\r\n");
    let change = json!({"range": {"start": at(1, 8), "end": at(1, 9)}, "text": "'日', "});
    let document = json!({"uri": editor.uri(path), "version": 2});
    editor.notify(
        "textDocument/didChange",
        json!({"textDocument": document, "contentChanges": [change]}),
    );
    editor.complete(2, path, at(1, 13), 1);
    let item = json!({"insertText": "größe()", "range": {"start": at(1, 13), "end": at(1, 13)}});
    assert_eq!(editor.next()["result"], json!({"items": [item]}));
    editor.complete(3, path, at(0, 99), 1);
    editor.next();
    let shown = editor.shown.lock().unwrap().clone();
    assert_eq!(shown[0], "<file path=\"my größe/a#.py\">\n# é\nf('😀', '日', <|HOLE|>)\n</file>\n");
    assert!(shown[1].contains("# é<|HOLE|>\n"));

    editor.request(4, "shutdown", Value::Null);
    editor.notify("exit", Value::Null);
    assert_eq!(editor.next()["id"], 4);
    editor.server.join().unwrap().unwrap();
}

#[test]
fn every_request_is_answered_when_it_is_stale_cancelled_or_wrong() {
    let mut editor = Editor::start();
    editor.open("a.py", "x = ");
    editor.complete(2, "a.py", at(0, 4), 2);
    editor.complete(3, "a.py", at(0, 4), 2);
    assert_eq!(editor.next(), json!({"id": 2, "result": {"items": []}}));
    editor.notify("$/cancelRequest", json!({"id": 3}));
    editor.request(4, "textDocument/hover", json!({}));
    editor.request(5, "textDocument/inlineCompletion", json!({}));
    editor.complete(6, "closed.py", at(0, 0), 1);
    for code in [-32800, -32601, -32602, -32602] {
        assert_eq!(editor.next()["error"]["code"], code);
    }

    editor.open(".env", "KEY=");
    editor.complete(7, ".env", at(0, 4), 1);
    assert!(editor.next()["params"]["message"].as_str().unwrap().contains("may hold secrets"));
    assert_eq!(editor.next()["id"], 7);
    editor.complete(8, ".env", at(0, 4), 1);
    assert_eq!(editor.next()["id"], 8, "it is said once");
    assert!(editor.shown.lock().unwrap().is_empty());
    drop(editor.to);
    editor.server.join().unwrap().unwrap();
}

#[test]
fn a_message_that_is_too_long_to_hold_is_an_error() {
    let Editor { mut to, server, from: _from, .. } = Editor::start();
    to.write_all(format!("Content-Length: {}\r\n\r\n", u64::MAX / 2).as_bytes()).unwrap();
    let error = server.join().unwrap().unwrap_err().to_string();
    assert!(error.contains("over 256 MiB"), "{error}");
}
