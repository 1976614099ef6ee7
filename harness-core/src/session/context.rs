//! [`SessionContext`]: the state and the attachments that tools and hooks keep in a session.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::load::next_record;
use super::state::State;
use super::tail::SpendWriter;
use super::view::CallsInView;
use super::{Entry, SessionId, Source, in_time};
use crate::lock;
use crate::store::{ContextStore, Lease, ReadRequest, SessionInfo, StoreError};
use crate::tool::pager::recalled;
use crate::values::Values;

/// How much a run with no stored session keeps of its long results. The oldest go first.
const UNSTORED_BYTES: usize = 64 << 20;

/// An open session, as its tools and hooks see it. Clones are cheap.
#[derive(Clone)]
pub struct SessionContext(Arc<Shared>);

struct Shared {
    info: SessionInfo,
    position: AtomicU64,
    turn_start: AtomicU64,
    spend_writer: SpendWriter,
    while_open: Mutex<WhileOpen>,
}

/// All that is let go when the session closes, whoever still has a context.
#[derive(Default)]
struct WhileOpen {
    storage: Option<Storage>,
    state: BTreeMap<String, Arc<Value>>,
    outbox: Vec<Entry>,
    /// The keys whose state could not be read, and the warnings of that which no run has given yet.
    unreadable: BTreeSet<String>,
    warnings: Vec<String>,
    view: CallsInView,
    live: Values,
    unstored: VecDeque<(String, Vec<u8>)>,
    unstored_bytes: usize,
}

/// Where a session is kept, and the right to write it.
#[derive(Clone)]
pub(crate) struct Storage {
    pub(super) store: Arc<dyn ContextStore>,
    pub(super) lease: Arc<dyn Lease>,
}

impl SessionContext {
    pub(crate) fn new(info: SessionInfo, storage: Option<Storage>) -> Self {
        let while_open = Mutex::new(WhileOpen { storage, ..WhileOpen::default() });
        Self(Arc::new(Shared {
            info,
            position: AtomicU64::new(0),
            turn_start: AtomicU64::new(0),
            spend_writer: SpendWriter::default(),
            while_open,
        }))
    }

    /// The session's id.
    pub fn id(&self) -> &SessionId {
        &self.0.info.id
    }

    /// Its owner, labels and origin.
    pub fn info(&self) -> &SessionInfo {
        &self.0.info
    }

    /// Whether a store keeps it. If not, it is gone when the run ends.
    pub fn is_stored(&self) -> bool {
        lock(&self.0.while_open).storage.is_some()
    }

    /// The position in the log that the next entry will take.
    pub fn position(&self) -> u64 {
        self.0.position.load(Ordering::Relaxed)
    }

    /// The position of the latest reply. [Rewinding](crate::Session::rewind) to it takes that
    /// reply and its calls back.
    pub(crate) fn turn_start(&self) -> u64 {
        self.0.turn_start.load(Ordering::Relaxed)
    }

