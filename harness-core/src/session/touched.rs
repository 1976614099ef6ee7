//! The files that a session's calls declared, so that the model still knows them after compaction.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

use crate::Effects;
use crate::tool::Effect;

const MAX_WRITTEN: usize = 100;
const MAX_READ: usize = 20;

/// Each list ends with the most recent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct TouchedFiles {
    pub(crate) written: VecDeque<String>,
    pub(crate) read: VecDeque<String>,
}

impl TouchedFiles {
    pub(super) fn is_empty(&self) -> bool {
        self.written.is_empty() && self.read.is_empty()
    }

    pub(super) fn note(&mut self, effects: &Effects) {
        for effect in effects.iter() {
            let (list, most, path) = match effect {
                Effect::Write { resolved, .. } => (&mut self.written, MAX_WRITTEN, resolved),
                Effect::Read { resolved, .. } => (&mut self.read, MAX_READ, resolved),
                _ => continue,
            };
            let path = path.to_string_lossy().into_owned();
            list.retain(|known| *known != path);
            list.push_back(path);
            list.drain(..list.len().saturating_sub(most));
        }
    }
}
