//! What a suite has done and spent so far, one line at a time, so that it can go on after a stop.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use harness_core::Spend;
use harness_core::budget::Amount;
use serde::{Deserialize, Serialize};

use super::{Attempt, invalid, unusable};
use crate::Error;

const HEADER: &str = "{\"harness_eval_progress\":1}\n";
const MAX_BYTES: u64 = 1 << 30;

/// `setup` stands for a task and the agent that tried it. A line counts only while both are the same.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Line {
    Judged { setup: String, attempt: Attempt },
    Spent { setup: String, spent: Spend },
}

pub(super) struct Journal {
    path: PathBuf,
    file: File,
}

#[derive(Default)]
pub(super) struct SavedProgress {
    pub(super) attempts: HashMap<(String, u32), Attempt>,
    pub(super) spent: Amount,
}

impl Journal {
    pub(super) fn open(
        path: &Path,
        setups: &HashSet<&str>,
    ) -> Result<(Self, SavedProgress), Error> {
        let failed = unusable(path);
        if path.metadata().is_ok_and(|there| !there.is_file() || there.len() > MAX_BYTES) {
            return Err(invalid(path, "is not a regular file of up to 1 GiB"));
        }
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(&failed)?;
        let mut file =
            File::options().read(true).append(true).create(true).open(path).map_err(&failed)?;
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(invalid(path, "is in use by another run of this suite; wait for that one"));
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).map_err(&failed)?;
        let journal = Self { path: path.into(), file };
        if let Some(missing) = HEADER.as_bytes().strip_prefix(&*bytes) {
            journal.write(missing)?;
        } else if !bytes.starts_with(HEADER.as_bytes()) {
            return Err(invalid(
                path,
                "is not a suite's progress that this release reads; remove it",
            ));
        } else if !bytes.ends_with(b"\n") {
            journal.write(b"\n")?;
        }

        // A line that a crash tore is passed over, and its attempt is made again.
        let mut earlier = SavedProgress::default();
        for line in bytes.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice) {
            match line {
                Line::Judged { setup, attempt } if setups.contains(&*setup) => {
                    let attempt = Attempt { resumed: true, ..attempt };
                    earlier.attempts.insert((attempt.task.clone(), attempt.number), attempt);
                }
                Line::Spent { setup, spent } if setups.contains(&*setup) => {
                    let amount = Amount::new(spent.usage.total(), spent.cost.unwrap_or_default());
                    earlier.spent = earlier.spent + amount;
                }
                _ => {}
            }
        }
        Ok((journal, earlier))
    }

    pub(super) fn add(&self, line: &Line) -> Result<(), Error> {
        self.write(format!("{}\n", serde_json::json!(line)).as_bytes())
    }

    fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        (&self.file).write_all(bytes).map_err(unusable(&self.path))
    }

    pub(super) fn remove(self) -> Result<(), Error> {
        fs::remove_file(&self.path).map_err(unusable(&self.path))
    }
}

/// A child that is being started shares the lock for a moment, so closing is not enough.
impl Drop for Journal {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}
