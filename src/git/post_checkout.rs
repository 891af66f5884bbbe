//! Runs the project's `post-checkout` hooks in a new worktree, as `git worktree add` does.

use std::process::Stdio;

use super::Worktree;
use super::command::outside_any_repository;
use crate::model::{AtPath, Code, Result};
use crate::process::{Lock, find_program};

impl Worktree<'_> {
    pub fn run_post_checkout(&self) -> Result<()> {
        let repo = self.repo;
        let args = || self.head().map(|head| [head.0.kind().null().to_string(), head.to_string(), "1".to_owned()]);
        // Newer gits also take hooks from their config.
        if repo.has_config_section("hook") {
            let run = ["hook", "run", "--ignore-missing", "post-checkout", "--"];
            self.git(run)?.args(args()?).run()?;
        }
        // A relative `core.hooksPath` starts at the main worktree.
        let hooks = repo.config_path("core.hooksPath").unwrap_or_else(|| repo.common_dir.join("hooks"));
        if !find_program("./post-checkout", &hooks) {
            return Ok(());
        }
        let (hook, mut shell) = (hooks.join("post-checkout"), outside_any_repository("sh"));
        shell.args(["-c", "\"$0\" \"$@\" >&2"]).arg(&hook).args(args()?).current_dir(&self.path);
        let output = shell.stdin(self.lock.map_or(Ok(Stdio::null()), Lock::as_stdin)?).output().at(&hook)?;
        if output.status.success() {
            return Ok(());
        }
        Err(Code::Git
            .error(format!("the hook {} failed", hook.display()))
            .facts(String::from_utf8_lossy(&output.stderr).lines())
            .next("mend the hook, and then: git progression run"))
    }
}
