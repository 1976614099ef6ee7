//! How long `harness -p` takes to send its first request, in a project with skills and rules.

use std::fs;
use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::Stdio;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use harness_benches::{blob, read_request};
use harness_core::BoxError;

use crate::programs::{Mock, Running, built};
use crate::table::{Samples, Table, Target, ms};

const ROUNDS: usize = 21;
const EACH: u64 = 50;
const PATIENCE: Duration = Duration::from_secs(30);

/// Makes 50 skills and 50 rules, of which every other one is only for some paths.
fn make_project(root: &Path) -> Result<(), BoxError> {
    fs::create_dir_all(root.join(".claude/rules"))?;
    fs::write(root.join("AGENTS.md"), "Run the tests before you stop.\n")?;
    for n in 0..EACH {
        let skill = root.join(format!(".claude/skills/skill-{n}"));
        fs::create_dir_all(&skill)?;
        let head =
            format!("name: skill-{n}\ndescription: Use it to work on part {n} of the program.");
        fs::write(skill.join("SKILL.md"), format!("---\n{head}\n---\n{}\n", blob(n)))?;
        let paths = format!("---\npaths:\n  - \"src/part{n}/**/*.rs\"\n---\n");
        let head = if n % 2 == 0 { &paths } else { "" };
        let rule = format!("{head}Follow rule-{n}.\n{}\n", &blob(n)[..512]);
        fs::write(root.join(format!(".claude/rules/rule-{n}.md")), rule)?;
    }
    Ok(())
}

/// The time from starting `harness -p` until `arrives` has read what it waits for.
fn time_to(
    scheme: &str,
    folder: &Path,
    arrives: fn(TcpStream) -> Result<(), BoxError>,
) -> Result<f64, BoxError> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let url = format!("{scheme}://{}/v1", listener.local_addr()?);
    let mut command = built("harness")?;
    command.args(["-p", "go", "--trust", "--model", "openai-chat/any", "--base-url", &url]);
    command.current_dir(folder.join("project")).env("HOME", folder.join("home"));
    command.stdout(Stdio::null()).stderr(Stdio::null());

    let (tell, told) = mpsc::channel();
    std::thread::spawn(move || {
        let arrived = listener.accept().map_err(Into::into).and_then(|(peer, _)| arrives(peer));
        tell.send(arrived.map(|()| Instant::now()))
    });
    let started = Instant::now();
    let _harness = Running(command.spawn()?);
    let arrived = told.recv_timeout(PATIENCE).map_err(|_| "harness -p sent no request")??;
    Ok(ms(arrived - started))
}

fn whole_request(mut peer: TcpStream) -> Result<(), BoxError> {
    let mut body = Vec::new();
    read_request(&mut std::io::BufReader::new(&mut peer), &mut body)?;
    let body = String::from_utf8(body)?;
    match ["skill", "rule"].iter().find(|kind| !body.contains(&format!("{kind}-{}", EACH - 1))) {
        Some(kind) => Err(format!("the first request lacks the project's last {kind}").into()),
        None => Ok(()),
    }
}

fn first_byte(mut peer: TcpStream) -> Result<(), BoxError> {
    Ok(peer.read_exact(&mut [0])?)
}

pub(crate) fn compare(table: &mut Table) -> Result<(), BoxError> {
    let (folder, mock) = (tempfile::tempdir()?, Mock::start(0)?);
    make_project(&folder.path().join("project"))?;
    fs::create_dir(folder.path().join("home"))?;
    let [mut floor, mut plain, mut secure] = <[Samples; 3]>::default();
    for _ in 0..ROUNDS {
        floor.push(mock.play("floor-tls", 1, 1)?.wall_ms);
        plain.push(time_to("http", folder.path(), whole_request)?);
        // Only HTTPS reads the system's certificates, as the floor always does.
        secure.push(time_to("https", folder.path(), first_byte)?);
    }
    let (floor, target) = (("the floor's one turn, with TLS", &*floor), Target::AtMost(5.0));
    table.row("`harness -p`, start to first request", "ms", &plain, floor, target);
    table.row("`harness -p`, start to TLS handshake", "ms", &secure, floor, target);
    Ok(())
}
