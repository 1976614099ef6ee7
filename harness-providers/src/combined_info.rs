//! One [`ModelInfo`] for a wrapper that may ask any of several models.

use std::sync::Arc;

use harness_core::__private::narrow_window;
use harness_core::model::ModelInfo;
use harness_core::{Model, Price};

/// What holds whichever model answers: the smallest limits and the dearest rates, under the first
/// one's name. The price is unknown if any of theirs is.
pub(crate) fn combined_info<'a>(models: impl IntoIterator<Item = &'a Arc<dyn Model>>) -> ModelInfo {
    let combine = |mut all: ModelInfo, next: ModelInfo| {
        narrow_window(&mut all, &next);
        all.takes_images = by_all(all.takes_images, next.takes_images);
        all.takes_documents = by_all(all.takes_documents, next.takes_documents);
        all.max_output_tokens =
            all.max_output_tokens.into_iter().chain(next.max_output_tokens).min();
        // A refresh could reach another model than the one whose cache it is meant for.
        all.refreshes_cache = false;
        all.search_fee = all.search_fee.max(next.search_fee);
        all.cache_life = all.cache_life.max(next.cache_life);
        all.price = all.price.zip(next.price).map(|(a, b)| Price::dearest(a, b));
        all
    };
    let infos = models.into_iter().map(|model| model.info());
    infos.reduce(combine).unwrap_or_else(|| ModelInfo::new("none"))
}

/// Where the models differ, it depends on which one answers, and so is not known.
fn by_all(one: Option<bool>, other: Option<bool>) -> Option<bool> {
    one.filter(|_| one == other)
}
