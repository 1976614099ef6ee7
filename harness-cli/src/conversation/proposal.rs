//! Shows exactly what a call would do.

use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::Effects;
use harness_core::tool::Effect;
use harness_core::workspace::Workspace;
use harness_sdk::chat::Chat;
use harness_sdk::tools::{EditInput, Preview, WriteInput};
use serde::Deserialize;
use serde_json::Value;
use similar::{ChangeTag, TextDiff};

use super::screen::Screen;
use super::style::Style;

/// Past this, the call's own input is shown instead, which the model's output limit bounds.
const MAX_DIFF_LINES: usize = 5000;
const DIFF_TIME: Duration = Duration::from_secs(1);
const GUTTER: &str = "  │ ";

/// A call that needs approval.
pub(super) struct Proposal {
    pub(super) tool: String,
    pub(super) reason: String,
    /// What "always" would remember.
    pub(super) rules: Vec<String>,
    /// Whether "all edits in this session" is an answer.
    pub(super) offers_edits: bool,
    input: Value,
    effects: Effects,
    preview: Option<Preview>,
    root: PathBuf,
}

struct Line {
    gutter: String,
    style: Style,
    text: String,
}

impl Proposal {
    pub(super) async fn new(
        tool: &str,
        input: &Value,
        effects: &Effects,
        reason: &str,
        workspace: Option<&dyn Workspace>,
    ) -> Self {
        let preview = match workspace {
            Some(workspace) => preview(tool, input, workspace).await,
            None => None,
        };
        Self {
            tool: tool.into(),
            reason: reason.into(),
            rules: Vec::new(),
            offers_edits: false,
            input: input.clone(),
            effects: effects.clone(),
            preview,
            root: workspace.map(|workspace| workspace.root().into()).unwrap_or_default(),
        }
    }

    pub(super) fn plan(&self) -> Option<&str> {
        Chat::plan_in(&self.tool, &self.input)
    }

    /// Gives how many rows it took. `asker` is the subagent whose call it is.
    pub(super) fn show(&self, screen: &mut Screen, asker: Option<&str>) -> usize {
        let diff = self.preview.as_ref().and_then(diff);
        let mut title = self.tool.clone();
        if let Some(path) = self.input["file_path"].as_str().filter(|_| diff.is_some()) {
            let is_new = self.preview.as_ref().is_some_and(|preview| preview.before.is_none());
            title += &format!(" {}", self.relative(path.as_ref()));
            // These two fields mark the parts of a patch.
            match self.input["moved_from"].as_str() {
                Some(from) => title += &format!(" (moved from {})", self.relative(from.as_ref())),
                None if self.input["delete"] == true => title += " (deletes the file)",
                None if is_new => title += " (new file)",
                None => {}
            }
        }
        title.extend(asker.map(|asker| format!(", for {asker}")));
        let heading = Line { gutter: "? ".into(), style: Style::Bold, text: title };
        let body = diff.or_else(|| self.command()).unwrap_or_else(|| self.fields());
        let lines = [heading].into_iter().chain(body).chain(self.places());
        lines.map(|line| screen.quote(&line.gutter, line.style, &line.text)).sum()
    }

    fn command(&self) -> Option<Vec<Line>> {
        // A patch comes here whole only if the run was paused for it.
        let field = match self.tool.as_str() {
            "Bash" => "command",
            "apply_patch" => "input",
            _ => return None,
        };
        let mut others = self.input.as_object()?.clone();
        let mut lines = quoted(others.remove(field)?.as_str()?);
        // The description is the model's claim, and changes nothing that runs.
        others.retain(|name, value| name != "description" && !value.is_null());
        lines.extend(others.iter().map(|(name, value)| dim_line(format!("{name}: {value}"))));
        Some(lines)
    }

    fn fields(&self) -> Vec<Line> {
        quoted(&format!("{:#}", self.input))
    }

    /// What the input does not say: where a link leads, and where a command starts.
    fn places(&self) -> Vec<Line> {
        let place = |effect: &Effect| match effect {
            Effect::Read { path, resolved, .. } | Effect::Write { path, resolved, .. } => {
                (path != resolved).then(|| format!("which is {}", resolved.display()))
            }
            Effect::Command { directory, .. } => Some(self.relative(directory))
                .filter(|it| !it.is_empty())
                .map(|it| format!("in {it}")),
            _ => None,
        };
        let mut places: Vec<_> = self.effects.iter().filter_map(place).collect();
        places.dedup();
        places.into_iter().map(dim_line).collect()
    }

    fn relative(&self, path: &Path) -> String {
        path.strip_prefix(&self.root).unwrap_or(path).to_string_lossy().into_owned()
    }
}

async fn preview(tool: &str, input: &Value, workspace: &dyn Workspace) -> Option<Preview> {
    match tool {
        "Edit" => Preview::of_edit(EditInput::deserialize(input).ok()?, workspace).await,
        "Write" if input["partial"] == true => None,
        "Write" => Preview::of_write(WriteInput::deserialize(input).ok()?, workspace).await,
        _ => None,
    }
}

fn quoted(text: &str) -> Vec<Line> {
    let line = |text: &str| Line { gutter: GUTTER.into(), style: Style::Plain, text: text.into() };
    text.split('\n').map(line).collect()
}

fn dim_line(text: String) -> Line {
    Line { gutter: "  ".into(), style: Style::Dim, text }
}

fn diff(preview: &Preview) -> Option<Vec<Line>> {
    let texts = [preview.before.as_deref().unwrap_or_default(), &preview.after];
    // Where every line ends in CRLF, the CR is no news. Anywhere else it is shown.
    let is_crlf = texts.iter().all(|it| it.matches('\n').count() == it.matches("\r\n").count());
    let [before, after] = texts.map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let diff = TextDiff::configure().timeout(DIFF_TIME).diff_slices(&before, &after);
    let digits = before.len().max(after.len()).to_string().len();
    let mut lines = Vec::new();
    for hunk in diff.grouped_ops(3) {
        lines.extend((!lines.is_empty()).then(|| dim_line(format!("{:>digits$}", "⋮"))));
        for change in hunk.iter().flat_map(|op| diff.iter_changes(op)) {
            let (sign, style) = match change.tag() {
                ChangeTag::Equal => (' ', Style::Plain),
                ChangeTag::Delete => ('-', Style::Red),
                ChangeTag::Insert => ('+', Style::Green),
            };
            let number = change.new_index().or(change.old_index())? + 1;
            let ended = change.value().strip_suffix(if is_crlf { "\r\n" } else { "\n" });
            let text = ended.unwrap_or(change.value()).replace('\t', "    ");
            lines.push(Line { gutter: format!("  {number:>digits$} {sign} "), style, text });
            lines.extend(
                (ended.is_none() && sign != ' ')
                    .then(|| dim_line("(no newline at the end)".into())),
            );
            if lines.len() > MAX_DIFF_LINES {
                return None;
            }
        }
    }
    if lines.is_empty() {
        lines.push(dim_line(if after.is_empty() { "(empty)" } else { "(no change)" }.into()));
    }
    Some(lines)
}
