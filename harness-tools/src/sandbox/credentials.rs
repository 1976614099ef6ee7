//! Where programs usually keep credentials.

use std::path::{self, PathBuf};
use std::{env, fs};

use crate::local::resolve::resolve;

const IN_HOME: &[&str] = &[
    ".aws",
    ".azure",
    ".bash_history",
    ".cache/huggingface/token",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".docker/config.json",
    ".gem/credentials",
    ".git-credentials",
    ".gnupg",
    ".gradle/gradle.properties",
    ".kube",
    ".m2/settings.xml",
    ".mozilla",
    ".my.cnf",
    ".netrc",
    ".npmrc",
    ".oci",
    ".password-store",
    ".pgpass",
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
    ".zsh_history",
];

/// Folders that a variable can move: the variable, the usual place, and the secrets inside.
const MOVABLE: &[(&str, &str, &[&str])] = &[
    ("CARGO_HOME", ".cargo", &["credentials", "credentials.toml"]),
    ("XDG_DATA_HOME", ".local/share", &["keyrings", "kwalletd"]),
    (
        "XDG_CONFIG_HOME",
        ".config",
        &[
            "chromium",
            "containers/auth.json",
            "doctl",
            "gcloud",
            "gh",
            "git/credentials",
            "github-copilot",
            "glab-cli",
            "google-chrome",
            "hub",
            "op",
            "rclone",
            "sops",
        ],
    ),
];

const PATH_VARIABLES: &[&str] = &[
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "AZURE_CONFIG_DIR",
    "CLOUDSDK_CONFIG",
    "DOCKER_CONFIG",
    "GH_CONFIG_DIR",
    "GNUPGHOME",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "KUBECONFIG",
    "NETRC",
    "PGPASSFILE",
];

const SYSTEM: &[&str] = &["/etc/gshadow", "/etc/shadow", "/etc/shadow-", "/run/secrets"];

/// The real places of the usual credentials, whether or not they exist.
pub(super) fn usual() -> Vec<PathBuf> {
    let home = env::home_dir();
    let mut paths: Vec<_> = SYSTEM.iter().map(PathBuf::from).collect();
    paths.extend(home.iter().flat_map(|home| IN_HOME.iter().map(|name| home.join(name))));
    for (variable, usual, names) in MOVABLE {
        let folders =
            paths_in(variable).into_iter().chain(home.iter().map(|home| home.join(usual)));
        paths.extend(folders.flat_map(|folder| names.iter().map(move |name| folder.join(name))));
    }
    paths.extend(PATH_VARIABLES.iter().flat_map(|variable| paths_in(variable)));
    // What this program cannot reach now stays hidden by its name.
    paths.into_iter().map(|path| resolve(&path).unwrap_or(path)).collect()
}

fn paths_in(variable: &str) -> Vec<PathBuf> {
    let list = env::var_os(variable).unwrap_or_default();
    env::split_paths(&list).filter_map(|path| path::absolute(path).ok()).collect()
}

/// Adds the files that links directly inside these folders lead to, which is how dotfile managers
/// lay out `~/.ssh`. Leaves out what was linked to `/dev/null` to switch it off.
pub(super) fn with_link_targets(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut paths: Vec<_> = paths.filter(|path| path != "/dev/null").collect();
    let entries = paths.iter().flat_map(fs::read_dir).flatten().flatten();
    let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
    let targets: Vec<_> =
        links.flat_map(|link| link.path().canonicalize()).filter(|path| path.is_file()).collect();
    paths.extend(targets);
    paths
}
