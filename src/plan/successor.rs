//! Whether an object's successor could be created, asked while the old object still holds its share of things.

use serde_json::Value;

use super::refusal;
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, json, parse_quantity};

/// The manifest without the ports and addresses that the old Service holds.
pub(super) fn trial(manifest: &Value, old: &Value) -> Value {
    let mut trial = manifest.clone();
    let Some(spec) = trial["spec"].as_object_mut().filter(|_| Kind::of(manifest).is("", "Service")) else {
        return manifest.clone();
    };
    let old = &old["spec"];
    let ports = json::items(&old["ports"]).iter().map(|port| &port["nodePort"]);
    let held: Vec<&Value> = ports.chain([&old["healthCheckNodePort"]]).chain(json::items(&old["clusterIPs"])).collect();
    let is_held = |value: &Value| *value != "None" && held.contains(&value);
    spec.retain(|key, value| match key.as_str() {
        "clusterIP" | "healthCheckNodePort" => !is_held(value),
        "clusterIPs" => !json::items(value).iter().all(is_held),
        _ => true,
    });
    let ports = spec.get_mut("ports").and_then(Value::as_array_mut).into_iter().flatten();
    ports
        .filter_map(Value::as_object_mut)
        .for_each(|port| port.retain(|key, value| key != "nodePort" || !is_held(value)));
    trial
}

/// Whether the dry-run create of the successor failed only because the old object is there.
pub(super) fn is_only_in_the_way(failure: &Failure, old: &Value) -> bool {
    // Only a manifest that has passed validation and admission gets as far as "it exists", and quota is checked last.
    let is_freed =
        |excess: Vec<(&str, f64)>| excess.iter().all(|(name, excess)| *excess <= share(old, name) * (1.0 + 1e-9));
    (failure.kind == FailureKind::Stale && refusal::denial(failure).is_none())
        || refusal::quota_excess(failure).is_some_and(is_freed)
}

/// At least how much of a quota's resource an object uses.
fn share(object: &Value, resource: &str) -> f64 {
    let (kind, spec) = (Kind::of(object), &object["spec"]);
    let is_running_pod =
        kind.is("", "Pod") && !matches!(object["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    let count = match resource {
        "services.nodeports" => json::items(&spec["ports"]).iter().filter(|port| port["nodePort"].is_number()).count(),
        "services.loadbalancers" => usize::from(spec["type"] == "LoadBalancer"),
        "pods" => usize::from(is_running_pod),
        _ if resource.starts_with("count/") || resource == kind.guess_plural() => 1,
        _ if is_running_pod => {
            let (part, name) = resource.split_once('.').unwrap_or(("requests", resource));
            let amounts = json::items(&spec["containers"]).iter().map(|container| &container["resources"][part][name]);
            return amounts.filter_map(|amount| parse_quantity(amount.as_str()?)).sum();
        }
        _ => 0,
    };
    count as f64
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_quota_is_no_obstacle_only_where_the_old_object_frees_enough() {
        let containers = json!([{"resources": {"requests": {"cpu": "400m"}}}]);
        let pod = |phase| json!({"apiVersion": "v1", "kind": "Pod", "spec": {"containers": containers}, "status": {"phase": phase}});
        let table = [
            ("count/pods", ["1", "1", "1"], "Succeeded", true),
            ("count/pods", ["1", "2", "1"], "Running", false),
            ("pods", ["1", "1", "1"], "Running", true),
            ("pods", ["1", "1", "1"], "Succeeded", false),
            ("requests.cpu", ["700m", "700m", "1"], "Running", true),
            ("cpu", ["800m", "700m", "1"], "Running", false),
            ("limits.cpu", ["1", "1", "1"], "Running", false),
        ];
        for (name, [requested, used, limited], phase, expected) in table {
            let amounts = format!("requested: {name}={requested}, used: {name}={used}, limited: {name}={limited}");
            let status = json!({"message": format!(r#"pods "a" is forbidden: exceeded quota: q, {amounts}"#)});
            assert_eq!(is_only_in_the_way(&Failure::from_status(403, &status), &pod(phase)), expected, "{amounts}");
        }
    }

    #[test]
    fn a_trial_asks_only_for_the_ports_and_addresses_that_the_old_service_lacks() {
        let service = |spec| json!({"apiVersion": "v1", "kind": "Service", "spec": spec});
        let old = service(json!({"clusterIPs": ["10.0.0.1"], "ports": [{"nodePort": 30001}]}));
        let new = service(json!({"clusterIP": "10.0.0.1", "ports": [{"nodePort": 30001}, {"nodePort": 30002}]}));
        assert_eq!(trial(&new, &old), service(json!({"ports": [{}, {"nodePort": 30002}]})));
    }
}
