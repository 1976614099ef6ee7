//! Reads the files of a change and of its project, within the limits on size.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

pub(super) const MAX_FILE_BYTES: usize = 8 << 20;
pub(super) const MAX_TOTAL_BYTES: usize = 256 << 20;
pub(super) const MAX_FILES: usize = 20_000;
pub(super) const TOO_LARGE: &str = "a file of over 8 MiB";
pub(super) const NOT_A_FILE: &str = "a link or a submodule";

/// A regular file's bytes, or why they are not read. A link could lead out of the project.
pub(super) fn read_regular(path: &Path) -> Result<Vec<u8>, String> {
    let failed = |error: io::Error| format!("a file that cannot be read ({error})");
    match fs::symlink_metadata(path).map_err(failed)? {
        metadata if !metadata.is_file() => Err(NOT_A_FILE.into()),
        metadata if metadata.len() > MAX_FILE_BYTES as u64 => Err(TOO_LARGE.into()),
        _ => {
            let (mut bytes, file) = (Vec::new(), fs::File::open(path).map_err(failed)?);
            file.take(MAX_FILE_BYTES as u64).read_to_end(&mut bytes).map_err(failed)?;
            Ok(bytes)
        }
    }
}

pub(super) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}
