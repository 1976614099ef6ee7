//! Responses: a run as server-sent events, a JSON value, or a rejection.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{Stream, StreamExt};
use harness_core::{Event, EventKind};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Response, StatusCode};
use serde_json::Value;

use super::incoming::Rejection;
use super::live::Ending;
use super::start::Started;
use super::updates::{Translator, Update};

/// Proxies close a connection that is silent for a minute.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// A response's body. It is an [`http_body::Body`], and a [`Stream`] of bytes.
pub struct Body(BoxStream<'static, Bytes>);

/// Writes one protocol.
pub(super) trait Encoder: Send + 'static {
    /// What follows the last chunk.
    const CLOSING: &str;

    fn encode(&mut self, update: Update, run: &Translator);

    /// The chunks since this was last called.
    fn take(&mut self) -> Vec<Value>;
}

/// A run's events on their way through a protocol.
pub(super) struct Pipe<E> {
    pub(super) translator: Translator,
    pub(super) encoder: E,
}

impl<E: Encoder> Pipe<E> {
    fn pass(&mut self, event: &Event) {
        for update in self.translator.translate(event) {
            self.encoder.encode(update, &self.translator);
        }
    }

    fn end(&mut self, ending: Ending) {
        for update in self.translator.end(ending) {
            self.encoder.encode(update, &self.translator);
        }
    }

    /// Passes on a stored conversation, and ends each of its runs as the page saw it end.
    pub(super) fn replay(&mut self, events: &[Event]) {
        for event in events {
            match event.kind {
                EventKind::Ended { .. } => self.end(Ending::Paused),
                _ => self.pass(event),
            }
        }
    }

    /// For a chat that has no run under way.
    #[cfg(feature = "ag-ui")]
    pub(super) fn finish(mut self, ending: Ending) -> Response<Body> {
        self.end(ending);
        event_stream(stream::iter([(self.frames() + E::CLOSING).into()]).boxed())
    }

    fn frames(&mut self) -> String {
        self.encoder.take().iter().map(|chunk| format!("data: {chunk}\n\n")).collect()
    }
}

pub(super) fn follow<E: Encoder>(started: Started, encoder: E) -> Response<Body> {
    let Started { run, translator, missed } = started;
    let mut pipe = Pipe { translator, encoder };
    missed.iter().for_each(|event| pipe.pass(event));
    let frames = stream::unfold(Some((pipe, run.feed, 0)), async |reading| {
        let (mut pipe, mut feed, mut read) = reading?;
        let mut is_gone = false;
        loop {
            let (events, ending) = {
                let feed = feed.borrow_and_update();
                (feed.events[read..].to_vec(), feed.ending.clone())
            };
            read += events.len();
            events.iter().for_each(|event| pipe.pass(event));
            let lost = || Ending::Error("The run was interrupted.".into());
            if let Some(ending) = ending.or_else(|| is_gone.then(lost)) {
                pipe.end(ending);
                return Some(((pipe.frames() + E::CLOSING).into(), None));
            }
            let frames = pipe.frames();
            if !frames.is_empty() {
                return Some((frames.into(), Some((pipe, feed, read))));
            }
            match tokio::time::timeout(KEEP_ALIVE, feed.changed()).await {
                Ok(changed) => is_gone = changed.is_err(),
                Err(_) => return Some((Bytes::from_static(b":\n\n"), Some((pipe, feed, read)))),
            }
        }
    });
    event_stream(frames.boxed())
}

fn event_stream(frames: BoxStream<'static, Bytes>) -> Response<Body> {
    let mut response = respond(StatusCode::OK, "text/event-stream", frames);
    response.headers_mut().insert("x-accel-buffering", HeaderValue::from_static("no"));
    response
}

#[cfg(feature = "vercel")]
pub(super) fn json(value: Value) -> Response<Body> {
    respond(StatusCode::OK, "application/json", stream::iter([value.to_string().into()]).boxed())
}

#[cfg(feature = "vercel")]
pub(super) fn no_content() -> Response<Body> {
    respond(StatusCode::NO_CONTENT, "text/plain", stream::empty().boxed())
}

pub(super) fn rejected(Rejection(status, problem): Rejection) -> Response<Body> {
    respond(status, "text/plain; charset=utf-8", stream::iter([problem.into()]).boxed())
}

fn respond(
    status: StatusCode,
    kind: &'static str,
    body: BoxStream<'static, Bytes>,
) -> Response<Body> {
    let mut response = Response::new(Body(body.fuse().boxed()));
    *response.status_mut() = status;
    let headers =
        [(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-store"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    response
        .headers_mut()
        .extend(headers.map(|(name, text)| (name, HeaderValue::from_static(text))));
    response
}

impl Stream for Body {
    type Item = Result<Bytes, Infallible>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(task).map(|bytes| bytes.map(Ok))
    }
}

impl http_body::Body for Body {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
    ) -> Poll<Option<Result<http_body::Frame<Bytes>, Infallible>>> {
        self.poll_next(task).map_ok(http_body::Frame::data)
    }
}

impl fmt::Debug for Body {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Body").finish_non_exhaustive()
    }
}
