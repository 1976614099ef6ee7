//! The signals that ask the command to stop.

use std::io;

use futures::FutureExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The exit status after Ctrl-C.
pub(crate) const INTERRUPTED: u8 = 130;
pub(crate) const HUNG_UP: u8 = 129;

pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// `None` under `nohup`, which asks for the signal to be ignored.
    hang_up: Option<Signal>,
}

impl Signals {
    pub(crate) fn listen() -> io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hang_up: (!ignores_hang_up()).then(|| signal(SignalKind::hangup())).transpose()?,
        })
    }

    /// The exit status that goes with the next signal.
    pub(crate) async fn next(&mut self) -> u8 {
        tokio::select! {
            _ = self.interrupt.recv() => INTERRUPTED,
            _ = self.terminate.recv() => 143,
            Some(()) = async { self.hang_up.as_mut()?.recv().await } => HUNG_UP,
        }
    }

    /// A Ctrl-C that came too late for one run must not stop the next.
    pub(crate) fn forget_interrupt(&mut self) {
        self.interrupt.recv().now_or_never();
    }
}

#[allow(unsafe_code)]
fn ignores_hang_up() -> bool {
    // SAFETY: all zeroes is a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}
