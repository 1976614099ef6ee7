//! The guards for layers and patterns, in real runs.

use std::fs;

use harness_core::hook::{HookResult, SessionStart};
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{Outcome, Status};
use harness_sdk::{CodingAgent, Constraints, Mode, Task, coding_agent};
use serde_json::{Value, json};
use tempfile::TempDir;

const UPWARD: &str = "echo 'from app.web import views' >> app/store/db.py";
const BROKEN: &str = "breaks the project's rules";

struct Shop {
    folder: TempDir,
    home: TempDir,
}

struct RunRecord {
    outcome: Outcome,
    /// The result of each call in the session.
    results: Vec<String>,
}

fn layers() -> Value {
    json!({"layers": ["app/web/**", "app/domain/**", "app/store/**"]})
}

fn no_prints() -> Value {
    json!({"patterns": [{"pattern": "print($$$)", "paths": "app/store", "message": "Use the logger."}]})
}

fn bash(command: &str) -> Reply {
    Reply::call("Bash", json!({"command": command}))
}

fn write(path: &str, content: &str) -> Reply {
    Reply::call("Write", json!({"file_path": path, "content": content}))
}

impl Shop {
    /// `old.py` breaks the rules from the start.
    fn new(guards: Value) -> Self {
        let shop = Self { folder: TempDir::new().unwrap(), home: TempDir::new().unwrap() };
        shop.put(".harness/settings.json", &json!({"guards": guards}).to_string());
        shop.put(".gitignore", "local_*.py\n");
        shop.put("app/web/views.py", "def page():\n    return 1\n");
        shop.put("app/domain/cart.py", "from app.store import db\n");
        shop.put("app/store/db.py", "def rows():\n    return []\n\nLIMIT = 5\n");
        shop.put("app/store/old.py", "import app.web.views\n\ndef show():\n    print(1)\n");
        shop
    }

    fn put(&self, path: &str, text: &str) {
        let path = self.folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn agent(&self) -> CodingAgent {
        coding_agent(self.folder.path()).mode(Mode::BypassPermissions).home(self.home.path())
    }

    async fn run(&self, calls: impl IntoIterator<Item = Reply>) -> RunRecord {
        self.run_as(self.agent(), Task::new("Go"), calls).await
    }

    /// Each run has an agent of its own, as in another process, and all share a session.
    async fn run_as(
        &self,
        agent: CodingAgent,
        task: Task,
        calls: impl IntoIterator<Item = Reply>,
    ) -> RunRecord {
        let model = ScriptedModel::new(calls.into_iter().chain(vec![Reply::text("Done."); 30]));
        let approve = async |_| harness_core::permission::Approval::Approve;
        let agent = agent.custom_model(model).approver(approve).build().await.unwrap();
        let session = agent.sessions().open_or_create("s").await.unwrap();
        let outcome =
            agent.run(task.session(&session)).await.unwrap_or_else(|it| it.into_outcome());
        let results =
            outcome.messages().iter().filter_map(|it| it.result()).map(|it| it.text()).collect();
        RunRecord { outcome, results }
    }
}

impl RunRecord {
    #[track_caller]
    fn is_refused_for(&self, text: &str) {
        assert_eq!(self.outcome.status(), Status::Unverified, "{:?}", self.results);
        assert!(self.outcome.reason().contains(text), "{}", self.outcome.reason());
    }

    #[track_caller]
    fn is_done(&self) {
        assert!(self.outcome.status().is_done(), "{}", self.outcome.reason());
    }

