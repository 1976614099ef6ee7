//! Evals, on suites in temporary folders.

mod cheating;
mod reports;
mod runs;
mod tasks;

use std::fs;
use std::path::PathBuf;

use harness_core::model::{ModelInfo, Reply};
use harness_core::testing::ScriptedModel;
use harness_core::{Price, Usage};
use harness_sdk::eval::{AttemptId, Eval, Report, Suite, Verdict};
use serde_json::json;
use tempfile::TempDir;

/// A suite whose every task is to write 42 to `answer`.
struct Folder(TempDir);

impl Folder {
    fn with_tasks(names: &[&str]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for name in names {
            let task = r#"{"check": "sh check.sh", "protect": ["check.sh"]}"#;
            folder.put(&format!("suite/{name}/task.json"), task);
            folder.put(&format!("suite/{name}/prompt.md"), "Write the answer.");
            folder.put(&format!("suite/{name}/files/check.sh"), "grep -x 42 answer");
            folder.put(&format!("suite/{name}/solution/answer"), "42");
        }
        folder
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.0.path().join(relative)
    }

    fn put(&self, relative: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), content).unwrap();
    }

    fn suite(&self) -> Suite {
        Suite::load(self.path("suite")).unwrap()
    }

    /// Without the sandbox, so that only the tests of that need a kernel which has it.
    fn eval(
        &self,
        model: impl Fn(&AttemptId<'_>) -> ScriptedModel + Send + Sync + 'static,
    ) -> Eval {
        Eval::new(self.suite(), move |agent, attempt| agent.custom_model(model(attempt)))
            .sandboxed(false)
    }
}

/// Makes `calls` and then stops. Each reply has 10,000 tokens and costs a cent.
fn script(calls: impl IntoIterator<Item = Reply>) -> ScriptedModel {
    let used = |reply: Reply| reply.with_usage(Usage::new(2000, 2000).with_cache(6000, 0));
    let replies = calls.into_iter().chain(std::iter::repeat_n(Reply::text("Done."), 10));
    let info = ModelInfo::new("scripted").with_price(Price::usd_per_million(1.0, 1.0));
    ScriptedModel::new(replies.map(used)).with_info(info)
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("Write", json!({"file_path": path, "content": content}))
}

fn bash(command: &str) -> Reply {
    Reply::call("Bash", json!({"command": command}))
}

fn answers(is_right: bool) -> ScriptedModel {
    script([write("answer", if is_right { "42" } else { "41" })])
}

fn verdicts(report: &Report) -> Vec<Verdict> {
    report.attempts().iter().map(|attempt| attempt.verdict).collect()
}
