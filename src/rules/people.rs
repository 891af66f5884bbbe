//! Who is who, and what each may do.

use std::borrow::Cow;

use super::Judge;
use crate::model::{Approved, Code, Person, Policy, Power, Result, Task};

/// Without signers, anyone may.
pub(super) fn has_power(policy: &Policy, person: &Person, power: Power) -> bool {
    let signer = person.signer.as_ref().and_then(|name| policy.signers.get(name));
    !policy.is_signed() || signer.is_some_and(|signer| signer.roles.contains(&power))
}

pub(super) fn require_power(policy: &Policy, person: &Person, any_of: &[Power], to: &str) -> Result<()> {
    if any_of.iter().any(|&power| has_power(policy, person, power)) {
        return Ok(());
    }
    let roles: Vec<_> = any_of.iter().map(|power| power.word()).collect();
    Err(Code::NotPermitted
        .error(format!("{person} may not {to}"))
        .next(format!("ask a signer with the role {}", roles.join(" or "))))
}

/// With signers, every transition has one; without, none claims to.
pub(super) fn require_signer(policy: &Policy, actor: &Person) -> Result<()> {
    match &actor.signer {
        None if policy.is_signed() => Err(Code::Unsigned.error(format!("the transition by {actor} is not signed"))),
        Some(name) if !policy.signers.contains_key(name) => {
            Err(Code::BadSignature.error(format!("{name} is not a signer in the policy")))
        }
        _ => Ok(()),
    }
}

impl Judge<'_> {
    pub fn has_power(&self, person: &Person, power: Power) -> bool {
        has_power(&self.policy, person, power)
    }

    pub(super) fn require(&self, any_of: &[Power], to: &str) -> Result<()> {
        require_power(&self.policy, &self.seat.actor, any_of, to)
    }

    pub fn same_person(&self, a: &Person, b: &Person) -> bool {
        a.email == b.email || self.signs_as(a, b) || self.signs_as(b, a)
    }

    /// Whether the key with which `signer` signed is that of `other`. An email alone is only a claim.
    fn signs_as(&self, signer: &Person, other: &Person) -> bool {
        let Some((name, entry)) = signer.signer.as_ref().and_then(|name| self.policy.signers.get_key_value(name))
        else {
            return false;
        };
        other.signer.as_ref() == Some(name) || entry.emails.iter().any(|email| email.to_lowercase() == other.email)
    }

    pub fn contributed(&self, task: &Task, person: &Person) -> bool {
        task.record.contributors.iter().any(|contributor| self.same_person(contributor, person))
    }

    /// Whether the person's word on a gate or a worker counts. With signers, a contributor's does not.
    pub(super) fn attests(&self, task: &Task, person: &Person, any_of: &[Power]) -> bool {
        let empowered = any_of.iter().any(|&power| self.has_power(person, power));
        empowered && !(self.policy.is_signed() && self.contributed(task, person))
    }

    pub fn attests_gates(&self, task: &Task, person: &Person) -> bool {
        self.attests(task, person, &[Power::Verify, Power::Execute])
    }

    /// Whether the actor admitted or owns the task.
    pub(super) fn is_own(&self, task: &Task) -> bool {
        let owner = task.record.owner.iter().map(|owner| &owner.person);
        let actor = &self.seat.actor;
        let is_actor = |person: &Person| {
            if self.policy.is_signed() { self.signs_as(actor, person) } else { person.email == actor.email }
        };
        owner.chain([&task.record.admission.by]).any(is_actor)
    }

    /// Requires an operator. Without signers, one who contributed must have confirmed at a terminal.
    pub(super) fn require_operator(&self, task: &Task, confirmed: bool, to: &str) -> Result<()> {
        self.require(&[Power::Operate], to)?;
        let actor = &self.seat.actor;
        if !self.policy.is_signed() && !confirmed && self.contributed(task, actor) {
            return Err(Code::NeedsTerminal
                .error(format!("{actor} contributed to {}, and may {to} only by confirming at a terminal", task.id()))
                .next("run it again at a terminal, or ask someone else to"));
        }
        Ok(())
    }

    /// What has been granted. It lapses if someone who granted it is no longer an operator.
    pub(super) fn approved<'t>(&self, task: &'t Task) -> Cow<'t, Approved> {
        let approved = &task.record.approved;
        if approved.by.iter().all(|person| self.has_power(person, Power::Operate)) {
            Cow::Borrowed(approved)
        } else {
            Cow::Owned(Approved::default())
        }
    }
}
