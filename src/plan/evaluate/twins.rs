//! A parent's steps again, once for each stand-in for Secrets' values.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::concealer::{Concealer, is_mark, patches_with_secret, scalars};
use super::veil::{self, STAND_INS};
use crate::kinds::Kind;
use crate::object::{Name, json};
use crate::plan::expand::{Evaluated, Values};
use crate::plan::{HIDDEN, Input, Rendered};
use crate::rule::{Action, Step};
use crate::template::{Context, Data, Loop};

pub(super) struct Twins<'a>([Values<'a>; 2]);

impl<'a> Twins<'a> {
    /// Follows the steps that gave `real` and `rendered`, and gives those manifests as they may be shown.
    pub fn follow(
        input: &Input<'a>,
        parent: &Value,
        real: &Values,
        rendered: &[Rendered],
        concealer: &mut Concealer,
    ) -> (Twins<'a>, Vec<Rendered>) {
        let (rule, mut parent, mut all) = (&input.operator.rule, parent.clone(), Vec::new());
        if rule.watch.kind.is_secret() || patches_with_secret(rule) {
            concealer.hide_known(&mut parent);
        }
        let mut twins = STAND_INS.map(|stand_in| {
            let mut parent = parent.clone();
            put_stand_in(&mut parent, stand_in);
            Values::new(input.operator, parent, input.now)
        });
        for (index, step) in rule.steps.iter().enumerate().take(real.progress()) {
            let id = step.record_id();
            let manifests = Vec::from_iter(rendered.iter().filter(|it| it.id == id).map(|it| &it.manifest));
            let blind = [0, 1].map(|at| render(step, &mut twins[at], STAND_INS[at]));
            let home = input.parent.name.name();
            let shown = Vec::from_iter(manifests.iter().map(|it| (*it, show(step, it, &blind, home, concealer))));
            for (twin, stand_in) in twins.iter_mut().zip(STAND_INS) {
                let Evaluated { data, presence, is_unready } = real.evaluated(index);
                let data = match &step.action {
                    Action::Var(tree) => twin.var(index, tree).map(|it| it.data).unwrap_or_default(),
                    _ => data.edit_live(&|object: &mut Value| {
                        conceal(step, object, &shown, concealer);
                        put_stand_in(object, stand_in);
                    }),
                };
                twin.push(Evaluated { data, presence: presence.clone(), is_unready: *is_unready });
            }
            for (real, manifest) in shown {
                // Where there was no rendering to compare with, more is hidden than is secret.
                if blind.iter().all(|it| !it.is_empty()) && !Kind::of(real).is_secret() {
                    veil::hidden_texts(real, &manifest).into_iter().for_each(|text| concealer.learn(text));
                }
                all.push(Rendered { id: id.clone(), manifest });
            }
        }
        (Twins(twins), all)
    }

    pub fn contexts(&self) -> [&Context; 2] {
        self.0.each_ref().map(Values::context)
    }
}

/// What the template of a step gives with a stand-in, if a Secret's value may reach it.
fn render(step: &Step, twin: &mut Values, stand_in: &str) -> Vec<Value> {
    let (template, shape, when, generated) = match &step.action {
        _ if !step.inputs.secret || step.chart().is_some() => return Vec::new(),
        Action::Child(child) => (&child.template, &child.shape, &child.when, &child.generate[..]),
        Action::Patch(patch) => (&patch.template, &patch.shape, &patch.lookup.when, &[][..]),
        Action::Var(_) | Action::Lookup(_) => return Vec::new(),
    };
    let generated = generated.iter().map(|(key, _)| (key.as_str(), Data::json(&stand_in.into())));
    let (context, budget) = (twin.context().with("generated", Data::map(generated)), twin.budget());
    let mut manifests = Vec::new();
    for context in Loop::contexts(step.each(), &context, budget).unwrap_or_default() {
        // Only among items can one that is not wanted be taken for one that is.
        let when = when.as_ref().filter(|_| step.each().is_some());
        if when.is_none_or(|when| when.holds(&context, budget).unwrap_or(true)) {
            manifests.extend(template.render(&context, budget).ok().flatten());
        }
    }
    manifests.iter_mut().for_each(|manifest| shape.coerce(manifest));
    manifests
}

