//! Warnings about roles and bindings that Kubernetes would not let the installed operator make.
//!
//! Whoever writes a role must hold all that it grants, or `escalate`. Whoever binds one must hold the same, or `bind`.

use std::sync::Arc;

use serde_json::{Value, json};

use super::rbac::Permissions;
use super::scope::Scope;
use crate::object::json::items;
use crate::rule::sketch::Sketch;
use crate::rule::{Rule, Step};
use crate::yaml::{Diagnostic, Diagnostics, Place};

const GROUP: &str = "rbac.authorization.k8s.io";
/// How many of a role's rights are looked at. A rule of a role grants the product of its lists.
const MAX_RIGHTS: usize = 10_000;

/// The objects that a right is about.
#[derive(Clone, Copy)]
enum Names<'a> {
    All,
    One(&'a str),
    /// A template tells which.
    Computed,
}

/// The policy rules of an operator that serves all namespaces.
struct Held(Vec<Value>);

pub(crate) fn check(rules: &[Arc<Rule>], found: &mut Diagnostics) {
    if rules.iter().all(|rule| objects(rule).next().is_none()) {
        return;
    }
    let held = Held::by(rules);
    for rule in rules {
        for (_, kind, object) in objects(rule) {
            let warning = match kind {
                "Role" | "ClusterRole" => unwritable(rule, kind, object, &held),
                _ => unbindable(rule, object, &held),
            };
            warning.into_iter().for_each(|warning| found.push(warning));
        }
    }
}

/// The rule's children and patches that are roles or bindings, each with its kind.
fn objects(rule: &Rule) -> impl Iterator<Item = (&Step, &str, Sketch<'_>)> {
    rule.steps.iter().filter_map(|step| {
        let kind = &step.target().filter(|target| target.kind.group() == GROUP)?.kind;
        Some((step, kind.name.as_str(), Sketch::of(rule, step)?))
    })
}

fn unwritable(rule: &Rule, kind: &str, role: Sketch, held: &Held) -> Option<Diagnostic> {
    if held.has(GROUP, &plural(kind), "escalate", names(role.at("metadata.name"))) {
        return None;
    }
    let (place, what) = excess(rule, role, held)?;
    let message = format!("the operator may not make this {kind}: it grants {what}, which the operator does not hold");
    let help = format!(
        "give the operator that under the rule's `permissions`; or, for any {kind}, {}",
        entry(kind, None, "escalate")
    );
    Some(Diagnostic::warning(place, message).help(help))
}

fn unbindable(rule: &Rule, binding: Sketch, held: &Held) -> Option<Diagnostic> {
    let (kind, name) = (binding.text_at("roleRef.kind"), binding.at("roleRef.name")?);
    let kinds = kind.map_or(vec!["ClusterRole", "Role"], |kind| vec![kind]);
    if kinds.iter().any(|kind| held.has(GROUP, &plural(kind), "bind", names(Some(name)))) {
        return None;
    }
    let is_meant = |(step, kind, role): &(&Step, &str, Sketch)| {
        let is_read = name.tree.reads().iter().any(|read| step.is_read_by(read));
        step.child().is_some() && kinds.contains(kind) && (is_read || role.name() == name.spelling())
    };
    let (kind, what) = match objects(rule).find(is_meant) {
        Some((_, kind, role)) => {
            (kind, format!("it grants {}, which the operator does not hold", excess(rule, role, held)?.1))
        }
        // What the cluster's role grants is not known here, and `permissions` may have been written to match it.
        None if rule.permissions.iter().any(|it| it["apiGroups"] != json!([GROUP])) => return None,
        None => (kinds[0], "Kubernetes demands `bind`, or that the operator holds all that the role grants".into()),
    };
    let help = format!("add to the rule's `permissions`: {}", entry(kind, name.tree.as_str(), "bind"));
    Some(Diagnostic::warning(name.place(), format!("the operator may not bind this {kind}: {what}")).help(help))
}

fn plural(kind: &str) -> String {
    kind.to_lowercase() + "s"
}

fn entry(kind: &str, name: Option<&str>, verb: &str) -> String {
    let names = name.map(|name| format!(" resourceNames: [{}],", Value::from(name))).unwrap_or_default();
    format!("`{{apiGroups: [{GROUP}], resources: [{}],{names} verbs: [{verb}]}}`", plural(kind))
}

