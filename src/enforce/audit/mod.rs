//! `audit`: replays every task, and accounts for each commit of the base.

mod chains;
mod line;
mod report;

use std::collections::BTreeMap;

use chains::{Chains, Replayed, Sound};
use line::Line;
pub use report::{Accounted, Audit, Broken, Class, CommitAudit, Lost, Standing};

use super::hook::{Server, also_protected};
use super::state::State;
use crate::facts::Objects;
use crate::git::Repo;
use crate::model::{Branch, Code, Error, Event, Note, Oid, Proposal, REF_PREFIX, Result, Step, Task};
use crate::rules::{self, Facts, Judge, Seat};
use crate::store::{Scope, Store, Trouble, task_ref};

/// Audits `branch`, or the default one. `since` is a revision on its first-parent line.
///
/// It fetches first. A failed audit is no error here: see [`Audit::require_passed`].
pub fn audit(store: &Store, branch: Option<&Branch>, since: Option<&str>) -> Result<Audit> {
    let (fresh, mut broken) = match fetch(store, branch) {
        Err(error) if error.code == Code::Remote => (false, Vec::new()),
        troubles => {
            let name = |id: Option<_>| id.map_or_else(|| REF_PREFIX.to_owned(), |id| task_ref(&id));
            (true, troubles?.into_iter().map(|trouble| Broken::new(name(trouble.task), trouble.error)).collect())
        }
    };
    let view = View::open(store, branch)?;
    let line = &view.line;
    let asked = match since.map(|spec| store.repo().resolve(spec)).transpose()? {
        Some(commit) => Some(line.place(commit).ok_or_else(|| {
            Code::UnknownCommit.error(format!("{} has never been the tip of {}", commit.short(), line.branch))
        })?),
        None => None,
    };
    let since = if asked.is_some() { asked } else { line.start(&view.facts)? };
    let all = view.replay(|facts, sound| {
        let (claim, missing) = (line.claim(facts, &sound)?, line.missing(facts, &sound)?);
        Ok((claim.is_some() || missing.is_some()).then_some((claim, missing)))
    })?;
    let (claims, missing): (Vec<_>, Vec<_>) = all.found.into_iter().unzip();
    let claims: Vec<_> = claims.into_iter().flatten().collect();
    let missing = missing.into_iter().flatten().filter(|missing| missing.parted >= asked);
    let mut lost: Vec<_> = missing.map(|missing| line.account_for_missing(missing, &all.control.explained)).collect();
    lost.sort_by(|a, b| a.task.cmp(&b.task));
    let start = since.map_or(line.commits.len(), |since| since + 1);
    let mut commits = line.account(&view.facts, start, &claims, &all.control.explained);
    commits.reverse();
    let mut counts = BTreeMap::new();
    commits.iter().for_each(|accounted| *counts.entry(accounted.class).or_default() += 1);
    broken.extend(all.broken);
    let Replayed { tasks, transitions, unsigned, .. } = all;
    let (branch, since) = (line.branch.clone(), since.map(|since| line.commits[since]));
    Ok(Audit { branch, since, fresh, tasks, transitions, unsigned, broken, counts, commits, lost })
}

/// Passes a commit that has landed on `branch`, or a candidate for it whose evidence is complete.
///
/// A hold may be news, so this fails if the remote cannot be reached.
pub fn audit_commit(store: &Store, branch: Option<&Branch>, spec: &str) -> Result<CommitAudit> {
    let troubles = fetch(store, branch)?;
    if let Some(trouble) = troubles.iter().find(|trouble| trouble.task.is_none()) {
        return Err(trouble.error.clone());
    }
    let commit = store.repo().resolve(spec)?;
    let view = View::open(store, branch)?;
    let (line, place) = (&view.line, view.line.place(commit));
    let all = view.replay(|facts, sound| {
        let task = &sound.task;
        let is_candidate = task.candidate() == Some(commit) && task.contract.base == line.branch;
        let claim = line.claim(facts, &sound)?;
        let covers = claim.as_ref().zip(place).is_some_and(|(claim, place)| claim.places.contains(&place));
        let troubled = troubles.iter().any(|trouble| trouble.task.as_ref() == Some(task.id()));
        Ok(((is_candidate || covers) && !troubled).then_some((claim, sound.task)))
    })?;
    let (claims, tasks): (Vec<_>, Vec<_>) = all.found.into_iter().unzip();
    let claims: Vec<_> = claims.into_iter().flatten().collect();
    let landings = match place {
        Some(place) => line.account(&view.facts, place, &claims, &all.control.explained).drain(..1).collect(),
        None => claims.into_iter().map(|claim| claim.accounted).collect::<Vec<_>>(),
    };
    let passed = |standing, task, class| Ok(CommitAudit { commit, branch: line.branch.clone(), standing, task, class });
    if let Some(landing) = landings.iter().find(|landing| landing.class != Class::Unexplained) {
        return passed(Standing::Landed, landing.task.clone(), Some(landing.class));
    }
    let mut reasons: Vec<_> = landings.into_iter().filter_map(|landing| landing.note).collect();
    for task in tasks.iter().filter(|_| place.is_none()) {
        match view.require_ready(task, all.control.hold.as_ref()) {
            Ok(()) => return passed(Standing::Candidate, Some(task.id().clone()), None),
            Err(Error { message, facts, .. }) => reasons.extend([message].into_iter().chain(facts)),
        }
    }
    Err(Code::AuditFailed
        .error(format!("no sound task has landed {} on {}, or has the evidence to", commit.short(), line.branch))
        .facts(reasons)
        .next(
            tasks
                .first()
                .map_or("git progression audit".to_owned(), |task| format!("git progression status {}", task.id())),
        ))
}

