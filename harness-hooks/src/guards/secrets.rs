//! Keeps calls away from files that hold secrets.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use harness_core::workspace::{FileKind, Flow, Walk, WalkEntry};

use super::call::{Access, Call, CommandStep, METADATA_PROGRAMS};
use super::file_kinds::FOREIGN_FOLDERS;
use super::settings::Setting;
use crate::rules::path_pattern::PathPattern;
use crate::shell::Word;
use crate::shell::options::Arguments;
use crate::shell::usage::{Reach, Usage};
use crate::text::list_has;
use crate::wildcard;
use crate::workspace::collect;

const SECRET_FILES: &[&str] = &[
    ".env",
    ".env.*",
    ".envrc",
    "*.env",
    "*.pem",
    "*.key",
    "*.p12",
    "*.pfx",
    "*.jks",
    "*.keystore",
    "*.tfstate",
    "*.tfstate.backup",
    "id_{rsa,dsa,ecdsa,ed25519}",
    "credentials.{json,toml}",
    "secrets.{json,toml,yaml,yml}",
    "service-account*.json",
    ".netrc",
    ".pgpass",
    ".pypirc",
    ".git-credentials",
    ".ssh",
    ".gnupg",
    "mcp-tokens",
    ".aws/credentials",
    ".docker/config.json",
    ".kube/config",
    ".config/gh/hosts.yml",
];

/// Templates, and Python environments that are called `.env`.
const NOT_SECRET: &[&str] = &[
    ".env.{example,sample,template,*.example,*.sample,*.template}",
    "{example,sample,template}.env",
    ".env/{bin,include,lib,lib64}",
];

/// `.env.*` for a rule, which cannot have exceptions: no name that ends in `ple` or `late`.
const ENV_BUT_TEMPLATES: &str = ".env.{*[!e],*[!lt]e,*[!p]le,*[!a]te,*[!l]ate}";

pub(super) fn is_secret(setting: &Setting, root: &Path, path: &Path) -> bool {
    static PATTERNS: LazyLock<[PathPattern; 2]> =
        LazyLock::new(|| [SECRET_FILES, NOT_SECRET].map(PathPattern::built_in));
    let [usual, harmless] = &*PATTERNS;
    setting.covers(root, path, usual.matches(root, path) && !harmless.matches(root, path))
}

pub(super) fn deny_rules(setting: &Setting) -> Vec<String> {
    let patterns =
        SECRET_FILES.iter().copied().chain(setting.include.iter().map(|pattern| &*pattern.text));
    patterns
        .filter(|pattern| !setting.exclude.iter().any(|excluded| excluded.text == *pattern))
        .map(|pattern| {
            format!("Read({})", if pattern == ".env.*" { ENV_BUT_TEMPLATES } else { pattern })
        })
        .collect()
}

pub(super) async fn denial(setting: &Setting, call: &Call<'_>) -> Option<String> {
    let refusal = |verb: &str, path: &Path, advice: &str| {
        let path = call.display_path(path);
        Some(format!("it {verb} {path}, which may hold secrets (guard secretFiles). {advice}"))
    };
    let ask_the_user = "Ask the user for what you need from it";
    for access in &call.accesses {
        let step = access.step.map(|index| &call.steps[index]);
        let named = [&access.path, &access.resolved]
            .into_iter()
            .find(|path| is_secret(setting, call.root, path));
        if let Some(path) = named.filter(|_| !step.is_some_and(leaves_content_alone)) {
            return refusal(if access.writes { "writes" } else { "reads" }, path, ask_the_user);
        }
        if let Some(step) = step
            && let Some(path) = searched_secret(setting, call, step, access).await
        {
            return refusal(
                "searches",
                &path,
                "Leave it out with --exclude, or search less widely",
            );
        }
    }
    for step in &call.steps {
        for word in unexplained_operands(step) {
            for path in call.places(step, &word).await {
                let resolved = call.resolve(&path).await;
                let is_named =
                    [&path, &resolved].iter().any(|path| is_secret(setting, call.root, path));
                if is_named && call.kind(&resolved).await.is_some() {
                    return refusal("uses", &resolved, ask_the_user);
                }
            }
        }
    }
    None
}

/// Taking a secret out of the repository, or asking whether it is in it, is welcome.
fn leaves_content_alone(step: &CommandStep) -> bool {
    step.command.redirects.iter().all(|redirect| redirect.target.text == "/dev/null")
        && step.git().is_some_and(|(subcommand, rest)| {
            let options = Arguments::parse(rest, "");
            match subcommand {
                "rm" => options.has("cached"),
                "restore" => options.has("staged") && !options.has("worktree W"),
                "log" | "status" => !options.has("p u U L v patch verbose word-diff"),
                other => other == "ls-files",
            }
        })
}

