//! What other products call the tools and their parameters.
//!
//! A dialect that does more than give other names stands beside its tool, except for Read's.

use harness_core::__private::{Dialect, Toolset};
use harness_core::{AnyTool, RunContext};
use serde_json::{Map, Value};

type Parameters = &'static [(&'static str, &'static [&'static str])];

/// A dialect that has only other names.
pub(crate) struct Aliases {
    tool: &'static [&'static str],
    parameters: Parameters,
    refuses_unknown: bool,
}

impl Dialect for Aliases {
    fn names(&self) -> &[&str] {
        self.tool
    }

    fn parameters(&self) -> &[(&str, &[&str])] {
        self.parameters
    }

    fn refuses_unknown(&self) -> bool {
        self.refuses_unknown
    }
}

const FOLDER: &[&str] = &["dir", "directory", "dir_path", "folder", "target_directory", "cwd"];

pub(crate) const WRITE: Aliases = Aliases {
    tool: &["write_file", "write_to_file", "create_file"],
    parameters: &[],
    refuses_unknown: true,
};

pub(crate) const GLOB: Aliases = Aliases {
    tool: &["glob_file_search", "find_files"],
    parameters: &[("pattern", &["glob", "glob_pattern"]), ("path", FOLDER)],
    refuses_unknown: false,
};

pub(crate) const GREP: Aliases = Aliases {
    tool: &["grep_search", "grep_files", "search_content", "search_file_content", "ripgrep", "rg"],
    parameters: &[
        ("pattern", &["query", "regex"]),
        ("path", FOLDER),
        ("glob", &["include", "include_pattern", "file_pattern"]),
        ("type", &["file_type"]),
        ("-i", &["i", "ignore_case", "case_insensitive"]),
        ("-A", &["A", "after_context"]),
        ("-B", &["B", "before_context"]),
        ("-C", &["C", "context_lines"]),
        ("head_limit", &["limit", "max_results"]),
    ],
    refuses_unknown: false,
};

pub(crate) const TODO_WRITE: Aliases =
    Aliases { tool: &["write_todos"], parameters: &[], refuses_unknown: false };

pub(crate) const AGENT: Aliases = Aliases {
    tool: &["Task", "subagent"],
    parameters: &[("prompt", &["task"]), ("subagent_type", &["agent", "agent_type", "subagent"])],
    refuses_unknown: false,
};

pub(crate) struct ReadDialect;

impl Dialect for ReadDialect {
    fn names(&self) -> &[&str] {
        &["read_file", "view_file", "open_file", "view_image"]
    }

    fn parameters(&self) -> &[(&str, &[&str])] {
        &[
            ("offset", &["start_line", "line_start"]),
            ("limit", &["max_lines", "num_lines"]),
            #[cfg(feature = "pdf")]
            ("pages", &["page", "page_range"]),
        ]
    }

    /// Turns a last line into a number of lines.
    fn restate(
        &self,
        input: &mut Map<String, Value>,
        _: Toolset<'_>,
        _: &RunContext,
    ) -> Result<Option<AnyTool>, String> {
        let is_last_line = |name: &&String| matches!(&***name, "end_line" | "line_end" | "endLine");
        let Some(name) = input.keys().find(is_last_line).cloned() else { return Ok(None) };
        let number = |name: &str| match input.get(name)? {
            Value::String(text) => text.trim().parse::<usize>().ok(),
            other => Some(other.as_f64()? as usize),
        };
        let first = number("offset").unwrap_or(1).max(1);
        if let (Some(more), None) =
            (number(&name).and_then(|it| it.checked_sub(first)), number("limit"))
        {
            input.shift_remove(&name);
            input.insert("limit".into(), (more + 1).into());
        }
        Ok(None)
    }
}
