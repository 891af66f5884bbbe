//! Our own client, signing, against the hook.

use super::audit::classes;
use super::*;
use crate::support::{quoted, wait_until};

/// Git's own check of each transition on the server. Gives who signed.
#[track_caller]
fn signers_by_git(team: &Team, id: &str) -> Vec<String> {
    let allowed = ROLES.map(|(name, _)| format!("{name} {}", team.world.shell().read(&format!("home/{name}/key.pub"))));
    team.server.write("allowed", &allowed.concat());
    team.server.git(&format!("config gpg.ssh.allowedSignersFile {}", quoted(team.server.dir.join("allowed"))));
    let chain = format!("--first-parent refs/progression/tasks/{id}");
    team.server.git(&format!("verify-commit {}", team.server.git(&format!("rev-list {chain}"))));
    let mut names: Vec<_> = team.server.git(&format!("log --format=%GS {chain}")).lines().map(str::to_owned).collect();
    names.sort();
    names.dedup();
    names
}

#[test]
fn git_verifies_every_transition_of_a_life_cycle_with_either_hash() {
    for hash in ["sha1", "sha256"] {
        let team = Team::before_sharing(&format!("--object-format={hash}"));
        team.start_sharing("");
        team.server.ok("hook install");
        let bob = team.clone_for("bob");
        submitted(&team.alice, "one", "");
        submitted(&team.alice, "two", "");
        // The second lands as a merge, which the hook works out for itself.
        ["one", "two"].into_iter().for_each(|id| finish(&team.alice, &bob, id));
        assert_eq!(signers_by_git(&team, "two"), ["alice", "bob"]);
        assert_eq!(classes(&bob.ok("audit --json")), ["verified", "verified"]);
        team.server.git("fsck --strict");
    }
}

#[test]
fn a_key_that_only_an_agent_holds_signs() {
    let team = Team::guarded("");
    let socket = team.world.path("agent");
    let _agent = team.alice.start_sh(&format!("exec ssh-agent -D -a {}", quoted(&socket)));
    let alice = team.alice.env("SSH_AUTH_SOCK", &socket);
    wait_until("the agent takes the key", || alice.sh("ssh-add ~/key").succeeded());
    alice.sh("rm ~/key").exits(0);
    let public = team.world.shell().read("home/alice/key.pub");
    for (id, setting) in [("literal", format!("key::{}", public.trim())), ("file", "~/key.pub".to_owned())] {
        alice.git(&format!("config user.signingkey '{setting}'"));
        alice.ok(&format!("admit {id} -m Work --queue"));
        assert_eq!(signers_by_git(&team, id), ["alice"]);
    }
    team.alice.refused("admit other -m Work --queue", "no-signing-key");
}

#[test]
fn someone_who_is_no_signer_can_look_and_not_write() {
    let team = Team::guarded("");
    team.alice.ok("admit fix -m Work --queue");
    let mallory = team.clone_for("mallory");
    mallory.task("fix").is("queued");
    mallory.refused("claim fix", "bad-signature").says("ask an operator");
    mallory.git("config user.signingkey /nowhere");
    mallory.refused("claim fix", "no-signing-key");
}

#[test]
fn a_clone_runs_nothing_from_a_chain_that_is_not_signed() {
    let team = Team::unguarded("");
    let check = team.world.script("check", "true");
    let task =
        team.chain("fix").admitted_with(|contract| _ = contract.checks.insert("mine".parse().unwrap(), check.into()));
    task.committed(&team.alice, "").submitting("src/fix.txt", "done\n").pushed();
    team.clone_for("bob").run("review fix --approve --run").exits(1).says("[unsigned]");
    assert_eq!(team.world.count("check"), 0);
}

#[test]
fn after_a_rotation_in_mid_task_the_old_key_signs_nothing_and_its_history_stands() {
    let team = Team::guarded("");
    let (alice, bob, carol) = (&team.alice, team.clone_for("bob"), team.clone_for("carol"));
    let work = submitted(alice, "fix", "");
    alice.sh("ssh-keygen -q -t ed25519 -N '' -f ~/new").exits(0);
    let [old, new] = ["key", "new"].map(|name| team.world.shell().read(&format!("home/alice/{name}.pub")));

    let rotation = alice.admit("rotate", "");
    rotation.commit(".progression.toml", &team.policy("").replace(old.trim(), new.trim()));
    rotation.run("submit");
    carol.ok(&carol.task("rotate").raised("protected-path").decide("approve"));
    bob.ok("review rotate --approve");
    bob.run("run rotate").exits(3);

    let candidate = work.commit("src/fix.txt", "better\n");
    work.refused("submit", "bad-signature");
    alice.git("config user.signingkey ~/new");
    work.ok("submit");
    bob.ok(&format!("review fix --approve --head {candidate}"));
    bob.run("run fix").exits(3);
    alice.ok("run fix rotate");
    assert_eq!(classes(&team.clone_for("nobody").ok("audit --json")), ["verified", "verified"]);
}
