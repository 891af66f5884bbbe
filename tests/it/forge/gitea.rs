//! A real Gitea on loopback, with the users and the repository that [`Host`] describes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use git_progression::forge::{Access, Address, Forge};
use git_progression::model::Oid;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{AUTHOR, Host, OWNER, READER, REVIEWER, Review, USERS, eventually};

/// Every user's password. It has characters that a URL must escape.
pub const PASSWORD: &str = "p@ss:w/rd%41";
const ADMIN: &str = "root";
const NOBODY: u32 = 65534;

pub struct Gitea {
    server: Child,
    folder: TempDir,
    port: u16,
    tokens: BTreeMap<&'static str, String>,
}

impl Gitea {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let work = folder.path();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let user = if is_root() { "RUN_USER = nobody" } else { "" };
        // Without the immediate queue, the repository counts as empty for a while after its first push.
        let config = format!(
            "{user}\nWORK_PATH = {0}\n\
             [server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nPATH = {0}/gitea.db\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 60000\n\
             [repository]\nROOT = {0}/repositories\n\
             [queue.push_update]\nTYPE = immediate\n\
             [security]\nINSTALL_LOCK = true\n\
             [oauth2]\nJWT_SIGNING_ALGORITHM = HS256\n\
             [cron.update_checker]\nENABLED = false\n\
             [actions]\nENABLED = false\n",
            work.display()
        );
        fs::write(work.join("app.ini"), config).unwrap();
        if is_root() {
            for path in [work, &work.join("app.ini")] {
                std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
            }
        }
        run(program(work).arg("migrate"));
        let created = run(program(work)
            .args(["admin", "user", "create", "--admin", "--access-token", "--must-change-password=false"])
            .args(["--username", ADMIN, "--password", PASSWORD, "--email", "root@example.com"]));
        let token = created.split_whitespace().find(|word| word.len() == 40).expect("a token").to_owned();
        let log = File::create(work.join("web.log")).unwrap();
        let server = program(work).arg("web").stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();

        let mut gitea = Self { server, folder, port, tokens: [(ADMIN, token)].into() };
        eventually("Gitea to start", || {
            let log = gitea.folder.path().join("web.log");
            assert!(gitea.server.try_wait().unwrap().is_none(), "{}", fs::read_to_string(log).unwrap());
            agent().get(format!("http://127.0.0.1:{port}/api/healthz")).call().ok()
        });
        USERS.into_iter().for_each(|user| gitea.add_user(user));
        gitea.call(OWNER, "POST", "user/repos", json!({ "name": "project", "private": true }));
        for (user, permission) in [(AUTHOR, "write"), (REVIEWER, "write"), (READER, "read")] {
            gitea.in_repository(OWNER, "PUT", &format!("collaborators/{user}"), json!({ "permission": permission }));
        }
        gitea
    }

    pub fn add_user(&mut self, user: &'static str) {
        let email = format!("{user}@example.com");
        let account = json!({ "username": user, "email": email, "password": PASSWORD, "must_change_password": false });
        self.call(ADMIN, "POST", "admin/users", account);
        // Only a password can make a token.
        let url = format!("http://{user}:p%40ss%3Aw%2Frd%2541@127.0.0.1:{}/api/v1/users/{user}/tokens", self.port);
        let mut response = agent().post(url).send_json(json!({ "name": "tests", "scopes": ["all"] })).unwrap();
        let made: Value = response.body_mut().read_json().unwrap();
        self.tokens.insert(user, made["sha1"].as_str().unwrap().to_owned());
    }

    pub fn web_url(&self) -> String {
        format!("http://127.0.0.1:{}/owner/project", self.port)
    }

    /// What a program needs to act as this user.
    pub fn env(&self, user: &str) -> Vec<(String, String)> {
        vec![("GITEA_TOKEN".to_owned(), self.tokens[user].clone())]
    }

    /// Hooks go in its `hooks/pre-receive.d/`. When the tests run as root, `nobody` owns it and runs them.
    pub fn bare(&self) -> PathBuf {
        self.folder.path().join("repositories/owner/project.git")
    }

    /// Installs our hook as Gitea's user, who may be unable to reach the folder that the binary was built in.
    pub fn install_hook(&self) {
        let (work, built) = (self.folder.path(), env!("CARGO_BIN_EXE_git-progression"));
        let binary = work.join("git-progression");
        run(Command::new("cp").arg(built).arg(&binary));
        run(as_server(&binary, work).args(["hook", "install", "--trust-emails"]).current_dir(self.bare()));
    }

    pub fn in_repository(&self, user: &str, method: &str, path: &str, body: Value) {
        self.call(user, method, &format!("repos/owner/project/{path}"), body);
    }

    fn call(&self, user: &str, method: &str, path: &str, body: Value) {
        let request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://127.0.0.1:{}/api/v1/{path}", self.port))
            .header("Authorization", format!("token {}", self.tokens[user]))
            .header("Content-Type", "application/json");
        let mut response = agent().run(request.body(body.to_string()).unwrap()).unwrap();
        let text = response.body_mut().read_to_string().unwrap();
        assert!(response.status().is_success(), "{method} {path}: {text}");
    }
}

