//! The speed targets, each a ratio to a yardstick that is measured in the same run.

use std::fmt::Display;
use std::ops::Range;

use crate::lab::{Lab, Repo, UNREVIEWED, median, medians};

pub const EDIT: &str = "echo $N >src/new-$N.txt; git add .; git commit -qm Change";
const QUEUE: &str = "git progression admit q$N -m Queued --queue";

fn our_cycle() -> String {
    format!("cd \"$(git progression admit t$N -m Change)\"; {EDIT}; git progression submit --run")
}

fn peer_cycle() -> String {
    format!(
        "top=$PWD; id=$(bl create Change --as a); cd \"$(bl claim $id --as a)\"; {EDIT} --no-verify; cd $top; bl close $id --as a"
    )
}

fn row(work: &str, ours: f64, (name, yardstick): (&str, f64), target: f64, counts: impl Display) {
    let ratio = ours / yardstick;
    let verdict = if ratio <= target { "" } else { ", missed" };
    println!("| {work} | {ours:.1} ms | {name}: {yardstick:.1} ms | {ratio:.2} | {target}{verdict} | {counts} |");
}

fn compare_cycles(work: &str, rounds: usize, ours: &Repo, peer: &Repo, target: f64) {
    let [our_time, peer_time] = medians(rounds, [(ours, &our_cycle()), (peer, &peer_cycle())]);
    row(work, our_time, ("balls", peer_time), target, ours.counts(&our_cycle()));
}

pub fn life_cycle() {
    let lab = Lab::new();
    compare_cycles("Life cycle", 41, &lab.repo("ours", 20, "", UNREVIEWED), &lab.peer("peer", 20, false), 0.5);
}

pub fn shared_life_cycle() {
    let lab = Lab::new();
    let ours = lab.repo("ours", 20, "", &format!("share = true\n{UNREVIEWED}"));
    ours.add_remote();
    compare_cycles("Life cycle, with a local bare remote", 21, &ours, &lab.peer("peer", 20, true), 1.0);
}

pub fn many_files() {
    let lab = Lab::new();
    compare_cycles(
        "Life cycle, 20,000 files",
        7,
        &lab.repo("ours", 20_000, "", UNREVIEWED),
        &lab.peer("peer", 20_000, false),
        1.0,
    );
}

pub fn queue(repo: &Repo, count: usize) {
    repo.repeat(count, QUEUE);
    repo.settle();
}

/// Imports copies of a queued task, for numbers that would take too long to admit one by one.
pub fn copy_task(repo: &Repo, id: &str, numbers: Range<usize>) {
    let files = ["contract.json", "record.json"]
        .map(|name| (name, repo.sh(&format!("git show refs/progression/tasks/{id}:{name}"))));
    let copy = |n: usize| {
        let file = |(name, text): &(&str, String)| {
            let text = text.replace(&format!("\"{id}\""), &format!("\"copy{n}\""));
            format!("M 100644 inline {name}\ndata {}\n{text}\n", text.len())
        };
        let files: String = files.iter().map(file).collect();
        format!("commit refs/progression/tasks/copy{n}\ncommitter Bench <bench@example.com> 1 +0000\ndata 0\n{files}")
    };
    repo.write("../copies", &numbers.map(copy).collect::<String>());
    repo.sh("git fast-import --quiet <../copies; git repack -adfq; git pack-refs --all");
}

