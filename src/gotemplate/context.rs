//! All that the functions of one render share: its budget, its clock, its random values and its cluster.

use std::collections::{BTreeSet, HashMap};

use k8s_openapi::jiff::Timestamp;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

use super::budget::{Budget, Slow};
use super::fault::{Cause, Fault, Result};
use super::format;
use super::json::{self, CONTAINER_BYTES, ENTRY_BYTES};
use super::text::{Str, hex};
use super::time::Time;
use super::value::{ListType, Map, MapType, Value, WeakMap};

const STEPS_TO_LOOK_UP: usize = 2000;
/// Each draw is stored, so this also bounds their number.
const STEPS_TO_DRAW: usize = 2000;
pub(super) const STAND_IN: &str = "stand-in";

/// The world outside a render.
pub(crate) trait Host {
    /// An empty map if nothing is found; a list (`items`) for an empty name. An `Err` ends the render with that message.
    fn lookup(&mut self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Json, String>;

    /// The value that was kept under this key.
    fn recall(&mut self, draw: &Draw) -> Option<String>;

    /// A value that was just made, since `recall` had none.
    fn keep(&mut self, draw: &Draw, value: &str);
}

/// One use of a function that is not deterministic.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Draw {
    /// 16 hex digits, which stay the same while the call, its arguments and the names of its templates do.
    pub key: String,
    /// Whether the value is a salted form of the arguments, and so no secret of its own.
    pub is_salt: bool,
}

/// Where a function that draws is being called.
#[derive(Default)]
pub(super) struct Site {
    pub top_file: Str,
    pub template: Str,
    pub action: Str,
    pub function: &'static str,
}

/// Slow cryptography is first only counted, so that a render that asks for too much fails before any is done.
#[derive(Clone, Copy, PartialEq)]
enum Rehearsal {
    /// Nothing slow has been asked for. If that stays so, this is the real render.
    Unneeded,
    /// A stand-in has been given, so the results are of no use.
    UnderWay,
    Failed,
    Over,
}

pub(crate) struct Context<'c> {
    pub budget: Budget,
    pub(super) site: Site,
    pub(super) api_versions: &'c BTreeSet<String>,
    /// The regular expressions whose compiling this render has paid for.
    pub(super) paid_patterns: BTreeSet<Str>,
    host: &'c mut dyn Host,
    now: Timestamp,
    rehearsal: Rehearsal,
    draws: HashMap<[u8; 32], u32>,
    /// What the host is to keep, once it is sure that the render counts.
    made: Vec<(Draw, String)>,
    /// The maps that were given a list or a map. Every cycle runs through one of them.
    changed: Vec<WeakMap>,
}

impl<'c> Context<'c> {
    /// Runs a render, and runs it again if it needs slow cryptography and stayed within the limit on that.
    pub fn run<T>(
        host: &mut dyn Host,
        now: Timestamp,
        api_versions: &BTreeSet<String>,
        mut render: impl FnMut(&mut Context) -> T,
    ) -> T {
        let mut context = Context::new(host, now, api_versions);
        context.rehearsal = Rehearsal::Unneeded;
        let mut result = render(&mut context);
        if context.rehearsal == Rehearsal::UnderWay {
            drop(context);
            context = Context::new(host, now, api_versions);
            result = render(&mut context);
        }
        if context.rehearsal != Rehearsal::Failed {
            context.made.iter().for_each(|(draw, value)| context.host.keep(draw, value));
        }
        result
    }

