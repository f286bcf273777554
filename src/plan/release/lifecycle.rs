//! One release in one reconcile: its revision, its rendering, then its hooks and objects in order.

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::hooks::Round;
use super::job::{HELM_HOOK, Job};
use super::objects::Releases;
use super::reader::{Effort, Reader};
use super::render::{History, Renderer};
use super::takeover::HelmRelease;
use crate::chart::{Capabilities, Event, Release};
use crate::kinds::Kind;
use crate::object::digest::Digest;
use crate::object::{FailureKind, Name, Request, Verb, is_dns_subdomain, json};
use crate::plan::child::Observed;
use crate::plan::delete::{self, Deleter, Grounds};
use crate::plan::expand::{Evaluated, Presence, locate};
use crate::plan::inventory::{Candidate, Pending};
use crate::plan::journal::Notice;
use crate::plan::problem::{Awaited, Detail, StepIndex, Stop, Subject};
use crate::plan::record::Key;
use crate::plan::rendered::{Placed, Rendered};
use crate::plan::revision::{Past, Revision, Stage};
use crate::plan::{Propagation, Verdict, World, health};
use crate::template::{Context, Data, RenderError};

/// Helm's own limit, which charts count on when they make names.
const MAX_RELEASE_NAME: usize = 53;

/// What the releases of one step gave.
#[derive(Default)]
struct Tally {
    objects: Vec<Data>,
    /// Whether an object that is wanted is not there.
    is_incomplete: bool,
}

