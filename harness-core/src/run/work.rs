//! A run's future, polled only when it has been woken.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures::FutureExt;
use futures::future::{BoxFuture, MaybeDone, maybe_done};
use futures::task::AtomicWaker;

/// A reader comes back after each event, mostly to work that is still waiting. Finding that out by
/// polling it would cost more than the event did.
pub(super) struct Work<T> {
    future: MaybeDone<BoxFuture<'static, T>>,
    woken: Arc<WakeFlag>,
    waker: Waker,
}

struct WakeFlag {
    is_set: AtomicBool,
    task: AtomicWaker,
}

impl Wake for WakeFlag {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.is_set.store(true, Ordering::Release);
        self.task.wake();
    }
}

impl<T> Work<T> {
    pub(super) fn new(future: impl Future<Output = T> + Send + 'static) -> Self {
        let woken = Arc::new(WakeFlag { is_set: AtomicBool::new(true), task: AtomicWaker::new() });
        Self { future: maybe_done(future.boxed()), waker: woken.clone().into(), woken }
    }

    /// Lets it go on if it can. It is ready once it has ended, and for good.
    pub(super) fn advance(&mut self, task: &Waker) -> Poll<()> {
        if !matches!(self.future, MaybeDone::Future(_)) {
            return Poll::Ready(());
        }
        self.woken.task.register(task);
        match self.woken.is_set.swap(false, Ordering::AcqRel) {
            true => self.future.poll_unpin(&mut Context::from_waker(&self.waker)),
            false => Poll::Pending,
        }
    }

    pub(super) fn take_output(&mut self) -> Option<T> {
        Pin::new(&mut self.future).take_output()
    }
}
