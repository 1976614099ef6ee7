//! Completes a slash command, a mode or an `@path`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use harness_core::workspace::{FileKind, Flow, Visitor, Walk, WalkEntry};

use super::Chat;

const MAX_OFFERS: usize = 1000;
/// Whoever pressed the key is waiting, so a search of a huge tree gives what it has by then.
const SEARCH_TIME: Duration = Duration::from_secs(2);

impl Chat {
    /// For the text before the cursor: the byte at which its last word starts, and what could take
    /// that word's place. An `@word` that starts no path in the root is looked for in the names of
    /// all files that are not ignored.
    pub async fn complete(&self, typed: &str) -> (usize, Vec<String>) {
        let starting = |word: &str, offers: Vec<String>| {
            offers.into_iter().filter(|offer| offer.starts_with(word)).collect()
        };
        if let Some(word) = typed.strip_prefix("/mode ") {
            let modes = self.modes().iter().map(ToString::to_string).collect();
            return (typed.len() - word.len(), starting(word, modes));
        }
        if typed.starts_with('/') && !typed.contains(char::is_whitespace) {
            let names = self.commands().iter().map(|it| format!("/{} ", it.name())).collect();
            return (0, starting(typed, names));
        }
        let starts_word =
            |at: &usize| !typed[..*at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '/');
        let Some(at) = typed.rmatch_indices('@').map(|(at, _)| at).find(starts_word) else {
            return (0, Vec::new());
        };
        let word = &typed[at + 1..];
        if word.replace("\\ ", "").contains(char::is_whitespace) {
            return (0, Vec::new());
        }
        let word = word.replace("\\ ", " ");
        let (folder, start) = word.split_at(word.rfind('/').map_or(0, |slash| slash + 1));
        let mut paths = self.find(folder, start, false).await;
        if paths.is_empty() && !start.is_empty() {
            paths = self.find(folder, start, true).await;
        }
        let offer = |path: &String| {
            let space = if path.ends_with('/') { "" } else { " " };
            format!("@{}{space}", format!("{folder}{path}").replace(' ', "\\ "))
        };
        (at, paths.iter().map(offer).collect())
    }

    async fn find(&self, folder: &str, word: &str, is_deep: bool) -> Vec<String> {
        let Ok(workspace) = self.workspace() else { return Vec::new() };
        let Ok(start) = workspace.resolve(Path::new(".").join(folder).as_path()).await else {
            return Vec::new();
        };
        let word = if is_deep { word.to_lowercase() } else { word.into() };
        let finder =
            Arc::new(Finder { start: start.clone(), word, is_deep, found: Mutex::default() });
        // A folder that cannot be listed has nothing to offer.
        let walk = workspace.walk(Walk::new(start).skip_ignored(), finder.clone());
        let _ = tokio::time::timeout(SEARCH_TIME, walk).await;
        let mut found = finder.found.lock().unwrap_or_else(PoisonError::into_inner).clone();
        found.sort();
        found
    }
}

struct Finder {
    start: PathBuf,
    word: String,
    is_deep: bool,
    found: Mutex<Vec<String>>,
}

impl Visitor for Finder {
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        let path = entry.path().strip_prefix(&self.start).ok().and_then(Path::to_str);
        // A name that could not be typed is not offered.
        let Some(path) = path.filter(|path| !path.contains(char::is_control)) else {
            return Flow::Skip;
        };
        let name = path.rsplit('/').next().unwrap_or(path);
        let matches = match self.is_deep {
            _ if path.is_empty() => return Flow::Continue,
            true => name.to_lowercase().contains(&self.word),
            false => name.starts_with(&self.word),
        };
        if matches {
            let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
            if found.len() >= MAX_OFFERS {
                return Flow::Stop;
            }
            found.push(format!(
                "{path}{}",
                if entry.kind() == FileKind::Directory { "/" } else { "" }
            ));
        }
        if self.is_deep { Flow::Continue } else { Flow::Skip }
    }
}
