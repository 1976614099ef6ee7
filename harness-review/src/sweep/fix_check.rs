//! Whether a fix really mended its finding.

use std::path::Path;

use harness_code::Source;
use harness_sdk::BoxError;

use super::{Baseline, Finding, Kind, Report, Sweep, files};

/// Tells a fix from a change that only hides a finding, or trades it for another.
pub(super) struct FixCheck {
    /// With a baseline of all that may remain.
    sweep: Sweep,
    finding: Finding,
    before: Report,
    /// For an unused definition, how many definitions its file had. A change that only renames or
    /// mentions it does not lower that number.
    definitions: Option<usize>,
}

impl FixCheck {
    pub(super) fn new(sweep: &Sweep, before: &Report, finding: &Finding) -> Self {
        // To break one loop in a tangle is enough.
        let may_remain = |other: &&Finding| *other != finding || finding.kind == Kind::Cycle;
        let baseline = Baseline::of(before.findings.iter().chain(&before.known).filter(may_remain));
        let has_it =
            |names: &Vec<String>| names.iter().any(|name| name.ends_with(&finding.subject[0]));
        Self {
            definitions: (finding.kind == Kind::Unused)
                .then(|| definitions(&sweep.folder, finding))
                .filter(has_it)
                .map(|names| names.len()),
            sweep: sweep.clone().baseline(baseline),
            finding: finding.clone(),
            before: before.clone(),
        }
    }

    pub(super) async fn verdict(&self) -> Result<(), BoxError> {
        let Self { finding, before, .. } = self;
        let after = self.sweep.run_on_blocking_thread().await?;
        let is_broken = |path: &&String| !before.skipped.unparsed.contains(path);
        if let Some(path) = after.skipped.unparsed.iter().find(is_broken) {
            return Err(format!("{path} no longer parses").into());
        }
        let is_hidden = |path: &&String| {
            !after.own_files.contains(*path) && self.sweep.folder.join(path).exists()
        };
        if let Some(path) = before.own_files.iter().find(is_hidden) {
            return Err(format!("{path} is now hidden from the sweep, which mends nothing").into());
        }
        // What only the removed code used is now unused, and was garbage before.
        let is_uncovered = |new: &Finding| {
            (finding.kind, new.kind) == (Kind::Unused, Kind::Unused)
                && new.subject != finding.subject
        };
        let is_same_loop = |old: &&Finding| {
            let paths =
                |it: &Finding| it.others.iter().map(|step| step.path.clone()).collect::<Vec<_>>();
            old.kind == Kind::Cycle
                && (old.kind, &old.path, paths(old))
                    == (finding.kind, &finding.path, paths(finding))
        };
        let new = after.findings.iter().filter(|new| !is_uncovered(new));
        if let Some(standing) = new.chain(after.known.iter().filter(is_same_loop)).next() {
            return Err(format!("the sweep reports {standing}").into());
        }
        if self
            .definitions
            .is_some_and(|count| definitions(&self.sweep.folder, finding).len() >= count)
        {
            return Err("the unused definition is still there; remove it".into());
        }
        Ok(())
    }
}

/// The names in the outline of a finding's file.
fn definitions(folder: &Path, finding: &Finding) -> Vec<String> {
    let text = files::read(&folder.join(&finding.path)).unwrap_or_default();
    let names = |source: Source| source.outline().iter().map(|it| it.name().to_owned()).collect();
    Source::parse(&finding.path, &text).map(names).unwrap_or_default()
}
