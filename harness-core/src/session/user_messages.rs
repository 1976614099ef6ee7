//! The user's messages, found in the log so that a session can go back to before one.

use super::context::Storage;
use super::entry::Entry;
use super::load::next_record;
use super::{Session, SessionError, in_time};
use crate::Message;
use crate::store::ReadRequest;

impl Session {
    /// The prompts, steering messages and follow-ups that no rewind has taken back, compacted ones
    /// too. They come oldest first, each with the position to [rewind](Self::rewind) to.
    pub(crate) async fn user_messages(&self) -> Result<Vec<(u64, Message)>, SessionError> {
        let _not_running = self.lock().await?;
        let Some(Storage { store, .. }) = self.context().storage() else { return Ok(Vec::new()) };
        let mut records = in_time(store.read(ReadRequest::starting_at(self.id(), 0))).await?;
        let (mut messages, mut rewinds) = (Vec::new(), Vec::new());
        while let Some(record) = next_record(&mut records).await? {
            match Entry::from_record(self.id(), &record)? {
                Entry::Started { prompt: Some(message), .. } | Entry::Message { message, .. }
                    if !message.is_note() =>
                {
                    messages.push((record.position, message));
                }
                Entry::Checkpoint(checkpoint) => {
                    rewinds.extend(checkpoint.rewound_to.map(|to| to..record.position));
                }
                _ => {}
            }
        }
        // A rewind that a later one took back has no effect.
        let mut reached = u64::MAX;
        for skipped in rewinds.into_iter().rev() {
            if skipped.end < reached {
                messages.retain(|(position, _)| !skipped.contains(position));
                reached = skipped.start;
            }
        }
        Ok(messages)
    }
}
