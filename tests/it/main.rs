//! The one integration test binary. Everything here runs against real git.

mod contracts;
mod faults;
mod fleet;
mod layers;
mod local;
mod manual;
mod release;
mod server;
mod stored_format;
mod support;
mod team;
mod views;

#[cfg(feature = "servers")]
mod forge;
