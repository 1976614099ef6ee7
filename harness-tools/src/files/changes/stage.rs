//! Changes made in memory, so that none reaches a file until all are known to fit.

use std::path::PathBuf;
use std::sync::Arc;

use harness_core::{ToolContext, ToolError, ToolResult};

use super::Change;
use super::commit::{self, PathChange};
use crate::files::{EditInput, TargetFile, edit, fingerprint, syntax, write};
use crate::text::{Document, count};
use crate::{blocking, notebook};

/// The most that the files of one call hold together, as they were.
const MAX_BYTES: usize = 256 << 20;

type Bytes = Arc<Vec<u8>>;

pub(in crate::files) struct Stage<'a> {
    context: &'a ToolContext,
    is_permitted: bool,
    files: Vec<File<'a>>,
    report: Vec<String>,
}

struct File<'a> {
    target: TargetFile<'a>,
    before: Option<Bytes>,
    now: Option<Bytes>,
    /// The file that it was moved from.
    origin: Option<usize>,
    /// Whether the model can tell what it now holds.
    is_known: bool,
}

impl<'a> Stage<'a> {
    pub(in crate::files) fn new(context: &'a ToolContext) -> Self {
        Self { context, is_permitted: true, files: Vec::new(), report: Vec::new() }
    }

    /// For a call that has not been judged yet. It opens no file that the policy hides.
    pub(in crate::files) fn before_permission(context: &'a ToolContext) -> Self {
        Self { is_permitted: false, ..Self::new(context) }
    }

    /// Adds a line to the result.
    pub(in crate::files) fn add_to_report(&mut self, line: String) {
        self.report.push(line);
    }

    /// What a file holds after the changes so far.
    pub(in crate::files) async fn content(&mut self, path: &str) -> Result<Bytes, ToolError> {
        let index = self.open("edit", path).await?;
        self.existing(index).await
    }

    /// Where a path leads.
    pub(in crate::files) async fn resolve(&mut self, path: &str) -> Result<PathBuf, ToolError> {
        let index = self.open("edit", path).await?;
        Ok(self.files[index].target.path.clone())
    }

    pub(in crate::files) async fn apply(&mut self, change: &Change) -> Result<(), ToolError> {
        let line = match change {
            Change::Edit(input) => {
                let index = self.open("edit", &input.file_path).await?;
                let summary = self.edit(index, index, input).await?;
                format!("Edited {}{summary}", self.files[index].target.name)
            }
            Change::Write { path, content } => {
                let index = self.open_to_replace(path).await?;
                let file = &self.files[index];
                let verb = if file.now.is_some() { "Replaced" } else { "Created" };
                let note = self.rewrite(index, content.clone()).await?;
                self.files[index].is_known = true;
                let lines = count(content.lines().count(), "line");
                format!("{verb} {} ({lines}).{note}", self.files[index].target.name)
            }
            Change::Delete { path } => {
                let index = self.open("delete", path).await?;
                self.existing(index).await?;
                self.files[index].target.refuse_link(path).await?;
                let source = self.files[index].origin.take().unwrap_or(index);
                self.files[index].now = None;
                if self.files.iter().any(|file| file.origin == Some(source)) {
                    return Ok(());
                }
                format!("Deleted {}.", self.files[index].target.name)
            }
            Change::Copy { from, to, edits, content } => {
                self.copy(from, to, edits, content).await?
            }
        };
        self.add_to_report(line);
        Ok(())
    }

    async fn copy(
        &mut self,
        from: &str,
        to: &str,
        edits: &[EditInput],
        content: &Option<String>,
    ) -> Result<String, ToolError> {
        let source = self.open("move", from).await?;
        let bytes = self.existing(source).await?;
        if self.open("write", to).await? == source {
            return Err(self.files[source].target.error(format!("{to} is the same file")));
        }
        let index = self.open_to_replace(to).await?;
        let File { origin, is_known, .. } = self.files[source];
        let file = &mut self.files[index];
        (file.now, file.origin, file.is_known) = (Some(bytes), origin.or(Some(source)), is_known);
        for input in edits {
            self.edit(index, source, input).await?;
        }
        let bytes = self.existing(index).await?;
        let differs = |content: &&String| match Document::new(&bytes) {
            Some(document) => document.text != **content,
            None => !content.is_empty(),
        };
        if let Some(content) = content.as_ref().filter(differs) {
            self.rewrite(index, content.clone()).await?;
        }
        let [from, to] = [source, index].map(|index| &self.files[index].target.name);
        Ok(format!(
            "Moved {from} to {to}{}.",
            if edits.is_empty() { "" } else { ", and edited it" }
        ))
    }

