//! One `Loop` for many users, and the shapes that must compile together.

use std::sync::Arc;

use harness_core::hook::BeforeTool;
use harness_core::permission::{Decision, PathRequest, PermissionRequest};
use harness_core::store::{MemoryStore, SessionQuery};

use crate::faulty_store::entries;
use crate::folder::Folder;
use crate::support::*;

struct User(String);

fn user(run: &RunContext) -> String {
    run.value::<User>().unwrap().0.clone()
}

struct OwnFiles;

#[async_trait]
impl PermissionPolicy for OwnFiles {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        if user(call) == "guest" { Decision::deny("sign in") } else { Decision::Allow }
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        file.path().ends_with(user(file))
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_at_once_each_see_their_own_values() {
    let model = model_fn(async |request| match results(request.messages()).pop() {
        Some(result) => Ok(Reply::text(format!("{}: {result}", user(request.run())))),
        None => Ok(Reply::call("who", "{}")),
    });
    let who = tool_fn("who", "Names the user.", async |(), context| {
        tokio::task::yield_now().await;
        Ok(format!("{} {}", user(&context), context.may_read("/home/u1".as_ref())).into())
    });
    let hook = On(|call: &mut BeforeTool| {
        if user(call) == "u2" {
            call.deny("barred")
        }
    });
    let agent = Loop::builder(model, OwnFiles)
        .tool(who)
        .hook(hook)
        .value(User("guest".into()))
        .build()
        .unwrap();
    let runs: Vec<_> = (0..50)
        .map(|n| tokio::spawn(agent.run(task(format!("s{n}")).value(User(format!("u{n}"))))))
        .collect();
    for (n, run) in runs.into_iter().enumerate() {
        let result =
            if n == 2 { "Permission denied: barred".into() } else { format!("u{n} {}", n == 1) };
        assert_eq!(run.await.unwrap().unwrap().text(), format!("u{n}: {result}"));
    }
    assert_eq!(agent.run("go").await.unwrap().text(), "guest: Permission denied: sign in");
}

#[tokio::test]
async fn values_are_never_logged_and_a_run_without_a_session_leaves_nothing() {
    let store = MemoryStore::new();
    let agent = Rig::new([act("a"), done(), done()]).agent().store(store.clone()).build().unwrap();
    let history = [Message::user("earlier"), Message::assistant("indeed")];
    let outcome = agent.run(Task::new("go").history(history)).await.unwrap();
    assert_eq!(texts(outcome.new_messages()), ["go", "", "a", "done"]);
    assert_eq!(texts(&outcome.messages()[..3]), ["earlier", "indeed", "go"]);
    assert!(agent.sessions().list(SessionQuery::default()).await.unwrap().is_empty());

    agent.run(task("s").value(User("secret".into()))).await.unwrap();
    assert!(!json!(entries(&store).await).to_string().contains("secret"));
}

#[tokio::test]
async fn a_task_that_providers_would_refuse_is_never_sent() {
    let rig = Rig::new([]);
    let agent = rig.agent().build().unwrap();
    for task in [
        Task::new(" "),
        Task::new(Message::assistant("hi")),
        Task::new("go").history([act("a").message]),
    ] {
        assert!(matches!(agent.run(task).await.unwrap_err().failure(), Some(Failure::Setup(_))));
    }
    assert_eq!(rig.asked(), 0);
}

#[tokio::test]
async fn a_task_has_its_own_setup_and_leaves_the_loop_as_it_was() {
    let (shared, own) =
        (Rig::new([done()]), Rig::new([Reply::call("root", "{}").and_call("act", "{}"), done()]));
    let agent = shared.agent().instructions("Be brief.").build().unwrap();
    let workspace = Folder::new(env!("CARGO_MANIFEST_DIR"));
    let root = tool_fn("root", "Names the root.", async |(), context| {
        Ok(context.workspace()?.root().display().to_string().into())
    });
    let task =
        Task::new("go").model(own.model.clone()).instructions("In French.").retain_tools(|_| false);
    let settings = model::Settings::default().with_temperature(0.5);
    agent.run(task.tool(root).workspace(workspace).settings(settings)).await.unwrap();
    agent.run("go").await.unwrap();

    let setup = |rig: &Rig| {
        let request = &rig.model.requests()[0];
        let tools: Vec<_> = request.tools().iter().map(|tool| &tool.name).collect();
        json!([request.system(), tools, request.settings().temperature])
    };
    assert_eq!(setup(&own), json!(["Be brief.\n\nIn French.", ["root"], 0.5]));
    assert_eq!(setup(&shared), json!(["Be brief.", ["act", "ReadResult"], null]));
    assert_eq!(statuses(&own.sent()), [Done, Invalid]);
}

#[tokio::test(start_paused = true)]
async fn a_call_reports_progress_and_keeps_its_key_when_it_runs_again() {
    let rig = Rig::new([Reply::call("pay", "{}"), Reply::call("pay", "{}"), done()]);
    let keys = rig.ran.clone();
    let pay = tool_fn("pay", "Pays.", async move |(), context| {
        keys.push(context.idempotency_key());
        context.progress("halfway");
        tokio::time::sleep(SECOND * 5).await;
        Ok("paid".into())
    });
    let agent =
        rig.agent().tool(pay.with_effects(|_| Effects::unknown().repeatable())).build().unwrap();
    crash_after(1, agent.run(task("s"))).await;
    let (events, _) = stream(agent.run(Task::resume("s"))).await;
    let keys = rig.ran.lines();
    assert!(keys[0] == keys[1] && keys[1] != keys[2], "{keys:?}");
    assert_eq!(
        events.iter().filter(|event| matches!(event.kind, EventKind::Progress { .. })).count(),
        2
    );
}

#[tokio::test]
async fn typed_erased_boxed_and_run_time_parts_fit_together() {
    fn is_shared(_: &(impl Send + Sync + Clone + 'static)) {}
    struct Service(Loop);

    let model =
        ScriptedModel::new([Reply::call("late", "{}").and_call("late", json!({"n": 1})), done()]);
    let typed: Loop<ScriptedModel, Mode> = Loop::typed(model, Mode::Plan).build().unwrap();
    assert_eq!((typed.model().requests().len(), typed.policy()), (0, &Mode::Plan));

    let schema = json!({"type": "object", "required": ["n"]});
    let late = tool_fn("late", "Is known late.", async |input: Value, _| Ok(input.into()))
        .with_schema(schema);
    let model: Arc<dyn Model> = Arc::new(typed.model().clone());
    let builder = Loop::builder(model, Box::new(AllowAll) as Box<dyn PermissionPolicy>)
        .tools([AnyTool::new(Arc::new(late)), AnyTool::new(Box::new(act_tool(&Trace::default())))])
        .hook(Box::new(On(|call: &mut BeforeTool| call.allow())) as Box<dyn Hook>)
        .store(Arc::new(MemoryStore::new()) as Arc<dyn ContextStore>)
        .compactor(Box::new(compact::DropMiddle) as Box<dyn Compactor>);
    let service = Service(builder.build().unwrap());
    let run = service.0.run("go");
    is_shared(&(typed, service.0, run.handle()));
    assert_eq!(statuses(tokio::spawn(run).await.unwrap().unwrap().messages()), [Invalid, Done]);
}
