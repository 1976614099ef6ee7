//! `harness init`.

use harness_sdk::Project;

use crate::problem::Problem;
use crate::terminal::{note, print};

pub(crate) fn run(project: &Project, checks: bool) -> Result<(), Problem> {
    let report = harness_sdk::init(project.folder()).checks(checks).write();
    let report = report.map_err(Problem::failure)?;
    for (verb, files) in [("wrote", &report.written), ("kept ", &report.kept)] {
        files.iter().try_for_each(|file| print(&format!("{verb} {}", file.display())))?;
    }
    if !report.layers.is_empty() {
        let layers = serde_json::json!(report.layers);
        note(&match report.written.iter().any(|file| file.ends_with("settings.json")) {
            true => format!(
                "the imports suggest these layers, the top one first, and the settings now hold runs to them: {layers}"
            ),
            false => format!(
                "the imports suggest layers; to hold runs to them, put this under \"guards\" in .harness/settings.json: \"layers\": {layers}"
            ),
        });
    }
    let (languages, tests) = (report.languages.join(", "), report.test_commands.join("` and `"));
    note(&match (tests.is_empty(), checks) {
        (true, _) => "found no test command; name yours in the instructions".into(),
        (_, true) => format!("found {languages}; after `harness trust`, `{tests}` checks each run"),
        _ => format!("found {languages}; to have `{tests}` check each run, add --checks"),
    });
    Ok(())
}
