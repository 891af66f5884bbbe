//! A model of the executor's loop and of its effects. Every decision in it is the real rules'.

use std::collections::BTreeSet;

use git_progression::model::{
    CheckResult, Code, Digest, Effect, Ending, Fault, Intent, Oid, Outcome, POLICY_FILE, Person, Proposal, Report,
    Role, SCHEMA, Step, Task, Uid, Usd, Work, WorkStatus,
};
use git_progression::rules::{Landing, Next};

use crate::world::{Draft, Id, Memory, Who, World};

/// The check fails on a tree that has the first, or both of the others.
const BUG: &str = "src/bug";
const CLASHING: [&str; 2] = ["src/left", "src/right"];

impl World {
    /// Half a turn of the loop: it performs what it has declared, or else settles and declares.
    /// False if it has nothing to do.
    pub fn advance(&mut self, who: Who, id: Id) -> bool {
        let mut draft = self.draft(who, id);
        let Some(pending) = draft.task.as_ref().map(|task| task.intent.clone()) else { return false };
        let outcome = match (self.executors.remove(&(who, id)), &pending) {
            (Some(Memory::Declared(intent)), _) => {
                let outcome = self.perform(draft, &intent);
                self.executors.insert((who, id), Memory::Performed(intent, outcome));
                return true;
            }
            (_, Some(intent)) if self.has_landed(&draft, intent) => Some(Outcome::Applied),
            (Some(Memory::Performed(performed, outcome)), Some(intent)) if performed == *intent => Some(outcome),
            (_, Some(intent)) if intent.clone == who.clone_id() => Some(self.read_back(intent)),
            (_, Some(_)) => return false,
            (_, None) => None,
        };
        if let Some((intent, outcome)) = pending.zip(outcome) {
            self.add(&mut draft, intent.settled(outcome)).expect("an honest outcome can be recorded");
        }
        self.plan(&mut draft);
        let (moved, declared) = (!draft.event.steps.is_empty(), draft.task().intent.clone());
        if moved && self.push(draft, None) {
            self.executors.extend(declared.map(|intent| ((who, id), Memory::Declared(intent))));
        }
        moved
    }

    fn has_landed(&self, draft: &Draft, intent: &Intent) -> bool {
        intent.effect.landing().is_some_and(|landing| self.server.objects.reaches(draft.event.policy, landing.commit))
    }

    fn plan(&mut self, draft: &mut Draft) {
        while draft.task().intent.is_none() {
            let mut next = self.judge(draft).next(draft.task()).unwrap();
            if next == Next::Propose {
                let landing = self.propose(draft, draft.event.policy);
                next = self.judge(draft).next_for(draft.task(), &landing).unwrap();
            }
            let step = match next {
                Next::Record(step) => step,
                Next::Perform(effect) => self.declaration(draft, effect),
                Next::Wait(_) | Next::Propose => return,
            };
            if let Err(error) = self.add(draft, step) {
                return assert_eq!(error.code, Code::Held, "the rules refuse what they asked for: {error:?}");
            }
        }
    }

    pub fn propose(&mut self, draft: &Draft, tip: Oid) -> Landing {
        let candidate = draft.task().candidate().unwrap();
        let gated = draft.task().record.proposal.filter(|gated| (gated.candidate, gated.tip) == (candidate, tip));
        gated.map_or_else(|| self.server.objects.propose(candidate, tip, &draft.event.actor.email), Landing::Clean)
    }

    pub fn declaration(&mut self, draft: &Draft, effect: Effect) -> Step {
        let (id, generation) = (Uid::from(self.random.u64(..)), draft.task().record.generation);
        Step::Declared(Intent { schema: SCHEMA, id, clone: draft.who.clone_id(), generation, effect })
    }

    fn read_back(&self, intent: &Intent) -> Outcome {
        match self.receipts.get(&intent.id) {
            None => Outcome::NotApplied,
            Some(None) => Outcome::Failed(Fault::WorkerLost.with(["it left no exit receipt"])),
            Some(Some(outcome)) => outcome.clone(),
        }
    }

