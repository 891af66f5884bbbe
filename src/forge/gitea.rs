//! What is particular to Gitea.

use serde_json::json;
use ureq::http::Method as Verb;

use super::api::{Api, escape};
use super::rest::{Dialect, latest_statuses};
use super::{Feedback, Merge, wire};
use crate::model::pull::{Method, Status};
use crate::model::{Branch, Oid, Result};

pub struct Gitea(pub Api);

impl Dialect for Gitea {
    const TAGS: &str = "tags";

    fn api(&self) -> &Api {
        &self.0
    }

    fn pull_filter(&self, _: &Branch, base: &Branch) -> String {
        format!("base_branch={}", escape(base.as_str()))
    }

    /// Gitea has no merge queue.
    fn is_queued(&self, _: u64) -> Result<bool> {
        Ok(false)
    }

    fn inline_comments(&self, number: u64, reviews: &[wire::Remark]) -> Result<Vec<Feedback>> {
        let mut all = Vec::new();
        for review in reviews.iter().filter(|review| review.comments_count != Some(0)) {
            for comment in self.0.list::<wire::Remark>(&format!("pulls/{number}/reviews/{}/comments", review.id))? {
                let line = comment.position.max(comment.original_position).filter(|&line| line > 0);
                all.push(comment.inline(line));
            }
        }
        Ok(all)
    }

    fn can_write(&self, number: u64, login: &str) -> Result<bool> {
        let answer = self.0.get(&format!("collaborators/{}/permission", escape(login)))?;
        if answer.status != 403 {
            return Ok(answer.found()?.is_some_and(wire::Permission::writes));
        }
        // Only administrators may ask that. Neither of the next two is enough alone: a team's readers can
        // be assignees, and a review stays official after its author has lost access.
        let is_them = |user| wire::login(user).is_some_and(|other| other.eq_ignore_ascii_case(login));
        let assignees: Vec<_> = self.0.list("assignees")?;
        let reviews: Vec<wire::Remark> = self.0.list(&format!("pulls/{number}/reviews"))?;
        let mut official = reviews.into_iter().filter(|review| review.official).map(|review| review.user);
        Ok(assignees.into_iter().any(is_them) && official.any(is_them))
    }

    fn commits(&self, number: u64) -> Result<Vec<wire::Commit>> {
        self.0.list(&format!("pulls/{number}/commits?files=false&verification=false"))
    }

    fn statuses(&self, commit: Oid) -> Result<Vec<(String, Status)>> {
        // The default order is by the second, and ties could fall between two pages.
        let all = self.0.list(&format!("commits/{commit}/statuses?sort=highestindex"))?;
        Ok(latest_statuses(all).into_iter().collect())
    }

    fn merge(&self, number: u64, head: Oid, method: Method) -> Result<Merge> {
        let pinned = json!({ "Do": method, "head_commit_id": head, "delete_branch_after_merge": false });
        let answer = self.0.write(Verb::POST, &format!("pulls/{number}/merge"), &pinned)?;
        let words = answer.message();
        let lasting = words.contains("merge style") || words.contains("User not allowed");
        match answer.status {
            200 => Ok(Merge::Accepted),
            405 if !lasting => Ok(Merge::NotYet(words)),
            // The base moved during the merge, or Gitea has yet to see the head. A hook's refusal is a 409 too.
            409 if words.ends_with("out of date") => Ok(Merge::NotYet(words)),
            403..=405 | 409 | 422 | 423 => Ok(Merge::Refused(words)),
            _ => Err(answer.error()),
        }
    }

    fn upload_path(&self, release: &wire::Release) -> String {
        self.0.path(&format!("releases/{}/assets", release.id))
    }

    fn download_path(&self, asset: &wire::Asset) -> String {
        format!("attachments/{}", escape(&asset.uuid))
    }

    fn asset_path(&self, release: &wire::Release, asset: &wire::Asset) -> String {
        format!("{}/{}", self.upload_path(release), asset.id)
    }
}
