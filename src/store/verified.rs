//! Checks a chain before this clone builds on it, and remembers how far it has checked.

use super::chain::{Lines, replay};
use super::{Store, Stored};
use crate::model::{Branch, Oid, Result, Task, TaskId};
use crate::process::disk;
use crate::rules::Facts;

impl Store {
    /// Replays the transitions after `known`, and with signers checks that their policies were real.
    pub fn verify(&self, id: &TaskId, known: Option<Oid>, head: Oid, lines: &mut Lines) -> Result<Task> {
        let (default, authority) = (self.default_branch()?, self.authority()?);
        // Another base may be rewritten or deleted. What it was matters only while a landing on it is being
        // accepted: until then its present tip judges, and after that nothing is built on the task.
        let accepts =
            || self.facts.task(head).is_ok_and(|task| task.record.landed.is_some() && !task.record.phase.has_ended());
        let tip_of = |base: &Branch| self.tip(base).ok().filter(|_| base == default || accepts());
        let mut tip = None;
        replay(&self.facts, id, known, head, |previous, task| {
            let tip = *tip.get_or_insert_with(|| tip_of(&task.contract.base));
            lines.require_policies(&self.facts, previous, &task.record.event, tip, authority)
        })
    }

    /// Checks a chain that may have come from elsewhere, before anything is built on it or run from it.
    pub fn require_verified(&self, stored: &Stored) -> Result<()> {
        if self.remote()?.is_none() && !self.facts.policy(self.authority()?)?.is_signed() {
            return Ok(());
        }
        let mut known = self.last_verified(&stored.task);
        if known != Some(stored.head) {
            known = known.filter(|&known| self.repo().contains(stored.head, known) == Ok(true));
            self.verify(stored.task.id(), known, stored.head, &mut Lines::default())?;
            self.note_verified(stored)?;
        }
        Ok(())
    }

    /// A fetch takes the archive whole, so each of its tasks is checked when it is read. A bad one then stops no other.
    ///
    /// It must stay readable when the default branch is rewritten or its policy is broken. So an event
    /// need show that its policy once ruled only if that has other signers than today's.
    pub(super) fn verify_archived(&self, id: &TaskId, head: Oid, lines: &mut Lines) -> Result<()> {
        if !self.has_shared() {
            return Ok(());
        }
        let today = self.authority().and_then(|tip| Ok((tip, self.facts.policy(tip)?)));
        let check = |previous: Option<&Task>, task: &Task| match &today {
            Ok((tip, policy)) if self.facts.policy(task.record.event.authority)?.signers != policy.signers => {
                lines.require_policies(&self.facts, previous, &task.record.event, None, *tip)
            }
            _ => Ok(()),
        };
        replay(&self.facts, id, None, head, check).map(drop)
    }

    /// What we have built on a checked transition needs no check of its own.
    pub(super) fn mark_verified(&self, previous: Option<Oid>, stored: &Stored) -> Result<()> {
        if previous == self.last_verified(&stored.task) { self.note_verified(stored) } else { Ok(()) }
    }

    fn last_verified(&self, task: &Task) -> Option<Oid> {
        std::fs::read_to_string(self.artifacts(task).join("verified")).ok()?.parse().ok()
    }

    fn note_verified(&self, stored: &Stored) -> Result<()> {
        let folder = self.artifacts(&stored.task);
        disk::private_dir(&folder)?;
        disk::write_atomic(folder.join("verified"), stored.head.to_string())
    }
}
