//! Questions for the user: the tool that asks them, and the trait of whoever answers.
//!
//! The tool cannot be made without a [`Respondent`], so a model is never offered a way to ask that
//! leads to nobody. A program that cannot answer at once gives it [`Pause`], and answers the paused
//! run later.

mod question;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use harness_core::__private::{Dialect, Toolset};
use harness_core::permission::Pause;
use harness_core::{
    AnyTool, Effects, RunContext, Tool, ToolContext, ToolOutput, ToolResult, async_trait,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use question::{Choice, Question, Response};

const NAME: &str = "AskUserQuestion";
/// Of all the text of one question, which a person has to read.
const MAX_QUESTION_CHARS: usize = 8_000;

/// Answers the model's questions. An async closure is one, and so is [`Pause`].
#[async_trait]
pub trait Respondent: Send + Sync + 'static {
    /// Puts the questions to a person. Subagents can ask side by side. The future is dropped on a
    /// cancellation, or after [`Limits::approval_time`](harness_core::Limits::approval_time).
    async fn respond(&self, inquiry: Inquiry) -> Response;
}

#[async_trait]
impl<F, Fut> Respondent for F
where
    F: FnOnce(Inquiry) -> Fut + Clone + Send + Sync + 'static,
    Fut: Future<Output = Response> + Send,
{
    async fn respond(&self, inquiry: Inquiry) -> Response {
        self.clone()(inquiry).await
    }
}

#[async_trait]
impl Respondent for Pause {
    async fn respond(&self, _: Inquiry) -> Response {
        Response::Pause
    }
}

/// Questions that wait for a [`Response`]. It derefs to the context of the call that asks.
#[derive(Clone, Debug)]
pub struct Inquiry {
    context: ToolContext,
    questions: Vec<Question>,
}

impl Inquiry {
    /// What is asked.
    pub fn questions(&self) -> &[Question] {
        &self.questions
    }
}

impl Deref for Inquiry {
    type Target = ToolContext;

    fn deref(&self) -> &ToolContext {
        &self.context
    }
}

/// Lets the model ask the user to choose.
///
/// A run that has one as a [value](harness_core::Task::value) asks that one's respondent instead,
/// so each task of a service can reach its own user.
#[derive(Clone)]
pub struct AskUserQuestion {
    respondent: Arc<dyn Respondent>,
    /// Whether the respondent is [`Pause`], which cannot answer while a call waits.
    #[cfg_attr(not(all(feature = "mcp", unix)), allow(dead_code))]
    pub(crate) only_pauses: bool,
}

/// The arguments of [`AskUserQuestion`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct AskUserQuestionInput {
    /// What is asked.
    #[schemars(description = "", length(min = 1, max = 4))]
    pub questions: Vec<Question>,
    /// Answers by their question's text. Only a hook can give them, and nobody is asked then.
    #[serde(default)]
    #[schemars(skip)]
    pub answers: BTreeMap<String, String>,
}

impl AskUserQuestion {
    /// The tool, with whoever answers.
    pub fn new(respondent: impl Respondent) -> Self {
        let only_pauses = (&respondent as &dyn Any).is::<Pause>();
        Self { respondent: Arc::new(respondent), only_pauses }
    }

    /// Asks on behalf of any tool, whose timeout stands still meanwhile. These questions may have
    /// any number of options, or none.
    pub async fn ask(&self, context: &ToolContext, questions: Vec<Question>) -> Response {
        let response = self.ask_until_timeout(context, questions).await;
        response.unwrap_or_else(|| Response::Decline("none came in time".into()))
    }

    pub(crate) async fn ask_until_timeout(
        &self,
        context: &ToolContext,
        questions: Vec<Question>,
    ) -> Option<Response> {
        let inquiry = Inquiry { context: context.clone(), questions };
        context.wait_for_person(self.respondent.respond(inquiry)).await
    }
}

impl fmt::Debug for AskUserQuestion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(NAME).finish_non_exhaustive()
    }
}

#[async_trait]
impl Tool for AskUserQuestion {
    type Input = AskUserQuestionInput;

    fn name(&self) -> &str {
        NAME
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&AskDialect)
    }

    fn description(&self) -> &str {
        "Asks the user what only they can decide. They can always type another answer."
    }

    fn effects(&self, _: &AskUserQuestionInput, _: &ToolContext) -> Effects {
        Effects::none().uses_session("questions")
    }

    async fn call(&self, input: AskUserQuestionInput, context: &ToolContext) -> ToolResult {
        let AskUserQuestionInput { questions, answers } = input;
        for (index, question) in questions.iter().enumerate() {
            check(question, &questions[..index]).map_err(|problem| {
                format!("Nobody was asked, as question {} {problem}.", index + 1)
            })?;
        }
        let from_hook = |asked: &Question| Vec::from_iter(answers.get(&asked.question).cloned());
        let response = match answers.is_empty() {
            true => context.value::<Self>().unwrap_or(self).ask(context, questions.clone()).await,
            false => Response::Answers(questions.iter().map(from_hook).collect()),
        };
        Ok(response.text_for_model(&questions).map_or_else(ToolOutput::later, Into::into))
    }
}

/// Refuses a question that could not be read, or whose answer could mean two things.
fn check(asked: &Question, earlier: &[Question]) -> Result<(), String> {
    let labels: BTreeSet<_> = asked.options.iter().map(|option| option.label.trim()).collect();
    let texts = asked.options.iter().flat_map(|option| [&option.label, &option.description]);
    let texts = texts.chain([&asked.question, &asked.header]);
    if asked.question.trim().is_empty() {
        Err("is empty".into())
    } else if earlier.iter().any(|other| other.question == asked.question) {
        Err("repeats an earlier one".into())
    } else if labels.len() < asked.options.len() || labels.contains("") {
        Err("needs a different label for each option".into())
    } else if texts.map(|text| text.chars().count()).sum::<usize>() > MAX_QUESTION_CHARS {
        Err(format!("has over {MAX_QUESTION_CHARS} characters with its options"))
    } else {
        Ok(())
    }
}

struct AskDialect;

impl Dialect for AskDialect {
    /// It gives way to a user's tool of its name, also to one that a task adds.
    fn suits(&self, _: &str, tools: Toolset<'_>) -> bool {
        !tools.has_own(NAME)
    }

    fn names(&self) -> &[&str] {
        &["ask_user", "ask_question", "ask_followup_question", "request_user_input"]
    }

    /// Takes a lone question for a list of one, and a bare string for an option's label.
    fn restate(
        &self,
        input: &mut Map<String, Value>,
        _: Toolset<'_>,
        _: &RunContext,
    ) -> Result<Option<AnyTool>, String> {
        // A model must not be able to answer in the user's name.
        input.shift_remove("answers");
        if input.contains_key("question") && !input.contains_key("questions") {
            let lone = std::mem::take(input);
            input.insert("questions".into(), json!([lone]));
        }
        let questions = input.get_mut("questions").and_then(Value::as_array_mut);
        for question in questions.into_iter().flatten().filter_map(Value::as_object_mut) {
            let other =
                ["multi_select", "multiple"].iter().find_map(|it| question.shift_remove(*it));
            if let Some(multi_select) = other {
                question.entry("multiSelect").or_insert(multi_select);
            }
            let options = question.get_mut("options").and_then(Value::as_array_mut);
            for option in options.into_iter().flatten().filter(|option| option.is_string()) {
                *option = json!({"label": option});
            }
        }
        Ok(None)
    }
}
