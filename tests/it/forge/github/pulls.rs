//! The stand-in's pull requests, which git really merges.

use serde_json::{Value, json};

use super::super::{USERS, git, try_git};
use super::server::{Call, Reply, State, graphql_error, ok, page, refusal};
use super::{WEB_URL, account};

#[derive(Clone)]
pub struct Pull {
    number: u64,
    author: String,
    body: Value,
    head_branch: String,
    base_branch: String,
    /// Both follow their branches while it is open.
    head: String,
    base: String,
    open: bool,
    queued: bool,
    merged: Option<String>,
}

impl Pull {
    fn json(&self) -> Value {
        let side = |branch: &str, sha: &str| json!({ "ref": branch, "label": format!("owner:{branch}"), "sha": sha, "repo": { "full_name": "owner/project" } });
        json!({
            "number": self.number, "html_url": format!("{WEB_URL}/pull/{}", self.number),
            "user": account(&self.author), "body": self.body,
            "head": side(&self.head_branch, &self.head), "base": side(&self.base_branch, &self.base),
            "state": if self.open { "open" } else { "closed" },
            "merged_at": self.merged.as_ref().map(|_| "2020-01-01T00:00:00Z"),
            // Before a merge, GitHub names a trial commit here.
            "merge_commit_sha": self.merged.clone().unwrap_or("f".repeat(40)),
        })
    }
}

impl State {
    pub(super) fn resolve(&self, name: &str) -> Option<String> {
        try_git(&self.bare, &["rev-parse", "--verify", name]).ok()
    }

    fn tip(&self, branch: &str) -> Option<String> {
        self.resolve(&format!("refs/heads/{branch}"))
    }

    /// The pull request, brought up to date with its branches.
    fn pull(&mut self, number: u64) -> Option<&mut Pull> {
        let index = self.pulls.iter().position(|pull| pull.number == number)?;
        let tips = self.tip(&self.pulls[index].head_branch).zip(self.tip(&self.pulls[index].base_branch));
        let pull = &mut self.pulls[index];
        match tips {
            _ if !pull.open || self.lagging => {}
            Some((head, base)) => {
                git(&self.bare, &["update-ref", &format!("refs/pull/{number}/head"), &head]);
                pull.queued &= pull.head == head;
                (pull.head, pull.base) = (head, base);
            }
            None => (pull.open, pull.queued) = (false, false),
        }
        Some(pull)
    }

    pub(super) fn close(&mut self, number: u64) {
        let pull = self.pull(number).unwrap();
        (pull.open, pull.queued) = (false, false);
    }

    pub fn retarget(&mut self, number: u64, base: &str) {
        self.pull(number).unwrap().base_branch = base.to_owned();
    }

    /// Says that it is merged as this commit, whatever git has.
    pub fn claim_merged(&mut self, number: u64, commit: &str) {
        let pull = self.pull(number).unwrap();
        (pull.open, pull.merged) = (false, Some(commit.to_owned()));
    }

    pub fn empty_queue(&mut self) {
        self.pulls.iter_mut().for_each(|pull| pull.queued = false);
    }

    /// Merges what is in the queue, and drops what conflicts.
    pub fn run_queue(&mut self) {
        for number in 1..=self.pulls.len() as u64 {
            if std::mem::take(&mut self.pull(number).unwrap().queued) {
                self.merge(number, "merge");
            }
        }
    }

    /// The new tip of the base, or none for a conflict.
    fn merge(&mut self, number: u64, method: &str) -> Option<String> {
        let Pull { head, base, base_branch, .. } = self.pull(number)?.clone();
        let work = tempfile::tempdir().unwrap();
        let run = |args: &[&str]| {
            let identity = ["-c", "user.name=GitHub", "-c", "user.email=noreply@github.localhost"];
            try_git(work.path(), &[&identity, args].concat()).ok()
        };
        run(&["clone", "--shared", "--branch", &base_branch, self.bare.to_str()?, "."])?;
        let message = format!("Merge pull request #{number}");
        match method {
            "squash" => run(&["merge", "--squash", &head]).and_then(|_| run(&["commit", "-m", &message])),
            "rebase" => run(&["rebase", "--force-rebase", &base, &head]),
            _ => run(&["merge", "--no-ff", "-m", &message, &head]),
        }?;
        run(&["push", "origin", &format!("HEAD:refs/heads/{base_branch}")])?;
        let pull = &mut self.pulls[number as usize - 1];
        (pull.open, pull.merged) = (false, run(&["rev-parse", "HEAD"]));
        pull.merged.clone()
    }

