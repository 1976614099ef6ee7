//! Tags a command, so that all that it starts can be found again.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// An environment variable that a command's descendants inherit. It finds those that leave the
/// process group, as `setsid` and `timeout` do.
pub(super) struct Mark(u64);

impl Mark {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    /// The name is this program's own, so one harness inside another keeps both marks.
    pub(super) fn variable() -> &'static str {
        static NAME: LazyLock<String> =
            LazyLock::new(|| format!("HARNESS_OWNER_{}", uuid::Uuid::new_v4().simple()));
        &NAME
    }

    pub(super) fn value(&self) -> String {
        self.0.to_string()
    }
}
