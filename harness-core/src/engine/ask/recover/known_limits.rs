//! The limits that refusals have revealed: a smaller window, no images and the like. They are kept
//! in the session's state, so a resume knows them too.

use serde::{Deserialize, Serialize};

use super::order::{Cause, takes_no_images};
use super::remedy::{Remedy, pdfs};
use super::set_state;
use super::trial::Trial;
use crate::Message;
use crate::engine::ask::NextRequest;
use crate::message::{last_reply, unanswered};
use crate::model::{ModelError, ModelInfo, Reply, Settings};
use crate::session::SessionContext;

const KEY: &str = "learnt_of_model";

/// How many cures in a row show that the server refuses the thing itself, and not one bad example.
const REASONING_CURES: u8 = 2;
const IMAGE_CURES: u8 = 3;
const DOCUMENT_CURES: u8 = 3;

/// What a model's server has turned out not to take. It holds for one model with one stated window,
/// and is forgotten when either changes.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(in crate::engine::ask) struct KnownLimits {
    model: String,
    stated_window: u64,
    /// Compaction keeps within this. It stops no request, as it may be wrong or be raised.
    window: Option<u64>,
    output: Option<u64>,
    /// A shorter history has cured a refusal whose words said nothing of length.
    length_is_suspect: bool,
    reasoning_cures: u8,
    image_cures: u8,
    document_cures: u8,
    /// Whose cures those are, as a router or a fallback has several models behind one name.
    cured_model: Option<String>,
}

impl KnownLimits {
    pub(in crate::engine::ask) fn load(session: &SessionContext, model: &ModelInfo) -> Self {
        let is_of_model =
            |it: &Self| it.model == model.name && it.stated_window == model.context_window;
        session.state(KEY).filter(is_of_model).unwrap_or_default()
    }

    /// The model, with the window that compaction should keep within.
    pub(in crate::engine::ask) fn narrowed(&self, model: &ModelInfo) -> ModelInfo {
        let mut model = model.clone();
        model.context_window = model.context_window.min(self.window.unwrap_or(u64::MAX));
        model
    }

    pub(super) fn with_output_limit(&self, mut settings: Settings) -> Settings {
        settings.max_output_tokens =
            settings.max_output_tokens.into_iter().chain(self.output).min();
        settings
    }
}

/// Whether the next request goes to a model that takes no images. After the user has spoken, that
/// is left for the server to say: a router may choose anew, and the user is to be told.
pub(super) fn refuses_images(turn: &NextRequest<'_>) -> bool {
    turn.known_limits.image_cures >= IMAGE_CURES && goes_to_cured_model(turn)
}

/// The same for PDFs.
pub(super) fn refuses_documents(turn: &NextRequest<'_>) -> bool {
    turn.known_limits.document_cures >= DOCUMENT_CURES && goes_to_cured_model(turn)
}

fn goes_to_cured_model(turn: &NextRequest<'_>) -> bool {
    let state = &turn.journal.state;
    state.last_reply.as_ref().is_some_and(|reply| reply.model == turn.known_limits.cured_model)
        && !unanswered(state.history.messages()).any(|(_, message)| message.is_users_words())
}

/// Takes note that `cure` got `reply` where the history as it stands got `refusal`.
pub(super) fn update_from_cure(
    turn: &mut NextRequest<'_>,
    cure: &Trial,
    refusal: &ModelError,
    reply: &Reply,
) {
    let (known_limits, messages) = (&mut turn.known_limits, turn.journal.state.history.messages());
    if cure.has(Remedy::Shorter) || cure.stated_limit.is_some() {
        let is_certain =
            Cause::of(refusal) == Some(Cause::Tokens) || known_limits.length_is_suspect;
        // A stated limit that is known already has not been enough: our count is under theirs.
        let new_limit = cure
            .stated_limit
            .filter(|limit| known_limits.window.is_none_or(|known| *limit < known));
        let measured = (is_certain && cure.has(Remedy::Shorter)).then_some(cure.refused_tokens);
        known_limits.window = new_limit.or(measured).into_iter().chain(known_limits.window).min();
        known_limits.length_is_suspect = true;
    }
    if cure.has(Remedy::LessOutput) {
        known_limits.output = cure.settings.max_output_tokens;
    }
    if known_limits.cured_model != reply.model {
        (known_limits.cured_model, known_limits.reasoning_cures, known_limits.image_cures) =
            (reply.model.clone(), 0, 0);
        known_limits.document_cures = 0;
    }
    // What stands before the last reply, the server has taken.
    let taken = &messages[..last_reply(messages).unwrap_or(0)];
    let in_a_row = |cures: u8, was_taken: bool| if was_taken { 1 } else { cures.saturating_add(1) };
    if cure.has(Remedy::Reasoning) {
        known_limits.reasoning_cures =
            in_a_row(known_limits.reasoning_cures, taken.iter().any(Message::has_reasoning));
    }
    let has_images = |messages: &[Message]| messages.iter().any(|message| message.images() > 0);
    let took_images = cure.has(Remedy::NewImages) || cure.has(Remedy::AllImages);
    if took_images && !has_images(cure.messages()) {
        known_limits.image_cures = match takes_no_images(&turn.model, refusal) {
            true => IMAGE_CURES,
            false => in_a_row(known_limits.image_cures, has_images(taken)),
        };
    }
    let has_pdfs = |messages: &[Message]| messages.iter().flat_map(pdfs).next().is_some();
    let is_of_size = matches!(Cause::of(refusal), Some(Cause::Tokens | Cause::Bytes));
    if has_pdfs(messages) && !has_pdfs(cure.messages()) && !is_of_size {
        known_limits.document_cures = in_a_row(known_limits.document_cures, has_pdfs(taken));
    }
    save(turn);
}

/// Forgets what `reply` disproves, and keeps from it what the server would not take back.
pub(super) fn update_from_reply(turn: &mut NextRequest<'_>, reply: &mut Reply) {
    let input = reply.usage.map_or(0, |usage| usage.total_input());
    if turn.known_limits.window.take_if(|window| input > *window).is_some() {
        save(turn);
    }
    let sent = turn.journal.state.history.messages();
    if turn.known_limits.image_cures > 0
        && unanswered(sent).any(|(_, message)| message.images() > 0)
    {
        turn.known_limits.image_cures = 0;
        save(turn);
    }
    if turn.known_limits.document_cures > 0
        && unanswered(turn.journal.state.history.messages())
            .any(|(_, message)| pdfs(message).next().is_some())
    {
        turn.known_limits.document_cures = 0;
        save(turn);
    }
    if turn.known_limits.reasoning_cures >= REASONING_CURES
        && reply.model == turn.known_limits.cured_model
        && let Some(plain) = reply.message.without_reasoning()
    {
        reply.message = plain;
    }
}

fn save(turn: &mut NextRequest<'_>) {
    (turn.known_limits.model, turn.known_limits.stated_window) =
        (turn.model.name.clone(), turn.model.context_window);
    set_state(turn, KEY, &turn.known_limits);
}
