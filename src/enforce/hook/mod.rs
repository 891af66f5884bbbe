//! The pre-receive hook. It runs no project code, writes nothing, and refuses on any error.
//!
//! The hook cannot tell whether a push is atomic, so any part of a push that it passes may take
//! effect alone. No part therefore draws its authority from another.

mod branch;
mod server;
mod task;

use std::collections::BTreeMap;
use std::io::{BufRead, Read};

pub(super) use server::{PROTECT, Server, TRUST_EMAILS, also_protected};

use super::state::Part;
use crate::facts::{Objects, stored};
use crate::git::{Repo, Update};
use crate::model::{AtPath, Code, ControlStep, Error, Note, Oid, Result, Uid, text};
use crate::rules::Facts;
use crate::store::archive;
use crate::store::chain::{self, Lines};

/// Git's protocol has no longer line.
const LONGEST_LINE: u64 = 65_520;
const MOST_GUARDED_REFS: usize = 10_000;
const SYNC: &str = "git progression sync, and try again";

/// The updates of task state and of protected branches, by name.
type Updates = BTreeMap<String, Update>;

/// Judges the push that git describes in `input`.
pub fn pre_receive(repo: &Repo, input: impl BufRead) -> Result<()> {
    judge(repo, input).map_err(|error| match error.next {
        Some(_) => error,
        None => error.next("git progression sync, and make the change with a git progression command"),
    })
}

fn judge(repo: &Repo, input: impl BufRead) -> Result<()> {
    let facts = Objects::new(repo.read_only()?);
    let server = Server::open(&facts)?;
    let updates = guarded_updates(&server, input)?;
    if updates.is_empty() {
        return Ok(());
    }
    let mut push = Push::new(&server)?;
    let (mut tasks, mut branches) = (Vec::new(), Vec::new());
    for update in updates.values() {
        push.require_current(update)?;
        if let Some(branch) = server.protected_branch(&update.name) {
            branches.push((branch, update));
            continue;
        }
        match server.state.part(&update.name)? {
            Part::Task(id) => tasks.push((id, update)),
            Part::Control => push.control(update).map_err(about(update))?,
            Part::Archive => push.archive(update).map_err(about(update))?,
        }
    }
    let mut fenced = Vec::new();
    for (id, update) in tasks {
        fenced.extend(push.task(&id, update)?);
    }
    branches.into_iter().try_for_each(|(branch, update)| push.branch(branch, update, &fenced, &updates))
}

fn about(update: &Update) -> impl Fn(Error) -> Error {
    |error| error.fact(format!("in {}", update.name))
}

fn guarded_updates(server: &Server<'_>, mut input: impl BufRead) -> Result<Updates> {
    let (mut updates, mut bytes) = (BTreeMap::new(), Vec::new());
    while input.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).at("stdin")? > 0 {
        let line = String::from_utf8_lossy(&bytes);
        let fields: Vec<_> = line.strip_suffix('\n').unwrap_or_default().split(' ').collect();
        let [old, new, name] = fields[..] else {
            let message = format!("`{}` is not a line of the form OLD NEW REF", text::one_line(&line, 100));
            return Err(Code::Usage.error(message).next("let git run this, as its pre-receive hook"));
        };
        if server.state.covers(name) || server.protected_branch(name).is_some() {
            let id = |hex: &str| hex.parse().map(|id: Oid| (!id.0.is_null()).then_some(id));
            let update = Update { name: name.to_owned(), old: id(old)?, new: id(new)? };
            if updates.insert(name.to_owned(), update).is_some() {
                return Err(Code::Usage.error(format!("the push names {name} twice")));
            }
            if updates.len() > MOST_GUARDED_REFS {
                return Err(Code::TooLarge.error("the push is over the limit of 10,000 tasks").next("push fewer"));
            }
        }
        bytes.clear();
    }
    Ok(updates)
}

/// What is known while one push is judged.
struct Push<'a> {
    server: &'a Server<'a>,
    facts: &'a Objects,
    authority: Oid,
    repository: Option<Uid>,
    /// The hold on all tasks, on the server or in the push. Lifting it takes a push of its own.
    hold_on_all: Option<Note>,
    /// The archive on the server. What the push adds to it allows no deletion yet.
    archive: Option<Oid>,
    lines: Lines,
}

impl<'a> Push<'a> {
    fn new(server: &'a Server<'a>) -> Result<Self> {
        let facts = server.facts;
        let read = |head| stored::read_control(&facts.repo, facts.commit(head)?.tree);
        let control = facts.repo.read_ref(&server.state.control())?.map(read).transpose()?;
        let (repository, hold_on_all) = control.map(|control| (control.repository, control.hold)).unwrap_or_default();
        Ok(Self {
            server,
            facts,
            authority: server.authority()?,
            repository,
            hold_on_all,
            archive: facts.repo.read_ref(&server.state.archive())?,

            lines: Lines::default(),
        })
    }

    /// The old value is the pusher's word. Git checks it only after the hook, and ref by ref.
    fn require_current(&self, update: &Update) -> Result<()> {
        if self.facts.repo.read_ref(&update.name)? == update.old {
            return Ok(());
        }
        Err(Code::Contention.error(format!("{} is not where the push expects it", update.name)).next(SYNC))
    }

    /// Refuses unless `named` has been the tip of the branch now at `tip`, and has its policy.
    fn require_current_policy(&mut self, tip: Oid, named: Oid) -> Result<()> {
        if self.lines.has(self.facts, tip, named)? && self.facts.policy_id(named)? == self.facts.policy_id(tip)? {
            return Ok(());
        }
        Err(stale_policy(named, tip))
    }

    fn control(&mut self, update: &Update) -> Result<()> {
        chain::replay_control(self.facts, update.old, kept(update)?, |_, control| {
            if matches!(control.event.step, ControlStep::Founded(_)) {
                return Err(Code::ForeignRecord
                    .error("a repository's id cannot be pushed")
                    .next("on the server: git progression hook install"));
            }
            self.hold_on_all = self.hold_on_all.take().or_else(|| control.hold.clone());
            self.require_current_policy(self.authority, control.event.authority)
        })
    }

    fn archive(&self, update: &Update) -> Result<()> {
        for (id, head) in archive::replay(self.facts, update.old, kept(update)?, Some(self.authority))? {
            let here = self.facts.repo.read_ref(&self.server.state.task(&id))? == Some(head);
            if !here || !self.facts.task(head)?.record.phase.has_ended() {
                let message = format!("{id} cannot be archived: it has not ended on the server at {}", head.short());
                return Err(Code::WrongPhase.error(message).next(SYNC));
            }
        }
        Ok(())
    }
}

/// The new value of a ref that may never be deleted.
fn kept(update: &Update) -> Result<Oid> {
    update.new.ok_or_else(|| undeletable(&update.name))
}

fn undeletable(what: &str) -> Error {
    Code::Vanished
        .error(format!("{what} cannot be deleted"))
        .next("push without --mirror, --prune or --delete; `git progression gc` archives finished tasks")
}

fn stale_policy(named: Oid, tip: Oid) -> Error {
    Code::StalePolicy
        .error(format!("the event was judged at {}, but the server judges at {}", named.short(), tip.short()))
        .next(SYNC)
}
