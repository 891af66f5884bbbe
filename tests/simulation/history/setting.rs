//! How a history starts: a server with the hook, and a clone for each person.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};

use crate::git::{MAIN, Repo};
use crate::model::POLICY_FILE;
use crate::process::disk;
use crate::world::{Who, with};

/// Every check and worker prints it.
pub const SECRET: &str = "open-sesame";
pub const TRACKING: &str = "refs/remotes/origin/main";

/// By [`Who`].
const ROLES: [&str; 4] =
    ["'implement'", "'verify', 'execute'", "'operate', 'verify', 'implement'", "'implement', 'verify'"];

/// The signers' table of the policy. It also writes their private keys, which all histories share.
static SIGNERS: LazyLock<String> = LazyLock::new(|| {
    let signer = |who: Who| {
        let key = PrivateKey::from(Ed25519Keypair::from_seed(&[who as u8; 32]));
        git_progression::process::disk::write_atomic(key_file(who), key.to_openssh(LineEnding::LF).unwrap()).unwrap();
        let (name, key, roles) = (who.name(), key.public_key().to_openssh().unwrap(), ROLES[who as usize]);
        format!("signers.{name} = {{ keys = ['{key}'], emails = ['{}'], roles = [{roles}] }}\n", who.email())
    };
    Who::SIGNERS.map(signer).concat()
});

fn key_file(who: Who) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("simulated-key-of-{}", who.name()))
}

pub fn arrange() {
    let policy = format!(
        "share = true\nland = '{}'\ncorrections = 2\nchecks.test = 'check'
workers = {{ implement = 'work', verify = 'read' }}
channels.shelf = {{ publish = 'put', confirm = 'look' }}\n{}",
        with(|state| state.random.choice(["merge", "squash"])).unwrap(),
        *SIGNERS
    );
    let server = Repo::of(Who::Server);
    let founder = server.identity().unwrap();
    with(|state| {
        let files = [(POLICY_FILE.into(), state.objects.write_file(policy))].into();
        let start = state.objects.write_commit(files, Vec::new(), &founder);
        state.server().insert(MAIN.to_owned(), start);
        for clone in &mut state.repositories[..Who::Server as usize] {
            clone.refs.extend([MAIN, TRACKING].map(|name| (name.to_owned(), start)));
        }
    });
    disk::private_dir(server.common_dir()).unwrap();
    crate::enforce::install(server, &[], false).unwrap();
    for who in Who::SIGNERS {
        let clone = Repo::of(who);
        clone.set_config("remote.origin.url", "server").unwrap();
        clone.set_config("user.signingkey", key_file(who).to_str().unwrap()).unwrap();
    }
}
