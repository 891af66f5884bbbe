//! `init`: proposes a policy.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use serde_json::json;

use super::text::Text;
use super::{Exit, Ui};
use crate::model::detect::{self, FirstSigner};
use crate::model::{Agent, AtPath, Code, Name, POLICY_FILE, Policy, Result, Role, text};
use crate::process::disk;
use crate::store::Store;

/// Write a .progression.toml with the checks that it detects
///
/// This is optional, and makes no task. An existing policy is never overwritten.
#[derive(clap::Args)]
pub struct Args {
    /// Let this coding agent implement and verify: claude, codex or gemini
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
    /// Add yourself as the first signer, with the key in git's user.signingkey. Works on an existing policy too
    #[arg(long, value_name = "NAME")]
    signer: Option<Name>,
}

impl Args {
    pub fn execute(self, ui: &Ui) -> Result<Exit> {
        let store = ui.open_store()?;
        let root = store.repo().current_worktree().ok_or_else(|| {
            Code::NoWorktree.error("a bare repository has no place for a policy").next("run this in a clone")
        })?;
        let path = root.join(POLICY_FILE);
        let signer = self.signer.map(|name| first_signer(&store, name)).transpose()?;
        let policy = match (disk::read_capped(&path)?, signer) {
            (None, signer) => create(&store, &root, self.agent, signer)?,
            (Some(existing), Some(signer)) if self.agent.is_none() => add_signer(&path, &existing, signer)?,
            (Some(_), _) => {
                let error = Code::InTheWay.error(format!("{POLICY_FILE} exists already, and is left as it is"));
                let advice =
                    self.agent.map(|agent| format!("to use {agent}, put `implement = \"{agent}\"` under [workers]"));
                return Err(error.facts(advice).next("git progression doctor"));
            }
        };

        let checks: Vec<_> = policy.checks.keys().collect();
        let file = shlex::try_quote(&path.to_string_lossy()).unwrap_or_default().into_owned();
        let file = if std::env::current_dir().is_ok_and(|here| here == root) { POLICY_FILE } else { &file };
        let next = format!("git add {file} && git commit -m 'Set the policy for tasks'");
        let mut said =
            Text::from(format!("Wrote {POLICY_FILE}. It takes effect once you commit it to the base branch."));
        for (name, check) in &policy.checks {
            said.line(format!("  check {name}: {}", check.run));
        }
        if checks.is_empty() {
            said.line("  It has no checks. Add your test command under [checks].");
        }
        if policy.is_signed() {
            said.line(format!("  signer: {}", text::list(policy.signers.keys())));
        }
        said.line(Text::next(&next));
        if policy.review.is_none() && policy.worker(&Role::Verify).is_none() {
            ui.note("Each task needs a review by someone else. If you work alone, set review = \"none\".");
        }
        ui.answer(&json!({ "path": path.to_string_lossy(), "checks": checks, "next": next }), said);
        Ok(Exit::Done)
    }
}

fn first_signer(store: &Store, name: Name) -> Result<FirstSigner> {
    let key = store.public_key().map_err(|mut error| {
        error.message = "a signer needs an SSH signing key, and yours cannot be used".to_owned();
        error
    })?;
    Ok(FirstSigner { name, email: store.repo().identity()?.email, key })
}

fn create(store: &Store, root: &Path, agent: Option<Agent>, signer: Option<FirstSigner>) -> Result<Policy> {
    let tracked = store.repo().worktree(root, None).dirt()?.tracked;
    let files: Vec<_> = tracked.iter().map(|path| path.to_string_lossy().into_owned()).collect();
    let proposed = detect::propose(&files, &|name| disk::read_capped(root.join(name)).ok()?, agent, signer);
    let policy = Policy::parse(proposed.as_bytes())?;
    let path = root.join(POLICY_FILE);
    File::create_new(&path).and_then(|mut file| file.write_all(proposed.as_bytes())).at(&path)?;
    Ok(policy)
}

fn add_signer(path: &Path, existing: &[u8], signer: FirstSigner) -> Result<Policy> {
    if Policy::parse(existing)?.is_signed() {
        return Err(Code::InTheWay
            .error(format!("{POLICY_FILE} has signers already, and only an operator can add one"))
            .fact(format!("your key is {}", signer.key))
            .next(format!("ask an operator to add it as [signers.{}]", signer.name)));
    }
    // The signer's table is what a proposal gains at its end.
    let propose = |signer| detect::propose(&[], &|_| None, None, signer);
    let table = propose(Some(signer)).split_off(propose(None).len());
    let policy = Policy::parse(&[existing, table.as_bytes()].concat())?;
    File::options().append(true).open(path).and_then(|mut file| file.write_all(table.as_bytes())).at(path)?;
    Ok(policy)
}
