//! AWS's event stream: binary frames with checksums.

use aws_smithy_eventstream::frame::{DecodedFrame, MessageFrameDecoder};
use bytes::BytesMut;
use serde_json::{Value, json};

use super::{Event, Reader};
use crate::failure::{Failure, Fallible};

/// Gives each event as a JSON object, whose one field has the event's name.
pub(crate) struct FrameReader {
    decoder: MessageFrameDecoder,
    unread: BytesMut,
    is_inside_frame: bool,
}

impl FrameReader {
    pub(crate) fn new() -> Self {
        let decoder = MessageFrameDecoder::new_with_size_limits();
        Self { decoder, unread: BytesMut::new(), is_inside_frame: false }
    }
}

impl Reader for FrameReader {
    fn feed(&mut self, bytes: &[u8], on_event: &mut dyn FnMut(Event<'_>) -> Fallible) -> Fallible {
        self.unread.extend_from_slice(bytes);
        self.is_inside_frame |= !bytes.is_empty();
        let corrupt = |error| Failure::broken(format!("a frame is corrupt ({error})"));
        while let DecodedFrame::Complete(frame) =
            self.decoder.decode_frame(&mut self.unread).map_err(corrupt)?
        {
            self.is_inside_frame = !self.unread.is_empty();
            let header = |name: &str| {
                let header = frame.headers().iter().find(|header| header.name().as_str() == name);
                header.and_then(|it| it.value().as_string().ok()).map_or("", |it| it.as_str())
            };
            let payload = str::from_utf8(frame.payload())
                .map_err(|error| Failure::broken("an event is not UTF-8").caused_by(error))?;
            match header(":message-type") {
                "event" => {
                    let payload = if payload.is_empty() { "{}" } else { payload };
                    let data = format!("{{{}:{payload}}}", Value::from(header(":event-type")));
                    on_event(Event { name: b"", data: &data })?;
                }
                "exception" => {
                    let body = serde_json::from_str(payload).unwrap_or_else(|_| payload.into());
                    return Err(Failure::from_aws(header(":exception-type"), None, &body));
                }
                "error" => {
                    let body = json!({"message": header(":error-message")});
                    return Err(Failure::from_aws(header(":error-code"), None, &body));
                }
                other => return Err(Failure::broken(format!("a frame has the type {other:?}"))),
            }
        }
        Ok(())
    }

    fn finish(&mut self, _: &mut dyn FnMut(Event<'_>) -> Fallible) -> Fallible {
        if self.is_inside_frame { Err(Failure::broken("it ended inside a frame")) } else { Ok(()) }
    }
}
