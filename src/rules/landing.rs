//! Judges a landing as a whole: from the tip that it replaces to the tree that it lands.

use std::collections::BTreeSet;

use super::protection::{self, Exam, Side};
use super::{CellState, Judge, Merged};
use crate::model::{
    ACTIVE_TASK_FILE, Cause, Code, Correction, Digest, Effect, Glob, Land, Mode, Oid, POLICY_FILE, Proposal,
    RESULTS_FOLDER, Result, Role, Task,
};

/// What comes of putting the candidate on a tip.
#[derive(Debug, Clone, PartialEq)]
pub enum Landing {
    Clean(Proposal),
    Conflict { tip: Oid, paths: Vec<String> },
}

impl Landing {
    pub fn tip(&self) -> Oid {
        match self {
            Self::Clean(Proposal { tip, .. }) | Self::Conflict { tip, .. } => *tip,
        }
    }
}

/// The first thing that stands between a proposal and the base.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Obstacle {
    Exception(Cause),
    Correction(Correction),
    Gate(BTreeSet<Digest>),
    Verdicts(Vec<Role>),
}

impl Obstacle {
    fn describe(&self) -> String {
        match self {
            Self::Exception(cause) => cause.message(),
            Self::Correction(correction) => [vec![correction.summary()], correction.details()].concat().join(": "),
            Self::Gate(_) => {
                "the gate has not passed on that tree, on the word of someone who can attest it".to_owned()
            }
            Self::Verdicts(roles) => format!("it has no approval in the role {}", crate::model::text::list(roles)),
        }
    }
}

