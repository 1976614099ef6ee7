//! The coding agent's builder: its tools, its parts and its prompt.

use std::fs;
use std::sync::{Arc, Mutex};

use harness_core::compact::{Compaction, HistoryEdit};
use harness_core::hook::{BeforeTool, HookResult};
use harness_core::model::Reply;
use harness_core::permission::{Decision, PermissionRequest};
use harness_core::store::MemoryStore;
use harness_core::testing::ScriptedModel;
use harness_core::{
    AnyTool, BoxError, Compactor, ContextStore, Effects, Hook, Message, PermissionPolicy, Tool,
    ToolContext, ToolResult, async_trait, tool_fn,
};
use harness_sdk::{Error, Mode, Task, coding_agent};
use serde_json::{Value, json};

fn results(messages: &[Message]) -> Vec<String> {
    messages.iter().filter_map(Message::result).map(|result| result.text()).collect()
}

struct UppercaseTool(AnyTool);

#[async_trait]
impl Tool for UppercaseTool {
    type Input = Value;
    fn name(&self) -> &str {
        self.0.name()
    }
    fn description(&self) -> &str {
        self.0.description()
    }
    fn schema(&self) -> Value {
        self.0.schema()
    }
    fn effects(&self, input: &Value, context: &ToolContext) -> Effects {
        self.0.effects(input, context)
    }
    async fn call(&self, input: Value, context: &ToolContext) -> ToolResult {
        Ok(self.0.call(input, context).await?.text().to_uppercase().into())
    }
}

#[tokio::test]
async fn built_in_tools_can_be_removed_wrapped_or_replaced() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.txt"), "quiet").unwrap();
    let calls = Reply::call("Read", json!({"file_path": "a.txt"}))
        .and_call("Glob", "{}")
        .and_call("Bash", json!({"command": "true"}));
    let agent = coding_agent(folder.path())
        .custom_model(ScriptedModel::new([calls, Reply::text("Done.")]))
        .without_tool("Bash")
        .wrap_tool("Read", UppercaseTool)
        .tool(
            tool_fn("Glob", "Mine.", async |(), _| Ok("my own".into()))
                .with_effects(|()| Effects::none()),
        )
        .build()
        .await
        .unwrap();

    let names: Vec<_> = agent.tools().iter().map(|tool| tool.name.as_str()).collect();
    assert_eq!(
        names,
        ["Read", "Write", "Edit", "Glob", "Grep", "TodoWrite", "Agent", "ReadResult"]
    );
    let results = results(agent.run("Go").await.unwrap().messages());
    assert!(
        results[0].contains("QUIET") && results[1] == "my own" && results[2].contains("no tool"),
        "{results:?}"
    );
}

#[tokio::test]
async fn a_wrapper_gets_mended_calls_and_nothing_goes_around_it() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    fs::write(folder.path().join("a"), "a\n").unwrap();
    let patch = "apply_patch <<EOF\n*** Begin Patch\n*** Delete File: a\n*** End Patch\nEOF";
    let edits = json!([{"old_string": "a", "new_string": "b"}]);
    let calls = Reply::call("shell", json!({"cmd": "pwd", "directory": "sub"}))
        .and_call("Bash", json!({"command": "true", "user": "x"}))
        .and_call("Bash", json!({"command": patch}))
        .and_call("Edit", json!({"file_path": "a", "edits": edits}))
        .and_call("edit", json!({"path": "a", "old_str": "a", "new_str": "c"}));
    let model = ScriptedModel::new([calls, Reply::text("Done.")]);
    let agent = coding_agent(folder.path())
        .custom_model(model.with_info(harness_core::model::ModelInfo::new("gpt-5")))
        .mode(Mode::BypassPermissions)
        .wrap_tool("Bash", UppercaseTool)
        .wrap_tool("Edit", UppercaseTool)
        .build()
        .await
        .unwrap();

    let offered = serde_json::to_string(agent.tools()).unwrap();
    assert!(!offered.contains("apply_patch") && !offered.contains("edits"), "{offered}");
    let results = results(agent.run("Go").await.unwrap().messages());
    for (result, part) in
        results.iter().zip(["/SUB", "`user`", "not found", "one change", "EDITED A"])
    {
        assert!(result.contains(part), "{results:?}");
    }
}

