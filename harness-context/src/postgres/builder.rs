//! A store's settings, and connecting with them.

use std::fmt;
use std::time::Duration;

use super::database::Database;
use super::pool::Pool;
use super::{PostgresError, PostgresStore, url};

const SHORTEST: Duration = Duration::from_millis(100);
const LONGEST: Duration = Duration::from_secs(3600);

/// The settings of a [`PostgresStore`].
#[derive(Clone)]
#[must_use]
pub struct PostgresStoreBuilder {
    url: String,
    connections: usize,
    lease_time: Duration,
    patience: Duration,
}

impl PostgresStoreBuilder {
    pub(super) fn new(url: String) -> Self {
        let (lease_time, patience) = (Duration::from_secs(10), Duration::from_secs(25));
        Self { url, connections: 16, lease_time, patience }
    }

    /// The most connections that work may use: 16 by default. The heartbeat takes one more.
    pub fn connections(self, connections: u16) -> Self {
        Self { connections: connections.max(1).into(), ..self }
    }

    /// How long this process's leases and reservations outlive it: 10 seconds by default, and
    /// kept between 100 ms and an hour. A process that stalls for half of it may lose them.
    pub fn lease_time(self, lease_time: Duration) -> Self {
        Self { lease_time: lease_time.clamp(SHORTEST, LONGEST), ..self }
    }

    /// How long a statement waits for a connection, for its answer and for a server that is
    /// restarting: 25 seconds by default, and kept between 100 ms and an hour. A loop has limits
    /// of its own: 120 seconds for a store, and 30 for a ledger.
    pub fn patience(self, patience: Duration) -> Self {
        Self { patience: patience.clamp(SHORTEST, LONGEST), ..self }
    }

    /// Connects, and creates or migrates the tables. Any number of processes may do so at once.
    pub async fn connect(self) -> Result<PostgresStore, PostgresError> {
        let server = url::parse(&self.url)?;
        let pool = Pool::new(server.clone(), self.connections, self.patience);
        pool.migrate().await?;
        let heartbeat = Pool::new(server, 1, self.patience);
        Ok(PostgresStore { database: Database::new(pool, heartbeat, self.lease_time) })
    }
}

impl fmt::Debug for PostgresStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStoreBuilder")
            .field("connections", &self.connections)
            .field("lease_time", &self.lease_time)
            .field("patience", &self.patience)
            .finish_non_exhaustive()
    }
}
