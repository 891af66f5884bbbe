//! Scratch repositories, and the instruments.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

/// A folder with its own home, in which our binary is first on the PATH.
pub struct Lab(PathBuf);

/// Holds every lab until the run ends. For a minute after files are deleted, ext4 is slow to make new ones.
pub static SCRATCH: OnceLock<PathBuf> = OnceLock::new();

#[derive(Clone)]
pub struct Repo {
    home: PathBuf,
    pub dir: PathBuf,
    env: Vec<(String, String)>,
}

pub const UNREVIEWED: &str = "review = 'none'\n[checks]\ngate = 'true'\n";

impl Lab {
    pub fn new() -> Self {
        Self(tempfile::tempdir_in(SCRATCH.wait()).expect("a scratch folder").keep())
    }

    pub fn at(&self, name: &str) -> Repo {
        Repo { home: self.0.clone(), dir: self.0.join(name), env: Vec::new() }
    }

    /// A repository with one commit of `files` files, 100 to a folder.
    pub fn repo(&self, name: &str, files: usize, init_flags: &str, policy: &str) -> Repo {
        let repo = self.at(name);
        for n in 0..files {
            repo.write(&format!("src/{}/{n}.txt", n / 100), &format!("file {n}\n").repeat(20));
        }
        repo.write(".progression.toml", policy);
        repo.sh(&format!(
            "git init -q -b main {init_flags}; {IDENTITY}; git add .; git -c gc.auto=0 commit -qm Start; git gc -q"
        ));
        repo
    }

    /// The same for balls, whose gate is the pre-commit hook.
    pub fn peer(&self, name: &str, files: usize, with_remote: bool) -> Repo {
        let repo = self.repo(name, files, "", "");
        if with_remote {
            repo.add_remote();
        }
        repo.sh("printf '#!/bin/sh\\ntrue\\n' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit; bl prime --as a");
        repo
    }
}

const IDENTITY: &str = "git config user.name Bench; git config user.email bench@example.com";

/// A number that no other command has had. Scripts see it as `$N`.
pub fn fresh() -> usize {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl Repo {
    pub fn with_env(self, env: Vec<(String, String)>) -> Self {
        Self { env, ..self }
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.dir.join(path);
        std::fs::create_dir_all(path.parent().expect("a folder"))
            .and_then(|()| std::fs::write(path, text))
            .expect("a scratch file");
    }

    pub fn add_remote(&self) -> Repo {
        self.sh("git init -q --bare -b main $PWD.git; git remote add origin $PWD.git; git push -q origin main; git remote set-head origin main");
        Repo { dir: self.dir.with_added_extension("git"), ..self.clone() }
    }

    /// Plain words run with no shell, so that none is timed with them.
    fn command(&self, prefix: &[&str], script: &str) -> Command {
        let script = script.replace("$N", &fresh().to_string());
        let plain = !script.contains(['$', '*', ';', '|', '&', '<', '>', '\'']);
        let words: Vec<_> = if plain { script.split(' ').collect() } else { vec!["sh", "-ec", &script] };
        let words = [prefix, &words].concat();
        let binary = std::env::var("BENCH_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_git-progression").to_owned());
        let ours = Path::new(&binary).parent().expect("a folder");
        let path = format!("{}:{}/bin:{}", ours.display(), self.home.display(), std::env::var("PATH").expect("a PATH"));
        let mut command = Command::new(find(&path, words[0]));
        command.args(&words[1..]).current_dir(&self.dir).stdin(Stdio::null()).env_clear();
        command.envs(self.env.iter().cloned());
        command.env("PATH", path).env("HOME", &self.home).env("XDG_STATE_HOME", self.home.join("state"));
        command
    }

    fn run(&self, prefix: &[&str], script: &str) -> (String, f64) {
        let mut command = self.command(prefix, script);
        let began = Instant::now();
        let output = command.output().expect("the command starts");
        let millis = began.elapsed().as_secs_f64() * 1e3;
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        assert!(output.status.success(), "{script}: {}\n{stdout}{stderr}", output.status);
        (stdout, millis)
    }

    pub fn sh(&self, script: &str) -> String {
        self.run(&[], script).0.trim_end().to_owned()
    }

    pub fn json(&self, script: &str) -> serde_json::Value {
        serde_json::from_str(&self.sh(script)).expect("JSON")
    }

    pub fn millis(&self, script: &str) -> f64 {
        self.run(&[], script).1
    }

    /// Runs a script `count` times, two at once.
    pub fn repeat(&self, count: usize, script: &str) {
        std::thread::scope(|scope| {
            for share in [count / 2, count - count / 2] {
                scope.spawn(move || (0..share).for_each(|_| _ = self.sh(script)));
            }
        });
    }

    /// Waits until nothing that we set off is still at work in the background, the file system included.
    pub fn settle(&self) {
        self.sh("git progression upkeep; sync; sleep 6");
    }

    /// What one run spawns and syncs, by `strace`.
    pub fn counts(&self, script: &str) -> Counts {
        let log = self.home.join("strace.log");
        let trace = [
            "strace",
            "-f",
            "-qq",
            "-z",
            "-s200",
            "-e",
            "trace=execve,fsync,fdatasync",
            "-o",
            log.to_str().expect("a plain path"),
        ];
        self.run(&trace, script);
        let log = std::fs::read_to_string(log).expect("strace's log");
        let lines = |word: &str| log.lines().filter(|line| line.contains(word)).count();
        Counts {
            processes: lines("execve("),
            syncs: lines("sync("),
            pushes: lines("\"push\""),
            fetches: lines("\"fetch\"") + lines("\"ls-remote\""),
        }
    }

    /// The peak memory of the largest process, in MB.
    pub fn megabytes(&self, script: &str) -> f64 {
        self.millis_and_megabytes(script).1
    }

    pub fn millis_and_megabytes(&self, script: &str) -> (f64, f64) {
        let log = self.home.join("time.log");
        let (_, millis) = self.run(&["time", "-f", "%M", "-o", log.to_str().expect("a plain path")], script);
        let kilobytes = std::fs::read_to_string(log).ok().and_then(|log| log.trim().parse::<f64>().ok());
        (millis, kilobytes.expect("time's log") / 1024.0)
    }
}

fn find(path: &str, program: &str) -> PathBuf {
    let mut places = std::env::split_paths(path).map(|folder| folder.join(program));
    places
        .find(|place| place.is_file())
        .unwrap_or_else(|| panic!("{program} is not on the PATH: see docs/performance.md"))
}

pub struct Counts {
    pub processes: usize,
    pub syncs: usize,
    pub pushes: usize,
    /// With `ls-remote`.
    pub fetches: usize,
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} processes, {} syncs", self.processes, self.syncs)?;
        if self.pushes + self.fetches > 0 {
            write!(f, ", {} pushes, {} fetches", self.pushes, self.fetches)?;
        }
        Ok(())
    }
}

/// The median of each script, in ms. They take turns, so that drift falls on all alike.
pub fn medians<const N: usize>(rounds: usize, scripts: [(&Repo, &str); N]) -> [f64; N] {
    let mut times = [const { Vec::new() }; N];
    // The first round fills caches, and is not counted.
    for round in 0..=rounds {
        for ((repo, script), times) in scripts.iter().zip(&mut times) {
            times.extend(Some(repo.millis(script)).filter(|_| round > 0));
        }
    }
    times.map(median)
}

pub fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}
