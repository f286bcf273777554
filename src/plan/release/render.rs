//! Rendering a release until its output holds still, before anything is written.
//!
//! A render is repeated when a lookup has been answered, when a draw has taken a live value, and when the chart would
//! see its own objects differently once they are applied.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::draws::{self, Draws, Mismatch};
use super::host::{Asked, Session, View};
use super::job::Job;
use super::manifest;
use super::reader::{Answer, Effort, Reader};
use crate::chart::{self, Capabilities, DeletePolicy, Event, Release, Rendering};
use crate::kinds::Kind;
use crate::object::{Name, Object};
use crate::plan::World;
use crate::plan::expand::HELM_POLICY;
use crate::plan::journal::Notice;
use crate::plan::problem::Stop;
use crate::plan::record::Key;
use crate::plan::rendered::{Placed, PlacedHook, Question, Rendered};
use crate::plan::world::fetch;

const MAX_RENDERS: usize = 16;
const MAX_OBJECTS: usize = 1000;

/// What the release's live objects, if it has any, were rendered from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum History {
    /// This revision. If it draws, its draws have been lost.
    Same,
    Changed,
    /// Draws that are not the ones kept now: Helm's, or those before a restore.
    Foreign,
}

/// One object of a render, with its name.
#[derive(Clone)]
struct Item {
    at: Question,
    manifest: Value,
    hook: Option<(Vec<Event>, Vec<DeletePolicy>)>,
}

impl Item {
    fn key(&self) -> String {
        Key::new(&self.at.kind, &self.at.name).digest()
    }

    /// Whether Helm would leave it in place, should the chart stop rendering it.
    fn outlasts_rendering(&self) -> bool {
        self.hook.is_some() || self.manifest["metadata"]["annotations"][HELM_POLICY] == "keep"
    }
}

/// An object that existed before the record, and how two renders with other draws give it.
struct Inherited {
    live: Value,
    renders: [Value; 2],
}

pub(super) struct Renderer<'r, 'a, W> {
    reader: Reader<'r, 'a, W>,
    release: Release,
    capabilities: Capabilities,
    view: View,
    draws: Draws,
    /// The draws that have taken a live value. Each does so once, so that two fields cannot trade it for ever.
    recovered: BTreeSet<String>,
    asked_anew: BTreeSet<String>,
}

impl<'r, 'a, W: World> Renderer<'r, 'a, W> {
    pub fn new(reader: Reader<'r, 'a, W>, release: Release, capabilities: Capabilities) -> Self {
        let (draws, recovered, asked_anew) = Default::default();
        let view = View { helms_marks: reader.job.helms_marks(), ..View::default() };
        Renderer { reader, release, capabilities, view, draws, recovered, asked_anew }
    }

    pub async fn run(mut self, inputs: u64, history: History) -> Result<Rendered, Stop> {
        let job = self.reader.job;
        let mut has_draws = self.load_draws(Effort::Watches).await?;
        let mut inherited = if history == History::Foreign && job.chart.draws.is_some() {
            self.inherited().await?
        } else {
            BTreeMap::new()
        };
        let mut earlier: Vec<Item> = Vec::new();
        for _ in 0..MAX_RENDERS {
            let (result, asked) = self.once();
            // Before anything is drawn for good, in case their Secret has only lost its labels.
            if !asked.fresh.is_empty() && !std::mem::replace(&mut has_draws, true) {
                if self.load_draws(Effort::Server).await? {
                    continue;
                } else if history == History::Same && job.chart.draws.is_some() {
                    inherited = self.inherited().await?;
                }
            }
            // A certificate that the chart asks for anew, as for other names, is likely to be wanted.
            self.asked_anew.extend(asked.fresh.iter().filter(|_| history == History::Changed).cloned());
            if self.answer(&asked).await? || self.use_stand_ins(&asked) {
                continue;
            }
            let rendering = result.map_err(|error| self.explain(error))?;
            let crds = rendering.crds.iter().filter_map(defined_kind).collect();
            let mut items = self.place(rendering).await?;
            let lasting =
                earlier.into_iter().filter(|old| old.outlasts_rendering() && items.iter().all(|it| it.at != old.at));
            items.extend(lasting.collect::<Vec<_>>());
            earlier = Vec::new();
            if self.hold_values(&mut items, &asked, &inherited).await? {
                continue;
            }
            if !self.settle_view(&items, &asked) {
                earlier = items;
                continue;
            }
            for item in &mut items {
                let found = inherited.get(&item.at).map(|it| it.mismatches(&item.manifest));
                found.into_iter().flatten().for_each(|mismatch| _ = self.draws.pin(item.key(), mismatch));
                self.draws.apply_pins(&item.key(), &mut item.manifest);
            }
            return self.finish(items, &asked, inputs, crds);
        }
        Err(job.refuse("the chart gives other objects each time that it sees its own, so nothing is written"))
    }

