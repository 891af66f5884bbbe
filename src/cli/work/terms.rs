//! The flags and files from which `admit` and `revise` make a contract.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::values::free_text;
use crate::cli::{Ui, wrong_path};
use crate::git::FOLDER;
use crate::model::contract_file::{self, ContractFile};
use crate::model::{
    AtPath, Branch, Code, Contract, Error, Glob, Mode, Name, Oid, Policy, RepoPath, Result, Review, TaskId, Usd, parse,
    text, workflow,
};
use crate::rules::protection::File;
use crate::rules::{Facts, policy_for};
use crate::store::Store;

#[derive(clap::Args)]
#[command(next_help_heading = "Contract")]
pub struct Terms {
    /// What the task is to achieve
    #[arg(
        short = 'm',
        long = "objective",
        visible_alias = "message",
        value_name = "OBJECTIVE",
        allow_hyphen_values = true,
        value_parser = free_text
    )]
    objective: Option<String>,
    /// Read the contract from a TOML or JSON file, or an ACTIVE_TASK.json; flags add to it
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,
    /// Paths that may change [default: all]
    #[arg(long, value_name = "GLOB")]
    allow: Vec<String>,
    /// Paths that may not change
    #[arg(long, value_name = "GLOB")]
    forbid: Vec<String>,
    /// A command that must pass, besides the policy's checks
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    /// A command that must pass, and must fail once all but the changes to tests are undone
    #[arg(long, value_name = "CMD")]
    counterfactual: Vec<String>,
    /// A criterion for the verifier
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, value_parser = free_text)]
    accept: Vec<String>,
    /// An external confirmation that acceptance waits for
    #[arg(long, value_name = "NAME")]
    confirm: Vec<Name>,
    /// A channel of the policy to publish to
    #[arg(long, value_name = "CHANNEL")]
    publish: Vec<Name>,
    /// implement, test-only or review-only
    #[arg(long)]
    mode: Option<Mode>,
    /// none, one or split
    #[arg(long)]
    review: Option<Review>,
    /// complex, a specialist's name, or any other risk that an operator must let pass
    #[arg(long, value_name = "NAME")]
    risk: Vec<Name>,
    /// The branch to land on [default: the remote's default branch, else the main worktree's]
    #[arg(long, value_name = "BRANCH")]
    base: Option<String>,
    /// The commit of the base to start from [default: its tip]
    #[arg(long, value_name = "COMMIT")]
    base_commit: Option<String>,
    /// A task that must land first
    #[arg(long, value_name = "ID")]
    after: Vec<TaskId>,
    /// What the task's agents may cost, in US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    budget: Option<Usd>,
}

fn dollars(text: &str) -> std::result::Result<Usd, String> {
    text.parse::<f64>().map_err(|cause| cause.to_string())?.try_into()
}

impl Terms {
    /// The file, if there is one, with the flags added.
    pub fn read(self) -> Result<ContractFile> {
        let mut file = match &self.from {
            None => ContractFile::default(),
            Some(path) => match read_input(path)? {
                bytes if workflow::looks_like(&bytes) => workflow::import(&bytes)?.file,
                bytes => ContractFile::parse(&bytes, &name_of(path))?,
            },
        };
        file.objective = self.objective.or(file.objective);
        file.mode = self.mode.or(file.mode);
        file.review = self.review.or(file.review);
        file.base = self.base.or(file.base);
        file.base_commit = self.base_commit.or(file.base_commit);
        file.budget = self.budget.or(file.budget);
        for (globs, typed) in [(&mut file.allow, self.allow), (&mut file.forbid, self.forbid)] {
            // A file's globs have lost their leading slash, and `app/` may well be a folder of a worktree at `/app`.
            globs.iter().try_for_each(|glob| require_relative(&format!("/{glob}"), 2))?;
            for text in typed {
                require_relative(&text, 1)?;
                globs.push(text.parse()?);
            }
        }
        file.check.extend(self.check);
        file.counterfactual.extend(self.counterfactual);
        file.accept.extend(self.accept);
        file.confirm.extend(self.confirm);
        file.publish.extend(self.publish);
        file.risk.extend(self.risk);
        file.after.extend(self.after);
        Ok(file)
    }
}

/// A leading slash means the repository's root, so a path of this machine would match nothing.
/// Only a worktree that lies at least `depth` folders down is looked for.
fn require_relative(glob: &str, depth: usize) -> Result<()> {
    let path = Path::new(glob);
    let is_worktree = |top: &&Path| top.is_absolute() && top.iter().count() > depth && top.join(".git").exists();
    let Some(inside) = path.ancestors().find(is_worktree).and_then(|top| path.strip_prefix(top).ok()) else {
        return Ok(());
    };
    let inside = if inside == "" { Path::new(".") } else { inside };
    Err(Code::BadContract
        .error(format!("{glob} is a path of this machine, and globs start at the repository's root"))
        .next(format!("write it as {}", inside.display())))
}

