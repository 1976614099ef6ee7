//! What is reviewed: each changed file as it was and as it is, and what its author says of it.

use std::collections::{HashMap, HashSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use harness_core::__private::RunChanges;

use super::git::{Git, fields, path_of};
use super::{ReviewError, blocking, skip};

pub(super) const MAX_FILE_BYTES: usize = 8 << 20;
pub(super) const MAX_TOTAL_BYTES: usize = 256 << 20;
pub(super) const MAX_FILES: usize = 20_000;
const TOO_LARGE: &str = "a file of over 8 MiB";
const NO_FILE: &str = "a link or a submodule";
const MAX_COMMITS: &str = "--max-count=30";

/// A change to review. Clones are cheap.
#[derive(Clone)]
pub struct Change {
    pub(super) root: PathBuf,
    pub(super) files: Arc<[ChangedFile]>,
    pub(super) title: String,
    pub(super) commits: String,
    pub(super) warnings: Vec<String>,
}

#[derive(Default)]
pub(super) struct ChangedFile {
    pub path: PathBuf,
    pub old_path: PathBuf,
    pub old: Option<Vec<u8>>,
    pub new: Option<Vec<u8>>,
    /// Why it cannot be reviewed.
    pub unreadable: Option<String>,
    /// Why git says that it need not be.
    pub exempt: Option<&'static str>,
}

/// One side of an entry in git's list.
enum Side {
    Absent,
    Blob(String),
    OnDisk,
    NoFile,
}

impl Change {
    /// The working tree of the repository that `folder` is in, against `revision`. New files count,
    /// unless git ignores them. `main...` stands for the commit at which `HEAD` left `main`.
    pub async fn working_tree(
        folder: impl AsRef<Path>,
        revision: &str,
    ) -> Result<Self, ReviewError> {
        Self::from_git(folder.as_ref(), revision, false).await
    }

    /// The same, for what is staged.
    pub async fn staged(folder: impl AsRef<Path>, revision: &str) -> Result<Self, ReviewError> {
        Self::from_git(folder.as_ref(), revision, true).await
    }

    /// Says what it is meant to do, as a pull request's title and description do.
    #[must_use]
    pub fn with_title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// The folder that its paths start from.
    pub fn root(&self) -> &Path {
        &self.root
    }

    async fn from_git(folder: &Path, revision: &str, is_staged: bool) -> Result<Self, ReviewError> {
        let git = Git::open(folder).await?;
        let mut warnings = Vec::new();
        let (base, commits) = base(&git, revision, &mut warnings).await?;
        let entries = entries(&git, &base, is_staged).await?;
        let sides = entries.iter().flat_map(|(_, sides)| sides);
        let ids: Vec<_> = sides
            .filter_map(|side| if let Side::Blob(id) = side { Some(&**id) } else { None })
            .collect();
        let blobs = git.blobs(&ids).await?;
        let exempt = exemptions(&git, &base, &entries, &mut warnings).await?;

        let root = git.root().to_owned();
        blocking(move || {
            let mut files = Vec::new();
            let mut total = 0;
            for (mut file, sides) in entries {
                let [old, new] = sides.map(|side| match side {
                    Side::Absent => Ok(None),
                    Side::Blob(id) => blobs.get(&id).cloned().map(Some).ok_or(TOO_LARGE.into()),
                    Side::OnDisk => read_regular(&root.join(&file.path)).map(Some),
                    Side::NoFile => Err(NO_FILE.into()),
                });
                file.exempt = exempt.get(&file.path).copied();
                files.push(file.with_content(old, new, &mut total)?);
            }
            pair_moved(&mut files);
            Ok(Self { root, files: files.into(), title: String::new(), commits, warnings })
        })
        .await?
    }

    /// What an agent's run has changed. This blocks.
    pub(super) fn of_run(root: PathBuf, changes: RunChanges) -> Result<Self, ReviewError> {
        let named = |path: &PathBuf| ChangedFile {
            path: path.clone(),
            old_path: path.clone(),
            ..Default::default()
        };
        let (mut files, mut total) = (Vec::new(), 0);
        for file in &changes.files {
            let old = file.old_copy.as_deref().map(read_regular).transpose();
            let new = (!file.is_removed).then(|| read_regular(&root.join(&file.path))).transpose();
            files.push(named(&file.path).with_content(old, new, &mut total)?);
        }
        let unreadable =
            Some("a link, or a file that is ignored or too large for a snapshot".to_owned());
        files.extend(
            changes
                .others
                .iter()
                .map(|path| ChangedFile { unreadable: unreadable.clone(), ..named(path) }),
        );
        pair_moved(&mut files);
        let (title, commits, warnings) = Default::default();
        Ok(Self { root, files: files.into(), title, commits, warnings })
    }

    /// What a file held before the change, whatever the change did to it or to the way to it.
    pub(super) fn before(&self, path: &Path) -> Option<Vec<u8>> {
        if let Some(file) = self.files.iter().find(|file| file.old_path == path) {
            return file.old.clone();
        }
        if self.files.iter().any(|file| path.starts_with(&file.path)) {
            return None;
        }
        let real = self.root.join(path).canonicalize().ok()?;
        match real.strip_prefix(&self.root).ok()? {
            same if same == path => read_regular(&real).ok(),
            target => self.before(target),
        }
    }
}

type Content = Result<Option<Vec<u8>>, String>;

impl ChangedFile {
    fn with_content(
        mut self,
        old: Content,
        new: Content,
        total: &mut usize,
    ) -> Result<Self, ReviewError> {
        // What can be read of the new version is reviewed, whatever the old one was.
        self.old = old.clone().ok().flatten();
        match new {
            Ok(None) => self.unreadable = old.err(),
            Ok(new) => self.new = new,
            Err(why) => self.unreadable = Some(why),
        }
        *total += [&self.old, &self.new].into_iter().flatten().map(Vec::len).sum::<usize>();
        if *total > MAX_TOTAL_BYTES { Err(ReviewError::TooLarge) } else { Ok(self) }
    }
}

/// The commit or tree to compare with, and the messages of the commits since.
async fn base(
    git: &Git,
    revision: &str,
    warnings: &mut Vec<String>,
) -> Result<(String, String), ReviewError> {
    let fork = revision.strip_suffix("...").or_else(|| revision.strip_suffix("...HEAD"));
    let name = fork.or_else(|| revision.strip_suffix("..HEAD")).unwrap_or(revision);
    let unknown = || ReviewError::Revision { given: revision.into() };
    let Some(head) = git.commit("HEAD").await else {
        return match git.commit(name).await {
            Some(commit) => Ok((commit, String::new())),
            None if name == "HEAD" => {
                Ok((git.line(&["hash-object", "-t", "tree", "--stdin"]).await?, String::new()))
            }
            None => Err(unknown()),
        };
    };
    let mut base = git.commit(name).await.ok_or_else(unknown)?;
    match (git.line(&["merge-base", &base, &head]).await, fork) {
        (Ok(shared), Some(_)) => base = shared,
        (Err(_), Some(_)) => return Err(unknown()),
        (Ok(shared), None) if shared != base => warnings.push(format!(
            "{name} has commits that HEAD lacks, which are reviewed as if they were undone; `{name}...` leaves them out"
        )),
        _ => {}
    }
    let since = format!("{base}..{head}");
    let commits =
        git.line(&["log", "--no-merges", "--format=%B", MAX_COMMITS, &since, "--"]).await?;
    Ok((base, commits))
}

type Entry = (ChangedFile, [Side; 2]);

async fn entries(git: &Git, base: &str, is_staged: bool) -> Result<Vec<Entry>, ReviewError> {
    let mut arguments =
        vec!["diff", "--raw", "-z", "--no-abbrev", "--find-renames", "--no-ext-diff"];
    arguments.extend(["--no-textconv", "--ignore-submodules=dirty"]);
    arguments.extend(is_staged.then_some("--cached").into_iter().chain([base, "--"]));
    let listed = git.ask(&arguments, Vec::new()).await?;
    let (mut listed, mut entries) = (fields(&listed), Vec::new());
    while let Some(about) = listed.next().map(String::from_utf8_lossy) {
        let about: Vec<_> = about.trim_start_matches(':').split(' ').collect();
        let (&[old_mode, new_mode, old_id, new_id, status], Some(old_path)) =
            (&about[..], listed.next())
        else {
            return Err(ReviewError::Git { problem: "its list of changes cannot be read".into() });
        };
        let path =
            status.starts_with(['R', 'C']).then(|| listed.next()).flatten().unwrap_or(old_path);
        let side = |mode: &str, id: &str, is_stored: bool| match mode {
            "000000" => Side::Absent,
            _ if !mode.starts_with("100") => Side::NoFile,
            _ if is_stored => Side::Blob(id.into()),
            _ => Side::OnDisk,
        };
        let file =
            ChangedFile { path: path_of(path), old_path: path_of(old_path), ..Default::default() };
        entries.push((file, [side(old_mode, old_id, true), side(new_mode, new_id, is_staged)]));
    }
    if !is_staged {
        let places: HashMap<_, _> =
            entries.iter().enumerate().map(|(at, it)| (it.0.path.clone(), at)).collect();
        let untracked =
            git.ask(&["ls-files", "-z", "--others", "--exclude-standard"], Vec::new()).await?;
        for path in fields(&untracked).map(path_of) {
            match places.get(&path) {
                // It has left the index, and is still there.
                Some(&at) => entries[at].1[1] = Side::OnDisk,
                None => {
                    let file = ChangedFile { old_path: path.clone(), path, ..Default::default() };
                    entries.push((file, [Side::Absent, Side::OnDisk]));
                }
            }
        }
    }
    if entries.len() > MAX_FILES {
        return Err(ReviewError::TooLarge);
    }
    entries.sort_by(|a, b| a.0.path.cmp(&b.0.path));
    Ok(entries)
}

/// The files that are unmerged, or that the attributes before the change call generated.
async fn exemptions(
    git: &Git,
    base: &str,
    entries: &[Entry],
    warnings: &mut Vec<String>,
) -> Result<HashMap<PathBuf, &'static str>, ReviewError> {
    let paths = entries.iter().map(|(file, _)| file.path.as_os_str().as_encoded_bytes());
    let paths = paths.flat_map(|path| path.iter().copied().chain([0])).collect();
    let source = format!("--source={base}");
    let mut exempt = HashMap::new();
    match git.ask(&["check-attr", &source, "-z", "--stdin", "linguist-generated"], paths).await {
        Ok(answer) => {
            let answer: Vec<_> = answer.split(|byte| *byte == 0).collect();
            let marked =
                answer.chunks_exact(3).filter(|it| [&b"set"[..], b"true"].contains(&it[2]));
            exempt.extend(marked.map(|it| (path_of(it[0]), "a generated file")));
        }
        Err(_) if git.root().join(".gitattributes").exists() => {
            warnings.push(
                "linguist-generated in .gitattributes is not read, as that needs git 2.40".into(),
            );
        }
        Err(_) => {}
    }
    let unmerged = git.ask(&["ls-files", "-z", "--unmerged"], Vec::new()).await?;
    let paths = fields(&unmerged).filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1));
    exempt.extend(paths.map(|path| (path_of(path), skip::CONFLICTED)));
    Ok(exempt)
}

