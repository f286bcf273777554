//! A parent as the cluster would have it once its file is applied.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use super::Setting;
use super::given::Given;
use super::written::Written;
use crate::inspect::patiently;
use crate::kinds::Kind;
use crate::object::{Failure, FailureKind, Name, Object, Request, Resource, Verb, json};
use crate::plan::{Fixtures, Operator, Reason};

/// For a parent that no server has seen.
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";

pub(super) struct Proposal {
    pub parent: Arc<Object>,
    pub origin: Origin,
}

pub(super) enum Origin {
    /// No file has it.
    Cluster,
    /// Only a file has it.
    File,
    /// A file is laid over this live object.
    Both(Arc<Object>),
}

/// Why a file's parent could not be applied.
pub(super) struct Refusal {
    pub reason: Reason,
    pub message: String,
}

pub(super) struct Proposer<'a> {
    pub setting: &'a Setting<'a>,
    pub given: &'a Given,
    pub operator: &'a Operator,
    pub resource: &'a Arc<Resource>,
    /// Whether the server has the schema that the rule wants, and so can judge a parent.
    pub has_schema: bool,
}

impl Proposer<'_> {
    pub async fn propose(&self, written: &Written, live: Option<&Arc<Object>>) -> Result<Proposal, Refusal> {
        let before = live.map(|live| live.to_json());
        let mut wanted = written.applied_to(before.as_ref());
        wanted["apiVersion"] = self.resource.kind.api_version.as_str().into();
        let mut wanted = self.validated(wanted)?;
        let parent = match self.ask(before.as_ref(), &wanted).await? {
            Some(parent) => parent,
            None => {
                let generation = before.as_ref().and_then(|it| it["metadata"]["generation"].as_i64()).unwrap_or(0);
                let has_changed = before.as_ref().is_none_or(|before| before["spec"] != wanted["spec"]);
                wanted["metadata"]["generation"] = (generation + i64::from(has_changed)).into();
                if live.is_none() {
                    wanted["metadata"]["uid"] = NO_UID.into();
                }
                Object::new(wanted)
            }
        };
        Ok(Proposal { parent, origin: live.cloned().map_or(Origin::File, Origin::Both) })
    }

    /// By the schema of the rule on disk, which also refuses the unknown fields that the server would drop.
    fn validated(&self, mut parent: Value) -> Result<Value, Refusal> {
        let status = parent.as_object_mut().and_then(|fields| fields.remove("status"));
        let mut fixtures = Fixtures::new(self.setting.rules, "", Vec::new());
        fixtures.set_now(Timestamp::now());
        let namespace = parent["metadata"]["namespace"].clone();
        let refuse = |faults: Vec<String>| Refusal { reason: Reason::Invalid, message: faults.join("; ") };
        let mut parent = fixtures.validated(self.operator, &parent).map_err(refuse)?;
        // Fixtures only guess the scope of someone else's kind.
        (parent["metadata"]["namespace"], parent["status"]) = (namespace, status.unwrap_or_default());
        json::drop_nulls(&mut parent);
        Ok(parent)
    }

    /// The answer to a dry run, if the server can give one.
    async fn ask(&self, before: Option<&Value>, wanted: &Value) -> Result<Option<Arc<Object>>, Refusal> {
        let patch = before.map(|before| json::merge_patch(before, wanted));
        let verb = match &patch {
            _ if !self.has_schema => return Ok(None),
            Some(None) => return Ok(None),
            Some(Some(patch)) => Verb::Patch(patch),
            None => Verb::Create(wanted),
        };
        let (client, name) = (self.setting.mirror.client().dry_run(), &Name::of(wanted));
        let namespace = self.given.get(&Kind::new("v1", "Namespace"), &Name::new("", name.namespace()));
        match patiently(|| client.send(Request { resource: self.resource, name, verb })).await {
            Err(failure) if failure.kind == FailureKind::NotFound && namespace.is_some() => Ok(None),
            reply => reply.map(|reply| Some(reply.object)).map_err(|failure| self.explain(failure)),
        }
    }

    fn explain(&self, Failure { kind, message, causes, .. }: Failure) -> Refusal {
        match kind {
            // The server's words may repeat a value.
            FailureKind::Invalid if self.resource.kind.is_secret() => {
                let message = if causes.is_empty() { "it is malformed".into() } else { causes.join("; ") };
                Refusal { reason: Reason::Invalid, message }
            }
            FailureKind::Invalid | FailureKind::NotFound => Refusal { reason: Reason::Invalid, message },
            FailureKind::Forbidden => Refusal { reason: Reason::Forbidden, message },
            _ => Refusal { reason: Reason::RequestFailed, message },
        }
    }
}
