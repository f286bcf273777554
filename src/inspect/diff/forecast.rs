//! What one rule would do to its CRD and to all its parents.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use futures_util::{StreamExt, stream};
use serde::Serialize;
use serde_json::Value;

use super::crd::{self, CrdAction, CrdChange};
use super::given::Given;
use super::group::gather;
use super::parent::{self, Change, Problem};
use super::proposal::{Origin, Proposal, Proposer, Refusal};
use super::retirement::{self, Retirement};
use super::written::Written;
use super::{Setting, rehearsal};
use crate::cluster::Scope;
use crate::inspect::patiently;
use crate::kinds::Kind;
use crate::object::{FailureKind, Object, Resource};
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
    /// One for each problem of a plan. The refusals of the files' parents come after those.
    causes: Vec<Cause>,
    pub retirements: Vec<Retirement>,
}

impl Explained {
    /// The problems that have one cause.
    pub fn problem_groups(&self) -> Vec<Vec<&Problem>> {
        let mut groups = gather(self.causes.iter().zip(&self.forecast.problems));
        groups.extend(self.forecast.problems[self.causes.len()..].iter().map(|refusal| vec![refusal]));
        groups
    }
}

/// `progress` is told how many parents are done, and how many there are.
pub async fn forecast(setting: &Setting<'_>, operator: &Operator, progress: impl Fn(usize, usize)) -> Result<Forecast> {
    Ok(forecast_with_causes(setting, &Given::default(), operator, progress).await?.forecast)
}

pub(crate) async fn forecast_with_causes(
    setting: &Setting<'_>,
    given: &Given,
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
    if let Some(served) = &served {
        // Not by the rule's selector: a parent that it no longer selects loses its children.
        let scope = Scope { namespace: setting.namespace.into(), ..Scope::all(served.clone()) };
        objects = patiently(|| client.list(&scope)).await.with_context(|| format!("cannot list {}", served.plural))?;
    }
    let has_files = given.of_kind(&rule.watch.kind).next().is_some();
    let promised = rule.crd.as_ref().filter(|_| has_files).and_then(|crd| installed::stored_resource(&crd.manifest));
    if let Some(served) = served.or(promised) {
        let resource = Arc::new(Resource { kind: rule.watch.kind.clone(), ..(*served).clone() });
        let has_schema = rule.crd.as_ref().is_none_or(|crd| crd.is_installed_as(&live));
        let proposer = Proposer { setting, given, operator, resource: &resource, has_schema };
        let (parents, refusals) = parents(&proposer, &objects).await;
        let children = rehearsal::children(setting, rule, &resource).await.context("cannot list children")?;
        let plans = parents.iter().map(|it| parent::plan(setting, given, operator, &resource, it, &children));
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
        forecast.problems.extend(refusals);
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

/// The parents as they would be once the files are applied. One whose file is refused stays as it is.
async fn parents(proposer: &Proposer<'_>, live: &[Arc<Object>]) -> (Vec<Proposal>, Vec<Problem>) {
    let Proposer { setting, given, operator, resource, .. } = proposer;
    let by_name = BTreeMap::from_iter(live.iter().map(|object| (&object.name, object)));
    let written = given.of_kind(&resource.kind).filter(|(name, Written { object, .. })| {
        let is_asked = setting.namespace.is_empty() || !resource.namespaced || name.namespace() == setting.namespace;
        let is_concerned = || by_name.get(name).is_some_and(|live| parent::is_concerned(&operator.rule, live));
        let rule = &operator.rule;
        is_asked && rule.serves(&Kind::of(object)) && (rule.watch.selector.matches_object(object) || is_concerned())
    });
    let by_name = &by_name;
    let proposals =
        written.map(|(name, it)| async move { (name, proposer.propose(it, by_name.get(name).copied()).await) });
    let (mut proposed, mut refusals) = (BTreeMap::new(), Vec::new());
    for (name, proposal) in stream::iter(proposals).buffered(CONCURRENCY).collect::<Vec<_>>().await {
        match proposal {
            Ok(proposal) => _ = proposed.insert(name, proposal),
            Err(Refusal { reason, message }) => {
                let message = format!("the file's {} cannot be applied: {message}", resource.kind.name);
                refusals.push(Problem { parent: name.to_string(), reason: reason.to_string(), message });
            }
        }
    }
    let as_it_is = |object: &Arc<Object>| Proposal { parent: object.clone(), origin: Origin::Cluster };
    let concerned = live.iter().filter(|object| parent::is_concerned(&operator.rule, object));
    let mut parents = Vec::from_iter(concerned.map(|it| proposed.remove(&it.name).unwrap_or_else(|| as_it_is(it))));
    parents.extend(proposed.into_values());
    (parents, refusals)
}
