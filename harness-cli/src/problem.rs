//! The command's error, and its exit statuses.

use std::io;

use harness_core::session::SessionError;
use harness_core::store::StoreError;
use harness_sdk::Error;
use harness_sdk::tools::UndoError;

pub(crate) const FAILED: u8 = 1;
pub(crate) const MISUSED: u8 = 2;
/// A part of an eval or a review met an error or was skipped, so the result is neither good nor
/// bad.
pub(crate) const INCOMPLETE: u8 = 3;

/// Why the command stops short: one line with the cause and the cure, and an exit status.
pub(crate) struct Problem {
    pub(crate) message: String,
    pub(crate) status: u8,
}

impl Problem {
    pub(crate) fn misuse(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: MISUSED }
    }

    pub(crate) fn failure(message: impl ToString) -> Self {
        Self { message: message.to_string(), status: FAILED }
    }
}

impl From<clap::Error> for Problem {
    fn from(error: clap::Error) -> Self {
        let text = error.to_string();
        let is_advice =
            |line: &&str| line.starts_with("Usage:") || line.starts_with("For more information");
        let lines: Vec<_> = text
            .lines()
            .take_while(|line| !is_advice(line))
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        let line = lines.join(" ").replace(" tip: ", "; ");
        Self::misuse(format!("{}; see harness --help", line.trim_start_matches("error: ")))
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::failure(error)
    }
}

impl From<SessionError> for Problem {
    fn from(error: SessionError) -> Self {
        match error {
            SessionError::Store(StoreError::NotFound { .. }) => {
                Self::misuse(format!("{error} of this folder; `harness sessions` lists them"))
            }
            SessionError::Store(StoreError::Exists { .. }) | SessionError::InvalidId(_) => {
                Self::misuse(error.to_string())
            }
            error => Self::failure(error),
        }
    }
}

impl From<UndoError> for Problem {
    fn from(error: UndoError) -> Self {
        Self::failure(error.to_string().replace("use force", "use --force"))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Session(error) => error.into(),
            Error::Undo(error) => error.into(),
            Error::NoModel => {
                Self::misuse("no model is set; pass --model PROVIDER/NAME or set HARNESS_MODEL")
            }
            Error::Loop(harness_core::BuildError::UnknownPrice(model)) => Self::misuse(format!(
                "--max-budget-usd needs the price of {model}; pass --price, or use --max-total-tokens"
            )),
            error => Self::misuse(error.to_string()),
        }
    }
}
