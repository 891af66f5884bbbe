//! The stand-in's releases, with GitHub's traps: hidden and duplicate drafts, invented tags and empty assets.

use git_progression::model::Digest;
use serde_json::{Value, json};
use tiny_http::Response;

use super::super::try_git;
use super::WEB_URL;
use super::server::{Call, Reply, State, header, ok, page, refusal};

pub struct Asset {
    id: usize,
    release: String,
    name: String,
    /// None if the upload broke off.
    bytes: Option<Vec<u8>>,
}

impl State {
    fn asset_json(&self, asset: &Asset) -> Value {
        let digest = asset.bytes.as_ref().filter(|_| !self.null_digests).map(Digest::of_bytes);
        json!({
            "id": asset.id, "name": asset.name, "digest": digest.map(|digest| format!("sha256:{digest}")),
            "state": if asset.bytes.is_some() { "uploaded" } else { "starter" },
        })
    }

    pub(super) fn read_releases(&self, path: &[&str], call: &Call) -> Option<Reply> {
        let mut releases = self.list("releases").into_iter().rev();
        match path {
            [] => Some(page(releases.collect(), call, |items| json!(items))),
            ["tags", tag] => releases.find(|release| release["tag_name"] == *tag && release["draft"] == false).map(ok),
            ["assets", id] => {
                let asset = self.assets.iter().find(|asset| asset.id.to_string() == *id)?;
                if !call.wants_bytes {
                    return Some(ok(self.asset_json(asset)));
                }
                Some(
                    Response::from_data(asset.bytes.clone()?)
                        .with_header(header("Content-Type", "application/octet-stream")),
                )
            }
            [id, "assets"] => {
                let assets = self.assets.iter().filter(|asset| asset.release == *id);
                Some(page(assets.map(|asset| self.asset_json(asset)).collect(), call, |items| json!(items)))
            }
            _ => None,
        }
    }

    pub(super) fn write_releases(&mut self, method: &str, path: &[&str], call: &Call) -> Option<Reply> {
        match (method, path) {
            ("POST", []) => {
                let id = self.list("releases").len() + 1;
                self.add("releases", json!({
                    "draft": false, "html_url": format!("{WEB_URL}/releases/{id}"),
                    "upload_url": format!("http://uploads.github.localhost/repos/owner/project/releases/{id}/assets{{?name,label}}"),
                }));
                Some(self.change_release(id, call)?.with_status_code(201))
            }
            ("PATCH", [id]) => self.change_release(id.parse().ok()?, call),
            ("POST", [release, "assets"]) => {
                let name = call.query.get("name")?.clone();
                if self.assets.iter().any(|asset| asset.release == *release && asset.name == name) {
                    return Some(refusal(422, "Validation Failed"));
                }
                let bytes = (!call.broken).then(|| call.bytes.clone());
                self.assets.push(Asset { id: self.log.len(), release: release.to_string(), name, bytes });
                Some(ok(self.asset_json(self.assets.last()?)).with_status_code(201))
            }
            ("DELETE", ["assets", id]) => {
                self.assets.remove(self.assets.iter().position(|asset| asset.id.to_string() == *id)?);
                Some(Response::from_data([]).with_status_code(204))
            }
            _ => None,
        }
    }

    fn change_release(&mut self, id: usize, call: &Call) -> Option<Reply> {
        let release = self.lists.get_mut("releases")?.get_mut(id.checked_sub(1)?)?;
        release.as_object_mut()?.extend(call.json.as_object()?.clone());
        if release["draft"] == false {
            // This fails if the tag exists, which is the usual case.
            let _ = try_git(&self.bare, &["tag", release["tag_name"].as_str()?, "HEAD"]);
        }
        Some(ok(release.clone()))
    }
}
