//! Compares the protected files at two moments, outside any run.

use std::io;

use harness_core::workspace::Workspace;

use super::Protect;
use super::memory::ReadMode;
use super::scan::Fingerprints;

/// The protected files as they were at one moment.
#[derive(Clone, Debug)]
pub struct ProtectedFiles {
    protect: Protect,
    before: Fingerprints,
}

impl ProtectedFiles {
    /// The names of those that have since been changed, added or removed, in order.
    pub async fn changed(&self, workspace: &dyn Workspace) -> io::Result<Vec<String>> {
        let now = protected_files(&self.protect, workspace).await?.before;
        let differs = |name: &&String| self.before.get(*name) != now.get(*name);
        let mut names: Vec<_> =
            self.before.keys().chain(now.keys()).filter(differs).cloned().collect();
        names.sort();
        names.dedup();
        Ok(names)
    }
}

/// Notes how the protected files are now, to compare them with later.
pub async fn protected_files(
    protect: &Protect,
    workspace: &dyn Workspace,
) -> io::Result<ProtectedFiles> {
    let mut before = Fingerprints::new();
    for set in &protect.sets {
        before.extend(set.fingerprints(workspace, ReadMode::Whole).await?);
    }
    Ok(ProtectedFiles { protect: protect.clone(), before })
}
