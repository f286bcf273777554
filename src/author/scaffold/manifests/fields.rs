//! What each string of an object is, by the keys that lead to it: a reference, a label, free text, or none of these.

use super::catalog::Catalog;
use super::cue::Cue;
use super::labels::{self, Label, Reach, is_labels};
use super::manifest::Manifest;
use super::mention::{Meaning, Mention, Site};
use super::places::is_system;
use super::text::Reader;
use crate::author::scaffold::edit::{items, text};
use crate::kinds;
use crate::yaml::{Content, Node};

/// The last keys of a reference, and the kind that it names unless a `kind` stands beside it.
const REFERENCES: &[(&[&str], &str)] = &[
    (&["backendRef", "name"], "Service"),
    (&["backendRefs", "name"], "Service"),
    (&["certificateRefs", "name"], "Secret"),
    (&["claimName"], "PersistentVolumeClaim"),
    (&["claimRef", "name"], "PersistentVolumeClaim"),
    (&["configMap", "name"], "ConfigMap"),
    (&["configMapKeyRef", "name"], "ConfigMap"),
    (&["configMapRef", "name"], "ConfigMap"),
    (&["gatewayClassName"], "GatewayClass"),
    (&["imagePullSecrets", "name"], "Secret"),
    (&["ingressClassName"], "IngressClass"),
    (&["issuerRef", "name"], "Issuer"),
    (&["kubernetes.io/service-account.name"], "ServiceAccount"),
    (&["labels", "kubernetes.io/service-name"], "Service"),
    (&["parentRefs", "name"], "Gateway"),
    (&["priorityClassName"], "PriorityClass"),
    (&["resourceClaimName"], "ResourceClaim"),
    (&["resourceClaimTemplateName"], "ResourceClaimTemplate"),
    (&["runtimeClassName"], "RuntimeClass"),
    (&["scaleTargetRef", "name"], "Deployment"),
    (&["secret", "name"], "Secret"),
    (&["secretKeyRef", "name"], "Secret"),
    (&["secretName"], "Secret"),
    (&["secretRef", "name"], "Secret"),
    (&["secrets", "name"], "Secret"),
    (&["service", "name"], "Service"),
    (&["serviceAccount"], "ServiceAccount"),
    (&["serviceAccountName"], "ServiceAccount"),
    (&["serviceName"], "Service"),
    (&["services", "name"], "Service"),
    (&["spec", "policyName"], "ValidatingAdmissionPolicy"),
    (&["spec", "subdomain"], "Service"),
    (&["spec", "volumeName"], "PersistentVolume"),
    (&["storageClassName"], "StorageClass"),
    (&["volumeAttributesClassName"], "VolumeAttributesClass"),
];
/// What is under these is about nodes.
const NODE_KEYS: [&str; 3] = ["nodeAffinity", "nodeSelector", "tolerations"];
/// The `name` of an item of these lists is known only inside its object.
const LOCAL_LISTS: [&str; 8] =
    ["containers", "env", "groups", "initContainers", "listeners", "ports", "volumeMounts", "volumes"];

/// Each string of the object that mentions something.
pub(super) fn sites(index: usize, catalog: &Catalog) -> Vec<Site> {
    let object = &catalog.objects[index];
    let namespace = catalog.places.namespace(object).unwrap_or(catalog.home());
    let (keys, maps, path, sites) = Default::default();
    let mut scan = Scan { index, object, catalog, namespace, keys, maps, path, sites };
    scan.visit(&object.node, &object.node, None);
    scan.sites
}

struct Scan<'a> {
    index: usize,
    object: &'a Manifest,
    catalog: &'a Catalog<'a>,
    /// Where its references lead unless they say otherwise.
    namespace: &'a str,
    /// A list adds no key.
    keys: Vec<&'a str>,
    /// The map that has each of the keys.
    maps: Vec<&'a Node>,
    path: Vec<usize>,
    sites: Vec<Site>,
}

impl<'a> Scan<'a> {
    /// `map` is the nearest one around the node, and `previous` the item before it in its list.
    fn visit(&mut self, node: &'a Node, map: &'a Node, previous: Option<&'a str>) {
        match &node.content {
            Content::Scalar(_) => {
                let field = self.field(map, previous);
                let mentions =
                    node.as_str().map(|value| self.mentions(value, field, map, previous)).unwrap_or_default();
                if !mentions.is_empty() {
                    self.sites.push(Site { path: self.path.clone(), field: field.into(), mentions });
                }
            }
            Content::List(items) => {
                for (position, item) in items.iter().enumerate() {
                    self.path.push(position);
                    self.visit(item, map, position.checked_sub(1).and_then(|before| items[before].as_str()));
                    self.path.pop();
                }
            }
            Content::Map(entries) => {
                self.maps.push(node);
                for (position, entry) in entries.iter().enumerate() {
                    self.path.push(position);
                    self.keys.push(&entry.key);
                    self.visit(&entry.value, node, None);
                    self.keys.pop();
                    self.path.pop();
                }
                self.maps.pop();
            }
        }
    }

