//! Data and parsing: what users write, and what is stored under `refs/progression/`.
//!
//! The stored types are a format that must open for ever, and digests are taken over their JSON.
//! A field that is added later must therefore have a default and be left out when it has it.

pub mod agent;
pub mod census;
mod check;
mod contract;
pub mod contract_file;
mod control;
pub mod detect;
mod error;
mod event;
mod exception;
mod glob;
mod id;
mod intent;
pub mod parse;
mod party;
mod policy;
pub mod pull;
mod record;
mod report;
pub mod text;
mod units;
pub mod workflow;

pub use check::*;
pub use contract::*;
pub use control::*;
pub use error::*;
pub use event::*;
pub use exception::*;
pub use glob::*;
pub use id::*;
pub use intent::*;
pub use party::*;
pub use policy::*;
pub use record::*;
pub use report::*;
pub use units::*;