/// Words that may name a file, for a program whose use of them is not known. An option's value, as
/// in `ssh -i key` or `--env-file .env`, is how a secret is used without being shown.
fn unexplained_operands(step: &CommandStep) -> Vec<Word> {
    let (program, arguments) = (step.program(), step.command.arguments());
    if program == "curl" {
        let uploaded =
            |word: &Word| Some(Word { text: word.text.split_once('@')?.1.into(), ..word.clone() });
        let options = Arguments::parse(arguments, "T: upload-file=");
        return arguments
            .iter()
            .filter_map(uploaded)
            .chain(options.values("T upload-file").cloned())
            .collect();
    }
    if let Some((subcommand, rest)) = step.git() {
        return if subcommand == "add" { rest.to_vec() } else { Vec::new() };
    }
    let takes_text = "echo printf test [ [[ basename dirname grep egrep fgrep sed awk jq ssh-add";
    let is_wrapper = list_has("sudo doas env xargs", program) || step.command.transparent;
    if is_wrapper
        || list_has(METADATA_PROGRAMS, program)
        || list_has(takes_text, program)
        || !Usage::of(program, arguments).touches.is_empty()
    {
        return Vec::new();
    }
    let is_value = |before: &Word| before.text.starts_with('-') && before.text != "--";
    let pairs = step.command.words.windows(2).filter(|pair| !is_value(&pair[0]));
    pairs.map(|pair| pair[1].clone()).filter(|word| !word.text.starts_with('-')).collect()
}

/// A secret whose lines a recursive search would print.
async fn searched_secret(
    setting: &Setting,
    call: &Call<'_>,
    step: &CommandStep,
    access: &Access,
) -> Option<PathBuf> {
    if access.reach == Reach::Itself || !list_has("grep egrep fgrep rg", step.program()) {
        return None;
    }
    let options =
        Arguments::parse(step.command.arguments(), "e:f:g:t:T: exclude= exclude-dir= glob= type=");
    let globs = || options.values("g glob").map(|glob| &*glob.text);
    let left_out = options.values("exclude exclude-dir").map(|glob| &*glob.text);
    let left_out = left_out.chain(globs().filter_map(|glob| glob.strip_prefix('!')));
    let left_out: Vec<_> = left_out.map(name_pattern).collect();
    let mut only: Vec<_> =
        globs().filter(|glob| !glob.starts_with('!')).map(name_pattern).collect();
    if let Reach::Named(names) = &access.reach {
        only.extend(names.iter().cloned());
    }
    let is_ripgrep = step.program() == "rg";
    let recursive = is_ripgrep || options.has("r R d recursive dereference-recursive directories");
    // ripgrep's types are kinds of source code.
    let harmless = options.has("l c q files files-with-matches count quiet t type");
    if harmless || !recursive || call.kind(&access.resolved).await != Some(FileKind::Directory) {
        return None;
    }
    let filters = is_ripgrep && only.is_empty() && !options.has("u");
    let skips_hidden = filters && !options.has(". hidden");
    let mut walk = Walk::new(&access.resolved);
    walk.skip_ignored = filters && !options.has("no-ignore");
    let (setting, root, start) = (setting.clone(), call.root.to_owned(), access.resolved.clone());
    let inspect = move |entry: &dyn WalkEntry| {
        let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
        let among = |globs: &[String]| globs.iter().any(|glob| wildcard::matches(glob, &name));
        let is_skipped = list_has(FOREIGN_FOLDERS, &name)
            || among(&left_out)
            || (skips_hidden && name.starts_with('.'));
        if is_skipped && entry.path() != start {
            return (Flow::Skip, None);
        }
        let is_searched = entry.kind() == FileKind::File && (only.is_empty() || among(&only));
        match is_searched && is_secret(&setting, &root, entry.path()) {
            true => (Flow::Stop, Some(entry.path().to_owned())),
            false => (Flow::Continue, None),
        }
    };
    collect(call.workspace?, walk, inspect).await?.into_iter().min()
}

/// The part of a search's glob that is about a file's own name.
fn name_pattern(glob: &str) -> String {
    wildcard::from_stars(glob.trim_end_matches('/').rsplit('/').next().unwrap_or(glob))
}
