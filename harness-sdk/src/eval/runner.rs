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

use super::bench::{Bench, Room};
use super::folders::Layer;
use super::journal::{Earlier, Journal, Line};
use super::suite::Case;
use super::{Attempt, AttemptId, Eval, Flaw, Report, unusable};
use crate::settings::Given;
use crate::{CodingAgent, Error, coding_agent};

/// What is left of the suite's budget, and each limit as a refusal words it.
struct Allowance {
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
        let room = self.room()?;
        if let Some(folder) = &self.transcripts {
            fs::create_dir_all(folder).map_err(unusable(folder))?;
        }
        let (mut model, mut setups) = (String::new(), Vec::new());
        for case in &self.suite.tasks {
            setups.push(self.rehearse(&room, case, &mut model).await?);
        }
        let known = setups.iter().map(String::as_str).collect();
        let opened = self.progress_file.as_ref().map(|file| Journal::open(file, &known));
        let (journal, earlier) = opened.transpose()?.unzip();
        let Earlier { attempts: mut earlier, spent } = earlier.unwrap_or_default();
        let allowance = self.allowance(spent);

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
                    &room,
                    case,
                    number,
                    &allowance,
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
        let (room, mut flaws) = (self.room()?, Vec::new());
        for case in &self.suite.tasks {
            let problem = if self.grade_unaided(&room, case, false).await?.is_none() {
                Some("its check passes before anything is done".into())
            } else if case.solution.is_empty() {
                Some("it has no reference solution".into())
            } else {
                let failure = self.grade_unaided(&room, case, true).await?;
                failure.map(|reason| format!("on its reference solution, {reason}"))
            };
            flaws.extend(problem.map(|problem| Flaw { task: case.name.clone(), problem }));
        }
        Ok(flaws)
    }

    fn room(&self) -> Result<Room, Error> {
        let folder = tempfile::Builder::new().prefix("harness-eval-").tempdir();
        Ok(Room {
            folder: folder.map_err(Error::folder(std::env::temp_dir()))?,
            included: self
                .included
                .iter()
                .map(|path| Layer::named(path))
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

    fn allowance(&self, spent: Amount) -> Allowance {
        let tokens = self.max_tokens.map(|most| most.saturating_sub(spent.tokens));
        let cost =
            self.max_cost.map(|most| most.as_nano_usd().saturating_sub(spent.cost.as_nano_usd()));
        let tokens = tokens.map(|left| (Budget::tokens(left), format!("{left} tokens")));
        let cost = cost
            .map(Cost::from_nano_usd)
            .map(|left| (Budget::usd(left.as_usd()), left.to_string()));
        let (budgets, limits) = tokens.into_iter().chain(cost).unzip();
        Allowance { budgets, limits }
    }

    fn agent(&self, room: &Room, bench: &Bench, case: &Case, number: u32) -> CodingAgent {
        let attempt = AttemptId { task: &case.name, number };
        room.confine((self.agent)(coding_agent(bench.folder()), &attempt))
    }

    /// Builds the task's agent, to find what would stop it. Gives a hash of the two together.
    async fn rehearse(
        &self,
        room: &Room,
        case: &Arc<Case>,
        model: &mut String,
    ) -> Result<String, Error> {
        let bench = room.bench(case).await?;
        let agent = case.bind(self.agent(room, &bench, case, 1));
        let choices = choices(&agent, bench.folder());
        let agent = self.allowance(Amount::default()).bind(agent).build().await?;
        let included: Vec<_> = room.included.iter().map(|layer| layer.hash).collect();
        let (info, system) = (agent.model().info(), agent.system_prompt());
        *model = info.name.clone();
        let setup = (&case.name, case.hash, included, choices, info, system, agent.tools());
        Ok(format!("{:016x}", xxh3_64(format!("{setup:?}").as_bytes())))
    }

    async fn attempt(
        &self,
        room: &Room,
        case: &Arc<Case>,
        number: u32,
        allowance: &Allowance,
        journal: Option<&Journal>,
        setup: &str,
    ) -> Result<Attempt, Error> {
        let note = |line: Line| journal.map_or(Ok(()), |journal| journal.add(&line));
        let prepare = async {
            let bench = room.bench(case).await?;
            let agent = allowance.bind(case.bind(self.agent(room, &bench, case, number)));
            Ok::<_, Error>((agent.build().await?, bench))
        };
        let (agent, bench) = match prepare.await {
            Ok(prepared) => prepared,
            Err(error) => return Ok(Attempt::error(&case.name, number, error.to_string())),
        };
        let mut attempt = Attempt::error(&case.name, number, String::new());
        let spent = |spent| note(Line::Spent { setup: setup.into(), spent });
        let at_start = self.output_at_start(room, case);
        let messages =
            attempt.make(agent, &case.prompt, &bench, at_start, &allowance.limits, spent).await?;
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
    async fn grade_unaided(
        &self,
        room: &Room,
        case: &Arc<Case>,
        is_solved: bool,
    ) -> Result<Option<String>, Error> {
        let (bench, agent) = self.unaided(room, case).await?;
        let failed = || Error::folder(bench.folder());
        if is_solved {
            bench.lay_solution().await.map_err(failed())?;
        }
        let at_start = self.output_at_start(room, case);
        let grade = bench.grade(workspace(&agent).map_err(failed())?, at_start).await;
        Ok(grade.map_err(failed())?.failure)
    }

    /// What the task's check prints before anything is done. It is run once for all attempts.
    async fn output_at_start(&self, room: &Room, case: &Arc<Case>) -> Result<String, Error> {
        let run = || async {
            let (bench, agent) = self.unaided(room, case).await?;
            let failed = || Error::folder(bench.folder());
            let ran = bench.run_check(workspace(&agent).map_err(failed())?).await;
            Ok(ran.map_err(failed())?.to_string())
        };
        room.outputs_at_start[&case.name].get_or_try_init(run).await.cloned()
    }

    /// A fresh copy of the task, and an agent that is only there for the workspace it would have.
    async fn unaided(&self, room: &Room, case: &Arc<Case>) -> Result<(Bench, Loop), Error> {
        let bench = room.bench(case).await?;
        let mut agent = self.agent(room, &bench, case, 1);
        (agent.model, agent.taping, agent.second_opinions) = Default::default();
        let agent = agent.custom_model(model_fn(async |_| Ok(Reply::new([])))).build().await?;
        Ok((bench, agent))
    }
}

fn workspace(agent: &Loop) -> std::io::Result<&dyn Workspace> {
    Ok(agent.workspace().ok_or(std::io::ErrorKind::NotFound)?)
}

impl Allowance {
    fn bind(&self, agent: CodingAgent) -> CodingAgent {
        self.budgets.iter().cloned().fold(agent, CodingAgent::budget)
    }
}

/// What an agent was given that its built loop does not show.
fn choices(agent: &CodingAgent, folder: &Path) -> String {
    let (access, sources) = (&agent.access, &agent.sources);
    let settings = sources.given.iter().map(|given| match given {
        Given::File(file) => fs::read(folder.join(file)).unwrap_or_default(),
        Given::Json(text) => text.clone().into_bytes(),
    });
    let rules = (access.mode, &access.allow, &access.ask, &access.deny);
    let switches = (sources.trusted, sources.bare, agent.sandbox.is_some());
    format!("{:?}", (rules, switches, &agent.model.base_url, settings.collect::<Vec<_>>()))
}
