//! Whom the model can ask.

use harness_core::AnyTool;
use harness_tools::ask::{AskUserQuestion, Respondent};

use crate::CodingAgent;

impl CodingAgent {
    /// Sets who answers the model's questions. With nobody, [`AskUserQuestion`] is not offered.
    pub fn respondent(self, respondent: impl Respondent) -> Self {
        Self { question_tool: Some(AskUserQuestion::new(respondent)), ..self }
    }

    pub(crate) fn offer_questions(&mut self) {
        let is_wanted = self.toolbox.wants("AskUserQuestion");
        let Some(question_tool) = self.question_tool.take() else { return };
        #[cfg(feature = "mcp")]
        self.servers.question_tool.replace(question_tool.clone());
        if is_wanted {
            self.toolbox.add_default(AnyTool::new(question_tool.clone()));
        }
        // Other tools can then ask too.
        self.steps.insert(0, Box::new(|builder| builder.value(question_tool)));
    }
}
