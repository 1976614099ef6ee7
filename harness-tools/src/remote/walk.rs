//! Walks a remote tree in a few round trips.
//!
//! Each trip lists three times as many levels as the one before. So a large folder near the top
//! that is ignored or skipped is never listed, and a deep tree takes four trips. Content is fetched
//! only once a visitor opens a file, and then for the files after it too.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::workspace::{FileKind, Flow, Metadata, Visitor, Walk, WalkEntry, Workspace};
use tokio::runtime::Handle;
use tokio::sync::watch;

use super::ignore_rules::{IgnoreRules, NAMES, PRINT_RULES, PRINT_USERS_RULES};
use super::shell::{Script, ScriptOutput};
use super::{RemoteWorkspace, STAT, describe, path_of};
use crate::local::not_regular;
use crate::{blocking, notebook};

/// How much content one trip fetches.
const BATCH_BYTES: u64 = 8 << 20;
/// How many bytes of paths one program is given.
const ARGUMENT_BYTES: usize = 100_000;
/// Folders that are often huge and unwanted. They are listed only once a visitor has entered them.
const LARGE_FOLDERS: [&str; 5] = [".git", ".venv", "node_modules", "target", "vendor"];

/// Lists what is below its arguments. No path has `//` in it, so that ends a record. A folder
/// that cannot be listed has a record with no size.
const LIST: &str = r#"
list() {
    find "$@" -mindepth 1 -maxdepth $levels -exec stat -c "$stat %n//" {} + $heavy -prune ||
        find "$@" -maxdepth $((levels - 1)) -type d -exec sh -c \
            'for it; do [ -r "$it" ] && [ -x "$it" ] || printf -- "- - - %s//\n" "$it"; done' sh {} +
    mark list
    [ -z "$print_rules" ] || find "$@" -mindepth 1 -maxdepth $levels \
        \( -name .ignore -o -name .gitignore -o -name .git \) -exec sh -c "$print_rules" sh {} + \
        -name .git -prune -o $heavy -prune
}
"#;

/// Prints those of its arguments that may hold one of `$texts`: UTF-16 files may, and after an
/// error any may.
const FILTER_BY_TEXT: &str = r#"
utf16=$(printf '^\377\376\n^\376\377')
filter() {
    grep -liF -e "$texts" "$@"; [ $? -le 1 ] || printf '%s\n' "$@"
    grep -l -e "$utf16" "$@"
}
"#;

pub(super) async fn walk(
    workspace: RemoteWorkspace,
    walk: Walk,
    visitor: Arc<dyn Visitor>,
) -> io::Result<()> {
    let (_wanted, dropped) = watch::channel(());
    let remote = BlockingWorkspace { workspace, runtime: Handle::current(), dropped };
    let ignore_rules = walk.skip_ignored.then(|| IgnoreRules::new(&remote.workspace.root));
    blocking(move || Walker { remote, walk, visitor, ignore_rules }.run()).await?
}

/// The workspace, for a thread that blocks.
struct BlockingWorkspace {
    workspace: RemoteWorkspace,
    runtime: Handle,
    /// Closes when the walk's future is dropped.
    dropped: watch::Receiver<()>,
}

impl BlockingWorkspace {
    fn wait<T>(&self, call: impl Future<Output = io::Result<T>>) -> io::Result<T> {
        let mut dropped = self.dropped.clone();
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                _ = dropped.changed() => Err(io::Error::other("the walk was stopped")),
                result = call => result,
            }
        })
    }

    fn run_script(&self, script: Script) -> io::Result<ScriptOutput> {
        self.wait(self.workspace.run_script(script))
    }
}

struct ListedEntry {
    path: PathBuf,
    metadata: Metadata,
}

struct Walker {
    remote: BlockingWorkspace,
    walk: Walk,
    visitor: Arc<dyn Visitor>,
    ignore_rules: Option<IgnoreRules>,
}

