//! The built-in release channel.

use git_progression::model::Digest;

use super::*;

/// No two builds give the same bytes.
const BUILD: &str = "mkdir -p build; count build >build/app.bin";

pub fn channel(world: &World, build: &str) -> String {
    let build = world.script("build", build);
    format!("[channels.forge]\ntag = 'echo v1'\nrelease = true\nbuild = '{build}'\nassets = ['build/*.bin']\n")
}

fn releasing(world: &World, build: &str) -> (GitHub, Shell) {
    let (hub, alice) = on_github(world, &format!("share = true\n{POLICY}{}", channel(world, build)));
    alice.git("config progression.publishWait 1ns");
    submit_fix(&spared(&alice), "--publish forge --confirm deploy");
    (hub, alice)
}

#[track_caller]
pub fn assert_released(world: &World, host: &dyn Host, repo: &Shell) {
    let task = repo.task("fix").has("/channels/0/state", "confirmed");
    repo.try_git("ls-remote origin refs/tags/v1^{}").says(task.text("/landed"));
    let release = host.forge(OWNER).release("v1").unwrap().unwrap();
    let last_build = Digest::of_bytes(format!("{}\n", world.count("build")));
    assert_eq!((release.draft, release.assets), (false, [("app.bin".to_owned(), last_build)].into()));
}

#[test]
fn there_is_one_whole_release_wherever_the_kill_falls() {
    kill_sweep(|world| {
        let (hub, alice) = releasing(world, BUILD);
        alice.run_again_if_killed("run fix").exits(3);
        assert_released(world, &hub, &alice);
        assert_eq!((requests(&hub, "POST", "/releases"), requests(&hub, "PATCH", "/releases/1")), (1, 1));
    });
}

#[test]
fn a_missing_asset_publishes_nothing_and_a_broken_upload_is_finished() {
    let world = World::new();
    let (hub, alice) = releasing(&world, &format!("[ $(count build) != 1 ] || exit 0; {BUILD}"));
    alice.run("run fix").exits(3).says("no file matches the asset build/*.bin");
    assert_eq!(alice.git("ls-remote --tags origin"), "");

    alice.ok(&alice.task("fix").resume());
    hub.state().faults.push(("POST /repos/owner/project/releases/1/assets", Fault::Fail));
    alice.refused("run fix", "forge");
    assert!(hub.forge(OWNER).release("v1").unwrap().unwrap().draft);
    waits(&alice);
    assert_released(&world, &hub, &alice);
}

#[test]
fn a_release_with_other_bytes_is_not_confirmed() {
    let world = World::new();
    let (hub, alice) = releasing(&world, BUILD);
    hub.state().faults.push(("PATCH /repos/owner/project/releases/1", Fault::Fail));
    alice.refused("run fix", "forge");

    let forge = hub.forge(OWNER);
    forge.upload_asset("v1", "app.bin", &alice.dir.join("README")).unwrap();
    forge.publish_release("v1").unwrap();
    waits(&alice).raised("not-published");
}
