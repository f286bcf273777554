//! What the author of the new rule should know or decide. No sentence has a value that may be secret.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use super::catalog::Catalog;
use super::child::Child;
use super::claims::{self, Hook};
use super::labels::{self, Reach};
use super::manifest::Manifest;
use super::mention::Meaning;
use super::naming::Naming;
use super::places::{Scope, is_system};
use super::template::PARENT_NAME;
use crate::author::scaffold::edit::{self, entries, items, text};
use crate::object::stamp::MANAGED_BY_LABEL;

/// Parts of a variable's name which suggest that its value is secret.
const SECRET_WORDS: [&str; 5] = ["PASSWORD", "SECRET", "TOKEN", "API_KEY", "PRIVATE_KEY"];

/// A variable in the password's place is none.
static URL_WITH_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"://[\w.-]*:[^\s/@$%{][^\s/@]*@").expect("the pattern is valid"));
/// How many objects a note names where it does not matter which they are.
const MOST_NAMED: usize = 6;

/// Of one object as it was given.
pub(super) fn of_given(object: &Manifest) -> Vec<String> {
    let (title, mut cautions) = (object.title(), Vec::new());
    cautions.extend(claims::hook(object).map(|(written, hook)| match hook {
        Hook::Delete => format!("{title} was a {written} hook, and is now under `finalize`: it runs before any child is deleted"),
        _ => format!("{title} was a {written} hook, and is now an ordinary child; order it with `after`, or move it to `finalize`"),
    }));
    edit::walk(&mut object.node.clone(), &mut |keys, node| {
        let (name, value) = match keys {
            [.., "env"] => (text(node, &["name"]), text(node, &["value"])),
            ["data", key] if object.is("ConfigMap") => (*key, text(node, &[])),
            _ => return,
        };
        let is_secret = SECRET_WORDS.iter().any(|word| name.to_uppercase().ends_with(word));
        if (is_secret && !value.is_empty()) || URL_WITH_PASSWORD.is_match(value) {
            cautions.push(format!("{title} has {name} as plain text; if that is secret, move it to a Secret"));
        }
    });
    let owners = items(&object.node, &["metadata", "ownerReferences"]).iter();
    cautions.extend(owners.filter(|it| it.get("controller").is_some_and(|it| it.to_json() == true)).map(|owner| {
        let owner = format!("{} {}", text(owner, &["kind"]), text(owner, &["name"]));
        format!("{title} was controlled by {owner}; if that makes it, remove this child")
    }));
    cautions
}

/// The labels of the application's own Namespace, such as its Pod Security level, which no child brings along.
pub(super) fn of_home(namespace: &Manifest) -> Option<String> {
    let labels = entries(&namespace.node, &["metadata", "labels"]).iter();
    let labels =
        labels.filter(|it| !it.key.starts_with("app.kubernetes.io/") && it.key != "kubernetes.io/metadata.name");
    let labels = Vec::from_iter(labels.map(|it| format!("{}={}", it.key, it.value.text().unwrap_or_default())));
    (!labels.is_empty())
        .then(|| format!("a parent's namespace may need the labels of {}: {}", namespace.title(), labels.join(" ")))
}

/// A parent in their place would find them there.
pub(super) fn of_live(objects: &[Manifest], catalog: &Catalog) -> Option<String> {
    let (base, home) = (&catalog.base, catalog.home());
    (objects.iter().any(|it| it.is_live) && !home.is_empty()).then(|| {
        format!("for a parent {base} in {home} to take over the running objects, add `adopt: true` to each child")
    })
}

/// A CRD that is left out still calls its webhook where that was.
pub(super) fn of_crd(crd: &Manifest, catalog: &Catalog) -> Option<String> {
    let (home, service) = crd.conversion_service().filter(|(namespace, _)| catalog.is_home(namespace))?;
    Some(format!("a CRD calls Service {service} in {home} to convert its objects, so put a parent in that namespace"))
}

/// What does not follow the parent, and why.
pub(super) fn of_naming(catalog: &Catalog, naming: &Naming, children: &[Child]) -> Vec<String> {
    let (title, home) = (|index: usize| catalog.objects[index].title(), catalog.home());
    let mut cautions = Vec::new();
    for (reason, titles) in grouped(naming.kept.iter().map(|(index, reason)| (reason, title(*index)))) {
        let verb = if titles.len() == 1 { "keeps its name" } else { "keep their names" };
        cautions.push(format!("{} {verb}: {reason}", listed(&titles)));
    }
    let fixed = (0..children.len()).filter(|it| is_fixed(&children[*it]) && !naming.kept.contains_key(it));
    cautions.extend(match &Vec::from_iter(fixed.map(title))[..] {
        [] => None,
        [one] => Some(format!("{one} keeps its name, so two parents would both want it")),
        many => Some(format!("{} keep their names, so two parents would both want them", sampled(many))),
    });
    let unsure = catalog.labels.unsure.iter().filter(|(key, value)| catalog.could_follow(key, value));
    cautions.extend(unsure.map(|(key, value)| {
        format!("the label {key}={value} stays: a selector asks for it, and may or may not mean the input's pods")
    }));
    cautions.extend(naming.anchored.iter().map(|index| {
        let role = text(&catalog.objects[*index].node, &["roleRef", "name"]);
        format!("{} stays in {home}, with its Role {role}, which is not in the input", title(*index))
    }));
    let mut missing = BTreeSet::new();
    for (holder, site, meaning) in naming.mentions() {
        match meaning {
            Meaning::DoubtedHome => cautions.push(format!(
                "`{}` of {} still says {home}; if it means the parent's namespace, write `{{{{ metadata.namespace }}}}`",
                site.field,
                title(holder)
            )),
            Meaning::ForeignSelector => {
                cautions.push(format!("a selector of {} matches nothing in the input, and stays as it is", title(holder)));
            }
            Meaning::Missing(object) if naming.moves(holder) => drop(missing.insert(object.clone())),
            _ => {}
        }
    }
    if !missing.is_empty() {
        let missing = listed(&Vec::from_iter(missing));
        cautions.push(format!("a parent's namespace needs what the input names and does not have: {missing}"));
    }
    let elsewhere = catalog.objects.iter().filter(|it| !catalog.places.is_at_home(it));
    let elsewhere = elsewhere.filter_map(|it| Some((catalog.places.namespace(it)?, it.title())));
    for (namespace, titles) in grouped(elsewhere) {
        if catalog.find("Namespace", "", namespace).is_empty() && !is_system(namespace) && namespace != "default" {
            cautions.push(format!("the namespace {namespace} must exist, for {}", sampled(&titles)));
        }
    }
    cautions
}

