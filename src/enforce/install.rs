//! Puts the hook into a server's repository, and takes it out. Nobody else's file is changed.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::audit;
use super::hook::{PROTECT, Server, TRUST_EMAILS};
use crate::git::Repo;
use crate::model::{AtPath, Branch, Code, Result, Uid, text};
use crate::process::{self, disk};
use crate::rules::Facts;
use crate::store::Store;

const SCRIPT: &str = include_str!("../../hooks/pre-receive");
/// How every release's script starts.
const MARK: &str = "#!/bin/sh\n# git progression: ";
/// Where the script goes when the hook is someone else's. Gitea's hook runs all of that folder.
const BESIDE: &str = "hooks/pre-receive.d/progression";
/// In git config, which a clone or a fork does not copy.
const REPOSITORY: &str = "progression.repository";

#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct Installed {
    pub script: PathBuf,
    pub repository: Uid,
    /// The default branch comes first.
    pub protected: Vec<Branch>,
    pub ref_prefix: String,
    pub warnings: Vec<String>,
}

/// Protects the default branch, `branches`, and those that an earlier install named.
pub fn install(repo: Repo, branches: &[Branch], trust_emails: bool) -> Result<Installed> {
    let store = Store::new(repo);
    let repo = store.repo();
    require_no_client(&store)?;
    let mut server = Server::open(&store.facts)?;
    server.trusts_emails |= trust_emails;
    for branch in branches {
        server.tip(branch)?;
        if !server.protected.contains(branch) {
            server.protected.push(branch.clone());
        }
    }
    let authority = server.authority()?;
    // The hook checks only what is new in a push, so what is here already must be sound.
    let broken = audit::broken_on(&server)?;
    if !broken.is_empty() {
        let (archive, task) = (server.state.archive(), server.state.task("ID"));
        let keep_others = broken.iter().any(|broken| broken.name == archive).then(|| {
            format!("to keep the archive's other tasks, make each a ref {task} from: git ls-tree -r {archive}")
        });
        return Err(Code::AuditFailed
            .error("the repository holds task state that breaks the rules")
            .facts(broken.iter().map(|broken| format!("{}: {}", broken.name, broken.message)))
            .facts(keep_others)
            .next("delete each with `git update-ref -d REF`, and install again"));
    }

    let repository = repo.config(REPOSITORY).map_or_else(|| Ok(process::random()), |id| id.parse())?;
    let others: Vec<_> = server.protected.iter().skip(1).map(Branch::as_str).collect();
    repo.set_config(REPOSITORY, repository.as_str())?;
    repo.set_config(PROTECT, &others.join(" "))?;
    let policy = store.facts.policy(authority)?;
    repo.set_config(TRUST_EMAILS, &(trust_emails || !policy.is_signed()).to_string())?;
    let control = server.state.control();
    if store.control_in(&control)?.and_then(|(_, control)| control.repository).as_ref() != Some(&repository) {
        store.found(&control, &repository, authority)?;
    }

    let mut warnings = Vec::new();
    if !policy.is_signed() {
        warnings.push("the policy has no signers, so anyone who can push can act in anyone's name".to_owned());
    }
    if !policy.share {
        let branches = text::list(&server.protected);
        warnings.push(format!("the policy does not say `share = true`, so no task can land on {branches}"));
    }
    let script = place_script(repo)?;
    Ok(Installed { script, repository, protected: server.protected, ref_prefix: server.state.prefix, warnings })
}

/// In a clone the hook would guard nothing, and the id would part its control chain from the server's.
fn require_no_client(store: &Store) -> Result<()> {
    let Some(remote) = store.remote_url().map(|_| store.remote_name()) else { return Ok(()) };
    // A bare server may have the remote that it was cloned from, and copies of that one's tracking refs.
    let is_checkout = store.repo().main_worktree().is_some();
    if store.has_shared() || (is_checkout && store.facts.policy(store.authority()?)?.share) {
        return Err(Code::Usage
            .error(format!("this clone shares tasks through {remote}, so a hook here would protect nothing"))
            .fact(format!("if this repository is to be the server, first: git remote remove {remote}"))
            .next("on the server, in its repository: git progression hook install"));
    }
    Ok(())
}

