//! One version of an operator as a registry+v1 bundle for the Operator Lifecycle Manager.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use flate2::Compression;
use flate2::write::GzEncoder;
use semver::Version;
use serde_json::{Value, json};

use super::Operator;
use super::config_map::{CHART_CURE, MAX_BYTES};
use super::csv::{Csv, Listing};
use super::delivery::Delivery;
use super::folder::{self, Files};
use super::history::History;
use super::scope::Scope;
use crate::kinds::Kind;
use crate::object::digest::sha256_hex;
use crate::rule::footprint::FORMER_FILE;
use crate::yaml::{self, Node};

pub const PACKAGE: &str = "operators.operatorframework.io.bundle.package.v1";
pub const CHANNELS: &str = "operators.operatorframework.io.bundle.channels.v1";
pub const DEFAULT_CHANNEL: &str = "operators.operatorframework.io.bundle.channel.default.v1";
const MANIFESTS: &str = "manifests";
const ANNOTATIONS: &str = "metadata/annotations.yaml";

pub struct Bundle {
    /// Its name is the package's.
    pub operator: Operator,
    pub version: Version,
    /// The first is the default.
    pub channels: Vec<String>,
    pub listing: Listing,
    /// Parents that a console offers as a start.
    pub examples: Vec<Value>,
}

impl Bundle {
    /// Takes the parents from a file. OLM allows no other kind as an example, so a Secret beside them is left out.
    pub fn add_examples(&mut self, file: &Path) -> Result<()> {
        let owned: Vec<_> = self.operator.rules.iter().filter(|rule| rule.crd.is_some()).collect();
        let mut objects: Vec<_> = yaml::read_objects(&folder::source(file)?)?.iter().map(Node::to_json).collect();
        objects.retain(|object| owned.iter().any(|rule| rule.serves(&Kind::of(object))));
        ensure!(!objects.is_empty(), "{} holds no parent of a kind that these rules define", file.display());
        self.examples.extend(objects);
        Ok(())
    }

    /// Replaces what an earlier bundle left in the folder.
    pub fn write(&self, folder: &Path) -> Result<()> {
        self.write_with(folder, &History::first(&self.operator.rules), &Delivery::ConfigMap)
    }

    /// The same, with what it takes to undo what earlier versions left.
    pub(crate) fn write_with(&self, folder: &Path, history: &History, delivery: &Delivery) -> Result<()> {
        let mut files = Files::default();
        let mut own = vec![self.csv(history).manifest(delivery), self.operator.metrics_service()];
        if let Delivery::ConfigMap = delivery {
            let mut config_map = self.operator.config_map(Scope::OperatorGroup(&self.version))?;
            let to_undo = history.to_undo(&self.operator.rules);
            if !to_undo.is_empty() {
                config_map["data"][FORMER_FILE] = json!(to_undo).to_string().into();
            }
            own.push(config_map);
        }
        let has_packed_charts = own.iter().any(|object| object.get("binaryData").is_some());
        for object in &Vec::from_iter(own.into_iter().chain(self.operator.crds(&history.carried))) {
            let kind = object["kind"].as_str().unwrap_or_default().to_lowercase();
            let name = match kind.as_str() {
                "customresourcedefinition" => object["metadata"]["name"].as_str().unwrap_or_default(),
                _ => &self.operator.name,
            };
            files.yaml(folder.join(MANIFESTS).join(format!("{name}.{kind}.yaml")), std::slice::from_ref(object))?;
        }
        if has_packed_charts {
            let size = files.texts().map(size_in_olm).sum::<io::Result<usize>>()?;
            ensure!(
                size <= MAX_BYTES,
                "OLM would unpack this bundle into a ConfigMap of {size} bytes, and one holds {MAX_BYTES}. {CHART_CURE}"
            );
        }
        let annotations = self.annotations();
        files.yaml(folder.join(ANNOTATIONS), &[json!({"annotations": annotations})])?;
        let labels: String = annotations.iter().map(|(key, value)| format!("LABEL {key}={value}\n")).collect();
        let copies = "COPY manifests /manifests/\nCOPY metadata /metadata/\n";
        files.text(folder.join("Dockerfile"), &format!("FROM scratch\n{labels}{copies}"));
        files.write()?;
        files.prune(&folder.join(MANIFESTS))
    }

    /// The name of its ClusterServiceVersion.
    pub fn csv_name(&self) -> String {
        self.csv(&History::default()).name()
    }

    fn csv<'a>(&'a self, history: &'a History) -> Csv<'a> {
        let Bundle { operator, version, listing, examples, .. } = self;
        Csv { operator, version, listing, examples, history }
    }

    fn annotations(&self) -> BTreeMap<&'static str, String> {
        BTreeMap::from([
            ("operators.operatorframework.io.bundle.mediatype.v1", "registry+v1".into()),
            ("operators.operatorframework.io.bundle.manifests.v1", "manifests/".into()),
            ("operators.operatorframework.io.bundle.metadata.v1", "metadata/".into()),
            (PACKAGE, self.operator.name.clone()),
            (CHANNELS, self.channels.join(",")),
            (DEFAULT_CHANNEL, self.channels.first().cloned().unwrap_or_default()),
        ])
    }
}

/// OLM stores each manifest compressed, and then in base64.
fn size_in_olm(text: &str) -> io::Result<usize> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(text.as_bytes())?;
    Ok(encoder.finish()?.len().div_ceil(3) * 4)
}

/// What a catalog needs of a bundle's folder.
pub struct Contents {
    pub annotations: Value,
    pub csv: Value,
    /// Of all its manifests.
    pub digest: String,
    pub config_maps: Vec<Value>,
}

pub fn read(folder: &Path) -> Result<Contents> {
    let metadata = folder::read(&folder.join(ANNOTATIONS))?.pop().context("its annotations are empty")?;
    let mut objects = Vec::new();
    for path in folder::files_in(&folder.join(MANIFESTS))? {
        objects.extend(folder::read(&path)?);
    }
    let digest = sha256_hex(json!(objects).to_string().as_bytes());
    let config_maps = objects.extract_if(.., |object| object["kind"] == "ConfigMap").collect();
    objects.retain(|object| object["kind"] == "ClusterServiceVersion");
    match <[Value; 1]>::try_from(objects) {
        Ok([csv]) => Ok(Contents { annotations: metadata["annotations"].clone(), csv, digest, config_maps }),
        Err(found) => bail!("it has {} ClusterServiceVersions, and must have one", found.len()),
    }
}
