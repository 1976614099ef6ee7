#![doc = include_str!("../README.md")]

// `client` starts and signals a `workflow`, whose `activities` each do one `step` on a `worker`.
// Temporal's history holds little more than ids and positions (`wire`). The conversation stays in
// the session's store, and so do prompts and answers on their way (`inbox`). The history stays
// small, at the price that clients and workers must share that store.

mod activities;
mod client;
mod error;
#[cfg(test)]
mod fixtures;
mod inbox;
mod outcome;
mod server;
mod step;
mod wire;
mod worker;
mod workflow;

pub use client::Client;
pub use error::Error;
pub use outcome::Outcome;
pub use server::Server;
pub use worker::Worker;

#[cfg(doctest)]
#[doc = include_str!("../../docs/services/temporal.md")]
struct Manual;
