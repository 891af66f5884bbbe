//! The repository's own chain, and swaps of refs that are not a task's.

use super::{CONTROL_REF, Scope, Store};
use crate::facts::stored;
use crate::git::{Identity, NewCommit, Update};
use crate::model::{Code, Control, ControlEvent, ControlStep, Oid, Person, Result, Uid, text};
use crate::process::{self, clock};
use crate::rules::{self, Facts};

impl Store {
    pub fn control(&self) -> Result<Option<(Oid, Control)>> {
        self.control_in(CONTROL_REF)
    }

    /// A server keeps the chain under its policy's `ref-prefix`.
    pub fn control_in(&self, name: &str) -> Result<Option<(Oid, Control)>> {
        let read = |head| Ok((head, stored::read_control(self.repo(), self.facts.commit(head)?.tree)?));
        self.repo().read_ref(name)?.map(read).transpose()
    }

    pub fn update_control(&self, step: &ControlStep) -> Result<Control> {
        self.until_won(|| {
            let authority = self.authority()?;
            let event = ControlEvent { actor: self.actor(authority)?, at: clock::now(), authority, step: step.clone() };
            let (old, control, tree, message) = self.next_control(CONTROL_REF, &event)?;
            let new = self.write_commit(tree, old.as_slice(), None, &message, event.actor.signer.is_some())?;
            let won = self.swap_shared(&[Update { name: CONTROL_REF.to_owned(), old, new: Some(new) }])?;
            Ok(won.then_some(control))
        })
    }

    /// Gives the repository that we run in its id, in the ref `name`. A server has no identity or key of its own.
    pub fn found(&self, name: &str, id: &Uid, authority: Oid) -> Result<()> {
        let server = Identity { name: "git progression".to_owned(), email: "hook@server.invalid".to_owned() };
        let event = ControlEvent {
            actor: Person::with_email(&server.email),
            at: clock::now(),
            authority,
            step: ControlStep::Founded(id.clone()),
        };
        self.until_won(|| {
            let (old, _, tree, message) = self.next_control(name, &event)?;
            let commit = NewCommit {
                tree,
                parents: old.as_slice(),
                author: &server,
                committer: &server,
                at: event.at,
                message: &message,
            };
            let new = self.repo().write_commit(&commit, |_| Ok(None))?;
            Ok(self.repo().swap(&[Update { name: name.to_owned(), old, new: Some(new) }])?.then_some(()))
        })
    }

    fn next_control(&self, name: &str, event: &ControlEvent) -> Result<(Option<Oid>, Control, Oid, String)> {
        let (old, previous) = self.control_in(name)?.unzip();
        let control = rules::control::apply(previous.as_ref(), event, &self.facts)?;
        let tree = stored::write_control(self.repo(), &control)?;
        Ok((
            old,
            control,
            tree,
            format!("{}\n\nNonce: {}\n", text::one_line(&event.step.summary(), 200), process::random()),
        ))
    }

    /// Swaps refs of ours wherever the lock is. A lost reply is read back. False after a lost race.
    pub(super) fn swap_shared(&self, updates: &[Update]) -> Result<bool> {
        let Some(remote) = self.remote_for_writing(None)? else { return self.repo().swap(updates) };
        let there: Vec<_> =
            updates.iter().map(|update| Update { name: remote.name_for(&update.name), ..update.clone() }).collect();
        let Err(error) = self.repo().push(&remote.name, &there, false, None) else {
            return self.repo().swap(updates).map(|_| true);
        };
        let before = self.authority()?;
        self.fetch(Scope::All).map_err(|unread| if unread.code == Code::Remote { error.clone() } else { unread })?;
        for update in updates {
            let now = self.repo().read_ref_surely(&update.name)?;
            match now.zip(update.new) {
                Some((now, new)) if self.repo().contains(now, new)? => return Ok(true),
                _ if now != update.old => return Ok(false),
                _ => {}
            }
        }
        if before == self.authority()? { Err(error) } else { Ok(false) }
    }
}
