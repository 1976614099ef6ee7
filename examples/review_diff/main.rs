//! Reviews a git diff, precision first, and prints the findings as JSON.
//!
//! With `HARNESS_MODEL` set, it reviews `git diff REVISION` (by default `HEAD`) in the current
//! folder. Without, a stand-in model reviews a small repository that is made for the purpose.

mod diff;
mod findings;
mod review;
mod stand_in;
mod triage;

use std::env;
use std::sync::Arc;

use harness_core::{BoxError, Model};

#[tokio::main(flavor = "current_thread")]
async fn main() -> std::process::ExitCode {
    match review_diff().await {
        Ok(is_whole) => u8::from(!is_whole).into(),
        Err(error) => {
            eprintln!("error: {error}");
            1.into()
        }
    }
}

/// Says whether every hunk that needed a review had one.
async fn review_diff() -> Result<bool, BoxError> {
    let revision = env::args().nth(1).unwrap_or("HEAD".into());
    let demo;
    let (folder, model): (_, Arc<dyn Model>) = match env::var("HARNESS_MODEL") {
        Ok(name) if !name.is_empty() => {
            let mut model = harness_providers::model(name);
            if let Ok(url) = env::var("HARNESS_BASE_URL") {
                model = model.base_url(url);
            }
            (env::current_dir()?, Arc::new(model.build()?))
        }
        _ => {
            eprintln!("HARNESS_MODEL is not set, so a stand-in model reviews a made-up change.");
            demo = stand_in::repository()?;
            (demo.path().into(), Arc::new(stand_in::model()))
        }
    };

    let root = diff::repository_root(&folder)?;
    let mut hunks = diff::hunks(&root, &revision)?;
    let all = hunks.len();
    hunks.retain(triage::is_worth_a_model);
    eprintln!("{} of {all} hunks are worth a model.", hunks.len());

    let (review, outcome) = review::review(&root, hunks, model).await?;
    println!("{}", serde_json::to_string_pretty(&review)?);
    eprintln!("{} findings for {} tokens.", review.findings.len(), outcome.usage().total());
    Ok(review.unreviewed.is_empty())
}
