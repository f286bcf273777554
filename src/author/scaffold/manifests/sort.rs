//! Which of the given objects become children, and why the others do not.

use super::claims::{self, Hook};
use super::manifest::{Manifest, kind_of};
use super::places::{Places, is_system};
use crate::author::scaffold::edit::{entries, items, text};
use crate::kinds;
use crate::yaml::Node;

const BY_KUBERNETES: &str = "Kubernetes makes it";
const TOKEN_TYPE: &str = "kubernetes.io/service-account-token";

/// What Kubernetes' controllers make, each with the kinds of the owners that they give it. Anything else with an
/// owner was made by someone, who wanted it deleted with that.
const MADE_BY: &[(&str, &[&str])] = &[
    ("ControllerRevision", &["DaemonSet", "StatefulSet"]),
    ("EndpointSlice", &["Endpoints", "Service"]),
    ("Job", &["CronJob"]),
    ("Lease", &["Node", "Pod"]),
    ("PersistentVolumeClaim", &["Pod", "StatefulSet"]),
    ("Pod", &["DaemonSet", "Job", "Node", "ReplicaSet", "ReplicationController", "StatefulSet"]),
    ("ReplicaSet", &["Deployment"]),
    ("ResourceClaim", &["Pod"]),
];

/// Why the object is no child, if it is not.
pub(super) fn reason_to_leave_out(object: &Manifest, all: &[Manifest], places: &Places) -> Option<String> {
    if let Some(maker) = maker(object, all) {
        return Some(format!("its {maker} makes it"));
    }
    let reason = match claims::hook(object) {
        Some((_, Hook::Test)) => "it is a test of the chart",
        Some((_, Hook::Never)) => "it is a hook for a rollback or a failure, and a rule has none",
        _ if is_made_by_kubernetes(object, all) => BY_KUBERNETES,
        _ if object.is_crd() => "all parents would share it, so install it once",
        _ if object.is("Namespace") && object.name == places.home => "children go in their parent's namespace",
        _ if !object.is("Secret") => return None,
        _ if text(&object.node, &["type"]).starts_with("helm.sh/") => "it is Helm's record of the release",
        _ => return has_values(object).then(|| secret_advice(&object.node)),
    };
    Some(reason.into())
}

/// Whether this is a Secret with values that only its author can give.
pub(super) fn has_values(object: &Manifest) -> bool {
    let mut values = ["data", "stringData"].iter().flat_map(|part| entries(&object.node, &[part]));
    object.is("Secret") && !is_token(object) && values.any(|it| !it.value.is_null() && it.value.as_str() != Some(""))
}

/// Whether this is a Secret that Kubernetes fills with a ServiceAccount's token.
pub(super) fn is_token(object: &Manifest) -> bool {
    object.is("Secret") && text(&object.node, &["type"]) == TOKEN_TYPE
}

/// Whether a StatefulSet gives this name to a claim, and if so where its own name starts in that.
pub(super) fn claim_of(stateful_set: &Manifest, claim: &str) -> Option<usize> {
    let (stem, _) = claim.rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok())?;
    let start = stem.strip_suffix(&stateful_set.name)?;
    let templates = items(&stateful_set.node, &["spec", "volumeClaimTemplates"]);
    templates.iter().any(|it| start.strip_suffix('-') == Some(text(it, &["metadata", "name"]))).then_some(start.len())
}

/// The kind of the object whose controller made this one.
pub(super) fn maker<'a>(object: &'a Manifest, all: &[Manifest]) -> Option<&'a str> {
    let makes_it = |owner: &&Node| {
        let kind = kind_of(owner);
        if kinds::builtin(&kind).is_some() {
            return MADE_BY.iter().any(|(made, by)| *made == object.kind.name && by.contains(&&*kind.name));
        }
        // Not every operator says `controller: true` of what it makes.
        all.iter().any(|other| other.kind.same_as(&kind) && other.name == text(owner, &["name"]))
    };
    let owner = items(&object.node, &["metadata", "ownerReferences"]).iter().find(makes_it);
    // A claim that was written ahead of its StatefulSet chooses a volume or a size of its own.
    let is_claim = object.is_live
        && object.is("PersistentVolumeClaim")
        && beside(object, all, "StatefulSet").any(|set| claim_of(set, &object.name).is_some());
    owner.map(|owner| text(owner, &["kind"])).or(is_claim.then_some("StatefulSet"))
}

fn beside<'a>(object: &'a Manifest, all: &'a [Manifest], kind: &'a str) -> impl Iterator<Item = &'a Manifest> {
    all.iter().filter(move |it| it.is(kind) && it.written_namespace() == object.written_namespace())
}

fn is_made_by_kubernetes(object: &Manifest, all: &[Manifest]) -> bool {
    let (node, name) = (&object.node, object.name.as_str());
    let is_api_server = name == "kubernetes" && object.written_namespace() == "default";
    match (object.kind.group(), object.kind.name.as_str()) {
        ("" | "events.k8s.io", "Event") | ("", "Node") | ("metrics.k8s.io", _) => true,
        ("", "ConfigMap") => name == "kube-root-ca.crt",
        ("", "Namespace") => name == "default" || is_system(name),
        ("", "PersistentVolume") => object.is_live && !object.annotation("pv.kubernetes.io/provisioned-by").is_empty(),
        ("", "Service") => is_api_server || (name == "kubernetes" && object.label("provider") == "kubernetes"),
        ("", "ServiceAccount") => name == "default" && !has_settings(object),
        // Those of a Service without a selector are written by hand.
        ("", "Endpoints") => {
            let has_selector = |it: &Manifest| it.name == name && !entries(&it.node, &["spec", "selector"]).is_empty();
            is_api_server
                || object.label("endpoints.kubernetes.io/managed-by") == "endpoint-controller"
                || beside(object, all, "Service").any(has_selector)
        }
        ("discovery.k8s.io", "EndpointSlice") => {
            is_api_server || object.label("endpointslice.kubernetes.io/managed-by").ends_with("-controller.k8s.io")
        }
        // Until 1.24 each ServiceAccount got one, with five random characters in its name.
        ("", "Secret") => {
            let start = format!("{}-token-", object.annotation("kubernetes.io/service-account.name"));
            object.is_live && is_token(object) && name.strip_prefix(&start).is_some_and(|rest| rest.len() == 5)
        }
        ("apiregistration.k8s.io", "APIService") => {
            !object.label("kube-aggregator.kubernetes.io/automanaged").is_empty()
                && node.at(&["spec", "service"]).is_none()
        }
        ("scheduling.k8s.io", "PriorityClass") => ["system-cluster-critical", "system-node-critical"].contains(&name),
        _ => object.is_live && object.is_rbac() && object.label("kubernetes.io/bootstrapping") == "rbac-defaults",
    }
}

/// Whether a ServiceAccount says more than the one that Kubernetes makes.
fn has_settings(account: &Manifest) -> bool {
    let annotations = entries(&account.node, &["metadata", "annotations"]);
    !items(&account.node, &["imagePullSecrets"]).is_empty()
        || account.node.get("automountServiceAccountToken").is_some()
        || annotations.iter().any(|entry| !claims::is_tool_annotation(&entry.key))
}

fn secret_advice(secret: &Node) -> String {
    let keys = ["data", "stringData"].iter().flat_map(|part| entries(secret, &[part]));
    let keys = Vec::from_iter(keys.map(|entry| entry.key.as_str())).join("`, `");
    format!("a rule is no place for its values. Create it yourself with `{keys}`, or add a child that has `generate`")
}
