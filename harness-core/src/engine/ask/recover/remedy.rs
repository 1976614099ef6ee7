//! The ways to make a request plainer, each as an edit of the history.

use crate::Message;
use crate::compact::{Compaction, HistoryEdit};
use crate::message::{Block, Document, first_reply, last_reply, unanswered};

const NO_IMAGE: &str = "[An image was here, but the model's provider did not accept it.]";
const NO_RESULT: &str = "[The call ended, but its output is withheld, as the model's provider refused the request that held it. If you need it, ask for less of it or in another form.]";
const NO_NOTE: &str =
    "[A note was here, but the model's provider refused the request that held it.]";
const NO_PROMPT: &str =
    "[An earlier message from the user was left out here, as the model's provider refused it.]";
const NO_TURNS: &str = "[Earlier turns were dropped, as the model's provider refused them. Look again at anything from them that you need.]";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Remedy {
    /// No thinking, signatures or blocks of the provider's own.
    Reasoning,
    /// The older half.
    OlderImages,
    /// Those since the last reply.
    NewImages,
    AllImages,
    /// As for images, but each gives way to its text.
    OlderDocuments,
    NewDocuments,
    AllDocuments,
    /// A lower limit on the reply, where the server counts that towards the window.
    LessOutput,
    /// Whatever the compactor does to halve it.
    Shorter,
    /// The user's words from earlier runs that no reply follows.
    EarlierPrompts,
    /// The results and notes that follow the last reply.
    Results,
    /// Every reply and result.
    Turns,
}

impl Remedy {
    /// The edit for a remedy that needs no compactor. The run began at position `began` of the log.
    pub(super) fn edit(self, history: &Compaction, began: u64) -> HistoryEdit {
        let messages = history.messages();
        let all = || messages.iter().enumerate();
        match self {
            Self::Reasoning => all()
                .filter(|(_, message)| message.has_reasoning())
                .fold(HistoryEdit::new(), |edit, (at, message)| {
                    edit.replace(at..at + 1, message.without_reasoning())
                }),
            Self::OlderImages => {
                without_images(all(), messages.iter().map(Message::images).sum::<usize>() / 2)
            }
            Self::NewImages => without_images(unanswered(messages), usize::MAX),
            Self::AllImages => without_images(all(), usize::MAX),
            Self::OlderDocuments => {
                let count = messages.iter().flat_map(pdfs).count();
                as_text(history, began, all(), count / 2)
            }
            Self::NewDocuments => as_text(history, began, unanswered(messages), usize::MAX),
            Self::AllDocuments => as_text(history, began, all(), usize::MAX),
            Self::EarlierPrompts => {
                let is_earlier =
                    |at: usize| history.sources[at].is_some_and(|source| source.0 < began);
                let mut note = Some(Message::note(NO_PROMPT));
                unanswered(messages)
                    .filter(|(at, message)| message.is_users_words() && is_earlier(*at))
                    .fold(HistoryEdit::new(), |edit, (at, _)| edit.replace(at..at + 1, note.take()))
            }
            // Notes before the first reply hold a project's instructions.
            Self::Results if last_reply(messages).is_none() => HistoryEdit::new(),
            Self::Results => unanswered(messages)
                .take_while(|(_, message)| !message.is_users_words())
                .fold(HistoryEdit::new(), |edit, (at, new)| {
                    edit.replace(at..at + 1, [withheld(new)])
                }),
            Self::Turns => first_reply(messages).map_or_else(HistoryEdit::new, |start| {
                let note = Some(Message::note(NO_TURNS));
                HistoryEdit::new().drop_turns(messages, start..messages.len(), note)
            }),
            Self::LessOutput | Self::Shorter => HistoryEdit::new(),
        }
    }

    /// What the user is told.
    pub(super) fn description(self) -> &'static str {
        match self {
            Self::Reasoning => "earlier reasoning was left out",
            Self::OlderImages | Self::NewImages | Self::AllImages => {
                "images were taken out of the conversation"
            }
            Self::OlderDocuments | Self::NewDocuments | Self::AllDocuments => {
                "PDFs were replaced by their text"
            }
            Self::LessOutput => "the longest reply was lowered",
            Self::Shorter => "the history was compacted",
            Self::EarlierPrompts => "an earlier prompt was left out",
            Self::Results => "the latest results were withheld",
            Self::Turns => "earlier turns were dropped",
        }
    }
}

/// Puts a note in the place of the first `count` images among `messages`.
fn without_images<'a>(
    messages: impl Iterator<Item = (usize, &'a Message)>,
    mut count: usize,
) -> HistoryEdit {
    let mut edit = HistoryEdit::new();
    for (at, message) in messages {
        if count > 0 && message.images() > 0 {
            edit = edit
                .replace(at..at + 1, [message.with_content(noted(message.content(), &mut count))]);
        }
    }
    edit
}

fn noted(blocks: &[Block], count: &mut usize) -> Vec<Block> {
    let mut blocks = blocks.to_vec();
    for block in &mut blocks {
        match block {
            Block::Image(_) if *count > 0 => (*block, *count) = (Block::text(NO_IMAGE), *count - 1),
            Block::Result(result) => result.content = noted(&result.content, count),
            _ => {}
        }
    }
    blocks
}

pub(super) fn pdfs(message: &Message) -> impl Iterator<Item = &Document> {
    message.documents().filter(|document| document.is_pdf())
}

/// Whether message `at` is a prompt of this run that waits for its reply. A PDF in it that has no
/// text stays, as an answer without it would be no answer.
pub(super) fn is_open_prompt(history: &Compaction, began: u64, at: usize) -> bool {
    history.messages()[at].is_users_words()
        && last_reply(history.messages()) < Some(at)
        && history.sources[at].is_none_or(|source| source.0 >= began)
}

/// Puts their text in the place of the first `count` PDFs among `messages`.
fn as_text<'a>(
    history: &Compaction,
    began: u64,
    messages: impl Iterator<Item = (usize, &'a Message)>,
    mut count: usize,
) -> HistoryEdit {
    let mut edit = HistoryEdit::new();
    for (at, message) in messages.filter(|(_, message)| pdfs(message).next().is_some()) {
        let (before, needs_text) = (count, is_open_prompt(history, began, at));
        let plain = message.with_documents_as_text(|document| {
            let goes = count > 0 && document.is_pdf() && (!needs_text || document.text().is_some());
            count -= usize::from(goes);
            goes
        });
        if count < before {
            edit = edit.replace(at..at + 1, [plain]);
        }
    }
    edit
}

fn withheld(message: &Message) -> Message {
    let Some(mut result) = message.result().cloned() else { return Message::note(NO_NOTE) };
    result.content = vec![Block::text(NO_RESULT)];
    result.into()
}
