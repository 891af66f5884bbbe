//! `completions`: the script through which a shell asks [`super::complete`].

use super::{Shell, print_script};
use crate::cli::{Exit, Ui};
use crate::model::Result;

/// Print the completion script for a shell
#[derive(clap::Args)]
pub struct Args {
    /// Your shell
    shell: Shell,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        Ok(print_script(ui, self.shell.completion()))
    }
}

impl Shell {
    pub(super) fn completion(self) -> &'static str {
        match self {
            Self::Bash => include_str!("../../../completions/git-progression.bash"),
            Self::Zsh => include_str!("../../../completions/_git-progression"),
            Self::Fish => include_str!("../../../completions/git-progression.fish"),
        }
    }
}
