//! Puts the other crates' parts together as the builder and the settings say.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_context::__private::Forks;
use harness_context::Tiers;
use harness_context::knowledge::Knowledge;
use harness_core::hook::{HookResult, SessionStart};
use harness_core::workspace::Workspace;
use harness_core::{AnyTool, Hook, Loop, LoopBuilder, async_trait};
use harness_tools::__private::{only_with_checks, subagents_of};
use harness_tools::{EndedJobs, LocalWorkspace, Protect, Sandbox, Snapshots};

use crate::access::{CallGuards, Policy};
use crate::builder::BuildStep;
use crate::chat::{ChatSetup, PlanEndNotice};
use crate::constraints::ConstraintsHook;
use crate::doubts::DoubtsHook;
use crate::knowledge::SkillModels;
use crate::project_config::ProjectConfig;
use crate::prompt::{ContextNoteHook, SECTIONS};
use crate::settings::Settings;
use crate::subagents::{SkillSubagents, SubagentFactory, SubagentServerTools};
use crate::toolbox::Toolbox;
use crate::{Allowances, CodingAgent, Error, Models, Project};

const RESTORE: &str = "RestoreProtected";

/// What is left to put together once every file has been read.
pub(crate) struct Parts {
    builder: LoopBuilder,
    policy: Arc<Policy>,
    toolbox: Toolbox,
    #[cfg(feature = "mcp")]
    servers: crate::mcp::selection::SelectedServers,
    warnings: Vec<String>,
    knowledge: Knowledge,
    steps: Vec<BuildStep>,
    call_guards: CallGuards,
    constraints: ConstraintsHook,
    snapshots: Option<Snapshots>,
    protect: Option<Protect>,
    context_note: ContextNoteHook,
}

impl Parts {
    pub(crate) async fn assemble(mut self) -> Result<Loop, Error> {
        // Their hook comes after the knowledge's, so that a server's prompt cannot start a skill.
        #[cfg(feature = "mcp")]
        if let Some(servers) = self.servers.start(&mut self.toolbox, &mut self.warnings).await {
            self.steps.insert(0, Box::new(|builder| builder.value(servers.clone()).hook(servers)));
        }
        self.warnings.extend(self.toolbox.miscased(|tool| self.policy.hides(tool)));
        let mut builder = self.toolbox.offer(self.builder, |tool| self.policy.hides(tool))?;

        // Each hook sees what those before it did, so the ones that judge or record come last.
        let warnings = Warnings(self.warnings);
        builder = builder.value(warnings.clone()).hook(warnings);
        #[cfg(feature = "pdf")]
        {
            builder = builder.hook(harness_tools::pdf::PdfText::new());
        }
        builder = self.knowledge.attach(builder).hook(self.context_note).hook(EndedJobs::new());
        builder = self.steps.into_iter().fold(builder, |builder, step| step(builder));
        builder = self.call_guards.attach(builder);
        builder = self.snapshots.into_iter().fold(builder, LoopBuilder::hook);
        builder = builder.hook(self.constraints).hook(DoubtsHook);
        Ok(self.protect.into_iter().fold(builder, LoopBuilder::hook).build()?)
    }
}

impl CodingAgent {
    /// Reads the project's files, and makes every part but the MCP servers. This blocks.
    pub(crate) fn read_parts(mut self) -> Result<Parts, Error> {
        let ProjectConfig { folder, runs_in, project, mut settings, knowledge } =
            self.read_project()?;
        self.model.of_skills = SkillModels::new(&knowledge, &self.model, &mut settings.warnings);
        let sandbox = self.sandbox_for(&folder, &settings, project.as_ref());
        let is_sandboxed = sandbox.is_some();
        #[cfg(feature = "web")]
        let may_fetch =
            self.web_fetch_enabled && sandbox.as_ref().is_none_or(Sandbox::allows_network);
        let workspace = self.open_workspace(&folder, &settings, sandbox)?;
        self.offer_questions();
        if let Some(project) = project.as_ref().filter(|_| !self.sources.bare) {
            self.access.allow.extend(project.allowed_rules()?);
        }
        let can_ask = self.access.approver.is_some();
        let (policy, call_guards) =
            self.access.assemble(&settings, &runs_in, project.as_ref(), is_sandboxed)?;
        let policy = Arc::new(policy);
        #[cfg(feature = "web")]
        crate::web::offer(&mut self.toolbox, &policy, may_fetch);
        let constraints = ConstraintsHook::new(
            self.constraints.over_settings(&settings),
            settings.files(&folder),
        )?;
        let models = (!self.tape_options.is_on()).then_some(&self.model);
        let call_guards = call_guards.with_models(models, &mut settings);
        let (mut subagents, subagent_tools) = (Vec::new(), SubagentServerTools::default());

        if self.toolbox.wants("Agent") {
            let warnings = &mut settings.warnings;
            let tools = self.toolbox.names().chain(["Agent", "Skill", "Memory"]);
            let tools = tools.map(String::from).collect();
            let factory = SubagentFactory {
                knowledge: &knowledge,
                policy: &policy,
                project: project.as_ref(),
                subagent_tools: &subagent_tools,
                models,
                tools,
                warnings,
            };
            if let Some(tool) = factory.tool(self.subagents) {
                subagents = subagents_of(&tool)
                    .iter()
                    .filter(|_| !policy.hides("Agent"))
                    .cloned()
                    .collect();
                self.toolbox.add_default(AnyTool::new(tool));
            }
        }
        let context_note = ContextNoteHook {
            protected: self.protected,
            protected_existing: self.protected_existing,
            protected_by_settings: settings
                .all()
                .flat_map(|layer| layer.protect_existing.clone())
                .collect(),
        };
        let protect = protection(&context_note)?;
        if self.toolbox.wants(RESTORE) && !policy.hides(RESTORE) {
            protect.iter().for_each(|protect| self.toolbox.add_default(protect.restore_tool()));
        }
        let models = Models(self.model.clone());
        for name in &self.second_opinions {
            let check = crate::second_opinion(models.named(name)?);
            self.steps.push(Box::new(|builder| builder.verify(check)));
        }
        let for_chat = self.is_interactive.then(|| {
            let (has_undo, has_tape) = (self.undo, self.tape_options.is_on());
            ChatSetup { policy: policy.clone(), project: project.clone(), has_undo, has_tape }
                .install(&mut self.toolbox, can_ask)
        });
        let (model, unplayed) = self.tape_options.model(self.model)?;
        let mut builder = Loop::builder(model, policy.clone())
            .value(models)
            .value(Forks(Box::new(SkillSubagents(subagents))))
            .value(Allowances { policy: policy.clone(), project: project.clone() })
            .workspace(workspace)
            .compactor(Tiers::default());
        builder = unplayed.into_iter().fold(builder, LoopBuilder::hook);
        builder = builder.hook(PlanEndNotice(policy.clone()));
        builder = for_chat.into_iter().fold(builder, |builder, step| step(builder));
        builder =
            SECTIONS.into_iter().fold(builder, |builder, (name, text)| builder.section(name, text));
        let snapshots = || project.as_ref().map(Project::snapshots).ok_or(Error::NoHome);
        Ok(Parts {
            builder: project.iter().map(Project::store).fold(builder, LoopBuilder::store),
            snapshots: self.undo.then(snapshots).transpose()?,
            protect,
            context_note,
            #[cfg(feature = "mcp")]
            servers: self.servers.choose(
                &mut settings,
                &runs_in,
                project.as_ref(),
                &policy,
                subagent_tools,
            )?,
            toolbox: self.toolbox,
            warnings: settings.warnings,
            steps: self.steps,
            policy,
            knowledge,
            call_guards,
            constraints,
        })
    }

