//! `harness report`.

use std::path::Path;

use harness_sdk::Project;
use harness_sdk::context::Report;

use crate::problem::Problem;
use crate::terminal::{note, print};

pub(crate) async fn run(
    project: &Project,
    id: &str,
    as_json: bool,
    page: Option<&Path>,
) -> Result<(), Problem> {
    let report = Report::read(&project.sessions(), id).await?;
    if let Some(page) = page {
        std::fs::write(page, report.to_html()).map_err(|error| {
            Problem::failure(format!("cannot write {}: {error}", page.display()))
        })?;
        note(&format!("wrote {}", page.display()));
    }
    if as_json {
        print(&serde_json::to_string(&report).map_err(Problem::failure)?)?;
    } else if page.is_none() {
        print(&report.to_string())?;
    }
    Ok(())
}

pub(crate) async fn all(project: &Project, as_json: bool) -> Result<(), Problem> {
    let overview = project.overview().await?;
    overview.warnings().iter().for_each(|warning| note(&format!("warning: {warning}")));
    Ok(print(&match as_json {
        true => serde_json::to_string(&overview).map_err(Problem::failure)?,
        false => overview.to_string(),
    })?)
}
