//! The table of built-in kinds, and their schemas as k8s-openapi has them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use k8s_openapi::api::{
    admissionregistration::v1 as admission, apps::v1 as apps, autoscaling, batch::v1 as batch,
    coordination::v1 as coordination, core::v1 as core, discovery::v1 as discovery, networking::v1 as networking,
    node::v1 as node, policy::v1 as policy, rbac::v1 as rbac, scheduling::v1 as scheduling, storage::v1 as storage,
};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1 as apiextensions;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1 as aggregator;
use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope, Resource};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde_json::{Map, Value};

use super::Shape;

pub struct Builtin {
    pub api_version: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
    schema: fn(&mut SchemaGenerator) -> Schema,
}

trait Scope {
    const NAMESPACED: bool;
}

impl Scope for NamespaceResourceScope {
    const NAMESPACED: bool = true;
}

impl Scope for ClusterResourceScope {
    const NAMESPACED: bool = false;
}

const fn describe<T: Resource<Scope: Scope> + JsonSchema>() -> Builtin {
    Builtin {
        api_version: T::API_VERSION,
        kind: T::KIND,
        plural: T::URL_PATH_SEGMENT,
        namespaced: T::Scope::NAMESPACED,
        schema: SchemaGenerator::subschema_for::<T>,
    }
}

/// A `k8s.` type is sought in this order, so of two with one name the more common comes first.
static BUILTINS: &[Builtin] = &[
    describe::<core::Pod>(),
    describe::<core::Service>(),
    describe::<apps::Deployment>(),
    describe::<apps::StatefulSet>(),
    describe::<apps::DaemonSet>(),
    describe::<apps::ReplicaSet>(),
    describe::<batch::Job>(),
    describe::<batch::CronJob>(),
    describe::<core::ConfigMap>(),
    describe::<core::Secret>(),
    describe::<core::ServiceAccount>(),
    describe::<core::PersistentVolumeClaim>(),
    describe::<core::PersistentVolume>(),
    describe::<core::Namespace>(),
    describe::<core::ResourceQuota>(),
    describe::<core::LimitRange>(),
    describe::<core::Node>(),
    describe::<core::Endpoints>(),
    describe::<core::Event>(),
    describe::<core::PodTemplate>(),
    describe::<core::ReplicationController>(),
    describe::<rbac::Role>(),
    describe::<rbac::RoleBinding>(),
    describe::<rbac::ClusterRole>(),
    describe::<rbac::ClusterRoleBinding>(),
    describe::<networking::Ingress>(),
    describe::<networking::IngressClass>(),
    describe::<networking::NetworkPolicy>(),
    describe::<autoscaling::v2::HorizontalPodAutoscaler>(),
    describe::<autoscaling::v1::HorizontalPodAutoscaler>(),
    describe::<policy::PodDisruptionBudget>(),
    describe::<discovery::EndpointSlice>(),
    describe::<coordination::Lease>(),
    describe::<scheduling::PriorityClass>(),
    describe::<node::RuntimeClass>(),
    describe::<storage::StorageClass>(),
    describe::<storage::CSIDriver>(),
    describe::<admission::MutatingWebhookConfiguration>(),
    describe::<admission::ValidatingWebhookConfiguration>(),
    describe::<admission::ValidatingAdmissionPolicy>(),
    describe::<admission::ValidatingAdmissionPolicyBinding>(),
    describe::<aggregator::APIService>(),
    describe::<apiextensions::CustomResourceDefinition>(),
];

pub fn builtins() -> &'static [Builtin] {
    BUILTINS
}

impl Builtin {
    pub fn shape(&self) -> Arc<Shape> {
        shape_of(self.schema)
    }
}

/// The shape of any object's `metadata`.
pub fn metadata_shape() -> Arc<Shape> {
    shape_of(SchemaGenerator::subschema_for::<ObjectMeta>)
}

/// Schemas are large and shapes are small, so only shapes are kept, each shared by every kind that has it.
fn shape_of(schema: fn(&mut SchemaGenerator) -> Schema) -> Arc<Shape> {
    type Known = (HashMap<usize, Arc<Shape>>, HashMap<String, Arc<Shape>>);
    static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
    let (roots, named) = &mut *KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    let build = || {
        let mut generator = SchemaGenerator::default();
        let root = schema(&mut generator);
        Shape::with_definitions(root.as_value(), generator.definitions(), named)
    };
    roots.entry(schema as usize).or_insert_with(build).clone()
}

/// The self-contained schema of one of Kubernetes' own types, such as `EnvVar`; else the names that there are.
pub fn named_type(name: &str) -> Result<Value, Vec<String>> {
    static KNOWN: LazyLock<Mutex<HashMap<String, Value>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(schema) = known.get(name) {
        return Ok(schema.clone());
    }
    let short = |full: &str| full.rsplit('.').next().unwrap_or_default().to_owned();
    let mut generator = SchemaGenerator::default();
    // A CRD's own schema contains itself, and cannot be written out.
    for kind in BUILTINS.iter().filter(|kind| kind.kind != "CustomResourceDefinition") {
        (kind.schema)(&mut generator);
        let definitions = generator.definitions();
        if let Some((_, schema)) = definitions.iter().find(|(full, _)| short(full) == name) {
            return Ok(known.entry(name.into()).or_insert(inline(schema, definitions)).clone());
        }
    }
    Err(generator.definitions().keys().map(|full| short(full)).collect())
}

/// Replaces references. Descriptions are left out: with them, two containers outgrow what `kubectl apply` can store.
fn inline(schema: &Value, definitions: &Map<String, Value>) -> Value {
    if let Some(target) = super::shape::reference(schema).and_then(|name| definitions.get(name)) {
        return inline(target, definitions);
    }
    let mut result = Map::new();
    for (key, value) in schema.as_object().into_iter().flatten() {
        let value = match key.as_str() {
            "description" => continue,
            "items" | "additionalProperties" => inline(value, definitions),
            "properties" => {
                let fields = value.as_object().into_iter().flatten();
                fields.map(|(name, field)| (name.clone(), inline(field, definitions))).collect()
            }
            _ => value.clone(),
        };
        result.insert(key.clone(), value);
    }
    if schema["type"] == "object" && !result.contains_key("properties") && !result.contains_key("additionalProperties")
    {
        result.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    result.into()
}