    fn once(&mut self) -> (Result<Rendering, chart::Error>, Asked) {
        let mut session = Session { view: Some(&self.view), draws: &mut self.draws, asked: Asked::default() };
        let Job { chart, values, .. } = self.reader.job;
        (chart.chart.render(&self.release, values, &self.capabilities, &mut session), session.asked)
    }

    /// A render whose draws and lookups are thrown away. None if it fails.
    fn trial(&self, view: Option<&View>, mut draws: Draws, release: &Release) -> Option<Vec<Value>> {
        let (job, mut session) = (self.reader.job, Session { view, draws: &mut draws, asked: Asked::default() });
        let rendering = job.chart.chart.render(release, &job.values, &self.capabilities, &mut session).ok()?;
        let all = rendering.objects.into_iter().chain(rendering.hooks.into_iter().map(|hook| hook.manifest));
        all.map(|mut it| manifest::prepare(&mut it.json, job.release.namespace(), "").ok().map(|()| it.json)).collect()
    }

    async fn read(&mut self, question: &Question, effort: Effort) -> Result<Option<Arc<Object>>, Stop> {
        let is_known = self.view.answers.get(question).is_some_and(|it| !it.objects.is_empty());
        if !is_known && (effort == Effort::Server || !self.view.answers.contains_key(question)) {
            let answer = self.reader.read(question, effort).await?;
            let own = answer.objects.iter().filter(|object| self.reader.job.owns(&question.kind, object));
            self.view.own.extend(own.map(|it| Question { kind: question.kind.clone(), name: it.name.clone() }));
            self.view.answers.insert(question.clone(), answer);
        }
        Ok(self.view.answers.get(question).and_then(|answer| answer.objects.first().cloned()))
    }

    /// Whether there are any.
    async fn load_draws(&mut self, effort: Effort) -> Result<bool, Stop> {
        let job = self.reader.job;
        let Some(member) = &job.chart.draws else { return Ok(false) };
        let question = Question { kind: member.target.kind.clone(), name: job.draws_name() };
        let Some(secret) = self.read(&question, effort).await? else { return Ok(false) };
        let unreadable =
            || job.refuse(format!("the Secret {} has draws that cannot be read; restore or delete it", question.name));
        self.draws = Draws::of(&secret).ok_or_else(unreadable)?;
        for (name, data) in &self.draws.secrets {
            let (namespace, name) = name.split_once('/').unwrap_or_default();
            let metadata = json!({"name": name, "namespace": namespace});
            let copy = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
            self.view.copies.insert(Name::new(namespace, name), copy);
        }
        Ok(true)
    }

    /// Reads what the render asked for and was not told. True if that changes what it would be told.
    async fn answer(&mut self, asked: &Asked) -> Result<bool, Stop> {
        let effort = if self.reader.job.child.adopt { Effort::Server } else { Effort::Watches };
        let mut is_news = false;
        for question in asked.lookups.iter().filter(|(_, told)| told.is_none()).map(|(question, _)| question) {
            let allowed = self.reader.allow(question).await?;
            if let Some(allowed) = &allowed {
                self.read(allowed, effort).await?;
            }
            self.view.allowed.insert(question.clone(), allowed);
            is_news |= self.view.answer(question) != Some(json!({}));
        }
        Ok(is_news)
    }

    /// Without a cluster, output is compared and committed. True if a draw was replaced.
    fn use_stand_ins(&mut self, asked: &Asked) -> bool {
        let is_replaced = self.reader.job.parent.owns_everything && !asked.fresh.is_empty();
        let fresh = self.draws.values.iter_mut().filter(|(key, _)| is_replaced && asked.fresh.contains(key));
        fresh.for_each(|(_, value)| *value = draws::stand_in(value));
        is_replaced
    }

