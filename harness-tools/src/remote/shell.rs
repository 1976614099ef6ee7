//! A shell at the far end.
//!
//! The prefix is only ever given the one word `sh`, and all else goes through that shell's input.
//! So it does not matter whether the prefix keeps its arguments apart, as `docker exec` does, or
//! joins them, as `ssh` does.

use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use harness_core::__private::PROVIDER_KEYS;
use harness_core::SessionId;
use harness_core::workspace::Captured;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;

const CONNECT_TIME: Duration = Duration::from_secs(30);
pub(super) const ANSWER_TIME: Duration = Duration::from_secs(120);
const STDERR_BYTES: usize = 2_000;

/// Shell text. Whatever is not the program's own goes in through [`word`](Self::word).
#[derive(Default)]
pub(super) struct Script(Vec<u8>);

impl Script {
    pub(super) fn new(code: &str) -> Self {
        Self(code.into())
    }

    pub(super) fn code(mut self, code: &str) -> Self {
        self.0.extend(code.as_bytes());
        self
    }

    /// Adds one quoted word, directly after what is there.
    pub(super) fn word(mut self, word: impl AsRef<[u8]>) -> Self {
        self.0.push(b'\'');
        for &byte in word.as_ref() {
            if byte == b'\'' { self.0.extend(br"'\''") } else { self.0.push(byte) }
        }
        self.code("' ")
    }

    pub(super) fn path(self, path: &Path) -> Self {
        self.word(path.as_os_str().as_bytes())
    }

    pub(super) fn paths(self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        paths.into_iter().fold(self, |script, path| script.path(path.as_ref()))
    }

    /// Adds a command that prints `bytes`, which unlike a word may be any at all.
    pub(super) fn print(self, bytes: &[u8]) -> Self {
        let mut format = Vec::with_capacity(bytes.len());
        for (at, &byte) in bytes.iter().enumerate() {
            match byte {
                b'%' | b'\\' => format.extend([byte, byte]),
                0 | 1 | 0x7f => format.extend(format!("\\{byte:03o}").as_bytes()),
                b'-' if at == 0 => format.extend(br"\055"),
                _ => format.push(byte),
            }
        }
        self.code("printf ").word(format)
    }
}

/// What a stream had up to a mark, and that mark's label.
pub(super) struct Part {
    pub(super) bytes: Vec<u8>,
    pub(super) label: String,
}

/// A stream in which the far end sets marks. A mark has a random token, so no file or command's
/// output is taken for one.
pub(super) struct MarkedStream<R> {
    stream: R,
    token: Vec<u8>,
    unread: Vec<u8>,
}

impl<R: AsyncRead + Unpin> MarkedStream<R> {
    /// Passes on all before the next mark as it arrives, and gives the mark's label.
    pub(super) async fn up_to_mark(
        &mut self,
        mut take: impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<String> {
        loop {
            let (unread, token) = (&self.unread, &self.token);
            let may_be_mark =
                |&at: &usize| unread[at..].iter().zip(token).all(|(byte, wanted)| byte == wanted);
            let at = memchr::memchr_iter(token[0], unread).find(may_be_mark);
            take(self.unread.drain(..at.unwrap_or(unread.len())).as_slice())?;
            if let Some(end) = memchr::memchr(b'\n', &self.unread) {
                let mark: Vec<_> = self.unread.drain(..=end).collect();
                return Ok(String::from_utf8_lossy(&mark[self.token.len()..end]).into());
            }
            self.unread.reserve(16 << 10);
            if self.stream.read_buf(&mut self.unread).await? == 0 {
                return Err(io::Error::new(ErrorKind::BrokenPipe, "the connection was lost"));
            }
        }
    }

    /// The same into `captured`.
    async fn capture(&mut self, captured: &mut Captured) -> io::Result<String> {
        self.up_to_mark(|bytes| {
            captured.push(bytes);
            Ok(())
        })
        .await
    }
}

/// Dropping it closes the far shell's input, which ends that shell.
pub(super) struct Shell {
    pub(super) client: Child,
    pub(super) input: ChildStdin,
    pub(super) output: MarkedStream<ChildStdout>,
    pub(super) errors: MarkedStream<ChildStderr>,
}

/// What a script printed, and how it ended.
pub(super) struct ScriptOutput {
    /// The last has the script's exit status as its label.
    pub(super) parts: Vec<Part>,
    stderr: String,
}

impl Shell {
    /// Starts one in which `mark LABEL` sets a mark, and `$token` begins one.
    pub(super) async fn open(prefix: &[String]) -> io::Result<Self> {
        let failed = |why: String| {
            let prefix = prefix.first().map_or("", String::as_str);
            io::Error::new(ErrorKind::NotConnected, format!("`{prefix}` gave no shell: {why}"))
        };
        let (program, args) = prefix.split_first().ok_or_else(|| failed("it is empty".into()))?;
        let mut command = Command::new(program);
        command.args(args).arg("sh").process_group(0).kill_on_drop(true);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        for key in PROVIDER_KEYS {
            command.env_remove(key);
        }
        let mut client = command.spawn().map_err(|error| failed(error.to_string()))?;
        let (Some(input), Some(output), Some(errors)) =
            (client.stdin.take(), client.stdout.take(), client.stderr.take())
        else {
            return Err(failed("it has no pipes".into()));
        };
        let id = SessionId::random();
        let token = format!("\x02{id}").into_bytes();
        let output = MarkedStream { stream: output, token: token.clone(), unread: Vec::new() };
        let errors = MarkedStream { stream: errors, token, unread: Vec::new() };
        let mut shell = Self { client, input, output, errors };

        // What a login prints comes before the first marks, and is passed over.
        let greeting = format!(
            "token=$(printf '\\002{id}'); mark() {{ printf '%s%s\\n' \"$token\" \"$1\"; }}; mark; mark >&2\n"
        );
        let (mut stdout, mut stderr) = (Captured::new(0), Captured::new(STDERR_BYTES));
        let greet = async {
            // If it has ended already, what it printed says why.
            _ = shell.input.write_all(greeting.as_bytes()).await;
            let (output, errors) =
                tokio::join!(shell.output.capture(&mut stdout), shell.errors.capture(&mut stderr));
            output.and(errors)
        };
        let why = match timeout(CONNECT_TIME, greet).await {
            Ok(Ok(_)) => return Ok(shell),
            Ok(Err(_)) => "it ended",
            Err(_) => "it did not answer in 30 s",
        };
        Err(failed(format!(
            "{why}. It must pass its input on (`docker exec -i`), with no terminal and no questions. {}",
            stderr.to_string().trim()
        )))
    }

