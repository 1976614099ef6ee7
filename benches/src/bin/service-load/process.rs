//! The service's process, and what Linux says that it has used.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use harness_core::{BoxError, SessionId};
use tempfile::TempDir;

/// The unit of the times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

pub(crate) struct Service {
    pub(crate) url: String,
    child: Child,
    _sessions: TempDir,
}

impl Service {
    pub(crate) fn start(
        model: &str,
        tokens: &[String],
        postgres: Option<&str>,
    ) -> Result<Self, BoxError> {
        let program = env::current_exe()?.with_file_name("examples/service");
        // New names, since a budget in Postgres outlives the round.
        let tenants: Vec<_> =
            tokens.iter().map(|token| format!("{}={token}", SessionId::random())).collect();
        let sessions = tempfile::tempdir()?;
        let child = Command::new(&program)
            .env_clear()
            .envs([("HARNESS_MODEL", "vllm/stand-in"), ("HARNESS_BASE_URL", model)])
            .envs([("HARNESS_LISTEN", "127.0.0.1:0"), ("HARNESS_TENANT_BUDGET", "1000000000000")])
            .envs(postgres.map(|url| ("HARNESS_POSTGRES_URL", url)))
            .env("HARNESS_TENANTS", tenants.join(","))
            .env("HARNESS_SESSIONS", sessions.path())
            .stdout(Stdio::piped())
            .spawn()
            .map_err(|error| format!("{}: {error}; build the example first", program.display()))?;
        let mut service = Self { url: String::new(), child, _sessions: sessions };
        let mut line = String::new();
        BufReader::new(service.child.stdout.as_mut().ok_or("no output")?).read_line(&mut line)?;
        service.url =
            line.trim().strip_prefix("Listening on ").ok_or("the service did not start")?.into();
        Ok(service)
    }

    /// User and system time.
    pub(crate) fn cpu(&self) -> Result<Duration, BoxError> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let ticks = stat.split(' ').skip(13).take(2).map(str::parse::<u32>);
        Ok(TICK * ticks.sum::<Result<u32, _>>()?)
    }

    pub(crate) fn peak_mib(&self) -> Result<u64, BoxError> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let kib = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
        Ok(kib.ok_or("Linux gave no peak")?.parse::<u64>()?.div_ceil(1024))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