impl Host for Gitea {
    fn forge(&self, user: &str) -> Box<dyn Forge> {
        let address = Address::parse(&self.web_url(), Some("gitea"), None).unwrap();
        address.connect(&Access { env: self.env(user), credentials: None }).unwrap()
    }

    fn git_url(&self, user: &str) -> String {
        format!("http://{user}:{}@127.0.0.1:{}/owner/project.git", self.tokens[user], self.port)
    }

    fn review(&self, user: &str, number: u64, commit: Oid, review: Review, body: &str, inline: &[(&str, &str)]) {
        let event = match review {
            Review::Approve => "APPROVED",
            Review::RequestChanges => "REQUEST_CHANGES",
            Review::Comment => "COMMENT",
            Review::Draft => "PENDING",
        };
        let comments: Vec<_> =
            inline.iter().map(|(path, body)| json!({ "path": path, "body": body, "new_position": 1 })).collect();
        let review = json!({ "event": event, "commit_id": commit, "body": body, "comments": comments });
        self.in_repository(user, "POST", &format!("pulls/{number}/reviews"), review);
    }

    fn comment(&self, user: &str, number: u64, body: &str) {
        self.in_repository(user, "POST", &format!("issues/{number}/comments"), json!({ "body": body }));
    }

    fn set_status(&self, commit: Oid, name: &str, state: &str) {
        self.in_repository(OWNER, "POST", &format!("statuses/{commit}"), json!({ "context": name, "state": state }));
    }

    fn close(&self, number: u64) {
        self.in_repository(OWNER, "PATCH", &format!("pulls/{number}"), json!({ "state": "closed" }));
    }

    fn delete_user(&self, user: &str) {
        self.call(ADMIN, "DELETE", &format!("admin/users/{user}"), json!({}));
    }
}

impl Drop for Gitea {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn program(work: &Path) -> Command {
    let mut command = as_server(Path::new("gitea"), work);
    command.arg("--config").arg(work.join("app.ini"));
    command
}

/// Gitea refuses to run as root.
fn as_server(program: &Path, work: &Path) -> Command {
    let mut command = Command::new(if is_root() { Path::new("setpriv") } else { program });
    command.env_clear().envs(std::env::vars_os().filter(|(name, _)| name == "PATH" || name == "USER"));
    if is_root() {
        command.args([format!("--reuid={NOBODY}"), format!("--regid={NOBODY}")]).arg("--clear-groups").arg(program);
        command.env("USER", "nobody");
    }
    command.env("HOME", work).current_dir(work);
    command
}

fn run(command: &mut Command) -> String {
    let output = command.output().expect("gitea is on PATH");
    assert!(output.status.success(), "{command:?}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent()
}
