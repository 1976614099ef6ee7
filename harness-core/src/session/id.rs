//! [`SessionId`]: a session's name, which is always safe as a file name.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

const MAX_LENGTH: usize = 128;

/// A session's name: 1 to 128 ASCII letters, digits, `-`, `_` or `.`, starting with a letter or a
/// digit. It is therefore always safe as a file name, and can never be a path.
/// [`derive`](Self::derive) makes one of any text.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct SessionId(Arc<str>);

/// Text that cannot be a [`SessionId`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a session id; use 1 to {MAX_LENGTH} letters, digits, '-', '_' or '.', starting with a letter or a digit"
)]
pub struct InvalidSessionId(String);

impl SessionId {
    /// Checks `id`.
    pub fn new(id: impl AsRef<str>) -> Result<Self, InvalidSessionId> {
        let id = id.as_ref();
        let valid = id.len() <= MAX_LENGTH
            && id.starts_with(|first: char| first.is_ascii_alphanumeric())
            && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        if valid {
            Ok(Self(id.into()))
        } else {
            Err(InvalidSessionId(id.chars().take(2 * MAX_LENGTH).collect()))
        }
    }

    /// The id for what `owner` calls `name`, each of which may be any text, such as an email
    /// address.
    ///
    /// It is the same in every process and release, and another owner's differs, so tenants cannot
    /// take each other's names. It is no secret: still give the task its
    /// [owner](crate::Task::owner).
    ///
    /// ```
    /// use harness_core::{SessionId, Task};
    ///
    /// let user = "auth0|ann@example.com";
    /// let task = Task::new("Hello").session(SessionId::derive(user, "chat:1")).owner(user);
    /// ```
    pub fn derive(owner: impl AsRef<str>, name: impl AsRef<str>) -> Self {
        // Hashed apart, so that no choice of a name reaches into another owner's ids.
        let [owner, name] = [owner.as_ref(), name.as_ref()].map(|text| xxh3_128(text.as_bytes()));
        Self(format!("{owner:032x}-{name:032x}").into())
    }

    /// A new random UUID.
    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().to_string().into())
    }

    /// The id as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SessionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl AsRef<str> for SessionId {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl FromStr for SessionId {
    type Err = InvalidSessionId;

    fn from_str(id: &str) -> Result<Self, InvalidSessionId> {
        Self::new(id)
    }
}

impl TryFrom<String> for SessionId {
    type Error = InvalidSessionId;

    fn try_from(id: String) -> Result<Self, InvalidSessionId> {
        Self::new(id)
    }
}
