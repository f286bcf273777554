//! A file-based catalog for the Operator Lifecycle Manager, and the objects that subscribe a cluster to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use semver::Version;
use serde_json::{Map, Value, json};

use super::bundle::{self, CHANNELS, Contents, DEFAULT_CHANNEL, PACKAGE};
use super::folder::{self, Files};
use crate::object::json::items;

const DOCKERFILE: &str = r#"ARG OPM_IMAGE=quay.io/operator-framework/opm:latest
FROM ${OPM_IMAGE}
COPY configs /configs
RUN ["/bin/opm", "serve", "/configs", "--cache-dir=/tmp/cache", "--cache-only"]
LABEL operators.operatorframework.io.index.configs.v1=/configs
ENTRYPOINT ["/bin/opm"]
CMD ["serve", "/configs", "--cache-dir=/tmp/cache"]
"#;

const SOURCES: &str = "catalog-source.yaml";
/// After a package's name.
const SUBSCRIPTION: &str = ".subscription.yaml";

pub struct Catalog {
    pub folder: PathBuf,
    /// Of the CatalogSource.
    pub name: String,
    /// Of the CatalogSource and the Subscription.
    pub namespace: String,
    /// Where the catalog's own image will be.
    pub image: String,
}

impl Catalog {
    /// Adds the bundle in a folder, whose image will be `image`. Returns the name of its ClusterServiceVersion.
    pub fn add(&self, bundle: &Path, image: &str) -> Result<String> {
        let release = Release::read(bundle).with_context(|| format!("{} is not a usable bundle", bundle.display()))?;
        let index = index_path(&self.folder, &release.package);
        let mut documents = if index.exists() { folder::read(&index)? } else { Vec::new() };
        release.add_to(&mut documents, image)?;

        let mut files = Files::default();
        files.yaml(index, &documents)?;
        files.text(self.folder.join("Dockerfile"), DOCKERFILE);
        let subscription = self.folder.join(format!("{}{SUBSCRIPTION}", release.package));
        files.yaml(self.folder.join(SOURCES), &self.sources(&subscription)?)?;
        let package = find(&documents, "olm.package", &release.package).map_or(&Value::Null, |at| &documents[at]);
        files.yaml(subscription, &[self.subscription(package)])?;
        files.write()?;
        Ok(release.name)
    }

    /// This one, and each that another Subscription in the folder needs, since OLM lets no other namespace use one.
    fn sources(&self, replaced: &Path) -> Result<Vec<Value>> {
        let mut places = BTreeSet::from([(self.namespace.clone(), self.name.clone())]);
        let paths = if self.folder.is_dir() { folder::files_in(&self.folder)? } else { Vec::new() };
        let place = |namespace: &Value, name: &Value| Some((namespace.as_str()?.to_owned(), name.as_str()?.to_owned()));
        let before = match paths.iter().find(|path| path.ends_with(SOURCES)) {
            Some(path) if folder::is_generated(path)? => folder::read(path)?,
            _ => Vec::new(),
        };
        let before =
            Vec::from_iter(before.iter().map(|it| place(&it["metadata"]["namespace"], &it["metadata"]["name"])));
        for path in paths.iter().filter(|path| path.to_string_lossy().ends_with(SUBSCRIPTION) && *path != replaced) {
            // A person's Subscription may be to someone else's catalog.
            let is_generated = folder::is_generated(path)?;
            for subscription in folder::read(path)? {
                let wanted = place(&subscription["spec"]["sourceNamespace"], &subscription["spec"]["source"]);
                places.extend((is_generated || before.contains(&wanted)).then_some(wanted).flatten());
            }
        }
        Ok(places.iter().map(|(namespace, name)| self.source(namespace, name)).collect())
    }

