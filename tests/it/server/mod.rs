//! The hook, signatures and `audit`, by real pushes to a bare repository.

mod archive;
mod audit;
mod branches;
mod chain;
mod forged_audit;
#[cfg(feature = "servers")]
mod gitea;
mod history;
mod install;
mod procedures;
mod signatures;
mod transitions;

use git_progression::model::Step;

use crate::support::{Ran, Shell, World};
use chain::Chain;

/// Mallory can push, and has a key, but is no signer.
const ROLES: [(&str, &str); 3] =
    [("alice", "'implement'"), ("bob", "'verify', 'execute'"), ("carol", "'operate', 'verify'")];
const CHECKS: &str = "[checks]\ntest = '! grep -rn bug src'\n";

/// A bare server, and Alice in her clone of it.
struct Team {
    world: World,
    server: Shell,
    alice: Shell,
    /// The policy's `[signers]`.
    signers: String,
}

impl Team {
    /// With signers, shared state and the hook. `settings` are more top-level keys of the policy.
    fn guarded(settings: &str) -> Self {
        let team = Self::unguarded(settings);
        team.server.ok("hook install");
        team
    }

    fn unguarded(settings: &str) -> Self {
        let team = Self::before_sharing("");
        team.start_sharing(settings);
        team
    }

    /// The policy has only its checks. `flags` go to `git init`.
    fn before_sharing(flags: &str) -> Self {
        let world = World::new();
        let signers = signers(&world);
        let alice = world.init("repo", flags).seed(CHECKS);
        let server = world.init("origin.git", &format!("--bare {flags}"));
        alice.git("remote add origin ../origin.git");
        alice.git("push -qu origin main");
        alice.git("remote set-head origin --auto");
        Self { world, server, alice, signers }
    }

    fn start_sharing(&self, settings: &str) {
        self.push_directly(".progression.toml", &self.policy(settings));
    }

    fn policy(&self, settings: &str) -> String {
        format!("share = true\n{settings}\n{CHECKS}{}", self.signers)
    }

    /// Commits on `main` with no task, as only a server without the hook allows.
    fn push_directly(&self, path: &str, text: &str) -> String {
        self.alice.git("pull -q --ff-only");
        let commit = self.alice.commit(path, text);
        self.alice.git("push -q origin main");
        commit
    }

    /// The same, by the server's administrator, past the hook.
    fn force(&self, path: &str, text: &str) -> String {
        let commit = self.change(path, text);
        self.alice.git(&format!("push -qf origin {commit}:refs/heads/forced"));
        self.server.git("update-ref refs/heads/main forced");
        self.alice.git("fetch -q");
        commit
    }

    /// Alice's commit on top of the server's `main`, on no branch.
    fn change(&self, path: &str, text: &str) -> String {
        self.alice.git("switch -q --detach origin/main");
        let commit = self.alice.commit(path, text);
        self.alice.git("switch -q main");
        commit
    }

    fn clone_for(&self, person: &str) -> Shell {
        self.world.clone_of(&self.server, person, "").by(person)
    }

    fn push(&self, refspecs: &str) -> Ran {
        self.alice.try_git(&format!("push origin {refspecs}"))
    }

    /// The hook refuses the push with this code and a next step, and no ref of the server moves.
    #[track_caller]
    fn refuses(&self, refspecs: &str, code: &str) -> Ran {
        let before = self.server.refs();
        let ran = self.push(refspecs).exits(1).says(&format!("[{code}]")).says("next: ");
        assert_eq!(self.server.refs(), before);
        ran
    }

    /// A task that has no transition yet, to be written without our client.
    fn chain(&self, id: &str) -> Chain<'_> {
        Chain::new(self, id)
    }
}

/// Gives everyone a key, and returns the policy's `[signers]`.
fn signers(world: &World) -> String {
    world.signing_key("mallory");
    let entry = |(name, roles): (&str, &str)| {
        let key = world.signing_key(name);
        format!("[signers.{name}]\nkeys = ['{key}']\nemails = ['{name}@example.com']\nroles = [{roles}]\n")
    };
    ROLES.map(entry).concat()
}

fn held() -> Step {
    Step::Held { why: "Wait".to_owned() }
}

fn abandoned() -> Step {
    Step::Abandoned { why: "Not needed".to_owned(), work: None }
}

/// Alice admits a task with our client, commits one file and submits it.
#[track_caller]
fn submitted(alice: &Shell, id: &str, flags: &str) -> Shell {
    let work = alice.admit(id, flags);
    work.commit(&format!("src/{id}.txt"), "done\n");
    work.ok("submit");
    work
}

/// Bob approves and lands it from his clone, and Alice cleans up.
#[track_caller]
fn finish(alice: &Shell, bob: &Shell, id: &str) {
    bob.ok(&format!("review {id} --approve"));
    bob.run(&format!("run {id}")).exits(3);
    alice.ok(&format!("run {id}"));
    alice.task(id).is("done");
}
