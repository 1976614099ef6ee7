//! An eval's figures, and their comparison with a baseline.

use std::process::Command;

use harness_sdk::Error;
use harness_sdk::eval::Margin;
use serde_json::Value;

use super::*;

const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/eval-report-1.json");

/// What the fixture is a report of: `a` passes twice, and `b` once after a call that fails.
async fn three_of_four(folder: &Folder) -> Report {
    let eval = folder.eval(|trial| match trial.task {
        "a" => answers(true),
        _ => script([bash("false"), write("answer", &(40 + trial.number).to_string())]),
    });
    eval.attempts(2).run().await.unwrap()
}

#[tokio::test]
async fn the_table_and_the_json_have_the_figures() {
    let report = three_of_four(&Folder::with_tasks(&["a", "b"])).await;
    let table = "\
Task   Passed  Turns  Tokens     Cost  Cached  Tool errors
a         2/2    2.0   40000  $0.0400     75%            0
b         1/2    3.0   60000  $0.0600     75%            2
Total     3/4    2.5  100000  $0.1000     75%            2

b #1 failed: the check failed: exit code 1

scripted: pass rate 75% (95% interval 30% to 95%).";
    assert_eq!(report.to_string(), table);
    let [low, high] = report.summary().interval.unwrap();
    assert!((low - 0.30064).abs() < 1e-5 && (high - 0.95441).abs() < 1e-5);

    let mut json = json!(report);
    json["attempts"].as_array_mut().unwrap().iter_mut().for_each(|a| a["duration_ms"] = 250.into());
    for attempt in json["attempts"].as_array_mut().unwrap() {
        let evidence = attempt.as_object_mut().unwrap().remove("evidence").unwrap();
        assert_eq!(evidence["checks"][0]["passed"], attempt["verdict"] == "passed");
    }
    assert_eq!(json, serde_json::from_slice::<Value>(&fs::read(FIXTURE).unwrap()).unwrap());
    assert_eq!(Report::read(FIXTURE).unwrap().to_string(), table);
}

#[tokio::test]
async fn only_a_fall_past_the_margin_is_a_regression() {
    let (folder, baseline) =
        (Folder::with_tasks(&["a", "b", "new"]), Report::read(FIXTURE).unwrap());
    let eval = folder.eval(|trial| {
        script([
            bash("true"),
            bash(":"),
            write("answer", if trial.task == "b" { "42" } else { "" }),
        ])
    });
    let mut report = eval.baseline(baseline.clone(), Margin::points(24.9)).run().await.unwrap();
    let verdict = "\
Regression: over 2 tasks, the pass rate went from 75.0% to 50.0% (margin 24.9 points), and the cost changed by +60%.
Worse: a
Better: b
Not compared: new";
    assert!(report.has_regressed() && report.to_string().ends_with(verdict), "{report}");

    let exact = Margin::points(25.0);
    for (margin, regressed) in [
        (exact, false),
        (exact.with_cost_percent(60.0), false),
        (exact.with_cost_percent(59.0), true),
    ] {
        report.compare(&baseline, margin);
        assert_eq!(report.has_regressed(), regressed, "{margin:?}");
    }
}

#[tokio::test]
async fn a_baseline_that_cannot_be_used_is_refused() {
    let (folder, whole) = (Folder::with_tasks(&["other"]), fs::read_to_string(FIXTURE).unwrap());
    let eval =
        folder.eval(|_| script([])).baseline(Report::read(FIXTURE).unwrap(), Margin::points(0.0));
    assert!(matches!(eval.run().await, Err(Error::ForeignBaseline)));

    for (content, fault) in [
        (whole[..200].into(), "not whole JSON"),
        ("[]".into(), "not the report"),
        (whole.replace(r#""harness_eval": 1"#, r#""harness_eval": 2"#), "format 2"),
        (whole.replace(r#""verdict""#, r#""v""#), "damaged"),
    ] {
        folder.put("baseline.json", content);
        let error = Report::read(folder.path("baseline.json")).unwrap_err().to_string();
        assert!(error.contains("baseline.json") && error.contains(fault), "{error}");
    }
    folder.put("baseline.json", format!("\u{feff}{}", whole.replace('\n', "\r\n")));
    assert_eq!(Report::read(folder.path("baseline.json")).unwrap(), Report::read(FIXTURE).unwrap());
}

#[tokio::test]
async fn the_xml_parses_whatever_a_check_prints() {
    let folder = Folder::with_tasks(&["a", "b", "c<&\"d"]);
    folder.put("suite/a/files/check.sh", r"printf '</failure>]]>&\033[31m\000\377'; false");
    let eval =
        folder.eval(|trial| if trial.task == "b" { ScriptedModel::new([]) } else { answers(true) });
    let report = eval.baseline(Report::read(FIXTURE).unwrap(), Margin::points(10.0)).run().await;
    folder.put("junit.xml", report.unwrap().to_junit());
    let read = "import sys, xml.etree.ElementTree as x
suite = x.parse(sys.argv[1]).getroot()[0]
print([suite.get(count) for count in ('tests', 'failures', 'errors')], ascii(suite[0][0].text[-20:]))
for case in suite.iter('testcase'): print(case.get('name'), case[0].tag)";
    let ran =
        Command::new("python3").args(["-c", read]).arg(folder.path("junit.xml")).output().unwrap();
    let expected = r#"['4', '2', '1'] '/failure>]]>&\ufffd[31m\ufffd\ufffd'
a #1 failure
b #1 error
c<&"d #1 system-out
no regression failure
"#;
    assert_eq!(String::from_utf8_lossy(&ran.stdout), expected, "{ran:?}");
}

#[tokio::test]
async fn settings_that_were_withheld_are_warned_of_once() {
    let folder = Folder::with_tasks(&["a", "b"]);
    folder.put(".harness/settings.json", r#"{"env": {"MODE": "strict"}}"#);
    let eval = folder.eval(|_| answers(true)).include(folder.path(".harness"));
    let table = eval.run().await.unwrap().to_string();
    assert_eq!(table.matches("Warning: .harness/settings.json: withheld").count(), 1, "{table}");
}
