//! The overview as text and as JSON.

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::json;

use super::{Overview, ToolStats};
use crate::report::format::{counted, grouped, label, money, percent};
use crate::report::json::UsageJson;

/// How many tools, and how many troubles, the text shows. JSON has all.
const SHOWN: usize = 20;
const COLUMNS: [&str; 6] = ["Calls", "Errors", "Denied", "Tokens", "Mean", "Largest"];

impl Serialize for Overview {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        json!({
            "sessions": self.sessions,
            "subagent_sessions": self.subagent_sessions,
            "usage": UsageJson::from(self.spend.usage),
            "total_cost_usd": self.spend.cost.map(|cost| cost.as_usd()),
            "endings": self.endings,
            "tools": self.tools,
            "troubles": self.troubles,
            "warnings": self.warnings,
        })
        .serialize(serializer)
    }
}

fn figures(tool: &ToolStats) -> [String; 6] {
    let errors = tool.failed + tool.invalid;
    [
        grouped(tool.calls),
        format!("{} ({})", grouped(errors), percent(errors as f64 / tool.calls as f64)),
        grouped(tool.denied),
        grouped(tool.tokens),
        grouped(tool.tokens / tool.calls.max(1)),
        grouped(tool.largest_tokens),
    ]
}

impl Overview {
    fn write_tools(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows = vec![("Tool", COLUMNS.map(String::from))];
        rows.extend(self.tools.iter().take(SHOWN).map(|tool| (&*tool.tool, figures(tool))));
        let name_width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        for (name, cells) in &rows {
            write!(f, "\n{name:name_width$}")?;
            for (column, cell) in cells.iter().enumerate() {
                let width = rows.iter().map(|(_, cells)| cells[column].len()).max().unwrap_or(0);
                write!(f, "  {cell:>width$}")?;
            }
        }
        write_rest(f, self.tools.len())
    }

    fn write_troubles(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for trouble in self.troubles.iter().take(SHOWN) {
            let sessions = counted(trouble.sessions, "session", "sessions");
            let (times, latest) = (grouped(trouble.count as u64), &trouble.latest_session);
            write!(f, "\n\n{}\n  {times} times in {sessions}, last in {latest}", trouble.what)?;
            trouble.advice.iter().try_for_each(|advice| write!(f, "\n  {advice}"))?;
            if let Some(setting) = &trouble.setting {
                write!(f, "\n    {}", label(&setting.to_string(), usize::MAX))?;
            }
        }
        write_rest(f, self.troubles.len())
    }
}

fn write_rest(f: &mut fmt::Formatter<'_>, all: usize) -> fmt::Result {
    match all.saturating_sub(SHOWN) {
        0 => Ok(()),
        rest => write!(f, "\n({rest} more are in the JSON.)"),
    }
}

impl fmt::Display for Overview {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&counted(self.sessions, "session", "sessions"))?;
        if self.subagent_sessions > 0 {
            write!(f, " and {} of subagents", grouped(self.subagent_sessions as u64))?;
        }
        let (tokens, cost) = (grouped(self.spend.usage.total()), money(self.spend.cost));
        write!(f, ": {tokens} tokens, cost {cost}.")?;
        if !self.endings.is_empty() {
            let endings = self.endings.iter().map(|(status, runs)| format!("{runs} {status}"));
            write!(f, "\nRuns: {}.", endings.collect::<Vec<_>>().join(", "))?;
        }
        if !self.tools.is_empty() {
            writeln!(f)?;
            self.write_tools(f)?;
        }
        if self.troubles.is_empty() {
            return f.write_str("\n\nNothing went wrong again and again.");
        }
        self.write_troubles(f)?;
        if self.troubles.iter().any(|trouble| trouble.setting.is_some()) {
            f.write_str("\n\nSettings go in .harness/settings.json. The model chose these calls, so read each before you allow it.")?;
        }
        Ok(())
    }
}
