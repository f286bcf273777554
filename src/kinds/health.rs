//! Whether a live object is doing its job.

use serde_json::Value;

use super::generation::{is_behind, is_stale};
use super::group_of;

/// The reasons that a Deployment gives while a rollout is under way.
const ROLLING: [&str; 3] = ["NewReplicaSetCreated", "FoundNewReplicaSet", "ReplicaSetUpdated"];
const SURPLUS: &str = "surplus pods are still running";
pub(crate) const UNSEEN: &str = "its controller has not seen the latest change";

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

fn fails<'a>(object: &'a Value, wanted: &str) -> Option<&'a Value> {
    condition(object, wanted).filter(|condition| condition["status"] == "False")
}

fn explanation(condition: &Value) -> Box<str> {
    let text =
        ["message", "reason", "type"].iter().find_map(|key| condition[key].as_str().filter(|text| !text.is_empty()));
    text.unwrap_or_default().into()
}

pub fn health(object: &Value) -> Health {
    if !object["metadata"]["deletionTimestamp"].is_null() {
        return progressing("it is being deleted");
    }
    let kind =
        (group_of(object["apiVersion"].as_str().unwrap_or_default()), object["kind"].as_str().unwrap_or_default());
    // A workload that no controller has seen has an empty status, which would pass for zero replicas all ready.
    let unseen = kind.0 == "apps" && kind.1 != "ControllerRevision" && object["status"]["observedGeneration"].is_null();
    if unseen || is_stale(&object["status"], object) {
        return progressing(UNSEEN);
    }
    match by_kind(kind, object) {
        Health::Ready if is_behind(object) => progressing(UNSEEN),
        health => health,
    }
}

fn until(met: bool, why: &str) -> Health {
    if met { Health::Ready } else { progressing(why) }
}

fn by_kind(kind: (&str, &str), object: &Value) -> Health {
    let (spec, status) = (&object["spec"], &object["status"]);
    let replicas = spec["replicas"].as_i64().unwrap_or(1);
    match kind {
        ("apps", "Deployment") => deployment(object, replicas),
        ("apps", "StatefulSet") => stateful_set(object, replicas),
        ("apps", "ReplicaSet") | ("", "ReplicationController") => replica_set(object, replicas),
        ("apps", "DaemonSet") => {
            let wanted = status["desiredNumberScheduled"].as_i64().unwrap_or(0);
            let updated = if spec["updateStrategy"]["type"] == "OnDelete" { 0 } else { wanted };
            counts(status, &[("updatedNumberScheduled", updated, "updated"), ("numberAvailable", wanted, "available")])
        }
        ("batch", "Job") => match holds(object, "Failed") {
            Some(failed) => Health::Failed(explanation(failed)),
            None => until(holds(object, "Complete").is_some(), "it has not finished"),
        },
        ("", "Pod") => pod(object),
        ("", "PersistentVolumeClaim") if status["phase"] == "Lost" => Health::Failed("its volume is lost".into()),
        ("", "PersistentVolumeClaim") => until(status["phase"] == "Bound", "it is not bound to a volume"),
        ("", "Service") => {
            let addressed = status["loadBalancer"]["ingress"].as_array().is_some_and(|all| !all.is_empty());
            until(addressed || spec["type"] != "LoadBalancer", "its load balancer has no address")
        }
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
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
        Health::Ready if has_surplus(status, replicas) => progressing("old pods are still running"),
        Health::Ready => {
            let is_rolling = |it: &&Value| it["reason"].as_str().is_some_and(|reason| ROLLING.contains(&reason));
            let objection = fails(object, "Available").or(holds(object, "Progressing").filter(is_rolling));
            objection.map_or(Health::Ready, |condition| progressing(explanation(condition)))
        }
        unready => holds(object, "ReplicaFailure").map_or(unready, |failure| progressing(explanation(failure))),
    }
}

fn stateful_set(object: &Value, replicas: i64) -> Health {
    let (strategy, status) = (&object["spec"]["updateStrategy"], &object["status"]);
    let partition = strategy["rollingUpdate"]["partition"].as_i64();
    let is_manual = strategy["type"] == "OnDelete";
    let updated = if is_manual { 0 } else { replicas.saturating_sub(partition.unwrap_or(0)) };
    let revisions = status["currentRevision"].as_str().zip(status["updateRevision"].as_str());
    let is_rolling = !is_manual && partition.is_none() && revisions.is_some_and(|(current, next)| current != next);
    match counts(status, &[("updatedReplicas", updated, "updated"), ("readyReplicas", replicas, "ready")]) {
        Health::Ready if has_surplus(status, replicas) => progressing(SURPLUS),
        Health::Ready => until(!is_rolling, "its update has not finished"),
        unready => unready,
    }
}

fn replica_set(object: &Value, replicas: i64) -> Health {
    let status = &object["status"];
    let labelled = if status["fullyLabeledReplicas"].is_null() { 0 } else { replicas };
    match counts(
        status,
        &[("availableReplicas", replicas, "available"), ("fullyLabeledReplicas", labelled, "labelled")],
    ) {
        Health::Ready => match holds(object, "ReplicaFailure") {
            Some(failure) => progressing(explanation(failure)),
            None => until(!has_surplus(status, replicas), SURPLUS),
        },
        unready => unready,
    }
}

/// A pod that is yet to be removed is counted too, and so can make up for a wanted one that is down.
fn has_surplus(status: &Value, replicas: i64) -> bool {
    status["replicas"].as_i64().is_some_and(|pods| pods > replicas)
}

