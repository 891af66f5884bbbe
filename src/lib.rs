//! `git progression`: one task from a frozen contract to landed, accepted and cleaned up.
//!
//! The modules are layers, and imports point down this list only. See `docs/architecture.md`.

pub mod cli;

pub mod executor;

pub mod enforce;

pub mod effects;

pub mod forge;

pub mod store;

pub mod facts;

pub mod git;

pub mod process;

pub mod rules;

pub mod model;
