//! The [`Compactor`] trait: how a history that has grown too long is shortened.
//!
//! A compactor reads a [`Compaction`] and proposes a [`HistoryEdit`], which the loop checks and
//! logs. So no compactor can lose a record or leave a history that a provider refuses. Any edit
//! costs the provider's cache from the first message that it changes, which is why the default
//! waits until the window is nearly full and then frees a lot at once.

mod context;
mod drop_middle;
mod edit;
pub(crate) mod watchers;

use std::sync::Arc;

use async_trait::async_trait;

pub use context::Compaction;
pub(crate) use context::Trigger;
pub use drop_middle::DropMiddle;
pub use edit::HistoryEdit;

use crate::BoxError;

/// Proposes an edit that shortens the history. The loop applies it only if it frees tokens and
/// leaves every call with its result, and the log keeps what was there before.
///
/// ```
/// use harness_core::compact::{Compaction, HistoryEdit};
/// use harness_core::{BoxError, Compactor, async_trait};
///
/// struct DropNotes;
///
/// #[async_trait]
/// impl Compactor for DropNotes {
///     async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
///         let notes = history.messages().iter().enumerate().filter(|(_, message)| message.is_note());
///         Ok(notes.fold(HistoryEdit::new(), |edit, (at, _)| edit.replace(at..at + 1, [])))
///     }
/// }
/// ```
#[async_trait]
pub trait Compactor: Send + Sync + 'static {
    /// Says what to change.
    async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError>;

    /// Whether to compact before this request. It is asked every turn, so keep it cheap.
    fn is_due(&self, history: &Compaction) -> bool {
        history.is_full()
    }
}

macro_rules! forward_compactor {
    ($($pointer:ident)*) => {$(
        #[async_trait]
        impl<T: Compactor + ?Sized> Compactor for $pointer<T> {
            async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
                (**self).compact(history).await
            }
            fn is_due(&self, history: &Compaction) -> bool {
                (**self).is_due(history)
            }
        }
    )*};
}
forward_compactor!(Arc Box);

/// Never compacts. A history that outgrows the window fails the run.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoCompaction;

#[async_trait]
impl Compactor for NoCompaction {
    async fn compact(&self, _: &Compaction) -> Result<HistoryEdit, BoxError> {
        Ok(HistoryEdit::new())
    }

    fn is_due(&self, _: &Compaction) -> bool {
        false
    }
}
