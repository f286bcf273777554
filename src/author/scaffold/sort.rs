//! Which of the given objects become children, and what their author is told of the rest.

use super::edit::{entries, items, text};
use crate::kinds::{self, Kind};
use crate::yaml::Node;

/// Parts of a variable's name which suggest that its value is secret.
const SECRET_WORDS: [&str; 5] = ["PASSWORD", "SECRET", "TOKEN", "API_KEY", "PRIVATE_KEY"];

pub fn kind_of(object: &Node) -> Kind {
    Kind::new(text(object, &["apiVersion"]), text(object, &["kind"]))
}

pub fn name_of(object: &Node) -> &str {
    text(object, &["metadata", "name"])
}

pub fn title(object: &Node) -> String {
    format!("{} {}", text(object, &["kind"]), name_of(object))
}

pub fn annotation<'a>(object: &'a Node, key: &str) -> &'a str {
    text(object, &["metadata", "annotations", key])
}

/// The namespace that most of the objects name.
pub fn home(objects: &[Node]) -> &str {
    let namespaces = || objects.iter().map(|it| text(it, &["metadata", "namespace"])).filter(|it| !it.is_empty());
    namespaces().rev().max_by_key(|one| namespaces().filter(|other| other == one).count()).unwrap_or_default()
}

/// Why the object is no child, if it is not.
pub fn reason_to_leave_out(object: &Node, all: &[Node]) -> Option<String> {
    let (kind, name) = (kind_of(object), name_of(object));
    let owner = items(object, &["metadata", "ownerReferences"]).iter().find(|owner| {
        let is_given = |other: &Node| kind_of(other) == kind_of(owner) && name_of(other) == text(owner, &["name"]);
        kinds::builtin(&kind_of(owner)).is_some() || all.iter().any(is_given)
    });
    if let Some(owner) = owner {
        return Some(format!("its {} makes it", text(owner, &["kind"])));
    }
    let reason = match (kind.name.as_str(), name) {
        _ if annotation(object, "helm.sh/hook").contains("test") => "it is a test of the chart",
        _ if kinds::builtin(&kind).is_none() => return None,
        ("Event" | "Endpoints", _) | ("ConfigMap", "kube-root-ca.crt") => "Kubernetes makes it",
        ("ServiceAccount", "default") | ("Service", "kubernetes") => "Kubernetes makes it",
        ("CustomResourceDefinition", _) => "all parents would share it, so install it once",
        ("Namespace", _) if name == home(all) => "children go in their parent's namespace",
        ("Secret", _) if text(object, &["type"]).starts_with("helm.sh/") => "it is Helm's record of the release",
        ("Secret", _) => return Some(secret_advice(object)),
        _ => return None,
    };
    Some(reason.into())
}

fn secret_advice(secret: &Node) -> String {
    let keys = ["data", "stringData"].iter().flat_map(|part| entries(secret, &[part]));
    let keys: Vec<&str> = keys.map(|entry| entry.key.as_str()).collect();
    let keys = if keys.is_empty() { String::new() } else { format!(" with `{}`", keys.join("`, `")) };
    format!("a rule is no place for its values. Create it yourself{keys}, or add a child that has `generate`")
}

/// What is kept but needs a look. It names no value.
pub fn cautions(object: &mut Node) -> Vec<String> {
    let (title, mut cautions) = (title(object), Vec::new());
    match annotation(object, "helm.sh/hook") {
        "" => {}
        hook => cautions.push(format!(
            "{title} was a {hook} hook, and is now an ordinary child; order it with `after`, or move it to `finalize`"
        )),
    }
    super::edit::walk(object, &mut |keys, node| {
        let name = text(node, &["name"]);
        let is_secret = SECRET_WORDS.iter().any(|word| name.to_uppercase().ends_with(word));
        if keys.last() == Some(&"env") && is_secret && !text(node, &["value"]).is_empty() {
            cautions.push(format!("{title} has {name} as plain text; if that is secret, move it to a Secret"));
        }
    });
    cautions
}
