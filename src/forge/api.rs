//! JSON over HTTP, however it travels: limits, pages, and what counts as a failure.

use std::fmt::Display;
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sha2::{Digest as _, Sha256};
use ureq::http::{HeaderMap, Method};

use crate::model::text::one_line;
use crate::model::{Code, Digest, Error, Result};

/// The most that Gitea serves by default.
const PAGE_SIZE: usize = 50;
const MOST_PAGES: usize = 1000;
const MOST_LIST_BYTES: usize = 256 << 20;

pub trait Transport: Send + Sync {
    /// Sends the request once. Any HTTP status is an answer.
    fn send(&self, request: &Request) -> Result<Response>;
}

pub struct Request<'a> {
    pub method: Method,
    pub path: &'a str,
    pub payload: Payload<'a>,
}

#[derive(Clone, Copy)]
pub enum Payload<'a> {
    None,
    Json(&'a Value),
    Upload(&'a Path),
    /// Sends nothing, and asks for a file's bytes.
    Download,
}

impl Request<'_> {
    pub fn timeout(&self) -> Duration {
        Duration::from_secs(match self.payload {
            Payload::None | Payload::Json(_) => 2 * 60,
            Payload::Upload(_) | Payload::Download => 30 * 60,
        })
    }

    /// The limit on the answer.
    pub fn most_bytes(&self) -> u64 {
        if matches!(self.payload, Payload::Download) { 2 << 30 } else { 32 << 20 }
    }

    pub fn headers(&self) -> &'static [(&'static str, &'static str)] {
        match self.payload {
            Payload::None => &[],
            Payload::Json(_) => &[("Content-Type", "application/json")],
            Payload::Upload(_) => &[("Content-Type", "application/octet-stream")],
            Payload::Download => &[("Accept", "application/octet-stream")],
        }
    }

    pub fn failed(&self, cause: impl Display) -> Error {
        Code::Forge.error(format!("{} {} got no whole answer from the forge", self.method, self.path)).fact(cause)
    }
}

pub struct Response {
    pub status: u16,
    pub headers: HeaderMap,
    /// Never longer than [`Request::most_bytes`].
    pub body: Box<dyn Read>,
}

/// A response that has been read whole, and is not a rate limit.
pub struct Answer {
    request: String,
    pub status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Answer {
    fn read(request: &Request, mut response: Response) -> Result<Self> {
        let mut body = Vec::new();
        response.body.read_to_end(&mut body).map_err(|cause| request.failed(cause))?;
        let Response { status, headers, .. } = response;
        let answer = Self { request: format!("{} {}", request.method, request.path), status, headers, body };
        // GitHub also gives 403 for a limit, and marks its secondary limits only in words.
        let spent = || answer.header("x-ratelimit-remaining") == Some("0") || answer.message().contains("rate limit");
        if status == 429 || (status == 403 && (answer.header("retry-after").is_some() || spent())) {
            return Err(answer.rate_limited());
        }
        Ok(answer)
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn rate_limited(&self) -> Error {
        let wait = self.header("retry-after").map(|after| format!("retry after: {}", one_line(after, 40)));
        Code::RateLimited.error(format!("the forge's rate limit stopped {}", self.request)).facts(wait)
    }

    /// The forge's own words for a failure.
    pub fn message(&self) -> String {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let messages: Vec<_> = [&body].into_iter().chain(details).filter_map(|each| each["message"].as_str()).collect();
        one_line(&messages.join(": "), 1000)
    }

    pub fn error(&self) -> Error {
        let message = Some(self.message()).filter(|message| !message.is_empty());
        Code::Forge.error(format!("the forge answered {} with HTTP {}", self.request, self.status)).facts(message)
    }

    pub fn success(&self) -> Result<()> {
        if (200..300).contains(&self.status) { Ok(()) } else { Err(self.error()) }
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.success()?;
        serde_json::from_slice(&self.body).map_err(|cause| {
            let cause = one_line(&cause.to_string(), 200);
            Code::Forge.error(format!("the forge's answer to {} cannot be read: {cause}", self.request))
        })
    }

    /// None for a 404.
    pub fn found<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        (self.status != 404).then(|| self.json()).transpose()
    }
}

/// The API of one repository.
pub struct Api {
    pub transport: Box<dyn Transport>,
    /// What the API's paths start with.
    pub root: String,
    pub owner: String,
    pub name: String,
}

impl Api {
    /// The whole path of something in the repository.
    pub fn path(&self, rest: &str) -> String {
        format!("{}repos/{}/{}/{rest}", self.root, self.owner, self.name)
    }

