//! Reads a project's settings and knowledge, as the first step of building an agent.

use std::path::PathBuf;

use harness_context::knowledge::Knowledge;

use crate::settings::Settings;
use crate::{CodingAgent, Error, Project};

/// What a project's files say, with all that is not trusted already withheld.
pub(crate) struct ProjectConfig {
    /// The project's real path, which may be in a custom workspace.
    pub(crate) folder: PathBuf,
    /// The folder of this machine in which hooks and servers run.
    pub(crate) runs_in: PathBuf,
    /// Its state, if the agent has a home.
    pub(crate) project: Option<Project>,
    /// With the hooks and servers that the knowledge brings.
    pub(crate) settings: Settings,
    pub(crate) knowledge: Knowledge,
}

impl CodingAgent {
    /// This blocks.
    pub(crate) fn read_project(&mut self) -> Result<ProjectConfig, Error> {
        let (folder, runs_in) = self.find_folder()?;
        let project =
            self.home.as_ref().map(|home| Project::at(folder.clone(), home)).transpose()?;
        let remembered = project.as_ref().and_then(Project::trusted_fingerprint);
        let mut settings = self.sources.read(&folder, remembered.as_deref())?;
        self.add_workspace_settings(&folder, &mut settings)?;
        let knowledge = self.load_knowledge(&folder, project.as_ref(), &mut settings)?;
        Ok(ProjectConfig { folder, runs_in, project, settings, knowledge })
    }
}
