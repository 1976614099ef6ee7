//! `harness trust`.

use harness_sdk::Project;

use crate::problem::Problem;
use crate::terminal::{note, print};

/// Lists what the project's files run or grant, and trusts them unless it is only to show them.
pub(crate) fn run(project: &Project, only_shows: bool) -> Result<(), Problem> {
    let grants = if only_shows { project.grants()? } else { project.trust()? };
    if grants.is_empty() {
        note("this folder's settings run and grant nothing");
    }
    Ok(grants
        .iter()
        .try_for_each(|grant| print(&format!("{}: {}", grant.file.display(), grant.what)))?)
}
