//! An HTTP service: one `Loop` for many tenants, whose runs are started, streamed, approved and
//! cancelled with plain requests. `docs/services/service.md` describes the routes and the settings.
//!
//! ```sh
//! HARNESS_TENANTS=acme=$TOKEN cargo run --example service --features service
//! ```

mod agent;
mod events;
mod problem;
mod routes;
mod runs;
mod settings;
mod tenants;
#[cfg(test)]
mod tests;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use harness_context::{FileStore, PostgresStore};
use harness_core::{BoxError, Budget, ContextStore, Loop, Model};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use runs::Runs;
use settings::Settings;
use tenants::Tenant;

/// At shutdown, how long clients have to read the end of their streams.
const LAST_READS: Duration = Duration::from_secs(2);

struct Service {
    agent: Loop,
    tenants: Vec<Arc<Tenant>>,
    runs: Runs,
}

#[tokio::main]
async fn main() -> ExitCode {
    match start().await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

async fn start() -> Result<(), BoxError> {
    let settings = Settings::read(|name| std::env::var(name).ok())?;
    let service = Service::new(&settings, agent::model(&settings)?).await?;
    let listener = listen(&settings.listen).map_err(|error| {
        format!("cannot listen on {}: {error}; set HARNESS_LISTEN", settings.listen)
    })?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    println!("Listening on http://{}", listener.local_addr()?);
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    service.serve(listener, stop).await
}

/// `TcpListener::bind` would queue too few connections for clients that all reconnect at once.
fn listen(address: &std::net::SocketAddr) -> std::io::Result<TcpListener> {
    use tokio::net::TcpSocket;
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(*address)?;
    socket.listen(4096)
}

impl Service {
    async fn new(settings: &Settings, model: Arc<dyn Model>) -> Result<Arc<Self>, BoxError> {
        let postgres = match &settings.postgres_url {
            Some(url) => Some(PostgresStore::connect(url).await?),
            None => None,
        };
        let tenants = settings.tenants.iter().map(|(name, token)| {
            let mut budget = Budget::tokens(settings.tenant_budget);
            if let Some(postgres) = &postgres {
                budget = budget.with_ledger(postgres.ledger(format!("tenant/{name}")));
            }
            Arc::new(Tenant::new(name, token, budget))
        });
        let tenants = tenants.collect();
        let store: Box<dyn ContextStore> = match postgres {
            Some(postgres) => Box::new(postgres),
            None => Box::new(FileStore::new(&settings.folder)),
        };
        Ok(Arc::new(Self { agent: agent::build(model, store)?, tenants, runs: Runs::default() }))
    }

    /// Serves until `stop`, then winds the runs down so that any instance can resume them.
    async fn serve(
        self: Arc<Self>,
        listener: TcpListener,
        stop: impl Future<Output = ()>,
    ) -> Result<(), BoxError> {
        // Events are small, and should not wait for one another.
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let (close, closed) = tokio::sync::oneshot::channel::<()>();
        // Connections then share the routes, and do not each get a copy.
        let routes = routes::router(self.clone()).into_make_service();
        let server =
            axum::serve(listener, routes).with_graceful_shutdown(async { drop(closed.await) });
        let server = tokio::spawn(server.into_future());

        stop.await;
        self.runs.stop().await;
        drop(close);
        // A client that never reads must not keep the process alive.
        let _ = tokio::time::timeout(LAST_READS, server).await;
        Ok(())
    }
}
