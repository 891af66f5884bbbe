//! One person standing in one folder. Command lines are split into words as `sh` would split them.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::{Background, Ran, Task, quoted};

const BINARY: &str = env!("CARGO_BIN_EXE_git-progression");

#[derive(Clone)]
pub struct Shell {
    pub dir: PathBuf,
    world: PathBuf,
    env: Vec<(OsString, OsString)>,
}

/// Who, where, and with what.
impl Shell {
    pub(super) fn new(world: &Path) -> Self {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let ours = Path::new(BINARY).parent().unwrap().to_owned();
        let path = env::join_paths([ours].into_iter().chain(env::split_paths(&inherited))).unwrap();
        let kept = env::vars_os().filter(|(name, _)| name == "TMPDIR" || name == "LLVM_PROFILE_FILE");
        Self { dir: world.to_owned(), world: world.to_owned(), env: kept.collect() }
            .env("PATH", path)
            .env("WORLD", world)
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", world.parent().unwrap())
            .by("alice")
    }

    /// The same place, as `alice`, `bob`, `carol` or `mallory`, or as `nobody`, who has no git identity.
    pub fn by(&self, person: &str) -> Self {
        self.env("HOME", self.world.join("home").join(person))
    }

    pub fn cd(&self, dir: impl AsRef<Path>) -> Self {
        Self { dir: self.dir.join(dir), ..self.clone() }
    }

    pub fn env(&self, name: &str, value: impl AsRef<OsStr>) -> Self {
        let mut shell = self.clone();
        shell.env.push((name.into(), value.as_ref().to_owned()));
        shell
    }

    /// A command that sees this shell's variables and no others.
    pub fn command(&self, program: impl AsRef<OsStr>, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(shlex::split(args).expect("the quotes are balanced"));
        command.current_dir(&self.dir).env_clear().envs(self.env.iter().cloned());
        command
    }
}

/// `git progression`.
impl Shell {
    pub fn start(&self, args: &str) -> Background {
        Background::spawn(self.command(BINARY, args))
    }

    #[track_caller]
    pub fn run(&self, args: &str) -> Ran {
        self.start(args).finish()
    }

    #[track_caller]
    pub fn ok(&self, args: &str) -> Ran {
        self.run(args).exits(0)
    }

    /// Runs with `--json`, and expects exit 1 with this error code.
    #[track_caller]
    pub fn refused(&self, args: &str, code: &str) -> Ran {
        self.run(&format!("--json {args}")).fails_with(code)
    }

    /// Admits a task, and stands in its worktree.
    #[track_caller]
    pub fn admit(&self, id: &str, flags: &str) -> Self {
        self.cd(self.ok(&format!("admit {id} -m 'Work on {id}' {flags}")).stdout().trim_end())
    }

    #[track_caller]
    pub fn task(&self, id: &str) -> Task {
        Task(self.ok(&format!("status {id} --json")).json())
    }
}

/// Git, other programs and files.
impl Shell {
    /// Expects success, and returns stdout without its last newline.
    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        self.try_git(args).exits(0).stdout().trim_end().to_owned()
    }

    #[track_caller]
    pub fn try_git(&self, args: &str) -> Ran {
        Background::spawn(self.command("git", args)).finish()
    }

    pub fn start_sh(&self, script: &str) -> Background {
        let mut command = self.command("sh", "-c");
        command.arg(format!("{}\n{script}", include_str!("prelude.sh")));
        Background::spawn(command)
    }

    /// Runs a script that has the functions of `prelude.sh`.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Ran {
        self.start_sh(script).finish()
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Writes a `sh` script that can be executed, such as a hook.
    #[track_caller]
    pub fn executable(&self, path: &str, body: &str) {
        // A child makes the file: it cannot be executed while another thread's fork has it open.
        self.write(&format!("{path}.text"), &format!("#!/bin/sh\n{body}\n"));
        self.sh(&format!("cp {0}.text {0}; rm {0}.text; chmod +x {0}", quoted(path))).exits(0);
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        let text = fs::read_to_string(self.dir.join(path));
        assert!(text.is_ok(), "cannot read {path} in {}: {text:?}", self.dir.display());
        text.unwrap()
    }

    /// Whether there is a file, a folder or a symlink at this path.
    pub fn has(&self, path: &str) -> bool {
        self.dir.join(path).symlink_metadata().is_ok()
    }

    /// Writes one file, commits everything, and returns the commit.
    #[track_caller]
    pub fn commit(&self, path: &str, text: &str) -> String {
        self.write(path, text);
        self.commit_all(&format!("Change {path}"))
    }

    #[track_caller]
    pub fn commit_all(&self, subject: &str) -> String {
        self.git("add -A");
        self.git(&format!("commit -qm {}", quoted(subject)));
        self.rev("HEAD")
    }

    #[track_caller]
    pub fn rev(&self, name: &str) -> String {
        self.git(&format!("rev-parse --verify {name}"))
    }

    /// Every ref and its value, to show that nothing changed.
    #[track_caller]
    pub fn refs(&self) -> String {
        self.git("for-each-ref")
    }

    /// Commits `README`, `src/app.txt`, a `.gitignore`, and the policy unless it is empty.
    #[track_caller]
    pub fn seed(self, policy: &str) -> Self {
        if !policy.is_empty() {
            self.write(".progression.toml", policy);
        }
        self.write("README", "A project.\n");
        self.write(".gitignore", ".env\n*.local\n/build\nnode_modules\n");
        self.commit("src/app.txt", "one\n");
        self
    }
}
