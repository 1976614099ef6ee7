//! What an error's words say of its cause. But for a bare HTTP 500, only the words are read, so this
//! serves a program's own model and a tape as well as ours. No list of wordings is complete: they
//! choose what is tried first.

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

const TEXT_ONLY: &[&str] = &[
    "not support image",
    "support image input",
    "image input is not supported",
    "required for image input",
    "not a multimodal model",
    "not support vision",
    "only supported by certain models",
    "unknown variant `image_url`",
];
const OUTPUT: &[&str] =
    &["max_tokens", "max_completion_tokens", "in the completion", "in the output", "output tokens"];
/// What comes just before the most tokens that a server takes. The first that is found counts.
const BEFORE_LIMIT: &[&str] = &[
    " > ",
    "context length is ",
    "prompt length is ",
    "model length of ",
    "context size (",
    "tokens allowed (",
    "model with ",
    "token limit: ",
    "limit of ",
    "limit ",
];
/// A smaller number is something else.
const LEAST_LIMIT: u64 = 256;

impl ModelError {
    fn mentions(&self, fragments: &[&str]) -> bool {
        let words = self.to_string().to_lowercase();
        fragments.iter().any(|fragment| words.contains(fragment))
    }

    pub(crate) fn blames_reasoning(&self) -> bool {
        self.kind() == ModelErrorKind::BadRequest && self.mentions(STALE_REASONING)
    }

    pub(crate) fn blames_images(&self) -> bool {
        self.mentions(&["image", "multimodal", " vision"])
    }

    pub(crate) fn blames_documents(&self) -> bool {
        self.mentions(&["pdf", "document", "file_data", "input_file", "`file`", "'file'"])
    }

    pub(crate) fn says_text_only(&self) -> bool {
        self.mentions(TEXT_ONLY)
    }

    /// A redirect, or a path or a model that is not there.
    pub(crate) fn blames_address(&self) -> bool {
        self.mentions(&["(http 30", "(http 404)", "(http 405)"])
    }

    /// Of a request that is too long: whether that is in bytes, where images weigh most.
    pub(crate) fn counts_bytes(&self) -> bool {
        self.mentions(&["(http 413)", "request_too_large"]) && !self.mentions(&["tokens"])
    }

    /// Of a request that is too long: whether the room for its reply was counted in.
    pub(crate) fn counts_output(&self) -> bool {
        self.mentions(OUTPUT)
    }

    /// Of a request that is too long: the most tokens that the server says it takes.
    pub(crate) fn stated_limit(&self) -> Option<u64> {
        let words = self.to_string().to_lowercase().replace(',', "");
        let number_after = |before: &&str| {
            let digits = words.split_once(before)?.1.split(|c: char| !c.is_ascii_digit()).next()?;
            digits.parse().ok().filter(|limit| *limit >= LEAST_LIMIT)
        };
        BEFORE_LIMIT.iter().find_map(number_after).filter(|_| !self.counts_bytes())
    }

    /// A plain 500, which some servers also give for a request that they cannot take.
    pub(crate) fn is_server_fault(&self) -> bool {
        self.kind() == ModelErrorKind::Overloaded && self.http_status() == Some(500)
    }
}
