//! Shares a first request's tokens out among their sources.

use harness_core::tool::ToolSpec;
use harness_core::{Loop, TokenCounter};
use serde_json::{Value, json};

use super::{Source, SourceKind};
use crate::Knowledge;
use crate::knowledge::{Document, Load, Tag};

/// What a provider puts around a message.
const FRAMING: u64 = 4;

pub(super) fn list<M: ?Sized, P: ?Sized>(
    agent: &Loop<M, P>,
    knowledge: &Knowledge,
    memory: &[Document],
    counter: &dyn TokenCounter,
    as_sent: &dyn Fn(&ToolSpec) -> Option<Value>,
) -> Vec<Source> {
    let (in_system, in_note) = knowledge.opening();
    let size = |document: &Document| counter.count(&document.render());
    let framing = FRAMING * (1 + u64::from(!in_note.is_empty() || !memory.is_empty()));
    let system =
        counter.count(agent.system_prompt()).saturating_sub(in_system.iter().map(size).sum());
    let mut sources = vec![Source::new(
        SourceKind::System,
        "system prompt",
        None,
        Load::Always,
        system + framing,
    )];

    let mut agent_lines = Vec::new();
    for tool @ ToolSpec { name, description, schema, .. } in agent.tools() {
        // Vendors wrap a definition each in their own way. This one is of middling length.
        let usual = || json!({"type": "function", "name": name, "description": description, "parameters": schema});
        let sent = as_sent(tool).unwrap_or_else(usual);
        let mut tokens = counter.count(&sent.to_string());
        if name == "Agent" {
            let menu =
                schema["properties"]["subagent_type"]["description"].as_str().unwrap_or_default();
            let line_of = |name: &str| menu.lines().find(|line| lists(line, name));
            let lines = knowledge.agents().iter().map(|listed| line_of(&listed.name));
            agent_lines = lines.map(|line| line.map_or(0, |line| counter.count(line))).collect();
            tokens = tokens.saturating_sub(agent_lines.iter().sum());
        }
        sources.push(Source::new(SourceKind::Tool, name, None, Load::Always, tokens));
    }

    for document in knowledge.always_loaded().into_iter().chain(memory) {
        let (kind, name) = match document.tag {
            Tag::Memory => (SourceKind::Memory, document.name.rsplit('/').next()),
            Tag::Rule => (SourceKind::Rule, knowledge.rule_of(document).map(|rule| rule.name())),
            _ => (SourceKind::Instructions, None),
        };
        let name = name.unwrap_or(&document.name);
        sources.push(Source::new(kind, name, document.path.clone(), Load::Always, size(document)));
    }

    let menu = knowledge.menu();
    let line = |name: &str, path| {
        let mut lines = menu.iter().flat_map(|menu| &menu.lines);
        let line = lines
            .find(|(listed, from, _)| listed.trim_start_matches("rule:") == name && *from == path);
        line.map_or(0, |(.., line)| counter.count(&format!("{line}\n")))
    };
    let first_listed = sources.len();
    for rule in knowledge.rules().iter().filter(|rule| rule.load() != Load::Always) {
        let (path, tokens) = (rule.path().map(Into::into), line(rule.name(), rule.path()));
        sources.push(Source::new(SourceKind::Rule, rule.name(), path, rule.load(), tokens));
    }
    for skill in knowledge.skills() {
        let is_command = skill.path().is_some() && skill.folder().is_none();
        let kind = if is_command { SourceKind::Command } else { SourceKind::Skill };
        let (path, tokens) = (
            skill.path().map(|path| knowledge.display_path(path)),
            line(skill.name(), skill.path()),
        );
        sources.push(Source::new(kind, skill.name(), path, skill.load(), tokens));
    }
    let listed: u64 = sources[first_listed..].iter().map(|source| source.tokens).sum();
    sources[0].tokens +=
        menu.as_ref().map_or(0, |menu| size(&menu.document()).saturating_sub(listed));

    for (index, listed) in knowledge.agents().iter().enumerate() {
        let path = listed.path.as_ref().map(|path| knowledge.display_path(path));
        let tokens = agent_lines.get(index).copied().unwrap_or_default();
        sources.push(Source::new(SourceKind::Agent, &listed.name, path, Load::OnRequest, tokens));
    }
    sources.sort_by_key(|source| source.kind);
    sources
}

fn lists(line: &str, name: &str) -> bool {
    line.strip_prefix(name).is_some_and(|rest| rest.starts_with(": "))
}
