//! `CLAUDE_ENV_FILE`, in which a `SessionStart` hook leaves shell code for every later command.
//!
//! Each hook has a file of its own, emptied before it runs, so a second start doubles nothing.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use harness_core::__private::set_shell_setup;
use harness_core::RunContext;
use tempfile::TempDir;

use super::CommandHooks;
use super::event::Event;
use super::handler::Handler;

/// It reaches commands in one variable, and Linux takes none of 128 KiB.
const MAX_BYTES: usize = 120 << 10;

#[derive(Default)]
struct ScratchFolder(OnceLock<io::Result<TempDir>>);

/// A private folder that goes when the session closes.
pub(super) fn scratch_folder(run: &RunContext) -> io::Result<PathBuf> {
    match run.outermost().session().live::<ScratchFolder>().0.get_or_init(tempfile::tempdir) {
        Ok(folder) => Ok(folder.path().into()),
        Err(error) => Err(io::Error::new(error.kind(), error.to_string())),
    }
}

pub(super) fn make_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

impl CommandHooks {
    fn env_files(&self, run: &RunContext) -> io::Result<PathBuf> {
        match self.env_folder.as_ref().filter(|_| run.session().is_stored()) {
            Some(folder) => Ok(folder.join(run.session().id().to_string())),
            None => scratch_folder(run),
        }
    }

    pub(super) fn new_env_file(&self, handler: &Handler, run: &RunContext) -> io::Result<PathBuf> {
        let folder = self.env_files(run)?;
        let file = folder.join(handler.id());
        make_private(&folder).and_then(|()| fs::write(&file, "")).map(|()| file)
    }

    /// Gives Bash what the hooks have written, in this process or in an earlier one.
    pub(super) fn load_env_files(&self, run: &RunContext) {
        let mut code = Vec::new();
        for handler in self.handlers.iter().filter(|hook| hook.event == Event::SessionStart) {
            let Ok(folder) = self.env_files(run) else { return };
            let (file, mut own) = (folder.join(handler.id()), Vec::new());
            if !file.is_file() {
                continue;
            }
            let most = MAX_BYTES as u64 + 1;
            let problem = match File::open(&file).and_then(|it| it.take(most).read_to_end(&mut own))
            {
                // Most hooks write nothing, and should leave nothing behind.
                Ok(0) => {
                    _ = fs::remove_file(file);
                    if self.env_folder.as_ref().is_some_and(|all| folder.starts_with(all)) {
                        _ = fs::remove_dir(&folder);
                    }
                    continue;
                }
                Ok(size) if code.len() + size > MAX_BYTES => "they would pass 120 KiB".into(),
                Ok(_) if own.contains(&0) => "they are not text".into(),
                Ok(_) => {
                    code.extend(own.into_iter().chain([b'\n']));
                    continue;
                }
                Err(error) => error.to_string(),
            };
            run.warn(format!("the variables of {handler} are not set: {problem}"));
        }
        if !code.is_empty() {
            set_shell_setup(run, String::from_utf8_lossy(&code).into());
        }
    }
}
