//! What a rule must allow a chart, and which of that gives a parent's author more than a namespace's own objects.

use std::collections::BTreeSet;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use crate::chart::{Capabilities, Chart, Draw, Host, Release};
use crate::kinds::{self, Kind};
use crate::object::{Served, is_dns_subdomain, is_dns_word};

const RBAC: &str = "rbac.authorization.k8s.io";
const NAMESPACE: &str = "default";
/// Of others' kinds, no more than the name is known. Most of these start with `Cluster`.
const CLUSTER_SCOPED: [&str; 6] = [
    "FlowSchema",
    "GatewayClass",
    "PodSecurityPolicy",
    "PriorityLevelConfiguration",
    "SecurityContextConstraints",
    "VolumeSnapshotClass",
];

/// Whether a parent's author may have the operator's rights.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Trust {
    Given,
    Withheld,
}

/// Kinds as `Kind.group`.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Kinds {
    pub plain: BTreeSet<String>,
    /// Those that need `trusted`.
    pub powerful: BTreeSet<String>,
}

#[derive(Default)]
pub(super) struct Needs {
    pub kinds: Kinds,
    pub reads: Kinds,
    /// The names of kinds whose group cannot be told.
    pub unplaced: BTreeSet<String>,
    /// Whether it reaches another namespace with the values that were tried.
    pub crosses_namespaces: bool,
}

/// Finds nothing, and notes each kind that is asked for with its namespace.
#[derive(Default)]
struct Questions(Vec<(Kind, String)>);

impl Host for Questions {
    fn lookup(&mut self, api_version: &str, kind: &str, namespace: &str, _name: &str) -> Result<Value, String> {
        self.0.push((Kind::new(api_version, kind), namespace.into()));
        Ok(json!({}))
    }

    fn recall(&mut self, _draw: &Draw) -> Option<String> {
        None
    }

    fn keep(&mut self, _draw: &Draw, _value: &str) {}
}

impl Needs {
    /// From what its templates say, and from what they do with the default values and with these.
    pub fn of(chart: &Chart, values: &Value) -> Needs {
        let (served, mut asked, mut made) = (Served::without_cluster([]), Questions::default(), Vec::new());
        let capabilities = Capabilities { version: served.version, api_versions: served.api_versions };
        let (name, namespace) = ("sample".into(), NAMESPACE.into());
        let release = Release { name, namespace, revision: 1, is_install: true, now: Timestamp::UNIX_EPOCH };
        let defaults = json!({});
        for values in [&defaults].into_iter().chain((*values != defaults).then_some(values)) {
            // The trial of the finished rule tells of a failure.
            let Ok(rendering) = chart.render(&release, values, &capabilities, &mut asked) else { continue };
            let all = rendering.objects.into_iter().chain(rendering.hooks.into_iter().map(|hook| hook.manifest));
            let namespace = |object: &Value| object["metadata"]["namespace"].as_str().unwrap_or_default().to_owned();
            made.extend(all.map(|it| (Kind::of(&it.json), namespace(&it.json))));
        }
        let (survey, crds) = (chart.survey(), chart.crds());
        let unite = |written: &BTreeSet<(String, String)>, seen: &[(Kind, String)]| {
            let written = written.iter().map(|(api_version, name)| Kind::new(api_version, name));
            Vec::from_iter(written.chain(seen.iter().map(|(kind, _)| kind.clone())))
        };
        let mut needs = Needs::sort(&unite(&survey.kinds, &made), &unite(&survey.looked_up, &asked.0), &crds);
        let is_elsewhere = |(kind, namespace): &(Kind, String)| {
            !["", NAMESPACE].contains(&namespace.as_str()) && !is_cluster_scoped(kind, &crds)
        };
        needs.crosses_namespaces = made.iter().chain(&asked.0).any(is_elsewhere);
        needs
    }

