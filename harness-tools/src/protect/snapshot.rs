//! The same comparison, outside a run.

use std::io;

use harness_core::workspace::Workspace;

use super::Protect;
use super::memory::Reader;
use super::scan::{Fingerprints, scan};

/// The protected files as they were at one moment.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct ProtectedFiles {
    protect: Protect,
    before: Fingerprints,
}

impl Protect {
    /// Notes how the protected files are now, to compare them with later.
    #[doc(hidden)]
    pub async fn snapshot(&self, workspace: &dyn Workspace) -> io::Result<ProtectedFiles> {
        let mut before = Fingerprints::new();
        for set in &self.sets {
            before.extend(scan(set, workspace, Reader::Whole).await?);
        }
        Ok(ProtectedFiles { protect: self.clone(), before })
    }
}

impl ProtectedFiles {
    /// The names of those that have since been changed, added or removed, in order.
    #[doc(hidden)]
    pub async fn changed(&self, workspace: &dyn Workspace) -> io::Result<Vec<String>> {
        let now = self.protect.snapshot(workspace).await?.before;
        let differs = |name: &&String| self.before.get(*name) != now.get(*name);
        let mut names: Vec<_> =
            self.before.keys().chain(now.keys()).filter(differs).cloned().collect();
        names.sort();
        names.dedup();
        Ok(names)
    }
}
