//! Gives their text to PDFs that came as mere bytes.

use base64::prelude::{BASE64_STANDARD, Engine};
use harness_core::hook::{HookResult, Prompt};
use harness_core::message::{Block, Document};
use harness_core::{BoxError, Hook, async_trait};

use super::Pdf;
use crate::blocking;

/// A hook that finds the text and counts the pages of each PDF in a prompt that lacks them, such as
/// one that a chat page uploaded. One that cannot be read goes as it is, with a warning.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct PdfText;

impl PdfText {
    /// The hook.
    pub fn new() -> Self {
        Self
    }
}

#[async_trait]
impl Hook for PdfText {
    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        if prompt.message().documents().all(|document| document.text().is_some()) {
            return Ok(());
        }
        let mut content = prompt.message().content().to_vec();
        for block in &mut content {
            let Block::Document(document) = block else { continue };
            if document.text().is_none() {
                let bare = document.clone();
                match blocking(move || read(&bare)).await? {
                    Ok(read) => *document = read,
                    Err(error) => prompt.warn(format!("{:?}: {error}", document.name())),
                }
            }
        }
        prompt.set_message(prompt.message().with_content(content));
        Ok(())
    }
}

fn read(bare: &Document) -> Result<Document, BoxError> {
    Ok(Pdf::parse(BASE64_STANDARD.decode(bare.base64())?)?.whole(bare.name())?)
}
