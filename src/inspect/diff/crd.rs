//! How a rule's CRD differs from the cluster's, and what that would do to stored objects.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::fields::{self, Field};
use crate::cluster::Client;
use crate::engine::breaking_changes;
use crate::object::{Failure, FailureKind, Name, Object, Request, Verb};
use crate::rule::crd::{self, Crd, Renames, installed};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum CrdAction {
    Create,
    Update,
    /// The engine would refuse the rule, since the change is breaking or the server rejects it.
    Refuse,
    /// It differs, but something else installed it.
    LeaveAlone,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CrdChange {
    pub name: String,
    pub action: CrdAction,
    pub fields: Vec<Field>,
    /// What could break stored objects.
    pub breaking: Vec<String>,
    /// The stored objects that do break, each with its first fault.
    pub broken_objects: Vec<(String, String)>,
    /// The server's words, if it rejects the CRD.
    pub rejection: Option<String>,
}

async fn rehearse(client: &Client, wanted: &Crd, verb: Verb<'_>) -> Result<Value, Failure> {
    let request = Request { resource: &installed::resource(), name: &Name::new("", wanted.name()), verb };
    Ok(client.dry_run().send(request).await?.object.to_json())
}

/// Null if the cluster has none.
pub(super) async fn live(client: &Client, wanted: &Crd) -> Result<Value, Failure> {
    match rehearse(client, wanted, Verb::Get).await {
        Err(failure) if failure.kind == FailureKind::NotFound => Ok(Value::Null),
        live => live,
    }
}

/// `parents` are those that were asked about.
pub(super) async fn compare(
    client: &Client,
    wanted: &Crd,
    renames: &Renames,
    live: &Value,
    parents: &[Arc<Object>],
) -> Result<Option<CrdChange>, Failure> {
    if wanted.is_installed_as(live) {
        return Ok(None);
    }
    let (fields, breaking, broken_objects, rejection) = Default::default();
    let name = wanted.name().into();
    let mut change = CrdChange { name, action: CrdAction::Create, fields, breaking, broken_objects, rejection };
    if installed::stored_version(live).is_some() {
        if !installed::is_ours(live) {
            return Ok(Some(CrdChange { action: CrdAction::LeaveAlone, ..change }));
        }
        change.action = CrdAction::Update;
        change.fields = fields::between(&outline(live), &outline(&wanted.successor(live)));
        change.breaking = breaking_changes(client, live, wanted).await?;
        change.broken_objects = parents.iter().filter_map(|object| fault(wanted, renames, object)).collect();
    }
    change.rejection = match rehearse(client, wanted, Verb::Apply(&wanted.successor(live))).await {
        Err(failure) if failure.kind == FailureKind::Invalid => Some(failure.message),
        // Whoever may not write CRDs can still be told the rest.
        Err(failure) if failure.kind != FailureKind::Forbidden => return Err(failure),
        _ => None,
    };
    if change.rejection.is_some() || !(change.breaking.is_empty() || wanted.allow_breaking) {
        change.action = CrdAction::Refuse;
    }
    Ok(Some(change))
}

fn fault(wanted: &Crd, renames: &Renames, object: &Object) -> Option<(String, String)> {
    let (schema, mut spec) = (renames.schema(wanted), object.to_json().get_mut("spec")?.take());
    renames.make_effective(wanted, &mut spec);
    Some((object.name.to_string(), format!("spec{}", crd::validate(schema, &spec).first()?)))
}

/// What a rule decides of a CRD, under the names that the rule has for it.
fn outline(crd: &Value) -> Value {
    let (names, version) = (&crd["spec"]["names"], installed::stored_version(crd).unwrap_or(&Value::Null));
    let schema = &version["schema"]["openAPIV3Schema"]["properties"];
    let earlier = installed::versions(crd).filter(|it| it["name"] != version["name"]).map(|it| {
        let state = if it["served"] == false {
            "not served"
        } else if it["schema"] != version["schema"] {
            "served with another schema"
        } else if it["deprecated"] == true {
            "deprecated"
        } else {
            "served"
        };
        (it["name"].as_str().unwrap_or_default(), state)
    });
    serde_json::json!({
        "versions": earlier.collect::<Value>(),
        "version": version["name"], "scope": crd["spec"]["scope"], "kind": names["kind"],
        "shortNames": names["shortNames"], "categories": names["categories"],
        "columns": version["additionalPrinterColumns"], "scale": version["subresources"]["scale"],
        "spec": flat(&schema["spec"]), "status": flat(&schema["status"]),
    })
}

/// A schema with its fields directly under it, unless one has the name of a keyword beside it.
fn flat(schema: &Value) -> Value {
    let Some(mut keys) = schema.as_object().cloned() else { return schema.clone() };
    keys.get_mut("items").into_iter().for_each(|items| *items = flat(items));
    if let Some(Value::Object(properties)) = keys.remove("properties") {
        for (name, field) in properties {
            keys.insert(if keys.contains_key(&name) { format!("properties.{name}") } else { name }, flat(&field));
        }
    }
    keys.into()
}
