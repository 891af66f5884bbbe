//! How far each criterion is proved.

use std::collections::HashMap;

use super::verdicts::is_current;
use super::{CellState, Judge};
use crate::model::parse::words;
use crate::model::{Cell, Criterion, Name, Proof, Result, Task};

words! {
    /// From worst to best.
    Progress {
        Failing "failing",
        Stale "stale",
        Waiting "waiting",
        Met "met",
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct CriterionState<'a> {
    pub criterion: &'a Criterion,
    pub progress: Progress,
    /// It is not met, and all that it depends on is.
    pub ready: bool,
}

impl Judge<'_> {
    /// A criterion is met only once those that it depends on, and all earlier stages, are.
    pub fn criteria<'t>(&self, task: &'t Task) -> Result<Vec<CriterionState<'t>>> {
        let judge = self.of_landing(task)?;
        let cells = judge.cell_states(task, self.fixed_proposal(task)?.or(task.record.proposal).as_ref())?;
        let contract = &task.contract;
        let own: Vec<_> = contract.criteria.iter().map(|criterion| judge.proved(task, criterion, &cells)).collect();
        let index: HashMap<&Name, usize> = contract.criteria.iter().map(|criterion| &criterion.id).zip(0..).collect();
        let stages: Vec<_> = contract
            .criteria
            .iter()
            .map(|c| contract.stages.iter().position(|stage| c.stage.as_ref() == Some(stage)))
            .collect();

        let mut met = vec![false; own.len()];
        let clear = loop {
            let first_open = stages.iter().zip(&met).filter(|(_, met)| !**met).filter_map(|(stage, _)| *stage).min();
            let is_clear = |(criterion, stage): (&Criterion, &Option<usize>)| {
                stage.zip(first_open).is_none_or(|(stage, open)| stage <= open)
                    && criterion.after.iter().all(|id| index.get(id).is_some_and(|&at| met[at]))
            };
            let clear: Vec<_> = contract.criteria.iter().zip(&stages).map(is_clear).collect();
            let now: Vec<_> = own.iter().zip(&clear).map(|(own, clear)| *clear && *own == Progress::Met).collect();
            if now == met {
                break clear;
            }
            met = now;
        };
        let state = |((criterion, own), clear): ((&'t Criterion, Progress), bool)| {
            let progress = if clear { own } else { own.min(Progress::Waiting) };
            CriterionState { criterion, progress, ready: clear && progress != Progress::Met }
        };
        Ok(contract.criteria.iter().zip(own).zip(clear).map(state).collect())
    }

    fn proved(&self, task: &Task, criterion: &Criterion, cells: &[(Cell<'_>, CellState<'_>)]) -> Progress {
        let worst = match &criterion.proof {
            Proof::Confirmation(name) => task.record.confirmations.contains_key(name).then_some(Progress::Met),
            Proof::Checks(names) => {
                let of_cell = |state: &CellState<'_>| match state {
                    CellState::Green(_) => Progress::Met,
                    CellState::Red(_) => Progress::Failing,
                    CellState::Stale => Progress::Stale,
                    CellState::Advice(_) | CellState::NotRun | CellState::Waived => Progress::Waiting,
                };
                cells.iter().filter(|(cell, _)| names.contains(cell.name)).map(|(_, state)| of_cell(state)).min()
            }
            Proof::Verifier => {
                let of_role = |role| {
                    let verdict = task.record.verdicts.get(role);
                    let answer =
                        verdict.and_then(|v| v.report.criteria.iter().find(|answer| answer.id == criterion.id));
                    match verdict.zip(answer) {
                        None => Progress::Waiting,
                        Some((verdict, _)) if !is_current(task, verdict) => Progress::Stale,
                        Some((_, answer)) if answer.met => Progress::Met,
                        Some(_) => Progress::Failing,
                    }
                };
                self.required_roles(task).iter().chain(task.record.verdicts.keys()).map(of_role).min()
            }
        };
        worst.unwrap_or(Progress::Waiting)
    }
}
