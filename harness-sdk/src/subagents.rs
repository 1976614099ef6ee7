//! From subagents' files, and those given in code, to the `Agent` tool.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use harness_context::__private::{AgentMemory, Delegate, MemoryScope, declared, start_skill};
use harness_context::knowledge::{AgentDefinition, Knowledge, Memory, Skill};
use harness_core::__private::Internal;
use harness_core::hook::{HookResult, Prompt};
use harness_core::permission::{Decision, PathRequest, PermissionRequest};
use harness_core::{
    AnyTool, Hook, Mode, PermissionPolicy, Task, Tool, ToolContext, ToolResult, async_trait,
};
use harness_hooks::__private::hides_subagent;
use harness_hooks::Rules;
use harness_tools::__private::filter_subagents;
use harness_tools::{Agent, Subagent};

use crate::access::Policy;
use crate::model::ModelChoice;
use crate::{CodingAgent, Project};

/// What other products call our tools.
const OTHER_NAMES: [(&str, &str); 10] = [
    ("read_file", "Read"),
    ("write_to_file", "Write"),
    ("replace_in_file", "Edit"),
    ("MultiEdit", "Edit"),
    ("list_dir", "Glob"),
    ("search_file", "Glob"),
    ("search_content", "Grep"),
    ("execute_command", "Bash"),
    ("task", "Agent"),
    ("Task", "Agent"),
];

/// Whom it can hand work to.
impl CodingAgent {
    /// Adds a subagent, in place of any other of its name.
    pub fn subagent(mut self, subagent: Subagent) -> Self {
        self.subagents.push(subagent);
        self
    }
}

/// The tools of the MCP servers that subagents define, by subagent, once those have started.
pub(crate) type SubagentServerTools = Arc<OnceLock<BTreeMap<String, Vec<AnyTool>>>>;

/// The subagents that a forked skill can name.
pub(crate) struct SkillSubagents(pub(crate) Vec<Subagent>);

#[async_trait]
impl Delegate for SkillSubagents {
    async fn run(
        &self,
        agent: &str,
        prompt: &str,
        start: Arc<dyn Hook>,
        context: &ToolContext,
    ) -> Option<ToolResult> {
        let subagent = self.0.iter().find(|subagent| subagent.name() == agent)?.clone();
        let tool = Agent::new().with(subagent.configure(move |task| task.hook(start.clone())));
        let input = serde_json::json!({"prompt": prompt, "subagent_type": agent});
        Some(tool.call(serde_json::from_value(input).ok()?, context).await)
    }
}

/// Makes subagents from their files. It holds all that such a file can refer to.
pub(crate) struct SubagentFactory<'a> {
    pub(crate) knowledge: &'a Knowledge,
    pub(crate) policy: &'a Arc<Policy>,
    pub(crate) project: Option<&'a Project>,
    pub(crate) subagent_tools: &'a SubagentServerTools,
    /// There is none under a tape, which holds one model's replies.
    pub(crate) models: Option<&'a ModelChoice>,
    /// The names of the agent's tools, apart from those of MCP servers.
    pub(crate) tools: Vec<String>,
    pub(crate) warnings: &'a mut Vec<String>,
}

