//! Installing and updating a rule's CRD. None is ever deleted, and one that something else installed is left alone.

use std::collections::BTreeSet;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::Instant;

use super::leadership::Leadership;
use crate::cluster::{Backoff, Client, Feature, Manner, Scope};
use crate::kinds::{self, Kind};
use crate::object::{Failure, FailureKind, Name, Request, Verb};
use crate::rule::crd::{self, Crd, installed};
use crate::rule::footprint::{self, ChildKind};
use crate::rule::{RECORD_FIELD, Rule};

/// With several API servers, a new CRD takes five seconds to be established.
const ESTABLISHING: Duration = Duration::from_secs(15);
/// How often a new leader tries to annotate a CRD before its parents go on without that.
const ANNOTATION_ATTEMPTS: usize = 3;

/// Whether the engine looks after the CRDs that rules define.
#[derive(Clone, Copy)]
pub enum CrdPolicy {
    Install,
    Skip,
}

/// Where a parent's record can be kept.
#[derive(Clone, Copy, PartialEq)]
pub enum RecordPlace {
    Status,
    Annotation,
    /// The CRD is not read, so only a write can tell.
    Unknown,
}

/// What a rule's CRD tells.
pub struct Served {
    pub record_place: RecordPlace,
    /// The kinds that earlier versions of the rule had children of. Empty where the CRD does not say.
    pub made: BTreeSet<ChildKind>,
    /// Whether its annotations are out of date, which this replica must see to once it leads.
    pub owes_annotations: bool,
}

