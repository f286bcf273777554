//! Derives from rules the requests that the engine may make, and where.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::scope::Scope;
use crate::kinds::{self, Kind};
use crate::object::json::items;
use crate::rule::footprint::{Left, Trace};
use crate::rule::scope::{is_namespaced, plural};
use crate::rule::{ChartChild, Child, Find, Reach, Rule, Step, Target, Update};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const READ: &[&str] = &["get", "list", "watch"];

/// What rules need, by where it must be granted.
#[derive(Default)]
pub struct Permissions {
    /// In each namespace that is served.
    pub served: Grants,
    /// In namespaces that a rule names.
    pub named: BTreeMap<String, Grants>,
    pub cluster: Grants,
}

impl Permissions {
    pub fn of(rules: &[Arc<Rule>], scope: Scope) -> Self {
        let mut permissions = Self::default();
        for rule in rules {
            permissions.add_parents(rule, rules);
            // For the finalizer, and for the record, which is an annotation unless the CRD is ours.
            if !scope.manages_crds() || rule.may_hold() || rule.crd.is_none() || !rule.former_finalizers.is_empty() {
                permissions.add_on_parents(rule, &["patch"], rules);
            }
            if rule.expire.is_some() {
                permissions.add_on_parents(rule, &["delete"], rules);
            }
            for (_, lookup) in rule.lookups() {
                let verbs = if matches!(lookup.find, Find::Name { .. }) { READ } else { &["list", "watch"] };
                permissions.add_target(&lookup.target, verbs, rules);
            }
            for (_, child) in rule.children() {
                let delete: &[_] = if is_always_retained(child) { &[] } else { &["delete"] };
                let verbs = [READ, &["create", "patch"], delete].concat();
                permissions.add_target(&child.target, &verbs, rules);
            }
            for (step, chart) in rule.charts() {
                permissions.add_chart(step, chart, scope, rules);
            }
            for (_, patch) in rule.patches() {
                permissions.add_target(&patch.lookup.target, &[READ, &["patch"]].concat(), rules);
            }
            if let Some(crd) = rule.crd.as_ref().filter(|_| scope.manages_crds()) {
                let resource = Resource::new("apiextensions.k8s.io", "customresourcedefinitions");
                permissions.cluster.allow(resource.named(crd.name()), &["create", "get", "patch"]);
            }
            for written in &rule.permissions {
                let grants =
                    if needs_cluster_role(written, rules) { &mut permissions.cluster } else { &mut permissions.served };
                grants.written.push(written.clone());
            }
        }
        permissions
    }

    /// What it takes to remove a rule's finalizer from its parents.
    pub fn to_release(rule: &Rule, rules: &[Arc<Rule>]) -> Self {
        let mut permissions = Self::default();
        permissions.add_on_parents(rule, &["list", "patch"], rules);
        permissions
    }

    /// What it takes to keep records in annotations, where someone else's CRD has no room for them in the status.
    pub fn to_annotate(rules: &[Arc<Rule>]) -> Self {
        let mut permissions = Self::default();
        for rule in rules.iter().filter(|rule| rule.crd.is_some() && !rule.may_hold()) {
            permissions.add_on_parents(rule, &["patch"], rules);
        }
        permissions
    }

    /// Adds what it takes to undo what an earlier version left.
    pub fn add_undoing(&mut self, trace: &Trace) {
        let (Target { kind, reach, .. }, verbs) = match &trace.left {
            Left::Finalizer => {
                (Target { kind: trace.parent(), plural: None, reach: Reach::Parent }, vec!["list", "patch"])
            }
            Left::Children(children) => (children.target(), [READ, &["delete"]].concat()),
            Left::Retained(children) => (children.target(), READ.into()),
            Left::Patches(targets) => (targets.target(), vec!["get", "patch"]),
        };
        self.grants(trace.namespaced, &reach).allow(Resource::new(kind.group(), &trace.plural), &verbs);
    }

