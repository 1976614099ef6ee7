//! The report as JUnit XML, which CI services show.

use super::{Attempt, Report, Verdict};

impl Report {
    /// JUnit XML: a test case for each attempt, and one for the comparison with the baseline.
    pub fn to_junit(&self) -> String {
        let summary = self.summary();
        let mut cases: Vec<_> = self.attempts().iter().map(of_attempt).collect();
        if let Some(comparison) = self.comparison() {
            let text = comparison.to_string();
            let body = if comparison.regressed { problem("failure", &text) } else { output(&text) };
            cases.push(case("baseline", "no regression", 0.0, &body));
        }
        let counts = format!(
            r#"name="harness eval" tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3}""#,
            cases.len(),
            summary.failed + usize::from(self.has_regressed()),
            summary.errors,
            summary.skipped,
            self.attempts().iter().map(seconds).sum::<f64>(),
        );
        let (cases, table) = (cases.concat(), output(&self.to_string()));
        format!(
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite {counts}>\n{cases}    {table}\n  </testsuite>\n</testsuites>\n"
        )
    }
}

fn of_attempt(attempt: &Attempt) -> String {
    let verdict = match attempt.verdict {
        Verdict::Passed => String::new(),
        Verdict::Failed => problem("failure", &attempt.reason),
        Verdict::Error => problem("error", &attempt.reason),
        Verdict::Skipped => problem("skipped", &attempt.reason),
    };
    let figures = output(&format!(
        "turns: {}, tokens: {}, cached: {}, cost: {}, tool errors: {}",
        attempt.turns,
        attempt.usage.total(),
        attempt.usage.cache_read,
        attempt.cost.map_or("unknown".into(), |cost| cost.to_string()),
        attempt.tool_errors,
    ));
    let name = format!("{} #{}", attempt.task, attempt.number);
    case(&attempt.task, &name, seconds(attempt), &(verdict + &figures))
}

fn seconds(attempt: &Attempt) -> f64 {
    attempt.duration_ms as f64 / 1000.0
}

fn case(class: &str, name: &str, seconds: f64, body: &str) -> String {
    let (class, name) = (escaped(class), escaped(name));
    format!(
        "    <testcase classname=\"{class}\" name=\"{name}\" time=\"{seconds:.3}\">{body}</testcase>\n"
    )
}

fn problem(element: &str, text: &str) -> String {
    let message = escaped(text.lines().next().unwrap_or_default());
    format!("<{element} message=\"{message}\">{}</{element}>", escaped(text))
}

fn output(text: &str) -> String {
    format!("<system-out>{}</system-out>", escaped(text))
}

/// XML has no way at all to write most control characters.
fn escaped(text: &str) -> String {
    let is_unwritable =
        |c: char| (c.is_control() && !"\t\n\r".contains(c)) || matches!(c, '\u{fffe}' | '\u{ffff}');
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace('"', "&quot;").replace(is_unwritable, "\u{fffd}")
}
