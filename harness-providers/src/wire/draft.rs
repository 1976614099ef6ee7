//! A reply while it is arriving.

use harness_core::Usage;
use harness_core::message::{Block, ProviderData};
use harness_core::model::{Delta, Reply, Request, StopReason};
use serde_json::Value;

use super::names::tool_name;
use crate::failure::{Failure, Fallible};

const MAX_BLOCKS: usize = 10_000;

pub(crate) struct Draft<'a> {
    request: &'a Request,
    origin: &'a str,
    pub(super) blocks: Vec<Block>,
    pub usage: Option<Usage>,
    /// The format's last event has come.
    pub ended: bool,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(request: &'a Request, origin: &'a str) -> Self {
        Self { request, origin, blocks: Vec::new(), usage: None, ended: false }
    }

    /// Tags data as this model's.
    pub(super) fn data(&self, value: Value) -> ProviderData {
        ProviderData::new(self.origin, value)
    }

    /// Adds a block and gives its place.
    pub(super) fn push(&mut self, block: impl Into<Block>) -> Fallible<usize> {
        if self.blocks.len() >= MAX_BLOCKS {
            return Err(Failure::broken(format!("it has over {MAX_BLOCKS} blocks")).permanent());
        }
        self.blocks.push(block.into());
        Ok(self.blocks.len() - 1)
    }

    /// Adds to a block's text or a call's arguments, and tells whoever is reading.
    pub(super) fn append(&mut self, at: usize, more: &str) {
        match &mut self.blocks[at] {
            _ if more.is_empty() => {}
            Block::Text { text, .. } => {
                text.push_str(more);
                self.request.emit(Delta::Text(more));
            }
            Block::Thinking { text, .. } => {
                text.push_str(more);
                self.request.emit(Delta::Thinking(more));
            }
            Block::Call(call) => call.arguments.push_str(more),
            _ => {}
        }
    }

    /// Keeps data that must go back with a block.
    pub(super) fn attach(&mut self, at: usize, value: Value) {
        let block = std::mem::replace(&mut self.blocks[at], Block::text(""));
        self.blocks[at] = block.with_data(self.data(value));
    }

    /// Adds to the last block if it is unsigned text, and otherwise starts one.
    pub(super) fn text(&mut self, more: &str) -> Fallible<usize> {
        let at = match self.blocks.last() {
            Some(Block::Text { data: None, .. }) => self.blocks.len() - 1,
            _ => self.push(Block::text(""))?,
        };
        self.append(at, more);
        Ok(at)
    }

    /// As [`text`](Self::text), for thinking.
    pub(super) fn thinking(&mut self, more: &str) -> Fallible<usize> {
        let at = match self.blocks.last() {
            Some(Block::Thinking { data: None, .. }) => self.blocks.len() - 1,
            _ => self.push(Block::thinking(""))?,
        };
        self.append(at, more);
        Ok(at)
    }

    pub(crate) fn into_reply(mut self, stop: StopReason) -> Reply {
        self.blocks.retain(|block| match block {
            Block::Text { text, data, .. } | Block::Thinking { text, data, .. } => {
                !text.is_empty() || data.is_some()
            }
            _ => true,
        });
        let tools = self.request.tools();
        for block in &mut self.blocks {
            if let Block::Call(call) = block
                && !tools.iter().any(|tool| tool.name == call.name)
                && let Some(renamed) = tools.iter().find(|tool| tool_name(&tool.name) == call.name)
            {
                call.name.clone_from(&renamed.name);
            }
        }
        let mut reply = Reply::new(self.blocks).with_stop(stop);
        reply.usage = self.usage;
        reply
    }
}

/// Usage from a format whose count of input includes the cached part.
pub(super) fn usage_within(total_input: u64, read: u64, written: u64, output: u64) -> Usage {
    Usage::new(total_input.saturating_sub(read).saturating_sub(written), output)
        .with_cache(read, written)
}
