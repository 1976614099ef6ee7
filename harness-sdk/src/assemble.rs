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

use crate::access::{Policy, Watchers};
use crate::builder::Step;
use crate::chat::{PlanningEnds, Setting};
use crate::constraints::ConstraintsHook;
use crate::doubts::Doubts;
use crate::knowledge::SkillModels;
use crate::prompt::{SECTIONS, Surroundings};
use crate::settings::Settings;
use crate::subagents::{ForSkills, OwnTools, Staff};
use crate::toolbox::Toolbox;
use crate::{Allowances, CodingAgent, Error, Models, Project};

const RESTORE: &str = "RestoreProtected";

/// What is left to put together once every file has been read.
pub(crate) struct Parts {
    builder: LoopBuilder,
    policy: Arc<Policy>,
    toolbox: Toolbox,
    #[cfg(feature = "mcp")]
    servers: crate::mcp::Chosen,
    warnings: Vec<String>,
    knowledge: Knowledge,
    steps: Vec<Step>,
    watchers: Watchers,
    constraints: ConstraintsHook,
    snapshots: Option<Snapshots>,
    protect: Option<Protect>,
    surroundings: Surroundings,
}

impl Parts {
    pub(crate) async fn assemble(mut self) -> Result<Loop, Error> {
        // Their hook comes after the knowledge's, so that a server's prompt cannot start a skill.
        #[cfg(feature = "mcp")]
        self.steps.insert(0, self.servers.start(&mut self.toolbox, &mut self.warnings).await);
        self.warnings.extend(self.toolbox.miscased(|tool| self.policy.hides(tool)));
        let mut builder = self.toolbox.offer(self.builder, |tool| self.policy.hides(tool))?;

        // Each hook sees what those before it did, so the ones that judge or record come last.
        let warnings = Warnings(self.warnings);
        builder = builder.value(warnings.clone()).hook(warnings);
        #[cfg(feature = "pdf")]
        {
            builder = builder.hook(harness_tools::pdf::PdfText::new());
        }
        builder = self.knowledge.attach(builder).hook(self.surroundings).hook(EndedJobs::new());
        builder = self.steps.into_iter().fold(builder, |builder, step| step(builder));
        builder = self.watchers.attach(builder);
        builder = self.snapshots.into_iter().fold(builder, LoopBuilder::hook);
        builder = builder.hook(self.constraints).hook(Doubts);
        Ok(self.protect.into_iter().fold(builder, LoopBuilder::hook).build()?)
    }
}