    fn explain(&mut self, error: chart::Error) -> Stop {
        let job = self.reader.job;
        let copied =
            self.draws.secrets.values().flat_map(|data| data.values().filter_map(|it| draws::decode(it.as_str()?)));
        self.draws.values.values().cloned().chain(copied).for_each(|value| self.reader.journal.saw_generated(&value));
        let mut secrets = self.view.answers.iter().filter(|(question, _)| question.kind.is_secret());
        let has_read_others =
            secrets.any(|(it, answer)| answer.objects.iter().any(|object| !job.owns(&it.kind, object)));
        match error.place.as_ref().filter(|_| error.is_inside_tpl && has_read_others) {
            Some(place) => {
                job.refuse(format!("{place}: `tpl` failed; its words are withheld, since the chart has read a Secret"))
            }
            None => job.refuse(error.to_string()),
        }
    }

    /// Names each object, and refuses the whole if one is of a kind or in a place that the rule does not allow.
    async fn place(&mut self, rendering: Rendering) -> Result<Vec<Item>, Stop> {
        let job = self.reader.job;
        let mut events = rendering.hooks.iter().flat_map(|hook| &hook.events);
        if !job.chart.has_delete_hooks && events.any(|event| matches!(event, Event::PreDelete | Event::PostDelete)) {
            return Err(job.refuse(
                "the values add a delete hook, and nothing holds the parent for it; add `finalize: {}` to the rule",
            ));
        }
        let hooks = rendering.hooks.into_iter().map(|hook| (hook.manifest, Some((hook.events, hook.policies))));
        let all = Vec::from_iter(rendering.objects.into_iter().map(|manifest| (manifest, None)).chain(hooks));
        let kinds = all.iter().map(|(manifest, _)| (Kind::of(&manifest.json), &manifest.file));
        if let Some((_, file)) = kinds.clone().find(|(kind, _)| kind.name.is_empty() || kind.api_version.is_empty()) {
            return Err(job.refuse(format!("{file}: an object has no `apiVersion` or no `kind`")));
        }
        let unlisted =
            BTreeSet::from_iter(kinds.filter(|(kind, _)| job.chart.kind(kind).is_none()).map(|(it, _)| it.qualified()));
        if !unlisted.is_empty() {
            let listed = job.chart.kinds.iter().map(|child| child.target.kind.qualified());
            let line = Vec::from_iter(listed.chain(unlisted.iter().cloned())).join(", ");
            let unlisted = Vec::from_iter(unlisted).join(", ");
            return Err(job.refuse(format!(
                "the chart makes {unlisted}, which the rule does not allow; write `kinds: [{line}]`"
            )));
        } else if all.len() > MAX_OBJECTS {
            return Err(job.refuse(format!("the chart is past the limit of {MAX_OBJECTS} objects for one parent")));
        }
        let mut items = Vec::new();
        for (chart::Manifest { file, json: mut manifest }, hook) in all {
            let kind = Kind::of(&manifest);
            let Some(member) = job.chart.kind(&kind) else { continue };
            let refuse = |why: String| job.refuse(format!("{file}: a {}: {why}", kind.name));
            manifest::prepare(&mut manifest, job.release.namespace(), &self.release.revision.to_string())
                .map_err(refuse)?;
            let name = match self.reader.world.resource(&kind).await {
                Ok(resource) => job.template(member, resource).set_name(&mut manifest).map_err(refuse)?,
                // The chart may bring its CRD. It is placed when it is written.
                Err(_) => Name::of(&manifest),
            };
            let namespace = name.namespace();
            if !job.child.cross_namespace && !namespace.is_empty() && namespace != job.release.namespace() {
                return Err(refuse(format!(
                    "it is in the namespace {namespace}, and the rule does not say `crossNamespace: true`"
                )));
            } else if kind.is_secret() && name == job.draws_name() {
                return Err(refuse("it has the name of the Secret that keeps the chart's draws".into()));
            }
            items.push(Item { at: Question { kind, name }, manifest, hook });
        }
        Ok(items)
    }

