//! The typed values that a loop or a task gives to its runs.

use std::any::{Any, type_name};
use std::sync::Arc;

/// At most one value of each type.
#[derive(Clone, Default)]
pub(crate) struct Values {
    held: Vec<(&'static str, Arc<dyn Any + Send + Sync>)>,
    /// The types of those that the run had before it was resumed.
    omitted: Vec<String>,
}

impl Values {
    pub(crate) fn insert<T: Any + Send + Sync>(&mut self, value: Arc<T>) {
        self.held.retain(|(_, held)| !held.is::<T>());
        self.held.push((type_name::<T>(), value));
    }

    pub(crate) fn get<T: Any>(&self) -> Option<&T> {
        self.held.iter().find_map(|(_, held)| held.downcast_ref())
    }

    pub(crate) fn shared<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.held.iter().find_map(|(_, held)| held.clone().downcast().ok())
    }

    /// These values, and those of `defaults` for the types that they lack.
    pub(crate) fn or(mut self, defaults: &Self) -> Self {
        self.held.extend(defaults.held.iter().cloned());
        self
    }

    pub(crate) fn type_names(&self) -> impl Iterator<Item = &'static str> {
        self.held.iter().map(|(name, _)| *name)
    }

    pub(crate) fn with_omitted(self, type_names: &[String]) -> Self {
        Self { omitted: type_names.to_vec(), ..self }
    }

    /// Whether the run had a value of this type before it was resumed, and has none now.
    pub(crate) fn is_omitted(&self, type_name: &str) -> bool {
        self.omitted.iter().any(|name| name == type_name)
    }
}