fn pod(object: &Value) -> Health {
    let status = &object["status"];
    let mut containers = status["containerStatuses"].as_array().into_iter().flatten();
    match status["phase"].as_str() {
        Some("Failed") => Health::Failed("it has failed".into()),
        Some("Succeeded") => Health::Ready,
        Some("Running") | None if holds(object, "Ready").is_some() => Health::Ready,
        Some("Running") if containers.any(|it| it["state"]["waiting"]["reason"] == "CrashLoopBackOff") => {
            Health::Failed("a container keeps crashing".into())
        }
        _ => progressing("it is not ready"),
    }
}

fn definition(object: &Value) -> Health {
    let given_up =
        fails(object, "Established").filter(|it| it["reason"].as_str().is_some_and(|why| why != "Installing"));
    match fails(object, "NamesAccepted").or(given_up) {
        Some(refusal) => Health::Failed(explanation(refusal)),
        None => until(holds(object, "Established").is_some(), "it is not established"),
    }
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
        return if is_stale(stalled, object) { progressing(UNSEEN) } else { Health::Failed(explanation(stalled)) };
    }
    let unready = holds(object, "Reconciling").or(condition(object, "Ready").filter(|ready| ready["status"] != "True"));
    unready.map_or(Health::Ready, |condition| progressing(explanation(condition)))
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

    /// Each row is a kind, a spec, a status and the verdict, in YAML.
    #[test]
    fn built_in_kinds_are_ready_only_when_all_is_well() {
        let rows = "
            - [StatefulSet, {replicas: 2}, {replicas: 2, readyReplicas: 2, updatedReplicas: 2}, Ready]
            - [StatefulSet, {replicas: 2}, {replicas: 3, readyReplicas: 2, updatedReplicas: 3}, surplus pods]
            - [StatefulSet, {replicas: 0}, {replicas: 1}, surplus pods]
            - [StatefulSet, {updateStrategy: {type: OnDelete}}, {replicas: 2, readyReplicas: 1}, surplus pods]
            - [StatefulSet, {updateStrategy: {type: OnDelete}}, {readyReplicas: 1, currentRevision: a, updateRevision: b}, Ready]
            - [StatefulSet, {}, {readyReplicas: 1, updatedReplicas: 1, currentRevision: a, updateRevision: b}, not finished]
            - [StatefulSet, {updateStrategy: {rollingUpdate: {partition: 1}}}, {readyReplicas: 1, currentRevision: a, updateRevision: b}, Ready]
            - [ReplicaSet, {}, {replicas: 1, availableReplicas: 1}, Ready]
            - [ReplicaSet, {}, {replicas: 2, availableReplicas: 1}, surplus pods]
            - [ReplicaSet, {replicas: 2}, {availableReplicas: 2, fullyLabeledReplicas: 1}, 1 of 2 pods are labelled]
            - [ReplicaSet, {}, {availableReplicas: 1, conditions: [{type: ReplicaFailure, status: 'True'}]}, ReplicaFailure]
            - [ReplicationController, {}, {replicas: 2, availableReplicas: 1}, surplus pods]
            - [Deployment, {replicas: 0}, {conditions: [{type: Available, status: 'False'}]}, Progressing]
            - [Deployment, {replicas: 0}, {conditions: [{type: Progressing, status: 'True', reason: ReplicaSetUpdated}]}, Progressing]
            - [Deployment, {replicas: 0}, {conditions: [{type: Progressing, status: Unknown, reason: DeploymentPaused}]}, Ready]
            - [DaemonSet, {}, {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}, 1 of 2]
            - [Pod, {}, {phase: Running, conditions: [{type: Ready, status: 'True'}]}, Ready]
            - [Pod, {}, {phase: Unknown, conditions: [{type: Ready, status: 'True'}]}, not ready]
            - [Pod, {}, {phase: Running, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}, not seen]
            - [Pod, {}, {phase: Running, containerStatuses: [{state: {waiting: {reason: CrashLoopBackOff}}}]}, Failed]
            - [CustomResourceDefinition, {}, {conditions: [{type: Established, status: 'True'}]}, Ready]
            - [CustomResourceDefinition, {}, {conditions: [{type: Established, status: 'False', reason: Installing}]}, Progressing]
            - [CustomResourceDefinition, {}, {conditions: [{type: NamesAccepted, status: 'False'}, {type: Established, status: 'True'}]}, Failed]
        ";
        for (kind, spec, mut status, verdict) in
            serde_saphyr::from_str::<Vec<(String, Value, Value, String)>>(rows).unwrap()
        {
            status["observedGeneration"] = 2.into();
            let api_version = match kind.as_str() {
                "Pod" | "ReplicationController" => "v1",
                "CustomResourceDefinition" => "apiextensions.k8s.io/v1",
                _ => "apps/v1",
            };
            let found = format!("{:?}", of(api_version, &kind, spec, status.clone()));
            assert!(found.contains(&verdict), "{kind} {status}: {found}");
        }
    }

    #[test]
    fn a_verdict_on_an_earlier_generation_is_neither_ready_nor_failed() {
        for kind in ["Ready", "Stalled", "Available", "Other"] {
            let status = json!({"conditions": [{"type": kind, "status": "True", "observedGeneration": "1"}]});
            assert_eq!(of("example.com/v1", "Thing", json!({}), status), progressing(UNSEEN), "{kind}");
        }
    }
}
