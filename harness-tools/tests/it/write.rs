//! Write, and what stays the same about a file that it replaces.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::time::SystemTime;

use harness_tools::{Edit, Read, Write};
use serde_json::{Value, json};

use crate::support::{Project, assert_has, utf16};

fn write(path: &str, content: &str) -> Value {
    json!({"file_path": path, "content": content})
}

fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({"file_path": path, "old_string": old, "new_string": new})
}

fn chmod(project: &Project, path: &str, mode: u32) {
    fs::set_permissions(project.path(path), Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn a_new_file_gets_its_folders_and_the_usual_mode() {
    let project = Project::new();
    project.put("usual", "");
    assert_eq!(
        project.ok(Write::new(), write("a/b/c", "x\r\ny")).await,
        "Created a/b/c (2 lines)."
    );
    assert_eq!(project.text("a/b/c"), "x\r\ny");
    let mode = |path| project.path(path).metadata().unwrap().mode();
    assert_eq!(mode("a/b/c"), mode("usual"));
    assert_has(&project.err(Write::new(), write("folder/", "")).await, &["directory"]);
}

#[tokio::test]
async fn a_file_is_replaced_only_if_the_model_has_seen_what_it_holds() {
    let project = Project::new();
    let read = || project.ok(Read::new(), json!({"file_path": project.path("./f")}));
    project.put("f", "one two");
    assert_has(&project.err(Write::new(), write("f", "x")).await, &["not read"]);

    read().await;
    let before = project.path("f").metadata().unwrap().modified().unwrap();
    project.put("f", "one 2wo");
    File::open(project.path("f")).unwrap().set_modified(before).unwrap();
    assert_has(&project.err(Write::new(), write("f", "x")).await, &["changed since"]);
    project.ok(Edit::new(), edit("f", "one", "1")).await;
    assert_has(&project.err(Write::new(), write("f", "x")).await, &["changed since"]);

    read().await;
    File::open(project.path("f")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    project.ok(Edit::new(), edit("f", "2wo", "2")).await;
    project.ok(Write::new(), write("f", "x")).await;
    project.ok(Write::new(), write("f", "y")).await;
    assert_eq!(project.text("f"), "y");
    assert_has(&project.another_session().err(Write::new(), write("f", "z")).await, &["not read"]);
}

#[tokio::test]
async fn replacing_keeps_the_encoding_mark_and_line_endings() {
    for (old, expected) in [
        (b"\xef\xbb\xbfa\r\nb\r\n".to_vec(), "\u{feff}a\r\né\r\nc\r\n".into()),
        (utf16("a\r\nb", u16::to_le_bytes), utf16("a\r\né\r\nc\r\n", u16::to_le_bytes)),
        (b"d\xe9j\xe0 \xe9t\xe9 tr\xe8s\n".to_vec(), b"a\n\xe9\nc\n".to_vec()),
        (b"a\rb\r".to_vec(), "a\ré\rc\r".into()),
    ] {
        let project = Project::new();
        project.put("f", old);
        project.ok(Read::new(), json!({"file_path": "f"})).await;
        project.ok(Write::new(), write("f", "a\né\nc\n")).await;
        assert_eq!(project.bytes("f"), expected);
    }
}

#[tokio::test]
async fn a_link_stays_a_link_and_its_target_is_swapped_whole() {
    let project = Project::new();
    project.put("bin/script", "old");
    chmod(&project, "bin/script", 0o755);
    symlink("bin/script", project.path("link")).unwrap();
    symlink("bin/later", project.path("dangling")).unwrap();
    let reader = File::open(project.path("link")).unwrap();

    project.ok(Read::new(), json!({"file_path": "bin/script"})).await;
    project.ok(Edit::new(), edit("link", "old", "new")).await;
    project.ok(Write::new(), write("link", "newer")).await;
    project.ok(Write::new(), write("dangling", "made")).await;

    assert_eq!(
        (project.text("bin/script"), project.text("bin/later")),
        ("newer".into(), "made".into())
    );
    assert!(project.path("link").is_symlink() && project.path("dangling").is_symlink());
    assert_eq!(project.path("bin/script").metadata().unwrap().mode() & 0o7777, 0o755);
    assert_eq!(
        std::io::read_to_string(reader).unwrap(),
        "old",
        "the old file was never half written"
    );
    assert_eq!(fs::read_dir(project.path("bin")).unwrap().count(), 2);
}

#[tokio::test]
async fn hard_links_stay_one_file() {
    let project = Project::new();
    project.put("f", "a middle z");
    fs::hard_link(project.path("f"), project.path("twin")).unwrap();
    for (old, new) in [("middle", "much longer"), ("much longer", "m")] {
        project.ok(Edit::new(), edit("f", old, new)).await;
        assert_eq!(project.text("twin"), format!("a {new} z"));
    }
}

#[tokio::test]
async fn the_owner_mode_and_attributes_stay() {
    let project = Project::new();
    project.put("f", "old");
    let path = project.path("f");
    // Only root can give a file away, and not every file system has attributes.
    let _ = chown(&path, Some(12345), Some(23456));
    let _ = xattr::set(&path, "user.note", b"kept");
    chmod(&project, "f", 0o2750);
    let identity = || {
        let metadata = path.metadata().unwrap();
        (metadata.uid(), metadata.gid(), metadata.mode(), xattr::get(&path, "user.note").ok())
    };
    let before = identity();
    project.ok(Edit::new(), edit("f", "old", "new")).await;
    assert_eq!((identity(), project.text("f")), (before, "new".into()));
}

#[tokio::test]
async fn a_read_only_file_is_refused_and_a_read_only_folder_is_no_obstacle() {
    let project = Project::new();
    project.put("locked", "old");
    project.put("folder/f", "old");
    chmod(&project, "locked", 0o444);
    chmod(&project, "folder", 0o555);
    assert_has(&project.err(Edit::new(), edit("locked", "old", "new")).await, &["read-only"]);
    project.ok(Edit::new(), edit("folder/f", "old", "new")).await;
    chmod(&project, "folder", 0o755);
    assert_eq!((project.text("locked"), project.text("folder/f")), ("old".into(), "new".into()));
}

#[tokio::test]
async fn a_tilde_does_not_become_a_folder_of_that_name() {
    let project = Project::new();
    assert_has(&project.err(Write::new(), write("~/notes", "x")).await, &["absolute path"]);
    assert_has(&project.err(Edit::new(), edit("~/notes", "", "x")).await, &["absolute path"]);
    assert!(!project.path("~").exists());

    project.ok(Write::new(), write("~lock", "x")).await;
    project.ok(Write::new(), write("./~/meant", "x")).await;
    assert_eq!(project.text("~/meant"), "x");
}
