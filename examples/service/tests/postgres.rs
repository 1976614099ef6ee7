//! Instances that share a database.

use std::process::Command;

use serde_json::json;

use super::client::calls;
use super::lifetime::Process;
use super::{Instance, gated, quick};

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("run this with tests/services.sh, for {name}"))
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_killed_instances_run_is_followed_resumed_and_approved_on_another() {
    let url = setting("HARNESS_POSTGRES_URL");
    let variables = [("HARNESS_POSTGRES_URL", url.as_str())];
    let second = Instance::with(&variables, quick()).await;
    let (process, first) = Process::start(&variables);
    let orders: String = (1..=30).map(|order| format!(" {order}")).collect();
    let session = first.start(&format!("Refund{orders}")).await;
    let mut events = second.acme.events(&session, None).await;
    let last_seen = events.until("call_finished").await;
    assert!(second.acme.get("/budget").await.1["spent"].as_u64().unwrap() > 0);
    assert_eq!(second.globex.get(&format!("{session}/calls")).await.0, 404);
    drop(process);

    // Until the dead instance's lease lapses, the session is in use.
    let (resume, mut statuses) = (format!("{session}/resume"), Vec::new());
    while statuses.last() != Some(&202) {
        statuses.push(second.acme.post(&resume, json!(null)).await.0);
        assert!(statuses.len() < 30, "{statuses:?}");
    }
    let followed = events.logged().await;
    assert_eq!(followed, second.acme.events(&session, Some(&last_seen)).await.logged().await);
    second.acme.approve_all(&session).await;
    let mut refunds = calls(&second.acme.log(&session).await).split_off(30);
    refunds.sort_by_key(|call| (call.len(), call.clone()));
    assert_eq!(refunds, Vec::from_iter((1..=30).map(|order| format!("refund {order} done"))));
}

#[tokio::test]
#[ignore = "needs tests/services.sh"]
async fn a_stream_goes_on_through_a_crash_of_the_database() {
    let spare = async |action: &'static str| {
        let control =
            move || Command::new(setting("HARNESS_POSTGRES_SPARE_CTL")).arg(action).status();
        assert!(tokio::task::spawn_blocking(control).await.unwrap().unwrap().success());
    };
    let (url, (model, gate)) = (setting("HARNESS_POSTGRES_SPARE_URL"), gated(1));
    let instance = Instance::with(&[("HARNESS_POSTGRES_URL", &url)], model).await;
    let session = instance.acme.start("Orders 1, 2, 3").await;
    let mut events = instance.acme.events(&session, None).await;
    let last_seen = events.until("call_finished").await;

    spare("crash").await;
    gate.add_permits(3);
    spare("start").await;
    let rest = events.logged().await;
    assert_eq!(calls(&rest), ["find_order 2 done", "find_order 3 done"]);
    assert_eq!(rest, instance.acme.events(&session, Some(&last_seen)).await.logged().await);
}
