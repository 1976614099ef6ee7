//! `WebFetch(domain:…)` rules, which go by a URL's host.

use serde_json::{Value, json};

use super::host::host_of;
use super::rule::Target;
use super::{List, Permissions, Rules};

impl Rules {
    /// Whether an allow rule names exactly this host, with no `*`, and no deny or ask rule matches
    /// it. `WebFetch` reaches a private address only then.
    pub fn names_host(&self, host: &str) -> bool {
        let input = json!({"url": format!("http://{host}/")});
        let Some(host) = host_of(&input) else { return false };
        let mut restrictions =
            self.restrictions.rules.iter().filter(|r| matches!(r.target, Target::Domain(_)));
        self.allow_rules()
            .iter()
            .any(|rule| matches!(&rule.target, Target::Domain(it) if *it == host))
            && !restrictions.any(|rule| rule.matches_call("WebFetch", &input))
    }
}

/// Whether one of its allow rules is for `WebFetch`.
pub fn allows_web_fetch(permissions: &Permissions) -> bool {
    let mut allowing = permissions.rules.iter().filter(|rule| rule.list == List::Allow);
    allowing.any(|rule| matches!(rule.target, Target::Domain(_)) || rule.covers_tool("WebFetch"))
}

/// The allow rule to offer for a call that is allowed by its tool's name: for a page, only its host.
pub(super) fn rule_for_call(tool: &str, input: &Value) -> Option<String> {
    match host_of(input).filter(|_| tool == "WebFetch") {
        // In a rule, that would be a wildcard.
        Some(host) if host.contains('*') => None,
        Some(host) => Some(format!("WebFetch(domain:{host})")),
        None => Some(tool.into()),
    }
}
