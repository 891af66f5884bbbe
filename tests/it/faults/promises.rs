//! The promises, as someone who trusts none of our rules would check them.
//!
//! The oracle compares the refs with a diary of what really happened, which the simulated people,
//! checks and workers keep. It reads records as data, and calls nothing in `rules`.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use git_progression::model::{Action, Effect, Oid, Outcome, POLICY_FILE, Phase, Proposal, Step, Task, Uid};

/// The only person who may hold, decide or waive.
pub const OPERATOR: &str = "carol@example.com";
/// Can push, and is no signer.
pub const STRANGER: &str = "eve@example.com";

#[derive(Debug, Clone, Copy)]
pub enum Promise {
    NoFalseDone = 1,
    FrozenExam,
    OneWinner,
    KillItAnywhere,
    NoWorkLost,
    UntrustedClients,
    NothingLeaves,
}

impl Promise {
    #[track_caller]
    pub fn holds(self, kept: bool, otherwise: impl FnOnce() -> String) {
        assert!(kept, "promise {} ({self:?}) is broken: {}", self as u8, otherwise());
    }
}

pub struct Commit {
    pub tree: Oid,
    pub parents: Vec<Oid>,
    pub author: String,
}

/// The repository that has the last word.
pub trait Witness {
    fn base(&self) -> Oid;
    fn heads(&self) -> BTreeMap<String, Oid>;
    fn commit(&self, id: Oid) -> Rc<Commit>;
    fn task(&self, transition: Oid) -> Rc<Task>;
    /// The paths that differ between two trees.
    fn changed(&self, before: Oid, after: Oid) -> Vec<String>;
    fn reaches(&self, from: Oid, commit: Oid) -> bool;
}

#[derive(Default)]
pub struct Diary {
    /// The trees on which the check passed, for someone whose word counts.
    pub passed: BTreeSet<Oid>,
    /// Candidates, and who approved each.
    pub approved: BTreeSet<(Oid, String)>,
    /// The candidates for which the operator gave each waiver.
    pub review_waived: BTreeSet<Oid>,
    pub check_waived: BTreeSet<Oid>,
    /// The tasks that the operator allowed to change the policy.
    pub may_edit_policy: BTreeSet<String>,
    /// The dispatch of each worker that started.
    pub started: Vec<Uid>,
    /// Those that a person then stopped, which count as not done.
    pub stopped: BTreeSet<Uid>,
    /// The transitions that a client believes to have happened.
    pub believed: Vec<Oid>,
    /// The commits that the server's administrator put on the base.
    pub forced: BTreeSet<Oid>,
    /// All tasks were held when any landing since the last look reached the server.
    pub all_held: bool,
    /// What has been found where the user did not ask for it to go.
    pub leaks: Vec<String>,
}

/// Looks at what is new each time.
pub struct Oracle {
    base: Oid,
    heads: BTreeMap<String, Oid>,
    transitions: BTreeSet<Oid>,
    /// Each task's scope at admission. Nobody in a simulation approves a wider one.
    scopes: BTreeMap<String, Vec<String>>,
    dispatches: BTreeSet<Uid>,
    /// The dispatches that a record says never happened.
    denied: BTreeSet<Uid>,
    /// By the commit that would land.
    declared: BTreeMap<Oid, (String, Proposal)>,
    pub landed: BTreeMap<String, Oid>,
}

impl Oracle {
    pub fn new(base: Oid) -> Self {
        let (heads, transitions, scopes, dispatches, denied, declared, landed) = Default::default();
        Self { base, heads, transitions, scopes, dispatches, denied, declared, landed }
    }

    pub fn look(&mut self, repo: &impl Witness, diary: &Diary) {
        let (base, heads) = (repo.base(), repo.heads());
        let gone = self.heads.keys().find(|id| !heads.contains_key(*id));
        Promise::NoWorkLost.holds(gone.is_none(), || format!("the ref of {gone:?} is gone"));
        for (id, &head) in &heads {
            for transition in added(repo, self.heads.get(id).copied(), head) {
                self.transition(repo, id, transition);
            }
        }
        for commit in added(repo, Some(self.base), base).into_iter().filter(|commit| !diary.forced.contains(commit)) {
            self.landing(repo, diary, commit);
        }
        for (id, &head) in &heads {
            self.record_agrees_with_base(diary, id, &repo.task(head));
        }
        (self.base, self.heads) = (base, heads);

        let lost = diary.believed.iter().find(|transition| !self.transitions.contains(transition));
        Promise::OneWinner.holds(lost.is_none(), || format!("a client believes in {lost:?}, which did not win"));
        for (earlier, dispatch) in diary.started.iter().enumerate() {
            let kept = |kept, what| Promise::KillItAnywhere.holds(kept, || format!("the worker {dispatch} {what}"));
            kept(self.dispatches.contains(dispatch), "started before its intent was recorded");
            kept(!diary.started[..earlier].contains(dispatch), "started twice");
            kept(
                !self.denied.contains(dispatch) || diary.stopped.contains(dispatch),
                "started, and its record says that it did not",
            );
        }
        Promise::NothingLeaves.holds(diary.leaks.is_empty(), || diary.leaks.join(", "));
    }

