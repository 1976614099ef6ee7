//! The workspace for a folder that a command prefix reaches, such as `docker exec` or `ssh`.
//!
//! Nothing is installed at the far end. A few shells stay open there, so a call costs a round trip
//! and no connection. The price is that each call is a script for the common tools.

mod ignore_rules;
mod process;
mod shell;
mod walk;

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, UNIX_EPOCH};
use std::{fmt, io};

use harness_core::__private::PerRuntime;
use harness_core::async_trait;
use harness_core::workspace::{Command, FileKind, Metadata, Process, Visitor, Walk, Workspace};
use tokio::sync::Semaphore;

use crate::local::not_regular;
use crate::lock;
use shell::{Script, ScriptOutput, Shell};

/// An SSH server takes ten sessions on a connection, and commands need theirs.
const MAX_SHELLS: usize = 4;
const MAX_ANSWER_BYTES: usize = 256 << 20;
const MAX_WRITE_BYTES: usize = 64 << 20;
/// What [`describe`] reads.
const STAT: &str = "%f %s %.9Y";

const CHECK: &str = r#"
for tool in cat dd env find grep head mkdir mv readlink rm rmdir setsid sleep stat tail; do
    command -v $tool >/dev/null || { echo "the far end has no $tool" >&2; exit 1; }
done
read -r id _ </proc/self/stat && [ "$(exec sh -c 'echo $PPID')" = "$id" ] ||
    { echo "the far end needs a /proc of its own" >&2; exit 1; }