impl SubagentFactory<'_> {
    /// `None` if deny rules leave no subagent.
    pub(crate) fn tool(mut self, given: Vec<Subagent>) -> Option<Agent> {
        let (knowledge, policy) = (self.knowledge, self.policy);
        let of_files = knowledge.agents().iter().filter_map(|file| self.subagent(file));
        let tool = of_files.chain(given).fold(Agent::new(), Agent::with);
        filter_subagents(tool, |name| !hides_subagent(&policy.rules, name))
    }

    fn subagent(&mut self, file: &AgentDefinition) -> Option<Subagent> {
        let mut warn = |text| self.warnings.push(format!("the subagent {} {text}", file.name));
        let mut subagent = Subagent::new(&file.name, &file.description).worktree(file.in_worktree);
        if !file.prompt.is_empty() {
            subagent = subagent.instructions(&file.prompt);
        }
        subagent = file.max_turns.into_iter().fold(subagent, Subagent::max_turns);
        let mut all = declared(self.knowledge).iter();
        let of_file =
            all.find(|of| Some(&of.file) == file.path.as_ref()).cloned().unwrap_or_default();

        if let Some(names) = &file.tools {
            let names: Vec<_> = names.iter().map(|rule| tool_of(rule, &self.tools)).collect();
            let may_exist = |name: &&str| {
                name.starts_with("mcp__")
                    || name.ends_with('*')
                    || self.tools.iter().any(|tool| tool == name)
            };
            if !names.is_empty() && !names.iter().any(may_exist) {
                warn(format!("has no tools, as there is none named {}", names.join(" or ")));
            }
            let servers = of_file.shared_servers.iter().map(|name| format!("mcp__{name}"));
            let memory = of_file.memory.iter().map(|_| "Memory".into());
            subagent = subagent
                .only_tools(names.into_iter().map(String::from).chain(servers).chain(memory));
        }
        if !of_file.servers.is_empty() {
            let (all, name) = (self.subagent_tools.clone(), file.name.clone());
            subagent = subagent.configure(move |task| {
                all.get()
                    .and_then(|all| all.get(&name))
                    .into_iter()
                    .flatten()
                    .cloned()
                    .fold(task, Task::tool)
            });
        }
        if let Some(memory) = of_file.memory {
            subagent = with_memory(subagent, memory, self.project);
        }
        let (rules, names): (Vec<_>, Vec<_>) =
            file.disallowed_tools.iter().partition(|rule| rule.contains('('));
        subagent = names
            .into_iter()
            .map(|name| tool_of(name, &self.tools))
            .fold(subagent, Subagent::without_tool);
        if !rules.is_empty() {
            // Without the rule it could do what its author forbade.
            let denials = (rules.into_iter())
                .try_fold(Rules::new(Mode::BypassPermissions), |rules, rule| rules.deny(rule))
                .map_err(|error| warn(format!("is not loaded: {error}")));
            subagent = subagent.policy(denials.ok()?);
        }
        if let Some(mode @ (Mode::Plan | Mode::DontAsk)) = file.permission_mode {
            subagent = subagent.policy(PolicyInMode(self.policy.clone(), mode));
        }

        match self.models.zip(file.model.as_ref()).map(|(models, name)| models.resolve(name)) {
            Some(Ok(Some(model))) => subagent = subagent.model(model),
            Some(Err(error)) => warn(format!("will use the agent's model: {error}")),
            _ => {}
        }
        for name in &file.skills {
            match self.knowledge.skill(name).cloned() {
                Some(skill) if skill.is_model_invocable() => {
                    subagent =
                        subagent.configure(move |task| task.hook(PreloadSkill(skill.clone())));
                }
                Some(_) => warn(format!("names the skill {name}, which only the user can start")),
                None => warn(format!("names the skill {name}, which does not exist")),
            }
        }
        Some(subagent)
    }
}

/// Gives a subagent a memory in the project's state. Notes that another product kept are only read.
fn with_memory(subagent: Subagent, memory: AgentMemory, project: Option<&Project>) -> Subagent {
    let all = project.map(|project| project.agent_memory_folder(memory.scope == MemoryScope::User));
    let own = all.map(|all| Memory::in_folder(all.join(&memory.folder_name)));
    subagent.configure(move |task| {
        own.iter().cloned().fold(task.section("memory", &memory.kept_by_others), Task::value)
    })
}

/// Our name for the tool that a rule, such as `Bash(git *)`, is about.
fn tool_of<'a>(rule: &'a str, tools: &'a [String]) -> &'a str {
    let name = rule.split('(').next().unwrap_or(rule);
    let ours = || tools.iter().map(String::as_str);
    let renamed = OTHER_NAMES.iter().find(|(theirs, _)| *theirs == name).map(|(_, ours)| *ours);
    (ours().find(|tool| *tool == name).or(renamed))
        .or_else(|| ours().find(|tool| tool.eq_ignore_ascii_case(name)))
        .unwrap_or(name)
}

/// Starts a skill before a subagent's first turn, as if it had called for it.
struct PreloadSkill(Skill);

#[async_trait]
impl Hook for PreloadSkill {
    async fn prompt(&self, prompt: &mut Prompt) -> HookResult {
        match start_skill(&self.0, prompt).await {
            Ok(text) => prompt.add_context(text),
            Err(why) => prompt.warn(why),
        }
        Ok(())
    }
}

/// The agent's rules as they now are, under another mode.
struct PolicyInMode(Arc<Policy>, Mode);

#[async_trait]
impl PermissionPolicy for PolicyInMode {
    async fn decide(&self, call: &PermissionRequest) -> Decision {
        self.0.rules.clone().with_mode(self.1).decide(call).await
    }

    fn may_read(&self, file: &PathRequest<'_>) -> bool {
        self.0.may_read(file)
    }

    fn __only_reads(&self, line: &str, internal: Internal) -> bool {
        self.0.__only_reads(line, internal)
    }
}