pub fn many_tasks() {
    let lab = Lab::new();
    let [few, many] = [("few", 10), ("many", 10_000)].map(|(name, count)| {
        let repo = lab.repo(name, 20, "", UNREVIEWED);
        repo.sh("git progression admit one -m One");
        queue(&repo, count - 1);
        repo
    });
    let (small_peer, large_peer) = (lab.peer("small", 20, false), lab.peer("large", 20, false));
    let template = large_peer.json("bl show $(bl create One --as a) --json");
    let with_id = |n: usize| {
        let mut task = template.clone();
        task["id"] = format!("bl-x{n}").into();
        task
    };
    large_peer.write("../import.json", &serde_json::Value::from_iter((1..10_000).map(with_id)).to_string());
    large_peer.sh("bl import --as a <../import.json; sync");

    let [ours, peer] = medians(21, [(&many, "git progression list"), (&large_peer, "bl list")]);
    row(
        "`list`, 10,000 open tasks",
        ours,
        ("balls", peer),
        0.25,
        format!("{:.0} MB", many.megabytes("git progression list")),
    );
    let status = "git-progression status one";
    many.sh("mkdir ~/bin; ln -s /bin/true ~/bin/git-idle");
    let [ours, via_git, at_ten, git, idle] = medians(
        201,
        [
            (&many, status),
            (&many, "git progression status one"),
            (&few, status),
            (&many, "git rev-parse HEAD"),
            (&many, "git idle"),
        ],
    );
    row("`status`, 10,000 tasks", ours, ("`git rev-parse HEAD`", git), 2.0, many.counts(status));
    row(
        "The same, started by `git`",
        via_git,
        ("`git rev-parse HEAD`", git),
        2.0,
        format!("`true`, started in that way: {idle:.1} ms"),
    );
    row("`status`, 10,000 tasks", ours, ("at 10", at_ten), 1.2, "");
    let [at_ten, ours, peer] = medians(41, [(&few, QUEUE), (&many, QUEUE), (&small_peer, "bl create Queued --as a")]);
    row("`admit --queue`", at_ten, ("balls", peer), 0.25, few.counts(QUEUE));
    row("`admit --queue`, 10,000 tasks", ours, ("at 10", at_ten), 1.2, "");
    let [ours, at_ten] = medians(31, [(&many, &our_cycle()), (&few, &our_cycle())]);
    row("Life cycle, 10,000 tasks", ours, ("at 10", at_ten), 1.2, format!("{:.0} MB", many.megabytes(&our_cycle())));
}

pub fn many_worktrees() {
    let lab = Lab::new();
    let [few, many] = ["few", "many"].map(|name| lab.repo(name, 20, "", UNREVIEWED));
    let admit = "git progression admit w$N -m Open";
    many.repeat(200, admit);
    many.settle();
    for (work, script) in [("Life cycle", our_cycle().as_str()), ("`admit`", admit)] {
        let [ours, alone] = medians(21, [(&many, script), (&few, script)]);
        row(&format!("{work}, 200 other worktrees"), ours, ("with none", alone), 1.2, "");
    }
}

/// The user's own git, beside a twin that has as many commits and no tasks, just before upkeep is due.
pub fn many_finished() {
    for (kind, share, count) in [("5,000 finished tasks", false, 5000), ("500 that were shared", true, 500)] {
        let lab = Lab::new();
        let ours = lab.repo("ours", 20, "", &format!("share = {share}\n{UNREVIEWED}"));
        let server = ours.add_remote();
        ours.repeat(count - 7, "git progression admit a$N -m Gone --queue; git progression abandon a$N");
        server.sh("git gc -q");
        ours.settle();
        let twin = lab.repo("twin", 20, "", UNREVIEWED);
        twin.add_remote().sh("git gc -q");
        for _ in 0..7 {
            ours.sh(&format!("({}); git push -q origin main", our_cycle()));
            twin.sh(&format!("{EDIT}; git push -q origin main"));
        }
        for script in ["git status", "git fetch", "git push -q origin HEAD:refs/heads/b$N"] {
            let [with, without] = medians(41, [(&ours, script), (&twin, script)]);
            let name = script.split(" -q").next().expect("a command");
            row(&format!("`{name}`, {kind}"), with, ("with none", without), 1.2, "");
        }
    }
}

pub fn burst() {
    let at_once = "for i in $(seq 32); do git progression admit t$i -m Burst & all=\"$all $!\"; done; for one in $all; do wait $one; done";
    let serial = "for i in $(seq 32); do git worktree add -q -b t$i ../git-$N-$i; done";
    let lab = Lab::new();
    let round = |n: usize| {
        [at_once, serial].map(|script| lab.repo(&format!("r{n}-{}", script.len()), 20, "", UNREVIEWED).millis(script))
    };
    let (ours, git): (Vec<_>, Vec<_>) = (0..9).map(round).map(|[ours, git]| (ours, git)).unzip();
    let counts = lab.repo("counted", 20, "", UNREVIEWED).counts(at_once);
    row("32 tasks admitted at once", median(ours), ("32 serial `git worktree add`", median(git)), 1.5, counts);
}

