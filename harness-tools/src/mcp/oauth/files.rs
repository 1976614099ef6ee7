//! Logins in files that only their owner can read. They are not encrypted.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_core::{BoxError, async_trait};

use super::{TokenStore, Tokens};
use crate::local::disk::{create_private, if_present};

const MAX_BYTES: u64 = 4 << 20;
const LOCK_PAUSE: Duration = Duration::from_millis(25);

/// Keeps each login in a file of one folder, as the `harness` command does. Processes can share it.
#[derive(Clone, Debug)]
pub struct TokenFiles {
    folder: PathBuf,
}

impl TokenFiles {
    /// The folder is made at the first login.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// Runs `work` with the folder and the file of `key`, and names that file in any error.
    async fn with_file<T: Send + 'static>(
        &self,
        key: &str,
        extension: &str,
        work: impl FnOnce(&Path, &Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T, BoxError> {
        if !key.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err("a key must be hexadecimal".into());
        }
        let (folder, file) = (self.folder.clone(), self.folder.join(format!("{key}.{extension}")));
        let named = move || work(&folder, &file).map_err(|it| format!("{}: {it}", file.display()));
        Ok(crate::blocking(named).await??)
    }
}

#[async_trait]
impl TokenStore for TokenFiles {
    async fn load(&self, key: &str) -> Result<Option<Tokens>, BoxError> {
        let read = |_: &Path, file: &Path| {
            let Some(file) = if_present(File::open(file))? else { return Ok(None) };
            Ok(Some(serde_json::from_reader(io::BufReader::new(file.take(MAX_BYTES)))?))
        };
        self.with_file(key, "json", read).await
    }

    async fn save(&self, key: &str, tokens: &Tokens) -> Result<(), BoxError> {
        let json = serde_json::to_string_pretty(tokens)?;
        let write = move |folder: &Path, file: &Path| {
            create_private(folder)?;
            // It is made with mode 600.
            let mut new = tempfile::NamedTempFile::new_in(folder)?;
            writeln!(new, "{json}")?;
            new.as_file().sync_all()?;
            new.persist(file)?;
            Ok(())
        };
        self.with_file(key, "json", write).await
    }

    async fn remove(&self, key: &str) -> Result<bool, BoxError> {
        self.with_file(key, "json", |_, file| Ok(if_present(fs::remove_file(file))?.is_some()))
            .await
    }

    async fn lock(&self, key: &str) -> Result<Box<dyn Send>, BoxError> {
        let open = |folder: &Path, file: &Path| {
            create_private(folder)?;
            File::options().append(true).create(true).mode(0o600).open(file)
        };
        let file = self.with_file(key, "lock", open).await?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Box::new(file)),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_PAUSE).await,
                Err(TryLockError::Error(error)) => return Err(error.into()),
            }
        }
    }

    fn how_to_log_in(&self, server: &str) -> String {
        let is_plain = |char: char| char.is_ascii_alphanumeric() || "_-.:".contains(char);
        match server.chars().all(is_plain) {
            true => format!("run `harness mcp login {server}`"),
            false => format!("run `harness mcp login '{}'`", server.replace('\'', r"'\''")),
        }
    }
}
