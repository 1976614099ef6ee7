//! The agent loop and the traits around it.