    fn sandbox_for(
        &mut self,
        folder: &Path,
        settings: &Settings,
        project: Option<&Project>,
    ) -> Option<Sandbox> {
        let from_settings = || settings.all().any(|layer| layer.sandbox.enabled).then(Sandbox::new);
        let mut sandbox = self.sandbox.take().or_else(from_settings)?;
        for layer in settings.all().map(|layer| &layer.sandbox) {
            sandbox = layer.hide.iter().fold(sandbox, Sandbox::hide);
            sandbox = layer.allow_read.iter().fold(sandbox, Sandbox::allow_read);
            sandbox = layer.allow_write.iter().fold(sandbox, Sandbox::allow_write);
            if layer.allow_network {
                sandbox = sandbox.allow_network();
            }
        }
        // Landlock cannot hide a part of a folder that it grants, and the rules guard such a one.
        let folders: Vec<_> = self
            .extra_folders
            .iter()
            .map(|extra| folder.join(extra))
            .chain([folder.into()])
            .filter_map(|folder| folder.canonicalize().ok())
            .collect();
        let is_outside = |state: &PathBuf| !folders.iter().any(|folder| state.starts_with(folder));
        Some(
            project
                .into_iter()
                .flat_map(Project::all_states)
                .filter(is_outside)
                .fold(sandbox, Sandbox::hide),
        )
    }

    fn open_workspace(
        &self,
        folder: &Path,
        settings: &Settings,
        sandbox: Option<Sandbox>,
    ) -> Result<Arc<dyn Workspace>, Error> {
        if let Some(own) = &self.workspace {
            return if sandbox.is_some() { Err(Error::SandboxElsewhere) } else { Ok(own.clone()) };
        }
        let mut local = LocalWorkspace::new(folder).map_err(Error::folder(folder))?;
        local = settings.env().fold(local, |local, (name, value)| local.with_env(name, value));
        local = self.hide_secrets(local, settings);
        for extra in &self.extra_folders {
            local = local.add_dir(extra).map_err(Error::folder(extra))?;
        }
        Ok(Arc::new(sandbox.into_iter().try_fold(local, LocalWorkspace::with_sandbox)?))
    }
}

/// All that the builder and the settings protect, if anything.
fn protection(globs: &ContextNoteHook) -> Result<Option<Protect>, Error> {
    let ContextNoteHook { protected: all, protected_existing: existing, protected_by_settings } =
        globs;
    // Without a check, a task may well be to change a test, and no pass is there to be faked.
    let parts = [
        (!all.is_empty()).then(|| Protect::new(all)).transpose()?,
        (!existing.is_empty()).then(|| Protect::existing(existing)).transpose()?,
        (!protected_by_settings.is_empty())
            .then(|| Protect::existing(protected_by_settings).map(only_with_checks))
            .transpose()?,
    ];
    Ok(parts.into_iter().flatten().reduce(Protect::and))
}

/// Repeats the warnings from building the agent at the start of each session.
#[derive(Clone)]
pub(crate) struct Warnings(pub(crate) Vec<String>);

#[async_trait]
impl Hook for Warnings {
    async fn session_start(&self, session: &mut SessionStart) -> HookResult {
        if session.subagent().is_none() {
            self.0.iter().for_each(|warning| session.warn(warning));
        }
        Ok(())
    }
}
