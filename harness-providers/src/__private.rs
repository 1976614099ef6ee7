//! What the other harness crates need from this one.
//!
//! It is no part of the API, and may change in any release.

pub use crate::json_endpoint::JsonEndpoint;
pub use crate::wire::tool_as_sent;
