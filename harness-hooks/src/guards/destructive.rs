//! Recognises commands that destroy what cannot be made again.

use std::env;
use std::path::Path;

use super::call::{Call, CommandStep, has_wildcard};
use super::settings::{Pattern, Setting};
use crate::shell::options::Arguments;
use crate::shell::{Word, WordKind, join};
use crate::text::{list_has, one_line};
use crate::wildcard::{self, ANY};

const DISKS: &[&str] =
    &["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "rdisk", "mapper/", "md", "dm-"];
const SQL_CLIENTS: &str = "psql mysql mariadb sqlite3 sqlcmd duckdb clickhouse-client";
const TEMPORARY_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/private/tmp", "/private/var/folders"];

/// Programs, words that must all be among the arguments, and the harm.
const HARMFUL_COMMANDS: &[(&str, &str, &str)] = &[
    ("mke2fs wipefs blkdiscard mkswap", "", "erases a disk"),
    ("shutdown reboot halt poweroff", "", "stops the machine"),
    ("systemctl", "reboot", "stops the machine"),
    ("systemctl", "poweroff", "stops the machine"),
    ("crontab", "-r", "removes every scheduled job"),
    ("dropdb", "", "deletes a database"),
    ("redis-cli valkey-cli", "flushall", "deletes a database"),
    ("redis-cli valkey-cli", "flushdb", "deletes a database"),
    ("terraform tofu pulumi", "destroy", "deletes infrastructure"),
    ("terraform tofu", "apply -destroy", "deletes infrastructure"),
    ("kubectl", "delete namespace", "deletes infrastructure"),
    ("kubectl", "delete ns", "deletes infrastructure"),
    ("kubectl", "delete --all", "deletes infrastructure"),
    ("docker podman", "volume prune", "deletes stored data"),
    ("docker podman", "system prune --volumes", "deletes stored data"),
    ("aws", "s3 rb", "deletes stored data"),
    ("aws", "s3 rm --recursive", "deletes stored data"),
    ("gh", "repo delete", "deletes a repository"),
];

pub(super) async fn denial(setting: &Setting, call: &Call<'_>) -> Option<String> {
    for (index, step) in call.steps.iter().enumerate() {
        let arguments = step.command.arguments().iter().map(|word| &*word.text);
        let spelled = join([step.program()].into_iter().chain(arguments));
        let among =
            |patterns: &[Pattern]| patterns.iter().any(|pattern| matches(pattern, &spelled));
        let harm = match () {
            () if among(&setting.exclude) => None,
            () if among(&setting.include) => Some("is listed as destructive"),
            () if overwrites_disk(call, index) => Some("overwrites a disk"),
            () => harm(call, step).await,
        };
        if let Some(harm) = harm {
            return Some(format!(
                "`{}` {harm} (guard destructiveCommands). Use a narrower command, or leave it to \
                 the user",
                one_line(&step.command.written()),
            ));
        }
    }
    None
}

/// As in rules, a final ` *` also matches nothing.
fn matches(pattern: &Pattern, command: &str) -> bool {
    wildcard::matches(&wildcard::from_stars(&pattern.text), command)
        || pattern.text.strip_suffix(" *") == Some(command)
}

fn overwrites_disk(call: &Call<'_>, step: usize) -> bool {
    let writes = call.accesses.iter().filter(|access| access.writes && access.step == Some(step));
    let mut devices = writes.filter_map(|access| access.path.to_str()?.strip_prefix("/dev/"));
    devices.any(|device| DISKS.iter().any(|disk| device.starts_with(disk)))
}

async fn harm(call: &Call<'_>, step: &CommandStep) -> Option<&'static str> {
    let (program, arguments) = (step.program(), step.command.arguments());
    let has = |wanted: &str| arguments.iter().any(|word| word.text.eq_ignore_ascii_case(wanted));
    if has("--help") || has("--dry-run") || has("--dryrun") {
        return None;
    }
    if let Some((subcommand, rest)) = step.git() {
        return git_harm(subcommand, rest);
    }
    let options = Arguments::parse(arguments, "");
    match program {
        "rm" if options.has("r R recursive") => {
            recursion_harm(call, step, &options.operands, true).await
        }
        "chmod" | "chown" | "chgrp" if options.has("R recursive") => {
            recursion_harm(call, step, options.operands.get(1..)?, false).await
        }
        "find" if has("-delete") || (has("-exec") && has("rm")) => {
            let is_start = |word: &&Word| !word.text.starts_with(['-', '(', '!']);
            let here = Word::new(".");
            let mut starts: Vec<_> = arguments.iter().take_while(is_start).collect();
            starts.extend(starts.is_empty().then_some(&here));
            let tests = "-name -iname -path -ipath -regex -iregex -empty -newer -mtime -mmin -size";
            recursion_harm(call, step, &starts, !tests.split(' ').any(has)).await
        }
        "kill" if arguments.len() > 1 && arguments.last()?.text == "-1" => {
            Some("ends every process")
        }
        _ if program.starts_with("mkfs") => {
            arguments.iter().any(|word| word.text.starts_with("/dev/")).then_some("erases a disk")
        }
        _ if list_has(SQL_CLIENTS, program) => {
            // The statement may be piped in.
            let printers =
                call.steps.iter().filter(|other| list_has("echo printf cat", other.program()));
            let commands = printers.chain([step]).map(|step| &step.command);
            let mut texts =
                commands.flat_map(|command| command.arguments().iter().chain(&command.input));
            (!has(":memory:") && texts.any(|word| drops_data(&word.text)))
                .then_some("deletes a table or a database")
        }
        _ => HARMFUL_COMMANDS
            .iter()
            .find(|(programs, words, _)| {
                list_has(programs, program) && words.split_whitespace().all(has)
            })
            .map(|(_, _, harm)| *harm),
    }
}

fn git_harm(subcommand: &str, arguments: &[Word]) -> Option<&'static str> {
    let options = Arguments::parse(arguments, "b:B:e:o:s:");
    let first = options.operands.first().map(|word| &*word.text);
    let everything = options
        .operands
        .iter()
        .any(|word| list_has(". ./ :/ * \0", &word.text) && word.kind != WordKind::Unknown);
    let forced = options.has("f force");
    let discards = match subcommand {
        "reset" => options.has("hard"),
        "clean" => forced && !options.has("n X"),
        "checkout" => forced || (everything && !options.has("p patch ours theirs")),
        "switch" => forced || options.has("discard-changes"),
        "restore" => everything && (options.has("W worktree") || !options.has("S staged")),
        "stash" => first == Some("clear"),
        _ => false,
    };
    let rewrites = match subcommand {
        "push" => {
            let by_name = options.operands.iter().any(|word| word.text.starts_with(['+', ':']));
            (forced || by_name || options.has("d delete mirror")) && !options.has("n")
        }
        "branch" => options.has("D") || (forced && options.has("d delete")),
        "reflog" => first == Some("expire"),
        other => list_has("filter-branch filter-repo", other),
    };
    discards.then_some("discards uncommitted work").or(rewrites.then_some("can lose commits"))
}

fn drops_data(sql: &str) -> bool {
    sql.to_ascii_lowercase().split(';').any(|statement| {
        let words: Vec<_> = statement.split_whitespace().take(4).collect();
        matches!(
            words[..],
            ["drop", "table" | "database" | "schema", ..]
                | ["truncate", _, ..]
                | ["delete", "from", _]
        )
    })
}

/// What is wrong with going through all of `targets`. Unless the command `empties` them, anywhere
/// in the workspace is fine.
async fn recursion_harm(
    call: &Call<'_>,
    step: &CommandStep,
    targets: &[&Word],
    empties: bool,
) -> Option<&'static str> {
    for target in targets {
        for path in step.paths(target) {
            let is_unknown = path.starts_with(format!("/{ANY}"));
            if is_unknown && !target.text.starts_with('/') {
                // With the variable unset, `"$dir"/*` is `/*`.
                let from_root =
                    target.text.strip_prefix(ANY).is_some_and(|rest| list_has("/ /\0", rest));
                if from_root && target.raw.contains('$') && !target.raw.contains(":?") {
                    return Some("would start at / if its variable were empty");
                }
                continue;
            }
            if let Some(harm) =
                recursion_harm_at(call, &path, target.text.ends_with('/'), empties).await
            {
                return Some(harm);
            }
        }
    }
    None
}

