//! One connection to a server: the handshake, requests, and the end.
//!
//! Results are read as plain JSON, since with rmcp's types one odd tool would cost the whole list.

use std::error::Error;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use harness_core::workspace::Process;
use rmcp::model::{
    ClientCapabilities, ClientConfig, CustomRequest, ErrorCode, Implementation, ProtocolVersion,
    ServerPeerInfo,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, Peer, PeerRequestOptions,
    RequestHandle, RoleClient, RunningService, ServiceError,
};
use rmcp::transport::auth::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use rmcp::transport::{DynamicTransportError, Transport};
use serde_json::{Value, json};
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use super::elicit::Caller;
use super::filter::{ConnectionState, Filter};
use super::notices::Notices;
use super::oauth::Authorizer;
use super::server::{Address, Server};
use super::stdio::{self, Stdio};
use super::{MAX_MESSAGE_BYTES, http};
use crate::lock;

/// How long a server has to show that it is alive.
const PING_TIME: Duration = Duration::from_secs(10);
/// How long the runtime that started it has to show that it is running.
const RUNTIME_TIME: Duration = Duration::from_secs(5);
const CLOSE_TIME: Duration = Duration::from_secs(5);

type Service = RunningService<RoleClient, ClientConfig>;

/// Each `String` error here ends a sentence about the server, as "stopped answering" does.
pub(super) struct Connection {
    peer: Peer<RoleClient>,
    service: Mutex<Option<Service>>,
    shared: Arc<ConnectionState>,
    is_remote: bool,
    /// Where its tasks run and its pipes are read.
    runtime: Handle,
}

impl Connection {
    pub(super) async fn open(
        server: &Server,
        notices: &Arc<Notices>,
        authorizer: &Arc<Authorizer>,
        deadline: Instant,
    ) -> Result<Arc<Self>, String> {
        // Older servers may hang or exit if they are first asked in the newer way, so the older way
        // comes first.
        let older = ClientLifecycleMode::Initialize;
        let newer =
            ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        let opened = match Self::attempt(server, notices, authorizer, older, deadline).await {
            Err(first) if first.was_refused => {
                Self::attempt(server, notices, authorizer, newer, deadline).await.or(Err(first))
            }
            opened => opened,
        };
        opened.map(Arc::new).map_err(|failure| failure.problem)
    }

    async fn attempt(
        server: &Server,
        notices: &Arc<Notices>,
        authorizer: &Arc<Authorizer>,
        mode: ClientLifecycleMode,
        deadline: Instant,
    ) -> Result<Self, StartFailure> {
        let shared = Arc::new(ConnectionState {
            notices: notices.clone(),
            ending: OnceLock::new(),
            progress: Mutex::default(),
            may_ask: server.question_tool().is_some(),
            open_calls: Default::default(),
        });
        let mut process: Option<Arc<dyn Process>> = None;
        let started = match &server.address {
            Address::Unusable(problem) => return Err(StartFailure::unusable(problem)),
            Address::Stdio(words) => {
                let stdio =
                    Stdio::start(server, words, shared.clone()).map_err(StartFailure::unusable)?;
                process = Some(stdio.process.clone());
                timeout_at(deadline, handshake(stdio, &shared, mode)).await
            }
            Address::Http(url) => {
                let http =
                    http::open(server, url, authorizer, &shared).map_err(StartFailure::unusable)?;
                timeout_at(deadline, handshake(http, &shared, mode)).await
            }
        };
        let (mut problem, was_refused) = match started {
            Ok(Ok(service)) => {
                let (peer, is_remote) = (service.peer().clone(), process.is_none());
                let (service, runtime) = (Mutex::new(Some(service)), Handle::current());
                return Ok(Self { peer, service, shared, is_remote, runtime });
            }
            Ok(Err(ClientInitializeError::JsonRpcError(error))) => {
                (format!("refused to start: {}", error.message), true)
            }
            Ok(Err(error)) => (
                match (shared.ending.get(), &error) {
                    (Some(ending), _) => ending.clone(),
                    (_, ClientInitializeError::TransportError { error, .. }) => {
                        describe_failure(error)
                    }
                    _ => format!("did not start as MCP requires: {error}"),
                },
                false,
            ),
            Err(_) => (format!("did not answer within {:?}", server.start_time), false),
        };
        if let Some(process) = process {
            problem += &stdio::stderr_tail(&*process, &shared).await;
            let _ = process.kill().await;
        }
        Err(StartFailure { problem, was_refused })
    }

    pub(super) fn info(&self) -> Option<Arc<ServerPeerInfo>> {
        self.peer.peer_info()
    }

    /// How it ended, if it has.
    pub(super) fn ending(&self) -> Option<&str> {
        self.shared.ending.get().map(String::as_str)
    }

    /// Fails if its own runtime idles, as nothing would carry a request. It ends with that runtime.
    pub(super) async fn check_runtime(&self) -> Result<(), String> {
        if self.runtime.id() == Handle::current().id() {
            return Ok(());
        }
        match timeout(RUNTIME_TIME, self.runtime.spawn(async {})).await {
            Ok(Ok(())) => {}
            Ok(Err(_)) => drop(self.end("ended with the runtime that started it".into())),
            Err(_) => {
                let advice = "keep that one running, or start the server on this one";
                return Err(format!(
                    "was started on another Tokio runtime, which is idle; {advice}"
                ));
            }
        }
        Ok(())
    }

