//! The questions that a run paused on: showing them, and `harness answer`.

use harness_core::session::PendingCall;
use harness_sdk::Project;
use harness_sdk::tools::ask::{Question, Response};

use crate::args::Calls;
use crate::problem::Problem;
use crate::terminal::{note, print};

/// Says what a paused run waits for.
pub(crate) fn show(call: &PendingCall) {
    let Some(questions) = Question::of_call(call) else {
        return note(&format!("{} awaits approval: {} {}", call.id, call.tool, call.input));
    };
    for asked in questions {
        let several = if asked.multi_select { " (one or more)" } else { "" };
        note(&format!("{} asks: {}{several}", call.id, asked.question));
        for (number, option) in (1..).zip(asked.options) {
            let colon = if option.description.is_empty() { "" } else { ": " };
            note(&format!("  {number}. {}{colon}{}", option.label, option.description));
        }
    }
}

/// Gives `typed` to the open questions, one each, in the order in which they were shown.
pub(crate) async fn answer(
    project: &Project,
    Calls { id, call }: Calls,
    typed: Vec<String>,
) -> Result<(), Problem> {
    let session = project.sessions().open(&id).await?;
    let pending = session.pending().await?;
    let chosen = pending.iter().filter(|pending| call.as_ref().is_none_or(|id| *id == pending.id));
    let open: Vec<_> = chosen.filter_map(|call| Some((call, Question::of_call(call)?))).collect();
    let count: usize = open.iter().map(|(_, questions)| questions.len()).sum();
    if count == 0 {
        return Err(Problem::failure(format!("no question of session {id} waits for an answer")));
    }
    if count != typed.len() {
        return Err(Problem::misuse(format!(
            "give one answer for each question, in quotes if it has spaces: {count} asked, {} given",
            typed.len()
        )));
    }
    let mut typed = typed.iter();
    for (call, questions) in open {
        let answers = questions.iter().zip(&mut typed).map(|(asked, it)| asked.read_answer(it));
        let answers: Vec<_> = answers.collect();
        if let Some(answer) = Response::Answers(answers.clone()).to_answer(&questions) {
            session.answer(&call.id, answer).await?;
        }
        for (asked, answer) in questions.iter().zip(answers) {
            print(&format!("answered {}: {} {}", call.id, asked.question, answer.join(", ")))?;
        }
    }
    note(&format!("go on with `harness --resume {id}`"));
    Ok(session.close().await?)
}
