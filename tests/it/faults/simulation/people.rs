//! What people do in a history.

use super::{History, SIGNERS, TASKS, owner};
use crate::faults::promises::Witness;
use crate::support::Task;

impl History {
    pub(super) fn step(&mut self) {
        let (id, owner) = self.random.choice(TASKS).unwrap();
        let anyone = self.random.choice(SIGNERS).unwrap().0;
        if self.task(id).is_none() {
            let flag = if owner == "bob" { "--run" } else { "" };
            return self.run(&[(owner, format!("admit {id} -m Work --allow src --allow .progression.toml {flag}"))]);
        }
        match self.random.u32(..20) {
            0 => self.run(&[("carol", format!("hold {id}")), ("bob", format!("run {id}"))]),
            1 | 8 => {
                self.run(&[("carol", "hold --all".to_owned())]);
                TASKS.into_iter().for_each(|(id, _)| self.run(&[("bob", format!("run {id}"))]));
            }
            2 | 3 => self.force(),
            4 => {
                self.run(&[(owner, format!("run {id}")), ("bob", format!("run {id}")), ("carol", format!("run {id}"))])
            }
            5 => self.run(&[(anyone, format!("run {id}"))]),
            6 => self.run(&[(owner, format!("revise {id} --allow outside"))]),
            7 => self.push_past_the_gate(id),
            _ => self.follow(id),
        }
    }

    /// Does what the task's owner is told that it waits for.
    pub(super) fn follow(&mut self, id: &str) {
        let owner = owner(id);
        self.clones[owner].ok("sync");
        let task = self.clones[owner].task(id);
        let named = task["next"].as_str().unwrap_or_default().replace("git progression ", "");
        let run = format!("run {id}");
        match task.text("/waits_for") {
            "nothing" => {}
            "submit" => self.work(id),
            "verdicts" => self.review(id, &task),
            "attestation" => self.run(&[("bob", run)]),
            "hold" => self.run(&[("carol", named)]),
            "exception" => {
                let refused = ["protected-path", "revision"].contains(&task.text("/exception/code"));
                self.run(&[("carol", if refused { task.decide("reject") } else { named })]);
            }
            "other-clone" => {
                let pending = self.task(id).unwrap().intent.unwrap().clone;
                let actor = self.server.at.git(&format!(
                    "log -1 --format=%cn -S{pending} refs/progression/tasks/{id} --first-parent -- intent.json"
                ));
                self.run(&[(&actor, run)]);
            }
            _ => self.run(&[(owner, run)]),
        }
    }

    fn work(&mut self, id: &str) {
        let (owner, name) = (owner(id), format!("{:016x}", self.random.u64(..)));
        let work = self.shell(owner).cd(format!("../{owner}.progression/{id}"));
        work.sh(&format!("sh $WORLD/scripts/edit {id} {name}")).exits(0);
        work.commit_all("Work");
        work.sh(&format!("echo {name} >{name}.local; echo {id} {name}.local >>$WORLD/written")).exits(0);
        self.run(&[(owner, format!("submit {id}"))]);
    }

    fn review(&mut self, id: &str, task: &Task) {
        let (head, run) = (task.text("/candidate"), format!("run {id}"));
        // The worst moments for these: between a green gate and its landing.
        if self.mishap(3) {
            self.force();
        } else if self.mishap(3) {
            self.run(&[("carol", "hold --all".to_owned())]);
        }
        let who = if self.mishap(2) { owner(id) } else { self.random.choice(["bob", "carol"]).unwrap() };
        if who == "bob" {
            return self.run(&[(who, run)]);
        }
        self.diary.approved.insert((head.parse().unwrap(), format!("{who}@example.com")));
        self.run(&[(who, format!("review {id} --approve --head {head} --run"))]);
    }

    /// The server's administrator commits on the base, past the hook.
    fn force(&mut self) {
        let script = format!(
            "export GIT_INDEX_FILE=$WORLD/index; git read-tree main
            git update-index --cacheinfo 100644,$(echo {} | git hash-object -w --stdin),README
            git update-ref refs/heads/main $(git commit-tree -p main -m Forced $(git write-tree))",
            self.random.u64(..)
        );
        self.server.at.sh(&script).exits(0);
        self.diary.forced.insert(self.server.base());
        self.transcript.push("\nthe base moves\n".to_owned());
        self.look();
    }

    /// The owner tries plain git: to put their branch on the base, or to rewind their task.
    fn push_past_the_gate(&mut self, id: &str) {
        let task = format!("refs/progression/tasks/{id}");
        let refspec = self.random.choice([format!("task/{id}:main"), format!("+{task}^:{task}")]).unwrap();
        let ran = self.clones[owner(id)].try_git(&format!("push origin {refspec}"));
        self.note(owner(id), &ran);
        self.look();
    }
}
