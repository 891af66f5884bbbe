//! Signed life cycles through a real Gitea that has the hook.

use super::audit::classes;
use super::*;
use crate::forge::gitea::Gitea;
use crate::forge::{AUTHOR, Host, READER, REVIEWER};

fn life_cycle(settings: &str) {
    let (world, gitea) = (World::new(), Gitea::start());
    let seed = world.project(&format!("share = true\n{settings}\n{CHECKS}{}", signers(&world)));
    seed.git(&format!("push -q {} main", gitea.git_url(AUTHOR)));
    gitea.install_hook();
    let clone = |person: &str, user: &str| {
        world.shell().git(&format!("clone -q {} {person}", gitea.git_url(user)));
        let shell = world.shell().cd(person).by(person);
        shell.git("config progression.forge gitea");
        gitea.env(user).iter().fold(shell, |shell, (name, value)| shell.env(name, value))
    };
    let (alice, bob) = (clone("alice", AUTHOR), clone("bob", REVIEWER));

    seed.commit("src/app.txt", "two\n");
    seed.try_git(&format!("push {} main", gitea.git_url(AUTHOR))).exits(1).says("[protected-branch]");
    submitted(&alice, "fix", "");
    finish(&alice, &bob, "fix");
    alice.try_git("push origin :refs/progression/tasks/fix").exits(1).says("[vanished]");

    let reader = clone("nobody", READER);
    assert_eq!(reader.read("src/fix.txt"), "done\n");
    assert_eq!(classes(&reader.ok("audit --json")), ["verified"]);
}

#[test]
fn a_signed_task_lands_by_push() {
    life_cycle("");
}

#[test]
fn a_signed_task_lands_by_pull_request() {
    life_cycle("land = 'pull-request'");
}
