//! One model's figures, as the catalogue's JSON gives them.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use harness_core::__private::with_guessed_window;
use harness_core::Price;
use harness_core::model::ModelInfo;
use serde::Deserialize;

use crate::preset::Preset;

const STANDARD_TIER: &str = "standard";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Entry {
    context_window: Option<NonZeroU64>,
    max_output_tokens: Option<NonZeroU64>,
    takes_images: Option<bool>,
    takes_documents: Option<bool>,
    cache_seconds: Option<u64>,
    price: Option<Rates>,
    price_change: Option<PriceChange>,
    /// How many times the price each of Bedrock's regions asks.
    region_times: Option<BTreeMap<String, Amount>>,
    /// The same, for the region that the model was asked for in.
    #[serde(skip)]
    times: Option<Amount>,
}

/// Dollars a million tokens.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rates {
    input: Amount,
    output: Amount,
    cache_read: Option<Amount>,
    cache_write: Option<Amount>,
    long_cache: Option<LongCache>,
    long_input: Option<LongInput>,
    /// The service tiers other than the standard one.
    #[serde(default)]
    tiers: BTreeMap<String, Rates>,
}

/// A dearer write that the cache keeps for longer.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongCache {
    seconds: u64,
    write: Amount,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct LongInput {
    above: u64,
    input_times: Amount,
    output_times: Amount,
}

/// A change that the vendor has announced.
#[derive(Clone, Debug, Deserialize)]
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

impl Entry {
    /// What holds for all of a provider's models.
    pub(super) fn of(preset: Option<Preset>) -> Self {
        let cache_life = preset.and_then(|preset| preset.cache_life);
        Self { cache_seconds: cache_life.map(|life| life.as_secs()), ..Self::default() }
    }

    /// These figures, and `old`'s for the fields that they lack.
    pub(super) fn or(self, old: Self) -> Self {
        Self {
            context_window: self.context_window.or(old.context_window),
            max_output_tokens: self.max_output_tokens.or(old.max_output_tokens),
            takes_images: self.takes_images.or(old.takes_images),
            takes_documents: self.takes_documents.or(old.takes_documents),
            cache_seconds: self.cache_seconds.or(old.cache_seconds),
            price_change: self.price_change.or(old.price_change.filter(|_| self.price.is_none())),
            price: self.price.or(old.price),
            region_times: self.region_times.or(old.region_times),
            times: self.times,
        }
    }

    pub(super) fn without_price(self) -> Self {
        Self { price: None, price_change: None, ..self }
    }

    pub(super) fn in_region(self, region: Option<&str>) -> Self {
        let times = region.and_then(|region| self.region_times.as_ref()?.get(region).copied());
        Self { times, ..self }
    }

    pub(super) fn is_free(&self) -> bool {
        self.price.as_ref().is_some_and(|rates| rates.input.0 + rates.output.0 == 0.0)
    }

    pub(super) fn info(&self, name: &str) -> ModelInfo {
        let mut info = match self.context_window {
            Some(tokens) => ModelInfo::new(name).with_context_window(tokens.get()),
            None => with_guessed_window(ModelInfo::new(name)),
        };
        info.max_output_tokens = self.max_output_tokens.map(NonZeroU64::get);
        (info.takes_images, info.takes_documents) = (self.takes_images, self.takes_documents);
        info.cache_life = self.cache_seconds.map_or(info.cache_life, Duration::from_secs);
        info.price = self.price(STANDARD_TIER, Duration::ZERO);
        info
    }

    pub(super) fn price(&self, tier: &str, cache_life: Duration) -> Option<Price> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let changed = self.price_change.as_ref().filter(|change| change.unix_time <= now);
        let standard = changed.map(|change| &change.price).or(self.price.as_ref())?;
        let rates = if tier == STANDARD_TIER { standard } else { standard.tiers.get(tier)? };
        let lasts = |seconds| cache_life <= Duration::from_secs(seconds);
        let write = match lasts(self.cache_seconds.unwrap_or_default()) {
            true => rates.cache_write,
            false => Some(rates.long_cache.filter(|long| lasts(long.seconds))?.write),
        };
        let times = self.times.map_or(1.0, |times| times.0);
        let usd = |rate: Option<Amount>| rate.unwrap_or(rates.input).0 * times;
        let price = Price::usd_per_million(rates.input.0 * times, rates.output.0 * times)
            .with_cache(usd(rates.cache_read), usd(write));
        Some(rates.long_input.map_or(price, |long| {
            price.with_long_input(long.above, long.input_times.0, long.output_times.0)
        }))
    }
}
