//! Questions and their answers, as plain data.

use harness_core::session::{Answer, Needs, PendingCall};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{AskUserQuestionInput, NAME};

/// One thing that the user is asked. Its text is the model's, so escape it where you show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct Question {
    /// The whole question.
    #[schemars(description = "")]
    pub question: String,
    /// A short label
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub header: String,
    /// What the user can choose from. They may always answer in their own words instead.
    #[schemars(description = "", length(min = 2, max = 4))]
    pub options: Vec<Choice>,
    /// Whether several options may be chosen.
    #[serde(default, rename = "multiSelect", skip_serializing_if = "std::ops::Not::not")]
    #[schemars(description = "")]
    pub multi_select: bool,
}

/// One option of a [`Question`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct Choice {
    /// A few words, which are the answer if it is chosen.
    #[schemars(description = "")]
    pub label: String,
    /// What choosing it means. It may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(description = "")]
    pub description: String,
}

impl Question {
    /// A question with no options yet.
    pub fn new(question: impl Into<String>) -> Self {
        let (header, options) = Default::default();
        Self { question: question.into(), header, options, multi_select: false }
    }

    /// Sets its label.
    pub fn with_header(self, header: impl Into<String>) -> Self {
        Self { header: header.into(), ..self }
    }

    /// Adds an option.
    pub fn with_option(mut self, label: impl Into<String>, description: impl Into<String>) -> Self {
        self.options.push(Choice { label: label.into(), description: description.into() });
        self
    }

    /// Sets whether several options may be chosen.
    pub fn with_multi_select(self, multi_select: bool) -> Self {
        Self { multi_select, ..self }
    }

    /// The questions that a paused run waits on, if that is what `call` is.
    pub fn of_call(call: &PendingCall) -> Option<Vec<Self>> {
        let input = (call.tool == NAME && call.needs == Needs::Result).then_some(&call.input)?;
        AskUserQuestionInput::deserialize(input).ok().map(|input| input.questions)
    }

    /// The answer that a typed line means. An option is chosen by its label or else its number,
    /// and several, where that is allowed, as in `1, 3`. Other text is the user's own answer.
    pub fn read_answer(&self, typed: &str) -> Vec<String> {
        let typed = typed.trim();
        let label = |word: &str| {
            let named = self.options.iter().find(|it| it.label.eq_ignore_ascii_case(word));
            let numbered = || self.options.get(word.parse::<usize>().ok()?.checked_sub(1)?);
            named.or_else(numbered).map(|option| option.label.clone())
        };
        let several = |separators: &[char]| {
            let words = typed.split(separators).map(str::trim).filter(|word| !word.is_empty());
            let labels = words.map(label).collect::<Option<Vec<_>>>();
            labels.filter(|labels| self.multi_select && !labels.is_empty())
        };
        (label(typed).map(|label| vec![label]))
            .or_else(|| several(&[',']))
            .or_else(|| several(&[',', ' ']))
            .unwrap_or_else(|| Vec::from_iter((!typed.is_empty()).then(|| typed.into())))
    }
}

/// What a [`Respondent`](super::Respondent) says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Response {
    /// For each question in order, the labels chosen or the user's own words. A question with
    /// none was skipped.
    Answers(Vec<Vec<String>>),
    /// There will be no answer, for this reason, which may be empty.
    Decline(String),
    /// Pause the run, to be [answered](harness_core::Session::answer) and resumed later, in any
    /// process that has the store.
    Pause,
}

impl Response {
    /// What to give [`Session::answer`](harness_core::Session::answer) for a run that paused on
    /// `questions`. There is nothing to give for a pause.
    pub fn to_answer(&self, questions: &[Question]) -> Option<Answer> {
        self.text_for_model(questions).map(Answer::output)
    }

    /// What the model is told.
    pub(super) fn text_for_model(&self, questions: &[Question]) -> Option<String> {
        match self {
            Self::Answers(answers) => {
                let line = |(index, asked): (usize, &Question)| {
                    let answer = answers.get(index).filter(|answer| !answer.is_empty());
                    let answer = answer.map_or("(no answer)".into(), |answer| answer.join(", "));
                    format!("\n{} -> {answer}", asked.question)
                };
                let lines: String = questions.iter().enumerate().map(line).collect();
                Some(format!("The user answered:{lines}"))
            }
            Self::Decline(reason) => {
                let reason = if reason.is_empty() { ".".into() } else { format!(": {reason}") };
                Some(format!(
                    "The user gave no answer{reason}\nDo not ask again. If you go on, say what you assumed."
                ))
            }
            Self::Pause => None,
        }
    }
}
