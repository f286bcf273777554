//! Waits for objects to reach a state, and shows the object when it does not.

use super::wait::{eventually, patience, stays, within};
use super::world::World;
use serde_json::Value;
use std::time::Duration;

/// The garbage collector looks for new kinds every 30 s, and then backs off.
const COLLECTOR_LAG: Duration = Duration::from_secs(100);

/// Like [`eventually`], for what may need the garbage collector.
#[track_caller]
pub fn after_collection<T>(what: &str, attempt: impl FnMut() -> Result<T, String>) -> T {
    within(patience() + COLLECTOR_LAG, what, attempt)
}

#[track_caller]
/// What a short record in a parent's status says besides its children.
pub fn recorded(parent: &Value) -> Value {
    serde_json::from_str(parent["status"]["bylaw"]["details"].as_str().unwrap_or("{}")).unwrap()
}

pub fn uid(object: &Value) -> &str {
    object["metadata"]["uid"].as_str().unwrap()
}

/// The condition of this type, or null.
pub fn condition<'a>(object: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

fn is_current(object: &Value) -> bool {
    object["status"]["observedGeneration"] == object["metadata"]["generation"]
}

fn show(mut object: Value) -> String {
    object["metadata"].as_object_mut().map(|metadata| metadata.remove("managedFields"));
    format!("it is: {object:#}")
}

impl World {
    #[track_caller]
    pub fn wait_for(&self, reference: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{reference} {what}"), || match self.find(reference) {
            Some(object) if holds(&object) => Ok(object),
            Some(object) => Err(show(object)),
            None => Err("it does not exist".into()),
        })
    }

    /// Waits for the value at a JSON pointer. What is absent is null.
    #[track_caller]
    pub fn wait(&self, reference: &str, pointer: &str, wanted: impl Into<Value>) -> Value {
        let wanted = wanted.into();
        let what = format!("to have {wanted} at {pointer}");
        self.wait_for(reference, &what, |object| *object.pointer(pointer).unwrap_or(&Value::Null) == wanted)
    }

    #[track_caller]
    pub fn appears(&self, reference: &str) -> Value {
        self.wait_for(reference, "to appear", |_| true)
    }

    /// Waits for another object than `old` under this name.
    #[track_caller]
    pub fn replaced(&self, reference: &str, old: &Value) -> Value {
        self.wait_for(reference, "to be made again", |object| uid(object) != uid(old))
    }

    #[track_caller]
    pub fn gone(&self, reference: &str) {
        self.gone_within(patience(), reference);
    }

    /// Waits for a deletion that needs the garbage collector.
    #[track_caller]
    pub fn collected(&self, reference: &str) {
        self.gone_within(patience() + COLLECTOR_LAG, reference);
    }

    #[track_caller]
    fn gone_within(&self, limit: Duration, reference: &str) {
        within(limit, &format!("{reference} to go"), || self.find(reference).map_or(Ok(()), |it| Err(show(it))));
    }

    #[track_caller]
    pub fn stays_absent(&self, reference: &str) {
        stays(&format!("there is no {reference}"), || self.find(reference).is_none());
    }

    /// Watches that this very object is there and is not being deleted.
    #[track_caller]
    pub fn survives(&self, reference: &str, object: &Value) {
        stays(&format!("{reference} is the same object"), || {
            self.find(reference)
                .is_some_and(|now| uid(&now) == uid(object) && now["metadata"]["deletionTimestamp"].is_null())
        });
    }

    /// Watches that nothing writes to this object.
    #[track_caller]
    pub fn untouched(&self, reference: &str, object: &Value) {
        stays(&format!("{reference} is unchanged"), || self.find(reference).as_ref() == Some(object));
    }

    /// Waits until a Deployment has only pods of its current template, all available. A change that is not the
    /// parent's own leaves its generation as it is, so until then [`Self::ready`] may see the Ready from before.
    #[track_caller]
    pub fn rolled_out(&self, deployment: &str) -> Value {
        self.wait_for(deployment, "to be rolled out", |it| {
            let counts = ["replicas", "updatedReplicas", "availableReplicas"];
            is_current(it) && counts.iter().all(|count| it["status"][count] == it["spec"]["replicas"])
        })
    }

    /// Waits until the parent is Ready at its current generation.
    #[track_caller]
    pub fn ready(&self, parent: &str) -> Value {
        self.reports(parent, ["True", "False", "False"], "Ready", "Ready", &[])
    }

    /// Waits until the parent is Reconciling for this reason, with a message that holds each part.
    #[track_caller]
    pub fn reconciling(&self, parent: &str, reason: &str, parts: &[&str]) -> Value {
        self.reports(parent, ["False", "True", "False"], "Reconciling", reason, parts)
    }

    /// Waits until the parent is Stalled for this reason, with a message that holds each part.
    #[track_caller]
    pub fn stalled(&self, parent: &str, reason: &str, parts: &[&str]) -> Value {
        self.reports(parent, ["False", "False", "True"], "Stalled", reason, parts)
    }

    #[track_caller]
    fn reports(&self, parent: &str, statuses: [&str; 3], kind: &str, reason: &str, parts: &[&str]) -> Value {
        self.wait_for(parent, &format!("to be {kind} with reason {reason}, saying {parts:?}"), |parent| {
            let actual = ["Ready", "Reconciling", "Stalled"].map(|kind| &condition(parent, kind)["status"]);
            is_current(parent) && actual == statuses && self.gives(condition(parent, kind), reason, parts)
        })
    }

    /// The Events about an object in this world's namespace.
    pub fn events(&self, reference: &str) -> Vec<Value> {
        let reference = self.fill(reference);
        let (kind, name) = reference.split_once('/').unwrap();
        let about =
            |it: &Value| it["name"] == name && it["kind"].as_str().is_some_and(|k| k.eq_ignore_ascii_case(kind));
        self.list("event").into_iter().filter(|event| about(&event["involvedObject"])).collect()
    }

    /// Waits for a Warning Event with this reason, whose message holds each part.
    #[track_caller]
    pub fn warned(&self, reference: &str, reason: &str, parts: &[&str]) -> Value {
        eventually(&format!("a Warning {reason} about {reference}, saying {parts:?}"), || {
            let events = self.events(reference);
            let found = events.iter().find(|event| event["type"] == "Warning" && self.gives(event, reason, parts));
            let summary = |event: &Value| format!("{} {} {}\n", event["type"], event["reason"], event["message"]);
            found.cloned().ok_or_else(|| events.iter().map(summary).collect())
        })
    }

    /// `reason` may offer several, as `A|B`.
    fn gives(&self, report: &Value, reason: &str, parts: &[&str]) -> bool {
        let message = report["message"].as_str().unwrap_or_default();
        reason.split('|').any(|reason| report["reason"] == reason)
            && parts.iter().all(|part| message.contains(&self.fill(part)))
    }
}
