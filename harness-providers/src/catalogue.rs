//! Models' windows, output limits and prices.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::{Arc, LazyLock};
use std::time::{SystemTime, UNIX_EPOCH};

use harness_core::Price;
use harness_core::model::ModelInfo;
use serde::Deserialize;

use crate::ConfigError;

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
pub struct Catalogue(Arc<File>);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    date: String,
    models: BTreeMap<String, Entry>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    context_window: Option<NonZeroU64>,
    max_output_tokens: Option<NonZeroU64>,
    price: Option<Rates>,
    price_change: Option<PriceChange>,
}

/// Dollars a million tokens.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rates {
    input: Amount,
    output: Amount,
    cache_read: Option<Amount>,
    cache_write: Option<Amount>,
    long_input: Option<LongInput>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongInput {
    above: u64,
    input_times: Amount,
    output_times: Amount,
}

/// A change that the vendor has announced.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct PriceChange {
    unix_time: u64,
    price: Rates,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Amount(f64);

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if number >= 0.0 { Ok(Self(number)) } else { Err("a price cannot be negative") }
    }
}

impl Default for Catalogue {
    fn default() -> Self {
        static BUILT_IN: LazyLock<Catalogue> = LazyLock::new(|| {
            let file = serde_json::from_str(include_str!("catalogue.json"));
            Catalogue(Arc::new(file.expect("the built-in catalogue should be valid")))
        });
        BUILT_IN.clone()
    }
}

impl Catalogue {
    /// Adds the models in a JSON text. For a model that is here already, a field that the text
    /// leaves out keeps its value.
    pub fn extended_with(mut self, json: &str) -> Result<Self, ConfigError> {
        let added: File =
            serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|error| {
                ConfigError::caused(
                    "the model catalogue",
                    format!("cannot be read: {error}"),
                    error,
                )
            })?;
        let models = &mut Arc::make_mut(&mut self.0).models;
        for (name, new) in added.models {
            let (preset, model) = crate::builder::parse_name(&name)?;
            let old = models.entry(format!("{}/{model}", preset.name)).or_default();
            *old = Entry {
                context_window: new.context_window.or(old.context_window),
                max_output_tokens: new.max_output_tokens.or(old.max_output_tokens),
                price: new.price.or(old.price),
                price_change: new.price_change.or(old.price_change.filter(|_| new.price.is_none())),
            };
        }
        Ok(self)
    }

    /// The day on which the built-in figures were checked, as `YYYY-MM-DD`.
    pub fn date(&self) -> &str {
        &self.0.date
    }

    /// What is known of `provider/name`, at today's price.
    ///
    /// A name that ends in a date finds the entry without it. `openai-chat` finds a model of any
    /// vendor, and `openrouter` finds the vendor's limits but not its price.
    pub fn get(&self, name: &str) -> Option<ModelInfo> {
        let entry = self.find(name).or_else(|| self.find(without_date(name)))?;
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let changed = entry.price_change.filter(|change| change.unix_time <= now);
        let mut info = ModelInfo::new(name);
        info.context_window = entry.context_window.map_or(info.context_window, NonZeroU64::get);
        info.max_output_tokens = entry.max_output_tokens.map(NonZeroU64::get);
        info.price = changed.map(|change| change.price).or(entry.price).map(Rates::price);
        Some(info)
    }

    fn find(&self, name: &str) -> Option<Entry> {
        // OpenRouter writes `5.5` where Anthropic writes `5-5`.
        let bare = |name: &str| name.rsplit('/').next().unwrap_or(name).replace('.', "-");
        let of_any_vendor = || {
            let wanted = bare(name);
            self.0.models.iter().find(|(known, _)| bare(known) == wanted).map(|(_, entry)| *entry)
        };
        self.0.models.get(name).copied().or_else(|| match name.split_once('/')? {
            ("openai-chat", model) if !model.contains('/') => of_any_vendor(),
            ("openrouter" | "openai-chat", _) => {
                Some(Entry { price: None, price_change: None, ..of_any_vendor()? })
            }
            _ => None,
        })
    }
}

impl Rates {
    fn price(self) -> Price {
        let or_fresh = |rate: Option<Amount>| rate.unwrap_or(self.input).0;
        let price = Price::usd_per_million(self.input.0, self.output.0)
            .with_cache(or_fresh(self.cache_read), or_fresh(self.cache_write));
        self.long_input.map_or(price, |long| {
            price.with_long_input(long.above, long.input_times.0, long.output_times.0)
        })
    }
}

/// Drops an ending such as `-20261001` or `-2026-10-01`.
fn without_date(name: &str) -> &str {
    let strip = |pattern: &str| {
        let (start, end) = name.split_at_checked(name.len().checked_sub(pattern.len())?)?;
        (end.replace(|c: char| c.is_ascii_digit(), "0") == pattern).then_some(start)
    };
    strip("-00000000").or_else(|| strip("-0000-00-00")).unwrap_or(name)
}
