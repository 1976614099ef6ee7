//! The conformance suite for a [`Workspace`].

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::rule::Rule;
use crate::workspace::{Command, Exit, FileKind, Flow, Visitor, Walk, WalkEntry, Workspace};
use crate::{SessionId, lock};

const ODD: [&str; 7] =
    ["a b", "-rf", "it's \"q\"", "$(x) `y` *;", "back\\slash %s", "two\nlines\n", "é🦀"];
const EVERYTHING: std::ops::Range<u64> = 0..u64::MAX;
const POLL: Duration = Duration::from_millis(50);

/// Tests a workspace against the rules of [`Workspace`] and [`Process`](crate::workspace::Process).
///
/// It works in a new folder below the root, which it removes when it passes. The workspace must run
/// `sh` and the common Unix tools, such as `ln` and `mkfifo`.
///
/// ```no_run
/// # async fn demo(workspace: impl harness_core::workspace::Workspace) {
/// harness_core::testing::check_workspace(workspace).await;
/// # }
/// ```
///
/// # Panics
///
/// At the first rule that the workspace breaks, naming it.
pub async fn check_workspace(workspace: impl Workspace) {
    let name = format!("conformance-{}", SessionId::random());
    let suite = Suite { workspace: &workspace, folder: name.into() };
    let ends_in_time = rule("no call waits for long, not even on a pipe");
    ends_in_time.in_time("files", suite.files()).await;
    ends_in_time.in_time("links", suite.links()).await;
    ends_in_time.in_time("walking", suite.walking()).await;
    ends_in_time.in_time("commands", suite.commands()).await;
    ends_in_time.in_time("stopping", suite.stopping()).await;
    let remove = Command::program("rm", ["-rf", &suite.folder.to_string_lossy()]);
    rule("a command starts in the root").ok(workspace.run(remove).await);
}

fn rule(says: &'static str) -> Rule {
    Rule { of: "workspace", says }
}

fn kind_of<T>(result: io::Result<T>) -> Option<ErrorKind> {
    result.err().map(|error| error.kind())
}

struct Suite<'a> {
    workspace: &'a dyn Workspace,
    /// From the root.
    folder: PathBuf,
}

