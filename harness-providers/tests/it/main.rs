//! The providers, through their public API, against loopback servers.

#![allow(dead_code, unreachable_pub)]

mod config;
mod recordings;
mod server;
mod support;
