//! The commands that only look, and set-up.
