//! A command at the far end.
//!
//! Killing `ssh` or `docker exec` does not kill what it started. So the far shell watches its own
//! input, and stops the command when a line arrives there or the connection ends.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_core::__private::{PROVIDER_KEYS, UNATTENDED};
use harness_core::workspace::{Captured, Command, Exit, Output, Process, Program};
use harness_core::{SessionId, async_trait};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::process::{Child, ChildStdin};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::shell::{ANSWER_TIME, MarkedStream, Script, Shell};
use crate::lock;

const STOP_TIME: Duration = Duration::from_secs(10);

/// Runs `launch`, which is fed by `feed`, in a session of its own. Its family is that session, and
/// whatever left it but kept the variable `$owner`. Zombies do not count, as many containers never
/// reap them. It is in the foreground because a shell makes background commands ignore `SIGINT`.
const SUPERVISE: &str = r#"
family() {
    grep -lsE -e "^[0-9]+ .*\) [^Z] [0-9]+ [0-9]+ $session " -e "$owner=" /proc/[0-9]*/stat /proc/[0-9]*/environ
}
is_alive() { [ -n "$(family)" ]; }
signal() { for file in $(family); do file=${file#/proc/}; kill -s "$1" "${file%/*}"; done; }
exec 3<&0 4>&1 5>&2 2>/dev/null
{ feed | (launch "$@") 3<&- 6>&1 >&4 4>&-; echo $?; } | {
    trap '' HUP PIPE
    read -r session
    {
        read -r _
        signal TERM
        for _ in 1 2 3 4 5; do is_alive && sleep 0.1 || break; done
        for _ in 1 2 3 4 5 6 7 8; do is_alive && signal KILL || break; done
        mark gone
    } <&3 &
    read -r status
    if is_alive && sleep 0.1 && is_alive; then left=some; else left=none; fi
    mark "$status $left"; mark "$status $left" >&5
    while [ $left = some ] && is_alive; do sleep 0.5; done
    mark gone
    kill $!
}
exit"#;

#[derive(Clone, Default)]
struct State {
    status: Option<i32>,
    /// On how many of the two streams all that the command itself printed has arrived.
    ended_streams: u8,
    is_gone: bool,
    is_lost: bool,
    was_stopped: bool,
}

impl State {
    fn has_ended(&self) -> bool {
        self.ended_streams == 2 || self.is_lost
    }

    fn is_over(&self) -> bool {
        self.has_ended() && (self.is_gone || self.is_lost)
    }
}

struct RemoteProcess {
    input: tokio::sync::Mutex<ChildStdin>,
    stdout: Arc<Mutex<Captured>>,
    stderr: Arc<Mutex<Captured>>,
    state: watch::Sender<State>,
    _pumps: JoinSet<()>,
    _client: Child,
}

pub(super) async fn spawn(mut shell: Shell, command: Command) -> io::Result<Box<dyn Process>> {
    let (name, script) = script(&command)?;
    let cannot = |kind, why: &str| {
        io::Error::new(kind, format!("cannot start `{name}` in `{}`: {why}", command.dir.display()))
    };
    let start = async {
        shell.send(script).await?;
        shell.output.up_to_mark(|_| Ok(())).await
    };
    let problem = timeout(ANSWER_TIME, start).await;
    let problem = problem.map_err(|_| cannot(ErrorKind::TimedOut, "there was no answer"))??;
    if !problem.is_empty() {
        return Err(cannot(ErrorKind::NotFound, &problem));
    }

    let captured = || Arc::new(Mutex::new(Captured::new(command.output_limit)));
    let (stdout, stderr, state) = (captured(), captured(), watch::Sender::default());
    let mut pumps = JoinSet::new();
    pumps.spawn(pump(shell.output, stdout.clone(), state.clone()));
    pumps.spawn(pump(shell.errors, stderr.clone(), state.clone()));
    let input = shell.input.into();
    Ok(Box::new(RemoteProcess {
        input,
        stdout,
        stderr,
        state,
        _pumps: pumps,
        _client: shell.client,
    }))
}

/// The program's name, and the script that runs it. Its first mark says why it cannot, if so.
fn script(command: &Command) -> io::Result<(&str, Script)> {
    let invalid = |why: String| io::Error::new(ErrorKind::InvalidInput, why);
    let script = Script::new("set -- ");
    let (name, script) = match &command.program {
        Program::Shell(line) => {
            let has_bash = "\ncommand -v bash >/dev/null && set -- bash \"$@\" || set -- sh \"$@\"";
            ("sh", script.code("-c -- ").word(line).code(has_bash))
        }
        Program::Args(args) if !args.is_empty() => {
            (&*args[0], args.iter().fold(script, Script::word))
        }
        _ => return Err(invalid("the command names no program".into())),
    };

    let mut script = script.code("\nvariables() { unset ").code(&PROVIDER_KEYS.join(" "));
    let own = command.env.iter().map(|(name, value)| (&**name, &**value));
    for (name, value) in UNATTENDED.iter().copied().chain(own) {
        if !name.starts_with(|first: char| !first.is_ascii_digit())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Err(invalid(format!("a shell cannot set the variable {name:?}")));
        }
        script = script.code("; export ").word(format!("{name}={value}"));
    }
    let owner = SessionId::random().as_str().replace('-', "");
    let errors = if command.separate_stderr { 5 } else { 1 };
    let script = script.code("; }\nfeed() { ").print(&command.stdin).code("; }\ncd -P ");
    let script = script.path(&command.dir).code(&format!(
        r#"|| {{ mark 'there is no such folder'; exit; }}
        (variables; command -v -- "$1" >/dev/null) || {{ mark 'there is no such program'; exit; }}
        mark
        owner=HARNESS_OWNER_{owner}
        launch() {{
            set -- "$(command -v setsid)" "$(command -v sh)" -c 'echo $$ >&6; exec "$@" 6>&-' sh "$@"
            export "$owner=1"; variables; exec "$@" 2>&{errors} 5>&-
        }}"#
    ));
    Ok((name, script.code(SUPERVISE)))
}

async fn pump(
    mut stream: MarkedStream<impl AsyncRead + Unpin>,
    captured: Arc<Mutex<Captured>>,
    state: watch::Sender<State>,
) {
    let keep = |bytes: &[u8]| {
        lock(&captured).push(bytes);
        Ok(())
    };
    let mut has_ended = false;
    while let Ok(label) = stream.up_to_mark(keep).await {
        state.send_modify(|state| match label.split_once(' ') {
            Some((status, left)) => {
                has_ended = true;
                state.ended_streams += 1;
                state.status = status.parse().ok();
                state.is_gone |= left == "none";
            }
            None => state.is_gone = true,
        });
    }
    // The streams close when the connection ends, or when nothing is left to hold them open.
    state.send_modify(|state| if has_ended { state.is_gone = true } else { state.is_lost = true });
}

#[async_trait]
impl Process for RemoteProcess {
    async fn wait(&self) -> io::Result<Exit> {
        _ = self.state.subscribe().wait_for(State::has_ended).await;
        match *self.state.borrow() {
            // A shell gives a signal as 128 more than its number.
            State { status: Some(status @ (137 | 143)), was_stopped: true, .. } => {
                Ok(Exit::Signal(status - 128))
            }
            State { status: Some(status), ended_streams: 2, .. } => Ok(Exit::Code(status)),
            _ => Err(io::Error::new(ErrorKind::BrokenPipe, "the connection was lost while it ran")),
        }
    }

    async fn take_output(&self) -> io::Result<Output> {
        Ok(Output::new(lock(&self.stdout).take(), lock(&self.stderr).take()))
    }

    async fn is_running(&self) -> bool {
        !self.state.borrow().is_over()
    }

    async fn kill(&self) -> io::Result<()> {
        if !self.is_running().await {
            return Ok(());
        }
        self.state.send_modify(|state| state.was_stopped = true);
        // If this fails, the far end has seen its input end, which does as well.
        _ = self.input.lock().await.write_all(b"\n").await;
        let mut state = self.state.subscribe();
        let is_over = timeout(STOP_TIME, state.wait_for(State::is_over)).await.is_ok();
        let late = || io::Error::new(ErrorKind::TimedOut, "the far end did not stop the command");
        is_over.then_some(()).ok_or_else(late)
    }
}
