//! A language server that offers `textDocument/inlineCompletion`, and nothing else.
//!
//! It only translates between the protocol and [`Typing`], which makes every decision. One `Typing`
//! serves the whole connection, so of an editor's workspace folders only the first is completed in.

mod document;

use std::collections::{HashMap, HashSet};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, mpsc};
use std::thread;

use lsp_server::{ErrorCode, Message, Notification, Request, RequestId, Response};
use lsp_types::{
    DidChangeTextDocumentParams, DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    InlineCompletionParams, InlineCompletionTriggerKind, MessageType, Range, Uri,
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::task::{AbortHandle, JoinSet};

use self::document::{apply, offset, path_of};
use crate::cursor::MAX_FILE_BYTES;
use crate::{Cursor, Error, Typing, blocking, lock};

const MAX_HEADER_BYTES: u64 = 64 << 10;
const MAX_MESSAGE_BYTES: u64 = 256 << 20;
const QUEUED_MESSAGES: usize = 64;
const REMEMBERED_WARNINGS: usize = 1_000;

type RequestError = (ErrorCode, String);
type FinishedRequest = (RequestId, Range, Result<Option<String>, Error>);

/// Serves an editor until it says `exit` or closes `input`. Needs the `lsp` feature.
///
/// `start` is called once, with the editor's project folder if it names one.
pub async fn serve_lsp(
    input: impl Read + Send + 'static,
    mut output: impl Write + Send + 'static,
    start: impl FnMut(Option<&Path>) -> Result<Typing, Error>,
) -> Result<(), Error> {
    let (to_inbox, mut inbox) = tokio::sync::mpsc::channel(QUEUED_MESSAGES);
    // Not the runtime's threads: a read that never returns must not keep that from ending.
    thread::spawn(move || {
        let mut input = BufReader::new(input);
        while let Some(message) = read_message(&mut input).transpose()
            && to_inbox.blocking_send(message).is_ok()
        {}
    });
    let (outbox, outgoing) = mpsc::channel::<Option<Message>>();
    let writer = thread::spawn(move || {
        outgoing.iter().map_while(|it| it).try_for_each(|it| it.write(&mut output))
    });
    let mut server = Server {
        start,
        outbox: outbox.clone(),
        typing: None,
        is_shut_down: false,
        documents: HashMap::new(),
        answers: JoinSet::new(),
        pending: HashMap::new(),
        last_failure: None,
    };
    let served = loop {
        tokio::select! {
            Some(ended) = server.answers.join_next() => {
                ended.into_iter().for_each(|answer| server.answer(answer));
            }
            message = inbox.recv() => match message {
                Some(Ok(Message::Notification(it))) if it.method == "exit" => break server.exit(),
                Some(Ok(Message::Notification(it))) => server.handle_notification(it),
                Some(Ok(Message::Request(it))) => server.handle_request(it),
                Some(Ok(Message::Response(_))) => {}
                Some(Err(error)) => break Err(error),
                None => break Ok(()),
            },
        }
    };
    let _ = outbox.send(None);
    let written = blocking(move || writer.join().unwrap_or(Ok(()))).await;
    served.and(written).map_err(|source| Error::Editor { source })
}

/// `Message::read` sets aside all the room that a header asks for, so the header is looked at first.
fn read_message(input: &mut impl BufRead) -> io::Result<Option<Message>> {
    let (mut headers, mut start) = (String::new(), input.take(MAX_HEADER_BYTES));
    while start.read_line(&mut headers)? > "\r\n".len() {}
    if start.limit() == 0 {
        return Err(io::Error::other(format!("a header is over {} KiB", MAX_HEADER_BYTES >> 10)));
    }
    let is_too_long = |(name, value): (&str, &str)| {
        name.eq_ignore_ascii_case("content-length")
            && value.parse().is_ok_and(|bytes: u64| bytes > MAX_MESSAGE_BYTES)
    };
    if headers.lines().filter_map(|line| line.split_once(": ")).any(is_too_long) {
        return Err(io::Error::other(format!("a message is over {} MiB", MAX_MESSAGE_BYTES >> 20)));
    }
    Message::read(&mut headers.as_bytes().chain(start.into_inner()))
}

struct Server<F> {
    start: F,
    /// `None` ends the writer.
    outbox: mpsc::Sender<Option<Message>>,
    typing: Option<Typing>,
    is_shut_down: bool,
    documents: HashMap<PathBuf, String>,
    answers: JoinSet<FinishedRequest>,
    pending: HashMap<RequestId, AbortHandle>,
    last_failure: Option<String>,
}

impl<F: FnMut(Option<&Path>) -> Result<Typing, Error>> Server<F> {
    fn handle_request(&mut self, Request { id, method, params }: Request) {
        let refuse = |code, why: &str| Err((code, why.to_owned()));
        let result = match (method.as_str(), self.typing.clone()) {
            _ if self.is_shut_down => refuse(ErrorCode::InvalidRequest, "the server is shut down"),
            ("initialize", None) => self.initialize(&params).map(Some),
            ("initialize", _) => refuse(ErrorCode::InvalidRequest, "it is initialized already"),
            (_, None) => refuse(ErrorCode::ServerNotInitialized, "send initialize first"),
            ("shutdown", _) => {
                let pending: Vec<_> = self.pending.keys().cloned().collect();
                pending.into_iter().for_each(|id| self.cancel(id));
                self.is_shut_down = true;
                Ok(Some(Value::Null))
            }
            ("textDocument/inlineCompletion", Some(typing)) => self.complete(&typing, &id, params),
            _ => refuse(ErrorCode::MethodNotFound, "only textDocument/inlineCompletion is served"),
        };
        match result {
            Ok(None) => {}
            Ok(Some(value)) => self.send(Response::new_ok(id, value)),
            Err((code, why)) => self.send(Response::new_err(id, code as i32, why)),
        }
    }

    fn initialize(&mut self, params: &Value) -> Result<Value, RequestError> {
        let uris = [&params["workspaceFolders"][0]["uri"], &params["rootUri"]];
        let root = uris.iter().find_map(|uri| path_of(&uri.as_str()?.parse::<Uri>().ok()?));
        let typing = (self.start)(root.as_deref())
            .map_err(|error| (ErrorCode::RequestFailed, error.to_string()))?;
        let (outbox, logged) = (self.outbox.clone(), Mutex::new(HashSet::new()));
        let typing = typing.on_warning(move |warning| {
            let mut logged = lock(&logged);
            if logged.len() < REMEMBERED_WARNINGS && logged.insert(warning.to_owned()) {
                let _ = outbox.send(Some(notice("window/logMessage", warning).into()));
            }
        });
        typing.read_disk();
        self.typing = Some(typing);
        Ok(json!({
            "capabilities": {
                "positionEncoding": "utf-16",
                "textDocumentSync": {"openClose": true, "change": 2},
                "inlineCompletionProvider": true,
            },
            "serverInfo": {"name": "harness", "version": env!("CARGO_PKG_VERSION")},
        }))
    }

    /// Gives the result if it is known at once.
    fn complete(
        &mut self,
        typing: &Typing,
        id: &RequestId,
        params: Value,
    ) -> Result<Option<Value>, RequestError> {
        let InlineCompletionParams { text_document_position: place, context, .. } =
            parse(params).map_err(|why| (ErrorCode::InvalidParams, why))?;
        let Some(path) = path_of(&place.text_document.uri) else {
            return Ok(Some(json!({"items": []})));
        };
        let Some(text) = self.documents.get(&path) else {
            return Err((ErrorCode::InvalidParams, format!("{} is not open", path.display())));
        };
        if text.len() > MAX_FILE_BYTES {
            let why = format!("{} is over {} MiB", path.display(), MAX_FILE_BYTES >> 20);
            return Err((ErrorCode::RequestFailed, why));
        }
        let (before, after) = text.split_at(offset(text, place.position));
        let cursor = Cursor::new(path, before, after);
        let answer =
            typing.start(cursor, context.trigger_kind == InlineCompletionTriggerKind::Invoked);
        let (own, range) = (id.clone(), Range::new(place.position, place.position));
        self.pending
            .insert(id.clone(), self.answers.spawn(async move { (own, range, answer.await) }));
        Ok(None)
    }

    fn answer(&mut self, (id, range, result): FinishedRequest) {
        if self.pending.remove(&id).is_none() {
            return;
        }
        // The person is told of a failure once, and not at every keystroke while it lasts.
        let text = result.unwrap_or_else(|error| {
            let failure = error.to_string();
            if self.last_failure.as_ref() != Some(&failure) {
                self.send(notice("window/showMessage", &failure));
            }
            self.last_failure = Some(failure);
            None
        });
        self.last_failure.take_if(|_| text.is_some());
        let items: Vec<_> =
            text.iter().map(|text| json!({"insertText": text, "range": range})).collect();
        self.send(Response::new_ok(id, json!({"items": items})));
    }

    fn handle_notification(&mut self, Notification { method, params }: Notification) {
        let Some(typing) = self.typing.clone() else { return };
        let result = match method.as_str() {
            "textDocument/didOpen" => parse(params).map(|it: DidOpenTextDocumentParams| {
                let Some(path) = path_of(&it.text_document.uri) else { return };
                typing.close(&path);
                typing.update(&path, &it.text_document.text);
                self.documents.insert(path, it.text_document.text);
            }),
            "textDocument/didChange" => parse(params).map(|it: DidChangeTextDocumentParams| {
                let Some(path) = path_of(&it.text_document.uri) else { return };
                let Some(text) = self.documents.get_mut(&path) else { return };
                it.content_changes.into_iter().for_each(|change| apply(text, change));
                typing.update(path, text);
            }),
            "textDocument/didClose" => parse(params).map(|it: DidCloseTextDocumentParams| {
                let Some(path) = path_of(&it.text_document.uri) else { return };
                self.documents.remove(&path);
                typing.close(path);
            }),
            "$/cancelRequest" => parse(params["id"].clone()).map(|id| self.cancel(id)),
            _ => Ok(()),
        };
        if let Err(why) = result {
            self.send(notice("window/logMessage", &format!("{method} was not applied: {why}")));
        }
    }

    fn cancel(&mut self, id: RequestId) {
        if let Some(task) = self.pending.remove(&id) {
            task.abort();
            self.send(Response::new_err(id, ErrorCode::RequestCanceled as i32, "cancelled".into()));
        }
    }

    fn exit(&self) -> io::Result<()> {
        if self.is_shut_down { Ok(()) } else { Err(io::Error::other("exit came before shutdown")) }
    }

    /// If the writer has failed, its error is reported when serving ends.
    fn send(&self, message: impl Into<Message>) {
        let _ = self.outbox.send(Some(message.into()));
    }
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T, String> {
    serde_json::from_value(params).map_err(|error| error.to_string())
}

fn notice(method: &str, text: &str) -> Notification {
    Notification::new(
        method.into(),
        json!({"type": MessageType::WARNING, "message": format!("harness: {text}")}),
    )
}