    pub(super) fn read_pulls(&mut self, path: &[&str], call: &Call) -> Option<Reply> {
        let all = match path {
            [number] => return Some(ok(self.pull(number.parse().ok()?)?.json())),
            [] => {
                let fits = |name: &str, value: &Value| {
                    call.query.get(name).is_none_or(|asked| value == asked || asked == "all")
                };
                let all = (1..=self.pulls.len() as u64).rev().map(|number| self.pull(number).unwrap().json());
                all.filter(|p| {
                    fits("state", &p["state"]) && fits("head", &p["head"]["label"]) && fits("base", &p["base"]["ref"])
                })
                .collect()
            }
            [number, "commits"] => {
                let Pull { head, base, .. } = self.pull(number.parse().ok()?)?.clone();
                let log = git(&self.bare, &["log", "--reverse", "--format=%H %ae %ce", &format!("{base}..{head}")]);
                log.lines().take(250).map(commit).collect()
            }
            _ => return None,
        };
        Some(page(all, call, |items| json!(items)))
    }

    pub(super) fn write_pulls(&mut self, method: &str, path: &[&str], call: &Call) -> Option<Reply> {
        match (method, path) {
            ("POST", []) => Some(self.open(call).unwrap_or_else(|| refusal(422, "Validation Failed"))),
            ("PATCH", [number]) => {
                let pull = self.pull(number.parse().ok()?)?;
                pull.body = call.json["body"].clone();
                Some(ok(pull.json()))
            }
            ("PUT", [number, "merge"]) => {
                let pull = self.pull(number.parse().ok()?)?.clone();
                if call.json["sha"].as_str().is_some_and(|sha| sha != pull.head) {
                    return Some(refusal(409, "Head branch was modified. Review and try the merge again."));
                } else if self.merge_queue {
                    return Some(refusal(405, "Changes must be made through the merge queue"));
                }
                let method = call.json["merge_method"].as_str().unwrap_or("merge");
                Some(match pull.open.then(|| self.merge(pull.number, method)).flatten() {
                    Some(sha) => ok(json!({ "sha": sha, "merged": true })),
                    None => refusal(405, "Pull Request is not mergeable"),
                })
            }
            _ => None,
        }
    }

    fn open(&mut self, call: &Call) -> Option<Reply> {
        let (head, base) = (call.json["head"].as_str()?, call.json["base"].as_str()?);
        if self.pulls.iter().any(|pull| pull.open && pull.head_branch == head && pull.base_branch == base) {
            return None;
        }
        let number = self.pulls.len() as u64 + 1;
        self.pulls.push(Pull {
            number,
            author: call.user.clone(),
            body: call.json["body"].clone(),
            head: self.tip(head)?,
            base: self.tip(base)?,
            head_branch: head.to_owned(),
            base_branch: base.to_owned(),
            open: true,
            queued: false,
            merged: None,
        });
        Some(ok(self.pull(number)?.json()).with_status_code(201))
    }

    /// Knows only the two operations on the merge queue, and does not check them against GitHub's schema.
    pub(super) fn graphql(&mut self, call: &Call) -> Option<Reply> {
        let (variables, enabled) = (&call.json["variables"], self.merge_queue);
        let number =
            variables["number"].as_u64().or_else(|| variables["id"].as_str()?.strip_prefix("PR_")?.parse().ok());
        let Some(pull) = self.pull(number?) else {
            return Some(graphql_error("NOT_FOUND", "Could not resolve to a PullRequest"));
        };
        if !call.json["query"].as_str()?.contains("enqueuePullRequest") {
            let shown = json!({ "id": format!("PR_{}", pull.number), "isMergeQueueEnabled": enabled, "isInMergeQueue": pull.queued });
            return Some(ok(json!({ "data": { "repository": { "pullRequest": shown } } })));
        }
        if !enabled || !pull.open || pull.queued || variables["head"] != pull.head {
            return Some(graphql_error("UNPROCESSABLE", "The pull request cannot be queued"));
        }
        pull.queued = true;
        Some(ok(json!({ "data": { "enqueuePullRequest": { "mergeQueueEntry": { "id": "MQE_1" } } } })))
    }
}

fn commit(line: &str) -> Value {
    let [sha, author, committer] = line.split(' ').collect::<Vec<_>>().try_into().unwrap();
    let matched = |email: &str| email.strip_suffix("@example.com").filter(|name| USERS.contains(name)).map(account);
    json!({
        "sha": sha, "author": matched(author), "committer": matched(committer),
        "commit": { "author": { "email": author }, "committer": { "email": committer } },
    })
}
