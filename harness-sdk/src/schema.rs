use harness_core::TypedAnswer;
use serde_json::Value;

use crate::Error;

/// How many of an answer's misfits the model is told at once.
const MISFITS_SHOWN: usize = 10;

/// A hook that wants an answer that fits `schema`. A `$ref` may point only inside the schema.
pub fn answer_fitting(schema: Value) -> Result<TypedAnswer, Error> {
    let validator =
        jsonschema::validator_for(&schema).map_err(|error| Error::Schema(error.to_string()))?;
    Ok(TypedAnswer::new(schema, move |answer| {
        let misfits = validator.iter_errors(answer).take(MISFITS_SHOWN);
        let misfits: Vec<_> =
            misfits.map(|misfit| format!("{misfit} (at \"{}\")", misfit.instance_path)).collect();
        if misfits.is_empty() { Ok(()) } else { Err(misfits.join("; ").into()) }
    }))
}
