//! Fetches and pushes, stage by stage, with all that can come between two stages.

use std::collections::BTreeMap;

use super::{MAIN, Refs, Repo, Update, is_at_old_value, set, under};
use crate::model::{Code, Error, Oid, Result};
use crate::process::{Lock, give_way, point};
use crate::world::{State, Who, with};
use crate::{enforce, history};

#[derive(Default)]
pub struct Network {
    pushes: BTreeMap<u32, Push>,
    sent: u32,
    replies: BTreeMap<u32, Result<()>>,
    /// How many pushes have moved a ref on the server.
    pub applied: u32,
}

struct Push {
    updates: Vec<Update>,
    /// Set once the hook has passed it: whether all tasks were held at that moment.
    passed: Option<bool>,
    /// A git that outlives its command keeps the command's lock.
    lock: Option<Lock>,
    awaited: bool,
}

/// A command's wait for its push, which a kill ends.
struct Awaited {
    push: u32,
    /// A kill takes its git too.
    whole_tree: bool,
}

impl Drop for Awaited {
    fn drop(&mut self) {
        let lock = with(|state| {
            let push = state.network.pushes.get_mut(&self.push)?;
            push.awaited = false;
            push.lock.take_if(|_| self.whole_tree || !std::thread::panicking())
        });
        drop(lock);
    }
}

fn unreachable() -> Error {
    Code::Remote.error("origin could not be reached")
}

fn refused(why: impl IntoIterator<Item = impl ToString>) -> Error {
    Code::RemoteRefused.error("origin refused the push").facts(why)
}

impl State {
    pub fn server(&mut self) -> &mut Refs {
        &mut self.repositories[Who::Server as usize].refs
    }

    /// Git's transaction. A server that dies in it has moved only some of the refs.
    fn apply(&mut self, updates: &[Update], held: bool) -> Result<()> {
        if let Some(stale) = updates.iter().find(|update| !is_at_old_value(self.server(), update)) {
            return Err(refused([format!("cannot lock ref '{}': it is not what was expected", stale.name)]));
        }
        let mut updates = updates.to_vec();
        let half = updates.len() > 1 && self.mishap(5);
        if half {
            self.random.shuffle(&mut updates);
            let locked = updates.split_off(self.random.usize(1..updates.len()));
            // Its lock files stay for a while, so a push that is past the hook must come again.
            let meets_lock = |update: &Update| locked.iter().any(|other| other.name == update.name);
            for push in self.network.pushes.values_mut().filter(|push| push.updates.iter().any(meets_lock)) {
                push.passed = None;
            }
        }
        self.network.applied += 1;
        for update in &updates {
            set(self.server(), &update.name, update.new);
            let subject = update.new.and_then(|new| self.objects.commit(new).message.lines().next());
            let at = update.new.map(|new| new.to_string()[..8].to_owned());
            self.note(format!("  {} {} {}", update.name, at.unwrap_or_default(), subject.unwrap_or("is deleted")));
            if update.name == MAIN {
                self.count("landings");
                self.diary.all_held = held;
            }
        }
        if half || self.mishap(15) {
            self.befall(if half { "pushes half applied" } else { "replies lost" }, "that one");
            return Err(unreachable());
        }
        Ok(())
    }
}

impl Network {
    /// The pushes that nobody waits for any more.
    pub fn orphans(&self) -> Vec<u32> {
        self.pushes.iter().filter(|(_, push)| !push.awaited).map(|(id, _)| *id).collect()
    }

    /// Whether some command may be waiting for the lock that this push has.
    pub fn has_lock(&self, id: u32) -> bool {
        self.pushes[&id].lock.is_some()
    }

    /// Takes a push one stage further: through the hook, or else through the transaction.
    pub fn advance(id: u32) {
        let mut push = with(|state| state.network.pushes.remove(&id)).unwrap();
        let reply = match push.passed {
            Some(held) => with(|state| state.apply(&push.updates, held)),
            None => match hook(&push.updates) {
                Ok(()) => {
                    push.passed = Some(history::are_all_held());
                    return with(|state| _ = state.network.pushes.insert(id, push));
                }
                Err(error) => {
                    with(|state| state.befall("pushes that the hook refused", &error.message));
                    Err(refused([error.message, format!("next: {}", error.next.unwrap_or_default())]))
                }
            },
        };
        with(|state| match push.awaited {
            true => _ = state.network.replies.insert(id, reply),
            false => state.count("pushes that outlived their command"),
        });
    }
}

fn hook(updates: &[Update]) -> Result<()> {
    let hex = |id: Option<Oid>| id.map_or_else(|| "0".repeat(40), |id| id.to_string());
    let line = |update: &Update| format!("{} {} {}\n", hex(update.old), hex(update.new), update.name);
    enforce::pre_receive(&Repo::of(Who::Server), updates.iter().map(line).collect::<String>().as_bytes())
}

impl Repo {
    fn connect(&self) -> Result<Refs> {
        point();
        with(|state| if state.mishap(50) { Err(unreachable()) } else { Ok(state.server().clone()) })
    }

    /// Every refspec of the product has the form `FROM*:TO*`.
    pub fn fetch(&self, _remote: &str, refspecs: &[String], _unrelated: &[&str], _lock: &Lock) -> Result<()> {
        // A server lists its refs one by one, branches first, so a push can come between them.
        let branches = self.connect()?;
        point();
        let later = with(|state| state.server().clone());
        for refspec in refspecs {
            let (from, to) = refspec.strip_suffix('*').and_then(|both| both.split_once("*:")).unwrap();
            let listed = if from.starts_with("refs/heads/") { &branches } else { &later };
            self.with(|repository| {
                repository.refs.retain(|name, _| !name.starts_with(to));
                repository.refs.extend(under(listed, from).map(|(rest, id)| (format!("{to}{rest}"), id)));
            });
            if refspec == &refspecs[0] {
                point();
            }
        }
        Ok(())
    }

    pub fn push(&self, _remote: &str, updates: &[Update], _with_hooks: bool, lock: Option<&Lock>) -> Result<()> {
        let listed = self.connect()?;
        // Git sends no ref that has its new value already, whatever the lease says.
        let sent: Vec<_> = updates
            .iter()
            .filter(|update| update.new.is_none() || listed.get(&update.name) != update.new.as_ref())
            .cloned()
            .collect();
        if let Some(stale) = sent.iter().find(|update| !is_at_old_value(&listed, update)) {
            return Err(refused([format!("{} [rejected] (stale info)", stale.name)]));
        }
        let push = Push { updates: sent, passed: None, lock: lock.cloned(), awaited: true };
        let awaited = with(|state| {
            state.network.sent += 1;
            state.network.pushes.insert(state.network.sent, push);
            Awaited { push: state.network.sent, whole_tree: state.random.bool() }
        });
        let reply = loop {
            point();
            if with(|state| state.mishap(40)) {
                with(|state| state.befall("connections cut during a push", self.who.name()));
                return Err(unreachable());
            }
            Network::advance(awaited.push);
            if let Some(reply) = with(|state| state.network.replies.remove(&awaited.push)) {
                break reply;
            }
        };
        // The history looks at each push.
        give_way();
        reply?;
        for (branch, update) in updates.iter().filter_map(|u| Some((u.name.strip_prefix("refs/heads/")?, u))) {
            self.with(|repository| set(&mut repository.refs, &format!("refs/remotes/origin/{branch}"), update.new));
        }
        Ok(())
    }
}
