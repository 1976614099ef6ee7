//! Stands in for `linux` on systems that cannot enforce a sandbox.

use std::io;
use std::path::PathBuf;
use std::process::Command;

pub(super) enum Kernel {}

impl Kernel {
    pub(super) fn new(_network: bool) -> io::Result<Self> {
        let (system, processor) = (std::env::consts::OS, std::env::consts::ARCH);
        Err(io::Error::new(io::ErrorKind::Unsupported, format!("this is {system} on {processor}")))
    }

    pub(super) fn prepare(
        &self,
        _hidden: &[PathBuf],
        _readable: &[PathBuf],
        _writable: &[PathBuf],
    ) -> io::Result<fn(&mut Command)> {
        match *self {}
    }
}
