//! A project in a workspace of the caller's, which may be on another machine.
//!
//! What tells or restricts the model is read through the workspace. Hooks and servers run on this
//! machine, so they come only from its files. All of this blocks.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use harness_context::__private::knowledge_grants;
use harness_context::knowledge::{Knowledge, Loader};
use harness_core::workspace::FileKind;
use tokio::runtime::Handle;

use crate::settings::{Layer, Settings, file, project_files};
use crate::{CodingAgent, Error};

impl CodingAgent {
    /// The project's real path, and the folder of this machine in which hooks and servers run.
    pub(crate) fn find_folder(&mut self) -> Result<(PathBuf, PathBuf), Error> {
        let missing = match self.folder.canonicalize() {
            Ok(folder) => return Ok((folder.clone(), folder)),
            Err(error) => Error::folder(&self.folder)(error),
        };
        let Some(workspace) = &self.workspace else { return Err(missing) };
        let is_there = workspace.root().ends_with(&self.folder)
            || block_on(workspace.metadata(&self.folder))
                .is_ok_and(|it| it.kind == FileKind::Directory);
        if !is_there {
            return Err(missing);
        }
        if self.undo {
            let why = "undo needs it on this machine, and only the workspace has it";
            return Err(Error::folder(&self.folder)(io::Error::new(ErrorKind::Unsupported, why)));
        }
        self.sources.is_only_in_workspace = true;
        Ok((workspace.root().into(), std::env::current_dir().map_err(Error::folder("."))?))
    }

    /// Adds what the workspace's own settings restrict, and warns of the rest.
    pub(crate) fn add_workspace_settings(
        &self,
        folder: &Path,
        settings: &mut Settings,
    ) -> Result<(), Error> {
        let Some(workspace) = self.workspace.as_ref().filter(|_| !self.sources.bare) else {
            return Ok(());
        };
        let root = workspace.root();
        let servers = root.join(".mcp.json");
        for path in project_files(root).chain([servers.clone()]) {
            let text = match block_on(workspace.read(&path, 0..file::MAX_BYTES + 1)) {
                Ok(bytes) => file::decode(&bytes, &path),
                Err(error) => match error.kind() {
                    ErrorKind::NotFound | ErrorKind::NotADirectory => continue,
                    _ => Err(Error::settings(&path, format!("cannot be read: {error}"))),
                },
            };
            // The workspace may be the project's folder itself, or have it mounted.
            let name = path.strip_prefix(root).unwrap_or(&path);
            let is_known = !self.sources.is_only_in_workspace
                && file::read(&folder.join(name)).ok().flatten().as_ref() == text.as_ref().ok();
            let withheld = if path == servers {
                vec!["its MCP servers".into()]
            } else {
                let mut layer = Layer::parse(&text?, &path, root)?;
                let mut withheld = layer.withhold();
                withheld
                    .extend(std::mem::take(&mut layer.sandbox.enabled).then(|| "sandbox".into()));
                if !is_known {
                    settings.warnings.append(&mut layer.warnings);
                }
                // Its rules are anchored at the workspace's root, and this machine's copy's are not.
                if !is_known || root != folder {
                    settings.layers.insert(0, layer);
                }
                withheld
            };
            if !is_known && !withheld.is_empty() {
                settings.warnings.push(format!(
                    "{}: withheld, as this file is not on this machine: {}",
                    name.display(),
                    withheld.join(", ")
                ));
            }
        }
        Ok(())
    }

    pub(crate) fn load_through_workspace(
        &self,
        loader: Loader,
        settings: &mut Settings,
    ) -> Knowledge {
        let Some(workspace) = self.workspace.as_ref().filter(|_| !self.sources.bare) else {
            return loader.load();
        };
        let loaded = block_on(loader.clone().load_from(workspace.clone()));
        // Trust that is remembered was given to this machine's files.
        let is_remembered = settings.distrust.is_none() && !self.sources.trusted;
        if is_remembered && knowledge_grants(&loader.clone().load()) != knowledge_grants(&loaded) {
            settings.distrust = Some("the workspace's files are not those that were trusted");
            return block_on(loader.trust(false).load_from(workspace.clone()));
        }
        loaded
    }
}

fn block_on<T>(call: impl Future<Output = T>) -> T {
    Handle::current().block_on(call)
}
