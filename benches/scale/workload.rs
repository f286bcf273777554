//! A pod and a Deployment of the size that they have in a service mesh.

use serde_json::{Value, json};

fn container(name: &str) -> Value {
    let env =
        (0..20).map(|it| json!({"name": format!("SETTING_NUMBER_{it}"), "value": format!("value-of-setting-{it}")}));
    let mounts = (0..5).map(|it| json!({"name": format!("v{it}"), "mountPath": format!("/etc/v{it}")}));
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}});
    json!({
        "name": name, "image": format!("registry.example.com/team/{name}:1.2.3"), "args": ["--port=8080", "--log=json"],
        "env": Vec::from_iter(env), "volumeMounts": Vec::from_iter(mounts), "readinessProbe": probe, "livenessProbe": probe,
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
        "securityContext": {"runAsNonRoot": true, "capabilities": {"drop": ["ALL"]}},
    })
}

/// About 8.5 kB as the server holds it, without its managed fields.
pub fn pod(app: &str) -> Value {
    let volumes = (0..5).map(|it| json!({"name": format!("v{it}"), "configMap": {"name": format!("v{it}")}}));
    let notes: Value = (0..12).map(|it| (format!("mesh.example.com/note-{it}"), "x".repeat(60))).collect();
    json!({
        "metadata": {"labels": {"app": app, "version": "v1"}, "annotations": notes},
        "spec": {"containers": (["app", "proxy", "logs"].map(container)), "volumes": Vec::from_iter(volumes)},
    })
}

/// Its pod has the first container alone: a thousand with all three would pass the limit on a parent's output.
pub fn deployment(name: &str) -> Value {
    let mut spec = json!({"selector": {"matchLabels": {"app": name}}, "template": pod(name)});
    spec["template"]["spec"]["containers"] = json!([container("app")]);
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}
