//! Plays whole tasks through [`apply`], over objects that are kept in memory.

use std::collections::BTreeSet;
use std::sync::Arc;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use super::tightens;
use crate::model::*;
use crate::rules::protection::File;
use crate::rules::{CommitFacts, Facts, Judge, Landing, Merged, Next, Waiting, apply};

const PATHS: [&str; 4] = ["src/a", "src/b", "docs/agent-results/r", "tools/t"];
const GLOBS: [&str; 4] = ["src", "src/a", "docs", "tools"];
/// The last executes one of the paths, which protects it.
const COMMANDS: [&str; 4] = ["a", "b", "c", "tools/t"];
const TEXTS: [&str; 3] = ["x", "y", "z"];

/// One candidate on one tip, and the truth that checks and people will report of it.
#[derive(Debug, Clone)]
struct Case {
    changed: Vec<&'static str>,
    failing: Vec<&'static str>,
    passing_either_way: Vec<&'static str>,
    untrue: Vec<&'static str>,
    reviewers: usize,
}

/// A commit and its tree have the same id here.
fn oid(digit: char) -> Oid {
    digit.to_string().repeat(40).parse().unwrap()
}

fn proposal() -> Proposal {
    Proposal { candidate: oid('2'), tip: oid('1'), commit: oid('2'), tree: oid('2') }
}

impl Facts for Case {
    fn policy(&self, _: Oid) -> Result<Arc<Policy>> {
        Ok(Arc::default())
    }

    fn policy_id(&self, _: Oid) -> Result<Option<Oid>> {
        Ok(None)
    }

    fn commit(&self, commit: Oid) -> Result<CommitFacts> {
        Ok(CommitFacts { tree: commit, parents: Vec::from_iter((commit == oid('2')).then(|| oid('1'))) })
    }

    fn changes(&self, before: Oid, after: Oid) -> Result<Arc<[String]>> {
        Ok(self.changed.iter().filter(|_| before != after).map(ToString::to_string).collect())
    }

    fn file(&self, tree: Oid, path: &str) -> Result<Option<File>> {
        Ok(PATHS.contains(&path).then(|| File { mode: 0o100644, id: tree, bytes: Some(Vec::new()) }))
    }

    fn authors(&self, _: Oid, _: Oid) -> Result<BTreeSet<Person>> {
        Ok([Person::with_email("author")].into())
    }

    fn contains(&self, tip: Oid, commit: Oid) -> Result<bool> {
        Ok(tip == commit || tip == oid('2'))
    }

    fn merge(&self, _: Oid, candidate: Oid) -> Result<Merged> {
        Ok(Merged::Clean { tree: candidate })
    }

    fn task(&self, _: Oid) -> Result<Task> {
        Err(Code::BadRecord.error("there is no other task"))
    }
}

impl Case {
    fn record(&self, task: Option<&Task>, actor: &str, steps: Vec<Step>) -> Result<Task> {
        let event = Event {
            actor: Person::with_email(actor),
            clone: uid(),
            at: jiff::Timestamp::UNIX_EPOCH,
            policy: oid('1'),
            authority: oid('1'),
            repository: None,
            confirmed: false,
            steps,
        };
        apply(task, &event, self)
    }

    /// A task that has been submitted. `None` if the contract cannot be admitted.
    fn submit(&self, contract: &Contract) -> Option<Task> {
        let steps = vec![
            Step::Admitted { contract: Box::new(contract.clone()), uid: uid() },
            Step::Claimed { branch: "task/t".parse().unwrap(), after: Vec::new() },
            Step::Submitted { candidate: oid('2'), rerun: false },
        ];
        self.record(None, "author", steps).ok()
    }

    /// Does what the rules ask for until they stop the task, or would land it, which gives true.
    fn play(&self, task: &mut Task) -> bool {
        loop {
            let judge = Judge::new(self, (&task.record.event).into()).unwrap();
            let next = match judge.next(task).unwrap() {
                Next::Propose => judge.next_for(task, &Landing::Clean(proposal())).unwrap(),
                next => next,
            };
            let (actor, steps) = match next {
                Next::Perform(Effect::Land { .. }) => return true,
                Next::Perform(effect @ (Effect::Worktree { .. } | Effect::Gate { .. })) => {
                    ("author".to_owned(), self.perform(&judge, task, effect))
                }
                Next::Record(step) => ("author".to_owned(), vec![step]),
                Next::Wait(Waiting::Verdicts(roles)) if judge.required_roles(task).len() <= self.reviewers => {
                    let step = Step::Reviewed { role: roles[0].clone(), report: self.report(&task.contract) };
                    (roles[0].to_string(), vec![step])
                }
                _ => return false,
            };
            *task = self.record(Some(task), &actor, steps).unwrap();
        }
    }