impl Walker {
    fn run(mut self) -> io::Result<()> {
        let start = ListedEntry { metadata: self.begin()?, path: self.walk.start.clone() };
        let flow = self.visit(std::slice::from_ref(&start));
        if flow != Flow::Continue || start.metadata.kind != FileKind::Directory {
            return Ok(());
        }
        let (mut folders, mut files, mut levels) = (vec![start.path], Vec::new(), 1);
        while !folders.is_empty() {
            let (found, unreadable) = match self.list(&folders, levels) {
                Err(error) if error.kind() == ErrorKind::FileTooLarge && levels > 1 => {
                    levels = 1;
                    continue;
                }
                listed => listed?,
            };
            // Each folder that was entered, with how many levels below it were listed.
            let mut entered: HashMap<_, _> = folders.drain(..).map(|it| (it, levels)).collect();
            for entry in found {
                let is_folder = entry.metadata.kind == FileKind::Directory;
                let Some(&levels) = entry.path.parent().and_then(|it| entered.get(it)) else {
                    continue;
                };
                if self
                    .ignore_rules
                    .as_ref()
                    .is_some_and(|rules| rules.ignores(&entry.path, is_folder))
                {
                    continue;
                }
                if !is_folder {
                    files.push(entry);
                    continue;
                }
                match self.visit(std::slice::from_ref(&entry)) {
                    Flow::Stop => return Ok(()),
                    Flow::Skip => {}
                    _ if levels == 1
                        || LARGE_FOLDERS.iter().any(|name| entry.path.ends_with(name)) =>
                    {
                        folders.push(entry.path);
                    }
                    _ => _ = entered.insert(entry.path, levels - 1),
                }
            }
            for folder in unreadable.iter().filter(|folder| entered.contains_key(*folder)) {
                self.visitor.unreadable(folder, ErrorKind::PermissionDenied.into());
            }
            // A search's files wait, to be filtered together.
            if (self.walk.containing.is_empty() || folders.is_empty() || files.len() > 100_000)
                && self.visit(&self.filter_by_text(std::mem::take(&mut files))?) == Flow::Stop
            {
                break;
            }
            levels = (levels * 3).min(27);
        }
        Ok(())
    }

    /// Describes the start, and takes in the ignore files above it.
    fn begin(&mut self) -> io::Result<Metadata> {
        let mut script = Script::default();
        if self.ignore_rules.is_some() {
            let above = self.walk.start.ancestors().skip(1);
            let files = above.flat_map(|folder| NAMES.map(|name| folder.join(name)));
            script = script.code("set -- ").paths(files).code(PRINT_RULES).code(PRINT_USERS_RULES);
        }
        let answer =
            self.remote.run_script(script.code("stat -L -c ").word(STAT).path(&self.walk.start))?;
        self.take_rules(&answer);
        describe(&answer.bytes()?)
    }

    fn take_rules(&mut self, answer: &ScriptOutput) {
        for part in answer.parts.iter().filter(|part| part.label == "rules") {
            self.ignore_rules.iter_mut().for_each(|ignore_rules| ignore_rules.add(&part.bytes));
        }
    }

    /// What is below `folders`, each folder before what is in it, and the folders that are unreadable.
    fn list(
        &mut self,
        folders: &[PathBuf],
        levels: u32,
    ) -> io::Result<(Vec<ListedEntry>, Vec<PathBuf>)> {
        let script = Script::new(&format!("export token; levels={levels} stat='{STAT}' heavy="));
        let script = script.word(format!("( -name {} )", LARGE_FOLDERS.join(" -o -name ")));
        let rules = if self.ignore_rules.is_some() { PRINT_RULES } else { "" };
        let script = script.code("print_rules=").word(rules).code(LIST);
        // The slash has a start that is a link followed.
        let folders: Vec<_> = folders.iter().map(|folder| folder.join("")).collect();
        let answer = self.remote.run_script(in_batches(script, "list", &folders))?;
        self.take_rules(&answer);

        let (mut found, mut unreadable) = (Vec::new(), Vec::new());
        for part in answer.parts.iter().filter(|part| part.label == "list") {
            let mut from = 0;
            for end in memchr::memmem::find_iter(&part.bytes, b"//\n") {
                let record = &part.bytes[std::mem::replace(&mut from, end + 3)..end];
                let (facts, path) = record.split_at(memchr::memchr(b'/', record).unwrap_or(0));
                let path = path_of(path).components().collect();
                match facts.starts_with(b"-") {
                    true => unreadable.push(path),
                    false => found.push(ListedEntry { path, metadata: describe(facts)? }),
                }
            }
        }
        found.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok((found, unreadable))
    }

    /// Leaves out the files that the far end finds to hold none of the walk's texts.
    fn filter_by_text(&self, mut files: Vec<ListedEntry>) -> io::Result<Vec<ListedEntry>> {
        // `grep` lists names by the line, and a notebook's text is not its bytes.
        let can_filter = |file: &ListedEntry| {
            file.metadata.kind == FileKind::File
                && !file.path.as_os_str().as_encoded_bytes().contains(&b'\n')
                && !notebook::is_notebook_path(&file.path)
        };
        let paths: Vec<_> = files.iter().filter(|it| can_filter(it)).map(|it| &it.path).collect();
        if self.walk.containing.is_empty() || paths.is_empty() {
            return Ok(files);
        }
        let script =
            Script::new("texts=").word(self.walk.containing.join("\n")).code(FILTER_BY_TEXT);
        let names =
            self.remote.run_script(in_batches(script, "filter", &paths).code("true"))?.bytes()?;
        let names: HashSet<_> = names.split(|&byte| byte == b'\n').map(path_of).collect();
        files.retain(|file| !can_filter(file) || names.contains(&*file.path));
        Ok(files)
    }

