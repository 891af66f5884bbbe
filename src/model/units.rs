//! Durations, money and the schema number.

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::id::stored_as_text;
use super::{Code, Error, Result};

/// The version of the stored format that this release writes.
pub const SCHEMA: u32 = 1;

/// A duration as people write it: `90s`, `20m`, `1h 30m`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span(pub Duration);

stored_as_text!(Span);

impl Span {
    /// How long a check, an environment command or a channel's command may take, unless it says otherwise.
    pub const TIMEOUT: Self = Self(Duration::from_secs(30 * 60));
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let span = humantime::parse_duration(text).ok().filter(|span| !span.is_zero());
        span.map(Self).ok_or_else(|| Code::BadPolicy.error(format!("{text:?} is not a duration such as \"20m\"")))
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// US dollars. Counted in millionths, so that a replay adds up to the same total.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "f64", into = "f64")]
pub struct Usd(u64);

impl Usd {
    const MOST: u64 = 1_000_000_000_000;

    pub fn plus(self, other: Self) -> Self {
        Self((self.0 + other.0).min(Self::MOST))
    }

    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl TryFrom<f64> for Usd {
    type Error = String;

    fn try_from(dollars: f64) -> Result<Self, String> {
        let millionths = (dollars * 1e6).round();
        let valid = (0.0..=Self::MOST as f64).contains(&millionths);
        valid.then_some(Self(millionths as u64)).ok_or_else(|| format!("{dollars} is not an amount of dollars"))
    }
}

impl From<Usd> for f64 {
    fn from(amount: Usd) -> f64 {
        amount.0 as f64 / 1e6
    }
}

impl fmt::Display for Usd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "${:.2}", f64::from(*self))
    }
}
