//! Appends on the remote, whose ref is the lock when state is shared.

use std::time::Duration;

use super::{Alongside, CONTROL_REF, Draft, Remote, Scope, Store, Stored};
use crate::git::Update;
use crate::model::{Branch, Code, Error, Land, Oid, Phase, Result, Step};
use crate::process::{Lock, fault, interrupt};

/// How long to wait, time after time, for a server that is busy with our refs.
const PAUSES_MS: [u64; 5] = [20, 80, 300, 800, 1800];

/// One transition on its way to the remote.
struct Push<'a> {
    store: &'a Store,
    remote: &'a Remote,
    draft: &'a Draft<'a>,
    stored: &'a Stored,
    /// The task's ref.
    own: &'a Update,
    /// The base, in a landing.
    required: &'a [Update],
    /// The task's branch.
    branch: Option<Update>,
    lock: Option<&'a Lock>,
}

impl Store {
    pub(super) fn append_remotely(
        &self,
        remote: &Remote,
        draft: &Draft<'_>,
        stored: &Stored,
        own: &Update,
        alongside: &Alongside<'_>,
    ) -> Result<bool> {
        let (required, branch, lock) = (&alongside.refs[..], self.branch_update(draft)?, alongside.lock);
        Push { store: self, remote, draft, stored, own, required, branch, lock }.run()
    }

    /// Shows new work on the remote as a branch, and deletes that at the end. Commits that someone
    /// else pushed there are left alone.
    fn branch_update(&self, draft: &Draft<'_>) -> Result<Option<Update>> {
        let task = draft.task();
        let branch = task.shared_branch();
        // An adopted branch is not ours, and may be someone's base. Only a pull request needs it to move.
        let needed = task.record.adopted.is_none() || draft.judge.policy.land == Land::PullRequest;
        if !needed || branch == *self.default_branch()? {
            return Ok(None);
        }
        let old = self.repo().read_ref(&self.tracking_ref(&branch))?;
        if task.record.phase == Phase::Done {
            let ours = old.is_some() && old == task.record.work && task.record.adopted.is_none();
            return Ok(ours.then(|| Update { name: branch.full(), old, new: None }));
        }
        let Some(work) = draft.new_work() else { return Ok(None) };
        let ours = old == draft.earlier_work() || old.map_or(Ok(true), |old| self.repo().contains(work, old))?;
        Ok((ours && old != Some(work)).then(|| Update { name: branch.full(), old, new: Some(work) }))
    }
}

impl Draft<'_> {
    fn earlier_work(&self) -> Option<Oid> {
        self.previous.as_ref()?.task.record.work
    }

    /// The commit that this transition brings to an open task.
    fn new_work(&self) -> Option<Oid> {
        let record = &self.task().record;
        record.work.filter(|_| ![self.earlier_work(), record.start].contains(&record.work) && !record.phase.has_ended())
    }
}

