//! The protocols, through the public API. `tests/clients.sh` has other people's clients read them.

#[path = "../clients/agent.rs"]
mod agent;
mod web;
