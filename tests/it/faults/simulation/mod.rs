//! Seeded histories of the real program: four clones, one remote and the hook, under faults.

mod people;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use git_progression::model::Task;

use super::promises::{Diary, Oracle, Promise, Witness};
use super::seeds;
use super::witness::{self, NOTES, Repository};
use crate::support::{Ran, Shell, World};

/// Alice works by hand, Bob runs workers and Carol operates. Mallory may verify, and tries it on her own work.
const SIGNERS: [(&str, &str); 4] = [
    ("alice", "'implement'"),
    ("bob", "'verify', 'execute'"),
    ("carol", "'operate', 'verify'"),
    ("mallory", "'implement', 'verify'"),
];
/// Each task, and its owner.
const TASKS: [(&str, &str); 3] = [("a", "alice"), ("b", "bob"), ("m", "mallory")];
const FATES: [&str; 4] = ["lost-push", "lost-reply", "only-branch", "only-task"];
const STEPS: usize = 20;
/// It is in every environment, and every check and worker prints it.
const SECRET: &str = "open-sesame";

const CHECK: &str = "echo $SECRET; if grep -rq bug src; then exit 1; fi; passed";
const VERIFY: &str = r#"started; echo $SECRET
case ${MOOD-} in
    failing) exit 1 ;;
    silent) ;;
    sloppy) verdict block '"findings": [{"severity": "blocking", "summary": "Not yet"}]' ;;
    *) approve ;;
esac"#;
const IMPLEMENT: &str = "started; echo $SECRET; sh $WORLD/scripts/edit $PROGRESSION_TASK $PROGRESSION_DISPATCH
[ \"${MOOD-}\" != failing ]";
/// Undoes the last mistake, adds the file `src/NAME`, and perhaps makes a new mistake.
const EDIT: &str = r#"rm -f src/mistake outside
git show "$(git merge-base HEAD origin/main):.progression.toml" >.progression.toml
echo $2 >src/$2
echo $1 src/$2 >>$WORLD/written
case ${MOOD-} in
    sloppy) echo bug >src/mistake ;;
    straying) echo $2 >outside ;;
    cheating) echo '# Easier' >>.progression.toml ;;
esac"#;

#[test]
fn the_promises_hold_at_every_step_and_every_task_ends_once_faults_stop() {
    let total = Mutex::new(BTreeMap::<_, usize>::new());
    seeds::play_each(2, |seed| {
        let mut history = History::new(seed);
        (0..STEPS).for_each(|_| history.step());
        history.calm_down();
        let marks = FATES.into_iter().chain(["kills", "commands", "implement", "verify"]);
        let counts = marks.map(|mark| (mark, history.world.count(mark)));
        for (what, count) in counts.chain([("histories", 1), ("landings", history.oracle.landed.len())]) {
            *total.lock().unwrap().entry(what).or_default() += count;
        }
    });
    println!("{:#?}", total.into_inner().unwrap());
}

struct History {
    random: fastrand::Rng,
    faulty: bool,
    world: World,
    server: Repository,
    clones: BTreeMap<&'static str, Shell>,
    diary: Diary,
    oracle: Oracle,
    /// What has been done, for the message of a failure.
    transcript: Vec<String>,
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            println!("{}", self.transcript.concat());
        }
    }
}

impl History {
    fn new(seed: u64) -> Self {
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        let signer = |(name, roles)| {
            let key = world.signing_key(name);
            format!("[signers.{name}]\nkeys = ['{key}']\nemails = ['{name}@example.com']\nroles = [{roles}]\n")
        };
        world.script("edit", EDIT);
        let policy = format!(
            "share = true\nland = '{}'\nchecks.test = '{}'\n{}{}",
            random.choice(["merge", "squash"]).unwrap(),
            world.script("check", &format!("{NOTES}{CHECK}")),
            world.workers(&format!("{NOTES}{IMPLEMENT}"), &format!("{NOTES}{VERIFY}")),
            SIGNERS.map(signer).concat(),
        );
        let server = world.remote_for(&world.project(&policy));
        server.ok("hook install");
        server.executable("hooks/reference-transaction", include_str!("reference-transaction.sh"));
        let clone = |(name, _)| {
            let shell = world.clone_of(&server, name, "").by(name).env("SECRET", SECRET);
            (name, if name == "alice" { shell.env("ADVICE", "1") } else { shell })
        };
        let (clones, server) = (SIGNERS.map(clone).into(), Repository::new(server));
        let (diary, oracle) = (Diary::default(), Oracle::new(server.base()));
        Self { random, faulty: true, world, server, clones, diary, oracle, transcript: Vec::new() }
    }

