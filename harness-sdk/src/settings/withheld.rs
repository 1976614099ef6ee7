//! The warnings for what an untrusted project would run or grant. They are few, so that they are read.

use std::path::PathBuf;

use super::Settings;

const MAX_FILES: usize = 3;
const MAX_ITEMS: usize = 12;
const ITEM_CHARS: usize = 160;

type ByFile = Vec<(PathBuf, Vec<String>)>;

impl Settings {
    /// One for each settings file.
    pub(super) fn warn_of_withheld(&mut self, by_file: ByFile) {
        by_file.into_iter().for_each(|file| self.warn_of_together(vec![file]));
    }

    /// One for the skills, subagents and plugins that bring hooks or servers, and one for the rest.
    pub(super) fn warn_of_withheld_knowledge(&mut self, by_file: ByFile) {
        let runs = |what: &String| {
            what.ends_with("'s hooks") || what == "its hooks" || what.ends_with(" MCP servers")
        };
        let (running, mut rest): (ByFile, ByFile) =
            by_file.into_iter().partition(|(_, all)| all.iter().any(runs));
        rest.sort_by_key(|(_, all)| all.iter().all(|what| what.starts_with("allowed-tools")));
        self.warn_of_together(running);
        self.warn_of_together(rest);
    }

    fn warn_of_together(&mut self, files: ByFile) {
        let (Some(why), Some(((first, of_first), others))) = (self.distrust, files.split_first())
        else {
            return;
        };
        let mut warning = format!(
            "{}: withheld, as {why} (see `harness trust`, or pass --trust): {}",
            first.display(),
            summarize(of_first)
        );
        for (file, withheld) in others.iter().take(MAX_FILES - 1) {
            warning += &format!("; in {}: {}", file.display(), summarize(withheld));
        }
        if files.len() > MAX_FILES {
            warning += &format!("; and what {} more files run or grant", files.len() - MAX_FILES);
        }
        self.warnings.push(warning);
    }
}

fn summarize(items: &[String]) -> String {
    let short = |item: &String| {
        let line = item.split_whitespace().collect::<Vec<_>>().join(" ");
        let is_cut = line.chars().count() > ITEM_CHARS;
        format!("{line:.ITEM_CHARS$}{}", if is_cut { "…" } else { "" })
    };
    let more = (items.len() > MAX_ITEMS).then(|| format!("and {} more", items.len() - MAX_ITEMS));
    items.iter().take(MAX_ITEMS).map(short).chain(more).collect::<Vec<_>>().join(", ")
}
