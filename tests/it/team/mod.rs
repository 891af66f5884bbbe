//! Shared task state.