impl Served {
    pub fn without_crd(record_place: RecordPlace) -> Served {
        Served { record_place, made: BTreeSet::new(), owes_annotations: false }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum CrdError {
    #[error("the CRD must be written, which only the leader does")]
    NotLeading,
    #[error("the CRD is left as it is, since the change would break stored objects ({}); say `crd.allowBreaking: true` to make it all the same", .0.join("; "))]
    Breaking(Vec<String>),
    #[error("the CRD is not served: {0}")]
    NotServed(String),
    #[error("cannot install the CRD: {0}{hint}", hint = if .0.kind == FailureKind::Forbidden { "; grant that, or install it yourself and pass --skip-crds" } else { "" })]
    Request(#[from] Failure),
}

/// Makes the kind served as the rule says, and notes the kinds of its children on a CRD that is ours.
pub async fn ensure(client: &Client, leadership: &Leadership, rule: &Rule, crd: &Crd) -> Result<Served, CrdError> {
    let watch = &rule.watch;
    let (kind, resource, name) = (&watch.kind, installed::resource(), Name::new("", crd.name()));
    let send = async |verb: Verb<'_>| {
        client.send(Request { resource: &resource, name: &name, verb }).await.map(|it| it.object.to_json())
    };
    let mut live = match send(Verb::Get).await {
        Err(failure) if failure.kind == FailureKind::NotFound => Value::Null,
        reply => reply?,
    };
    let made = footprint::child_kinds(&live);
    let kinds = &made | &ChildKind::all_of(rule);
    if !live["metadata"]["deletionTimestamp"].is_null() {
        return Ok(Served { record_place: record_place(&live, kind), made, owes_annotations: false });
    }
    let mut owes_annotations = false;
    let is_ours = live.is_null() || installed::is_ours(&live);
    if is_ours && !crd.is_installed_as(&live) {
        let has_rules = |_: &String| crd.schema().to_string().contains(r#""x-kubernetes-validations":"#);
        if let Some(lack) = client.lacks(Feature::ValidationRules).filter(has_rules) {
            return Err(CrdError::NotServed(lack));
        }
        if !crd.allow_breaking {
            let changes = breaking_changes(client, &live, crd).await?;
            if !changes.is_empty() {
                return Err(CrdError::Breaking(changes));
            }
        }
        if !leadership.is_leader() {
            return Err(CrdError::NotLeading);
        }
        let mut manifest = crd.successor(&live);
        installed::set_selector(&mut manifest, &watch.selector, &live);
        footprint::set_child_kinds(&mut manifest, &kinds);
        live = send(Verb::Apply(&manifest)).await?;
        tracing::info!(name = crd.name(), "CRD applied");
    } else if leadership.is_leader() {
        annotate(client, rule, crd, &mut live).await?;
    } else {
        owes_annotations = annotation_patch(rule, &live).is_some();
    }
    let (mut backoff, deadline) = (Backoff::up_to(Duration::from_secs(1)), Instant::now() + ESTABLISHING);
    loop {
        if let Some(refusal) = kinds::condition(&live, "NamesAccepted").filter(|it| it["status"] == "False") {
            return Err(CrdError::NotServed(refusal["message"].as_str().unwrap_or_default().into()));
        }
        if kinds::condition(&live, "Established").is_some_and(|it| it["status"] == "True") {
            match client.resource(kind).await {
                Err(failure) if failure.kind == FailureKind::KindMissing && is_ours => client.forget(kind),
                _ => return Ok(Served { record_place: record_place(&live, kind), made, owes_annotations }),
            }
        }
        if Instant::now() > deadline {
            return Err(CrdError::NotServed("the API server has not established it".into()));
        }
        backoff.wait().await;
        live = send(Verb::Get).await?;
    }
}

/// Writes the annotations that this replica could not as a standby, as far as it can.
pub async fn catch_up(client: &Client, rule: &Rule) {
    let Some(crd) = &rule.crd else { return };
    let (resource, name) = (installed::resource(), Name::new("", crd.name()));
    let attempt = async || {
        let live = client.send(Request { resource: &resource, name: &name, verb: Verb::Get }).await?;
        annotate(client, rule, crd, &mut live.object.to_json()).await
    };
    let mut backoff = Backoff::up_to(Duration::from_secs(1));
    for left in (0..ANNOTATION_ATTEMPTS).rev() {
        let Err(failure) = attempt().await else { return };
        if left == 0 || !matches!(failure.kind, FailureKind::Transient | FailureKind::Stale) {
            return tracing::warn!(error = failure.message, "the CRD cannot be annotated");
        }
        backoff.wait().await;
    }
}

/// Brings the annotations up to date on a CRD that has just been read.
async fn annotate(client: &Client, rule: &Rule, crd: &Crd, live: &mut Value) -> Result<(), Failure> {
    let Some(patch) = annotation_patch(rule, live) else { return Ok(()) };
    let (resource, name) = (&installed::resource(), &Name::new("", crd.name()));
    // A server that has just allowed the read is not starting, so its 403 is meant.
    match client.in_manner(Manner::Prompt).send(Request { resource, name, verb: Verb::Patch(&patch) }).await {
        // The parents' records serve in its place, as under someone else's CRD.
        Err(failure) if matches!(failure.kind, FailureKind::Forbidden | FailureKind::Invalid) => {
            tracing::debug!(error = failure.message, "the CRD cannot be annotated");
        }
        reply => *live = reply?.object.to_json(),
    }
    Ok(())
}

/// What a CRD of ours lacks of the rule's kinds of children and its selector. A patch, since an apply would take the
/// CRD's fields from whoever installed it.
fn annotation_patch(rule: &Rule, live: &Value) -> Option<Value> {
    let (made, selector) = (footprint::child_kinds(live), &rule.watch.selector);
    let kinds = &made | &ChildKind::all_of(rule);
    (installed::is_ours(live) && (kinds != made || !installed::has_selector(live, selector))).then(|| {
        let mut patch = json!({"metadata": {"resourceVersion": live["metadata"]["resourceVersion"]}});
        footprint::set_child_kinds(&mut patch, &kinds);
        installed::set_selector(&mut patch, selector, live);
        patch
    })
}

/// The changes from `live` to `crd` that could break stored objects; none where nothing is stored.
pub async fn breaking_changes(client: &Client, live: &Value, crd: &Crd) -> Result<Vec<String>, Failure> {
    let Some(stored) = installed::stored_resource(live) else { return Ok(Vec::new()) };
    let changes = crd::breaking_changes(live, &crd.manifest);
    if changes.is_empty() {
        return Ok(changes);
    }
    let remaining = async {
        if client.is_empty(&Scope { metadata_only: true, ..Scope::all(stored.clone()) }).await? {
            return Ok(Vec::new());
        }
        // A former name can go once no parent sets it.
        let mut unused = crd::dropped_names(live, &crd.manifest);
        if !unused.is_empty() {
            for parent in client.list(&Scope::all(stored)).await? {
                let spec = parent.to_json()["spec"].take();
                unused.retain(|name| name.get(&spec).is_none());
            }
        }
        Ok::<_, Failure>(crd::breaking_changes_without(live, &crd.manifest, &unused))
    };
    match remaining.await {
        Ok(remaining) => Ok(remaining),
        Err(failure) if failure.kind == FailureKind::Transient => Err(failure),
        // Where we may not look, there may be some.
        Err(_) => Ok(changes),
    }
}

fn record_place(crd: &Value, kind: &Kind) -> RecordPlace {
    let keeps_record =
        installed::versions(crd).find(|version| version["name"] == kind.version()).is_some_and(|version| {
            let mut schema = &version["schema"]["openAPIV3Schema"];
            for field in ["status", RECORD_FIELD] {
                let Some(inner) = schema["properties"].get(field) else { break };
                schema = inner;
            }
            schema["x-kubernetes-preserve-unknown-fields"] == true
        });
    if keeps_record { RecordPlace::Status } else { RecordPlace::Annotation }
}