impl Push<'_> {
    fn run(mut self) -> Result<bool> {
        self.store.repo().expect_swap()?;
        if self.misses_first_hold()? {
            return self.read_back().map(|()| false);
        }
        let mut pauses = PAUSES_MS.into_iter();
        loop {
            let Err(error) = self.send() else { return self.note_won().map(|()| true) };
            // An error proves nothing, so the remote is read back.
            self.read_back().map_err(|unread| if unread.code == Code::Remote { unknown(&error) } else { unread })?;
            if self.has_arrived()? {
                return self.complete_branch().map(|()| true);
            } else if self.is_outdated()? {
                return Ok(false);
            } else if is_busy(&error) {
                let pause = pauses.next().ok_or_else(|| self.stuck(error))?;
                interrupt::sleep(Duration::from_millis(pause))?;
            } else if error.code != Code::RemoteRefused || !self.drop_needless_branch() {
                return Err(self.explain(error));
            }
        }
    }

    /// A host may delete no branch, or protect an adopted one. The transition keeps the work without either.
    fn drop_needless_branch(&mut self) -> bool {
        let adopted = self.stored.task.record.adopted.is_some();
        self.branch.take_if(|branch| adopted || branch.new.is_none()).is_some()
    }

    fn branches(&self) -> impl Iterator<Item = &Update> {
        self.required.iter().chain(&self.branch)
    }

    fn send(&self) -> Result<()> {
        // Git compares this lease with what the server lists. So a hold on all tasks either stops a
        // landing here, or comes after its intent is on the server, and names it as in flight.
        let control =
            self.draft.control.map(|at| Update { name: CONTROL_REF.to_owned(), old: Some(at), new: Some(at) });
        let updates = self.branches().chain([self.own]).chain(&control).map(|update| self.remote.update_for(update));
        // The user's pre-push hook is for code, and may be what uploads its large files.
        let with_hooks = self.draft.new_work().is_some() || self.branches().any(|update| update.new.is_some());
        self.store.repo().push(&self.remote.name, &updates.collect::<Vec<_>>(), with_hooks, self.lock)
    }

    /// No lease can say that a ref is still absent without asking to delete it, so a landing asks.
    fn misses_first_hold(&self) -> Result<bool> {
        if self.draft.control.is_some() || !self.stored.task.record.event.steps.contains(&Step::Fenced) {
            return Ok(false);
        }
        let name = self.remote.name_for(CONTROL_REF);
        Ok(self.store.repo().list_remote(&self.remote.name, &[&name])?.iter().any(|(_, listed)| *listed == name))
    }

    fn note_won(&self) -> Result<()> {
        fault::point("after-push");
        // If a fetch of ours was quicker, the ref is already there or further.
        self.store.repo().swap(std::slice::from_ref(self.own))?;
        self.store.mark_verified(self.own.old, self.stored)?;
        self.branches().try_for_each(|update| self.store.track(update))
    }

    fn read_back(&self) -> Result<()> {
        let task = &self.stored.task;
        let branches: [Branch; 2] = [task.contract.base.clone(), task.shared_branch()];
        self.store.refresh_with(Scope::Task(task.id()), &branches).map(drop)
    }

    fn has_arrived(&self) -> Result<bool> {
        let now = self.store.repo().read_ref_surely(&self.own.name)?;
        now.map_or(Ok(false), |now| self.store.repo().contains(now, self.stored.head))
    }

    /// A server that dies between two refs can take the transition and not its branch.
    fn complete_branch(&self) -> Result<()> {
        let Some(branch) = &self.branch else { return Ok(()) };
        // The transition keeps the work, so it stands even if this fails too.
        if !self.has_moved(branch)?
            && self.store.repo().push(&self.remote.name, std::slice::from_ref(branch), false, self.lock).is_ok()
        {
            self.store.track(branch)?;
        }
        Ok(())
    }

    fn has_moved(&self, branch: &Update) -> Result<bool> {
        Ok(self.store.repo().read_ref_surely(&self.store.tracking_of(branch))? != branch.old)
    }

    /// Whether anything that the transition was decided on has changed.
    fn is_outdated(&self) -> Result<bool> {
        let store = self.store;
        let changed = store.find(self.stored.task.id())?.map(|now| now.head) != self.own.old
            || store.next_judge(self.draft.previous.as_ref(), &self.stored.task.contract.base)?.0.seat
                != self.draft.judge.seat
            || store.control()?.map(|(head, _)| head) != self.draft.control;
        self.branches().try_fold(changed, |changed, branch| Ok(changed || self.has_moved(branch)?))
    }

    fn stuck(&self, error: Error) -> Error {
        Code::RefLocked
            .error(format!("a ref stays locked on {}", self.remote.name))
            .facts(error.facts)
            .fact("another push is still writing there, or one died and left a lock file")
            .next("try again; if it stays, have the server's keeper remove the .lock file while no git runs there")
    }

    fn explain(&self, error: Error) -> Error {
        let remote = &self.remote.name;
        if error.code == Code::Remote {
            return Code::RemoteRefused
                .error(format!("{remote} can be read, but the push to it failed"))
                .facts(error.facts)
                .next(format!("see that you may push to {remote}, and run the command again"));
        }
        if let Some((theirs, ours)) = error.facts.iter().find_map(|fact| clash(fact)) {
            return Code::InTheWay
                .error(format!("{remote} has {theirs}, so git cannot make {ours} there"))
                .next(format!("rename or delete {theirs} on {remote}, and run the command again"));
        }
        let by_our_hook = error.facts.iter().any(|fact| fact.contains("next: "));
        if error.code != Code::RemoteRefused || by_our_hook {
            error
        } else if self.own.old.is_none() && !self.remote.prefix.starts_with("refs/heads/") {
            error.next("if the host takes only branches, set `ref-prefix = \"refs/heads/progression\"` in the policy")
        } else if self.required.is_empty() {
            error.next(format!("see that you may push to {remote}, and run the command again"))
        } else {
            error.next("if the host protects the branch, set `land = \"pull-request\"` in the policy")
        }
    }
}

fn is_busy(error: &Error) -> bool {
    let says = |text: &str| error.facts.iter().any(|fact| fact.contains(text));
    says(".lock'") || (says("cannot lock ref") && !says("cannot create"))
}

/// The two refs of which git says that one would be the other's folder.
fn clash(said: &str) -> Option<(&str, &str)> {
    let (before, after) = said.split_once("' exists; cannot create '")?;
    Some((before.rsplit_once('\'')?.1, after.split_once('\'')?.0))
}

fn unknown(error: &Error) -> Error {
    error.clone().fact("whether it took the push is not known").next("run the command again: it reads the remote first")
}
