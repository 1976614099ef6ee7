//! Server-sent events, read with a size limit and without an allocation for each.

use serde_json::Value;

use super::Reader;
use crate::failure::{Failure, Fallible};

pub(crate) const MAX_EVENT_BYTES: usize = 32 << 20;

pub(crate) struct Event<'a> {
    /// Empty if it has none.
    pub name: &'a [u8],
    pub data: &'a str,
}

#[derive(Default)]
pub(crate) struct EventReader {
    unfinished_line: Vec<u8>,
    after_carriage_return: bool,
    name: Vec<u8>,
    data: Vec<u8>,
    /// JSON outside any field, which is how Gemini fails in the middle of a stream.
    bare: Vec<u8>,
}

impl Reader for EventReader {
    fn feed(
        &mut self,
        mut bytes: &[u8],
        on_event: &mut dyn FnMut(Event<'_>) -> Fallible,
    ) -> Fallible {
        while !bytes.is_empty() {
            if std::mem::take(&mut self.after_carriage_return) && bytes[0] == b'\n' {
                bytes = &bytes[1..];
                continue;
            }
            let end = memchr::memchr2(b'\n', b'\r', bytes);
            let held = self.data.len() + self.bare.len() + self.unfinished_line.len();
            if held + end.unwrap_or(bytes.len()) > MAX_EVENT_BYTES {
                let detail = format!("an event is larger than {} MiB", MAX_EVENT_BYTES >> 20);
                return Err(Failure::broken(detail).permanent());
            }
            let Some(end) = end else {
                self.unfinished_line.extend_from_slice(bytes);
                break;
            };
            if self.unfinished_line.is_empty() {
                self.line(&bytes[..end], on_event)?;
            } else {
                let mut line = std::mem::take(&mut self.unfinished_line);
                line.extend_from_slice(&bytes[..end]);
                self.line(&line, on_event)?;
            }
            self.after_carriage_return = bytes[end] == b'\r';
            bytes = &bytes[end + 1..];
        }
        Ok(())
    }

    /// Some servers leave out the blank line after their last event. One that was cut short
    /// instead will fail to parse.
    fn finish(&mut self, on_event: &mut dyn FnMut(Event<'_>) -> Fallible) -> Fallible {
        self.feed(b"\n\n\n", on_event)
    }
}

impl EventReader {
    fn line(&mut self, line: &[u8], on_event: &mut dyn FnMut(Event<'_>) -> Fallible) -> Fallible {
        if let Some(data) = line.strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
            self.data.push(b'\n');
        } else if let Some(name) = line.strip_prefix(b"event:") {
            name.trim_ascii().clone_into(&mut self.name);
        } else if line.is_empty() {
            let data = self.data.trim_ascii();
            if !data.is_empty() {
                let data = str::from_utf8(data)
                    .map_err(|error| Failure::broken("an event is not UTF-8").caused_by(error))?;
                on_event(Event { name: &self.name, data })?;
            }
            self.name.clear();
            self.data.clear();
            let bare = std::mem::take(&mut self.bare);
            if !bare.is_empty()
                && let Ok(data) = str::from_utf8(&bare)
                && serde_json::from_str(data).is_ok_and(|json: Value| json["error"].is_object())
            {
                on_event(Event { name: b"error", data })?;
            }
        } else if line.starts_with(b"{") || !self.bare.is_empty() {
            self.bare.extend_from_slice(line);
        }
        Ok(())
    }
}
