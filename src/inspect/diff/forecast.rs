//! What one rule would do to its CRD and to all its parents.

use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;

use super::crd::{self, CrdAction, CrdChange};
use super::group::gather;
use super::parent::{self, Change, Problem};
use super::retirement::{self, Retirement};
use super::{Setting, rehearsal};
use crate::cluster::Scope;
use crate::inspect::patiently;
use crate::object::{FailureKind, Resource};
use crate::plan::{Cause, Operator};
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

/// A forecast, with what its problems have in common.
pub(crate) struct Explained {
    pub forecast: Forecast,
    /// One for each problem.
    causes: Vec<Cause>,
    pub retirements: Vec<Retirement>,
}

impl Explained {
    /// The problems that have one cause.
    pub fn problem_groups(&self) -> Vec<Vec<&Problem>> {
        gather(self.causes.iter().zip(&self.forecast.problems))
    }
}

/// `progress` is told how many parents are done, and how many there are.
pub async fn forecast(setting: &Setting<'_>, operator: &Operator, progress: impl Fn(usize, usize)) -> Result<Forecast> {
    Ok(forecast_with_causes(setting, operator, progress).await?.forecast)
}

pub(crate) async fn forecast_with_causes(
    setting: &Setting<'_>,
    operator: &Operator,
    progress: impl Fn(usize, usize),
) -> Result<Explained> {
    let mut causes = Vec::new();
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
            for (problem, cause) in problems {
                forecast.problems.push(problem);
                causes.push(cause);
            }
            forecast.parents += 1;
            progress(forecast.parents, parents.len());
        }
    }
    let mut retirements = Vec::new();
    if let Some(wanted) = &rule.crd {
        if installed::is_ours(&live) {
            retirements =
                retirement::of_versions(setting, wanted, &live, &objects).await.context("cannot read the parents")?;
            retirements.extend(retirement::of_names(&rule.renames, &objects, setting.namespace));
        }
        let change = crd::compare(client, wanted, &rule.renames, &live, &objects).await;
        forecast.crd = change.with_context(|| format!("cannot try the CRD {}", wanted.name()))?;
    }
    Ok(Explained { forecast, causes, retirements })
}
