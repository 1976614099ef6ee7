//! A value for each Tokio runtime that asks for one.
//!
//! A connection is driven by the runtime that opened it. If that one idles, as a current-thread
//! runtime does between calls of `block_on`, whoever else uses the connection waits in vain.

use std::collections::HashMap;
use std::sync::Mutex;

use tokio::runtime::{Handle, Id};
use tokio::task::JoinSet;

/// Keeps each runtime's value until that runtime has shut down.
pub struct PerRuntime<T>(Mutex<HashMap<Id, Held<T>>>);

struct Held<T> {
    value: T,
    /// One task, which ends only with its runtime.
    witness: JoinSet<()>,
}

impl<T> Default for PerRuntime<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> PerRuntime<T> {
    /// The current runtime's value, which `make` gives the first time.
    pub fn get_or_make<E>(&self, make: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let Ok(runtime) = Handle::try_current() else { return make() };
        let mut all = crate::lock(&self.0);
        if let Some(held) = all.get(&runtime.id()) {
            return Ok(held.value.clone());
        }
        all.retain(|_, held| held.witness.try_join_next().is_none());
        let mut held = Held { value: make()?, witness: JoinSet::new() };
        held.witness.spawn(std::future::pending());
        Ok(all.entry(runtime.id()).or_insert(held).value.clone())
    }
}
