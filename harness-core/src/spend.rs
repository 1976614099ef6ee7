//! Tokens and money.

use std::fmt;
use std::iter::Sum;
use std::ops::{Add, AddAssign};
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

/// Tokens, each counted under exactly one heading.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// Input that was neither read from the provider's cache nor written to it.
    pub input: u64,
    /// Input read from the cache.
    pub cache_read: u64,
    /// Input written to the cache.
    pub cache_write: u64,
    /// Output, thinking included.
    pub output: u64,
    #[serde(skip)]
    pub(crate) receipt: Receipt,
}

/// Says which request a usage was counted for. It rides in the usage, so that a wrapper that copies
/// that into a reply of its own is not billed twice. It plays no part in equality.
#[derive(Clone, Copy, Default, Eq)]
pub(crate) struct Receipt(u64);

impl Receipt {
    pub(crate) fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    pub(crate) fn is(self, other: Self) -> bool {
        self.0 == other.0
    }
}

impl PartialEq for Receipt {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl fmt::Debug for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Usage")
            .field("input", &self.input)
            .field("cache_read", &self.cache_read)
            .field("cache_write", &self.cache_write)
            .field("output", &self.output)
            .finish()
    }
}

impl Usage {
    /// Fresh input and output.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }

    /// Sets the input that was read from and written to the cache.
    pub fn with_cache(self, read: u64, write: u64) -> Self {
        Self { cache_read: read, cache_write: write, ..self }
    }

    /// All input, cached or not.
    pub fn total_input(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// All input and output.
    pub fn total(&self) -> u64 {
        self.total_input().saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.output = self.output.saturating_add(other.output);
    }
}

/// An amount of money, held as whole billionths of a US dollar.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Cost(u64);

impl Cost {
    /// The nearest amount to `usd`. One that is negative or not a number is zero.
    pub fn from_usd(usd: f64) -> Self {
        Self((usd * 1e9).round() as u64)
    }

    /// An exact amount.
    pub fn from_nano_usd(nano_usd: u64) -> Self {
        Self(nano_usd)
    }

    /// In dollars, for display.
    pub fn as_usd(self) -> f64 {
        self.0 as f64 / 1e9
    }

    /// The exact amount.
    pub fn as_nano_usd(self) -> u64 {
        self.0
    }
}

/// Saturates.
impl Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        costs.fold(Self::default(), Add::add)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${:.4}", self.as_usd())
    }
}

/// What a million tokens of each kind cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Price {
    /// Fresh input.
    pub input: Cost,
    /// Output.
    pub output: Cost,
    /// Input read from the cache.
    pub cache_read: Cost,
    /// Input written to the cache.
    pub cache_write: Cost,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    long_input: Option<LongInput>,
}

/// Dearer rates for a request with much input, as percentages of the usual ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct LongInput {
    above: u64,
    input_percent: u32,
    output_percent: u32,
}

impl Price {
    /// In dollars a million tokens. Cached input costs the same as fresh until you say otherwise.
    pub fn usd_per_million(input: f64, output: f64) -> Self {
        let (input, output) = (Cost::from_usd(input), Cost::from_usd(output));
        Self { input, output, cache_read: input, cache_write: input, long_input: None }
    }

    /// Sets the cache's prices, in dollars a million tokens.
    pub fn with_cache(self, read: f64, write: f64) -> Self {
        Self { cache_read: Cost::from_usd(read), cache_write: Cost::from_usd(write), ..self }
    }

    /// Raises the rates of a whole request whose input, cached or not, is over `above` tokens.
    pub fn with_long_input(self, above: u64, input_times: f64, output_times: f64) -> Self {
        let percent = |times: f64| (times.max(1.0) * 100.0).round() as u32;
        let (input_percent, output_percent) = (percent(input_times), percent(output_times));
        Self { long_input: Some(LongInput { above, input_percent, output_percent }), ..self }
    }

    /// A price that is at least each of the two, for any request.
    pub fn dearest(self, other: Self) -> Self {
        let long_input =
            self.long_input.into_iter().chain(other.long_input).reduce(|a, b| LongInput {
                above: a.above.min(b.above),
                input_percent: a.input_percent.max(b.input_percent),
                output_percent: a.output_percent.max(b.output_percent),
            });
        Self {
            input: self.input.max(other.input),
            output: self.output.max(other.output),
            cache_read: self.cache_read.max(other.cache_read),
            cache_write: self.cache_write.max(other.cache_write),
            long_input,
        }
    }

    /// What the `usage` of one request costs, rounded up.
    pub fn cost(&self, usage: &Usage) -> Cost {
        let long = self.long_input.filter(|long| usage.total_input() > long.above);
        let (input, output) =
            long.map_or((100, 100), |long| (long.input_percent, long.output_percent));
        let scaled = [
            (usage.input, self.input, input),
            (usage.output, self.output, output),
            (usage.cache_read, self.cache_read, input),
            (usage.cache_write, self.cache_write, input),
        ]
        .into_iter()
        .fold(0u128, |sum, (tokens, price, percent)| {
            sum.saturating_add(
                (u128::from(tokens) * u128::from(price.0)).saturating_mul(percent.into()),
            )
        });
        Cost(u64::try_from(scaled.div_ceil(100 * 1_000_000)).unwrap_or(u64::MAX))
    }
}

/// Tokens and what they cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Spend {
    /// The tokens.
    pub usage: Usage,
    /// Their cost; `None` if any of them has no known price.
    pub cost: Option<Cost>,
}

impl Spend {
    /// `usage` at `price`.
    pub fn new(usage: Usage, price: Option<Price>) -> Self {
        Self { usage, cost: price.map(|price| price.cost(&usage)) }
    }
}

/// Nothing, at no cost.
impl Default for Spend {
    fn default() -> Self {
        Self { usage: Usage::default(), cost: Some(Cost::default()) }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.cost = self.cost.zip(other.cost).map(|(a, b)| Cost(a.0.saturating_add(b.0)));
    }
}
