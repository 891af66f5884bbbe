//! What every forge must do. Each scenario runs once for each host.

use std::fs;

use git_progression::forge::{FeedbackState, Forge, Merge, Pull, PullState, Reading, needing_acknowledgement};
use git_progression::model::pull::{Method, Observation, Settings, State, Status};
use git_progression::model::{Branch, Code, Digest};

use super::{AUTHOR, Checkout, Host, OWNER, READER, REVIEWER, Review, eventually};

macro_rules! on_every_host {
    ($($scenario:ident),* $(,)?) => {$(
        mod $scenario {
            #[test]
            fn gitea() {
                super::$scenario(&crate::forge::gitea::Gitea::start());
            }

            #[test]
            fn github() {
                super::$scenario(&crate::forge::github::GitHub::start());
            }
        }
    )*};
}

on_every_host!(
    a_branch_has_one_open_pull_request,
    feedback_is_read_in_full,
    only_independent_writers_decide,
    the_latest_status_wins,
    a_merge_pins_the_head,
    a_release_resumes_and_invents_no_tag,
);

pub fn branch(name: &str) -> Branch {
    name.parse().unwrap()
}

pub fn open(forge: &dyn Forge, head: &str) -> Pull {
    forge.open_pull(&branch(head), &branch("main"), "Title", "Body").unwrap()
}

/// Merges, once the forge has made up its mind.
pub fn merge(forge: &dyn Forge, pull: &Pull, method: Method) -> Merge {
    let answer = || Some(forge.merge(pull.number, pull.head, method).unwrap());
    eventually("an answer to the merge", || answer().filter(|answer| !matches!(answer, Merge::NotYet(_))))
}

fn observe(forge: &dyn Forge, number: u64) -> Observation {
    let settings = Settings::default();
    Reading::take(forge, number, &settings).unwrap().observe(&settings, State::Open)
}

fn a_branch_has_one_open_pull_request(host: &dyn Host) {
    let (checkout, forge) = (Checkout::new(host), host.forge(AUTHOR));
    let name = "task/a&b+é@2";
    let find = |base| forge.find_pull(&branch(name), &branch(base)).unwrap().map(|pull| (pull.number, pull.state));
    let head = checkout.push(name, "a.txt");
    checkout.push("other", "b.txt");
    open(&*forge, "other");
    assert_eq!(find("main"), None);

    let first = open(&*forge, name);
    assert_eq!((first.head, first.state, first.author.as_deref()), (head, PullState::Open, Some(AUTHOR)));
    assert_eq!([&first.head_branch, &first.base_branch, &first.repository], [name, "main", "owner/project"]);
    assert!(!first.is_from_fork());
    assert_eq!(open(&*forge, name), first);
    assert_eq!(find("other"), None);
    forge.set_body(first.number, "@file {owner} \"é\"\n\nmore").unwrap();
    assert_eq!(forge.pull(first.number).unwrap().body, "@file {owner} \"é\"\n\nmore");

    host.close(first.number);
    assert_eq!(find("main"), Some((first.number, PullState::Closed)));
    assert!(matches!(merge(&*forge, &first, Method::Merge), Merge::Refused(_)));
    let second = open(&*forge, name);
    assert_eq!(find("main"), Some((second.number, PullState::Open)));
    host.close(second.number);
    checkout.git(&["push", "origin", "--delete", name]);
    assert_eq!(find("main"), Some((second.number, PullState::Closed)));
    assert_eq!(forge.pull(999).unwrap_err().code, Code::Forge);
}

fn feedback_is_read_in_full(host: &dyn Host) {
    let (checkout, forge) = (Checkout::new(host), host.forge(AUTHOR));
    let head = checkout.push("topic", "a.txt");
    let number = open(&*forge, "topic").number;
    host.review(OWNER, number, head, Review::Draft, "draft", &[("a.txt", "draft")]);
    // More than a page of each comes first.
    for count in 0..51 {
        host.review(REVIEWER, number, head, Review::Comment, &format!("note {count}"), &[]);
        host.comment(REVIEWER, number, &format!("remark {count}"));
    }
    let long = "é".repeat(30_000);
    host.review(REVIEWER, number, head, Review::RequestChanges, &long, &[("a.txt", "Wrong word.")]);
    host.comment(READER, number, "Goodbye.");
    host.delete_user(READER);

    let feedback = forge.feedback(number).unwrap();
    let unread = needing_acknowledgement(&feedback, &Settings::default());
    assert_eq!(unread.len(), 2 * 51 + 3);
    let with = |body: &str| *unread.iter().find(|each| each.body == body).unwrap();
    assert_eq!((with(&long).state, with(&long).commit), (FeedbackState::ChangesRequested, Some(head)));
    assert_eq!(with("Goodbye.").author, None);
    let seen = observe(&*forge, number);
    assert_eq!(seen.unknown, [with("Goodbye.").id.clone()].into());
    let requests: Vec<_> = seen.requests.iter().map(|quote| quote.body.clone()).collect();
    assert_eq!(requests, [format!("{long}\n\na.txt:1: Wrong word.")]);
    host.comment(REVIEWER, number, "One more thing.");
    assert_ne!(observe(&*forge, number).feedback, seen.feedback);
}

