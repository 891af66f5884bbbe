//! A short command whose answer we read into memory, within limits of time and size.

use std::io::{self, ErrorKind, Read, Seek, Write};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use super::interrupt;

/// Runs `command` on `input`. It is killed, with an error of the matching kind, when it passes
/// `timeout` (`TimedOut`), writes more than `most_bytes` to either stream (`FileTooLarge`), or a
/// signal comes (`Interrupted`).
pub fn capture(mut command: Command, input: &[u8], timeout: Duration, most_bytes: u64) -> io::Result<Output> {
    // Nameless files and not pipes: neither side waits for the other, nor we for a grandchild.
    let [mut stdin, stdout, stderr] = [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
    stdin.write_all(input)?;
    stdin.rewind()?;
    tracing::debug!("spawn {:?}", command.get_program());
    let mut child = command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let began = Instant::now();
    let ended = interrupt::poll_through_signals(|| match child.try_wait()? {
        _ if stdout.metadata()?.len().max(stderr.metadata()?.len()) > most_bytes => {
            Err(io::Error::new(ErrorKind::FileTooLarge, format!("it wrote more than {most_bytes} bytes")))
        }
        None if began.elapsed() > timeout => Err(ErrorKind::TimedOut.into()),
        None if interrupt::requested() => Err(ErrorKind::Interrupted.into()),
        status => Ok(status),
    });
    if ended.is_err() {
        child.kill()?;
        child.wait()?;
    }
    let read = |mut file: std::fs::File| {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.take(most_bytes).read_to_end(&mut bytes).map(|_| bytes)
    };
    Ok(Output { status: ended?, stdout: read(stdout)?, stderr: read(stderr)? })
}