fn name_of(path: &Path) -> String {
    if path == "-" { "stdin".to_owned() } else { path.display().to_string() }
}

/// A file or a pipe, or `-` for stdin. It reads just far enough to know that the limit is passed.
pub fn read_input(path: &Path) -> Result<Vec<u8>> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path).at(path).map_err(wrong_path)?)
    };
    let mut bytes = Vec::new();
    source.take(parse::MOST_BYTES as u64 + 1).read_to_end(&mut bytes).at(path).map_err(wrong_path)?;
    if bytes.len() > parse::MOST_BYTES { Err(parse::too_large(&name_of(path))) } else { Ok(bytes) }
}

/// The commit of the base that the file names as its start.
pub fn base_commit(store: &Store, file: &ContractFile, base: &Branch, tip: Oid) -> Result<Option<Oid>> {
    match file.base_commit.as_deref().map(|commit| store.repo().resolve(commit)).transpose()? {
        Some(commit) if !store.facts.contains(tip, commit)? => {
            Err(Code::UnknownCommit.error(format!("the commit {} is not on {base}", commit.short())))
        }
        pinned => Ok(pinned),
    }
}

/// Says what a sound contract asks for and nothing will enforce.
pub fn remark(ui: &Ui, store: &Store, contract: &Contract) -> Result<()> {
    workflow::not_carried(contract).for_each(|what| ui.note(format!("not carried over: {what}")));
    let unjudged = text::list(contract.verifier_criteria().map(|criterion| &criterion.id));
    if !unjudged.is_empty() && !contract_file::has_review(contract, &*policy_of(store, contract)?) {
        ui.warn(format!("with no review, nobody judges these criteria: {unjudged}"));
    }
    warn_of_globs_meant_from_here(ui, store, contract)
}

fn warn_of_globs_meant_from_here(ui: &Ui, store: &Store, contract: &Contract) -> Result<()> {
    let (repo, here) = (store.repo(), std::env::current_dir().at(".")?);
    let folder = repo.current_worktree().and_then(|top| here.strip_prefix(top).ok());
    let Some(folder) = folder.filter(|folder| *folder != "" && !contract.forbid.is_empty()) else { return Ok(()) };
    let files = repo.changes(None, repo.commit(store.tip(&contract.base)?)?.tree)?;
    let matches = |glob: &Glob| files.iter().any(|file| glob.matches(&file.path));
    for glob in contract.forbid.iter().filter(|glob| !matches(glob)) {
        if let Some(meant) = format!("{}/{glob}", folder.display()).parse().ok().filter(matches) {
            ui.warn(format!(
                "{glob} forbids nothing in {}: globs start at the root. Did you mean {meant}?",
                contract.base
            ));
        }
    }
    Ok(())
}

fn policy_of(store: &Store, contract: &Contract) -> Result<Arc<Policy>> {
    policy_for(&store.facts, store.tip(&contract.base)?, store.authority()?)
}

/// Reads sources from a commit of the base.
pub fn sources_at(store: &Store, commit: Oid) -> impl Fn(&RepoPath) -> Result<Option<Vec<u8>>> {
    move |path| match store.facts.file(store.facts.commit(commit)?.tree, path.as_str())? {
        Some(file) if File::is_plain(file.mode) => file.bytes.map(Some).ok_or_else(|| parse::too_large(path.as_str())),
        _ => Ok(None),
    }
}

/// Refuses the contract with every problem at once.
pub fn require_sound(store: &Store, contract: &Contract, mut problems: Vec<String>) -> Result<()> {
    problems.extend(contract_file::problems(contract, &*policy_of(store, contract)?)?);
    let tree = store.facts.commit(store.tip(&contract.base)?)?.tree;
    for name in workflow::taken_for_files(contract) {
        if store.facts.file(tree, name)?.is_some_and(|found| found.mode == FOLDER) {
            problems
                .push(format!("allowed_changes has the folder {name}, which allows nothing there: write {name}/**"));
        }
    }
    problems.extend(crate::executor::dependency_problems(store, contract)?);
    if problems.is_empty() { Ok(()) } else { Err(unsound(contract, problems)) }
}

fn unsound(contract: &Contract, problems: Vec<String>) -> Error {
    let error = match problems.as_slice() {
        [only] => Code::BadContract.error(format!("the contract of {} cannot be used: {only}", contract.id)),
        all => {
            Code::BadContract.error(format!("the contract of {} has {} problems", contract.id, all.len())).facts(all)
        }
    };
    error.next("correct it and try again; `git progression admit --template` shows every key")
}
