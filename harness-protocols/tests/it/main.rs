//! The protocols, through the public API. `tests/clients.sh` has other people's clients read them.

mod acp;
#[path = "../clients/agent.rs"]
mod agent;
mod web;
