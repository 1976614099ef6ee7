//! A project folder, a scripted model server, and a way to run the binary against them.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::{Value, json};
use tempfile::TempDir;

/// What the server does with one request.
#[derive(Clone)]
pub(crate) enum Turn {
    Reply {
        delta: Value,
        finish: &'static str,
    },
    Error(u16, Value),
    /// Keeps the connection open and says nothing.
    Hang,
    /// Streams these pieces of text, and then hangs.
    Stall(Vec<String>),
}

pub(crate) fn say(text: &str) -> Turn {
    Turn::Reply { delta: json!({"content": text}), finish: "stop" }
}

pub(crate) fn call(tool: &str, input: Value) -> Turn {
    calls([(tool, input)])
}

pub(crate) fn bash(command: &str) -> Turn {
    call("Bash", json!({"command": command}))
}

pub(crate) fn write(path: &str, content: &str) -> Turn {
    call("Write", json!({"file_path": path, "content": content}))
}

pub(crate) fn calls<const N: usize>(calls: [(&str, Value); N]) -> Turn {
    let wire = |(index, (name, input)): (usize, (&str, Value))| json!({"index": index, "id": format!("c{index}"), "type": "function", "function": {"name": name, "arguments": input.to_string()}});
    let calls: Vec<_> = calls.into_iter().enumerate().map(wire).collect();
    Turn::Reply { delta: json!({"tool_calls": calls}), finish: "tool_calls" }
}

/// A project folder, a state folder, a user's home and a scripted Chat Completions server.
pub(crate) struct World {
    scratch: TempDir,
    pub(crate) url: String,
    script: Arc<Mutex<VecDeque<Turn>>>,
    requests: Arc<Mutex<Vec<Value>>>,
}

pub(crate) struct CommandOutput {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl World {
    pub(crate) fn new(script: impl IntoIterator<Item = Turn>) -> Self {
        Self::within(tempfile::tempdir().unwrap(), script)
    }

