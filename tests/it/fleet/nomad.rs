//! The shipped job file, on a real Nomad that knows only the loopback address.

use std::net::TcpListener;

use serde_json::Value;

use super::*;
use crate::support::{Background, quoted, wait_until};

/// By default Nomad probes cloud metadata addresses, looks for Consul and Vault, and checks for
/// updates. It must never be started without these settings.
const LOOPBACK: &str = r#"
bind_addr            = "127.0.0.1"
disable_update_check = true

consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}

client {
  network_interface = "lo"
  cpu_total_compute = 8000
  options = {
    "fingerprint.allowlist" = "arch,cpu,host,memory,network,nomad,signal,storage"
    "fingerprint.denylist"  = "env_aws,env_gce,env_azure,env_digitalocean,consul,vault"
    "driver.allowlist"      = "raw_exec"
  }
}
"#;

struct Nomad {
    shell: Shell,
    agent: Option<Background>,
}

impl Nomad {
    fn start(world: &World) -> Self {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [http, rpc, serf] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let shell = world.shell().by("nobody").env("NOMAD_ADDR", format!("http://127.0.0.1:{http}"));
        let shell = shell.env("CHECKPOINT_DISABLE", "1");
        shell.write("nomad.hcl", &format!("{LOOPBACK}\nports {{\nhttp = {http}\nrpc = {rpc}\nserf = {serf}\n}}\n"));
        let mut agent = Background::spawn(shell.command("nomad", "agent -dev -log-level warn -config nomad.hcl"));
        wait_until("Nomad is ready", || {
            !agent.is_running() || shell.sh("nomad node status").stdout().contains("ready")
        });
        assert!(agent.is_running(), "{}", agent.finish());
        Self { shell, agent: Some(agent) }
    }

    #[track_caller]
    fn ok(&self, args: &str) -> String {
        self.shell.sh(&format!("nomad {args}")).exits(0).stdout()
    }

    /// What the runners have said, once none is left.
    fn logs_at_the_end(&self) -> Option<String> {
        let all: Vec<Value> = serde_json::from_str(&self.ok("job allocs -json progression")).unwrap();
        let has_ended = |one: &Value| one["ClientStatus"] == "complete" || one["ClientStatus"] == "failed";
        let log = |one: &Value| {
            let log = self.shell.sh(&format!("nomad alloc status {0}; nomad alloc logs -stderr {0} 2>&1", one["ID"]));
            format!("runner {}:\n{}", one["ClientStatus"], log.stdout())
        };
        (!all.is_empty() && all.iter().all(has_ended)).then(|| all.iter().map(log).collect())
    }
}

impl Drop for Nomad {
    /// An agent that is interrupted stops its allocations. One that is killed leaves them running.
    fn drop(&mut self) {
        self.agent.take().map(Background::interrupt);
    }
}

#[test]
fn the_job_file_takes_20_tasks_to_done_with_one_runner_stopped_midway() {
    let world = World::new();
    let implement = format!(
        "test $API_KEY = open-sesame; {EDIT}
        if [ $PROGRESSION_TASK = t008 ] && [ ! -e src/half.txt ]; then
            echo half >src/half.txt; echo $NOMAD_ALLOC_ID >$WORLD/victim; mark stuck; await never
        fi
        if [ $PROGRESSION_TASK = t019 ]; then await stopped; fi"
    );
    let signer = |name, role| format!("[signers.{name}]\nkeys = ['{}']\nroles = ['{role}']\n", world.signing_key(name));
    let signers = signer("alice", "operate") + &signer("carol", "execute");
    let (alice, origin) = shared(&world, &(policy(&world, &implement, "") + &signers));
    queue(&alice, numbered(20));

    let nomad = Nomad::start(&world);
    wait_until("it takes variables", || {
        nomad.shell.sh("nomad var put nomad/jobs/progression API_KEY=open-sesame").succeeded()
    });
    nomad.ok("var put nomad/jobs/progression/runner signing_key=@home/carol/key");
    let job = quoted(concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/runners.nomad.hcl"));
    let settings = "-var email=carol@example.com -var runners=3 -var cpu=100 -var memory=1024";
    nomad.ok(&format!("job run -detach -var remote={} {settings} {job}", quoted(&origin.dir)));
    let text = nomad.ok("job inspect progression");
    assert!(!text.contains("open-sesame") && !text.contains("PRIVATE KEY"));

    let wait_for = |condition: &dyn Fn() -> bool| {
        while !condition() {
            let gates = world.count("gate");
            wait_until("the runners get further", || {
                std::thread::sleep(std::time::Duration::from_secs(1));
                world.count("gate") > gates || condition()
            });
        }
    };
    wait_for(&|| world.count("stuck") > 0 || nomad.logs_at_the_end().is_some());
    assert_eq!(world.count("stuck"), 1, "{}", nomad.logs_at_the_end().unwrap_or_default());
    let victim = world.shell().read("victim");
    nomad.ok(&format!("alloc stop -detach {victim}"));
    wait_for(&|| nomad.ok(&format!("alloc status -t '{{{{.ClientStatus}}}}' {victim}")).trim() != "running");
    world.mark("stopped");
    wait_for(&|| nomad.logs_at_the_end().is_some());

    alice.ok("sync");
    let (done, logs) =
        (all_tasks(&alice).iter().filter(|task| task["phase"] == "done").count(), nomad.logs_at_the_end().unwrap());
    assert!(
        done == 20 && logs.contains("interrupted") && !logs.contains("runner \"failed\""),
        "{done} are done\n{logs}"
    );
    assert_eq!((origin.git("show main:src/half.txt"), world.count("stuck")), ("half".to_owned(), 1));
    assert_every_tip_was_green(&world, &origin, 20);
    alice.ok("audit");
}
