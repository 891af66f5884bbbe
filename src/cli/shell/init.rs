//! `shell-init`: a function that moves the shell into and out of worktrees.

use super::{Shell, print_script};
use crate::cli::{Exit, Ui};
use crate::model::Result;

/// Print a function that moves your shell between worktrees
///
/// With it, `admit`, `claim` and `handoff` move the shell into the task's worktree, and a command that removes the
/// worktree moves it back. The function is named `git`, and passes on all other commands unchanged.
#[derive(clap::Args)]
pub struct Args {
    /// Your shell
    shell: Shell,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let script = match self.shell {
            Shell::Bash | Shell::Zsh => include_str!("init.sh"),
            Shell::Fish => include_str!("init.fish"),
        };
        Ok(print_script(ui, script))
    }
}
