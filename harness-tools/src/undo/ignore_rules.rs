//! The ignore files that apply in a folder.

use std::path::Path;
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Each overrides those before it.
const FILES: [&str; 3] = [".git/info/exclude", ".gitignore", ".ignore"];

/// Outermost first.
#[derive(Clone, Default)]
pub(super) struct IgnoreRules(Vec<Arc<Gitignore>>);

impl IgnoreRules {
    /// The rules that `folder` inherits: from the top of its repository, or else from `root`.
    pub(super) fn above(folder: &Path, root: &Path) -> Self {
        let top = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(root);
        let mut way: Vec<_> =
            folder.ancestors().take_while(|above| above.starts_with(top)).collect();
        way.reverse();
        way.windows(2).fold(Self::default(), |rules, pair| {
            let rules = rules.enter(pair[0], |name| pair[0].join(name).exists());
            // Work goes on in this ignored folder, so those rules are not about it. A home
            // folder's may well say `*`.
            if rules.ignores(pair[1], true) { Self::default() } else { rules }
        })
    }

    /// Adds a folder's own. `has` says whether it has an entry of some name.
    pub(super) fn enter(&self, folder: &Path, has: impl Fn(&str) -> bool) -> Self {
        let mut rules = if has(".git") { Self::default() } else { self.clone() };
        for name in FILES.into_iter().filter(|name| name.split('/').next().is_some_and(&has)) {
            let file = folder.join(name);
            if file.is_file() {
                let mut builder = GitignoreBuilder::new(folder);
                // A bad line is passed over, as git does.
                builder.add(file);
                rules
                    .0
                    .extend(builder.build().ok().filter(|built| !built.is_empty()).map(Arc::new));
            }
        }
        rules
    }

    pub(super) fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let mut verdicts = self.0.iter().rev().map(|file| file.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}
