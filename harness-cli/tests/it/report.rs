//! `harness report` for one session.

use serde_json::json;

use crate::support::*;

#[test]
fn a_report_agrees_with_the_run_and_names_what_broke_the_cache() {
    let world = World::new([call("Glob", json!({"pattern": "*"})), say("One."), say("Two.")]);
    let price = ["--price", "10,50,1,12.5"];
    let first = world.result(&[&["-p", "Look <b>here</b>"], &price[..]].concat());
    let id = first["session_id"].as_str().unwrap();
    let report = world.run(&["report", id, "--json"]).json();
    for field in ["session_id", "num_turns", "usage", "total_cost_usd"] {
        assert_eq!(report[field], first[field], "{field}");
    }
    assert_eq!(report["turns"][0]["tools"], json!([{"name": "Glob", "calls": 1}]));
    assert_eq!(report["misses"]["count"], 0);

    world.result(&[&["-p", "Again", "--resume", id, "--tools", "Glob"], &price[..]].concat());
    let report = world.run(&["report", id, "--json", "--html", "report.html"]).json();
    let miss = json!({
        "cause": "prefix_changed", "first_difference": "tool Read",
        "explanation": "tool Read changed", "tokens": 400, "cost_usd": 0.0036,
    });
    assert_eq!(report["turns"][2]["miss"], miss);
    let page = world.read("report.html").unwrap();
    assert!(page.contains("Look &lt;b&gt;here&lt;/b&gt;") && page.contains("tool Read changed"));
    let table = world.run(&["report", id]).stdout;
    assert!(table.ends_with("3 turns, 1 cache miss of 400 tokens ($0.0036 extra).\n"), "{table}");

    world.run(&["report", id, "--html", "no/such.html"]).refused(1, &["no/such.html"]);
    world.run(&["report", "nobody"]).refused(2, &["nobody", "harness sessions"]);
}
