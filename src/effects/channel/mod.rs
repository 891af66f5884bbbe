//! Channels: publishes the landed commit once, and asks each channel whether it has it.

mod assets;
mod tag;

use std::time::Duration;

use super::checkout::Checkout;
use super::shell::{self, Site};
use super::{Attempt, ReadBack, Scene};
use crate::model::{ARTIFACTS, Channel, Fault, Name, Outcome, Publication, Span};
use crate::process::clock::Instant;
use crate::process::{Job, JobState, Launch, fault, interrupt};
use crate::rules::Facts;

/// How late a channel may show a publication, unless git config `progression.publishWait` says otherwise.
const PUBLISH_WAIT: Span = Span(Duration::from_secs(10));

/// One channel, and a checkout of the landed commit for its commands.
struct Outlet<'a> {
    scene: &'a Scene<'a>,
    name: &'a Name,
    channel: &'a Channel,
    site: &'a Site,
}

fn with_outlet<T>(scene: &Scene<'_>, name: &Name, act: impl FnOnce(&Outlet<'_>) -> Attempt<T>) -> Attempt<T> {
    let channel = scene.judge.policy.channels.get(name);
    let channel = channel.ok_or_else(|| Fault::ChannelUnknown.with([format!("the policy has no channel {name}")]))?;
    let landed = scene.task.record.landed.ok_or_else(|| Fault::ChannelUnknown.with(["nothing has landed"]))?;
    if !scene.store.facts.contains(scene.judge.seat.tip, landed.commit)? {
        return Err(Fault::ChannelUnknown.with([format!("{} is no longer on the base", landed.commit.short())]).into());
    }
    let (checkout, site) = Checkout::of(scene, landed.commit, landed.replaced)?;
    let done = act(&Outlet { scene, name, channel, site: &site });
    checkout.release(scene, &site, None)?;
    done
}

impl Outlet<'_> {
    fn timeout(&self) -> Duration {
        self.channel.timeout.unwrap_or(Span::TIMEOUT).0
    }

    /// Starts a command that runs at most once for the intent.
    fn start(&self, key: &str, script: &str) -> Attempt<Job> {
        let (job, command) = (Job::at(self.scene.dir.join(key)), self.scene.shell(self.site, key, script)?);
        job.start(Launch { command, stdin: None, timeout: self.timeout(), durable: true, split_output: key == "tag" })?;
        Ok(job)
    }

    /// The facts of a command that failed. Its output stays on this machine.
    fn failure(&self, key: &str, job: &Job, status: impl std::fmt::Display) -> [String; 2] {
        let log = format!("its log is {ARTIFACTS}/{}/log", shell::name_of(&job.dir));
        [format!("{key} of {} {status}", self.name), log]
    }

    fn confirm(&self) -> Attempt<bool> {
        let command = self.scene.shell(self.site, "confirm", self.channel.confirm.as_deref().unwrap_or("exit 2"))?;
        let job = self.scene.start("confirm", command, self.timeout())?;
        let exit = shell::finish(&job)?;
        match exit.code() {
            Some(code @ (0 | 1)) => Ok(code == 0),
            _ => Err(Fault::ChannelUnknown.with(self.failure("confirm", &job, exit.status)).into()),
        }
    }
}

pub fn probe(scene: &Scene<'_>, name: &Name) -> Attempt<Outcome> {
    let attempted = scene.task.record.channels.get(name) == Some(&Publication::Attempted);
    let wait = scene.store.repo().config("progression.publishWait").map_or(Ok(PUBLISH_WAIT), |text| text.parse())?;
    let present = with_outlet(scene, name, |outlet| {
        (scene.say)(&format!("asking channel {name}"));
        let tag = tag::Tag::of(outlet)?;
        if !attempted {
            return tag.map_or_else(|| outlet.confirm(), |tag| tag.is_taken());
        }
        let began = Instant::now();
        while !tag.as_ref().map_or_else(|| outlet.confirm(), tag::Tag::is_published)? {
            let Some(left) = wait.0.checked_sub(began.elapsed()) else { return Ok(false) };
            interrupt::sleep(began.elapsed().clamp(Duration::from_millis(250), Duration::from_secs(30)).min(left))?;
        }
        Ok(true)
    })?;
    Ok(Outcome::Probed { present })
}

pub fn publish(scene: &Scene<'_>, name: &Name) -> Attempt<Outcome> {
    with_outlet(scene, name, |outlet| {
        (scene.say)(&format!("publishing to {name}"));
        if let Some(tag) = tag::Tag::of(outlet)? {
            return tag.publish().map(|()| Outcome::Applied);
        }
        let job = outlet.start("publish", outlet.channel.publish.as_deref().unwrap_or("exit 2"))?;
        fault::point("publish-started");
        match job.wait()? {
            JobState::NotStarted => return Ok(Outcome::NotApplied),
            JobState::Exited(exit) if !exit.success() => {
                (scene.say)(&outlet.failure("publish", &job, exit.status).join(": "));
            }
            _ => {}
        }
        Ok(Outcome::Applied)
    })
}

/// However it ended, a publication that may have started is not made again. Its channel is asked.
/// A built-in channel starts no such command: it reads back each of its steps when it is performed.
pub fn read_back(scene: &Scene<'_>, _name: &Name) -> Attempt<ReadBack> {
    let never_started =
        scene.dir.exists() && matches!(Job::at(scene.dir.join("publish")).state()?, JobState::NotStarted);
    Ok(if never_started { ReadBack::NotApplied } else { ReadBack::Applied(Outcome::Applied) })
}
