//! Channels: publishes the landed commit once, and asks each channel whether it has it.

use std::time::Duration;

use super::checkout::Checkout;
use super::shell::{self, Site};
use super::{Attempt, ReadBack, Scene};
use crate::model::{Channel, Fault, Name, Outcome};
use crate::process::{Job, JobState, Launch, fault};

fn settings<'a>(scene: &'a Scene<'_>, name: &Name) -> Attempt<(&'a Channel, Duration)> {
    let channel = scene.judge.policy.channels.get(name);
    let channel = channel.ok_or_else(|| Fault::ChannelUnknown.with([format!("the policy has no channel {name}")]))?;
    Ok((channel, channel.timeout.map_or(Duration::from_secs(30 * 60), |span| span.0)))
}

fn landed_checkout<'a>(scene: &Scene<'a>) -> Attempt<(Checkout<'a>, Site)> {
    let landed = scene.task.record.landed.ok_or_else(|| Fault::ChannelUnknown.with(["nothing has landed"]))?;
    Checkout::of(scene, landed.commit, landed.replaced)
}

pub fn probe(scene: &Scene<'_>, name: &Name) -> Attempt<Outcome> {
    let (channel, timeout) = settings(scene, name)?;
    let (checkout, site) = landed_checkout(scene)?;
    (scene.say)(&format!("asking channel {name}"));
    let job = scene.start(
        "confirm",
        scene.shell(&site, "confirm", channel.confirm.as_deref().unwrap_or("exit 2"))?,
        timeout,
    )?;
    let exit = shell::finish(&job)?;
    checkout.release(scene, &site, None)?;
    match exit.code() {
        Some(code @ (0 | 1)) => Ok(Outcome::Probed { present: code == 0 }),
        _ => Err(Fault::ChannelUnknown.with([format!("confirm of {name} {}", exit.status)]).into()),
    }
}

pub fn publish(scene: &Scene<'_>, name: &Name) -> Attempt<Outcome> {
    let (channel, timeout) = settings(scene, name)?;
    let (checkout, site) = landed_checkout(scene)?;
    (scene.say)(&format!("publishing to {name}"));
    let command = scene.shell(&site, "publish", channel.publish.as_deref().unwrap_or("exit 2"))?;
    let job = Job::at(scene.dir.join("publish"));
    job.start(Launch { command, stdin: None, timeout, durable: true, split_output: false })?;
    fault::point("publish-started");
    let started = !matches!(job.wait()?, JobState::NotStarted);
    checkout.release(scene, &site, None)?;
    Ok(if started { Outcome::Applied } else { Outcome::NotApplied })
}

/// However it ended, a publication that may have started is not made again. Its channel is asked.
pub fn read_back(scene: &Scene<'_>, _name: &Name) -> Attempt<ReadBack> {
    let never_started =
        scene.dir.exists() && matches!(Job::at(scene.dir.join("publish")).state()?, JobState::NotStarted);
    Ok(if never_started { ReadBack::NotApplied } else { ReadBack::Applied(Outcome::Applied) })
}
