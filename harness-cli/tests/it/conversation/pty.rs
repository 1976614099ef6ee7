//! The binary at a real pseudo-terminal, which is its controlling terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, ioctl_tiocsctty, kill_process, setsid};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, Winsize, tcgetattr, tcsetwinsize};

use crate::support::World;

/// The line editor asks for bracketed paste once it has the keyboard.
const EDITING: &str = "\x1b[?2004h";

pub(crate) struct Terminal {
    master: Option<File>,
    child: Child,
    output: Vec<u8>,
    /// How much of the output has been waited for.
    seen: usize,
}

impl Terminal {
    pub(super) fn open(world: &World, args: &[&str]) -> Self {
        let mut command = world.command(args);
        command.env("TERM", "xterm").env("NO_COLOR", "1");
        Self::spawn(command)
    }

    #[allow(unsafe_code)]
    pub(super) fn spawn(mut command: Command) -> Self {
        let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&master, rustix::io::FdFlags::CLOEXEC).unwrap();
        grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
        let name = ptsname(&master, Vec::new()).unwrap().into_string().unwrap();
        let mut options = File::options();
        std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOCTTY);
        let slave = options.read(true).write(true).open(name).unwrap();
        tcsetwinsize(&slave, Winsize { ws_row: 30, ws_col: 100, ws_xpixel: 0, ws_ypixel: 0 })
            .unwrap();
        let end = || slave.try_clone().unwrap();
        command.stdin(end()).stdout(end()).stderr(end());
        // SAFETY: both are plain system calls, which neither allocate nor lock.
        unsafe {
            command.pre_exec(move || Ok(setsid().and_then(|_| ioctl_tiocsctty(&slave))?));
        }
        Self {
            master: Some(master.into()),
            child: command.spawn().unwrap(),
            output: Vec::new(),
            seen: 0,
        }
    }

    pub(super) fn press(&mut self, keys: &str) {
        self.master.as_ref().unwrap().write_all(keys.as_bytes()).unwrap();
    }

    /// Waits for `text`, and gives all that came since the last wait, without our own redrawing.
    #[track_caller]
    pub(super) fn until(&mut self, text: &str) -> String {
        let deadline = Instant::now() + Duration::from_secs(60);
        loop {
            let unseen = &self.output[self.seen..];
            if let Some(at) = unseen.windows(text.len()).position(|it| it == text.as_bytes()) {
                let shown = rendered(&String::from_utf8_lossy(&unseen[..at + text.len()]));
                self.seen += at + text.len();
                return shown;
            }
            let is_open = self.read();
            assert!(
                is_open && Instant::now() < deadline,
                "never saw {text:?} in:\n{}",
                rendered(&self.raw())
            );
        }
    }

    /// Waits for the prompt.
    #[track_caller]
    pub(super) fn ready(&mut self) -> String {
        self.until(EDITING)
    }

    /// Sends a message at a prompt that has been waited for, and waits for the next.
    #[track_caller]
    pub(crate) fn say(&mut self, message: &str) -> String {
        self.press(&format!("{message}\r"));
        self.ready()
    }

    /// Waits for a question, answers it, and gives what came before it.
    #[track_caller]
    pub(super) fn answer(&mut self, answer: &str) -> String {
        let shown = self.until("[n]o") + &self.until(": ");
        self.press(&format!("{answer}\r"));
        shown
    }

    pub(super) fn resize(&self, ws_col: u16) {
        let size = Winsize { ws_row: 30, ws_col, ws_xpixel: 0, ws_ypixel: 0 };
        tcsetwinsize(self.master.as_ref().unwrap(), size).unwrap();
    }

    pub(super) fn raw(&self) -> String {
        String::from_utf8_lossy(&self.output).into()
    }

    pub(super) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Closes the window.
    pub(super) fn hang_up(&mut self) -> Option<i32> {
        self.master = None;
        self.child.wait().unwrap().code()
    }

    /// Waits for the exit, checks that the terminal is left usable, and gives the status.
    #[track_caller]
    pub(super) fn ended(&mut self) -> i32 {
        let deadline = Instant::now() + Duration::from_secs(60);
        while self.child.try_wait().unwrap().is_none() {
            self.read();
            assert!(Instant::now() < deadline, "never ended:\n{}", rendered(&self.raw()));
        }
        let modes = tcgetattr(self.master.as_ref().unwrap()).unwrap().local_modes;
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG));
        self.child.wait().unwrap().code().unwrap_or(-1)
    }

    #[track_caller]
    pub(crate) fn leave(mut self) {
        self.press("\x04");
        assert_eq!(self.ended(), 0);
    }

    /// Whether the other end is still open.
    fn read(&mut self) -> bool {
        let mut master = self.master.as_ref().unwrap();
        let wait = Timespec { tv_sec: 0, tv_nsec: 50_000_000 };
        if poll(&mut [PollFd::new(&master, PollFlags::IN)], Some(&wait)).unwrap_or(0) == 0 {
            return true;
        }
        let mut bytes = [0; 4096];
        let len = master.read(&mut bytes).unwrap_or(0);
        self.output.extend(&bytes[..len]);
        len > 0
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

/// The lines that stay on the screen: what follows each one's last CR, with no CSI sequences.
pub(super) fn rendered(raw: &str) -> String {
    let past_status = |piece: &str| piece.split_once("\x1b8").map_or(piece, |it| it.1).to_owned();
    let raw: String = raw.split("\x1bD").map(past_status).collect();
    let mut pieces = raw.split("\x1b[");
    let mut text = pieces.next().unwrap_or_default().to_owned();
    text.extend(
        pieces.map(|it| it.split_once(|c: char| c.is_ascii_alphabetic()).map_or("", |it| it.1)),
    );
    let lines = text.split("\r\n").map(|line| line.rsplit('\r').next().unwrap_or_default());
    lines.collect::<Vec<_>>().join("\n")
}
