#![doc = include_str!("../README.md")]

// Each protocol is a feature, and translates a loop's events by itself. They share only `history`:
// an editor and a page differ in what they can take back, so their translations look alike in
// places.

#[cfg(feature = "acp")]
pub mod acp;
#[cfg(any(feature = "acp", feature = "ag-ui", feature = "vercel"))]
mod history;
#[cfg(any(feature = "ag-ui", feature = "vercel"))]
pub mod web;
