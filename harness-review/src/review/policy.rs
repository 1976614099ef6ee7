//! What the tools of a review may do.

use std::path::{Path, PathBuf};

use harness_core::permission::{Decision, PathRequest, PermissionRequest};
use harness_core::tool::Effect;
use harness_core::{PermissionPolicy, async_trait};

use super::rules::MayRead;

/// Lets a pass read the project, but for its secrets and what its rules deny.
pub(super) struct ReadOnlyPolicy {
    pub root: PathBuf,
    pub may_read: MayRead,
}

impl ReadOnlyPolicy {
    fn allows(&self, path: &Path) -> bool {
        path.strip_prefix(&self.root).is_ok_and(&*self.may_read)
    }
}

#[async_trait]
impl PermissionPolicy for ReadOnlyPolicy {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        let is_allowed = |effect: &Effect| match effect {
            Effect::Read { resolved, .. } => self.allows(resolved),
            other => matches!(other, Effect::Session { .. }),
        };
        match call.effects().iter().all(is_allowed) {
            true => Decision::Allow,
            false => Decision::deny(
                "a review reads only the project's own files, and none that may hold secrets",
            ),
        }
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        self.allows(file.path())
    }
}
