#![doc = include_str!("../README.md")]

#[cfg(any(feature = "ag-ui", feature = "vercel"))]
pub mod web;