fn names(name: Option<Sketch<'_>>) -> Names<'_> {
    name.and_then(|name| name.tree.as_str()).map_or(Names::Computed, Names::One)
}

/// The first thing that a role grants and the operator does not hold.
fn excess<'a>(rule: &Rule, role: Sketch<'a>, held: &Held) -> Option<(&'a Place, String)> {
    if role.get("aggregationRule").is_some() && !held.has("*", "*", "*", Names::All) {
        return Some((role.place_of("aggregationRule"), "whatever it aggregates".into()));
    }
    let list = role.get("rules")?;
    if !list.is_certain() && rule.permissions.is_empty() {
        return Some((list.place(), "whatever this expression gives".into()));
    }
    list.items().find_map(|granted| Some((granted.place(), first_missing(granted, held)?)))
}

fn first_missing(granted: Sketch, held: &Held) -> Option<String> {
    let words = |key| Vec::from_iter(granted.items_at(key).filter_map(|word| word.tree.as_str()));
    let [groups, resources, verbs, urls] = ["apiGroups", "resources", "verbs", "nonResourceURLs"].map(words);
    let objects = match Vec::from_iter(granted.items_at("resourceNames").map(|name| names(Some(name)))) {
        written if !written.is_empty() => written,
        _ if granted.get("resourceNames").is_some_and(|list| !list.is_whole_list()) => vec![Names::Computed],
        _ => vec![Names::All],
    };
    let on_objects = pairs(pairs(pairs(groups.into_iter(), &resources), &verbs), &objects)
        .take(MAX_RIGHTS)
        .find(|(((group, resource), verb), names)| !held.has(group, resource, verb, *names))
        .map(|(((group, resource), verb), _)| {
            format!("`{verb}` on `{}`", format!("{resource}.{group}").trim_end_matches('.'))
        });
    let on_url = || pairs(urls.into_iter(), &verbs).take(MAX_RIGHTS).find(|(url, verb)| !held.has_url(url, verb));
    on_objects.or_else(|| on_url().map(|(url, verb)| format!("`{verb}` on `{url}`")))
}

fn pairs<A: Copy, B: Copy>(left: impl Iterator<Item = A>, right: &[B]) -> impl Iterator<Item = (A, B)> {
    // With nothing on the right, the left would be gone through for nothing.
    left.take_while(|_| !right.is_empty()).flat_map(move |a| right.iter().map(move |b| (a, *b)))
}

impl Held {
    fn by(rules: &[Arc<Rule>]) -> Held {
        let releases = rules.iter().filter(|rule| rule.may_hold()).map(|rule| Permissions::to_release(rule, rules));
        let all = [Permissions::of(rules, Scope::Cluster), Permissions::to_annotate(rules)].into_iter().chain(releases);
        let grants = all.flat_map(|it| it.named.into_values().chain([it.served, it.cluster]));
        // What Kubernetes gives to all who are authenticated.
        let urls = [
            "/api",
            "/api/*",
            "/apis",
            "/apis/*",
            "/healthz",
            "/livez",
            "/readyz",
            "/openapi",
            "/openapi/*",
            "/version",
        ];
        let reviews = ["selfsubjectaccessreviews", "selfsubjectrulesreviews"];
        let common = [
            json!({"nonResourceURLs": urls, "verbs": ["get"]}),
            json!({"apiGroups": ["authorization.k8s.io"], "resources": reviews, "verbs": ["create"]}),
        ];
        Held(grants.flat_map(|grants| grants.policy_rules()).chain(common).collect())
    }

    fn has(&self, group: &str, resource: &str, verb: &str, names: Names) -> bool {
        let any_parent = resource.split_once('/').map(|(_, subresource)| format!("*/{subresource}"));
        self.0.iter().any(|held| {
            let has_names = match (items(&held["resourceNames"]), names) {
                ([], _) | (_, Names::Computed) => true,
                (listed, Names::One(name)) => listed.iter().any(|it| it == name),
                (_, Names::All) => false,
            };
            let has_resource =
                [resource].into_iter().chain(any_parent.as_deref()).any(|it| lists(held, "resources", it));
            has_names && has_resource && lists(held, "apiGroups", group) && lists(held, "verbs", verb)
        })
    }

    fn has_url(&self, url: &str, verb: &str) -> bool {
        let covers =
            |listed: &str| listed == url || listed.strip_suffix('*').is_some_and(|start| url.starts_with(start));
        let has_url = |held: &Value| items(&held["nonResourceURLs"]).iter().filter_map(Value::as_str).any(covers);
        self.0.iter().any(|held| lists(held, "verbs", verb) && has_url(held))
    }
}

fn lists(policy_rule: &Value, key: &str, word: &str) -> bool {
    items(&policy_rule[key]).iter().any(|it| it == word || it == "*")
}
