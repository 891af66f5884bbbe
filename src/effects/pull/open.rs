//! Pushes the candidate, and finds or opens its pull request.

use super::{connect, fetch_branch};
use crate::effects::{Attempt, Scene};
use crate::forge::PullState;
use crate::git::Update;
use crate::model::{Cause, Oid, Outcome, Result, text};
use crate::process::fault;

/// Our part of a body lies between these. The rest is its author's.
const BEGIN: &str = "<!-- git progression: begin -->";
const END: &str = "<!-- git progression: end -->";
/// With these, our part stays under GitHub's limit of 65,536 characters.
const MOST_LINES: usize = 50;
const MOST_CHARACTERS: usize = 240;

pub fn open(scene: &Scene<'_>, head: Oid) -> Attempt<Outcome> {
    let (task, forge) = (scene.task, connect(scene.store)?);
    let (branch, base) = (task.shared_branch(), &task.contract.base);
    push(scene, head)?;
    fault::point("branch-pushed");

    let summary = summary(scene, head)?;
    let title = text::one_line(&format!("{}: {}", task.id(), task.contract.objective), 200);
    let pull = forge.open_pull(&branch, base, &title, &summary).or_else(|error| {
        // The reply may have been lost.
        let found = forge.find_pull(&branch, base).ok().flatten();
        found.filter(|pull| matches!(pull.state, PullState::Open | PullState::Queued)).ok_or(error)
    })?;
    let body = with_summary(&pull.body, &summary);
    if body != pull.body {
        forge.set_body(pull.number, &body)?;
    }
    (scene.say)(&format!("its pull request is {}", pull.url));
    Ok(Outcome::Opened { number: pull.number, url: pull.url })
}

/// Replaces only what the candidate contains, or what this task put there or took over.
fn push(scene: &Scene<'_>, head: Oid) -> Attempt<()> {
    let (store, record) = (scene.store, &scene.task.record);
    let old = fetch_branch(scene)?;
    if old == Some(head) {
        return Ok(());
    }
    if let Some(tip) = old {
        let earlier = [record.pull_request.as_ref().map(|pull| pull.head), record.adopted.as_ref().map(|it| it.head)];
        if !earlier.contains(&old) && !store.repo().contains(head, tip)? {
            return Err(Cause::ForeignHead(tip).into());
        }
    }
    let update = Update { name: scene.task.shared_branch().full(), old, new: Some(head) };
    match store.repo().push(&store.remote_name(), std::slice::from_ref(&update), true, scene.lock) {
        Ok(()) => Ok(store.track(&update)?),
        Err(error) => match fetch_branch(scene)? {
            now if now == Some(head) => Ok(()),
            now @ Some(tip) if now != old => Err(Cause::ForeignHead(tip).into()),
            _ => Err(error.into()),
        },
    }
}

/// The contract and the evidence. It has no logs, which stay on this machine.
fn summary(scene: &Scene<'_>, head: Oid) -> Result<String> {
    let (judge, task) = (&scene.judge, scene.task);
    let gated = task.record.proposal;
    let criteria = judge.criteria(task)?;
    let criteria = criteria.iter().map(|it| format!("{} ({}): {}", it.criterion.id, it.progress, it.criterion.text));
    let checks = judge.cell_states(task, gated.as_ref())?;
    let checks = checks.iter().map(|(cell, state)| format!("{}: {}", cell.label(), state.word()));
    let verdicts = judge.required_roles(task).into_iter().map(|role| match judge.approval(task, &role) {
        Some(verdict) => format!("{role}: approved by {}", verdict.by),
        None => format!("{role}: waiting"),
    });
    let tested = gated.map(|gated| format!(", gated on {} as tree {}", gated.tip, gated.tree)).unwrap_or_default();
    let parts = [
        Some(BEGIN.to_owned()),
        section("Objective", task.contract.objective.lines().map(str::to_owned).collect()),
        section("Criteria", criteria.collect()),
        section("Checks", checks.collect()),
        section("Verdicts", verdicts.collect()),
        Some(format!("As of candidate {head}{tested}. `git progression status {}` has the present state.", task.id())),
        Some(END.to_owned()),
    ];
    Ok(parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n"))
}

/// In an indented code block, text mentions nobody, closes no issue and is no markup. No line can end the block.
fn section(title: &str, mut lines: Vec<String>) -> Option<String> {
    let more = lines.split_off(lines.len().min(MOST_LINES)).len();
    lines.extend((more > 0).then(|| format!("and {more} more")));
    let block: String = lines.iter().map(|line| format!("\n    {}", text::one_line(line, MOST_CHARACTERS))).collect();
    (!lines.is_empty()).then(|| format!("### {title}\n{block}"))
}

fn with_summary(body: &str, summary: &str) -> String {
    match body.split_once(BEGIN).and_then(|(before, rest)| Some((before, rest.rsplit_once(END)?.1))) {
        Some((before, after)) => format!("{before}{summary}{after}"),
        None => format!("{body}\n\n{summary}").trim_start_matches('\n').to_owned(),
    }
}