    /// What a chart needs besides its `kinds`.
    fn add_chart(&mut self, step: &Step, chart: &ChartChild, scope: Scope, rules: &[Arc<Rule>]) {
        chart.reads.iter().for_each(|read| self.add_target(&read.target, READ, rules));
        let Some(child) = step.child() else { return };
        let target = |api_version, kind| Target { kind: Kind::new(api_version, kind), ..child.target.clone() };
        if child.adopt {
            // Helm's records of a release.
            self.add_target(&target("v1", "Secret"), &["list", "patch"], rules);
        }
        for name in chart.crds.iter().filter(|_| scope.manages_crds()) {
            let resource = Resource::new("apiextensions.k8s.io", "customresourcedefinitions");
            self.cluster.allow(resource.named(name), &["create", "patch"]);
        }
        // Kubernetes lets nobody else write a role, or bind one, that grants more than they hold.
        for (made, role, verb) in [
            ("Role", "Role", "escalate"),
            ("ClusterRole", "ClusterRole", "escalate"),
            ("RoleBinding", "Role", "bind"),
            ("ClusterRoleBinding", "ClusterRole", "bind"),
        ] {
            if chart.is_trusted && chart.kind(&Kind::new(RBAC, made)).is_some() {
                self.add_target(&target(RBAC, role), &[verb], rules);
            }
        }
    }

