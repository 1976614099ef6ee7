//! Counts, what voids a pass, holdouts and the way out.

mod counts;
mod runs;
mod voids;

use std::sync::{Arc, Mutex};

use crate::support::*;

/// A suite whose counts are those that `act` last said, such as "3 1 0", or else `start`.
fn suite(rig: &Rig, start: &'static str) -> Check {
    let ran = rig.ran.clone();
    Check::counting(async move |_| {
        let said = ran.lines().into_iter().rfind(|line| line.starts_with(char::is_numeric));
        ran.push("check");
        let said = said.unwrap_or(start.into());
        let figures: Vec<u64> = said.split(' ').map(|it| it.parse().unwrap()).collect();
        Ok(TestCounts::new(figures[0], figures[1], figures[2]))
    })
}

fn first(outcome: &Outcome) -> &CheckResult {
    &outcome.evidence().unwrap().checks[0]
}

/// A workspace in which any command prints the next of these outputs, with its exit code.
struct Replayed(Arc<Mutex<Vec<(i32, String)>>>);

mod replayed {
    use std::io;
    use std::ops::Range;
    use std::path::{Path, PathBuf};

    use harness_core::workspace::*;

    use super::*;

    #[async_trait]
    impl Workspace for Replayed {
        fn root(&self) -> &Path {
            "/".as_ref()
        }
        async fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
            Ok(path.into())
        }
        async fn metadata(&self, _: &Path) -> io::Result<Metadata> {
            Err(io::ErrorKind::Unsupported.into())
        }
        async fn read(&self, _: &Path, _: Range<u64>) -> io::Result<Vec<u8>> {
            Err(io::ErrorKind::Unsupported.into())
        }
        async fn write(&self, _: &Path, _: Vec<u8>) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }
        async fn walk(&self, _: Walk, _: Arc<dyn Visitor>) -> io::Result<()> {
            Err(io::ErrorKind::Unsupported.into())
        }
        async fn spawn(&self, _: Command) -> io::Result<Box<dyn Process>> {
            Err(io::ErrorKind::Unsupported.into())
        }
        async fn run(&self, _: Command) -> io::Result<Finished> {
            let mut left = self.0.lock().unwrap();
            let (code, text) = if left.len() > 1 { left.remove(0) } else { left[0].clone() };
            let mut stdout = Captured::new(1 << 20);
            stdout.push(text.as_bytes());
            Ok(Finished::new(Exit::Code(code), Output::new(stdout, Captured::default())))
        }
    }
}

fn replayed<const N: usize>(outputs: [(i32, &str); N]) -> Replayed {
    Replayed(Arc::new(Mutex::new(outputs.map(|(code, text)| (code, text.into())).into())))
}

/// One of cargo's test binaries.
fn binary(name: &str, passed: usize, failed: usize, ignored: usize) -> String {
    let heading = match name {
        "" => String::new(),
        _ => format!("     Running tests/{name}.rs (target/debug/deps/{name}-0fd20f3f2b77ab58)\n"),
    };
    let lines = match name {
        "" => ".".repeat(passed) + &"i".repeat(ignored),
        _ => "test a ... ok\n".repeat(passed) + &"test s ... ignored\n".repeat(ignored),
    };
    let (all, verdict) = (passed + failed + ignored, if failed > 0 { "FAILED" } else { "ok" });
    format!(
        "{heading}\nrunning {all} tests\n{lines}\ntest result: {verdict}. {passed} passed; {failed} failed; {ignored} ignored; 0 measured; 0 filtered out; finished in 0.01s\n\n"
    )
}

/// What node's runner prints in TAP.
fn node(results: &str, passed: u64, failed: u64) -> String {
    let tests = passed + failed;
    format!(
        "TAP version 13\n{results}\n1..{tests}\n# tests {tests}\n# suites 0\n# pass {passed}\n# fail {failed}\n# cancelled 0\n# skipped 0\n# todo 0\n# duration_ms 66.9\n"
    )
}
