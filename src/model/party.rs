//! Who does things, and in which role.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::id::stored_as_text;
use super::parse::words;
use super::{Code, Error, Name, Result, Uid};

/// A git email in lower case, and with `[signers]` the name whose key signed.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Person {
    pub email: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signer: Option<Name>,
}

impl Person {
    pub fn with_email(email: &str) -> Self {
        Self { email: email.trim().to_lowercase(), signer: None }
    }

    /// The author of a worker's commits.
    pub fn of_dispatch(dispatch: &Uid) -> Self {
        Self::with_email(&format!("{dispatch}@worker.invalid"))
    }
}

impl fmt::Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.signer, self.email.strip_suffix("@worker.invalid")) {
            (Some(name), _) => name.fmt(f),
            (None, Some(dispatch)) => write!(f, "worker {dispatch}"),
            (None, None) => self.email.fmt(f),
        }
    }
}

/// Who gave a verdict.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Verifier {
    Person(Person),
    Worker { dispatch: Uid, executor: Person },
    Forge { login: String },
}

impl fmt::Display for Verifier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Person(person) => person.fmt(f),
            Self::Worker { dispatch, .. } => Person::of_dispatch(dispatch).fmt(f),
            Self::Forge { login } => write!(f, "{login} on the forge"),
        }
    }
}

words! {
    /// What a signer may do, beyond what any signer may.
    Power {
        Implement "implement",
        Verify "verify",
        Execute "execute",
        Operate "operate",
    }
}

/// A job on one task, for a worker or a person.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Role {
    Implement,
    Verify,
    Review,
    Test,
    Release,
    Specialist(Name),
}

stored_as_text!(Role);

impl Role {
    pub fn gives_verdicts(&self) -> bool {
        !matches!(self, Self::Implement | Self::Release)
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match (text, text.strip_prefix("specialist:")) {
            ("implement", _) => Self::Implement,
            ("verify", _) => Self::Verify,
            ("review", _) => Self::Review,
            ("test", _) => Self::Test,
            ("release", _) => Self::Release,
            (_, Some(risk)) => Self::Specialist(risk.parse()?),
            _ => {
                let known = "`implement`, `verify`, `review`, `test`, `release`, `specialist:NAME`";
                return Err(Code::UnknownName.error(format!("unknown role `{text}`, expected one of {known}")));
            }
        })
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Implement => f.pad("implement"),
            Self::Verify => f.pad("verify"),
            Self::Review => f.pad("review"),
            Self::Test => f.pad("test"),
            Self::Release => f.pad("release"),
            Self::Specialist(risk) => f.pad(&format!("specialist:{risk}")),
        }
    }
}
