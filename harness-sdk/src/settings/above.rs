//! The settings of the folders above a project, as far as the root of its git repository.

use std::path::Path;

use super::{FOLDERS, Layer, ProjectSettings, file};
use crate::Error;

impl ProjectSettings {
    /// Adds them as the weakest of the project's, the root's first.
    pub(super) fn read_above(&mut self) -> Result<(), Error> {
        let (folder, mut layers) = (self.folder.clone(), Vec::new());
        for levels in (1..=levels_to_root(&folder)).rev() {
            let Some(above) = folder.ancestors().nth(levels) else { continue };
            for name in ["settings.json", "settings.local.json"] {
                for path in FOLDERS.map(|config| above.join(config).join(name)) {
                    let Some(text) = file::read(&path)? else { continue };
                    let layer = Layer::parse_above(&text, &path, above, levels)?;
                    // A file that only restricts is no part of what is trusted.
                    if !layer.clone().withhold().is_empty() {
                        self.take_in(&text);
                    }
                    layers.push(layer);
                }
            }
            layers.extend(self.read_hooks_file(above, levels)?);
            self.top = self.top.take().or(Some(above.into()));
        }
        self.layers.splice(..0, layers);
        Ok(())
    }
}

pub(super) fn levels_to_root(project: &Path) -> usize {
    // A home folder under version control is not the project's repository.
    let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
    let mut below_home = project.ancestors().take_while(|folder| home.as_deref() != Some(folder));
    below_home.position(|folder| folder.join(".git").exists()).unwrap_or(0)
}
