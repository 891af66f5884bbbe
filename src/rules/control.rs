//! The rules of the repository's own chain: the hold on all tasks, and explanations.

use std::collections::BTreeMap;

use super::Facts;
use super::people::{require_power, require_signer};
use crate::model::{Code, Control, ControlEvent, ControlStep, Note, Power, Result, SCHEMA};

pub fn apply(previous: Option<&Control>, event: &ControlEvent, facts: &dyn Facts) -> Result<Control> {
    let mut control = match previous {
        Some(previous) => Control { event: event.clone(), ..previous.clone() },
        None => {
            Control { schema: SCHEMA, repository: None, hold: None, explained: BTreeMap::new(), event: event.clone() }
        }
    };
    if !matches!(event.step, ControlStep::Founded(_)) {
        let policy = facts.policy(event.authority)?;
        require_signer(&policy, &event.actor)?;
        require_power(&policy, &event.actor, &[Power::Operate], "hold all tasks or explain a commit")?;
    }
    if let Some(previous) = previous.map(|previous| &previous.event).filter(|event| event.actor.signer.is_some())
        && !facts.contains(event.authority, previous.authority)?
        && facts.policy_id(event.authority)? != facts.policy_id(previous.authority)?
    {
        return Err(Code::StalePolicy.error("the policy is older than that of the last hold or explanation"));
    }
    let note = |why: &str| Note { by: event.actor.clone(), at: event.at, text: why.to_owned() };
    match &event.step {
        ControlStep::Founded(id) => control.repository = Some(id.clone()),
        ControlStep::Held { why } => control.hold = Some(note(why)),
        ControlStep::Lifted => {
            _ = control.hold.take().ok_or_else(|| Code::NoChange.error("there is no hold on all tasks"))?
        }
        ControlStep::Explained { commit, why } => _ = control.explained.insert(*commit, note(why)),
    }
    Ok(control)
}
