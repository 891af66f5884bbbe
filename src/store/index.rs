//! Lists tasks, with a cache that can be deleted without changing any answer.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use jiff::fmt::serde::timestamp::nanosecond::required as as_number;
use serde::{Deserialize, Serialize};

use super::{Store, TASK_REFS, chain};
use crate::model::{Branch, Caveat, Code, Error, Oid, Phase, Result, Task, TaskId, TaskResult, Uid, text};
use crate::process::disk;
use crate::rules::Facts;

/// With more loose task refs than this, listing packs them.
const MOST_LOOSE: usize = 200;

/// What a list shows of a task, and what choosing among tasks needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Summary {
    pub head: Oid,
    pub id: TaskId,
    pub objective: String,
    pub phase: Phase,
    pub base: Branch,
    #[serde(with = "as_number")]
    pub admitted_at: Timestamp,
    #[serde(with = "as_number")]
    pub updated_at: Timestamp,
    /// The clone that owns it, or else the one that admitted it while it is queued.
    pub clone: Option<Uid>,
    pub owner: Option<String>,
    pub candidate: Option<Oid>,
    pub landed: Option<Oid>,
    pub corrections: u32,
    pub pending: Option<String>,
    pub exception: Option<String>,
    pub held: bool,
    pub after: BTreeSet<TaskId>,
    pub result: Option<TaskResult>,
    pub caveats: BTreeSet<Caveat>,
}

impl Summary {
    fn of(head: Oid, task: Task) -> Self {
        let record = &task.record;
        let queued_by = (record.phase == Phase::Queued).then_some(&record.admission.clone);
        Self {
            head,
            id: record.id.clone(),
            objective: text::one_line(&task.contract.objective, 500),
            phase: record.phase,
            base: task.contract.base.clone(),
            admitted_at: record.admission.at,
            updated_at: record.event.at,
            clone: record.owner.as_ref().map(|owner| &owner.clone).or(queued_by).cloned(),
            owner: record.owner.as_ref().map(|owner| owner.person.to_string()),
            candidate: task.candidate(),
            landed: record.landed.map(|landed| landed.commit),
            corrections: record.corrections,
            pending: task.intent.as_ref().map(|intent| intent.effect.name().to_owned()),
            exception: task.exception().map(|exception| exception.cause.code().to_owned()),
            held: record.hold.is_some(),
            result: record.result,
            caveats: record.caveats.clone(),
            after: task.contract.after,
        }
    }
}

#[derive(Debug, Default)]
pub struct Listing {
    /// By id.
    pub tasks: Vec<Summary>,
    /// One of these never hides the others.
    pub unreadable: Vec<(String, Error)>,
}

impl Store {
    /// Every task that has a ref, and with `archived` those in the archive too.
    pub fn list(&self, archived: bool) -> Result<Listing> {
        if self.repo().loose_refs_under(TASK_REFS) > MOST_LOOSE {
            // Only for speed: a read-only repository is listed as it is.
            _ = self.repo().pack_refs();
        }
        let mut heads = self.repo().refs_under(TASK_REFS)?;
        let folded = if archived { self.archived()? } else { BTreeMap::new() };
        heads.extend(folded.iter().map(|(id, head)| (id.to_string(), Some(*head))));
        // The encoding does not describe itself, so each release has a cache of its own.
        let name = format!("list-{}-{}.cache", env!("CARGO_PKG_VERSION"), if archived { "all" } else { "open" });
        let path = self.repo().state_dir().join(name);
        let bytes = std::fs::read(&path).unwrap_or_default();
        let mut rest = bytes.as_slice();
        let next = || {
            postcard::take_from_bytes::<Summary>(rest).ok().map(|(summary, after)| {
                rest = after;
                summary
            })
        };
        // Both are in the order of their ids.
        let mut cached = std::iter::from_fn(next).peekable();
        let mut listing = Listing { tasks: Vec::with_capacity(heads.len()), unreadable: Vec::new() };
        let (mut missed, mut lines) = (0, chain::Lines::default());
        for (name, head) in heads {
            while cached.next_if(|gone| *gone.id.as_str() < *name).is_some() {}
            let hit =
                cached.next_if(|summary| summary.id.as_str() == name).filter(|summary| Some(summary.head) == head);
            missed += usize::from(hit.is_none());
            match hit.map_or_else(|| self.summarise(&name, head, &folded, &mut lines), Ok) {
                Ok(summary) => listing.tasks.push(summary),
                Err(error) => listing.unreadable.push((name, error)),
            }
        }
        // Reading a few tasks again costs less than writing the whole cache.
        if missed > 16 + listing.tasks.len() / 500 && disk::private_dir(self.repo().state_dir()).is_ok() {
            let fresh = listing.tasks.iter().try_fold(Vec::new(), |fresh, summary| postcard::to_extend(summary, fresh));
            _ = fresh.map(|fresh| disk::write_atomic(&path, fresh));
        }
        Ok(listing)
    }

    fn summarise(
        &self,
        name: &str,
        head: Option<Oid>,
        folded: &BTreeMap<TaskId, Oid>,
        lines: &mut chain::Lines,
    ) -> Result<Summary> {
        let head = head.ok_or_else(|| Code::Git.error(format!("the ref {TASK_REFS}{name} cannot be read")))?;
        let (id, task) = (name.parse()?, self.facts.task(head)?);
        chain::require_own_record(&id, &task)?;
        if folded.contains_key(&id) {
            self.verify_archived(&id, head, lines)?;
        }
        Ok(Summary::of(head, task))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cache_reads_what_it_writes() {
        let json = serde_json::json!({
            "head": "1".repeat(40), "id": "fix", "objective": "Fix", "phase": "done", "base": "main",
            "admitted_at": 1_798_761_600, "updated_at": 1_798_761_601, "clone": null, "owner": "a",
            "candidate": null, "landed": null, "corrections": 1, "pending": null, "exception": null, "held": false,
            "after": ["other"], "result": "pass", "caveats": ["waived"],
        });
        let summary: Summary = serde_json::from_value(json.clone()).unwrap();
        let read: Summary = postcard::from_bytes(&postcard::to_stdvec(&summary).unwrap()).unwrap();
        assert_eq!(serde_json::json!(read), json);
    }
}
