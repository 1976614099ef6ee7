//! The environment variables.

use std::net::SocketAddr;
use std::path::PathBuf;

const SHORTEST_TOKEN: usize = 16;

/// Not `Debug`, as it holds tokens and a password.
pub struct Settings {
    /// Names and bearer tokens.
    pub tenants: Vec<(String, String)>,
    pub tenant_budget: u64,
    pub listen: SocketAddr,
    pub postgres_url: Option<String>,
    pub folder: PathBuf,
    pub model: Option<String>,
    pub base_url: Option<String>,
}

impl Settings {
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let get = |name| variable(name).map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        let or = |name, default: &str| get(name).unwrap_or_else(|| default.into());
        Ok(Self {
            tenants: tenants(&or("HARNESS_TENANTS", ""))?,
            tenant_budget: or("HARNESS_TENANT_BUDGET", "10000000")
                .parse()
                .map_err(|_| "HARNESS_TENANT_BUDGET must be a number of tokens, such as 500000")?,
            listen: or("HARNESS_LISTEN", "127.0.0.1:8080").parse().map_err(
                |_| "HARNESS_LISTEN must be an address and a port, such as 127.0.0.1:8080",
            )?,
            postgres_url: get("HARNESS_POSTGRES_URL"),
            folder: or("HARNESS_SESSIONS", "service-sessions").into(),
            model: get("HARNESS_MODEL"),
            base_url: get("HARNESS_BASE_URL"),
        })
    }
}

/// Errors give an entry's number, never its text, which may be a token.
fn tenants(list: &str) -> Result<Vec<(String, String)>, String> {
    let mut tenants: Vec<(String, String)> = Vec::new();
    for (number, entry) in (1..).zip(list.split(',')).filter(|(_, entry)| !entry.trim().is_empty())
    {
        let (name, token) = entry.split_once('=').unwrap_or_default();
        let (name, token) = (name.trim(), token.trim());
        let is_token =
            token.len() >= SHORTEST_TOKEN && token.bytes().all(|it| it.is_ascii_graphic());
        if name.is_empty() || !is_token {
            return Err(format!(
                "entry {number} of HARNESS_TENANTS must be NAME=TOKEN, with a token of {SHORTEST_TOKEN} or more ASCII characters and no spaces"
            ));
        }
        if tenants.iter().any(|known| known.0 == name || known.1 == token) {
            return Err(format!("entry {number} of HARNESS_TENANTS repeats a name or a token"));
        }
        tenants.push((name.into(), token.into()));
    }
    if tenants.is_empty() {
        return Err("set HARNESS_TENANTS to NAME=TOKEN, or to several with commas between; `openssl rand -hex 16` makes a token".into());
    }
    Ok(tenants)
}
