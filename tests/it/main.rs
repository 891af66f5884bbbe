//! The one integration test binary. Everything here runs against real git.

mod local;
mod support;

#[cfg(feature = "servers")]
mod forge;