    fn add_on_parents(&mut self, rule: &Rule, verbs: &[&'static str], rules: &[Arc<Rule>]) {
        let parents =
            Target { kind: rule.watch.kind.clone(), plural: Some(rule.parent_plural()), reach: Reach::Parent };
        self.add_target(&parents, verbs, rules);
    }

    fn add_parents(&mut self, rule: &Rule, rules: &[Arc<Rule>]) {
        let (kind, plural) = (&rule.watch.kind, rule.parent_plural());
        let resource = |suffix: &str| Resource::new(kind.group(), &format!("{plural}{suffix}"));
        let (grants, events) = match is_namespaced(kind, rules) {
            // Kubernetes keeps the Events of a cluster-scoped object in `default`.
            false => (&mut self.cluster, Some(self.named.entry("default".into()).or_default())),
            true => (&mut self.served, None),
        };
        grants.allow(resource(""), READ);
        if rule.writes_status() {
            grants.allow(resource("/status"), &["patch"]);
        }
        // What the server demands of whoever sets `blockOwnerDeletion`.
        if rule.children().any(|(_, child)| !is_always_retained(child)) {
            grants.allow(resource("/finalizers"), &["update"]);
        }
        events.unwrap_or(grants).allow(Resource::new("", "events"), &["create"]);
    }

    fn add_target(&mut self, target: &Target, verbs: &[&'static str], rules: &[Arc<Rule>]) {
        let resource = Resource::new(target.kind.group(), &plural(target, rules));
        self.grants(is_namespaced(&target.kind, rules), &target.reach).allow(resource, verbs);
    }

    fn grants(&mut self, namespaced: bool, reach: &Reach) -> &mut Grants {
        match reach {
            _ if !namespaced => &mut self.cluster,
            Reach::Namespace(namespace) => self.named.entry(namespace.clone()).or_default(),
            Reach::Parent | Reach::Anywhere => &mut self.served,
        }
    }
}

/// Whether all that a rule does is in its parent's namespace.
pub fn stays_in_namespace(rule: &Rule, rules: &[Arc<Rule>]) -> bool {
    is_namespaced(&rule.watch.kind, rules)
        && !rule.children().any(|(_, child)| child.cross_namespace)
        && !rule.all_lookups().any(|lookup| lookup.cross_namespace)
}

/// A written `delete` counts as no, whatever it says: taking an owner reference away needs the right to delete too.
/// So does `adopt`, since an earlier operator may have left such a reference.
pub fn is_always_retained(child: &Child) -> bool {
    child.is_retained_by_default() && child.delete.is_none() && !child.adopt && child.update != Update::Recreate
}

/// A Role grants nothing on a cluster-scoped resource, except `bind` for the bindings in its namespace.
fn needs_cluster_role(written: &Value, rules: &[Arc<Rule>]) -> bool {
    let has = |key: &str, word: &str| items(&written[key]).iter().any(|it| it == word);
    let names_cluster_scoped = items(&written["resources"]).iter().filter_map(Value::as_str).any(|resource| {
        let plural = resource.split('/').next().unwrap_or_default();
        let is_meant =
            |known: &&kinds::Builtin| known.plural == plural && has("apiGroups", kinds::group_of(known.api_version));
        let is_watched =
            |rule: &&Arc<Rule>| rule.parent_plural() == plural && has("apiGroups", rule.watch.kind.group());
        kinds::builtins().iter().find(is_meant).is_some_and(|known| !known.namespaced)
            || rules.iter().find(is_watched).is_some_and(|rule| !is_namespaced(&rule.watch.kind, rules))
    });
    names_cluster_scoped && written["verbs"] != json!(["bind"])
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Resource {
    group: String,
    plural: String,
    /// None for every object.
    name: Option<String>,
}

impl Resource {
    fn new(group: &str, plural: &str) -> Self {
        Self { group: group.into(), plural: plural.into(), name: None }
    }

    fn named(&self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self.clone() }
    }
}

/// The contents of one role.
#[derive(Clone, Default)]
pub struct Grants {
    derived: BTreeMap<Resource, BTreeSet<&'static str>>,
    /// Rules' own `permissions`.
    written: Vec<Value>,
}

impl Grants {
    /// What the operator needs in its own namespace, whatever the rules: its Leases, and Events on its pods.
    pub fn at_home(leases: impl IntoIterator<Item = String>) -> Self {
        let (mut grants, lease) = (Self::default(), Resource::new("coordination.k8s.io", "leases"));
        grants.allow(Resource::new("", "events"), &["create"]);
        for name in leases {
            grants.allow(lease.named(&name), &["get", "update"]);
        }
        // A POST has no name that RBAC could check.
        grants.allow(lease, &["create"]);
        grants
    }

    fn allow(&mut self, resource: Resource, verbs: &[&'static str]) {
        self.derived.entry(resource).or_default().extend(verbs);
    }

    pub fn absorb(&mut self, other: Grants) {
        for (resource, verbs) in other.derived {
            self.derived.entry(resource).or_default().extend(verbs);
        }
        self.written.extend(other.written);
    }

    /// Leaves out what a wider role gives already.
    pub fn subtract(&mut self, wider: &Grants) {
        self.derived.retain(|resource, verbs| {
            verbs.retain(|verb| !wider.derived.get(resource).is_some_and(|given| given.contains(verb)));
            !verbs.is_empty()
        });
    }

    /// As few RBAC rules as say exactly this.
    pub fn policy_rules(&self) -> Vec<Value> {
        let mut alike: BTreeMap<_, (BTreeSet<&str>, Vec<&str>)> = BTreeMap::new();
        for (Resource { group, plural, name }, verbs) in &self.derived {
            // Names would apply to every resource of a rule, so a named resource stands alone.
            let (plurals, names) = alike.entry((group, name.as_ref().map(|_| plural), verbs)).or_default();
            plurals.insert(plural);
            names.extend(name.as_deref());
        }
        let mut rules = Vec::new();
        for ((group, _, verbs), (plurals, names)) in alike {
            let mut rule = json!({"apiGroups": [group], "resources": plurals, "verbs": verbs});
            if !names.is_empty() {
                rule["resourceNames"] = json!(names);
            }
            rules.push(rule);
        }
        for written in &self.written {
            if !rules.contains(written) {
                rules.push(written.clone());
            }
        }
        rules
    }
}
