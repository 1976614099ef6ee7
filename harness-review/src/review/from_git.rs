//! Reads a change from a git repository's working tree or index.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::change::{Change, ChangedFile, GitMark, pair_renames};
use super::files::{MAX_FILES, NOT_A_FILE, TOO_LARGE, read_regular};
use super::git::{Git, fields, path_of};
use super::{ReviewError, blocking};

const MAX_COMMITS: &str = "--max-count=30";

/// One side of an entry in git's list.
enum Side {
    Absent,
    Blob(String),
    OnDisk,
    NotAFile,
}

type Entry = (ChangedFile, [Side; 2]);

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
        let marks = git_marks(&git, &base, &entries, &mut warnings).await?;

        let root = git.root().to_owned();
        blocking(move || {
            let mut files = Vec::new();
            let mut total = 0;
            for (mut file, sides) in entries {
                let [old, new] = sides.map(|side| match side {
                    Side::Absent => Ok(None),
                    Side::Blob(id) => blobs.get(&id).cloned().map(Some).ok_or(TOO_LARGE.into()),
                    Side::OnDisk => read_regular(&root.join(&file.path)).map(Some),
                    Side::NotAFile => Err(NOT_A_FILE.into()),
                });
                file.git_mark = marks.get(&file.path).copied();
                files.push(file.with_content(old, new, &mut total)?);
            }
            pair_renames(&mut files);
            Ok(Self { root, files: files.into(), title: String::new(), commits, warnings })
        })
        .await?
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
    let unknown = || ReviewError::Revision { revision: revision.into() };
    let Some(head) = git.commit("HEAD").await else {
        return match git.commit(name).await {
            Some(commit) => Ok((commit, String::new())),
            None if name == "HEAD" => Ok((
                git.output_text(&["hash-object", "-t", "tree", "--stdin"]).await?,
                String::new(),
            )),
            None => Err(unknown()),
        };
    };
    let mut base = git.commit(name).await.ok_or_else(unknown)?;
    match (git.output_text(&["merge-base", &base, &head]).await, fork) {
        (Ok(shared), Some(_)) => base = shared,
        (Err(_), Some(_)) => return Err(unknown()),
        (Ok(shared), None) if shared != base => warnings.push(format!(
            "{name} has commits that HEAD lacks, which are reviewed as if they were undone; `{name}...` leaves them out"
        )),
        _ => {}
    }
    let since = format!("{base}..{head}");
    let commits =
        git.output_text(&["log", "--no-merges", "--format=%B", MAX_COMMITS, &since, "--"]).await?;
    Ok((base, commits))
}

async fn entries(git: &Git, base: &str, is_staged: bool) -> Result<Vec<Entry>, ReviewError> {
    let mut arguments =
        vec!["diff", "--raw", "-z", "--no-abbrev", "--find-renames", "--no-ext-diff"];
    arguments.extend(["--no-textconv", "--ignore-submodules=dirty"]);
    arguments.extend(is_staged.then_some("--cached").into_iter().chain([base, "--"]));
    let listed = git.output(&arguments, Vec::new()).await?;
    let (mut listed, mut entries) = (fields(&listed), Vec::new());
    while let Some(header) = listed.next().map(String::from_utf8_lossy) {
        let header: Vec<_> = header.trim_start_matches(':').split(' ').collect();
        let (&[old_mode, new_mode, old_id, new_id, status], Some(old_path)) =
            (&header[..], listed.next())
        else {
            return Err(ReviewError::Git { problem: "its list of changes cannot be read".into() });
        };
        let path =
            status.starts_with(['R', 'C']).then(|| listed.next()).flatten().unwrap_or(old_path);
        let side = |mode: &str, id: &str, is_stored: bool| match mode {
            "000000" => Side::Absent,
            _ if !mode.starts_with("100") => Side::NotAFile,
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
            git.output(&["ls-files", "-z", "--others", "--exclude-standard"], Vec::new()).await?;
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
async fn git_marks(
    git: &Git,
    base: &str,
    entries: &[Entry],
    warnings: &mut Vec<String>,
) -> Result<HashMap<PathBuf, GitMark>, ReviewError> {
    let paths = entries.iter().map(|(file, _)| file.path.as_os_str().as_encoded_bytes());
    let paths = paths.flat_map(|path| path.iter().copied().chain([0])).collect();
    let source = format!("--source={base}");
    let mut marks = HashMap::new();
    match git.output(&["check-attr", &source, "-z", "--stdin", "linguist-generated"], paths).await {
        Ok(answer) => {
            let answer: Vec<_> = answer.split(|byte| *byte == 0).collect();
            let marked =
                answer.chunks_exact(3).filter(|it| [&b"set"[..], b"true"].contains(&it[2]));
            marks.extend(marked.map(|it| (path_of(it[0]), GitMark::Generated)));
        }
        Err(_) if git.root().join(".gitattributes").exists() => {
            warnings.push(
                "linguist-generated in .gitattributes is not read, as that needs git 2.40".into(),
            );
        }
        Err(_) => {}
    }
    let unmerged = git.output(&["ls-files", "-z", "--unmerged"], Vec::new()).await?;
    let paths = fields(&unmerged).filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1));
    marks.extend(paths.map(|path| (path_of(path), GitMark::Unmerged)));
    Ok(marks)
}
