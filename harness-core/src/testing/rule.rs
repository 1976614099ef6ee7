//! How a conformance suite names the rule that is broken.

use std::fmt::Debug;
use std::time::Duration;

use tokio::time::timeout;

/// How long one group of rules may take.
const GROUP_TIME: Duration = Duration::from_secs(120);

/// One promise of what is being tested.
#[derive(Clone, Copy)]
pub(super) struct Rule {
    pub(super) of: &'static str,
    pub(super) says: &'static str,
}

impl Rule {
    #[track_caller]
    pub(super) fn broken(self, detail: impl AsRef<str>) -> ! {
        let detail: String = detail.as_ref().chars().take(2000).collect();
        panic!("the {} breaks the rule \"{}\": {detail}", self.of, self.says)
    }

    #[track_caller]
    pub(super) fn ok<T>(self, result: Result<T, impl Debug>) -> T {
        result.unwrap_or_else(|error| self.broken(format!("it failed with {error:?}")))
    }

    #[track_caller]
    pub(super) fn same<T: Debug + PartialEq>(self, found: T, expected: T) {
        if found != expected {
            self.broken(format!("expected {expected:?}, found {found:?}"));
        }
    }

    #[track_caller]
    pub(super) fn holds(self, is_kept: bool, found: impl Debug) {
        if !is_kept {
            self.broken(format!("found {found:?}"));
        }
    }

    /// Is broken if the tests of `name` never end.
    pub(super) async fn in_time<T>(self, name: &str, tests: impl Future<Output = T>) -> T {
        let late = |_| self.broken(format!("the tests of {name} took over {GROUP_TIME:?}"));
        timeout(GROUP_TIME, Box::pin(tests)).await.unwrap_or_else(late)
    }
}
