//! The one integration test binary. Everything here runs against real git.

mod support;

#[cfg(feature = "servers")]
mod forge;
