//! What is particular to GitHub: check runs, and merge queues, which only its GraphQL API has.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use ureq::http::Method as Verb;

use super::api::{Api, Payload, escape};
use super::rest::{Dialect, latest_statuses};
use super::{Feedback, Merge, wire};
use crate::model::pull::{Method, Status};
use crate::model::{Branch, Code, Oid, Result};

/// GitHub cuts a pull request's list of commits here, without a sign.
const MOST_COMMITS: usize = 250;

const QUEUE: &str = "query($owner: String!, $name: String!, $number: Int!) {
    repository(owner: $owner, name: $name) { pullRequest(number: $number) { id isMergeQueueEnabled isInMergeQueue } }
}";
const ENQUEUE: &str = "mutation($id: ID!, $head: GitObjectID!) {
    enqueuePullRequest(input: { pullRequestId: $id, expectedHeadOid: $head }) { mergeQueueEntry { id } }
}";

pub struct GitHub(pub Api);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Queue {
    id: String,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
}

#[derive(Deserialize)]
struct CheckRuns {
    check_runs: Vec<CheckRun>,
}

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    conclusion: Option<String>,
}

/// GraphQL reports its failures inside an HTTP 200.
struct Reply {
    data: Value,
    /// The type of the first error, and the words of all.
    failure: Option<(String, String)>,
}

impl GitHub {
    fn graphql(&self, query: &str, variables: Value) -> Result<Reply> {
        let body = json!({ "query": query, "variables": variables });
        let answer = self.0.call(Verb::POST, "graphql", Payload::Json(&body))?;
        let reply: Value = answer.json()?;
        let kind = reply["errors"].get(0).map(|error| error["type"].as_str().unwrap_or_default());
        if kind.is_some_and(|kind| kind.starts_with("RATE_LIMIT")) {
            return Err(answer.rate_limited());
        }
        Ok(Reply { data: reply["data"].clone(), failure: kind.map(|kind| (kind.to_owned(), answer.message())) })
    }

    fn queue(&self, number: u64) -> Result<Queue> {
        let reply = self.graphql(QUEUE, json!({ "owner": self.0.owner, "name": self.0.name, "number": number }))?;
        Queue::deserialize(&reply.data["repository"]["pullRequest"]).map_err(|_| {
            let words = reply.failure.map(|(_, words)| words);
            Code::Forge.error(format!("the forge does not show pull request {number}")).facts(words)
        })
    }

    fn enqueue(&self, queue: &Queue, head: Oid) -> Result<Merge> {
        match self.graphql(ENQUEUE, json!({ "id": queue.id, "head": head }))?.failure {
            None => Ok(Merge::Queued),
            Some((kind, words)) if kind == "UNPROCESSABLE" => Ok(Merge::NotYet(words)),
            Some((kind, words)) if kind == "FORBIDDEN" => Ok(Merge::Refused(words)),
            Some((_, words)) => Err(Code::Forge.error("the forge failed to queue the pull request").fact(words)),
        }
    }
}

impl Dialect for GitHub {
    const TAGS: &str = "git/ref/tags";

    fn api(&self) -> &Api {
        &self.0
    }

    fn pull_filter(&self, head: &Branch, base: &Branch) -> String {
        format!("head={}&base={}", escape(&format!("{}:{head}", self.0.owner)), escape(base.as_str()))
    }

    fn is_queued(&self, number: u64) -> Result<bool> {
        Ok(self.queue(number)?.is_in_merge_queue)
    }

    fn inline_comments(&self, number: u64, _: &[wire::Remark]) -> Result<Vec<Feedback>> {
        let comments: Vec<wire::Remark> = self.0.list(&format!("pulls/{number}/comments"))?;
        let placed = comments.into_iter().map(|comment| (comment.original_line, comment));
        Ok(placed.map(|(line, comment)| comment.inline(line)).collect())
    }

    fn can_write(&self, _: u64, login: &str) -> Result<bool> {
        let answer = self.0.get(&format!("collaborators/{}/permission", escape(login)))?;
        Ok(answer.found()?.is_some_and(wire::Permission::writes))
    }

    fn commits(&self, number: u64) -> Result<Vec<wire::Commit>> {
        let commits = self.0.list(&format!("pulls/{number}/commits"))?;
        if commits.len() >= MOST_COMMITS {
            return Err(Code::Forge
                .error(format!("cannot tell who contributed to pull request {number}"))
                .fact(format!("GitHub lists only its first {MOST_COMMITS} commits")));
        }
        Ok(commits)
    }

    fn statuses(&self, commit: Oid) -> Result<Vec<(String, Status)>> {
        let statuses = latest_statuses(self.0.list(&format!("commits/{commit}/statuses"))?);
        let list = format!("commits/{commit}/check-runs");
        let mut runs = self.0.pages(&list, |page: CheckRuns| page.check_runs, |_| false)?;
        runs.sort_by_key(|run| run.id);
        let read = |run: CheckRun| (run.name, run.conclusion.as_deref().map_or(Status::Pending, wire::status));
        let latest: BTreeMap<_, _> = runs.into_iter().map(read).collect();
        Ok(statuses.into_iter().chain(latest).collect())
    }

    fn merge(&self, number: u64, head: Oid, method: Method) -> Result<Merge> {
        // Ask first: an administrator's direct merge would pass the queue by.
        let queue = self.queue(number)?;
        if queue.is_merge_queue_enabled {
            return self.enqueue(&queue, head);
        }
        let pinned = json!({ "sha": head, "merge_method": method });
        let answer = self.0.write(Verb::PUT, &format!("pulls/{number}/merge"), &pinned)?;
        let words = answer.message();
        match answer.status {
            200 => Ok(Merge::Accepted),
            409 if words.starts_with("Head branch was modified") => Ok(Merge::HeadMoved),
            405 | 409 if !words.contains("not allowed") => Ok(Merge::NotYet(words)),
            403..=405 | 409 | 422 => Ok(Merge::Refused(words)),
            _ => Err(answer.error()),
        }
    }

    fn upload_path(&self, release: &wire::Release) -> String {
        // A URL on another host, which ends in the template `{?name,label}`.
        release.upload_url.chars().take_while(|&c| c != '{').collect()
    }

    fn download_path(&self, asset: &wire::Asset) -> String {
        self.0.path(&format!("releases/assets/{}", asset.id))
    }

    fn asset_path(&self, _: &wire::Release, asset: &wire::Asset) -> String {
        self.download_path(asset)
    }
}
