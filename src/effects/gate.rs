//! The gate: every open check, in a checkout that the tool owns, on the commit that would land.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::check::{self, Finished};
use super::checkout::Checkout;
use super::{Attempt, ReadBack, Scene};
use crate::model::census::Census;
use crate::model::{Cell, CheckResult, Digest, Ending, Glob, Oid, Outcome, Proposal, Result};
use crate::process::{disk, fault};
use crate::rules::protection;

const RESULTS: &str = "results.json";

pub fn perform(
    scene: &Scene<'_>,
    proposal: &Proposal,
    checks: &BTreeSet<Digest>,
    environment: &Digest,
) -> Attempt<Outcome> {
    let mut cells = scene.judge.cells(scene.task);
    cells.retain(|cell| checks.contains(&cell.digest()));
    if cells.len() != checks.len() || scene.judge.policy.environment.digest() != *environment {
        // The policy or the contract has changed since the intent was declared.
        return Ok(Outcome::NotApplied);
    }
    let mut results = Vec::new();
    for (at, Finished { mut result, census, .. }) in
        run(scene, proposal.commit, proposal.tip, &cells)?.into_iter().enumerate()
    {
        // A check may need what those before it have built, so it never runs without them.
        let (cell, up_to) = (&cells[at], &cells[..=at]);
        if let Some(census) = census.filter(|_| result.ending == Ending::Passed) {
            result.missing_tests = match census_of_base(scene, up_to, proposal.tip)? {
                Some(base) => census.missing_since(&base),
                None => [format!("any test of {}, which timed out on {}", cell.label(), proposal.tip.short())].into(),
            };
            // When this lands, it is the next task's base.
            remember(&census_path(scene, up_to, proposal.tree), &census)?;
        }
        if cell.check.counterfactual && result.ending == Ending::Passed {
            (scene.say)(&format!("undoing the change, to see check {} fail", cell.label()));
            let undone = run(scene, with_only_tests(scene, proposal, cell)?, proposal.tip, up_to)?.pop();
            if let Some(other) = undone.filter(|undone| !undone.shows_a_failure()) {
                result = CheckResult { ending: Ending::ProvesNothing, ..other.result };
            }
        }
        results.push(result);
    }
    disk::write_atomic(scene.dir.join(RESULTS), serde_json::to_vec(&results).expect("results have string keys"))?;
    Ok(Outcome::Gated(results))
}

pub fn read_back(scene: &Scene<'_>) -> Attempt<ReadBack> {
    let results = std::fs::read(scene.dir.join(RESULTS)).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    Ok(results.map_or(ReadBack::NotApplied, |results| ReadBack::Applied(Outcome::Gated(results))))
}

/// Runs the cells on one commit, in order. After one has changed tracked files, the rest get a fresh checkout.
fn run(scene: &Scene<'_>, commit: Oid, base: Oid, cells: &[Cell<'_>]) -> Attempt<Vec<Finished>> {
    // Cells of one check write the same report, and so cannot run at once.
    let together = |a: &Cell<'_>, b: &Cell<'_>| {
        a.check.parallel && b.check.parallel && (a.name != b.name || a.check.junit.is_none())
    };
    let mut groups = cells.chunk_by(together).peekable();
    let mut all = Vec::new();
    while groups.peek().is_some() {
        let (checkout, site) = Checkout::of(scene, commit, base)?;
        let mut changes = Vec::new();
        while let Some(group) = groups.next_if(|_| changes.is_empty()) {
            let mut finished = side_by_side(scene, &site, group)?;
            fault::point("check-ran");
            changes = checkout.changes(commit)?;
            for Finished { result, job, .. } in finished.iter_mut().filter(|_| !changes.is_empty()) {
                disk::write_atomic(job.dir.join("changes.patch"), &changes)?;
                result.ending = Ending::ChangedFiles;
            }
            all.extend(finished);
        }
        checkout.release(scene, &site, Some(&changes))?;
    }
    Ok(all)
}

fn side_by_side(scene: &Scene<'_>, site: &super::Site, group: &[Cell<'_>]) -> Attempt<Vec<Finished>> {
    let mut running = Vec::new();
    for cell in group {
        let started = check::start(scene, site, cell).inspect_err(|_| running.iter().for_each(check::Running::stop))?;
        running.push(started);
    }
    // Each is waited for, even after one has been stopped.
    running.into_iter().map(check::Running::finish).collect::<Vec<_>>().into_iter().collect()
}

/// The landing with every change outside the `tests` paths undone. A new script that the check
/// executes stays too: without it the check would fail whatever it tests.
fn with_only_tests(scene: &Scene<'_>, proposal: &Proposal, cell: &Cell<'_>) -> Result<Oid> {
    let (repo, base, tests) = (scene.store.repo(), scene.judge.tree_of(proposal.tip)?, &scene.judge.policy.tests);
    let mut changes = repo.changes(Some(base), proposal.tree)?;
    let added = changes.iter().filter(|change| change.before.is_none());
    let added: Vec<_> = added.map(|change| String::from_utf8_lossy(&change.path).into_owned()).collect();
    let read = |_, path: &str| scene.judge.facts.file(base, path);
    let scripts = protection::executed_by(cell.check, tests, &added, &read)?;
    let scripts: BTreeSet<_> = scripts.iter().map(|path| path.as_bytes()).collect();
    changes.retain(|change| Glob::any(tests, &change.path) || scripts.contains(change.path.as_slice()));
    let tree = repo.write_tree(Some(base), changes.into_iter().map(|change| (change.path, change.after)))?;
    scene.store.write_commit(tree, &[proposal.tip], None, "Keep only the changes to tests\n", false)
}

/// The tests that the last of the cells finds on the base. A base that gives no report has none to lose, unless it ran out of time.
fn census_of_base(scene: &Scene<'_>, up_to: &[Cell<'_>], tip: Oid) -> Attempt<Option<Census>> {
    let path = census_path(scene, up_to, scene.judge.tree_of(tip)?);
    if let Some(known) = std::fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()) {
        return Ok(Some(known));
    }
    (scene.say)("counting the tests on the base");
    let finished = run(scene, tip, tip, up_to)?.pop();
    let Some(Finished { census, .. }) = finished.filter(|base| base.result.ending != Ending::TimedOut) else {
        return Ok(None);
    };
    census.iter().try_for_each(|census| remember(&path, census))?;
    Ok(Some(census.unwrap_or_default()))
}

fn census_path(scene: &Scene<'_>, up_to: &[Cell<'_>], tree: Oid) -> PathBuf {
    let key = Digest::of(&(
        tree,
        up_to.iter().map(Cell::digest).collect::<Vec<_>>(),
        scene.judge.policy.environment.digest(),
    ));
    scene.store.repo().state_dir().join("census").join(key.as_str())
}

fn remember(path: &std::path::Path, census: &Census) -> Result<()> {
    path.parent().map_or(Ok(()), disk::private_dir)?;
    disk::write_atomic(path, serde_json::to_vec(census).expect("a census has string keys"))
}
