//! A repeated Read is short while the earlier one is in view, and whole once that is gone.

use std::fs;

use harness_context::FileStore;
use harness_core::compact::{Compaction, HistoryEdit};
use harness_core::hook::AfterTool;
use harness_core::message::{Block, CallResult};
use harness_core::model::Reply;
use harness_core::testing::ScriptedModel;
use harness_core::{
    AllowAll, BoxError, Compactor, Hook, Loop, LoopBuilder, Message, SessionId, Task, async_trait,
    tool_fn,
};
use harness_tools::{Edit, LocalWorkspace, Read};
use serde_json::{Value, json};
use tempfile::TempDir;

const LINE: &str = "50\tvalue_50 = compute(50)";

fn project() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let text: String = (1..=100).map(|n| format!("value_{n} = compute({n})\n")).collect();
    fs::write(folder.path().join("a.py"), text).unwrap();
    folder
}

fn read() -> Reply {
    Reply::call("Read", json!({"file_path": "a.py"}))
}

fn edit(old: &str, new: &str) -> Reply {
    Reply::call("Edit", json!({"file_path": "a.py", "old_string": old, "new_string": new}))
}

/// Runs the calls in the folder's one session, and gives the results that the model saw last.
async fn results(
    folder: &TempDir,
    calls: impl IntoIterator<Item = Reply>,
    set_up: impl FnOnce(LoopBuilder) -> LoopBuilder,
) -> Vec<String> {
    let model = ScriptedModel::new(calls).then(Reply::text("Done."));
    let agent = set_up(builder(folder, model.clone())).build().unwrap();
    agent.run(Task::new("Go.").session(SessionId::new("one").unwrap())).await.unwrap();
    let last = model.requests().pop().unwrap();
    last.messages().iter().filter_map(Message::result).map(CallResult::text).collect()
}

fn builder(folder: &TempDir, model: ScriptedModel) -> LoopBuilder {
    Loop::builder(model, AllowAll)
        .workspace(LocalWorkspace::new(folder.path()).unwrap())
        .store(FileStore::new(folder.path().join("sessions")))
        .tool(Read::new())
        .tool(Edit::new())
}

#[track_caller]
fn assert_note(result: &str) {
    assert!(result.contains("are unchanged") && !result.contains('\n'), "{result}");
}

#[tokio::test]
async fn what_is_unchanged_costs_a_line_even_after_a_resume() {
    let folder = project();
    let part = Reply::call("Read", json!({"file_path": "./a.py", "offset": 51}));
    results(&folder, [read(), part], |agent| agent).await;
    let seen = results(&folder, [read()], |agent| agent).await;
    assert!(seen[0].contains(LINE));
    seen[1..].iter().for_each(|result| assert_note(result));
}

#[tokio::test]
async fn what_has_changed_costs_its_hunks() {
    let calls = [
        read(),
        edit("compute(10)", "0\nextra = 1"),
        edit("value_90 = compute(90)\n", ""),
        read(),
        read(),
    ];
    let seen = results(&project(), calls, |agent| agent).await;
    let lines: Vec<_> =
        seen[3].lines().skip(1).map(|line| line.split('\t').next().unwrap()).collect();
    let wanted =
        "[in place of its lines 8-12],8,9,10,11,12,13,[in place of its lines 88-92],89,90,91,92";
    assert_eq!(lines.join(","), wanted);
    assert!(seen[3].contains("\n10\tvalue_10 = 0\n11\textra = 1\n"));
    assert_note(&seen[4]);
}

#[tokio::test]
async fn a_change_that_is_taken_back_and_a_lost_end_are_not_called_unchanged() {
    let calls = [
        read(),
        edit("(10)", "(x)"),
        read(),
        edit("(x)", "(10)"),
        read(),
        edit("value_100 = compute(100)\n", ""),
        read(),
    ];
    let seen = results(&project(), calls, |agent| agent).await;
    assert!(seen[4].contains(LINE), "{}", seen[4]);
    assert!(seen[6].contains("in place of its lines 98-100"), "{}", seen[6]);
}

