//! Instances that stop, and others that carry on.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use super::client::{Client, calls};
use super::{ACME, Instance, gated, quick};

#[tokio::test]
async fn shutdown_lets_a_turn_finish_and_another_instance_resumes_the_run() {
    let (folder, (model, gate)) = (tempfile::tempdir().unwrap(), gated(1));
    let first = Instance::on(folder.path(), model).await;
    let (acme, service) = (first.acme.clone(), first.service.clone());
    let session = acme.start("Orders 1, 2, 3").await;
    let mut events = acme.events(&session, None).await;
    events.until("call_finished").await;

    let stopped = tokio::spawn(first.stop());
    while !service.runs.is_stopping() {
        tokio::task::yield_now().await;
    }
    assert_eq!(acme.post("/sessions", json!({"prompt": "Hi"})).await.0, 503);
    gate.add_permits(1);
    assert_eq!(events.logged().await.pop().unwrap()["status"], "cancelled");
    stopped.await.unwrap();

    let second = Instance::on(folder.path(), quick()).await;
    assert_eq!(second.acme.post(&format!("{session}/resume"), json!(null)).await.0, 202);
    let log = second.acme.log(&session).await;
    assert_eq!(calls(&log), ["find_order 1 done", "find_order 2 done", "find_order 3 done"]);
    assert_eq!(log.last().unwrap()["status"], "answered");
}

#[tokio::test]
async fn shutdown_does_not_wait_for_a_model_that_hangs() {
    let folder = tempfile::tempdir().unwrap();
    let first = Instance::on(folder.path(), gated(0).0).await;
    let session = first.acme.start("Order 7?").await;
    first.stop().await;
    let second = Instance::on(folder.path(), quick()).await;
    assert_eq!(second.acme.status(&session).await, "cancelled");
}

/// The whole program, in a process of its own.
pub struct Process(Child);

impl Process {
    pub fn start(variables: &[(&str, &str)]) -> (Self, Client) {
        let child = Command::new(std::env::current_exe().unwrap())
            .args([
                "--exact",
                "tests::lifetime::a_paused_run_is_approved_after_sigterm",
                "--nocapture",
            ])
            .env_clear()
            .envs([("HARNESS_TEST_SERVE", "1"), ("HARNESS_LISTEN", "127.0.0.1:0")])
            .env("HARNESS_TENANTS", format!("acme={ACME}"))
            .envs(variables.iter().copied())
            .stdout(Stdio::piped())
            .spawn();
        let mut process = Self(child.unwrap());
        let mut lines = BufReader::new(process.0.stdout.as_mut().unwrap()).lines();
        let url =
            lines.find_map(|line| Some(line.unwrap().split_once("Listening on ")?.1.to_owned()));
        (process, Client::new(&url.unwrap(), ACME))
    }
}

/// SIGKILL.
impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[tokio::test]
async fn a_paused_run_is_approved_after_sigterm() {
    if std::env::var_os("HARNESS_TEST_SERVE").is_some() {
        return crate::start().await.unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let (mut first, acme) =
        Process::start(&[("HARNESS_SESSIONS", folder.path().to_str().unwrap())]);
    let session = acme.start("Refund order 7").await;
    assert_eq!(acme.status(&session).await, "paused");
    Command::new("sh").args(["-c", &format!("kill {}", first.0.id())]).status().unwrap();
    assert!(first.0.wait().unwrap().success());

    let second = Instance::on(folder.path(), quick()).await;
    second.acme.approve_all(&session).await;
    assert_eq!(calls(&second.acme.log(&session).await), ["find_order 7 done", "refund 7 done"]);
}
