//! A stand-in for GitHub's published API, backed by a real bare repository.
//!
//! `gh` is told to send every request through a Unix socket, for the host `github.localhost`.

mod pulls;
mod releases;
mod server;

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::JoinHandle;

use git_progression::forge::{Access, Address, Forge};
use git_progression::model::Oid;
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::server::{Fault, State};
use super::{Host, Review, git};

pub const WEB_URL: &str = "http://github.localhost/owner/project";

pub struct GitHub {
    folder: TempDir,
    state: Arc<Mutex<State>>,
    server: Arc<tiny_http::Server>,
    thread: Option<JoinHandle<()>>,
}

impl GitHub {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        git(folder.path(), &["init", "--bare", "-b", "main", "project.git"]);
        let socket = folder.path().join("socket");
        let config = format!("version: \"1\"\nhttp_unix_socket: {}\ntelemetry: disabled\n", socket.display());
        fs::write(folder.path().join("config.yml"), config).unwrap();
        let state = Arc::new(Mutex::new(State { bare: folder.path().join("project.git"), ..State::default() }));
        let server = Arc::new(tiny_http::Server::http_unix(&socket).unwrap());
        let (listener, shared) = (server.clone(), state.clone());
        let serve = move || listener.incoming_requests().for_each(|request| shared.lock().unwrap().serve(request));
        Self { folder, state, server, thread: Some(std::thread::spawn(serve)) }
    }

    /// What `gh` needs to act as this user, and to reach nothing but the stand-in.
    pub fn env(&self, user: &str) -> Vec<(String, String)> {
        let folder = self.folder.path().to_str().unwrap();
        let folders = ["GH_CONFIG_DIR", "XDG_STATE_HOME", "XDG_CACHE_HOME"].map(|name| (name, folder));
        let others = [("GH_TOKEN", user), ("GH_NO_UPDATE_NOTIFIER", "1"), ("GH_TELEMETRY", "0")];
        folders.into_iter().chain(others).map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }

    pub fn bare(&self) -> PathBuf {
        self.state().bare.clone()
    }

    /// Requests wait while this is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// With no conclusion, it is still running.
    pub fn add_check_run(&self, commit: Oid, name: &str, conclusion: Option<&str>) {
        let status = if conclusion.is_some() { "completed" } else { "in_progress" };
        let run = json!({ "name": name, "status": status, "conclusion": conclusion });
        self.state().add(&format!("commits/{commit}/check-runs"), run);
    }
}

impl Host for GitHub {
    fn forge(&self, user: &str) -> Box<dyn Forge> {
        let address = Address::parse(&self.git_url(user), Some("github"), Some(WEB_URL)).unwrap();
        address.connect(&Access { env: self.env(user), credentials: None }).unwrap()
    }

    fn git_url(&self, _: &str) -> String {
        self.bare().to_str().unwrap().to_owned()
    }

    fn review(&self, user: &str, number: u64, commit: Oid, review: Review, body: &str, inline: &[(&str, &str)]) {
        let word = match review {
            Review::Approve => "APPROVED",
            Review::RequestChanges => "CHANGES_REQUESTED",
            Review::Comment => "COMMENTED",
            Review::Draft => "PENDING",
        };
        let mut state = self.state();
        let review = json!({ "user": account(user), "state": word, "commit_id": commit, "body": body });
        let id = state.add(&format!("pulls/{number}/reviews"), review);
        for (path, body) in inline {
            let comment = json!({
                "user": account(user), "pull_request_review_id": id, "body": body, "path": path,
                "commit_id": commit, "original_commit_id": commit, "line": 1, "original_line": 1,
            });
            state.add(&format!("pulls/{number}/comments"), comment);
        }
    }

    fn comment(&self, user: &str, number: u64, body: &str) {
        self.state().add(&format!("issues/{number}/comments"), json!({ "user": account(user), "body": body }));
    }

    fn set_status(&self, commit: Oid, name: &str, state: &str) {
        self.state().add(&format!("commits/{commit}/statuses"), json!({ "context": name, "state": state }));
    }

    fn close(&self, number: u64) {
        self.state().close(number);
    }

    fn delete_user(&self, user: &str) {
        let mut state = self.state();
        let theirs = state.lists.values_mut().flatten().filter(|item| item["user"]["login"] == user);
        theirs.for_each(|item| item["user"] = Value::Null);
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.unblock();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn account(login: &str) -> Value {
    json!({ "login": login, "type": "User" })
}
