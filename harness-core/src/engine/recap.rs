//! What the model is told again once turns have been dropped.

use std::path::Path;

use super::Engine;
use super::contain::catch;
use crate::message::Role;
use crate::text::shorten;
use crate::{Message, Tool};

impl Engine {
    /// Posts the files touched and the tools' own recaps, if an edit drops any reply.
    pub(super) fn recap(&self, before: &[Message], after: &[Message]) {
        let replies = |messages: &[Message]| {
            messages.iter().filter(|message| message.role() == Role::Assistant).count()
        };
        if replies(after) >= replies(before) {
            return;
        }
        let touched = &self.journal.state.touched;
        let files = [
            self.file_list("Files written so far", touched.written.iter()),
            self.file_list(
                "Files read lately",
                touched.read.iter().filter(|path| !touched.written.contains(path)),
            ),
        ];
        let of_tools = self
            .setup
            .prefix
            .tools
            .iter()
            .map(|tool| catch(|| tool.recap(&self.run)).ok().flatten());
        let limit = self.setup.limits.feedback_chars;
        let parts: Vec<_> = files
            .into_iter()
            .chain(of_tools)
            .flatten()
            .map(|part| shorten(&part, limit).into_owned())
            .collect();
        let recap = parts.join("\n");
        if !after.iter().any(|message| message.is_note() && message.text() == recap) {
            self.run.add_context(recap);
        }
    }

    fn file_list<'a>(
        &self,
        title: &str,
        paths: impl Iterator<Item = &'a String>,
    ) -> Option<String> {
        let root = self.run.workspace().map_or(Path::new(""), |workspace| workspace.root());
        let shown = |path: &'a String| {
            Path::new(path).strip_prefix(root).ok().and_then(Path::to_str).unwrap_or(path)
        };
        let paths: Vec<_> = paths.map(shown).filter(|path| !path.is_empty()).collect();
        (!paths.is_empty()).then(|| format!("{title}: {}", paths.join(", ")))
    }
}