    fn perform(&self, judge: &Judge<'_>, task: &Task, effect: Effect) -> Vec<Step> {
        let outcome = match &effect {
            Effect::Gate { checks, .. } => {
                let cells = judge.cells(task).into_iter().filter(|cell| checks.contains(&cell.digest()));
                Outcome::Gated(cells.map(|cell| self.result(&cell)).collect())
            }
            _ => Outcome::Applied,
        };
        let settled = Step::Settled { intent: uid(), effect: effect.name().to_owned(), outcome };
        let intent = Intent { schema: SCHEMA, id: uid(), clone: uid(), generation: task.record.generation, effect };
        vec![Step::Declared(intent), settled]
    }

    fn result(&self, cell: &Cell<'_>) -> CheckResult {
        let ending = match cell.check.run.as_str() {
            run if self.failing.contains(&run) => Ending::Failed,
            run if cell.check.counterfactual && self.passing_either_way.contains(&run) => Ending::ProvesNothing,
            _ => Ending::Passed,
        };
        CheckResult {
            check: cell.label(),
            definition: cell.digest(),
            ending,
            exit: None,
            millis: 0,
            job: "job".parse().unwrap(),
            log: Digest::of(&0),
            missing_tests: BTreeSet::new(),
        }
    }

    fn report(&self, contract: &Contract) -> Report {
        let asked = contract.verifier_criteria().map(|criterion| &criterion.text).chain(&contract.prohibitions);
        match asked.into_iter().find(|text| self.untrue.contains(&text.as_str())) {
            Some(text) => Report::blocking(oid('2'), text.clone()),
            None => Report::approving(oid('2'), contract),
        }
    }

    fn accepts(&self, contract: &Contract) -> bool {
        self.submit(contract).is_some_and(|mut task| self.play(&mut task))
    }
}

fn uid() -> Uid {
    "3".repeat(16).parse().unwrap()
}

