//! The signals that ask the command to stop.

use std::io;
use std::time::Duration;

use futures::FutureExt;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// The exit status after Ctrl-C.
pub(crate) const INTERRUPTED: u8 = 130;
pub(crate) const HUNG_UP: u8 = 129;
/// How long the command has to end by itself once it is asked to.
pub(crate) const LAST_RESORT: Duration = Duration::from_secs(30);
/// The same, once it has been asked twice.
const LAST_RESORT_AFTER_SECOND_SIGNAL: Duration = Duration::from_secs(2);

pub(crate) struct Signals {
    interrupt: Signal,
    terminate: Signal,
    /// `None` under `nohup`, which asks for the signal to be ignored.
    hang_up: Option<Signal>,
}

impl Signals {
    /// Catching a signal takes away its power to end the command. So if the caller is stuck after
    /// SIGTERM or SIGHUP, the command is ended all the same.
    pub(crate) fn listen() -> io::Result<Self> {
        on_own_thread(|mut signals| async move {
            let mut status = INTERRUPTED;
            while status == INTERRUPTED {
                status = signals.next().await;
            }
            let asked_again = async {
                signals.terminate.recv().await;
                tokio::time::sleep(LAST_RESORT_AFTER_SECOND_SIGNAL).await;
            };
            let _ = tokio::time::timeout(LAST_RESORT, asked_again).await;
            status
        })?;
        Self::catch()
    }

    fn catch() -> io::Result<Self> {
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

/// Runs `watch` where nothing can block it, and exits with the status that it gives. The log is safe,
/// and the process runner's watchdog ends the children.
pub(crate) fn on_own_thread<F: Future<Output = u8>>(
    watch: impl FnOnce(Signals) -> F + Send + 'static,
) -> io::Result<()> {
    let (sender, listening) = std::sync::mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let watched = runtime.and_then(|runtime| {
            runtime.block_on(async {
                let signals = Signals::catch()?;
                let _ = sender.send(Ok(()));
                Ok(watch(signals).await)
            })
        });
        match watched {
            Ok(status) => std::process::exit(status.into()),
            Err(error) => drop(sender.send(Err(error))),
        }
    })?;
    listening.recv().map_err(io::Error::other)?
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
