//! The sandbox, on the real kernel. Everything that a command tries to reach belongs to the test.

use std::io::ErrorKind::WouldBlock;
use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, process};

use harness_core::testing::TestRun;
use harness_core::workspace::{Command, Exit, Finished, Workspace};
use harness_tools::{Bash, LocalWorkspace, Sandbox, SandboxError};
use serde_json::json;

use crate::support::{Project, assert_has};

/// A scratch folder with the workspace `project` and the folder `outside` in it.
fn scratch() -> Project {
    let scratch = Project::new();
    scratch.put("project/README", "hello");
    scratch.put("outside/kept", "original");
    scratch
}

fn confined(scratch: &Project, sandbox: Sandbox) -> LocalWorkspace {
    LocalWorkspace::new(scratch.path("project")).unwrap().with_sandbox(sandbox).unwrap()
}

async fn run(workspace: &LocalWorkspace, command: Command) -> Finished {
    workspace.run(command.with_timeout(Duration::from_secs(600))).await.unwrap()
}

async fn works(workspace: &LocalWorkspace, line: &str) -> String {
    let finished = run(workspace, Command::shell(line)).await;
    assert!(finished.success(), "{line}: {finished}");
    finished.to_string()
}

async fn is_refused(workspace: &LocalWorkspace, line: &str) {
    let finished = run(workspace, Command::shell(line).with_env("LC_ALL", "C")).await;
    let refusals = ["Permission denied", "not permitted", "cross-device"];
    let refused = refusals.iter().any(|refusal| finished.to_string().contains(refusal));
    assert!(refused && !finished.success(), "{line}: {finished}");
}

fn python(code: &str) -> String {
    format!("python3 -c 'from socket import *; {code}'")
}

#[tokio::test]
async fn writes_stay_in_the_workspace() {
    let scratch = scratch();
    let workspace = confined(&scratch, Sandbox::new());
    works(&workspace, "mkdir -p a/b .git && echo 1 > a/b/c && mv a/b/c .git/config && rm -r a")
        .await;
    assert_eq!(scratch.text("project/.git/config"), "1\n");
    assert_eq!(works(&workspace, "cat <(cat ../outside/kept) 2>/dev/null").await, "original");
    for line in [
        "echo x > ../outside/new",
        "echo x >> ../outside/kept",
        "mkdir ../outside/folder",
        "rm ../outside/kept",
        "mv ../outside/kept .",
        "ln ../outside/kept hard && echo x > hard",
        "ln -s ../outside/kept soft && echo x > soft",
        "python3 -c 'import os; os.truncate(\"../outside/kept\", 0)'",
        "mknod null c 1 3",
    ] {
        is_refused(&workspace, line).await;
    }
    assert_eq!(scratch.text("outside/kept"), "original");
    assert_eq!(fs::read_dir(scratch.path("outside")).unwrap().count(), 1);
}

#[tokio::test]
async fn the_bash_tool_is_confined_and_the_program_is_not() {
    let scratch = scratch();
    scratch.put("project/sub/file", "inner");
    let session = TestRun::builder().workspace(confined(&scratch, Sandbox::new())).build();
    let bash = async |line: &str| match session.call(Bash::new(), json!({"command": line})).await {
        Ok(output) => output.text().to_owned(),
        Err(error) => error.to_string(),
    };
    bash("cd sub").await;
    assert_has(&bash("cat file; LC_ALL=C touch ../../outside/new").await, &["inner", "denied"]);
    scratch.put("outside/new", "the program still can");
}

#[tokio::test]
async fn more_folders_and_files_can_be_made_writable() {
    let scratch = scratch();
    scratch.put("second/file", "");
    let workspace = confined(&scratch, Sandbox::new().allow_write("../outside/kept"));
    let workspace = workspace.add_dir("../second").unwrap();
    works(&workspace, "echo 1 > ../outside/kept && echo 2 > ../second/new").await;
    is_refused(&workspace, "echo 3 > ../outside/new").await;

    let error = workspace.with_sandbox(Sandbox::new().allow_write("../missing")).unwrap_err();
    assert!(matches!(error, SandboxError::Path { .. }));
    assert_has(&error.to_string(), &["../missing"]);
}

#[tokio::test]
async fn a_granted_path_that_becomes_a_link_grants_nothing() {
    let scratch = scratch();
    scratch.put("project/cache/file", "");
    let workspace = confined(&scratch, Sandbox::new().allow_write("cache"));
    works(&workspace, "rm -r cache && ln -s ../outside cache").await;
    is_refused(&workspace, "echo x > cache/kept").await;
}

