//! A client that is not ours. It writes whatever it is told with git's plumbing, and pushes with git.
//!
//! It borrows the rules only to work out what an honest record would hold.

use git_progression::facts::{Objects, stored};
use git_progression::git::Repo;
use git_progression::model::pull::{Observation, State};
use git_progression::model::{
    Action, Branch, CheckResult, Contract, Control, ControlEvent, ControlStep, Digest, Effect, Ending, Event, Intent,
    Oid, Outcome, Person, Proposal, Report, Role, SCHEMA, Step, Task, TaskAt, Uid,
};
use git_progression::rules::{self, Facts, Judge, Landing, Next};
use serde::Serialize;

use super::Team;
use crate::support::Shell;

/// One task at one transition. Each step gives a new one, so a test can branch off anywhere.
#[derive(Clone)]
pub struct Chain<'a> {
    team: &'a Team,
    pub name: String,
    id: String,
    last: Option<(Oid, Task)>,
}

pub fn oid(hex: &str) -> Oid {
    hex.parse().unwrap()
}

/// Writing transitions.
impl<'a> Chain<'a> {
    pub fn new(team: &'a Team, id: &str) -> Self {
        let prefix = &team.facts().policy(team.tip()).unwrap().ref_prefix;
        Self { team, name: format!("{prefix}/tasks/{id}"), id: id.to_owned(), last: None }
    }

    pub fn head(&self) -> Oid {
        self.last.as_ref().unwrap().0
    }

    pub fn task(&self) -> &Task {
        &self.last.as_ref().unwrap().1
    }

    pub fn at(&self) -> TaskAt {
        TaskAt { task: self.id.parse().unwrap(), at: self.head() }
    }

    /// Oldest first.
    pub fn events(&self) -> Vec<Event> {
        let Some((_, task)) = &self.last else { return Vec::new() };
        [self.parent().events(), vec![task.record.event.clone()]].concat()
    }

    /// What an honest client would say. Each person has a clone of their own.
    pub fn event(&self, who: &str, steps: Vec<Step>) -> Event {
        let (tip, clone) = (self.team.tip(), Uid::from(u64::from(who.as_bytes()[0])));
        let repository = self.team.server.try_git("config progression.repository").stdout().trim().parse().ok();
        let (actor, at) = (self.team.person(who), jiff::Timestamp::UNIX_EPOCH);
        Event { actor, clone, at, policy: tip, authority: tip, repository, confirmed: false, steps }
    }

    /// A legal transition.
    #[track_caller]
    pub fn then(&self, who: &str, step: Step) -> Self {
        self.apply(&self.event(who, vec![step]))
    }

    #[track_caller]
    pub fn apply(&self, event: &Event) -> Self {
        let previous = self.last.as_ref().map(|(_, task)| task);
        self.write(rules::apply(previous, event, &self.team.facts()).unwrap())
    }

    /// A transition that the rules were not asked about.
    pub fn claim(&self, who: &str, step: Step) -> Self {
        let mut task = self.task().clone();
        task.record.sequence += 1;
        task.record.event = self.event(who, vec![step]);
        self.write(task)
    }

    /// The last transition again, with its files edited.
    pub fn edited(&self, edit: impl FnOnce(&mut Task)) -> Self {
        let mut task = self.task().clone();
        edit(&mut task);
        self.parent().write(task)
    }

    /// The last transition again, committed from this shell with these flags of `git commit-tree`.
    pub fn committed(&self, shell: &Shell, flags: &str) -> Self {
        self.parent().write_from(shell, flags, self.task().clone())
    }

    fn parent(&self) -> Self {
        let facts = self.team.facts();
        let parent = facts.commit(self.head()).unwrap().parents.first().copied();
        Self { last: parent.map(|head| (head, facts.task(head).unwrap())), ..self.clone() }
    }

    fn write(&self, task: Task) -> Self {
        let (shell, flags) = self.team.shell_of(&task.record.event.actor);
        self.write_from(&shell, flags, task)
    }

    fn write_from(&self, shell: &Shell, flags: &str, task: Task) -> Self {
        let mut files = vec![file(shell, "contract.json", &task.contract), file(shell, "record.json", &task.record)];
        files.extend(task.intent.as_ref().map(|intent| file(shell, "intent.json", intent)));
        let kept = stored::kept_commits(self.last.as_ref().map(|(_, task)| task), &task);
        let parents: Vec<_> = self.last.iter().map(|(head, _)| *head).chain(kept).collect();
        Self { last: Some((commit(shell, flags, &files, &parents), task)), ..self.clone() }
    }

