//! Tools too many to send with every request wait behind two fixed ones: one finds, the other
//! calls.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::{AnyTool, Effects, ToolSpec, tool_fn};

/// The name of the tool that finds the tools that [wait](crate::Limits::tool_tokens).
pub const TOOL_SEARCH: &str = "ToolSearch";
/// The name of the tool through which the model calls one that it found. Hooks, the policy and the
/// approver never see this name, but that of the tool that is called.
pub const CALL_TOOL: &str = "CallTool";

/// For naming the waiting tools in the search tool's description.
const INDEX_BYTES: usize = 1_200;
const RESULTS: usize = 5;
/// Of a query, how many words count.
const WORDS: usize = 32;

#[derive(Deserialize, JsonSchema)]
struct Query {
    /// Keywords, or tools' exact names.
    query: String,
}

pub(crate) fn tool(waiting: Vec<AnyTool>) -> AnyTool {
    let description = format!(
        "Finds more tools and gives their parameters; call them with {CALL_TOOL}. There are {}: {}",
        waiting.len(),
        index(&waiting)
    );
    let waiting = Arc::<[AnyTool]>::from(waiting);
    let search = move |Query { query }, _| async move {
        let found: Vec<_> =
            find(&waiting, &query).iter().map(|spec| json!(spec).to_string()).collect();
        Ok(match found.is_empty() {
            true => "No tool matches. Try other words.".into(),
            false => found.join("\n").into(),
        })
    };
    AnyTool::new(tool_fn(TOOL_SEARCH, description, search).with_effects(|_| Effects::none()))
}

pub(crate) fn dispatcher() -> ToolSpec {
    let input =
        json!({"type": "object", "description": "Its arguments.", "additionalProperties": true});
    let properties = json!({"name": {"type": "string"}, "input": input});
    let schema = json!({"type": "object", "properties": properties, "required": ["name", "input"]});
    ToolSpec::new(CALL_TOOL, format!("Calls a tool that {TOOL_SEARCH} found."), schema)
}

/// Every name if there is room. Otherwise the families, such as `mcp__github__*`, and what fits.
fn index(waiting: &[AnyTool]) -> String {
    let names: Vec<_> = waiting.iter().map(|tool| tool.spec().name.as_str()).collect();
    let mut listed = Vec::new();
    if names.iter().map(|name| name.len() + 2).sum::<usize>() > INDEX_BYTES {
        let mut families = BTreeMap::<_, usize>::new();
        for (family, _) in names.iter().filter_map(|name| name.rsplit_once("__")) {
            *families.entry(family).or_default() += 1;
        }
        listed.extend(families.iter().map(|(family, count)| format!("{family}__* ({count})")));
    }
    let are_all_named = listed.is_empty();
    listed
        .extend(names.into_iter().filter(|n| are_all_named || !n.contains("__")).map(String::from));
    let mut bytes = 0;
    let fits = |name: &&String| {
        bytes += name.len() + 2;
        bytes <= INDEX_BYTES
    };
    let fitting = listed.iter().take_while(fits).count();
    listed[..fitting].join(", ") + if fitting < listed.len() { ", and more" } else { "" }
}

/// The tools that `query` names, or else those that best match its words. A rare word counts for
/// more than a common one, and a word in the name for more than one in the description.
fn find<'a>(waiting: &'a [AnyTool], query: &str) -> Vec<&'a ToolSpec> {
    let specs = || waiting.iter().map(AnyTool::spec);
    let terms = query.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    let terms: Vec<_> = terms.filter(|term| !term.is_empty()).take(WORDS).collect();
    let named: Vec<_> = specs().filter(|spec| terms.contains(&spec.name.as_str())).collect();
    if named.len() == terms.len() {
        return named;
    }

    let texts: Vec<_> =
        specs().map(|spec| (spec.name.to_lowercase(), spec.description.to_lowercase())).collect();
    let mut scored: Vec<_> =
        specs().map(|spec| (if named.contains(&spec) { f64::MAX } else { 0.0 }, spec)).collect();
    for word in terms.iter().flat_map(|term| term.split(['_', '-'])).take(WORDS) {
        let word = word.to_lowercase();
        let stem = word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(&word);
        let weight = |(name, description): &(String, String)| {
            3 * u8::from(name.contains(stem)) + u8::from(description.contains(stem))
        };
        let weights: Vec<_> = texts.iter().map(weight).collect();
        let matches = weights.iter().filter(|weight| **weight > 0).count();
        if matches > 0 && !stem.is_empty() {
            let rarity = (1.0 + texts.len() as f64 / matches as f64).ln();
            scored
                .iter_mut()
                .zip(weights)
                .for_each(|((score, _), w)| *score += rarity * f64::from(w));
        }
    }
    scored.retain(|(score, _)| *score > 0.0);
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(RESULTS.max(named.len())).map(|(_, spec)| spec).collect()
}
