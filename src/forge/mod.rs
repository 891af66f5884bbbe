//! GitHub and Gitea, behind one interface.
//!
//! [`Address::parse`] finds the forge from a remote's URL, and [`Address::connect`] gives a [`Forge`].
//! [`Reading`] turns what it shows of a pull request into the record's observation.
//!
//! No write is retried here. A write that fails may still have happened, so each one reads first
//! and does only what is missing: after an error or a crash, call it again.

mod address;
mod api;
mod data;
mod direct;
mod gh;
mod gitea;
mod github;
mod observe;
mod rest;
mod wire;

use std::collections::BTreeMap;
use std::path::Path;

pub use address::{Access, Address, Credentials, KIND_KEY, Kind, URL_KEY};
pub use api::digest_of;
pub use data::*;
pub use observe::{Reading, digest_of_feedback, needing_acknowledgement};

use crate::model::pull::{Method, Status};
use crate::model::{Branch, Oid, Result};

/// One repository on a forge. Its failures are `Code::RateLimited` and `Code::Forge`.
pub trait Forge: Send + Sync {
    /// The open pull request from `head` to `base`, or else the latest one. Never one from a fork.
    fn find_pull(&self, head: &Branch, base: &Branch) -> Result<Option<Pull>>;

    /// Opens a pull request, or returns the one that is open already.
    fn open_pull(&self, head: &Branch, base: &Branch, title: &str, body: &str) -> Result<Pull>;

    fn set_body(&self, number: u64, body: &str) -> Result<()>;

    fn pull(&self, number: u64) -> Result<Pull>;

    /// Every review, inline comment and conversation comment. Reviews come oldest first.
    fn feedback(&self, number: u64) -> Result<Vec<Feedback>>;

    /// Whether `login`, who reviewed this pull request, has write access.
    fn can_write(&self, number: u64, login: &str) -> Result<bool>;

    /// The email that the forge shows for an account, in lower case.
    fn email(&self, login: &str) -> Result<Option<String>>;

    /// Who authored or committed the commits of a pull request.
    fn contributors(&self, number: u64) -> Result<Contributors>;

    /// The latest report under each name, from check runs and commit statuses. A name with no report is left out.
    fn statuses(&self, commit: Oid) -> Result<BTreeMap<String, Status>>;

    /// Merges the pull request only if its head is `head`. Nothing pins the base: read the result back with git.
    ///
    /// After [`Merge::Queued`], poll [`Self::pull`]. To call this again would put back what the queue has dropped.
    fn merge(&self, number: u64, head: Oid, method: Method) -> Result<Merge>;

    /// The release of a tag, draft or published. Downloads each asset that the forge has no digest for.
    fn release(&self, tag: &str) -> Result<Option<Release>>;

    /// Makes a draft, unless the tag has a release. The tag must be on the forge already.
    fn draft_release(&self, tag: &str, notes: &str) -> Result<()>;

    /// Attaches a file to the tag's draft, in place of a partial or different one. Never changes a published release.
    fn upload_asset(&self, tag: &str, name: &str, file: &Path) -> Result<()>;

    /// Publishes the tag's draft, unless it is published.
    fn publish_release(&self, tag: &str) -> Result<()>;
}
