//! The routine commands, for which "always allow" offers a rule that takes any further arguments.
//!
//! Any other command is offered exactly as it was written. This is a list because no guess from a
//! command's shape could tell `npx tsc *` from `npx *`, or `cargo test *` from `cargo install *`.

use crate::shell::Word;
use crate::text::list_has;

/// Programs that check, test or format a project, with the subcommands that do. One with none
/// does nothing else. `make`, `mvn` and `gradle` are absent, as their arguments are more targets.
const ROUTINE_PROGRAMS: &[(&str, &str)] = &[
    ("cargo", "build check test clippy fmt doc bench tree"),
    ("git", "add commit status diff log show"),
    ("go", "build test vet fmt"),
    ("npm pnpm yarn bun", "test"),
    ("dotnet swift", "build test"),
    ("mix", "compile test format"),
    ("ruff biome", "check format lint"),
    ("golangci-lint", "run"),
    ("tsc vue-tsc eslint prettier jest vitest mocha", ""),
    ("pytest unittest mypy pyright flake8 pylint black isort", ""),
    ("rspec rubocop phpunit phpstan gofmt shellcheck", ""),
];

/// They start the program that follows, and give it all later arguments.
const LAUNCHERS: &[&[&str]] = &[
    &["npx"],
    &["bunx"],
    &["pnpm", "exec"],
    &["uv", "run"],
    &["poetry", "run"],
    &["pipenv", "run"],
    &["bundle", "exec"],
    &["python", "-m"],
    &["python3", "-m"],
];

/// Where a project keeps its own copies of those programs.
const FOLDERS: [&str; 4] = ["node_modules/.bin/", ".venv/bin/", "venv/bin/", "vendor/bin/"];
/// The scripts of a `package.json` that are routine, also with an ending such as `:unit`.
const SCRIPTS: &str = "test build lint check typecheck type-check format tsc";

/// How many of the first words say all that matters of what the command does.
pub(super) fn routine_words(words: &[Word]) -> Option<usize> {
    let mut names: Vec<&str> = words.iter().map(|word| &*word.raw).collect();
    let first = names.first_mut()?;
    let local = first.strip_prefix("./").unwrap_or(first);
    *first = FOLDERS.iter().find_map(|folder| local.strip_prefix(folder)).unwrap_or(first);
    let mut rest = &names[..];
    while let Some(after) = LAUNCHERS.iter().find_map(|launcher| rest.strip_prefix(*launcher)) {
        rest = after;
    }
    let own = match rest {
        ["cargo", "nextest", "run", ..] => 3,
        ["npm" | "pnpm" | "yarn" | "bun", "run", script, ..] if is_routine_script(script) => 3,
        ["pnpm" | "yarn", script, ..] if is_routine_script(script) => 2,
        [program, arguments @ ..] => {
            match ROUTINE_PROGRAMS.iter().find(|(of, _)| list_has(of, program))?.1 {
                "" => 1,
                subcommands => list_has(subcommands, arguments.first()?).then_some(2)?,
            }
        }
        [] => return None,
    };
    Some(names.len() - rest.len() + own)
}

fn is_routine_script(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || "-_:".contains(c))
        && name.split(':').next().is_some_and(|start| list_has(SCRIPTS, start))
        && !name.ends_with(':')
}
