//! The sandbox on Linux. Landlock binds [`files`] and signals, and seccomp binds the [`syscalls`]
//! that Landlock does not see.
//!
//! Both are applied between `fork` and `exec`, so that they bind the command and never this
//! program. The price is two blocks of `unsafe`.

mod files;
mod syscalls;

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::{io, thread};

use rustix::thread::{CapabilitySet, capabilities, set_capabilities, set_no_new_privs};
use seccompiler::sock_filter;

/// Root keeps what it needs to work on another user's checkout. Landlock binds these too.
const KEPT_CAPABILITIES: CapabilitySet =
    CapabilitySet::DAC_OVERRIDE.union(CapabilitySet::FOWNER).union(CapabilitySet::CHOWN);

pub(super) struct Kernel {
    filter: Arc<[sock_filter]>,
}

impl Kernel {
    pub(super) fn new(network: bool) -> io::Result<Self> {
        let filter: Arc<[_]> = syscalls::filter(network).map_err(io::Error::other)?.into();
        // A container may forbid any step, so try them all on a thread that then ends.
        let (rules, trial) = (files::rules(&[], &[], &[])?, filter.clone());
        let trial = thread::Builder::new().spawn(move || restrict(&rules, &trial))?;
        trial.join().map_err(|_| io::Error::other("the trial of the sandbox panicked"))??;
        Ok(Self { filter })
    }

    pub(super) fn prepare(
        &self,
        hidden: &[PathBuf],
        readable: &[PathBuf],
        writable: &[PathBuf],
    ) -> io::Result<impl FnOnce(&mut Command) + use<>> {
        let (rules, filter) = (files::rules(hidden, readable, writable)?, self.filter.clone());
        // Spawning from a restricted thread would need no `unsafe`, but the command would share a
        // domain with that thread, and could read this program's memory through it.
        Ok(move |command: &mut Command| {
            // SAFETY: between `fork` and `exec` the closure makes only system calls, on data that
            // was prepared before: it neither allocates nor locks. `close_range` takes no pointer,
            // and here only flags descriptors.
            #[allow(unsafe_code)]
            unsafe {
                command.pre_exec(move || {
                    // A file or socket that this program inherited would be a way out.
                    let flag = libc::CLOSE_RANGE_CLOEXEC;
                    checked(libc::syscall(libc::SYS_close_range, 3, u32::MAX, flag))?;
                    restrict(&rules, &filter)
                });
            }
        })
    }
}

/// Binds the calling thread, and all that it starts, for good. It runs after `fork`, so it must
/// not allocate.
fn restrict(rules: &OwnedFd, filter: &[sock_filter]) -> io::Result<()> {
    set_no_new_privs(true)?;
    let mut sets = capabilities(None)?;
    sets.effective &= KEPT_CAPABILITIES;
    sets.permitted &= KEPT_CAPABILITIES;
    sets.inheritable &= KEPT_CAPABILITIES;
    set_capabilities(None, sets)?;
    // SAFETY: the call takes an open descriptor and no pointer. The crate's wrapper does not promise
    // to be safe after `fork`.
    #[allow(unsafe_code)]
    checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0) })?;
    seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())
}

fn checked(status: libc::c_long) -> io::Result<()> {
    if status < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
