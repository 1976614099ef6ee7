//! All that a session's kept turns have changed, for showing and not for undoing.

use std::path::Path;

use harness_core::__private::RunChanges;
use harness_core::session::SessionContext;

use super::state::State;
use super::{Snapshots, UndoError, storage};

/// The net changes of the turns that can still be undone, and whether those are all of its turns.
pub async fn session_changes(
    snapshots: &Snapshots,
    session: &SessionContext,
    root: &Path,
) -> Result<(RunChanges, bool), UndoError> {
    let (points, root) = (State(session).turns().collect::<Vec<_>>(), root.to_owned());
    let has_all_turns = State(session).has_turns_since(0);
    snapshots
        .on_disk(move |settings| {
            let (storage, mut all) = storage::load_changes(settings, &root, &points)?;
            let covers_commands = all.uncovered.remove(root.as_os_str()).is_none();
            let changes = all.describe(&storage.objects, &root).unwrap_or_default();
            Ok((changes, has_all_turns && covers_commands))
        })
        .await
}
