//! Standard input beside a prompt.

use std::fs::File;
use std::io::{Read, Seek, Write};
use std::process::Stdio;

use crate::support::{CommandOutput, World, bash, say, wait_until};

/// Also gives what it left unread.
fn run_on(world: &World, args: &[&str], input: &[u8]) -> (CommandOutput, Vec<u8>) {
    world.put("input", input);
    let mut file = File::open(world.path("input")).unwrap();
    let ran = world.command(args).stdin(file.try_clone().unwrap()).output().unwrap();
    let (at, mut rest) = (file.stream_position().unwrap(), Vec::new());
    file.read_to_end(&mut rest).unwrap();
    assert_eq!(at as usize + rest.len(), input.len());
    (ran.into(), rest)
}

#[test]
fn the_flag_attaches_it() {
    let world = World::new(vec![say("Fine."); 3]);
    let sent = |args: &[&str], input: &str| {
        let ran = run_on(&world, args, input.as_bytes()).0;
        (world.last_sent().pop().unwrap(), ran.stderr)
    };
    let attached = "Review\n\n<stdin>\n-a\n+b\n</stdin>".to_owned();
    assert_eq!(sent(&["-p", "Review", "--stdin"], "\u{feff}-a\n+b\n"), (attached, "".into()));
    assert_eq!(sent(&["--stdin", "-p"], "Only this"), ("Only this".into(), "".into()));
    let (prompt, warning) = sent(&["-p", "Review", "--stdin"], "");
    assert!(prompt == "Review" && warning.contains("is empty"), "{warning}");
    run_on(&world, &["-p", "Review", "--stdin"], b"\xff\x00").0.refused(2, &["not UTF-8"]);
    world.run(&["--stdin"]).refused(2, &["--print"]);
}

#[test]
fn without_the_flag_it_is_left_to_the_script_and_one_warning_names_the_flag() {
    let world = World::new([bash("cat"), say("Fine."), say("Fine.")]);
    let (ran, rest) = run_on(&world, &["-p", "Go"], b"the next line\n");
    assert_eq!((ran.status, &rest[..]), (0, &b"the next line\n"[..]));
    assert_eq!(ran.stderr.matches("--stdin").count(), 1, "{}", ran.stderr);
    assert_eq!(world.run(&["-p", "Go"]).stderr, "");
}

#[test]
fn an_open_pipe_is_not_waited_for_and_a_slow_writer_is_noticed() {
    for (input, warnings) in [("", 0), ("late", 1)] {
        let waiting = "touch started; until [ -e go ]; do sleep 0.05; done";
        let world = World::new([bash(waiting), say("Fine.")]);
        let mut command = world.command(&["-p", "Go", "--permission-mode", "bypassPermissions"]);
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        wait_until("the call starts", || world.read("started").is_some());
        pipe.write_all(input.as_bytes()).unwrap();
        world.put("go", "");
        let ran = CommandOutput::from(child.wait_with_output().unwrap());
        assert_eq!((ran.status, ran.stderr.matches("--stdin").count()), (0, warnings));
    }
}
