//! Whether a CRD's earlier versions and former field names can go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use super::Setting;
use crate::object::{Failure, FailureKind, Name, Object, Request, Resource, Verb};
use crate::rule::crd::{Crd, Renames, SpecPath, installed, versions};

/// Parents that are read at one time.
const CONCURRENCY: usize = 16;

pub(crate) enum Retirement {
    /// Parents may be stored in this version, so it stays.
    VersionStored {
        name: String,
        is_listed: bool,
    },
    /// The `managedFields` of these parents name this version. Without it in the CRD, no apply to them would pass.
    VersionManaged(String, Vec<String>),
    /// The rule lists this version, and no parent needs it.
    VersionFree(String),
    /// The rule has never listed this version, so it stays though no parent is stored in it.
    VersionUnlisted(String),
    /// These parents set a former name.
    NameUsed(SpecPath, Vec<String>),
    NameFree(SpecPath),
}

/// `parents` are those of the setting's namespace.
pub(super) async fn of_versions(
    setting: &Setting<'_>,
    wanted: &Crd,
    live: &Value,
    parents: &[Arc<Object>],
) -> Result<Vec<Retirement>, Failure> {
    let earlier = || installed::versions(live).filter(|version| version["name"].as_str() != wanted.versions().next());
    let mut managed = BTreeMap::<String, Vec<String>>::new();
    if let Some(resource) =
        installed::stored_resource(live).filter(|_| earlier().any(|it| !versions::is_stored(live, it)))
    {
        // A list is kept without `managedFields`.
        let read = |parent: &Arc<Object>| managers_versions(setting, &resource, parent.name.clone());
        let mut replies = stream::iter(parents.iter().map(read)).buffered(CONCURRENCY);
        while let Some((parent, names)) = replies.try_next().await? {
            names.into_iter().for_each(|name| managed.entry(name).or_default().push(parent.to_string()));
        }
    }
    let judge = |version: &Value| {
        let name = version["name"].as_str()?.to_owned();
        let is_listed = wanted.versions().any(|listed| listed == name);
        match managed.remove(&name) {
            _ if versions::is_stored(live, version) => Some(Retirement::VersionStored { name, is_listed }),
            Some(parents) => Some(Retirement::VersionManaged(name, parents)),
            None if is_listed => setting.namespace.is_empty().then_some(Retirement::VersionFree(name)),
            None => (!versions::is_retired(live, version)).then_some(Retirement::VersionUnlisted(name)),
        }
    };
    Ok(earlier().filter_map(judge).collect())
}

/// The versions that a parent's field managers wrote it in.
async fn managers_versions(
    setting: &Setting<'_>,
    resource: &Arc<Resource>,
    name: Name,
) -> Result<(Name, BTreeSet<String>), Failure> {
    let entries = match setting.mirror.client().send(Request { resource, name: &name, verb: Verb::Get }).await {
        Err(failure) if failure.kind == FailureKind::NotFound => Vec::new(),
        reply => reply?.managed_fields,
    };
    let versions =
        entries.iter().filter_map(|entry| Some(entry["apiVersion"].as_str()?.rsplit('/').next()?.to_owned()));
    Ok((name, versions.collect()))
}

/// `namespace` is the one that `parents` were read from, and empty for all.
pub(super) fn of_names(renames: &Renames, parents: &[Arc<Object>], namespace: &str) -> Vec<Retirement> {
    let mut users: Vec<_> = renames.former_names().map(|(former, _)| (former, Vec::new())).collect();
    for parent in parents.iter().filter(|_| renames.former_names().next().is_some()) {
        let spec = parent.to_json()["spec"].take();
        let set = users.iter_mut().filter(|(former, _)| former.get(&spec).is_some());
        set.for_each(|(_, users)| users.push(parent.name.to_string()));
    }
    let judge = |(former, users): (&SpecPath, Vec<String>)| match users.is_empty() {
        true => namespace.is_empty().then(|| Retirement::NameFree(former.clone())),
        false => Some(Retirement::NameUsed(former.clone(), users)),
    };
    users.into_iter().filter_map(judge).collect()
}
