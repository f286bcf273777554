//! Helm's record of a release: reading it, and retiring it once the objects are ours.

use std::io::Read;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use flate2::read::GzDecoder;
use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::job::Job;
use crate::kinds::Kind;
use crate::object::{Name, Object, Request, Selector, Verb, json, moment};
use crate::plan::World;
use crate::plan::problem::{Detail, Stop};
use crate::plan::record::Key;
use crate::yaml::{self, Source};

const MAX_BYTES: u64 = 64 << 20;
/// Helm finds its records by this label.
const OWNER: &str = "owner";

pub(super) struct HelmRelease {
    pub number: u32,
    /// Whether it was deployed with this version of the chart and these values.
    pub is_same: bool,
    pub deployed: Option<Timestamp>,
    pub objects: Vec<(Kind, Name)>,
    pub hooks: Vec<Key>,
    /// One for each revision, the oldest first.
    records: Vec<Arc<Object>>,
}

impl HelmRelease {
    pub async fn find(world: &mut impl World, job: &Job<'_>) -> Result<Option<HelmRelease>, Stop> {
        let resource = world.resource(&Kind::new("v1", "Secret")).await?;
        let selector = Selector::default().and(OWNER, Some("helm")).and("name", Some(job.release.name()));
        let mut records = world.list(&resource, job.release.namespace(), selector).await?;
        let number = |record: &Arc<Object>| record.meta().label("version").and_then(|it| it.parse::<u32>().ok());
        records.sort_by_key(number);
        let Some(last) = records.last() else { return Ok(None) };
        let unreadable =
            || job.refuse(format!("Helm's record of the release, the Secret {}, cannot be read", last.name));
        let release = decode(last).ok_or_else(unreadable)?;
        let (chart, status) = (&release["chart"]["metadata"], release["info"]["status"].as_str().unwrap_or_default());
        if status == "uninstalled" {
            return Ok(None);
        } else if chart["name"] != job.chart.chart.name() {
            return Err(Detail::OtherChart(chart["name"].as_str().unwrap_or_default().into()).into());
        } else if status.starts_with("pending") || status == "uninstalling" {
            return Err(Detail::HelmAtWork.into());
        }
        let effective = |given: &Value| {
            let mut values = job.chart.chart.default_values();
            json::merge(&mut values, if given.is_null() { json!({}) } else { given.clone() });
            values
        };
        let is_alike = chart["version"] == job.chart.chart.version()
            && json::same(&effective(&release["config"]), &effective(&job.values));
        let named = |manifest: &Value| named_in(manifest.as_str().unwrap_or_default(), job.release.namespace());
        let hooks = json::items(&release["hooks"]).iter().flat_map(|hook| named(&hook["manifest"]));
        let in_either_scope =
            |(kind, name): (Kind, Name)| [Key::new(&kind, &Name::new("", name.name())), Key::new(&kind, &name)];
        Ok(Some(HelmRelease {
            number: number(last).unwrap_or(1),
            is_same: is_alike && status == "deployed",
            deployed: release["info"]["last_deployed"].as_str().and_then(moment::parse),
            objects: named(&release["manifest"]),
            hooks: hooks.flat_map(in_either_scope).collect(),
            records,
        }))
    }

    /// Hides the records from Helm, and deletes none. The last goes last, so that Helm never sees an older one as current.
    pub async fn retire(&self, world: &mut impl World) -> Result<(), Stop> {
        let resource = &world.resource(&Kind::new("v1", "Secret")).await?;
        for record in &self.records {
            let metadata =
                json!({"labels": {OWNER: "helm-retired"}, "resourceVersion": record.meta().resource_version});
            let patch = json!({"metadata": metadata});
            world.send(Request { resource, name: &record.name, verb: Verb::Patch(&patch) }).await?;
        }
        Ok(())
    }
}

fn decode(record: &Object) -> Option<Value> {
    let stored = BASE64_STANDARD.decode(record.to_json()["data"]["release"].as_str()?).ok()?;
    let mut text = Vec::new();
    GzDecoder::new(&BASE64_STANDARD.decode(stored).ok()?[..]).take(MAX_BYTES).read_to_end(&mut text).ok()?;
    serde_json::from_slice(&text).ok()
}

/// The objects of a release's manifest, as far as they can be read.
fn named_in(manifest: &str, namespace: &str) -> Vec<(Kind, Name)> {
    let documents = manifest.split("\n---").filter_map(|text| yaml::read(&Source::new("", text)).ok()).flatten();
    let named = documents.map(|node| node.to_json()).filter(|object| object["kind"].is_string()).map(|object| {
        let name = Name::of(&object);
        (
            Kind::of(&object),
            Name::new(if name.namespace().is_empty() { namespace } else { name.namespace() }, name.name()),
        )
    });
    named.collect()
}