impl Suite<'_> {
    fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn absolute(&self, name: &str) -> PathBuf {
        self.workspace.root().join(self.path(name))
    }

    async fn put(&self, name: &str, content: impl Into<Vec<u8>>) {
        let written = self.workspace.write(&self.path(name), content.into()).await;
        rule("a write creates a file of any name, and its folders").ok(written);
    }

    async fn get(&self, name: &str) -> io::Result<Vec<u8>> {
        self.workspace.read(&self.path(name), EVERYTHING).await
    }

    fn shell(&self, line: &str) -> Command {
        Command::shell(line).with_dir(&self.folder)
    }

    async fn prepare(&self, line: &str) {
        let runs = rule("a command runs in its folder, and sees the files that were written");
        let finished = runs.ok(self.workspace.run(self.shell(line)).await);
        runs.holds(finished.success(), (line, finished.to_string()));
    }

    async fn files(&self) {
        let (workspace, root) = (self.workspace, self.workspace.root());
        let it =
            rule("the root is an absolute folder with no symlinks, and an empty path names it");
        it.holds(root.is_absolute() && workspace.contains(root), root);
        for path in [root, Path::new(""), Path::new(".")] {
            it.same(it.ok(workspace.resolve(path).await), root.into());
            it.same(it.ok(workspace.metadata(path).await).kind, FileKind::Directory);
        }

        let it = rule("a file comes back byte for byte");
        let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
        for content in [&bytes[..], b"-n %s \\n\r\n\n", b""] {
            self.put("new/file", content).await;
            it.same(it.ok(self.get("new/file").await), content.into());
            let found = it.ok(workspace.metadata(&self.absolute("new/file")).await);
            it.same((found.kind, found.len), (FileKind::File, content.len() as u64));
        }
        for name in ODD {
            self.put(&format!("odd/{name}"), name).await;
            it.same(it.ok(self.get(&format!("odd/{name}")).await), name.into());
        }

        let it = rule("a read gives its range, and less only where the file ends");
        self.put("digits", "0123456789").await;
        for (range, expected) in [(2..5, "234"), (8..99, "89"), (3..3, ""), (50..60, "")] {
            it.same(it.ok(workspace.read(&self.path("digits"), range).await), expected.into());
        }

        let it = rule("what does not exist is NotFound");
        let missing = self.path("no/such");
        it.same(kind_of(workspace.metadata(&missing).await), Some(ErrorKind::NotFound));
        it.same(kind_of(self.get("no/such").await), Some(ErrorKind::NotFound));
        it.same(kind_of(self.seen(Walk::new(missing), "").await), Some(ErrorKind::NotFound));

        let it = rule("only a regular file is read or written");
        self.prepare("test -f digits && mkfifo pipe").await;
        it.same(it.ok(workspace.metadata(&self.path("pipe")).await).kind, FileKind::Fifo);
        for name in ["pipe", "new"] {
            it.holds(self.get(name).await.is_err(), name);
            it.holds(workspace.write(&self.path(name), vec![1]).await.is_err(), name);
        }

        let it = rule("a file can be moved to a new folder, and it and an empty folder removed");
        let moved = self.path("moved/it's here");
        it.ok(workspace.rename_path(&self.path("odd/-rf"), &moved).await);
        it.same(it.ok(self.get("moved/it's here").await), "-rf".into());
        it.holds(
            workspace.remove_path(&self.path("moved")).await.is_err(),
            "a full folder removed",
        );
        it.ok(workspace.remove_path(&moved).await);
        it.ok(workspace.remove_path(&self.path("moved")).await);
        for gone in ["odd/-rf", "moved"] {
            it.same(kind_of(workspace.metadata(&self.path(gone)).await), Some(ErrorKind::NotFound));
        }
    }

    async fn links(&self) {
        self.put("real/deep/file", "old content").await;
        self.prepare(
            "chmod 751 real/deep/file && ln real/deep/file hard && ln -s real/deep/file soft \
             && ln -s real/deep link && ln -s real/absent dangling && ln -s loop loop",
        )
        .await;
        let it = rule("resolve follows every link, dangling ones too, before it takes `..`");
        for (name, real) in [
            ("link/file", "real/deep/file"),
            ("link/../new/file", "real/new/file"),
            ("dangling", "real/absent"),
            ("absent/../soft", "real/deep/file"),
        ] {
            it.same(it.ok(self.workspace.resolve(&self.path(name)).await), self.absolute(real));
        }
        let looped = self.workspace.resolve(&self.path("loop")).await;
        rule("a loop of links is an error").holds(looped.is_err(), looped);

        let it =
            rule("a write keeps a file's mode and the links to it, and metadata follows links");
        self.put("soft", "new").await;
        for name in ["real/deep/file", "hard", "soft"] {
            it.same(it.ok(self.get(name).await), "new".into());
            let found = it.ok(self.workspace.metadata(&self.path(name)).await);
            it.same((found.kind, found.mode), (FileKind::File, 0o751));
        }
    }

    /// What a walk shows below the suite's folder. It is told to skip any folder named `skip`.
    async fn seen(&self, walk: Walk, skip: &'static str) -> io::Result<BTreeMap<String, String>> {
        let (start, base) = (self.workspace.root().join(&walk.start), self.absolute(""));
        let seen = Arc::new(Seen { start, base, skip, entries: Mutex::default() });
        self.workspace.walk(walk, seen.clone()).await?;
        Ok(std::mem::take(&mut lock(&seen.entries)))
    }

    async fn walking(&self) {
        let files = [
            (".git/HEAD", "head"),
            (".gitignore", "*.log\n!keep.log\n/built/\n"),
            ("a/b/c/d/e/f/deep", "deep"),
            ("a/b/.gitignore", "local\n"),
            ("a/b/c/local", "ignored"),
            ("a/built/kept", "kept"),
            ("a/keep.log", "kept"),
            ("a/x.log", "ignored"),
            ("built/out", "ignored"),
            ("local", "kept"),
        ];
        let mut all = BTreeMap::from([("tree/link".to_owned(), "to a".to_owned())]);
        for (name, content) in files.into_iter().chain(ODD.map(|name| (name, "odd"))) {
            let name = format!("tree/{name}");
            self.put(&name, content).await;
            let folders = name.match_indices('/').map(|(at, _)| name[..at].to_owned());
            all.extend(folders.map(|folder| (folder, "a directory".to_owned())));
            all.insert(name, content.into());
        }
        self.prepare("ln -s a tree/link").await;
        let only = |keep: &dyn Fn(&str, &str) -> bool| -> BTreeMap<_, _> {
            all.clone().into_iter().filter(|(name, content)| keep(name, content)).collect()
        };
        let from = |name| Walk::new(self.path(name));

        let it =
            rule("a walk shows its start and all below it, each folder first, and follows no link");
        it.same(it.ok(self.seen(from("tree"), "").await), all.clone());
        it.same(
            it.ok(self.seen(from("tree/local"), "").await),
            only(&|name, _| name == "tree/local"),
        );
        let it = rule("Skip keeps a walk out of a folder");
        it.same(it.ok(self.seen(from("tree"), "b").await), only(&|name, _| !name.contains("/b/")));

        let it =
            rule("skip_ignored leaves out .git and what ignore files name, but never the start");
        let is_kept = |name: &str, content: &str| {
            content != "ignored" && !["tree/.git/HEAD", "tree/.git", "tree/built"].contains(&name)
        };
        it.same(it.ok(self.seen(from("tree").skip_ignored(), "").await), only(&is_kept));
        let below =
            only(&|name, content| Path::new(name).starts_with("tree/a") && is_kept(name, content));
        it.same(it.ok(self.seen(from("tree/a").skip_ignored(), "").await), below);
        it.same(it.ok(self.seen(from("tree/a/x.log").skip_ignored(), "").await).len(), 1);

        let it = rule("a walk shows every file that has a text that it looks for, in any case");
        let mut search = from("tree");
        search.containing = vec!["DEEP".into(), "od".into()];
        let mut found = it.ok(self.seen(search, "").await);
        found.retain(|_, content| content == "deep" || content == "odd");
        it.same(found, only(&|_, content| content == "deep" || content == "odd"));
    }

    async fn commands(&self) {
        let run = async |it: Rule, command| it.ok(self.workspace.run(command).await);
        let it = rule("a program gets its arguments as they are");
        let arguments = ["<%s>", ""].into_iter().chain(ODD);
        let printed = run(it, Command::program("printf", arguments)).await.output.stdout;
        it.same(printed.to_string(), format!("<><{}>", ODD.join("><")));

        let it = rule("a command has its folder, its variables and its input");
        let printed = run(it, Command::shell("pwd -P")).await.to_string();
        it.same(Path::new(&printed), self.workspace.root());
        let input: Vec<u8> = (0..=255).cycle().take(100_000).collect();
        let command = self.shell(r#"cat digits; printf %s "$ODD"; cat"#).with_stdin(input.clone());
        let printed = run(it, command.with_env("ODD", ODD.concat())).await.output.stdout.to_bytes();
        it.same(printed, [b"0123456789", ODD.concat().as_bytes(), &input].concat());
        it.same(run(it, self.shell("cat")).await.exit, Exit::Code(0));
        let lost = self.workspace.run(Command::shell("true").with_dir(self.path("no/such"))).await;
        it.holds(!lost.is_ok_and(|it| it.success()), "a success in a folder that does not exist");

        let it = rule("a command gives its exit code, and its streams together or apart");
        let command = self.shell("printf a; printf b >&2; printf c; exit 255");
        for (command, out, err) in
            [(command.clone(), "abc", ""), (command.with_separate_stderr(), "ac", "b")]
        {
            let finished = run(it, command).await;
            let printed = (finished.output.stdout.to_string(), finished.output.stderr.to_string());
            it.same((finished.exit, printed), (Exit::Code(255), (out.into(), err.into())));
        }

        let it = rule("output is kept within its limit");
        let command = self.shell("cat").with_stdin(input).with_output_limit(1_000);
        let printed = run(it, command).await.output.stdout;
        it.same((printed.to_bytes().len(), printed.dropped()), (1_000, 99_000));
    }

    async fn stopping(&self) {
        // Such a child gives up by itself, so that a workspace that fails leaves nothing for long.
        let beat = |name: &str| {
            format!(
                "(i=0; while [ $i -lt 900 ]; do i=$((i+1)); echo . >>{name}; sleep 0.1; done) &"
            )
        };
        let it = rule("a command ends before the children that it leaves, and kill stops them");
        let process = it.ok(self.workspace.spawn(self.shell(&(beat("left") + " echo hi"))).await);
        for _ in 0..2 {
            it.same(it.ok(it.ok(timeout(POLL * 600, process.wait()).await)), Exit::Code(0));
        }
        it.holds(process.is_running().await, "that it is not running");
        for expected in ["hi\n", ""] {
            let printed = it.ok(process.take_output().await).stdout.to_string();
            rule("take_output gives what is new").same(&*printed, expected);
        }
        it.ok(process.kill().await);
        it.holds(!process.is_running().await, "that it is running");
        self.wait_until_unchanged(it, "left").await;

        let it = rule("a timeout stops a command and all that it started");
        let limit = Duration::from_secs(1);
        let command =
            self.shell(&format!("trap '' TERM; {} wait", beat("late"))).with_timeout(limit);
        it.same(it.ok(self.workspace.run(command).await).exit, Exit::TimedOut(limit));
        self.wait_until_unchanged(it, "late").await;

        let it = rule("dropping a process stops it and all that it started");
        let process = it.ok(self.workspace.spawn(self.shell(&(beat("dropped") + " wait"))).await);
        while self.get("dropped").await.is_err() {
            sleep(POLL).await;
        }
        drop(process);
        self.wait_until_unchanged(it, "dropped").await;
    }

    /// Waits for a file to stop growing.
    async fn wait_until_unchanged(&self, it: Rule, name: &str) {
        for _ in 0..10 {
            let before = self.get(name).await.ok();
            sleep(POLL * 10).await;
            if self.get(name).await.ok() == before {
                return;
            }
        }
        it.broken("a child still runs five seconds later");
    }
}

