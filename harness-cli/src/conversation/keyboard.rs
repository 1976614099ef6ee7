//! The keyboard, while the line editor does not have it.
//!
//! What is typed before a question appears is a draft of a message, and so never answers it.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use harness_sdk::chat::Input;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{
    LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

use super::keys::Key;
use super::screen::Screen;

/// Reading is by polling, since a thread that waits in `read` cannot be called back.
pub(super) const POLL: Duration = Duration::from_millis(25);
/// The bytes of one key, and the lines of one paste, come closer together than this.
const BURST: Duration = Duration::from_millis(50);
/// A question waits for a pause this long in the user's typing.
const PAUSE: Duration = Duration::from_millis(700);
const MAX_TYPED_BYTES: usize = 1 << 20;

pub(super) struct Keyboard {
    original: Termios,
    unread: VecDeque<u8>,
    last_byte: Instant,
    draft: String,
    /// When the draft last changed.
    last_key: Option<Instant>,
    /// Whether that was by Enter.
    is_entered: bool,
    /// Something changed since the draft was typed, so the user must see it again before it is
    /// sent.
    needs_review: bool,
    has_escape: bool,
    shift_tabs: usize,
}

impl Keyboard {
    pub(super) fn open() -> io::Result<Self> {
        Ok(Self {
            original: tcgetattr(io::stdin())?,
            unread: VecDeque::new(),
            last_byte: Instant::now(),
            draft: String::new(),
            last_key: None,
            is_entered: false,
            needs_review: false,
            has_escape: false,
            shift_tabs: 0,
        })
    }

    /// Echoes and edits lines, as it did at the start.
    pub(super) fn release(&self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.original);
    }

    /// Stops echoing, and takes in all bytes so far. Ctrl-C is still a signal. Says whether the
    /// terminal is still there.
    fn read(&mut self) -> bool {
        let mut quiet = self.original.clone();
        quiet.local_modes.remove(LocalModes::ECHO | LocalModes::ICANON);
        quiet.special_codes[SpecialCodeIndex::VMIN] = 1;
        quiet.special_codes[SpecialCodeIndex::VTIME] = 0;
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &quiet);
        while let Some(bytes) = read_ready() {
            if bytes.is_empty() {
                return false;
            }
            self.unread.extend(bytes.iter().take(MAX_TYPED_BYTES - self.unread.len()));
            self.last_byte = Instant::now();
        }
        true
    }

    fn next_key(&mut self) -> Option<Key> {
        let are_stale = self.last_byte.elapsed() > BURST;
        let (key, len) = Key::first(self.unread.make_contiguous(), are_stale)?;
        self.unread.drain(..len);
        Some(key)
    }

    /// Takes all keys so far into the draft.
    pub(super) fn read_into_draft(&mut self) {
        self.read();
        while let Some(key) = self.next_key() {
            match key {
                Key::Escape => self.has_escape = true,
                Key::ShiftTab => self.shift_tabs += 1,
                Key::End | Key::Other => {}
                Key::Char(_) | Key::Enter if self.draft.len() >= MAX_TYPED_BYTES => {}
                _ => {
                    self.is_entered = key == Key::Enter && !self.draft.ends_with('\\');
                    key.edit(&mut self.draft);
                    self.last_key = Some(Instant::now());
                }
            }
        }
    }

    /// Whether Esc was pressed since this was last asked.
    pub(super) fn take_escape(&mut self) -> bool {
        std::mem::take(&mut self.has_escape)
    }

    pub(super) fn take_shift_tabs(&mut self) -> usize {
        std::mem::take(&mut self.shift_tabs)
    }

    /// Waits until the user is not in the middle of typing something else. `None` is Esc.
    pub(super) async fn wait_for_typing_pause(&mut self) -> Option<()> {
        loop {
            self.read_into_draft();
            if self.take_escape() {
                return None;
            }
            if self.unread.is_empty() && self.last_key.is_none_or(|at| at.elapsed() > PAUSE) {
                return Some(());
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// A line that was typed wholly after `prompt` appeared, or `None` for Esc and Ctrl-D.
    pub(super) async fn answer(&mut self, screen: &mut Screen, prompt: &str) -> Option<String> {
        self.read_into_draft();
        let (mut field, mut line) = (screen.prompt(prompt), String::new());
        while self.read() {
            while let Some(key) = self.next_key() {
                match key {
                    Key::Escape | Key::End => return None,
                    Key::Enter => {
                        screen.echo(&mut field, &line);
                        screen.end_line();
                        return Some(line.trim().into());
                    }
                    Key::Char(_) if line.len() >= MAX_TYPED_BYTES => {}
                    _ => key.edit(&mut line),
                }
            }
            screen.echo(&mut field, &line);
            tokio::time::sleep(POLL).await;
        }
        None
    }

    /// Puts messages that were not sent before the draft, and keeps all that from being sent before
    /// the user has seen it again.
    pub(super) fn hold_back(&mut self, unsent: impl IntoIterator<Item = String>) {
        let unsent: String = unsent.into_iter().map(|message| message + "\n").collect();
        self.draft.insert_str(0, &unsent);
        self.needs_review = true;
    }

    pub(super) fn draft(&self) -> &str {
        self.draft.trim_start_matches('\n')
    }

    /// Whether the draft was ended with Enter, and is plainly meant as one message.
    fn is_finished(&self) -> bool {
        let draft = self.draft().trim_end();
        // An answer to a question that never came.
        let is_stray =
            || draft.lines().all(|line| matches!(line.trim(), "y" | "a" | "e" | "n" | ""));
        // Lines with a command among them may be several messages.
        let is_unclear =
            || draft.contains('\n') && draft.lines().any(|line| Input::of(line) != Input::Prompt);
        self.is_entered && !self.needs_review && !is_stray() && !is_unclear()
    }

    /// The draft, if it is finished and no more of a paste can follow.
    pub(super) fn take_message(&mut self) -> Option<String> {
        let is_ready = self.last_key.is_some_and(|at| at.elapsed() > BURST) && self.is_finished();
        is_ready.then(|| {
            self.is_entered = false;
            std::mem::take(&mut self.draft).trim_matches('\n').into()
        })
    }

    /// The draft, and whether it is finished. Other keys that came too late are forgotten.
    pub(super) fn take_draft(&mut self) -> (String, bool) {
        self.read_into_draft();
        let is_finished = self.is_finished();
        (self.unread, self.last_key, self.is_entered, self.needs_review) = Default::default();
        (self.has_escape, self.shift_tabs) = Default::default();
        (std::mem::take(&mut self.draft).trim_matches('\n').into(), is_finished)
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        self.release();
    }
}

/// What can be read without waiting. It is empty when the terminal is gone.
fn read_ready() -> Option<Vec<u8>> {
    let stdin = io::stdin();
    let at_once = Timespec { tv_sec: 0, tv_nsec: 0 };
    poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&at_once)).ok().filter(|&n| n > 0)?;
    let mut bytes = [0; 4096];
    let len = rustix::io::read(&stdin, &mut bytes).unwrap_or(0);
    Some(bytes[..len].into())
}
