//! From what the forge shows of a pull request to what the record keeps of it.

use std::collections::{BTreeMap, BTreeSet};

use super::FeedbackState::{Approved, ChangesRequested, Dismissed, Draft, Unknown};
use super::{Contributors, Feedback, Forge, Pull};
use crate::model::pull::{Observation, Quote, Settings, State, Status};
use crate::model::{Digest, Result};

/// All that an observation is made from.
#[derive(Debug, Clone, PartialEq)]
pub struct Reading {
    pub pull: Pull,
    pub feedback: Vec<Feedback>,
    /// On the head.
    pub statuses: BTreeMap<String, Status>,
    /// Those who approve or request changes and have write access, each with the email that the forge shows.
    pub writers: BTreeMap<String, Option<String>>,
    /// From the commits. Add the emails of the record's other contributors before [`Self::observe`].
    pub contributors: Contributors,
}

impl Reading {
    /// Asks only for what can matter under `settings`: each poll counts against a rate limit.
    pub fn take(forge: &dyn Forge, number: u64, settings: &Settings) -> Result<Self> {
        let pull = forge.pull(number)?;
        let feedback = forge.feedback(number)?;
        let mut writers = BTreeMap::new();
        for login in standing(&feedback).into_keys() {
            if forge.can_write(number, login)? {
                writers.insert(login.to_owned(), forge.email(login)?);
            }
        }
        let statuses = if settings.statuses.is_empty() { BTreeMap::new() } else { forge.statuses(pull.head)? };
        let contributors = if writers.is_empty() { Contributors::default() } else { forge.contributors(number)? };
        Ok(Self { pull, feedback, statuses, writers, contributors })
    }

    /// Does no I/O. `state` is what the caller read back with git.
    pub fn observe(&self, settings: &Settings, state: State) -> Observation {
        let mut standing = standing(&self.feedback);
        standing.retain(|login, _| self.writers.contains_key(*login));
        let approves = |review: &Feedback| review.state == Approved && review.commit == Some(self.pull.head);
        let approvals = standing.iter().filter(|(login, review)| approves(review) && !self.contributed(login));
        let requests = standing.iter().filter(|(_, review)| review.state == ChangesRequested);
        let required = settings.statuses.iter().filter_map(|name| Some((name.clone(), *self.statuses.get(name)?)));

        let unread = needing_acknowledgement(&self.feedback, settings);
        Observation {
            head: self.pull.head,
            state,
            statuses: required.collect(),
            approvals: approvals.map(|(login, review)| (login.to_string(), review.id.clone())).collect(),
            requests: requests.map(|(login, review)| self.quote(login, review)).collect(),
            feedback: (!unread.is_empty()).then(|| digest_of_feedback(&unread)),
            unknown: unread.iter().filter(|each| is_unknown(each)).map(|each| each.id.clone()).collect(),
        }
    }

    fn contributed(&self, login: &str) -> bool {
        let email = self.writers.get(login).and_then(Option::as_ref);
        self.pull.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(login))
            || self.contributors.logins.contains(&login.to_lowercase())
            || email.is_some_and(|email| self.contributors.emails.contains(email))
            || self.contributors.emails.iter().any(|email| is_private_address_of(email, login))
    }

    /// The review's words and its author's inline comments. A reply is left out: anyone can write one.
    fn quote(&self, login: &str, review: &Feedback) -> Quote {
        let inside = |each: &&Feedback| each.review.as_ref() == Some(&review.id) && each.author == review.author;
        let inline = self.feedback.iter().filter(inside).map(|each| match (&each.path, each.line) {
            (Some(path), Some(line)) => format!("{path}:{line}: {}", each.body),
            (Some(path), None) => format!("{path}: {}", each.body),
            (None, _) => each.body.clone(),
        });
        let parts: Vec<_> = [review.body.clone()].into_iter().chain(inline).filter(|part| !part.is_empty()).collect();
        Quote { id: review.id.clone(), author: login.to_owned(), body: parts.join("\n\n") }
    }
}

/// What a person or a release worker must read. `Observation::feedback` is the digest of this.
pub fn needing_acknowledgement<'a>(feedback: &'a [Feedback], settings: &Settings) -> Vec<&'a Feedback> {
    let ignored = |login: &String| settings.ignore_authors.iter().any(|other| other.eq_ignore_ascii_case(login));
    let says_something = |each: &Feedback| !each.body.trim().is_empty() || each.state == ChangesRequested;
    let submitted = feedback.iter().filter(|each| each.state != Draft && !each.author.as_ref().is_some_and(ignored));
    submitted.filter(|each| says_something(each) || is_unknown(each)).collect()
}

/// Only of what was said: a forge may move a comment's line, or dismiss a review, on any push.
pub fn digest_of_feedback(unread: &[&Feedback]) -> Digest {
    Digest::of(&unread.iter().map(|each| (&each.id, &each.author, &each.body)).collect::<BTreeSet<_>>())
}

/// Forges give an account that hides its email one such as `7+login@users.noreply.github.com`.
fn is_private_address_of(email: &str, login: &str) -> bool {
    email.split_once('@').is_some_and(|(name, host)| {
        host.split('.').any(|part| part == "noreply") && name.split('+').any(|part| part.eq_ignore_ascii_case(login))
    })
}