/// Makes one rename of a deleted file and a new one with the same content, which git does not see
/// until both are staged.
fn pair_moved(files: &mut Vec<ChangedFile>) {
    let is_gone = |file: &&ChangedFile| file.new.is_none() && file.unreadable.is_none();
    let mut gone: HashMap<_, _> = files
        .iter()
        .filter(is_gone)
        .filter_map(|it| Some((it.old.clone()?, it.path.clone())))
        .collect();
    let mut moved = HashSet::new();
    for file in files.iter_mut().filter(|file| file.old.is_none()) {
        if let Some((content, path)) = file.new.as_ref().and_then(|new| gone.remove_entry(new)) {
            (file.old, file.old_path) = (Some(content), path.clone());
            moved.insert(path);
        }
    }
    files.retain(|file| !moved.contains(&file.path));
}

/// A regular file's bytes, or why they are not read. A link could lead out of the project.
pub(super) fn read_regular(path: &Path) -> Result<Vec<u8>, String> {
    let failed = |error: io::Error| format!("a file that cannot be read ({error})");
    match fs::symlink_metadata(path).map_err(failed)? {
        about if !about.is_file() => Err(NO_FILE.into()),
        about if about.len() > MAX_FILE_BYTES as u64 => Err(TOO_LARGE.into()),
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

impl fmt::Debug for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut change = f.debug_struct("Change");
        change.field("root", &self.root).field("files", &self.files.len()).finish_non_exhaustive()
    }
}