/// Any change to a contract. Whether it tightens is for the rules to say.
#[derive(Debug, Clone)]
enum Edit {
    AddCheck(usize, &'static str, bool),
    DropCheck,
    AddCriterion(usize, &'static str),
    DropCriterion,
    Forbid(&'static str),
    Unforbid,
    Prohibit(&'static str),
    Unprohibit,
    Allow(&'static str),
    Disallow,
    Review(Review),
    Mode(Mode),
    ToggleRisk(&'static str),
}

fn edit() -> impl Strategy<Value = Edit> {
    prop_oneof![
        4 => (0..4usize, select(&COMMANDS), any::<bool>()).prop_map(|(n, run, undone)| Edit::AddCheck(n, run, undone)),
        3 => (0..4usize, select(&TEXTS)).prop_map(|(n, text)| Edit::AddCriterion(n, text)),
        2 => select(&GLOBS).prop_map(Edit::Forbid),
        1 => select(&TEXTS).prop_map(Edit::Prohibit),
        1 => select(&GLOBS).prop_map(Edit::Allow),
        1 => select(&[Review::None, Review::One, Review::Split]).prop_map(Edit::Review),
        1 => select(&[Mode::Implement, Mode::TestOnly]).prop_map(Edit::Mode),
        1 => select(&["complex", "production"]).prop_map(Edit::ToggleRisk),
        4 => select(&[Edit::DropCheck, Edit::DropCriterion, Edit::Unforbid, Edit::Unprohibit, Edit::Disallow]),
    ]
}

fn edited(mut contract: Contract, edits: &[Edit]) -> Contract {
    for edit in edits {
        match *edit {
            // A name that is taken gives the check or criterion a new meaning.
            Edit::AddCheck(n, run, counterfactual) => {
                let check = Check { counterfactual, ..run.to_owned().into() };
                contract.checks.insert(format!("c{n}").parse().unwrap(), check);
            }
            Edit::AddCriterion(n, text) => {
                let (id, text) = (n.to_string().parse().unwrap(), text.to_owned());
                contract.criteria.retain(|criterion| criterion.id != id);
                let new = Criterion { id, text, proof: Proof::Verifier, after: vec![], stage: None, covers: vec![] };
                contract.criteria.insert(n.min(contract.criteria.len()), new);
            }
            Edit::DropCheck => _ = contract.checks.pop(),
            Edit::DropCriterion => _ = contract.criteria.pop(),
            Edit::Forbid(glob) => contract.forbid.push(glob.parse().unwrap()),
            Edit::Unforbid => _ = contract.forbid.pop(),
            Edit::Prohibit(text) => contract.prohibitions.push(text.to_owned()),
            Edit::Unprohibit => _ = contract.prohibitions.pop(),
            Edit::Allow(glob) => contract.allow.push(glob.parse().unwrap()),
            Edit::Disallow => _ = contract.allow.pop(),
            Edit::Review(review) => contract.review = Some(review),
            Edit::Mode(mode) => contract.mode = mode,
            Edit::ToggleRisk(risk) => contract.risks = &contract.risks ^ &[risk.parse().unwrap()].into(),
        }
    }
    contract
}

/// Two contracts with a common start, so that the second often lacks something that the first has.
fn revisions() -> impl Strategy<Value = (Contract, Contract)> {
    let edits = |count| prop::collection::vec(edit(), count);
    (edits(0..3), edits(0..3), edits(0..3)).prop_map(|(shared, only_old, only_new)| {
        let start = edited(Contract::new("t".parse().unwrap(), "o".into(), "main".parse().unwrap()), &shared);
        (edited(start.clone(), &only_old), edited(start, &only_new))
    })
}

fn cases() -> impl Strategy<Value = Case> {
    let commands = || subsequence(&COMMANDS, 0..=2);
    (subsequence(&PATHS, 1..=2), commands(), commands(), subsequence(&TEXTS, 0..=2), 1..=2usize).prop_map(
        |(changed, failing, passing_either_way, untrue, reviewers)| Case {
            changed,
            failing,
            passing_either_way,
            untrue,
            reviewers,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, max_shrink_iters: 200, max_global_rejects: 20_000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn tightening_never_accepts_what_was_refused((old, new) in revisions(), cases in prop::collection::vec(cases(), 3)) {
        prop_assume!(old != new && tightens(&old, &new) && cases[0].submit(&old).is_some());
        for case in cases {
            prop_assert!(!case.accepts(&new) || case.accepts(&old));
        }
    }

    /// Evidence that was gathered under the old contract must not carry the task past the new one.
    #[test]
    fn with_no_decision_a_revised_task_lands_only_if_both_contracts_accept_it((old, new) in revisions(), case in cases()) {
        let Some(mut task) = case.submit(&old) else { return Err(TestCaseError::reject("not admissible")) };
        let before = case.play(&mut task);
        let corrections = task.record.corrections;
        let Ok(mut task) = case.record(Some(&task), "author", vec![Step::Revised(Box::new(new.clone()))]) else {
            return Err(TestCaseError::reject("not a revision"));
        };
        prop_assert_eq!(&task.contract, if tightens(&old, &new) { &new } else { &old });
        prop_assert_eq!(case.play(&mut task), before && tightens(&old, &new) && case.accepts(&new));
        prop_assert!(task.record.corrections >= corrections);
    }
}

#[test]
fn the_model_can_both_accept_and_refuse() {
    let case =
        Case { changed: vec!["src/a"], failing: vec!["b"], passing_either_way: vec![], untrue: vec![], reviewers: 1 };
    let plain = Contract::new("t".parse().unwrap(), "o".into(), "main".parse().unwrap());
    let accepts = |edit| case.accepts(&edited(plain.clone(), &[edit]));
    assert!(accepts(Edit::AddCheck(0, "a", true)) && accepts(Edit::AddCriterion(0, "x")));
    assert!(!accepts(Edit::AddCheck(0, "b", false)) && !accepts(Edit::Forbid("src")));
    assert!(!accepts(Edit::Review(Review::Split)) && !accepts(Edit::Mode(Mode::TestOnly)));
}
