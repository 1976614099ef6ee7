//! An audit as people read it.

use std::fmt;

use harness_core::Cost;

use super::{Audit, SourceKind};
use crate::knowledge::Load;
use crate::report::format::{counted, grouped, label, money};

const NAME_CHARS: usize = 72;

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // One request's share is too small a sum to read.
        let thousand = |cost: Option<Cost>| {
            cost.map_or(money(None), |cost| format!("${:.2}", cost.as_usd() * 1000.0))
        };
        writeln!(f, "{:>7}  {:>8}  {:<12}  {:<10}  Source", "Tokens", "Cost*", "Kind", "Loads")?;
        for source in &self.sources {
            let (tokens, cost) = (grouped(source.tokens), thousand(self.cost(source.tokens)));
            let name = label(source.path.as_ref().unwrap_or(&source.name), NAME_CHARS * 2);
            writeln!(
                f,
                "{tokens:>7}  {cost:>8}  {:<12}  {:<10}  {name}",
                kind(source.kind),
                load(source.load)
            )?;
        }
        let total = self.total_tokens();
        writeln!(f, "{:>7}  {:>8}  in every request", grouped(total), thousand(self.cost(total)))?;
        let model = label(&self.model.name, NAME_CHARS);
        match self.cached_cost(total) {
            None => writeln!(f, "\n* The price of {model} is not known.")?,
            cached => writeln!(
                f,
                "\n* Of 1,000 requests to {model}. Read from its cache, the total is {}.",
                thousand(cached)
            )?,
        }

        if self.findings.is_empty() {
            return write!(f, "\nNo findings.");
        }
        let saving = grouped(self.findings.iter().map(|finding| finding.tokens).sum());
        let findings = counted(self.findings.len(), "finding", "findings");
        write!(f, "\n{findings}, which would save {saving} tokens in every request:")?;
        self.findings.iter().try_for_each(|finding| {
            let (tokens, cost) = (grouped(finding.tokens), thousand(self.cost(finding.tokens)));
            write!(f, "\n{tokens:>7}  {cost:>8}  {}", label(&finding.message, 1000))
        })
    }
}

fn kind(kind: SourceKind) -> String {
    format!("{kind:?}").to_lowercase()
}

fn load(load: Load) -> &'static str {
    match load {
        Load::Always => "always",
        Load::OnMatch => "on match",
        Load::OnRequest => "on request",
        Load::Manual => "manual",
    }
}
