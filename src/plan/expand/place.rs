//! Where a child or a looked-up object may be, and what it may be called.

use crate::kinds;
use crate::object::{Name, Resource, is_dns_label, is_dns_subdomain};
use crate::plan::ownership::Identity;

/// The namespace of a child or lookup; empty if it is cluster-scoped, or if none is named or implied.
pub(super) fn locate(
    parent: &Identity,
    resource: &Resource,
    written: Option<&str>,
    cross_namespace: bool,
) -> Result<String, String> {
    if parent.rule.declared_scope(&resource.kind).is_some_and(|namespaced| namespaced != resource.namespaced) {
        let truth = if resource.namespaced { "Namespaced" } else { "Cluster" };
        return Err(format!("the rule's `scope` for {} is wrong: the cluster's is {truth}", resource.kind.name));
    }
    let home = if parent.resource.kind.is("", "Namespace") { parent.name.name() } else { parent.name.namespace() };
    let namespace = if resource.namespaced { written.filter(|name| !name.is_empty()).unwrap_or(home) } else { "" };
    if !namespace.is_empty() && !is_dns_label(namespace) {
        return Err(format!("`{namespace}` cannot be a namespace's name"));
    }
    if parent.resource.namespaced && namespace != home && !cross_namespace {
        let place = if resource.namespaced { format!("in the namespace {namespace}") } else { "cluster-scoped".into() };
        return Err(format!(
            "it is {place}, outside its parent's namespace, and the rule does not say `crossNamespace: true`"
        ));
    }
    Ok(namespace.into())
}

/// Says why an object of this kind cannot have this name, if it cannot.
pub fn check_name(resource: &Resource, name: &Name) -> Result<(), String> {
    let (kind, text) = (&resource.kind, name.name());
    if resource.namespaced && name.namespace().is_empty() {
        return Err(format!("a {} needs a namespace, and its parent has none to give", kind.name));
    }
    let (valid, most) = match (kind.group(), kind.name.as_str()) {
        ("", "Service" | "Namespace") | ("apps", "StatefulSet") => (is_dns_label(text), 63),
        ("batch", "Job") => (is_dns_subdomain(text), 63),
        ("batch", "CronJob") => (is_dns_subdomain(text), 52),
        ("" | "apps" | "autoscaling" | "networking.k8s.io", _) if kinds::builtin(kind).is_some() => {
            (is_dns_subdomain(text), 253)
        }
        _ => (!matches!(text, "" | "." | "..") && !text.contains(['/', '%', '\0']), 253),
    };
    if valid && text.len() <= most {
        return Ok(());
    }
    let fault = if text.len() > most {
        format!("it has {} characters, and may have {most}", text.len())
    } else {
        "its characters are not allowed".into()
    };
    Err(format!(
        "`{text}` cannot be the name of a {}: {fault}; `| dns_name({})` makes one that can",
        kind.name,
        most.min(63)
    ))
}
