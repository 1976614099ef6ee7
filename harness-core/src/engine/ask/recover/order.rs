//! Which remedies are tried for a refusal, and in what order: the one that its words point to, and
//! then the rest, from the one that loses least.

use super::remedy::Remedy::{self, *};
use super::trial::Trial;
use crate::engine::ask::NextRequest;
use crate::engine::ask::compaction::is_due;
use crate::model::{ModelError, ModelErrorKind, ModelInfo};
use Stage::{Alone, OnTop};

/// What a refusal seems to be about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Cause {
    Reasoning,
    Images,
    Tokens,
    Bytes,
    Unknown,
    /// A bare 500, which may have nothing to do with the request.
    Fault,
}

/// The remedies that are applied for one more request.
#[derive(Clone, Copy)]
pub(super) enum Stage {
    /// On the request that was refused.
    Alone(&'static [Remedy]),
    /// On top of those before.
    OnTop(&'static [Remedy]),
}

/// It comes before images, since taking those out also voids any signatures after them.
const REASONING: &[Stage] = &[Alone(&[Reasoning])];
const IMAGES: &[Stage] = &[Alone(&[OlderImages]), Alone(&[NewImages]), Alone(&[AllImages])];
const NO_IMAGES: &[Stage] = &[Alone(&[AllImages])];
const DOCUMENTS: &[Stage] =
    &[Alone(&[OlderDocuments]), Alone(&[NewDocuments]), Alone(&[AllDocuments])];
const NO_DOCUMENTS: &[Stage] = &[Alone(&[AllDocuments])];
const FEWER_BYTES: &[Stage] = &[
    Alone(&[OlderImages, OlderDocuments]),
    OnTop(&[OlderImages, OlderDocuments]),
    OnTop(&[OlderImages, OlderDocuments]),
    OnTop(&[AllImages, AllDocuments]),
];
const FEWER_PAGES: &[Stage] = &[OnTop(&[OlderDocuments]), OnTop(&[AllDocuments])];
const BOTH: &[Stage] = &[Alone(&[Reasoning, AllImages, AllDocuments])];
const REFUSED_BEFORE: &[Stage] = &[Alone(&[EarlierPrompts])];
/// Shorter comes before results: the last request was taken, so leaving out what is new would seem
/// to cure any limit on length, and at every turn.
const TEXT: &[Stage] = &[
    Alone(&[Shorter]),
    OnTop(&[Shorter]),
    Alone(&[EarlierPrompts]),
    Alone(&[Results]),
    Alone(&[Turns]),
    OnTop(&[EarlierPrompts, AllImages, AllDocuments]),
];
const LESS_OUTPUT: &[Stage] = &[Alone(&[LessOutput])];
const SHORTER: &[Stage] = &[
    OnTop(&[Shorter]),
    OnTop(&[LessOutput]),
    OnTop(&[Shorter]),
    OnTop(&[Shorter]),
    OnTop(&[Shorter]),
    OnTop(&[Shorter]),
    OnTop(&[EarlierPrompts]),
    OnTop(&[AllImages]),
    OnTop(&[Results]),
    OnTop(&[Turns, EarlierPrompts]),
];

impl Cause {
    /// `None` where no plainer request can help, or none may be tried: a bad key, an empty account,
    /// a filter, an outage or a wrong address.
    pub(super) fn of(error: &ModelError) -> Option<Self> {
        match error.kind() {
            ModelErrorKind::ContextTooLong if error.counts_bytes() => Some(Self::Bytes),
            ModelErrorKind::ContextTooLong => Some(Self::Tokens),
            ModelErrorKind::BadRequest if error.blames_reasoning() => Some(Self::Reasoning),
            ModelErrorKind::BadRequest if error.blames_images() => Some(Self::Images),
            ModelErrorKind::BadRequest if !error.blames_address() => Some(Self::Unknown),
            _ => error.is_server_fault().then_some(Self::Fault),
        }
    }
}

pub(super) fn takes_no_images(model: &ModelInfo, error: &ModelError) -> bool {
    error.says_text_only() || model.takes_images == Some(false)
}

/// `was_refused_before` if an earlier run was refused at this same place, and nothing cured that.
pub(super) fn for_cause(
    turn: &NextRequest<'_>,
    cause: Cause,
    refused: &Trial,
    error: &ModelError,
    was_refused_before: bool,
) -> Vec<Stage> {
    let images = if takes_no_images(&turn.model, error) { NO_IMAGES } else { IMAGES };
    let images = &[images, NO_DOCUMENTS].concat()[..];
    let first = if was_refused_before { REFUSED_BEFORE } else { &[] };
    let shorter = || {
        let history = refused.as_too_long();
        let is_hopeless = refused.stated_limit.is_some() && history.has_prompt_too_large();
        if is_due(turn, &history) && !is_hopeless { SHORTER } else { &[] }
    };
    let is_of_size = matches!(cause, Cause::Tokens | Cause::Bytes);
    let blamed = if error.blames_documents() && !is_of_size { DOCUMENTS } else { &[] };
    let rest = match cause {
        Cause::Images => [images, first, REASONING, BOTH, TEXT].concat(),
        Cause::Tokens => [first, LESS_OUTPUT, FEWER_PAGES, shorter()].concat(),
        Cause::Bytes => [FEWER_BYTES, first, LESS_OUTPUT, shorter()].concat(),
        Cause::Reasoning => [REASONING, first, images, BOTH, TEXT].concat(),
        Cause::Fault if !was_refused_before => [REASONING, images, BOTH].concat(),
        Cause::Unknown | Cause::Fault => [first, REASONING, images, BOTH, TEXT].concat(),
    };
    [blamed, &rest].concat()
}
