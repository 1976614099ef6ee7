//! The crates working together, through their public APIs.

mod coding_agent;
mod samples;
mod typed_answers;
