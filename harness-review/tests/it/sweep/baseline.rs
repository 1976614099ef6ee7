//! Findings that are known, and the file that keeps them.

use harness_review::sweep::{Baseline, Kind, Report};
use harness_sdk::Constraints;

use super::{Folder, TOTAL, places, renamed};

/// One finding of each kind, with `above` and `below` around each.
fn project_with_findings(above: &str, below: &str) -> Folder {
    Folder::with(&[
        ("app/web.py", &format!("{above}from . import store\n{TOTAL}{below}")),
        (
            "app/store.py",
            &format!(
                "{above}from . import web\nprint(1)\ndef _old(): pass\n{}{below}",
                renamed(TOTAL)
            ),
        ),
        ("README.md", &format!("{above}\nIt is in `app/gone.py`.\n")),
    ])
}

fn sweep(folder: &Folder, baseline: Baseline) -> Report {
    let constraints = Constraints::new().layers(["app/web.py", "app/store.py"]).forbid_pattern(
        "app/**",
        "print($$$)",
        "Use the logger.",
    );
    folder.sweep().constraints(constraints).baseline(baseline).run().unwrap()
}

/// It is written once and never again.
fn format_1() -> Baseline {
    Baseline::open(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/sweep-baseline-1.json"))
        .unwrap()
}

#[test]
fn a_baseline_of_format_1_knows_its_findings_after_they_move_and_grow() {
    let report = sweep(&project_with_findings("import os\n\n\n", "assert os\n"), format_1());
    assert_eq!((report.findings, report.known.len()), (vec![], 6));
}

#[test]
fn more_of_the_same_garbage_is_new() {
    let folder = project_with_findings("", "print(1)\n");
    folder.put("app/more.py", TOTAL);
    let report = sweep(&folder, format_1());
    assert_eq!(places(&report, Kind::Pattern).len(), 2);
    assert_eq!(places(&report, Kind::Duplicate).len(), 1);
    assert_eq!(report.findings.len(), 3);
}

#[test]
fn a_baseline_in_the_project_is_no_use_of_what_it_names() {
    let folder = project_with_findings("", "");
    let (first, file) = (sweep(&folder, Baseline::default()), folder.0.path().join("known.json"));
    first.to_baseline().save(&file).unwrap();
    assert_eq!(sweep(&folder, Baseline::open(&file).unwrap()).known, first.findings);
}

#[test]
fn a_baseline_opens_as_an_editor_saved_it_and_anything_else_is_refused_by_name() {
    let folder = Folder::with(&[]);
    let open = |text: &str| {
        folder.put("b.json", text);
        Baseline::open(folder.0.path().join("b.json")).map_err(|error| error.to_string())
    };
    assert_eq!(open("\u{feff}{\"sweep_baseline\": 1,\r\n\"known\": []}"), Ok(Baseline::default()));
    assert!(open(r#"{"sweep_baseline": 2}"#).unwrap_err().contains("format 2"));
    for text in ["", "[]", r#"{"findings": []}"#, r#"{"sweep_baseline": 1}"#] {
        assert!(open(text).unwrap_err().contains("--save"), "{text}");
    }
}