    fn perform(&mut self, mut draft: Draft, intent: &Intent) -> Outcome {
        match &intent.effect {
            Effect::Gate { proposal, checks, .. } => {
                let files = self.server.objects.files(proposal.commit);
                let green = !files.contains_key(BUG) && !CLASHING.iter().all(|path| files.contains_key(path));
                if green && draft.who != Who::Alice && !checks.is_empty() {
                    self.diary.passed.insert(proposal.tree);
                }
                gated(checks, if green { Ending::Passed } else { Ending::Failed })
            }
            Effect::Dispatch { role, head, .. } => {
                self.count("workers started");
                self.diary.started.push(intent.id.clone());
                let work = self.work(draft.task(), &intent.id, role, *head);
                let exit = (!self.mishap(10)).then_some(Outcome::Worked { work, cost: Usd::default() });
                self.receipts.insert(intent.id.clone(), exit);
                self.read_back(intent)
            }
            Effect::Land { proposal: Proposal { tip, commit, .. } } => {
                let who = draft.who;
                if draft.task().intent.as_ref() == Some(intent) && self.add(&mut draft, Step::Fenced).is_ok() {
                    self.push(draft, Some((*tip, *commit)));
                }
                self.fetch(who);
                if self.server.objects.reaches(self.server.refs.base, *commit) {
                    Outcome::Applied
                } else {
                    Outcome::NotApplied
                }
            }
            Effect::Cleanup { .. } => Outcome::Cleaned { salvaged: false, kept: Vec::new() },
            _ => Outcome::Applied,
        }
    }

    fn work(&mut self, task: &Task, dispatch: &Uid, role: &Role, candidate: Option<Oid>) -> Work {
        let worker = Person::of_dispatch(dispatch).email;
        match candidate.filter(|_| role.gives_verdicts()) {
            _ if self.mishap(10) => Work::Failed(Fault::WorkerFailed.with(["it exited 1"])),
            Some(head) => Work::Verdict(self.verdict(task, head, &worker)),
            None => Work::Implemented {
                head: self.implement(task, &worker),
                status: WorkStatus::Done,
                summary: String::new(),
            },
        }
    }

    pub fn verdict(&mut self, task: &Task, head: Oid, by: &str) -> Report {
        if self.mishap(8) {
            return Report::blocking(head, "Not yet".to_owned());
        }
        self.diary.approved.insert((head, by.to_owned()));
        Report::approving(head, &task.contract)
    }

    /// Commits on the task's work. A correction merges the base and drops the last mistake.
    pub fn implement(&mut self, task: &Task, author: &str) -> Oid {
        let (work, tip) = (task.record.work.unwrap(), self.server.refs.base);
        let objects = &self.server.objects;
        let (mut files, parents) = match task.record.correction {
            Some(_) if !objects.reaches(work, tip) => (objects.files(tip).clone(), vec![work, tip]),
            Some(_) => (objects.files(tip).clone(), vec![work]),
            None => (objects.files(work).clone(), vec![work]),
        };
        // A waiver can have let a red tree land.
        files.retain(|&path, _| task.record.correction.is_none() || (path != BUG && path != CLASHING[0]));
        // Now and then two tasks choose the same file, and conflict.
        files.insert(self.random.choice(["src/a", "src/b", "src/c", "src/d"]).unwrap(), self.random.u32(..) as usize);
        if self.mishap(2) {
            let [left, right] = CLASHING;
            match self.random.choice([BUG, left, right, left, right, "outside", POLICY_FILE]).unwrap() {
                POLICY_FILE => *files.get_mut(POLICY_FILE).unwrap() ^= 2,
                path => _ = files.insert(path, 0),
            }
        }
        self.server.objects.write(files, parents, author)
    }
}

pub fn gated(checks: &BTreeSet<Digest>, ending: Ending) -> Outcome {
    let result = |definition: &Digest| CheckResult {
        check: "test".to_owned(),
        definition: definition.clone(),
        ending,
        exit: Some((ending != Ending::Passed).into()),
        millis: 0,
        job: "test".parse().unwrap(),
        log: definition.clone(),
        missing_tests: BTreeSet::new(),
    };
    Outcome::Gated(checks.iter().map(result).collect())
}