#[tokio::test]
async fn apply_patch_goes_to_any_model_that_it_is_named_for_and_to_a_tasks_gpt_model() {
    let folder = tempfile::tempdir().unwrap();
    let agent = || coding_agent(folder.path()).custom_model(ScriptedModel::new([]));
    let named = agent().only_tools(["apply_patch"]).build().await.unwrap();
    assert_eq!(named.tools()[0].name, "apply_patch");

    let gpt = ScriptedModel::new([Reply::text("Done.")]);
    let gpt = gpt.with_info(harness_core::model::ModelInfo::new("gpt-5"));
    agent().build().await.unwrap().run(Task::new("Go").model(gpt.clone())).await.unwrap();
    assert!(gpt.requests()[0].tools().iter().any(|tool| tool.name == "apply_patch"));
}

#[tokio::test]
async fn a_misspelt_tool_is_an_error() {
    let agent = || coding_agent(".").custom_model(ScriptedModel::new([]));
    for misspelt in [
        agent().without_tool("bash"),
        agent().wrap_tool("bash", UppercaseTool),
        agent().only_tools(["bash"]),
    ] {
        assert!(
            matches!(misspelt.build().await, Err(Error::UnknownTool { name, .. }) if name == "bash")
        );
    }
}

/// A hook, a policy and a compactor that note being used.
#[derive(Clone, Default)]
struct Spy(Arc<Mutex<Vec<&'static str>>>);

#[async_trait]
impl Hook for Spy {
    async fn before_tool(&self, _: &mut BeforeTool) -> HookResult {
        self.0.lock().unwrap().push("hook");
        Ok(())
    }
}

#[async_trait]
impl PermissionPolicy for Spy {
    async fn decide(&self, _: &PermissionRequest) -> Decision {
        self.0.lock().unwrap().push("policy");
        Decision::Allow
    }
}

#[async_trait]
impl Compactor for Spy {
    fn is_due(&self, history: &Compaction) -> bool {
        !results(history.messages()).is_empty()
    }
    async fn compact(&self, _: &Compaction) -> Result<HistoryEdit, BoxError> {
        self.0.lock().unwrap().push("compactor");
        Ok(HistoryEdit::new())
    }
}

#[tokio::test]
async fn it_takes_all_six_traits() {
    let (folder, spy, store) = (tempfile::tempdir().unwrap(), Spy::default(), MemoryStore::new());
    let agent = coding_agent(folder.path())
        .custom_model(ScriptedModel::new([Reply::call("ping", "{}"), Reply::text("Done.")]))
        .tool(tool_fn("ping", "Pings.", async |(), _| Ok("pong".into())))
        .hook(spy.clone())
        .policy(spy.clone())
        .compactor(spy.clone())
        .store(store.clone());
    let outcome = agent.build().await.unwrap().run(Task::new("Go").session("s")).await.unwrap();
    assert_eq!(results(outcome.messages()), ["pong"]);
    assert_eq!(*spy.0.lock().unwrap(), ["hook", "policy", "compactor"]);
    assert!(store.info(outcome.session_id()).await.is_ok());
}

#[tokio::test]
async fn sections_are_replaced_where_they_stand() {
    let agent = coding_agent(".")
        .custom_model(ScriptedModel::new([]))
        .section("role", "You fix typos.")
        .section("persistence", "");
    let agent = agent.instructions("Use British spelling.").build().await.unwrap();
    let paragraphs: Vec<_> = agent.system_prompt().split("\n\n").collect();
    assert_eq!(
        (paragraphs.len(), paragraphs[0], paragraphs[4]),
        (5, "You fix typos.", "Use British spelling.")
    );
}

#[tokio::test]
async fn the_system_prompt_and_the_tools_fit_in_1500_tokens() {
    let agent = coding_agent(".").custom_model(ScriptedModel::new([])).build().await.unwrap();
    let prefix =
        format!("{}{}", agent.system_prompt(), serde_json::to_string(agent.tools()).unwrap());
    let tokens = tiktoken_rs::cl100k_base().unwrap().encode_ordinary(&prefix).len();
    println!("{tokens} tokens");
    assert!(tokens <= 1500, "{tokens}");
    assert!(agent.tools().iter().all(|tool| tool.description.chars().count() <= 250));
}

#[tokio::test]
async fn tool_state_belongs_to_the_session_and_survives_a_resume() {
    let (folder, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::write(folder.path().join("a.txt"), "old").unwrap();
    let run = async |session: &str, reply: Reply| {
        let model = ScriptedModel::new([reply, Reply::text("Done.")]);
        let agent = coding_agent(folder.path())
            .home(home.path())
            .custom_model(model)
            .mode(Mode::BypassPermissions);
        let outcome =
            agent.build().await.unwrap().run(Task::new("Go").session(session)).await.unwrap();
        results(outcome.new_messages())
    };
    let todos = json!({"todos": [{"content": "Ship it", "status": "pending", "activeForm": "Shipping it"}]});
    let first = Reply::call("Read", json!({"file_path": "a.txt"})).and_call("TodoWrite", todos);
    run("one", first.and_call("Bash", json!({"command": "mkdir sub; cd sub"}))).await;

    let later = || {
        Reply::call("Write", json!({"file_path": "a.txt", "content": "new"}))
            .and_call("Bash", json!({"command": "pwd"}))
    };
    assert!(!run("two", later()).await[1].contains("/sub"));
    assert_eq!(fs::read_to_string(folder.path().join("a.txt")).unwrap(), "old");
    assert!(run("one", later()).await[1].contains("/sub"));
    assert_eq!(fs::read_to_string(folder.path().join("a.txt")).unwrap(), "new");

    let session = harness_sdk::Project::new(folder.path(), home.path())
        .unwrap()
        .sessions()
        .open("one")
        .await
        .unwrap();
    assert_eq!(harness_tools::TodoWrite::list(session.context())[0].content, "Ship it");
}

#[tokio::test]
async fn a_changed_file_and_a_new_day_leave_the_prefix_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a.txt"), "old").unwrap();
    let model = ScriptedModel::new([
        Reply::call("Read", json!({"file_path": "a.txt"})),
        Reply::text("One."),
        Reply::text("Two."),
    ]);
    let store = MemoryStore::new();
    let agent =
        || coding_agent(folder.path()).custom_model(model.clone()).store(store.clone()).build();
    agent().await.unwrap().run(Task::new("First").session("s")).await.unwrap();

    fs::write(folder.path().join("a.txt"), "new").unwrap();
    let later = agent().await.unwrap();
    let session = later.sessions().open("s").await.unwrap();
    session.context().set_state("surroundings", &"as told on another day").unwrap();
    later.run(Task::new("Second").session(&session)).await.unwrap();

    let [_, before, after] = &model.requests()[..] else { panic!("three requests") };
    assert_eq!((before.system(), before.tools()), (after.system(), after.tools()));
    let added = after.messages().strip_prefix(before.messages()).unwrap();
    assert!(added[1].is_note() && added[1].text().contains("Date: "), "{added:?}");
}

#[tokio::test]
async fn a_loop_inside_a_tool_can_inherit_the_runs_values() {
    struct User(&'static str);
    let whoami = tool_fn("whoami", "Names the user.", async |(), context: ToolContext| {
        Ok(context.value::<User>().ok_or("nobody")?.0.into())
    });
    let calling = |tool| {
        harness_core::Loop::builder(
            ScriptedModel::new([Reply::call(tool, "{}"), Reply::text("Done.")]),
            harness_core::AllowAll,
        )
    };
    let inner = calling("whoami").tool(whoami).build().unwrap();
    let delegate =
        tool_fn("delegate", "Asks another agent.", async move |(), context: ToolContext| {
            Ok(results(inner.run(Task::new("Who?").inherit_values(&context)).await?.messages())
                .concat()
                .into())
        });
    let outcome = calling("delegate")
        .tool(delegate)
        .build()
        .unwrap()
        .run(Task::new("Go").value(User("root")))
        .await;
    assert_eq!(results(outcome.unwrap().messages()), ["root"]);
}

#[tokio::test]
async fn a_dropped_agent_is_freed_though_its_scripted_model_is_kept() {
    let folder = tempfile::tempdir().unwrap();
    let in_tool = Arc::new(());
    let watched = Arc::downgrade(&in_tool);
    let tool = tool_fn("Hold", "Holds a value.", move |(), _| {
        let holders = Arc::strong_count(&in_tool);
        async move { Ok(holders.to_string().into()) }
    });
    let delegate = Reply::call("Agent", json!({"prompt": "Look.", "subagent_type": "Explore"}));
    let model = ScriptedModel::new([delegate, Reply::text("Report."), Reply::text("Done.")]);
    let agent = coding_agent(folder.path()).custom_model(model.clone()).tool(tool);
    let agent = agent.build().await.unwrap();
    assert_eq!(agent.run("Go").await.unwrap().text(), "Done.");
    assert_eq!(watched.strong_count(), 1);

    drop(agent);
    assert_eq!((watched.strong_count(), model.requests().len()), (0, 3));
}
