//! The project's knowledge: where it is read from, and what a skill in use changes.
//!
//! `harness-context` loads skills, but knows nothing of providers or permission rules. So a skill's
//! model is applied in `skill_model`, and its allowed tools in `skill_rules`. The price is that a
//! loop that is built by hand gets neither.

mod skill_model;
mod skill_rules;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_context::__private::{has_tool, memory_folders, with_plugin_data, without_tool};
use harness_context::knowledge::{Knowledge, Memory};
use harness_core::{Mode, Model};
use harness_hooks::__private::lets_read;
use harness_hooks::Rules;

pub(crate) use skill_model::SkillModels;
pub(crate) use skill_rules::with_skills_in_use;

use crate::settings::Settings;
use crate::{CodingAgent, Error, Project};

#[derive(Default)]
pub(crate) struct KnowledgeOptions {
    given: Knowledge,
    plugins: Vec<PathBuf>,
}

/// What it knows of the project. By default: what is in the project's own folder.
impl CodingAgent {
    /// Adds instructions, rules, skills, subagents or memory, which outrank the files' of the same name.
    pub fn knowledge(mut self, knowledge: Knowledge) -> Self {
        self.knowledge_options.given = self.knowledge_options.given.merge(knowledge);
        self
    }

    /// Loads the plugin in `folder`, which is trusted. A relative path starts from the project's.
    pub fn plugin(mut self, folder: impl Into<PathBuf>) -> Self {
        self.knowledge_options.plugins.push(folder.into());
        self
    }

    /// Says which model a skill or a subagent means by a name, such as `haiku`.
    pub fn model_alias(mut self, name: impl Into<String>, model: impl Model) -> Self {
        self.model.aliases.push((name.into(), Arc::new(model)));
        self
    }

    /// Also adds the plugins' hooks to `settings`, and what was withheld to its warnings.
    pub(crate) fn load_knowledge(
        &mut self,
        folder: &Path,
        project: Option<&Project>,
        settings: &mut Settings,
    ) -> Result<Knowledge, Error> {
        let root = self.workspace.as_ref().map_or(folder, |workspace| workspace.root()).to_owned();
        let rules = self.restrictions(settings)?;
        let mut loader = Knowledge::loader()
            .trust(settings.distrust.is_none())
            .readable(move |path| lets_read(&rules, &root, path));
        let mut memory = None;
        if !self.sources.bare {
            loader = self
                .sources
                .user_home
                .iter()
                .fold(loader.project(folder), |loader, home| loader.user(home));
            memory = project.map(|project| Memory::in_folder(project.memory_folder()));
        }
        if let Some(project) = project {
            loader = with_plugin_data(loader, project.plugin_data_folder());
        }
        for plugin in &self.knowledge_options.plugins {
            loader =
                loader.plugin(folder.join(plugin).canonicalize().map_err(Error::folder(plugin))?);
        }
        let loaded = self.load_through_workspace(loader, settings);
        let loaded = memory.into_iter().fold(loaded, Knowledge::with_memory);
        let loaded = settings.add_knowledge(loaded, folder)?;
        let mut knowledge = loaded.merge(std::mem::take(&mut self.knowledge_options.given));
        settings.warnings.extend(skill_rules::unusable(&knowledge));

        for tool in ["Skill", "Memory"] {
            if !self.toolbox.wants(tool) || self.restrictions(settings)?.hides(tool) {
                knowledge = without_tool(knowledge, tool);
            }
        }
        if has_tool(&knowledge, "Memory") {
            self.access.allow.push("Memory".into());
        }
        // Its index names the files beside it. A folder whose name makes no rule is asked about.
        let notes = memory_folders(&knowledge).iter();
        let rules = notes.map(|folder| format!("Read(/{}/**)", folder.display()));
        self.access
            .allow
            .extend(rules.filter(|rule| Rules::new(Mode::Default).allow(rule).is_ok()));
        Ok(knowledge)
    }

    /// The deny and ask rules, which hold for imports as they do for calls.
    fn restrictions(&self, settings: &Settings) -> Result<Rules, Error> {
        let permissions = settings.all().map(|layer| layer.permissions.clone());
        let rules = permissions.fold(Rules::new(Mode::Default), Rules::with);
        let rules = self.access.ask.iter().try_fold(rules, |rules, rule| rules.ask(rule))?;
        Ok(self.access.deny.iter().try_fold(rules, |rules, rule| rules.deny(rule))?)
    }
}
