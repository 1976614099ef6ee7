//! Runs a suite's attempts side by side.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use harness_core::budget::Amount;
use harness_core::model::{Reply, model_fn};
use harness_core::workspace::Workspace;
use harness_core::{Budget, Cost, Loop, Message};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use super::folders::FileTree;
use super::journal::{Journal, Line, SavedProgress};
use super::scratch::{ScratchArea, ScratchCopy};
use super::suite::EvalTask;
use super::{Attempt, AttemptId, Eval, Flaw, Report, unusable};
use crate::settings::JsonSource;
use crate::{CodingAgent, Error, coding_agent};

/// What is left of the suite's budget, and each limit as a refusal words it.
struct RemainingBudget {
    budgets: Vec<Budget>,
    limits: Vec<String>,
}

impl Eval {
    /// Makes the attempts. What is wrong with the setup is an error before anything is spent.
    /// Dropping the future stops those that are under way.
    pub async fn run(self) -> Result<Report, Error> {
        if let Some((baseline, _)) = &self.baseline {
            baseline.ensure_overlap(self.suite.names())?;
        }
        let area = self.area()?;
        if let Some(folder) = &self.transcripts {
            fs::create_dir_all(folder).map_err(unusable(folder))?;
        }
        let (mut model, mut setups) = (String::new(), Vec::new());
        for case in &self.suite.tasks {
            setups.push(self.check_setup(&area, case, &mut model).await?);
        }
        let known = setups.iter().map(String::as_str).collect();
        let opened = self.progress_file.as_ref().map(|file| Journal::open(file, &known));
        let (journal, earlier) = opened.transpose()?.unzip();
        let SavedProgress { attempts: mut earlier, spent } = earlier.unwrap_or_default();
        let remaining_budget = self.remaining_budget(spent);

        // Round by round, so that a budget that runs out has seen every task.
        let (mut attempts, mut waiting) = (Vec::new(), Vec::new());
        for number in 1..=self.attempts {
            for (case, setup) in self.suite.tasks.iter().zip(&setups) {
                match earlier.remove(&(case.name.clone(), number)) {
                    Some(attempt) => attempts.push(attempt),
                    None => waiting.push((case, setup, number)),
                }
            }
        }
        attempts.iter().for_each(&self.on_attempt);
        let (mut waiting, mut running) = (waiting.into_iter(), FuturesUnordered::new());
        loop {
            while running.len() < self.jobs
                && let Some((case, setup, number)) = waiting.next()
            {
                running.push(self.attempt(
                    &area,
                    case,
                    number,
                    &remaining_budget,
                    journal.as_ref(),
                    setup,
                ));
            }
            let Some(attempt) = running.next().await.transpose()? else { break };
            (self.on_attempt)(&attempt);
            attempts.push(attempt);
        }
        drop(running);

        let mut report = Report::new(model, attempts);
        if let Some((baseline, margin)) = &self.baseline {
            report.compare(baseline, *margin);
        }
        journal.filter(|_| report.is_complete()).map(Journal::remove).transpose()?;
        Ok(report)
    }

    /// Finds the tasks whose check passes at the start, or fails on their reference solution. No
    /// model is needed.
    pub async fn validate(self) -> Result<Vec<Flaw>, Error> {
        let (area, mut flaws) = (self.area()?, Vec::new());
        for case in &self.suite.tasks {
            let problem = if self.grade_without_model(&area, case, false).await?.is_none() {
                Some("its check passes before anything is done".into())
            } else if case.solution.is_empty() {
                Some("it has no reference solution".into())
            } else {
                let failure = self.grade_without_model(&area, case, true).await?;
                failure.map(|reason| format!("on its reference solution, {reason}"))
            };
            flaws.extend(problem.map(|problem| Flaw { task: case.name.clone(), problem }));
        }
        Ok(flaws)
    }

    fn area(&self) -> Result<ScratchArea, Error> {
        let folder = tempfile::Builder::new().prefix("harness-eval-").tempdir();
        Ok(ScratchArea {
            folder: folder.map_err(Error::folder(std::env::temp_dir()))?,
            included: self
                .included
                .iter()
                .map(|path| FileTree::named(path))
                .collect::<Result<_, _>>()?,
            private: self.suite.private.clone(),
            is_sandboxed: self.is_sandboxed,
            outputs_at_start: self
                .suite
                .names()
                .map(|name| (name.into(), <_>::default()))
                .collect(),
        })
    }

    fn remaining_budget(&self, spent: Amount) -> RemainingBudget {
        let tokens = self.max_tokens.map(|most| most.saturating_sub(spent.tokens));
        let cost =
            self.max_cost.map(|most| most.as_nano_usd().saturating_sub(spent.cost.as_nano_usd()));
        let tokens = tokens.map(|left| (Budget::tokens(left), format!("{left} tokens")));
        let cost = cost
            .map(Cost::from_nano_usd)
            .map(|left| (Budget::usd(left.as_usd()), left.to_string()));
        let (budgets, limits) = tokens.into_iter().chain(cost).unzip();
        RemainingBudget { budgets, limits }
    }

    fn agent(
        &self,
        area: &ScratchArea,
        task_copy: &ScratchCopy,
        case: &EvalTask,
        number: u32,
    ) -> CodingAgent {
        let attempt = AttemptId { task: &case.name, number };
        area.confine((self.agent)(coding_agent(task_copy.folder()), &attempt))
    }

