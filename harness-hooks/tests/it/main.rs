//! Permission rules and command hooks, on real files and processes.

mod commands;
mod generated;
mod guards;
mod hooks;
mod paths;
mod reading;
mod runs;
mod samples;
mod settings;
mod support;
mod tools;
