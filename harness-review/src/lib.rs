//! Judges code: the review of a change, and the sweep of a project.
