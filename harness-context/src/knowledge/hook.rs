//! The hook that sends a session each piece of knowledge once, when it first applies.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use harness_core::hook::{
    AfterTool, BeforeCompact, BeforeModel, HookResult, Prompt, RunStart, SessionStart,
};
use harness_core::message::{Block, CallStatus};
use harness_core::tool::Effect;
use harness_core::{BoxError, Hook, RunContext, async_trait};
use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::document::{Document, Tag, render_all};
use super::for_path::instructions_in;
use super::markdown::mentions;
use super::{Knowledge, Load, Memory, Rule, fork, invoke, skill_tool};

const SENT_KEY: &str = "knowledge/told";
const COMPACTED_KEY: &str = "knowledge/compacted";

pub(super) struct KnowledgeHook {
    knowledge: Knowledge,
    in_system: Vec<Document>,
    opening: Vec<Document>,
}

/// What a session has been sent, as its log keeps it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Sent {
    /// The hash of each of the first note's documents, by name.
    opening: BTreeMap<String, String>,
    memory: bool,
    /// The hashes of the later ones, and the paths and names that brought them.
    late: BTreeSet<String>,
    paths: BTreeSet<String>,
    names: BTreeSet<String>,
}

/// The folders that this run has looked in. Its lock also orders parallel calls' changes to [`Sent`].
#[derive(Default)]
struct VisitedFolders(Mutex<HashSet<PathBuf>>);

impl VisitedFolders {
    fn lock(&self) -> MutexGuard<'_, HashSet<PathBuf>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl KnowledgeHook {
    pub(super) fn new(knowledge: Knowledge) -> Self {
        let (in_system, opening) = knowledge.opening();
        Self { knowledge, in_system, opening }
    }

    pub(super) fn system_text(&self) -> String {
        render_all(&self.in_system)
    }

    async fn memory_documents(&self, run: &RunContext) -> Result<Vec<Document>, BoxError> {
        let knowledge = self.knowledge.clone();
        let Some(memory) = run.value::<Memory>().or(knowledge.0.memory.as_ref()).cloned() else {
            return Ok(knowledge.memory_documents(None).0);
        };
        let (documents, warnings) = spawn_blocking(move || {
            let archived = memory.archive();
            let (documents, mut warnings) = knowledge.memory_documents(Some(&memory));
            warnings.extend(
                archived.err().map(|error| format!("old notes were not archived: {error}")),
            );
            (documents, warnings)
        })
        .await?;
        warnings.into_iter().for_each(|warning| run.warn(warning));
        Ok(documents)
    }

    /// The rules that match `path`, and the instruction files on the way to it that this run has
    /// not yet looked for.
    async fn documents_for_path(
        &self,
        path: &Path,
        run: &RunContext,
    ) -> Result<Vec<Document>, BoxError> {
        let visited = run.session().live::<VisitedFolders>();
        let is_new =
            |folder: &&Path| !folder.as_os_str().is_empty() && visited.lock().insert(folder.into());
        let folders: Vec<_> = path.ancestors().take_while(is_new).map(PathBuf::from).collect();
        let mut documents = Vec::new();
        if let Some(reader) = self.knowledge.0.reader.confined().filter(|_| !folders.is_empty()) {
            let warnings;
            (documents, warnings) =
                spawn_blocking(move || instructions_in(&folders, reader)).await?;
            warnings.into_iter().for_each(|warning| run.warn(warning));
        }
        let skills =
            self.knowledge.skills().iter().filter(|_| self.knowledge.offers(skill_tool::NAME));
        let of_skills = skills.filter_map(|skill| skill.announcement.as_ref());
        let rules =
            self.knowledge.rules().iter().chain(of_skills).filter(|rule| rule.matches(path));
        documents.extend(rules.flat_map(Rule::documents).cloned());
        Ok(documents)
    }

