//! Each session's own permission mode.
//!
//! A mode that grants more lasts only while the session is open. Plan mode is logged too, so that
//! a run which was cut short does not go on with permission to edit.

use harness_core::Mode;
use harness_core::permission::{Decision, PermissionRequest};
use harness_core::session::SessionContext;
use harness_hooks::__private::{switch_mode, switched_mode};

use super::Chat;
use crate::access::Policy;
use crate::{Allowances, Error};

const PLAN_MODE_KEY: &str = "chat/planning";
/// The modes that one key goes through.
const CYCLE: [Mode; 3] = [Mode::Default, Mode::AcceptEdits, Mode::Plan];

pub(super) fn switch(session: &SessionContext, mode: Mode) {
    switch_mode(session, mode);
    // A flag always has a JSON form.
    let _ = session.set_state(PLAN_MODE_KEY, &(mode == Mode::Plan).then_some(true));
}

/// Logs the mode again, as an undo may have taken that entry back.
pub(super) fn log_again(session: &SessionContext) {
    if let Some(mode) = switched_mode(session) {
        switch(session, mode);
    }
}

impl Policy {
    /// The mode of an outermost session, which its subagents share.
    pub(crate) fn mode_of(&self, session: &SessionContext) -> Mode {
        if !self.has_modes() {
            return self.rules.mode();
        }
        if switched_mode(session).is_none() && session.state(PLAN_MODE_KEY) == Some(true) {
            switch(session, if self.is_mode_given { self.rules.mode() } else { Mode::Plan });
        }
        switched_mode(session).unwrap_or(self.rules.mode())
    }
}

impl Chat {
    /// The mode that calls are judged by.
    pub fn mode(&self) -> Mode {
        let (policy, state) = (&self.setup.policy, self.state());
        match &state.session {
            Some(session) => policy.mode_of(session.context()),
            None => state.mode.unwrap_or(policy.rules.mode()),
        }
    }

    /// The modes that it can be [put in](Self::set_mode). `bypassPermissions` is one only if the
    /// agent was built with it, and there are none if a policy stands in for the mode.
    pub fn modes(&self) -> Vec<Mode> {
        let policy = &self.setup.policy;
        let bypass = Some(policy.rules.mode()).filter(|mode| *mode == Mode::BypassPermissions);
        let modes = CYCLE.into_iter().chain([Mode::DontAsk]).chain(bypass);
        modes.filter(|_| policy.has_modes()).collect()
    }

    /// Switches the session, and no other, to a mode. It holds from the next call on, for a run that
    /// is under way and its subagents too.
    pub fn set_mode(&self, mode: Mode) -> Result<(), Error> {
        if !self.modes().contains(&mode) {
            return Err(Error::chat(match self.setup.policy.has_modes() {
                true => format!("{mode} can be chosen only at the start"),
                false => "this agent has a policy in place of modes".into(),
            }));
        }
        let mut state = self.state();
        match &state.session {
            Some(session) => switch(session.context(), mode),
            None => state.mode = Some(mode),
        }
        Ok(())
    }

    /// Switches to the next of `default`, `acceptEdits`, `plan` and the agent's own mode.
    pub fn cycle_mode(&self) -> Result<(), Error> {
        let own = Some(self.setup.policy.rules.mode()).filter(|own| !CYCLE.contains(own));
        let now = self.mode();
        let next = CYCLE.into_iter().chain(own).skip_while(|mode| *mode != now).nth(1);
        self.set_mode(next.unwrap_or_default())
    }
}

impl Allowances {
    /// Whether to offer "all edits in this session" for this call: it is a plan to approve, or it
    /// would run unasked once edits are [accepted](Self::accept_edits).
    pub async fn may_accept_edits(&self, call: &PermissionRequest) -> bool {
        let policy = &self.policy;
        match policy.mode_of(call.outermost().session()) {
            _ if !policy.has_modes() => false,
            Mode::Plan => Chat::plan_in(call.tool(), call.input()).is_some(),
            Mode::Default => {
                policy.decide_in(Mode::AcceptEdits, call).await == Decision::Allow
                    && policy.decide_in(Mode::Default, call).await != Decision::Allow
            }
            _ => false,
        }
    }

    /// Puts the call's session in `acceptEdits` mode, with its subagents, until it is closed.
    pub fn accept_edits(&self, call: &PermissionRequest) {
        if self.policy.has_modes() {
            switch(call.outermost().session(), Mode::AcceptEdits);
        }
    }
}