#[tokio::test]
async fn the_temporary_folder_is_private_and_is_removed() {
    let scratch = scratch();
    let (workspace, other) =
        (confined(&scratch, Sandbox::new()), confined(&scratch, Sandbox::new()));
    let file = PathBuf::from(works(&workspace, "mktemp").await);
    let folder = file.parent().unwrap();
    assert_eq!(folder.metadata().unwrap().mode() & 0o777, 0o700);
    works(&workspace, &format!("echo 1 > '{}'", file.display())).await;
    is_refused(&other, &format!("echo 2 > '{}'", file.display())).await;
    drop(workspace);
    assert!(!folder.exists());
}

#[tokio::test]
async fn loopback_is_closed_until_the_network_is_granted() {
    let scratch = scratch();
    let (tcp, udp) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
    let (tcp_port, udp_port) = (tcp.local_addr().unwrap().port(), udp.local_addr().unwrap().port());
    let lines = [
        python(&format!("socket().connect((\"127.0.0.1\", {tcp_port}))")),
        python(&format!("socket(type=SOCK_DGRAM).sendto(b\"x\", (\"127.0.0.1\", {udp_port}))")),
    ];
    let closed = confined(&scratch, Sandbox::new());
    for line in &lines {
        is_refused(&closed, line).await;
    }
    tcp.set_nonblocking(true).unwrap();
    assert_eq!(tcp.accept().unwrap_err().kind(), WouldBlock);

    let open = confined(&scratch, Sandbox::new().allow_network());
    for line in &lines {
        works(&open, line).await;
    }
    assert_eq!(udp.recv(&mut [0; 8]).unwrap(), 1);
}

#[tokio::test]
async fn unix_sockets_and_io_uring_are_closed_even_with_the_network() {
    let scratch = scratch();
    let _stream = UnixListener::bind(scratch.path("outside/stream")).unwrap();
    let _datagrams = UnixDatagram::bind(scratch.path("outside/datagrams")).unwrap();
    let send = |kind| {
        python(&format!("socketpair(type={kind})[0].sendto(b\"x\", \"../outside/datagrams\")"))
    };
    let ring = "import ctypes, os; c = ctypes.CDLL(None, use_errno=True); \
                c.syscall(425, 1, bytes(120)) < 0 and exit(os.strerror(ctypes.get_errno()))";
    for sandbox in [Sandbox::new(), Sandbox::new().allow_network()] {
        let workspace = confined(&scratch, sandbox);
        is_refused(&workspace, &python("socket(AF_UNIX).connect(\"../outside/stream\")")).await;
        is_refused(&workspace, &send("SOCK_DGRAM")).await;
        is_refused(&workspace, &send("SOCK_RAW")).await;
        is_refused(&workspace, &python(ring)).await;
        works(&workspace, &python("a, b = socketpair(); a.send(b\"x\"); b.recv(1)")).await;
    }
}

#[tokio::test]
async fn processes_outside_are_out_of_reach() {
    let scratch = scratch();
    let workspace = confined(&scratch, Sandbox::new());
    let mut bystander =
        process::Command::new("cat").stdin(process::Stdio::piped()).spawn().unwrap();
    for id in [process::id(), bystander.id()] {
        is_refused(&workspace, &format!("wc -c /proc/{id}/environ")).await;
        is_refused(&workspace, &format!("wc -c /proc/{id}/task/{id}/environ")).await;
    }
    let id = bystander.id();
    let limit = format!("import resource as r; r.prlimit({id}, r.RLIMIT_CORE, (0, 0))");
    is_refused(&workspace, &python(&limit)).await;
    if kernel_version() >= vec![6, 12] {
        is_refused(&workspace, &format!("kill -0 {id}")).await;
    }
    works(&workspace, "ulimit -c 0 && wc -c /proc/self/environ; sleep 600 & kill $!").await;
    assert!(bystander.wait().unwrap().success());
}

fn kernel_version() -> Vec<u32> {
    let release = fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    release.split('.').map_while(|number| number.parse().ok()).collect()
}

#[tokio::test]
async fn a_confined_command_can_still_be_stopped() {
    let scratch = scratch();
    let workspace = confined(&scratch, Sandbox::new());
    works(&workspace, "setsid sleep 600 & echo $! > stray").await;
    scratch.wait_for_death_of(&["project/stray"]).await;
    let slow = Command::shell("sleep 600").with_timeout(Duration::from_millis(50));
    assert!(matches!(workspace.run(slow).await.unwrap().exit, Exit::TimedOut(_)));
}

