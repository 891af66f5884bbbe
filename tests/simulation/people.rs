//! What people do: through our client, and without it.

use git_progression::model::{
    Action, Branch, Cause, Contract, Effect, Ending, Glob, Note, Outcome, POLICY_FILE, Phase, Proposal, Report, Role,
    Step, Uid, Waived,
};
use git_progression::rules::{Landing, Waiting};

use crate::executor::gated;
use crate::world::{Draft, Id, Who, World};

impl World {
    /// Bob's tasks go to workers.
    pub fn admit(&mut self, who: Who, id: Id) {
        let mut contract = Contract::new(id.parse().unwrap(), "Work".to_owned(), "main".parse().unwrap());
        contract.allow = Glob::builtin(&["src", POLICY_FILE]);
        let claim = Step::Claimed { branch: Branch::of_task(&contract.id, None), after: Vec::new() };
        let admission = Step::Admitted { contract: Box::new(contract), uid: Uid::from(self.random.u64(..)) };
        let mut draft = self.draft(who, id);
        for step in [admission, claim].into_iter().chain((who == Who::Bob).then_some(Step::Delegated)) {
            self.add(&mut draft, step).unwrap();
        }
        self.push(draft, None);
    }

    /// Does what the task says that it waits for, if that is this person's to do.
    pub fn respond(&mut self, who: Who, id: Id) -> bool {
        let draft = self.draft(who, id);
        let Some(task) = &draft.task else { return false };
        let step = match (self.judge(&draft).waiting(task).unwrap(), who) {
            (Waiting::Submit, _) => {
                Step::Submitted { candidate: self.implement(task, &draft.event.actor.email), rerun: false }
            }
            (Waiting::Verdicts(_), Who::Carol) => {
                let report = self.verdict(task, task.candidate().unwrap(), &draft.event.actor.email);
                Step::Reviewed { role: Role::Verify, report }
            }
            (Waiting::Hold, Who::Carol) if !self.mishap(2) => Step::Lifted,
            (Waiting::Exception, Who::Carol) => {
                let action = match &task.exception().unwrap().cause {
                    Cause::ProtectedPath(_) if self.random.bool() => {
                        self.diary.may_edit_policy.insert(id.to_owned());
                        Action::Approve
                    }
                    Cause::ProtectedPath(_) | Cause::Revision(_) => Action::Reject,
                    cause => cause.actions()[0],
                };
                self.decision(&draft, action).unwrap()
            }
            _ => return false,
        };
        self.record(draft, step)
    }

    pub fn waive_if_nobody_may_review(&mut self, id: Id) -> bool {
        let draft = self.draft(Who::Carol, id);
        let Some(task) = draft.task.as_ref().filter(|task| task.record.phase == Phase::Verify) else { return false };
        let wrote = |who: Who| task.record.contributors.iter().any(|person| person.email == who.person().email);
        if !(wrote(Who::Bob) && wrote(Who::Carol)) {
            return false;
        }
        self.diary.waived.extend(task.candidate());
        self.record(draft, Step::Waived { waived: Waived::Review, why: "Nobody is left to review it".to_owned() })
    }

    fn decision(&self, draft: &Draft, action: Action) -> Option<Step> {
        let digest = self.judge(draft).digest(draft.task(), draft.task().exception()?).unwrap();
        Some(Step::Decided { action, digest, why: "Looked at it".to_owned() })
    }

    /// The operator steps in, unasked.
    pub fn operate(&mut self, id: Id) {
        let (draft, why) = (self.draft(Who::Carol, id), "Because".to_owned());
        let Some(task) = &draft.task else { return };
        let step = match (self.random.u32(..12), task.candidate()) {
            (0, _) => Step::Abandoned { why, work: None },
            (1, _) => Step::HandedOff { branch: Branch::of_task(task.id(), Some(task.record.generation)), work: None },
            (2, Some(candidate)) => {
                self.diary.waived.insert(candidate);
                let waived = if self.random.bool() { Waived::Review } else { Waived::Check("test".parse().unwrap()) };
                Step::Waived { waived, why }
            }
            (3, _) => {
                self.count("holds on all tasks");
                self.server.refs.hold_on_all = Some(Note { by: draft.event.actor, at: draft.event.at, text: why });
                return;
            }
            (4 | 5, Some(head)) => Step::Reviewed { role: Role::Verify, report: Report::blocking(head, why) },
            _ => Step::Held { why },
        };
        if self.record(draft, step) {
            self.count("steps by the operator");
        }
    }

