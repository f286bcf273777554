//! One object of the input, and what it says of itself.

use crate::author::scaffold::edit::text;
use crate::kinds::{self, Kind};
use crate::yaml::Node;

pub(super) const RBAC_GROUP: &str = "rbac.authorization.k8s.io";

/// The ends of custom kinds that only configure their controller, which makes nothing under their names.
const INERT_KINDS: [&str; 9] =
    ["Certificate", "Issuer", "Middleware", "Monitor", "Policy", "Route", "Rule", "ScaledObject", "VirtualService"];

#[derive(Clone)]
pub(super) struct Manifest {
    pub node: Node,
    pub kind: Kind,
    pub name: String,
    /// Whether it was read from a cluster, and not written for one.
    pub is_live: bool,
}

impl Manifest {
    pub fn new(node: &Node) -> Manifest {
        let is_live = ["uid", "resourceVersion"].iter().any(|key| !text(node, &["metadata", key]).is_empty());
        Manifest { kind: kind_of(node), name: text(node, &["metadata", "name"]).into(), is_live, node: node.clone() }
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.kind.name, self.name)
    }

    /// Empty if it names none.
    pub fn written_namespace(&self) -> &str {
        text(&self.node, &["metadata", "namespace"])
    }

    pub fn label(&self, key: &str) -> &str {
        text(&self.node, &["metadata", "labels", key])
    }

    pub fn annotation(&self, key: &str) -> &str {
        text(&self.node, &["metadata", "annotations", key])
    }

    pub fn is_builtin(&self) -> bool {
        kinds::builtin(&self.kind).is_some()
    }

    /// Whether it is of this built-in kind.
    pub fn is(&self, kind: &str) -> bool {
        self.kind.name == kind && self.is_builtin()
    }

    pub fn is_crd(&self) -> bool {
        self.kind.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// The namespace and name of the Service that converts a CRD's objects.
    pub fn conversion_service(&self) -> Option<(&str, &str)> {
        let service = self.node.at(&["spec", "conversion", "webhook", "clientConfig", "service"])?;
        Some((text(service, &["namespace"]), text(service, &["name"])))
    }

    /// Whether it is a custom object whose controller may make objects after it.
    pub fn may_make_others(&self) -> bool {
        !self.is_builtin() && !INERT_KINDS.iter().any(|end| self.kind.name.ends_with(end))
    }

    pub fn is_rbac(&self) -> bool {
        self.kind.group() == RBAC_GROUP
    }

    /// The metadata and spec of its pods, if it is a pod or one of Kubernetes' workloads.
    pub fn pod(&self) -> Option<&Node> {
        match self.kind.name.as_str() {
            _ if !self.is_builtin() => None,
            "Pod" => Some(&self.node),
            "CronJob" => self.node.at(&["spec", "jobTemplate", "spec", "template"]),
            _ => self.node.at(&["spec", "template"]),
        }
    }
}

/// The kind that an object or a reference names.
pub(super) fn kind_of(node: &Node) -> Kind {
    Kind::new(text(node, &["apiVersion"]), text(node, &["kind"]))
}