#[tokio::test]
async fn a_later_page_does_not_repeat_the_outline() {
    let folder = project();
    let function =
        |n| format!("def step_{n}():\n{}", "    total = total + compute(1)\n".repeat(30));
    fs::write(folder.path().join("a.py"), (0..100).map(function).collect::<String>()).unwrap();
    let later = Reply::call("Read", json!({"file_path": "a.py", "offset": 1000}));
    let seen = results(&folder, [read(), later, read()], |agent| agent).await;
    assert_eq!([0, 1].map(|at| seen[at].contains("def step_99()")), [true, false]);
    assert_eq!(seen[2].lines().count(), 2, "{}", seen[2]);
}

/// Once there are this many results, takes the first away: its text, or with `true` its whole turn.
struct ForgetFirst(usize, bool);

#[async_trait]
impl Compactor for ForgetFirst {
    fn is_due(&self, history: &Compaction) -> bool {
        let results: Vec<_> = history.messages().iter().filter_map(Message::result).collect();
        results.len() == self.0
            && history.messages()[1].calls().count() == 1
            && results[0].text().starts_with("1\t")
    }

    async fn compact(&self, history: &Compaction) -> Result<HistoryEdit, BoxError> {
        let mut cleared = history.messages()[2].result().unwrap().clone();
        cleared.content = vec![Block::text("[cleared]")];
        Ok(match self.1 {
            true => HistoryEdit::new().replace(1..3, [Message::note("A file was read.")]),
            false => HistoryEdit::new().replace(2..3, [cleared.into()]),
        })
    }
}

#[tokio::test]
async fn what_was_cleared_or_summarised_is_read_whole() {
    for whole_turn in [false, true] {
        let compactor = |agent: LoopBuilder| agent.compactor(ForgetFirst(1, whole_turn));
        let seen = results(&project(), [read(), read()], compactor).await;
        assert!(seen.last().unwrap().starts_with("1\t"), "{seen:?}");

        let folder = project();
        results(&folder, [read()], compactor).await;
        let seen = results(&folder, [read()], |agent| agent).await;
        assert!(seen.last().unwrap().starts_with("1\t"), "{seen:?}");
    }
}

#[tokio::test]
async fn a_compaction_leaves_no_note_that_points_at_nothing() {
    for whole_turn in [false, true] {
        let compactor = |agent: LoopBuilder| agent.compactor(ForgetFirst(3, whole_turn));
        let seen = results(&project(), [read(), read(), read()], compactor).await;
        let [.., read_before, unread] = &seen[..] else { panic!("{seen:?}") };
        assert!(read_before.starts_with("[Cleared"), "{read_before}");
        assert!(unread.contains(LINE), "{unread}");
    }
}

#[tokio::test]
async fn what_was_rewound_is_read_whole() {
    let folder = project();
    results(&folder, [read()], |agent| agent).await;
    let agent = builder(&folder, ScriptedModel::new([])).build().unwrap();
    let session = agent.sessions().open("one").await.unwrap();
    session.rewind(0).await.unwrap();
    session.close().await.unwrap();
    let seen = results(&folder, [read()], |agent| agent).await;
    assert!(seen.len() == 1 && seen[0].contains(LINE), "{seen:?}");
}

struct Redact;

#[async_trait]
impl Hook for Redact {
    async fn after_tool(&self, call: &mut AfterTool) -> Result<(), BoxError> {
        call.set_output(call.output().text().replace("value_7 ", "[secret]"));
        Ok(())
    }
}

#[tokio::test]
async fn what_was_cut_or_changed_by_a_hook_is_not_pointed_at() {
    let seen = results(&project(), [read(), read()], |agent| agent.hook(Redact)).await;
    assert!(seen[1].contains(LINE));
    let cut = |agent: LoopBuilder| agent.limits(|limits| limits.result_chars = 1_000);
    let seen = results(&project(), [read(), read()], cut).await;
    assert!(seen[1].starts_with("1\t"));
}

#[tokio::test]
async fn a_program_that_calls_read_always_gets_the_text() {
    let quote = tool_fn("Quote", "Quotes.", async |_: Value, context| {
        context.call_tool("Read", json!({"file_path": "a.py"})).await
    });
    let calls = [read(), Reply::call("Quote", json!({}))];
    let seen = results(&project(), calls, |agent| agent.tool(quote)).await;
    assert_eq!(seen[1], seen[0]);
}
