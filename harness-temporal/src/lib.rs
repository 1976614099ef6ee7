#![doc = include_str!("../README.md")]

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
