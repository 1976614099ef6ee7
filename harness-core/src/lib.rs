//! The agent loop and the traits around it.

pub mod workspace;

pub use async_trait::async_trait;
