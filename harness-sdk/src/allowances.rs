//! The allow rules that a person gave by answering "always", and the file that keeps them.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;

use harness_core::__private::decide_again;
use harness_core::permission::{Decision, PermissionRequest};
use harness_core::{Mode, PermissionPolicy};
use harness_hooks::Rules;
use serde::{Deserialize, Serialize};

use crate::access::Policy;
use crate::{Error, Project};

const FORMAT: u32 = 1;
const RULES_FILE: &str = "allowed.jsonl";

/// Lets an approver offer "always". Every coding agent has one as a
/// [value](harness_core::RunContext::value).
///
/// ```
/// use harness_sdk::Allowances;
/// use harness_sdk::core::permission::{Approval, PermissionRequest};
///
/// async fn always(call: PermissionRequest) -> Result<Approval, harness_sdk::Error> {
///     if let Some(allowances) = call.value::<Allowances>() {
///         for rule in allowances.rules_for(&call).await {
///             allowances.remember(&rule)?;
///         }
///     }
///     Ok(Approval::Approve)
/// }
/// ```
pub struct Allowances {
    pub(crate) policy: Arc<Policy>,
    pub(crate) project: Option<Project>,
}

/// One line of the file. Lines are only appended, so two processes lose none of each other's.
#[derive(Serialize, Deserialize)]
struct SavedRule {
    format: u32,
    allow: String,
}

impl Allowances {
    /// Allow rules that together would let this call run unasked. There are none if no rules could,
    /// as when an ask rule or a hook wants approval.
    pub async fn rules_for(&self, call: &PermissionRequest) -> Vec<String> {
        let rules = self.policy.rules_in(self.policy.mode_of(call.outermost().session()));
        rules.judge(call).await.rules_to_remember().to_vec()
    }

    /// Whether the call could now run unasked, as it may after waiting behind another.
    pub async fn allows(&self, call: &PermissionRequest) -> bool {
        match decide_again(call).await {
            Some(decision) => decision == Decision::Allow,
            None => self.policy.decide(call).await == Decision::Allow,
        }
    }

    /// Adds an allow rule, which holds at once. An agent with a [home](crate::CodingAgent::home) also
    /// [keeps it](Project::allowed_rules) for the project; if that fails, it still holds for this agent.
    pub fn remember(&self, rule: &str) -> Result<(), Error> {
        self.policy.rules.remember(rule)?;
        let Some(project) = &self.project else { return Ok(()) };
        let append = || -> io::Result<()> {
            let line = serde_json::to_string(&SavedRule { format: FORMAT, allow: rule.into() })?;
            let path = project.state_file(RULES_FILE);
            // The newline comes first, so that a line which a crash cut short spoils no other.
            let mut file = OpenOptions::new().create(true).append(true).open(path)?;
            file.write_all(format!("\n{line}").as_bytes())
        };
        project.create_state()?;
        append().map_err(project.rules_file_error("written"))
    }
}

impl Project {
    /// The rules that were [remembered](Allowances::remember) for it. Every agent that is built with
    /// this home has them, unless it is [bare](crate::CodingAgent::bare).
    pub fn allowed_rules(&self) -> Result<Vec<String>, Error> {
        let text = match fs::read(self.state_file(RULES_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
            text => text.map_err(self.rules_file_error("read"))?,
        };
        // A line that cannot be used allows nothing, so its call is asked about again.
        let trial = Rules::new(Mode::Default);
        let mut rules = Vec::new();
        for line in text.split(|&byte| byte == b'\n') {
            if let Ok(SavedRule { format: FORMAT, allow }) = serde_json::from_slice(line)
                && trial.remember(&allow).is_ok()
                && !rules.contains(&allow)
            {
                rules.push(allow);
            }
        }
        Ok(rules)
    }

    /// Forgets those rules. An agent that is built already keeps them.
    pub fn forget_allowed_rules(&self) -> Result<(), Error> {
        match fs::remove_file(self.state_file(RULES_FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.map_err(self.rules_file_error("removed")),
        }
    }

    fn rules_file_error(&self, how: &'static str) -> impl FnOnce(io::Error) -> Error {
        let file = self.state_file(RULES_FILE);
        move |error| Error::settings(file, format!("cannot be {how}: {error}"))
    }
}