impl<'a, W: World> Releases<'_, 'a, W> {
    /// Each context is for one release.
    pub(in crate::plan) async fn run(
        mut self,
        index: StepIndex,
        contexts: Vec<Result<Context, Detail>>,
    ) -> Result<Evaluated, Stop> {
        let step = &self.parent.identity().rule.steps[index];
        let (mut tally, mut names, mut is_known, before) =
            (Tally::default(), Vec::new(), true, self.journal.findings().len());
        let is_leaving = self.parent.is_deleting();
        let has_work = !is_leaving || step.chart().is_some_and(|chart| chart.has_delete_hooks);
        for context in contexts.into_iter().filter(|_| has_work) {
            let result = match self.job(index, context).await {
                Ok(job) if names.contains(&job.release) => {
                    Err(job.refuse(format!("two items have the release {}", job.release)))
                }
                Ok(mut job) => {
                    names.push(job.release.clone());
                    if is_leaving {
                        Box::pin(self.uninstall(&job)).await
                    } else {
                        self.release(&mut job, &mut tally).await
                    }
                }
                Err(stop) => Err(stop),
            };
            if let Err(stop) = result {
                self.journal.add_stop(Subject::Step(index, None), stop)?;
                self.inventory.add_pending(Pending::Unnamed(index));
                is_known = false;
            }
        }
        if is_known && !is_leaving {
            let home = self.parent.identity().name.namespace();
            let is_wanted = |name: &str| {
                names.iter().any(|it| it.to_string() == name || (it.namespace(), it.name()) == (home, name))
            };
            self.inventory.revisions.retain(|it| it.id != step.id || is_wanted(&it.name));
            self.memory.rendered.retain(|it| it.id != step.id || names.contains(&it.release));
        }
        // What could not be rendered is still there to be read, and a hook goes only by its policy.
        let is_hook = |it: &Candidate| it.seen.as_ref().is_some_and(|it| it.meta().annotation(HELM_HOOK).is_some());
        for it in
            self.candidates(&step.id).into_iter().filter(|it| !self.inventory.is_claimed(&it.key)).collect::<Vec<_>>()
        {
            match it.seen.clone() {
                _ if is_hook(&it) && !names.is_empty() => {
                    self.inventory.spare(it.key, !self.parent.identity().can_own(&it.name))
                }
                Some(object) if !is_hook(&it) && (is_leaving || !is_known) => {
                    self.journal.saw(&it.kind, &object);
                    tally.objects.push(self.values.observe(object, None));
                }
                _ => {}
            }
        }
        let is_missing = tally.is_incomplete || !is_known;
        Ok(Evaluated {
            data: Data::list(tally.objects),
            presence: if is_missing && !is_leaving {
                Presence::Missing(Awaited::step(index))
            } else {
                Presence::Present
            },
            is_unready: self.journal.findings().len() > before,
        })
    }

    fn candidates(&mut self, id: &str) -> Vec<Candidate> {
        let mut all = self.inventory.candidates(self.world.stamped());
        all.retain(|it| it.id == id);
        all
    }

    async fn job(&mut self, index: StepIndex, context: Result<Context, Detail>) -> Result<Job<'a>, Stop> {
        let (parent, context) = (self.parent.identity(), context?);
        let step = &parent.rule.steps[index];
        let (Some(child), Some(chart)) = (step.child(), step.chart()) else {
            return Err(RenderError::new(&step.place, "it is no chart").into());
        };
        let mut parts = || {
            let budget = self.values.budget();
            let [name, namespace] = [&chart.release, &chart.namespace]
                .map(|it| it.as_ref().map_or(Ok(None), |it| it.render_text(&context, budget)));
            Ok((name?, namespace?, chart.values.render(&context, budget)?.unwrap_or_else(|| json!({}))))
        };
        let (name, namespace, values) = parts().map_err(|error| self.values.explain(error, &context))?;
        let refuse = |message: String| RenderError::new(&chart.place, message);
        let any_namespaced = self.world.resource(&Kind::new("v1", "Secret")).await?;
        let namespace = locate(parent, &any_namespaced, namespace.as_deref(), child.cross_namespace).map_err(refuse)?;
        let name = name.as_deref().unwrap_or(parent.name.name());
        let fault = match &values {
            _ if namespace.is_empty() => {
                Some("the release needs a `namespace`, and its parent has none to give".into())
            }
            _ if name.len() > MAX_RELEASE_NAME || !is_dns_subdomain(name) => Some(format!(
                "`{name}` cannot be a release's name; `release: \"{{{{ metadata.name | dns_name({MAX_RELEASE_NAME}) }}}}\"` makes one that can"
            )),
            Value::Object(_) => None,
            _ => Some("`values` must be a map".into()),
        };
        fault.map_or(Ok(()), |message| Err(refuse(message)))?;
        let release = Name::new(&namespace, name);
        Ok(Job { step: index, id: &step.id, child, chart, parent, context, release, values, helms_hooks: Vec::new() })
    }

    fn recorded(&self, job: &Job) -> Option<usize> {
        let name = job.recorded_name();
        self.inventory.revisions.iter().position(|it| it.id == job.id && it.name == name)
    }

    async fn release(&mut self, job: &mut Job<'a>, tally: &mut Tally) -> Result<(), Stop> {
        if let Some(index) = self.recorded(job).filter(|index| self.inventory.revisions[*index].running.is_some())
            && self.inventory.revisions[index].digest != job.digest()
        {
            self.await_last_hook(job, index)?;
        }
        let last = self.recorded(job).map(|index| self.inventory.revisions[index].clone());
        let mut helm = None;
        if job.child.adopt && last.as_ref().is_none_or(|last| last.adopting) {
            helm = Box::pin(HelmRelease::find(self.world, job)).await?;
            job.helms_hooks = helm.as_ref().map(|helm| helm.hooks.clone()).unwrap_or_default();
        }
        let job = &*job;
        let (revision, rendered) = self.revise(job, last.as_ref(), helm.as_ref()).await?;
        self.keep_manifests(job, &rendered, &revision).await;
        let dependency = self.values.unready_dependency(&job.parent.rule.steps[job.step]);
        let is_new = last.as_ref().is_none_or(|last| last.digest != revision.digest);
        // Until it may begin, it is only compared.
        if is_new && (self.parent.is_paused() || dependency.is_some()) {
            return Err(dependency.map_or(Detail::Paused, Detail::Dependency).into());
        }
        let index = self.recorded(job).unwrap_or(self.inventory.revisions.len());
        self.inventory.revisions.splice(index..(index + 1).min(self.inventory.revisions.len()), [revision.clone()]);
        // If the engine dies from here on, the next must not take this for a restore.
        if is_new && (!rendered.hooks.is_empty() || !rendered.reads.is_empty()) {
            self.store_record().await?;
        }
        if !rendered.crds.is_empty() {
            Box::pin(self.create_crds(job, &rendered)).await?;
        }
        if let Some(draws) = &rendered.draws
            && !Box::pin(self.write(job, draws, None, revision.adopting, &mut Tally::default())).await?
        {
            self.inventory.add_pending(Pending::Unnamed(job.step));
            tally.is_incomplete = true;
            return Ok(());
        }
        for hook in rendered.hooks.iter().filter(|_| helm.is_some()) {
            Box::pin(self.hook(job, hook, "")).await?;
        }

        let [before, after] = events(&revision).map(|event| Round { job, rendered: &rendered, revision: index, event });
        if revision.stage == Stage::HooksBefore && !self.run_hooks(&before).await? {
            self.inventory.add_pending(Pending::Unnamed(job.step));
            return self.hold_back(job, &rendered, tally).await;
        }
        self.advance(index, Stage::HooksBefore, Stage::Objects);
        let mut is_written = true;
        for placed in &rendered.objects {
            is_written &= self.write(job, placed, dependency, revision.adopting, tally).await?;
        }
        if is_written {
            self.advance(index, Stage::Objects, Stage::HooksAfter);
            if self.inventory.revisions[index].stage == Stage::HooksAfter
                && (!revision.owing || self.run_hooks(&Round { event: Event::PostInstall, ..after }).await?)
                && self.run_hooks(&after).await?
            {
                let revision = &mut self.inventory.revisions[index];
                (revision.stage, revision.done, revision.owing) = (Stage::Done, Vec::new(), false);
            }
            if revision.adopting && !self.parent.is_paused() {
                Box::pin(self.finish_takeover(job, helm, &rendered)).await?;
                self.inventory.revisions[index].adopting = false;
            }
        }
        Ok(())
    }

    fn advance(&mut self, revision: usize, from: Stage, to: Stage) {
        let stage = &mut self.inventory.revisions[revision].stage;
        *stage = if *stage == from { to } else { *stage };
    }

    /// The revision that is wanted, and what the chart gives for it.
    async fn revise(
        &mut self,
        job: &Job<'a>,
        last: Option<&Revision>,
        helm: Option<&HelmRelease>,
    ) -> Result<(Revision, Arc<Rendered>), Stop> {
        let now = self.parent.input().now;
        let first = Revision {
            id: job.id.into(),
            name: job.recorded_name(),
            number: 1,
            digest: job.digest(),
            at: helm.filter(|helm| helm.is_same).and_then(|helm| helm.deployed).unwrap_or(now),
            install: true,
            stage: Stage::HooksBefore,
            done: Vec::new(),
            running: None,
            failed: false,
            adopting: false,
            owing: false,
        };
        let first = Revision { at: Timestamp::from_second(first.at.as_second()).unwrap_or(now), ..first };
        let past = match (last, helm) {
            (Some(last), _) => Past::Recorded(last),
            (None, Some(helm)) => Past::OfHelm { number: helm.number, is_same: helm.is_same },
            (None, None) => Past::None,
        };
        let revision = first.clone().after(past);
        let rendered = self.render(job, &revision).await?;
        if matches!(past, Past::None) && self.exists(job, &rendered) {
            let revision = first.after(Past::Unknown);
            return Box::pin(self.render(job, &revision)).await.map(|rendered| (revision, rendered));
        }
        Ok((revision, rendered))
    }

    /// Whether one of these objects is there, and would not be if the release had been uninstalled.
    fn exists(&mut self, job: &Job, rendered: &Rendered) -> bool {
        let is_rendered = |it: &Candidate| {
            rendered.objects.iter().any(|placed| placed.name == it.name && placed.kind.same_as(&it.kind))
        };
        let is_live = |it: &Candidate| {
            it.seen.as_ref().is_some_and(|object| !object.meta().is_deleting() && !object.meta().is_retained(&it.kind))
        };
        self.inventory
            .candidates(self.world.stamped())
            .iter()
            .any(|it| is_rendered(it) && is_live(it) && it.seen.iter().all(|object| job.owns(&it.kind, object)))
    }

    /// What was last rendered, if all that went into that is still the same.
    async fn render(&mut self, job: &Job<'a>, revision: &Revision) -> Result<Arc<Rendered>, Stop> {
        let served = self.world.served().await?;
        let Revision { digest, number, install, at, adopting, .. } = revision;
        let inputs = Digest::of(&[
            digest,
            &format!("{number} {install} {at} {} {}", served.digest, self.parent.input().operator.revision),
        ]);
        let is_ours = |it: &Arc<Rendered>| it.id == job.id && it.release == job.release;
        let mut reader = Reader { world: &mut *self.world, journal: &mut *self.journal, job };
        if let Some(last) = self.memory.rendered.iter().find(|it| is_ours(it) && it.inputs == inputs && !adopting) {
            let mut is_current = true;
            for (question, version) in &last.reads {
                is_current &= reader.read(question, Effort::Watches).await?.version == *version;
            }
            if is_current {
                return Ok(last.clone());
            }
        }
        self.memory.rendered.retain(|it| !is_ours(it));
        let history = match self.recorded(job).map(|index| &self.inventory.revisions[index]) {
            _ if *adopting => History::Foreign,
            Some(last) if last.digest == *digest => History::Same,
            _ => History::Changed,
        };
        let (name, namespace) = (job.release.name().into(), job.release.namespace().into());
        let release = Release { name, namespace, revision: *number, is_install: *install, now: *at };
        let capabilities = Capabilities { version: served.version.clone(), api_versions: served.api_versions.clone() };
        self.journal.note_render();
        let reader = Reader { world: &mut *self.world, journal: &mut *self.journal, job };
        let rendered = Arc::new(Box::pin(Renderer::new(reader, release, capabilities).run(inputs, history)).await?);
        self.memory.rendered.reserve_exact(1);
        self.memory.rendered.push(rendered.clone());
        Ok(rendered)
    }

    /// For `render` and `test`: the hooks of this revision and the objects, in the order in which they are written.
    async fn keep_manifests(&mut self, job: &Job<'_>, rendered: &Rendered, revision: &Revision) {
        if !self.parent.input().mode.keep_manifests {
            return;
        }
        let [before, after] = events(revision);
        let of = |event, other| {
            rendered
                .hooks
                .iter()
                .filter(move |it| it.events.contains(&event) && other != Some(it.events.contains(&before)))
        };
        let [before, after] =
            [of(before, None), of(after, Some(true))].map(|hooks| Vec::from_iter(hooks.map(|it| &it.object)));
        for placed in before.into_iter().chain(&rendered.objects).chain(after) {
            if let Ok((_, desired)) = self.desire(job, placed, placed.manifest()).await {
                self.journal.keep_manifest(job.id, desired.manifest);
            }
        }
    }

    /// A CRD is shared by all releases, so it is no child: it is made if it is missing, and never changed or deleted.
    async fn create_crds(&mut self, job: &Job<'_>, rendered: &Rendered) -> Result<(), Stop> {
        let mut whole = None;
        for (kind, name) in &rendered.crds {
            if self.parent.is_paused()
                || !self.world.resource(kind).await.is_err_and(|it| it.kind == FailureKind::KindMissing)
            {
                continue;
            }
            let all = whole.get_or_insert_with(|| job.chart.chart.whole_crds());
            let Some(mut crd) = all.iter().find(|crd| crd["metadata"]["name"] == **name).cloned() else {
                continue;
            };
            json::drop_nulls(&mut crd);
            // No object has this version, so the apply creates or fails.
            crd["metadata"]["resourceVersion"] = "1".into();
            let (resource, name) = (&self.world.resource(&Kind::of(&crd)).await?, &Name::new("", name));
            match self.world.send(Request { resource, name, verb: Verb::Apply(&crd) }).await {
                Ok(_) => self.journal.changed(Verdict::Created, job.id, &resource.kind, name),
                Err(failure) if failure.kind == FailureKind::Stale => {}
                Err(failure) => return Err(failure.into()),
            }
        }
        Ok(())
    }

    /// Brings the cluster to one object, and tells whether it is as wanted, ready or not.
    async fn write(
        &mut self,
        job: &Job<'_>,
        placed: &Placed,
        dependency: Option<StepIndex>,
        is_adopting: bool,
        tally: &mut Tally,
    ) -> Result<bool, Stop> {
        let (mut observed, mut key) = (Observed::default(), None);
        let written = async {
            let (template, mut desired) = self.desire(job, placed, placed.manifest()).await?;
            if !self.inventory.claim(&desired) {
                return Err(Detail::RenderedTwice.into());
            }
            key = Some(desired.key.clone());
            let live = self.find(job, &template, &desired, is_adopting).await?;
            self.converge(job, (&mut desired, placed.based_on), live, dependency, &mut observed)
                .await
                .map(|()| template)
        };
        let written: Result<_, Stop> = written.await;
        let is_written = written.is_ok();
        match &written {
            Ok(_) => {}
            Err(Stop::Problem(Detail::Taken(_))) => self.inventory.add_pending(Pending::Taken(job.step)),
            Err(_) => self.inventory.add_pending(Pending::Unwritten(job.step, key)),
        }
        let result = written.and_then(|template| health::check(&template, self.values, &observed, self.inventory));
        tally.is_incomplete |= observed.live.is_none();
        tally.objects.extend(observed.live.map(|object| self.values.observe(object, Some(result.is_ok()))));
        if let Err(stop) = result {
            self.journal.add_stop(Subject::OfChart(job.step, placed.kind.clone(), placed.name.clone()), stop)?;
        }
        Ok(is_written)
    }

    /// Leaves the objects as they are, for a hook that must end first.
    async fn hold_back(&mut self, job: &Job<'_>, rendered: &Rendered, tally: &mut Tally) -> Result<(), Stop> {
        let candidates = self.candidates(job.id);
        for Placed { kind, name, .. } in &rendered.objects {
            let key = Key::new(kind, name);
            let live = candidates.iter().find(|it| it.key == key).and_then(|it| it.seen.clone());
            live.iter().for_each(|live| self.journal.saw(kind, live));
            tally.is_incomplete |= live.is_none();
            tally.objects.extend(live.map(|object| self.values.observe(object, Some(false))));
        }
        Ok(())
    }

    async fn finish_takeover(
        &mut self,
        job: &Job<'_>,
        helm: Option<HelmRelease>,
        rendered: &Rendered,
    ) -> Result<(), Stop> {
        let Some(helm) = helm else { return Ok(()) };
        helm.retire(self.world).await?;
        let is_rendered = |kind: &Kind, name: &Name| {
            rendered.objects.iter().any(|it| it.kind.same_as(kind) && it.name.name() == name.name())
        };
        let left = helm.objects.iter().filter(|(kind, name)| !is_rendered(kind, name));
        let left = left.map(|(kind, name)| format!("{} {}", kind.name, name.name())).collect();
        self.journal.warn(&Notice::Adopted(job.step, job.release.name().into(), left));
        Ok(())
    }

    /// Runs the delete hooks of a parent that is being deleted, unless it is to leave all as it is.
    async fn uninstall(&mut self, job: &Job<'a>) -> Result<(), Stop> {
        let identity = self.parent.identity();
        let seen = self.parent.cascade().or(self.memory.cascade).map(Propagation::from).or(self.memory.propagation);
        let is_orphaning = delete::is_orphaning(identity, seen, &self.inventory.candidates(self.world.stamped()));
        let is_installed = |index: &usize| {
            let Revision { install, stage, .. } = self.inventory.revisions[*index];
            !install || stage != Stage::HooksBefore
        };
        let Some(index) = self.recorded(job).filter(is_installed).filter(|_| !is_orphaning) else { return Ok(()) };
        // A change of the values is how a delete hook that fails is mended.
        if self.inventory.revisions[index].digest != job.digest() {
            self.await_last_hook(job, index)?;
            let revision = &mut self.inventory.revisions[index];
            (revision.digest, revision.running) = (job.digest(), None);
        }
        let rendered = self.render(job, &self.inventory.revisions[index].clone()).await?;
        let round = |event| Round { job, rendered: &rendered, revision: index, event };
        if !self.run_hooks(&round(Event::PreDelete)).await? || round(Event::PostDelete).hooks().next().is_none() {
            return Ok(());
        }
        // The rule's own `finalize` may need them, or say when they go.
        if !identity.rule.is_ordered() && !identity.rule.children().any(|(_, child)| child.finalizing) {
            if self.parent.is_paused() {
                return Err(Detail::DeletionPaused.into());
            } else if let Some(delay) = self.parent.input().hold_deletes {
                return Err(Detail::FileUnsettled(delay).into());
            }
            let candidates = self.candidates(job.id);
            for placed in rendered.objects.iter().rev() {
                let Some(candidate) = candidates.iter().find(|it| it.key == Key::new(&placed.kind, &placed.name))
                else {
                    continue;
                };
                let Releases { world, parent, journal, .. } = self;
                Box::pin(Deleter { world: &mut **world, parent, journal }.prune(candidate, Grounds::ParentDeleted))
                    .await?;
                self.inventory.forget(&candidate.key);
            }
        }
        self.run_hooks(&round(Event::PostDelete)).await?;
        Ok(())
    }
}

/// Those before and after a revision's objects are written.
fn events(revision: &Revision) -> [Event; 2] {
    if revision.install { [Event::PreInstall, Event::PostInstall] } else { [Event::PreUpgrade, Event::PostUpgrade] }
}