    /// What [`set_state`](Self::set_state) last put under `key`. If that does not read as a `T`,
    /// this gives `None` and the run warns of it.
    pub fn state<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let value = lock(&self.0.while_open).state.get(key)?.clone();
        let warn = |_: &_| {
            let mut while_open = lock(&self.0.while_open);
            if while_open.unreadable.insert(key.into()) {
                // Serde's own words would quote the value, which may be private.
                let wanted = std::any::type_name::<T>();
                let warning =
                    format!("the session's state {key:?} is no {wanted}, and is not used");
                while_open.warnings.push(warning);
            }
        };
        T::deserialize(&*value).inspect_err(warn).ok()
    }

    /// Keeps a value in the log, so that it comes back on resume. It is written with the next
    /// entry: before the call starts when a `before_tool` hook sets it, and with the result when a
    /// tool does. Each change logs the whole value, so prefer many small keys to a large one.
    pub fn set_state(
        &self,
        key: impl Into<String>,
        value: &impl Serialize,
    ) -> Result<(), serde_json::Error> {
        self.change_state(key.into(), serde_json::to_value(value)?);
        Ok(())
    }

    /// Forgets what is under `key`.
    pub fn remove_state(&self, key: impl Into<String>) {
        self.change_state(key.into(), Value::Null);
    }

    fn change_state(&self, key: String, value: Value) {
        let mut while_open = lock(&self.0.while_open);
        if while_open.state.get(&key).map_or(&Value::Null, |old| old) == &value {
            return;
        }
        let value = Arc::new(value);
        match *value {
            Value::Null => while_open.state.remove(&key),
            _ => while_open.state.insert(key.clone(), value.clone()),
        };
        while_open.outbox.push(Entry::State { key, value });
    }

    /// The session's one `T` in this process, made on first use and let go when the session
    /// closes. It is for what cannot be logged, such as a running process.
    pub fn live<T: Any + Default + Send + Sync>(&self) -> Arc<T> {
        let mut while_open = lock(&self.0.while_open);
        while_open.live.shared().unwrap_or_else(|| {
            let value = Arc::<T>::default();
            while_open.live.insert(value.clone());
            value
        })
    }

    pub(super) fn storage(&self) -> Option<Storage> {
        lock(&self.0.while_open).storage.clone()
    }

    pub(crate) async fn attach(&self, name: &str, content: Vec<u8>) -> Result<(), StoreError> {
        if let Some(Storage { lease, .. }) = self.storage() {
            return in_time(lease.attach(name, content)).await;
        }
        let while_open = &mut *lock(&self.0.while_open);
        while_open.unstored_bytes += content.len();
        while_open.unstored.push_back((name.to_owned(), content));
        while while_open.unstored_bytes > UNSTORED_BYTES
            && let Some((_, oldest)) = while_open.unstored.pop_front()
        {
            while_open.unstored_bytes -= oldest.len();
        }
        Ok(())
    }

    async fn attachment(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        // The name comes from the model, and stores are promised one that is safe as a file name.
        if SessionId::new(name).is_err() {
            return Ok(None);
        }
        if let Some(Storage { store, .. }) = self.storage() {
            return in_time(store.attachment(self.id(), name)).await;
        }
        let while_open = lock(&self.0.while_open);
        Ok(while_open
            .unstored
            .iter()
            .rfind(|(kept, _)| kept == name)
            .map(|(_, content)| content.clone()))
    }

    /// What was cut from a result, or cleared from the history, under `id`.
    pub(crate) async fn recall(&self, id: &str) -> Result<Option<String>, StoreError> {
        let (Some(Storage { store, .. }), Some(Source(position, index, _))) =
            (self.storage(), Source::from_recall_id(id))
        else {
            return Ok(self
                .attachment(id)
                .await?
                .map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
        };
        let wanted =
            ReadRequest::new(self.id(), std::iter::once(position..position.saturating_add(1)));
        let Some(record) = next_record(&mut in_time(store.read(wanted)).await?).await? else {
            return Ok(None);
        };
        Ok(Entry::from_record(self.id(), &record)?
            .messages()
            .get(index)
            .map(|message| recalled(message)))
    }

    /// Queues an entry for the next append.
    pub(crate) fn post(&self, entry: Entry) {
        lock(&self.0.while_open).outbox.push(entry);
    }

    pub(crate) fn take_posted(&self) -> Vec<Entry> {
        std::mem::take(&mut lock(&self.0.while_open).outbox)
    }

    /// Only the notes among what was posted.
    pub(crate) fn take_notes(&self) -> Vec<Entry> {
        let is_note = |entry: &mut Entry| matches!(entry, Entry::Message { .. });
        lock(&self.0.while_open).outbox.extract_if(.., is_note).collect()
    }

    pub(super) fn take_spend(&self) -> Vec<Entry> {
        lock(&self.0.while_open).outbox.extract_if(.., |entry| entry.spend().is_some()).collect()
    }

    pub(crate) fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.0.while_open).warnings)
    }

    pub(super) fn spend_writer(&self) -> &SpendWriter {
        &self.0.spend_writer
    }

    /// Whether a call in the conversation has this id.
    pub(crate) fn has_call(&self, id: &str) -> bool {
        self.view().has_call(id)
    }

    pub(super) fn view(&self) -> CallsInView {
        lock(&self.0.while_open).view.clone()
    }

    pub(super) fn moved_to(&self, position: u64, state: &State) {
        lock(&self.0.while_open).view = state.history.view.clone();
        self.0.position.store(position, Ordering::Relaxed);
        self.0.turn_start.store(state.turn_start, Ordering::Relaxed);
    }

    /// Takes the state that the log has, with the changes that are still to be logged on top.
    pub(super) fn restore_state(&self, mut state: BTreeMap<String, Arc<Value>>) {
        let mut while_open = lock(&self.0.while_open);
        for entry in &while_open.outbox {
            if let Entry::State { key, value } = entry {
                state.insert(key.clone(), value.clone());
            }
        }
        state.retain(|_, value| !value.is_null());
        while_open.state = state;
    }

    pub(crate) fn close(&self) {
        self.0.spend_writer.closed.cancel();
        // Dropped outside the lock, as a live value's `Drop` may use the context.
        let while_open = std::mem::take(&mut *lock(&self.0.while_open));
        drop(while_open);
    }
}

impl fmt::Debug for SessionContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("SessionContext").field(self.id()).finish()
    }
}