    fn documents_for_name(&self, name: &str) -> Vec<Document> {
        let rules = self.knowledge.rules().iter();
        let matching = rules.filter(|rule| rule.load() != Load::Always && rule.is_called(name));
        matching.flat_map(Rule::documents).cloned().collect()
    }

    fn is_always_loaded(&self, document: &Document) -> bool {
        self.opening.iter().chain(&self.in_system).any(|loaded| loaded.hash == document.hash)
    }

    /// Appends those of `documents` that were not sent before, and has `record_cause` note why.
    fn send_new(
        &self,
        run: &RunContext,
        mut documents: Vec<Document>,
        record_cause: impl FnOnce(&mut Sent),
    ) -> HookResult {
        if documents.is_empty() {
            return Ok(());
        }
        let visited = run.session().live::<VisitedFolders>();
        let _one_at_a_time = visited.lock();
        let mut sent: Sent = run.session().state(SENT_KEY).unwrap_or_default();
        documents.retain(|new| {
            !new.text.is_empty()
                && !self.is_always_loaded(new)
                && sent.late.insert(new.hash.clone())
        });
        if !documents.is_empty() {
            record_cause(&mut sent);
            run.session().set_state(SENT_KEY, &sent)?;
            run.add_context(render_all(&documents));
        }
        Ok(())
    }

    /// `path` from the project's folder, if it is below that.
    fn inside<'a>(&self, path: &'a Path, run: &RunContext) -> Option<&'a Path> {
        let workspace = run.workspace().ok().map(|workspace| workspace.root());
        // A worktree lies below the project, and stands for it.
        let worktree = harness_core::__private::worktree::root_of(run).into_iter();
        let mut roots = worktree.chain(self.knowledge.0.reader.project.as_deref()).chain(workspace);
        let inside = roots.find_map(|root| path.strip_prefix(root).ok()).unwrap_or(path);
        let is_below =
            inside.components().all(|part| matches!(part, std::path::Component::Normal(_)));
        (is_below && !inside.as_os_str().is_empty()).then_some(inside)
    }
}

/// It is not a path, nor an MCP server's prompt, which another hook fills in.
fn looks_like_a_command(name: &str) -> bool {
    name.starts_with(char::is_alphabetic)
        && name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
        && !name.starts_with("mcp__")
}

#[async_trait]
impl Hook for KnowledgeHook {
    fn name(&self) -> &str {
        "knowledge"
    }

    async fn session_start(&self, session: &mut SessionStart) -> HookResult {
        // A subagent's reader has had them from its parent.
        if session.session().info().parent.is_none() {
            self.knowledge.warnings().iter().for_each(|warning| session.warn(warning));
        }
        Ok(())
    }