    pub(super) async fn send(&mut self, script: Script) -> io::Result<()> {
        if script.0.contains(&0) {
            return Err(io::Error::new(ErrorKind::InvalidInput, "a name or word has a NUL byte"));
        }
        // A shell reads all of a group before it runs any, so half of one does nothing.
        self.input.write_all(&[b"{ ", &script.0[..], b"\n}\n"].concat()).await
    }

    /// Runs a script that leaves the shell as it was. Printing over `limit` bytes is an error.
    pub(super) async fn run_script(
        &mut self,
        script: Script,
        mut limit: usize,
    ) -> io::Result<ScriptOutput> {
        let mut whole = Script::new("( export LC_ALL=C\n");
        whole.0.extend(script.0);
        let exchange = async {
            self.send(whole.code("\n) </dev/null; mark \"=$?\"; mark >&2")).await?;
            let (mut parts, mut stderr) = (Vec::new(), Captured::new(STDERR_BYTES));
            let listen = async {
                while parts.last().is_none_or(|part: &Part| !part.label.starts_with('=')) {
                    let mut bytes = Vec::new();
                    let label = self.output.up_to_mark(|more| {
                        limit = limit.checked_sub(more.len()).ok_or(ErrorKind::FileTooLarge)?;
                        bytes.extend(more);
                        Ok(())
                    });
                    let label = label.await?;
                    parts.push(Part { bytes, label });
                }
                Ok(())
            };
            tokio::try_join!(listen, self.errors.capture(&mut stderr))?;
            Ok(ScriptOutput { parts, stderr: stderr.to_string() })
        };
        let late = |_| io::Error::new(ErrorKind::TimedOut, "the far end did not answer in 120 s");
        timeout(ANSWER_TIME, exchange).await.map_err(late)?
    }
}

impl ScriptOutput {
    /// Itself, if the script succeeded.
    pub(super) fn checked(self) -> io::Result<Self> {
        if self.parts.last().is_some_and(|part| part.label == "=0") {
            return Ok(self);
        }
        // Programs end their complaints with the system's own words.
        let line = self.stderr.trim_end().lines().last().unwrap_or("it failed at the far end");
        let cause = line.rsplit(": ").next().unwrap_or(line);
        let kind = match cause {
            "No such file or directory" => ErrorKind::NotFound,
            "Not a directory" => ErrorKind::NotADirectory,
            "Permission denied" | "Operation not permitted" => ErrorKind::PermissionDenied,
            "Directory not empty" => ErrorKind::DirectoryNotEmpty,
            "Read-only file system" => ErrorKind::ReadOnlyFilesystem,
            "No space left on device" => ErrorKind::StorageFull,
            _ => return Err(io::Error::other(line)),
        };
        Err(io::Error::new(kind, cause))
    }

    /// What the script printed last, if it succeeded.
    pub(super) fn bytes(self) -> io::Result<Vec<u8>> {
        Ok(self.checked()?.parts.pop().map(|part| part.bytes).unwrap_or_default())
    }
}
