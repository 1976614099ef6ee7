//! Reviews a git diff, precision first: `cargo run --example review_diff --features review`.
//!
//! With `HARNESS_MODEL` set, it reviews the working tree of the current folder against a revision,
//! by default `HEAD`. Without, a stand-in model reviews a small repository that is made for the purpose.

mod stand_in;

use std::env;
use std::process::ExitCode;

use harness_core::{BoxError, Budget};
use harness_review::review::{Change, Reviewer};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    match review_diff().await {
        Ok(is_complete) => u8::from(!is_complete).into(),
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn review_diff() -> Result<bool, BoxError> {
    let reviewer = Reviewer::new().budget(Budget::tokens(2_000_000));
    let demo;
    let (folder, reviewer) = match env::var("HARNESS_MODEL") {
        Ok(name) if !name.is_empty() => {
            let mut model = harness_providers::model(name);
            if let Ok(url) = env::var("HARNESS_BASE_URL") {
                model = model.base_url(url);
            }
            (env::current_dir()?, reviewer.model(model.build()?))
        }
        _ => {
            eprintln!("HARNESS_MODEL is not set, so a stand-in model reviews a made-up change.");
            demo = stand_in::repository()?;
            (demo.path().into(), reviewer.model(stand_in::model()))
        }
    };

    let revision = env::args().nth(1).unwrap_or("HEAD".into());
    let review = reviewer.review(&Change::working_tree(folder, &revision).await?).await?;
    println!("{review}");
    Ok(review.is_complete())
}

#[tokio::test]
async fn weak_claims_are_refuted_and_like_ones_merged() -> Result<(), BoxError> {
    let repository = stand_in::repository()?;
    let change = Change::working_tree(repository.path(), "HEAD").await?;
    let review = Reviewer::new().model(stand_in::model()).review(&change).await?;
    let [finding] = &review.findings[..] else { panic!("{review}") };
    assert_eq!((finding.line, finding.others[0].line), (8, 14));
    assert!(review.is_complete() && review.rejected > 0, "{review}");
    Ok(())
}
