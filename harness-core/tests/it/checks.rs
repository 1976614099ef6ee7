//! `until` and `verify`.

use crate::folder::Folder;
use crate::support::*;

/// Passes once `act` has said "fix", and traces each try.
fn is_fixed(rig: &Rig) -> Check {
    let ran = rig.ran.clone();
    Check::from(async move |_: RunContext| {
        ran.push("check");
        if ran.lines().contains(&"fix".into()) { Ok(()) } else { Err("1 != 2".into()) }
    })
}

#[tokio::test]
async fn until_is_tried_after_each_change_and_ends_the_run_at_once() {
    let rig = Rig::new([acts([json!({"say": "look", "reads": "a"})]), act("miss"), act("fix")]);
    let outcome = go(rig.agent().until(is_fixed(&rig))).await;
    assert_eq!((outcome.status(), outcome.verified()), (Status::Verified, Some(true)));
    assert_eq!(rig.ran.lines(), ["check", "look", "miss", "check", "fix", "check"]);
    assert_eq!(mentions(&rig.sent(), "1 != 2"), 1);
}

#[tokio::test]
async fn verify_is_tried_when_the_model_stops_and_sends_it_back() {
    let rig = Rig::new([done(), act("fix"), done()]);
    assert_eq!(go(rig.agent().verify(is_fixed(&rig))).await.status(), Status::Verified);
    assert_eq!(rig.ran.lines(), ["check", "fix", "check"]);
    assert_eq!(mentions(&rig.sent(), "1 != 2"), 1);
}

#[tokio::test(start_paused = true)]
async fn a_check_that_fails_panics_or_hangs_never_verifies() {
    for (check, told) in [
        (Check::from(async |_: RunContext| Err("x".repeat(1 << 20).into())), "characters cut"),
        (Check::from(async |_: RunContext| panic!("boom")), "boom"),
        (Check::from(|_| std::future::pending()), "timed out"),
    ] {
        let rig = Rig::new(vec![done(); 20]);
        let outcome = go(rig.agent().until(async |_: RunContext| Ok(())).verify(check)).await;
        assert_eq!(
            (outcome.status(), outcome.verified(), rig.asked()),
            (Status::Unverified, Some(false), 2)
        );
        assert_has(rig.sent().last().unwrap().text(), told);
    }
}

#[tokio::test]
async fn a_command_runs_in_the_workspace_and_its_output_goes_to_the_model() {
    let folder = tempfile::tempdir().unwrap();
    let rig = Rig::new([act("a")]);
    let agent = rig.agent().workspace(Folder::new(&folder));
    let outcome =
        go(agent.until("test -e tried || { touch tried; echo $((6 * 7)) >&2; exit 1; }")).await;
    assert_eq!((outcome.status(), mentions(&rig.sent(), "42")), (Status::Verified, 1));
    assert!(folder.path().join("tried").exists());

    assert_has(go(rig.agent().until("true")).await.reason(), "needs a workspace");
    assert!(matches!(rig.agent().verify(" ").build(), Err(BuildError::EmptyCheck)));
}

#[tokio::test]
async fn a_resumed_run_does_not_trust_old_evidence() {
    let rig = Rig::new([done(), act("fix"), done()]);
    let agent = rig.agent().build().unwrap();
    agent.run(task("s").verify(async |_: RunContext| Ok(()))).await.unwrap();
    let outcome = agent.run(Task::resume("s").verify(is_fixed(&rig))).await.unwrap();
    assert_eq!((outcome.status(), rig.asked()), (Status::Verified, 3));
}

#[tokio::test]
async fn a_passing_check_does_not_end_a_resumed_run_before_a_follow_up_is_answered() {
    let rig = Rig::new([act("fix")]);
    let agent = rig.agent().until(is_fixed(&rig)).build().unwrap();
    let run = agent.run(task("s"));
    run.handle().follow_up("and the docs").unwrap();
    assert_eq!(end(run).await.status(), Status::Failed);
    rig.model.clone().then(Reply::text("docs too"));
    assert_eq!(agent.run(Task::resume("s")).await.unwrap().text(), "docs too");
}
