//! Which verdicts a task needs, who may give them, and what follows from one.

use std::collections::BTreeSet;

use super::Judge;
use super::apply::raise;
use crate::model::{
    Answer, Cause, Code, Correction, Digest, Name, Person, Phase, Power, Report, Result, Review, Role, Task, Verdict,
    Verifier, Waived, text,
};

/// The one risk that asks for a split review and not for a specialist.
const COMPLEX: &str = "complex";
/// How many objections an exception quotes.
const MOST_OBJECTIONS: usize = 20;

impl Judge<'_> {
    pub fn review(&self, task: &Task) -> Review {
        let complex = task.contract.risks.iter().any(|risk| risk.as_str() == COMPLEX);
        let asked = task.contract.review.max(self.policy.review).unwrap_or(Review::One);
        if complex { Review::Split } else { asked }
    }

    /// Every role that must approve. A role that has objected is one of them until it approves.
    pub fn required_roles(&self, task: &Task) -> BTreeSet<Role> {
        let general: &[Role] = match self.review(task) {
            Review::None => &[],
            Review::One => &[Role::Verify],
            Review::Split => &[Role::Review, Role::Test],
        };
        let risks = task.contract.risks.iter().chain(&task.record.specialists);
        let specialists = risks.filter(|risk| self.policy.specialists.contains_key(risk)).cloned();
        let objectors = task.record.verdicts.iter().filter(|(_, verdict)| !verdict.report.approves());
        let objectors = objectors.map(|(role, _)| role.clone());
        general.iter().cloned().chain(specialists.map(Role::Specialist)).chain(objectors).collect()
    }

    pub fn missing_roles(&self, task: &Task) -> Vec<Role> {
        if self.is_waived(task, &Waived::Review) {
            return Vec::new();
        }
        self.required_roles(task).into_iter().filter(|role| self.approval(task, role).is_none()).collect()
    }

    /// The role's verdict, if it approves this candidate under this contract and still counts.
    pub fn approval<'t>(&self, task: &'t Task, role: &Role) -> Option<&'t Verdict> {
        let verdict = task.record.verdicts.get(role).filter(|verdict| is_current(task, verdict))?;
        let counts = match &verdict.by {
            Verifier::Person(person) => self.may_review(task, person, role).is_ok(),
            Verifier::Worker { executor, .. } => self.attests(task, executor, &[Power::Execute]),
            Verifier::Forge { .. } => !self.policy.is_signed(),
        };
        // What a rewind took off the base comes back with the candidate, and nobody has read that as part of it.
        let same_base = task.record.landed.is_some() || self.facts.contains(self.seat.tip, verdict.tip) == Ok(true);
        (counts && same_base && verdict.report.approves()).then_some(verdict)
    }

    pub fn require_reviewable(&self, task: &Task, role: &Role) -> Result<()> {
        super::apply::require_phase(task, &[Phase::Verify, Phase::Release, Phase::Accept], "be reviewed")?;
        self.may_review(task, &self.seat.actor, role)
    }

    fn may_review(&self, task: &Task, person: &Person, role: &Role) -> Result<()> {
        let id = task.id();
        let refuse = |code: Code, why: String| {
            Err(code
                .error(format!("{id} cannot be reviewed by {person}"))
                .fact(why)
                .next(format!("ask someone else to run `git progression review {id} --approve`, or if you work alone: git progression revise {id} --review none")))
        };
        if self.contributed(task, person) {
            return refuse(
                Code::NotIndependent,
                format!("{person} submitted, wrote or co-wrote one of its candidates"),
            );
        }
        if !self.has_power(person, Power::Verify) {
            return refuse(Code::NotPermitted, format!("{person} does not have the role verify"));
        }
        let other_half = match role {
            Role::Review => task.record.verdicts.get(&Role::Test),
            Role::Test => task.record.verdicts.get(&Role::Review),
            _ => None,
        };
        if let Some(verdict @ Verdict { by: Verifier::Person(other), .. }) = other_half
            && is_current(task, verdict)
            && self.same_person(person, other)
        {
            return refuse(Code::NotIndependent, "a split review needs a different reviewer and tester".to_owned());
        }
        if let Role::Specialist(risk) = role
            && let Some(specialist) = self.policy.specialists.get(risk)
            && !specialist.reviewers.iter().any(|reviewer| self.is_named(person, reviewer))
        {
            return refuse(
                Code::NotPermitted,
                format!("the {risk} specialists are {}", specialist.reviewers.join(", ")),
            );
        }
        Ok(())
    }

    /// With signers, the email in a commit is only a claim, so only the signer's own entry counts.
    fn is_named(&self, person: &Person, name_or_email: &str) -> bool {
        let is_it = |text: &str| text.to_lowercase() == name_or_email.to_lowercase();
        match person.signer.as_ref().and_then(|name| self.policy.signers.get_key_value(name)) {
            Some((name, signer)) => is_it(name.as_str()) || signer.emails.iter().any(|email| is_it(email)),
            None => is_it(&person.email),
        }
    }

    /// The role that the actor's review fills when they name none. A specialist's comes first.
    pub fn role_of_actor(&self, task: &Task) -> Role {
        let may = |role: &&Role| self.may_review(task, &self.seat.actor, role).is_ok();
        let mut missing = self.missing_roles(task);
        missing.sort_by_key(|role| !matches!(role, Role::Specialist(_)));
        let required = self.required_roles(task);
        let open = missing.iter().find(may).or_else(|| required.iter().find(may));
        open.or(required.first()).cloned().unwrap_or(Role::Verify)
    }

    /// Declared risks that nobody is named to look at, and that no operator has let pass.
    pub(super) fn unowned_risks(&self, task: &Task) -> Option<Cause> {
        let approved = self.approved(task);
        let covered = |risk: &&Name| {
            risk.as_str() == COMPLEX || self.policy.specialists.contains_key(risk) || approved.risks.contains(risk)
        };
        let risks: BTreeSet<_> = task.contract.risks.iter().filter(|risk| !covered(risk)).cloned().collect();
        (!risks.is_empty()).then_some(Cause::Risk(risks))
    }

    pub(super) fn record_verdict(&self, task: &mut Task, role: &Role, by: Verifier, report: &Report) -> Result<()> {
        let known = match role {
            Role::Specialist(risk) => self.policy.specialists.contains_key(risk),
            _ => *role == Role::Verify,
        };
        if !known && !self.required_roles(task).contains(role) {
            return Err(Code::UnknownName.error(format!("{} takes no verdict in the role {role}", task.id())));
        }
        report.validate(&task.contract, super::apply::candidate(task)?)?;
        let verdict = Verdict { by, contract: Digest::of(&task.contract), tip: self.seat.tip, report: report.clone() };
        task.record.verdicts.insert(role.clone(), verdict);
        if report.approves() {
            return Ok(());
        }
        self.call_off_landing(task)?;
        let (role, objections) = (role.clone(), report.objections());
        // The verdict itself keeps every word.
        let in_short = || objections.iter().take(MOST_OBJECTIONS).map(|line| text::one_line(line, 500)).collect();
        match report.verdict {
            // After a landing there is no way back. The verdict stands in the way of acceptance.
            _ if task.record.phase == Phase::Accept => {}
            Answer::Block => self.send_back(task, Correction::Verdict { role, objections }),
            Answer::Uncertain => raise(task, Cause::UncertainVerdict { role, objections: in_short() }),
            Answer::Approve => raise(task, Cause::ContradictoryVerdict { role, objections: in_short() }),
        }
        Ok(())
    }
}

pub(super) fn is_current(task: &Task, verdict: &Verdict) -> bool {
    Some(verdict.report.head) == task.candidate() && verdict.contract == Digest::of(&task.contract)
}
