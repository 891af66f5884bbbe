//! Runs the project's `post-checkout` hooks in a new worktree, as `git worktree add` does.

use std::process::{Command, Stdio};

use super::{LOCAL_ENV_VARS, Worktree};
use crate::model::{AtPath, Code, Result};
use crate::process::{Lock, find_program};

impl Worktree<'_> {
    pub(super) fn run_post_checkout(&self) -> Result<()> {
        let repo = self.repo;
        let args = || self.head().map(|head| [head.0.kind().null().to_string(), head.to_string(), "1".to_owned()]);
        // Newer gits also take hooks from their config.
        if repo.has_config_section("hook") {
            let run = ["-c", "core.hooksPath=/dev/null", "hook", "run", "--ignore-missing", "post-checkout", "--"];
            self.git(run)?.args(args()?).run()?;
        }
        // Git would look for a relative `core.hooksPath` in the new worktree, whose files may be anyone's.
        let hooks = repo.config_path("core.hooksPath").unwrap_or_else(|| repo.common_dir.join("hooks"));
        if !find_program("./post-checkout", &hooks) {
            return Ok(());
        }
        let (hook, mut shell) = (hooks.join("post-checkout"), Command::new("sh"));
        shell.args(["-c", "\"$0\" \"$@\" >&2"]).arg(&hook).args(args()?).current_dir(&self.path);
        LOCAL_ENV_VARS.iter().for_each(|name| _ = shell.env_remove(name));
        let output = shell.stdin(self.lock.map_or(Ok(Stdio::null()), Lock::as_stdin)?).output().at(&hook)?;
        if output.status.success() {
            return Ok(());
        }
        Err(Code::Git
            .error(format!("the hook {} failed", hook.display()))
            .facts(String::from_utf8_lossy(&output.stderr).lines()))
    }
}
