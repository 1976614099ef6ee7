//! Connections, and statements that ride out a restart of the server.

use std::error::Error as _;
use std::time::Duration;

use deadpool_postgres::{Client, Manager, PoolError};
use harness_core::__private::PerRuntime;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tokio_postgres::types::{FromSql, ToSql};
use tokio_postgres::{Config, Error, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{PostgresError, schema};

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub(super) struct Pool {
    server: (Config, MakeRustlsConnect),
    size: usize,
    connections: PerRuntime<deadpool_postgres::Pool>,
    patience: Duration,
}

impl Pool {
    pub(super) fn new(
        server: (Config, MakeRustlsConnect),
        size: usize,
        patience: Duration,
    ) -> Self {
        Self { server, size, connections: PerRuntime::default(), patience }
    }

    fn connections(&self) -> Result<deadpool_postgres::Pool, PostgresError> {
        self.connections.get_or_make(|| {
            let (config, tls) = self.server.clone();
            let builder = deadpool_postgres::Pool::builder(Manager::new(config, tls));
            builder.max_size(self.size).build().map_err(PostgresError::database)
        })
    }

    /// Tries once only, so that a wrong URL is reported at once.
    pub(super) async fn migrate(&self) -> Result<(), PostgresError> {
        let connections = self.connections()?;
        let work = async { schema::migrate(&mut connections.get().await.map_err(failed)?).await };
        timeout(self.patience, work).await.map_err(|_| self.silent())?
    }

    /// Runs one statement as one transaction. It is sent again if its answer is lost, so it must be
    /// safe to repeat.
    pub(super) async fn query(
        &self,
        sql: &str,
        parameters: &[&(dyn ToSql + Sync)],
    ) -> Result<Vec<Row>, PostgresError> {
        let (deadline, mut pause) = (Instant::now() + self.patience, FIRST_PAUSE);
        let connections = self.connections()?;
        loop {
            let Ok(outcome) = Self::attempt(&connections, sql, parameters, deadline).await else {
                return Err(self.silent());
            };
            match outcome {
                Err(PoolError::Backend(error))
                    if is_transient(&error) && Instant::now() + 2 * pause < deadline =>
                {
                    tracing::debug!(?error, "trying a statement again");
                }
                outcome => return outcome.map_err(failed),
            }
            sleep(pause).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }

    async fn attempt(
        connections: &deadpool_postgres::Pool,
        sql: &str,
        parameters: &[&(dyn ToSql + Sync)],
        deadline: Instant,
    ) -> Result<Result<Vec<Row>, PoolError>, tokio::time::error::Elapsed> {
        // Boxed, or the state of a TLS handshake would be part of every caller's future.
        let client = match timeout_at(deadline, Box::pin(connections.get())).await? {
            Ok(client) => client,
            Err(error) => return Ok(Err(error)),
        };
        let work = async { client.query(&client.prepare_cached(sql).await?, parameters).await };
        let outcome = timeout_at(deadline, work).await;
        let is_sound = match &outcome {
            Ok(Err(error)) => !is_disconnection(error),
            outcome => outcome.is_ok(),
        };
        if !is_sound {
            drop(Client::take(client));
        }
        Ok(outcome?.map_err(PoolError::Backend))
    }

    fn silent(&self) -> PostgresError {
        PostgresError::Silent { waited: self.patience }
    }
}

/// A column's value. This fails only if the tables were altered.
pub(super) fn get<'a, T: FromSql<'a>>(row: &'a Row, column: &str) -> Result<T, PostgresError> {
    row.try_get(column).map_err(PostgresError::database)
}

fn failed(error: PoolError) -> PostgresError {
    match error {
        PoolError::Backend(error) => PostgresError::database(error),
        error => PostgresError::database(error),
    }
}

/// Whether the connection broke, or leads to a server that is stopping, starting, full or, after
/// a failover, read-only.
fn is_disconnection(error: &Error) -> bool {
    match error.code().map(|state| state.code()) {
        Some(code) => {
            code.starts_with("08") || code.starts_with("57P") || matches!(code, "53300" | "25006")
        }
        None => {
            error.is_closed() || error.source().is_some_and(|cause| cause.is::<std::io::Error>())
        }
    }
}

/// Besides a disconnection: a serialisation failure or a deadlock.
fn is_transient(error: &Error) -> bool {
    is_disconnection(error) || error.code().is_some_and(|state| state.code().starts_with("40"))
}
