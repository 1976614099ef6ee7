//! [`CacheScope`]: keeps one tenant's prompt cache apart from another's.

/// Whose prompt cache a run uses, such as its tenant's. Give it to the run as a typed value.
///
/// Runs with the same scope can share cached prefixes, and runs with different scopes do not.
/// Providers see only a hash of the name. Where they take no cache key, the hash opens the system
/// prompt, at a cost of about 20 tokens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CacheScope(String);

impl CacheScope {
    /// The scope called `name`.
    pub fn new(name: impl AsRef<str>) -> Self {
        Self(format!("{:032x}", xxhash_rust::xxh3::xxh3_128(name.as_ref().as_bytes())))
    }

    pub(crate) fn hash(&self) -> &str {
        &self.0
    }
}
