//! The forge layer, against a real Gitea and against the real `gh` with a stand-in for GitHub.

mod contract;
mod faults;
pub mod gitea;
pub mod github;

use std::fs;
use std::path::Path;
use std::process::Command;

use git_progression::forge::Forge;
use git_progression::model::Oid;
use tempfile::TempDir;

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
fn try_git(folder: &Path, args: &[&str]) -> Result<String, String> {
    let mut command = Command::new("git");
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=author", "-c", "user.email=author@example.com"]).args(args).current_dir(folder);
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn git(folder: &Path, args: &[&str]) -> String {
    try_git(folder, args).unwrap_or_else(|complaint| panic!("git {args:?}: {complaint}"))
}

/// A clone that has pushed the first commit of `main`.
struct Checkout(TempDir);

impl Checkout {
    fn new(host: &dyn Host) -> Self {
        let checkout = Self(tempfile::tempdir().unwrap());
        checkout.git(&["init", "-b", "main"]);
        checkout.git(&["remote", "add", "origin", &host.git_url(AUTHOR)]);
        checkout.push("main", "first.txt");
        checkout
    }

    fn git(&self, args: &[&str]) -> String {
        git(self.0.path(), args)
    }

    /// Pushes a commit that adds `file` to the branch, which starts from `main` if it is new.
    fn push(&self, branch: &str, file: &str) -> Oid {
        if try_git(self.0.path(), &["switch", branch]).is_err() && branch != "main" {
            self.git(&["switch", "-c", branch, "main"]);
        }
        fs::write(self.0.path().join(file), "text\n").unwrap();
        self.git(&["add", file]);
        self.git(&["commit", "-m", file]);
        self.git(&["push", "origin", branch]);
        self.git(&["rev-parse", "HEAD"]).parse().unwrap()
    }
}

/// Polls for what a server does in the background.
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let pause = || std::thread::sleep(std::time::Duration::from_millis(100));
    (0..1200)
        .find_map(|_| {
            attempt().or_else(|| {
                pause();
                None
            })
        })
        .unwrap_or_else(|| panic!("gave up waiting for {what}"))
}
