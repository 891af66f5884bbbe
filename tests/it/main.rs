//! The one integration test binary. Everything here runs against real git.

mod local;
mod server;
mod support;
mod views;

#[cfg(feature = "servers")]
mod forge;
