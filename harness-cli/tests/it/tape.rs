//! `--record` and `--replay`.

use crate::support::*;

#[test]
fn a_recorded_run_replays_elsewhere_with_no_model() {
    let world = World::new([bash("echo took $$ ms; echo made > out.txt"), say("Made it.")]);
    let tape = world.path("../tape.json");
    let tape = tape.to_str().unwrap();
    let recorded = world.unchecked(&["-p", "Make it", "--record", tape, "--price", "10,50,1,12.5"]);

    let replay = |more: &[&str]| {
        let elsewhere = World::new([]);
        let mut command = elsewhere.command(&["-p", "Make it", "--replay", tape, "--no-undo"]);
        command
            .args(["--permission-mode", "bypassPermissions", "--output-format", "json"])
            .args(more);
        let ran = CommandOutput::from(command.env_remove("HARNESS_MODEL").output().unwrap());
        assert_eq!(elsewhere.read("out.txt").as_deref(), Some("made\n"));
        assert!(elsewhere.requests().is_empty());
        (ran.status, ran.json())
    };
    let (status, result) = replay(&[]);
    let error = result["errors"][0].as_str().unwrap();
    assert!(status == 1 && error.contains("result of Bash") && error.contains("`took "), "{error}");

    let (status, replayed) = replay(&["--mask", r"took \d+ ms"]);
    assert_eq!(status, 0, "{replayed}");
    for field in ["result", "num_turns", "usage", "total_cost_usd"] {
        assert_eq!(replayed[field], recorded[field], "{field}");
    }
}

#[test]
fn bad_tapes_and_flags_are_refused_before_anything_runs() {
    let world = World::new([]);
    world.put("cut.json", "{\n  \"harness_tape\": 1,\n  \"model\": {");
    world.put("calc.py", "x = 1\n");
    let run = |flags: &[&str]| world.run(&[&["-p", "Go"], flags].concat());
    run(&["--replay", "cut.json"]).refused(2, &["cut.json", "cut short"]);
    run(&["--replay", "calc.py"]).refused(2, &["calc.py", "not a tape"]);
    run(&["--replay", "none.json"]).refused(2, &["none.json"]);
    run(&["--record", "calc.py"]).refused(2, &["calc.py", "not a tape"]);
    run(&["--record", "a.json", "--mask", "["]).refused(2, &["regular expression"]);
    run(&["--record", "a.json", "--replay", "cut.json"]).refused(2, &["--record", "--replay"]);
    run(&["--mask", "x"]).refused(2, &["--record"]);
    assert_eq!(world.read("calc.py").as_deref(), Some("x = 1\n"));
    assert!(world.requests().is_empty() && world.read("a.json").is_none());
}

#[test]
fn a_tape_outlives_a_refused_request_and_a_resume_and_a_short_replay_warns() {
    let world = World::new([say("One."), say("Two.")]);
    let record = ["-p", "Go", "--record", "../tape.json"];
    world.result(&[&record[..], &["--verify", "false", "--max-turns", "2"]].concat());
    let tape = world.read("../tape.json");
    assert_eq!(world.result(&record)["subtype"], "error_during_execution");
    world.run(&[&record[..], &["--continue"]].concat()).refused(2, &["another file"]);
    assert_eq!(world.read("../tape.json"), tape);

    let replay = ["-p", "Go", "--replay", "../tape.json"];
    assert!(world.run(&replay).stderr.contains("1 of the tape's requests were not made"));
    let longer = world.run(&[&replay[..], &["--append-system-prompt", "Be kind."]].concat());
    assert!(longer.stderr.contains("`Be kind.`"), "{}", longer.stderr);
}
