//! Where the input's objects are: the scope of each kind, and the namespace that becomes the parent's.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::manifest::Manifest;
use crate::author::scaffold::edit::{self, text};
use crate::kinds::{self, Kind};

/// Kubernetes' cluster-scoped kinds whose fields bylaw does not know, and whose names do not end in `Class`.
const CLUSTER_KINDS: [&str; 7] = [
    "CertificateSigningRequest",
    "FlowSchema",
    "MutatingAdmissionPolicy",
    "MutatingAdmissionPolicyBinding",
    "PriorityLevelConfiguration",
    "ServiceCIDR",
    "VolumeSnapshotContent",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Scope {
    Namespaced,
    Cluster,
    /// Nothing in the input says so, but it looks that way.
    LikelyCluster,
}

pub(super) struct Places {
    /// The application's namespace; empty if the input does not tell it.
    pub home: String,
    /// Of the kinds that are not built in, by `Kind.group`.
    scopes: HashMap<String, Scope>,
    plurals: HashMap<String, String>,
}

impl Places {
    pub fn new(objects: &[Manifest]) -> Places {
        let mut places = Places { home: String::new(), scopes: HashMap::new(), plurals: HashMap::new() };
        for crd in objects.iter().filter(|it| it.is_crd()) {
            let names = |key| text(&crd.node, &["spec", "names", key]);
            let kind = Kind::any_version(text(&crd.node, &["spec", "group"]), names("kind")).qualified();
            let is_cluster = text(&crd.node, &["spec", "scope"]) == "Cluster";
            places.scopes.insert(kind.clone(), if is_cluster { Scope::Cluster } else { Scope::Namespaced });
            places.plurals.extend(Some((kind, names("plural").into())).filter(|_| !names("plural").is_empty()));
        }
        for object in objects.iter().filter(|it| !it.is_builtin()) {
            places.scopes.entry(object.kind.qualified()).or_insert_with(|| guess_scope(&object.kind, objects));
        }
        places.home = home(&Vec::from_iter(objects.iter().filter(|it| places.namespace(it).is_some())), objects);
        places
    }

    pub fn scope(&self, kind: &Kind) -> Scope {
        match kinds::builtin(kind) {
            Some(known) if known.namespaced => Scope::Namespaced,
            Some(_) => Scope::Cluster,
            None => self.scopes.get(&kind.qualified()).copied().unwrap_or(Scope::Namespaced),
        }
    }

    pub fn plural(&self, kind: &Kind) -> String {
        self.plurals.get(&kind.qualified()).cloned().unwrap_or_else(|| kind.guess_plural())
    }

    /// None if it is cluster-scoped, even if it names a namespace: the API server ignores that.
    pub fn namespace<'a>(&'a self, object: &'a Manifest) -> Option<&'a str> {
        let written = Some(object.written_namespace()).filter(|name| !name.is_empty());
        (self.scope(&object.kind) == Scope::Namespaced).then(|| written.unwrap_or(&self.home))
    }

    pub fn is_at_home(&self, object: &Manifest) -> bool {
        self.namespace(object) == Some(&self.home)
    }
}

/// Whether this is a namespace of Kubernetes' own, which has more in it than the application.
pub(super) fn is_system(namespace: &str) -> bool {
    ["kube-system", "kube-public", "kube-node-lease"].contains(&namespace)
}

fn guess_scope(kind: &Kind, objects: &[Manifest]) -> Scope {
    let of_kind = || objects.iter().filter(|it| it.kind.same_as(kind));
    let is_of_kubernetes = kind.group().ends_with(".k8s.io");
    if is_of_kubernetes && (kind.name.ends_with("Class") || CLUSTER_KINDS.contains(&&*kind.name)) {
        return Scope::Cluster;
    }
    if of_kind().any(|it| !it.written_namespace().is_empty()) {
        return Scope::Namespaced;
    }
    if of_kind().any(|it| it.is_live) {
        return Scope::Cluster;
    }
    let is_named_so = kind.name.strip_prefix("Cluster").is_some_and(|rest| !rest.is_empty());
    if is_named_so || kind.name.ends_with("Class") { Scope::LikelyCluster } else { Scope::Namespaced }
}

fn home(namespaced: &[&Manifest], all: &[Manifest]) -> String {
    let unplaced = Vec::from_iter(namespaced.iter().copied().filter(|it| it.written_namespace().is_empty()));
    // Objects that name no namespace are the application, and one in kube-system beside them is meant to be there.
    let is_candidate = |name: &&str| !name.is_empty() && (unplaced.is_empty() || !is_system(name));
    let written = namespaced.iter().map(|it| it.written_namespace()).filter(is_candidate).map(String::from);
    commonest(implied(&unplaced, all)).or_else(|| commonest(written.collect())).unwrap_or_default()
}

/// The namespaces in which subjects, webhooks and DNS names expect the objects that name none.
fn implied(unplaced: &[&Manifest], all: &[Manifest]) -> Vec<String> {
    static HOST: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"([a-z0-9-]+)\.([a-z0-9-]+)\.svc\b").expect("the pattern is valid"));
    let known: HashSet<(&str, &str)> = unplaced.iter().map(|it| (&*it.kind.name, &*it.name)).collect();
    let mut found = Vec::new();
    for object in all.iter().filter(|it| !known.is_empty() && !it.is_crd()) {
        edit::walk(&mut object.node.clone(), &mut |keys, node| {
            let kind = if keys.last() == Some(&"service") { "Service" } else { text(node, &["kind"]) };
            if known.contains(&(kind, text(node, &["name"]))) && !text(node, &["namespace"]).is_empty() {
                found.push(text(node, &["namespace"]).to_owned());
            }
            let hosts = HOST.captures_iter(text(node, &[])).filter(|host| known.contains(&("Service", &host[1])));
            found.extend(hosts.map(|host| host[2].to_owned()));
        });
    }
    found
}

/// Of equals, the first.
fn commonest(names: Vec<String>) -> Option<String> {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
    names.iter().rev().max_by_key(|name| counts[name.as_str()]).cloned()
}
