//! `prompt_cache_key`. Sessions that open alike share a key, and so the cache of that opening. But
//! above about 15 requests a minute for one key some miss the cache, so only a few share each.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use harness_core::SessionId;
use harness_core::session::SessionContext;
use tokio::time::Instant;

use crate::lock;

/// A session makes about five requests a minute.
const SESSIONS_A_KEY: usize = 3;
/// A session that has been quiet for this long makes room for another.
const QUIET: Duration = Duration::from_secs(60);
/// Where a session keeps the number of its key, as another key would cost it its cache.
const STATE: &str = "cache_key";

#[derive(Default)]
pub(crate) struct CacheKeys(Mutex<Load>);

#[derive(Default)]
struct Load {
    /// For each opening and number, when each of its sessions last asked.
    sessions: HashMap<(u64, u32), HashMap<SessionId, Instant>>,
    swept: Option<Instant>,
}

impl CacheKeys {
    /// The key for a request of `session`, whose tools and system prompt have the hash `opening`.
    pub(super) fn key(&self, opening: u64, session: &SessionContext) -> String {
        let mut load = lock(&self.0);
        load.forget_the_quiet();
        let number = session.state(STATE).unwrap_or_else(|| {
            let number = load.first_with_room(opening);
            // A number cannot fail to serialise.
            let _ = session.set_state(STATE, &number);
            number
        });
        let sessions = load.sessions.entry((opening, number)).or_default();
        sessions.insert(session.id().clone(), Instant::now());
        format!("{:016x}", opening.wrapping_add(number.into()))
    }
}

impl Load {
    fn forget_the_quiet(&mut self) {
        if self.swept.is_none_or(|swept| swept.elapsed() > QUIET / 10) {
            self.swept = Some(Instant::now());
            self.sessions.retain(|_, sessions| {
                sessions.retain(|_, asked| asked.elapsed() < QUIET);
                !sessions.is_empty()
            });
        }
    }

    fn first_with_room(&self, opening: u64) -> u32 {
        let sessions = |number| self.sessions.get(&(opening, number)).map_or(0, HashMap::len);
        (0..u32::MAX).find(|number| sessions(*number) < SESSIONS_A_KEY).unwrap_or_default()
    }
}
