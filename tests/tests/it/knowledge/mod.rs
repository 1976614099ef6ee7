//! A project's knowledge, from real files to the requests that a model is sent.

mod audit;
mod commands;
mod compaction_hooks;
mod custom_workspace;
mod files;
mod fixture;
mod front_matter;
mod hook_kinds;
mod hook_surroundings;
mod memory;
mod repository;
mod samples;
mod sessions;
mod skills;
mod subagents;
mod trust;

use std::fs;
use std::path::PathBuf;

use harness_context::knowledge::Knowledge;
use harness_core::Message;
use harness_core::model::{Reply, Request};
use harness_core::testing::ScriptedModel;
use harness_sdk::{CodingAgent, EventKind, Task, coding_agent};
use serde_json::json;
use tempfile::TempDir;

/// A project's folder. `../user` and `../state` are the two homes.
struct Folder(TempDir);

/// What one run did.
struct RunRecord {
    requests: Vec<Request>,
    warnings: Vec<String>,
    /// Why it ended, if it ended badly.
    failure: Option<String>,
}

impl Folder {
    fn with<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::create_dir(folder.path("")).unwrap();
        files.into_iter().for_each(|(name, text)| folder.put(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        let root = self.0.path().canonicalize().unwrap();
        name.strip_prefix("../").map_or(root.join("project").join(name), |beside| root.join(beside))
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    fn link(&self, name: &str, target: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::os::unix::fs::symlink(self.path(target), self.path(name)).unwrap();
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Has one hook in its settings.
    fn hooked(event: &str, hook: serde_json::Value) -> Self {
        let settings = json!({"hooks": {event: [{"hooks": [hook]}]}}).to_string();
        Self::with([(".claude/settings.json", &*settings)])
    }

    /// Is trusted, and asks about nothing.
    fn free_agent(&self) -> CodingAgent {
        self.agent().trust(true).mode(harness_core::Mode::BypassPermissions)
    }

    fn load(&self) -> Knowledge {
        Knowledge::loader().project(self.path("")).trust(true).load()
    }

    fn agent(&self) -> CodingAgent {
        coding_agent(self.path(""))
    }

    fn agent_with_state(&self) -> CodingAgent {
        self.agent().home(self.path("../state"))
    }
}

/// Runs `task` with a model that gives `replies`, and then an answer.
async fn run(
    agent: CodingAgent,
    task: impl Into<Task>,
    replies: impl IntoIterator<Item = Reply>,
) -> RunRecord {
    let model = ScriptedModel::new(replies).then(Reply::text("Done."));
    let agent = agent.custom_model(model.clone()).build().await.unwrap();
    let (mut run, mut warnings) = (agent.run(task), Vec::new());
    while let Some(event) = run.next().await {
        if let EventKind::Warning { message, .. } = event.kind {
            warnings.push(message);
        }
    }
    let failure = run.await.err().map(|error| error.outcome().reason().to_owned());
    RunRecord { requests: model.requests(), warnings, failure }
}

fn read(path: &str) -> Reply {
    Reply::call("Read", json!({"file_path": path}))
}

fn bash(command: &str) -> Reply {
    Reply::call("Bash", json!({"command": command}))
}

fn delegate(to: &str) -> Reply {
    Reply::call("Agent", json!({"prompt": "Work.", "subagent_type": to}))
}

fn skill(name: &str) -> Reply {
    Reply::call("Skill", json!({"skill": name}))
}

fn text_of(request: &Request) -> String {
    let messages = request.messages().iter().map(Message::text);
    [request.system().to_owned()].into_iter().chain(messages).collect::<Vec<_>>().join("\n")
}

impl RunRecord {
    fn first(&self) -> String {
        text_of(self.requests.first().unwrap_or_else(|| panic!("no request: {:?}", self.failure)))
    }

    fn last(&self) -> String {
        text_of(self.requests.last().unwrap())
    }

    /// What the user is taken to have said last.
    fn prompt(&self) -> String {
        let request =
            self.requests.first().unwrap_or_else(|| panic!("no request: {:?}", self.failure));
        request.messages().iter().rfind(|message| !message.is_note()).unwrap().text()
    }

    fn results(&self) -> Vec<String> {
        let messages = self.requests.last().unwrap().messages();
        messages.iter().filter_map(Message::result).map(|result| result.text()).collect()
    }

    fn offers(&self, tool: &str) -> bool {
        self.requests[0].tools().iter().any(|offered| offered.name == tool)
    }

    #[track_caller]
    fn warned(&self, words: &[&str]) {
        let has_all = |warning: &String| words.iter().all(|word| warning.contains(word));
        assert!(self.warnings.iter().any(has_all), "{words:?} not in {:#?}", self.warnings);
    }
}

#[track_caller]
fn assert_extends(earlier: &Request, later: &Request) {
    assert_eq!((earlier.system(), earlier.tools()), (later.system(), later.tools()));
    assert_eq!(earlier.messages(), &later.messages()[..earlier.messages().len()]);
}

/// Those of `words` that `text` has, in the order in which it has them and as often.
fn found<'a>(text: &str, words: &[&'a str]) -> Vec<&'a str> {
    let mut all: Vec<_> = words
        .iter()
        .flat_map(|word| text.match_indices(word).map(move |(at, _)| (at, *word)))
        .collect();
    all.sort_unstable();
    all.into_iter().map(|(_, word)| word).collect()
}

/// A file as people and Windows save it.
fn as_saved(text: &str) -> [Vec<u8>; 5] {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        text.trim_end().replace("---\n", "--- \n").into(),
        windows.into(),
        text.into(),
    ]
}
