//! The neighbours in the API server: a policy that freezes changes, and a webhook that rewrites objects.

use http::Method;

use super::objects::{FOREIGN, tier};
use crate::harness::*;

/// What the webhook puts before each image.
pub const MIRROR: &str = "mirror.example/";
const GROUP: &str = "admissionregistration.k8s.io/v1";
const FREEZE: &str = "changes are frozen until Monday";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Neighbour {
    Freeze,
    Webhook,
}

/// Whether a neighbour is there is asked of the cluster each time, since a restored etcd changes that.
pub struct Admission {
    webhook: Webhook,
}

impl Admission {
    pub fn new(world: &World) -> Admission {
        let mut spec = scope(&["UPDATE"]);
        spec["matchConstraints"] = json!({"resourceRules": spec.as_object_mut().unwrap().remove("rules")});
        spec["validations"] = json!([{"expression": "false", "message": FREEZE}]);
        create(world, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", ("spec", spec));
        Admission { webhook: Webhook::serve(rewrite) }
    }

    /// Returns once the neighbour acts.
    pub fn admit(&self, world: &World, neighbour: Neighbour) {
        let (kind, plural) = neighbour.resource();
        let content = match neighbour {
            Neighbour::Freeze => ("spec", json!({"policyName": "neighbour", "validationActions": ["Deny"]})),
            Neighbour::Webhook => {
                let mut hook = scope(&["CREATE", "UPDATE"]);
                (hook["name"], hook["sideEffects"]) = (json!("rewrite.test.example"), json!("None"));
                (hook["admissionReviewVersions"], hook["clientConfig"]) =
                    (json!(["v1"]), self.webhook.client_config.clone());
                ("webhooks", json!([hook]))
            }
        };
        create(world, kind, plural, content);
        until(&format!("the {neighbour:?} to act"), || neighbour.acts(world) == Some(true));
    }
}

impl Neighbour {
    fn resource(self) -> (&'static str, &'static str) {
        match self {
            Neighbour::Freeze => ("ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings"),
            Neighbour::Webhook => ("MutatingWebhookConfiguration", "mutatingwebhookconfigurations"),
        }
    }

    /// Returns once the neighbour has stopped acting, if it was there at all.
    pub fn dismiss(self, world: &World) {
        let path = format!("/apis/{GROUP}/{}/neighbour", self.resource().1);
        until(&format!("the {self:?} to leave"), || {
            drop(world.send(Method::DELETE, &path, "application/json", &Value::Null));
            self.acts(world) == Some(false)
        });
    }

    /// By a dry run. None if the answer does not tell.
    fn acts(self, world: &World) -> Option<bool> {
        let answer = match self {
            Neighbour::Freeze => {
                let (path, patch) = (world.path(FOREIGN[1]) + "?dryRun=All", json!({"data": {"probe": "set"}}));
                world.send(Method::PATCH, &path, "application/merge-patch+json", &patch)
            }
            Neighbour::Webhook => {
                let (path, probe) = (world.path("configmap") + "?dryRun=All", json!({"metadata": {"name": "probe"}}));
                world.send(Method::POST, &path, "application/json", &probe)
            }
        };
        match answer {
            Ok(object) => Some(self == Neighbour::Webhook && !object["metadata"]["annotations"].is_null()),
            Err((_, message)) => message.contains(FREEZE).then_some(true),
        }
    }
}

/// The children's kinds. The administrator is exempt, but for the dry runs that show whether a neighbour acts.
fn scope(operations: &[&str]) -> Value {
    let resources = ["configmaps", "secrets", "services", "persistentvolumeclaims", "deployments"];
    let is_engine = "request.userInfo.username.contains('-user-') || request.dryRun";
    json!({
        "rules": [{"apiGroups": ["", "apps"], "apiVersions": ["v1"], "operations": operations, "resources": resources}],
        "matchConditions": [{"name": "engines", "expression": is_engine}],
    })
}

fn create(world: &World, kind: &str, plural: &str, (key, content): (&str, Value)) {
    let object = json!({"apiVersion": GROUP, "kind": kind, "metadata": {"name": "neighbour"}, key: content});
    let path = format!("/apis/{GROUP}/{plural}/neighbour?fieldManager=test");
    eventually(&format!("the {kind}"), || {
        world.send(Method::PATCH, &path, "application/apply-patch+yaml", &object).map_err(|(_, message)| message)
    });
}

/// It annotates everything, rewrites a field of ours, and adds to immutable data, which gets an update refused.
fn rewrite(object: &Value) -> Vec<Value> {
    let set = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let mut annotations = object["metadata"]["annotations"].clone();
    annotations["added-by-webhook"] = json!("yes");
    let mut patch = vec![set("/metadata/annotations", annotations)];
    let image = "/spec/template/spec/containers/0/image";
    if let Some(name) = object.pointer(image).and_then(Value::as_str).filter(|name| !name.starts_with(MIRROR)) {
        patch.push(set(image, json!(format!("{MIRROR}{name}"))));
    }
    if object["kind"] == "ConfigMap" && tier(object).is_some() {
        patch.push(set("/data/added-by-webhook", json!("yes")));
    }
    patch
}
