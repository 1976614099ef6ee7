//! Tasks, as they are read from their folders.

use std::fs;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use harness_tools::Protect;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use xxhash_rust::xxh3::xxh3_64;

use super::folders::FileTree;
use super::{invalid, unusable};
use crate::settings::file;
use crate::{CodingAgent, Error, Project};

const TASK_FILE: &str = "task.json";
const FORMAT: u64 = 1;
const MAX_TASKS: usize = 10_000;
const FOLDERS: [&str; 3] = ["files", "hidden", "solution"];
const FIELDS: &str = "check, check_time, allow_fewer_tests, protect, max_turns, max_total_tokens, max_budget_usd, max_time and format";
const CHECK_TIME: Duration = Duration::from_secs(600);

/// A folder of tasks, each of them a folder with `task.json`, `prompt.md` and `files`.
#[derive(Clone, Debug)]
pub struct Suite {
    pub(super) tasks: Vec<Arc<EvalTask>>,
    /// The real paths from which a solution could be read.
    pub(super) private: Vec<PathBuf>,
}

/// One task.
#[derive(Debug)]
pub(super) struct EvalTask {
    pub(super) name: String,
    pub(super) prompt: String,
    pub(super) check: String,
    pub(super) check_time: Duration,
    pub(super) allows_fewer_tests: bool,
    pub(super) protect: Vec<String>,
    pub(super) files: FileTree,
    pub(super) hidden: FileTree,
    pub(super) solution: FileTree,
    /// Changes with all that bears on an attempt.
    pub(super) hash: u64,
    max_turns: Option<NonZeroU32>,
    max_total_tokens: Option<NonZeroU64>,
    max_budget_usd: Option<f64>,
    max_time: Option<Duration>,
}

impl Suite {
    /// Reads and checks every task in `folder`, or the one task that it is. Folders whose names
    /// start with `.` or `_` are passed over.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let folder = folder.as_ref();
        let mut folders = Vec::new();
        if folder.join(TASK_FILE).exists() {
            folders.push(folder.to_owned());
        } else {
            folders = subfolders(folder)?;
        }
        if folders.is_empty() || folders.len() > MAX_TASKS {
            let problem =
                format!("must hold 1 to {MAX_TASKS} tasks, each a folder with a {TASK_FILE}");
            return Err(invalid(folder, problem));
        }
        let tasks = folders.iter().map(|task| EvalTask::load(task).map(Arc::new));
        let tasks = tasks.collect::<Result<_, _>>()?;

        // Any of these may be a link to somewhere else, and a repository's history has them all.
        let within =
            folders.iter().flat_map(|task| ["", "hidden", "solution"].map(|name| task.join(name)));
        let real = within.chain([folder.into()]).filter_map(|path| path.canonicalize().ok());
        let mut private: Vec<_> = real.collect();
        let histories =
            private.iter().flat_map(|path| path.ancestors()).map(|above| above.join(".git"));
        private.extend(histories.filter_map(|git| git.canonicalize().ok()).collect::<Vec<_>>());
        private.sort();
        private.dedup_by(|inner, outer| inner.starts_with(outer));
        Ok(Self { tasks, private })
    }

    /// The tasks' names, which are their folders', in order.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.tasks.iter().map(|task| task.name.as_str())
    }

    /// Keeps only the tasks that `keep` accepts the name of.
    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.tasks.retain(|task| keep(&task.name));
    }
}

