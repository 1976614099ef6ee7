//! What the SDK needs to put hooks together from all of a project's files.

use std::path::PathBuf;
use std::sync::Arc;

use harness_core::Model;

use super::action::Action;
use super::event::Event;
pub use super::handler::Owner;
use super::{CommandHooks, HookSettings};
use crate::Source;

/// Says that the file belongs to a folder `levels` above the workspace, which is its anchor.
pub fn above_workspace(source: Source, levels: usize) -> Source {
    Source { levels_up: levels, ..source }
}

/// Sets the folder that a plugin's hooks get as `CLAUDE_PLUGIN_DATA`.
pub fn with_plugin_data(source: Source, folder: Option<PathBuf>) -> Source {
    Source { plugin_data: folder, ..source }
}

/// Reads the `hooks` in the front matter of `owner`.
pub fn hooks_of(
    owner: Owner,
    hooks: &serde_json::Value,
    source: &Source,
) -> Result<HookSettings, crate::ConfigError> {
    HookSettings::read(hooks, source, Some(owner))
}

/// Whether it has a hook that release 0.5.0 left out, and so asked nobody to trust.
pub fn has_newer_kinds(settings: &HookSettings) -> bool {
    (settings.handlers.iter()).any(|hook| {
        hook.event == Event::PostCompact || !matches!(hook.action, Action::Command { .. })
    })
}

/// The scripts by release 0.5.0's wider rule, which takes any argument with a script's extension.
pub fn possible_scripts(hooks: &CommandHooks) -> Vec<PathBuf> {
    let mut all: Vec<_> =
        hooks.handlers.iter().flat_map(|it| it.scripts.possible.clone()).collect();
    all.sort();
    all.dedup();
    all
}

/// The models that its `prompt` hooks name.
pub fn models_named(settings: &HookSettings) -> impl Iterator<Item = &str> {
    settings.handlers.iter().filter_map(|handler| match &handler.action {
        Action::Prompt(prompt_hook) => prompt_hook.model.as_deref(),
        _ => None,
    })
}

/// Says which model each of those names means. `None` is the run's own.
pub fn with_models(
    hooks: CommandHooks,
    models: impl IntoIterator<Item = (String, Option<Arc<dyn Model>>)>,
) -> CommandHooks {
    CommandHooks { models: models.into_iter().collect(), ..hooks }
}

/// Keeps what hooks write to `CLAUDE_ENV_FILE` in `<folder>/<session id>`, for a later resume.
pub fn with_env_folder(hooks: CommandHooks, folder: PathBuf) -> CommandHooks {
    CommandHooks { env_folder: Some(folder), ..hooks }
}

/// Limits `http` hooks to these URLs, in which `*` is a wildcard, and to these variables.
pub fn limit_posts(
    hooks: CommandHooks,
    urls: Option<Vec<String>>,
    variables: Option<Vec<String>>,
) -> CommandHooks {
    CommandHooks { allowed_urls: urls, allowed_variables: variables, ..hooks }
}
