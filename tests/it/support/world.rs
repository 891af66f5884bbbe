//! A scratch folder with its own people, git config and repositories. It shares nothing with the
//! user who runs the tests, or with another test.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Shell, quoted};

/// Each has a home folder, and the email `NAME@example.com`.
const PEOPLE: [&str; 4] = ["alice", "bob", "carol", "mallory"];

/// Git guesses no identity, and starts nothing in the background.
const GIT_CONFIG: &str = "\
[init]\ndefaultBranch = main\n[gc]\nauto = 0\n[maintenance]\nauto = false\n\
[protocol \"file\"]\nallow = always\n[user]\nuseConfigOnly = true\n";

pub struct World {
    root: PathBuf,
    /// Variables for every command in this world.
    pub(super) env: Vec<(String, String)>,
    _scratch: TempDir,
}

impl World {
    pub fn new() -> Self {
        let scratch = TempDir::with_prefix("progression-").unwrap();
        let world = Self { root: scratch.path().canonicalize().unwrap(), env: Vec::new(), _scratch: scratch };
        fs::create_dir(world.path("marks")).unwrap();
        world.append("home/nobody/.gitconfig", GIT_CONFIG);
        for name in PEOPLE {
            let config = format!("{GIT_CONFIG}name = {name}\nemail = {name}@example.com\n");
            world.append(&format!("home/{name}/.gitconfig"), &config);
        }
        world
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.join(relative)
    }

    /// Alice, in the world's own folder, which is no repository.
    pub fn shell(&self) -> Shell {
        self.env.iter().fold(Shell::new(&self.root), |shell, (name, value)| shell.env(name, value))
    }

    /// Alice, in a new repository with no commit. `flags` go to `git init`.
    pub fn init(&self, name: &str, flags: &str) -> Shell {
        self.shell().git(&format!("init -q {flags} {}", quoted(name)));
        self.shell().cd(name)
    }

    /// Alice, in the repository `repo`, whose one commit is that of [`Shell::seed`].
    pub fn project(&self, policy: &str) -> Shell {
        self.init("repo", "").seed(policy)
    }

    /// Makes the bare repository `origin.git`, and pushes `repo`'s current branch to it as `origin`.
    pub fn remote_for(&self, repo: &Shell) -> Shell {
        let origin = self.init("origin.git", &format!("--bare -b {}", repo.git("branch --show-current")));
        repo.git(&format!("remote add origin {}", quoted(&origin.dir)));
        repo.git("push -qu origin HEAD");
        repo.git("remote set-head origin --auto");
        origin
    }

    /// Alice, in a new clone. It goes through git's transport, so `flags` can make it shallow or partial.
    pub fn clone_of(&self, origin: &Shell, name: &str, flags: &str) -> Shell {
        let url = format!("file://{}", origin.dir.display());
        self.shell().git(&format!("clone -q {flags} {} {}", quoted(url), quoted(name)));
        self.shell().cd(name)
    }

    /// Gives a person an SSH signing key in their git config, and returns the public key.
    pub fn signing_key(&self, person: &str) -> String {
        let key = self.path(format!("home/{person}/key"));
        self.shell().sh(&format!("ssh-keygen -q -t ed25519 -N '' -C {person} -f {}", quoted(&key))).exits(0);
        let config = format!("[gpg]\nformat = ssh\n[user]\nsigningKey = {}\n", key.display());
        self.append(&format!("home/{person}/.gitconfig"), &config);
        fs::read_to_string(key.with_extension("pub")).unwrap().trim().to_owned()
    }

    /// Writes a script outside every repository, and returns the command that runs it. The script
    /// has the functions of `prelude.sh`, and leaves the mark `name` each time that it starts.
    pub fn script(&self, name: &str, body: &str) -> String {
        let script = format!("{}\nmark {name}\n{body}\n", include_str!("prelude.sh"));
        self.shell().write(&format!("scripts/{name}"), &script);
        // Through `sh`: a new file cannot be executed while another thread's fork has it open.
        format!("exec sh $WORLD/scripts/{name}")
    }

    /// A policy's `[workers]`: the scripts `implement` and `verify`.
    pub fn workers(&self, implement: &str, verify: &str) -> String {
        let (implement, verify) = (self.script("implement", implement), self.script("verify", verify));
        format!("[workers]\nimplement = {{ run = '{implement}' }}\nverify = {{ run = '{verify}' }}\n")
    }

    /// Lets go the scripts that `await` this mark.
    pub fn mark(&self, name: &str) {
        self.append(&format!("marks/{name}"), "\n");
    }

    /// How often this mark has been left.
    pub fn count(&self, name: &str) -> usize {
        fs::read_to_string(self.path("marks").join(name)).unwrap_or_default().lines().count()
    }

    fn append(&self, relative: &str, text: &str) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::options().append(true).create(true).open(path).unwrap().write_all(text.as_bytes()).unwrap();
    }
}