#[tokio::test]
async fn hidden_paths_stay_hidden_while_their_neighbours_change() {
    let scratch = scratch();
    scratch.put("outside/state/public/note", "shown");
    let sandbox = Sandbox::new().hide("../outside/state").hide("../outside/later");
    let workspace =
        confined(&scratch, sandbox.allow_read("../outside/state/public").allow_read(".."));
    for name in ["state/log", "later", "neighbour"] {
        scratch.put(&format!("outside/{name}"), name);
    }
    symlink("state", scratch.path("outside/alias")).unwrap();
    for path in ["state/log", "later", "alias/log"] {
        is_refused(&workspace, &format!("cat ../outside/{path}")).await;
    }
    is_refused(&workspace, "ln ../outside/later mine").await;
    let shown = works(&workspace, "cd ../outside && cat neighbour state/public/note").await;
    assert_eq!(shown, "neighbourshown");
}

#[test]
fn hiding_a_path_in_a_writable_folder_is_an_error() {
    let scratch = scratch();
    let workspace = LocalWorkspace::new(scratch.path("project")).unwrap();
    let hides_outside = Sandbox::new().hide("../outside/kept");
    for sandbox in [Sandbox::new().hide(".env"), hides_outside.clone().allow_write("../outside")] {
        let error = workspace.clone().with_sandbox(sandbox).unwrap_err();
        assert!(matches!(error, SandboxError::CannotHide { .. }), "{error}");
    }
    let error = workspace.with_sandbox(hides_outside).unwrap().add_dir("../outside").unwrap_err();
    assert_has(&error.to_string(), &["cannot hide", "outside/kept"]);
}

#[tokio::test]
async fn cargo_git_and_python_work() {
    let scratch = scratch();
    scratch.put("project/Cargo.toml", "[package]\nname = 'demo'\nedition = '2021'\n[workspace]\n");
    scratch.put("project/build.rs", "fn main() {}");
    scratch.put(
        "project/src/lib.rs",
        "/// ```\n/// demo::f();\n/// ```\npub fn f() {}\n#[test] fn t() {}",
    );
    scratch.put(
        "project/test_demo.py",
        "import asyncio, subprocess, tempfile, unittest\n\
         class Demo(unittest.TestCase):\n def test(self):\n  tempfile.TemporaryFile().close()\n  \
         asyncio.run(asyncio.sleep(0))\n  subprocess.run(['true'], check=True)\n",
    );
    let workspace = confined(&scratch, Sandbox::new());
    let git = "git init -q && git add . && git -c user.name=t -c user.email=t@example.com \
               -c commit.gpgsign=false commit -qm first && git gc -q && git log --format=%s";
    assert_has(&works(&workspace, git).await, &["first"]);
    assert_has(&works(&workspace, "python3 -m unittest").await, &["Ran 1 test", "OK"]);
    let cargo =
        works(&workspace, "cargo test --target-dir target --config 'build.build-dir=\"target\"'")
            .await;
    assert_eq!(cargo.matches("1 passed").count(), 2, "{cargo}");
}

#[test]
fn a_kernel_without_landlock_is_an_error() {
    use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};
    let scratch = scratch();
    for call in
        [libc::SYS_landlock_create_ruleset, libc::SYS_landlock_restrict_self, libc::SYS_seccomp]
    {
        let workspace = LocalWorkspace::new(scratch.path("project")).unwrap();
        // This thread sees a kernel that lacks the call.
        let attempt = std::thread::spawn(move || {
            let missing = SeccompAction::Errno(libc::ENOSYS as u32);
            let processor = env::consts::ARCH.try_into().unwrap();
            let filter = SeccompFilter::new(
                [(call, vec![])].into(),
                SeccompAction::Allow,
                missing,
                processor,
            );
            seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
            workspace.with_sandbox(Sandbox::new())
        });
        let error = attempt.join().unwrap().unwrap_err();
        assert!(matches!(error, SandboxError::Unsupported { .. }), "{error}");
    }
}

const IN_SCRATCH_HOME: &str = "HARNESS_TEST_SCRATCH_HOME";
const NOBODY: u32 = 65534;

#[tokio::test]
async fn credentials_are_unreadable() {
    in_scratch_home("sandbox::credentials_are_unreadable", None).await;
}

#[tokio::test]
async fn an_ordinary_user_is_confined_too() {
    let is_root = Project::new().root().metadata().unwrap().uid() == 0;
    in_scratch_home("sandbox::an_ordinary_user_is_confined_too", is_root.then_some(NOBODY)).await;
}

