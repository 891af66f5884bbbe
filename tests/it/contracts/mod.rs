//! Contracts, gates and decisions.
