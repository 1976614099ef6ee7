//! Which files may be shown to a model outside any run, where nobody can be asked.

use std::path::{Path, PathBuf};

use harness_core::Mode;
use harness_hooks::__private::lets_read;
use harness_hooks::{Guard, Rules};

use crate::{CodingAgent, Error};

/// An agent's rules on reading, with the guard of secret files on whatever its settings say.
#[derive(Debug)]
pub struct Readable {
    root: PathBuf,
    rules: Rules,
    secrets: Rules,
}

/// Reads the agent's settings, and starts nothing. This blocks.
pub fn readable(agent: CodingAgent) -> Result<Readable, Error> {
    if agent.access.policy.is_some() {
        let problem = "can be asked only in a run; say what may not be read with deny rules";
        return Err(Error::settings(Path::new("(the agent's own policy)"), problem));
    }
    let root = agent.folder.canonicalize().map_err(Error::folder(&agent.folder))?;
    // Trust adds only what runs or grants, and neither matters here.
    let settings = agent.sources.read(&root, None)?;
    let (policy, _) = agent.access.assemble(&settings, &root, None, false)?;
    let denials = policy.guards.enable(Guard::SecretFiles).deny_rules();
    let secrets = denials.iter().try_fold(Rules::new(Mode::Default), |all, rule| all.deny(rule))?;
    Ok(Readable { root, rules: policy.rules, secrets })
}

impl Readable {
    /// The project's folder, with links resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Why a file may not be shown, if it may not. The path is absolute.
    pub fn objection(&self, path: &Path) -> Option<&'static str> {
        if !lets_read(&self.rules, &self.root, path) {
            return Some("a rule denies reading it, or asks first");
        }
        (!lets_read(&self.secrets, &self.root, path)).then_some("it may hold secrets")
    }
}
