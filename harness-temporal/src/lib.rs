//! Runs a [`harness_core::Loop`] on Temporal workers.
