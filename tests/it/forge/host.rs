//! What the real Gitea and the stand-in for GitHub have in common.

use std::path::Path;
use std::process::Command;

use git_progression::forge::Forge;
use git_progression::model::Oid;

/// Owns the repository.
pub const OWNER: &str = "owner";
/// Both have write access.
pub const AUTHOR: &str = "author";
pub const REVIEWER: &str = "reviewer";
/// Has read access.
pub const READER: &str = "reader";
/// Each user's email is `NAME@example.com`.
pub const USERS: [&str; 4] = [OWNER, AUTHOR, REVIEWER, READER];

#[derive(Clone, Copy)]
pub enum Review {
    Approve,
    RequestChanges,
    Comment,
    Draft,
}

/// A forge with one empty repository, `owner/project`, and what other people can do there.
pub trait Host {
    fn forge(&self, user: &str) -> Box<dyn Forge>;
    /// What git pushes to and fetches from.
    fn git_url(&self, user: &str) -> String;
    /// Each inline comment is on the first line of the path that it names.
    fn review(&self, user: &str, number: u64, commit: Oid, review: Review, body: &str, inline: &[(&str, &str)]);
    fn comment(&self, user: &str, number: u64, body: &str);
    fn set_status(&self, commit: Oid, name: &str, state: &str);
    fn close(&self, number: u64);
    fn delete_user(&self, user: &str);
}

/// Runs git as `AUTHOR`, with no one's config. Gives its output, or its complaint.
pub fn try_git(folder: &Path, args: &[&str]) -> Result<String, String> {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=author", "-c", "user.email=author@example.com"]).args(args).current_dir(folder);
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub fn git(folder: &Path, args: &[&str]) -> String {
    try_git(folder, args).unwrap_or_else(|complaint| panic!("git {args:?}: {complaint}"))
}
