//! Confines commands in the kernel, with neither root nor a container.
//!
//! [`kernel`] enforces the limits, [`credentials`] lists what is hidden by default, and [`refusal`]
//! tells the model when it has met them.
//!
//! Landlock can only grant, and a grant covers all of a folder. So nothing inside a writable folder
//! can be hidden, and asking for that is an error. So is a system that cannot enforce the sandbox.

mod credentials;
#[cfg_attr(
    all(
        target_os = "linux",
        target_endian = "little",
        any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64"),
    ),
    path = "linux/mod.rs"
)]
mod kernel;
mod refusal;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fmt, io, process};

use tempfile::TempDir;

use crate::local::resolve::resolve;
use kernel::Kernel;

/// What the commands of a [`LocalWorkspace`](crate::LocalWorkspace) may reach. Needs the `sandbox`
/// feature and Linux 6.2 or later, but not root.
///
/// By default a command writes only in the workspace's folders and a private temporary folder,
/// opens no socket, and reads everything except the usual credentials. All of the workspace stays
/// writable, `.git`, settings and hook scripts included. File tools do not start commands, so the
/// permission policy binds them and the sandbox does not.
///
/// A relative path starts from the workspace's root, and `~` is the home folder.
///
/// ```no_run
/// # fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use harness_tools::{LocalWorkspace, Sandbox};
///
/// let sandbox = Sandbox::new().allow_write("~/.cargo/registry").allow_network().hide("~/notes");
/// let workspace = LocalWorkspace::new(".")?.with_sandbox(sandbox)?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Default)]
pub struct Sandbox {
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    network: bool,
}

impl Sandbox {
    /// The default sandbox.
    pub fn new() -> Self {
        Self::default()
    }

    /// Lets commands read a hidden file or folder, or a part of one. Hidden paths further down stay
    /// hidden, so allowing `~` does not show `~/.ssh`.
    pub fn allow_read(mut self, path: impl Into<PathBuf>) -> Self {
        self.readable.push(path.into());
        self
    }

    /// Lets commands read and write a file, a folder or a device, which must exist.
    pub fn allow_write(mut self, path: impl Into<PathBuf>) -> Self {
        self.writable.push(path.into());
        self
    }

    /// Lets commands use IPv4 and IPv6, loopback included. Unix sockets stay closed, since services
    /// such as Docker and D-Bus would run anything outside the sandbox.
    pub fn allow_network(mut self) -> Self {
        self.network = true;
        self
    }

    /// Whether commands may use the network.
    pub fn allows_network(&self) -> bool {
        self.network
    }

    /// Keeps commands from reading a file, or the files in a folder. It need not exist yet, and
    /// cannot be inside a writable folder.
    pub fn hide(mut self, path: impl Into<PathBuf>) -> Self {
        self.hidden.push(path.into());
        self
    }
}

/// Why a [`Sandbox`] cannot be set up.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SandboxError {
    /// This system cannot enforce it.
    #[error(
        "the sandbox cannot be enforced here: it needs Linux 6.2 or later on x86-64, AArch64 or \
         RISC-V, with Landlock and seccomp enabled. Use such a system, or run without the sandbox"
    )]
    #[non_exhaustive]
    Unsupported {
        /// What is missing.
        source: io::Error,
    },
    /// A folder that commands may write holds something that they must not read.
    #[error(
        "the sandbox cannot hide `{}`, because commands may write in `{}`. Use a narrower folder, \
         or allow reading that path",
        hidden.display(),
        writable.display()
    )]
    #[non_exhaustive]
    CannotHide {
        /// What would be readable.
        hidden: PathBuf,
        /// The folder that it is in.
        writable: PathBuf,
    },
    /// A path cannot be used.
    #[error("the sandbox cannot use `{}`: check that it exists and can be reached", path.display())]
    #[non_exhaustive]
    Path {
        /// The path as it was given.
        path: PathBuf,
        /// What is wrong with it.
        source: io::Error,
    },
}

/// A sandbox that is ready for commands. Its paths are absolute and have no symlinks.
pub(crate) struct Confinement {
    kernel: Kernel,
    has_network: bool,
    readable: Vec<PathBuf>,
    writable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// Where credentials may be. Unlike `hidden`, these are no obstacle while they do not exist.
    credentials: Vec<PathBuf>,
    temporary: TempDir,
}

impl Confinement {
    pub(crate) fn new(sandbox: Sandbox, root: &Path) -> Result<Self, SandboxError> {
        let kernel =
            Kernel::new(sandbox.network).map_err(|source| SandboxError::Unsupported { source })?;
        let temporary = private_folder()
            .map_err(|source| SandboxError::Path { path: env::temp_dir(), source })?;
        let readable = locate(sandbox.readable, root, resolve)?;
        let still_hidden = |paths: Vec<PathBuf>| {
            credentials::with_link_targets(
                paths.into_iter().filter(|path| !readable.contains(path)),
            )
        };
        let confinement = Self {
            kernel,
            has_network: sandbox.network,
            writable: locate(sandbox.writable, root, Path::canonicalize)?,
            hidden: still_hidden(locate(sandbox.hidden, root, resolve)?),
            credentials: still_hidden(credentials::usual()),
            readable,
            temporary,
        };
        confinement.writable.iter().try_for_each(|path| confinement.check_writable(path))?;
        Ok(confinement)
    }

    /// Landlock only grants, and a grant covers all that is in a folder.
    pub(crate) fn check_writable(&self, writable: &Path) -> Result<(), SandboxError> {
        let mut secrets = self.credentials.iter().filter(|path| path.exists()).chain(&self.hidden);
        match secrets.find(|path| path.starts_with(writable) && !self.readable.contains(path)) {
            Some(hidden) => {
                Err(SandboxError::CannotHide { hidden: hidden.clone(), writable: writable.into() })
            }
            None => Ok(()),
        }
    }

    /// What confines one command. The rules are made anew each time, because they name the
    /// neighbours of hidden paths, and those come and go.
    pub(crate) fn prepare(
        &self,
        folders: &[PathBuf],
    ) -> io::Result<impl FnOnce(&mut process::Command) + use<>> {
        let temporary = self.temporary.path().to_owned();
        let hidden: Vec<_> = self.hidden.iter().chain(&self.credentials).cloned().collect();
        let writable: Vec<_> =
            folders.iter().chain(&self.writable).chain([&temporary]).cloned().collect();
        let confine = self.kernel.prepare(&hidden, &self.readable, &writable)?;
        Ok(move |command: &mut process::Command| {
            confine(command.envs(["TMPDIR", "TMP", "TEMP"].map(|name| (name, &temporary))));
        })
    }
}

impl fmt::Debug for Confinement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sandbox")
            .field("readable", &self.readable)
            .field("writable", &self.writable)
            .field("hidden", &self.hidden)
            .finish_non_exhaustive()
    }
}

fn private_folder() -> io::Result<TempDir> {
    tempfile::Builder::new()
        .prefix("harness-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(env::temp_dir().canonicalize()?)
}

fn locate(
    paths: Vec<PathBuf>,
    root: &Path,
    follow: fn(&Path) -> io::Result<PathBuf>,
) -> Result<Vec<PathBuf>, SandboxError> {
    let real = |path: &Path| match path.strip_prefix("~") {
        Ok(rest) => follow(&env::home_dir().ok_or(io::ErrorKind::NotFound)?.join(rest)),
        Err(_) => follow(&root.join(path)),
    };
    let located = |path: PathBuf| real(&path).map_err(|source| SandboxError::Path { path, source });
    paths.into_iter().map(located).collect()
}
