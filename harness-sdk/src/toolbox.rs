//! The built-in tools, and the changes that a user makes to the list.

use harness_core::tool::READ_RESULT;
use harness_core::{AnyTool, LoopBuilder, Tool};
use harness_tools::{Bash, Edit, Glob, Grep, Read, TodoWrite, Write};

use crate::Error;

pub(crate) struct Toolbox {
    tools: Vec<AnyTool>,
    removed: Vec<String>,
    only: Option<Vec<String>>,
    /// Every name that the user gave, to be checked once all tools are in.
    named: Vec<String>,
}

impl Toolbox {
    pub(crate) fn new() -> Self {
        let tools = vec![
            AnyTool::new(Read::new()),
            AnyTool::new(Write::new()),
            AnyTool::new(Edit::new()),
            AnyTool::new(Glob::new()),
            AnyTool::new(Grep::new()),
            AnyTool::new(Bash::new()),
            AnyTool::new(TodoWrite::new()),
        ];
        Self { tools, removed: Vec::new(), only: None, named: Vec::new() }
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

    pub(crate) fn wrap(
        &mut self,
        name: &str,
        wrap: impl FnOnce(AnyTool) -> AnyTool,
    ) -> Result<(), Error> {
        let unknown = self.unknown(name);
        let tool = self.slot(name).ok_or(unknown)?;
        *tool = wrap(tool.clone());
        Ok(())
    }

    pub(crate) fn remove(&mut self, name: String) {
        self.named.push(name.clone());
        self.removed.push(name);
    }

    pub(crate) fn keep_only(&mut self, names: Vec<String>) {
        self.named.extend(names.iter().cloned());
        self.only = Some(names);
    }

    /// Whether a tool that is added elsewhere, and only in some projects, may be offered. Its name
    /// is known from here on.
    pub(crate) fn wants(&mut self, tool: &str) -> bool {
        self.named.retain(|name| name != tool);
        let has = |names: &[String]| names.iter().any(|name| name == tool);
        self.slot(tool).is_none() && !has(&self.removed) && self.only.as_deref().is_none_or(has)
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.tools.iter().map(Tool::name).chain([READ_RESULT])
    }

    fn unknown(&self, name: &str) -> Error {
        Error::UnknownTool { name: name.into(), known: self.names().collect::<Vec<_>>().join(", ") }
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
        self,
        builder: LoopBuilder,
        hidden: impl Fn(&str) -> bool,
    ) -> Result<LoopBuilder, Error> {
        if let Some(name) = self.named.iter().find(|name| !self.names().any(|known| known == *name))
        {
            return Err(self.unknown(name));
        }
        let is_listed = |names: &[String], name: &str| names.iter().any(|listed| listed == name);
        let is_left_out = |name: &&str| {
            hidden(name)
                || is_listed(&self.removed, name)
                || self.only.as_ref().is_some_and(|only| !is_listed(only, name))
        };
        Ok(self
            .names()
            .filter(is_left_out)
            .fold(builder.tools(self.tools.clone()), LoopBuilder::without_tool))
    }
}
