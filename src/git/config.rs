//! The user's git configuration and identity.

use std::path::PathBuf;

use itertools::Itertools;

use super::Repo;
use crate::model::{Code, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

impl Repo {
    pub fn config(&self, key: &str) -> Option<String> {
        self.here.config_snapshot().string(key).map(|value| value.to_string()).filter(|value| !value.is_empty())
    }

    pub fn config_flag(&self, key: &str) -> bool {
        self.here.config_snapshot().boolean(key).unwrap_or(false)
    }

    pub(super) fn has_config_section(&self, name: &str) -> bool {
        self.here.config_snapshot().sections_by_name(name).is_some_and(|mut sections| sections.next().is_some())
    }

    /// The name of the remote, if there is just one.
    pub fn only_remote(&self) -> Option<String> {
        self.here
            .remote_names()
            .into_iter()
            .map(|name| name.to_string())
            .filter(|name| self.config(&format!("remote.{name}.url")).is_some())
            .exactly_one()
            .ok()
    }

    pub fn config_is_off(&self, key: &str) -> bool {
        self.here.config_snapshot().boolean(key) == Some(false)
    }

    /// With `~` expanded. A relative path starts at the main worktree.
    pub fn config_path(&self, key: &str) -> Option<PathBuf> {
        self.here.config_snapshot().trusted_path(key).ok()?.map(|path| self.home().join(path))
    }

    /// Writes to the repository's own config file. This handle keeps the old value.
    pub fn set_config(&self, key: &str, value: &str) -> Result<()> {
        self.git(["config", "--local", key, value]).run().map(drop)
    }

    /// The committer, as git would write it.
    pub fn identity(&self) -> Result<Identity> {
        // Not through gix, which would look up the time zone too.
        let env = |name: &str| std::env::var(name).ok();
        let part = |variable: &str, key: &str| {
            env(variable)
                .or_else(|| self.config(&format!("committer.{key}")))
                .or_else(|| self.config(&format!("user.{key}")))
        };
        let (name, email) =
            (part("GIT_COMMITTER_NAME", "name"), part("GIT_COMMITTER_EMAIL", "email").or_else(|| env("EMAIL")));
        let clean = |text: String| text.replace(['<', '>', '\n'], "").trim().to_owned();
        let identity = name.zip(email).map(|(name, email)| Identity { name: clean(name), email: clean(email) });
        identity.filter(|who| !who.email.is_empty()).ok_or_else(|| {
            Code::NoIdentity
                .error("git does not know who you are")
                .next("git config --global user.name 'Your Name' && git config --global user.email you@example.com")
        })
    }
}
