//! Reads settings and keys from environment variables.

/// The value of the first of these variables that has one.
pub(crate) fn variable(names: &[&str]) -> Option<String> {
    let values = names.iter().filter_map(|name| std::env::var(name).ok());
    values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
}
