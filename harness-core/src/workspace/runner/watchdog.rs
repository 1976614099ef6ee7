//! Kills this program's commands if it dies with no chance to do so itself.
//!
//! One small shell serves the whole program. It is told of each process group through a pipe, which
//! the kernel closes however the program ends.

use std::io::{self, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use rustix::process::Pid;

use super::family::Mark;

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

static WATCHDOG: Mutex<Option<Child>> = Mutex::new(None);

/// A command has started, leading this group.
pub(super) fn watch(group: Pid) {
    tell(&format!("watch {}\n", group.as_raw_pid()), true);
}

/// The group is empty, or has been killed.
pub(super) fn forget_group(group: Pid) {
    tell(&format!("forget {}\n", group.as_raw_pid()), false);
}

/// Nothing is left of a command.
pub(super) fn release() {
    tell("release\n", false);
}

fn tell(line: &str, start_if_needed: bool) {
    let mut watchdog = WATCHDOG.lock().unwrap_or_else(PoisonError::into_inner);
    watchdog.take_if(|child| !matches!(child.try_wait(), Ok(None)));
    if watchdog.is_none() && start_if_needed {
        *watchdog = start()
            .inspect_err(|error| tracing::warn!(%error, "commands may outlive a killed harness"))
            .ok();
    }
    if let Some(pipe) = watchdog.as_mut().and_then(|child| child.stdin.as_mut()) {
        // If it has just died, the next command starts another.
        let _ = pipe.write_all(line.as_bytes());
    }
}

fn start() -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SCRIPT, "harness-watchdog", Mark::variable()]);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir("/");
    command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    super::detach(&mut command);
    command.spawn()
}
