//! The operator's Deployment and its metrics Service, the same for plain manifests and for a bundle.
//!
//! Nothing here depends on the rules in a ConfigMap, so changing them restarts no pod.

use serde_json::{Value, json};

use super::Operator;
use super::delivery::Delivery;
use super::scope::Scope;
use crate::rule::footprint::Trace;

/// Set by the Deployment itself.
pub const OWN_VARIABLES: [&str; 4] = ["POD_NAME", "POD_NAMESPACE", "POD_UID", "WATCH_NAMESPACE"];
const METRICS_PORT: u16 = 8080;
const PROBE_PORT: u16 = 8081;

impl Operator {
    /// The name of a shard's Deployment, and of its Lease.
    pub(super) fn instance(&self, shard: Option<&str>) -> String {
        shard.map_or_else(|| self.name.clone(), |shard| format!("{}-{shard}", self.name))
    }

    pub(super) fn deployment_spec(
        &self,
        scope: Scope,
        shard: Option<&str>,
        delivery: &Delivery,
        former: &[&Trace],
    ) -> Value {
        let mut labels = self.labels();
        labels["app.kubernetes.io/component"] = self.instance(shard).into();
        let mut spec = json!({
            "replicas": self.replicas,
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {
                    "serviceAccountName": self.name,
                    "enableServiceLinks": false,
                    "nodeSelector": {"kubernetes.io/os": "linux"},
                    "topologySpreadConstraints": [{
                        "topologyKey": "kubernetes.io/hostname",
                        "maxSkew": 1,
                        "whenUnsatisfiable": "ScheduleAnyway",
                        "labelSelector": {"matchLabels": labels},
                    }],
                    // The image names its user. OpenShift would refuse a pod that did.
                    "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                    "containers": [self.container(scope, shard, delivery)],
                },
            },
        });
        delivery.equip(&mut spec["template"], self, &self.config_map_name(scope), former);
        spec
    }

    fn container(&self, scope: Scope, shard: Option<&str>, delivery: &Delivery) -> Value {
        // Even one replica needs the Lease: it overlaps with the next during an update.
        let mut args = vec!["run".into(), format!("--rules={}", delivery.folder()), "--leader-elect".into()];
        args.push(format!("--leader-election-id={}", self.instance(shard)));
        args.extend(shard.map(|shard| format!("--shard={shard}")));
        args.extend((!scope.manages_crds()).then(|| "--skip-crds".into()));
        let probe =
            |path| json!({"httpGet": {"path": path, "port": "probes"}, "periodSeconds": 5, "timeoutSeconds": 5});
        let mut liveness = probe("/healthz");
        liveness["failureThreshold"] = 12.into();
        json!({
            "name": "bylaw",
            "image": self.image,
            "args": args,
            "env": self.environment(scope),
            "ports": [{"name": "metrics", "containerPort": METRICS_PORT}, {"name": "probes", "containerPort": PROBE_PORT}],
            "livenessProbe": liveness,
            "readinessProbe": probe("/readyz"),
            "resources": {"requests": {"cpu": "20m", "memory": "64Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "terminationMessagePolicy": "FallbackToLogsOnError",
        })
    }

    fn environment(&self, scope: Scope) -> Vec<Value> {
        let field = |name, path| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}});
        // The kubelet would expand $(NAME), and reads $$ as $.
        let text = |name: &str, value: &str| json!({"name": name, "value": value.replace('$', "$$")});
        let mut env = vec![
            field("POD_NAME", "metadata.name"),
            field("POD_NAMESPACE", "metadata.namespace"),
            field("POD_UID", "metadata.uid"),
        ];
        env.extend(match scope {
            Scope::Cluster => None,
            Scope::Namespaces(namespaces) => Some(text("WATCH_NAMESPACE", &namespaces.join(","))),
            Scope::OperatorGroup(_) => Some(field("WATCH_NAMESPACE", "metadata.annotations['olm.targetNamespaces']")),
        });
        env.extend(self.env.iter().map(|(name, value)| text(name, value)));
        env
    }

    pub(super) fn metrics_service(&self) -> Value {
        let mut service = self.object("v1", "Service", &format!("{}-metrics", self.name));
        service["spec"] = json!({
            "selector": self.labels(),
            "ports": [{"name": "metrics", "port": METRICS_PORT, "targetPort": "metrics"}],
        });
        service
    }
}
