//! Which checks a task has, and what the recorded evidence says of each on one tree.

use std::collections::{BTreeSet, HashMap};

use super::Judge;
use crate::model::{Cell, Digest, Evidence, Power, Proposal, Result, Task, Waived};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum CellState<'a> {
    Green(&'a Evidence),
    Red(&'a Evidence),
    /// Green, but on the word of someone who cannot attest it.
    Advice(&'a Evidence),
    /// It has run, but on another tree or under another definition.
    Stale,
    NotRun,
    Waived,
}

impl CellState<'_> {
    pub fn is_settled(self) -> bool {
        matches!(self, Self::Green(_) | Self::Waived)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Green(evidence) | Self::Red(evidence) => evidence.result.ending.word(),
            Self::Advice(_) => "advice",
            Self::Stale => "stale",
            Self::NotRun => "not-run",
            Self::Waived => "waived",
        }
    }
}

impl Judge<'_> {
    /// The policy's checks and then the contract's, cell by cell.
    pub fn cells<'t>(&'t self, task: &'t Task) -> Vec<Cell<'t>> {
        let checks = self.policy.checks.iter().chain(&task.contract.checks);
        let mut seen = BTreeSet::new();
        checks.flat_map(|(name, check)| check.cells(name)).filter(|cell| seen.insert(cell.digest())).collect()
    }

    pub(super) fn is_waived(&self, task: &Task, what: &Waived) -> bool {
        task.record.waivers.iter().any(|waiver| {
            waiver.waived == *what
                && Some(waiver.candidate) == task.candidate()
                && self.has_power(&waiver.note.by, Power::Operate)
        })
    }

    /// Whether each of these results is of a cell that has since been waived, changed or removed.
    pub(super) fn none_is_required(&self, task: &Task, results: &[Evidence]) -> bool {
        let mut cells = self.cells(task);
        cells.retain(|cell| !self.is_waived(task, &Waived::Check(cell.name.clone())));
        let required: BTreeSet<_> = cells.iter().map(Cell::digest).collect();
        results.iter().all(|evidence| !required.contains(&evidence.result.definition))
    }

    /// Each cell's state on a proposal. Without one, nothing can be better than stale.
    pub fn cell_states<'t>(
        &'t self,
        task: &'t Task,
        proposal: Option<&Proposal>,
    ) -> Result<Vec<(Cell<'t>, CellState<'t>)>> {
        let trees = proposal.map(|proposal| Ok((proposal.tree, self.tree_of(proposal.tip)?))).transpose()?;
        let environment = self.policy.environment.digest();
        let mut by_label = HashMap::<&str, Vec<&Evidence>>::new();
        for evidence in &task.record.evidence {
            by_label.entry(&evidence.result.check).or_default().push(evidence);
        }
        let state = |cell: &Cell<'_>| {
            let recorded = by_label.get(cell.label().as_str()).map_or(&[][..], Vec::as_slice);
            let definition = cell.digest();
            let current = recorded.iter().copied().filter(|evidence| {
                evidence.result.definition == definition
                    && evidence.environment == environment
                    && trees.is_some_and(|(tree, base_tree)| {
                        evidence.tree == tree && (evidence.base_tree == base_tree || !cell.check.compares_with_base())
                    })
            });
            if self.is_waived(task, &Waived::Check(cell.name.clone())) {
                CellState::Waived
            } else if let Some(red) = current.clone().find(|evidence| !evidence.is_green()) {
                CellState::Red(red)
            } else if let Some(green) = current.clone().find(|evidence| self.attests_gates(task, &evidence.by)) {
                CellState::Green(green)
            } else if let Some(advice) = current.clone().next() {
                CellState::Advice(advice)
            } else if recorded.is_empty() {
                CellState::NotRun
            } else {
                CellState::Stale
            }
        };
        Ok(self.cells(task).into_iter().map(|cell| (cell.clone(), state(&cell))).collect())
    }

    /// Whether the last gate is only advice, which the actor could turn into evidence by running it.
    pub fn needs_attestation(&self, task: &Task) -> Result<bool> {
        let states = self.cell_states(task, task.record.proposal.as_ref())?;
        Ok(self.attests_gates(task, &self.seat.actor)
            && states.iter().any(|(_, state)| matches!(state, CellState::Advice(_))))
    }

    /// The cells that still need a green result on the proposal.
    pub(super) fn open_cells(&self, task: &Task, proposal: &Proposal) -> Result<BTreeSet<Digest>> {
        let states = self.cell_states(task, Some(proposal))?;
        Ok(states.iter().filter(|(_, state)| !state.is_settled()).map(|(cell, _)| cell.digest()).collect())
    }
}