/// Describes each entry by its content, its target or its kind, or by what is wrong with it.
struct Seen {
    start: PathBuf,
    base: PathBuf,
    skip: &'static str,
    entries: Mutex<BTreeMap<String, String>>,
}

impl Seen {
    fn name(&self, path: &Path) -> String {
        let below = path.strip_prefix(&self.base).map(|below| below.display().to_string());
        below.unwrap_or_else(|_| format!("{path:?}, which is not absolute and below the start"))
    }
}

impl Visitor for Seen {
    fn visit(&self, entry: &dyn WalkEntry) -> Flow {
        let (path, mut text) = (entry.path(), String::new());
        let described = entry.metadata().and_then(|facts| match entry.kind() {
            kind if kind != facts.kind => Ok(format!("{kind}, and {}", facts.kind)),
            FileKind::File => match entry.open()?.read_to_string(&mut text)? as u64 {
                len if len == facts.len => Ok(text),
                len => Ok(format!("{len} bytes, and {}", facts.len)),
            },
            FileKind::Symlink => Ok(format!("to {}", entry.link_target()?.display())),
            kind => Ok(kind.to_string()),
        });
        let mut entries = lock(&self.entries);
        let folder = self.name(path.parent().unwrap_or(path));
        let described = match described {
            _ if entries.contains_key(&self.name(path)) => "shown twice".into(),
            _ if path != self.start && !entries.contains_key(&folder) => "before its folder".into(),
            described => described.unwrap_or_else(|error| error.to_string()),
        };
        entries.insert(self.name(path), described);
        if path.file_name() == Some(self.skip.as_ref()) { Flow::Skip } else { Flow::Continue }
    }
}