    /// A context whose draws are not kept.
    pub fn new(host: &'c mut dyn Host, now: Timestamp, api_versions: &'c BTreeSet<String>) -> Context<'c> {
        Context {
            budget: Budget::default(),
            site: Site::default(),
            api_versions,
            paid_patterns: BTreeSet::new(),
            host,
            now,
            rehearsal: Rehearsal::Over,
            draws: HashMap::new(),
            made: Vec::new(),
            changed: Vec::new(),
        }
    }

    pub(super) fn now(&self) -> Time {
        Time::utc(self.now)
    }

    pub(super) fn text(&mut self, text: impl AsRef<[u8]>) -> Result<Value> {
        self.pay_for_text(text.as_ref().len()).map(|()| Value::text(text))
    }

    pub(super) fn pay_for_text(&mut self, length: usize) -> Result<()> {
        self.budget.allow_text(length)?;
        self.budget.allocate(length)
    }

    pub(super) fn list(&mut self, of: ListType, items: Vec<Value>) -> Result<Value> {
        self.budget.work(items.len() / 4)?;
        self.budget.allocate(CONTAINER_BYTES + items.len() * size_of::<Value>())?;
        Ok(Value::list(of, items))
    }

    /// A `[]string`, which is paid for as it grows.
    pub(super) fn texts(&mut self, texts: impl Iterator<Item = impl AsRef<[u8]>>) -> Result<Vec<Value>> {
        let mut one = |text: &[u8]| {
            self.budget.work(1)?;
            self.budget.allocate(size_of::<Value>())?;
            self.text(text)
        };
        texts.map(|text| one(text.as_ref())).collect()
    }

    pub(super) fn map(&mut self, of: MapType, entries: Vec<(Str, Value)>) -> Result<Value> {
        self.budget.work(entries.iter().map(|(key, _)| 1 + key.len() / 16).sum())?;
        self.budget.allocate(CONTAINER_BYTES + entries.len() * ENTRY_BYTES)?;
        Ok(Value::Map(Map::new(of, entries)))
    }

    /// Sets a key of a map, or removes it.
    pub(super) fn change(&mut self, map: &Map, key: &Str, value: Option<Value>) -> Result<()> {
        if value.as_ref().is_some_and(Value::is_container) {
            self.changed.push(map.downgrade());
        }
        let change = map.change(key, value);
        self.budget.work(1 + key.len() / 16 + change.copied / 2 + change.moved / 32)?;
        self.budget.allocate((1 + change.copied) * ENTRY_BYTES)
    }

    pub(super) fn lookup(&mut self, [api_version, kind, namespace, name]: [&str; 4]) -> Result<Value> {
        self.budget.work(STEPS_TO_LOOK_UP)?;
        let found = self.host.lookup(api_version, kind, namespace, name);
        json::from_json(&found.map_err(|message| Fault::caused(Cause::Refusal, message))?, &mut self.budget)
    }

    /// Pays for slow work, and tells whether to do it. If not, any text will do in place of its result.
    pub(super) fn affords(&mut self, slow: Slow) -> Result<bool> {
        let paid = self.budget.compute(slow);
        if self.rehearsal != Rehearsal::Over {
            self.rehearsal = if paid.is_ok() { Rehearsal::UnderWay } else { Rehearsal::Failed };
        }
        paid.map(|()| self.rehearsal == Rehearsal::Over)
    }

    /// The values that the host kept for this call. If it lacks one, all are made anew and kept.
    pub(super) fn draw<const N: usize>(
        &mut self,
        arguments: &[Value],
        is_salt: bool,
        slow: Option<Slow>,
        make: impl FnOnce() -> Result<[String; N]>,
    ) -> Result<[String; N]> {
        let draws = self.next_draws(arguments, N, is_salt)?;
        let recalled: Vec<_> = draws.iter().map(|draw| self.host.recall(draw)).collect();
        if let Ok(values) = <[String; N]>::try_from(Vec::from_iter(recalled.into_iter().flatten())) {
            return Ok(values);
        }
        if !slow.map_or(Ok(true), |slow| self.affords(slow))? {
            return Ok(std::array::from_fn(|_| STAND_IN.into()));
        }
        let values = make()?;
        self.made.extend(draws.into_iter().zip(values.clone()));
        Ok(values)
    }

    /// Keys are stored in clusters. A change to how they are made would give every release new passwords.
    fn next_draws(&mut self, arguments: &[Value], count: usize, is_salt: bool) -> Result<Vec<Draw>> {
        self.budget.work(STEPS_TO_DRAW)?;
        let Site { top_file, template, action, function } = &self.site;
        let mut parts = vec![top_file.clone(), template.clone(), action.clone(), Str::new(function)];
        for argument in arguments {
            parts.push(format::to_text(argument, &mut self.budget)?);
        }
        let mut hash = Sha256::new();
        for part in parts {
            self.budget.scan(4 * part.len())?;
            hash.update((part.len() as u64).to_be_bytes());
            hash.update(part);
        }
        let call: [u8; 32] = hash.finalize().into();
        let earlier = *self.draws.entry(call).and_modify(|count| *count += 1).or_default();
        let key = |part: usize| hex(&Sha256::digest([&call[..], &earlier.to_be_bytes(), &[part as u8]].concat())[..8]);
        Ok((0..count).map(|part| Draw { key: key(part), is_salt }).collect())
    }
}

impl Drop for Context<'_> {
    fn drop(&mut self) {
        self.changed.iter().for_each(WeakMap::clear);
    }
}
