//! From the pull request to the release, on a Gitea that has our hook.

use git_progression::forge::Merge;

use super::*;
use crate::forge::gitea::Gitea;

#[test]
fn gitea_merges_past_our_hook_only_what_a_task_is_about_to_land() {
    let (world, gitea) = (World::new(), Gitea::start());
    let channel = releases::channel(&world, "mkdir build; count build >build/app.bin");
    let policy = with_review(&format!("[pull-request]\nstatuses = ['ci']\n{channel}"));
    // The only secret is the one that git's credential helper has.
    let alice = project(&world, &policy, &gitea.git_url(AUTHOR), Vec::new());
    world.shell().write("home/alice/.git-credentials", &gitea.git_url(AUTHOR).replace("/owner/project.git", "\n"));
    alice.git("config credential.helper store");
    alice.git(&format!("remote set-url origin {}.git", gitea.web_url()));
    alice.git("config progression.forge gitea");
    gitea.install_hook();

    let (work, head) = submit_fix(&alice, "--publish forge");
    waits(&alice);
    gitea.review(REVIEWER, 1, oid(&head), Review::RequestChanges, "Not so.", &[("src/fix.txt", "Spell it out.")]);
    waits(&alice).is("implement");
    let head = work.commit("src/fix.txt", "done in full\n");
    work.ok("submit");
    waits(&alice).is("verify");

    let base = alice.rev("main");
    let refusal = crate::forge::eventually("Gitea to try the merge", || {
        match gitea.forge(OWNER).merge(1, oid(&head), Default::default()).unwrap() {
            Merge::NotYet(_) | Merge::HeadMoved => None,
            answer => Some(answer),
        }
    });
    assert!(matches!(&refusal, Merge::Refused(why) if why.contains("moves only when a task lands")), "{refusal:?}");
    assert_eq!(remote_tip(&alice, "main"), base);

    approve(&gitea, &head);
    gitea.set_status(oid(&head), "ci", "success");
    alice.run("run fix").exits(3);
    alice.ok(&format!("ack fix --digest {}", alice.task("fix").text("/pull_request/feedback")));
    alice.ok("run fix");

    alice.task("fix").is("done").has("/caveats", [""; 0].as_slice()).has("/landed", remote_tip(&alice, "main"));
    assert_eq!(alice.git("log -1 --format=%P main"), format!("{base} {head}"));
    releases::assert_released(&world, &gitea, &alice);
    alice.ok("audit");
}
