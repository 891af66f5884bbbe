//! The operations, written once. Gitea's API is modelled on GitHub's, and a [`Dialect`] holds what differs.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::path::Path;

use serde_json::json;
use ureq::http::Method as Verb;

use super::api::{Api, Payload, digest_of, escape};
use super::{Contributors, Feedback, FeedbackState, Forge, Merge, Pull, PullState, Release, wire};
use crate::model::pull::{Method, Status};
use crate::model::{AtPath, Branch, Code, Digest, Oid, Result};

pub trait Dialect: Send + Sync {
    /// Where a tag's name goes, inside the repository.
    const TAGS: &str;

    fn api(&self) -> &Api;
    /// A query that narrows the list of pull requests, newest first.
    fn pull_filter(&self, head: &Branch, base: &Branch) -> String;
    fn is_queued(&self, number: u64) -> Result<bool>;
    fn inline_comments(&self, number: u64, reviews: &[wire::Remark]) -> Result<Vec<Feedback>>;
    fn can_write(&self, number: u64, login: &str) -> Result<bool>;
    fn commits(&self, number: u64) -> Result<Vec<wire::Commit>>;
    /// The latest of each name, from every system that reports them.
    fn statuses(&self, commit: Oid) -> Result<Vec<(String, Status)>>;
    fn merge(&self, number: u64, head: Oid, method: Method) -> Result<Merge>;
    fn upload_path(&self, release: &wire::Release) -> String;
    fn download_path(&self, asset: &wire::Asset) -> String;
    fn asset_path(&self, release: &wire::Release, asset: &wire::Asset) -> String;
}

/// The latest commit status under each name.
pub fn latest_statuses(mut all: Vec<wire::CommitStatus>) -> BTreeMap<String, Status> {
    all.sort_by_key(|each| each.id);
    all.iter().map(|each| (each.context.clone(), each.status())).collect()
}

pub struct Rest<D>(pub D);

impl<D: Dialect> Rest<D> {
    fn api(&self) -> &Api {
        self.0.api()
    }

    fn newest_pull(&self, state: &str, head: &Branch, base: &Branch) -> Result<Option<Pull>> {
        let list = format!("pulls?state={state}&{}", self.0.pull_filter(head, base));
        let found = self.api().find(&list, |pull: &wire::Pull| pull.joins(head.as_str(), base.as_str()))?;
        found.map(|pull| self.pull(pull.number)).transpose()
    }

    /// The answer to a merge, if the pull request's state gives it.
    fn settled(&self, number: u64, head: Oid) -> Result<Option<Merge>> {
        let pull = self.pull(number)?;
        Ok(match pull.state {
            _ if pull.head != head => Some(Merge::HeadMoved),
            PullState::Merged(_) => Some(Merge::Accepted),
            PullState::Queued => Some(Merge::Queued),
            PullState::Closed => Some(Merge::Refused("the pull request is closed".to_owned())),
            PullState::Open => None,
        })
    }

    fn find_release(&self, tag: &str) -> Result<Option<wire::Release>> {
        match self.api().get(&format!("releases/tags/{}", escape(tag)))?.found()? {
            Some(release) => Ok(Some(release)),
            // Only the list has drafts.
            None => self.api().find("releases", |release: &wire::Release| release.tag_name == tag),
        }
    }

    fn existing_release(&self, tag: &str) -> Result<wire::Release> {
        self.find_release(tag)?.ok_or_else(|| Code::Forge.error(format!("the forge has no release for the tag {tag}")))
    }

    /// Both forges would make a missing tag, at the default branch.
    fn require_tag(&self, tag: &str) -> Result<()> {
        let path: Vec<_> = tag.split('/').map(escape).collect();
        let answer = self.api().get(&format!("{}/{}", D::TAGS, path.join("/")))?;
        if answer.status == 404 {
            return Err(Code::Forge.error(format!("the forge has no tag {tag}")));
        }
        answer.success()
    }

    fn assets(&self, release: &wire::Release) -> Result<Vec<wire::Asset>> {
        self.api().list(&format!("releases/{}/assets", release.id))
    }

    fn digest(&self, asset: &wire::Asset) -> Result<Digest> {
        asset.digest().map_or_else(|| self.api().digest(&self.0.download_path(asset)), Ok)
    }
}

impl<D: Dialect> Forge for Rest<D> {
    fn find_pull(&self, head: &Branch, base: &Branch) -> Result<Option<Pull>> {
        match self.newest_pull("open", head, base)? {
            Some(pull) => Ok(Some(pull)),
            None => self.newest_pull("closed", head, base),
        }
    }

    fn open_pull(&self, head: &Branch, base: &Branch, title: &str, body: &str) -> Result<Pull> {
        if let Some(pull) = self.newest_pull("open", head, base)? {
            return Ok(pull);
        }
        let new = json!({ "head": head, "base": base, "title": title, "body": body });
        self.api().write(Verb::POST, "pulls", &new)?.json::<wire::Pull>()?.read()
    }

    fn set_body(&self, number: u64, body: &str) -> Result<()> {
        self.api().write(Verb::PATCH, &format!("pulls/{number}"), &json!({ "body": body }))?.success()
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        // The queue comes first. In the other order, a merge between the two reads would look like a drop from it.
        let queued = self.0.is_queued(number)?;
        let mut pull = self.api().get(&format!("pulls/{number}"))?.json::<wire::Pull>()?.read()?;
        if queued && pull.state == PullState::Open {
            pull.state = PullState::Queued;
        }
        Ok(pull)
    }