fn only_independent_writers_decide(host: &dyn Host) {
    let checkout = Checkout::new(host);
    let head = checkout.push("topic", "a.txt");
    let number = open(&*host.forge(OWNER), "topic").number;
    for user in [AUTHOR, REVIEWER, READER] {
        host.review(user, number, head, Review::Approve, "", &[]);
    }
    // An administrator and a mere writer are shown different things, and must agree.
    for forge in [OWNER, AUTHOR].map(|user| host.forge(user)) {
        let seen = observe(&*forge, number);
        assert_eq!((Vec::from_iter(seen.approvals.into_keys()), seen.feedback), (vec![REVIEWER.to_owned()], None));
        assert!(forge.contributors(number).unwrap().emails.contains("author@example.com"));
    }

    let forge = host.forge(AUTHOR);
    host.review(READER, number, head, Review::RequestChanges, "Do as I say.", &[]);
    host.review(REVIEWER, number, head, Review::Comment, "A thought.", &[]);
    let seen = observe(&*forge, number);
    assert_eq!((seen.approvals.len(), seen.requests.len(), seen.feedback.is_some()), (1, 0, true));
    let moved = checkout.push("topic", "b.txt");
    let seen = eventually("the new head", || Some(observe(&*forge, number)).filter(|seen| seen.head == moved));
    assert!(seen.approvals.is_empty());
}

fn the_latest_status_wins(host: &dyn Host) {
    let (checkout, forge) = (Checkout::new(host), host.forge(AUTHOR));
    let [other, head] = ["a.txt", "b.txt"].map(|file| checkout.push("topic", file));
    host.set_status(head, "early", "error");
    (0..50).for_each(|_| host.set_status(head, "build", "failure"));
    for (name, state) in [("build", "success"), ("test", "success"), ("test", "pending"), ("late", "failure")] {
        host.set_status(head, name, state);
    }
    let expected = [("early", Status::Red), ("build", Status::Green), ("test", Status::Pending), ("late", Status::Red)];
    assert_eq!(forge.statuses(head).unwrap(), expected.map(|(name, status)| (name.to_owned(), status)).into());
    assert!(forge.statuses(other).unwrap().is_empty());
}

fn a_merge_pins_the_head(host: &dyn Host) {
    let (checkout, forge) = (Checkout::new(host), host.forge(AUTHOR));
    for (method, parents, commits) in [(Method::Merge, 2, "3"), (Method::Squash, 1, "1"), (Method::Rebase, 1, "2")] {
        let name = method.word();
        checkout.push(name, &format!("{name}-1.txt"));
        let stale = open(&*forge, name);
        let head = checkout.push(name, &format!("{name}-2.txt"));
        assert_eq!(merge(&*forge, &stale, method), Merge::HeadMoved);
        let pull = Pull { head, ..stale };
        assert_eq!(merge(&*forge, &pull, method), Merge::Accepted);
        assert_eq!(merge(&*forge, &pull, method), Merge::Accepted);

        let before = checkout.git(&["rev-parse", "origin/main"]);
        checkout.git(&["fetch"]);
        let tip = checkout.git(&["rev-parse", "origin/main"]);
        assert_eq!(forge.pull(pull.number).unwrap().state, PullState::Merged(tip.parse().unwrap()));
        assert_eq!(checkout.git(&["rev-parse", &format!("{tip}^@")]).lines().count(), parents);
        assert_eq!(checkout.git(&["rev-list", "--count", &format!("{before}..{tip}")]), commits);
    }

    checkout.git(&["switch", "-c", "conflict", "main"]);
    fs::write(checkout.0.path().join("merge-1.txt"), "other text\n").unwrap();
    checkout.git(&["add", "."]);
    let head = checkout.push("conflict", "c.txt");
    let number = open(&*forge, "conflict").number;
    assert!(matches!(forge.merge(number, head, Method::Merge).unwrap(), Merge::NotYet(_)));
}

fn a_release_resumes_and_invents_no_tag(host: &dyn Host) {
    let (checkout, forge) = (Checkout::new(host), host.forge(AUTHOR));
    let (tag, file) = ("tool/v1.0+1", checkout.0.path().join("asset"));
    assert!(forge.draft_release(tag, "Notes").unwrap_err().message.contains("no tag"));
    assert_eq!(forge.release(tag).unwrap(), None);
    assert_eq!(checkout.git(&["ls-remote", "--tags", "origin"]), "");

    checkout.git(&["tag", "-a", "-m", "Version 1", tag]);
    checkout.git(&["push", "origin", tag]);
    let bytes: Vec<u8> = (0..=255).cycle().take(100_000).collect();
    for content in [&b"from an earlier build"[..], &bytes, &bytes] {
        fs::write(&file, content).unwrap();
        forge.draft_release(tag, "Notes").unwrap();
        forge.upload_asset(tag, "tool.tar.gz", &file).unwrap();
    }
    assert!(forge.release(tag).unwrap().unwrap().draft);
    for _ in 0..2 {
        forge.publish_release(tag).unwrap();
        forge.draft_release(tag, "Notes").unwrap();
        forge.upload_asset(tag, "tool.tar.gz", &file).unwrap();
    }
    fs::write(&file, "too late").unwrap();
    assert!(forge.upload_asset(tag, "tool.tar.gz", &file).unwrap_err().message.contains("published already"));
    let release = forge.release(tag).unwrap().unwrap();
    assert_eq!((release.draft, release.assets), (false, [("tool.tar.gz".into(), Digest::of_bytes(bytes))].into()));
}
