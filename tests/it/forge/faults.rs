//! What only one host can show: lost replies, rate limits, queues, hooks and ways to sign in.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use git_progression::forge::{Access, Address, Credentials, Merge, PullState};
use git_progression::model::pull::{Method, Status};
use git_progression::model::{Code, Digest};
use serde_json::json;
use tiny_http::{Header, Response};

use super::contract::{branch, merge, open};
use super::gitea::{Gitea, PASSWORD};
use super::github::{Fault, GitHub};
use super::{AUTHOR, Checkout, Host};

#[test]
fn a_write_whose_reply_was_lost_happens_once() {
    let host = GitHub::start();
    let (checkout, forge) = (Checkout::new(&host), host.forge(AUTHOR));
    let head = checkout.push("topic", "a.txt");
    checkout.git(&["push", "origin", "topic:refs/tags/v1"]);
    let file = checkout.0.path().join("a.txt");
    let writes: [(&str, &dyn Fn() -> bool); 5] = [
        ("POST /repos/owner/project/pulls", &|| forge.open_pull(&branch("topic"), &branch("main"), "T", "").is_ok()),
        ("PUT /repos/owner/project/pulls/1/merge", &|| forge.merge(1, head, Method::Merge).is_ok()),
        ("POST /repos/owner/project/releases", &|| forge.draft_release("v1", "").is_ok()),
        ("POST /repos/owner/project/releases/1/assets", &|| forge.upload_asset("v1", "a", &file).is_ok()),
        ("PATCH /repos/owner/project/releases/1", &|| forge.publish_release("v1").is_ok()),
    ];
    for (line, write) in writes {
        host.state().faults.push((line, Fault::LoseReply));
        assert_eq!([write(), write()], [false, true], "{line}");
        assert_eq!(host.state().log.iter().filter(|each| *each == line).count(), 1, "{line}");
    }
}

#[test]
fn a_broken_upload_is_replaced_and_a_null_digest_is_computed() {
    let host = GitHub::start();
    let (checkout, forge) = (Checkout::new(&host), host.forge(AUTHOR));
    checkout.git(&["push", "origin", "main:refs/tags/v1"]);
    let file = checkout.0.path().join("asset");
    forge.draft_release("v1", "").unwrap();
    host.state().null_digests = true;
    host.state().faults.push(("POST /repos/owner/project/releases/1/assets", Fault::Fail));
    for (name, bytes) in [("binary", &b"\0\xff\x1b[31m\r\n\r\n"[..]), ("text", b"echo '\x1b[31mred'\n")] {
        fs::write(&file, bytes).unwrap();
        if name == "binary" {
            assert_eq!(forge.upload_asset("v1", name, &file).unwrap_err().code, Code::Forge);
            assert!(forge.release("v1").unwrap().unwrap().assets.is_empty());
        }
        forge.upload_asset("v1", name, &file).unwrap();
        assert_eq!(forge.release("v1").unwrap().unwrap().assets[name], Digest::of_bytes(bytes));
    }

    checkout.git(&["push", "origin", ":refs/tags/v1"]);
    assert!(forge.publish_release("v1").is_err());
    assert_eq!(checkout.git(&["ls-remote", "--tags", "origin"]), "");
}

#[test]
fn a_rate_limit_has_its_own_code() {
    let host = GitHub::start();
    for line in ["/graphql", "/reviews"] {
        host.state().faults.push((line, Fault::RateLimit));
    }
    assert_eq!(host.forge(AUTHOR).pull(1).unwrap_err().code, Code::RateLimited);
    assert_eq!(host.forge(AUTHOR).feedback(1).unwrap_err().code, Code::RateLimited);
    let error = host.forge("stranger").feedback(1).unwrap_err();
    assert_eq!((error.code, error.facts), (Code::Forge, vec!["Bad credentials".to_owned()]));
}

