//! Whether a live object is doing its job.

use serde_json::Value;

use super::group_of;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Health {
    Ready,
    /// Not ready yet, and why.
    Progressing(Box<str>),
    /// It will not get ready by waiting, and why.
    Failed(Box<str>),
}

impl Health {
    pub fn is_ready(&self) -> bool {
        *self == Health::Ready
    }
}

fn progressing(why: impl Into<Box<str>>) -> Health {
    Health::Progressing(why.into())
}

/// The condition of this type in an object's status.
pub fn condition<'a>(object: &'a Value, wanted: &str) -> Option<&'a Value> {
    object["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == wanted)
}

fn holds<'a>(object: &'a Value, wanted: &str) -> Option<&'a Value> {
    condition(object, wanted).filter(|condition| condition["status"] == "True")
}

fn explanation(condition: &Value) -> Box<str> {
    let text =
        ["message", "reason", "type"].iter().find_map(|key| condition[key].as_str().filter(|text| !text.is_empty()));
    text.unwrap_or_default().into()
}

/// Whether the status is about an earlier spec. An autoscaler's `observedGeneration` is not kept up.
pub fn is_behind(object: &Value) -> bool {
    let generations = object["status"]["observedGeneration"].as_i64().zip(object["metadata"]["generation"].as_i64());
    generations.is_some_and(|(seen, latest)| seen < latest) && object["kind"] != "HorizontalPodAutoscaler"
}

pub fn health(object: &Value) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return progressing("it is being deleted");
    }
    let kind =
        (group_of(object["apiVersion"].as_str().unwrap_or_default()), object["kind"].as_str().unwrap_or_default());
    // A workload that no controller has seen has an empty status, which would pass for zero replicas all ready.
    let unseen = kind.0 == "apps" && kind.1 != "ControllerRevision" && status["observedGeneration"].is_null();
    if unseen || is_behind(object) {
        return progressing("its controller has not seen the latest change");
    }
    let replicas = spec["replicas"].as_i64().unwrap_or(1);
    let until = |met: bool, why: &str| if met { Health::Ready } else { progressing(why) };
    match kind {
        ("apps", "Deployment") => deployment(object, replicas),
        ("apps", "StatefulSet") => stateful_set(object, replicas),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => {
            counts(status, &[("availableReplicas", replicas, "available")])
        }
        ("apps", "DaemonSet") => {
            let wanted = status["desiredNumberScheduled"].as_i64().unwrap_or(0);
            let updated = if spec["updateStrategy"]["type"] == "OnDelete" { 0 } else { wanted };
            counts(status, &[("updatedNumberScheduled", updated, "updated"), ("numberAvailable", wanted, "available")])
        }
        ("batch", "Job") => match holds(object, "Failed") {
            Some(failed) => Health::Failed(explanation(failed)),
            None => until(holds(object, "Complete").is_some(), "it has not finished"),
        },
        ("", "Pod") => match status["phase"].as_str() {
            Some("Failed") => Health::Failed("it has failed".into()),
            phase => until(phase == Some("Succeeded") || holds(object, "Ready").is_some(), "it is not ready"),
        },
        ("", "PersistentVolumeClaim") if status["phase"] == "Lost" => Health::Failed("its volume is lost".into()),
        ("", "PersistentVolumeClaim") => until(status["phase"] == "Bound", "it is not bound to a volume"),
        ("", "Service") => {
            let addressed = status["loadBalancer"]["ingress"].as_array().is_some_and(|all| !all.is_empty());
            until(addressed || spec["type"] != "LoadBalancer", "its load balancer has no address")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => {
            until(holds(object, "Established").is_some(), "it is not established")
        }
        ("apiregistration.k8s.io", "APIService") => until(holds(object, "Available").is_some(), "it is not available"),
        _ => by_conditions(object),
    }
}

