//! The custom kinds that the input defines, by a definition or a CRD. kro asks the cluster what these tell.

use super::api;
use super::definition::{Definition, KINDS, kind_of};
use crate::author::scaffold::edit::text;
use crate::kinds::Kind;
use crate::yaml::Node;

pub struct Neighbour {
    kind: Kind,
    pub plural: String,
    pub is_namespaced: bool,
    /// Whether it becomes a rule too, and so loses what kro wrote into its status.
    is_converted: bool,
}

pub struct Neighbours(Vec<Neighbour>);

impl Neighbours {
    pub fn new(definitions: &[Definition], others: &[Node]) -> Neighbours {
        let converted = definitions.iter().map(|it| Neighbour {
            kind: it.kind.clone(),
            plural: api::plural(&it.kind),
            is_namespaced: it.is_namespaced(),
            is_converted: true,
        });
        let crds = others.iter().filter(|it| kind_of(it).is("apiextensions.k8s.io", "CustomResourceDefinition"));
        let installed = crds.map(|it| Neighbour {
            kind: Kind::any_version(text(it, &["spec", "group"]), text(it, &["spec", "names", "kind"])),
            plural: text(it, &["spec", "names", "plural"]).into(),
            is_namespaced: text(it, &["spec", "scope"]) != "Cluster",
            is_converted: false,
        });
        Neighbours(converted.chain(installed).filter(|it| !it.plural.is_empty()).collect())
    }

    /// Whether a definition makes this kind, as far as the input or its group tells.
    pub fn is_instance(&self, kind: &Kind) -> bool {
        self.find(kind).map_or(kind.group() == "kro.run" && !KINDS.contains(&&*kind.name), |it| it.is_converted)
    }

    pub fn find(&self, kind: &Kind) -> Option<&Neighbour> {
        self.0.iter().find(|it| it.kind.same_as(kind))
    }
}
