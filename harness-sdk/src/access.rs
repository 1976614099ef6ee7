//! What the agent may do: the builder's choices and the settings, made into a policy and hooks.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use harness_core::__private::Internal;
use harness_core::permission::{Approval, Approver, Decision, PathRequest, PermissionRequest};
use harness_core::{LoopBuilder, Mode, PermissionPolicy, async_trait};
use harness_hooks::__private::{
    hook_commands, limit_posts, models_named, with_env_folder, with_models,
};
use harness_hooks::{CommandHooks, Guards, Rules};

use crate::model::ModelChoice;
use crate::settings::{Layer, Settings};
use crate::{Error, Project};

/// What the builder was told about permissions.
#[derive(Default)]
pub(crate) struct Access {
    pub(crate) mode: Option<Mode>,
    pub(crate) policy: Option<Arc<dyn PermissionPolicy>>,
    pub(crate) approver: Option<Arc<dyn Approver>>,
    pub(crate) allow: Vec<String>,
    pub(crate) ask: Vec<String>,
    pub(crate) deny: Vec<String>,
    pub(crate) guards: Guards,
}

/// The rules, and the caller's own policy, of which the stricter decides.
pub(crate) struct Policy {
    pub(crate) rules: Rules,
    /// Whether the caller named the mode, which then outranks one that a session was left in.
    pub(crate) is_mode_given: bool,
    custom: Option<Arc<dyn PermissionPolicy>>,
    pub(crate) guards: Guards,
}

/// The hooks that guard calls, and who answers for the calls that ask.
pub(crate) struct CallGuards {
    commands: Option<CommandHooks>,
    guards: Guards,
    approver: Option<Arc<dyn Approver>>,
    hooks_can_approve: bool,
}

impl Access {
    pub(crate) fn assemble(
        self,
        settings: &Settings,
        folder: &Path,
        project: Option<&Project>,
        is_sandboxed: bool,
    ) -> Result<(Policy, CallGuards), Error> {
        let mode = self.mode(settings)?;
        let active = active_hook_layers(settings);
        let events: Vec<_> =
            active.iter().flat_map(|layer| &layer.hooks).flat_map(hook_commands).collect();
        let mut commands = command_hooks(settings, &active, folder).mode(mode);
        if let Some(project) = project {
            commands = commands.transcripts(project.sessions_folder());
            commands = with_env_folder(commands, project.hook_env_folder());
        }
        if is_sandboxed {
            commands = commands.pin_scripts();
        }

        // The caller's policy stands in for the mode, so the rules keep only their denials and asks.
        let mut rules =
            Rules::new(if self.policy.is_some() { Mode::BypassPermissions } else { mode });
        rules = settings.all().map(|layer| layer.permissions.clone()).fold(rules, Rules::with);
        rules = self.allow.iter().try_fold(rules, |rules, rule| rules.allow(rule))?;
        rules = self.ask.iter().try_fold(rules, |rules, rule| rules.ask(rule))?;
        rules = self.deny.iter().try_fold(rules, |rules, rule| rules.deny(rule))?;
        rules = commands
            .scripts()
            .into_iter()
            .chain(settings.server_files.iter().flat_map(|file| file.scripts(folder)))
            .chain(project.into_iter().flat_map(Project::all_states))
            .fold(rules, Rules::protect);

        let of = |layer: &Layer| layer.guards.clone();
        let layers = settings
            .layers
            .iter()
            .map(of)
            .chain([self.guards])
            .chain(settings.managed.iter().map(of));
        let guards = layers.fold(Guards::new(), Guards::merge);
        let call_guards = CallGuards {
            hooks_can_approve: events.iter().any(|(event, _)| event == "PermissionRequest"),
            commands: (!events.is_empty()).then_some(commands),
            guards: guards.clone(),
            approver: self.approver,
        };
        Ok((
            Policy { rules, is_mode_given: self.mode.is_some(), custom: self.policy, guards },
            call_guards,
        ))
    }

    fn mode(&self, settings: &Settings) -> Result<Mode, Error> {
        let from_settings =
            || settings.all().rev().find_map(|layer| layer.permissions.default_mode());
        let mode = self.mode.or_else(from_settings).unwrap_or_default();
        match settings.all().find(|layer| layer.permissions.forbids_bypass()) {
            Some(layer) if mode == Mode::BypassPermissions => {
                Err(Error::settings(&layer.file, "forbids bypassPermissions; choose another mode"))
            }
            _ => Ok(mode),
        }
    }
}

