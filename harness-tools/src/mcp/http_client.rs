//! rmcp's HTTP client, with answers [decoded](super::decode) as those of a process are. rmcp would
//! drop an event that it cannot read, and the connection for such a body.

use std::collections::HashMap;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Posted,
    StreamableHttpResponseLimits,
};
use sse_stream::Sse;

use super::MAX_MESSAGE_BYTES;
use super::decode::{decode, malformed};
use super::elicit;
use super::filter::ConnectionState;
use super::oauth::Authorizer;

type Headers = HashMap<HeaderName, HeaderValue>;
type Events = BoxStream<'static, Result<Sse, SseError>>;
type Error = StreamableHttpError<reqwest::Error>;

#[derive(Clone)]
pub(super) struct HttpClient {
    pub(super) client: reqwest::Client,
    pub(super) authorizer: Arc<Authorizer>,
    pub(super) shared: Arc<ConnectionState>,
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        url: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Posted, Error> {
        let request_id = match &message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let posted = self.authorizer.post(|key| {
            let mut limits = StreamableHttpResponseLimits::default();
            limits.max_sse_event_size = MAX_MESSAGE_BYTES;
            limits.max_json_response_size = MAX_MESSAGE_BYTES;
            let (url, message) = (url.clone(), message.clone());
            let (session, headers) = (session.clone(), headers.clone());
            self.client
                .post_message_with_response_limits(url, message, session, key, headers, limits)
        });
        match posted.await {
            Ok(Posted::Sse(events, session)) => {
                Ok(Posted::Sse(decoded(events, request_id, self.shared.clone()), session))
            }
            Err(Error::UnexpectedServerResponse(why)) if why.starts_with("could not parse") => {
                Ok(Posted::Json(malformed(why, request_id), None))
            }
            posted => posted,
        }
    }

    async fn get_stream(
        &self,
        url: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, Error> {
        let events = self.authorizer.send(|key| {
            let (url, session, last) = (url.clone(), session.clone(), last_event.clone());
            let (headers, limit) = (headers.clone(), MAX_MESSAGE_BYTES);
            self.client.get_stream_with_max_sse_event_size(url, session, last, key, headers, limit)
        });
        Ok(decoded(events.await?, None, self.shared.clone()))
    }

    async fn delete_session(
        &self,
        url: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        let delete =
            |key| self.client.delete_session(url.clone(), session.clone(), key, headers.clone());
        self.authorizer.send(delete).await
    }
}

fn decoded(events: Events, request_id: Option<RequestId>, shared: Arc<ConnectionState>) -> Events {
    let mend = move |mut event: Sse| {
        let is_message = matches!(event.event.as_deref(), None | Some("" | "message"));
        let data = event.data.as_deref().filter(|_| is_message);
        let read = data.map(serde_json::from_str::<ServerJsonRpcMessage>);
        if let (Some(Ok(JsonRpcMessage::Request(question))), Some(call)) = (&read, &request_id)
            && question.request.method() == elicit::METHOD
        {
            shared.open_calls.note_origin(question.id.clone(), call.clone());
        }
        let is_unreadable = |_: &mut String| matches!(read, Some(Err(_)));
        let Some(data) = event.data.take_if(is_unreadable) else { return vec![Ok(event)] };
        let messages = decode(&data, request_id.as_ref()).messages;
        let with = |message| Sse { data: serde_json::to_string(message).ok(), ..event.clone() };
        // With no message, its id and its time to retry still count.
        let bare = messages.is_empty().then(|| event.clone());
        messages.iter().map(with).chain(bare).map(Ok).collect()
    };
    events.flat_map(move |event| stream::iter(event.map_or_else(|e| vec![Err(e)], &mend))).boxed()
}