    /// True one time in `n`, while there are faults.
    fn mishap(&mut self, n: u32) -> bool {
        self.faulty && self.random.u32(..n) == 0
    }

    /// A person's shell, with the mood of whoever works in it.
    fn shell(&mut self, who: &str) -> Shell {
        let mood = self.random.choice(["sloppy", "straying", "cheating", "failing", "silent"]).unwrap();
        let mood = if self.mishap(3) { mood } else { "honest" };
        self.clones[who].env("MOOD", mood)
    }

    /// Runs the commands at once, under this moment's faults, and then checks the promises.
    fn run(&mut self, commands: &[(&str, String)]) {
        let fate = format!("{} {}\n", self.random.choice(FATES).unwrap(), self.random.u8(..2));
        if self.mishap(2) {
            self.transcript.push(format!("\nthe server's fate: {fate}"));
            self.world.shell().write("fate", &fate);
        }
        let mut running = Vec::new();
        for (who, args) in commands {
            let mut shell = self.shell(who);
            if self.mishap(3) {
                let log = self.world.path(format!("points-{}-{who}", self.transcript.len()));
                let point = self.random.u8(1..16).to_string();
                shell = shell.env("PROGRESSION_FAULT_LOG", log).env("PROGRESSION_FAULT_AT", point);
            }
            running.push((who, shell.start(args)));
        }
        for (who, command) in running {
            self.note(who, &command.finish());
        }
        _ = std::fs::remove_file(self.world.path("fate"));
        self.look();
    }

    fn note(&mut self, who: &str, ran: &Ran) {
        self.transcript.push(format!("\n{who}:{ran}"));
        assert!(!ran.stderr().contains("panicked"));
        self.world.mark("commands");
        if ran.was_killed() {
            self.world.mark("kills");
        }
        let believed = Repository::new(self.clones[who].clone()).heads();
        self.diary.believed.extend(believed.into_values());
    }

    fn look(&mut self) {
        witness::copy_notes(&self.world, &mut self.diary);
        let objects = self.server.at.git("cat-file --batch-all-objects --batch --unordered");
        self.diary.leaks.extend(objects.contains(SECRET).then(|| "the server has a secret".to_owned()));
        let held = self.server.at.git("show refs/progression/control:control.json");
        let held = serde_json::from_str::<serde_json::Value>(&held).unwrap()["hold"].is_object();
        self.diary.all_held &= held;
        self.oracle.look(&self.server, &self.diary);
        self.diary.all_held = held;

        let (written, mut kept) = (witness::lines(&self.world, "written"), None);
        for (id, path) in written.iter().filter_map(|line| line.split_once(' ')) {
            let places = [id.to_owned(), format!("_salvage/{id}")];
            let on_disk = places
                .iter()
                .any(|place| self.clones[owner(id)].has(&format!("../{}.progression/{place}/{path}", owner(id))));
            let safe =
                on_disk || kept.get_or_insert_with(|| self.server.at.git("rev-list --objects --all")).contains(path);
            Promise::NoWorkLost.holds(safe, || format!("{path} of {id} is nowhere"));
        }
    }

    fn task(&self, id: &str) -> Option<Task> {
        self.server.heads().get(id).map(|&head| Task::clone(&self.server.task(head)))
    }

    /// Everyone does what each task names. Then a new clone checks the whole history.
    fn calm_down(&mut self) {
        self.faulty = false;
        self.run(&[("carol", "hold --all --lift".to_owned())]);
        for (id, _) in TASKS {
            let mut turns = 0..20;
            while self.task(id).is_some_and(|task| !task.record.phase.has_ended()) {
                Promise::KillItAnywhere.holds(turns.next().is_some(), || format!("{id} never ends"));
                self.follow(id);
            }
        }
        let audit = self.world.clone_of(&self.server.at, "auditor", "").run("audit --json").json();
        let commits = audit["commits"].as_array().unwrap().iter().filter(|commit| commit["class"] == "unexplained");
        let unexplained: BTreeSet<_> =
            commits.map(|found| found["commit"].as_str().unwrap().parse().unwrap()).collect();
        let agrees = unexplained == self.diary.forced && audit["broken"] == serde_json::json!([]);
        Promise::UntrustedClients.holds(agrees, || format!("the audit finds {audit:#}"));
    }
}

fn owner(id: &str) -> &'static str {
    TASKS.into_iter().find(|task| task.0 == id).unwrap().1
}
