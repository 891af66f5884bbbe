//! The first-parent line of the base, and which of its commits a task accounts for.

use std::collections::HashMap;
use std::ops::Range;

use super::chains::{Explained, Sound};
use super::{Accounted, Class, Lost};
use crate::facts::Objects;
use crate::model::pull::{Observation, State};
use crate::model::{Branch, Caveat, Code, Effect, Event, Landed, Oid, Outcome, Proposal, Result, Step, Task};
use crate::rules::{self, Facts, Judge, Merged, Seat};
use crate::store::chain::Lines;

pub(super) struct Line {
    pub branch: Branch,
    /// Whether it is the default branch, and so names its own signers.
    is_default: bool,
    /// The tip of the default branch, and whether that has signers.
    authority: Oid,
    has_signers: bool,
    /// Oldest first.
    pub commits: Vec<Oid>,
    places: HashMap<Oid, usize>,
}

/// A task's word on some commits of the line.
pub(super) struct Claim {
    pub places: Range<usize>,
    /// For the last of them.
    pub accounted: Accounted,
}

/// A landing that the base no longer has.
pub(super) struct Missing {
    lost: Lost,
    /// The last commit before it that the line still has.
    pub parted: Option<usize>,
    signed: bool,
}

impl Line {
    pub fn read(facts: &Objects, branch: Branch, tip: Oid, authority: Oid, is_default: bool) -> Result<Self> {
        let mut commits = vec![tip];
        while let Some(&parent) = facts.commit(commits[commits.len() - 1])?.parents.first() {
            commits.push(parent);
        }
        commits.reverse();
        let places = commits.iter().enumerate().map(|(place, commit)| (*commit, place)).collect();
        Ok(Self { branch, is_default, authority, has_signers: is_signed(facts, authority), commits, places })
    }

    pub fn tip(&self) -> Oid {
        self.commits[self.commits.len() - 1]
    }

    pub fn place(&self, commit: Oid) -> Option<usize> {
        self.places.get(&commit).copied()
    }

    /// The place after which signers must account for every commit.
    pub fn start(&self, facts: &Objects) -> Result<Option<usize>> {
        let first_signed = self.commits.iter().position(|&commit| is_signed(facts, commit));
        if self.is_default || !self.has_signers {
            return Ok(first_signed);
        }
        // The default branch's signers rule this one too, whatever its own policy says, and since when.
        let fork = Lines::default().parting(facts, self.authority, self.tip())?.and_then(|fork| self.place(fork));
        let fork = fork.ok_or_else(|| {
            Code::AuditFailed
                .error(format!("{} did not fork from the default branch, so its audit has no start", self.branch))
                .next(format!("git progression audit --branch {} --since COMMIT", self.branch))
        })?;
        Ok(Some(first_signed.map_or(fork, |signed| signed.min(fork))))
    }

    /// Whether only a signer can account for the commit that replaced `tip`.
    fn needs_signer(&self, facts: &Objects, tip: Oid) -> bool {
        (self.has_signers && !self.is_default) || is_signed(facts, tip)
    }

    /// The explanation of `commit`, if it was given when the line had reached `place`.
    ///
    /// Naming an older policy must not let a stranger or a removed key explain a newer commit.
    fn explanation(&self, all: &Explained, commit: Oid, place: Option<usize>, signed: bool) -> Option<String> {
        let (note, authority) = all.get(&commit)?;
        let saw_it = !self.is_default || self.place(*authority).is_some_and(|seen| Some(seen) >= place);
        (saw_it && (note.by.signer.is_some() || !signed)).then(|| format!("{}: {}", note.by, note.text))
    }

    fn is_base_of(&self, sound: &Sound) -> bool {
        sound.task.contract.base == self.branch || (self.is_default && sound.on_default)
    }

    /// The task's landing, if the base has lost it.
    pub fn missing(&self, facts: &Objects, sound: &Sound) -> Result<Option<Missing>> {
        let (task, ours) = (&sound.task, self.is_base_of(sound));
        let Some(landed) = task.record.landed.filter(|landed| ours && self.place(landed.commit).is_none()) else {
            return Ok(None);
        };
        // A private landing is rebased like any local commit. Once there are signers, anyone can
        // make up an unsigned one.
        let then = facts.policy(sound.declared.map_or(task.record.event.authority, |(_, authority)| authority))?;
        if !(then.is_signed() || (then.share && !self.has_signers)) || facts.contains(self.tip(), landed.commit)? {
            return Ok(None);
        }
        let mut earlier =
            std::iter::successors(Some(landed.replaced), |&commit| facts.commit(commit).ok()?.parents.first().copied());
        let lost = Lost { commit: landed.commit, task: task.id().clone(), note: None };
        Ok(Some(Missing { lost, parted: earlier.find_map(|commit| self.place(commit)), signed: then.is_signed() }))
    }

    pub fn account_for_missing(&self, missing: Missing, explained: &Explained) -> Lost {
        Lost { note: self.explanation(explained, missing.lost.commit, missing.parted, missing.signed), ..missing.lost }
    }

