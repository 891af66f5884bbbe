//! Replays stored transitions through the rules. A fetch, the hook and `audit` all check with this.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use crate::facts::{Objects, signer_of_commit, stored};
use crate::git::Commit;
use crate::model::{Code, Control, ControlStep, Error, Event, Oid, Person, Result, Task, TaskId};

use crate::rules::{self, Facts};

/// Bounds the work that one pushed or fetched ref can ask for.
const LONGEST: usize = 100_000;

/// The transitions after `known` up to `head`, oldest first. With no `known`, all of them.
pub fn transitions(facts: &Objects, known: Option<Oid>, head: Oid) -> Result<Vec<(Oid, Commit)>> {
    let mut chain = Vec::new();
    let mut next = Some(head);
    while next != known {
        let id = next.ok_or_else(|| Code::Rewound.error("the history was rewound or rewritten"))?;
        if chain.len() == LONGEST {
            return Err(Code::TooLarge.error("the history is over the limit of 100,000 transitions"));
        }
        let commit = facts.repo.commit(id)?;
        next = commit.parents.first().copied();
        chain.push((id, commit));
    }
    chain.reverse();
    Ok(chain)
}

/// Checks each transition after `known`, which is trusted. `also` sees each before it is judged.
pub fn replay(
    facts: &Objects,
    id: &TaskId,
    known: Option<Oid>,
    head: Oid,
    mut also: impl FnMut(Option<&Task>, &Task) -> Result<()>,
) -> Result<Task> {
    let mut previous = known.map(|known| facts.task(known)).transpose()?;
    let about = |at: Oid| move |error: Error| error.fact(format!("in task {id}, at transition {}", at.short()));
    for (at, commit) in transitions(facts, known, head).map_err(about(head))? {
        let task = facts.task_in(commit.tree).map_err(about(at))?;
        require_own_record(id, &task)
            .and_then(|()| also(previous.as_ref(), &task))
            .and_then(|()| check(facts, previous.as_ref(), &task, &commit))
            .map_err(about(at))?;
        previous = Some(task);
    }
    previous.ok_or_else(|| Code::BadRecord.error(format!("task {id} has no transition")))
}

fn check(facts: &Objects, previous: Option<&Task>, task: &Task, commit: &Commit) -> Result<()> {
    let event = &task.record.event;
    require_author(facts, event.authority, &event.actor, commit)?;
    if rules::apply(previous, event, facts)? != *task {
        return Err(Code::BadRecord.error("the stored task is not what its event makes of the one before"));
    }
    if commit.parents.get(1..).unwrap_or_default() != stored::kept_commits(previous, task) {
        return Err(Code::BadRecord.error("the transition does not keep the commits that it names"));
    }
    Ok(())
}

pub fn require_own_record(id: &TaskId, task: &Task) -> Result<()> {
    if task.id() == id {
        return Ok(());
    }
    Err(Code::ForeignRecord.error(format!("the ref of {id} holds the record of {}", task.id())))
}

/// Refuses a commit that was not made, and with signers signed, by the actor that it names.
fn require_author(facts: &Objects, authority: Oid, actor: &Person, commit: &Commit) -> Result<()> {
    let signer = signer_of_commit(&*facts.policy(authority)?, commit)?.cloned();
    let author = Person { signer, ..Person::with_email(&commit.committer.email) };
    if author == *actor {
        return Ok(());
    }
    let code = if author.signer.is_some() { Code::BadSignature } else { Code::BadRecord };
    Err(code.error(format!("the event is in the name of {actor}, but {author} made it")))
}

/// As [`replay`], for the repository's own chain.
pub fn replay_control(
    facts: &Objects,
    known: Option<Oid>,
    head: Oid,
    mut also: impl FnMut(Option<&Control>, &Control) -> Result<()>,
) -> Result<()> {
    let mut previous = known.map(|known| stored::read_control(&facts.repo, facts.commit(known)?.tree)).transpose()?;
    for (_, commit) in transitions(facts, known, head)? {
        let control = stored::read_control(&facts.repo, commit.tree)?;
        also(previous.as_ref(), &control)?;
        if !matches!(control.event.step, ControlStep::Founded(_)) {
            require_author(facts, control.event.authority, &control.event.actor, &commit)?;
        }
        if rules::control::apply(previous.as_ref(), &control.event, facts)? != control {
            return Err(Code::BadRecord.error("the control record is not what its event makes of the one before"));
        }
        previous = Some(control);
    }
    Ok(())
}

/// The first-parent lines of branches, walked only as far as questions about them need.
#[derive(Default)]
pub struct Lines {
    /// For each tip, the commits seen so far, newest first, and the next one.
    walks: HashMap<Oid, (IndexSet<Oid>, Option<Oid>)>,
    /// For a tip and a commit off its line, the answer of [`Self::parting`].
    partings: HashMap<(Oid, Oid), Option<Oid>>,
}

