//! The built-in tools, and the changes that a user makes to the list.

use std::convert::identity;

use harness_core::__private::as_wrapper_of;
use harness_core::tool::READ_RESULT;
use harness_core::{AnyTool, LoopBuilder, Tool};
use harness_tools::__private::apply_patch_for_gpt;
use harness_tools::{ApplyPatch, Bash, Edit, Glob, Grep, Read, TodoWrite, Write};

use crate::Error;

type Wrap = Box<dyn FnOnce(AnyTool) -> AnyTool + Send>;

pub(crate) struct Toolbox {
    tools: Vec<AnyTool>,
    removed: Vec<String>,
    only: Option<Vec<String>>,
    /// Applied last, since a tool may be added after its wrapper.
    wraps: Vec<(String, Wrap)>,
    /// Every name that the user gave, to be checked once all tools are in.
    names_to_check: Vec<String>,
    /// What is done last to each tool that is not built in.
    pub(crate) finish: fn(AnyTool) -> AnyTool,
}

impl Toolbox {
    pub(crate) fn new() -> Self {
        let tools = vec![
            AnyTool::new(Read::new()),
            AnyTool::new(Write::new()),
            AnyTool::new(Edit::new()),
            AnyTool::new(apply_patch_for_gpt()),
            AnyTool::new(Glob::new()),
            AnyTool::new(Grep::new()),
            AnyTool::new(Bash::new()),
            AnyTool::new(TodoWrite::new()),
        ];
        let (removed, wraps, names_to_check) = Default::default();
        Self { tools, removed, only: None, wraps, names_to_check, finish: identity }
    }

    fn slot(&mut self, name: &str) -> Option<&mut AnyTool> {
        self.tools.iter_mut().find(|tool| tool.name() == name)
    }

    pub(crate) fn add(&mut self, tool: AnyTool) {
        self.removed.retain(|name| name != tool.name());
        match self.slot(tool.name()) {
            Some(old) => *old = tool,
            None => self.tools.push(tool),
        }
    }

    /// Adds a tool unless the user gave one of that name.
    pub(crate) fn add_default(&mut self, tool: AnyTool) {
        if self.slot(tool.name()).is_none() {
            self.tools.push(tool);
        }
    }

    pub(crate) fn wrap(&mut self, name: String, wrap: Wrap) {
        self.names_to_check.push(name.clone());
        self.wraps.push((name, wrap));
    }

    pub(crate) fn remove(&mut self, name: String) {
        self.names_to_check.push(name.clone());
        self.removed.push(name);
    }

    pub(crate) fn keep_only(&mut self, names: Vec<String>) {
        // `apply_patch` is offered to any model if it is asked for by name.
        let patch = AnyTool::new(ApplyPatch::new());
        if names.iter().any(|name| name == patch.name())
            && let Some(tool) = self.slot(patch.name()).filter(|tool| tool.__dialect().is_some())
        {
            *tool = patch;
        }
        self.names_to_check.extend(names.iter().cloned());
        self.only = Some(names);
    }

    /// Whether an optional tool should be added. From here on, naming it is no error even if it is
    /// not.
    pub(crate) fn wants(&mut self, tool: &str) -> bool {
        self.names_to_check.retain(|name| name != tool);
        self.slot(tool).is_none() && !self.leaves_out(tool)
    }

    fn leaves_out(&self, tool: &str) -> bool {
        let is_its_server = |name: &str| {
            name.starts_with("mcp__")
                && tool.strip_prefix(name).is_some_and(|rest| rest.starts_with("__"))
        };
        let lists = |names: &[String]| names.iter().any(|name| name == tool || is_its_server(name));
        lists(&self.removed) || !self.only.as_deref().is_none_or(lists)
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(Tool::name).chain([READ_RESULT])
    }

    /// Warnings for the tools that a deny rule misses only by naming them in lower case.
    pub(crate) fn miscased(&self, hidden: impl Fn(&str) -> bool) -> Vec<String> {
        let warning = |name: &str| {
            let lower = name.to_lowercase();
            (hidden(&lower) && !hidden(name) && self.names().all(|known| known != lower)).then(
                || {
                    format!(
                        "the deny rule `{lower}` does not match the tool {name}, as case matters"
                    )
                },
            )
        };
        self.names().filter_map(warning).collect()
    }

    /// Offers the tools that are left, but for those that are `hidden`.
    pub(crate) fn offer(
        mut self,
        builder: LoopBuilder,
        hidden: impl Fn(&str) -> bool,
    ) -> Result<LoopBuilder, Error> {
        // A server that is down has no tools, and is warned of already.
        let is_unknown =
            |name: &&String| !name.starts_with("mcp__") && self.names().all(|known| known != *name);
        if let Some(name) = self.names_to_check.iter().find(is_unknown) {
            let known = self.names().collect::<Vec<_>>().join(", ");
            return Err(Error::UnknownTool { name: name.clone(), known });
        }
        for (name, wrap) in std::mem::take(&mut self.wraps) {
            if let Some(tool) = self.slot(&name) {
                *tool = as_wrapper_of(wrap(tool.clone()), tool);
            }
        }
        for tool in self.tools.iter_mut().filter(|tool| tool.__dialect().is_none()) {
            *tool = (self.finish)(tool.clone());
        }
        Ok(self
            .names()
            .filter(|name| hidden(name) || self.leaves_out(name))
            .fold(builder.tools(self.tools.clone()), LoopBuilder::without_tool))
    }
}
