//! Reading the web.

use std::sync::Arc;

use harness_core::AnyTool;
use harness_tools::web::WebFetch;

use crate::CodingAgent;
use crate::access::Policy;
use crate::toolbox::Toolbox;

impl CodingAgent {
    /// Offers [`WebFetch`], unless a sandbox has no network. Needs the `web` feature.
    pub fn web_fetch(self, fetches: bool) -> Self {
        Self { web_fetch_enabled: fetches, ..self }
    }
}

pub(crate) fn offer(toolbox: &mut Toolbox, policy: &Arc<Policy>, may_fetch: bool) {
    if toolbox.wants("WebFetch") && may_fetch {
        let policy = policy.clone();
        let tool = WebFetch::new().allow_private(move |host| policy.rules.names_host(host));
        toolbox.add_default(AnyTool::new(tool));
    }
}
