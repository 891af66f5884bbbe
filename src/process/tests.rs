//! What needs no supervisor. Supervision is tested through the binary, in `tests/it/local/`.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use tempfile::tempdir;

use super::log::Log;
use super::*;
use crate::model::{Code, Digest, parse};

fn sh(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    command
}

#[test]
fn a_child_keeps_the_lock_that_it_inherited() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("new/lock");
    assert!(!Lock::is_held(&path));
    assert!(!dir.path().join("new").exists());

    let mut child =
        Command::new("sleep").arg("600").stdin(Lock::take(&path).unwrap().as_stdin().unwrap()).spawn().unwrap();
    let seen = (Lock::is_held(&path), Lock::try_take(&path).unwrap().is_none());
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(seen, (true, true));
    Lock::take(&path).unwrap();
}

#[test]
fn looking_at_a_lock_never_makes_a_taker_fail() {
    let dir = tempdir().unwrap();
    let paths: Vec<_> = (0..50).map(|n| dir.path().join(n.to_string())).collect();
    for path in &paths {
        fs::write(path, "").unwrap();
        let (looking, tried) = (AtomicBool::new(false), AtomicBool::new(false));
        let taken = thread::scope(|scope| {
            scope.spawn(|| {
                while !tried.load(Ordering::SeqCst) {
                    Lock::is_held(path);
                    looking.store(true, Ordering::SeqCst);
                }
            });
            poll(|| Ok(looking.load(Ordering::SeqCst).then_some(()))).unwrap();
            let taken = Lock::try_take(path);
            tried.store(true, Ordering::SeqCst);
            taken
        });
        assert!(taken.unwrap().is_some());
    }
}

#[test]
fn only_a_regular_file_within_the_limit_is_read() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("report");
    assert_eq!(disk::read_capped(&path).unwrap(), None);
    disk::write_durable(&path, vec![b'x'; parse::MOST_BYTES]).unwrap();
    assert_eq!(disk::read_capped(&path).unwrap().unwrap().len(), parse::MOST_BYTES);
    disk::write_atomic(&path, vec![b'x'; parse::MOST_BYTES + 1]).unwrap();
    assert_eq!(disk::read_capped(&path).unwrap_err().code, Code::TooLarge);

    assert!(sh("mkfifo fifo").current_dir(&dir).status().unwrap().success());
    assert!(disk::read_capped(dir.path().join("fifo")).unwrap_err().message.contains("not a regular file"));
}

#[test]
fn copying_and_removing_follow_no_symlink() {
    let dir = tempdir().unwrap();
    let [outside, from, to] = ["outside", "from", "to"].map(|name| dir.path().join(name));
    for folder in [&outside, &from, &to] {
        fs::create_dir(folder).unwrap();
    }
    fs::write(outside.join("kept"), "kept").unwrap();
    fs::write(from.join("tool"), "new").unwrap();
    symlink(&outside, from.join("link")).unwrap();
    symlink(outside.join("kept"), to.join("tool")).unwrap();
    for path in [from.join("tool"), from.clone()] {
        fs::set_permissions(path, Permissions::from_mode(0o500)).unwrap();
    }

    disk::copy_all(&from, &to).unwrap();
    assert_eq!(fs::read_link(to.join("link")).unwrap(), outside);
    assert_eq!(fs::symlink_metadata(to.join("tool")).unwrap().permissions().mode() & 0o777, 0o500);
    assert_eq!(disk::private_dir(to.join("link")).unwrap_err().code, Code::InTheWay);

    for folder in [&from, &to, &to] {
        disk::remove_all(folder).unwrap();
        assert!(!folder.exists());
    }
    assert_eq!(fs::read_to_string(outside.join("kept")).unwrap(), "kept");
}

#[test]
fn a_long_log_keeps_its_start_and_its_end() {
    let dir = tempdir().unwrap();
    let path = dir.path().join("log");
    let mut log = Log::create(path.clone()).unwrap().with_room(5);
    log.push(b"start, and then");
    log.push(&vec![b'.'; 2 << 20]);
    log.push(b"the end");
    let digest = log.finish().unwrap();

    let kept = fs::read_to_string(&path).unwrap();
    assert!(kept.starts_with("start\n[1048593 bytes of output left out]\n..."));
    assert!(kept.ends_with("...the end"));
    assert_eq!(digest, Digest::of_bytes(kept));
}

#[test]
fn the_tail_of_a_log_is_plain_text() {
    let dir = tempdir().unwrap();
    let job = Job::at(dir.path().to_owned());
    assert_eq!(job.tail(2), "");
    fs::write(job.log(), "first\n10%\r100%\r\n\x1b[31mred\x1b[0m \u{202e}\n\n").unwrap();
    assert_eq!(job.tail(2), "100%\nred \\u{202e}");
}

#[test]
fn a_capture_keeps_to_its_limits() {
    let long = Duration::from_secs(600);
    let output = capture(sh("cat; echo no >&2; exit 3"), b"yes", long, 3).unwrap();
    assert_eq!((output.status.code(), &output.stdout[..], &output.stderr[..]), (Some(3), &b"yes"[..], &b"no\n"[..]));
    assert_eq!(capture(sh("echo four"), b"", long, 3).unwrap_err().kind(), ErrorKind::FileTooLarge);
    assert_eq!(capture(sh("exec sleep 600"), b"", Duration::ZERO, 3).unwrap_err().kind(), ErrorKind::TimedOut);
}
