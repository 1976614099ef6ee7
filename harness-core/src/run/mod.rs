mod event;
mod status;
pub(crate) use event::EventQueue;
pub use event::{Event, EventKind};
pub use status::Status;
