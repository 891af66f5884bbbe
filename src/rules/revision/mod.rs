//! Changing a contract after admission.

use std::collections::BTreeSet;

use super::Judge;
use super::apply::{raise, require_phase};
use super::decide::withdraw_correction;
use crate::model::{Cause, Code, Contract, Correction, Phase, Proposal, Result, Task};

/// Whether `new` only adds checks, criteria or prohibitions, so that it accepts nothing that `old` refuses.
pub fn tightens(old: &Contract, new: &Contract) -> bool {
    // A check that ran earlier could leave the files that make an old one pass, so new ones come last.
    let kept = old.checks.iter().eq(new.checks.iter().take(old.checks.len()))
        && keeps(&old.criteria, &new.criteria)
        && keeps(&old.stages, &new.stages)
        && old.forbid.iter().collect::<BTreeSet<_>>().is_subset(&new.forbid.iter().collect())
        && old.prohibitions.iter().collect::<BTreeSet<_>>().is_subset(&new.prohibitions.iter().collect());
    let Contract { checks, criteria, stages, forbid, prohibitions, .. } = old.clone();
    kept && *old == Contract { checks, criteria, stages, forbid, prohibitions, ..new.clone() }
}

/// Whether `new` has all of `old`, in the same order.
fn keeps<T: PartialEq>(old: &[T], new: &[T]) -> bool {
    let mut new = new.iter();
    old.iter().all(|item| new.any(|other| other == item))
}

impl Judge<'_> {
    pub(super) fn revise(&self, task: &mut Task, new: &Contract) -> Result<()> {
        self.require_revisable(task, new)?;
        if *new == task.contract {
            return Err(Code::NoChange
                .error(format!("the revision changes nothing in the contract of {}", task.id()))
                .next("add terms with flags such as --check, --accept and --forbid, or give all of them with --from"));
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
        let old = std::mem::replace(&mut task.contract, new);
        task.record.contract_by = self.seat.actor.clone();
        let loosened = !tightens(&old, &task.contract);
        // These come back by themselves if the new contract still calls for them.
        task.record.exceptions.retain(|exception| match exception.cause {
            Cause::DependencyAbandoned(_) => false,
            Cause::Risk(_) | Cause::ProtectedPath(_) | Cause::MissingTests(_) => !loosened,
            _ => true,
        });
        if task.record.phase == Phase::Release {
            task.record.phase = Phase::Verify;
        } else if loosened && task.intent.is_none() && self.is_cured(task, &old)? {
            withdraw_correction(task);
        }
        Ok(())
    }

    /// Whether the task was returned for something that its contract no longer refuses.
    fn is_cured(&self, task: &Task, old: &Contract) -> Result<bool> {
        Ok(match (&task.record.correction, task.candidate().zip(task.record.start)) {
            (Some(Correction::Checks { red }), _) => self.none_is_required(task, red),
            // The objection is not cleared: its role is asked again, about the new criteria.
            (Some(Correction::Verdict { .. }), _) => !keeps(&old.criteria, &task.contract.criteria),
            (Some(Correction::Scope { .. }), Some((candidate, tip))) => {
                let proposal = Proposal { candidate, tip, commit: candidate, tree: self.tree_of(candidate)? };
                let changed = self.facts.changes(self.tree_of(tip)?, proposal.tree)?;
                self.out_of_scope(task, &proposal, &changed)?.is_empty()
            }
            _ => false,
        })
    }
}

#[cfg(test)]
mod tests;
