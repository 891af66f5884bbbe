//! How the commands that only look find their tasks when state is shared.

use jiff::Timestamp;

use super::text::ago;
use super::{Ui, task_id};
use crate::model::{Code, Result, TaskId};
use crate::store::{Scope, Store, Stored};

/// Opens the store, and fetches all tasks if this clone never has.
pub fn open(ui: &Ui) -> Result<Store> {
    let store = ui.open_store()?;
    if store.fetched_at(true).is_none() {
        fetch(ui, &store, Scope::All)?;
    } else if let Some(at) = heard_at(&store) {
        ui.note(format!(
            "As of the last sync with {}, {}. To refresh: git progression sync",
            store.remote_name(),
            ago(at)
        ));
    }
    Ok(store)
}

/// The task that was named, or the one here. The remote is asked only for one that this clone lacks.
pub fn task(ui: &Ui, named: Option<TaskId>) -> Result<(Store, Stored)> {
    let store = open(ui)?;
    let id = task_id(&store, named)?;
    if let Some(stored) = store.find(&id)? {
        return Ok((store, stored));
    }
    fetch(ui, &store, Scope::Task(&id))?;
    let stored = store.load(&id)?;
    Ok((store, stored))
}

/// When this clone last fetched all tasks, if they are shared.
pub fn heard_at(store: &Store) -> Option<Timestamp> {
    store.fetched_at(true).filter(|_| is_shared(store))
}

/// A broken policy must not keep anyone from looking.
fn is_shared(store: &Store) -> bool {
    store.remote().is_ok_and(|remote| remote.is_some())
}

fn fetch(ui: &Ui, store: &Store, scope: Scope<'_>) -> Result<()> {
    if !is_shared(store) {
        return Ok(());
    }
    match store.fetch(scope) {
        Ok(troubles) => troubles.iter().for_each(|trouble| ui.warn(trouble.error.to_string())),
        Err(error) if error.code == Code::Interrupted => return Err(error),
        Err(error) => {
            let age = store.fetched_at(false).map_or_else(|| "never".to_owned(), ago);
            ui.warn(format!("{error}\n  This is what this clone knows. Last sync: {age}."));
        }
    }
    Ok(())
}
