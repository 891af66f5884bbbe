//! Which forge a remote is on, and how to sign in to it.

use std::fmt;

use percent_encoding::percent_decode_str;
use ureq::http::Uri;

use super::api::{Api, escape};
use super::direct::{Direct, Secret};
use super::gh::Gh;
use super::gitea::Gitea;
use super::github::GitHub;
use super::{Forge, rest::Rest};
use crate::model::parse::words;
use crate::model::{Code, Error, Result};

/// The git config key that names the kind of forge.
pub const KIND_KEY: &str = "progression.forge";
/// The git config key that gives the repository's web URL.
pub const URL_KEY: &str = "progression.forgeUrl";
const TOKEN_VARIABLE: &str = "GITEA_TOKEN";

words! {
    Kind {
        GitHub "github",
        Gitea "gitea",
    }
}

/// A repository on a forge. It displays as its web URL, which is what to ask git's credential helper about.
#[derive(Debug, Clone)]
pub struct Address {
    pub kind: Kind,
    place: Place,
}

/// What the caller knows about signing in.
#[derive(Clone, Default)]
pub struct Access {
    /// From git's credential helper. Gitea uses them if there is neither `GITEA_TOKEN` nor a password in the URL.
    pub credentials: Option<Credentials>,
    /// Variables that override this process's own, for `GITEA_TOKEN` and for `gh`.
    pub env: Vec<(String, String)>,
}

#[derive(Clone)]
pub struct Credentials {
    pub username: String,
    /// A password or a token.
    pub password: String,
}

impl Address {
    /// `kind` and `web_url` are the values of [`KIND_KEY`] and [`URL_KEY`].
    pub fn parse(remote_url: &str, kind: Option<&str>, web_url: Option<&str>) -> Result<Self> {
        // A URL may hold a password, so no message repeats one.
        let (url, what) = web_url.map_or((remote_url, "the remote's URL"), |url| (url, URL_KEY));
        let mut place = Place::parse(url).ok_or_else(|| {
            Code::Forge
                .error(format!("{what} does not name a host, an owner and a repository"))
                .next(format!("git config {URL_KEY} https://HOST/OWNER/REPOSITORY"))
        })?;
        if let Some(remote) = Place::parse(remote_url).filter(|remote| remote.origin() == place.origin()) {
            place.secret = place.secret.or(remote.secret);
        }
        let ask = |error: Error| error.next(format!("git config {KIND_KEY} gitea (or github)"));
        let kind = match kind {
            Some(word) => word.parse().map_err(|cause| ask(Code::Forge.error(format!("{KIND_KEY}: {cause}"))))?,
            None => evident_kind(&place.host)
                .ok_or_else(|| ask(Code::Forge.error(format!("cannot tell which forge runs on {}", place.host))))?,
        };
        Ok(Self { kind, place })
    }

    /// Whether [`Self::connect`] needs `access.credentials`. If not, spare the user the credential helper.
    pub fn needs_credentials(&self, access: &Access) -> bool {
        self.kind == Kind::Gitea && self.secret(access).is_none()
    }

    /// Sends nothing yet.
    pub fn connect(&self, access: &Access) -> Result<Box<dyn Forge>> {
        let Place { scheme, host, prefix, owner, name, .. } = &self.place;
        let (owner, name) = (owner.clone(), name.clone());
        Ok(match self.kind {
            Kind::GitHub => {
                let transport = Box::new(Gh { host: host.clone(), env: access.env.clone() });
                Box::new(Rest(GitHub(Api { transport, root: String::new(), owner, name })))
            }
            Kind::Gitea => {
                let secret = self.secret(access).ok_or_else(|| {
                    Code::Forge
                        .error(format!("there is no token for {self}"))
                        .fact(format!("set {TOKEN_VARIABLE}, or store one with git's credential helper"))
                })?;
                let transport = Box::new(Direct::new(format!("{scheme}://{host}{prefix}"), secret));
                Box::new(Rest(Gitea(Api { transport, root: "api/v1/".to_owned(), owner, name })))
            }
        })
    }

    fn secret(&self, access: &Access) -> Option<Secret> {
        let given = access.env.iter().rfind(|(name, _)| name == TOKEN_VARIABLE).map(|(_, value)| value.clone());
        let token = given.or_else(|| std::env::var(TOKEN_VARIABLE).ok()).map(|token| token.trim().to_owned());
        let basic = |c: &Credentials| Secret::basic(format!("{}:{}", c.username, c.password));
        (token.filter(|token| !token.is_empty()).as_deref().map(Secret::token))
            .or_else(|| self.place.secret.clone())
            .or_else(|| access.credentials.as_ref().map(basic))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Place { scheme, host, prefix, owner, name, .. } = &self.place;
        write!(f, "{scheme}://{host}{prefix}/{owner}/{name}")
    }
}

