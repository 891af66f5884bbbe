//! Appends a transition: one compare-and-swap on one ref.

use std::time::Duration;

use super::{CONTROL_REF, Store, Stored, task_ref};
use crate::facts::stored;
use crate::git::Update;
use crate::model::{Branch, Code, Error, Event, Note, Oid, Result, Step, Task, TaskId, text};
use crate::process::{self, Lock, fault, interrupt};
use crate::rules::{self, Facts, Judge};

/// The next transition of a task, while its steps are being chosen.
pub struct Draft<'a> {
    pub judge: Judge<'a>,
    /// The hold on all tasks.
    pub hold_on_all: Option<Note>,
    pub(super) previous: Option<Stored>,
    event: Event,
    task: Option<Task>,
    pub(super) control: Option<Oid>,
    /// What the ref holds, which is not `previous` while several transitions go in one swap.
    expected: Option<Oid>,
    /// Why the base cannot judge it. The task can then only be abandoned, under its last policy.
    unjudged: Option<Error>,
}

impl Draft<'_> {
    /// Adds a step, or refuses it and stays as it was.
    pub fn push(&mut self, step: Step) -> Result<()> {
        self.push_all([step])
    }

    pub fn push_all(&mut self, steps: impl IntoIterator<Item = Step>) -> Result<()> {
        let mut event = self.event.clone();
        event.steps.extend(steps);
        if let Some(error) = self.unjudged.as_ref().filter(|_| !matches!(event.steps[..], [Step::Abandoned { .. }])) {
            return Err(error.clone());
        }
        rules::refuse_under_hold_on_all(&event, self.hold_on_all.as_ref())?;
        self.task = Some(rules::apply(self.previous.as_ref().map(|stored| &stored.task), &event, self.judge.facts)?);
        self.event = event;
        Ok(())
    }

    /// The task after the steps so far.
    pub fn task(&self) -> &Task {
        let previous = self.previous.as_ref().map(|stored| &stored.task);
        self.task.as_ref().or(previous).expect("a draft has a previous transition or an admission")
    }

    pub fn is_empty(&self) -> bool {
        self.event.steps.is_empty()
    }

    /// Notes that the actor has confirmed, at a terminal, that they answer for their own task.
    pub fn confirm(&mut self) {
        self.event.confirmed = true;
    }
}

/// What goes with an append.
#[derive(Default)]
pub struct Alongside<'a> {
    /// Refs that move in the same transaction: on the remote, when state is shared.
    pub refs: Vec<Update>,
    /// Runs while the refs are locked, when state is not shared.
    pub while_locked: Option<&'a dyn Fn() -> Result<()>>,
    pub lock: Option<&'a Lock>,
}

