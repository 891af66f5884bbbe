//! What users have stored opens, whole, in every later release.
//!
//! The bundle holds a signed history that the first release wrote: landings, corrections, a
//! conflict, exceptions and their answers, a waiver, a publication, an adoption, holds and an
//! archive. It is never written again. If this fails, the change needs a new schema.

use crate::support::{World, quoted};

#[test]
fn schema_1_replays() {
    let world = World::new();
    let repo = world.init("repo", "");
    let bundle = quoted(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/schema-1.bundle"));
    repo.git(&format!("fetch -q --update-head-ok {bundle} refs/*:refs/*"));
    repo.ok("audit")
        .says("13 tasks and 135 transitions: 0 broken, 0 unsigned")
        .says("4 verified, 1 waived, 1 explained");
    repo.task("plain").is("done").has("/corrections", 2);
    repo.task("disputed").raised("uncertain-verdict");
}
