//! `sync`: exchanges task refs with the remote.

use serde_json::json;

use super::text::count;
use super::{Exit, Ui};
use crate::executor;
use crate::model::Result;
use crate::store::{Scope, TASK_REFS};

/// Fetch and check the shared tasks
///
/// A task that was rewound, rewritten or deleted on the remote is refused, and this clone keeps its own history.
#[derive(clap::Args)]
pub struct Args {
    /// Push back what the remote has lost, where that overwrites nothing
    #[arg(long)]
    restore: bool,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let store = ui.open_store()?;
        if self.restore {
            executor::require_outside_workers(&store)?;
        }
        if store.remote_url().is_some() && !store.remote().is_ok_and(|remote| remote.is_some()) {
            // The remote may have begun to share, or mended its policy, since this clone last fetched.
            store.fetch_default_branch()?;
        }
        let remote = store.require_remote()?.name;
        let before = store.repo().refs_under(TASK_REFS)?;
        let mut restored = Vec::new();
        let mut errors = Vec::new();
        for trouble in store.fetch(Scope::All)? {
            match trouble.restore.filter(|_| self.restore).map(|update| store.restore(&update).map(|()| update.name)) {
                Some(Ok(name)) => {
                    ui.note(format!("Restored {name} on {remote}."));
                    restored.push(name);
                }
                Some(Err(error)) => errors.push(error),
                None => errors.push(trouble.error),
            }
        }
        if let Some((first, others)) = errors.split_first() {
            return Err(first.clone().facts(others.iter().map(|other| format!("also: {other}"))));
        }
        let after = store.repo().refs_under(TASK_REFS)?;
        let updated: Vec<_> =
            after.iter().filter(|(id, head)| before.get(*id) != Some(head)).map(|(id, _)| id).collect();
        ui.answer(
            &json!({ "remote": remote, "updated": updated, "restored": restored }),
            format!("In step with {remote}: {} updated.", count(updated.len(), "task")),
        );
        Ok(Exit::Done)
    }
}