/// A clone that has lost sight of the shared tasks would call their landings unexplained.
fn fetch(store: &Store, branch: Option<&Branch>) -> Result<Vec<Trouble>> {
    let troubles = store.fetch_with(Scope::All, branch.cloned().as_slice())?;
    if store.repo().main_worktree().is_some() && super::installed(store.repo()).is_none() {
        store.remote_for_writing(None)?;
    }
    Ok(troubles)
}

/// The chains on a server that break the rules.
pub(super) fn broken_on(server: &Server<'_>) -> Result<Vec<Broken>> {
    let facts = &Objects::new(server.facts.repo.read_only()?);
    let tip = &|repo: &Repo, branch: &Branch| repo.read_ref(&branch.full()).ok().flatten();
    let chains =
        Chains { facts, state: &server.state, authority: server.authority()?, tip, guarded: &server.protected };
    Ok(chains.replay(|_, _| Ok(None::<()>))?.broken)
}

/// A clone's state, through a handle that writes nothing into it.
struct View {
    facts: Objects,
    state: State,
    authority: Oid,
    /// What a branch's name follows in the ref of its tip.
    branches: String,
    /// The audited branch, the default one, and on a server the protected ones.
    guarded: Vec<Branch>,
    line: Line,
}

impl View {
    fn open(store: &Store, branch: Option<&Branch>) -> Result<Self> {
        let (default, authority) = (store.default_branch()?, store.authority()?);
        let branch = branch.unwrap_or(default);
        let tip = if branch == default { authority } else { store.tip(branch)? };
        let facts = Objects::new(store.repo().read_only()?);
        let policy = facts.policy(authority)?;
        let is_server = policy.share && store.repo().main_worktree().is_none() && store.remote()?.is_none();
        let prefix = if is_server { policy.ref_prefix.clone() } else { REF_PREFIX.to_owned() };
        let branches = store.base_ref(branch)?.strip_suffix(branch.as_str()).unwrap_or_default().to_owned();
        let line = Line::read(&facts, branch.clone(), tip, authority, branch == default)?;
        let guarded = [vec![branch.clone(), default.clone()], also_protected(store.repo())?].concat();
        Ok(Self { facts, state: State { prefix }, authority, branches, guarded, line })
    }

    fn replay<T: Send>(&self, look: impl Fn(&Objects, Sound) -> Result<Option<T>> + Sync) -> Result<Replayed<T>> {
        let Self { facts, state, authority, branches, guarded, .. } = self;
        let tip = &|repo: &Repo, branch: &Branch| repo.read_ref(&format!("{branches}{branch}")).ok().flatten();
        Chains { facts, state, authority: *authority, tip, guarded }.replay(look)
    }

    /// Refuses unless, under today's policy, the task could land on the tip that it was gated on.
    fn require_ready(&self, task: &Task, hold_on_all: Option<&Note>) -> Result<()> {
        let landing = Event { steps: vec![Step::Fenced], ..task.record.event.clone() };
        rules::refuse_under_hold_on_all(&landing, hold_on_all)?;
        let on_line = |proposal: &Proposal| self.line.place(proposal.tip).is_some();
        let proposal = task.record.proposal.filter(on_line).ok_or_else(|| {
            Code::NoEvidence.error(format!("{} has not been gated on a tip of {}", task.id(), self.line.branch))
        })?;
        let judge = |tip| Judge::new(&self.facts, Seat { tip, authority: self.authority, ..Seat::from(&landing) });
        judge(proposal.tip)?.require_landable(task, &proposal)?;
        judge(self.line.tip())?.require_evidence(task)
    }
}
