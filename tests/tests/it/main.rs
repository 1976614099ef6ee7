//! The crates working together, through their public APIs.

mod chat;
mod coding_agent;
mod compaction;
mod constraints;
mod counting;
mod doubts;
mod evals;
mod knowledge;
mod manual;
mod notes;
mod optional_tools;
mod reading_again;
mod replay;
mod samples;
mod second_release;
mod traces;
mod typed_answers;
