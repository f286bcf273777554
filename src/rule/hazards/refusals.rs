//! Warnings about what a template is sure to write, and the API server to refuse.
//!
//! They are no errors, since a webhook may mend an object, and a newer server may take more.

use std::collections::HashSet;

use super::demands::{DEMANDS, Demand, Form, TYPES};
use super::relations;
use crate::kinds::{self, Kind, Shape};
use crate::object::check_object_name;
use crate::rule::Rule;
use crate::rule::sketch::Sketch;
use crate::template::Tree;
use crate::yaml::{Diagnostic, Diagnostics, pasted_marks, suggest};

pub(super) fn check(rule: &Rule, found: &mut Diagnostics) {
    for step in &rule.steps {
        let Some((object, target)) = Sketch::of(rule, step).zip(step.target()) else { continue };
        let mut walk = Walk { kind: &target.kind, seen: HashSet::new(), found };
        walk.name(object);
        match (kinds::builtin(&target.kind), object.get("metadata")) {
            (Some(known), _) => walk.visit(object, &known.shape(), known.kind, ""),
            (_, Some(metadata)) => walk.visit(metadata, &kinds::metadata_shape(), "Metadata", "metadata"),
            _ => {}
        }
    }
}

struct Walk<'a> {
    kind: &'a Kind,
    /// A var can stand in many places.
    seen: HashSet<(*const Tree, String)>,
    found: &'a mut Diagnostics,
}

impl Walk<'_> {
    fn name(&mut self, object: Sketch) {
        let Some(name) = object.at("metadata.name") else { return };
        if name.sample("a").is_some_and(|sample| check_object_name(self.kind, &sample).is_err()) {
            let message = format!("{} cannot be the name of a {}", name.place().text(), self.kind.name);
            let help = "shorten it, and use lower-case letters, digits and `-`; `| dns_name` makes such a name";
            self.found.push(Diagnostic::warning(name.place(), message).help(help));
        }
    }

    /// `position` is the path as [`DEMANDS`] has it, and `path` as the template has it.
    fn visit(&mut self, part: Sketch, shape: &Shape, position: &str, path: &str) {
        if !self.seen.insert((part.tree, position.into())) {
            return;
        }
        let shared = TYPES.iter().find(|(end, _)| position.ends_with(end)).map(|(_, name)| *name);
        let subject = match path {
            "" => format!("a {}", self.kind.name),
            _ => format!("`{path}` of a {}", self.kind.name),
        };
        for (_, demand) in DEMANDS.iter().filter(|(at, _)| *at == position || Some(*at) == shared) {
            judge(part, demand, &subject).into_iter().for_each(|warning| self.found.push(warning));
        }
        let position = shared.unwrap_or(position);
        relations::check(part, position).into_iter().for_each(|warning| self.found.push(warning));
        match shape {
            Shape::Object(fields) => {
                let known =
                    part.entries().filter_map(|(key, value)| Some((fields.get_key_value(key.as_str()?)?, value)));
                for ((key, shape), value) in known {
                    self.visit(
                        value,
                        shape,
                        &format!("{position}.{key}"),
                        format!("{path}.{key}").trim_start_matches('.'),
                    );
                }
            }
            Shape::List(shape) => {
                part.items().for_each(|item| self.visit(item, shape, &format!("{position}[]"), &format!("{path}[]")));
            }
            _ => {}
        }
    }
}

fn judge(part: Sketch, demand: &Demand, subject: &str) -> Vec<Diagnostic> {
    let warn =
        |fault: String, help: String| vec![Diagnostic::warning(part.place(), format!("{subject} {fault}")).help(help)];
    let refused = |cure: &str| format!("the API server refuses that; {cure}");
    match demand {
        Demand::Each(keys) => match Vec::from_iter(keys.iter().copied().filter(|key| part.lacks(key))) {
            missing if missing.is_empty() => Vec::new(),
            missing => warn(format!("lacks `{}`", missing.join("` and `")), refused("add what is missing")),
        },
        Demand::AtLeastOne(keys) if keys.iter().all(|key| part.lacks(key)) => {
            warn(format!("has none of `{}`", keys.join("`, `")), refused("add one"))
        }
        Demand::AtMostOne(keys) => {
            // To the server, empty text is no value, and nor is 0 for a port.
            let is_zero =
                |key: &str| key == "number" && part.get(key).and_then(Sketch::literal).is_some_and(|it| *it == 0);
            let is_set = |key: &&str| part.has(key) && part.text_at(key) != Some("") && !is_zero(key);
            match Vec::from_iter(keys.iter().copied().filter(is_set))[..] {
                [one, other, ..] => warn(format!("has both `{one}` and `{other}`"), refused("keep one")),
                _ => Vec::new(),
            }
        }
        Demand::Word(words) => match part.tree.as_str().filter(|word| !word.is_empty() && !words.contains(word)) {
            Some(word) => warn(format!("cannot be `{word}`"), suggest(word, words.iter().copied())),
            None => Vec::new(),
        },
        Demand::Between(least, most) => match part.literal().and_then(|it| it.as_i64()) {
            Some(number) if !(*least..=*most).contains(&number) => {
                warn(format!("cannot be {number}"), format!("write a number from {least} to {most}"))
            }
            _ => Vec::new(),
        },
        Demand::Text(form) => Vec::from_iter(malformed(part, *form, subject)),
        Demand::Values(form) => part.entries().filter_map(|(_, value)| malformed(value, *form, subject)).collect(),
        Demand::Keys(form) => {
            let wrong = part.entries().filter(|(key, _)| key.as_str().is_some_and(|key| !form.admits(key)));
            wrong.map(|(key, _)| not_of_form(key, *form, subject)).collect()
        }
        Demand::AtLeastOne(_) => Vec::new(),
    }
}

fn malformed(value: Sketch, form: Form, subject: &str) -> Option<Diagnostic> {
    let is_wrong = |filler| value.sample(filler).is_some_and(|sample| !sample.is_empty() && !form.admits(&sample));
    // How long an expression's text is decides whether the whole is base64.
    let can_tell = form != Form::Base64 || value.literal().is_some();
    // A pasted mark has a better warning of its own.
    (can_tell && pasted_marks(value.place()).is_none() && is_wrong("a") && is_wrong("1"))
        .then(|| not_of_form(value.tree, form, subject))
}

/// The text is not repeated: it may be a Secret's.
fn not_of_form(text: &Tree, form: Form, subject: &str) -> Diagnostic {
    let (what, help) = form.describe();
    Diagnostic::warning(text.place(), format!("in {subject}, this must be {what}")).help(help)
}
