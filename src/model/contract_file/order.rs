//! The order in which criteria can be proved.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Contract, Name, Proof};

/// When a criterion's turn comes. An earlier turn sorts first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    /// The latest stage among its own and those of all that it waits for.
    pub stage: usize,
    /// How many criteria of that stage must go before it, one after another.
    step: usize,
}

pub fn stage_of(contract: &Contract, stage: Option<&Name>) -> Option<usize> {
    contract.stages.iter().position(|known| Some(known) == stage)
}

/// Takes away each criterion that waits for no other. One in a cycle, or behind one, gets no turn.
pub fn turns(contract: &Contract) -> BTreeMap<&Name, Turn> {
    let criteria: BTreeMap<_, _> = contract.criteria.iter().map(|criterion| (&criterion.id, criterion)).collect();
    let mut waits = BTreeMap::new();
    let mut dependants: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (&id, criterion) in &criteria {
        let needs: BTreeSet<_> = criterion.after.iter().filter(|other| criteria.contains_key(other)).collect();
        needs.iter().for_each(|&other| dependants.entry(other).or_default().push(id));
        waits.insert(id, needs);
    }
    let mut ready: Vec<_> = waits.iter().filter(|(_, needs)| needs.is_empty()).map(|(&id, _)| id).collect();
    let mut turns = BTreeMap::<_, Turn>::new();
    while let Some(next) = ready.pop() {
        let criterion = criteria[next];
        let own = Turn { stage: stage_of(contract, criterion.stage.as_ref()).unwrap_or(0), step: 0 };
        let behind =
            criterion.after.iter().filter_map(|id| turns.get(id)).map(|&turn| Turn { step: turn.step + 1, ..turn });
        turns.insert(next, behind.fold(own, Turn::max));
        for id in dependants.remove(next).unwrap_or_default() {
            if waits.get_mut(id).is_some_and(|needs| needs.remove(next) && needs.is_empty()) {
                ready.push(id);
            }
        }
    }
    turns
}

/// Puts the checks that prove criteria in the criteria's order. The others keep their places.
pub fn sort_checks(contract: &mut Contract) {
    let turns = turns(contract);
    let mut first = BTreeMap::new();
    for criterion in &contract.criteria {
        if let (Proof::Checks(names), Some(&turn)) = (&criterion.proof, turns.get(&criterion.id)) {
            for name in names {
                first.entry(name).and_modify(|known| *known = turn.min(*known)).or_insert(turn);
            }
        }
    }
    let mut proving: Vec<_> = contract.checks.iter().filter(|(name, _)| first.contains_key(name)).collect();
    proving.sort_by_key(|(name, _)| first[name]);
    let mut proving = proving.into_iter();
    let sorted =
        contract.checks.iter().filter_map(|own| if first.contains_key(own.0) { proving.next() } else { Some(own) });
    contract.checks = sorted.map(|(name, check)| (name.clone(), check.clone())).collect();
}
