//! `/diff`: the files that the session changed, from before its first change to how they are now.
//!
//! It reads the snapshots and not git, so it needs no repository and shows no older work.

use std::io::{self, ErrorKind};
use std::time::Duration;

use harness_core::__private::ChangedFile;
use harness_core::workspace::Workspace;
use harness_tools::__private::session_changes;
use similar::TextDiff;

use super::{Chat, Performed};
use crate::Error;

const MAX_FILE_BYTES: usize = 1 << 20;
/// Past this, the remaining files are only named.
const MAX_LINES: usize = 5000;
const TIME_PER_FILE: Duration = Duration::from_secs(1);

impl Chat {
    pub(super) async fn diff(&self) -> Result<Performed, Error> {
        let (session, workspace) = (self.require_session()?, self.workspace()?);
        let Some(project) = self.setup.project.as_ref().filter(|_| self.setup.has_undo) else {
            return Err(Error::chat("/diff needs the snapshots, and undo is off; try !git diff"));
        };
        let (changes, is_whole) =
            session_changes(&project.snapshots(), session.context(), workspace.root()).await?;
        let (mut text, mut lines) = (String::new(), 0);
        for file in &changes.files {
            let shown = match lines < MAX_LINES {
                true => of_file(file, workspace).await,
                false => Err(io::Error::other("the diff is long enough")),
            };
            let path = file.path.display();
            let shown = shown.unwrap_or_else(|why| format!("{path} is not shown: {why}\n"));
            lines += shown.lines().count();
            text += &shown;
        }
        for path in &changes.others {
            text += &format!("{} is not shown: there is no earlier copy\n", path.display());
        }
        if !is_whole {
            text += "Some of the session's changes are not known, as they have no snapshot.\n";
        }
        Ok(match text.is_empty() {
            true => Performed::Text("This session has changed no file.".into()),
            false => Performed::Diff(text),
        })
    }
}

async fn of_file(file: &ChangedFile, workspace: &dyn Workspace) -> io::Result<String> {
    let old = file.clone();
    let before = tokio::task::spawn_blocking(move || old.old_content()).await??;
    let after = match workspace.read(&file.path, 0..MAX_FILE_BYTES as u64 + 1).await {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        read => Some(read?),
    };
    let name = |side: &str, content: &Option<Vec<u8>>| match content {
        Some(_) => format!("{side}/{}", file.path.display()),
        None => "/dev/null".into(),
    };
    let (from, to) = (name("a", &before), name("b", &after));
    let (old, new) = (text(&before)?, text(&after)?);
    if old == new {
        let has_come_or_gone = before.is_some() != after.is_some();
        return Ok(if has_come_or_gone {
            format!("--- {from}\n+++ {to}\n")
        } else {
            String::new()
        });
    }
    let diff = TextDiff::configure().timeout(TIME_PER_FILE).diff_lines(old, new);
    Ok(diff.unified_diff().header(&from, &to).to_string())
}

fn text(content: &Option<Vec<u8>>) -> io::Result<&str> {
    let bytes = content.as_deref().unwrap_or_default();
    if bytes.len() > MAX_FILE_BYTES {
        return Err(io::Error::other("it is over 1 MiB"));
    }
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| io::Error::other("it is not UTF-8 text"))
}