fn is_unknown(feedback: &Feedback) -> bool {
    feedback.author.is_none() || feedback.state == Unknown
}

/// Each person's latest review, if it approves or requests changes. A mere comment withdraws neither.
fn standing(feedback: &[Feedback]) -> BTreeMap<&str, &Feedback> {
    let decisive =
        feedback.iter().filter(|each| matches!(each.state, Approved | ChangesRequested | Dismissed | Unknown));
    let mut latest: BTreeMap<_, _> = decisive.filter_map(|each| Some((each.author.as_deref()?, each))).collect();
    latest.retain(|_, review| matches!(review.state, Approved | ChangesRequested));
    latest
}

#[cfg(test)]
mod tests {
    use super::super::FeedbackState::{self, Commented};
    use super::super::PullState;
    use super::*;
    use crate::model::Oid;

    fn oid(digit: &str) -> Oid {
        digit.repeat(40).parse().unwrap()
    }

    fn said(id: &str, author: &str, state: FeedbackState, body: &str) -> Feedback {
        let (id, author, body) = (id.to_owned(), Some(author.to_owned()), body.to_owned());
        Feedback { id, author, state, commit: Some(oid("1")), body, review: None, path: None, line: None }
    }

    fn observe(feedback: &[Feedback]) -> Observation {
        let pull = Pull {
            number: 1,
            url: String::new(),
            body: String::new(),
            author: Some("opener".into()),
            head: oid("1"),
            head_branch: "topic".into(),
            head_repository: None,
            base_branch: "main".into(),
            repository: "o/r".into(),
            state: PullState::Open,
        };
        let writers =
            ["writer", "opener", "Coder", "mailer", "Shy"].map(|name| (name.into(), Some(format!("{name}@x.test"))));
        let emails = ["mailer@x.test".into(), "7+shy@users.noreply.x.test".into()].into();
        let contributors = Contributors { logins: ["coder".into()].into(), emails };
        let statuses = [("ci".into(), Status::Green), ("extra".into(), Status::Red)].into();
        let settings = Settings {
            statuses: vec!["ci".into(), "absent".into()],
            ignore_authors: vec!["BOT".into()],
            ..<_>::default()
        };
        Reading { pull, feedback: feedback.to_vec(), statuses, writers: writers.into(), contributors }
            .observe(&settings, State::Open)
    }

    #[test]
    fn only_required_statuses_that_were_reported_are_kept() {
        assert_eq!(observe(&[]).statuses, [("ci".into(), Status::Green)].into());
    }

    #[test]
    fn an_approval_needs_the_head_write_access_and_independence() {
        let all = ["writer", "opener", "Coder", "mailer", "Shy", "reader"].map(|name| said(name, name, Approved, ""));
        assert_eq!(observe(&all).approvals, [("writer".into(), "writer".into())].into());
        for commit in [None, Some(oid("2"))] {
            assert!(observe(&[Feedback { commit, ..all[0].clone() }]).approvals.is_empty());
        }
    }

    #[test]
    fn the_latest_decisive_review_stands() {
        for (first, then, expected) in [
            (Approved, Commented, (1, 0)),
            (Approved, Draft, (1, 0)),
            (Approved, Dismissed, (0, 0)),
            (Approved, Unknown, (0, 0)),
            (Approved, ChangesRequested, (0, 1)),
            (ChangesRequested, Commented, (0, 1)),
            (ChangesRequested, Approved, (1, 0)),
        ] {
            let seen = observe(&[said("1", "writer", first, ""), said("2", "writer", then, "")]);
            assert_eq!((seen.approvals.len(), seen.requests.len()), expected, "{first:?}, then {then:?}");
        }
    }

    #[test]
    fn a_request_quotes_only_the_words_of_a_writer() {
        let inline = |id, author| Feedback { review: Some("1".into()), ..said(id, author, Commented, author) };
        let requests = [said("1", "writer", ChangesRequested, "No."), said("2", "reader", ChangesRequested, "Never.")];
        let seen = observe(&[requests, [inline("3", "writer"), inline("4", "reader")]].concat());
        assert_eq!(seen.requests, [Quote { id: "1".into(), author: "writer".into(), body: "No.\n\nwriter".into() }]);
    }

    #[test]
    fn the_digest_follows_what_needs_reading() {
        let quiet =
            [said("1", "writer", Approved, " "), said("2", "writer", Draft, "x"), said("3", "bot", Unknown, "x")];
        assert_eq!((observe(&quiet).feedback, observe(&quiet).unknown.len()), (None, 0));
        let [a, edited, b] = [("4", "a"), ("4", "b"), ("5", "a")].map(|(id, body)| said(id, "writer", Approved, body));
        let digests =
            [vec![a.clone()], vec![edited], vec![a.clone(), b.clone()]].map(|set| observe(&set).feedback.unwrap());
        assert_eq!(BTreeSet::from(digests.clone()).len(), 3);
        assert_eq!(observe(&[b, a]).feedback.unwrap(), digests[2]);
    }

    #[test]
    fn an_unknown_author_or_state_is_reported() {
        let seen =
            observe(&[Feedback { author: None, ..said("1", "", Approved, "") }, said("2", "writer", Unknown, "")]);
        assert_eq!(seen.unknown, ["1".into(), "2".into()].into());
    }
}
