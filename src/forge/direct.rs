//! Requests that this process sends itself.

use std::fmt;
use std::fs::File;

use ureq::{Agent, AsSendBody, http};

use super::api::{Payload, Request, Response, Transport};
use crate::model::{AtPath, Result};

#[derive(Clone)]
pub enum Secret {
    Token(String),
    /// `user:password`, percent-encoded as in a URL.
    Basic(String),
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[secret]")
    }
}

pub struct Direct {
    agent: Agent,
    scheme: &'static str,
    /// The host, and the path that the forge is served under.
    site: String,
    secret: Secret,
}

impl Direct {
    pub fn new(scheme: &'static str, site: String, secret: Secret) -> Self {
        // With no idle connections, a write never goes out on one that the server has just closed.
        let config = Agent::config_builder().http_status_as_error(false).max_redirects(0).max_idle_connections(0);
        Self { agent: config.build().new_agent(), scheme, site, secret }
    }

    fn run(&self, request: &Request, head: http::request::Builder, body: impl AsSendBody) -> Result<Response> {
        let (Secret::Token(secret) | Secret::Basic(secret)) = &self.secret;
        let failed = |cause: ureq::Error| request.failed(cause.to_string().replace(secret, "[secret]"));
        let built = head.body(body).map_err(|cause| failed(cause.into()))?;
        let timed = self.agent.configure_request(built).timeout_global(Some(request.timeout())).build();
        let (head, body) = self.agent.run(timed).map_err(failed)?.into_parts();
        let body = Box::new(body.into_with_config().limit(request.most_bytes()).reader());
        Ok(Response { status: head.status.as_u16(), headers: head.headers, body })
    }
}

impl Transport for Direct {
    fn send(&self, request: &Request) -> Result<Response> {
        let Self { scheme, site, .. } = self;
        let head = http::Request::builder().method(&request.method);
        let head = request.headers().iter().fold(head, |head, &(name, value)| head.header(name, value));
        let head = match &self.secret {
            Secret::Token(token) => head
                .uri(format!("{scheme}://{site}/{}", request.path))
                .header("Authorization", format!("token {token}")),
            Secret::Basic(user) => head.uri(format!("{scheme}://{user}@{site}/{}", request.path)),
        };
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