case $root in /*) ;; *) root=./$root ;; esac
stat -L "$root/." >/dev/null && cd -P "$root" && printf %s "$PWD""#;

/// Follows `$rest` as the kernel does, and on past the point where it stops existing.
const RESOLVE: &str = r#"
real= links=0
while [ -n "$rest" ]; do
    part=${rest%%/*}
    case $rest in */*) rest=${rest#*/} ;; *) rest= ;; esac
    case $part in '' | .) continue ;; ..) real=${real%/*}; continue ;; esac
    if [ -L "$real/$part" ]; then
        [ $((links += 1)) -le 40 ] || { echo 'Too many levels of symbolic links' >&2; exit 1; }
        target=$(readlink -n "$real/$part" && echo /) || exit
        case $target in /*) real= ;; esac
        rest=$target$rest
    else
        real=$real/$part
    fi
done
real=${real:-/}
"#;

/// Writes over the file, so that all else about it stays. Growing it first means that a full disk
/// leaves the old content whole.
const WRITE: &str = r#"
cut_to() { dd if=/dev/null of="$real" bs=1 seek="$1" 2>/dev/null; }
if [ -e "$real" ]; then
    [ -f "$real" ] || { echo 'it is not a regular file' >&2; exit 1; }
    case $(stat -c %A "$real") in *w*) ;; *) echo 'Permission denied' >&2; exit 1 ;; esac
else
    mkdir -p "${real%/*}/" || exit
fi
true >>"$real" && old=$(stat -c %s "$real") || exit
if [ "$new" -gt "$old" ]; then
    head -c $((new - old)) /dev/zero >>"$real" || { cut_to "$old"; exit 1; }
fi
content 1<>"$real" && cut_to "$new""#;

/// A folder in a container or on another machine, reached through a command prefix.
///
/// The prefix is given the one argument `sh`, and must pass its standard input on. The far end is
/// Linux with GNU's or BusyBox's tools. Commands there end with their handle or the connection.
///
/// ```no_run
/// # async fn demo() -> std::io::Result<()> {
/// use harness_tools::RemoteWorkspace;
///
/// let container = RemoteWorkspace::connect(["docker", "exec", "-i", "dev"], "/app").await?;
/// let server = RemoteWorkspace::connect(["ssh", "-oBatchMode=yes", "build-1"], "src/app").await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
#[doc(alias = "docker", alias = "ssh", alias = "container")]
pub struct RemoteWorkspace {
    root: PathBuf,
    prefix: Arc<[String]>,
    pools: Arc<PerRuntime<Arc<Pool>>>,
}

struct Pool {
    idle: Mutex<Vec<Shell>>,
    permits: Semaphore,
}

impl RemoteWorkspace {
    /// Opens the folder `root` at the far end of `prefix`. A relative one starts from where the
    /// prefix starts its commands.
    pub async fn connect(
        prefix: impl IntoIterator<Item = impl Into<String>>,
        root: impl AsRef<Path>,
    ) -> io::Result<Self> {
        let (prefix, root) = (prefix.into_iter().map(Into::into).collect(), root.as_ref());
        let unopened = Self { root: root.into(), prefix, pools: Arc::default() };
        let real = unopened.run_script(Script::new("root=").path(root).code(CHECK)).await;
        let real = real.and_then(ScriptOutput::bytes).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot work in `{}`: {error}", root.display()))
        })?;
        Ok(Self { root: path_of(&real).into(), ..unopened })
    }

    /// One round trip. A shell whose call fails or is dropped is not used again.
    async fn run_script(&self, script: Script) -> io::Result<ScriptOutput> {
        let new = || Pool { idle: Mutex::default(), permits: Semaphore::new(MAX_SHELLS) };
        let pool = self.pools.get_or_make(|| io::Result::Ok(Arc::new(new())))?;
        let _permit = pool.permits.acquire().await;
        let idle = {
            let mut idle = lock(&pool.idle);
            idle.retain_mut(|shell| matches!(shell.client.try_wait(), Ok(None)));
            idle.pop()
        };
        let mut shell = match idle {
            Some(shell) => shell,
            None => Shell::open(&self.prefix).await?,
        };
        let answer = shell.run_script(script, MAX_ANSWER_BYTES).await?;
        lock(&pool.idle).push(shell);
        Ok(answer)
    }

    async fn perform(&self, script: Script) -> io::Result<()> {
        self.run_script(script).await?.checked().map(drop)
    }

    /// A script that begins by setting `variable` to the absolute form of `path`.
    fn script_on(&self, variable: &str, path: &Path) -> Script {
        Script::new(variable).code("=").path(&self.root.join(path)).code("\n")
    }
}

#[async_trait]
impl Workspace for RemoteWorkspace {
    fn root(&self) -> &Path {
        &self.root
    }

    async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let script = self.script_on("rest", path).code(RESOLVE).code(r#"printf %s "$real""#);
        Ok(path_of(&self.run_script(script).await?.bytes()?).into())
    }

    async fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        let script = Script::new("stat -L -c ").word(STAT).path(&self.root.join(path));
        describe(&self.run_script(script).await?.bytes()?)
    }

    async fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        // Neither number may overflow at the far end.
        let from = range.start.min(1 << 62) + 1;
        let wanted = range.end.saturating_sub(range.start).min(1 << 62);
        let script = self.script_on("file", path).code(&format!(
            r#"stat -L -c '{STAT}' "$file" || exit; mark
            [ -f "$file" ] || exit 0
            [ -r "$file" ] || {{ echo 'Permission denied' >&2; exit 1; }}
            tail -c +{from} "$file" | head -c {wanted}"#
        ));
        let answer = self.run_script(script).await?.checked()?;
        match describe(&answer.parts[0].bytes)?.kind {
            FileKind::File => answer.bytes(),
            other => Err(not_regular(other)),
        }
    }

    async fn write(&self, path: &Path, content: Vec<u8>) -> io::Result<()> {
        if content.len() > MAX_WRITE_BYTES {
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is over 64 MiB"));
        }
        let script = self.script_on("rest", path).code(RESOLVE);
        let script = script.code(&format!("new={}\ncontent() {{ ", content.len())).print(&content);
        self.perform(script.code("; }").code(WRITE)).await
    }

    async fn rename_path(&self, from: &Path, to: &Path) -> io::Result<()> {
        let script = self.script_on("to", to).code(r#"mkdir -p "${to%/*}/" && mv -f "#);
        self.perform(script.path(&self.root.join(from)).code(r#""$to""#)).await
    }

    async fn remove_path(&self, path: &Path) -> io::Result<()> {
        let remove = r#"if [ -d "$it" ] && [ ! -L "$it" ]; then rmdir "$it"; else rm "$it"; fi"#;
        self.perform(self.script_on("it", path).code(remove)).await
    }

    async fn walk(&self, mut walk: Walk, visitor: Arc<dyn Visitor>) -> io::Result<()> {
        walk.start = self.root.join(&walk.start).components().collect();
        walk::walk(self.clone(), walk, visitor).await
    }

    async fn spawn(&self, mut command: Command) -> io::Result<Box<dyn Process>> {
        command.dir = self.root.join(&command.dir);
        process::spawn(Shell::open(&self.prefix).await?, command).await
    }
}

// The prefix's arguments may hold secrets.
impl fmt::Debug for RemoteWorkspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RemoteWorkspace").field("root", &self.root).finish_non_exhaustive()
    }
}

fn path_of(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

/// Reads what `stat` prints for [`STAT`].
fn describe(printed: &[u8]) -> io::Result<Metadata> {
    let printed = String::from_utf8_lossy(printed);
    let parse = || {
        let mut fields = printed.split_whitespace();
        let mode = u32::from_str_radix(fields.next()?, 16).ok()?;
        let kind = match mode >> 12 {
            0o10 => FileKind::File,
            0o04 => FileKind::Directory,
            0o12 => FileKind::Symlink,
            0o01 => FileKind::Fifo,
            0o14 => FileKind::Socket,
            _ => FileKind::Device,
        };
        let (len, time) = (fields.next()?.parse().ok()?, fields.next()?);
        // BusyBox gives whole seconds.
        let (seconds, nanos) = time.split_once('.').unwrap_or((time, "0"));
        let since = seconds.parse().ok().zip(nanos.parse().ok());
        let modified = since.and_then(|(s, ns)| UNIX_EPOCH.checked_add(Duration::new(s, ns)));
        Some(Metadata::new(kind, len).with_mode(mode & 0o7777).with_modified(modified))
    };
    parse().ok_or_else(|| io::Error::other(format!("the far end's stat printed {printed:?}")))
}
