//! Applies path rules to the files that git would show unnamed, as in `git diff` and `git grep`.
//!
//! Git is asked which those are. Walking the folder would refuse every `git diff` for the sake of
//! an ignored `.env`, and miss a file that only the history holds.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use super::judge::Judge;
use super::read_only::changes_nothing;
use super::verdict::Finding;
use crate::git::inert_git;
use crate::paths::normalize;
use crate::shell::git::is_pathspec_magic;
use crate::shell::usage::{Class, Reach, ShownFiles, Touch, Usage};
use crate::shell::{SimpleCommand, Word};

const LISTING_TIME: Duration = Duration::from_secs(10);
const MAX_LISTING_BYTES: usize = 32 << 20;

impl Judge<'_> {
    /// `earlier` are the commands before this one in the line.
    pub(super) async fn check_shown(
        &mut self,
        shown: &ShownFiles,
        command: &SimpleCommand,
        earlier: &[SimpleCommand],
        start: &Path,
    ) {
        let Some(folders) = self.places(&shown.folder, command, start).await else {
            return self.unknown_path(&shown.folder.raw, false);
        };
        let is_settled = earlier.iter().all(|it| changes_nothing(it) && is_plain_reader(it));
        if let Some(listing) = shown.listing.as_ref().filter(|_| is_settled)
            && self.is_in_own_repository(command, start).await
            && let Some(names) = self.ask_git(self.root, listing).await
        {
            return self.check_names(self.root, &names);
        }
        for folder in folders.iter().map(|place| &place.resolved) {
            let mut paths = shown.paths.clone();
            for operand in &shown.operands {
                let is_pattern = is_pathspec_magic(operand) || operand.text.contains('*');
                if operand.literal().is_some()
                    && (is_pattern || self.kind(&folder.join(&operand.text)).await.is_some())
                {
                    paths.push(operand.clone());
                }
            }
            if paths.iter().any(|path| path.literal().is_none()) {
                paths.clear();
            }
            match self.tracked_files(shown, &paths, folder, earlier).await {
                Some(names) => self.check_names(folder, &names),
                None => self.walk_instead(shown, &paths, folder, command, start).await,
            }
        }
    }

    /// The files under `paths` that git tracks, or will once the `earlier` commands have run.
    async fn tracked_files(
        &self,
        shown: &ShownFiles,
        paths: &[Word],
        folder: &Path,
        earlier: &[SimpleCommand],
    ) -> Option<String> {
        let has = |word| earlier.iter().flat_map(SimpleCommand::arguments).any(|w| w.text == word);
        let adds = has("add") || has("stash");
        if shown.reads_untracked || (adds && (has("-f") || has("--force"))) {
            return None;
        }
        let mut listing = vec!["ls-files", "-z", "--cached"];
        listing.extend(["--others", "--exclude-standard"].into_iter().filter(|_| adds));
        listing.push("--");
        listing.extend(paths.iter().map(|path| &*path.text));
        let only_excludes = paths
            .iter()
            .all(|path| [":!", ":^", ":(exclude"].iter().any(|magic| path.text.starts_with(magic)));
        listing.extend((only_excludes && !shown.stays_in_folder).then_some(":/"));
        self.ask_git(folder, &listing).await
    }

    async fn walk_instead(
        &mut self,
        shown: &ShownFiles,
        paths: &[Word],
        folder: &Path,
        command: &SimpleCommand,
        start: &Path,
    ) {
        let is_plain = |path: &Word| !is_pathspec_magic(path) && !path.text.contains(['*', '?']);
        let below = match !paths.is_empty() && paths.iter().all(is_plain) {
            true => paths.iter().map(|path| folder.join(&path.text)).collect(),
            false if shown.stays_in_folder || !folder.starts_with(self.root) => vec![folder.into()],
            false => vec![self.root.to_owned()],
        };
        for path in below {
            let path = Word::new(path.to_string_lossy());
            let touch = Touch { path, writes: false, reach: Reach::All, destination: None };
            self.touch(&touch, command, start).await;
        }
    }

    fn check_names(&mut self, folder: &Path, names: &str) {
        // A log repeats names, and puts a tag's text before them.
        let names: BTreeSet<_> =
            names.split(['\0', '\n']).filter(|name| !name.is_empty()).collect();
        let objections = names.into_iter().filter_map(|name| {
            let path = normalize(&folder.join(name));
            Some((self.rules.restrictions.path_rule(self.root, &path, false)?, name))
        });
        if let Some((rule, name)) = objections.min_by_key(|(rule, _)| rule.list) {
            let act = format!("git would show {name} (name other paths, or add `-- ':!{name}'`)");
            self.add_finding(Finding::against(rule, act));
        }
    }

    /// The names that git prints, or `None` if it fails or prints something else.
    async fn ask_git(&self, folder: &Path, arguments: &[impl AsRef<str>]) -> Option<String> {
        // Git may not write the index either, or run a program that checks signatures.
        let options = ["--no-optional-locks", "-c", "log.showSignature=false"];
        let arguments = options.into_iter().chain(arguments.iter().map(AsRef::as_ref));
        let command = inert_git(folder, arguments)
            .with_output_limit(MAX_LISTING_BYTES)
            .with_timeout(LISTING_TIME);
        let finished = self.workspace?.run(command).await.ok()?;
        let names = finished.output.stdout.to_string();
        let is_whole = finished.success() && finished.output.stdout.dropped() == 0;
        (is_whole && (names.is_empty() || names.ends_with('\0'))).then_some(names)
    }
}

/// Whether it is a known reader with its arguments written out, and redirects only to nowhere.
fn is_plain_reader(command: &SimpleCommand) -> bool {
    let only_reads = |program| {
        let class = Usage::of(program, command.arguments()).class;
        matches!(class, Class::ReadOnly | Class::GitQuery { .. })
    };
    (command.transparent || command.program().is_some_and(only_reads))
        && command.redirects.iter().all(|to| !to.writes || to.target.text == "/dev/null")
}
