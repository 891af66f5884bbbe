//! `hook`: enforcement on a server, and the stop hook for agents.

use serde_json::json;

use super::{Exit, Text, Ui, agent_stop};
use crate::git::Repo;
use crate::model::{Branch, Result, text};
use crate::{enforce, executor};

/// Enforce the rules on a server, or keep an agent on its task
#[derive(clap::Subcommand)]
pub enum Command {
    /// Protect branches with a pre-receive hook. Run it in the server's repository
    Install {
        /// Protect this branch as well as the default one
        #[arg(long, value_name = "BRANCH")]
        branch: Vec<Branch>,
        /// Go ahead with no signers in the policy. Anyone who can push can then claim any email
        #[arg(long)]
        trust_emails: bool,
    },
    /// Remove the pre-receive hook. The tasks stay
    Uninstall,
    /// Judge a push. Git runs this through the installed script
    PreReceive,
    /// Tell an agent that stops in an unfinished task what remains
    ///
    /// Use it as Claude Code's Stop hook. It says nothing outside a task's worktree, or when the task waits for
    /// someone else.
    AgentStop,
}

impl Command {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let repo = || Repo::discover(".".as_ref());
        if matches!(self, Self::Install { .. } | Self::Uninstall) {
            executor::require_outside_workers(&ui.open_store()?)?;
        }
        match self {
            Self::Install { branch, trust_emails } => {
                let installed = enforce::install(repo()?, &branch, trust_emails)?;
                installed.warnings.iter().for_each(|warning| ui.warn(warning));
                let mut said = Text::from(format!("Installed {}", installed.script.display()));
                said.line(format!(
                    "Only a task with complete evidence can now move {}.",
                    text::list(&installed.protected)
                ));
                ui.answer(&installed, said);
            }
            Self::Uninstall => {
                let removed = enforce::uninstall(&repo()?)?;
                let removed: Vec<_> = removed.iter().map(|script| script.to_string_lossy()).collect();
                let said = match removed.is_empty() {
                    true => "The hook was not installed.".to_owned(),
                    false => format!("Removed {}", text::list(&removed)),
                };
                ui.answer(&json!({ "removed": removed }), said);
            }
            Self::PreReceive => {
                enforce::pre_receive(&repo()?, std::io::stdin().lock())?;
                if ui.json {
                    ui.print_json(&json!({ "accepted": true }));
                }
            }
            Self::AgentStop => return agent_stop::execute(ui),
        }
        Ok(Exit::Done)
    }
}
