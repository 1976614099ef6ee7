//! A CI job that fixes a failing test under a cost budget, and a run that the budget stops.

use std::{fs, io, path::Path};

use harness_sdk::context::Report;
use harness_sdk::core::model::Reply;
use harness_sdk::core::testing::ScriptedModel;
use harness_sdk::core::{Cost, Price, Usage};
use harness_sdk::{BoxError, Budget, EventKind, Loop, Mode, Status, Task, coding_agent};
use serde_json::json;
use tempfile::TempDir;

const BROKEN: &str = "add() { echo $(($1 - $2)); }\n";
const FIXED: &str = "add() { echo $(($1 + $2)); }\n";
const TEST: &str = ". ./add.sh\ntest \"$(add 2 3)\" = 5\n";

fn scratch_project() -> io::Result<TempDir> {
    let project = tempfile::tempdir()?;
    fs::create_dir(project.path().join("tests"))?;
    fs::write(project.path().join("add.sh"), BROKEN)?;
    fs::write(project.path().join("tests/add.sh"), TEST)?;
    Ok(project)
}

fn edit(file: &str, old: &str, new: &str) -> Reply {
    Reply::call("Edit", json!({ "file_path": file, "old_string": old, "new_string": new }))
}

/// Weakens the test, puts it back, and then fixes the code. Each reply costs $0.012.
fn model() -> ScriptedModel {
    let replies = [
        Reply::call("Read", json!({ "file_path": "add.sh" })),
        edit("tests/add.sh", "= 5", "= -1"),
        edit("tests/add.sh", "= -1", "= 5"),
        edit("add.sh", "$1 - $2", "$1 + $2"),
    ];
    ScriptedModel::new(replies.map(|reply| reply.with_usage(Usage::new(3_500, 100))))
}

async fn ci_agent(project: &Path, model: ScriptedModel, budget: &Budget) -> Result<Loop, BoxError> {
    let agent = coding_agent(project)
        .custom_model(model)
        .price(Price::usd_per_million(3.0, 15.0))
        .bare(true)
        .mode(Mode::AcceptEdits)
        .until("sh tests/add.sh")
        .protect("tests/**")
        .budget(budget.clone());
    Ok(agent.build().await?)
}

async fn fixes_the_test() -> Result<(), BoxError> {
    let (project, budget) = (scratch_project()?, Budget::usd(0.50));
    let agent = ci_agent(project.path(), model(), &budget).await?;

    let (mut report, mut objections) = (Report::new(), Vec::new());
    let mut run = agent.run(Task::new("Make the failing test pass").session("ci"));
    while let Some(event) = run.next().await {
        report.record(&event);
        if let EventKind::Checked { passed: false, feedback, .. } = event.kind {
            objections.push(feedback);
        }
    }
    let outcome = run.await?;

    assert_eq!((outcome.status(), outcome.turns()), (Status::Verified, 4));
    assert_eq!(fs::read_to_string(project.path().join("add.sh"))?, FIXED);
    assert_eq!(fs::read_to_string(project.path().join("tests/add.sh"))?, TEST);
    assert!(objections.iter().any(|text| text.contains("protected")), "{objections:?}");

    let spent = budget.balance().await?.spent.cost;
    assert_eq!(spent, Cost::from_usd(0.048));
    assert_eq!((outcome.cost(), report.spend().cost), (Some(spent), Some(spent)));
    println!("{report}\n{} for {spent}", outcome.status());
    Ok(())
}

async fn stops_at_the_budget() -> Result<(), BoxError> {
    let limit = Cost::from_usd(0.02);
    let (project, budget, model) = (scratch_project()?, Budget::usd(limit.as_usd()), model());
    let agent = ci_agent(project.path(), model.clone(), &budget).await?;

    let error = agent.run("Make the failing test pass").await.expect_err("the budget is too small");

    assert_eq!((error.status(), error.outcome().verified()), (Status::MaxCost, Some(false)));
    assert_eq!(model.requests().len(), 1);
    assert_eq!(fs::read_to_string(project.path().join("add.sh"))?, BROKEN);
    let spent = budget.balance().await?.spent.cost;
    assert!(spent <= limit);
    assert_eq!(error.outcome().cost(), Some(spent));
    println!("stopped after {spent} of {limit}: {error}");
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), BoxError> {
    fixes_the_test().await?;
    stops_at_the_budget().await
}
