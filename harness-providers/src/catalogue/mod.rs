//! Models' windows, output limits and prices.
//!
//! `catalogue/update.py` writes the built-in figures with one model on each line. Only the line
//! that is asked for is parsed, so the size of the catalogue costs a start almost nothing.
//!
//! The figures are those of the day on which they were last checked, so a user can add or correct
//! an `entry`. `name` finds a model under the spellings of clouds and resellers.

mod entry;
mod name;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use harness_core::Price;
use harness_core::model::ModelInfo;
use serde::Deserialize;

use self::entry::Entry;
use self::name::Spellings;
use crate::ConfigError;
use crate::preset::{self, Preset};

const BUILT_IN: &str = include_str!("../catalogue.json");

/// Their formats or their clouds serve other vendors' models too. A local server is not among
/// them, as its window is a setting of its own.
const SERVE_ANY_VENDOR: &[&str] = &[
    "anthropic",
    "azure",
    "azure-chat",
    "bedrock",
    "openai",
    "openai-chat",
    "openrouter",
    "vertex",
];

/// The windows, output limits and prices of known models. The default is the built-in one.
///
/// ```
/// use harness_providers::{Catalogue, model};
///
/// let catalogue = Catalogue::default().extended_with(
///     r#"{"models": {"vllm/qwen3": {"context_window": 32768, "price": {"input": 0.1, "output": 0.3}}}}"#,
/// )?;
/// assert_eq!(catalogue.get("vllm/qwen3").unwrap().context_window, 32_768);
/// let model = model("vllm/qwen3").catalogue(catalogue).build()?;
/// # Ok::<(), harness_providers::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Catalogue(Arc<UserEntries>);

/// The entries that the user has given. The built-in ones are read when they are asked for.
type UserEntries = BTreeMap<String, Entry>;

impl Default for Catalogue {
    /// The built-in entries alone.
    fn default() -> Self {
        Self(Arc::default())
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "date")]
    _date: String,
    #[serde(default, rename = "source")]
    _source: String,
    models: BTreeMap<String, Entry>,
}

impl Catalogue {
    /// Adds the models in a JSON text. For a model that is here already, a field that the text
    /// leaves out keeps its value.
    pub fn extended_with(mut self, json: &str) -> Result<Self, ConfigError> {
        let file: File =
            serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|error| {
                ConfigError::caused(
                    "the model catalogue",
                    format!("cannot be read: {error}"),
                    error,
                )
            })?;
        for (name, new) in file.models {
            let (preset, model) = crate::model_name::parse_name(&name)?;
            let name = format!("{}/{model}", preset.name);
            let entry = new.or(self.listed_as(&name).unwrap_or_default());
            Arc::make_mut(&mut self.0).insert(name, entry);
        }
        Ok(self)
    }

    /// The day on which the built-in figures were checked, as `YYYY-MM-DD`.
    pub fn date(&self) -> &str {
        let date = BUILT_IN.lines().find_map(|line| line.strip_prefix(r#"  "date": ""#));
        date.unwrap_or_default().trim_end_matches(['"', ','])
    }

    /// What is known of `provider/name`, at today's price.
    ///
    /// A name with a date, or as a cloud writes it, finds the entry without that. `openai-chat`
    /// finds a model of any vendor, and `openrouter` finds the vendor's limits but not its price.
    pub fn get(&self, name: &str) -> Option<ModelInfo> {
        Some(self.find(name)?.info(name))
    }

    /// Today's price of `provider/name` on a service `tier`, such as `standard`, `flex` or
    /// `priority`, with a cache that lasts for at least `cache_life`. It is `None` if the model
    /// is not known to be sold like that.
    ///
    /// ```
    /// # use std::time::Duration;
    /// let catalogue = harness_providers::Catalogue::default();
    /// let price = |tier| catalogue.price_on("openai/gpt-6.1-terra", tier, Duration::ZERO);
    /// assert!(price("flex").unwrap().output < price("standard").unwrap().output);
    /// ```
    pub fn price_on(&self, name: &str, tier: &str, cache_life: Duration) -> Option<Price> {
        self.find(name)?.price(tier, cache_life)
    }

    /// What is known or assumed of a model, whether it is listed or not.
    pub(crate) fn describe(&self, preset: &Preset, model: &str, window: Option<u64>) -> ModelInfo {
        let name = format!("{}/{model}", preset.name);
        let info = self.find(&name).unwrap_or_else(|| Entry::of(Some(*preset))).info(&name);
        match window {
            Some(tokens) => info.with_context_window(tokens),
            None => info,
        }
    }

    fn find(&self, name: &str) -> Option<Entry> {
        let (provider, model) = name.split_once('/')?;
        let spellings = Spellings::of(model);
        let own = spellings.iter().find_map(|model| self.listed_as(&format!("{provider}/{model}")));
        let entry = own.or_else(|| {
            let (listed, entry) =
                spellings.iter().find_map(|it| self.of_any_vendor(provider, it))?;
            // A name such as `qwen/qwen3` shows a reseller, whose price is its own.
            let takes_price = match provider {
                "openai-chat" => !model.contains('/') || spellings.is_of_a_cloud,
                "openrouter" | "anthropic" | "openai" => false,
                _ => true,
            };
            // That a vendor gives a model away says nothing of another host, either.
            let gives_price = self.0.contains_key(listed)
                || (listed.matches('/').count() == 1 && !entry.is_free());
            Some(if takes_price && gives_price { entry } else { entry.without_price() })
        })?;
        Some(entry.in_region(spellings.region).or(Entry::of(preset::find(provider))))
    }

    fn listed_as(&self, name: &str) -> Option<Entry> {
        let built_in = || parse(built_in().find(|(listed, _)| *listed == name)?.1);
        self.0.get(name).cloned().or_else(built_in)
    }

    /// The first entry for `model` under any provider, and its full name.
    fn of_any_vendor(&self, provider: &str, model: &str) -> Option<(&str, Entry)> {
        if !SERVE_ANY_VENDOR.contains(&provider) {
            return None;
        }
        let mut names = built_in().map(|(name, _)| name);
        let is_it = |listed: &&str| name::is_same_model(listed, model);
        let added = self.0.keys().map(String::as_str).find(is_it);
        let name = added.or_else(|| names.find(is_it))?;
        Some((name, self.listed_as(name)?))
    }
}

/// Each built-in model's name, and its figures as JSON text.
fn built_in<'a>() -> impl Iterator<Item = (&'a str, &'a str)> {
    BUILT_IN.lines().filter_map(|line| line.strip_prefix("    \"")?.split_once('"'))
}

fn parse(figures: &str) -> Option<Entry> {
    serde_json::from_str(figures.trim_matches([':', ','])).ok()
}