impl Judge<'_> {
    pub(super) fn obstacle(&self, task: &Task, proposal: &Proposal) -> Result<Option<Obstacle>> {
        let before = self.tree_of(proposal.tip)?;
        let changed = self.facts.changes(before, proposal.tree)?;
        let read =
            |side, path: &str| self.facts.file(if matches!(side, Side::Before) { before } else { proposal.tree }, path);
        let mut protected =
            protection::touched(&Exam { policy: &self.policy, contract: &task.contract }, &changed, &read)?;
        let approved = self.approved(task);
        protected.retain(|path, content| approved.protected.get(path) != Some(content));

        let exception = self.unowned_risks(task).or((!protected.is_empty()).then_some(Cause::ProtectedPath(protected)));
        if let Some(cause) = exception {
            return Ok(Some(Obstacle::Exception(cause)));
        }
        let paths = self.out_of_scope(task, proposal, &changed)?;
        if !paths.is_empty() && approved.tree != Some(proposal.tree) {
            return Ok(Some(Obstacle::Correction(Correction::Scope { paths })));
        }
        if changed.is_empty() && self.fixed_proposal(task)?.is_none() {
            return Ok(Some(Obstacle::Exception(Cause::AlreadyInBase)));
        }

        let (mut red, mut open, mut missing) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        let mut before = Vec::new();
        for (cell, state) in self.cell_states(task, Some(proposal))? {
            before.extend((state != CellState::Waived).then(|| cell.digest()));
            match state {
                CellState::Red(evidence) => red.push(evidence.clone()),
                CellState::Green(evidence) => missing.extend(&evidence.result.missing_tests - &approved.missing_tests),
                CellState::Waived => {}
                // It may need what the checks before it build, so they run again too.
                CellState::Advice(_) | CellState::Stale | CellState::NotRun => open.extend(before.drain(..)),
            }
        }
        // Even with no check to run, a gate records the tree and learns who and what it involves.
        let gated = task.record.proposal.is_some_and(|gated| gated.tree == proposal.tree)
            && self.specialists_for(&changed).all(|risk| task.record.specialists.contains(risk));
        let roles = self.missing_roles(task);
        Ok(if !red.is_empty() {
            Some(Obstacle::Correction(Correction::Checks { red }))
        } else if !open.is_empty() || !gated {
            Some(Obstacle::Gate(open))
        } else if !missing.is_empty() {
            Some(Obstacle::Exception(Cause::MissingTests(missing)))
        } else {
            (!roles.is_empty()).then_some(Obstacle::Verdicts(roles))
        })
    }

    pub(super) fn specialists_for(&self, changed: &[String]) -> impl Iterator<Item = &crate::model::Name> {
        let called = |paths: &[Glob]| changed.iter().any(|path| Glob::any(paths, path));
        self.policy.specialists.iter().filter(move |(_, specialist)| called(&specialist.paths)).map(|(risk, _)| risk)
    }

    pub(super) fn out_of_scope(&self, task: &Task, proposal: &Proposal, changed: &[String]) -> Result<Vec<String>> {
        let contract = &task.contract;
        let results = Glob::builtin(&[RESULTS_FOLDER]);
        let mut paths = Vec::new();
        for path in changed {
            let named = Glob::any(&contract.allow, path);
            let is_result = Glob::any(&results, path) || (named && path == ACTIVE_TASK_FILE);
            if Glob::any(&contract.forbid, path) {
                paths.push(format!("{path} is forbidden"));
            } else if !(named || contract.allow.is_empty()) || (contract.mode != Mode::Implement && !is_result) {
                paths.push(format!("{path} is not allowed"));
            } else if path == POLICY_FILE {
                // A policy that cannot be read would stop every task, including the one that mends it.
                match self.facts.policy(proposal.commit) {
                    Err(error) if matches!(error.code, Code::BadPolicy | Code::TooLarge) => paths.push(error.message),
                    other => _ = other?,
                }
            }
        }
        let last = self.facts.commit(proposal.candidate)?;
        if let Some(&parent) = last.parents.first().filter(|_| !contract.completion.is_empty() && !changed.is_empty()) {
            let last_changed = self.facts.changes(self.tree_of(parent)?, last.tree)?;
            // A merge of the base brings the base's changes, which are not the task's.
            let own: BTreeSet<_> = changed.iter().collect();
            let outside =
                last_changed.iter().filter(|path| own.contains(path) && !Glob::any(&contract.completion, path));
            paths.extend(outside.map(|path| format!("{path} is not allowed in the last commit")));
        }
        let more = paths.split_off(paths.len().min(200)).len();
        paths.extend((more > 0).then(|| format!("and {more} more")));
        Ok(paths)
    }

    /// The proposal that no move of the base can change: what has landed, or the untouched start
    /// of a task that only tests or reviews.
    pub fn fixed_proposal(&self, task: &Task) -> Result<Option<Proposal>> {
        let Some(candidate) = task.candidate() else { return Ok(None) };
        if let Some(landed) = task.record.landed {
            return Ok(Some(Proposal { candidate, tip: landed.replaced, commit: landed.commit, tree: landed.tree }));
        }
        let Some(start) = task.record.start.filter(|_| task.contract.mode != Mode::Implement) else { return Ok(None) };
        let tree = self.tree_of(candidate)?;
        Ok((tree == self.tree_of(start)?).then_some(Proposal { candidate, tip: start, commit: candidate, tree }))
    }

    /// Refuses a proposal that is not the candidate merged into its tip, as one first-parent commit.
    pub(super) fn require_true(&self, task: &Task, proposal: &Proposal) -> Result<()> {
        let Proposal { candidate, tip, commit, tree } = *proposal;
        let honest = match self.fixed_proposal(task)? {
            Some(fixed) => fixed == *proposal,
            None => {
                let made = self.facts.commit(commit)?;
                let shaped = match self.policy.land {
                    Land::Squash => made.parents == [tip],
                    Land::Merge | Land::PullRequest => {
                        made.parents == [tip, candidate] || (commit == candidate && made.parents == [tip])
                    }
                };
                Some(candidate) == task.candidate()
                    && shaped
                    && made.tree == tree
                    && self.facts.policy_id(tip)? == self.facts.policy_id(self.seat.tip)?
                    && self.facts.merge(tip, candidate)? == Merged::Clean { tree }
            }
        };
        if honest {
            return Ok(());
        }
        let message = format!("{} is not the candidate of {} merged into {}", commit.short(), task.id(), tip.short());
        Err(Code::NoEvidence.error(message))
    }

    /// Refuses unless nothing stands in the proposal's way.
    pub(super) fn require_complete(&self, task: &Task, proposal: &Proposal) -> Result<()> {
        match self.obstacle(task, proposal)? {
            None => Ok(()),
            Some(obstacle) => Err(Code::NoEvidence
                .error(format!("the evidence of {} does not cover {}", task.id(), proposal.commit.short()))
                .fact(obstacle.describe())
                .next(format!("git progression run {}", task.id()))),
        }
    }

    /// Refuses unless the proposal may replace the base's tip at this moment.
    pub fn require_landable(&self, task: &Task, proposal: &Proposal) -> Result<()> {
        super::apply::require_unstopped(task)?;
        if !task.record.phase.is_judging() {
            return Err(super::apply::wrong_phase(task, "land"));
        }
        if proposal.tip != self.seat.tip {
            let message = format!("{} was tested on {}, which is not the base's tip", task.id(), proposal.tip.short());
            return Err(Code::NoEvidence.error(message).next(format!("git progression run {}", task.id())));
        }
        self.require_true(task, proposal)?;
        self.require_complete(task, proposal)
    }

    /// Refuses unless the recorded evidence covers what was last gated, or what has landed.
    pub fn require_evidence(&self, task: &Task) -> Result<()> {
        let none = || Code::NoEvidence.error(format!("{} has not been gated", task.id()));
        let proposal = self.fixed_proposal(task)?.or(task.record.proposal).ok_or_else(none)?;
        self.of_landing(task)?.require_complete(task, &proposal)
    }

    /// Drops a pending landing. Whoever does so either wins against it, or finds that it happened.
    pub(super) fn call_off_landing(&self, task: &mut Task) -> Result<()> {
        if let Some(Effect::Land { proposal }) = task.intent.as_ref().map(|intent| &intent.effect)
            && self.facts.contains(self.seat.tip, proposal.commit)?
        {
            let id = task.id();
            return Err(Code::AlreadyLanded
                .error(format!("{id} has landed"))
                .next(format!("git progression run {id}")));
        }
        task.intent.take_if(|intent| intent.effect.landing().is_some());
        Ok(())
    }
}
