//! What a chart is told while it renders. Rendering cannot wait, so a lookup that has no answer yet is only noted.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::draws::Draws;
use super::reader::Answer;
use crate::chart::{Draw, Host};
use crate::kinds::Kind;
use crate::object::{Name, json};
use crate::plan::rendered::Question;

const MAX_LOOKUPS: usize = 200;

/// The cluster as a chart sees it.
#[derive(Default)]
pub(super) struct View {
    /// What each question that was asked comes to. None if it can find nothing.
    pub allowed: BTreeMap<Question, Option<Question>>,
    pub answers: BTreeMap<Question, Answer>,
    /// Secrets that are gone, from their copies.
    pub copies: BTreeMap<Name, Value>,
    /// What the last render gave, as if it were applied.
    pub overlay: BTreeMap<Question, Value>,
    /// The live objects that are the release's.
    pub own: BTreeSet<Question>,
    /// What Helm would have put on those, and on the overlay. Charts tell their own objects by it.
    pub helms_marks: Value,
}

impl View {
    /// None if it has yet to be read.
    pub fn answer(&self, asked: &Question) -> Option<Value> {
        let Some(question) = self.allowed.get(asked)? else { return Some(json!({})) };
        let (Question { kind, name }, objects) = (question, &self.answers.get(question)?.objects);
        let mut found: BTreeMap<_, _> = objects.iter().map(|it| (&it.name, it.to_json())).collect();
        if let Some(copy) = self.copies.get(name).filter(|_| kind.is_secret()) {
            found.entry(name).or_insert_with(|| copy.clone());
        }
        let is_asked = |other: &Question| {
            other.kind == *kind
                && (other.name == *name || (name.name().is_empty() && other.name.namespace() == name.namespace()))
        };
        for (other, manifest) in self.overlay.iter().filter(|(other, _)| is_asked(other)) {
            json::merge(found.entry(&other.name).or_default(), manifest.clone());
        }
        for (name, object) in &mut found {
            let at = Question { kind: kind.clone(), name: (*name).clone() };
            if self.own.contains(&at) || self.overlay.contains_key(&at) {
                json::merge(object, self.helms_marks.clone());
            }
        }
        Some(match name.name() {
            "" => {
                json!({"apiVersion": kind.api_version, "kind": format!("{}List", kind.name), "items": Vec::from_iter(found.into_values())})
            }
            _ => found.into_values().next().unwrap_or_else(|| json!({})),
        })
    }
}

/// What one render asked for.
#[derive(Default)]
pub(super) struct Asked {
    /// Each question with what it was told; none if it has yet to be read.
    pub lookups: BTreeMap<Question, Option<Value>>,
    /// The keys of its draws, but for the salts.
    pub draws: BTreeSet<String>,
    pub salts: BTreeSet<String>,
    /// The keys that were drawn just now.
    pub fresh: Vec<String>,
}

pub(super) struct Session<'a> {
    /// None if every lookup finds nothing.
    pub view: Option<&'a View>,
    pub draws: &'a mut Draws,
    pub asked: Asked,
}

impl Host for Session<'_> {
    fn lookup(&mut self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Result<Value, String> {
        let Some(view) = self.view else { return Ok(json!({})) };
        let question = Question { kind: Kind::new(api_version, kind), name: Name::new(namespace, name) };
        if self.asked.lookups.len() == MAX_LOOKUPS && !self.asked.lookups.contains_key(&question) {
            return Err(format!("the chart is past the limit of {MAX_LOOKUPS} lookups"));
        }
        let told = self.asked.lookups.entry(question).or_insert_with_key(|question| view.answer(question));
        Ok(told.clone().unwrap_or_else(|| json!({})))
    }

    fn recall(&mut self, draw: &Draw) -> Option<String> {
        if draw.is_salt { &mut self.asked.salts } else { &mut self.asked.draws }.insert(draw.key.clone());
        self.draws.values.get(&draw.key).cloned()
    }

    fn keep(&mut self, draw: &Draw, value: &str) {
        self.asked.fresh.push(draw.key.clone());
        self.draws.values.insert(draw.key.clone(), value.into());
    }
}
