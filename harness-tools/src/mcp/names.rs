//! Names that every provider accepts, for servers, tools and prompts that may be called anything.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_64;

const MAX_NAME: usize = 64;
/// Leaves a tool's name room for a hash.
const MAX_SERVER: usize = 47;
const HASH: usize = "_01234567".len();

/// `mcp__server__` for each of these distinct names.
pub(super) fn prefixes<'a>(servers: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    // With `__` in a server's name, a rule for `mcp__a` would also cover the server `a__b`.
    let tidy = |name: &str| {
        let name = plain(name);
        name.split('_').filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_")
    };
    let labels = distinct(&Vec::from_iter(servers), MAX_SERVER, tidy);
    labels.into_iter().map(|label| format!("mcp__{label}__")).collect()
}

/// The full name of each of a server's tools, or of its prompts.
pub(super) fn with_prefix(prefix: &str, names: &[&str]) -> Vec<String> {
    let names = distinct(names, MAX_NAME - prefix.len(), plain);
    names.into_iter().map(|name| format!("{prefix}{name}")).collect()
}

fn plain(name: &str) -> String {
    name.replace(|char: char| !char.is_ascii_alphanumeric() && char != '-', "_")
}

/// A valid name stays as it is. Another is tidied, and ends in a hash of the original if it is then
/// too long or the same as another. So the order of the names makes no difference.
fn distinct(names: &[&str], room: usize, tidy: impl Fn(&str) -> String) -> Vec<String> {
    let tidied: Vec<_> = names.iter().map(|name| tidy(name)).collect();
    let mut taken = HashSet::new();
    let shared: HashSet<_> = tidied.iter().filter(|&name| !taken.insert(name.clone())).collect();
    let mut kept = HashSet::new();
    let choose = |(&name, tidied): (&&str, &String)| {
        let is_clear = tidied == name || !shared.contains(tidied);
        if is_clear && (1..=room).contains(&tidied.len()) && kept.insert(tidied.clone()) {
            return tidied.clone();
        }
        let stem = tidied[..tidied.len().min(room - HASH)].trim_end_matches('_');
        let mut hash = xxh3_64(name.as_bytes()) as u32;
        loop {
            let hashed = format!("{stem}_{hash:08x}").trim_start_matches('_').to_owned();
            if taken.insert(hashed.clone()) {
                return hashed;
            }
            hash = hash.wrapping_add(1);
        }
    };
    names.iter().zip(&tidied).map(choose).collect()
}