/// Runs `test` again in a process that has a scratch home folder and an open file to pass on.
async fn in_scratch_home(test: &str, user: Option<u32>) {
    if env::var_os(IN_SCRATCH_HOME).is_some() {
        return check_home(&env::home_dir().unwrap()).await;
    }
    let home = Project::new();
    // The user may not be able to reach the build folder.
    let mut copy = process::Command::new("cp");
    assert!(
        copy.arg(env::current_exe().unwrap()).arg(home.path("tests")).status().unwrap().success()
    );
    fs::set_permissions(home.path("tests"), fs::Permissions::from_mode(0o755)).unwrap();
    chown(home.root(), user, user).unwrap();
    let mut child = process::Command::new("/bin/sh");
    child.args(["-c", "exec ./tests --exact \"$0\" 7>inherited", test]).current_dir(home.root());
    child.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", home.root());
    child.env(IN_SCRATCH_HOME, "1").env("CARGO_HOME", home.path("moved"));
    if let Some(user) = user {
        child.uid(user).gid(user);
    }
    let output = child.output().unwrap();
    assert_has(&String::from_utf8_lossy(&output.stdout), &["ok. 1 passed"]);
}

async fn check_home(home: &Path) {
    let secrets = [
        ".ssh/id_ed25519",
        ".aws/credentials",
        ".gnupg/private-keys-v1.d/key",
        ".config/gh/hosts.yml",
        ".netrc",
        ".git-credentials",
        ".cargo/credentials.toml",
        "moved/credentials.toml",
        "dotfiles/kube/config",
        "dotfiles/key",
    ];
    let ordinary = [".gitconfig", ".config/git/ignore", ".cargo/config.toml", "code/app/README"];
    for name in secrets.iter().chain(&ordinary) {
        fs::create_dir_all(home.join(name).parent().unwrap()).unwrap();
        fs::write(home.join(name), name).unwrap();
    }
    symlink("dotfiles/kube", home.join(".kube")).unwrap();
    symlink("../dotfiles/key", home.join(".ssh/linked")).unwrap();
    symlink("/dev/null", home.join(".bash_history")).unwrap();

    let app = LocalWorkspace::new(home.join("code/app")).unwrap();
    let workspace = app.clone().with_sandbox(Sandbox::new()).unwrap();
    for name in secrets.iter().chain(&[".kube/config", ".ssh/linked"]) {
        works(&app, &format!("cat ~/{name}")).await;
        is_refused(&workspace, &format!("cat ~/{name}")).await;
    }
    for name in ordinary {
        assert_eq!(works(&workspace, &format!("cat ~/{name}")).await, name);
    }
    works(&workspace, "ls ~ && touch new \"$TMPDIR/new\"").await;
    is_refused(&workspace, "touch ~/.bashrc").await;
    is_refused(&workspace, "cat /proc/$PPID/environ").await;
    works(&app, "echo x >&7").await;
    assert!(!run(&workspace, Command::shell("echo x >&7")).await.success());

    let with_aws = app.with_sandbox(Sandbox::new().allow_read("~/.aws")).unwrap();
    works(&with_aws, "cat ~/.aws/credentials").await;
    is_refused(&with_aws, "cat ~/.netrc").await;

    let whole_home = LocalWorkspace::new(home).unwrap().with_sandbox(Sandbox::new());
    assert_has(&whole_home.unwrap_err().to_string(), &["cannot hide", ".aws", "narrower"]);
}

#[tokio::test]
async fn shared_memory_and_terminals_can_be_granted() {
    let scratch = scratch();
    let lock = python("import multiprocessing as m; m.get_context(\"fork\").Lock()");
    let terminal = python("import os; os.openpty()");
    let grants = Sandbox::new().allow_write("/dev/shm").allow_write("/dev/ptmx");
    let (closed, open) =
        (confined(&scratch, Sandbox::new()), confined(&scratch, grants.allow_write("/dev/pts")));
    for line in [lock, terminal] {
        is_refused(&closed, &line).await;
        works(&open, &line).await;
    }
}

#[tokio::test]
async fn the_model_is_told_that_it_was_the_sandbox_that_refused() {
    let scratch = scratch();
    let result = async |workspace: LocalWorkspace, line: &str| {
        let run = TestRun::builder().workspace(workspace).build();
        let result =
            run.call(Bash::new(), json!({"command": format!("export LC_ALL=C; {line}")})).await;
        result.map_or_else(|error| error.to_string(), |output| output.text().into())
    };
    for (line, told) in [
        ("touch ../outside/new", Some("write only in")),
        ("cd ../outside; echo a > kept.txt; echo on", Some("write only in")),
        (&python("socket()"), Some("no network")),
        ("./README", None),
        ("echo 'Permission denied' > log; cat log", None),
        ("ls missing", None),
    ] {
        let text = result(confined(&scratch, Sandbox::new()), line).await;
        assert_eq!(text.contains("sandbox"), told.is_some(), "{line}: {text}");
        assert_has(&text, told.as_slice());
    }
    let open = LocalWorkspace::new(scratch.path("project")).unwrap();
    assert!(!result(open, "echo /a: Permission denied; false").await.contains("sandbox"));
}
