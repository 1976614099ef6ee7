//! Constraints, ready to judge code.

use harness_code::__private::{Layers, Patterns};

use super::{Constraints, Spec};
use crate::Error;

/// Constraints, with their globs and patterns compiled.
pub struct Rules {
    /// Layers and forbidden imports.
    pub layers: Layers,
    /// Forbidden code.
    pub patterns: Patterns,
    /// Whether new cycles are forbidden.
    pub cycles: bool,
    /// Whether a copy of a function is pointed to its original.
    pub reuse: bool,
}

/// Compiles constraints.
pub fn compile(constraints: &Constraints) -> Result<Rules, Error> {
    Rules::new(&constraints.spec).map_err(Error::Constraint)
}

pub(crate) fn check(constraints: &Constraints) -> Result<(), String> {
    Rules::new(&constraints.spec).map(drop)
}

impl Rules {
    pub(super) fn new(spec: &Spec) -> Result<Self, String> {
        let (layers, patterns) = (Layers::new(&spec.layers)?, Patterns::new(&spec.patterns)?);
        Ok(Self { layers, patterns, cycles: spec.cycles, reuse: spec.reuse })
    }

    pub(super) fn needs_imports(&self) -> bool {
        self.cycles || !self.layers.is_empty()
    }
}