    /// The commits from `start` on, oldest first. Where claims overlap, the best one stands.
    pub fn account(&self, facts: &Objects, start: usize, claims: &[Claim], explained: &Explained) -> Vec<Accounted> {
        let blank = |&commit| Accounted { commit, class: Class::Unexplained, task: None, caveats: vec![], note: None };
        let mut all: Vec<_> = self.commits[start..].iter().map(blank).collect();
        let rank = |accounted: &Accounted| (accounted.class, accounted.task.is_none(), accounted.task.clone());
        for claim in claims {
            for place in claim.places.clone().filter(|&place| place >= start) {
                if rank(&claim.accounted) < rank(&all[place - start]) {
                    all[place - start] = Accounted { commit: self.commits[place], ..claim.accounted.clone() };
                }
            }
        }
        for (accounted, place) in all.iter_mut().zip(start..).filter(|(found, _)| found.class == Class::Unexplained) {
            let signed = self.needs_signer(facts, self.commits[place.saturating_sub(1)]);
            if let Some(note) = self.explanation(explained, accounted.commit, Some(place), signed) {
                (accounted.class, accounted.note) = (Class::Explained, Some(note));
            }
        }
        all
    }

    pub fn claim(&self, facts: &Objects, sound: &Sound) -> Result<Option<Claim>> {
        if !self.is_base_of(sound) {
            return Ok(None);
        }
        let settled = self.as_if_settled(facts, &sound.task)?;
        let task = settled.as_ref().unwrap_or(&sound.task);
        let Some(landed) = task.record.landed else { return Ok(None) };
        let Some((before, last)) = self.place(landed.replaced).zip(self.place(landed.commit)) else { return Ok(None) };
        let flaw = self.flaw(facts, task, sound, &landed, before..last)?;
        let has = |caveat| task.record.caveats.contains(&caveat);
        let class = match () {
            () if flaw.is_some() => Class::Unexplained,
            () if has(Caveat::GatedAfterLanding) || has(Caveat::ReviewedAfterLanding) => Class::GatedAfterLanding,
            () if has(Caveat::Waived) => Class::Waived,
            () if has(Caveat::NoReview) => Class::ChecksOnly,
            () => Class::Verified,
        };
        let (caveats, note) = (task.record.caveats.iter().copied().collect(), flaw.map(str::to_owned));
        let accounted = Accounted { commit: landed.commit, class, task: Some(task.id().clone()), caveats, note };
        Ok(Some(Claim { places: before + 1..last + 1, accounted }))
    }

    /// The task as it will be once it records the landing that the line already shows.
    fn as_if_settled(&self, facts: &Objects, task: &Task) -> Result<Option<Task>> {
        let Some(intent) = &task.intent else { return Ok(None) };
        let Some(before) = intent.effect.landing().and_then(|proposal| self.place(proposal.tip)) else {
            return Ok(None);
        };
        let mut later = self.commits[before + 1..].iter().copied();
        let seen = task.record.pull_request.as_ref().and_then(|pull| pull.seen.clone());
        let found = match (&intent.effect, seen) {
            (Effect::Land { proposal }, _) => later.next().filter(|&next| next == proposal.commit).map(|commit| {
                let effect = intent.effect.name().to_owned();
                (commit, Step::Settled { intent: intent.id.clone(), effect, outcome: Outcome::Applied })
            }),
            (Effect::Merge { proposal }, Some(seen)) => {
                later.find(|&commit| facts.commit(commit).is_ok_and(|made| made.tree == proposal.tree)).map(|commit| {
                    let state = State::Merged { commit, replaced: proposal.tip };
                    (commit, Step::Observed(Observation { state, ..seen }))
                })
            }
            _ => None,
        };
        let Some((policy, step)) = found else { return Ok(None) };
        // If the rules would refuse it, the chain is still sound and merely accounts for nothing.
        Ok(rules::apply(Some(task), &Event { policy, steps: vec![step], ..task.record.event.clone() }, facts).ok())
    }

    /// Why the landing does not count. `replaced` are the places of the tips that its commits replaced.
    fn flaw(
        &self,
        facts: &Objects,
        task: &Task,
        sound: &Sound,
        landed: &Landed,
        replaced: Range<usize>,
    ) -> Result<Option<&'static str>> {
        let policy = facts.policy_id(landed.replaced)?;
        if !replaced.into_iter().all(|place| facts.policy_id(self.commits[place]) == Ok(policy)) {
            return Ok(Some("the landing reaches back past a change of the policy"));
        }
        // The rules found the evidence complete when the landing was declared.
        let exact = |(proposal, _): &(Proposal, Oid)| {
            (proposal.tip, proposal.tree, Some(proposal.candidate)) == (landed.replaced, landed.tree, task.candidate())
        };
        let declared = sound.declared.filter(exact).map(|(_, authority)| authority);
        let authority = match declared {
            Some(authority) => authority,
            None if self.is_default => landed.replaced,
            None => task.record.event.authority,
        };
        let current = match self.is_default {
            true => facts.policy_id(authority)? == policy,
            false => is_signed(facts, authority) || !self.needs_signer(facts, landed.replaced),
        };
        if !current {
            return Ok(Some("the landing was judged by older signers than those of the tip that it replaced"));
        }
        if declared.is_some() {
            return Ok(None);
        }
        let judge = Judge::new(facts, Seat { tip: landed.replaced, authority, ..Seat::from(&task.record.event) })?;
        let merged = task.candidate().map(|candidate| facts.merge(landed.replaced, candidate)).transpose()?;
        let approved = landed.accepted && task.record.approved.tree == Some(landed.tree);
        Ok(if merged != Some(Merged::Clean { tree: landed.tree }) && !approved {
            Some("the forge landed a tree that is not the merge of the candidate")
        } else {
            judge.require_evidence(task).err().map(|_| "the evidence does not cover what the forge landed")
        })
    }
}

/// A policy that cannot be read names nobody.
fn is_signed(facts: &Objects, commit: Oid) -> bool {
    facts.policy(commit).is_ok_and(|policy| policy.is_signed())
}