    fn feedback(&self, number: u64) -> Result<Vec<Feedback>> {
        let mut reviews: Vec<wire::Remark> = self.api().list(&format!("pulls/{number}/reviews"))?;
        // Gitea lists the people who were asked for a review too.
        reviews.retain(|review| review.state.as_deref() != Some("REQUEST_REVIEW"));
        reviews.sort_by_key(|review| (review.submitted_at, review.id));
        let mut inline = self.0.inline_comments(number, &reviews)?;
        let comments: Vec<wire::Remark> = self.api().list(&format!("issues/{number}/comments"))?;

        let mut all: Vec<_> = reviews.into_iter().map(wire::Remark::review).collect();
        for draft in all.iter().filter(|review| review.state == FeedbackState::Draft) {
            let inside = inline.iter_mut().filter(|comment| comment.review.as_ref() == Some(&draft.id));
            inside.for_each(|comment| comment.state = FeedbackState::Draft);
        }
        all.extend(inline.into_iter().chain(comments.into_iter().map(wire::Remark::comment)));
        // A list that grows while we read it can repeat an item.
        let mut seen = BTreeSet::new();
        all.retain(|each| seen.insert(each.id.clone()));
        Ok(all)
    }

    fn can_write(&self, number: u64, login: &str) -> Result<bool> {
        self.0.can_write(number, login)
    }

    fn email(&self, login: &str) -> Result<Option<String>> {
        let answer =
            self.api().call(Verb::GET, &format!("{}users/{}", self.api().root, escape(login)), Payload::None)?;
        // A token for one repository may not read profiles.
        let user: Option<wire::User> = if answer.status == 403 { None } else { answer.found()? };
        Ok(user.and_then(|user| user.email).filter(|email| !email.is_empty()).map(|email| email.to_lowercase()))
    }

    fn contributors(&self, number: u64) -> Result<Contributors> {
        let mut all = Contributors::default();
        for wire::Commit { accounts, commit } in self.0.commits(number)? {
            let logins = [accounts.author, accounts.committer].into_iter().filter_map(wire::login);
            all.logins.extend(logins.map(|login| login.to_lowercase()));
            let emails = [commit.author, commit.committer].into_iter().filter_map(|person| person?.email);
            all.emails.extend(emails.map(|email| email.to_lowercase()));
        }
        Ok(all)
    }

    fn statuses(&self, commit: Oid) -> Result<BTreeMap<String, Status>> {
        let mut all = self.0.statuses(commit)?;
        // Where two systems report under one name, the worse report stands.
        all.sort_by_key(|(_, status)| (*status == Status::Red, *status == Status::Pending));
        Ok(all.into_iter().collect())
    }

    fn merge(&self, number: u64, head: Oid, method: Method) -> Result<Merge> {
        if let Some(answer) = self.settled(number, head)? {
            return Ok(answer);
        }
        match self.0.merge(number, head, method)? {
            // The forges use one status for several causes, and someone else may have acted in between.
            no @ (Merge::NotYet(_) | Merge::Refused(_)) => Ok(self.settled(number, head)?.unwrap_or(no)),
            answer => Ok(answer),
        }
    }

    fn release(&self, tag: &str) -> Result<Option<Release>> {
        let Some(release) = self.find_release(tag)? else { return Ok(None) };
        let mut assets = BTreeMap::new();
        for asset in self.assets(&release)?.iter().filter(|asset| asset.is_whole()) {
            let digest = self.digest(asset)?;
            if assets.insert(asset.name.clone(), digest.clone()).is_some_and(|other| other != digest) {
                return Err(Code::Forge.error(format!("the release {tag} has two assets named {:?}", asset.name)));
            }
        }
        Ok(Some(Release { url: release.html_url, draft: release.draft, assets }))
    }

    fn draft_release(&self, tag: &str, notes: &str) -> Result<()> {
        self.require_tag(tag)?;
        if self.find_release(tag)?.is_some() {
            return Ok(());
        }
        let new = json!({ "tag_name": tag, "name": tag, "body": notes, "draft": true });
        self.api().write(Verb::POST, "releases", &new)?.success()
    }

    fn upload_asset(&self, tag: &str, name: &str, file: &Path) -> Result<()> {
        let digest = File::open(file).and_then(digest_of).at(file)?;
        let release = self.existing_release(tag)?;
        let mut namesakes = self.assets(&release)?;
        namesakes.retain(|asset| asset.name == name);
        if let [only] = &namesakes[..]
            && only.is_whole()
            && self.digest(only)? == digest
        {
            return Ok(());
        }
        if !release.draft {
            return Err(Code::Forge.error(format!("the release {tag} is published already, without this {name}")));
        }
        for asset in &namesakes {
            self.api().call(Verb::DELETE, &self.0.asset_path(&release, asset), Payload::None)?.success()?;
        }
        let path = format!("{}?name={}", self.0.upload_path(&release), escape(name));
        self.api().call(Verb::POST, &path, Payload::Upload(file))?.success()
    }

    fn publish_release(&self, tag: &str) -> Result<()> {
        let release = self.existing_release(tag)?;
        if !release.draft {
            return Ok(());
        }
        self.require_tag(tag)?;
        let change = json!({ "tag_name": tag, "draft": false });
        self.api().write(Verb::PATCH, &format!("releases/{}", release.id), &change)?.success()
    }
}