impl Store {
    pub fn draft(&self, stored: &Stored) -> Result<Draft<'_>> {
        self.start_draft(Some(stored.clone()), &stored.task.contract.base)
    }

    /// A draft for a task that does not exist yet.
    pub fn first_draft(&self, base: &Branch) -> Result<Draft<'_>> {
        self.start_draft(None, base)
    }

    /// The judge of the next transition. If the base is gone, broken or rewritten, that is the task's
    /// last one, and comes with the reason.
    pub(super) fn next_judge(&self, previous: Option<&Stored>, base: &Branch) -> Result<(Judge<'_>, Option<Error>)> {
        let judge = self.judge(base).and_then(|judge| {
            previous.map_or(Ok(()), |stored| judge.require_policy_not_older(&stored.task.record.event)).map(|()| judge)
        });
        Ok(match (judge, previous) {
            (Err(error), Some(Stored { task, .. }))
                if matches!(error.code, Code::UnknownBranch | Code::BadPolicy | Code::StalePolicy) =>
            {
                let last = rules::Seat::from(&task.record.event);
                let authority =
                    self.authority().ok().filter(|tip| self.facts.policy(*tip).is_ok()).unwrap_or(last.authority);
                let seat = rules::Seat { actor: self.actor(authority)?, clone: self.clone_id()?, authority, ..last };
                (Judge::new(&self.facts, seat)?, Some(error))
            }
            (judge, _) => (judge?, None),
        })
    }

    fn start_draft(&self, previous: Option<Stored>, base: &Branch) -> Result<Draft<'_>> {
        let (judge, unjudged) = self.next_judge(previous.as_ref(), base)?;
        let (control, state) = self.control()?.unzip();
        let (repository, hold_on_all) = state.map(|state| (state.repository, state.hold)).unwrap_or_default();
        let rules::Seat { actor, clone, tip, authority } = judge.seat.clone();
        let event = Event {
            actor,
            clone,
            at: process::clock::now(),
            policy: tip,
            authority,
            repository,
            confirmed: false,
            steps: Vec::new(),
        };
        let expected = previous.as_ref().map(|stored| stored.head);
        Ok(Draft { judge, hold_on_all, previous, event, task: None, control, expected, unjudged })
    }

    /// Judges the draft again on the newest tips, after a fetch.
    pub fn catch_up<'a>(&self, draft: &mut Draft<'a>) -> Result<()> {
        let (tip, authority) = (self.tip(&draft.task().contract.base)?, self.authority()?);
        draft.judge = Judge::new(
            draft.judge.facts,
            rules::Seat { tip, authority, actor: self.actor(authority)?, ..draft.judge.seat.clone() },
        )?;
        (draft.event.policy, draft.event.authority, draft.event.actor) =
            (tip, authority, draft.judge.seat.actor.clone());
        if draft.is_empty() { Ok(()) } else { draft.push_all([]) }
    }

    /// Writes the draft's commit, and goes on from it. Both then land in one swap.
    pub fn continue_draft<'a>(&'a self, draft: &Draft<'a>) -> Result<Draft<'a>> {
        Ok(Draft { expected: draft.expected, ..self.draft(&self.seal(draft)?)? })
    }

    fn seal(&self, draft: &Draft<'_>) -> Result<Stored> {
        let (task, previous) = (draft.task(), draft.previous.as_ref());
        let before =
            previous.map(|stored| Ok::<_, Error>((&stored.task, self.facts.commit(stored.head)?.tree))).transpose()?;
        let tree = stored::write_task(self.repo(), task, before)?;
        let kept = stored::kept_commits(previous.map(|stored| &stored.task), task);
        let old = previous.map(|stored| &stored.task);
        let durable: Vec<_> = old.and_then(|old| old.record.work).into_iter().chain([draft.event.policy]).collect();
        if let Some(work) = task.record.work.filter(|work| kept.contains(work) && !durable.contains(work)) {
            self.repo().sync_with_next_swap(&durable, work)?;
        }
        let parents: Vec<_> = previous.map(|stored| stored.head).into_iter().chain(kept).collect();
        // Without the nonce, two racers could build the same commit and both seem to win.
        let subject = text::one_line(&draft.event.summary(), 200);
        let message = format!("{}: {subject}\n\nNonce: {}\n", task.id(), process::random());
        let head = self.write_commit(tree, &parents, None, &message, draft.event.actor.signer.is_some())?;
        Ok(Stored { head, task: task.clone() })
    }

    /// `None` if someone else got there first. The caller then reads again and decides again.
    pub fn append(&self, draft: &Draft<'_>, alongside: Alongside<'_>) -> Result<Option<Stored>> {
        if let Some(unchanged) = draft.previous.as_ref().filter(|_| draft.is_empty()) {
            return Ok(Some(unchanged.clone()));
        }
        let stored = self.seal(draft)?;
        let own = Update { name: task_ref(stored.task.id()), old: draft.expected, new: Some(stored.head) };
        fault::point("before-append");
        let won = match self.remote_for_writing(draft.expected)? {
            Some(remote) => self.append_remotely(&remote, draft, &stored, &own, &alongside)?,
            None => {
                // A hold on all tasks either comes before a landing, or finds it done.
                let control = Update { name: CONTROL_REF.to_owned(), old: draft.control, new: draft.control };
                let fence = draft.event.steps.contains(&Step::Fenced).then_some(control);
                let updates: Vec<_> = alongside.refs.iter().cloned().chain([own]).chain(fence).collect();
                self.repo().swap_around(&updates, alongside.while_locked.unwrap_or(&|| Ok(())))?
            }
        };
        fault::point("after-append");
        if won {
            self.tally_up(&stored.task);
        }
        tracing::debug!(task = %stored.task.id(), won, "append: {}", draft.event.summary());
        Ok(won.then_some(stored))
    }

    /// Reads the task, lets `decide` choose steps, and appends them. After a lost race it starts over.
    pub fn update(&self, id: &TaskId, mut decide: impl FnMut(&mut Draft<'_>) -> Result<()>) -> Result<Stored> {
        self.until_won(|| {
            let stored = self.load(id)?;
            self.require_verified(&stored)?;
            let mut draft = self.draft(&stored)?;
            decide(&mut draft)?;
            self.append(&draft, Alongside::default())
        })
    }

    /// Repeats an attempt that can lose a race, with short random pauses.
    pub fn until_won<T>(&self, mut attempt: impl FnMut() -> Result<Option<T>>) -> Result<T> {
        for lost in 0..100 {
            if let Some(won) = attempt()? {
                return Ok(won);
            }
            interrupt::sleep(Duration::from_millis(fastrand::u64(0..=lost * 2)))?;
        }
        Err(Code::Contention.error("others kept writing the same ref").next("try again"))
    }
}
