//! What a check's command says of the output to expect. This is a glance, not a shell's parser:
//! anything unusual makes it a command that may run any runner, any number of times.

use super::Runner;

/// Words that come before the program itself.
const LAUNCHERS: &[&str] = &[
    "!", "bunx", "coverage", "env", "exec", "npx", "pdm", "pipenv", "pnpm", "poetry", "run",
    "time", "timeout", "uv", "uvx",
];
/// Programs that run no tests.
const RUN_NO_TESTS: &[&str] =
    &[".", "cd", "echo", "export", "head", "source", "tail", "tee", "true"];
const STOPPING_FLAGS: &[&str] = &["-f", "-failfast", "--failfast", "--fail-fast", "--bail"];

#[derive(Default)]
pub(in crate::evidence) struct Invocation {
    runners: Vec<Runner>,
    runs_others: bool,
    selects_by_name: bool,
    pub(super) stops_early: bool,
    /// It has `!`, so it may pass because tests fail.
    pub(in crate::evidence) is_negated: bool,
    /// It has `||`.
    pub(in crate::evidence) has_fallback: bool,
    pub(in crate::evidence) is_piped: bool,
}

impl Invocation {
    pub(in crate::evidence) fn of(command: &str) -> Self {
        let has = |wanted: &[&str]| {
            let mut words = command.split_whitespace();
            words.any(|word| wanted.contains(&word.split('=').next().unwrap_or_default()))
        };
        let mut found = Self {
            selects_by_name: has(&["-k"]) || command.contains("pytest") && marks(command),
            stops_early: has(STOPPING_FLAGS),
            is_negated: has(&["!"]),
            has_fallback: command.contains("||"),
            is_piped: command.replace("||", "").contains('|'),
            ..Self::default()
        };
        for simple in command.replace(">&", ">").split([';', '&', '|', '\n']) {
            let words = simple.split_whitespace().map(|word| match word.contains('=') {
                true => word,
                false => word.rsplit('/').next().unwrap_or(word),
            });
            let words: Vec<_> = words.skip_while(|word| is_prelude(word)).collect();
            match runner(&words) {
                Some(runner) => found.runners.push(runner),
                None => {
                    found.runs_others |= words.first().is_some_and(|it| !RUN_NO_TESTS.contains(it))
                }
            }
        }
        found
    }

    /// The runner, if the command runs it once and nothing else.
    pub(in crate::evidence) fn sole_runner(&self) -> Option<Runner> {
        match self.runners[..] {
            [runner] if !self.runs_others => Some(runner),
            _ => None,
        }
    }

    pub(super) fn may_run(&self, runner: Runner) -> bool {
        self.sole_runner().is_none_or(|sole| sole == runner)
    }

    /// How many summaries to expect of `runner`, if that is known.
    pub(super) fn times(&self, runner: Runner) -> Option<usize> {
        let has_modules = matches!(runner, Runner::Maven | Runner::Gradle);
        let times = self.runners.iter().filter(|named| **named == runner).count();
        (!has_modules && (times > 1 || self.sole_runner() == Some(runner))).then_some(times)
    }

    /// Whether the tests that `runner` filters out are those that the command says.
    pub(super) fn may_filter(&self, runner: Runner) -> bool {
        self.runners.contains(&runner) && (runner == Runner::Cargo || self.selects_by_name)
    }
}

/// Whether pytest has `-m`, as opposed to python.
fn marks(command: &str) -> bool {
    command.split_once("pytest").is_some_and(|(_, arguments)| arguments.contains(" -m "))
}

fn is_prelude(word: &str) -> bool {
    LAUNCHERS.contains(&word)
        || word.contains('=')
        || word.starts_with("python")
        || word.starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

fn runner(words: &[&str]) -> Option<Runner> {
    Some(match words {
        ["pytest" | "py.test", ..] => Runner::Pytest,
        ["unittest", ..] => Runner::Unittest,
        ["cargo", "test", ..] => Runner::Cargo,
        ["cargo", "nextest", ..] => Runner::Nextest,
        ["go", "test", ..] => Runner::Go,
        ["jest", ..] => Runner::Jest,
        ["vitest", ..] => Runner::Vitest,
        ["node", arguments @ ..] if arguments.contains(&"--test") => Runner::Node,
        ["mvn" | "mvnw", ..] => Runner::Maven,
        ["gradle" | "gradlew", ..] => Runner::Gradle,
        _ => return None,
    })
}
