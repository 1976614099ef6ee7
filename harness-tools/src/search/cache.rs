//! The text of the first files that match, so that a remote workspace is not asked for each again.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Mutex;

use harness_core::workspace::WalkEntry;

use super::{GrepInput, Results};
use crate::lock;
use crate::text::searchable;

const MAX_BYTES: usize = 32 << 20;
const MAX_FILE_BYTES: u64 = 2 << 20;

pub(super) struct TextCache {
    /// As each file has a match, the page ends within this many.
    max_files: usize,
    /// With their total size.
    files: Mutex<(BTreeMap<OsString, Vec<u8>>, usize)>,
}

impl TextCache {
    pub(super) fn new(input: &GrepInput) -> Self {
        let page = Results::new(input.offset, input.head_limit);
        Self { max_files: page.offset.saturating_add(page.limit), files: Mutex::default() }
    }

    pub(super) fn offer(&self, file: &dyn WalkEntry, buffer: &mut Vec<u8>) -> io::Result<()> {
        let name = file.path().as_os_str();
        let is_too_late = {
            let (files, _) = &*lock(&self.files);
            files.len() >= self.max_files
                && files.last_key_value().is_some_and(|(last, _)| last < name)
        };
        if is_too_late || file.metadata()?.len > MAX_FILE_BYTES {
            return Ok(());
        }
        let mut text = Vec::new();
        searchable(file, buffer)?.read_to_end(&mut text)?;
        let (files, bytes) = &mut *lock(&self.files);
        *bytes += text.len();
        files.insert(name.into(), text);
        while (files.len() > self.max_files || *bytes > MAX_BYTES)
            && let Some((_, last)) = files.pop_last()
        {
            *bytes -= last.len();
        }
        Ok(())
    }

    pub(super) fn take(&self, path: &Path) -> Option<Vec<u8>> {
        lock(&self.files).0.remove(path.as_os_str())
    }
}
