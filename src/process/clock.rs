//! The time. The layers above ask only here, so that a simulation can keep its own.

pub use std::time::Instant;

use jiff::Timestamp;

/// In whole seconds, as git and the formats that we export count them.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_second(now.as_second()).unwrap_or(now)
}
