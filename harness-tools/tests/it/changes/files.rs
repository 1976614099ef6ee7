//! Adding, moving and deleting, and that a call does all of it or none.

use std::fs::{self, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_core::async_trait;
use harness_core::message::CallStatus::{Done, Failed, Invalid};
use harness_core::testing::TestRun;
use harness_core::workspace::{Command, Metadata, Process, Visitor, Walk, Workspace};
use harness_tools::{ApplyPatch, LocalWorkspace, Read, Write};
use serde_json::json;

use super::{patch, project_with, tree};
use crate::support::{Project, assert_has, utf16};

const EVERYTHING: &str = "*** Add File: new/deep/a\n+a\n*** Update File: b\n-b\n+B\n*** Delete File: c\n\
                          *** Update File: run.sh\n*** Move to: bin/run\n-x\n+y";

fn four_files() -> Project {
    let project = project_with(&[("b", "b\n"), ("c", "c\n"), ("run.sh", "x\n"), ("other", "o\n")]);
    fs::set_permissions(project.path("run.sh"), Permissions::from_mode(0o755)).unwrap();
    project
}

fn mode(project: &Project, name: &str) -> u32 {
    fs::metadata(project.path(name)).unwrap().permissions().mode() & 0o777
}

fn assert_everything_is_done(project: &Project) {
    let files = [("b", "B\n"), ("bin/run", "y\n"), ("new/deep/a", "a\n"), ("other", "o\n")];
    assert_eq!((tree(project), mode(project, "bin/run")), (tree(&project_with(&files)), 0o755));
}

#[tokio::test]
async fn a_patch_adds_updates_deletes_and_moves() {
    let project = four_files();
    assert_eq!(
        project.ok(ApplyPatch::new(), patch(EVERYTHING)).await,
        "Created new/deep/a (1 line).\nEdited b at line 1.\nDeleted c.\nMoved run.sh to bin/run, and edited it."
    );
    assert_everything_is_done(&project);
    // The model knows what it added, and has never seen the whole of what it updated.
    project.ok(Write::new(), json!({"file_path": "new/deep/a", "content": ""})).await;
    assert_has(
        &project.err(Write::new(), json!({"file_path": "b", "content": ""})).await,
        &["Read it"],
    );
}

#[tokio::test]
async fn each_operation_sees_what_the_earlier_ones_left() {
    let moved = |from, to| format!("*** Update File: {from}\n*** Move to: {to}\n");
    for (body, files) in [
        (
            moved("a", "t") + &moved("b", "a") + &moved("t", "b"),
            &[("a", "2\n"), ("b", "1\r\n")][..],
        ),
        ("*** Delete File: a\n*** Add File: a\n+3".into(), &[("a", "3\r\n"), ("b", "2\n")]),
        ("*** Delete File: b\n".to_owned() + &moved("a", "b"), &[("b", "1\r\n")]),
        (moved("a", "c") + "*** Add File: a\n+3", &[("a", "3\r\n"), ("b", "2\n"), ("c", "1\r\n")]),
        (moved("a", "c") + "*** Delete File: c", &[("b", "2\n")]),
        (moved("a", "a") + "-1\n+3\n*** Update File: ./a\n-3\n+4", &[("a", "4\r\n"), ("b", "2\n")]),
    ] {
        let project = project_with(&[("a", "1\r\n"), ("b", "2\n")]);
        project.ok(ApplyPatch::new(), patch(&body)).await;
        assert_eq!(tree(&project), tree(&project_with(files)), "{body}");
    }
}

#[tokio::test]
async fn a_moved_file_keeps_its_bytes() {
    for bytes in [
        utf16("é\r\n", u16::to_be_bytes),
        b"\0\xff".into(),
        "é é é\n".bytes().chain([0xff]).collect(),
    ] {
        let project = Project::new();
        project.put("a", &bytes);
        project
            .make([("apply_patch", patch("*** Update File: a\n*** Move to: b"))])
            .await
            .0
            .is(Done, &[]);
        assert!(project.bytes("b") == bytes && !project.path("a").exists());
    }
}

#[tokio::test]
async fn an_operation_that_cannot_be_made_leaves_every_file_as_it_was() {
    let project = four_files();
    project.put("locked", "l\n");
    project.put("folder/f", "");
    fs::set_permissions(project.path("locked"), Permissions::from_mode(0o444)).unwrap();
    symlink("other", project.path("link")).unwrap();
    let before = tree(&project);
    for (last, said) in [
        ("*** Update File: other\n-absent\n+x", "chunk 1 is not in the file"),
        ("*** Update File: c\n-c\n+x", "an earlier change removes it"),
        ("*** Update File: others\n-o\n+x", "Did you mean other?"),
        ("*** Add File: other\n+x", "have not read it"),
        ("*** Update File: b\n*** Move to: other", "have not read it"),
        ("*** Update File: other\n*** Move to: link", "the same file"),
        ("*** Delete File: absent", "no such file"),
        ("*** Delete File: folder", "a directory"),
        ("*** Delete File: link", "symlink"),
        ("*** Delete File: locked", "read-only"),
        // Only the disk can tell: `new/deep/a` has become a file by then.
        ("*** Add File: new/deep/a/b\n+x", "cannot change new/deep/a/b"),
    ] {
        let error = project.err(ApplyPatch::new(), patch(&format!("{EVERYTHING}\n{last}"))).await;
        assert_has(&error, &["Nothing was changed", said]);
        assert_eq!((&tree(&project), mode(&project, "run.sh")), (&before, 0o755), "{last}");
    }
    project.ok(Read::new(), json!({"file_path": "other"})).await;
    project.ok(ApplyPatch::new(), patch("*** Add File: other\n+x")).await;
    assert_eq!(project.text("other"), "x\n");
}

/// A workspace with only the methods that must be given, on which one file cannot be written.
struct MinimalWorkspace(LocalWorkspace);

#[async_trait]
impl Workspace for MinimalWorkspace {
    fn root(&self) -> &Path {
        self.0.root()
    }
    async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        self.0.resolve(path).await
    }
    async fn metadata(&self, path: &Path) -> io::Result<Metadata> {
        self.0.metadata(path).await
    }
    async fn read(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.0.read(path, range).await
    }
    async fn write(&self, path: &Path, content: Vec<u8>) -> io::Result<()> {
        match path.ends_with("full") {
            true => Err(io::ErrorKind::StorageFull.into()),
            false => self.0.write(path, content).await,
        }
    }
    async fn walk(&self, walk: Walk, visitor: Arc<dyn Visitor>) -> io::Result<()> {
        self.0.walk(walk, visitor).await
    }
    async fn spawn(&self, command: Command) -> io::Result<Box<dyn Process>> {
        self.0.spawn(command).await
    }
}

