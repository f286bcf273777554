//! The rule for one definition, with its sample parent and its test.

use anyhow::Result;
use serde_json::Value;

use super::api;
use super::cel::{Names, Translator};
use super::definition::{Definition, Role, entries, given};
use super::neighbours::Neighbours;
use super::report::Report;
use super::resources::Sections;
use super::sample::Sample;
use super::schema::Schema;
use super::strings::Converter;
use super::tree;
use crate::author::scaffold::Draft;
use crate::author::scaffold::edit::scalar;
use crate::kinds::Shape;
use crate::rule::RuleSet;
use crate::yaml::Node;

/// The conditions that kro gives every instance, and a rule does not.
const KROS_OWN: [&str; 4] = ["InstanceSynced", "InstanceManaged", "GraphResolved", "ResourcesReady"];

/// `instances` are those of any kind that were given with the definition.
pub fn draft(definition: &Definition, instances: &[Node], neighbours: &Neighbours) -> Result<Draft> {
    let Definition { kind, schema, .. } = definition;
    let Schema { spec, types, mut notes } = Schema::convert(entries(schema, "spec")?, entries(schema, "types")?);
    let mut rule = format!("# {}: made from a ResourceGraphDefinition of kro.\n", kind.name);
    rule += &format!("watch:\n  apiVersion: {}\n  kind: {}\n", kind.api_version, scalar(&kind.name));
    rule += "  removeFinalizers: [kro.run/finalizer]\n\ncrd:\n";
    for (key, value) in api::entries(definition, types, spec)? {
        rule += &tree::lines(key, value, 2)?;
    }
    // The loader says what the fields' types and defaults are, and so which may be absent.
    let head = RuleSet::from_text("rule.yaml", &rule);
    let crd = head.rules.first().and_then(|rule| rule.crd.as_ref());
    let spec_schema = crd.map_or(&Value::Null, |crd| &crd.schema()["properties"]["spec"]);
    let mut converter = Converter { cel: Translator::new(Names::new(spec_schema)), left: Vec::new() };

    rule += &api::columns(schema, &Shape::of(spec_schema), &mut notes)?;
    for entry in &definition.unknown {
        rule += &converter.comment(&entry.place, &entry.key, "bylaw does not know this key");
    }
    let sections = Sections::convert(definition, neighbours, &mut converter)?;
    let mut report = Report::convert(entries(schema, "status")?, &mut converter)?;
    if !converter.cel.vars.is_empty() {
        rule += &format!("\n{}", tree::lines("vars", tree::map(converter.cel.vars.clone()), 0)?);
    }
    for (key, lines) in [("lookups", &sections.lookups), ("children", &sections.children)] {
        rule.extend((!lines.is_empty()).then(|| format!("\n{key}:\n{lines}")));
    }
    report.leave_refused(&rule, &mut converter);
    rule += &report.lines();
    if sections.has_order {
        rule += "\nfinalize: {ordered: true} # as kro does, delete a child before those that it reads\n";
    }

    notes.extend(differences(definition, neighbours, &sections));
    notes.extend(converter.cel.remarks.iter().map(|it| it.to_string()));
    let sample = Sample::choose(definition, &rule, instances, spec_schema, &converter.cel.awaited);
    notes.extend(sample.fault().filter(|_| converter.left.is_empty()));
    for left in &converter.left {
        let note = format!("to do by hand: {left}");
        notes.extend((!notes.contains(&note)).then_some(note));
    }
    Ok(Draft { test: sample.test()?, example: sample.example()?, rule, notes })
}

/// What the rule's author should know, though nothing is left to do.
fn differences(definition: &Definition, neighbours: &Neighbours, sections: &Sections) -> Vec<String> {
    let unjudged = definition.resources.iter().filter(|it| it.role == Role::Child && it.ready_when.is_empty());
    let judged_by_kro = definition.resources.iter().filter(|it| {
        let tests = String::from_iter(it.ready_when.iter().map(|test| test.source));
        neighbours.is_instance(&it.kind) && KROS_OWN.iter().any(|word| tests.contains(word))
    });
    let lookups = definition.resources.iter().filter(|it| it.role == Role::Lookup && !it.is_list());
    let lists = [
        (
            &judged_by_kro.map(|it| it.id.into()).collect(),
            "once their kind is a rule too, these lack kro's own conditions; test `condition('Ready')` instead",
        ),
        (&lookups.map(|it| it.id.into()).collect(), "what reads these lookups waits until you create their objects"),
        (&sections.outside, "`crossNamespace` lets a parent reach outside its namespace, as kro does, with"),
        (&sections.cascading, "`delete: cascade` deletes these with their parent and with what they hold, as kro does"),
        (
            &unjudged.map(|it| it.id.into()).collect(),
            "kro takes these for ready once they exist; here a parent is Ready when they are healthy",
        ),
    ];
    let lists = lists.into_iter().filter(|(ids, _)| !ids.is_empty());
    let labels = given(definition.schema, "metadata").map(|_| "the CRD's labels and annotations are not copied".into());
    lists.map(|(ids, words)| format!("{words}: {}", ids.join(", "))).chain(labels).collect()
}
