//! A review for programs: JSON, SARIF 2.1.0 and reviewdog's rdjsonl. In each, one that was cut short says so.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::report::omission_list;
use super::{Finding, Omission, Review, Severity, cut};

const SARIF_SCHEMA: &str =
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
const TOOL: &str = "harness";
/// At a line of 64 KiB, reviewdog stops reading without a word.
const MAX_PLACES: usize = 20;
const PLACE_CHARS: usize = 200;

impl Review {
    /// All its fields, with `complete` and `clean`.
    pub fn to_json(&self) -> String {
        let mut all = json!(self);
        (all["complete"], all["clean"]) = (self.is_complete().into(), self.is_clean().into());
        all.to_string()
    }

    /// A SARIF log. It has the findings that were reported before too, since a service that reads
    /// SARIF takes one that is missing to be mended.
    pub fn to_sarif(&self) -> String {
        let all = || self.findings.iter().chain(&self.reported_before);
        let categories: BTreeSet<_> = all().map(|finding| &finding.category).collect();
        let rules = categories
            .iter()
            .map(|id| json!({"id": id, "shortDescription": {"text": format!("Review: {id}")}}));
        let results = all().enumerate().map(|(at, finding)| {
            let related = finding.others.iter().enumerate().map(|(id, other)| {
                let mut related = location(&other.path, other.line, other.line);
                (related["id"], related["message"]) =
                    (id.into(), json!({"text": escape_markdown(&other.summary)}));
                related
            });
            json!({
                "ruleId": finding.category,
                "level": level(finding.severity, ["note", "warning", "error"]),
                "message": {"text": message(finding)},
                "locations": [location(&finding.path, finding.line, finding.line)],
                "relatedLocations": related.collect::<Vec<_>>(),
                "partialFingerprints": {"harnessFinding/v1": finding.id},
                "baselineState": if at < self.findings.len() { "new" } else { "unchanged" },
            })
        });
        let notice = |level: &str, what: &str, it: &Omission| {
            let text = format!("{what}: {}", escape_markdown(&it.reason));
            json!({"level": level, "message": {"text": text}, "locations": [location(&it.path, it.line, it.end_line)]})
        };
        let notices = (self.unreviewed.iter().map(|it| notice("error", "Not reviewed", it)))
            .chain(self.skipped().map(|it| notice("note", "Skipped", it)));
        let run = json!({
            "tool": {"driver": {"name": TOOL, "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Vec<_>>()}},
            "invocations": [{
                "executionSuccessful": self.is_complete(),
                "toolExecutionNotifications": notices.collect::<Vec<_>>(),
            }],
            "results": results.collect::<Vec<_>>(),
        });
        json!({"$schema": SARIF_SCHEMA, "version": "2.1.0", "runs": [run]}).to_string()
    }

    /// One diagnostic a line for each new finding, and one more if units went unreviewed.
    pub fn to_rdjsonl(&self) -> String {
        let diagnostic = |path: &str, line: usize, severity: &str, code: &str, message: String| {
            let location = json!({"path": path, "range": {"start": {"line": line}}});
            json!({"message": message, "location": location, "severity": severity, "source": {"name": TOOL}, "code": {"value": code}})
        };
        let findings = self.findings.iter().map(|it| {
            let severity = level(it.severity, ["INFO", "WARNING", "ERROR"]);
            diagnostic(&it.path, it.line, severity, &it.category, message(it))
        });
        let incomplete = self.unreviewed.first().map(|first| {
            let text =
                omission_list("The review is incomplete. Not reviewed", self.unreviewed.iter());
            let text = text.trim_end().lines().map(escape_markdown).collect::<Vec<_>>().join("\n");
            diagnostic(&first.path, first.line, "ERROR", "unreviewed", text)
        });
        findings.chain(incomplete).map(|it| it.to_string()).collect::<Vec<_>>().join("\n")
    }
}

fn level(severity: Severity, names: [&str; 3]) -> &str {
    names[severity as usize]
}

fn message(finding: &Finding) -> String {
    let place = |it: &super::Place| {
        escape_markdown(&format!(
            "Also at {}:{}: {}",
            it.path,
            it.line,
            cut(&it.summary, PLACE_CHARS)
        ))
    };
    let mut paragraphs =
        vec![escape_markdown(&finding.summary), escape_markdown(&finding.evidence)];
    paragraphs.extend(finding.others.iter().take(MAX_PLACES).map(place));
    let more = finding.others.len().saturating_sub(MAX_PLACES);
    paragraphs.extend((more > 0).then(|| format!("And at {more} more places.")));
    paragraphs.push(format!("Finding {}", finding.id));
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n")
}

/// These messages are shown as Markdown, where a change could have the model load a picture, make a
/// link or call on a person. Only simple code spans keep their meaning.
fn escape_markdown(text: &str) -> String {
    let text = text.replace(char::is_control, " ");
    let has_spans = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let (mut safe, mut is_code) = (String::new(), false);
    for c in text.chars() {
        match c {
            '`' if has_spans => is_code = !is_code,
            '\\' | '`' | '<' | '[' | ']' if !is_code => safe.push('\\'),
            _ => {}
        }
        safe.push(c);
        safe.extend((c == '@' && !is_code).then_some('\u{2060}'));
    }
    safe
}

fn location(path: &str, line: usize, end_line: usize) -> Value {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    let artifact =
        json!({"uri": path.bytes().map(encode).collect::<String>(), "uriBaseId": "%SRCROOT%"});
    json!({"physicalLocation": {"artifactLocation": artifact, "region": {"startLine": line, "endLine": end_line}}})
}
