//! Requests that this process sends itself.

use std::fmt;
use std::fs::File;

use base64::prelude::{BASE64_STANDARD, Engine};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody, http};

use super::api::{Payload, Request, Response, Transport};
use crate::model::{AtPath, Result};

/// The value of an `Authorization` header.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn token(token: &str) -> Self {
        Self(format!("token {token}"))
    }

    /// From `user:password`.
    pub fn basic(pair: impl AsRef<[u8]>) -> Self {
        Self(format!("Basic {}", BASE64_STANDARD.encode(pair)))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

pub struct Direct {
    agent: Agent,
    /// The forge's URL, with no slash at its end.
    site: String,
    secret: Secret,
}

impl Direct {
    pub fn new(site: String, secret: Secret) -> Self {
        // With no idle connections, a write never goes out on one that the server has just closed.
        let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).max_idle_connections(0);
        // The system's authorities, as for git: a forge of one's own often has a private one.
        let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier);
        Self { agent: config.tls_config(tls.build()).build().new_agent(), site, secret }
    }

    fn run(&self, request: &Request, head: http::request::Builder, body: impl AsSendBody) -> Result<Response> {
        let failed = |cause: ureq::Error| request.failed(cause);
        let built = head.body(body).map_err(|cause| failed(cause.into()))?;
        let timed = self.agent.configure_request(built).timeout_global(Some(request.timeout())).build();
        let (head, body) = self.agent.run(timed).map_err(failed)?.into_parts();
        let body = Box::new(body.into_with_config().limit(request.most_bytes()).reader());
        Ok(Response { status: head.status.as_u16(), headers: head.headers, body })
    }
}

impl Transport for Direct {
    fn send(&self, request: &Request) -> Result<Response> {
        let head = http::Request::builder().method(&request.method).uri(format!("{}/{}", self.site, request.path));
        let head = request.headers().iter().fold(head, |head, &(name, value)| head.header(name, value));
        let head = head.header("Authorization", &self.secret.0);
        match request.payload {
            Payload::None => self.run(request, head, ()),
            Payload::Json(value) => self.run(request, head, value.to_string()),
            Payload::Upload(file) => self.run(request, head, File::open(file).at(file)?),
            Payload::Download => {
                let response = self.run(request, head, ())?;
                // A file may be in object storage, behind a signed link. That request has no secret of ours.
                match response.headers.get("location").filter(|_| (300..400).contains(&response.status)) {
                    Some(link) => self.run(request, http::Request::get(link.as_bytes()), ()),
                    None => Ok(response),
                }
            }
        }
    }
}