    /// Gives the flow that the last entry asked for.
    fn visit(&self, entries: &[ListedEntry]) -> Flow {
        let (fetched, mut flow) = (RefCell::default(), Flow::Continue);
        for at in 0..entries.len() {
            if flow == Flow::Stop || self.remote.dropped.has_changed().is_err() {
                return Flow::Stop;
            }
            let entry =
                Entry { remote: &self.remote, remaining: &entries[at..], fetched: &fetched };
            flow = self.visitor.visit(&entry);
        }
        flow
    }
}

/// Adds calls of `command` that together name all of `paths`.
fn in_batches(mut script: Script, command: &str, paths: &[impl AsRef<Path>]) -> Script {
    let mut room = 0;
    for path in paths.iter().map(AsRef::as_ref) {
        if path.as_os_str().len() >= room {
            (script, room) = (script.code("\n").code(command).code(" "), ARGUMENT_BYTES);
        }
        (script, room) = (script.path(path), room.saturating_sub(path.as_os_str().len() + 9));
    }
    script.code("\n")
}

struct Entry<'a> {
    remote: &'a BlockingWorkspace,
    /// This entry, and those that will be shown after it.
    remaining: &'a [ListedEntry],
    fetched: &'a RefCell<HashMap<PathBuf, Arc<[u8]>>>,
}

impl Entry<'_> {
    /// Fetches this file and the next ones. One that fails or has changed is left out.
    fn fetch(&self) -> io::Result<HashMap<PathBuf, Arc<[u8]>>> {
        let mut room = BATCH_BYTES;
        let files: Vec<_> = (self.remaining.iter())
            .filter(|it| it.metadata.kind == FileKind::File && it.metadata.len <= BATCH_BYTES)
            .take_while(|it| room.checked_sub(it.metadata.len).map(|left| room = left).is_some())
            .take(2_000)
            .collect();
        // One `cat` serves many files: its environment, printed after each, is a mark.
        let mut script = Script::new("cat=$(command -v cat) e=/proc/self/environ nl='\n'");
        for batch in files.chunks(100) {
            script = script.code("\nenv -i \"M=$token$nl\" \"$cat\" ");
            script = batch.iter().fold(script, |script, file| script.path(&file.path).code("$e "));
        }
        let parts = self.remote.run_script(script)?.parts;
        let content = files.iter().zip(&parts).enumerate().filter_map(|(at, (file, part))| {
            // The variable's name comes before a mark, and a NUL after it.
            let bytes = part.bytes.get(at.min(1)..)?.strip_suffix(b"M=")?;
            (bytes.len() as u64 == file.metadata.len).then(|| (file.path.clone(), bytes.into()))
        });
        Ok(content.collect())
    }
}

impl WalkEntry for Entry<'_> {
    fn path(&self) -> &Path {
        &self.remaining[0].path
    }

    fn kind(&self) -> FileKind {
        self.remaining[0].metadata.kind
    }

    fn metadata(&self) -> io::Result<Metadata> {
        Ok(self.remaining[0].metadata.clone())
    }

    fn open(&self) -> io::Result<Box<dyn Read + '_>> {
        if self.kind() != FileKind::File {
            return Err(not_regular(self.kind()));
        }
        let mut fetched = self.fetched.borrow_mut();
        if !fetched.contains_key(self.path()) && self.remaining[0].metadata.len <= BATCH_BYTES {
            *fetched = self.fetch()?;
        }
        if let Some(bytes) = fetched.get(self.path()) {
            return Ok(Box::new(io::Cursor::new(bytes.clone())));
        }
        let mut pieces = PieceReader { entry: self, piece: io::Cursor::default(), next: 0 };
        pieces.advance()?;
        Ok(Box::new(pieces))
    }

    fn link_target(&self) -> io::Result<PathBuf> {
        let target =
            self.remote.run_script(Script::new("readlink -n ").path(self.path()))?.bytes()?;
        Ok(path_of(&target).into())
    }
}

/// A file that is read a piece at a time. The first is small, as it may show the file to be binary.
struct PieceReader<'a> {
    entry: &'a Entry<'a>,
    piece: io::Cursor<Vec<u8>>,
    next: u64,
}

impl PieceReader<'_> {
    fn advance(&mut self) -> io::Result<()> {
        let remote = self.entry.remote;
        let range = self.next..self.next + if self.next == 0 { 256 << 10 } else { BATCH_BYTES };
        let bytes = remote.wait(remote.workspace.read(self.entry.path(), range))?;
        (self.next, self.piece) = (self.next + bytes.len() as u64, io::Cursor::new(bytes));
        Ok(())
    }
}

impl Read for PieceReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            self.advance()?;
        }
        self.piece.read(buffer)
    }
}