    /// The live objects that have a field which differs at every render.
    async fn inherited(&mut self) -> Result<BTreeMap<Question, Inherited>, Stop> {
        let (job, mut inherited) = (self.reader.job, BTreeMap::new());
        let blind = |later: Duration| {
            let (name, namespace) = (self.release.name.clone(), self.release.namespace.clone());
            let release = Release { name, namespace, revision: 1, is_install: true, now: self.release.now + later };
            self.trial(None, Draws::default(), &release)
        };
        let Some((first, second)) = blind(Duration::ZERO).zip(blind(Duration::from_secs(40_000_001))) else {
            return Ok(inherited);
        };
        for (one, other) in first.into_iter().zip(second).filter(|(one, other)| one != other) {
            let kind = Kind::of(&one);
            let Some(member) = job.chart.kind(&kind) else { continue };
            let Ok(resource) = self.reader.world.resource(&kind).await else { continue };
            let Ok(name) = job.template(member, resource.clone()).set_name(&mut one.clone()) else { continue };
            let live = fetch(self.reader.world, &resource, &name).await?.filter(|it| job.owns(&kind, &it.object));
            inherited.extend(
                live.map(|it| {
                    (Question { kind, name }, Inherited { live: it.object.to_json(), renders: [one, other] })
                }),
            );
        }
        Ok(inherited)
    }

    /// Gives each key of a Secret that comes from a draw its live value. True if a draw has changed for that.
    async fn hold_values(
        &mut self,
        items: &mut [Item],
        asked: &Asked,
        inherited: &BTreeMap<Question, Inherited>,
    ) -> Result<bool, Stop> {
        let (job, mut changed) = (self.reader.job, Vec::<(usize, Mismatch)>::new());
        for (index, item) in
            items.iter().enumerate().filter(|(_, it)| it.at.kind.is_secret() && !asked.draws.is_empty())
        {
            let live = self.read(&item.at, Effort::Server).await?.filter(|it| job.owns(&item.at.kind, it));
            let known = live.map(|it| it.to_json()).or_else(|| self.view.copies.get(&item.at.name).cloned());
            changed.extend(
                draws::changed_keys(&item.manifest, &known.unwrap_or_default()).into_iter().map(|it| (index, it)),
            );
        }
        let volatile = items.iter().filter_map(|item| Some(inherited.get(&item.at)?.mismatches(&item.manifest)));
        let (volatile, before) = (Vec::from_iter(volatile.flatten()), self.recovered.len());
        let held = |index: usize, it: &Mismatch| {
            Notice::DrawKept(job.step, items[index].at.name.clone(), it.pointer.replace("/data/", ""))
        };
        for (index, mismatch) in
            changed.iter().map(|(index, it)| (Some(*index), it)).chain(volatile.iter().map(|it| (None, it)))
        {
            let open = asked.draws.difference(&self.recovered).cloned().collect();
            let Some(key) = self.draws.recover(&open, mismatch) else { continue };
            let is_certificate = self.draws.values.get(&key).is_some_and(|it| it.starts_with("-----BEGIN CERTIFICATE"));
            if let Some(index) = index.filter(|_| is_certificate && self.asked_anew.contains(&key)) {
                self.reader.journal.warn(&held(index, mismatch));
            }
            self.recovered.insert(key);
        }
        if self.recovered.len() > before {
            return Ok(true);
        }
        changed.retain(|(_, mismatch)| !self.draws.are_in_both(&asked.draws, mismatch));
        if !changed.is_empty() {
            let others =
                self.trial(Some(&self.view), self.draws.disturbed(&asked.draws), &self.release).unwrap_or_default();
            // Where it cannot be told whether a key comes from a draw, it stays.
            changed.retain(|(index, Mismatch { pointer, rendered, .. })| {
                let other = others.iter().find(|it| Kind::of(it).is_secret() && Name::of(it) == items[*index].at.name);
                other.and_then(|it| it.pointer(pointer)).is_none_or(|it| it != rendered)
            });
        }
        let notices = Vec::from_iter(changed.iter().map(|(index, it)| held(*index, it)));
        for ((index, mismatch), notice) in changed.into_iter().zip(notices) {
            let item = &mut items[index];
            item.manifest.pointer_mut(&mismatch.pointer).into_iter().for_each(|it| *it = mismatch.live.clone().into());
            if self.draws.pin(item.key(), mismatch) {
                self.reader.journal.warn(&notice);
            }
        }
        Ok(false)
    }

