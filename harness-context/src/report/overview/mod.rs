//! What keeps going wrong over many sessions, and the rule or setting that would end it.
//!
//! Each log is read once (`session`), and only counts are kept, so a large store needs little memory.
//! Troubles are told apart by their wording (`cause`): one that is worded in two ways counts as two.

mod cause;
mod output;
mod session;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use harness_core::session::{SessionError, Sessions};
use harness_core::store::{SessionInfo, SessionQuery, StoredSession};
use harness_core::{SessionId, Spend};
use serde::Serialize;
use serde_json::Value;

use super::format::label;
use cause::{Cause, RulesFor};

/// Different troubles that are counted. Sessions are read newest first, so the oldest are dropped.
const MAX_TROUBLES: usize = 50_000;
const MAX_DEPTH: usize = 100;
const MAX_TOOLS: usize = 2_000;
/// How often something must happen in a single session to count as recurring.
const REPEATS: usize = 3;

/// How the tools fared over a store's sessions, and the denials, guard hits and failures that recur.
///
/// It displays as text, and serializes as JSON.
#[derive(Clone, Debug, Default)]
pub struct Overview {
    sessions: usize,
    subagent_sessions: usize,
    spend: Spend,
    /// How many runs ended in each way.
    endings: BTreeMap<String, usize>,
    tools: Vec<ToolStats>,
    troubles: Vec<Trouble>,
    warnings: Vec<String>,
}

/// How one tool's calls went.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ToolStats {
    /// Its name.
    pub tool: String,
    /// All its calls.
    pub calls: u64,
    /// Those that ran and failed.
    pub failed: u64,
    /// Those whose name or arguments did not fit.
    pub invalid: u64,
    /// Those that a rule, a hook or a person refused.
    pub denied: u64,
    /// An estimate of the tokens of all its results.
    pub tokens: u64,
    /// The same for its largest result.
    pub largest_tokens: u64,
}

/// Something that went wrong in two sessions, or three times in one.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Trouble {
    /// `approval`, `denial`, `guard`, `check`, `tool` or `ending`. Later releases may add others.
    pub kind: String,
    /// What happened.
    pub what: String,
    /// How often.
    pub count: usize,
    /// In how many sessions. A subagent's counts as its parent's.
    pub sessions: usize,
    /// The latest of those.
    pub latest_session: SessionId,
    /// What to do about it, if anything is known.
    pub advice: Option<String>,
    /// What to add to a settings file, if the advice needs that.
    pub setting: Option<Value>,
}

impl Overview {
    /// Reads all of `sessions` and their subagents', also those in use. One that cannot be read in
    /// full becomes a [warning](Self::warnings).
    ///
    /// It makes a listing for each session, and an allow rule that it proposes is for one whole
    /// command line. For a project's folder, `Project::overview` in `harness-sdk` is quicker, and
    /// proposes the rules that "always" would.
    pub async fn read(sessions: &Sessions) -> Result<Self, SessionError> {
        let all = || SessionQuery::default().with_page(0, usize::MAX);
        let (mut stored, mut next) = (sessions.list(all()).await?, 0);
        while let Some(parent) = stored.get(next) {
            stored.extend(sessions.list(all().with_parent(&parent.info.id)).await?);
            next += 1;
        }
        let rules_for = |line: &str| vec![cause::rule_for_line(line)];
        Ok(Tally::default().read(sessions, stored, rules_for).await)
    }

    /// The same with one pass over the folder, which also finds the logs that cannot be listed.
    /// `rules_for` gives the allow rules that a command line needs.
    #[cfg(unix)]
    pub(crate) async fn of_files(
        store: crate::FileStore,
        rules_for: RulesFor,
    ) -> Result<Self, SessionError> {
        let (mut stored, unlisted) = store.every_log().await?;
        stored.retain(|session| session.info.owner.is_none());
        let mut tally = Tally::default();
        for log in unlisted {
            tally.warn(format!("{} has nothing that can be read", log.display()));
        }
        Ok(tally.read(&Sessions::new(store), stored, rules_for).await)
    }

