//! Checks against the whole of JSON Schema, for which core has no room.

use std::sync::OnceLock;

use harness_core::{AnyTool, Tool, TypedAnswer};
use jsonschema::Validator;
use serde_json::Value;

use crate::{CodingAgent, Error};

/// How many of a value's misfits the model is told at once.
const MISFITS_SHOWN: usize = 10;

/// A hook that wants an answer that fits `schema`. A `$ref` may point only inside the schema.
pub fn answer_fitting(schema: Value) -> Result<TypedAnswer, Error> {
    let validator =
        jsonschema::validator_for(&schema).map_err(|error| Error::Schema(error.to_string()))?;
    Ok(TypedAnswer::new(schema, move |answer| Ok(check(&validator, answer)?)))
}

/// The same tool, with each call checked against all of its schema: `pattern`, `$ref`, `oneOf` and
/// the rest, but not `format`.
///
/// The schema is compiled at the first call. If it is invalid, or has a `$ref` that points outside
/// it, that run is warned, and calls get only the usual checks.
pub fn checked_in_full(tool: impl Tool) -> AnyTool {
    let tool = AnyTool::new(tool);
    let (plain, validator) = (tool.clone(), OnceLock::new());
    tool.with_input_check(move |input, run| {
        let compile = || {
            let built = jsonschema::options().should_validate_formats(false).build(&plain.schema());
            let name = plain.name();
            let warn =
                |error| run.warn(format!("calls of {name} are not checked in full: {error}"));
            built.map_err(warn).ok()
        };
        validator.get_or_init(compile).as_ref().map_or(Ok(()), |validator| check(validator, input))
    })
}

impl CodingAgent {
    /// Sets whether calls of your own tools and of MCP servers' are [checked in full](checked_in_full).
    pub fn check_schemas(mut self, in_full: bool) -> Self {
        self.toolbox.finish = if in_full { checked_in_full } else { std::convert::identity };
        self
    }
}

fn check(validator: &Validator, value: &Value) -> Result<(), String> {
    let misfits = validator.iter_errors(value).take(MISFITS_SHOWN);
    let misfits: Vec<_> =
        misfits.map(|misfit| format!("{misfit} (at \"{}\")", misfit.instance_path)).collect();
    if misfits.is_empty() { Ok(()) } else { Err(misfits.join("; ")) }
}
