//! Making the objects' names, and what refers to them, follow the parent's name.

use super::edit::{self, text};
use super::sort::{kind_of, name_of};
use crate::object::is_dns_label;
use crate::yaml::{Content, Node};

const PARENT_NAME: &str = "{{ metadata.name }}";
/// The last keys of a reference, and the kind that it names.
const REFERENCES: &[(&[&str], &str)] = &[
    (&["serviceAccountName"], "ServiceAccount"),
    (&["serviceAccount"], "ServiceAccount"),
    (&["serviceName"], "Service"),
    (&["service", "name"], "Service"),
    (&["backendRefs", "name"], "Service"),
    (&["claimName"], "PersistentVolumeClaim"),
    (&["configMap", "name"], "ConfigMap"),
    (&["configMapRef", "name"], "ConfigMap"),
    (&["configMapKeyRef", "name"], "ConfigMap"),
    (&["priorityClassName"], "PriorityClass"),
    (&["storageClassName"], "StorageClass"),
    (&["ingressClassName"], "IngressClass"),
];

pub struct Names {
    /// What the names start with. A parent of this name gives them back as they were.
    pub base: String,
    home: String,
    /// The kind and name of each object whose name starts so.
    following: Vec<(String, String)>,
}

impl Names {
    pub fn new(objects: &[Node], home: &str, fallback: &str) -> Names {
        let followers = |base: &str| objects.iter().filter(|it| suffix(name_of(it), base).is_some()).count();
        let releases = objects.iter().map(|it| text(it, &["metadata", "labels", "app.kubernetes.io/instance"]));
        let apps = objects.iter().map(|it| text(it, &["metadata", "labels", "app"]));
        let starts = objects
            .iter()
            .map(name_of)
            .flat_map(|name| std::iter::once(name).chain(name.rmatch_indices('-').map(|(at, _)| &name[..at])));
        // Of equals the first wins: the release's name, else the longest start that the names share.
        let candidates: Vec<&str> = releases.chain(apps).chain(starts).filter(|it| is_dns_label(it)).collect();
        let base = candidates.into_iter().rev().max_by_key(|base| followers(base)).unwrap_or(fallback);
        let following = objects.iter().filter(|object| suffix(name_of(object), base).is_some());
        let following = following.map(|object| (kind_of(object).name, name_of(object).to_owned()));
        Names { base: base.into(), home: home.into(), following: following.collect() }
    }

    /// What follows the base in this name, if it starts with that.
    pub fn suffix<'a>(&self, name: &'a str) -> Option<&'a str> {
        suffix(name, &self.base)
    }

    fn template(&self, name: &str) -> Option<String> {
        self.suffix(name).map(|suffix| format!("{PARENT_NAME}{suffix}"))
    }

    fn reference(&self, kind: &str, name: &str) -> Option<String> {
        self.template(name).filter(|_| self.following.iter().any(|it| it.0 == kind && it.1 == name))
    }

    /// Turns the manifest into a template that gives it back.
    pub fn make_template(&self, object: &mut Node) {
        let is_default = |key: &str, value: Option<&str>| {
            (key == "name" && value == Some(&self.base)) || (key == "namespace" && value == Some(&self.home))
        };
        edit::remove(object, &["metadata"], |entry| is_default(&entry.key, entry.value.as_str()));
        edit::remove(object, &[], |entry| entry.key == "metadata" && entry.value.map().is_ok_and(<[_]>::is_empty));
        edit::walk(object, &mut |keys, node| {
            if let Some(written) = node.as_str() {
                let template = self.value(keys, written).unwrap_or_else(|| edit::literal(written));
                edit::set(node, template);
            }
            // As in `roleRef`, `subjects` and `scaleTargetRef`.
            if let Some(template) = self.reference(text(node, &["kind"]), text(node, &["name"])) {
                edit::at_mut(node, &["name"]).into_iter().for_each(|name| edit::set(name, template.as_str()));
            }
            if let Content::Map(entries) = &mut node.content {
                entries.iter_mut().for_each(|entry| entry.key = edit::literal_key(&entry.key));
            }
        });
    }

    fn value(&self, keys: &[&str], written: &str) -> Option<String> {
        if let Some((_, kind)) = REFERENCES.iter().find(|(last_keys, _)| keys.ends_with(last_keys)) {
            return self.reference(kind, written);
        }
        match keys {
            _ if edit::has_delimiters(written) => None,
            ["metadata", "name"] => self.template(written),
            [.., "subjects", "namespace"] | [.., "namespaceSelector", _, "kubernetes.io/metadata.name" | "values"] => {
                (written == self.home).then(|| "{{ metadata.namespace }}".into())
            }
            [.., "namespaceSelector", _, _] => None,
            // That label names the program, not this instance of it.
            [.., "app.kubernetes.io/name"] => None,
            [.., "labels" | "matchLabels" | "selector", _] | [.., "matchExpressions", "values"] => {
                self.template(written)
            }
            [.., "env", "value"] | [.., "args" | "command"] | ["data", _] => Some(self.hosts(written)),
            _ => None,
        }
    }

    /// Text in which each Service that is named as a host follows the parent. A bare word could mean anything, so
    /// one counts only with a hyphen in it or a port after it.
    fn hosts(&self, written: &str) -> String {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        let (mut result, mut rest) = (String::new(), written);
        while let Some(start) = rest.find(is_in_name) {
            result += &rest[..start];
            let (word, after) =
                rest[start..].split_at(rest[start..].find(|c| !is_in_name(c)).unwrap_or(rest.len() - start));
            let has_port = after.strip_prefix(':').is_some_and(|port| port.starts_with(|c: char| c.is_ascii_digit()));
            let starts_host = result.ends_with("//") || !result.ends_with(['/', '.', '{']);
            let in_home =
                after.strip_prefix('.').and_then(|it| it.strip_prefix(&self.home)).filter(|it| it.starts_with(".svc"));
            let is_host =
                starts_host && (has_port || in_home.is_some() || (word.contains('-') && !after.starts_with('.')));
            rest = after;
            match self.reference("Service", word).filter(|_| is_host) {
                Some(template) => {
                    result += &template;
                    if let Some(domain) = in_home {
                        result += ".{{ metadata.namespace }}";
                        rest = domain;
                    }
                }
                None => result += word,
            }
        }
        result + rest
    }
}

fn suffix<'a>(name: &'a str, base: &str) -> Option<&'a str> {
    name.strip_prefix(base).filter(|rest| rest.is_empty() || rest.starts_with('-'))
}