    pub fn refspec(&self) -> String {
        format!("+{}:{}", self.head(), self.name)
    }

    #[track_caller]
    pub fn pushed(self) -> Self {
        self.team.push(&self.refspec()).exits(0);
        self
    }

    #[track_caller]
    pub fn is_refused(&self, code: &str) -> crate::support::Ran {
        self.team.refuses(&self.refspec(), code)
    }
}

/// The steps of an honest task, in order.
impl Chain<'_> {
    pub fn admitted_with(&self, edit: impl FnOnce(&mut Contract)) -> Self {
        let mut contract = Contract::new(self.id.parse().unwrap(), "Work".to_owned(), "main".parse().unwrap());
        edit(&mut contract);
        self.then("alice", Step::Admitted { contract: Box::new(contract), uid: Uid::from(1) })
    }

    pub fn admitted(&self) -> Self {
        self.admitted_with(|_| ())
    }

    pub fn claimed_step(&self, after: Vec<TaskAt>) -> Step {
        Step::Claimed { branch: Branch::of_task(self.task().id(), None), after }
    }

    pub fn submitting(&self, path: &str, text: &str) -> Self {
        let submitted = Step::Submitted { candidate: oid(&self.team.change(path, text)), rerun: false };
        self.apply(&self.event("alice", vec![self.claimed_step(Vec::new()), submitted]))
    }

    pub fn submitted(&self) -> Self {
        self.admitted().submitting(&format!("src/{}.txt", self.id), "done\n")
    }

    /// The candidate alone, which is one commit on the tip that it was made on.
    pub fn proposal(&self) -> Proposal {
        let candidate = self.task().candidate().unwrap();
        let made = self.team.facts().commit(candidate).unwrap();
        Proposal { candidate, tip: made.parents[0], commit: candidate, tree: made.tree }
    }

    pub fn declaration(&self, who: &str, effect: Effect) -> Step {
        let (id, clone) = (Uid::from(self.task().record.sequence), self.event(who, Vec::new()).clone);
        Step::Declared(Intent { schema: SCHEMA, id, clone, generation: self.task().record.generation, effect })
    }

    /// Declares, or records, what the rules ask of this person next.
    #[track_caller]
    pub fn advanced(&self, who: &str) -> Self {
        let facts = self.team.facts();
        let judge = Judge::new(&facts, (&self.event(who, Vec::new())).into()).unwrap();
        let next = match judge.next(self.task()).unwrap() {
            Next::Propose => judge.next_for(self.task(), &Landing::Clean(self.proposal())).unwrap(),
            next => next,
        };
        match next {
            Next::Perform(effect) => self.then(who, self.declaration(who, effect)),
            Next::Record(step) => self.then(who, step),
            other => panic!("{who} has nothing to do: {other:?}"),
        }
    }

    #[track_caller]
    pub fn settled(&self, who: &str, outcome: Outcome) -> Self {
        let intent = self.task().intent.clone().unwrap();
        self.then(who, Step::Settled { intent: intent.id, effect: intent.effect.name().to_owned(), outcome })
    }

    #[track_caller]
    pub fn gated_by(&self, who: &str) -> Self {
        let gating = self.advanced(who);
        let Effect::Gate { checks, .. } = gating.task().intent.clone().unwrap().effect else {
            panic!("no gate is due")
        };
        let passed = |definition| CheckResult {
            check: "test".to_owned(),
            definition,
            ending: Ending::Passed,
            exit: Some(0),
            millis: 1,
            job: "test".parse().unwrap(),
            log: Digest::of_bytes(""),
            missing_tests: Default::default(),
        };
        gating.settled(who, Outcome::Gated(checks.into_iter().map(passed).collect()))
    }

    pub fn approval(&self) -> Step {
        let report = Report::approving(self.task().candidate().unwrap(), &self.task().contract);
        Step::Reviewed { role: Role::Verify, report }
    }

    /// Carol approves the exception that stands in the way.
    pub fn excepted_and_approved(&self) -> Self {
        let (raised, facts) = (self.advanced("bob"), self.team.facts());
        let judge = Judge::new(&facts, (&raised.event("carol", Vec::new())).into()).unwrap();
        let digest = judge.digest(raised.task(), raised.task().exception().unwrap()).unwrap();
        raised.then("carol", Step::Decided { action: Action::Approve, digest, why: "Read it".to_owned() })
    }

    /// Bob gates and approves.
    #[track_caller]
    pub fn verified(&self) -> Self {
        self.gated_by("bob").then("bob", self.approval())
    }

    /// With its intent to land on the server.
    #[track_caller]
    pub fn about_to_land(&self) -> Self {
        self.verified().advanced("bob").pushed()
    }

    /// The second push of a landing.
    pub fn landing(&self) -> String {
        format!("--atomic {}:refs/heads/main {}", self.proposal().commit, self.refspec())
    }

    /// Moves the base, but does not yet record that.
    #[track_caller]
    pub fn fenced_and_moved(&self) -> Self {
        let fenced = self.then("bob", Step::Fenced);
        self.team.push(&fenced.landing()).exits(0);
        fenced
    }

    #[track_caller]
    pub fn landed(&self) -> Self {
        self.about_to_land().fenced_and_moved().settled("bob", Outcome::Applied).pushed()
    }

    /// Bob opens its pull request, and sees it open.
    pub fn with_pull_request(&self) -> Self {
        let opened = Outcome::Opened { number: 1, url: "http://forge.invalid/1".to_owned() };
        self.advanced("bob").settled("bob", opened).observed(State::Open)
    }

    pub fn observed(&self, state: State) -> Self {
        let (statuses, approvals, requests, unknown) = Default::default();
        let head = self.task().candidate().unwrap();
        self.then(
            "bob",
            Step::Observed(Observation { head, state, statuses, approvals, requests, feedback: None, unknown }),
        )
    }
}

