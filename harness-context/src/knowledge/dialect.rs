//! Which product's conventions a file follows.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Claude,
    CodeBuddy,
    Cursor,
}

impl Dialect {
    pub(super) fn import_depth(self) -> usize {
        if self == Self::CodeBuddy { 5 } else { 4 }
    }
}
