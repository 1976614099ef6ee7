//! How Read recognises a PDF, and reads its `pages` parameter.

use harness_core::ToolResult;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::ReadInput;
use crate::files::TargetFile;
use crate::pdf::PageRequest;
use crate::{blocking, pdf};

/// Something may come before the header, but a text file may also speak of one.
pub(super) fn is_pdf(file: &TargetFile<'_>, start: &[u8]) -> bool {
    let is_named = file.path.extension().is_some_and(|it| it.eq_ignore_ascii_case("pdf"));
    let header = memchr::memmem::find(&start[..start.len().min(1_024)], b"%PDF-");
    header.is_some_and(|at| at == 0 || is_named)
}

pub(super) async fn show(file: &TargetFile<'_>, input: ReadInput, bytes: Vec<u8>) -> ToolResult {
    let wanted =
        input.pages.map_or(PageRequest::From(input.offset, input.limit), PageRequest::Pages);
    let name = file.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    blocking(move || pdf::show(&name, bytes, &wanted)).await?.map_err(|cause| file.error(cause))
}

/// Models also write a number or a list, and an empty string for none.
pub(super) fn pages<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    Ok(match Value::deserialize(input)? {
        Value::Null => None,
        Value::String(text) => Some(text).filter(|text| !text.trim().is_empty()),
        other => Some(other.to_string().replace('"', "")).filter(|list| list != "[]"),
    })
}

/// A default of null would only lengthen every request.
pub(super) fn without_default(schema: &mut schemars::Schema) {
    schema.remove("default");
}
