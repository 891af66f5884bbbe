//! External confirmations.

use super::*;
use crate::support::World;

#[test]
fn a_landed_task_is_accepted_and_cleaned_up_only_after_each_confirmation() {
    let world = World::new();
    let alice = world.project(POLICY);
    let bob = alice.by("bob");
    let (work, head) = submit_fix(&alice, "--confirm deploy --confirm smoke");
    bob.refused("confirm fix deploy -m Early", "wrong-phase");
    alice.run("run fix").exits(3);
    alice.task("fix").is("accept").has("/landed", head).has("/accepted", false);

    bob.refused("confirm fix other -m Seen", "unknown-name");
    bob.run("confirm fix deploy -m ' '").says("needs its evidence");
    bob.ok("confirm fix deploy -m 'Build 7 is live'");
    alice.run("run fix").exits(3);
    assert!(work.has("src/fix.txt"));

    bob.ok("confirm fix smoke -m Passed");
    alice.ok("run fix");
    let task = alice.task("fix").is("done").has("/accepted", true);
    task.has("/confirmations/0/given/text", "Build 7 is live");
    assert!(!work.has("src/fix.txt"));
}

#[test]
fn a_hold_or_an_objection_after_the_landing_withholds_acceptance() {
    let world = World::new();
    let alice = world.project(POLICY);
    let bob = alice.by("bob");
    submit_fix(&alice, "--confirm deploy");
    alice.run("run fix").exits(3);
    bob.ok("confirm fix deploy -m Live");

    bob.ok("hold fix -m Wait");
    alice.run("run fix").exits(3);
    bob.ok("hold fix --lift");
    bob.ok("review fix --block 'It loses data'");
    alice.run("run fix").exits(3);
    alice.task("fix").is("accept").has("/accepted", false);

    bob.ok("review fix --approve --run");
}