#[tokio::test]
async fn a_write_that_fails_takes_back_those_before_it_in_any_workspace() {
    let project = four_files();
    let run = TestRun::builder().workspace(MinimalWorkspace(project.workspace.clone())).build();
    let failing = patch(&format!("{EVERYTHING}\n*** Add File: full\n+x"));
    let error = run.call(ApplyPatch::new(), failing).await.unwrap_err().to_string();
    assert_has(&error, &["Nothing was changed", "full"]);
    assert_eq!((tree(&project), mode(&project, "run.sh")), (tree(&four_files()), 0o755));
    run.call(ApplyPatch::new(), patch(EVERYTHING)).await.unwrap();
    assert_everything_is_done(&project);
}

#[tokio::test]
async fn edit_makes_several_changes_in_order_or_none() {
    let project = project_with(&[("a", "one two two\r\nend\r\n")]);
    let one = |old, new| json!({"old_string": old, "new_string": new});
    let edit = |edits| [("Edit", json!({"file_path": "a", "edits": edits}))];
    let failing = edit(json!([one("one", "1"), one("two", "2")]));
    project
        .make(failing)
        .await
        .0
        .is(Failed, &["Nothing was changed", "change 2 of 2", "more than once"]);
    project.make(edit(json!([{"old_string": "one"}]))).await.0.is(Invalid, &["new_string"]);
    project.make(edit(json!([]))).await.0.is(Invalid, &["old_string"]);
    project.make(edit(json!(vec![one("a", "b"); 1001]))).await.0.is(Invalid, &["1000"]);
    let both = json!({"file_path": "a", "old_string": "end", "new_string": "", "edits": [one("one", "1")]});
    project.make([("Edit", both)]).await.0.is(Invalid, &["old_string"]);
    assert_eq!(project.text("a"), "one two two\r\nend\r\n");

    let all = json!({"oldText": "two", "newText": "2", "replace_all": "true"});
    let edits = json!([one("one", "1\nuno"), one("uno", "eins"), all]).to_string();
    let filled = json!({"path": "a", "old_string": "", "new_string": "", "replace_all": false, "edits": edits});
    project.make([("MultiEdit", filled)]).await.0.is(Done, &["in 2 places"]);
    assert_eq!(project.text("a"), "1\r\neins 2 2\r\nend\r\n");
}

#[tokio::test]
async fn a_patch_with_too_many_changes_is_refused() {
    let project = project_with(&[("a", &"line\n".repeat(1001))]);
    let many = patch(&format!("*** Update File: a{}", "\n@@\n-line\n+other".repeat(1001)));
    project.make([("apply_patch", many)]).await.0.is(Invalid, &["1000"]);
}
