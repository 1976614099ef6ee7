//! A build with no language refuses rules for code, since it could not hold a run to them.

use harness_core::hook::{HookResult, RunStart};
use harness_core::{Hook, async_trait};

use super::{Constraints, Spec};
use crate::Error;

pub(crate) struct ConstraintsHook;

pub(crate) fn check(constraints: &Constraints) -> Result<(), String> {
    match constraints.spec == Spec::default() {
        true => Ok(()),
        false => Err("harness-sdk was built without its `languages` feature".into()),
    }
}

impl ConstraintsHook {
    pub(crate) fn new(constraints: Constraints, _: Vec<std::path::PathBuf>) -> Result<Self, Error> {
        check(&constraints).map(|()| Self).map_err(Error::Constraint)
    }
}

#[async_trait]
impl Hook for ConstraintsHook {
    async fn run_start(&self, run: &mut RunStart) -> HookResult {
        Ok(run.value().map_or(Ok(()), check).map_err(Error::Constraint)?)
    }
}
