//! From flags to an agent.

use std::path::Path;

use harness_core::model::Settings;
use harness_core::permission::Pause;
use harness_core::{Check, Loop};
use harness_review::review::Reviewer;
use harness_sdk::tools::Sandbox;
use harness_sdk::tools::mcp::Servers;
use harness_sdk::{CodingAgent, Project, answer_fitting, coding_agent};

use crate::args::{AccessArgs, ModelArgs, OnAsk, RunArgs, is_json, items};
use crate::problem::Problem;

pub(crate) async fn build(args: &RunArgs, project: &Project, home: &Path) -> Result<Loop, Problem> {
    Ok(describe(args, project, home)?.build().await?)
}

pub(crate) fn describe(
    args: &RunArgs,
    project: &Project,
    home: &Path,
) -> Result<CodingAgent, Problem> {
    let RunArgs { model, goal, limits, access, .. } = args;
    let checks = [&goal.until, &goal.verify, &goal.holdout, &goal.second_opinion, &goal.review];
    if goal.strict && checks.iter().all(|checks| checks.is_empty()) {
        crate::terminal::note(
            "warning: with no check, --strict has nothing to verify; add --until or --verify",
        );
    }
    if model.native_schema && goal.json_schema.is_none() {
        return Err(Problem::misuse("--native-schema needs --json-schema"));
    }
    let verify = |line: &String| match goal.counted_at_start.contains(line) {
        true => Check::from(line.as_str()).counted_at_start(),
        false => Check::from(line.as_str()),
    };
    let agent = apply_shared_flags(coding_agent(project.folder()), model, access)
        .home(home)
        .undo(!args.session.no_undo)
        .each(args.session.pause_for_questions.then_some(Pause), CodingAgent::respondent)
        .clean_output(!args.no_clean_output)
        .each(std::env::home_dir(), CodingAgent::user_settings)
        .each(&args.append_system_prompt, CodingAgent::instructions)
        .each(&model.record, CodingAgent::record)
        .each(&model.replay, CodingAgent::replay)
        .each(goal.until.clone(), CodingAgent::until)
        .each(goal.verify.iter().map(verify), CodingAgent::verify)
        .each(&goal.second_opinion, CodingAgent::second_opinion)
        .each(goal.holdout.clone(), CodingAgent::holdout)
        .strict(goal.strict)
        .allow_fewer_tests(goal.allow_fewer_tests)
        .each(&goal.protect, CodingAgent::protect)
        .each(&goal.protect_existing, CodingAgent::protect_existing)
        .each(goal.json_schema.clone().map(answer_fitting).transpose()?, CodingAgent::hook)
        .each(limits.max_turns, CodingAgent::max_turns)
        .each(limits.max_total_tokens, CodingAgent::max_total_tokens)
        .each(limits.max_budget_usd, CodingAgent::max_cost_usd)
        .each(limits.max_time, CodingAgent::max_time);
    goal.review.iter().try_fold(agent, |agent, model| add_review_check(agent, model, project))
}

/// Applies the flags that a run and an eval share.
pub(crate) fn apply_shared_flags(
    agent: CodingAgent,
    model: &ModelArgs,
    access: &AccessArgs,
) -> CodingAgent {
    let add_settings = |agent: CodingAgent, settings: &String| match is_json(settings) {
        true => agent.settings_json(settings),
        false => agent.settings_file(settings),
    };
    let add_servers = |agent: CodingAgent, servers: &String| match is_json(servers) {
        true => agent.mcp_json(servers),
        false => agent.mcp_file(servers),
    };
    agent
        .trust(access.trust)
        .bare(access.bare)
        .check_schemas(true)
        .web_fetch(true)
        .each(&access.settings, add_settings)
        .each(&access.mcp_config, add_servers)
        .each(&access.plugin_dir, CodingAgent::plugin)
        .each(&model.model, CodingAgent::model)
        .each(model.base_url.iter().filter(|url| !url.is_empty()), CodingAgent::base_url)
        .each(&model.fallback_model, CodingAgent::fallback_model)
        .each(model.context_window, CodingAgent::context_window)
        .each(settings(model), |agent, settings| agent.configure(move |it| it.settings(settings)))
        .each(model.price, CodingAgent::price)
        .each(model.cache_life, CodingAgent::cache_life)
        .strict_tools(model.strict_tools)
        .each(&model.mask, CodingAgent::mask)
        .each(access.permission_mode, CodingAgent::mode)
        .each((access.on_ask == OnAsk::Pause).then_some(Pause), CodingAgent::approver)
        .each(items(&access.allowed_tools), CodingAgent::allow)
        .each(items(&access.disallowed_tools), CodingAgent::deny)
        .each(access.sandbox.then(Sandbox::new), CodingAgent::sandbox)
        .each(access.tools.as_deref().map(items), CodingAgent::only_tools)
        .each(&access.add_dir, CodingAgent::add_dir)
        .each(&access.pass_env, CodingAgent::pass_env)
}

/// Gives its MCP servers time to tidy up.
pub(crate) async fn stop_servers(agent: &Loop) {
    if let Some(servers) = agent.value::<Servers>() {
        servers.close().await;
    }
}

/// Applies a setter once for each value that a flag was given.
pub(crate) trait Each: Sized {
    fn each<T>(
        self,
        values: impl IntoIterator<Item = T>,
        set: impl FnMut(Self, T) -> Self,
    ) -> Self {
        values.into_iter().fold(self, set)
    }
}

impl<T> Each for T {}

/// How the model should answer, if any flag says.
pub(crate) fn settings(model: &ModelArgs) -> Option<Settings> {
    let mut settings = Settings::default();
    (settings.max_output_tokens, settings.effort) = (model.max_output_tokens, model.effort);
    (settings.service_tier, settings.keeps_cache_warm) =
        (model.service_tier, model.keep_cache_warm);
    (settings.native_schema, settings.web_searches) = (model.native_schema, model.web_search);
    (settings != Settings::default()).then_some(settings)
}

/// A reviewer that keeps its findings and feedback with the project's state.
pub(crate) fn project_reviewer(project: &Project) -> Reviewer {
    let reviewer = Reviewer::new().state_file(project.state_folder().join("review.json"));
    reviewer.each(std::env::home_dir(), Reviewer::user_settings)
}

/// Has the model of this name review a run's change before it may end.
fn add_review_check(
    agent: CodingAgent,
    model: &str,
    project: &Project,
) -> Result<CodingAgent, Problem> {
    let reviewer = project_reviewer(project).model(agent.models().named(model)?);
    Ok(agent.verify(reviewer.into_check()))
}
