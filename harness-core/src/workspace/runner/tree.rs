//! A command and all that it started.
//!
//! Finding those that left its group means reading `/proc`, which is slow on a busy machine and can
//! wait on another process. So that is kept off the async threads.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;

use super::mark::Mark;
use super::watchdog;

pub(super) struct ProcessTree {
    leader: Pid,
    mark: String,
    started: Instant,
    /// When the leader started, on the kernel's clock. `None` without Linux's `/proc`.
    start_tick: Option<u64>,
    // Once a group is empty its number can go to another process, so it is never signalled again.
    group_gone: AtomicBool,
    all_gone: AtomicBool,
}

impl ProcessTree {
    pub(super) fn new(leader: Pid, mark: &Mark) -> Self {
        watchdog::watch(leader);
        Self {
            leader,
            mark: format!("{}={}", Mark::variable(), mark.value()),
            started: Instant::now(),
            start_tick: Stat::of(leader.as_raw_pid()).map(|stat| stat.start_tick),
            group_gone: AtomicBool::new(false),
            all_gone: AtomicBool::new(false),
        }
    }

    pub(super) fn group_exists(&self) -> bool {
        if !self.group_gone.load(Relaxed) && test_kill_process_group(self.leader).is_err() {
            self.group_gone.store(true, Relaxed);
            watchdog::forget_group(self.leader);
        }
        !self.group_gone.load(Relaxed)
    }

    pub(super) async fn is_alive(self: &Arc<Self>) -> bool {
        if self.all_gone.load(Relaxed) {
            return false;
        }
        let has_group = self.group_exists();
        let look = |tree: &Self| {
            // The group may be reaped during the first look at it.
            let has_members =
                tree.group_exists() && !tree.has_only_zombies() && tree.group_exists();
            has_members || tree.outside_group().next().is_some()
        };
        let alive = self.off_thread(look).await;
        self.all_gone.fetch_or(!alive && !has_group, Relaxed);
        alive
    }

    /// Where nothing reaps orphans, as in many containers, zombies keep their group alive.
    fn has_only_zombies(&self) -> bool {
        let leader = self.leader.as_raw_pid();
        if self.start_tick.is_none() || Stat::of(leader).is_some_and(|stat| !stat.is_zombie) {
            return false;
        }
        let stats = self.candidates().into_iter().filter_map(Stat::of);
        let mut members = stats.filter(|stat| stat.group == leader).peekable();
        members.peek().is_some() && members.all(|stat| stat.is_zombie)
    }

    pub(super) async fn terminate(self: &Arc<Self>) {
        self.off_thread(|tree| tree.signal(Signal::TERM)).await;
    }

    /// Kills the group at once, and the descendants that left it as soon as they are found.
    pub(super) fn kill(self: &Arc<Self>) {
        /// Its work is in `drop`, so it is done even if the runtime ends before running it.
        struct KillOnDrop(Arc<ProcessTree>);
        impl Drop for KillOnDrop {
            fn drop(&mut self) {
                // A process can start another while it is being looked for.
                (0..8).all(|_| self.0.signal(Signal::KILL));
            }
        }

        if self.all_gone.load(Relaxed) {
            return;
        }
        self.signal_group(Signal::KILL);
        let kill = KillOnDrop(self.clone());
        if let Ok(runtime) = Handle::try_current() {
            runtime.spawn_blocking(move || drop(kill));
        }
    }

    async fn off_thread(self: &Arc<Self>, look: fn(&Self) -> bool) -> bool {
        let tree = self.clone();
        spawn_blocking(move || look(&tree)).await.unwrap_or_else(|_| look(self))
    }

    /// Returns whether any process outside the group got the signal.
    fn signal(&self, signal: Signal) -> bool {
        self.signal_group(signal);
        self.outside_group().filter(|&pid| kill_process(pid, signal).is_ok()).count() > 0
    }

    fn signal_group(&self, signal: Signal) {
        // A process may end at any moment, so failing to signal it is no error.
        if self.group_exists() {
            let _ = kill_process_group(self.leader, signal);
        }
    }

    /// The descendants that are outside the group.
    fn outside_group(&self) -> impl Iterator<Item = Pid> {
        let candidates = self.start_tick.map(|_| self.candidates()).unwrap_or_default();
        candidates
            .into_iter()
            .filter(|&pid| self.is_descendant_outside_group(pid))
            .filter_map(Pid::from_raw)
    }

    fn is_descendant_outside_group(&self, pid: i32) -> bool {
        let is_younger_outsider = |stat: Stat| {
            stat.is_process
                && stat.group != self.leader.as_raw_pid()
                && Some(stat.start_tick) >= self.start_tick
        };
        Stat::of(pid).is_some_and(is_younger_outsider)
            && fs::read(format!("/proc/{pid}/environ")).is_ok_and(|environment| {
                environment.split(|&byte| byte == 0).any(|entry| entry == self.mark.as_bytes())
            })
    }

    fn candidates(&self) -> Vec<i32> {
        // After a quick command, only the few numbers given out since need a look.
        let leader = self.leader.as_raw_pid();
        let newest =
            || fs::read_to_string("/proc/loadavg").ok()?.split_whitespace().nth(4)?.parse().ok();
        if self.started.elapsed() < Duration::from_secs(1)
            && let Some(newest) = newest()
            && (leader..leader + 256).contains(&newest)
        {
            return (leader + 1..=newest).collect();
        }
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        if !self.group_gone.load(Relaxed) {
            watchdog::forget_group(self.leader);
        }
        watchdog::release();
    }
}

struct Stat {
    group: i32,
    start_tick: u64,
    /// Threads have numbers too.
    is_process: bool,
    is_zombie: bool,
}

impl Stat {
    fn of(pid: i32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // Numbered as in proc_pid_stat(5). The second is the name, which can hold anything.
        let field = |number: usize| stat.rsplit_once(") ")?.1.split(' ').nth(number - 3);
        Some(Self {
            group: field(5)?.parse().ok()?,
            start_tick: field(22)?.parse().ok()?,
            is_process: field(38)? != "-1",
            is_zombie: field(3)? == "Z" && field(20)? == "1",
        })
    }
}
