//! How far each criterion is proved.

use std::collections::{BTreeSet, HashMap};

use super::verdicts::is_current;
use super::{CellState, Judge};
use crate::model::parse::words;
use crate::model::{Cell, Criterion, Name, Proof, Report, Result, Task};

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
        let roles: BTreeSet<_> =
            judge.required_roles(task).into_iter().chain(task.record.verdicts.keys().cloned()).collect();
        let verdicts = roles.iter().map(|role| task.record.verdicts.get(role));
        let reports: Vec<_> = verdicts.map(|verdict| verdict.map(|v| (&v.report, is_current(task, v)))).collect();
        let own: Vec<_> = contract.criteria.iter().map(|criterion| proved(task, criterion, &cells, &reports)).collect();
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
}

/// `reports` has each role's report, if it has given one, and whether that is current.
fn proved(
    task: &Task,
    criterion: &Criterion,
    cells: &[(Cell<'_>, CellState<'_>)],
    reports: &[Option<(&Report, bool)>],
) -> Progress {
    let of_cell = |state: &CellState<'_>| match state {
        CellState::Green(_) => Progress::Met,
        CellState::Red(_) => Progress::Failing,
        CellState::Stale => Progress::Stale,
        CellState::Advice(_) | CellState::NotRun | CellState::Waived => Progress::Waiting,
    };
    let of_report = |&(report, current): &(&Report, bool)| {
        Some(match report.criteria.iter().find(|answer| answer.id == criterion.id)? {
            _ if !current => Progress::Stale,
            answer if answer.met => Progress::Met,
            _ => Progress::Failing,
        })
    };
    let worst = match &criterion.proof {
        Proof::Confirmation(name) => task.record.confirmations.contains_key(name).then_some(Progress::Met),
        Proof::Checks(names) => {
            cells.iter().filter(|(cell, _)| names.contains(cell.name)).map(|(_, state)| of_cell(state)).min()
        }
        Proof::Verifier => {
            reports.iter().map(|report| report.as_ref().and_then(of_report).unwrap_or(Progress::Waiting)).min()
        }
    };
    worst.unwrap_or(Progress::Waiting)
}
