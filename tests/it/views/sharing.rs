//! Looking from a clone, and `sync`.

use serde_json::json;

use super::submitted;
use crate::support::{Shell, Task, World};

/// The remote, the clone that has submitted `fix`, and a plain clone that was made afterwards.
fn team(world: &World) -> (Shell, Shell, Shell) {
    let alice = world.project("share = true\n[checks]\ntest = 'true'");
    let origin = world.remote_for(&alice);
    submitted(&alice, "fix", "");
    let reader = world.clone_of(&origin, "reader", "").by("nobody");
    (origin, alice, reader)
}

#[test]
fn a_clone_fetches_the_first_time_and_for_an_id_that_it_lacks() {
    let world = World::new();
    let (_, alice, reader) = team(&world);
    reader.ok("diff fix").says("+changed");
    alice.ok("hold fix -m Later");
    alice.ok("admit new -m New --queue");
    reader.ok("list").says("fix").never_says("new").never_says("held").says("last sync");
    reader.task("new").is("queued");
    Task(reader.ok("sync --json").json()).has("/updated", json!(["fix"]));
    reader.ok("list").says("held");
}

#[test]
fn looking_works_while_the_remote_is_down() {
    let world = World::new();
    let (origin, _, reader) = team(&world);
    let unsynced = world.clone_of(&origin, "unsynced", "");
    reader.ok("list");
    world.shell().sh("mv origin.git gone.git").exits(0);
    reader.ok("status fix").says("last sync with origin");
    reader.refused("status absent", "unknown-task");
    reader.refused("sync", "remote");
    unsynced.ok("list").says("could not be reached").says("never");
}

#[test]
fn sync_refuses_a_vanished_task_until_it_is_restored() {
    let world = World::new();
    let (origin, alice, _) = team(&world);
    let head = origin.rev("refs/progression/tasks/fix");
    origin.git("update-ref -d refs/progression/tasks/fix");
    alice.refused("sync", "vanished").says("sync --restore");
    alice.ok("sync --restore");
    assert_eq!(origin.rev("refs/progression/tasks/fix"), head);
    alice.ok("sync");
}

#[test]
fn sync_says_when_nothing_is_shared() {
    World::new().project("").refused("sync", "not-shared");
}
