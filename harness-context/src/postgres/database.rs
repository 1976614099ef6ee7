//! What a store, its leases and its ledgers share, and the heartbeat that keeps their claims alive.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use harness_core::__private::PerRuntime;
use harness_core::SessionId;

use super::PostgresError;
use super::pool::Pool;

/// A lease is renewed once a quarter of its time is gone, so a busy session's appends suffice.
const RENEW_LEASES: &str = "
    UPDATE harness_sessions SET lease_until = now() + make_interval(secs => $3)
    FROM unnest($1::text[], $2::text[]) AS held (token, session)
    WHERE id = held.session AND lease = held.token
        AND lease_until < now() + make_interval(secs => $3::float8 * 0.75)";

const RENEW_HOLDS: &str = "
    UPDATE harness_holds SET until = now() + make_interval(secs => $2)
    WHERE id = ANY ($1) AND NOT settled AND until < now() + make_interval(secs => $2::float8 * 0.75)";

pub(super) struct Database {
    pub(super) pool: Pool,
    /// How long a lease or a hold outlives its last renewal.
    pub(super) lease_seconds: f64,
    claims: Mutex<Claims>,
    /// The heartbeat has a connection of its own, so that it never queues behind the work.
    heartbeat: Arc<Pool>,
    /// The runtimes on which a heartbeat has been started.
    heartbeat_runtimes: PerRuntime<()>,
}

/// What this process still wants. Anything else lapses, even if giving it back failed.
#[derive(Clone, Default)]
pub(super) struct Claims {
    /// By token.
    pub(super) leases: HashMap<String, SessionId>,
    pub(super) holds: HashSet<String>,
}

impl Database {
    pub(super) fn new(pool: Pool, heartbeat: Pool, lease_time: Duration) -> Arc<Self> {
        let (claims, heartbeat_runtimes) = Default::default();
        let (lease_seconds, heartbeat) = (lease_time.as_secs_f64(), Arc::new(heartbeat));
        Arc::new(Self { pool, lease_seconds, claims, heartbeat, heartbeat_runtimes })
    }

    /// Starts a heartbeat on this runtime if it has none, since any other may idle or have ended.
    pub(super) fn claims(self: &Arc<Self>) -> MutexGuard<'_, Claims> {
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            let Ok(()) = self.heartbeat_runtimes.get_or_make(|| {
                let lease_time = Duration::from_secs_f64(self.lease_seconds);
                runtime.spawn(run_heartbeat(
                    Arc::downgrade(self),
                    self.heartbeat.clone(),
                    lease_time,
                ));
                Ok::<_, Infallible>(())
            });
        }
        self.locked()
    }

    fn locked(&self) -> MutexGuard<'_, Claims> {
        self.claims.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn run_heartbeat(database: Weak<Database>, pool: Arc<Pool>, lease_time: Duration) {
    loop {
        tokio::time::sleep(lease_time / 4).await;
        let Some(claims) = database.upgrade().map(|database| database.locked().clone()) else {
            return;
        };
        if let Err(error) = renew(&pool, claims, lease_time.as_secs_f64()).await {
            tracing::warn!(%error, "leases were not renewed, and may lapse");
        }
    }
}

async fn renew(pool: &Pool, claims: Claims, seconds: f64) -> Result<(), PostgresError> {
    if !claims.leases.is_empty() {
        let (tokens, sessions): (Vec<_>, Vec<_>) =
            claims.leases.iter().map(|(token, session)| (token, session.as_str())).unzip();
        pool.query(RENEW_LEASES, &[&tokens, &sessions, &seconds]).await?;
    }
    if !claims.holds.is_empty() {
        pool.query(RENEW_HOLDS, &[&Vec::from_iter(claims.holds), &seconds]).await?;
    }
    Ok(())
}
