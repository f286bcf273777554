//! Reads and writes objects as the administrator, directly, which costs far less than a kubectl for each.

use super::wait::eventually;
use super::world::{RUNTIME, World};
use http::Method;
use serde_json::{Value, json};

/// Kind, API version and plural. Any other kind is in the world's own group.
const KINDS: &[(&str, &str, &str)] = &[
    ("apiservice", "apiregistration.k8s.io/v1", "apiservices"),
    ("claim", "v1", "persistentvolumeclaims"),
    ("clusterrole", "rbac.authorization.k8s.io/v1", "clusterroles"),
    ("clusterrolebinding", "rbac.authorization.k8s.io/v1", "clusterrolebindings"),
    ("configmap", "v1", "configmaps"),
    ("crd", "apiextensions.k8s.io/v1", "customresourcedefinitions"),
    ("cronjob", "batch/v1", "cronjobs"),
    ("daemonset", "apps/v1", "daemonsets"),
    ("demo", "demoapp.my.domain/v1", "demoes"),
    ("deployment", "apps/v1", "deployments"),
    ("event", "v1", "events"),
    ("hpa", "autoscaling/v2", "horizontalpodautoscalers"),
    ("ingress", "networking.k8s.io/v1", "ingresses"),
    ("job", "batch/v1", "jobs"),
    ("lease", "coordination.k8s.io/v1", "leases"),
    ("mackerel", "kirishikistudios.com/v1alpha1", "mackerels"),
    ("memcached", "cache.example.com/v1alpha1", "memcacheds"),
    ("namespace", "v1", "namespaces"),
    ("node", "v1", "nodes"),
    ("ochacafe", "ochacafe.oracle.com/v1alpha1", "ochacaves"),
    ("pdb", "policy/v1", "poddisruptionbudgets"),
    ("pod", "v1", "pods"),
    ("postgres", "db.example.com/v1alpha1", "postgreses"),
    ("resourcequota", "v1", "resourcequotas"),
    ("role", "rbac.authorization.k8s.io/v1", "roles"),
    ("rolebinding", "rbac.authorization.k8s.io/v1", "rolebindings"),
    ("secret", "v1", "secrets"),
    ("service", "v1", "services"),
    ("serviceaccount", "v1", "serviceaccounts"),
    ("start", "install.sios.nginx.testing/v1", "starts"),
    ("statefulset", "apps/v1", "statefulsets"),
    ("tenant", "platform.example.com/v1alpha1", "tenants"),
    ("webapp", "apps.example.com/v1alpha1", "webapps"),
];

/// Besides every kind that starts with `cluster`.
const CLUSTER_SCOPED: &[&str] = &["apiservices", "customresourcedefinitions", "namespaces", "nodes", "tenants"];

impl World {
    /// The URL path of `kind`, `kind/name` or `kind/name/subresource`, each with an optional `@namespace`.
    pub fn path(&self, reference: &str) -> String {
        self.path_in(None, reference)
    }

    fn path_in(&self, api_version: Option<&str>, reference: &str) -> String {
        let reference = self.fill(reference);
        let (object, namespace) = reference.split_once('@').unwrap_or((&reference, &self.id));
        let (kind, rest) = object.split_at(object.find('/').unwrap_or(object.len()));
        let (usual_version, plural) = match KINDS.iter().find(|(known, ..)| *known == kind) {
            Some((_, version, plural)) => (version.to_string(), plural.to_string()),
            None => (format!("{}/v1", self.group), format!("{kind}s")),
        };
        let version = api_version.unwrap_or(&usual_version);
        let root = if version == "v1" { "api" } else { "apis" };
        if plural.starts_with("cluster") || CLUSTER_SCOPED.contains(&plural.as_str()) {
            format!("/{root}/{version}/{plural}{rest}")
        } else {
            format!("/{root}/{version}/namespaces/{namespace}/{plural}{rest}")
        }
    }