impl CodingAgent {
    /// This blocks.
    pub(crate) fn read_parts(mut self) -> Result<Parts, Error> {
        let (folder, runs_in) = self.find_folder()?;
        let project =
            self.home.as_ref().map(|home| Project::at(folder.clone(), home)).transpose()?;
        let remembered = project.as_ref().and_then(Project::trusted_fingerprint);
        let mut settings = self.sources.read(&folder, remembered.as_deref())?;
        self.add_workspace_settings(&folder, &mut settings)?;
        let knowledge = self.load_knowledge(&folder, project.as_ref(), &mut settings)?;
        self.model.of_skills = SkillModels::new(&knowledge, &self.model, &mut settings.warnings);
        let sandbox = self.sandbox_for(&folder, &settings, project.as_ref());
        let is_sandboxed = sandbox.is_some();
        #[cfg(feature = "web")]
        let may_fetch = self.fetches && sandbox.as_ref().is_none_or(Sandbox::allows_network);
        let workspace = self.open_workspace(&folder, &settings, sandbox)?;
        self.offer_questions();
        if let Some(project) = project.as_ref().filter(|_| !self.sources.bare) {
            self.access.allow.extend(project.allowed_rules()?);
        }
        let can_ask = self.access.approver.is_some();
        let (policy, watchers) =
            self.access.assemble(&settings, &runs_in, project.as_ref(), is_sandboxed)?;
        let policy = Arc::new(policy);
        #[cfg(feature = "web")]
        crate::web::offer(&mut self.toolbox, &policy, may_fetch);
        let constraints =
            ConstraintsHook::new(self.constraints.among(&settings), settings.files(&folder))?;
        let models = (!self.taping.is_on()).then_some(&self.model);
        let watchers = watchers.with_models(models, &mut settings);
        let (mut subagents, own_tools) = (Vec::new(), OwnTools::default());

        if self.toolbox.wants("Agent") {
            let warnings = &mut settings.warnings;
            let tools = self.toolbox.names().chain(["Agent", "Skill", "Memory"]);
            let tools = tools.map(String::from).collect();
            let staff = Staff {
                knowledge: &knowledge,
                policy: &policy,
                project: project.as_ref(),
                own_tools: &own_tools,
                models,
                tools,
                warnings,
            };
            if let Some(tool) = staff.tool(self.subagents) {
                subagents = subagents_of(&tool)
                    .iter()
                    .filter(|_| !policy.hides("Agent"))
                    .cloned()
                    .collect();
                self.toolbox.add_default(AnyTool::new(tool));
            }
        }
        let surroundings = Surroundings {
            protected: self.protected,
            protected_existing: self.protected_existing,
            standing: settings.all().flat_map(|layer| layer.protect_existing.clone()).collect(),
        };
        let protect = protection(&surroundings)?;
        if self.toolbox.wants(RESTORE) && !policy.hides(RESTORE) {
            protect.iter().for_each(|protect| self.toolbox.add_default(protect.restore_tool()));
        }
        let models = Models(self.model.clone());
        for name in &self.second_opinions {
            let check = crate::second_opinion(models.named(name)?);
            self.steps.push(Box::new(|builder| builder.verify(check)));
        }
        let for_chat = self.is_interactive.then(|| {
            let (has_undo, has_tape) = (self.undo, self.taping.is_on());
            Setting { policy: policy.clone(), project: project.clone(), has_undo, has_tape }
                .equip(&mut self.toolbox, can_ask)
        });
        let (model, unplayed) = self.taping.model(self.model)?;
        let mut builder = Loop::builder(model, policy.clone())
            .value(models)
            .value(Forks(Box::new(ForSkills(subagents))))
            .value(Allowances { policy: policy.clone(), project: project.clone() })
            .workspace(workspace)
            .compactor(Tiers::default());
        builder = unplayed.into_iter().fold(builder, LoopBuilder::hook);
        builder = builder.hook(PlanningEnds(policy.clone()));
        builder = for_chat.into_iter().fold(builder, |builder, step| step(builder));
        builder =
            SECTIONS.into_iter().fold(builder, |builder, (name, text)| builder.section(name, text));
        let snapshots = || project.as_ref().map(Project::snapshots).ok_or(Error::NoHome);
        Ok(Parts {
            builder: project.iter().map(Project::store).fold(builder, LoopBuilder::store),
            snapshots: self.undo.then(snapshots).transpose()?,
            protect,
            surroundings,
            #[cfg(feature = "mcp")]
            servers: self.servers.choose(
                &mut settings,
                &runs_in,
                project.as_ref(),
                &policy,
                own_tools,
            )?,
            toolbox: self.toolbox,
            warnings: settings.warnings,
            steps: self.steps,
            policy,
            knowledge,
            watchers,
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
fn protection(globs: &Surroundings) -> Result<Option<Protect>, Error> {
    let Surroundings { protected: all, protected_existing: existing, standing } = globs;
    // Without a check, a task may well be to change a test, and no pass is there to be faked.
    let limit = only_with_checks;
    let parts = [
        (!all.is_empty()).then(|| Protect::new(all)).transpose()?,
        (!existing.is_empty()).then(|| Protect::existing(existing)).transpose()?,
        (!standing.is_empty()).then(|| Protect::existing(standing).map(limit)).transpose()?,
    ];
    Ok(parts.into_iter().flatten().reduce(Protect::and))
}

/// Gives what reading the settings found to whoever reads a session's first run.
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