/// `home` is the parent's name.
fn show(step: &Step, real: &Value, blind: &[Vec<Value>; 2], home: &str, concealer: &Concealer) -> Value {
    let mut shown = real.clone();
    match blind.each_ref().map(|manifests| counterpart(real, manifests, home)) {
        [Some(one), Some(other)] => shown = veil::veil(real, [Some(&one), Some(&other)]),
        _ if step.inputs.secret => {
            concealer.hide_unknown(&mut shown);
            // A child whose name would show a Secret's value is refused, but a patch is not.
            if matches!(step.action, Action::Patch(_)) && real["metadata"]["name"] != home {
                shown["metadata"]["name"] = HIDDEN.into();
            }
        }
        _ if step.gives_secrets() => scalars(&mut shown, &mut |value| {
            // Charts restart pods by a checksum of their Secrets' templates.
            if value.as_str().is_some_and(|it| it.len() == 64 && it.bytes().all(|it| it.is_ascii_hexdigit())) {
                *value = HIDDEN.into();
            }
        }),
        _ => {}
    }
    concealer.hide_known(&mut shown);
    shown
}

/// The rendering that has the name of `real`, with what the engine adds to a manifest.
fn counterpart(real: &Value, manifests: &[Value], home: &str) -> Option<Value> {
    let name = Name::of(real);
    let is_named = |it: &&Value| {
        let [written, namespace] = ["name", "namespace"].map(|key| it["metadata"][key].as_str());
        written.unwrap_or(home) == name.name() && namespace.is_none_or(|it| it.is_empty() || it == name.namespace())
    };
    let mut manifest = manifests.iter().filter(is_named).cloned().reduce(|mut all, next| {
        json::merge(&mut all, next);
        all
    })?;
    let mut added = real["metadata"].as_object()?.clone();
    added.retain(|key, part| match (key.as_str(), part) {
        ("labels" | "annotations", Value::Object(entries)) => {
            entries.retain(|key, _| is_mark(key));
            true
        }
        ("ownerReferences", _) => manifest["metadata"][key].is_null(),
        (key, _) => key == "name" || key == "namespace",
    });
    let mut added = serde_json::json!({"metadata": added});
    if Kind::of(real).is_secret() && real["data"].is_object() {
        // All of it is hidden afterwards, and its keys are no secret.
        added["data"] = real["data"].clone();
    }
    json::merge(&mut manifest, added);
    Some(manifest)
}

/// Hides what may be secret in a live object that a step gave. `shown` has the step's manifests, real and as shown.
fn conceal(step: &Step, object: &mut Value, shown: &[(&Value, Value)], concealer: &Concealer) {
    let (kind, name) = (Kind::of(object), Name::of(object));
    match shown.iter().find(|(real, _)| Name::of(real) == name && Kind::of(real).same_as(&kind)) {
        Some((real, shown)) => veil::carry_over(object, real, shown),
        None if !step.inputs.secret => {}
        None if step.writes() => concealer.hide_unknown(object),
        None => concealer.hide_address(object),
    }
    concealer.hide_known(object);
}

/// Puts a stand-in where something is hidden.
fn put_stand_in(object: &mut Value, stand_in: &str) {
    let is_secret = Kind::of(object).is_secret();
    for (key, part) in object.as_object_mut().into_iter().flatten() {
        scalars(part, &mut |value| {
            if let Some(text) = value.as_str().filter(|text| text.contains(HIDDEN)) {
                let text = text.replace(HIDDEN, stand_in);
                *value = if is_secret && key == "data" { BASE64_STANDARD.encode(text) } else { text }.into();
            }
        });
    }
}