    fn source(&self, namespace: &str, name: &str) -> Value {
        json!({
            "apiVersion": "operators.coreos.com/v1alpha1",
            "kind": "CatalogSource",
            "metadata": {"name": name, "namespace": namespace},
            "spec": {
                "displayName": name,
                "sourceType": "grpc",
                "image": self.image,
                "grpcPodConfig": {"securityContextConfig": "restricted"},
                "updateStrategy": {"registryPoll": {"interval": "10m"}},
            },
        })
    }

    /// To the package's default channel, which a bundle for another channel must not move.
    fn subscription(&self, package: &Value) -> Value {
        json!({
            "apiVersion": "operators.coreos.com/v1alpha1",
            "kind": "Subscription",
            "metadata": {"name": package["name"], "namespace": self.namespace},
            "spec": {
                "name": package["name"],
                "channel": package["defaultChannel"],
                "source": self.name,
                "sourceNamespace": self.namespace,
                "installPlanApproval": "Automatic",
            },
        })
    }
}

/// One version of a package, as its bundle describes it.
struct Release {
    package: String,
    /// The ClusterServiceVersion's name.
    name: String,
    channels: Vec<String>,
    default_channel: String,
    version: Version,
    csv: Value,
    digest: String,
}

impl Release {
    fn read(folder: &Path) -> Result<Self> {
        let Contents { annotations, csv, digest, .. } = bundle::read(folder)?;
        let annotation = |key| annotations[key].as_str().with_context(|| format!("its annotations have no {key}"));
        let package = annotation(PACKAGE)?;
        // It names a folder and a Subscription.
        ensure!(crate::object::is_dns_label(package), "its package's name, {package:?}, is not a DNS label");
        let channels: Vec<_> = annotation(CHANNELS)?.split(',').map(|channel| channel.trim().to_owned()).collect();
        ensure!(channels.iter().all(|channel| !channel.is_empty()), "one of its channels has no name");
        let default_channel = annotation(DEFAULT_CHANNEL).ok().and_then(|name| channels.iter().find(|it| *it == name));
        let version = csv["spec"]["version"].as_str().unwrap_or_default();
        Ok(Self {
            package: package.into(),
            name: csv["metadata"]["name"].as_str().context("its ClusterServiceVersion has no name")?.into(),
            default_channel: default_channel.unwrap_or(&channels[0]).clone(),
            version: version.parse().with_context(|| format!("its version, {version:?}, is not semantic"))?,
            channels,
            csv,
            digest,
        })
    }

    /// Adds this release to its package's documents, as the head of each of its channels. Adding it again changes nothing.
    fn add_to(&self, documents: &mut Vec<Value>, image: &str) -> Result<()> {
        if find(documents, "olm.package", &self.package).is_none() {
            let package =
                json!({"schema": "olm.package", "name": self.package, "defaultChannel": self.default_channel});
            documents.push(package);
        }
        let bundle = self.document(image);
        match find(documents, "olm.bundle", &self.name) {
            None => documents.push(bundle),
            Some(at) if documents[at] == bundle => {}
            Some(_) => bail!(
                "the catalog has another {}, and clusters that run it would never get this one: raise the version",
                self.name
            ),
        }
        self.channels.iter().try_for_each(|channel| self.join(documents, channel))
    }

    fn join(&self, documents: &mut Vec<Value>, channel: &str) -> Result<()> {
        let at = find(documents, "olm.channel", channel).unwrap_or_else(|| {
            documents.push(json!({"schema": "olm.channel", "package": self.package, "name": channel}));
            documents.len() - 1
        });
        let mut entries = items(&documents[at]["entries"]).to_vec();
        if entries.iter().any(|entry| entry["name"] == self.name) {
            return Ok(());
        }
        let mut entry = json!({"name": self.name});
        if !entries.is_empty() {
            let head =
                head(&entries).with_context(|| format!("the channel {channel} does not have exactly one head"))?;
            let version =
                version_of(documents, head).with_context(|| format!("the catalog has no version for {head}"))?;
            ensure!(
                self.version.cmp_precedence(&version).is_gt(),
                "{} is not newer than {version}, the head of the channel {channel}, so it would be a downgrade",
                self.version
            );
            entry["replaces"] = head.into();
        }
        entries.push(entry);
        documents[at]["entries"] = entries.into();
        Ok(())
    }

