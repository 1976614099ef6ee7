//! What the starter says. Only the instructions are sent with every request, so they are short.

use serde_json::json;

use super::detect::Stack;
use super::languages::Language;

pub(super) fn instructions(stacks: &[Stack]) -> String {
    let mut points = Vec::new();
    for Stack { language, test, lint } in stacks {
        let which = if stacks.len() > 1 { format!(" {}", language.name) } else { String::new() };
        let test = test.iter().map(|test| format!("Run the{which} tests with `{test}`."));
        points.extend(test.chain(lint.iter().map(|lint| format!("Lint{which} with `{lint}`."))));
    }
    if !points.is_empty() {
        points.push("A change is finished when these pass.".into());
    }
    points.push("Ask before adding a dependency, and never edit a lock file by hand.".into());
    points.push("Commit or push only when asked to.".into());
    format!("# Working in this project\n\n{}", list(&points))
}

pub(super) fn language_rule(language: &Language) -> String {
    rule(&[language.sources], language.name, language.advice)
}

fn test_paths(stacks: &[Stack]) -> Vec<&'static str> {
    let mut paths = vec!["**/test/**", "**/tests/**"];
    paths.extend(stacks.iter().flat_map(|stack| stack.language.tests));
    paths
}

/// They only restrict, so they hold in a fresh clone, with no question of trust.
pub(super) fn settings(stacks: &[Stack], layers: &[String]) -> String {
    let mut settings =
        json!({"guards": {"recommended": true}, "protectExisting": test_paths(stacks)});
    if !layers.is_empty() {
        settings["guards"]["layers"] = json!(layers);
    }
    format!("{settings:#}\n")
}

pub(super) fn tests_rule(stacks: &[Stack]) -> String {
    let advice = [
        "With a fix, add a test that fails without it.",
        "Never weaken, skip or delete a test to make it pass. If it is wrong, say so.",
        "Keep tests free of the network, the clock and each other.",
    ];
    rule(&test_paths(stacks), "Tests", &advice)
}

/// `None` if there is no test command.
pub(super) fn checks(stacks: &[Stack]) -> Option<String> {
    let tested = || stacks.iter().filter_map(|it| Some((it.language, it.test.as_deref()?)));
    tested().next()?;
    let commands = tested().flat_map(|(_, test)| test.split(" && "));
    let allow: Vec<_> = commands.map(|command| format!("Bash({command} *)")).collect();
    let check = |(language, test): (&Language, _)| json!({"files": language.sources, "run": test, "timeout": 600});
    let checks: Vec<_> = tested().map(check).collect();
    Some(format!(
        "{:#}\n",
        json!({"permissions": {"allow": allow}, "guards": {"checkOnStop": checks}})
    ))
}

fn rule(paths: &[&str], title: &str, advice: &[&str]) -> String {
    let paths: String = paths.iter().map(|path| format!("  - \"{path}\"\n")).collect();
    format!("---\npaths:\n{paths}---\n\n# {title}\n\n{}", list(advice))
}

fn list(points: &[impl AsRef<str>]) -> String {
    points.iter().map(|point| format!("- {}\n", point.as_ref())).collect()
}