impl Team {
    fn facts(&self) -> Objects {
        Objects::new(Repo::discover(&self.alice.dir).unwrap())
    }

    /// The server's `main`, as Alice's clone last saw it.
    pub fn tip(&self) -> Oid {
        oid(&self.alice.rev("origin/main"))
    }

    fn person(&self, who: &str) -> Person {
        let signer = self.facts().policy(self.tip()).unwrap().is_signed().then(|| who.parse().unwrap());
        Person { signer, ..Person::with_email(&format!("{who}@example.com")) }
    }

    fn shell_of(&self, actor: &Person) -> (Shell, &'static str) {
        (self.alice.by(actor.email.trim_end_matches("@example.com")), if actor.signer.is_some() { "-S" } else { "" })
    }

    pub fn control_event(&self, who: &str, step: ControlStep) -> ControlEvent {
        ControlEvent { actor: self.person(who), at: jiff::Timestamp::UNIX_EPOCH, authority: self.tip(), step }
    }

    /// The refspec that adds this event to the server's control chain. An illegal one changes nothing else.
    pub fn control(&self, event: &ControlEvent) -> String {
        self.alice.git("fetch -q origin +refs/progression/control*:refs/server/control*");
        let facts = self.facts();
        let old = facts.repo.read_ref("refs/server/control").unwrap();
        let previous = old.map(|old| stored::read_control(&facts.repo, facts.commit(old).unwrap().tree).unwrap());
        let control = rules::control::apply(previous.as_ref(), event, &facts)
            .unwrap_or_else(|_| Control { event: event.clone(), ..previous.unwrap() });
        let (shell, flags) = self.shell_of(&event.actor);
        let new = commit(&shell, flags, &[file(&shell, "control.json", &control)], old.as_slice());
        format!("{new}:refs/progression/control")
    }
}

/// Writes a blob, and gives its line for `git mktree`.
fn file(shell: &Shell, name: &str, value: &impl Serialize) -> String {
    shell.write(".git/forged", &serde_json::to_string(value).unwrap());
    format!("100644 blob {}\t{name}\n", shell.git("hash-object -w .git/forged"))
}

pub fn tree(shell: &Shell, entries: &[String]) -> String {
    shell.write(".git/forged", &entries.concat());
    shell.sh("git mktree <.git/forged").exits(0).stdout().trim().to_owned()
}

pub fn commit(shell: &Shell, flags: &str, entries: &[String], parents: &[Oid]) -> Oid {
    let parents: String = parents.iter().map(|parent| format!(" -p {parent}")).collect();
    oid(&shell.git(&format!("commit-tree {flags} {parents} -m Forged {}", tree(shell, entries))))
}