    fn document(&self, image: &str) -> Value {
        let spec = &self.csv["spec"];
        let mut properties = Vec::new();
        for (list, property) in [("owned", "olm.gvk"), ("required", "olm.gvk.required")] {
            for crd in items(&spec["customresourcedefinitions"][list]) {
                let group = crd["name"].as_str().and_then(|name| name.split_once('.')).map(|(_, group)| group);
                let kind = json!({"group": group, "kind": crd["kind"], "version": crd["version"]});
                properties.push(json!({"type": property, "value": kind}));
            }
        }
        let package = json!({"packageName": self.package, "version": self.version.to_string()});
        properties.push(json!({"type": "olm.package", "value": package}));
        properties.push(json!({"type": "olm.csv.metadata", "value": self.listing()}));
        // So that changed rules under a published version are noticed.
        properties.push(json!({"type": "dev.bylaw.manifests", "value": {"sha256": self.digest}}));
        let mut related = vec![json!({"name": "", "image": image})];
        related.extend_from_slice(items(&spec["relatedImages"]));
        json!({
            "schema": "olm.bundle",
            "package": self.package,
            "name": self.name,
            "image": image,
            "properties": properties,
            "relatedImages": related,
        })
    }

    /// What a console shows of the package before it is installed.
    fn listing(&self) -> Map<String, Value> {
        let (metadata, spec) = (&self.csv["metadata"], &self.csv["spec"]);
        let same = ["description", "displayName", "installModes", "keywords", "links", "maintainers", "provider"];
        let moved =
            [("annotations", &metadata["annotations"]), ("crdDescriptions", &spec["customresourcedefinitions"])];
        let fields = same.map(|key| (key, &spec[key])).into_iter().chain(moved);
        fields.filter(|(_, value)| !value.is_null()).map(|(key, value)| (key.into(), value.clone())).collect()
    }
}

fn index_path(catalog: &Path, package: &str) -> PathBuf {
    catalog.join("configs").join(package).join("catalog.yaml")
}

/// The versions of a package in a catalog's folder, each with its listing, which is part of its ClusterServiceVersion.
pub(super) fn published(catalog: &Path, package: &str) -> Result<Vec<(Version, Value)>> {
    let index = index_path(catalog, package);
    let documents = if index.exists() { folder::read(&index)? } else { Vec::new() };
    let describe = |bundle: &Value| {
        let listing = items(&bundle["properties"]).iter().find(|property| property["type"] == "olm.csv.metadata");
        let listing = listing.map(|it| it["value"].clone()).unwrap_or_default();
        Some((version_of(&documents, bundle["name"].as_str()?)?, listing))
    };
    Ok(documents.iter().filter(|document| document["schema"] == "olm.bundle").filter_map(describe).collect())
}

fn find(documents: &[Value], schema: &str, name: &str) -> Option<usize> {
    documents.iter().position(|document| document["schema"] == schema && document["name"] == name)
}

/// The one entry that no other replaces or skips.
fn head(entries: &[Value]) -> Option<&str> {
    let superseded =
        |name: &Value| entries.iter().any(|it| it["replaces"] == *name || items(&it["skips"]).contains(name));
    let mut heads = entries.iter().map(|entry| &entry["name"]).filter(|name| !superseded(name));
    heads.next().filter(|_| heads.next().is_none())?.as_str()
}

fn version_of(documents: &[Value], bundle: &str) -> Option<Version> {
    let properties = items(&documents[find(documents, "olm.bundle", bundle)?]["properties"]);
    properties.iter().find(|property| property["type"] == "olm.package")?["value"]["version"].as_str()?.parse().ok()
}