    /// How many sessions it covers, apart from subagents'.
    pub fn sessions(&self) -> usize {
        self.sessions
    }

    /// All that they spent.
    pub fn spend(&self) -> Spend {
        self.spend
    }

    /// Each tool that was called, starting with the one whose results took the most tokens.
    pub fn tools(&self) -> &[ToolStats] {
        &self.tools
    }

    /// What recurs, starting with what happened in the most sessions.
    pub fn troubles(&self) -> &[Trouble] {
        &self.troubles
    }

    /// What could not be read or counted.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

#[derive(Default)]
struct Tally {
    overview: Overview,
    tools: BTreeMap<String, ToolStats>,
    /// Each with the session in which it was last counted.
    troubles: HashMap<String, (Trouble, SessionId)>,
    is_full: bool,
}

impl Tally {
    async fn read(
        mut self,
        sessions: &Sessions,
        stored: Vec<StoredSession>,
        rules_for: RulesFor,
    ) -> Overview {
        let by_id: HashMap<_, _> = stored.iter().map(|it| (&it.info.id, it)).collect();
        // A damaged store could make a session its own ancestor.
        let outermost = |session| {
            let parent = |it: &&StoredSession| by_id.get(it.info.parent.as_ref()?).copied();
            std::iter::successors(Some(session), parent).take(MAX_DEPTH).last().unwrap_or(session)
        };
        let mut families: Vec<_> = stored.iter().map(|it| (outermost(it), &it.info)).collect();
        families.sort_by_key(|(head, _)| (Reverse(head.updated), head.info.id.to_string()));
        for (head, SessionInfo { id, forked_from, created_ms, .. }) in families {
            match *id == head.info.id {
                true => self.overview.sessions += 1,
                false => self.overview.subagent_sessions += 1,
            }
            // A fork starts with a copy of what its origin did.
            let has_origin = forked_from.as_ref().is_some_and(|origin| by_id.contains_key(origin));
            let counter = session::SessionCounter::new(&mut self, &head.info.id, rules_for);
            if let Err(error) =
                counter.read(sessions, id, if has_origin { *created_ms } else { 0 }).await
            {
                self.warn(format!("session {id} was not read to its end: {error}"));
            }
        }
        self.finish()
    }

    fn tool(&mut self, name: &str) -> &mut ToolStats {
        let has_room = self.tools.len() < MAX_TOOLS || self.tools.contains_key(name);
        let tool = if has_room { name } else { "(others)" }.to_owned();
        self.tools.entry(tool.clone()).or_insert(ToolStats { tool, ..ToolStats::default() })
    }

    fn count(&mut self, Cause { kind, what, advice, setting }: Cause, session: &SessionId) {
        let has_room = self.troubles.len() < MAX_TROUBLES;
        match self.troubles.get_mut(&what) {
            Some((trouble, last)) => {
                trouble.count += 1;
                trouble.sessions += usize::from(last != session);
                last.clone_from(session);
            }
            None if has_room => {
                let (kind, latest_session) = (kind.into(), session.clone());
                let trouble =
                    Trouble { kind, what, count: 1, sessions: 1, latest_session, advice, setting };
                self.troubles.insert(trouble.what.clone(), (trouble, session.clone()));
            }
            None => self.is_full = true,
        }
    }

    fn warn(&mut self, warning: String) {
        self.overview.warnings.push(label(&warning, 500));
    }

    fn finish(mut self) -> Overview {
        if self.is_full {
            self.warn(format!("only the latest {MAX_TROUBLES} different troubles were counted"));
        }
        let mut tools: Vec<_> = self.tools.into_values().collect();
        tools.sort_by_key(|tool| Reverse(tool.tokens));
        let troubles = self.troubles.into_values().map(|(trouble, _)| trouble);
        let mut troubles: Vec<_> =
            troubles.filter(|it| it.sessions > 1 || it.count >= REPEATS).collect();
        troubles
            .sort_by(|a, b| (b.sessions, b.count, &a.what).cmp(&(a.sessions, a.count, &b.what)));
        Overview { tools, troubles, ..self.overview }
    }
}
