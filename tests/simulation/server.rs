//! The remote: its refs, and a model of the hook's plumbing around the real rules.

use std::collections::BTreeMap;
use std::rc::Rc;

use git_progression::model::{Effect, Note, Oid, Step, Task};
use git_progression::rules::{self, Facts, Judge, Seat};

use crate::objects::Objects;
use crate::promises::{Commit, Witness};

/// The server's refs, or a clone's last sight of them.
#[derive(Clone)]
pub struct Refs {
    pub base: Oid,
    pub tasks: BTreeMap<&'static str, Oid>,
    pub hold_on_all: Option<Note>,
}

/// One transition, and perhaps the base from one commit to another.
#[derive(Debug, Clone, Copy)]
pub struct Push {
    pub id: &'static str,
    pub old: Option<Oid>,
    pub new: Oid,
    pub base: Option<(Oid, Oid)>,
}

pub struct Server {
    pub objects: Objects,
    pub refs: Refs,
}

impl Server {
    pub fn admits(&self, push: &Push) -> bool {
        self.refs.tasks.get(push.id).copied() == push.old
            && self.admits_transition(push)
            && push.base.is_none_or(|(old, new)| old == self.refs.base && self.admits_landing(push, old, new))
    }

    fn admits_transition(&self, push: &Push) -> bool {
        let (facts, tip) = (&self.objects, self.refs.base);
        let (previous, task) = (push.old.map(|old| &**facts.stored(old)), &**facts.stored(push.new));
        let event = &task.record.event;
        let current = facts.first_parents(tip).any(|id| id == event.policy)
            && facts.policy_id(event.policy) == facts.policy_id(tip);
        let pending = previous.and_then(|task| task.intent.as_ref()?.effect.landing());
        let overlooks_landing = pending
            .is_some_and(|landing| facts.reaches(tip, landing.commit) && !facts.reaches(event.policy, landing.commit));
        current
            && !overlooks_landing
            && facts.read(push.new).author == event.actor.email
            && rules::refuse_under_hold_on_all(event, self.refs.hold_on_all.as_ref()).is_ok()
            && rules::apply(previous, event, facts).is_ok_and(|made| made == *task)
    }

    fn admits_landing(&self, push: &Push, old: Oid, new: Oid) -> bool {
        let task = self.objects.stored(push.new);
        let Some(Effect::Land { proposal }) = task.intent.as_ref().map(|intent| &intent.effect) else { return false };
        let seat = Seat { tip: old, authority: old, ..Seat::from(&task.record.event) };
        task.record.event.steps.contains(&Step::Fenced)
            && push.old.is_some_and(|known| self.objects.stored(known).intent == task.intent)
            && (proposal.tip, proposal.commit) == (old, new)
            && Judge::new(&self.objects, seat).and_then(|judge| judge.require_landable(task, proposal)).is_ok()
    }
}

impl Witness for Server {
    fn base(&self) -> Oid {
        self.refs.base
    }

    fn heads(&self) -> BTreeMap<String, Oid> {
        self.refs.tasks.iter().map(|(&id, &head)| (id.to_owned(), head)).collect()
    }

    fn commit(&self, id: Oid) -> Rc<Commit> {
        self.objects.read(id).clone()
    }

    fn task(&self, transition: Oid) -> Rc<Task> {
        self.objects.stored(transition).clone()
    }

    fn changed(&self, before: Oid, after: Oid) -> Vec<String> {
        self.objects.changes(before, after).unwrap().to_vec()
    }

    fn reaches(&self, from: Oid, commit: Oid) -> bool {
        self.objects.reaches(from, commit)
    }
}
