//! A change to review and a model to review it, for running with no key.

use std::fs;
use std::path::Path;
use std::process::Command;

use harness_core::model::{Reply, Request, model_fn};
use harness_core::{BoxError, Message, Model};
use serde_json::{Value, json};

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

fn git(folder: &Path, args: &[&str]) -> Result<(), BoxError> {
    let status = Command::new("git").current_dir(folder).args(args).status()?;
    status.success().then_some(()).ok_or_else(|| format!("git {} failed", args.join(" ")).into())
}

/// Finds fault with every added line, and in the second pass upholds only what it has a rule for.
pub fn model() -> impl Model {
    model_fn(async |request: Request| {
        let text: String = request.messages().iter().map(Message::text).collect();
        let claim = |line: &str| {
            let (number, code) = line.split_once(" +")?;
            let (severity, summary, evidence) = match code.contains("/ len(") {
                true => ("high", "Divides by zero for an empty list.", "values = []"),
                false => ("medium", "This might be slow.", "It may be called often."),
            };
            let line: usize = number.trim().parse().ok()?;
            Some(json!({
                "line": line, "quote": code, "category": "bug",
                "severity": severity, "summary": summary, "evidence": evidence,
            }))
        };
        let verdict = |line: &str| {
            let claim =
                serde_json::Deserializer::from_str(line).into_iter::<Value>().next()?.ok()?;
            let holds = text.contains("must never raise") && line.contains("Divides by zero");
            Some(json!({"claim": claim.get("claim")?, "holds": holds}))
        };
        let verdicts: Vec<_> = text.lines().filter_map(verdict).collect();
        let answer = match verdicts.is_empty() {
            true => json!({"findings": text.lines().filter_map(claim).collect::<Vec<_>>()}),
            false => json!({"verdicts": verdicts}),
        };
        Ok(Reply::text(answer.to_string()))
    })
}
