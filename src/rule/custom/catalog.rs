//! CRDs, by the kinds that they define.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use serde_json::Value;

use crate::kinds::{self, Kind, Shape};
use crate::rule::crd::installed;

#[derive(Default)]
pub(crate) struct Catalog(BTreeMap<(String, String), Arc<Definition>>);

pub(super) struct Definition {
    pub plural: String,
    pub namespaced: bool,
    /// Those that are served.
    pub versions: BTreeMap<String, Version>,
}

pub(super) struct Version {
    /// Of a whole object.
    pub schema: Value,
    shape: OnceLock<Arc<Shape>>,
}

impl Catalog {
    /// Of two for one kind, the later counts.
    pub fn add(&mut self, crd: Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let versions = installed::versions(&crd).filter(|version| version["served"] != false).map(|version| {
            let schema = version["schema"]["openAPIV3Schema"].clone();
            (text(&version["name"]), Version { schema, shape: OnceLock::new() })
        });
        let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
        let definition = Definition {
            plural: text(&names["plural"]),
            namespaced: spec["scope"] != "Cluster",
            versions: versions.collect(),
        };
        self.0.insert((text(&spec["group"]), text(&names["kind"])), Arc::new(definition));
    }

    pub(super) fn without(&self, other: &Catalog) -> Catalog {
        let rest = self.0.iter().filter(|(key, _)| !other.0.contains_key(key));
        Catalog(rest.map(|(key, definition)| (key.clone(), definition.clone())).collect())
    }

    pub(super) fn definition(&self, kind: &Kind) -> Option<&Definition> {
        self.0.get(&(kind.group().into(), kind.name.clone())).map(Arc::as_ref)
    }

    /// Each kind, after its group.
    pub(super) fn kinds(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.keys().map(|(group, name)| (group.as_str(), name.as_str()))
    }

    pub(super) fn version(&self, kind: &Kind) -> Option<&Version> {
        self.definition(kind)?.versions.get(kind.version())
    }

    /// Of a whole object, with what every object has.
    pub(super) fn shape(&self, kind: &Kind) -> Option<Arc<Shape>> {
        let Version { schema, shape } = self.version(kind)?;
        let whole = || match &*Shape::of(schema) {
            Shape::Object(fields) => {
                let text = || Arc::new(Shape::String);
                let common = [("apiVersion", text()), ("kind", text()), ("metadata", kinds::metadata_shape())];
                let common = common.map(|(key, shape)| (key.into(), shape));
                Arc::new(Shape::Object(fields.clone().into_iter().chain(common).collect()))
            }
            _ => Arc::new(Shape::Any),
        };
        Some(shape.get_or_init(whole).clone())
    }
}
