//! What each session is known to have written, so that another whose command ran meanwhile does
//! not take those changes for its own.
//!
//! A storage has one file of claims, which sessions append to. A span notes where it then ended.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::OpenOptionsExt;

use harness_core::SessionId;

use super::changes::{Change, Changes};
use super::storage::Storage;
use crate::local::disk::if_present;

pub(super) fn end(storage: &Storage) -> io::Result<u64> {
    Ok(if_present(storage.claims().metadata())?.map_or(0, |file| file.len()))
}

pub(super) fn add(storage: &Storage, session: &SessionId, changes: &Changes) -> io::Result<()> {
    // With a zero on both sides and none inside, a claim that was cut short spoils no other.
    let claim = postcard::to_stdvec_cobs(&(session.as_str(), changes)).map_err(io::Error::other)?;
    let mut file = File::options().append(true).create(true).mode(0o600).open(storage.claims())?;
    file.write_all(&[&[0], &claim[..]].concat())
}

/// The claims on each path, oldest first.
#[derive(Default)]
pub(super) struct Claims {
    ours: HashMap<OsString, Vec<Change>>,
    theirs: HashMap<OsString, Vec<Change>>,
}

impl Claims {
    pub(super) fn since(storage: &Storage, start: u64, session: &SessionId) -> io::Result<Self> {
        let (mut claims, mut bytes) = (Self::default(), Vec::new());
        if let Some(mut file) = if_present(File::open(storage.claims()))? {
            file.seek(SeekFrom::Start(start))?;
            file.read_to_end(&mut bytes)?;
        }
        for claim in bytes.split_mut(|byte| *byte == 0).filter(|claim| !claim.is_empty()) {
            let Ok((by, changes)) = postcard::from_bytes_cobs::<(String, Changes)>(claim) else {
                continue;
            };
            let side = if by == session.as_str() { &mut claims.ours } else { &mut claims.theirs };
            for (path, change) in changes.files {
                side.entry(path).or_default().push(change);
            }
        }
        Ok(claims)
    }

    /// Whether a call of this session that declared the path left it so.
    pub(super) fn is_ours(&self, path: &OsStr, change: &Change) -> bool {
        self.ours.get(path).is_some_and(|ours| ours.iter().any(|it| it.after == change.after))
    }

    /// The change, unless other sessions made all of it. If they made a part, it is interleaved.
    pub(super) fn our_part(&self, path: &OsStr, change: Change) -> Option<Change> {
        let theirs = self.theirs.get(path).map_or(&[][..], Vec::as_slice);
        // Some may have come before the path was captured.
        let captured = theirs.iter().rposition(|it| it.after == change.before);
        let theirs = &theirs[captured.map_or(0, |index| index + 1)..];
        let (Some(first), Some(last)) = (theirs.first(), theirs.last()) else {
            return Some(change);
        };
        let is_theirs = first.before == change.before && last.after == change.after;
        (!is_theirs || self.is_ours(path, &change))
            .then_some(Change { interleaved: true, ..change })
    }
}
