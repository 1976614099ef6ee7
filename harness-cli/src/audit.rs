//! `harness audit`.

use std::path::Path;

use clap::Args;
use harness_sdk::Project;

use crate::agent;
use crate::args::{AccessArgs, ModelArgs, RunArgs};
use crate::problem::Problem;
use crate::terminal::{note, print};

#[derive(Args)]
#[command(mut_args = crate::args::hide(&["record", "replay", "mask", "max_output_tokens", "effort", "service_tier", "cache_life", "keep_cache_warm", "native_schema", "strict_tools", "web_search", "on_ask"]))]
pub(crate) struct AuditArgs {
    /// Print a JSON object
    #[arg(long)]
    json: bool,
    /// Exit with 1 if every request carries more tokens than this
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// More instructions for the model
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    append_system_prompt: Vec<String>,
    #[command(flatten, next_help_heading = "Model, for its price")]
    model: ModelArgs,
    #[command(flatten, next_help_heading = "Tools and permissions, as for a run")]
    access: AccessArgs,
}

/// `defaults` are the flags of a run that was given none.
pub(crate) async fn run(
    args: AuditArgs,
    defaults: RunArgs,
    project: &Project,
    home: &Path,
) -> Result<(), Problem> {
    let AuditArgs { json, max_tokens, append_system_prompt, model, access } = args;
    let run = RunArgs { append_system_prompt, model, access, ..defaults };
    let audit = agent::describe(&run, project, home)?.audit().await?;
    audit.warnings().iter().for_each(|warning| note(&format!("warning: {warning}")));
    match json {
        true => print(&serde_json::to_string(&audit).map_err(Problem::failure)?)?,
        false => print(&audit.to_string())?,
    }
    match (audit.total_tokens(), max_tokens) {
        (total, Some(most)) if total > most => Err(Problem::failure(format!(
            "every request carries {total} tokens, which is {} more than --max-tokens {most}",
            total - most
        ))),
        _ => Ok(()),
    }
}
