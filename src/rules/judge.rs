//! The standpoint from which a task is judged: who asks, where, and under which policy.

use std::sync::Arc;

use super::Facts;
use crate::model::{Digest, Event, Exception, Oid, Person, Policy, Result, Task, Uid};

/// Who acts, in which clone, and the tips that they see.
#[derive(Debug, Clone, PartialEq)]
pub struct Seat {
    pub actor: Person,
    pub clone: Uid,
    /// The tip of the task's base.
    pub tip: Oid,
    /// The tip of the default branch.
    pub authority: Oid,
}

impl From<&Event> for Seat {
    fn from(event: &Event) -> Self {
        Self { actor: event.actor.clone(), clone: event.clone.clone(), tip: event.policy, authority: event.authority }
    }
}

pub struct Judge<'a> {
    pub facts: &'a dyn Facts,
    pub policy: Arc<Policy>,
    pub seat: Seat,
}

/// The base's policy, with the keys that only the default branch may set.
pub fn policy_for(facts: &dyn Facts, tip: Oid, authority: Oid) -> Result<Arc<Policy>> {
    let (base, default) = (facts.policy(tip)?, facts.policy(authority)?);
    if Arc::ptr_eq(&base, &default) {
        return Ok(base);
    }
    let Policy { share, ref_prefix, signers, .. } = Policy::clone(&default);
    Ok(Arc::new(Policy { share, ref_prefix, signers, ..Policy::clone(&base) }))
}

impl<'a> Judge<'a> {
    pub fn new(facts: &'a dyn Facts, seat: Seat) -> Result<Self> {
        Ok(Self { facts, policy: policy_for(facts, seat.tip, seat.authority)?, seat })
    }

    /// The judge of a task's landing: under the policy of the tip that it replaced, if it has landed.
    pub fn of_landing(&self, task: &Task) -> Result<Self> {
        let tip = task.record.landed.map_or(self.seat.tip, |landed| landed.replaced);
        let authority = if self.seat.authority == self.seat.tip { tip } else { self.seat.authority };
        Self::new(self.facts, Seat { tip, authority, ..self.seat.clone() })
    }

    /// What an answer must quote. It goes stale when the policy, contract or generation changes.
    pub fn digest(&self, task: &Task, exception: &Exception) -> Result<Digest> {
        let policy = (self.facts.policy_id(self.seat.tip)?, self.facts.policy_id(self.seat.authority)?);
        Ok(Digest::of(&(&task.record.admission.uid, exception, policy, &task.contract, task.record.generation)))
    }

    pub fn tree_of(&self, commit: Oid) -> Result<Oid> {
        Ok(self.facts.commit(commit)?.tree)
    }
}
