//! Changing a contract after admission.

use super::Judge;
use super::apply::{raise, require_phase};
use crate::model::{Cause, Code, Contract, Phase, Result, Task};

/// Whether `new` only adds checks, criteria or prohibitions, so that it accepts nothing that `old` refuses.
pub fn tightens(old: &Contract, new: &Contract) -> bool {
    let kept = old.checks.iter().eq(new.checks.iter().take(old.checks.len()))
        && new.criteria.starts_with(&old.criteria)
        && new.stages.starts_with(&old.stages)
        && old.forbid.iter().all(|glob| new.forbid.contains(glob))
        && old.prohibitions.iter().all(|rule| new.prohibitions.contains(rule));
    let Contract { checks, criteria, stages, forbid, prohibitions, .. } = old.clone();
    kept && *old == Contract { checks, criteria, stages, forbid, prohibitions, ..new.clone() }
}

impl Judge<'_> {
    pub(super) fn revise(&self, task: &mut Task, new: &Contract) -> Result<()> {
        self.require_revisable(task, new)?;
        if *new == task.contract {
            return Err(Code::NoChange.error(format!("the revision changes nothing in the contract of {}", task.id())));
        }
        self.call_off_landing(task)?;
        if tightens(&task.contract, new) {
            // A revision that waits was written against the old contract, and would undo this one.
            task.record.exceptions.retain(|exception| !matches!(exception.cause, Cause::Revision(_)));
            return self.replace_contract(task, new.clone());
        }
        raise(task, Cause::Revision(Box::new(new.clone())));
        Ok(())
    }

    fn require_revisable(&self, task: &Task, new: &Contract) -> Result<()> {
        require_phase(task, &[Phase::Queued, Phase::Implement, Phase::Verify, Phase::Release], "be revised")?;
        let old = &task.contract;
        let started = task.record.phase != Phase::Queued;
        if (&new.id, &new.base) != (&old.id, &old.base)
            || (started && (new.base_commit, &new.after) != (old.base_commit, &old.after))
        {
            let message = "a revision cannot change a task's id or base, nor its start once work has begun";
            return Err(Code::BadContract.error(message).next("abandon the task and admit another"));
        }
        self.require_sound(new)
    }

    pub(super) fn replace_contract(&self, task: &mut Task, new: Contract) -> Result<()> {
        self.require_revisable(task, &new)?;
        // What the old contract refused and the new one may accept is judged again, with no new commit.
        let loosened = !tightens(&task.contract, &new);
        task.contract = new;
        let record = &mut task.record;
        record.contract_by = self.seat.actor.clone();
        record.exceptions.retain(|exception| !matches!(exception.cause, Cause::DependencyAbandoned(_)));
        let idle = task.intent.is_none() && record.exceptions.is_empty();
        if record.phase == Phase::Release || (loosened && idle && self.is_cured(task)?) {
            (task.record.phase, task.record.correction) = (Phase::Verify, None);
        }
        Ok(())
    }

    /// Whether the task was returned for something that its contract no longer refuses.
    fn is_cured(&self, task: &Task) -> Result<bool> {
        use crate::model::Correction;
        Ok(match (&task.record.correction, task.candidate().zip(task.record.start)) {
            (Some(Correction::Checks { red }), _) => {
                let cells: Vec<_> = self.cells(task).iter().map(|cell| cell.digest()).collect();
                red.iter().all(|evidence| !cells.contains(&evidence.result.definition))
            }
            (Some(Correction::Scope { .. }), Some((candidate, tip))) => {
                let proposal =
                    crate::model::Proposal { candidate, tip, commit: candidate, tree: self.tree_of(candidate)? };
                let changed = self.facts.changes(self.tree_of(tip)?, proposal.tree)?;
                self.out_of_scope(task, &proposal, &changed)?.is_empty()
            }
            _ => false,
        })
    }
}