    /// The variable, flag or key whose value the string is.
    fn field(&self, map: &'a Node, previous: Option<&'a str>) -> &'a str {
        let flag = previous.filter(|it| !it.contains(['=', ' ', '\n']));
        let flag = flag.filter(|it| it.starts_with('-') || Cue::new(it).is_client());
        match self.keys[..] {
            [.., "value"] if !text(map, &["name"]).is_empty() => text(map, &["name"]),
            [.., last @ ("args" | "command")] => flag.unwrap_or(last),
            [.., outer, "name"] => outer,
            [.., last] => last,
            [] => "",
        }
    }

    fn mentions(&self, value: &str, field: &str, map: &Node, previous: Option<&str>) -> Vec<Mention> {
        let keys = &self.keys[..];
        let whole = |meaning: Option<Meaning>| Vec::from_iter(meaning.map(|it| it.at(0)));
        let read =
            |is_custom| Reader { catalog: self.catalog, namespace: self.namespace, is_custom }.mentions(field, value);
        if let Some(kind) = self.referred_kind(keys, map) {
            return Vec::from_iter(self.reference(kind, value, map));
        }
        match keys {
            ["metadata", "name"] => vec![self.own_name()],
            ["metadata", "namespace"] | [.., "apiVersion" | "kind" | "image" | "caBundle"] | ["binaryData", _] => {
                vec![]
            }
            ["data", _] | [.., "annotations", _] => read(false),
            _ if keys.iter().any(|key| NODE_KEYS.contains(key)) => vec![],
            _ if keys.iter().any(|key| key.ends_with("amespaceSelector")) => whole(self.selected_namespace(value, map)),
            [.., "namespaces"] => whole(self.selected_namespace(value, map)),
            [.., "matchExpressions", "values"] => {
                let key = text(map, &["key"]);
                self.selected_label(key, value, &[(key.into(), value.into())])
            }
            [.., "matchExpressions", _] => vec![],
            [outer @ .., key] if labels::is_selector(outer) => self.selected_label(key, value, &labels::pairs(map)),
            [.., outer, key] if is_labels(outer) => self.label(key, value),
            [.., "namespace"] => whole(self.namespace_of_reference(value, map)),
            ["rules", "resourceNames"] => whole(self.permitted(value, map)),
            [.., "command"] if previous.is_none() && !value.contains(' ') => vec![],
            [.., "args" | "command"] | [.., "env" | "httpHeaders", "value"] => read(false),
            [.., list, "name"] if LOCAL_LISTS.contains(list) => vec![],
            [.., "metadata", "name"] | [.., "key" | "mountPath" | "path" | "port" | "subPath" | "targetPort"] => vec![],
            _ if !self.object.is_builtin() => read(true),
            [.., "paramRef", "name"] => read(true),
            [.., "externalName" | "expression" | "searches" | "server" | "url"]
            | [.., "httpGet" | "tcpSocket", "host"]
            | [.., "parameters" | "volumeAttributes", _]
            | ["subjects", "name"] => read(false),
            _ => vec![],
        }
    }

    fn referred_kind(&self, keys: &[&str], map: &'a Node) -> Option<&'a str> {
        match (keys, text(map, &["kind"])) {
            (["data", _], _) | (_, "User" | "Group") => None,
            ([_, .., "name"], kind) if kind.starts_with(char::is_uppercase) => Some(kind),
            ([.., outer, "name"], _) if outer.ends_with("SecretRef") => Some("Secret"),
            _ => REFERENCES.iter().find(|(last_keys, _)| keys.ends_with(last_keys)).map(|(_, kind)| *kind),
        }
    }

    fn own_name(&self) -> Mention {
        let (object, catalog) = (self.object, self.catalog);
        let claim = object.is("PersistentVolumeClaim").then(|| catalog.claim(self.namespace, &object.name));
        let mut namesakes = vec![self.index];
        if object.is("Endpoints") {
            namesakes.extend(catalog.find("Service", self.namespace, &object.name));
        }
        claim.flatten().unwrap_or(Meaning::Name(namesakes).at(0))
    }

    fn reference(&self, kind: &str, name: &str, map: &Node) -> Option<Mention> {
        let written = Some(text(map, &["namespace"])).filter(|it| !it.is_empty());
        let (catalog, namespace) = (self.catalog, written.unwrap_or(self.namespace));
        if let Some(claim) = (kind == "PersistentVolumeClaim").then(|| catalog.claim(namespace, name)).flatten() {
            return Some(claim);
        }
        let found = catalog.find(kind, namespace, name);
        if !found.is_empty() {
            return Some(Meaning::Name(found).at(0));
        }
        let is_cluster_scoped = kinds::builtins().iter().any(|it| it.kind == kind && !it.namespaced)
            || kind.starts_with("Cluster")
            || kind.ends_with("Class");
        if name.is_empty() || is_cluster_scoped || catalog.is_expected(kind, name) {
            return None;
        }
        if let Some(maker) = catalog.maker(namespace, name).filter(|it| *it != self.index && kind != "Role") {
            return Some(Meaning::Derived(maker).at(0));
        }
        // A custom object's `secretName` is as often one that it makes.
        let is_needed = (self.object.is_builtin() || self.keys.last() == Some(&"name"))
            && map.get("optional").is_none_or(|it| it.to_json() != true);
        let is_beside = written.is_none() && catalog.places.is_at_home(self.object);
        (is_needed && is_beside).then(|| Meaning::Missing(format!("{kind} {name}")).at(0))
    }

    /// The `namespace` of a reference follows only an object that moves too.
    fn namespace_of_reference(&self, namespace: &str, map: &Node) -> Option<Meaning> {
        let keys = [&self.keys[..self.keys.len() - 1], &["name"]].concat();
        let name = text(map, &["name"]);
        let moves = || name.is_empty() || self.catalog.comes_along(self.referred_kind(&keys, map), name);
        self.catalog.is_home(namespace).then(|| if moves() { Meaning::Home } else { Meaning::DoubtedHome })
    }

    fn selected_namespace(&self, value: &str, map: &Node) -> Option<Meaning> {
        let key = if self.keys.last() == Some(&"values") { text(map, &["key"]) } else { self.keys.last()? };
        let is_name = ["kubernetes.io/metadata.name", "matchNames", "namespaces"].contains(&key);
        // A policy that names kube-system means the cluster's DNS, and a webhook that it must leave that alone.
        let meaning = if is_system(value) { Meaning::DoubtedHome } else { Meaning::Home };
        (is_name && self.catalog.is_home(value)).then_some(meaning)
    }

    /// One of the labels that a selector wants. If nothing in the input has them all, it is for someone else's objects.
    fn selected_label(&self, key: &str, value: &str, wanted: &[Label]) -> Vec<Mention> {
        let labels = &self.catalog.labels;
        if labels.matches(wanted, self.reach()) || !labels.has(key, value) {
            return self.label(key, value);
        }
        Vec::from_iter(self.catalog.label(key, value).map(|_| Meaning::ForeignSelector.at(0)))
    }

    fn reach(&self) -> Reach<'a> {
        let peer = self.maps.iter().find(|it| it.get("namespaceSelector").or(it.get("namespaces")).is_some());
        let named = peer.map(|it| text(it, &["namespaceSelector", "matchLabels", "kubernetes.io/metadata.name"]));
        match named {
            _ if !labels::selects_pods(self.object) || self.keys.contains(&"volumeClaimTemplates") => Reach::Anything,
            Some("") => Reach::Pods,
            Some(namespace) => Reach::PodsIn(namespace),
            None => Reach::PodsIn(self.namespace),
        }
    }

    /// A label, or a selector's demand for one. Controllers put the names of objects in some.
    fn label(&self, key: &str, value: &str) -> Vec<Mention> {
        let catalog = self.catalog;
        let meaning = match key {
            "statefulset.kubernetes.io/pod-name" => {
                return Reader { catalog, namespace: self.namespace, is_custom: false }.mentions(key, value);
            }
            "job-name" | "batch.kubernetes.io/job-name" if !catalog.labels.has(key, value) => {
                Some(catalog.find("Job", self.namespace, value)).filter(|jobs| !jobs.is_empty()).map(Meaning::Name)
            }
            _ if catalog.labels.has(key, value) => catalog.label(key, value),
            _ => catalog.maker(self.namespace, value).map(Meaning::Derived),
        };
        Vec::from_iter(meaning.map(|it| it.at(0)))
    }

    fn permitted(&self, name: &str, rule: &Node) -> Option<Meaning> {
        let catalog = self.catalog;
        let resources = items(rule, &["resources"]).iter().filter_map(|it| it.as_str()?.split('/').next());
        let resources = Vec::from_iter(resources);
        let is_everywhere = catalog.places.namespace(self.object).is_none();
        let mut objects =
            if is_everywhere { catalog.named(name).into() } else { catalog.seen_from(self.namespace, name) };
        objects.retain(|it| {
            resources
                .iter()
                .any(|resource| ["*", &catalog.places.plural(&catalog.objects[*it].kind)].contains(resource))
        });
        // The same line may be for a Secret that is left out, or for the Lease of an election.
        let is_shared =
            resources.iter().any(|it| *it == "leases" || (*it == "secrets" && catalog.is_expected("Secret", name)));
        let meaning = if is_shared { Meaning::Doubt } else { Meaning::Permitted };
        (!objects.is_empty()).then(|| meaning(objects))
    }
}