    /// Lets the chart see these objects. True if it would be told the same as it was.
    fn settle_view(&mut self, items: &[Item], asked: &Asked) -> bool {
        let is_asked = |item: &&Item| asked.lookups.keys().any(|it| it.kind == item.at.kind);
        let is_live = |item: &Item| self.view.answers.get(&item.at).is_some_and(|it| !it.objects.is_empty());
        let applied = items.iter().filter(is_asked).filter(|item| item.hook.is_none() || !is_live(item));
        self.view.overlay = applied.map(|item| (item.at.clone(), item.manifest.clone())).collect();
        // A chart that leaves a Secret out while it exists must be told that it does not.
        self.view.copies.retain(|name, _| items.iter().any(|item| item.at.kind.is_secret() && item.at.name == *name));
        asked
            .lookups
            .iter()
            .all(|(question, told)| self.view.answer(question) == Some(told.clone().unwrap_or(json!({}))))
    }

    /// Whether nothing has been kept yet, and no object depends on what was drawn, as when only a test hook does.
    fn are_draws_idle(&self, asked: &Asked) -> bool {
        let is_read = |(question, answer): (&Question, &Answer)| {
            question.kind.is_secret()
                && (self.view.allowed.values().any(|it| it.as_ref() == Some(question))
                    || (question.name == self.reader.job.draws_name() && !answer.objects.is_empty()))
        };
        let keys = asked.draws.union(&asked.salts).cloned().collect();
        let with = |draws| self.trial(Some(&self.view), draws, &self.release);
        !self.draws.values.is_empty()
            && self.draws.pins.is_empty()
            && !self.view.answers.iter().any(is_read)
            && with(self.draws.clone()).is_some_and(|objects| Some(objects) == with(self.draws.disturbed(&keys)))
    }

    fn finish(
        mut self,
        items: Vec<Item>,
        asked: &Asked,
        inputs: u64,
        crds: Vec<(Kind, String)>,
    ) -> Result<Rendered, Stop> {
        let job = self.reader.job;
        let is_idle = self.are_draws_idle(asked);
        if is_idle {
            self.draws = Draws::default();
        }
        let live_version =
            |at: &Question| self.view.answers.get(at).map(|it| it.objects.first().map_or(0, |it| it.version));
        let (mut objects, mut hooks) = (Vec::new(), Vec::new());
        for Item { at, manifest, hook } in items {
            let based_on = live_version(&at).filter(|_| at.kind.is_secret());
            if based_on.is_some() && job.chart.draws.is_some() && !is_idle {
                self.draws.copy(&at.name, &manifest);
            }
            let object = Placed::new(at.kind, at.name, &manifest, based_on);
            match hook {
                Some((events, policies)) => hooks.push(PlacedHook { object, events, policies }),
                None => objects.push(object),
            }
        }
        let draws = match &job.chart.draws {
            _ if self.draws == Draws::default() => None,
            None => {
                return Err(
                    job.refuse("the values make the chart draw a random value; add Secret to `kinds`, to keep it")
                );
            }
            Some(member) => {
                let at = Question { kind: member.target.kind.clone(), name: job.draws_name() };
                let manifest = self.draws.manifest(&at.name, &asked.draws.union(&asked.salts).cloned().collect());
                let manifest = manifest.ok_or_else(|| job.refuse("the chart's draws are past the limit of 512 KiB"))?;
                Some(Placed::new(at.kind.clone(), at.name.clone(), &manifest, live_version(&at)))
            }
        };
        let reads = self.view.answers.into_iter().map(|(question, answer)| (question, answer.version)).collect();
        Ok(Rendered { id: job.id.into(), release: job.release.clone(), inputs, reads, objects, hooks, draws, crds })
    }
}

impl Inherited {
    fn mismatches(&self, rendered: &Value) -> Vec<Mismatch> {
        draws::volatile_fields(self.renders.each_ref(), rendered, &self.live)
    }
}

fn defined_kind(crd: &Value) -> Option<(Kind, String)> {
    let kind = Kind::any_version(crd["spec"]["group"].as_str()?, crd["spec"]["names"]["kind"].as_str()?);
    Some((kind, crd["metadata"]["name"].as_str()?.into()))
}
