//! What rules would change on a cluster: the planner's own writes, as server-side dry runs.

mod crd;
mod fields;
mod group;
mod parent;
mod rehearsal;
mod secrets;

use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;

pub use crd::{CrdAction, CrdChange};
pub use fields::Field;
pub use group::{Group, groups, problem_groups};
pub use parent::{Action, Change, Problem};

use super::{Mirror, patiently};
use crate::cluster::Scope;
use crate::object::{FailureKind, Resource};
use crate::plan::Operator;
use crate::rule::Rule;
use crate::rule::crd::installed;

/// Parents that are planned at one time.
const CONCURRENCY: usize = 16;

/// What one rule would do.
#[derive(Serialize)]
pub struct Forecast {
    pub rule: String,
    /// How many parents were planned.
    pub parents: usize,
    /// The size of a batch, if the changes would come as a rollout.
    pub batch: Option<usize>,
    pub crd: Option<CrdChange>,
    pub changes: Vec<Change>,
    pub problems: Vec<Problem>,
}

impl Forecast {
    pub fn has_differences(&self) -> bool {
        let crd_changes = self.crd.as_ref().is_some_and(|crd| crd.action != CrdAction::LeaveAlone);
        crd_changes || !self.changes.is_empty() || !self.problems.is_empty()
    }
}

pub struct Setting<'a> {
    pub mirror: &'a Mirror,
    /// All the rules, since one may define a kind that another makes.
    pub rules: &'a [Arc<Rule>],
    /// Empty for all.
    pub namespace: &'a str,
}

/// `progress` is told how many parents are done, and how many there are.
pub async fn forecast(setting: &Setting<'_>, operator: &Operator, progress: impl Fn(usize, usize)) -> Result<Forecast> {
    let (client, rule) = (setting.mirror.client(), &operator.rule);
    let mut forecast = Forecast {
        rule: rule.name.clone(),
        batch: rule.rollout.as_ref().map(|rollout| rollout.batch),
        parents: 0,
        crd: None,
        changes: Vec::new(),
        problems: Vec::new(),
    };
    let live = match &rule.crd {
        Some(wanted) => {
            crd::live(client, wanted).await.with_context(|| format!("cannot read the CRD {}", wanted.name()))?
        }
        None => Value::Null,
    };
    let served = match client.resource(&rule.watch.kind).await {
        // The parents, if there are any, are of a version that the rule is about to succeed.
        Err(failure) if failure.kind == FailureKind::KindMissing && rule.crd.is_some() => {
            installed::stored_resource(&live)
        }
        served => Some(served.with_context(|| format!("the rule `{}` cannot run", rule.name))?),
    };
    let mut objects = Vec::new();
    if let Some(served) = served {
        let resource = Arc::new(Resource { kind: rule.watch.kind.clone(), ..(*served).clone() });
        // Not by the rule's selector: a parent that it no longer selects loses its children.
        let scope = Scope { namespace: setting.namespace.into(), ..Scope::all(served) };
        objects =
            patiently(|| client.list(&scope)).await.with_context(|| format!("cannot list {}", resource.plural))?;
        let parents: Vec<_> = objects.iter().filter(|object| parent::is_concerned(rule, object)).collect();
        let children = rehearsal::children(setting, rule, &resource).await.context("cannot list children")?;
        let plans = parents.iter().map(|object| parent::plan(setting, operator, &resource, object, &children));
        let mut plans = stream::iter(plans).buffered(CONCURRENCY);
        while let Some((changes, problems)) = plans.next().await {
            forecast.changes.extend(changes);
            forecast.problems.extend(problems);
            forecast.parents += 1;
            progress(forecast.parents, parents.len());
        }
    }
    if let Some(wanted) = &rule.crd {
        let change = crd::compare(client, wanted, &live, &objects).await;
        forecast.crd = change.with_context(|| format!("cannot try the CRD {}", wanted.name()))?;
    }
    Ok(forecast)
}