pub fn train() {
    for (work, bad, bound) in [
        ("Land 32 ready tasks, 2 s gate, `-j 32`", 0, 8000.0),
        ("The same, with a bad task in the middle", 16, 14000.0),
    ] {
        let lab = Lab::new();
        let gates = lab.at("gates").dir.display().to_string();
        // The bad task passes alone, and fails on top of the first.
        let gate =
            format!("if [ -e {gates} ]; then echo >>{gates}; sleep 2; fi; ! [ -e src/1.txt -a -e src/{bad}.txt ]");
        let repo = lab.repo("ours", 20, "", &format!("review = 'none'\n[checks]\ngate = '{gate}'\n"));
        let ids: Vec<_> = (1..=32).map(|n| format!("t{n:02}")).collect();
        for (id, n) in ids.iter().zip(1..) {
            repo.sh(&format!("cd \"$(git progression admit {id} -m Change)\"; echo >src/{n}.txt; git add .; git commit -qm Change; git progression submit"));
        }
        repo.sh(&format!("touch {gates}"));
        let millis =
            repo.millis(&format!("git progression run --all -j 32 || [ $? = {} ]", if bad > 0 { 3 } else { 0 }));
        let landed = repo.sh("git rev-list --first-parent --count main").parse::<usize>().expect("a count") - 1;
        let open = repo.json("git progression list --all --json");
        let corrected = open["tasks"].as_array().expect("tasks").iter().filter(|task| task["corrections"] != 0).count();
        assert_eq!((landed, corrected), if bad > 0 { (31, 1) } else { (32, 0) });
        row(work, millis, ("bound", bound), 1.0, format!("{} gate runs", repo.sh(&format!("wc -l <{gates}"))));
    }
}

/// A repository with one signer who has every role.
fn signed(lab: &Lab, name: &str, policy: &str) -> Repo {
    let key = lab.at("").sh(&format!("ssh-keygen -q -t ed25519 -N '' -C '' -f {name}.key; cat {name}.key.pub"));
    let signer = format!("[signers.bench]\nkeys = ['{key}']\nroles = ['implement', 'verify', 'execute', 'operate']\n");
    let repo = lab.repo(name, 20, "", &format!("{policy}{signer}"));
    repo.sh("git config user.signingkey $PWD.key");
    repo
}

pub fn hook() {
    let lab = Lab::new();
    let author = signed(&lab, "author", &format!("share = true\n{UNREVIEWED}"));
    let (server, name) = (author.add_remote(), "refs/progression/tasks/one");
    server.sh("git progression hook install");
    queue(&author, 8);
    author.sh("git progression admit original -m Queued --queue; git progression admit one -m One --queue; git progression hold one");
    server.sh(&format!("echo $(git rev-parse {name}^ {name}) {name} >../pushed"));

    let push = |mode: &str| {
        server.sh(&format!("chmod {mode} hooks/pre-receive; git update-ref {name} {name}^"));
        author.millis(&format!("git push -q origin {name}"))
    };
    let (without, with): (Vec<_>, Vec<_>) = (0..61).map(|_| (push("-x"), push("+x"))).unzip();
    let added = with.iter().zip(&without).map(|(with, without)| with - without).collect();
    row("What the hook adds to a push, 10 tasks", median(added), ("the bare push", median(without)), 0.5, "");

    // In a push that takes much longer than the hook, the difference drowns. So the hook is timed alone.
    let (mut have, judge) = (10, "GIT_DIR=. hooks/pre-receive <../pushed");
    server.sh(&format!("cp -r . ../few.git; git -C ../few.git update-ref {name} {name}^"));
    for (title, count) in [("1,000", 1000), ("10,000", 10_000), ("100,000", 100_000)] {
        copy_task(&server, "original", have..count);
        have = count;
        let bare_push = median((0..5).map(|_| push("-x")).collect());
        server.sh(&format!("chmod +x hooks/pre-receive; git update-ref {name} {name}^"));
        let [ours, at_ten] = medians(61, [(&server, judge), (&lab.at("few.git"), judge)]);
        let counts = format!("{:.0} MB; the bare push takes {bare_push:.0} ms", server.megabytes(judge));
        row(&format!("The hook alone, {title} tasks"), ours, ("at 10", at_ten), 1.2, counts);
        author.sh(&format!("git push -q origin {name}"));
    }
}

pub fn audit() {
    let lab = Lab::new();
    let workers = "[workers]\nimplement = 'echo done >src/$PROGRESSION_TASK.txt'\n";
    let repo = signed(&lab, "ours", &format!("{UNREVIEWED}{workers}"));
    (0..400).for_each(|_| _ = repo.sh("git progression admit t$N -m Change --run"));
    repo.settle();
    let report = repo.json("git progression audit --json");
    let transitions = report["transitions"].as_f64().expect("a count");
    let [millis] = medians(21, [(&repo, "git progression audit")]);
    let counts =
        format!("{:.0} a second, {:.0} MB", transitions / millis * 1e3, repo.megabytes("git progression audit"));
    row(
        &format!("`audit`, {transitions} signed transitions"),
        millis,
        ("10,000 a second", transitions / 10.0),
        1.0,
        counts,
    );
}
