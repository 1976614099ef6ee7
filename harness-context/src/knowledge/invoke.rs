//! Starts a skill: fills in its arguments, runs its inline shell and attaches its files.

use std::collections::{BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::Path;

use harness_core::__private::STARTED_SKILLS;
use harness_core::workspace::FileKind;
use harness_core::{RunContext, ToolOutput};
use serde_json::json;

use super::Skill;
use super::arguments::{Arguments, FillError};
use super::inline_shell::{Part, parts};
use super::markdown::{Mention, mentions};

const IN_USE: &str = "knowledge/in_use";
const MAX_ATTACHMENTS: usize = 20;

pub(super) fn names_in_use(run: &RunContext) -> Vec<String> {
    run.session().state(IN_USE).unwrap_or_default()
}

pub(super) fn set_in_use(run: &RunContext, names: &[String]) {
    // A list of strings always has a JSON form.
    let _ = run.session().set_state(IN_USE, &Some(names).filter(|names| !names.is_empty()));
}

/// The skill as the model should read it, or why it cannot start.
pub(super) async fn start(
    skill: &Skill,
    arguments: &str,
    run: &RunContext,
) -> Result<ToolOutput, String> {
    // It is in use from here on, so that what it pre-approves covers its own inline shell.
    let before = names_in_use(run);
    let others = before.iter().filter(|name| *name != skill.name()).cloned();
    set_in_use(run, &others.chain([skill.name().into()]).collect::<Vec<_>>());
    let text = expand(skill, arguments, run).await.inspect_err(|_| set_in_use(run, &before))?;
    let mut started: BTreeSet<String> = run.session().state(STARTED_SKILLS).unwrap_or_default();
    started.insert(skill.name().into());
    let _ = run.session().set_state(STARTED_SKILLS, &started);
    Ok(text)
}

enum Step {
    Text(String),
    Run(String),
}

fn steps(skill: &Skill, raw: &str, run: &RunContext) -> Result<Vec<Step>, String> {
    let mut variables = vec![("SESSION_ID", run.session().id().to_string())];
    variables
        .extend(run.workspace().map(|space| ("PROJECT_DIR", space.root().display().to_string())));
    let arguments = Arguments::new(skill, raw.trim(), variables);
    let mut steps = Vec::new();
    for part in parts(skill.body()) {
        let (step, written) = match part {
            Part::Text(text) => (arguments.fill_text(text).map(Step::Text), text),
            Part::Shell(line) => (arguments.fill_command(line).map(Step::Run), line),
        };
        let name = skill.name();
        steps.push(step.map_err(|why| match why {
            FillError::TooLarge => format!(
                "{name} did not start, as its arguments are too long or have too many places; put them in a file"
            ),
            FillError::Unquotable => format!(
                "{name} did not start, as these arguments cannot be quoted where `{written}` has them; give plain words"
            ),
        })?);
    }
    steps.extend(arguments.unused().map(|raw| Step::Text(format!("\n\nARGUMENTS: {raw}"))));
    Ok(steps)
}

async fn expand(skill: &Skill, arguments: &str, run: &RunContext) -> Result<ToolOutput, String> {
    let folder =
        skill.folder().map(|folder| format!("This skill's files are in {}\n\n", folder.display()));
    // What a command prints names no attachment.
    let (mut text, mut written) = (folder.unwrap_or_default(), String::new());
    for step in steps(skill, arguments, run)? {
        match step {
            Step::Text(words) => {
                text.push_str(&words);
                written.push_str(&words);
            }
            Step::Run(line) if skill.is_untrusted => {
                text.push_str(&format!("[`{line}` was not run, as the project is not trusted]"));
            }
            Step::Run(line) => match run.call_tool("Bash", json!({"command": line})).await {
                Ok(output) => text.push_str(output.text().trim_end()),
                Err(error) => {
                    return Err(format!(
                        "{} did not start, because of its command `{line}`: {error}",
                        skill.name()
                    ));
                }
            },
        }
    }

    let mut documents = Vec::new();
    let (mut images, mut seen, mut files) = (Vec::new(), HashSet::new(), 0);
    for path in mentions(&written).into_iter().filter(|path| seen.insert(path.clone())) {
        match kind_of(&path, run).await {
            Ok(FileKind::File) => {}
            Ok(FileKind::Directory) if path.ends_with('/') => {
                run.warn(format!("{}: @{path} is not attached: it is a folder", skill.name()));
                continue;
            }
            Err(why) if Mention::of(&path) != Mention::Other => {
                run.warn(format!("{}: @{path} is not attached: {why}", skill.name()));
                continue;
            }
            // Most words after an `@` are people or packages.
            _ => continue,
        }
        match attach(&path, skill, files, run).await {
            Ok(file) => {
                text.push_str(&format!("\n\n<file path={path:?}>\n{}\n</file>", file.text()));
                images.extend_from_slice(file.images());
                documents.extend_from_slice(file.documents());
            }
            Err(why) => {
                run.warn(format!("{}: @{path} is not attached: {why}", skill.name()));
                text.push_str(&format!("\n\n[{path} is not attached: {why}]"));
            }
        }
        files += 1;
    }
    if text.trim().is_empty() {
        return Err(format!("{} has no text", skill.name()));
    }
    let output = images.into_iter().fold(text.into(), ToolOutput::with_image);
    Ok(documents.into_iter().fold(output, ToolOutput::with_document))
}

async fn kind_of(path: &str, run: &RunContext) -> Result<FileKind, String> {
    let workspace = run.workspace().map_err(|error| error.to_string())?;
    match workspace.metadata(Path::new(path)).await {
        Ok(found) => Ok(found.kind),
        Err(error) if error.kind() == ErrorKind::NotFound => Err("it was not found".into()),
        Err(error) => Err(error.to_string()),
    }
}

async fn attach(
    path: &str,
    skill: &Skill,
    earlier: usize,
    run: &RunContext,
) -> Result<ToolOutput, String> {
    if earlier >= MAX_ATTACHMENTS {
        return Err(format!("only {MAX_ATTACHMENTS} files are"));
    }
    let workspace = run.workspace().map_err(|error| error.to_string())?;
    let resolved = workspace.resolve(Path::new(path)).await.map_err(|error| error.to_string())?;
    if skill.is_untrusted && !resolved.starts_with(workspace.root()) {
        return Err("it is outside the project, which is not trusted".into());
    }
    run.call_tool("Read", json!({"file_path": path})).await.map_err(|error| error.to_string())
}