    fn transition(&mut self, repo: &impl Witness, id: &str, transition: Oid) {
        self.transitions.insert(transition);
        let task = repo.task(transition);
        let (record, actor) = (&task.record, &task.record.event.actor.email);
        let author = &repo.commit(transition).author;
        Promise::UntrustedClients.holds(author == actor, || format!("the server took {author} for {actor}"));
        let scope: Vec<_> = task.contract.allow.iter().map(ToString::to_string).collect();
        let admitted = self.scopes.entry(id.to_owned()).or_insert_with(|| scope.clone());
        Promise::FrozenExam.holds(*admitted == scope, || format!("the scope of {id} became {scope:?}"));
        for work in record.work.into_iter().chain(task.candidate()).filter(|_| record.sequence > 0) {
            Promise::NoWorkLost.holds(repo.reaches(transition, work), || format!("the ref of {id} drops {work}"));
        }
        for step in &record.event.steps {
            let grants =
                matches!(step, Step::Decided { action, .. } if ![Action::Retry, Action::Abandon].contains(action));
            let operates = grants
                || matches!(step, Step::Held { .. } | Step::Lifted | Step::Waived { .. } | Step::HandedOff { .. });
            let permitted = if operates { actor == OPERATOR } else { actor != STRANGER };
            Promise::UntrustedClients.holds(permitted, || format!("the server took {step:?} from {actor}"));
            match step {
                Step::Declared(intent) => match &intent.effect {
                    Effect::Dispatch { .. } => _ = self.dispatches.insert(intent.id.clone()),
                    Effect::Land { proposal } => _ = self.declared.insert(proposal.commit, (id.to_owned(), *proposal)),
                    _ => {}
                },
                Step::Settled { intent, outcome: Outcome::NotApplied, .. } => _ = self.denied.insert(intent.clone()),
                Step::Fenced => {
                    Promise::OneWinner.holds(record.hold.is_none(), || format!("{id} lands under its hold"))
                }
                _ => {}
            }
        }
    }

    fn landing(&mut self, repo: &impl Witness, diary: &Diary, commit: Oid) {
        let declared = self.declared.get(&commit);
        Promise::UntrustedClients.holds(declared.is_some(), || format!("{commit} is on the base, and is no task's"));
        let (id, Proposal { candidate, .. }) = declared.unwrap();
        Promise::KillItAnywhere
            .holds(self.landed.insert(id.clone(), commit).is_none(), || format!("{id} landed twice"));
        Promise::OneWinner.holds(!diary.all_held, || format!("{id} landed under a hold on all tasks"));

        let made = repo.commit(commit);
        let replaced = made.parents[0];
        for path in repo.changed(repo.commit(replaced).tree, made.tree) {
            let approved = path != POLICY_FILE || diary.may_edit_policy.contains(id);
            Promise::FrozenExam.holds(approved, || format!("{id} changed the policy unasked"));
            let allowed = self.scopes[id].iter().any(|scope| std::path::Path::new(&path).starts_with(scope));
            Promise::NoFalseDone.holds(allowed, || format!("{id} changed {path}, which is out of its scope"));
        }
        let authors = authors(repo, replaced, *candidate);
        let reviewed = diary.review_waived.contains(candidate)
            || diary.approved.iter().any(|(read, by)| read == candidate && !authors.contains(by));
        Promise::NoFalseDone.holds(reviewed, || format!("{id} landed with no independent approval"));
        let checked = diary.check_waived.contains(candidate) || diary.passed.contains(&made.tree);
        Promise::NoFalseDone.holds(checked, || format!("{id} landed an unchecked tree"));
    }

    fn record_agrees_with_base(&self, diary: &Diary, id: &str, task: &Task) {
        let (record, landed) = (&task.record, self.landed.get(id).copied());
        let Some(recorded) = record.landed else {
            Promise::NoFalseDone.holds(record.phase != Phase::Done, || format!("{id} is done, and has not landed"));
            let pending = task.intent.as_ref().and_then(|intent| intent.effect.landing()).map(|landing| landing.commit);
            let known = landed.is_none() || landed == pending;
            return Promise::OneWinner.holds(known, || format!("the landing of {id} happened, and was called off"));
        };
        Promise::NoFalseDone.holds(landed == Some(recorded.commit), || format!("{id} only says that it has landed"));
        let (_, Proposal { candidate, tree, .. }) = self.declared[&recorded.commit];
        let complete = diary.passed.contains(&tree) && diary.approved.iter().any(|(read, _)| *read == candidate);
        Promise::NoFalseDone.holds(complete || !record.caveats.is_empty(), || format!("{id} hides its waiver"));
    }
}

/// What a ref's first-parent line has gained, oldest first.
fn added(repo: &impl Witness, old: Option<Oid>, new: Oid) -> Vec<Oid> {
    let (mut line, mut next) = (Vec::new(), Some(new));
    while next != old {
        Promise::OneWinner.holds(next.is_some(), || format!("a ref went from {old:?} to {new}, which is not after it"));
        line.extend(next);
        next = next.and_then(|id| repo.commit(id).parents.first().copied());
    }
    line.reverse();
    line
}

/// Who wrote the commits of `head` that `base` lacks.
pub fn authors(repo: &impl Witness, base: Oid, head: Oid) -> BTreeSet<String> {
    if repo.reaches(base, head) {
        return BTreeSet::new();
    }
    let commit = repo.commit(head);
    commit.parents.iter().flat_map(|&parent| authors(repo, base, parent)).chain([commit.author.clone()]).collect()
}
