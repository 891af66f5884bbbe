//! The built-in channel: a tag on the remote and, if asked for, its release on the forge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Outlet, assets};
use crate::effects::{Attempt, pull, shell};
use crate::forge::{Forge, Release};
use crate::git::Update;
use crate::model::{Digest, Fault, Oid, Result, text};
use crate::process::{disk, fault};

pub struct Tag<'a> {
    outlet: &'a Outlet<'a>,
    name: String,
    /// If the channel makes a release.
    forge: Option<Box<dyn Forge>>,
}

/// What this clone set out to publish. It is on the disk before anything is sent.
#[derive(Serialize, Deserialize)]
struct Sent {
    tag: String,
    assets: BTreeMap<String, Digest>,
}

impl<'a> Tag<'a> {
    /// `None` for a channel that has commands of its own.
    pub fn of(outlet: &'a Outlet<'a>) -> Attempt<Option<Self>> {
        let Some(script) = &outlet.channel.tag else { return Ok(None) };
        let job = outlet.start("tag", script)?;
        let exit = shell::finish(&job)?;
        if !exit.success() {
            return Err(Fault::ChannelUnknown.with(outlet.failure("tag", &job, exit.status)).into());
        }
        let name = String::from_utf8_lossy(&disk::read_capped(job.stdout())?.unwrap_or_default()).trim().to_owned();
        if name.starts_with('-') || gix_validate::tag::name(name.as_str().into()).is_err() {
            return Err(Fault::ChannelUnknown.with(outlet.failure("tag", &job, "printed no valid tag name")).into());
        }
        let forge = outlet.channel.release.then(|| pull::connect(outlet.scene.store)).transpose()?;
        Ok(Some(Self { outlet, name, forge }))
    }

    /// The baseline: anything under this name counts, unless it is a publication of ours that is not whole.
    pub fn is_taken(&self) -> Attempt<bool> {
        if self.sent().is_some() && self.target()?.is_none_or(|target| target == self.landed()) {
            return self.is_published();
        }
        Ok(self.target()?.is_some() || self.release()?.is_some())
    }

    pub fn is_published(&self) -> Attempt<bool> {
        let tagged = self.target()? == Some(self.landed());
        if !tagged || self.forge.is_none() {
            return Ok(tagged);
        }
        let Some(release) = self.release()?.filter(|release| !release.draft) else { return Ok(false) };
        let Some(sent) = self.sent() else {
            return Err(Fault::ChannelUnknown.with(["only the clone that built the assets has their digests"]).into());
        };
        Ok(sent.assets.iter().all(|(name, digest)| release.assets.get(name) == Some(digest)))
    }

    /// Does what is still missing. The release becomes public last, with all of its assets.
    pub fn publish(&self) -> Attempt<()> {
        let (target, release) = (self.target()?, self.release()?);
        let foreign = self.sent().is_none() && (target.is_some() || release.is_some());
        if foreign || target.is_some_and(|target| target != self.landed()) {
            return Err(Fault::PublishFailed.with([format!("someone else has made {} meanwhile", self.name)]).into());
        } else if release.is_some_and(|release| !release.draft) {
            return Ok(());
        }
        let assets = assets::build(self.outlet)?;
        let digests = assets.iter().map(|(name, asset)| (name.clone(), asset.digest.clone()));
        let sent = Sent { tag: self.name.clone(), assets: digests.collect() };
        disk::write_durable(self.note(), serde_json::to_vec(&sent).expect("it has string keys"))?;

        let task = self.outlet.scene.task;
        let subject = text::one_line(&task.contract.objective, 200);
        if target.is_none() {
            self.push(&format!("{subject}\n\nTask: {}\n", task.id()))?;
        }
        fault::point("tag-pushed");
        let Some(forge) = &self.forge else { return Ok(()) };
        // Indented, the objective is no markup and mentions nobody.
        forge.draft_release(&self.name, &format!("Task `{}`:\n\n    {subject}\n", task.id()))?;
        for (name, asset) in &assets {
            forge.upload_asset(&self.name, name, &asset.path)?;
            fault::point("asset-uploaded");
        }
        Ok(forge.publish_release(&self.name)?)
    }

    /// Under a lease on there being no such tag.
    fn push(&self, message: &str) -> Result<()> {
        let scene = self.outlet.scene;
        let (repo, remote) = (scene.store.repo(), scene.store.require_remote()?);
        let object = repo.write_tag(&self.name, self.landed(), message)?;
        let update = Update { name: format!("refs/tags/{}", self.name), old: None, new: Some(object) };
        repo.push(&remote.name, &[update], true, scene.lock)
    }

    fn landed(&self) -> Oid {
        self.outlet.site.head
    }

    fn target(&self) -> Result<Option<Oid>> {
        let store = self.outlet.scene.store;
        store.repo().remote_tag(&store.require_remote()?.name, &self.name)
    }

    fn release(&self) -> Result<Option<Release>> {
        self.forge.as_ref().map_or(Ok(None), |forge| forge.release(&self.name))
    }

    fn note(&self) -> PathBuf {
        let scene = self.outlet.scene;
        scene.store.artifacts(scene.task).join(format!("sent-{}.json", self.outlet.name))
    }

    fn sent(&self) -> Option<Sent> {
        serde_json::from_slice(&std::fs::read(self.note()).ok()?).ok().filter(|sent: &Sent| sent.tag == self.name)
    }
}
