//! Two policies joined into one, so that adding a policy can only take rights away.

use std::sync::Arc;

use async_trait::async_trait;

use super::{Decision, PathRequest, PermissionPolicy, PermissionRequest};
use crate::internal::Internal;

/// Two policies, of which the stricter decides.
pub(crate) struct StricterPolicy(
    pub(crate) Arc<dyn PermissionPolicy>,
    pub(crate) Arc<dyn PermissionPolicy>,
);

#[async_trait]
impl PermissionPolicy for StricterPolicy {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        match self.0.decide(call).await {
            denial @ Decision::Deny { .. } => denial,
            decision => decision.and(self.1.decide(call).await),
        }
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        self.0.may_read(file) && self.1.may_read(file)
    }

    fn __only_reads(&self, line: &str, internal: Internal) -> bool {
        self.0.__only_reads(line, internal) || self.1.__only_reads(line, internal)
    }
}