    async fn run_start(&self, run: &mut RunStart) -> HookResult {
        run.session().live::<VisitedFolders>().lock().clear();
        let mut sent: Sent = run.session().state(SENT_KEY).unwrap_or_default();
        let now: BTreeMap<_, _> =
            self.opening.iter().map(|new| (new.name.clone(), new.hash.clone())).collect();
        let memory = if sent.memory { Vec::new() } else { self.memory_documents(run).await? };
        if now == sent.opening && memory.is_empty() {
            return Ok(());
        }
        let stale = sent.opening.iter().filter(|(name, hash)| now.get(*name) != Some(hash));
        let stale: Vec<_> = stale.map(|(name, _)| name.as_str()).collect();
        if !stale.is_empty() {
            run.add_context(format!(
                "What you were given earlier from these no longer applies: {}",
                stale.join(", ")
            ));
        }
        let changed =
            self.opening.iter().filter(|new| sent.opening.get(&new.name) != Some(&new.hash));
        run.add_context(render_all(changed.chain(&memory)));
        (sent.opening, sent.memory) = (now, sent.memory || !memory.is_empty());
        Ok(run.session().set_state(SENT_KEY, &sent)?)
    }

    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        if prompt.denial().is_some() || prompt.is_history() {
            return Ok(());
        }
        invoke::set_in_use(prompt, &[]);
        fork::forget_request(prompt);
        let text = prompt.message().text();
        let typed = text.trim().strip_prefix('/').unwrap_or_default();
        let (name, arguments) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let skill = self.knowledge.skill(name).filter(|skill| skill.is_user_invocable());
        if let Some(skill) = skill.filter(|it| it.forks && self.knowledge.offers(skill_tool::NAME))
        {
            fork::request(skill, arguments, prompt)?;
        } else if let Some(skill) = skill {
            let expanded = match invoke::start(skill, arguments, prompt).await {
                Ok(expanded) => expanded,
                Err(why) => {
                    prompt.deny(format!("/{why}"));
                    return Ok(());
                }
            };
            let kept = prompt
                .message()
                .content()
                .iter()
                .filter(|block| !matches!(block, Block::Text { .. }));
            let images = expanded.images().iter().cloned().map(Block::Image);
            let files = images.chain(expanded.documents().iter().cloned().map(Block::Document));
            let content =
                [Block::text(expanded.text())].into_iter().chain(kept.cloned()).chain(files);
            let message = prompt.message().with_content(content);
            prompt.set_message(message);
        } else if looks_like_a_command(name) && self.knowledge.commands().next().is_some() {
            prompt.warn(format!("there is no command /{name}, so it is sent as text"));
        }
        for name in mentions(&text) {
            self.send_new(prompt, self.documents_for_name(&name), |sent| {
                _ = sent.names.insert(name)
            })?;
        }
        Ok(())
    }

    async fn after_tool(&self, call: &mut AfterTool) -> HookResult {
        if call.status() != CallStatus::Done {
            return Ok(());
        }
        let mut paths = Vec::new();
        for effect in call.effects().iter() {
            match effect {
                Effect::Read { path, resolved, .. } | Effect::Write { path, resolved, .. } => {
                    paths.extend([resolved, path])
                }
                Effect::Command { directory, .. } => paths.push(directory),
                _ => {}
            }
        }
        paths.dedup();
        for path in paths {
            let Some(path) = self.inside(path, call) else { continue };
            let documents = self.documents_for_path(path, call).await?;
            self.send_new(call, documents, |sent| {
                _ = sent.paths.insert(path.to_string_lossy().into())
            })?;
        }
        Ok(())
    }

    async fn before_compact(&self, event: &mut BeforeCompact) -> HookResult {
        if event.session().state::<Sent>(SENT_KEY).is_some() {
            event.session().set_state(COMPACTED_KEY, &true)?;
        }
        Ok(())
    }

    /// After a compaction, says again in full what it dropped, and only that.
    async fn before_model(&self, request: &mut BeforeModel) -> HookResult {
        if request.session().state(COMPACTED_KEY) != Some(true) {
            return Ok(());
        }
        request.session().remove_state(COMPACTED_KEY);
        request.session().live::<VisitedFolders>().lock().clear();
        let sent: Sent = request.session().state(SENT_KEY).unwrap_or_default();
        let mut late: Vec<_> =
            sent.names.iter().flat_map(|name| self.documents_for_name(name)).collect();
        for path in &sent.paths {
            late.extend(self.documents_for_path(path.as_ref(), request).await?);
        }
        let mut seen = HashSet::new();
        late.retain(|new| {
            !new.text.is_empty() && !self.is_always_loaded(new) && seen.insert(new.hash.clone())
        });
        let memory = if sent.memory { self.memory_documents(request).await? } else { Vec::new() };

        let notes = request.messages().iter().filter(|message| message.is_note());
        let notes: String = notes.map(|note| note.text()).collect();
        // Memory may have grown since, and is not said twice for that.
        let is_lost = |document: &&Document| match document.tag {
            Tag::Memory => !notes.contains("<memory from="),
            _ => !notes.contains(&document.text),
        };
        request.add_context(render_all(
            self.opening.iter().chain(&memory).chain(&late).filter(is_lost),
        ));
        Ok(())
    }
}
