//! What a rule's templates see and give for one live parent.

mod onlooker;

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use k8s_openapi::jiff::Timestamp;

use self::onlooker::Onlooker;
use super::patiently;
use crate::cluster::Client;
use crate::object::stamp::SHARD_LABEL;
use crate::object::{FailureKind, Name, Object, Request, Resource, Verb};
use crate::plan::{self, Evaluation, Input, Mode, Operator};
use crate::rule::crd::installed;
use crate::rule::{Expression, Rule};

pub(crate) struct LiveParent {
    pub resource: Arc<Resource>,
    pub object: Arc<Object>,
}

/// Whether kubectl would take this word for the rule's parents: a kind, a plural or a short name, with or without a group.
pub(crate) fn is_called(rule: &Rule, asked: &str) -> bool {
    let (kind, asked) = (&rule.watch.kind, asked.to_lowercase());
    let (word, group) = asked.split_once('.').unwrap_or((&asked, kind.group()));
    let short =
        rule.crd.iter().flat_map(|crd| crate::object::json::items(&crd.manifest["spec"]["names"]["shortNames"]));
    let is_named = word == kind.name.to_lowercase() || word == rule.parent_plural() || { short }.any(|it| it == word);
    is_named && (group == kind.group() || group == format!("{}.{}", kind.version(), kind.group()))
}

impl LiveParent {
    /// `namespace` counts only if the kind has one.
    pub async fn read(client: &Client, rule: &Rule, namespace: &str, name: &str) -> Result<LiveParent> {
        let kind = &rule.watch.kind;
        let served = match (client.resource(kind).await, &rule.crd) {
            // The rule on disk may be about to succeed the version that the parent has.
            (Err(failure), Some(crd)) if failure.kind == FailureKind::KindMissing => {
                let request =
                    Request { resource: &installed::resource(), name: &Name::new("", crd.name()), verb: Verb::Get };
                let live = client.send(request).await.ok();
                live.and_then(|live| installed::stored_resource(&live.object.to_json())).ok_or(failure)?
            }
            (served, _) => served?,
        };
        let name = &Name::new(if served.namespaced { namespace } else { "" }, name);
        match patiently(|| client.send(Request { resource: &served, name, verb: Verb::Get })).await {
            Err(failure) if failure.kind == FailureKind::NotFound => bail!("there is no {} {name}", kind.name),
            reply => Ok(LiveParent {
                object: reply.with_context(|| format!("cannot read the {} {name}", kind.name))?.object,
                resource: Arc::new(Resource { kind: kind.clone(), ..(*served).clone() }),
            }),
        }
    }

    /// It sends nothing but reads.
    pub async fn evaluate(
        &self,
        client: &Client,
        operator: &Operator,
        expression: Option<&Expression>,
    ) -> Result<Evaluation> {
        let meta = self.object.meta();
        let input = Input {
            operator,
            parent: &self.object,
            resource: &self.resource,
            record_in_status: operator.rule.crd.is_some(),
            shard: meta.label(SHARD_LABEL),
            now: Timestamp::now(),
            hold_deletes: None,
            mode: Mode { keep_manifests: true, ..Mode::default() },
        };
        let mut world = Onlooker::new(client, &operator.rule, &self.resource, &self.object).await;
        plan::evaluate(&input, &mut world, expression).await.context("the parent changed while it was read; try again")
    }
}
