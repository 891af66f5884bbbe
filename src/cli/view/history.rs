//! A task's transitions, as `log` and the board show them.

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{Oid, Phase, Result, Step};
use crate::rules::Facts;
use crate::store::{Store, chain};

#[derive(Serialize)]
pub struct Transition {
    pub commit: Oid,
    pub at: Timestamp,
    pub actor: String,
    /// The phase that it led to.
    pub phase: Phase,
    pub summary: String,
    pub steps: Vec<Step>,
}

impl Transition {
    /// The transitions after `known` up to `head`, oldest first.
    pub fn all(store: &Store, known: Option<Oid>, head: Oid) -> Result<Vec<Self>> {
        let read = |(commit, _)| {
            let record = store.facts.task(commit)?.record;
            let (event, phase) = (record.event, record.phase);
            let (actor, summary) = (event.actor.to_string(), event.summary());
            Ok(Self { commit, at: event.at, actor, phase, summary, steps: event.steps })
        };
        chain::transitions(&store.facts, known, head)?.into_iter().map(read).collect()
    }

    pub fn time(&self) -> String {
        self.at.strftime("%F %TZ").to_string()
    }
}