    /// Builds the task's agent, to find what would stop it. Gives a hash of the two together.
    async fn check_setup(
        &self,
        area: &ScratchArea,
        case: &Arc<EvalTask>,
        model: &mut String,
    ) -> Result<String, Error> {
        let task_copy = area.task_copy(case).await?;
        let agent = case.bind(self.agent(area, &task_copy, case, 1));
        let choices = choices(&agent, task_copy.folder());
        let agent = self.remaining_budget(Amount::default()).bind(agent).build().await?;
        let included: Vec<_> = area.included.iter().map(|layer| layer.hash).collect();
        let (info, system) = (agent.model().info(), agent.system_prompt());
        *model = info.name.clone();
        let setup = (&case.name, case.hash, included, choices, info, system, agent.tools());
        Ok(format!("{:016x}", xxh3_64(format!("{setup:?}").as_bytes())))
    }

    async fn attempt(
        &self,
        area: &ScratchArea,
        case: &Arc<EvalTask>,
        number: u32,
        remaining_budget: &RemainingBudget,
        journal: Option<&Journal>,
        setup: &str,
    ) -> Result<Attempt, Error> {
        let note = |line: Line| journal.map_or(Ok(()), |journal| journal.add(&line));
        let prepare = async {
            let task_copy = area.task_copy(case).await?;
            let agent =
                remaining_budget.bind(case.bind(self.agent(area, &task_copy, case, number)));
            Ok::<_, Error>((agent.build().await?, task_copy))
        };
        let (agent, task_copy) = match prepare.await {
            Ok(prepared) => prepared,
            Err(error) => return Ok(Attempt::error(&case.name, number, error.to_string())),
        };
        let mut attempt = Attempt::error(&case.name, number, String::new());
        let spent = |spent| note(Line::Spent { setup: setup.into(), spent });
        let at_start = self.output_at_start(area, case);
        let messages = attempt
            .make(agent, &case.prompt, &task_copy, at_start, &remaining_budget.limits, spent)
            .await?;
        if attempt.is_judged() {
            note(Line::Judged { setup: setup.into(), attempt: attempt.clone() })?;
        }
        self.keep_transcript(&attempt, &messages)?;
        Ok(attempt)
    }

    fn keep_transcript(&self, attempt: &Attempt, messages: &[Message]) -> Result<(), Error> {
        let Some(folder) = &self.transcripts else { return Ok(()) };
        let file = folder.join(format!("{}-{}.json", attempt.task, attempt.number));
        let transcript = json!({"harness_transcript": 1, "attempt": attempt, "messages": messages});
        fs::write(&file, format!("{transcript:#}\n")).map_err(unusable(&file))
    }

    /// Grades the task with no attempt made.
    async fn grade_without_model(
        &self,
        area: &ScratchArea,
        case: &Arc<EvalTask>,
        is_solved: bool,
    ) -> Result<Option<String>, Error> {
        let (task_copy, agent) = self.copy_without_model(area, case).await?;
        let failed = || Error::folder(task_copy.folder());
        if is_solved {
            task_copy.copy_solution().await.map_err(failed())?;
        }
        let at_start = self.output_at_start(area, case);
        let grade = task_copy.grade(workspace(&agent).map_err(failed())?, at_start).await;
        Ok(grade.map_err(failed())?.failure)
    }

    /// What the task's check prints before anything is done. It is run once for all attempts.
    async fn output_at_start(
        &self,
        area: &ScratchArea,
        case: &Arc<EvalTask>,
    ) -> Result<String, Error> {
        let run = || async {
            let (task_copy, agent) = self.copy_without_model(area, case).await?;
            let failed = || Error::folder(task_copy.folder());
            let ran = task_copy.run_check(workspace(&agent).map_err(failed())?).await;
            Ok(ran.map_err(failed())?.to_string())
        };
        area.outputs_at_start[&case.name].get_or_try_init(run).await.cloned()
    }

    /// A fresh copy of the task, and an agent that is only there for the workspace it would have.
    async fn copy_without_model(
        &self,
        area: &ScratchArea,
        case: &Arc<EvalTask>,
    ) -> Result<(ScratchCopy, Loop), Error> {
        let task_copy = area.task_copy(case).await?;
        let mut agent = self.agent(area, &task_copy, case, 1);
        (agent.model, agent.tape_options, agent.second_opinions) = Default::default();
        let agent = agent.custom_model(model_fn(async |_| Ok(Reply::new([])))).build().await?;
        Ok((task_copy, agent))
    }
}

fn workspace(agent: &Loop) -> std::io::Result<&dyn Workspace> {
    Ok(agent.workspace().ok_or(std::io::ErrorKind::NotFound)?)
}

impl RemainingBudget {
    fn bind(&self, agent: CodingAgent) -> CodingAgent {
        self.budgets.iter().cloned().fold(agent, CodingAgent::budget)
    }
}

/// What an agent was given that its built loop does not show.
fn choices(agent: &CodingAgent, folder: &Path) -> String {
    let (access, sources) = (&agent.access, &agent.sources);
    let settings = sources.given.iter().map(|given| match given {
        JsonSource::File(file) => fs::read(folder.join(file)).unwrap_or_default(),
        JsonSource::Json(text) => text.clone().into_bytes(),
    });
    let rules = (access.mode, &access.allow, &access.ask, &access.deny);
    let switches = (sources.trusted, sources.bare, agent.sandbox.is_some());
    format!("{:?}", (rules, switches, &agent.model.base_url, settings.collect::<Vec<_>>()))
}
