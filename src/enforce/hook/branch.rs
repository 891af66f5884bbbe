//! A move of a protected branch.

use super::{Push, Updates};
use crate::git::Update;
use crate::model::{Branch, Code, Effect, Error, Event, Land, Oid, Proposal, Result, Step, Task};
use crate::rules::{self, Facts, Judge, Seat};

impl Push<'_> {
    /// `fenced` are the tasks whose intent on the server this push fences.
    pub(super) fn branch(&self, branch: &Branch, update: &Update, fenced: &[Task], all: &Updates) -> Result<()> {
        let (Some(old), Some(new)) = (update.old, update.new) else {
            return Err(refusal(branch, "it cannot be deleted or made anew"));
        };
        let direct = fenced.iter().find_map(|task| match pending(task, branch, old)? {
            Effect::Land { proposal } if proposal.commit == new => Some((task, proposal)),
            _ => None,
        });
        match direct {
            Some((task, proposal)) => self.require_landable(task, proposal)?,
            None => self.require_forge_merge(branch, old, new, all)?,
        }
        if *branch == self.server.default { self.require_still_guarded(new) } else { Ok(()) }
    }

    /// A forge makes a commit of its own, and knows nothing of task refs.
    fn require_forge_merge(&self, branch: &Branch, old: Oid, new: Oid, all: &Updates) -> Result<()> {
        let made = self.facts.commit(new)?;
        if made.parents.first() != Some(&old) {
            return Err(refusal(branch, "a landing adds exactly one commit to its first-parent line"));
        }
        let mut outcome = Err(refusal(branch, &format!("no task on the server is about to land {}", new.short())));
        // With any other way to land, a stray push need not read every task.
        if self.facts.policy(old)?.land != Land::PullRequest {
            return outcome;
        }
        for head in self.server.state.unarchived(&self.facts.repo)?.into_values().flatten() {
            let task = self.facts.task(head)?;
            if let Some(Effect::Merge { proposal }) = pending(&task, branch, old)
                && !all.contains_key(&self.server.state.task(task.id()))
                && task.record.event.repository == self.repository
                && made.tree == proposal.tree
                && (made.parents == [old] || made.parents == [old, proposal.candidate])
            {
                outcome = outcome.or_else(|_| self.require_landable(&task, proposal));
            }
        }
        outcome
    }

    fn require_landable(&self, task: &Task, proposal: &Proposal) -> Result<()> {
        let landing = Event { steps: vec![Step::Fenced], ..task.record.event.clone() };
        rules::refuse_under_hold_on_all(&landing, self.hold_on_all.as_ref())?;
        let seat = Seat { tip: proposal.tip, authority: self.authority, ..Seat::from(&landing) };
        Judge::new(self.facts, seat)?.require_landable(task, proposal)
    }

    /// Refs under another prefix have never been checked, so only the server may turn to them.
    fn require_still_guarded(&self, new: Oid) -> Result<()> {
        let policy = self.facts.policy(new)?;
        if policy.ref_prefix != self.server.state.prefix || !policy.share {
            return Err(Code::ProtectedBranch
                .error("`share` and `ref-prefix` cannot change while the hook is installed")
                .next("on the server: git progression hook uninstall, and install it again after the landing"));
        }
        self.server.require_signers(new)
    }
}

/// The task's intent, if it is to replace `tip` on `branch`.
fn pending<'t>(task: &'t Task, branch: &Branch, tip: Oid) -> Option<&'t Effect> {
    let effect = &task.intent.as_ref()?.effect;
    (task.contract.base == *branch && effect.landing()?.tip == tip).then_some(effect)
}

fn refusal(branch: &Branch, why: &str) -> Error {
    Code::ProtectedBranch
        .error(format!("{branch} moves only when a task lands"))
        .fact(why)
        .next("put the work on a branch, and: git progression admit ID -m OBJECTIVE --adopt BRANCH")
}