impl Lines {
    /// Whether `commit` has been the tip of the branch that is now at `tip`.
    pub fn has(&mut self, facts: &Objects, tip: Oid, commit: Oid) -> Result<bool> {
        let (seen, next) = self.walks.entry(tip).or_insert_with(|| (IndexSet::new(), Some(tip)));
        while let Some(id) = next.filter(|_| !seen.contains(&commit)) {
            seen.insert(id);
            *next = facts.repo.commit(id)?.parents.first().copied();
        }
        Ok(seen.contains(&commit))
    }

    /// The newest commit that the lines of `tip` and of `commit` both have.
    pub fn parting(&mut self, facts: &Objects, tip: Oid, commit: Oid) -> Result<Option<Oid>> {
        let (mut next, mut off_line) = (Some(commit), Vec::new());
        while let Some(id) = next {
            if let Some(&known) = self.partings.get(&(tip, id)) {
                next = known;
                break;
            } else if self.has(facts, tip, id)? {
                break;
            }
            off_line.push(id);
            next = facts.commit(id)?.parents.first().copied();
        }
        self.partings.extend(off_line.into_iter().map(|id| ((tip, id), next)));
        Ok(next)
    }

    /// The newest commit on the line of `tip` that `commit` contains.
    fn newest_within(&mut self, facts: &Objects, tip: Oid, commit: Oid) -> Result<Option<Oid>> {
        let (mut ahead, mut seen, mut reached) = (vec![commit], HashSet::new(), Vec::new());
        while let Some(id) = ahead.pop() {
            if self.has(facts, tip, id)? {
                reached.push(id);
            } else if seen.insert(id) {
                ahead.extend(facts.commit(id)?.parents);
            }
        }
        Ok(reached.into_iter().min_by_key(|id| self.walks[&tip].0.get_index_of(id)))
    }

    /// With signers, refuses an event whose policies never ruled. With no `tip`, the base is taken on trust.
    pub fn require_policies(
        &mut self,
        facts: &Objects,
        previous: Option<&Task>,
        event: &Event,
        tip: Option<Oid>,
        authority: Oid,
    ) -> Result<()> {
        let before = previous.map(|task| &task.record.event.actor);
        let is_signed = self.require_authority(facts, before, event.authority, authority)?;
        tip.filter(|_| is_signed).map_or(Ok(()), |tip| self.require_policy(facts, tip, event.policy))
    }

    /// As [`Self::require_policies`], for the repository's own chain.
    pub fn require_control_policy(
        &mut self,
        facts: &Objects,
        previous: Option<&Control>,
        control: &Control,
        authority: Oid,
    ) -> Result<()> {
        let before = previous.map(|control| &control.event.actor);
        self.require_authority(facts, before, control.event.authority, authority).map(drop)
    }

    /// Refuses a tip of the default branch whose policy never ruled. False if it is from a time with no signers.
    fn require_authority(&mut self, facts: &Objects, before: Option<&Person>, named: Oid, now: Oid) -> Result<bool> {
        if self.predates_signers(facts, before, named, now)? {
            return Ok(false);
        }
        self.require_policy(facts, now, named).map(|()| true)
    }

    /// Whether an event that names this tip of the default branch is from a time with no signers. A
    /// rebase or a merge may have taken the tip off the line since.
    ///
    /// Anyone can make up such a tip, as they can name a real one from that time. So it must not
    /// follow a signed event, whose actor is `before`.
    fn predates_signers(&mut self, facts: &Objects, before: Option<&Person>, named: Oid, now: Oid) -> Result<bool> {
        if !facts.policy(now)?.is_signed() {
            return Ok(true);
        }
        let unsigned = |commit| facts.policy(commit).is_ok_and(|policy| !policy.is_signed());
        Ok(before.is_none_or(|actor| actor.signer.is_none())
            && unsigned(named)
            && self.parting(facts, now, named)?.is_some_and(unsigned))
    }

    /// Refuses a policy that never ruled the branch. Anyone can write a commit that lists their key.
    fn require_policy(&mut self, facts: &Objects, tip: Oid, named: Oid) -> Result<()> {
        let policy = facts.policy_id(named)?;
        if policy == facts.policy_id(tip)? || self.has(facts, tip, named)? {
            return Ok(());
        }
        // The branch may have been rewritten since. This goes by all parents, or a merge could pass
        // off an old policy as newer than a task's.
        if let Some(fork) = self.newest_within(facts, tip, named)?
            && policy == facts.policy_id(fork)?
        {
            return Ok(());
        }
        Err(Code::StalePolicy.error(format!(
            "the event was judged by the policy at {}, which was never the branch's tip",
            named.short()
        )))
    }
}
