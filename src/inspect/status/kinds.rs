//! Finding the kinds that have parents: those of bylaw's CRDs, and those that children's stamps name.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use futures_util::future::join_all;
use serde_json::Value;

use super::question::{Question, stamped};
use crate::cluster::{Index, Scope};
use crate::inspect::Mirror;
use crate::kinds::{self, Kind, group_of};
use crate::object::stamp::{MANAGED_BY_LABEL, STAMP_ANNOTATION, Stamp};
use crate::object::{Failure, FailureKind, MANAGER, Resource, Selector};
use crate::rule::crd::installed;
use crate::yaml::suggest;

/// Kinds too numerous to search for stamps, which they mostly just inherit.
const BUSY: [&str; 6] = ["Pod", "ReplicaSet", "Endpoints", "EndpointSlice", "Event", "Lease"];

pub(super) struct Served {
    pub resource: Arc<Resource>,
    /// If bylaw made its CRD: the objects that are meant for that rule.
    meant: Option<Selector>,
}

impl Served {
    /// Whether a rule is meant to serve this object, which has no record in its status.
    pub fn awaits(&self, object: &Value) -> bool {
        let stamp = object["metadata"]["annotations"][STAMP_ANNOTATION].as_str().and_then(Stamp::parse);
        // A rule does not serve its own children.
        let is_own_child = stamp.is_some_and(|it| self.resource.kind.is(it.parent_group, it.parent_kind));
        self.meant.as_ref().is_some_and(|selector| selector.matches_object(object)) && !is_own_child
    }
}

/// A kind, with the words by which it can be asked for.
struct Named {
    kind: Kind,
    words: Vec<String>,
    /// From its CRD, since discovery lags behind a new one.
    resource: Option<Arc<Resource>>,
    meant: Option<Selector>,
}

impl Named {
    fn new(kind: Kind) -> Named {
        Named { words: vec![kind.name.to_lowercase(), kind.guess_plural()], kind, resource: None, meant: None }
    }

    fn of_crd(crd: &Value) -> Option<Named> {
        let resource = installed::stored_resource(crd)?;
        let short = crd["spec"]["names"]["shortNames"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let words = [resource.kind.name.as_str(), &resource.plural].into_iter().chain(short).map(str::to_lowercase);
        let (kind, meant) = (resource.kind.clone(), installed::is_ours(crd).then(|| installed::selector(crd)));
        Some(Named { words: words.collect(), kind, resource: Some(resource), meant })
    }

    fn answers_to(&self, asked: &str) -> bool {
        let asked = asked.to_lowercase();
        let (word, group) = asked.split_once('.').unwrap_or((&asked, self.kind.group()));
        group == self.kind.group() && self.words.iter().any(|own| own == word)
    }
}

fn builtins() -> impl Iterator<Item = Kind> {
    let all = kinds::builtins();
    let first_versions = all.iter().enumerate().filter(|(at, it)| all[..*at].iter().all(|other| other.kind != it.kind));
    first_versions.map(|(_, known)| Kind::new(known.api_version, known.kind))
}

pub(super) async fn of_parents(
    mirror: &Mirror,
    question: &Question<'_>,
    gaps: &mut Vec<String>,
) -> Result<Vec<Served>> {
    let mut known = crds(mirror, Selector::default().and(MANAGED_BY_LABEL, Some(MANAGER)), gaps).await?;
    let answers = |named: &Named| question.kind.is_none_or(|asked| named.answers_to(asked));
    if question.kind.is_none() || !known.iter().any(answers) {
        for ((group, name), version) in stamped_parents(mirror, question.namespace).await {
            if known.iter().any(|named| named.kind.is(&group, &name)) {
                continue;
            }
            known.extend(match version.or_else(|| builtins().find(|kind| kind.is(&group, &name))) {
                Some(kind) => Some(Named::new(kind)),
                None => crds(mirror, Selector::default(), gaps).await?.into_iter().find(|it| it.kind.is(&group, &name)),
            });
        }
    }
    if let Some(asked) = question.kind.filter(|_| !known.iter().any(answers)) {
        let help = match known.is_empty() {
            true => "the cluster has no parents at all".into(),
            false => suggest(asked, known.iter().map(|named| named.words[0].as_str())),
        };
        known.extend(builtins().map(Named::new));
        if !known.iter().any(answers) {
            known = crds(mirror, Selector::default(), gaps).await?;
        }
        if !known.iter().any(answers) {
            bail!("`{asked}` is not a kind of parent; {help}");
        }
    }
    known.retain(answers);
    known.sort_by(|a, b| (&a.kind.name, &a.kind).cmp(&(&b.kind.name, &b.kind)));
    let mut served = Vec::new();
    for Named { kind, resource, meant, .. } in known {
        let resource = match resource {
            Some(resource) => Ok(resource),
            None => mirror.client().resource(&kind).await,
        };
        served.extend(allowed(resource, gaps)?.map(|resource| Served { resource, meant }));
    }
    Ok(served)
}

/// What is not there, or may not be read, leaves a gap; any other failure ends the survey.
fn allowed<T>(result: Result<T, Failure>, gaps: &mut Vec<String>) -> Result<Option<T>, Failure> {
    match result {
        Err(failure) if matches!(failure.kind, FailureKind::Forbidden | FailureKind::KindMissing) => {
            gaps.extend(Some(failure.message).filter(|message| !gaps.contains(message)));
            Ok(None)
        }
        result => result.map(Some),
    }
}

async fn crds(mirror: &Mirror, selector: Selector, gaps: &mut Vec<String>) -> Result<Vec<Named>> {
    let list = mirror.cache(Scope { selector, ..Scope::all(installed::resource()) }, Index::None);
    let cache = allowed(list.await, gaps).context("cannot list CRDs")?;
    let named = cache.map(|cache| cache.lock().all().filter_map(|crd| Named::of_crd(&crd.to_json())).collect());
    Ok(named.unwrap_or_default())
}

/// The group and name of each kind that a stamp names, with its version where an owner reference gives that.
async fn stamped_parents(mirror: &Mirror, namespace: &str) -> BTreeMap<(String, String), Option<Kind>> {
    let is_searched = |kind: &Kind| kinds::builtin(kind).is_some_and(|it| it.namespaced && !BUSY.contains(&it.kind));
    let searched: Vec<Kind> = builtins().filter(is_searched).collect();
    let mut found = BTreeMap::new();
    // Few users may read every kind, and the others are enough.
    for cache in join_all(searched.iter().map(|kind| stamped(mirror, kind, namespace))).await.into_iter().flatten() {
        for meta in cache.lock().all().map(|object| object.meta()) {
            let Some(stamp) = meta.stamp() else { continue };
            let version = found.entry((stamp.parent_group.to_owned(), stamp.parent_kind.to_owned())).or_insert(None);
            let owner = meta
                .controller()
                .filter(|it| it.kind == stamp.parent_kind && group_of(&it.api_version) == stamp.parent_group);
            *version = version.take().or_else(|| owner.map(|owner| Kind::new(&owner.api_version, &owner.kind)));
        }
    }
    found
}