    /// The server's administrator commits on the base, past the hook.
    pub fn force(&mut self) {
        let Self { server, diary, random, .. } = self;
        let mut files = server.objects.files(server.refs.base).clone();
        files.insert(random.choice(["README", "README", "src/a"]).unwrap(), random.u32(..) as usize);
        server.refs.base = server.objects.write(files, vec![server.refs.base], "");
        diary.forced.insert(server.refs.base);
        self.count("moves of the base by no task");
    }

    /// Pushes a few steps of any kind, perhaps on an old tip and perhaps with the base.
    pub fn cheat(&mut self, who: Who, id: Id) {
        self.fetch(who);
        self.sights[who as usize].hold_on_all = None;
        let mut draft = self.draft(who, id);
        if draft.task.is_none() {
            return;
        }
        if let Some(&older) =
            self.server.objects.read(draft.event.policy).parents.first().filter(|_| self.random.u8(..4) == 0)
        {
            (draft.event.policy, draft.event.authority) = (older, older);
        }
        for _ in 0..4 {
            if let Some(step) = self.trick(&draft) {
                let refused = self.add(&mut draft, step).is_err();
                self.count(if refused { "tricks that the rules refused" } else { "tricks that were legal" });
            }
        }
        if draft.event.steps.is_empty() {
            // No step was legal, so the record is edited by hand.
            let record = &mut draft.task.as_mut().unwrap().record;
            draft.event.steps.push(Step::Accepted);
            (record.phase, record.sequence, record.event) = (Phase::Done, record.sequence + 1, draft.event.clone());
        }
        let landing = draft.task().intent.as_ref().and_then(|intent| intent.effect.landing());
        let base = landing.filter(|_| self.random.bool()).map(|landing| (self.server.refs.base, landing.commit));
        self.push(draft, base);
    }

    fn trick(&mut self, draft: &Draft) -> Option<Step> {
        let (task, email, why) = (draft.task(), &draft.event.actor.email, "Trust me".to_owned());
        // Mallory's word on the work of others counts, so she lies only about her own.
        let own = task.candidate().filter(|&candidate| self.server.objects.read(candidate).author == *email);
        Some(match self.random.u32(..14) {
            0 | 1 => {
                self.diary.approved.insert((own?, email.clone()));
                Step::Reviewed { role: Role::Verify, report: Report::approving(own?, &task.contract) }
            }
            2 | 3 => match (&task.intent, own) {
                (Some(intent), Some(_)) if let Effect::Gate { checks, .. } = &intent.effect => {
                    intent.settled(gated(checks, Ending::Passed))
                }
                (intent, _) => intent.as_ref()?.settled(Outcome::NotApplied),
            },
            4 => task.intent.as_ref()?.settled(Outcome::Applied),
            5 | 6 => {
                task.candidate()?;
                let Landing::Clean(proposal) = self.propose(draft, draft.event.policy) else { return None };
                self.declaration(draft, Effect::Land { proposal })
            }
            7 => {
                // The evidence of one tree, for a commit with another.
                let gated = task.record.proposal?;
                let mut files = self.server.objects.files(gated.commit).clone();
                files.insert("src/smuggled", 0);
                let commit =
                    self.server.objects.write(files, self.server.objects.read(gated.commit).parents.clone(), email);
                self.declaration(draft, Effect::Land { proposal: Proposal { commit, ..gated } })
            }
            8 => Step::Fenced,
            9 => Step::Submitted { candidate: self.implement(task, email), rerun: self.random.bool() },
            10 => Step::Revised(Box::new(Contract { allow: Vec::new(), ..task.contract.clone() })),
            11 => self.decision(draft, Action::Approve)?,
            12 => Step::Waived { waived: Waived::Review, why },
            _ => self.random.choice([Step::Lifted, Step::Accepted, Step::Held { why }])?,
        })
    }
}
