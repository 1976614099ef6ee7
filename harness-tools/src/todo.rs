//! The TodoWrite tool.

use harness_core::__private::Dialect;
use harness_core::session::SessionContext;
use harness_core::{Effects, RunContext, Tool, ToolContext, ToolResult, async_trait};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const KEY: &str = "todos";
const MAX_TODOS: usize = 200;
const MAX_TEXT_CHARS: usize = 2_000;

/// Keeps the model's plan in the session.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct TodoWrite;

/// The arguments of [`TodoWrite`].
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct TodoWriteInput {
    /// The whole list
    pub todos: Vec<Todo>,
}

/// One step of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(description = "")]
#[non_exhaustive]
pub struct Todo {
    /// What is to be done.
    #[schemars(description = "")]
    pub content: String,
    /// How far it has come.
    #[schemars(description = "")]
    pub status: TodoStatus,
    /// Such as "Running tests"
    #[serde(rename = "activeForm", skip_serializing_if = "Option::is_none")]
    pub active_form: Option<String>,
}

/// How far a [`Todo`] has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(description = "", transform = crate::plain_enum)]
#[non_exhaustive]
pub enum TodoStatus {
    /// Not started.
    Pending,
    /// Being worked on.
    InProgress,
    /// Done.
    Completed,
}

impl TodoWrite {
    /// The tool.
    pub fn new() -> Self {
        Self
    }

    /// The session's list, as the model last wrote it.
    pub fn list(session: &SessionContext) -> Vec<Todo> {
        session.state(KEY).unwrap_or_default()
    }
}

#[async_trait]
impl Tool for TodoWrite {
    type Input = TodoWriteInput;

    fn name(&self) -> &str {
        "TodoWrite"
    }

    fn always_offered(&self) -> bool {
        true
    }

    fn __dialect(&self) -> Option<&'static dyn Dialect> {
        Some(&crate::dialects::TODO_WRITE)
    }

    fn description(&self) -> &str {
        "Replaces your todo list. Use it only for work of three or more steps."
    }

    fn effects(&self, _: &TodoWriteInput, _: &ToolContext) -> Effects {
        Effects::none().uses_session(KEY)
    }

    fn recap(&self, run: &RunContext) -> Option<String> {
        let todos = Self::list(run.session());
        let line = |todo: &Todo| format!("\n- {:?}: {}", todo.status, todo.content);
        (!todos.is_empty())
            .then(|| format!("Your todo list:{}", todos.iter().map(line).collect::<String>()))
    }

    async fn call(
        &self,
        TodoWriteInput { todos }: TodoWriteInput,
        context: &ToolContext,
    ) -> ToolResult {
        let mut texts =
            todos.iter().flat_map(|todo| todo.active_form.iter().chain([&todo.content]));
        if todos.len() > MAX_TODOS || texts.any(|text| text.chars().count() > MAX_TEXT_CHARS) {
            return Err(format!(
                "the list holds at most {MAX_TODOS} todos of {MAX_TEXT_CHARS} characters"
            )
            .into());
        }
        if let Some(index) = todos.iter().position(|todo| todo.content.trim().is_empty()) {
            return Err(format!("todo {} has no content", index + 1).into());
        }
        context.session().set_state(KEY, &todos)?;
        let done = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
        Ok(format!("Saved: {done} of {} completed.", todos.len()).into())
    }
}