fn deployment(object: &Value, replicas: i64) -> Health {
    if let Some(stuck) = condition(object, "Progressing").filter(|it| it["reason"] == "ProgressDeadlineExceeded") {
        return Health::Failed(explanation(stuck));
    }
    let status = &object["status"];
    match counts(status, &[("updatedReplicas", replicas, "updated"), ("availableReplicas", replicas, "available")]) {
        Health::Ready if status["replicas"].as_i64().unwrap_or(0) > replicas => {
            progressing("old pods are still running")
        }
        Health::Ready => Health::Ready,
        unready => holds(object, "ReplicaFailure").map_or(unready, |failure| progressing(explanation(failure))),
    }
}

fn stateful_set(object: &Value, replicas: i64) -> Health {
    let strategy = &object["spec"]["updateStrategy"];
    let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
    let updated = if strategy["type"] == "OnDelete" { 0 } else { replicas.saturating_sub(partition) };
    counts(&object["status"], &[("updatedReplicas", updated, "updated"), ("readyReplicas", replicas, "ready")])
}

/// Ready when each status field has reached its wanted count.
fn counts(status: &Value, wanted: &[(&str, i64, &str)]) -> Health {
    let short = wanted.iter().find_map(|&(field, wanted, word)| {
        let count = status[field].as_i64().unwrap_or(0);
        (count < wanted).then(|| progressing(format!("{count} of {wanted} pods are {word}")))
    });
    short.unwrap_or(Health::Ready)
}

/// Any other kind, as kstatus reads it.
fn by_conditions(object: &Value) -> Health {
    if let Some(stalled) = holds(object, "Stalled") {
        return Health::Failed(explanation(stalled));
    }
    let generation = object["metadata"]["generation"].as_i64();
    let stale = |ready: &Value| ready["observedGeneration"].as_i64().is_some_and(|seen| Some(seen) < generation);
    match holds(object, "Reconciling").or(condition(object, "Ready").filter(|ready| ready["status"] != "True")) {
        Some(unready) => progressing(explanation(unready)),
        None if condition(object, "Ready").is_some_and(stale) => {
            progressing("its controller has not seen the latest change")
        }
        None => Health::Ready,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(api_version: &str, kind: &str, spec: Value, status: Value) -> Health {
        health(
            &json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}, "spec": spec, "status": status}),
        )
    }

    #[test]
    fn a_deployment_is_ready_only_when_its_latest_pods_have_replaced_the_old() {
        let with = |status| of("apps/v1", "Deployment", json!({"replicas": 2}), status);
        let status = |seen, all, updated, available| json!({"observedGeneration": seen, "replicas": all, "updatedReplicas": updated, "availableReplicas": available});
        assert_eq!(with(status(2, 2, 2, 2)), Health::Ready);
        assert_eq!(with(status(1, 2, 2, 2)), progressing("its controller has not seen the latest change"));
        assert_eq!(with(json!({})), progressing("its controller has not seen the latest change"));
        assert_eq!(with(status(2, 3, 1, 2)), progressing("1 of 2 pods are updated"));
        assert_eq!(with(status(2, 3, 2, 2)), progressing("old pods are still running"));
    }

    #[test]
    fn a_job_is_ready_when_complete_and_failed_when_it_gave_up() {
        let with = |kind| {
            of("batch/v1", "Job", json!({}), json!({"conditions": [{"type": kind, "status": "True", "reason": "Why"}]}))
        };
        assert_eq!(with("Complete"), Health::Ready);
        assert_eq!(with("Failed"), Health::Failed("Why".into()));
        assert_eq!(with("Suspended"), progressing("it has not finished"));
    }

    #[test]
    fn other_kinds_follow_their_conditions() {
        let with = |conditions| of("example.com/v1", "Thing", json!({}), json!({"conditions": conditions}));
        assert_eq!(with(json!([])), Health::Ready);
        assert_eq!(with(json!([{"type": "Ready", "status": "False", "message": "no"}])), progressing("no"));
        assert_eq!(with(json!([{"type": "Stalled", "status": "True", "message": "no"}])), Health::Failed("no".into()));
        assert!(!with(json!([{"type": "Ready", "status": "True", "observedGeneration": 1}])).is_ready());
    }
}
