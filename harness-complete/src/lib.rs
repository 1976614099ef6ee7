//! Fills in the middle of a file with the right context, and scores the result.
