//! The review: for each hunk one subagent finds problems, and a second rejects the weak ones.

use std::path::Path;
use std::sync::Arc;

use harness_context::knowledge::Knowledge;
use harness_core::model::{Reply, Request, model_fn};
use harness_core::{
    BoxError, Effects, Message, Model, Outcome, Task, ToolContext, ToolError, ToolOutput,
    ToolResult, TypedAnswer, tool_fn,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::diff::Hunk;
use crate::findings::{Finding, Problem, Review};

const MAX_HUNKS: usize = 200;
const TOKENS_A_HUNK: u64 = 100_000;

const FINDER: &str = "You review one change. Report only bugs and breaches of the project's rules that the changed lines bring in, and that you can show. No style, no guesses. An empty list is a good answer.";
const SCEPTIC: &str = "You check another reviewer's claims about a change, reading the code where that helps. Reject each claim that is a guess, a matter of taste, older than the change or guarded against elsewhere.";

#[derive(Deserialize, JsonSchema)]
struct Which {
    hunk: usize,
}

#[derive(Deserialize, JsonSchema)]
struct Verdict {
    /// The indexes, from 0, of the claims that hold.
    upheld: Vec<usize>,
}

pub async fn review(
    root: &Path,
    hunks: Vec<Hunk>,
    model: Arc<dyn Model>,
) -> Result<(Review, Outcome), BoxError> {
    let count = hunks.len();
    if count > MAX_HUNKS {
        return Err(format!("{count} hunks are too many; review {MAX_HUNKS} at most").into());
    }
    let hunks = Arc::<[Hunk]>::from(hunks);
    let lead = lead(hunks.clone());
    let review_hunk = move |Which { hunk }, context: ToolContext| async move {
        review_hunk(hunks.get(hunk).ok_or("there is no such hunk")?, &model, &context).await
    };
    let review_hunk = tool_fn("review_hunk", "Reviews one hunk.", review_hunk)
        .with_effects(|_| Effects::none().delegates());

    // The subagents get the project's instructions and deny rules from here, and share the limit.
    let agent = harness_sdk::coding_agent(root)
        .custom_model(lead)
        .tool(review_hunk)
        .only_tools(["Read", "Grep", "review_hunk"])
        .section("smallest_change", "")
        .section("persistence", "")
        .max_total_tokens(TOKENS_A_HUNK * (count as u64 + 1))
        .configure(move |agent| {
            agent.limits(|limits| (limits.subagents, limits.parallel_calls) = (2 * count as u32, 4))
        })
        .build()
        .await?;
    Ok(agent.run_as::<Review>("Review the change.").await?)
}

/// Handing out hunks and merging findings takes no judgement, so the lead is plain code.
fn lead(hunks: Arc<[Hunk]>) -> impl Model {
    model_fn(move |request: Request| async move {
        let results: Vec<_> = request.messages().iter().filter_map(Message::result).collect();
        if results.len() < hunks.len() {
            let call = |reply: Reply, hunk| reply.and_call("review_hunk", json!({"hunk": hunk}));
            return Ok((0..hunks.len()).fold(Reply::new([]), call));
        }
        let (mut found, mut unreviewed) = (Vec::new(), Vec::new());
        for (hunk, result) in hunks.iter().zip(results) {
            match serde_json::from_str::<Vec<Finding>>(&result.text()) {
                Ok(findings) => found.extend(findings),
                Err(_) => unreviewed.push(format!(
                    "{}:{}: {:.300}",
                    hunk.file,
                    hunk.lines.start,
                    result.text()
                )),
            }
        }
        Ok(Reply::text(json!(Review::new(found, unreviewed)).to_string()))
    })
}

async fn review_hunk(hunk: &Hunk, model: &Arc<dyn Model>, context: &ToolContext) -> ToolResult {
    let Hunk { file, lines, function, .. } = hunk;
    if !context.may_read(&context.workspace()?.root().join(file)) {
        return Err("the project's rules deny reading this file".into());
    }
    let rules = context.value::<Knowledge>().map(Knowledge::rules).unwrap_or_default();
    let rules = rules.iter().filter(|rule| rule.matches(Path::new(file)));
    let rules: String =
        rules.map(|rule| format!("A rule for this file: {}\n", rule.text())).collect();
    let (first, last) = (lines.start, lines.end - 1);
    let change = format!("{rules}The change is lines {first} to {last} of {file}:\n{function}");

    let mut problems: Vec<Problem> = ask("finder", FINDER, &change, model, context).await?;
    problems.retain(|problem| lines.contains(&problem.line));
    if problems.is_empty() {
        return Ok("[]".into());
    }
    let claims = format!("{change}\nThe claims: {}", json!(problems));
    let Verdict { upheld } = ask("sceptic", SCEPTIC, &claims, model, context).await?;
    let kept = problems.into_iter().enumerate().filter(|(index, _)| upheld.contains(index));
    let finding = |(_, problem)| Finding { file: file.clone(), problem, also_at: Vec::new() };
    ToolOutput::json(&kept.map(finding).collect::<Vec<_>>())
}

async fn ask<T: DeserializeOwned + JsonSchema>(
    name: &str,
    role: &str,
    prompt: &str,
    model: &Arc<dyn Model>,
    context: &ToolContext,
) -> Result<T, ToolError> {
    let task = Task::new(prompt)
        .section("role", role)
        .model(model.clone())
        .retain_tools(|tool| tool != "review_hunk")
        .hook(TypedAnswer::of::<T>())
        .max_turns(8);
    Ok(context.run_subagent(name, task).await?.parse()?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{diff, stand_in, triage};

    #[tokio::test]
    async fn weak_findings_are_rejected_and_like_ones_merged() {
        let repository = stand_in::repository().unwrap();
        let mut hunks = diff::hunks(repository.path(), "HEAD").unwrap();
        assert_eq!(hunks.len(), 5);
        hunks.retain(triage::is_worth_a_model);
        assert_eq!(hunks.iter().map(|hunk| hunk.lines.start).collect::<Vec<_>>(), [8, 14, 20]);
        assert!(hunks[0].function.contains("def mean") && !hunks[0].function.contains("def share"));
        assert!(hunks[1].function.contains("def share") && !hunks[1].function.contains("def mean"));

        let model = Arc::new(stand_in::model());
        let (review, _) = review(repository.path(), hunks, model).await.unwrap();
        let [finding] = &review.findings[..] else { panic!("{review:?}") };
        assert_eq!((finding.problem.line, &finding.also_at[..]), (8, &["stats.py:14".into()][..]));
        assert_eq!(review.unreviewed, [""; 0]);
    }

    #[tokio::test]
    async fn a_hunk_whose_review_fails_is_named() {
        let repository = stand_in::repository().unwrap();
        let mut hunks = diff::hunks(repository.path(), "HEAD").unwrap();
        hunks.retain(|hunk| hunk.lines.start == 8);
        let rambler = Arc::new(model_fn(async |_| Ok(Reply::text("Looks fine to me."))));
        let (review, _) = review(repository.path(), hunks, rambler).await.unwrap();
        assert!(review.unreviewed[0].starts_with("stats.py:8: The subagent finder did not finish"));
    }
}
