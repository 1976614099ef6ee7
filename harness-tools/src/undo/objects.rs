//! Private files, named by the hash of their content.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use tempfile::NamedTempFile;

use crate::local::disk::{create_private, if_present};

/// A hash: hex in the session's log, and bytes elsewhere.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Id(blake3::Hash);

impl Id {
    pub(super) fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes))
    }

    pub(super) fn hex(self) -> String {
        self.0.to_hex().to_string()
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match serializer.is_human_readable() {
            true => self.hex().serialize(serializer),
            false => serializer.serialize_bytes(self.0.as_bytes()),
        }
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match from.is_human_readable() {
            true => blake3::Hash::from_hex(String::deserialize(from)?).map_err(D::Error::custom),
            false => {
                blake3::Hash::from_slice(Deserialize::deserialize(from)?).map_err(D::Error::custom)
            }
        }
        .map(Self)
    }
}

/// What is in a folder that may not exist.
pub(super) fn children(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if_present(fs::read_dir(folder))?.into_iter().flatten().map(|entry| Ok(entry?.path())).collect()
}

/// A private file, to be renamed into place.
fn draft(folder: &Path) -> io::Result<NamedTempFile> {
    NamedTempFile::new_in(folder)
        .or_else(|_| create_private(folder).and_then(|()| NamedTempFile::new_in(folder)))
}

pub(super) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut draft = draft(path.parent().unwrap_or(path))?;
    draft.write_all(bytes)?;
    draft.persist(path)?;
    Ok(())
}

pub(super) fn encode(value: &impl Serialize) -> io::Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(io::Error::other)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> io::Result<T> {
    postcard::from_bytes(bytes).map_err(|error| io::Error::new(ErrorKind::InvalidData, error))
}

pub(super) struct Objects(pub(super) PathBuf);

impl Objects {
    pub(super) fn path(&self, id: Id) -> PathBuf {
        let hex = id.hex();
        self.0.join(&hex[..2]).join(hex)
    }

    pub(super) fn put(&self, bytes: &[u8]) -> io::Result<Id> {
        let id = Id::of(bytes);
        let path = self.path(id);
        // A power cut can leave an object empty.
        if !path.metadata().is_ok_and(|stored| stored.len() == bytes.len() as u64) {
            write_whole(&path, bytes)?;
        }
        Ok(id)
    }

    /// For content too large to hold in memory.
    pub(super) fn put_stream(&self, mut content: impl Read) -> io::Result<Id> {
        let mut draft = draft(&self.0.join("drafts"))?;
        io::copy(&mut content, draft.as_file_mut())?;
        let id = Id(blake3::Hasher::new().update_reader(draft.reopen()?)?.finalize());
        let path = self.path(id);
        create_private(path.parent().unwrap_or(&self.0))?;
        draft.persist(path)?;
        Ok(id)
    }

    pub(super) fn save(&self, value: &impl Serialize) -> io::Result<Id> {
        self.put(&encode(value)?)
    }

    pub(super) fn load<T: DeserializeOwned>(&self, id: Id) -> io::Result<T> {
        let bytes = fs::read(self.path(id))?;
        self.expect(id, Id::of(&bytes))?;
        decode(&bytes)
    }

    pub(super) fn open(&self, id: Id) -> io::Result<File> {
        File::open(self.path(id))
    }

    pub(super) fn verify(&self, id: Id) -> io::Result<()> {
        self.expect(id, Id(blake3::Hasher::new().update_reader(self.open(id)?)?.finalize()))
    }

    /// Removes a damaged object, so that the same content is stored afresh.
    fn expect(&self, id: Id, found: Id) -> io::Result<()> {
        if found == id {
            return Ok(());
        }
        fs::remove_file(self.path(id))?;
        Err(io::Error::new(ErrorKind::InvalidData, "a snapshot is damaged"))
    }

    /// Removes all else, drafts that a crash left included.
    pub(super) fn retain(&self, wanted: &HashSet<Id>) -> io::Result<()> {
        for folder in children(&self.0)? {
            for file in children(&folder)? {
                let id = file
                    .file_name()
                    .and_then(|name| blake3::Hash::from_hex(name.as_encoded_bytes()).ok());
                if !id.is_some_and(|id| wanted.contains(&Id(id))) {
                    fs::remove_file(file)?;
                }
            }
        }
        Ok(())
    }
}
