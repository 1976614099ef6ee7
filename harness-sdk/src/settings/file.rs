//! From a settings file's bytes to JSON.

use std::collections::HashSet;
use std::io::{self, Read};
use std::path::Path;

use jsonc_parser::{ParseOptions, ast, parse_to_ast};
use serde_json::{Map, Value};

use crate::Error;

pub(crate) const MAX_BYTES: u64 = 4 << 20;

/// The file's text, or `None` if there is no such file.
pub(crate) fn read(path: &Path) -> Result<Option<String>, Error> {
    let unreadable = |error: io::Error| Error::settings(path, format!("cannot be read: {error}"));
    let is_absent = |error: &io::Error| {
        matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
    };
    // A link that leads nowhere is not absent: someone meant its guards to apply.
    if path.symlink_metadata().is_err_and(|error| is_absent(&error)) {
        return Ok(None);
    }
    if !path.metadata().map_err(unreadable)?.is_file() {
        return Err(Error::settings(path, "is not a regular file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    decode(&bytes, path).map(Some)
}

pub(crate) fn decode(bytes: &[u8], path: &Path) -> Result<String, Error> {
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Error::settings(path, "is larger than 4 MiB"));
    }
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(Error::settings(path, "is not UTF-8; save it as that")),
    }
}

/// Comments and trailing commas are ordinary, and an empty file has no settings.
pub(crate) fn parse(text: &str, path: &Path) -> Result<Value, Error> {
    // With commas optional, an unescaped quote would split one rule into several.
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let parsed = parse_to_ast(text, &Default::default(), &options);
    match parsed.map_err(|error| Error::settings(path, format!("is not JSON: {error}")))?.value {
        None => Ok(Map::new().into()),
        Some(object @ ast::Value::Object(_)) => match repeated_key(&object) {
            Some(key) => Err(Error::settings(
                path,
                format!("has {key} twice, so one would be lost; merge them"),
            )),
            None => Ok(object.into()),
        },
        Some(_) => Err(Error::settings(path, "must hold a JSON object")),
    }
}

/// A key that is given twice with a list or an object, which may be a guard.
fn repeated_key(value: &ast::Value<'_>) -> Option<String> {
    match value {
        ast::Value::Array(array) => array.elements.iter().find_map(repeated_key),
        ast::Value::Object(object) => {
            let mut collections = HashSet::new();
            object.properties.iter().find_map(|ast::ObjectProp { name, value, .. }| {
                let name = name.as_str();
                if collections.contains(name) {
                    return Some(name.to_owned());
                }
                if matches!(value, ast::Value::Array(_) | ast::Value::Object(_)) {
                    collections.insert(name);
                }
                repeated_key(value).map(|inner| format!("{name}.{inner}"))
            })
        }
        _ => None,
    }
}
