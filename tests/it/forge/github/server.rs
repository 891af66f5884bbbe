//! The stand-in's HTTP: signing in, routes, pages and faults.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde_json::{Value, json};
use tiny_http::{Header, Response};

use super::super::{AUTHOR, OWNER, READER, REVIEWER, USERS};
use super::{account, pulls::Pull, releases::Asset};

pub type Reply = Response<std::io::Cursor<Vec<u8>>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Does what was asked, and answers 502.
    LoseReply,
    /// Does nothing, and answers 502. An upload leaves an empty asset behind.
    Fail,
    RateLimit,
}

#[derive(Default)]
pub struct State {
    pub bare: PathBuf,
    /// Each is spent on the first request whose line in `log` ends with its text.
    pub faults: Vec<(&'static str, Fault)>,
    /// `METHOD /path` of every request.
    pub log: Vec<String>,
    /// Whether merges must go through the queue. See `run_queue`.
    pub merge_queue: bool,
    /// Whether pull requests have yet to see the latest pushes.
    pub lagging: bool,
    /// Whether assets have a null digest, as old ones do.
    pub null_digests: bool,
    /// Feedback, statuses and releases, by their path in the repository.
    pub lists: BTreeMap<String, Vec<Value>>,
    pub(super) pulls: Vec<Pull>,
    pub(super) assets: Vec<Asset>,
}

pub struct Call {
    pub user: String,
    pub query: BTreeMap<String, String>,
    pub bytes: Vec<u8>,
    pub json: Value,
    pub wants_bytes: bool,
    pub broken: bool,
}

impl State {
    /// Ids count from 1 in each list, so that those of different kinds collide.
    pub fn add(&mut self, list: &str, mut item: Value) -> usize {
        let list = self.lists.entry(list.to_owned()).or_default();
        item["id"] = json!(list.len() + 1);
        list.push(item);
        list.len()
    }

    pub(super) fn list(&self, path: &str) -> Vec<Value> {
        self.lists.get(path).cloned().unwrap_or_default()
    }

    pub(super) fn serve(&mut self, mut request: tiny_http::Request) {
        let (method, url) = (request.method().to_string(), request.url().to_owned());
        let (path, query) = url.split_once('?').unwrap_or((&url, ""));
        let line = format!("{method} {path}");
        let due = self.faults.iter().position(|(end, _)| line.ends_with(end));
        let fault = due.map(|index| self.faults.remove(index).1);
        self.log.push(line);

        let mut bytes = Vec::new();
        // A client that was killed has asked for nothing.
        if request.as_reader().read_to_end(&mut bytes).is_err() || bytes.len() < request.body_length().unwrap_or(0) {
            return;
        }
        let sent =
            |name| request.headers().iter().find(|each| each.field.equiv(name)).map_or("", |each| each.value.as_str());
        let pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let call = Call {
            user: sent("Authorization").trim_start_matches("token ").to_owned(),
            query: pairs.map(|(name, value)| (name.to_owned(), unescape(value))).collect(),
            json: serde_json::from_slice(&bytes).unwrap_or_default(),
            bytes,
            wants_bytes: sent("Accept") == "application/octet-stream",
            broken: fault == Some(Fault::Fail),
        };
        let is_upload = sent("Host") == "uploads.github.localhost";
        let reply = match fault {
            _ if !USERS.contains(&call.user.as_str()) => refusal(401, "Bad credentials"),
            None => self.route(&method, path, &call),
            Some(Fault::RateLimit) if path == "/graphql" => graphql_error("RATE_LIMITED", "API rate limit exceeded"),
            Some(Fault::RateLimit) => {
                refusal(403, "API rate limit exceeded").with_header(header("X-RateLimit-Remaining", "0"))
            }
            Some(fault) => {
                if fault == Fault::LoseReply || is_upload {
                    let _ = self.route(&method, path, &call);
                }
                refusal(502, "Server Error")
            }
        };
        let _ = request.respond(reply);
    }

    fn route(&mut self, method: &str, path: &str, call: &Call) -> Reply {
        let parts: Vec<_> = path.split('/').skip(1).map(unescape).collect();
        let parts: Vec<_> = parts.iter().map(String::as_str).collect();
        let reply = match (method, &parts[..]) {
            ("POST", ["graphql"]) => self.graphql(call),
            ("GET", ["users", login]) => Some(ok(json!({ "login": login, "email": null }))),
            ("GET", ["repos", OWNER, "project", rest @ ..]) => self.read(rest, call),
            (_, ["repos", OWNER, "project", ..]) if call.user == READER => None,
            (_, ["repos", OWNER, "project", "pulls", rest @ ..]) => self.write_pulls(method, rest, call),
            (_, ["repos", OWNER, "project", "releases", rest @ ..]) => self.write_releases(method, rest, call),
            _ => None,
        };
        reply.unwrap_or_else(|| refusal(404, "Not Found"))
    }

    fn read(&mut self, path: &[&str], call: &Call) -> Option<Reply> {
        let mut list = self.list(&path.join("/"));
        match path {
            ["pulls" | "issues", _, "reviews" | "comments"] => Some(page(list, call, |items| json!(items))),
            ["commits", _, kind @ ("statuses" | "check-runs")] => {
                list.reverse();
                let total = list.len();
                Some(page(list, call, |items| match *kind {
                    "statuses" => json!(items),
                    _ => json!({ "total_count": total, "check_runs": items }),
                }))
            }
            ["collaborators", login, "permission"] => {
                let permission = match *login {
                    OWNER => "admin",
                    AUTHOR | REVIEWER => "write",
                    READER => "read",
                    _ => return None,
                };
                Some(ok(json!({ "permission": permission, "user": account(login) })))
            }
            ["git", "ref", name @ ..] => {
                let name = format!("refs/{}", name.join("/"));
                Some(ok(json!({ "ref": name, "object": { "sha": self.resolve(&name)? } })))
            }
            ["pulls", rest @ ..] => self.read_pulls(rest, call),
            ["releases", rest @ ..] => self.read_releases(rest, call),
            _ => None,
        }
    }
}

pub fn page(all: Vec<Value>, call: &Call, wrap: impl Fn(&[Value]) -> Value) -> Reply {
    let number = |name: &str, default| call.query.get(name).map_or(default, |text| text.parse().unwrap());
    let (page, size): (usize, usize) = (number("page", 1), number("per_page", 30).min(100));
    let reply = ok(wrap(all.chunks(size).nth(page - 1).unwrap_or_default()));
    let next = header("Link", &format!("<?per_page={size}&page={}>; rel=\"next\"", page + 1));
    if page * size < all.len() { reply.with_header(next) } else { reply }
}

pub fn ok(body: Value) -> Reply {
    Response::from_data(body.to_string()).with_header(header("Content-Type", "application/json; charset=utf-8"))
}

pub fn refusal(status: u16, message: &str) -> Reply {
    ok(json!({ "message": message })).with_status_code(status)
}

pub fn graphql_error(kind: &str, message: &str) -> Reply {
    ok(json!({ "data": null, "errors": [{ "type": kind, "message": message }] }))
}

pub fn header(name: &str, value: &str) -> Header {
    Header::from_bytes(name, value).unwrap()
}

fn unescape(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8().unwrap().into_owned()
}