    /// Takes a whole path, as does `digest`. The other methods take one inside the repository.
    pub fn call(&self, method: Method, path: &str, payload: Payload) -> Result<Answer> {
        let request = Request { method, path, payload };
        Answer::read(&request, self.transport.send(&request)?)
    }

    /// Downloads a file, and keeps only its digest.
    pub fn digest(&self, path: &str) -> Result<Digest> {
        let request = Request { method: Method::GET, path, payload: Payload::Download };
        let response = self.transport.send(&request)?;
        if response.status != 200 {
            return Err(Answer::read(&request, response)?.error());
        }
        digest_of(response.body).map_err(|cause| request.failed(cause))
    }

    pub fn get(&self, rest: &str) -> Result<Answer> {
        self.call(Method::GET, &self.path(rest), Payload::None)
    }

    pub fn write(&self, method: Method, rest: &str, body: &Value) -> Result<Answer> {
        self.call(method, &self.path(rest), Payload::Json(body))
    }

    pub fn list<T: DeserializeOwned>(&self, rest: &str) -> Result<Vec<T>> {
        self.pages(rest, Option::unwrap_or_default, |_| false)
    }

    /// The first item that is `wanted`. Reads no page past it.
    pub fn find<T: DeserializeOwned>(&self, rest: &str, wanted: impl Fn(&T) -> bool) -> Result<Option<T>> {
        Ok(self.pages(rest, Option::unwrap_or_default, &wanted)?.into_iter().find(wanted))
    }

    /// The `items` of each page, up to the last page or one with an item that is `enough`.
    pub fn pages<P: DeserializeOwned, T>(
        &self,
        rest: &str,
        items: impl Fn(P) -> Vec<T>,
        enough: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let joint = if rest.contains('?') { '&' } else { '?' };
        let (mut all, mut bytes) = (Vec::new(), 0);
        for page in 1..=MOST_PAGES {
            // We number the pages ourselves, so that no link can send the token elsewhere.
            let answer = self.get(&format!("{rest}{joint}per_page={PAGE_SIZE}&limit={PAGE_SIZE}&page={page}"))?;
            let new = items(answer.json()?);
            let (empty, done) = (new.is_empty(), new.iter().any(&enough));
            all.extend(new);
            let linked = answer.header("link").is_some_and(|link| link.contains("rel=\"next\""));
            // Some of Gitea's lists give only a total, which counts the drafts that their pages hide.
            let total = answer.header("x-total-count").and_then(|total| total.parse().ok()).unwrap_or(0);
            let counted = all.len() < total && (!empty || page * PAGE_SIZE < total);
            if done || !(linked || counted) {
                return Ok(all);
            }
            bytes += answer.body.len();
            if bytes > MOST_LIST_BYTES {
                break;
            }
        }
        Err(Code::Forge.error(format!("the forge's list {rest} is over the limit of 1,000 pages or 256 MiB")))
    }
}

pub fn digest_of(mut bytes: impl Read) -> io::Result<Digest> {
    let (mut hasher, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
    loop {
        match bytes.read(&mut buffer)? {
            0 => return Ok(hasher.into()),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// Percent-encodes text for one part of a URL.
pub fn escape(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}
