//! [`Mode`]: the ready-made policy, which goes by what a call touches.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use async_trait::async_trait;

use super::{Decision, PermissionPolicy, PermissionRequest};
use crate::tool::Effect;

/// A policy that goes by what a call touches. The names are Claude Code's.
///
/// | Mode | Reads in the workspace | Writes in it | Other writes | Anything else |
/// |---|---|---|---|---|
/// | `Default` | run | ask | ask | asks |
/// | `AcceptEdits` | run | run | ask | asks |
/// | `Plan` | run | denied | denied | asks |
/// | `DontAsk` | run | denied | denied | denied |
/// | `BypassPermissions` | run | run | run | runs |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Reads inside the workspace run; all else asks.
    #[default]
    Default,
    /// Writes inside the workspace run too.
    AcceptEdits,
    /// Nothing may be written.
    Plan,
    /// Whatever would ask is denied.
    DontAsk,
    /// Everything runs.
    BypassPermissions,
}

const NAMES: [(Mode, &str); 6] = [
    (Mode::Default, "default"),
    (Mode::Default, "manual"),
    (Mode::AcceptEdits, "acceptEdits"),
    (Mode::Plan, "plan"),
    (Mode::DontAsk, "dontAsk"),
    (Mode::BypassPermissions, "bypassPermissions"),
];

impl Mode {
    fn judge(self, effect: &Effect, call: &PermissionRequest) -> Decision {
        let inside = |path: &Path| call.workspace().is_ok_and(|workspace| workspace.contains(path));
        match (self, effect) {
            (Self::BypassPermissions, _) | (_, Effect::Session { .. } | Effect::Delegate {}) => {
                Decision::Allow
            }
            (Self::Plan, Effect::Write { .. } | Effect::WriteResource { .. }) => {
                Decision::deny(format!("it {effect}, and plan mode allows no changes"))
            }
            (_, Effect::Read { resolved, .. }) if inside(resolved) => Decision::Allow,
            (Self::AcceptEdits, Effect::Write { resolved, .. }) if inside(resolved) => {
                Decision::Allow
            }
            _ if call.hooks_said() == Some(&Decision::Allow) => Decision::Allow,
            (_, Effect::Read { resolved, .. } | Effect::Write { resolved, .. })
                if !inside(resolved) =>
            {
                Decision::ask(format!("it {effect}, outside the workspace"))
            }
            _ => Decision::ask(format!("it {effect}")),
        }
    }
}

#[async_trait]
impl PermissionPolicy for Mode {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        let hooks = call.hooks_said().cloned().unwrap_or(Decision::Allow);
        match call
            .effects()
            .iter()
            .map(|effect| self.judge(effect, call))
            .fold(hooks, Decision::and)
        {
            Decision::Ask { reason } if *self == Self::DontAsk => Decision::deny(format!(
                "{reason}, which needs approval, and dontAsk mode never asks"
            )),
            decision => decision,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(NAMES.iter().find(|(mode, _)| mode == self).map_or("", |(_, name)| name))
    }
}

/// A name that is no [`Mode`]'s.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a permission mode; use default, acceptEdits, plan, dontAsk or bypassPermissions"
)]
pub struct UnknownMode(String);

impl FromStr for Mode {
    type Err = UnknownMode;

    fn from_str(name: &str) -> Result<Self, UnknownMode> {
        let found = NAMES.iter().find(|(_, known)| *known == name);
        found.map(|(mode, _)| *mode).ok_or_else(|| UnknownMode(name.into()))
    }
}