/// What may keep a parent from being Ready, or two parents from living side by side.
pub(super) fn of_children(catalog: &Catalog, naming: &Naming, children: &[Child]) -> Vec<String> {
    let all = catalog.objects.iter().zip(children).enumerate().flat_map(|(index, (object, child))| {
        let is_own = !is_fixed(child) && naming.moves(index);
        of_child(object, child, is_own, catalog).map(|said| (said, object.title()))
    });
    let sentence = |(said, titles): (&str, Vec<String>)| {
        format!("{}{} {said}", if titles.len() == 1 { "" } else { "each of " }, sampled(&titles))
    };
    grouped(all).into_iter().map(sentence).collect()
}

fn is_fixed(child: &Child) -> bool {
    child.template.at(&["metadata", "name"]).is_some_and(|name| !text(name, &[]).contains(PARENT_NAME))
}

/// `is_own` says whether each parent gets one for itself.
fn of_child(
    object: &Manifest,
    Child { template, .. }: &Child,
    is_own: bool,
    catalog: &Catalog,
) -> impl Iterator<Item = &'static str> + use<> {
    let (is_service, keys) = (object.is("Service"), ["spec", "selector", "matchLabels"]);
    let selector = template.at(if is_service { &keys[..2] } else { &keys }).map(labels::pairs).unwrap_or_default();
    let is_shared = !selector.is_empty() && selector.iter().all(|(_, value)| !value.contains(PARENT_NAME));
    let selects_ours = selector.iter().all(|(key, value)| catalog.labels.has(key, value))
        && catalog.labels.matches(&selector, Reach::Pods);
    let has_port = items(template, &["spec", "ports"]).iter().any(|port| port.get("nodePort").is_some());
    let has_host = items(template, &["spec", "rules"]).iter().any(|rule| rule.get("host").is_some());
    let cautions = [
        (
            is_own && is_shared && (object.pod().is_some() || (is_service && selects_ours)),
            "would select the pods of every parent in its namespace; add a label with the parent's name",
        ),
        (is_service && has_port, "has a fixed `nodePort`, which only one parent can have"),
        (
            is_service && text(template, &["spec", "type"]) == "LoadBalancer",
            "is ready when it has an address, and `bylaw dev` gives none; say `ready: true` on its child not to wait",
        ),
        (
            is_own && object.kind.is("cert-manager.io", "Certificate"),
            "fills the same Secret for every parent; put the parent's name in `secretName`, and where that is used",
        ),
        (has_host && object.is("Ingress"), "has the same `host` for every parent; move that to `crd.spec`"),
        (
            !object.label(MANAGED_BY_LABEL).is_empty() && (is_service || object.is("Pod")),
            "will have `app.kubernetes.io/managed-by: bylaw`, and a selector asks for that label; take it out of that",
        ),
        (
            catalog.places.scope(&object.kind) == Scope::LikelyCluster,
            "is taken to be cluster-scoped, by its kind's name; if it is not, remove its `crossNamespace`",
        ),
    ];
    cautions.into_iter().filter_map(|(applies, said)| applies.then_some(said))
}

/// The titles that share each key, in the order in which the keys first come.
fn grouped<K: PartialEq>(all: impl Iterator<Item = (K, String)>) -> Vec<(K, Vec<String>)> {
    let mut groups: Vec<(K, Vec<String>)> = Vec::new();
    for (key, title) in all {
        match groups.iter_mut().find(|group| group.0 == key) {
            Some((_, titles)) => titles.push(title),
            None => groups.push((key, vec![title])),
        }
    }
    groups
}

/// As in `a, b and c`.
fn listed(titles: &[String]) -> String {
    match titles {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => titles.concat(),
    }
}

/// As in `a, b and 7 more`.
fn sampled(titles: &[String]) -> String {
    match titles.split_at_checked(MOST_NAMED - 1) {
        Some((first, rest @ [_, _, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => listed(titles),
    }
}
