//! State that belongs to the repository and to no one task: `refs/progression/control`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Note, Oid, Person, Uid};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Control {
    pub schema: u32,
    /// Every transition names it, so a record cannot be copied to another repository.
    pub repository: Option<Uid>,
    /// The hold on all tasks.
    pub hold: Option<Note>,
    /// Why commits that no task landed are on the base.
    pub explained: BTreeMap<Oid, Note>,
    pub event: ControlEvent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ControlEvent {
    pub actor: Person,
    pub at: Timestamp,
    /// The tip of the default branch, whose policy judged it.
    pub authority: Oid,
    pub step: ControlStep,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum ControlStep {
    /// Written on the server by `hook install`, unsigned. The hook refuses a pushed one.
    Founded(Uid),
    Held {
        why: String,
    },
    Lifted,
    Explained {
        commit: Oid,
        why: String,
    },
}

impl ControlStep {
    pub fn summary(&self) -> String {
        match self {
            Self::Founded(id) => format!("the hook guards repository {id}"),
            Self::Held { why } => format!("held all tasks: {why}"),
            Self::Lifted => "lifted the hold on all tasks".to_owned(),
            Self::Explained { commit, why } => format!("explained {}: {why}", commit.short()),
        }
    }
}
