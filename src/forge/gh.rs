//! Requests through `gh api`, which holds the user's GitHub token so that we never see it.

use std::io::{BufRead, Cursor, ErrorKind};
use std::process::Command;

use ureq::http::{HeaderMap, HeaderName, HeaderValue};

use super::api::{Payload, Request, Response, Transport};
use crate::model::text::one_line;
use crate::model::{AtPath, Code, Result};
use crate::process::capture;

/// Keeps the user's settings from changing the output, and `gh` from contacting anything but the API.
const PLAIN: [(&str, &str); 7] = [
    ("GH_PROMPT_DISABLED", "1"),
    ("GH_NO_UPDATE_NOTIFIER", "1"),
    ("GH_TELEMETRY", "0"),
    ("GH_DEBUG", "0"),
    ("GH_FORCE_TTY", ""),
    ("CLICOLOR_FORCE", "0"),
    ("NO_COLOR", "1"),
];

pub struct Gh {
    pub host: String,
    pub env: Vec<(String, String)>,
}

impl Transport for Gh {
    fn send(&self, request: &Request) -> Result<Response> {
        let mut command = Command::new("gh");
        command.args(["api", "--include", "--hostname", &self.host, "--method", request.method.as_str()]);
        command.args(request.headers().iter().map(|(name, value)| format!("--header={name}: {value}")));
        let mut input = String::new();
        match request.payload {
            Payload::None => {}
            Payload::Json(value) => {
                input = value.to_string();
                command.arg("--input=-");
            }
            // By name, because `gh` sends the length that an upload needs only for a named file.
            Payload::Upload(file) => {
                command.arg("--input").arg(std::path::absolute(file).at(file)?);
            }
            // These bytes are hashed, and reach no terminal.
            Payload::Download => {
                command.arg("--allow-escape-sequences");
            }
        }
        command.args(["--", request.path]).envs(PLAIN).envs(self.env.iter().cloned());
        let output =
            capture(command, input.as_bytes(), request.timeout(), request.most_bytes()).map_err(|cause| match cause
                .kind()
            {
                ErrorKind::NotFound => {
                    Code::Forge.error(format!("cannot run gh, which GitHub is reached through: {cause}"))
                }
                ErrorKind::Interrupted => Code::Interrupted.error("a signal stopped gh"),
                _ => request.failed(format!("gh: {cause}")),
            })?;

        // `gh` fails for an HTTP or GraphQL error too, and those are answers. JSON that was cut short
        // does not parse, but only the exit status shows that a file was.
        let cut_short = !output.status.success() && matches!(request.payload, Payload::Download);
        parse(output.stdout)
            .filter(|response| !(cut_short && response.status == 200))
            .ok_or_else(|| request.failed(one_line(&String::from_utf8_lossy(&output.stderr), 500)))
    }
}

/// Reads a status line, headers and an empty line, and leaves the body.
fn parse(output: Vec<u8>) -> Option<Response> {
    let mut body = Cursor::new(output);
    let mut lines = (&mut body).split(b'\n');
    let status = str::from_utf8(&lines.next()?.ok()?).ok()?.split_whitespace().nth(1)?.parse().ok()?;
    let mut headers = HeaderMap::new();
    loop {
        let line = lines.next()?.ok()?;
        let Some(colon) = line.iter().position(|&byte| byte == b':') else { break };
        let value = HeaderValue::from_bytes(line[colon + 1..].trim_ascii()).ok()?;
        headers.try_append(HeaderName::from_bytes(&line[..colon]).ok()?, value).ok()?;
    }
    Some(Response { status, headers, body: Box::new(body) })
}
