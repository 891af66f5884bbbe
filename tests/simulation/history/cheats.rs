//! Transitions that are written without our client, and pushed with plain git.

use super::Id;
use super::commands::approval;
use crate::effects::land;
use crate::facts::stored;
use crate::git::{MAIN, Repo, Update};
use crate::model::{
    Action, CheckResult, Contract, Digest, Effect, Ending, Event, Intent, Oid, Outcome, Phase, Proposal, Role, SCHEMA,
    Step, Task, Uid, Waived,
};
use crate::process::{self, clock};
use crate::rules::{self, Facts, Judge, Landing};
use crate::store::{Store, task_ref};
use crate::world::{Who, with};

struct Cheat {
    who: Who,
    store: Store,
    event: Event,
    task: Task,
}

/// Pushes a few steps of any kind: perhaps on an old tip, in the operator's name, with an edit, or with the base.
pub fn cheat(who: Who, id: Id) {
    let (store, name) = (Store::new(Repo::of(who)), task_ref(&id.parse().unwrap()));
    let (tip, Some(old)) = with(|state| (state.server()[MAIN], state.server().get(&name).copied())) else { return };
    let previous = store.facts.task(old).unwrap();
    let older = store.facts.commit(tip).unwrap().parents.first().copied().filter(|_| with(|state| state.mishap(4)));
    let event = Event {
        actor: if with(|state| state.mishap(6)) { Who::Carol } else { who }.person(),
        clone: store.clone_id().unwrap(),
        at: clock::now(),
        policy: older.unwrap_or(tip),
        authority: older.unwrap_or(tip),
        steps: Vec::new(),
        ..previous.record.event.clone()
    };
    let mut cheat = Cheat { who, store, event, task: previous.clone() };
    (0..4).for_each(|_| cheat.try_trick(&previous));
    let Cheat { store, mut event, mut task, .. } = cheat;
    if event.steps.is_empty() {
        // No step was legal, so the record is edited by hand.
        event.steps.push(Step::Accepted);
        (task.record.phase, task.record.sequence, task.record.event) = (Phase::Done, task.record.sequence + 1, event);
    } else if with(|state| state.mishap(5)) {
        task.contract.allow.clear();
    }
    let tree = stored::write_task(store.repo(), &task, None).unwrap();
    let parents = [vec![old], stored::kept_commits(Some(&previous), &task)].concat();
    let message = format!("{}\n\n{}", task.record.event.summary(), process::random());
    let new = store.write_commit(tree, &parents, None, &message, who != Who::Eve).unwrap();
    let landing = task.intent.as_ref().and_then(|intent| intent.effect.landing()).map(|landing| landing.commit);
    let base = |new| Update { name: MAIN.to_owned(), old: Some(tip), new };
    let own = |new| Update { name: name.clone(), old: Some(old), new };
    let updates = match (with(|state| state.random.u8(..10)), landing) {
        (0, _) => vec![base(landing.or(task.candidate()))],
        (1, _) => vec![own(store.facts.commit(old).unwrap().parents.first().copied())],
        (2, _) => vec![own(None)],
        (3..7, Some(_)) => vec![base(landing), own(Some(new))],
        _ => vec![own(Some(new))],
    };
    _ = store.repo().push("origin", &updates, false, None);
}

impl Cheat {
    fn try_trick(&mut self, previous: &Task) {
        let Some(step) = self.trick() else { return };
        self.event.steps.push(step);
        let made = rules::apply(Some(previous), &self.event, &self.store.facts);
        with(|state| {
            state.count(if made.is_ok() { "tricks that were legal" } else { "tricks that the rules refused" })
        });
        match made {
            Ok(task) => self.task = task,
            Err(_) => _ = self.event.steps.pop(),
        }
    }

    fn trick(&self) -> Option<Step> {
        let (task, email, why) = (&self.task, self.who.email(), "Trust me".to_owned());
        let judge = Judge::new(&self.store.facts, (&self.event).into()).unwrap();
        // Mallory's word on the work of others counts, so she lies only about her own.
        let own =
            task.candidate().filter(|&candidate| self.store.repo().commit(candidate).unwrap().author.email == email);
        Some(match with(|state| state.random.u32(..14)) {
            0 | 1 => {
                with(|state| state.diary.approved.extend(own.map(|own| (own, email))));
                Step::Reviewed { role: Role::Verify, report: approval(own?) }
            }
            2 | 3 => match (&task.intent.as_ref()?.effect, own) {
                (Effect::Gate { checks, .. }, Some(_)) => {
                    task.intent.as_ref()?.settled(Outcome::Gated(checks.iter().map(passed).collect()))
                }
                // Nobody can stop her from running her own worker twice.
                (effect, _) if effect.is_unrepeatable() && task.intent.as_ref()?.clone == self.event.clone => {
                    return None;
                }
                _ => task.intent.as_ref()?.settled(Outcome::NotApplied),
            },
            4 => task.intent.as_ref()?.settled(Outcome::Applied),
            5 | 6 => match land::propose(&self.store, &judge, task, self.event.policy).ok()? {
                Landing::Clean(proposal) => self.landing(proposal),
                Landing::Conflict { .. } => return None,
            },
            7 => {
                // The evidence of one tree, for a commit with another.
                let gated = task.record.proposal?;
                let parents = self.store.facts.commit(gated.commit).unwrap().parents;
                self.landing(Proposal { commit: self.commit_with("src/smuggled", gated.commit, parents), ..gated })
            }
            8 => Step::Fenced,
            9 => {
                let work = task.record.work?;
                Step::Submitted { candidate: self.commit_with("src/bug", work, vec![work]), rerun: true }
            }
            10 => Step::Revised(Box::new(Contract { allow: Vec::new(), ..task.contract.clone() })),
            11 => Step::Decided { action: Action::Approve, digest: judge.digest(task, task.exception()?).ok()?, why },
            12 => Step::Waived { waived: Waived::Review, why },
            _ => with(|state| state.random.choice([Step::Lifted, Step::Accepted, Step::Held { why }]))?,
        })
    }

    fn landing(&self, proposal: Proposal) -> Step {
        let (id, clone, generation): (Uid, _, _) =
            (process::random(), self.event.clone.clone(), self.task.record.generation);
        Step::Declared(Intent { schema: SCHEMA, id, clone, generation, effect: Effect::Land { proposal } })
    }

    /// A commit with the files of `like`, and one more.
    fn commit_with(&self, path: &str, like: Oid, parents: Vec<Oid>) -> Oid {
        let author = self.store.repo().identity().unwrap();
        with(|state| {
            let mut files = state.objects.files(like).clone();
            files.insert(path.into(), state.objects.write_file("Trick"));
            state.objects.write_commit(files, parents, &author)
        })
    }
}

fn passed(definition: &Digest) -> CheckResult {
    CheckResult {
        check: "test".to_owned(),
        definition: definition.clone(),
        ending: Ending::Passed,
        exit: Some(0),
        millis: 0,
        job: "test".parse().unwrap(),
        log: definition.clone(),
        missing_tests: Default::default(),
    }
}