async fn recursion_harm_at(
    call: &Call<'_>,
    path: &Path,
    through_link: bool,
    empties: bool,
) -> Option<&'static str> {
    let folder = path.ancestors().find(|folder| !has_wildcard(folder))?;
    let glob = path.strip_prefix(folder).ok()?.to_string_lossy();
    // Removing a link leaves what it leads to.
    let place = match (folder.parent(), folder.file_name()) {
        (Some(parent), Some(name)) if glob.is_empty() && !through_link => {
            call.resolve(parent).await.join(name)
        }
        _ => call.resolve(folder).await,
    };
    let is_whole = glob.trim_start_matches('.').chars().all(|c| c == ANY);
    if call.is_inside(&place) {
        let is_vital = place == call.root || place == call.root.join(".git");
        return (empties && is_whole && is_vital).then_some("wipes the workspace or its history");
    }
    let home = env::home_dir().filter(|home| place.starts_with(home));
    let is_scratch =
        TEMPORARY_FOLDERS.iter().map(Into::into).chain([env::temp_dir()]).any(|temporary| {
            // Either of the two folders can be inside the other.
            let is_home = home.as_ref().is_some_and(|home| !temporary.starts_with(home));
            place.starts_with(&temporary) && !(is_home || (is_whole && place == temporary))
        });
    let holds_workspace = is_whole && call.root.starts_with(&place);
    (holds_workspace || !is_scratch).then_some("goes through a whole folder outside the workspace")
}
