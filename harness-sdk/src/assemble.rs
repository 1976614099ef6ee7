//! Puts the other crates' parts together as the builder says.

use std::sync::Arc;

use harness_core::Loop;
use harness_core::workspace::Workspace;
use harness_tools::{LocalWorkspace, Protect};

use crate::prompt::{SECTIONS, Surroundings};
use crate::{CodingAgent, Error, Project};

impl CodingAgent {
    pub(crate) fn assemble(mut self) -> Result<Loop, Error> {
        if let Some(mistake) = self.mistake {
            return Err(mistake);
        }
        let project =
            self.home.as_ref().map(|home| Project::new(&self.folder, home)).transpose()?;
        let workspace = self.open_workspace()?;
        let policy = self.policy.take().unwrap_or_else(|| Arc::new(self.mode.unwrap_or_default()));

        let mut builder =
            Loop::builder(self.model.build()?, policy).workspace(workspace).hook(Surroundings);
        builder =
            SECTIONS.into_iter().fold(builder, |builder, (name, text)| builder.section(name, text));
        builder = self.toolbox.offer(builder, |_| false)?;
        if let Some(project) = &project {
            builder = builder.store(project.store());
        }
        builder = self.steps.into_iter().fold(builder, |builder, step| step(builder));
        // Last, so that it sees what other stop hooks have changed.
        if !self.protected.is_empty() {
            builder = builder.hook(Protect::new(&self.protected)?);
        }
        Ok(builder.build()?)
    }

    fn open_workspace(&self) -> Result<Arc<dyn Workspace>, Error> {
        if let Some(own) = &self.workspace {
            return Ok(own.clone());
        }
        let mut local = LocalWorkspace::new(&self.folder).map_err(Error::folder(&self.folder))?;
        for folder in &self.extra_folders {
            local = local.with_folder(folder).map_err(Error::folder(folder))?;
        }
        Ok(Arc::new(local))
    }
}