fn evident_kind(host: &str) -> Option<Kind> {
    if host == "github.com" || host.ends_with(".ghe.com") {
        return Some(Kind::GitHub);
    }
    host.starts_with("gitea.").then_some(Kind::Gitea)
}

#[derive(Debug, Clone)]
struct Place {
    scheme: &'static str,
    /// With the port of its web server, if the URL gives one.
    host: String,
    /// The path that the forge is served under: empty, or starting with `/`.
    prefix: String,
    owner: String,
    name: String,
    secret: Option<Secret>,
}

impl Place {
    fn parse(url: &str) -> Option<Self> {
        let uri: Uri = if url.contains("://") {
            url.parse().ok()?
        } else {
            let (host, path) = url.split_once(':').filter(|(host, _)| !host.contains('/'))?;
            format!("ssh://{host}/{}", path.trim_start_matches('/')).parse().ok()?
        };
        let authority = uri.authority()?.as_str();
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (scheme, host, user) = match uri.scheme_str()? {
            "http" => ("http", host, user),
            "https" => ("https", host, user),
            // The SSH port and user say nothing about the web server.
            "ssh" | "git+ssh" | "git" => ("https", uri.host()?, ""),
            _ => return None,
        };
        let host = match host.to_ascii_lowercase().as_str() {
            "ssh.github.com" | "www.github.com" => "github.com".to_owned(),
            host => host.to_owned(),
        };
        let path = uri.path().trim_end_matches('/');
        let (rest, name) = path.strip_suffix(".git").unwrap_or(path).rsplit_once('/')?;
        let (prefix, owner) = rest.rsplit_once('/')?;
        let plain = |part: &str| !matches!(part, "" | "." | "..") && escape(part) == part;
        (plain(owner) && plain(name) && !host.is_empty()).then(|| Self {
            scheme,
            host,
            prefix: prefix.to_owned(),
            owner: owner.to_owned(),
            name: name.to_owned(),
            secret: user.contains(':').then(|| Secret::basic(Vec::from_iter(percent_decode_str(user)))),
        })
    }

    fn origin(&self) -> (&str, &str) {
        (self.scheme, &self.host)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_token() -> Access {
        Access { env: vec![(TOKEN_VARIABLE.to_owned(), String::new())], credentials: None }
    }

    #[test]
    fn every_form_of_url_gives_the_web_url() {
        for (remote, kind, web) in [
            ("https://github.com/o/r.git", Kind::GitHub, "https://github.com/o/r"),
            ("git@GitHub.com:o/r.js", Kind::GitHub, "https://github.com/o/r.js"),
            ("ssh://git@ssh.github.com:443/o/r.git/", Kind::GitHub, "https://github.com/o/r"),
            ("http://u:p@gitea.test:3000/git/o/r.git", Kind::Gitea, "http://gitea.test:3000/git/o/r"),
        ] {
            let address = Address::parse(remote, None, None).unwrap();
            assert_eq!((address.kind, address.to_string().as_str()), (kind, web));
        }
    }

    #[test]
    fn an_error_names_the_key_to_set_and_no_password() {
        for (remote, kind, key) in [
            ("https://u:hunter2@github.com.test/o/r", None, "progression.forge "),
            ("https://u:hunter2@git.test/o/r", Some("gitlab"), "progression.forge "),
            ("https://u:hunter2@git.test/r", Some("gitea"), URL_KEY),
            ("/srv/o/r.git", Some("gitea"), URL_KEY),
        ] {
            let error = Address::parse(remote, kind, None).unwrap_err();
            assert!(!format!("{error:?}").contains("hunter2"));
            assert!(error.next.unwrap().contains(key), "{remote}");
        }
    }

    #[test]
    fn a_password_in_the_url_stays_with_its_host() {
        let at = |web| Address::parse("https://u:hunter2@git.test/o/r", Some("gitea"), Some(web)).unwrap();
        assert!(!at("https://git.test/o/other").needs_credentials(&without_token()));
        assert!(at("https://other.test/o/r").needs_credentials(&without_token()));
        assert!(!format!("{:?}", at("https://git.test/o/r")).contains("hunter2"));
    }
}