    /// Dropping the future cancels the request at the server.
    pub(super) async fn request(
        self: &Arc<Self>,
        method: &str,
        params: Value,
        on_progress: &(dyn Fn(&str) + Sync),
        caller: Option<Caller<'_>>,
    ) -> Result<Value, String> {
        let registered = caller.map(|caller| self.shared.open_calls.add(caller));
        let request = CustomRequest::new(method, Some(params)).into();
        let sent = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options());
        let answer = match (sent.await, registered) {
            (Ok(handle), None) => {
                PendingRequest(self.clone(), Some(handle)).answer(on_progress).await
            }
            (Ok(handle), Some((call, answering))) => {
                call.id.get_or_init(|| handle.id.clone());
                tokio::select! {
                    answer = PendingRequest(self.clone(), Some(handle)).answer(on_progress) => answer,
                    never = answering => match never {},
                }
            }
            (Err(error), _) => Err(error),
        };
        let problem = match answer {
            Ok(result) => return Ok(result),
            Err(ServiceError::McpError(error)) => {
                // A server that was restarted has forgotten us, and refuses everything.
                if self.is_remote {
                    self.check_health().await;
                }
                format!("gave an error: {}", error.message)
            }
            Err(ServiceError::TransportSend(error)) => {
                use StreamableHttpError::{Auth, HttpStatus};
                if self.is_remote && matches!(http_error(&error), Some(HttpStatus(_) | Auth(_))) {
                    self.shared.notices.add(describe_failure(&error));
                    return Err(describe_failure(&error));
                }
                self.end(describe_failure(&error))
            }
            Err(_) => self.end("closed the connection".into()),
        };
        Err(problem)
    }

    /// Ends the connection unless the server answers a ping, or says that it knows of none.
    async fn check_health(&self) {
        let ping = self.peer.send_request(CustomRequest::new("ping", Some(json!({}))).into());
        match timeout(PING_TIME, ping).await {
            Ok(Ok(_)) => {}
            Ok(Err(ServiceError::McpError(error)))
                if !self.is_remote || error.code == ErrorCode::METHOD_NOT_FOUND => {}
            _ => {
                self.end("stopped answering".into());
                // Dropping the service stops the process, and fails the calls that wait for it.
                lock(&self.service).take();
            }
        }
    }

    fn end(&self, ending: String) -> String {
        self.shared.ending.get_or_init(|| ending).clone()
    }

    pub(super) async fn close(&self) {
        let service = lock(&self.service).take();
        if let Some(mut service) = service {
            let _ = service.close_with_timeout(CLOSE_TIME).await;
        }
    }
}

struct StartFailure {
    problem: String,
    /// It answered the handshake with an error, as servers of the newer protocol do.
    was_refused: bool,
}

impl StartFailure {
    fn unusable(problem: impl std::fmt::Display) -> Self {
        Self { problem: format!("cannot be used: {problem}"), was_refused: false }
    }
}

async fn handshake(
    transport: impl Transport<RoleClient> + 'static,
    shared: &Arc<ConnectionState>,
    mode: ClientLifecycleMode,
) -> Result<Service, ClientInitializeError> {
    let us = Implementation::new("harness", env!("CARGO_PKG_VERSION"));
    let mut offers = ClientCapabilities::default();
    if shared.may_ask {
        offers.elicitation = serde_json::from_value(json!({"form": {}, "url": {}})).ok();
    }
    ClientConfig::new(offers, us)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
        .serve_with_lifecycle(Filter::new(transport, shared.clone()), mode)
        .await
}

/// A request that the server has not answered.
struct PendingRequest(Arc<Connection>, Option<RequestHandle<RoleClient>>);

impl PendingRequest {
    async fn answer(mut self, on_progress: &(dyn Fn(&str) + Sync)) -> Result<Value, ServiceError> {
        let handle = self.1.as_mut().ok_or(ServiceError::TransportClosed)?;
        let (report, mut progress) = watch::channel(String::new());
        lock(&self.0.shared.progress).insert(handle.progress_token.clone(), report);
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut handle.rx => break answer,
                Ok(()) = progress.changed() => on_progress(&progress.borrow_and_update()),
            }
        };
        self.finish();
        Ok(json!(answer.unwrap_or(Err(ServiceError::TransportClosed))?))
    }

    fn finish(&mut self) -> Option<RequestHandle<RoleClient>> {
        let handle = self.1.take()?;
        lock(&self.0.shared.progress).remove(&handle.progress_token);
        Some(handle)
    }
}

impl Drop for PendingRequest {
    fn drop(&mut self) {
        if let Some(handle) = self.finish()
            && let Ok(runtime) = Handle::try_current()
        {
            let connection = Arc::downgrade(&self.0);
            runtime.spawn(async move {
                let _ = timeout(PING_TIME, handle.cancel(Some("no longer needed".into()))).await;
                if let Some(connection) = connection.upgrade() {
                    connection.check_health().await;
                }
            });
        }
    }
}

fn http_error(error: &DynamicTransportError) -> Option<&StreamableHttpError<reqwest::Error>> {
    error.error.downcast_ref()
}

fn describe_failure(error: &DynamicTransportError) -> String {
    use StreamableHttpError::*;
    match http_error(error) {
        Some(AuthRequired(_) | InsufficientScope(_)) => {
            "refused access; give it a valid key in its headers".into()
        }
        Some(Auth(AuthError::AuthorizationFailed(predicate))) => predicate.clone(),
        Some(ResponseBodyTooLarge { .. }) => {
            format!("sent an answer of over {} MiB", MAX_MESSAGE_BYTES >> 20)
        }
        Some(Client(error)) => {
            // The outermost has the URL, and only the innermost has the cause.
            let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
            format!("cannot be reached: {}", causes.last().unwrap_or(error))
        }
        _ => format!("failed: {}", error.error),
    }
}
