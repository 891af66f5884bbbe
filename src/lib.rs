//! `git progression`: one task from a frozen contract to landed, accepted and cleaned up.
//!
//! The modules are layers, and imports point down this list only. See `docs/architecture.md`.

pub mod forge;

pub mod store;

pub mod facts;

pub mod git;

pub mod process;

pub mod rules;

pub mod model;
