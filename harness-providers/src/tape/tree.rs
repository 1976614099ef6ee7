//! A tape's requests as a tree of parts, in which those that start alike share a path.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::difference::{Difference, excerpt, shared_start};
use super::file::{Exchange, Response};
use super::mask::{Masks, without_paging_ids};
use super::parts::{describe, to_blocks};

/// Ranges let a small file list a great many parts.
const MAX_LISTED_PARTS: usize = 4_000_000;
pub(super) const ROOT: usize = 0;

pub(super) struct Tree {
    /// A node comes after its parent.
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    part: Arc<Part>,
    children: Vec<usize>,
    /// The exchanges whose request ends here.
    exchanges: Vec<usize>,
}

#[derive(Default)]
struct Part {
    value: Value,
    paging_ids: Vec<String>,
}

impl Tree {
    /// `taped` are the masks that the requests were recorded with, and `added` are the replay's
    /// own.
    pub(super) fn new(
        exchanges: &mut [Exchange],
        taped: &Masks,
        added: &Masks,
    ) -> Result<Self, String> {
        let mut tree = Self { nodes: vec![Node::default()] };
        let (mut parts, mut ends, mut listed) = (Vec::new(), Vec::new(), 0);
        let comparable = |part| {
            let (value, paging_ids) = without_paging_ids(added.apply(part));
            Arc::new(Part { value, paging_ids })
        };
        for (index, exchange) in exchanges.iter_mut().enumerate() {
            let broken = |problem: &str| format!("exchange {} {problem}", index + 1);
            let mut at = match exchange.continues {
                None => ROOT,
                Some(back) => *(index.checked_sub(back).and_then(|earlier| ends.get(earlier)))
                    .ok_or_else(|| broken("continues one that is not there"))?,
            };
            for item in std::mem::take(&mut exchange.request) {
                let range = match item.get("again").map(<[usize; 2]>::deserialize) {
                    Some(Ok([first, last]))
                        if 1 <= first && first <= last && last <= parts.len() =>
                    {
                        first - 1..last
                    }
                    Some(_) => return Err(broken("repeats parts that are not there")),
                    None => {
                        parts.push(comparable(item));
                        parts.len() - 1..parts.len()
                    }
                };
                listed += range.len();
                if listed > MAX_LISTED_PARTS {
                    return Err(format!("it lists over {MAX_LISTED_PARTS} parts"));
                }
                at = parts[range].iter().fold(at, |at, part| tree.add(at, part));
            }
            tree.nodes[at].exchanges.push(index);
            if let Response::Reply(taped_reply) = &exchange.answer {
                to_blocks(&taped_reply.message, "")
                    .ok_or_else(|| broken("has no readable reply"))?;
                let reply = comparable(taped.apply(taped_reply.message.clone()));
                at = tree.add(at, &reply);
                parts.push(reply);
            }
            ends.push(at);
        }
        Ok(tree)
    }

    fn add(&mut self, parent: usize, part: &Arc<Part>) -> usize {
        let is_same = |other: &Arc<Part>| Arc::ptr_eq(other, part) || other.value == part.value;
        self.child(parent, is_same).unwrap_or_else(|| {
            let added = self.nodes.len();
            self.nodes.push(Node { part: part.clone(), ..Node::default() });
            self.nodes[parent].children.push(added);
            added
        })
    }

    fn child(&self, parent: usize, is_it: impl Fn(&Arc<Part>) -> bool) -> Option<usize> {
        self.nodes[parent].children.iter().copied().find(|child| is_it(&self.nodes[*child].part))
    }

    /// The node that `part` leads to from `at`, and the paging ids that it has on the tape.
    pub(super) fn follow(&self, at: usize, part: &Value) -> Option<(usize, &[String])> {
        let loosely = || self.child(at, |taped| Difference::between(&taped.value, part).is_none());
        let next = self.child(at, |taped| taped.value == *part).or_else(loosely)?;
        Some((next, &self.nodes[next].part.paging_ids))
    }

    pub(super) fn exchanges_at(&self, at: usize) -> &[usize] {
        &self.nodes[at].exchanges
    }

    /// How a request leaves the tape at `at`, where it goes on with `part` or else ends. Gives the
    /// nearest exchange that is not `played`, or `None` if the conversation has no more.
    pub(super) fn explain(
        &self,
        at: usize,
        part: Option<&Value>,
        played: &[bool],
    ) -> Option<(usize, String)> {
        let waiting = |node: &Node| node.exchanges.iter().copied().find(|index| !played[*index]);
        let mut first_below = vec![None; self.nodes.len()];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let below = node.children.iter().filter_map(|child| first_below[*child]);
            first_below[index] = below.chain(waiting(node)).min();
        }
        let live = part.map(Value::to_string).unwrap_or_default();
        let candidates = self.nodes[at]
            .children
            .iter()
            .filter_map(|child| Some((first_below[*child]?, &self.nodes[*child].part.value)));
        let nearest = candidates.max_by_key(|(exchange, taped)| {
            (shared_start(&taped.to_string(), &live), Reverse(*exchange))
        });
        let quoted = |part: &Value| format!("{} {}", describe(part), excerpt(&part.to_string(), 0));
        Some(match (nearest, part) {
            (Some((exchange, taped)), Some(part)) if describe(taped) == describe(part) => {
                (exchange, format!("in {}{}", describe(part), Difference::between(taped, part)?))
            }
            (Some((exchange, taped)), Some(part)) => (
                exchange,
                format!("where the tape has {}, and this run has {}", quoted(taped), quoted(part)),
            ),
            (Some((exchange, taped)), None) => {
                (exchange, format!("at its end, where the tape goes on with {}", quoted(taped)))
            }
            (None, part) => (
                waiting(&self.nodes[at])?,
                format!("at its end, where this run adds {}", quoted(part?)),
            ),
        })
    }
}