    /// One request. A refusal is its code and message.
    pub fn send(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Value, (u16, String)> {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", content_type);
        RUNTIME.block_on(self.client.request(request.body(body).unwrap())).map_err(|error| match error {
            kube::Error::Api(status) => (status.code, status.message),
            other => (0, other.to_string()),
        })
    }

    /// Sends again while the server is not ready to answer, as it is for a moment after a CRD changes.
    #[track_caller]
    fn insist(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Result<Value, (u16, String)> {
        eventually(&format!("an answer to {method} {path}"), || {
            match self.send(method.clone(), path, content_type, body) {
                Err((0 | 429 | 503, message)) => Err(message),
                answer => Ok(answer),
            }
        })
    }

    #[track_caller]
    pub fn find(&self, reference: &str) -> Option<Value> {
        match self.insist(Method::GET, &self.path(reference), "application/json", &Value::Null) {
            Err((404, _)) => None,
            answer => Some(answer.unwrap()),
        }
    }

    /// An object that must be there now.
    #[track_caller]
    pub fn get(&self, reference: &str) -> Value {
        let Some(object) = self.find(reference) else { panic!("there is no {reference}") };
        object
    }

    #[track_caller]
    pub fn list(&self, kind: &str) -> Vec<Value> {
        self.get(kind)["items"].as_array().cloned().unwrap_or_default()
    }

    /// Reads one YAML document, with this world's names filled in.
    #[track_caller]
    pub fn parse(&self, yaml: &str) -> Value {
        serde_saphyr::from_str(&self.fill(yaml)).unwrap()
    }

    /// Applies one object on the server as the field manager `test`, waiting for its kind to be served.
    #[track_caller]
    pub fn apply(&self, yaml: &str) -> Value {
        self.try_apply(yaml).unwrap()
    }

    /// The same, with the server's message if it refuses the object.
    #[track_caller]
    pub fn try_apply(&self, yaml: &str) -> Result<Value, String> {
        let object = self.parse(yaml);
        let kind = match object["kind"].as_str().unwrap() {
            "CustomResourceDefinition" => "crd".into(),
            "PersistentVolumeClaim" => "claim".into(),
            kind => kind.to_lowercase(),
        };
        let name = object["metadata"]["name"].as_str().unwrap();
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("$NS");
        let path = self.path_in(object["apiVersion"].as_str(), &format!("{kind}/{name}@{namespace}"));
        let path = format!("{path}?fieldManager=test&force=true");
        eventually(&format!("the kind of {kind}/{name}"), || {
            match self.insist(Method::PATCH, &path, "application/apply-patch+yaml", &object) {
                Err((404, message)) => Err(message),
                answer => Ok(answer.map_err(|(_, message)| message)),
            }
        })
    }

    /// Applies a Widget. `spec` is the inside of a YAML flow map.
    #[track_caller]
    pub fn widget(&self, name: &str, spec: &str) -> Value {
        self.try_widget(name, spec).unwrap()
    }

    #[track_caller]
    pub fn try_widget(&self, name: &str, spec: &str) -> Result<Value, String> {
        self.try_apply(&format!(
            "{{apiVersion: $GROUP/v1, kind: Widget, metadata: {{name: {name}}}, spec: {{{spec}}}}}"
        ))
    }

    /// A merge patch, or a JSON patch if the YAML is a list, as the field manager `meddler`.
    #[track_caller]
    pub fn patch(&self, reference: &str, yaml: &str) -> Value {
        let patch = self.parse(yaml);
        let content_type =
            if patch.is_array() { "application/json-patch+json" } else { "application/merge-patch+json" };
        let path = format!("{}?fieldManager=meddler", self.path(reference));
        self.insist(Method::PATCH, &path, content_type, &patch).unwrap()
    }

    /// Asks for a deletion, as kubectl does by default, and does not wait for it.
    #[track_caller]
    pub fn delete(&self, reference: &str) {
        self.delete_with(reference, "Background");
    }

    #[track_caller]
    pub fn delete_with(&self, reference: &str, propagation: &str) {
        let options = json!({"propagationPolicy": propagation});
        self.insist(Method::DELETE, &self.path(reference), "application/json", &options).unwrap();
    }
}
