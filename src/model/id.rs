//! Typed names and ids. Each is validated when it is made, so it is safe in a path or a ref.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::Serialize;
use sha2::{Digest as _, Sha256};

use super::{Code, Error, Result};

/// Stores a type as the string that its `Display` writes and its `FromStr` reads.
macro_rules! stored_as_text {
    ($($name:ident),*) => {$(
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
                to.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                from.deserialize_str($crate::model::id::FromText(std::marker::PhantomData))
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                String::json_schema(generator)
            }
        }
    )*};
}
pub(super) use stored_as_text;

/// Parses a string where it lies, without a copy.
pub(super) struct FromText<T>(pub PhantomData<T>);

impl<T: FromStr<Err = Error>> serde::de::Visitor<'_> for FromText<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(|error: Error| E::custom(error.message))
    }
}

macro_rules! validated_text {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        $crate::model::id::stored_as_text!($name);
    };
}
pub(super) use validated_text;

validated_text! {
    /// A task's id, in lower case.
    TaskId
}

impl FromStr for TaskId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let id = text.to_ascii_lowercase();
        // The first two are folders of ours beside the worktrees.
        let reserved = ["_gate", "_salvage"].contains(&id.as_str()) || id.starts_with('-');
        let allowed = id.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b));
        if id.len() > 64 || reserved || !allowed || !is_branch(&id) {
            return Err(Code::BadId
                .error(format!("{text:?} is not a valid task id"))
                .fact("an id has up to 64 letters, digits, `-`, `_` and `.`, and is valid in a ref name"));
        }
        Ok(Self(id))
    }
}

validated_text! {
    /// The name of a check, criterion, stage, risk, signer, channel or confirmation.
    Name
}

impl FromStr for Name {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let allowed = text.chars().all(|c| c.is_alphanumeric() || "-_.:".contains(c));
        if text.is_empty() || text.len() > 100 || !allowed || text.starts_with(['-', '.']) {
            return Err(Code::BadId
                .error(format!("{text:?} is not a valid name: use up to 100 letters, digits, `-`, `_`, `.` and `:`")));
        }
        Ok(Self(text.to_owned()))
    }
}

validated_text! {
    /// A branch's short name.
    Branch
}

impl Branch {
    /// The branch of a task. A later generation needs a name of its own while the first is in use.
    pub fn of_task(id: &TaskId, generation: Option<u32>) -> Self {
        Self(generation.map_or_else(|| format!("task/{id}"), |n| format!("task/{id}@{n}")))
    }

    pub fn full(&self) -> String {
        format!("refs/heads/{self}")
    }
}

impl FromStr for Branch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.starts_with('-') || !is_branch(text) {
            return Err(Code::UnknownBranch.error(format!("{text:?} is not a valid branch name")));
        }
        Ok(Self(text.to_owned()))
    }
}

fn is_branch(name: &str) -> bool {
    gix_validate::reference::name_partial(name.into()).is_ok()
}

validated_text! {
    /// A random id: of an intent, a clone, a repository or one admission.
    Uid
}

impl From<u64> for Uid {
    fn from(random: u64) -> Self {
        Self(format!("{random:016x}"))
    }
}

impl FromStr for Uid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        hex_of_length(text, 16, Code::BadId).map(Self)
    }
}

validated_text! {
    /// A SHA-256 digest.
    Digest
}

impl Digest {
    /// The fewest digits that stand for one.
    pub const SHORT: usize = 12;

    pub fn of_bytes(bytes: impl AsRef<[u8]>) -> Self {
        Self::from(Sha256::new_with_prefix(bytes))
    }

    /// The digest of a value's compact JSON.
    pub fn of(value: &impl Serialize) -> Self {
        Self::of_bytes(serde_json::to_vec(value).expect("our types have string keys"))
    }

    /// `current`, if `typed` is at least its short form. Otherwise a digest that nothing has.
    pub fn meant_by(typed: &str, current: Option<Self>) -> Self {
        current
            .filter(|digest| typed.len() >= Self::SHORT && digest.0.starts_with(typed))
            .unwrap_or_else(|| Self("0".repeat(64)))
    }

    pub fn short(&self) -> &str {
        &self.0[..Self::SHORT]
    }
}

impl From<Sha256> for Digest {
    fn from(hasher: Sha256) -> Self {
        Self(gix_hash::oid::from_bytes_unchecked(&hasher.finalize()).to_string())
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        hex_of_length(text, 64, Code::StaleDigest).map(Self)
    }
}

fn hex_of_length(text: &str, length: usize, code: Code) -> Result<String> {
    if text.len() != length || !text.bytes().all(|b| b.is_ascii_hexdigit()) {
        return Err(code.error(format!("{text:?} is not {length} hex digits")));
    }
    Ok(text.to_ascii_lowercase())
}

/// A git object's full id, SHA-1 or SHA-256.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Oid(pub gix_hash::ObjectId);

stored_as_text!(Oid);

impl Oid {
    pub fn short(self) -> String {
        self.0.to_hex_with_len(10).to_string()
    }
}

impl FromStr for Oid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        gix_hash::ObjectId::from_hex(text.as_bytes())
            .map(Self)
            .map_err(|_| Code::UnknownCommit.error(format!("{text:?} is not a full commit id")))
    }
}

impl fmt::Display for Oid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
