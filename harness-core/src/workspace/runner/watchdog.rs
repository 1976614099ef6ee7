//! Kills this program's commands if it dies with no chance to do so itself.
//!
//! One small shell serves the whole program. It is told of each process group through a pipe, which
//! the kernel closes however the program ends.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::Pid;

use super::mark::Mark;
use crate::lock;

const SCRIPT: &str = r#"
trap '' HUP INT TERM
groups=' ' commands=0
while read -r verb id; do
    case $verb in
        watch) groups="$groups$id " commands=$((commands + 1)) ;;
        forget) case $groups in *" $id "*) groups="${groups%% $id *} ${groups#* $id }" ;; esac ;;
        release) commands=$((commands - 1)) ;;
    esac
done
for id in $groups; do kill -s KILL -- "-$id"; done
[ "$commands" -gt 0 ] || exit 0
for file in $(grep -lsz "^$1=" /proc/[0-9]*/environ); do
    id=${file#/proc/}
    kill -s KILL "${id%/environ}"
done
"#;

/// Past this much that it has not read, it is replaced.
const MAX_UNSENT: usize = 1 << 20;
const RETRY_TIME: Duration = Duration::from_millis(20);

static WATCHDOG: Mutex<Option<Watchdog>> = Mutex::new(None);

/// A command has started, leading this group.
pub(super) fn watch(group: Pid) {
    send_line(&format!("watch {}\n", group.as_raw_pid()), true);
}

/// The group is empty, or has been killed.
pub(super) fn forget_group(group: Pid) {
    send_line(&format!("forget {}\n", group.as_raw_pid()), false);
}

/// Nothing is left of a command.
pub(super) fn release() {
    send_line("release\n", false);
}

/// Never waits: what the pipe has no room for is left to a thread.
fn send_line(line: &str, start_if_needed: bool) {
    let mut watchdog = lock(&WATCHDOG);
    watchdog.take_if(|watchdog| !watchdog.is_healthy());
    if watchdog.is_none() && start_if_needed {
        *watchdog = start()
            .inspect_err(|error| tracing::warn!(%error, "commands may outlive a killed harness"))
            .ok();
    }
    let Some(watchdog) = watchdog.as_mut() else { return };
    let was_behind = !watchdog.unsent.is_empty();
    if !watchdog.send(line) && !was_behind {
        // With no thread, the rest goes with the next line.
        let _ = std::thread::Builder::new().spawn(catch_up);
    }
}

fn catch_up() {
    while lock(&WATCHDOG).as_mut().is_some_and(|watchdog| !watchdog.send("")) {
        std::thread::sleep(RETRY_TIME);
    }
}

struct Watchdog {
    shell: Child,
    unsent: Vec<u8>,
}

impl Watchdog {
    fn start(mut command: Command) -> io::Result<Self> {
        let shell = command.stdin(Stdio::piped()).spawn()?;
        shell.stdin.iter().try_for_each(|pipe| rustix::io::ioctl_fionbio(pipe, true))?;
        Ok(Self { shell, unsent: Vec::new() })
    }

    /// Returns whether nothing is left to send.
    fn send(&mut self, line: &str) -> bool {
        self.unsent.extend(line.as_bytes());
        let sent = match self.shell.stdin.as_mut().map(|pipe| pipe.write(&self.unsent)) {
            Some(Ok(sent)) => sent,
            Some(Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => 0,
            // It has just died, and the next command starts another.
            _ => self.unsent.len(),
        };
        self.unsent.drain(..sent);
        self.unsent.is_empty()
    }

    fn is_healthy(&mut self) -> bool {
        if self.unsent.len() > MAX_UNSENT {
            tracing::warn!(
                "the watchdog is stuck, so running commands may outlive a killed harness"
            );
            // Closing its pipe would make it kill them.
            let _ = self.shell.kill();
            return false;
        }
        matches!(self.shell.try_wait(), Ok(None))
    }
}

fn start() -> io::Result<Watchdog> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SCRIPT, "harness-watchdog", Mark::variable()]);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir("/");
    command.stdout(Stdio::null()).stderr(Stdio::null());
    super::detach(&mut command);
    Watchdog::start(command)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_watchdog_that_does_not_read_blocks_nobody() {
        let mut not_reading = Command::new("sleep");
        not_reading.arg("600");
        let mut watchdog = Watchdog::start(not_reading).unwrap();
        assert!(watchdog.send("release\n") && watchdog.is_healthy());
        assert!(!watchdog.send(&"release\n".repeat(MAX_UNSENT)));
        assert!(!watchdog.is_healthy());
    }
}