    /// Whether it is a notebook goes by `source`, which is another file only for a move.
    async fn edit(
        &mut self,
        index: usize,
        source: usize,
        input: &EditInput,
    ) -> Result<String, ToolError> {
        let old = match &self.files[index].now {
            None if input.old_string.is_empty() => Bytes::default(),
            _ => self.existing(index).await?,
        };
        let path = self.files[source].target.path.clone();
        let (file, input) = (&mut self.files[index], input.clone());
        let edited = blocking(move || edit::edit(&path, &old, &input)).await?;
        file.set(edited)
    }

    /// A file that is deleted and added again keeps its encoding and line endings too.
    async fn rewrite(&mut self, index: usize, mut content: String) -> Result<String, ToolError> {
        let file = &mut self.files[index];
        let old = file.now.clone().or(file.before.clone());
        if notebook::is_cells(&file.target.path, &content) {
            let old = old.clone().unwrap_or_default();
            let json = blocking(move || notebook::with_cells(&old, &content)).await?;
            content = json.map_err(|cause| file.target.error(cause))?;
        }
        let rewritten = match old {
            Some(old) => blocking(move || write::rewrite(&old, content)).await?,
            None => Ok((content.into_bytes(), String::new())),
        };
        file.set(rewritten)
    }

    async fn open_to_replace(&mut self, path: &str) -> Result<usize, ToolError> {
        let index = self.open("write", path).await?;
        let file = &self.files[index];
        if path.ends_with('/') {
            return Err(file.target.error("the path names a directory"));
        }
        if let Some(old) = file.now.as_ref().filter(|_| !file.is_known) {
            write::may_replace(&file.target, old)?;
        }
        Ok(index)
    }

    async fn existing(&self, index: usize) -> Result<Bytes, ToolError> {
        match &self.files[index] {
            File { now: Some(bytes), .. } => Ok(bytes.clone()),
            File { before: None, target, .. } if self.is_permitted => Err(target.missing().await),
            File { target, .. } => Err(target.error("an earlier change removes it")),
        }
    }

    async fn open(&mut self, verb: &'static str, path: &str) -> Result<usize, ToolError> {
        let target = TargetFile::new(verb, path, self.context).await?;
        if let Some(index) = self.files.iter().position(|file| file.target.path == target.path) {
            self.files[index].target = target;
            return Ok(index);
        }
        if !self.is_permitted && !self.context.may_read(&target.path) {
            return Err(target.error("it may not be read"));
        }
        if target.metadata().await?.is_some_and(|file| file.mode & 0o222 == 0) {
            return Err(target.error("the file is read-only"));
        }
        let before = target.content().await?.map(Arc::new);
        let held = self.files.iter().map(|file| &file.before).chain([&before]).flatten();
        if held.map(|bytes| bytes.len()).sum::<usize>() > MAX_BYTES {
            return Err(target.error(format!("one call's files may hold {} MiB", MAX_BYTES >> 20)));
        }
        let is_known = (before.as_ref())
            .is_none_or(|old| old.is_empty() || target.remembered() == Some(fingerprint(old)));
        self.files.push(File { target, now: before.clone(), before, origin: None, is_known });
        Ok(self.files.len() - 1)
    }

    /// Writes it all.
    pub(in crate::files) async fn commit(mut self) -> ToolResult {
        let errors = self.syntax_errors().await?;
        let path_change = |file: &File| PathChange {
            path: file.target.path.clone(),
            before: file.before.clone(),
            after: file.now.clone(),
            origin: file.origin,
        };
        let leftovers =
            commit::commit(self.files.iter().map(path_change).collect(), self.context).await?;
        for file in self.files.iter().filter(|file| file.is_known) {
            file.now.iter().try_for_each(|now| file.target.remember(fingerprint(now)))?;
        }
        self.report.extend(leftovers);
        Ok((self.report.join("\n") + &errors).into())
    }

    /// Only the end counts: one change may open a bracket that a later one closes.
    async fn syntax_errors(&self) -> Result<String, ToolError> {
        let versions = self.files.iter().enumerate().filter_map(|(index, file)| {
            let old = self.files[file.origin.unwrap_or(index)].before.clone().unwrap_or_default();
            Some((file.target.name.clone(), old, file.now.clone()?))
        });
        let versions: Vec<_> = versions.collect();
        let notes =
            move || versions.iter().map(|(name, old, new)| syntax::note(name, old, new)).collect();
        Ok(blocking(notes).await?)
    }
}

impl File<'_> {
    fn set(&mut self, made: Result<(Vec<u8>, String), String>) -> Result<String, ToolError> {
        let (new, note) = made.map_err(|cause| self.target.error(cause))?;
        self.target.check_size(new.len() as u64)?;
        self.now = Some(Arc::new(new));
        Ok(note)
    }
}
