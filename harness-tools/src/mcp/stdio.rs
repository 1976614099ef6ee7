//! A server that is a process of ours, with one message to a line.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use harness_core::__private::spawn_piped;
use harness_core::workspace::{Command, Process};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::decode::{DecodedText, decode};
use super::filter::ConnectionState;
use super::throttle::Throttle;
use super::{MAX_MESSAGE_BYTES, Server};

/// How long a server has to exit once its input or output has ended.
const GRACE: Duration = Duration::from_secs(1);
const KEPT_STDERR: usize = 16 << 10;
const SHOWN_STDERR: usize = 600;

pub(super) struct Stdio {
    pub(super) process: Arc<dyn Process>,
    input: Arc<Mutex<Option<pipe::Sender>>>,
    output: BufReader<pipe::Receiver>,
    /// Kept here, since `receive` may be dropped in the middle of a line.
    line: Vec<u8>,
    /// A line can hold several messages.
    parsed: VecDeque<ServerJsonRpcMessage>,
    shared: Arc<ConnectionState>,
    junk: Throttle,
    has_warned: bool,
}

impl Stdio {
    pub(super) fn start(
        server: &Server,
        words: &[String],
        shared: Arc<ConnectionState>,
    ) -> io::Result<Self> {
        let dir = if server.dir.as_os_str().is_empty() { ".".as_ref() } else { &*server.dir };
        let mut command =
            Command::program(&words[0], &words[1..]).with_dir(dir).with_output_limit(KEPT_STDERR);
        command.env.clone_from(&server.env);
        let (process, input, output) = spawn_piped(&server.runner, command)?;
        Ok(Self {
            process: process.into(),
            input: Arc::new(Mutex::new(Some(pipe::Sender::from_owned_fd(input.into())?))),
            output: BufReader::new(pipe::Receiver::from_owned_fd(output.into())?),
            line: Vec::new(),
            parsed: VecDeque::new(),
            junk: Throttle::new(shared.notices.clone()),
            shared,
            has_warned: false,
        })
    }

    /// The next line, or else how the connection ended.
    async fn next_line(&mut self) -> Result<Vec<u8>, String> {
        let room = (MAX_MESSAGE_BYTES + 1).saturating_sub(self.line.len());
        let mut output = (&mut self.output).take(room as u64);
        tokio::select! {
            biased;
            _ = output.read_until(b'\n', &mut self.line) => {}
            // Something that it started may hold its output open.
            Ok(_) = self.process.wait() => {}
        }
        if self.line.len() > MAX_MESSAGE_BYTES {
            return Err(format!("sent a line of over {} MiB", MAX_MESSAGE_BYTES >> 20));
        }
        if !self.line.is_empty() {
            return Ok(std::mem::take(&mut self.line));
        }
        Err(match timeout(GRACE, self.process.wait()).await {
            Ok(Ok(exit)) => format!("exited ({exit})"),
            _ => "closed its output".into(),
        })
    }

    fn parse(&mut self, line: &str) {
        let DecodedText { messages, junk, is_malformed } = decode(line, None);
        if is_malformed {
            self.shared.notices.add("sent a malformed answer");
        }
        if !junk.is_empty() && !std::mem::replace(&mut self.has_warned, true) {
            self.shared
                .notices
                .add(format_args!("printed text that is not MCP, which is ignored: {junk}"));
        }
        if messages.is_empty() {
            self.junk.count();
        }
        self.parsed.extend(messages);
    }
}

/// The end of what it printed to standard error, as a clause to append.
pub(super) async fn stderr_tail(process: &dyn Process, shared: &ConnectionState) -> String {
    let output = process.take_output().await.unwrap_or_default().stdout.to_string();
    let output = shared.notices.redact(output.trim());
    match &output[output.floor_char_boundary(output.len().saturating_sub(SHOWN_STDERR))..] {
        "" => String::new(),
        end => format!("; it printed: {end}"),
    }
}

impl Transport<RoleClient> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let input = self.input.clone();
        async move {
            let mut line = serde_json::to_vec(&message)?;
            line.push(b'\n');
            if let Some(input) = input.lock().await.as_mut() {
                // If this fails it has exited, and `receive` is about to say how.
                let _ = input.write_all(&line).await;
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Some(message) = self.parsed.pop_front() {
                return Some(message);
            }
            self.junk.wait().await;
            let line = match self.next_line().await {
                Ok(line) => line,
                Err(ending) => {
                    let stderr_tail = stderr_tail(&*self.process, &self.shared).await;
                    self.shared.ending.get_or_init(|| ending + &stderr_tail);
                    return None;
                }
            };
            self.parse(&String::from_utf8_lossy(&line));
        }
    }

    /// Ends its input, which asks it to exit, and then kills it.
    async fn close(&mut self) -> io::Result<()> {
        let exit = async {
            self.input.lock().await.take();
            self.process.wait().await
        };
        let _ = timeout(GRACE, exit).await;
        self.process.kill().await
    }
}