/// Gives the scripts that it removed. The repository keeps its id and its tasks.
pub fn uninstall(repo: &Repo) -> Result<Vec<PathBuf>> {
    let mut scripts = vec![hook_path(repo), repo.common_dir().join(BESIDE)];
    scripts.retain(|path| is_inside(repo, path) && read(path).starts_with(MARK));
    scripts.iter().try_for_each(disk::remove_all)?;
    if repo.config(PROTECT).is_some() {
        repo.set_config(PROTECT, "")?;
    }
    Ok(scripts)
}

/// Our script, if it is there and git would run it.
pub fn installed(repo: &Repo) -> Option<PathBuf> {
    let (hook, beside) = (hook_path(repo), repo.common_dir().join(BESIDE));
    let runs = |path: &Path| path.metadata().is_ok_and(|file| file.permissions().mode() & 0o111 != 0);
    let known = Some(read(&hook)).filter(|_| runs(&hook))?;
    if known.starts_with(MARK) {
        return Some(hook);
    }
    let runs_folder =
        is_inside(repo, &hook) && ["pre-receive.d", "${hookname}.d"].iter().any(|name| known.contains(name));
    (runs(&beside) && (runs_folder || known.contains(BESIDE))).then_some(beside)
}

fn place_script(repo: &Repo) -> Result<PathBuf> {
    let hook = hook_path(repo);
    if is_inside(repo, &hook) && (hook.symlink_metadata().is_err() || read(&hook).starts_with(MARK)) {
        return write_script(hook);
    }
    write_script(repo.common_dir().join(BESIDE))?;
    if let Some(script) = installed(repo) {
        return Ok(script);
    }
    // Both hooks need the whole of stdin, so the line opens a copy of it twice.
    let line = format!(
        r#"[ ! -e {BESIDE} ] || {{ t=$(mktemp) && cat >"$t" && exec <"$t" 3<"$t" && rm "$t" && {BESIDE} <&3; }} || exit 1"#
    );
    Err(Code::InTheWay
        .error(format!("the hook is not active yet: git runs {}, which is not ours to change", hook.display()))
        .fact("make that an executable shell script whose first command is this line:")
        .fact(line)
        .next("add the line, and run `git progression hook install` again"))
}

/// A server's hooks often have a bare `PATH`, so the script is told where this program is.
fn write_script(path: PathBuf) -> Result<PathBuf> {
    let program = std::env::current_exe().at("git-progression")?;
    let program = program.to_string_lossy();
    let setting = format!("\nprogram={}\n", shlex::try_quote(&program).unwrap_or_default());
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder).at(folder)?;
    // Git skips a hook that it cannot execute, so the file gets its name last.
    let draft = tempfile::Builder::new().prefix(".").tempfile_in(folder).at(folder)?.into_temp_path();
    disk::write_durable(&draft, SCRIPT.replace("\r\n", "\n").replacen("\nprogram=git-progression\n", &setting, 1))?;
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).at(&draft)?;
    draft.persist(&path).map_err(std::io::Error::from).at(&path)?;
    Ok(path)
}

/// The file that git runs. For a push, a relative `core.hooksPath` starts at the git folder.
fn hook_path(repo: &Repo) -> PathBuf {
    let setting = repo.config("core.hooksPath").unwrap_or_else(|| "hooks".to_owned());
    let expanded = repo.config_path("core.hooksPath").filter(|_| setting.starts_with('~'));
    expanded.unwrap_or_else(|| repo.common_dir().join(setting)).join("pre-receive")
}

/// Whether the file's folder is really in the repository. Some hosts link it to a shared one.
fn is_inside(repo: &Repo, path: &Path) -> bool {
    let real = path.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
    real.is_some_and(|folder| folder.starts_with(repo.common_dir()))
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default()
}
