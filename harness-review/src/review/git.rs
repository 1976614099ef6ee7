//! Asking git about a tree that is not trusted. Only its lists and its objects are used.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use harness_core::workspace::{Command, Workspace};
use harness_sdk::tools::LocalWorkspace;

use super::ReviewError;
use super::files::{MAX_FILE_BYTES, MAX_TOTAL_BYTES};

/// These turn off the settings through which git would run a program that the change may have written.
const SAFE_SETTINGS: [(&str, &str); 4] = [
    ("core.fsmonitor", "false"),
    ("core.hooksPath", "/dev/null"),
    ("log.showSignature", "false"),
    ("diff.relative", "false"),
];

pub(super) struct Git {
    workspace: LocalWorkspace,
    settings: Vec<(String, String)>,
}

/// The top folder of the git repository that `folder` is in. A review's paths start there.
pub async fn repository_root(folder: impl AsRef<Path>) -> Result<PathBuf, ReviewError> {
    let top =
        Git::at(folder.as_ref())?.output(&["rev-parse", "--show-toplevel"], Vec::new()).await?;
    Ok(path_of(top.strip_suffix(b"\n").unwrap_or(&top)))
}

pub(super) fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

pub(super) fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|field| !field.is_empty())
}

impl Git {
    fn at(folder: &Path) -> Result<Self, ReviewError> {
        let workspace = LocalWorkspace::new(folder).map_err(ReviewError::file(folder))?;
        Ok(Self {
            workspace,
            settings: SAFE_SETTINGS.map(|(name, value)| (name.into(), value.into())).into(),
        })
    }

    pub(super) async fn open(folder: &Path) -> Result<Self, ReviewError> {
        let mut git = Self::at(&repository_root(folder).await?)?;
        // The change's own attributes choose which files go through a filter.
        let names = git.output(&["config", "--list", "--name-only", "-z"], Vec::new()).await?;
        for name in
            fields(&names).map(String::from_utf8_lossy).filter(|it| it.starts_with("filter."))
        {
            let off = if name.ends_with(".required") { "false" } else { "" };
            git.settings.push((name.into(), off.into()));
        }
        Ok(git)
    }

    pub(super) fn root(&self) -> &Path {
        self.workspace.root()
    }

    pub(super) async fn output(
        &self,
        arguments: &[&str],
        input: Vec<u8>,
    ) -> Result<Vec<u8>, ReviewError> {
        // Those of the environment stay, since a CI job may trust its folder through them.
        let inherited = std::env::var("GIT_CONFIG_COUNT")
            .ok()
            .and_then(|it| it.parse().ok())
            .unwrap_or(0_usize);
        let mut command = Command::program("git", arguments.iter().copied())
            .with_env("GIT_OPTIONAL_LOCKS", "0")
            .with_env("GIT_CONFIG_COUNT", (inherited + self.settings.len()).to_string())
            .with_stdin(input)
            .with_separate_stderr()
            .with_output_limit(2 * MAX_TOTAL_BYTES);
        for (at, (name, value)) in (inherited..).zip(&self.settings) {
            command = command.with_env(format!("GIT_CONFIG_KEY_{at}"), name);
            command = command.with_env(format!("GIT_CONFIG_VALUE_{at}"), value);
        }
        let failed = |problem: String| ReviewError::Git { problem };
        let finished =
            self.workspace.run(command).await.map_err(|error| failed(error.to_string()))?;
        match (finished.success(), finished.output.stdout.dropped()) {
            (true, 0) => Ok(finished.output.stdout.to_bytes()),
            (true, _) => Err(ReviewError::TooLarge),
            (false, _) if finished.output.stderr.is_empty() => {
                Err(failed(finished.exit.to_string()))
            }
            (false, _) => Err(failed(finished.output.stderr.to_string().trim().into())),
        }
    }

    pub(super) async fn output_text(&self, arguments: &[&str]) -> Result<String, ReviewError> {
        Ok(String::from_utf8_lossy(&self.output(arguments, Vec::new()).await?).trim().into())
    }

    pub(super) async fn commit(&self, revision: &str) -> Option<String> {
        let commit = format!("{revision}^{{commit}}");
        self.output_text(&["rev-parse", "--verify", "--quiet", "--end-of-options", &commit])
            .await
            .ok()
    }

    /// The content of each of these objects that is not over the limit for a file.
    pub(super) async fn blobs(
        &self,
        ids: &[&str],
    ) -> Result<HashMap<String, Vec<u8>>, ReviewError> {
        let list = |ids: &[&str]| ids.iter().flat_map(|id| id.bytes().chain([b'\n'])).collect();
        let sizes = self.output(&["cat-file", "--batch-check=%(objectsize)"], list(ids)).await?;
        let mut wanted = Vec::new();
        for (id, size) in ids.iter().zip(String::from_utf8_lossy(&sizes).lines()) {
            let missing = |_| ReviewError::Git { problem: format!("the object {id} is missing") };
            let size: usize = size.parse().map_err(missing)?;
            wanted.extend((size <= MAX_FILE_BYTES).then_some((*id, size)));
        }
        if wanted.iter().map(|(_, size)| size).sum::<usize>() > MAX_TOTAL_BYTES {
            return Err(ReviewError::TooLarge);
        }
        let ids: Vec<_> = wanted.iter().map(|(id, _)| *id).collect();
        let all = self.output(&["cat-file", "--batch=%(objecttype)"], list(&ids)).await?;
        let (mut rest, mut blobs) = (&all[..], HashMap::new());
        for (id, size) in wanted {
            let blob = rest.strip_prefix(b"blob\n").and_then(|it| it.split_at_checked(size));
            let (blob, after) =
                blob.ok_or_else(|| ReviewError::Git { problem: format!("{id} is no file") })?;
            blobs.insert(id.to_owned(), blob.to_vec());
            rest = after.get(1..).unwrap_or_default();
        }
        Ok(blobs)
    }
}
