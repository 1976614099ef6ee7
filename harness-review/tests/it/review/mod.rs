//! Reviews of real repositories, and the repository and model that these tests share.

mod bad_input;
mod benchmark;
mod check;
mod context;
mod feedback;
mod filter;
mod findings;
mod formats;
mod rules;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use harness_core::model::{ModelError, Reply, Request};
use harness_core::{Message, Model, Usage, async_trait};
use harness_review::review::{Change, Plan, Review, Reviewer};
use serde_json::{Value, json};
use tempfile::TempDir;

pub struct Repository(TempDir);

impl Repository {
    /// One commit with these files.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let repository = Self(tempfile::tempdir().unwrap());
        fs::create_dir(repository.root()).unwrap();
        repository.git(&["init", "--quiet", "--initial-branch=main"]);
        files.iter().for_each(|(path, text)| repository.put(path, text));
        repository.commit("Start");
        repository
    }

    pub fn root(&self) -> PathBuf {
        self.outside("project")
    }

    pub fn outside(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn put(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn remove(&self, path: &str) {
        fs::remove_file(self.root().join(path)).unwrap();
    }

    /// Whether it succeeded.
    pub fn try_git(&self, arguments: &[&str]) -> bool {
        let mut git = Command::new("git");
        git.current_dir(self.root()).env("GIT_CONFIG_GLOBAL", "/dev/null");
        git.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(arguments);
        git.output().unwrap().status.success()
    }

    pub fn git(&self, arguments: &[&str]) {
        assert!(self.try_git(arguments), "git {arguments:?}");
    }

    pub fn commit(&self, message: &str) {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
    }

    pub async fn change(&self) -> Change {
        Change::working_tree(self.root(), "HEAD").await.unwrap()
    }

    pub async fn plan(&self) -> Plan {
        Reviewer::new().plan(&self.change().await).await.unwrap()
    }

    pub async fn review(&self, reviewer: &Reviewer) -> Review {
        reviewer.review(&self.change().await).await.unwrap()
    }
}

type Answer = dyn Fn(&Request) -> Result<Reply, ModelError> + Send + Sync;

/// A model that answers by a function of the prompt, and keeps the requests.
#[derive(Clone)]
pub struct MockModel {
    answer: Arc<Answer>,
    requests: Arc<Mutex<Vec<Request>>>,
}

pub fn prompt(request: &Request) -> String {
    request.messages().iter().map(Message::text).collect::<Vec<_>>().join("\n")
}

/// The claims that a request asks to have refuted.
pub fn claims_in(request: &Request) -> Vec<Value> {
    let claim =
        |line: &str| serde_json::from_str::<Value>(line).ok().filter(|it| it["claim"].is_u64());
    prompt(request).lines().filter_map(claim).collect()
}

pub fn claim(line: usize, quote: &str, category: &str, summary: &str) -> Value {
    json!({"line": line, "quote": quote, "category": category, "summary": summary, "severity": "high", "evidence": ""})
}

/// Makes the claims of `find`, and upholds all but those that say `maybe`.
pub fn answer(request: &Request, find: impl Fn(&str) -> Vec<Value>) -> Reply {
    let verdict = |it: &Value| json!({"claim": it["claim"], "holds": !it["summary"].to_string().contains("maybe")});
    let answer = match &claims_in(request)[..] {
        [] => json!({"findings": find(&prompt(request))}),
        claims => json!({"verdicts": claims.iter().map(verdict).collect::<Vec<_>>()}),
    };
    Reply::text(answer.to_string()).with_usage(Usage::new(1_000, 50))
}

/// A claim on each added line that holds `code`.
pub fn claims_on(prompt: &str, code: &str, category: &str, summary: &str) -> Vec<Value> {
    let of_line = |line: &str| {
        let (number, text) = line.split_once(" +").filter(|(_, text)| text.contains(code))?;
        Some(claim(number.trim().parse().ok()?, text, category, summary))
    };
    prompt.lines().filter_map(of_line).collect()
}

impl MockModel {
    pub fn new(
        answer: impl Fn(&Request) -> Result<Reply, ModelError> + Send + Sync + 'static,
    ) -> Self {
        Self { answer: Arc::new(answer), requests: Arc::default() }
    }

    pub fn finding(find: impl Fn(&str) -> Vec<Value> + Send + Sync + 'static) -> Self {
        Self::new(move |request| Ok(answer(request, &find)))
    }

    pub fn against(code: &'static str, category: &'static str, summary: &'static str) -> Self {
        Self::finding(move |prompt| claims_on(prompt, code, category, summary))
    }

    pub fn reviewer(&self) -> Reviewer {
        Reviewer::new().model(self.clone())
    }

    /// Those since the last call.
    pub fn requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

#[async_trait]
impl Model for MockModel {
    async fn respond(&self, request: Request) -> Result<Reply, ModelError> {
        self.requests.lock().unwrap().push(request.clone());
        (self.answer)(&request)
    }
}

pub const MEAN: &str =
    "def mean(values):\n    total = sum(values)\n    return total / max(len(values), 1)\n";
pub const BAD_MEAN: &str =
    "def mean(values):\n    total = sum(values)\n    return total / len(values)\n";
pub const BY_ZERO: &str = "Divides by zero when the list is empty.";

/// `stats.py` has gained a bug on line 3.
pub fn with_a_bug() -> Repository {
    let repository = Repository::new(&[("stats.py", MEAN)]);
    repository.put("stats.py", BAD_MEAN);
    repository
}
