//! What a run's checks showed.

mod doubt;

pub use doubt::Doubt;