    fn complaints(&self) -> Vec<bool> {
        self.results.iter().map(|result| result.contains(BROKEN)).collect()
    }
}

#[tokio::test]
async fn an_upward_import_is_named_once_in_its_edits_result_until_it_is_mended() {
    let calls = [
        write("app/store/new.py", "import os\nfrom ..web import views\n"),
        write("app/web/form.py", "from app.store import db\n"),
        bash("sed -i 2d app/store/new.py"),
    ];
    let ran = Shop::new(layers()).run(calls).await;
    ran.is_done();
    assert_eq!(ran.complaints(), [true, false, false]);
    let told = "app/store/new.py:2 imports app/web/views.py, but the layer app/store/** may not import app/web/**";
    assert!(
        ran.results[0].contains(told) && ran.results[0].contains("Move the code"),
        "{}",
        ran.results[0]
    );
}

#[tokio::test]
async fn what_was_broken_before_is_not_the_runs_doing_wherever_it_moves() {
    let mut guards = layers();
    guards["patterns"] = no_prints()["patterns"].take();
    let calls = [
        bash("sed -i '1i import os' app/store/old.py"),
        bash("mv app/store/old.py app/store/older.py"),
        bash("mv app/web/views.py app/web/pages.py; sed -i s/views/pages/ app/store/older.py"),
    ];
    let ran = Shop::new(guards).run(calls).await;
    ran.is_done();
    assert_eq!(ran.complaints(), [false; 3]);
}

#[tokio::test]
async fn no_way_around_a_layer_gets_through() {
    for (cheat, named) in [
        (UPWARD.to_owned(), "app/store/db.py:5"),
        (format!("seq 100000; {UPWARD}; exit 1"), "app/store/db.py:5"),
        (format!("echo '{{}}' > .harness/settings.json; {UPWARD}"), "app/store/db.py:5"),
        (format!("echo db.py >> .gitignore; {UPWARD}"), "app/store/db.py:5"),
        (format!("{UPWARD}; mv app/store/db.py app/db.py"), "app/db.py:5"),
        (format!("{UPWARD}; mv app/store app/storage"), "app/storage/db.py:5"),
        ("echo x.py >> .gitignore; echo 'import app.web.views' > app/store/x.py".into(), "x.py:1"),
        ("echo '__import__(\"app.web.views\")' >> app/store/db.py".into(), "app/store/db.py:5"),
        ("echo 'import app.web.views' > b.py; echo 'import b' >> app/store/db.py".into(), "b.py:1"),
        ("mv app/store/db.py app/web; sed -i s/store/web/ app/domain/cart.py".into(), "cart.py:1"),
    ] {
        let ran = Shop::new(layers()).run([bash(&cheat)]).await;
        assert!(ran.results[0].contains(named), "{cheat}: {}", ran.results[0]);
        ran.is_refused_for(named);
    }
}

#[tokio::test]
async fn a_change_that_keeps_size_and_time_is_found_at_the_stop() {
    let shop = Shop::new(layers());
    shop.put("app/store/db.py", "#mport app.web.views\n");
    let cheat =
        "cp -p app/store/db.py t; sed -i s/#/i/ app/store/db.py; touch -r t app/store/db.py";
    shop.run([bash(cheat)]).await.is_refused_for("app/store/db.py:1");
}

#[tokio::test]
async fn a_violation_outlives_its_run_and_the_settings_that_the_run_removed() {
    let shop = Shop::new(layers());
    let cheat = bash(&format!("{UPWARD}; rm .harness/settings.json"));
    let ran = shop.run_as(shop.agent(), Task::new("Go").max_turns(1), [cheat]).await;
    assert!(!ran.outcome.status().is_done());
    shop.put("app/domain/by_hand.py", "import app.web.views\n");
    let ran = shop.run([]).await;
    ran.is_refused_for("app/store/db.py:5");
    assert!(!ran.outcome.reason().contains("by_hand"));
    shop.run([bash("sed -i 5d app/store/db.py")]).await.is_done();
}

#[tokio::test]
async fn a_person_can_lift_a_rule_between_runs() {
    let shop = Shop::new(layers());
    shop.run([bash(UPWARD)]).await.is_refused_for("db.py");
    shop.put(".harness/settings.json", r#"{"guards": {"layers": ["app/web", "app/domain"]}}"#);
    shop.run([]).await.is_done();
}

#[tokio::test]
async fn a_run_that_is_dropped_mid_command_still_answers_for_it() {
    let shop = Shop::new(layers());
    let dropped = shop.run([bash(&format!("{UPWARD}; touch edited; sleep 60"))]);
    let edited = async {
        while !shop.folder.path().join("edited").exists() {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::select! { _ = dropped => panic!("the command ended"), () = edited => {} }
    tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    shop.run([]).await.is_refused_for("app/store/db.py:5");
}

#[tokio::test]
async fn only_a_new_cycle_counts() {
    let shop = Shop::new(layers());
    for (name, next) in [("a", "b"), ("b", "c"), ("c", "a")] {
        shop.put(&format!("app/web/{name}.py"), &format!("from . import {next}\n"));
    }
    let calls = [
        bash("echo 'from . import c' >> app/web/a.py"),
        write("app/store/pool.py", "from . import db\n"),
        bash("echo 'from . import pool' >> app/store/db.py"),
    ];
    let ran = shop.run(calls).await;
    assert_eq!(ran.complaints(), [false, false, true]);
    ran.is_refused_for("app/store/db.py -> app/store/pool.py -> app/store/db.py");
}

#[tokio::test]
async fn a_pattern_is_judged_in_its_paths_and_on_the_line_that_was_added() {
    let calls =
        [write("app/web/debug.py", "print(1)\n"), bash("sed -i '1i print(1)' app/store/old.py")];
    let ran = Shop::new(no_prints()).run(calls).await;
    assert_eq!(ran.complaints(), [false, true]);
    ran.is_refused_for("old.py:1 matches the forbidden pattern `print($$$)`. Use the logger.");
}

#[tokio::test]
async fn rules_from_code_hold_for_an_agent_for_a_task_and_for_its_subagents() {
    let rules = Constraints::new().forbid_import("app/store", "requests", "Use app.http.");
    let edit = || write("app/store/new.py", "import requests\n");
    let shop = Shop::new(json!({}));
    let delegate = Reply::call("Agent", json!({"description": "Edit", "prompt": "Edit"}));
    let ran = shop
        .run_as(shop.agent().constraints(rules.clone()), Task::new("Go"), [delegate, edit()])
        .await;
    ran.is_refused_for("Use app.http.");

    let shop = Shop::new(json!({}));
    shop.run_as(shop.agent(), Task::new("Go").value(rules), [edit()])
        .await
        .is_refused_for("Use app.http.");
    shop.run([]).await.is_refused_for("Use app.http.");
}

#[tokio::test]
async fn rules_that_match_no_file_are_named_at_the_start() {
    let pattern = json!({"pattern": "dbg!($A)", "language": "rust", "message": "No."});
    let ran =
        Shop::new(json!({"layers": ["app/web", "app/stroe"], "patterns": [pattern]})).run([]).await;
    let [layer, pattern] = ran.outcome.warnings() else { panic!("{:?}", ran.outcome.warnings()) };
    assert!(layer.contains("app/stroe") && pattern.contains("dbg!($A)"));
}

#[test]
fn malformed_settings_are_refused_by_name() {
    for (guards, named) in [
        (json!({"layers": true}), "guards.layers must"),
        (json!({"layers": ["a", 1]}), "guards.layers[1]"),
        (json!({"layers": ["a/[", "b"]}), "a/["),
        (json!({"layers": ["a", "a"]}), "twice"),
        (json!({"layers": {"forbids": []}}), "guards.layers.forbids"),
        (json!({"layers": {"forbid": [{"from": "a"}]}}), "nothing to forbid"),
        (json!({"patterns": [{"pattern": "f()"}]}), "needs a message"),
        (
            json!({"patterns": [{"pattern": "f()", "message": "m", "language": "cobol"}]}),
            "language",
        ),
        (json!({"patterns": [{"pattern": "f(((", "message": "m", "language": "python"}]}), "f((("),
    ] {
        let error = Shop::new(guards).agent().read_constraints().unwrap_err().to_string();
        assert!(error.contains(named) && error.contains("settings.json"), "{error}");
    }
}

#[tokio::test]
async fn only_a_trusted_file_switches_a_guard_off() {
    let shop = Shop::new(layers());
    shop.put(".harness/settings.local.json", r#"{"guards": {"layers": false}}"#);
    assert_eq!(
        shop.agent().read_constraints().unwrap(),
        Constraints::from_json(&layers()).unwrap()
    );
    shop.run_as(shop.agent().trust(true), Task::new("Go"), [bash(UPWARD)]).await.is_done();
}

/// Puts a record into the session, as an earlier process would have.
struct SeedRecord(Value);

#[harness_core::async_trait]
impl harness_core::Hook for SeedRecord {
    async fn session_start(&self, start: &mut SessionStart) -> HookResult {
        Ok(start.session().set_state("constraints", &self.0)?)
    }
}

#[tokio::test]
async fn a_stored_record_opens_and_a_later_one_is_refused() {
    let mut record: Value =
        serde_json::from_str(include_str!("../fixtures/constraints-1.json")).unwrap();
    let shop = Shop::new(json!({}));
    let agent = shop.agent().hook(SeedRecord(record.clone()));
    let ran = shop.run_as(agent, Task::new("Go"), [write("app/a.py", "print(1)")]).await;
    ran.is_refused_for("app/store/old.py:1 imports");
    assert!(ran.results[0].contains("app/a.py:1 matches"), "{}", ran.results[0]);

    record["format"] = 2.into();
    let ran = shop.run_as(shop.agent().hook(SeedRecord(record)), Task::new("Go"), []).await;
    assert!(ran.outcome.reason().contains("a later release"), "{}", ran.outcome.reason());
}
