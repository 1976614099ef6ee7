//! What an error's words say of its cause. Only the words are read, so this serves a program's own
//! model and a tape as well as ours. No list of wordings is complete: they choose what is tried first.

use super::{ModelError, ModelErrorKind};

const STALE_REASONING: &[&str] = &[
    "bound to a different conversation",
    "`signature` in `thinking` block",
    "`data` in `redacted_thinking` block",
    "blocks in the latest assistant message cannot be modified",
    "encrypted content",
    "thought signature",
    "thought_signature",
];

impl ModelError {
    pub(crate) fn mentions(&self, fragments: &[&str]) -> bool {
        let words = self.to_string().to_lowercase();
        fragments.iter().any(|fragment| words.contains(fragment))
    }

    pub(crate) fn blames_reasoning(&self) -> bool {
        self.kind() == ModelErrorKind::BadRequest && self.mentions(STALE_REASONING)
    }

    /// A plain 500, which some servers also give for a request that they cannot take.
    pub(crate) fn is_server_fault(&self) -> bool {
        self.kind() == ModelErrorKind::Overloaded && self.http_status() == Some(500)
    }
}
