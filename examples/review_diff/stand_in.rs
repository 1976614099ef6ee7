//! A change to review and a model to review it, for running with no key.

use std::fs;

use harness_core::model::{Reply, Request, model_fn};
use harness_core::{BoxError, Message, Model};
use serde_json::json;

use crate::diff::git;

const RULE: &str = "---\npaths: '*.py'\n---\nAn empty list must never raise.\n";
const BEFORE: &str = r#"import math


def mean(values):
    """The average, or 0."""
    total = sum(values)
    return total / max(len(values), 1)


def share(part, values):
    """How much of the list the part is."""
    count = values.count(part)
    return count / max(len(values), 1)


def spread(values):
    """The widest gap."""
    ordered = sorted(values)
    return ordered[-1] - ordered[0] if ordered else 0


def double(value):
    # Twice as much.
    return value * 2
"#;

/// A repository whose last commit and working tree differ in five places.
pub fn repository() -> Result<tempfile::TempDir, BoxError> {
    let folder = tempfile::tempdir()?;
    let root = folder.path();
    fs::create_dir_all(root.join(".harness/rules"))?;
    fs::write(root.join(".harness/rules/lists.md"), RULE)?;
    fs::write(root.join("stats.py"), BEFORE)?;
    git(root, &["init", "--quiet"])?;
    git(root, &["add", "."])?;
    let nobody = ["-c", "user.name=example", "-c", "user.email=", "-c", "commit.gpgSign=false"];
    git(root, &[&nobody[..], &["commit", "--quiet", "--no-verify", "--message=Start"]].concat())?;
    let after = BEFORE
        .replace("import math", "import math\nimport os")
        .replace("max(len(values), 1)", "len(values)")
        .replace("ordered[-1] - ordered[0]", "abs(ordered[0] - ordered[-1])")
        .replace("Twice as much", "Two times the value");
    fs::write(root.join("stats.py"), after)?;
    Ok(folder)
}

/// Finds fault with every added line, and as the sceptic upholds only what it has a rule for.
pub fn model() -> impl Model {
    model_fn(async |request: Request| {
        let text: String = request.messages().iter().map(Message::text).collect();
        let answer = if let Some((change, claims)) = text.split_once("The claims:") {
            let holds = change.contains("must never raise") && claims.contains("Divides by zero");
            json!({"upheld": if holds { vec![0] } else { vec![] }})
        } else {
            let problem = |(number, code): (&str, &str)| {
                let (severity, summary, evidence) = match code.contains("/ len(") {
                    true => ("high", "Divides by zero for an empty list.", "values = []"),
                    false => ("low", "This might be slow.", "It may be called often."),
                };
                let line: usize = number.trim().parse().ok()?;
                Some(
                    json!({"line": line, "severity": severity, "summary": summary, "evidence": evidence}),
                )
            };
            text.lines().filter_map(|line| problem(line.split_once(" +")?)).collect()
        };
        Ok(Reply::text(answer.to_string()))
    })
}
