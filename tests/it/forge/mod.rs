//! The forge layer, against a real Gitea and against the real `gh` with a stand-in for GitHub.

mod contract;
mod faults;
pub mod gitea;
pub mod github;
mod host;

use std::fs;

use git_progression::model::Oid;
pub use host::*;
use tempfile::TempDir;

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
