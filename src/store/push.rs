//! Appends on the remote, whose ref is the lock when state is shared.

use super::{Alongside, Draft, Remote, Scope, Store, Stored};
use crate::git::Update;
use crate::model::{Code, Error, Oid, Phase, Result};
use crate::process::fault;

impl Store {
    pub(super) fn append_remotely(
        &self,
        remote: &Remote,
        draft: &Draft<'_>,
        stored: &Stored,
        own: &Update,
        alongside: &Alongside<'_>,
    ) -> Result<bool> {
        let task = &stored.task;
        let mut branches: Vec<_> = alongside.refs.iter().cloned().chain(self.branch_update(draft)?).collect();
        let there = Update { name: remote.name_for(&own.name), ..own.clone() };
        // The user's pre-push hook is for code, and may be what uploads its large files.
        let with_code = branches.iter().any(|update| update.new.is_some());
        let updates: Vec<_> = branches.iter().cloned().chain([there]).collect();
        let mut pushed = self.repo().push(&remote.name, &updates, with_code, alongside.lock);
        let refused = |error: &Error| {
            error.code == Code::RemoteRefused && !error.facts.iter().any(|fact| fact.contains("stale info"))
        };
        if !branches.is_empty() && !with_code && pushed.as_ref().is_err_and(refused) {
            // A host that deletes no branch must not keep the task from ending.
            pushed = self.repo().push(&remote.name, &updates[branches.len()..], false, alongside.lock);
            branches.clear();
        }
        let Err(error) = pushed else {
            fault::point("after-push");
            // If a fetch of ours was quicker, these refs are already there or further.
            self.repo().swap(std::slice::from_ref(own))?;
            self.mark_verified(own.old, stored)?;
            return branches.iter().try_for_each(|update| self.track(update)).map(|()| true);
        };
        // An error proves nothing, so the remote is read back.
        let scope = Scope::Task { id: task.id(), base: Some(&task.contract.base) };
        self.refresh(scope).map_err(|unread| if unread.code == Code::Remote { error.clone() } else { unread })?;
        let now = self.repo().read_ref_surely(&own.name)?;
        if now.map_or(Ok(false), |now| self.repo().contains(now, stored.head))? {
            return Ok(true);
        }
        let seat = self.judge(&task.contract.base)?.seat;
        let mut moved =
            now != own.old || seat != draft.judge.seat || self.control()?.map(|(head, _)| head) != draft.control;
        for update in &branches {
            moved |= self.repo().read_ref_surely(&self.tracking_of(update))? != update.old;
        }
        // The server was busy with the same refs, and whoever held them gave up.
        let busy = error.facts.iter().any(|fact| fact.contains("cannot lock ref") && !fact.contains("cannot create"));
        if moved || busy { Ok(false) } else { Err(self.explain_refusal(remote, error)) }
    }

    fn explain_refusal(&self, remote: &Remote, error: Error) -> Error {
        let by_our_hook = error.facts.iter().any(|fact| fact.contains("next: "));
        if error.code != Code::RemoteRefused || by_our_hook || remote.prefix.starts_with("refs/heads/") {
            return error;
        }
        error.next("if the host takes only branches, set `ref-prefix = \"refs/heads/progression\"` in the policy")
    }

    /// Shows new work on the remote as a branch, and deletes that at the end. Commits that someone else pushed there are left alone.
    fn branch_update(&self, draft: &Draft<'_>) -> Result<Option<Update>> {
        let (task, previous) = (draft.task(), draft.previous.as_ref().map(|stored| &stored.task.record));
        let branch = task.shared_branch();
        let old = self.repo().read_ref(&self.tracking_ref(&branch))?;
        if task.record.phase == Phase::Done {
            let ours = old.is_some() && old == task.record.work && task.record.adopted.is_none();
            return Ok(ours.then(|| Update { name: branch.full(), old, new: None }));
        }
        let pushed = previous.and_then(|record| record.work);
        let fresh =
            |work: &Oid| Some(*work) != pushed && Some(*work) != task.record.start && !task.record.phase.has_ended();
        let Some(work) = task.record.work.filter(fresh) else { return Ok(None) };
        let ours = old == pushed || old.map_or(Ok(true), |old| self.repo().contains(work, old))?;
        Ok((ours && old != Some(work)).then(|| Update { name: branch.full(), old, new: Some(work) }))
    }

    fn tracking_of(&self, update: &Update) -> String {
        update.name.replacen("refs/heads/", &format!("refs/remotes/{}/", self.remote_name()), 1)
    }

    /// Git does this itself only for the branches that the clone is set to fetch.
    pub fn track(&self, pushed: &Update) -> Result<()> {
        let name = self.tracking_of(pushed);
        if self.repo().read_ref(&name)? == pushed.old {
            self.repo().swap(&[Update { name, ..pushed.clone() }])?;
        }
        Ok(())
    }
}
