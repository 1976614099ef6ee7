//! How long it takes to judge a command against 200 rules, beside the time to start `sh -c true`.

use std::hint::black_box;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use harness_core::permission::Decision;
use harness_core::testing::TestRun;
use harness_core::{BoxError, Effects, Mode, PermissionPolicy};
use harness_hooks::Rules;
use harness_tools::LocalWorkspace;

const ROUNDS: usize = 50;
const JUDGEMENTS_IN_A_ROUND: usize = 40;

/// The target is for the median of these.
const COMMANDS: [&str; 7] = [
    "cargo test --workspace",
    "git status --short",
    "git add -A && git commit -m 'Fix the parser'",
    "npm run build 2>&1 | tail -20",
    "python -m pytest tests/test_api.py -x -q",
    "grep -n main src/main.rs | head -5",
    "cd src && ls -la",
];

/// 120 allow rules, with those that match last, then 20 ask and 60 deny rules.
fn rules() -> Result<Rules, BoxError> {
    let mut rules = Rules::new(Mode::Default);
    for n in 0..116 {
        rules = rules.allow(&format!("Bash(tool{n} run *)"))?;
    }
    for program in ["cargo test", "git", "npm run", "python -m pytest"] {
        rules = rules.allow(&format!("Bash({program} *)"))?;
    }
    for n in 0..20 {
        rules = rules
            .ask(&format!("Bash(git task{n}:*)"))?
            .deny(&format!("Bash(cargo task{n} *)"))?
            .deny(&format!("Bash(* --danger{n} *)"))?
            .deny(&format!("Read(**/secret{n}.*)"))?;
    }
    Ok(rules)
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode, BoxError> {
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("src"))?;
    std::fs::write(folder.path().join("src/main.rs"), "fn main() {}\n")?;
    let workspace = LocalWorkspace::new(folder.path())?;
    let (rules, run) = (rules()?, TestRun::builder().workspace(workspace).build());

    let (mut starts, mut judgements) = (Vec::new(), Vec::new());
    for line in COMMANDS {
        let effects = Effects::none().runs(line, "");
        let call =
            run.permission_request("Bash", serde_json::json!({"command": line}), effects).await;
        let mut times = Vec::new();
        // In turns, so that both meet the same load.
        for _ in 0..ROUNDS {
            let started = Instant::now();
            Command::new("sh").args(["-c", "true"]).status()?;
            starts.push(started.elapsed());
            for _ in 0..JUDGEMENTS_IN_A_ROUND {
                let started = Instant::now();
                let decision = rules.decide(black_box(&call)).await;
                times.push(started.elapsed());
                assert_eq!(decision, Decision::Allow, "{line}");
            }
        }
        let time = median(times);
        println!("{time:>10.1?}  {line}");
        judgements.push(time);
    }

    let file = run.context().workspace()?.root().join("src/parser/tokens.rs");
    let started = Instant::now();
    for _ in 0..100_000 {
        assert!(rules.may_read(black_box(&run.path_request(&file))));
    }
    println!("{:>10.1?}  may_read, for one file", started.elapsed() / 100_000);

    // Load slows the start of a process far more than a judgement, so the fastest start counts.
    let (typical, start) = (median(judgements), starts.into_iter().min().unwrap_or_default());
    let ratio = start.div_duration_f64(typical);
    println!("the median command takes {typical:.1?}: 1/{ratio:.0} of `sh -c true` at {start:.0?}");
    Ok(if ratio > 20.0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
