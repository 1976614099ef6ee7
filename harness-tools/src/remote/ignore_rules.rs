//! The far end's ignore files, applied in the order in which a local walk applies them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::path_of;

/// Prints each of its arguments that exists, and the rules in it, as a part labelled `rules`.
pub(super) const PRINT_RULES: &str = r#"
for it; do
    [ -e "$it" ] || continue
    printf '%s\0' "$it"
    case $it in */.git) it=$it/info/exclude ;; esac
    [ -f "$it" ] && head -c 1048576 "$it"
    printf '%srules\n' "$token"
done"#;
/// Prints the rules of the far end's user in the same way, under an empty path.
pub(super) const PRINT_USERS_RULES: &str = r#"
it=$(git config --global --path core.excludesFile) || it=${XDG_CONFIG_HOME:-$HOME/.config}/git/ignore
[ -f "$it" ] && { printf '\0'; head -c 1048576 "$it"; mark rules; }
"#;
/// Strongest first.
pub(super) const NAMES: [&str; 3] = [".ignore", ".gitignore", ".git"];

pub(super) struct IgnoreRules {
    root: PathBuf,
    /// For each of [`NAMES`], by its folder.
    rules: [HashMap<PathBuf, Gitignore>; 3],
    users: Option<Gitignore>,
}

impl IgnoreRules {
    pub(super) fn new(root: &Path) -> Self {
        Self { root: root.into(), rules: Default::default(), users: None }
    }

    /// Takes in a part labelled `rules`. A bad line is passed over, as git does.
    pub(super) fn add(&mut self, part: &[u8]) {
        let Some(end) = memchr::memchr(0, part) else { return };
        let file = path_of(&part[..end]);
        let folder = file.parent().unwrap_or(&self.root);
        let mut builder = GitignoreBuilder::new(folder);
        for line in encoding_rs::UTF_8.decode(&part[end + 1..]).0.lines() {
            _ = builder.add_line(None, line);
        }
        let rules = builder.build().unwrap_or_else(|_| Gitignore::empty());
        match NAMES.iter().position(|name| file.ends_with(name)) {
            Some(kind) => _ = self.rules[kind].insert(folder.into(), rules),
            None => self.users = Some(rules),
        }
    }

    pub(super) fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let [plain, of_git, repositories] = &self.rules;
        let above = || path.ancestors().skip(1);
        // In a repository, git's files above it do not apply: a home folder's may well say `*`.
        let top = above().position(|folder| repositories.contains_key(folder));
        let inside = || above().take(top.map_or(usize::MAX, |top| top + 1));
        let mut verdicts = (above().filter_map(|folder| plain.get(folder)))
            .chain(inside().filter_map(|folder| of_git.get(folder)))
            .chain(inside().filter_map(|folder| repositories.get(folder)))
            .chain(&self.users)
            .map(|rules| rules.matched(path, is_folder));
        path.ends_with(".git") || verdicts.find(|it| !it.is_none()).is_some_and(|it| it.is_ignore())
    }
}
