//! What stands in for `src/git`: repositories in memory, and the network between them.

mod network;
mod objects;
mod stubs;
mod worktree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use git_progression::git::{
    Change, Commit, Dirt, Entry, FILE, FOLDER, GITLINK, Head, Identity, LOCAL_ENV_VARS, MAKING, NewCommit, Update,
};
pub use network::Network;
pub use objects::Objects;
pub use worktree::Worktree;

use crate::model::{Branch, Oid, Result};
use crate::process::point;
use crate::world::{Who, World};

pub const MAIN: &str = "refs/heads/main";
pub type Refs = BTreeMap<String, Oid>;

/// None has a main worktree.
#[derive(Default)]
pub struct Repository {
    pub refs: Refs,
    config: BTreeMap<String, String>,
    worktrees: BTreeMap<PathBuf, worktree::Registration>,
}

#[derive(Clone)]
pub struct Repo {
    world: Arc<World>,
    pub who: Who,
    dir: PathBuf,
}

impl Repo {
    pub fn of(who: Who) -> Self {
        let world = World::current();
        Self { dir: world.root.join(who.name()), world, who }
    }

    /// That of the person in whose folders the path is.
    pub fn around(path: &Path) -> Self {
        let top = path.strip_prefix(&World::current().root).unwrap().iter().next().unwrap().to_str().unwrap();
        Self::of(Who::SIGNERS.into_iter().find(|who| top.starts_with(who.name())).unwrap())
    }

    pub fn discover(dir: &Path) -> Result<Self> {
        Ok(Self::around(dir))
    }

    fn with<T>(&self, act: impl FnOnce(&mut Repository) -> T) -> T {
        act(&mut self.world.state().repositories[self.who as usize])
    }

    pub fn fork(&self) -> Self {
        self.clone()
    }

    pub fn read_only(&self) -> Result<Self> {
        Ok(self.clone())
    }

    pub fn common_dir(&self) -> &Path {
        &self.dir
    }

    pub fn state_dir(&self) -> PathBuf {
        self.dir.clone()
    }

    pub fn home(&self) -> PathBuf {
        self.dir.clone()
    }

    pub fn config(&self, key: &str) -> Option<String> {
        self.with(|repository| repository.config.get(key).cloned()).filter(|value| !value.is_empty())
    }

    pub fn config_flag(&self, key: &str) -> bool {
        self.config(key).is_some_and(|value| value == "true")
    }

    pub fn config_is_off(&self, key: &str) -> bool {
        self.config(key).is_some_and(|value| value == "false")
    }

    pub fn config_path(&self, key: &str) -> Option<PathBuf> {
        self.config(key).map(PathBuf::from)
    }

    pub fn set_config(&self, key: &str, value: &str) -> Result<()> {
        self.with(|repository| repository.config.insert(key.to_owned(), value.to_owned()));
        Ok(())
    }

    pub fn identity(&self) -> Result<Identity> {
        Ok(Identity { name: self.who.name().to_owned(), email: self.who.email() })
    }

    pub fn read_ref(&self, name: &str) -> Result<Option<Oid>> {
        Ok(self.with(|repository| repository.refs.get(name).copied()))
    }

    pub fn read_ref_surely(&self, name: &str) -> Result<Option<Oid>> {
        self.read_ref(name)
    }

    pub fn refs_under(&self, prefix: &str) -> Result<BTreeMap<String, Option<Oid>>> {
        Ok(self.with(|repository| under(&repository.refs, prefix).map(|(rest, id)| (rest.into(), Some(id))).collect()))
    }

    /// Every HEAD names `main`.
    pub fn branch_behind(&self, _name: &str, _folder: &str) -> Option<Branch> {
        "main".parse().ok()
    }

    pub fn swap(&self, updates: &[Update]) -> Result<bool> {
        self.swap_around(updates, || Ok(()))
    }

    pub fn swap_around(&self, updates: &[Update], between: impl FnOnce() -> Result<()>) -> Result<bool> {
        let may_win = |refs: &Refs| updates.iter().all(|update| is_at_old_value(refs, update));
        point();
        if self.with(|repository| may_win(&repository.refs)) {
            between()?;
        }
        let won = self.with(|Repository { refs, .. }| {
            let won = may_win(refs);
            updates.iter().filter(|_| won).for_each(|update| set(refs, &update.name, update.new));
            won
        });
        point();
        Ok(won)
    }
}

/// The refs whose names start with `prefix`, by the rest of their names.
pub fn under<'a>(refs: &'a Refs, prefix: &str) -> impl Iterator<Item = (&'a str, Oid)> {
    refs.range(prefix.to_owned()..).map_while(move |(name, id)| Some((name.strip_prefix(prefix)?, *id)))
}

fn is_at_old_value(refs: &Refs, update: &Update) -> bool {
    refs.get(&update.name) == update.old.as_ref()
}

fn set(refs: &mut Refs, name: &str, value: Option<Oid>) {
    match value {
        Some(id) => refs.insert(name.to_owned(), id),
        None => refs.remove(name),
    };
}
