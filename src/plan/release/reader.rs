//! Reading what a chart looks up, as far as the rule allows.

use std::sync::Arc;

use super::job::Job;
use crate::object::digest::Digest;
use crate::object::{FailureKind, Name, Object, Selector};
use crate::plan::expand::locate;
use crate::plan::journal::Journal;
use crate::plan::problem::Stop;
use crate::plan::rendered::Question;
use crate::plan::world::fetch;
use crate::plan::{Query, World};
use crate::rule::{Lookup, Target};

#[derive(Default, Clone)]
pub(super) struct Answer {
    pub objects: Vec<Arc<Object>>,
    /// A hash of the versions that the watches have.
    pub version: u64,
}

/// Whether to ask the server for an object that no watch has. It may be Helm's, or have lost its labels.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effort {
    Watches,
    Server,
}

pub(super) struct Reader<'r, 'a, W> {
    pub world: &'r mut W,
    pub journal: &'r mut Journal<'a>,
    pub job: &'r Job<'a>,
}

impl<W: World> Reader<'_, '_, W> {
    /// The question as it is answered: a cluster-scoped kind has no namespace. None if the cluster lacks the kind.
    pub async fn allow(&mut self, asked: &Question) -> Result<Option<Question>, Stop> {
        let (job, Question { kind, name }) = (self.job, asked);
        let resource = match self.world.resource(kind).await {
            Err(failure) if failure.kind == FailureKind::KindMissing => return Ok(None),
            resource => resource?,
        };
        let read = job.chart.reads.iter().find(|read| read.target.kind.same_as(kind));
        let Some(crosses) = read.map(|it| it.cross_namespace).or(job.chart.kind(kind).map(|it| it.cross_namespace))
        else {
            let kind = kind.qualified();
            return Err(job
                .refuse(format!("the chart looks up a {kind}, which the rule does not allow; add `reads: [{kind}]`")));
        };
        let namespace = match name.namespace() {
            _ if !resource.namespaced => "",
            // All namespaces are, without `crossNamespace`, the release's.
            "" if !job.child.cross_namespace || read.is_none() => job.release.namespace(),
            namespace => namespace,
        };
        if namespace != job.release.namespace() {
            let refuse = |why| job.refuse(format!("the chart looks up a {}, but {why}", kind.name));
            locate(job.parent, &resource, Some(namespace), crosses).map_err(refuse)?;
            if resource.namespaced && !crosses {
                return Err(refuse(
                    "not in the release's namespace, and the rule does not say `crossNamespace: true`".into(),
                ));
            }
        }
        let is_named = !matches!(name.name(), "." | "..") && !name.name().contains(['/', '%']);
        Ok(is_named.then(|| Question { kind: kind.clone(), name: Name::new(namespace, name.name()) }))
    }

    /// The question must be allowed.
    pub async fn read(&mut self, question: &Question, effort: Effort) -> Result<Answer, Stop> {
        let (job, Question { kind, name }) = (self.job, question);
        let is_draws = kind.is_secret() && *name == job.draws_name();
        let read = job.chart.reads.iter().find(|read| read.target.kind.same_as(kind) && !is_draws);
        let mut objects = match (read, job.member(kind, name)) {
            (Some(read), _) => {
                let (target, is_list) = (Target { kind: kind.clone(), ..read.target.clone() }, name.name().is_empty());
                let query = match is_list {
                    true => Query::Selector { namespace: name.namespace().into(), selector: Selector::default() },
                    false => Query::Name(name.clone()),
                };
                let lookup = Lookup::computed(target, is_list, read.cross_namespace, &job.chart.place);
                self.world.lookup(&lookup, &query).await?
            }
            (None, Some(_)) if name.name().is_empty() => {
                let stamped = self.world.stamped().into_iter().filter(|(resource, _)| resource.kind == *kind);
                stamped.map(|(_, object)| object).filter(|it| it.name.namespace() == name.namespace()).collect()
            }
            (None, Some(member)) => Vec::from_iter(self.world.child(&Job::target(member, kind), name).await?),
            (None, None) => Vec::new(),
        };
        objects.sort_by(|a, b| a.name.cmp(&b.name));
        let version = Digest::of_json(&objects.iter().map(|it| it.version).collect());
        if objects.is_empty() && read.is_none() && effort == Effort::Server && !name.name().is_empty() {
            let resource = self.world.resource(kind).await?;
            objects.extend(fetch(self.world, &resource, name).await?.map(|fetched| fetched.object));
        }
        objects.retain(|object| read.is_some() || job.owns(kind, object));
        objects.iter().for_each(|object| self.journal.saw(kind, object));
        Ok(Answer { objects, version })
    }
}