    fn sort(made: &[Kind], read: &[Kind], crds: &[Value]) -> Needs {
        let defined = crds.iter().filter_map(defined_by);
        let (mut needs, known) = (Needs::default(), Vec::from_iter(made.iter().chain(read).cloned().chain(defined)));
        for (all, kinds, is_read) in [(made, &mut needs.kinds, false), (read, &mut needs.reads, true)] {
            let is_named = |it: &&Kind| it.name.starts_with(char::is_uppercase) && is_dns_word(&it.name.to_lowercase());
            for written in all.iter().filter(is_named).filter(|it| it.name != "List" && !is_void(it)) {
                let Some(kind) = place(written, &known) else {
                    needs.unplaced.insert(written.name.clone());
                    continue;
                };
                let is_guarded = if is_read { kind.is_secret() } else { kind.group() == RBAC };
                let list =
                    if is_guarded || is_cluster_scoped(&kind, crds) { &mut kinds.powerful } else { &mut kinds.plain };
                list.insert(kind.qualified());
            }
        }
        needs
    }
}

fn defined_by(crd: &Value) -> Option<Kind> {
    Some(Kind::any_version(crd["spec"]["group"].as_str()?, crd["spec"]["names"]["kind"].as_str()?))
}

/// Whether no cluster has it. Charts keep one such kind for Kubernetes before 1.25, and where a template computes
/// the kind of a role, a survey can take another word for it.
fn is_void(kind: &Kind) -> bool {
    let is_of_roles = ["Role", "RoleBinding"].contains(&kind.name.trim_start_matches("Cluster"));
    (kind.name == "PodSecurityPolicy" && !kind.group().contains('.')) || (kind.group() == RBAC && !is_of_roles)
}

/// The kind in the group that it has today. Its `apiVersion` may be computed, or one such as `extensions/v1beta1`.
fn place(kind: &Kind, known: &[Kind]) -> Option<Kind> {
    let has_domain = |kind: &&Kind| kind.group().contains('.') && is_dns_subdomain(kind.group());
    let built_in =
        kinds::builtins().iter().find(|it| it.kind == kind.name).map(|it| Kind::new(it.api_version, it.kind));
    match built_in {
        Some(built_in) if built_in.same_as(kind) || !has_domain(&kind) => Some(built_in),
        _ => [kind].into_iter().chain(known).filter(has_domain).find(|other| other.name == kind.name).cloned(),
    }
}

fn is_cluster_scoped(kind: &Kind, crds: &[Value]) -> bool {
    let built_in = kinds::builtins().iter().find(|it| kind.is(kinds::group_of(it.api_version), it.kind));
    let defined = crds.iter().find(|crd| defined_by(crd).is_some_and(|it| it.same_as(kind)));
    built_in.map(|it| !it.namespaced).or(defined.map(|crd| crd["spec"]["scope"] == "Cluster")).unwrap_or_else(|| {
        kind.name.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty()) || CLUSTER_SCOPED.contains(&&*kind.name)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_kind_gets_its_present_group_and_needs_trust_if_it_reaches_past_a_namespace() {
        let crds = [json!({"spec": {"group": "a.example", "names": {"kind": "Zone"}, "scope": "Cluster"}})];
        // The name in the rule, with a `!` if it needs trust.
        for (api_version, name, as_made, as_read) in [
            ("v1", "Secret", "Secret", "Secret!"),
            ("", "Deployment", "Deployment.apps", "Deployment.apps"),
            ("extensions/v1beta1", "Ingress", "Ingress.networking.k8s.io", "Ingress.networking.k8s.io"),
            ("serving.knative.dev/v1", "Service", "Service.serving.knative.dev", "Service.serving.knative.dev"),
            ("", "Role", "Role.rbac.authorization.k8s.io!", "Role.rbac.authorization.k8s.io"),
            ("v1", "Namespace", "Namespace!", "Namespace!"),
            ("", "Zone", "Zone.a.example!", "Zone.a.example!"),
            ("b.example/v1", "ClusterIssuer", "ClusterIssuer.b.example!", "ClusterIssuer.b.example!"),
            ("b.example/v1", "Cluster", "Cluster.b.example", "Cluster.b.example"),
            ("policy/v1beta1", "PodSecurityPolicy", "", ""),
            ("rbac.authorization.k8s.io/v1", "ExternalName", "", ""),
            ("", "Unknown", "", ""),
        ] {
            let kind = [Kind::new(api_version, name)];
            let needs = Needs::sort(&kind, &kind, &crds);
            let show =
                |it: Kinds| String::from_iter(it.plain.into_iter().chain(it.powerful.into_iter().map(|it| it + "!")));
            assert_eq!([needs.kinds, needs.reads].map(show), [as_made, as_read]);
            assert_eq!(needs.unplaced.contains(name), name == "Unknown");
        }
    }
}
