//! A resumed run is guarded as the first part was, whatever its task leaves out.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use harness_core::hook::{AfterModel, Prompt};
use harness_core::permission::{Decision, Pause, policy_fn};
use harness_core::session::Answer;
use harness_core::store::MemoryStore;

use crate::faulty_store::FaultyStore;
use crate::folder::Folder;
use crate::support::*;

/// Stops the run at each reply in the given way, until it is `lenient`. Gives what it has seen.
fn guard(how: &'static str, lenient: &Arc<AtomicBool>) -> (impl Hook, Trace) {
    let (lenient, seen) = (lenient.clone(), Trace::default());
    let trace = seen.clone();
    let hook = OnAll(async move |method, run: RunContext| {
        if method != "after_model" {
            return Ok(());
        }
        seen.push(method);
        match how {
            _ if lenient.load(Relaxed) => {}
            "halt" => run.halt("a card number"),
            "fail" => return Err("the classifier is down".into()),
            _ => std::future::pending().await,
        }
        Ok(())
    });
    (hook, trace)
}

async fn approve_all(agent: &Loop) {
    let session = agent.sessions().open("s").await.unwrap();
    for call in session.pending().await.unwrap() {
        session.answer(&call.id, Answer::Approve).await.unwrap();
    }
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_no_guard_has_passed_is_judged_again() {
    for how in ["halt", "fail", "crash"] {
        let (rig, lenient) = (Rig::new([done()]), Arc::default());
        let (hook, seen) = guard(how, &lenient);
        let agent = rig.agent().hook(hook).store(FaultyStore::new(MemoryStore::new()));
        let agent = agent.build().unwrap();
        for task in [task("s"), Task::resume("s"), Task::resume("s").one_step()] {
            let ended = tokio::time::timeout(SECOND, agent.run(task)).await;
            assert!(!ended.is_ok_and(|outcome| outcome.is_ok()), "{how}");
        }
        lenient.store(true, Relaxed);
        for _ in 0..2 {
            assert_eq!(agent.run(Task::resume("s")).await.unwrap().text(), "done");
        }
        assert_eq!((seen.lines().len(), rig.asked()), (4, 1), "{how}");
    }
}

#[tokio::test(start_paused = true)]
async fn nor_do_its_calls_run_or_a_check_make_it_the_answer() {
    let rig = Rig::new([act("a")]);
    let agent = rig.agent().build().unwrap();
    let guarded = |task: Task, how| task.hook(guard(how, &Arc::default()).0);
    crash_after(1, agent.run(guarded(task("s"), "crash"))).await;
    let outcome = end(agent.run(guarded(Task::resume("s"), "halt"))).await;
    assert_eq!((outcome.status(), rig.ran.lines().len()), (Status::Halted, 0));
    let checked = guarded(Task::resume("s"), "halt").until(async |_: RunContext| Ok(()));
    assert_eq!(end(agent.run(checked)).await.status(), Status::Halted);
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_was_passed_is_not_shown_twice() {
    let count = On(|reply: &mut AfterModel| reply.warn("seen"));
    let agent = Rig::new([done()]).agent().hook(count).build().unwrap();
    let stuck = task("s").verify(|_| std::future::pending()).max_time(SECOND);
    assert_eq!(end(agent.run(stuck)).await.warnings(), ["seen"]);
    assert!(agent.run(Task::resume("s")).await.unwrap().warnings().is_empty());
}

#[tokio::test]
async fn a_resumed_run_keeps_its_tools_unless_it_is_given_others() {
    let other = || tool_fn("other", "Is other.", async |(), _| Ok("ran".into()));
    let rig = Rig::new((0..5).map(|n| act(n).and_call("other", "{}")));
    let agent = rig.agent().tool(other()).build().unwrap();
    let mine = tool_fn("mine", "Is the task's.", async |(), _| Ok("ran".into()));
    for (turns, (task, offered)) in (1..).zip([
        (task("s").retain_tools(|name| name == "other"), "other"),
        (Task::resume("s"), "other"),
        (Task::resume("s").tool(mine), "other mine"),
        (Task::resume("s").retain_tools(|name| name == "act"), "act"),
        (Task::resume("s"), "act"),
    ]) {
        end(agent.run(task.max_turns(turns))).await;
        let request = rig.model.requests().pop().unwrap();
        let names: Vec<_> = request.tools().iter().map(|tool| &*tool.name).collect();
        assert_eq!(names.join(" "), offered);
    }
    assert_eq!(rig.ran.lines(), ["3", "4"]);
}

#[tokio::test]
async fn without_its_policy_or_its_workspace_each_call_asks() {
    let (ours, theirs) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let with_policy = |task: Task| task.policy(policy_fn(async |_| Decision::Allow));
    let with_workspace = |task: Task| task.workspace(Folder::new(&theirs));
    let cases: [(&dyn Fn(Task) -> Task, _); 2] =
        [(&with_policy, "policy"), (&with_workspace, "workspace")];
    for (give, what) in cases {
        let rig = Rig::new((0..6).map(act));
        let agent = rig.agent().workspace(Folder::new(&ours)).build().unwrap();
        end(agent.run(give(task("s")).max_turns(1))).await;
        for turns in [2, 3] {
            let outcome = end(agent.run(Task::resume("s").max_turns(turns))).await;
            assert_has(&outcome.warnings()[0], what);
            assert_has(results(outcome.messages()).pop().unwrap(), "needs approval");
        }
        assert!(end(agent.run(give(Task::resume("s")).max_turns(4))).await.warnings().is_empty());
        // A new prompt is a new run, with the rights that its own task gives it.
        end(agent.run(task("s").max_turns(1))).await;
        assert_eq!(rig.ran.lines(), ["0", "3", "4"]);
    }
}

struct Account;

#[tokio::test]
async fn a_forgotten_value_does_not_spend_an_approval() {
    for (needs_it, is_subagent) in [("tool", false), ("policy", false), ("tool", true)] {
        let paid = Trace::default();
        let trace = paid.clone();
        let pay = tool_fn("pay", "Pays.", async move |(), context| {
            context.value::<Account>().ok_or("no account")?;
            trace.push("paid");
            Ok("paid".into())
        });
        let policy = policy_fn(async move |call| match call.tool() {
            "pay" if needs_it == "policy" && call.value::<Account>().is_none() => {
                Decision::deny("who?")
            }
            "pay" => Decision::ask("it is money"),
            _ => Decision::Allow,
        });
        let payer = Rig::new([Reply::call("pay", "{}"), done()]).under(policy).tool(pay);
        let agent = match is_subagent {
            false => payer,
            true => Rig::new([Reply::call("payer", json!({"prompt": "pay"})), done()])
                .agent()
                .tool(payer.build().unwrap().as_tool("payer", "Pays.")),
        };
        let agent = agent.approver(Pause).build().unwrap();
        agent.run(task("s").value(Account)).await.unwrap();
        approve_all(&agent).await;
        for _ in 0..2 {
            assert_has(agent.run(Task::resume("s")).await.unwrap_err(), "Account");
        }
        let outcome = agent.run(Task::resume("s").value(Account)).await.unwrap();
        assert_eq!((outcome.status(), paid.lines().len()), (Status::Answered, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_value_that_is_not_needed_or_is_missed_late_only_draws_a_warning() {
    let late = tool_fn("late", "Acts first.", async |(), context| {
        tokio::time::sleep(SECOND).await;
        Ok(context.value::<Account>().map(|_| "told").ok_or("no account")?.into())
    });
    let rig = Rig::new([act("a").and_call("late", "{}"), done()]);
    let agent = rig.under(Mode::Default).tool(late).approver(Pause).build().unwrap();
    agent.run(task("s").value(Account).hook(TypedAnswer::of::<Value>())).await.unwrap();
    approve_all(&agent).await;
    let outcome = agent.run(Task::resume("s")).await.unwrap();
    assert_eq!(statuses(outcome.messages()), [Done, Failed]);
    ["its hooks", "Account"].iter().for_each(|what| assert_has(&outcome.warnings()[0], what));
}

#[tokio::test]
async fn a_history_is_screened_on_request_and_is_not_doubled_in_silence() {
    let screen = On(|prompt: &mut Prompt| match prompt.message().text() {
        text if text.contains("attack") => prompt.deny("no"),
        text => prompt.set_message(format!("{text} {}", prompt.is_history())),
    });
    let rig = Rig::new(vec![done(); 3]);
    let agent = rig.agent().hook(screen).build().unwrap();
    let after = |first: Message, id| task(id).history([first, Message::assistant("Hello.")]);
    for attack in [Message::user("attack"), Message::note("attack")] {
        let error = agent.run(after(attack, "s").screen_history()).await.unwrap_err();
        assert_eq!((error.status(), error.outcome().messages().len()), (Status::Halted, 0));
    }
    let outcome = agent.run(after("hi".into(), "s").screen_history()).await.unwrap();
    assert_eq!(texts(&rig.sent()), ["hi true", "Hello.", "go false"]);
    assert!(outcome.warnings().is_empty());

    let outcome = agent.run(after("hi".into(), "s")).await.unwrap();
    assert_eq!(rig.sent()[4].text(), "hi");
    assert_has(&outcome.warnings()[0], "has a conversation already");
}

#[tokio::test]
async fn state_that_cannot_be_read_is_named_once() {
    let reads = On(|ask: &mut hook::BeforeModel| {
        ask.session().set_state("shop.basket", &"secret").unwrap();
        assert_eq!(ask.session().state::<Vec<u8>>("shop.basket"), None);
    });
    let outcome = go(Rig::new([act("a"), done()]).agent().hook(reads)).await;
    let [warning] = outcome.warnings() else { panic!("{:?}", outcome.warnings()) };
    assert!(warning.contains("shop.basket") && !warning.contains("secret"), "{warning}");
}
