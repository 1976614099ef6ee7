//! The guards by name, with the keys that settings files use for them.

use std::fmt;

/// One of the [`Guards`](super::Guards). `Display` gives its key in a settings file.
///
/// Path patterns are those of `Read` and `Edit` rules, with `/x` starting at the workspace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Guard {
    /// Denies commands that destroy work or data. Patterns are whole commands, with `*` for
    /// anything.
    DestructiveCommands,
    /// Denies reading and writing files such as `.env` and private keys. Patterns are paths.
    SecretFiles,
    /// Asks before lint, build or CI configuration changes. Patterns are paths.
    ConfigFiles,
    /// Denies `git commit` unless your [commands](super::Guards::before_commit) succeed.
    BeforeCommit,
    /// Reminds the model to search, if its first write comes before any search.
    SearchFirst,
    /// Suggests compaction after many calls. It warns the user, since the model cannot compact.
    SuggestCompaction,
    /// Collects the [edited files](super::Guards::edited_files).
    EditedFiles,
    /// Tells the model when a source file that it edited is long. Patterns are paths.
    LongFiles,
    /// Tells the model which files refer to a shared one that it changed. Patterns are paths.
    SharedFiles,
    /// Suggests a review after a commit of several files.
    SuggestReview,
    /// Runs your [formatters](super::Guards::format_on_stop) before the run ends.
    FormatOnStop,
    /// Runs your [checks](super::Guards::check_on_stop) before the run ends.
    CheckOnStop,
    /// Sends the model back, once, for debug marks that it added. An included pattern is a mark's
    /// text, and an excluded one is a path.
    DebugMarks,
}

impl Guard {
    pub(super) const ALL: [Self; 13] = [
        Self::DestructiveCommands,
        Self::SecretFiles,
        Self::ConfigFiles,
        Self::BeforeCommit,
        Self::SearchFirst,
        Self::SuggestCompaction,
        Self::EditedFiles,
        Self::LongFiles,
        Self::SharedFiles,
        Self::SuggestReview,
        Self::FormatOnStop,
        Self::CheckOnStop,
        Self::DebugMarks,
    ];

    /// This does not grow, or programs that work today would start to have calls denied.
    pub(super) const RECOMMENDED: [Self; 10] = [
        Self::DestructiveCommands,
        Self::SecretFiles,
        Self::ConfigFiles,
        Self::SearchFirst,
        Self::SuggestCompaction,
        Self::EditedFiles,
        Self::LongFiles,
        Self::SharedFiles,
        Self::SuggestReview,
        Self::DebugMarks,
    ];

    pub(super) fn runs_commands(self) -> bool {
        matches!(self, Self::BeforeCommit | Self::FormatOnStop | Self::CheckOnStop)
    }

    /// Its key in a settings file, and the keys of its options.
    pub(super) fn keys(self) -> (&'static str, &'static str) {
        match self {
            Self::DestructiveCommands => ("destructiveCommands", "include exclude"),
            Self::SecretFiles => ("secretFiles", "include exclude"),
            Self::ConfigFiles => ("configFiles", "include exclude"),
            Self::BeforeCommit => ("beforeCommit", "run timeout"),
            Self::SearchFirst => ("searchFirst", ""),
            Self::SuggestCompaction => ("suggestCompaction", "calls"),
            Self::EditedFiles => ("editedFiles", ""),
            Self::LongFiles => ("longFiles", "lines include exclude"),
            Self::SharedFiles => ("sharedFiles", "include exclude"),
            Self::SuggestReview => ("suggestReview", "files"),
            Self::FormatOnStop => ("formatOnStop", "run files timeout"),
            Self::CheckOnStop => ("checkOnStop", "run files timeout"),
            Self::DebugMarks => ("debugMarks", "include exclude"),
        }
    }
}

impl fmt::Display for Guard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.keys().0)
    }
}
