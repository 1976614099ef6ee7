#![doc = include_str!("../README.md")]

#[cfg(feature = "acp")]
pub mod acp;
#[cfg(any(feature = "ag-ui", feature = "vercel"))]
pub mod web;