    pub(crate) fn within(scratch: TempDir, script: impl IntoIterator<Item = Turn>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let world = Self {
            scratch,
            url: format!("http://{}/v1", listener.local_addr().unwrap()),
            script: Arc::new(Mutex::new(script.into_iter().collect())),
            requests: Arc::default(),
        };
        fs::create_dir(world.path("")).unwrap();
        let (script, requests) = (world.script.clone(), world.requests.clone());
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (script, requests) = (script.clone(), requests.clone());
                thread::spawn(move || serve(stream, &script, &requests));
            }
        });
        world
    }

    pub(crate) fn then(&self, turns: impl IntoIterator<Item = Turn>) {
        self.script.lock().unwrap().extend(turns);
    }

    /// A path from the project folder. `../state` and `../user` are the two homes.
    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.scratch.path().join("project").join(relative)
    }

    pub(crate) fn put(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    pub(crate) fn read(&self, relative: &str) -> Option<String> {
        fs::read_to_string(self.path(relative)).ok()
    }

    pub(crate) fn requests(&self) -> Vec<Value> {
        self.requests.lock().unwrap().clone()
    }

    /// The text of each message of the last request. A prompt is parted from the date before it,
    /// which the wire joins to it.
    pub(crate) fn last_sent(&self) -> Vec<String> {
        let request = self.requests().pop().expect("a request");
        let text = |message: &Value| {
            message["content"]
                .as_str()
                .map_or_else(|| message["content"].to_string(), str::to_owned)
        };
        let parted = |text: String| match text.split_once("(UTC)\n\n") {
            Some((notes, prompt)) => vec![format!("{notes}(UTC)"), prompt.to_owned()],
            None => vec![text],
        };
        request["messages"].as_array().unwrap().iter().map(text).flat_map(parted).collect()
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let_children_hear_hang_ups();
        let mut command = Command::new(env!("CARGO_BIN_EXE_harness"));
        command
            .args(args)
            .current_dir(self.path(""))
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        command
            .env("HOME", self.scratch.path().join("user"))
            .env("HARNESS_HOME", self.scratch.path().join("state"));
        command.env("HARNESS_MODEL", "openai-chat/mock").env("HARNESS_BASE_URL", &self.url);
        command.env("HARNESS_CONTEXT_WINDOW", "128000");
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> CommandOutput {
        self.command(args).output().unwrap().into()
    }

    /// Runs with JSON output, and checks that the exit status agrees with the result.
    pub(crate) fn result(&self, args: &[&str]) -> Value {
        let ran = self.run(&[args, &["--output-format", "json"]].concat());
        let result = ran.json();
        assert_eq!(ran.status, i32::from(result["subtype"] != "success"), "{result}");
        assert_eq!(result["is_error"], ran.status != 0);
        result
    }

    /// The same, with every call allowed.
    pub(crate) fn unchecked(&self, args: &[&str]) -> Value {
        self.result(&[args, &["--permission-mode", "bypassPermissions"]].concat())
    }

    pub(crate) fn log_of(&self, session: &str) -> PathBuf {
        let project =
            fs::read_dir(self.path("../state/projects")).unwrap().next().unwrap().unwrap();
        project.path().join(format!("sessions/{session}.jsonl"))
    }
}

impl From<std::process::Output> for CommandOutput {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl CommandOutput {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }

    /// It stopped with `status` and one line that has each of `words`.
    #[track_caller]
    pub(crate) fn refused(&self, status: i32, words: &[&str]) {
        assert_eq!(
            (self.status, self.stdout.as_str(), self.stderr.lines().count()),
            (status, "", 1),
            "{}",
            self.stderr
        );
        assert!(
            words.iter().all(|word| self.stderr.contains(word)),
            "{words:?} not all in {}",
            self.stderr
        );
    }
}

pub(crate) fn wait_until(what: &str, is_so: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !is_so() {
        assert!(Instant::now() < deadline, "never happened: {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

fn serve(
    stream: TcpStream,
    script: &Mutex<VecDeque<Turn>>,
    requests: &Mutex<Vec<Value>>,
) -> std::io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let headers: Vec<_> =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let length = headers
        .iter()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    requests.lock().unwrap().push(serde_json::from_slice(&body)?);

    let turn = script.lock().unwrap().pop_front();
    let (status, kind, body) = match turn
        .unwrap_or(Turn::Error(400, json!({"message": "the script has run out"})))
    {
        Turn::Hang => return reader.read_to_end(&mut body).map(drop),
        Turn::Stall(pieces) => {
            write!(&stream, "HTTP/1.1 200 X\r\ncontent-type: text/event-stream\r\n\r\n")?;
            for text in pieces {
                let chunk = json!({"choices": [{"index": 0, "delta": {"content": text}}]});
                write!(&stream, "data: {chunk}\n\n")?;
            }
            return reader.read_to_end(&mut body).map(drop);
        }
        Turn::Error(status, error) => {
            (status, "application/json", json!({"error": error}).to_string())
        }
        Turn::Reply { delta, finish } => {
            let usage = json!({"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 600}});
            let chunks = [
                json!({"choices": [{"index": 0, "delta": delta}]}),
                json!({"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}),
                json!({"choices": [], "usage": usage}),
            ];
            (
                200,
                "text/event-stream",
                chunks.map(|chunk| format!("data: {chunk}\n\n")).concat() + "data: [DONE]\n\n",
            )
        }
    };
    let head = format!(
        "HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\nretry-after-ms: 1\r\nconnection: close"
    );
    write!(&stream, "{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len())
}

/// Under `nohup`, children would inherit that the signal is ignored. They never inherit a handler.
fn let_children_hear_hang_ups() {
    use tokio::signal::unix::{SignalKind, signal};

    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
        let _inside = runtime.enter();
        drop(signal(SignalKind::hangup()).unwrap());
    });
}
