//! The keyboard, while the line editor does not have it.
//!
//! What is typed during a run is gathered for the next prompt, and so never answers a question.

use std::io;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

use super::screen::Screen;

/// Reading is by polling, since a thread that waits in `read` cannot be called back.
const POLL: Duration = Duration::from_millis(25);
/// A question waits for a pause this long in the user's typing.
const PAUSE: Duration = Duration::from_millis(700);
const MAX_TYPED_BYTES: usize = 1 << 20;

pub(super) struct Keyboard {
    original: Termios,
    typed: Vec<u8>,
    last_key: Option<Instant>,
    /// What was typed may have been meant for a question, so it is not sent unseen.
    is_doubtful: bool,
}

impl Keyboard {
    pub(super) fn open() -> io::Result<Self> {
        let original = tcgetattr(io::stdin())?;
        Ok(Self { original, typed: Vec::new(), last_key: None, is_doubtful: false })
    }

    /// Echoes and edits lines, as it did at the start.
    pub(super) fn release(&self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.original);
    }

    /// Stops echoing, and takes in all keys so far. Ctrl-C is still a signal.
    pub(super) fn gather(&mut self) {
        let mut quiet = self.original.clone();
        quiet.local_modes.remove(LocalModes::ECHO | LocalModes::ICANON);
        quiet.special_codes[SpecialCodeIndex::VMIN] = 1;
        quiet.special_codes[SpecialCodeIndex::VTIME] = 0;
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &quiet);
        while let Some(keys) = read_ready().filter(|keys| !keys.is_empty()) {
            self.typed.extend(keys.iter().take(MAX_TYPED_BYTES - self.typed.len()));
            self.last_key = Some(Instant::now());
        }
    }

    /// Waits until the user is not in the middle of typing something else.
    pub(super) async fn settle(&mut self) {
        self.gather();
        while self.last_key.is_some_and(|at| at.elapsed() < PAUSE) {
            tokio::time::sleep(POLL).await;
            self.gather();
        }
    }

    /// A line that was typed wholly after `prompt` appeared, or `None` for Ctrl-D.
    pub(super) async fn answer(&mut self, screen: &mut Screen, prompt: &str) -> Option<String> {
        self.gather();
        self.is_doubtful |= !self.typed.is_empty();
        self.release();
        screen.prompt(prompt);
        let line = loop {
            match read_ready() {
                Some(line) => break line,
                None => tokio::time::sleep(POLL).await,
            }
        };
        let line = line.strip_suffix(b"\n")?;
        screen.echoed();
        Some(String::from_utf8_lossy(line).trim().into())
    }

    /// Keeps what was typed from being sent before the user has seen it again.
    pub(super) fn doubt(&mut self) {
        self.is_doubtful = true;
    }

    /// What has been typed, as a line editor would have it.
    pub(super) fn draft(&self) -> String {
        let (keys, mut draft) = (String::from_utf8_lossy(&self.typed), String::new());
        let mut keys = keys.chars();
        while let Some(key) = keys.next() {
            match key {
                '\x7f' | '\x08' => drop(draft.pop()),
                '\x15' => draft.clear(),
                '\x17' => {
                    let kept =
                        draft.trim_end_matches(' ').trim_end_matches(|c: char| !c.is_whitespace());
                    draft.truncate(kept.len());
                }
                // An arrow or a function key.
                '\x1b' if keys.as_str().starts_with(['[', 'O']) => {
                    keys.by_ref().skip(1).find(|c| matches!(c, '@'..='~'));
                }
                '\n' | '\t' => draft.push(key),
                _ if key.is_control() => {}
                _ => draft.push(key),
            }
        }
        draft
    }

    /// The draft, and whether it is finished: ended with Enter, and meant as the next message.
    pub(super) fn take_draft(&mut self) -> (String, bool) {
        self.gather();
        let draft = self.draft();
        // An answer to a question that never came.
        let is_stray = draft.lines().all(|line| matches!(line.trim(), "y" | "a" | "n" | ""));
        // A backslash may be pasted or mean "go on", and lines with a command may be several messages.
        let is_unclear = draft.contains("\\\n")
            || draft.trim().contains('\n') && draft.lines().any(|line| line.starts_with('/'));
        let is_finished = !self.is_doubtful && !is_stray && !is_unclear && draft.ends_with('\n');
        (self.typed, self.is_doubtful, self.last_key) = Default::default();
        (draft.trim_matches('\n').into(), is_finished)
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        self.release();
    }
}

/// What can be read without waiting. It is empty after Ctrl-D, and when the terminal is gone.
fn read_ready() -> Option<Vec<u8>> {
    let stdin = io::stdin();
    let at_once = Timespec { tv_sec: 0, tv_nsec: 0 };
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&at_once)).ok().filter(|&n| n > 0)?;
    let mut bytes = [0; 4096];
    let len = rustix::io::read(&stdin, &mut bytes).unwrap_or(0);
    Some(bytes[..len].into())
}