/// Only a managed file can switch off a managed file's hooks.
fn active_hook_layers(settings: &Settings) -> Vec<&Layer> {
    let disables = |layers: &[Layer]| layers.iter().rev().find_map(|layer| layer.disables_hooks);
    match (disables(&settings.managed), disables(&settings.layers)) {
        (Some(true), _) => Vec::new(),
        (None, Some(true)) => settings.managed.iter().collect(),
        _ => settings.all().collect(),
    }
}

fn command_hooks(settings: &Settings, active: &[&Layer], folder: &Path) -> CommandHooks {
    let hooks = active
        .iter()
        .filter_map(|layer| layer.hooks.clone())
        .fold(CommandHooks::new(folder).runner(settings.runner()), CommandHooks::with);
    // The lists add up, unless a managed file has one.
    let listed = |list: fn(&Layer) -> Option<Vec<String>>| {
        let of = |layers: &[Layer]| layers.iter().filter_map(list).reduce(|a, b| [a, b].concat());
        of(&settings.managed).or_else(|| of(&settings.layers))
    };
    let hooks = limit_posts(
        hooks,
        listed(|it| it.hook_urls.clone()),
        listed(|it| it.hook_variables.clone()),
    );
    if settings.all().rev().find_map(|layer| layer.fails_open) == Some(true) {
        hooks.fail_open()
    } else {
        hooks
    }
}

impl CallGuards {
    /// Finds the models that `prompt` hooks name. Without `choice`, the run's own answers them all.
    pub(crate) fn with_models(
        mut self,
        choice: Option<&ModelChoice>,
        settings: &mut Settings,
    ) -> Self {
        let named = settings.all().flat_map(|layer| &layer.hooks).flat_map(models_named);
        let mut models = Vec::new();
        for name in named.map(str::to_owned).collect::<BTreeSet<_>>() {
            let model =
                choice.map_or(Ok(None), |choice| choice.resolve(&name)).unwrap_or_else(|error| {
                    settings
                        .warnings
                        .push(format!("hooks will ask the agent's model, not {name}: {error}"));
                    None
                });
            models.push((name, model));
        }
        self.commands = self.commands.map(|commands| with_models(commands, models));
        self
    }

    pub(crate) fn attach(self, mut builder: LoopBuilder) -> LoopBuilder {
        let has_approver = self.approver.is_some();
        let last_approver = async move |call| match self.approver {
            Some(approver) => approver.approve(call).await,
            None => Approval::deny(
                "no PermissionRequest hook approved it, and there is nobody else to ask",
            ),
        };
        builder = match &self.commands {
            Some(commands) if self.hooks_can_approve => {
                builder.approver(commands.approver(last_approver))
            }
            _ if has_approver => builder.approver(last_approver),
            _ => builder,
        };
        // The guards come last, so that they judge the input as other hooks left it.
        self.commands.into_iter().fold(builder, LoopBuilder::hook).hook(self.guards)
    }
}

impl Policy {
    pub(crate) fn hides(&self, tool: &str) -> bool {
        self.rules.hides(tool)
    }

    /// Whether permission modes apply. They do not if the caller gave a policy.
    pub(crate) fn has_modes(&self) -> bool {
        self.custom.is_none()
    }

    pub(crate) fn rules_in(&self, mode: Mode) -> Cow<'_, Rules> {
        match mode == self.rules.mode() {
            true => Cow::Borrowed(&self.rules),
            false => Cow::Owned(self.rules.clone().with_mode(mode)),
        }
    }

    pub(crate) async fn decide_in(&self, mode: Mode, call: &PermissionRequest) -> Decision {
        let rules = self.rules_in(mode);
        let for_skills = crate::knowledge::with_skills_in_use(&rules, call);
        match (for_skills.as_ref().unwrap_or(&rules).decide(call).await, &self.custom) {
            (denial @ Decision::Deny { .. }, _) => denial,
            (decision, Some(custom)) => decision.and(custom.decide(call).await),
            (decision, None) => decision,
        }
    }
}

#[async_trait]
impl PermissionPolicy for Policy {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        self.decide_in(self.mode_of(call.outermost().session()), call).await
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        self.rules.may_read(file)
            && self.guards.may_read(file)
            && self.custom.as_ref().is_none_or(|custom| custom.may_read(file))
    }

    fn __only_reads(&self, line: &str, internal: Internal) -> bool {
        self.rules.__only_reads(line, internal)
    }
}
