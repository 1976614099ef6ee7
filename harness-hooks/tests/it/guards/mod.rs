//! The ready-made guards.

mod commits;
mod denials;
mod edits;
mod settings;
mod stop;

use harness_core::hook::BeforeTool;
use harness_core::workspace::Command;
use harness_core::{Effects, Hook};
use harness_hooks::{Guard, Guards};
use serde_json::json;

use crate::support::{DecisionKind, Project, kind_of};

fn only(guard: Guard) -> Guards {
    Guards::new().enable(guard)
}

fn verdict(event: &BeforeTool) -> DecisionKind {
    event.decision().map_or(DecisionKind::Allow, kind_of)
}

impl Project {
    /// Shows the guards a call of some user's tool, and runs nothing.
    async fn judge(&self, guards: &Guards, effects: Effects) -> BeforeTool {
        let mut event = self.run.before_tool("custom", json!({}), effects).await;
        guards.before_tool(&mut event).await.unwrap();
        event
    }

    async fn judge_line(&self, guards: &Guards, line: &str) -> BeforeTool {
        self.judge(guards, Effects::none().runs(line, "")).await
    }

    /// Judges the text of each line, and runs none.
    async fn guards_say(&self, guards: &Guards, expected: DecisionKind, lines: &[&str]) {
        let mut wrong = Vec::new();
        for line in lines {
            let event = self.judge_line(guards, line).await;
            if verdict(&event) != expected {
                wrong.push(format!("{line:?}: {:?}", event.decision()));
            }
        }
        assert!(wrong.is_empty(), "expected {expected:?}:\n{}", wrong.join("\n"));
    }

    /// Writes a file as a tool would, and returns what the model is told.
    async fn edit(&self, guards: &Guards, path: &str, content: &str) -> Vec<String> {
        let event = self.judge(guards, Effects::none().writes(path)).await;
        self.write(path, content);
        self.finish(guards, event).await
    }

    /// Runs a harmless line as a tool would, and returns what the model is told.
    async fn shell(&self, guards: &Guards, line: &str) -> Vec<String> {
        let event = self.judge_line(guards, line).await;
        let command = Command::shell(line).with_env("GIT_CONFIG_GLOBAL", "/dev/null");
        self.run.context().workspace().unwrap().run(command).await.unwrap();
        self.finish(guards, event).await
    }

    async fn finish(&self, guards: &Guards, event: BeforeTool) -> Vec<String> {
        assert_eq!(event.decision(), None);
        guards.after_tool(&mut self.run.after_tool(event, Ok("done".into()))).await.unwrap();
        self.run.take_added_context()
    }

    async fn objections(&self, guards: &Guards) -> Vec<String> {
        let mut stop = self.run.stop("done", 0);
        guards.stop(&mut stop).await.unwrap();
        stop.objections().to_vec()
    }

    fn text(&self, path: &str) -> String {
        std::fs::read_to_string(self.root.join(path)).unwrap_or_default()
    }
}

const NOTHING: [&str; 0] = [];

#[track_caller]
fn assert_one(messages: &[String], parts: &[&str]) {
    assert_eq!(messages.len(), 1, "{messages:?}");
    assert!(parts.iter().all(|part| messages[0].contains(part)), "no {parts:?} in {messages:?}");
}
