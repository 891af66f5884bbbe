//! Every command, plain and with `--json`, in repositories of different shapes and sizes.

use crate::forge::github::{GitHub, WEB_URL};
use crate::forge::{AUTHOR, Host, REVIEWER};
use crate::lab::{Counts, Lab, Repo, UNREVIEWED, fresh, median};
use crate::targets::{EDIT, copy_task, queue};

const POLICY: &str = "protect = ['guarded']\n[checks]\ngate = 'true'\n";
const BOB: &str = "git -c user.email=bob@example.com progression";

/// A command's name, what must come before it, and the command. `ID` is a new task in each round.
type Step = (&'static str, &'static str, &'static str);

const ON_ONE_TASK: &[Step] = &[
    ("admit", "", "git progression admit ID -m Change --confirm seen"),
    ("brief", "", "git progression brief ID"),
    ("revise", "", "git progression revise ID --accept More"),
    ("check", "", "git progression check ID"),
    (
        "submit",
        "cd $PWD.progression/ID; echo ID >src/ID; git add .; git commit -qm Change",
        "git progression submit ID",
    ),
    ("status", "", "git progression status ID"),
    ("hook agent-stop", "", "git progression -C ../NAME.progression/ID hook agent-stop"),
    ("log", "", "git progression log ID"),
    ("diff", "", "git progression diff ID"),
    ("export", "", "git progression export ID --format agent-task"),
    ("hold", "", "BOB hold ID"),
    ("waive", "BOB hold ID --lift", "BOB waive ID --check gate -m Why"),
    ("review", "", "BOB review ID --approve"),
    ("reconcile", "", "git progression reconcile ID"),
    ("confirm", "git progression run ID || [ $? = 3 ]", "BOB confirm ID seen -m Seen"),
    ("run", "", "git progression run ID"),
    ("admit --queue", "", "git progression admit ID-q -m Queued --queue"),
    ("claim", "", "git progression claim ID-q"),
    ("handoff", "", "git progression handoff ID-q"),
    ("decide", "git progression revise ID-q -m Other", "BOB decide ID-q approve --digest DIGEST -m Why"),
    (
        "resume",
        "git -c progression.implementer=false progression run ID-q --dispatch || [ $? = 3 ]",
        "BOB resume ID-q --digest DIGEST",
    ),
    ("abandon", "", "git progression abandon ID-q"),
];

const ON_ALL_TASKS: &[Step] = &[
    ("list", "", "git progression list"),
    ("list, with no cache", "rm -f .git/progression/list-*-open.cache", "git progression list"),
    ("list --all", "", "git progression list --all"),
    ("doctor", "", "git progression doctor"),
    ("board", "", "git progression board ../board.html"),
    ("audit", "", "git progression audit --since HEAD"),
    ("gc", "", "git progression gc"),
];

/// For each step: the median ms, plain and with `--json`, then peak MB, processes, syncs and round trips.
fn column(repo: &Repo, steps: &[Step], rounds: usize) -> Vec<String> {
    let timed = |flag: &str| -> Vec<f64> {
        let rounds: Vec<_> = (0..rounds).map(|_| round(repo, steps, flag, |script| repo.millis(script))).collect();
        (0..steps.len()).map(|step| median(rounds.iter().map(|times| times[step]).collect())).collect()
    };
    let (plain, json) = (timed(""), timed(" --json"));
    let memory = round(repo, steps, "", |script| repo.megabytes(script));
    let counts = round(repo, steps, "", |script| repo.counts(script));
    let cell = |(plain, json, memory, counts): (f64, f64, f64, Counts)| {
        let trips = Some(counts.pushes + counts.fetches).filter(|trips| *trips > 0).map(|trips| format!(" {trips}t"));
        format!(
            "{plain:.0}/{json:.0} {memory:.0}M {}p {}s{}",
            counts.processes,
            counts.syncs,
            trips.unwrap_or_default()
        )
    };
    itertools::izip!(plain, json, memory, counts).map(cell).collect()
}

fn round<T>(repo: &Repo, steps: &[Step], flag: &str, measure: impl Fn(&str) -> T) -> Vec<T> {
    let (id, name) = (format!("t{}", fresh()), repo.dir.file_name().expect("a folder").to_string_lossy());
    let fill = |script: &str| script.replace("BOB", BOB).replace("ID", &id).replace("NAME", &name);
    let step = |(_, before, command): &Step| {
        if !before.is_empty() {
            repo.sh(&fill(before));
        }
        let mut command = (*command).to_owned();
        if command.contains("DIGEST") {
            let task = repo.json(&fill("git progression status ID-q --json"));
            command = command.replace("DIGEST", task["exception"]["digest"].as_str().expect("a digest"));
        }
        measure(&format!("{}{flag}", fill(&command)))
    };
    steps.iter().map(step).collect()
}

fn table(steps: &[Step], columns: &[(String, Vec<String>)]) {
    let titles: Vec<_> = columns.iter().map(|(title, _)| title.as_str()).collect();
    println!("\n| Command | {} |\n|---|{}", titles.join(" | "), "---|".repeat(columns.len()));
    for (step, (name, ..)) in steps.iter().enumerate() {
        let cells: Vec<_> = columns.iter().map(|(_, column)| column[step].as_str()).collect();
        let (command, remark) = name.split_at(name.find(',').unwrap_or(name.len()));
        println!("| `{command}`{remark} | {} |", cells.join(" | "));
    }
}

/// Commands that are timed once, because they change what the next run would do.
fn once(repo: &Repo, what: &str, commands: &[&str]) {
    let time = |command: &&str| {
        let (millis, megabytes) = repo.millis_and_megabytes(&format!("git progression {command}"));
        format!("`{}` {millis:.0} ms, {megabytes:.0} MB", command.split(" --digest").next().unwrap_or(command))
    };
    println!("- {what}: {}", commands.iter().map(time).collect::<Vec<_>>().join("; "));
}

pub fn shapes() {
    let lab = Lab::new();
    let [shared, crowded] = [("shared", 0), ("crowded", 1000)].map(|(name, tasks)| {
        let repo = lab.repo(name, 20, "", &format!("share = true\n{POLICY}"));
        let server = repo.add_remote();
        queue(&repo, tasks);
        server.sh("git gc -q");
        repo
    });
    let repos = [
        ("Reftable, SHA-256", lab.repo("reftable", 20, "--ref-format=reftable --object-format=sha256", POLICY), 5),
        ("20,000 files", lab.repo("large", 20_000, "", POLICY), 3),
        ("Shared", shared, 5),
        ("Shared, 1,000 open tasks", crowded.clone(), 3),
    ];
    table(ON_ONE_TASK, &repos.map(|(title, repo, rounds)| (title.to_owned(), column(&repo, ON_ONE_TASK, rounds))));
    println!();
    crowded.sh("git clone -q $PWD.git ../onlooker");
    once(&lab.at("onlooker"), "A new clone of those 1,000 tasks", &["list", "list", "sync"]);

    let bare = lab.repo("set-up", 20, "", "");
    bare.sh("git rm -q .progression.toml; git commit -qm Empty");
    once(&bare, "Set-up", &["init", "schema policy", "shell-init bash", "completions bash", "install-help", "-h"]);
    once(&crowded, "A hold on those 1,000 tasks", &["hold --all", "hold --all --lift"]);
    once(&lab.at("crowded.git"), "Their server", &["hook install --trust-emails", "hook uninstall"]);
}

pub fn extremes() {
    let lab = Lab::new();
    let long = lab.repo("long", 20, "", POLICY);
    long.sh("git progression admit long -m Long; for i in $(seq 500); do git progression hold long; git progression hold long --lift; done");
    once(&long, "A task of 1,000 transitions", &["status long", "log long", "hold long", "audit --since HEAD"]);

    let wide = lab.repo("wide", 20, "", UNREVIEWED);
    wide.write(
        "../wide.toml",
        &(0..1000).map(|n| format!("[[criteria]]\ntext = 'Criterion {n}'\nchecks = ['gate']\n")).collect::<String>(),
    );
    wide.sh("git progression admit wide -m Wide --from ../wide.toml; cd $PWD.progression/wide; mkdir new; cd new; seq 5000 | xargs touch; git add .; git commit -qm Wide");
    once(&wide, "1,000 criteria and 5,000 new files", &["submit wide", "status wide", "diff wide", "run wide"]);
}

/// Through `gh`, with the tests' stand-in for GitHub on this machine.
pub fn pull_requests() {
    let (lab, hub) = (Lab::new(), GitHub::start());
    let repo = lab.repo("ours", 20, "", &format!("share = true\nland = 'pull-request'\n{POLICY}"));
    repo.sh(&format!(
        "git remote add origin {}; git push -q origin main; git remote set-head origin main
        git config progression.forge github; git config progression.forgeUrl {WEB_URL}
        cd $(git progression admit pull -m Change); {EDIT}; git progression submit",
        hub.git_url(AUTHOR)
    ));
    let repo = repo.with_env(hub.env(AUTHOR));
    repo.sh("git progression run pull --once || [ $? = 3 ]");
    hub.comment(REVIEWER, 1, "A nit.");
    let task = repo.json("git progression reconcile pull --json");
    let ack = format!("ack pull --digest {}", task["pull_request"]["feedback"].as_str().expect("a digest"));
    once(&repo, "A pull request with feedback", &["reconcile pull", "brief pull --role release", &ack]);
}

pub fn scale() {
    let lab = Lab::new();
    let repo = lab.repo("ours", 20, "", POLICY);
    let (mut have, mut on_one, mut on_all) = (0, Vec::new(), Vec::new());
    for (title, count) in [("10 tasks", 10), ("1,000", 1000), ("10,000", 10_000), ("100,000", 100_000)] {
        if count <= 10_000 {
            queue(&repo, count - have)
        } else {
            repo.sh("git progression admit original -m Queued --queue");
            copy_task(&repo, "original", have..count);
            repo.settle();
        }
        have = count;
        on_one.push((title.to_owned(), column(&repo, ON_ONE_TASK, 5)));
        on_all.push((title.to_owned(), column(&repo, ON_ALL_TASKS, 3)));
    }
    table(ON_ONE_TASK, &on_one);
    table(ON_ALL_TASKS, &on_all);
}