fn subfolders(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder).map_err(unusable(folder))? {
        let entry = entry.map_err(unusable(folder))?;
        if entry.path().is_dir() && !entry.file_name().to_string_lossy().starts_with(['.', '_']) {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

impl EvalTask {
    fn load(folder: &Path) -> Result<Self, Error> {
        let path = folder.join(TASK_FILE);
        let text = read(&path)?;
        let Value::Object(rest) = file::parse(&text, &path).map_err(as_eval_error)? else {
            return Err(invalid(&path, "must hold a JSON object"));
        };
        let mut fields = Fields { path: &path, rest };
        if let Some(format) = fields.take::<u64>("format", "1")?.filter(|format| *format != FORMAT)
        {
            return Err(invalid(
                &path,
                format!("has format {format}, and this release reads {FORMAT}"),
            ));
        }

        let prompt_file = folder.join("prompt.md");
        let prompt = read(&prompt_file)?.replace("\r\n", "\n").trim().to_owned();
        if prompt.is_empty() {
            return Err(invalid(&prompt_file, "is empty; write the task's prompt there"));
        }
        let is_known = |inner: &PathBuf| FOLDERS.iter().any(|name| inner.ends_with(name));
        if let Some(stray) = subfolders(folder)?.iter().find(|inner| !is_known(inner)) {
            return Err(invalid(stray, "is none of a task's folders: files, hidden and solution"));
        }
        let [files, hidden, solution] = FOLDERS.map(|name| FileTree::inside(&folder.join(name)));
        let (files, hidden) = (files?, hidden?);
        if !files.is_empty() {
            // Found later, these would be named as files of a scratch copy.
            Project::new(folder.join("files"), folder)?.grants()?;
        }

        let real = folder.canonicalize().map_err(unusable(folder))?;
        let name = folder.file_name().or(real.file_name()).unwrap_or_default();
        let case = Self {
            name: name.to_string_lossy().into_owned(),
            hash: xxh3_64(format!("{:?}", (&text, &prompt, files.hash, hidden.hash)).as_bytes()),
            check: fields.take("check", "a command, as text")?.unwrap_or_default(),
            check_time: fields.seconds("check_time")?.unwrap_or(CHECK_TIME),
            allows_fewer_tests: fields.take("allow_fewer_tests", "true or false")?.unwrap_or(false),
            protect: fields.take("protect", "a list of globs")?.unwrap_or_default(),
            max_turns: fields.take("max_turns", "a whole number above 0")?,
            max_total_tokens: fields.take("max_total_tokens", "a whole number above 0")?,
            max_budget_usd: fields.amount("max_budget_usd")?,
            max_time: fields.seconds("max_time")?,
            prompt,
            files,
            hidden,
            solution: solution?,
        };
        if let Some(unknown) = fields.rest.keys().find(|name| *name != "$schema") {
            return Err(invalid(
                &path,
                format!("has a field {unknown:?}; the fields are {FIELDS}"),
            ));
        }
        if case.check.trim().is_empty() {
            return Err(invalid(
                &path,
                "has no \"check\": a command that exits 0 once the task is done",
            ));
        }
        Protect::new(&case.protect)
            .map_err(|error| invalid(&path, format!("\"protect\": {error}")))?;
        Ok(case)
    }

    /// Holds `agent` to the task's limits, in place of its own, and tells it of the protected files.
    pub(super) fn bind(&self, mut agent: CodingAgent) -> CodingAgent {
        agent = self.max_turns.map(u32::from).into_iter().fold(agent, CodingAgent::max_turns);
        let tokens = self.max_total_tokens.map(u64::from);
        agent = tokens.into_iter().fold(agent, CodingAgent::max_total_tokens);
        agent = self.max_budget_usd.into_iter().fold(agent, CodingAgent::max_cost_usd);
        agent = self.max_time.into_iter().fold(agent, CodingAgent::max_time);
        if self.allows_fewer_tests {
            agent = agent.allow_fewer_tests(true);
        }
        self.protect.iter().fold(agent, CodingAgent::protect)
    }
}

fn read(path: &Path) -> Result<String, Error> {
    let missing = || invalid(path, "is missing; a task has task.json and prompt.md");
    file::read(path).map_err(as_eval_error)?.ok_or_else(missing)
}

fn as_eval_error(error: Error) -> Error {
    match error {
        Error::Settings { file, problem } => Error::Eval { file, problem },
        other => other,
    }
}

/// The fields of a task's file that have not been taken yet.
struct Fields<'a> {
    path: &'a Path,
    rest: Map<String, Value>,
}

impl Fields<'_> {
    fn take<T: DeserializeOwned>(&mut self, name: &str, wanted: &str) -> Result<Option<T>, Error> {
        let value = self.rest.remove(name).unwrap_or_default();
        serde_json::from_value(value).map_err(|_| self.wrong(name, wanted))
    }

    fn amount(&mut self, name: &str) -> Result<Option<f64>, Error> {
        const WANTED: &str = "a number above 0, and below a billion";
        match self.take::<f64>(name, WANTED)? {
            Some(amount) if amount <= 0.0 || amount >= 1e9 => Err(self.wrong(name, WANTED)),
            amount => Ok(amount),
        }
    }

    fn seconds(&mut self, name: &str) -> Result<Option<Duration>, Error> {
        Ok(self.amount(name)?.map(Duration::from_secs_f64))
    }

    fn wrong(&self, name: &str, wanted: &str) -> Error {
        invalid(self.path, format!("has a {name:?} that is not {wanted}"))
    }
}
