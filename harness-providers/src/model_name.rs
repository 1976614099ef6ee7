//! Splits `provider/name` into the provider's preset and the name that its server knows.

use crate::ConfigError;
use crate::preset::{self, Preset};

pub(crate) fn parse_name(name: &str) -> Result<(Preset, String), ConfigError> {
    let parts = name.split_once('/').map(|(provider, model)| (provider.trim(), model.trim()));
    let (provider, model) = parts
        .filter(|(provider, model)| {
            !provider.is_empty() && !model.is_empty() && !model.contains(char::is_control)
        })
        .ok_or_else(|| ConfigError::BadName { given: name.to_owned() })?;
    let preset = preset::find(provider)
        .ok_or_else(|| ConfigError::UnknownProvider { provider: provider.to_owned() })?;
    Ok((preset.for_model(model), model.to_owned()))
}
