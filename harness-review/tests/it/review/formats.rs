//! JSON, SARIF and rdjsonl.

use harness_core::model::{ModelError, ModelErrorKind};
use harness_review::review::Review;
use serde_json::{Value, json};

use super::{BAD_MEAN, MockModel, Repository, answer, claims_on, prompt};

const SUMMARY: &str = "`a[0]` divides by zero ![x](http://example.com/a) <img> @someone";

/// One finding in two places, a file that is skipped and a unit that is not reviewed.
async fn review() -> Review {
    let repository = Repository::new(&[]);
    for name in ["a b#é.py", "c.py"] {
        repository.put(name, BAD_MEAN);
    }
    repository.put("logo.png", b"\0");
    repository.put("z.py", "refused()\n");
    let judge = MockModel::new(|request| match prompt(request).contains("refused()") {
        true => Err(ModelError::new(ModelErrorKind::Refusal, "declined")),
        false => Ok(answer(request, |prompt| claims_on(prompt, "/ len", "bug", SUMMARY))),
    });
    repository.review(&judge.reviewer()).await
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

#[tokio::test]
async fn every_format_has_the_finding_and_says_that_the_review_is_incomplete() {
    let review = review().await;
    let json = parse(&review.to_json());
    assert_eq!((&json["complete"], &json["clean"]), (&json!(false), &json!(false)));
    assert_eq!(
        (&json["findings"][0]["summary"], &json["unreviewed"][0]["path"]),
        (&json!(SUMMARY), &json!("z.py"))
    );

    let run = &parse(&review.to_sarif())["runs"][0];
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
    let result = &run["results"][0];
    assert_eq!(
        result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"],
        "a%20b%23%C3%A9.py"
    );
    assert_eq!(result["relatedLocations"][0]["physicalLocation"]["region"]["startLine"], 3);
    assert_eq!(result["partialFingerprints"]["harnessFinding/v1"], review.findings[0].id);

    let [finding, incomplete] = &review.to_rdjsonl().lines().map(parse).collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    assert_eq!(finding["location"], json!({"path": "a b#é.py", "range": {"start": {"line": 3}}}));
    let as_text =
        "`a[0]` divides by zero !\\[x\\](http://example.com/a) \\<img> @\u{2060}someone\n";
    assert!(finding["message"].as_str().unwrap().starts_with(as_text), "{finding}");
    assert_eq!(
        (&incomplete["severity"], &incomplete["code"]["value"]),
        (&json!("ERROR"), &json!("unreviewed"))
    );
}

#[tokio::test]
#[ignore = "needs HARNESS_SARIF_SCHEMA, the path of OASIS's sarif-schema-2.1.0.json"]
async fn sarif_passes_its_schema() {
    let schema = std::fs::read_to_string(std::env::var("HARNESS_SARIF_SCHEMA").unwrap()).unwrap();
    let validator =
        jsonschema::options().should_validate_formats(true).build(&parse(&schema)).unwrap();
    assert!(!validator.is_valid(&json!({"version": "2.1.0", "runs": [{}]})));
    for review in [review().await, Review::default()] {
        let log = parse(&review.to_sarif());
        let errors: Vec<_> = validator.iter_errors(&log).map(|error| error.to_string()).collect();
        assert_eq!(errors, [""; 0]);
    }
}
