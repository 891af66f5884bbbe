//! Every command, plain and with `--json`, in repositories of different shapes and sizes.

use crate::lab::{Lab, Repo, median};
use crate::targets::{our_cycle, queue};

const POLICY: &str = "protect = ['guarded']\n[checks]\ngate = 'true'\n";
const BOB: &str = "git -c user.email=bob@example.com progression";

/// A command, and what must come before it. `ID` is a new task in each round.
const STEPS: &[(&str, &str, &str)] = &[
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
    ("abandon", "", "git progression abandon ID-q"),
    ("list", "", "git progression list"),
    ("doctor", "", "git progression doctor"),
];

/// One column: for each command, the median ms plain and with `--json`, then MB, processes and syncs.
fn column(repo: &Repo, tag: &str, rounds: usize) -> Vec<String> {
    let round = |name: String, flag: &str, measure: &dyn Fn(&str) -> String| -> Vec<String> {
        let step = |(_, before, command): &(&str, &str, &str)| {
            let fill = |script: &str| script.replace("BOB", BOB).replace("ID", &name);
            if !before.is_empty() {
                repo.sh(&fill(before));
            }
            let mut command = (*command).to_owned();
            if command.contains("DIGEST") {
                let task: serde_json::Value =
                    serde_json::from_str(&repo.sh(&fill("git progression status ID-q --json"))).expect("a task");
                command = command.replace("DIGEST", task["exception"]["digest"].as_str().expect("a digest"));
            }
            measure(&format!("{}{flag}", fill(&command)))
        };
        STEPS.iter().map(step).collect()
    };
    let timed = |flag: &str| -> Vec<f64> {
        let rounds: Vec<_> = (0..rounds)
            .map(|n| round(format!("{tag}-{}-{n}", flag.len()), flag, &|script| repo.millis(script).to_string()))
            .collect();
        (0..STEPS.len())
            .map(|step| median(rounds.iter().map(|times| times[step].parse().expect("a time")).collect()))
            .collect()
    };
    let (plain, json) = (timed(""), timed(" --json"));
    let memory = round(format!("{tag}-m"), "", &|script| format!("{:.0}", repo.megabytes(script)));
    let counts = round(format!("{tag}-c"), "", &|script| {
        let counts = repo.counts(script);
        let trips = Some(counts.pushes + counts.fetches).filter(|trips| *trips > 0).map(|trips| format!(" {trips}t"));
        format!("{}p {}s{}", counts.processes, counts.syncs, trips.unwrap_or_default())
    });
    (0..STEPS.len())
        .map(|step| format!("{:.0}/{:.0} ms, {} MB, {}", plain[step], json[step], memory[step], counts[step]))
        .collect()
}

fn table(columns: &[(String, Vec<String>)]) {
    let titles: Vec<_> = columns.iter().map(|(title, _)| title.as_str()).collect();
    println!("\n| Command | {} |\n|---|{}", titles.join(" | "), "---|".repeat(columns.len()));
    for (step, (name, ..)) in STEPS.iter().enumerate() {
        let cells: Vec<_> = columns.iter().map(|(_, column)| column[step].as_str()).collect();
        println!("| `{name}` | {} |", cells.join(" | "));
    }
}

fn once(repo: &Repo, what: &str, commands: &[&str]) {
    let time = |command: &&str| {
        let script = format!("git progression {command}");
        format!("`{command}` {:.0} ms, {:.0} MB", repo.millis(&script), repo.megabytes(&script))
    };
    println!("- {what}: {}", commands.iter().map(time).collect::<Vec<_>>().join("; "));
}

pub fn shapes() {
    let lab = Lab::new();
    let shared = lab.repo("shared", 20, "", &format!("share = true\n{POLICY}"));
    shared.add_remote();
    let repos = [
        ("Reftable, SHA-256", lab.repo("reftable", 20, "--ref-format=reftable --object-format=sha256", POLICY), 5),
        ("20,000 files", lab.repo("large", 20_000, "", POLICY), 3),
        ("Shared", shared.clone(), 5),
    ];
    table(&repos.map(|(title, repo, rounds)| (title.to_owned(), column(&repo, "t", rounds))));
    println!();
    once(&shared, "Shared", &["sync", "gc"]);

    let long = lab.repo("long", 20, "", POLICY);
    long.sh("git progression admit long -m Long; for i in $(seq 500); do git progression hold long; git progression hold long --lift; done");
    once(&long, "A task of 1,000 transitions", &["status long", "log long", "hold long", "audit --since HEAD"]);

    let wide = lab.repo("wide", 20, "", crate::lab::UNREVIEWED);
    wide.write(
        "../wide.toml",
        &(0..1000).map(|n| format!("[[criteria]]\ntext = 'Criterion {n}'\nchecks = ['gate']\n")).collect::<String>(),
    );
    wide.sh("git progression admit wide -m Wide --from ../wide.toml; cd $PWD.progression/wide; mkdir new; cd new; seq 5000 | xargs touch; git add .; git commit -qm Wide");
    once(&wide, "1,000 criteria and 5,000 new files", &["submit wide", "status wide", "diff wide", "run wide"]);

    let finished = lab.repo("finished", 20, "", crate::lab::UNREVIEWED);
    finished.add_remote();
    let own = ["git status", "git fetch", "git push -q origin HEAD:refs/heads/b$N"];
    let times = || {
        crate::lab::medians(21, own.map(|script| (&finished, script))).map(|millis| format!("{millis:.1}")).join(", ")
    };
    finished.sh(&our_cycle());
    let before = times();
    finished.repeat(5000, "git progression admit a$N -m Gone --queue; git progression abandon a$N");
    finished.settle();
    println!(
        "- `git status`, `git fetch` and `git push`: {before} ms with one finished task, {} ms with 5,000",
        times()
    );
}

/// Imports copies of one admission, since making this many one by one takes ten minutes.
fn copy_queued(repo: &Repo, count: usize) {
    repo.sh("git progression admit original -m Queued --queue");
    let files = ["contract.json", "record.json"]
        .map(|name| (name, repo.sh(&format!("git show refs/progression/tasks/original:{name}"))));
    let copy = |n: usize| {
        let file = |(name, text): &(&str, String)| {
            let text = text.replace("original", &format!("copy{n}"));
            format!("M 100644 inline {name}\ndata {}\n{text}\n", text.len())
        };
        let files: String = files.iter().map(file).collect();
        format!("commit refs/progression/tasks/copy{n}\ncommitter Bench <bench@example.com> 1 +0000\ndata 0\n{files}")
    };
    repo.write("../copies", &(1..count).map(copy).collect::<String>());
    repo.sh("git fast-import --quiet <../copies");
    repo.settle();
}

pub fn scale() {
    let lab = Lab::new();
    let repo = lab.repo("ours", 20, "", POLICY);
    let (mut have, mut columns) = (0, Vec::new());

    for count in [10, 1000, 10_000, 100_000] {
        if count <= 10_000 {
            queue(&repo, count - have)
        } else {
            copy_queued(&repo, count - have)
        }
        have = count;
        columns.push((format!("{count} tasks"), column(&repo, &format!("t{count}"), 5)));
    }
    table(&columns);
    println!();
    once(&repo, &format!("{have} tasks"), &["list --all", "audit --since HEAD", "board ../board.html", "gc"]);
}
