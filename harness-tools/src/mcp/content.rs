//! From what a server returns to what a model can be shown.

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use harness_core::ToolOutput;
use harness_core::message::{Block, Document, Image};
use serde_json::Value;

use crate::files::picture;

/// One more than the loop shows, so that it says that there were more.
const MAX_IMAGES: usize = 21;
const MAX_DOCUMENTS: usize = 6;

/// Making one decodes pictures and PDFs, which may block.
#[derive(Default)]
pub(super) struct Content {
    texts: Vec<String>,
    images: Vec<Image>,
    documents: Vec<Document>,
}

impl Content {
    pub(super) fn of_call(result: &Value) -> Self {
        let mut content = Self::default();
        match result.get("content") {
            Some(Value::Array(blocks)) => blocks.iter().for_each(|block| content.add(block)),
            Some(Value::Null) | None => {}
            Some(block) => content.add(block),
        }
        // Servers are meant to repeat it as text, and then once is enough.
        let structured = &result["structuredContent"];
        let repeats = |text: &String| {
            serde_json::from_str::<Value>(text).is_ok_and(|json| json == *structured)
                || structured
                    .as_object()
                    .is_some_and(|one| one.len() == 1 && one.values().all(|value| value == text))
        };
        if !structured.is_null() && !content.texts.iter().any(repeats) {
            content.texts.push(structured.to_string());
        }
        content
    }

    pub(super) fn of_resource(result: &Value) -> Self {
        let (mut content, parts) = (Self::default(), items(&result["contents"]));
        parts.iter().for_each(|part| content.add_resource(part, parts.len() > 1));
        content
    }

    /// A prompt may be a dialogue, but it is sent as one message of the user's.
    pub(super) fn of_prompt(result: &Value) -> Self {
        let (mut content, messages) = (Self::default(), items(&result["messages"]));
        let is_dialogue = messages.iter().any(|message| message["role"] == "assistant");
        for message in messages {
            if is_dialogue {
                content.texts.push(format!("[{}]", message["role"].as_str().unwrap_or("user")));
            }
            content.add(&message["content"]);
        }
        content
    }

    fn add(&mut self, block: &Value) {
        let field = |name| block[name].as_str().unwrap_or_default();
        match field("type") {
            "text" if block["text"].is_string() => self.texts.push(field("text").into()),
            "image" | "audio" => self.add_bytes(field("data"), field("mimeType"), ""),
            "resource" => self.add_resource(&block["resource"], true),
            "resource_link" => {
                let link = format!(
                    "[resource {}] {} {}",
                    field("uri"),
                    field("name"),
                    field("description")
                );
                self.texts.push(link.trim_end().into());
            }
            _ => self.texts.push(block.as_str().map_or_else(|| block.to_string(), str::to_owned)),
        }
    }

    fn add_resource(&mut self, resource: &Value, is_labelled: bool) {
        let field = |name| resource[name].as_str().unwrap_or_default();
        if is_labelled {
            self.texts.push(format!("[resource {}]", field("uri")));
        }
        match resource["text"].as_str() {
            Some(text) => self.texts.push(text.into()),
            None => self.add_bytes(field("blob"), field("mimeType"), field("uri")),
        }
    }

    fn add_bytes(&mut self, base64: &str, media_type: &str, uri: &str) {
        let digits = base64.replace(|char: char| char == '=' || char.is_ascii_whitespace(), "");
        let Ok(bytes) = BASE64_STANDARD_NO_PAD.decode(digits) else {
            return self.texts.push(format!("[{media_type} left out: it is not base64]"));
        };
        let left_out = format!("[{} bytes of {media_type} left out]", bytes.len());
        let is_pdf = bytes.starts_with(b"%PDF-") || media_type == "application/pdf";
        let text = if is_pdf && self.documents.len() >= MAX_DOCUMENTS {
            left_out
        } else if is_pdf {
            match show_pdf(uri, bytes) {
                Ok(shown) => {
                    self.documents.extend_from_slice(shown.documents());
                    shown.text().into()
                }
                Err(problem) => format!("[{problem}]"),
            }
        } else if !picture::is_picture(&bytes) {
            String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).unwrap_or(left_out)
        } else if self.images.len() >= MAX_IMAGES {
            left_out
        } else {
            match picture::show(&bytes) {
                Ok(shown) => {
                    self.images.extend_from_slice(shown.images());
                    shown.text().into()
                }
                Err(problem) => format!("[{problem}]"),
            }
        };
        self.texts.push(text);
    }

    pub(super) fn into_output(self) -> ToolOutput {
        let output =
            self.images.into_iter().fold(self.texts.join("\n").into(), ToolOutput::with_image);
        self.documents.into_iter().fold(output, ToolOutput::with_document)
    }

    pub(super) fn into_blocks(self) -> Vec<Block> {
        let text = Some(self.texts.join("\n")).filter(|text| !text.trim().is_empty());
        let images = self.images.into_iter().map(Block::Image);
        let documents = self.documents.into_iter().map(Block::Document);
        text.map(Block::text).into_iter().chain(images).chain(documents).collect()
    }
}

#[cfg(feature = "pdf")]
fn show_pdf(uri: &str, bytes: Vec<u8>) -> Result<ToolOutput, String> {
    crate::pdf::show(uri, bytes, &crate::pdf::PageRequest::All)
}

#[cfg(not(feature = "pdf"))]
fn show_pdf(uri: &str, bytes: Vec<u8>) -> Result<ToolOutput, String> {
    let pdf = Document::from_pdf(uri, &bytes).map_err(|error| error.to_string())?;
    Ok(ToolOutput::from("[PDF]").with_document(pdf))
}

pub(super) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn cut(text: &str, chars: usize) -> String {
    text.char_indices()
        .nth(chars)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}
