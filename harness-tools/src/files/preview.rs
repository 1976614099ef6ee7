//! What a call would make of a file, to show to whoever approves it.

use std::io::ErrorKind;
use std::path::Path;

use harness_core::workspace::Workspace;

use super::{EditInput, MAX_FILE, WriteInput, edit, write};
use crate::blocking;
use crate::text::Document;

/// A file's text before and after a call of [`Write`](crate::Write) or [`Edit`](crate::Edit), worked
/// out as those tools do it. Nothing is written.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preview {
    /// The text now, or `None` if there is no such file.
    pub before: Option<String>,
    /// The text that the call would leave.
    pub after: String,
}

impl Preview {
    /// `None` if the file is not text, or the edit does not fit it.
    pub async fn of_edit(input: EditInput, workspace: &dyn Workspace) -> Option<Self> {
        let path = input.file_path.clone();
        Self::of(&path, workspace, move |resolved, old| {
            edit::edit(resolved, old.unwrap_or_default(), &input).ok()
        })
        .await
    }

    /// `None` if the file or its new content is not text.
    pub async fn of_write(input: WriteInput, workspace: &dyn Workspace) -> Option<Self> {
        let WriteInput { file_path, mut content } = input;
        let change = move |resolved: &Path, old: Option<&[u8]>| {
            if crate::notebook::is_cells(resolved, &content) {
                content = crate::notebook::with_cells(old.unwrap_or_default(), &content).ok()?;
            }
            match old {
                Some(old) => write::rewrite(old, content).ok(),
                None => Some((content.into_bytes(), String::new())),
            }
        };
        Self::of(&file_path, workspace, change).await
    }

    async fn of(
        path: &str,
        workspace: &dyn Workspace,
        change: impl FnOnce(&Path, Option<&[u8]>) -> Option<(Vec<u8>, String)> + Send + 'static,
    ) -> Option<Self> {
        let path = workspace.resolve(Path::new(path)).await.ok()?;
        let old = match workspace.metadata(&path).await {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            Ok(file) if file.len <= MAX_FILE => {
                Some(workspace.read(&path, 0..MAX_FILE).await.ok()?)
            }
            _ => return None,
        };
        let work = move || {
            let text = |bytes: &[u8]| Some(Document::new(bytes)?.text.into_owned());
            let (new, _) = change(&path, old.as_deref())?;
            let before = if let Some(old) = &old { Some(text(old)?) } else { None };
            Some(Self { before, after: text(&new)? })
        };
        blocking(work).await.ok()?
    }
}