#[test]
fn queued_is_not_merged() {
    let host = GitHub::start();
    let (checkout, forge) = (Checkout::new(&host), host.forge(AUTHOR));
    checkout.push("topic", "a.txt");
    let pull = open(&*forge, "topic");
    host.state().merge_queue = true;
    for _ in 0..2 {
        assert_eq!(merge(&*forge, &pull, Method::Merge), Merge::Queued);
        assert_eq!(forge.pull(1).unwrap().state, PullState::Queued);
    }
    host.state().run_queue();
    checkout.git(&["fetch"]);
    let tip = checkout.git(&["rev-parse", "origin/main"]).parse().unwrap();
    assert_eq!(forge.pull(1).unwrap().state, PullState::Merged(tip));
}

#[test]
fn check_runs_count_and_cannot_hide_a_red_status() {
    let host = GitHub::start();
    let commit = "1".repeat(40).parse().unwrap();
    host.set_status(commit, "both", "failure");
    for (name, conclusion) in [("again", "failure"), ("again", "success"), ("both", "success"), ("skipped", "skipped")]
    {
        host.add_check_run(commit, name, Some(conclusion));
    }
    host.add_check_run(commit, "running", None);
    let statuses = host.forge(AUTHOR).statuses(commit).unwrap();
    let read = ["again", "both", "skipped", "running"].map(|name| statuses[name]);
    assert_eq!(read, [Status::Green, Status::Red, Status::Pending, Status::Pending]);
}

#[test]
fn gitea_passes_on_a_hooks_refusal_and_takes_a_password() {
    let host = Gitea::start();
    let checkout = Checkout::new(&host);
    checkout.push("topic", "a.txt");
    let connect = |url: &str, password: &str| {
        let credentials = Some(Credentials { username: AUTHOR.to_owned(), password: password.to_owned() });
        let access = Access { credentials, env: vec![("GITEA_TOKEN".to_owned(), String::new())] };
        Address::parse(url, Some("gitea"), None).unwrap().connect(&access).unwrap()
    };
    let pull = open(&*connect(&host.web_url(), PASSWORD), "topic");
    let error = connect(&host.web_url(), "hunter2").pull(pull.number).unwrap_err();
    assert!(error.message.contains("401") && !format!("{error:?}").contains("hunter2"), "{error:?}");

    let hook = host.bare().join("hooks/pre-receive.d/refuse");
    fs::write(&hook, "#!/bin/sh\necho not today >&2\nexit 1\n").unwrap();
    fs::set_permissions(&hook, fs::Permissions::from_mode(0o755)).unwrap();
    let answer = merge(&*connect(&host.git_url(AUTHOR), "unused"), &pull, Method::Merge);
    assert!(matches!(&answer, Merge::Refused(words) if words.contains("not today")), "{answer:?}");
}

#[test]
fn a_token_follows_no_redirect() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let site = format!("http://{}", server.server_addr());
    let address = Address::parse(&format!("{site}/o/r"), Some("gitea"), None).unwrap();
    let forge =
        address.connect(&Access { env: vec![("GITEA_TOKEN".into(), "secret".into())], credentials: None }).unwrap();
    let client = std::thread::spawn(move || (forge.set_body(1, ""), forge.release("v1")));

    let text = |body: String| Response::from_string(body);
    let moved = || {
        text(String::new())
            .with_status_code(307)
            .with_header(Header::from_bytes("Location", format!("{site}/moved")).unwrap())
    };
    for (path, signed, response) in [
        ("/pulls/1", true, moved()),
        ("/tags/v1", true, text(json!({ "id": 1, "tag_name": "v1", "html_url": "", "draft": false }).to_string())),
        ("/assets", true, text(json!([{ "id": 2, "name": "a", "uuid": "u" }]).to_string())),
        ("/attachments/u", true, moved()),
        ("/moved", false, text("bytes".to_owned())),
    ] {
        let request = server.recv_timeout(std::time::Duration::from_secs(60)).unwrap().expect(path);
        assert!(request.url().contains(path), "{}", request.url());
        assert_eq!(request.headers().iter().any(|header| header.field.equiv("Authorization")), signed);
        request.respond(response).unwrap();
    }
    let (write, release) = client.join().unwrap();
    assert!(write.unwrap_err().message.contains("307"));
    assert_eq!(release.unwrap().unwrap().assets["a"], Digest::of_bytes("bytes"));
}
