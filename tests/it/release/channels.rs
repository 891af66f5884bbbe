//! Channels that need no forge.

use super::*;
use crate::support::{World, kill_sweep};

const PUBLISH: &str = "echo $PROGRESSION_HEAD $(cat src/fix.txt) >>$WORLD/registry";
const CONFIRM: &str = "[ -e $WORLD/registry ]";

/// Its scripts leave the marks `publish-NAME` and `confirm-NAME`.
fn channel(world: &World, name: &str, publish: &str, confirm: &str) -> String {
    let publish = world.script(&format!("publish-{name}"), publish);
    let confirm = world.script(&format!("confirm-{name}"), confirm);
    format!("[channels.{name}]\npublish = '{publish}'\nconfirm = '{confirm}'\n")
}

fn project(world: &World, channels: &str) -> Shell {
    let alice = world.project(&format!("{POLICY}{channels}"));
    alice.git("config progression.publishWait 1ns");
    alice
}

fn tagging(world: &World, tag: &str) -> (Shell, Shell) {
    let alice = world.project(&format!("share = true\n{POLICY}[channels.tag]\ntag = '{tag}'\n"));
    let origin = world.remote_for(&alice);
    (alice, origin)
}

#[test]
fn a_contract_publishes_only_to_the_channels_that_it_names() {
    let world = World::new();
    let alice = project(&world, &channel(&world, "a", PUBLISH, CONFIRM));
    alice.refused("admit other -m Other --publish b", "bad-contract");
    submit_fix(&alice, "");
    alice.ok("run fix");
    assert_eq!((world.count("publish-a"), world.count("confirm-a")), (0, 0));
}

#[test]
fn what_was_there_before_is_never_our_publication() {
    let world = World::new();
    let alice = project(&world, &channel(&world, "a", PUBLISH, "true"));
    submit_fix(&alice, "--publish a");
    alice.run("run fix").exits(3);
    alice.by("bob").ok(&alice.task("fix").raised("already-published").decide("approve"));
    alice.ok("run fix");

    let task = alice.task("fix").has("/channels/0/state", "skipped");
    assert!(task["caveats"].as_array().unwrap().contains(&"not-our-publication".into()));
    assert_eq!(world.count("publish-a"), 0);
}

#[test]
fn neither_exit_0_nor_another_channel_confirms_and_only_an_operator_repeats() {
    let world = World::new();
    let silent = channel(&world, "b", "true", "[ $(count publish-b) = 2 ]");
    let alice = project(&world, &(channel(&world, "a", PUBLISH, CONFIRM) + &silent));
    submit_fix(&alice, "--publish a --publish b");
    alice.run("run fix").exits(3);
    alice.ok(&alice.task("fix").raised("not-published").has("/channels/0/state", "confirmed").resume());
    alice.run("run fix").exits(3);
    assert_eq!(world.count("publish-b"), 1);

    alice.by("bob").ok(&alice.task("fix").raised("not-published").decide("republish"));
    alice.ok("run fix");
    assert_eq!((world.count("publish-a"), world.count("publish-b")), (1, 2));
}

#[test]
fn the_channel_outranks_a_failed_publish_and_may_show_it_late() {
    let world = World::new();
    let alice = project(&world, &channel(&world, "a", "exit 7", "[ $(count confirm-a) = 3 ]"));
    alice.git("config progression.publishWait 1h");
    submit_fix(&alice, "--publish a");
    alice.ok("run fix");
    assert_eq!((world.count("publish-a"), world.count("confirm-a")), (1, 3));
}

#[test]
fn a_channel_that_cannot_tell_is_not_published_to() {
    let world = World::new();
    let alice = project(&world, &channel(&world, "a", PUBLISH, "exit 2"));
    submit_fix(&alice, "--publish a");
    alice.run("run fix").exits(3);
    alice.task("fix").raised("channel-unknown").has("/accepted", false);
    assert_eq!(world.count("publish-a"), 0);
}

#[test]
fn the_landed_commit_is_published_once_wherever_the_kill_falls() {
    kill_sweep(|world| {
        let alice = project(world, &channel(world, "a", PUBLISH, CONFIRM));
        let (_, head) = submit_fix(&spared(&alice), "--publish a");
        alice.run_again_if_killed("run fix").exits(0);
        alice.task("fix").is("done").has("/channels/0/state", "confirmed");
        assert_eq!(world.shell().read("registry"), format!("{head} done\n"));
    });
}

#[test]
fn a_tag_is_pushed_once_and_peels_to_the_landed_commit() {
    let world = World::new();
    let (alice, origin) = tagging(&world, "echo v-$(cat src/fix.txt)");
    let (_, head) = submit_fix(&alice, "--publish tag");
    alice.ok("run fix");
    assert_eq!((origin.rev("v-done^{}"), origin.git("cat-file -t v-done")), (head.clone(), "tag".to_owned()));

    // The next task does not raise the version.
    let work = alice.admit("next", "--publish tag");
    work.commit("src/next.txt", "next\n");
    work.run("submit --run").exits(3);
    assert!(alice.task("next").raised("already-published").text("/next").contains("decide next approve"));
    assert_eq!(origin.rev("v-done^{}"), head);
}

#[test]
fn a_tag_that_the_remote_moves_is_not_confirmed() {
    let world = World::new();
    let (alice, origin) = tagging(&world, "echo v1");
    alice.git("config progression.publishWait 1ns");
    origin.executable("hooks/post-receive", "! grep -q refs/tags/v1 || git update-ref refs/tags/v1 main^");
    submit_fix(&alice, "--publish tag");
    alice.run("run fix").exits(3);
    alice.task("fix").raised("not-published");
}

#[test]
fn a_bad_tag_name_pushes_nothing() {
    let world = World::new();
    let (alice, origin) = tagging(&world, "echo v1 v2");
    submit_fix(&alice, "--publish tag");
    alice.run("run fix").exits(3).says("no valid tag name");
    assert_eq!(origin.git("tag"), "");
}
