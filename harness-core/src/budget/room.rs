//! How long a reply may be. A budget with room for the longest changes nothing in the request.

use crate::Cost;
use crate::model::ModelInfo;

/// A smaller cap than this buys nothing, and some providers refuse it.
const LEAST_OUTPUT: u64 = 16;
/// A cap that nearly all models accept, and that few replies reach.
pub(super) const SAFE_OUTPUT: u64 = 8192;
/// The cap for a model whose own limit is unknown. Models that always think need about this much.
const LARGE_OUTPUT: u64 = 64_000;

/// Which caps on output a model has been seen to accept. It matters where its own limit is not
/// known.
#[derive(Clone, Copy, Default)]
pub(super) enum CapSupport {
    #[default]
    Untried,
    TakesLargeCaps,
    OnlySafeCaps,
}

/// The output that one attempt may have.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) output: u64,
    /// The cap to send. There is none if the model cannot write more than `output` anyway.
    pub(super) cap: Option<u64>,
    /// Whether the model might refuse the cap as too high.
    pub(super) is_untried: bool,
    /// Whether the cap was kept low because a higher one was just refused.
    pub(super) is_second_try: bool,
}

/// All that decides how much room a request is given.
pub(super) struct RoomRequest<'a> {
    pub(super) model: &'a ModelInfo,
    /// The cap in its settings.
    pub(super) asked: Option<u64>,
    pub(super) input: u64,
    /// What it may cost beside its tokens.
    pub(super) fees: Cost,
    pub(super) cap_support: CapSupport,
    pub(super) is_second_try: bool,
}

impl RoomRequest<'_> {
    /// The longest reply that the request can get as it stands.
    pub(super) fn most(&self) -> u64 {
        match (self.asked, self.model.max_output_tokens) {
            (Some(asked), Some(limit)) => asked.min(limit),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => self.model.context_window,
        }
    }

    pub(super) fn least(&self) -> u64 {
        LEAST_OUTPUT.min(self.most())
    }

    /// Its room, when the budgets can pay for `affordable` tokens of output.
    pub(super) fn within(&self, affordable: u64) -> Room {
        let is_second_try = self.is_second_try;
        let plain = |output, cap| Room { output, cap, is_untried: false, is_second_try };
        if self.asked.is_some() {
            return plain(affordable, Some(affordable));
        }
        if affordable >= self.most() {
            return plain(affordable, None);
        }
        // Servers refuse a cap that the window has no room for.
        let left = self.model.context_window.saturating_sub(self.input);
        let (ceiling, is_untried) = match (self.model.max_output_tokens, self.cap_support) {
            (Some(_), _) => (left.max(SAFE_OUTPUT), false),
            (None, CapSupport::Untried) if !is_second_try => (left.min(LARGE_OUTPUT), true),
            (None, CapSupport::TakesLargeCaps) => (left.min(LARGE_OUTPUT), false),
            (None, _) => (left.min(SAFE_OUTPUT), false),
        };
        let output = affordable.min(ceiling.max(LEAST_OUTPUT));
        Room { is_untried: is_untried && output > SAFE_OUTPUT, ..plain(output, Some(output)) }
    }
}

/// The largest number from `least` to `most` that fits.
pub(super) fn largest(mut least: u64, mut most: u64, fits: impl Fn(u64) -> bool) -> Option<u64> {
    if fits(most) {
        return Some(most);
    }
    if !fits(least) {
        return None;
    }
    while least + 1 < most {
        let middle = u64::midpoint(least, most);
        if fits(middle) { least = middle } else { most = middle }
    }
    Some(least)
}
