//! The report as one page. Session text goes only between tags, and only through `text`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Formatter};

use harness_core::Evidence;
use html_escape::encode_text as text;

use super::format::{counted, grouped, money, percent};
use super::miss::MissTotal;
use super::table::{COLUMNS, Row, TOOLS};
use super::{Report, chart};

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">"#;

/// Longer tables start folded.
const OPEN_MISSES: usize = 20;
const OPEN_TURNS: usize = 100;

impl Report {
    /// One page with a chart of context and cost by turn. It has no scripts and loads nothing.
    pub fn to_html(&self) -> String {
        fmt::from_fn(|f| page(f, self)).to_string()
    }
}

fn page(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let title = report.session.as_ref().map_or("Session".into(), |id| format!("Session {id}"));
    let (title, style) = (text(&title), include_str!("page.css"));
    writeln!(f, "{HEAD}\n<title>{title}</title>\n<style>\n{style}</style>\n</head>\n<body>")?;
    writeln!(f, "<h1>{title}</h1>")?;
    if let Some(prompt) = &report.prompt {
        writeln!(f, "<p class=prompt dir=auto>{}</p>", text(prompt))?;
    }
    let models: BTreeSet<_> = report.turns.iter().map(|turn| turn.model.as_str()).collect();
    writeln!(f, "<p class=quiet>{}</p>", text(&Vec::from_iter(models).join(", ")))?;
    headline(f, report)?;
    report.caveats().try_for_each(|caveat| writeln!(f, "<p class=quiet>{caveat}</p>"))?;
    report.evidence.iter().try_for_each(|found| evidence(f, found))?;
    if !report.turns.is_empty() {
        chart::draw(f, report)?;
    }
    misses(f, report)?;
    turns(f, report)?;
    writeln!(f, "</body>\n</html>")
}

fn headline(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    writeln!(f, "<dl>")?;
    for (name, value) in [
        ("Cost", money(report.spend.cost)),
        ("Turns", grouped(report.turns.len() as u64)),
        ("Largest context", grouped(report.peak_context())),
        ("Input from cache", percent(report.cache_share())),
        ("Cache misses", grouped(report.misses().count() as u64)),
        ("Cost of misses", money(report.miss_total().cost)),
    ] {
        writeln!(f, "<div><dt>{name}</dt><dd>{value}</dd></div>")?;
    }
    writeln!(f, "</dl>")
}

fn evidence(f: &mut Formatter<'_>, evidence: &Evidence) -> fmt::Result {
    writeln!(f, "<h2>Evidence</h2>")?;
    // The first lines are those of the checks, one each.
    let lines = evidence.to_string();
    let mut checks = evidence.checks.iter();
    for line in lines.lines() {
        let check = checks.next();
        let class = if check.is_some_and(|check| check.passed) { "" } else { " class=missed" };
        writeln!(f, "<p{class} dir=auto>{}</p>", text(line))?;
        if let Some(check) = check.filter(|check| !check.tail.is_empty()) {
            writeln!(f, "<pre class='quiet scroll'>{}</pre>", text(&check.tail))?;
        }
    }
    Ok(())
}

fn misses(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let count = report.misses().count();
    if count == 0 {
        return Ok(());
    }
    writeln!(f, "<h2>Why the cache missed</h2>")?;
    if count > OPEN_MISSES {
        misses_by_cause(f, report)?;
    }
    fold(f, &counted(count, "miss", "misses"), count <= OPEN_MISSES)?;
    writeln!(f, "<tr><th>Turn<th>Tokens<th>Extra cost<th class=words>Cause</thead>")?;
    for (turn, miss) in report.misses() {
        let (number, tokens, cost) = (turn.number, grouped(miss.tokens), money(miss.cost));
        let cause = miss.cause.to_string();
        writeln!(f, "<tr><td>{number}<td>{tokens}<td>{cost}<td class=words>{}", text(&cause))?;
    }
    writeln!(f, "</table></div></details>")
}

fn misses_by_cause(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let mut kinds = BTreeMap::<_, Vec<_>>::new();
    report.misses().for_each(|(_, miss)| kinds.entry(miss.cause.heading()).or_default().push(miss));
    let mut totals: Vec<_> =
        kinds.into_iter().map(|(kind, misses)| (kind, MissTotal::from_iter(misses))).collect();
    totals.sort_by_key(|(_, total)| std::cmp::Reverse(total.tokens));
    writeln!(f, "<div class=scroll><table><thead>")?;
    writeln!(f, "<tr><th>Misses<th>Tokens<th>Extra cost<th class=words>Cause</thead>")?;
    for (kind, MissTotal { count, tokens, cost }) in totals {
        let (count, tokens, cost) = (grouped(count as u64), grouped(tokens), money(cost));
        writeln!(f, "<tr><td>{count}<td>{tokens}<td>{cost}<td class=words>{kind}")?;
    }
    writeln!(f, "</table></div>")
}

fn turns(f: &mut Formatter<'_>, report: &Report) -> fmt::Result {
    let count = report.turns.len();
    writeln!(f, "<h2>Turn by turn</h2>")?;
    fold(f, &counted(count, "turn", "turns"), count <= OPEN_TURNS)?;
    writeln!(f, "<tr><th>Turn<th>{}<th class=words>{TOOLS}</thead>", COLUMNS.join("<th>"))?;
    for row in report.rows() {
        let (class, note) = match row {
            Row::Figures { name, figures, tools } => {
                let (figures, tools) = (figures.join("<td>"), text(&tools));
                writeln!(f, "<tr><td>{name}<td>{figures}<td class=words>{tools}")?;
                continue;
            }
            Row::Miss(miss) => ("missed", miss.to_string()),
            Row::Change(change) => ("changed", change.to_string()),
        };
        writeln!(f, "<tr class={class}><td><td colspan=8 class=words>{}", text(&note))?;
    }
    writeln!(f, "</table></div></details>")
}

/// Opens a table that can be folded away.
fn fold(f: &mut Formatter<'_>, summary: &str, is_open: bool) -> fmt::Result {
    let open = if is_open { " open" } else { "" };
    writeln!(f, "<details{open}><summary>{summary}</summary><div class=scroll><table><thead>")
}
