//! Tells a refusal by the sandbox from an ordinary error, as far as a command's output can.
//!
//! The kernel does not say which it was. Unless the model is told, it tries `sudo` or `chmod`.

use std::path::{Path, PathBuf};

use super::Confinement;
use crate::local::resolve::resolve;

const FILE_REFUSED: [&str; 3] = ["Permission denied", "permission denied", "EACCES"];
const CALL_REFUSED: [&str; 3] = ["Operation not permitted", "operation not permitted", "EPERM"];
/// What a program says once it has been refused a socket.
const OFFLINE: [&str; 8] = [
    "Could not resolve host",
    "Couldn't resolve host",
    "Could not connect to server",
    "Couldn't connect to server",
    "Temporary failure in name resolution",
    "Temporary failure resolving",
    "Name or service not known",
    "EAI_AGAIN",
];
/// How many refused paths are looked up.
const MAX_PATHS: usize = 20;

impl Confinement {
    /// A note for the model, if `output`, of a command that ran in `dir`, shows a refusal.
    pub(crate) fn refusal(&self, output: &str, dir: &Path, folders: &[PathBuf]) -> Option<String> {
        let says = |text: &str, signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        let writable = || folders.iter().chain(&self.writable).map(PathBuf::as_path);
        let is_granted = |path: &str| {
            resolve(&dir.join(path)).is_ok_and(|path| {
                writable().chain([self.temporary.path()]).any(|folder| path.starts_with(folder))
            })
        };
        let refused = output.lines().filter(|line| says(line, &FILE_REFUSED));
        let mut refused = refused.filter(|line| !line.contains("(publickey")).take(MAX_PATHS);

        let mut rules = Vec::new();
        if refused.any(|line| !path_in(line).is_some_and(is_granted)) {
            let folders: Vec<_> = writable().map(Path::to_string_lossy).collect();
            let folders = folders.join(", ");
            rules.push(format!(
                "write only in {folders} and $TMPDIR, and cannot read credentials or hidden paths"
            ));
        }
        if !self.has_network && (says(output, &CALL_REFUSED) || says(output, &OFFLINE)) {
            rules.push(
                "have no network, not even localhost, and cannot reach other processes".into(),
            );
        } else if says(output, &CALL_REFUSED) {
            rules.push("cannot use Unix sockets or reach other processes".into());
        }
        (!rules.is_empty()).then(|| {
            format!(
                "[The sandbox probably refused this. Commands {}. Only the user can change that.]",
                rules.join("; they ")
            )
        })
    }
}

/// The path that an error names: the last in quotes, or else the word before the error.
fn path_in(line: &str) -> Option<&str> {
    let quoted = line
        .rsplit(['\'', '"', '‘', '’'])
        .nth(1)
        .filter(|_| line.split(['\'', '"', '‘', '’']).count() > 2);
    quoted.or_else(|| {
        let (before, _) = FILE_REFUSED.iter().find_map(|sign| line.split_once(sign))?;
        // A bare word may be anything, such as the program's name.
        before.strip_suffix(": ")?.rsplit(' ').next().filter(|word| word.contains(['/', '.']))
    })
}
