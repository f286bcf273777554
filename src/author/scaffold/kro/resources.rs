//! A definition's resources as children and lookups, which are left out and held back as kro would.

use std::{mem, slice};

use anyhow::Result;

use super::cel::{Scope, Term, head, unnested};
use super::definition::{Definition, Resource, Role, identity};
use super::neighbours::Neighbours;
use super::strings::Converter;
use super::tree;
use crate::author::scaffold::edit::{self, scalar};
use crate::kinds::{self, Shape};
use crate::yaml::{Content, Node};

/// The lines under `lookups` and `children`, and what else they ask of the rule.
#[derive(Default)]
pub struct Sections {
    pub lookups: String,
    pub children: String,
    /// Whether any resource depends on a child.
    pub has_order: bool,
    /// The ids of what may be outside its parent's namespace.
    pub outside: Vec<String>,
    /// The ids of what is deleted only because the rule says so.
    pub cascading: Vec<String>,
    /// The templates that are known to give the parent's namespace.
    homes: Vec<String>,
}

/// One resource, before it inherits the conditions of those that it reads.
struct Step<'a> {
    resource: &'a Resource<'a>,
    /// The positions of the resources that it reads.
    reads: Vec<usize>,
    conditions: Vec<Term>,
    /// The variable and the list of its `for`.
    each: Option<(String, Term)>,
    ready: Option<Term>,
    object: Node,
}

impl Sections {
    pub fn convert(definition: &Definition, neighbours: &Neighbours, converter: &mut Converter) -> Result<Sections> {
        let all = &definition.resources;
        let kinds = all.iter().map(|it| it.kind.clone());
        converter.cel.names.instances = kinds.filter(|kind| neighbours.is_instance(kind)).collect();
        for resource in all {
            let group = if resource.role == Role::Child { "children" } else { "lookups" };
            converter.cel.names.add_resource(resource.id, group, &resource.kind, resource.is_list());
        }
        let steps = Vec::from_iter(all.iter().map(|resource| Step::convert(resource, all, converter)));
        let mut sections = Sections { homes: vec!["{{ metadata.namespace }}".into()], ..Sections::default() };
        for (index, step) in steps.iter().enumerate() {
            let Resource { id, role, unknown, .. } = step.resource;
            let mut text = format!("  {}:\n", scalar(id));
            for entry in unknown {
                text += &format!("    {}", converter.comment(&entry.place, &entry.key, "bylaw does not know this key"));
            }
            let mut conditions = Vec::new();
            inherit(index, &steps, &mut Vec::new(), &mut conditions);
            for (key, value) in sections.entries(step, conjunction(conditions), definition, neighbours) {
                text += &tree::lines(key, value, 4)?;
            }
            let section = if *role == Role::Child { &mut sections.children } else { &mut sections.lookups };
            *section += &if section.is_empty() { text } else { format!("\n{text}") };
        }
        Ok(sections)
    }

    fn entries(
        &mut self,
        step: &Step,
        when: Option<Term>,
        definition: &Definition,
        neighbours: &Neighbours,
    ) -> Vec<(&'static str, Node)> {
        let Step { resource, object, .. } = step;
        let mut entries = Vec::new();
        match (&step.each, when) {
            // An `if` would be asked for each item, after the list was read.
            (Some((name, list)), when) => {
                let list = when.map_or_else(|| list.clone(), |when| when.choose(list, &Term::list(&[])));
                entries.push(("for", tree::scalar(head(slice::from_ref(name), &list))));
            }
            (None, when) => entries.extend(when.map(|when| ("if", tree::scalar(when.code)))),
        }
        let children = step.reads.iter().map(|&it| &definition.resources[it]).filter(|it| it.role == Role::Child);
        self.has_order |= children.clone().next().is_some();
        // Without `readyWhen`, kro asks only that an object exists, and reading it waits for that.
        let after = Vec::from_iter(children.filter(|it| !it.ready_when.is_empty()).map(|it| tree::scalar(it.id)));
        if resource.role == Role::Child && !after.is_empty() {
            entries.push(("after", tree::list(after)));
        }
        entries.extend(step.ready.as_ref().map(|ready| ("ready", tree::scalar(&*ready.code))));

        let (builtin, neighbour) = (kinds::builtin(&resource.kind), neighbours.find(&resource.kind));
        let namespace = identity(object, "namespace").and_then(Node::as_str).unwrap_or_default();
        let is_cluster_scoped = match builtin.map(|it| it.namespaced).or(neighbour.map(|it| it.is_namespaced)) {
            Some(is_namespaced) => !is_namespaced,
            // Under a parent with no namespace, kro wants one on all that can have it.
            None => !definition.is_namespaced() && namespace.is_empty() && resource.selector().is_none(),
        };
        if builtin.is_none() {
            let plural = neighbour.map(|it| &*it.plural).filter(|it| *it != resource.kind.guess_plural());
            entries.extend(plural.map(|it| ("plural", tree::scalar(it))));
            entries.extend(is_cluster_scoped.then(|| ("scope", tree::scalar("Cluster"))));
        }
        let is_everywhere = resource.selector().is_some() && namespace.is_empty() && !is_cluster_scoped;
        let is_elsewhere = !namespace.is_empty() && !self.homes.iter().any(|it| it == namespace);
        if is_everywhere || (definition.is_namespaced() && (is_cluster_scoped || is_elsewhere)) {
            entries.push(("crossNamespace", tree::scalar(true)));
            self.outside.extend(definition.is_namespaced().then(|| resource.id.into()));
        } else {
            let group = if resource.role == Role::Child { "children" } else { "lookups" };
            self.homes.push(format!("{{{{ {group}.{}.metadata.namespace }}}}", resource.id));
        }
        let has_namespace = !is_cluster_scoped && !namespace.is_empty();
        if resource.role == Role::Lookup {
            entries.extend(["apiVersion", "kind"].into_iter().filter_map(|key| Some((key, object.get(key)?.clone()))));
            let keys = ["namespace", "name", "selector"].into_iter().filter(|key| *key != "namespace" || has_namespace);
            entries.extend(keys.filter_map(|key| Some((key, identity(object, key)?.clone()))));
            entries.extend(is_everywhere.then(|| ("namespace", tree::scalar("*"))));
            return entries;
        }
        // Kubernetes has made this one already, and kro writes over it.
        if resource.kind.is("", "ServiceAccount") && edit::text(object, &["metadata", "name"]) == "default" {
            entries.push(("adopt", tree::scalar(true)));
        }
        if resource.kind.holds_data() {
            entries.push(("delete", tree::scalar("cascade")));
            self.cascading.push(resource.id.into());
        }
        let mut object = object.clone();
        edit::remove(&mut object, &["metadata"], |it| it.key == "namespace" && !has_namespace);
        disown(&mut object);
        entries.push(("template", object));
        entries
    }
}

impl<'a> Step<'a> {
    fn convert(resource: &'a Resource<'a>, all: &[Resource], converter: &mut Converter) -> Step<'a> {
        converter.cel.reads.clear();
        let own = Vec::from_iter(resource.include_when.iter().map(|it| converter.value(it.place, it.source)));
        let deciding = converter.cel.reads.clone();
        let each = repetition(resource, converter);
        let object = converter.tree(resource.object);
        converter.cel.scope = Scope::default();
        let ids = mem::take(&mut converter.cel.reads);
        let reads = Vec::from_iter((0..all.len()).filter(|&it| ids.iter().any(|id| id == all[it].id)));

        // `after` cannot name a lookup, stand on one, or put off an `if`.
        let needs_gate = |other: &&Resource| {
            [resource.role, other.role].contains(&Role::Lookup) || deciding.iter().any(|id| id == other.id)
        };
        let gated = reads.iter().map(|&it| &all[it]).filter(needs_gate);
        let conditions = gated.filter_map(|other| gate(other, converter)).chain(own).collect();

        let name = if resource.is_list() { "each" } else { resource.id };
        let own = converter.cel.names.object("self", &resource.kind);
        converter.cel.scope.bind(name, own);
        converter.cel.scope.is_in_ready = true;
        let tests = resource.ready_when.iter().filter(|_| resource.role == Role::Child);
        let ready = conjunction(tests.map(|it| converter.holds(it.place, it.source)).collect());
        converter.cel.scope = Scope::default();
        Step { resource, reads, conditions, each, ready, object }
    }
}

/// Takes out an owner reference to the instance. The engine adds its own, and the server would refuse the two.
fn disown(object: &mut Node) {
    const OWNERS: [&str; 2] = ["metadata", "ownerReferences"];
    let Some(Content::List(owners)) = edit::at_mut(object, &OWNERS).map(|it| &mut it.content) else { return };
    owners.retain(|owner| edit::text(owner, &["uid"]) != "{{ metadata.uid | wait }}");
    let is_empty = owners.is_empty();
    edit::remove(object, &OWNERS[..1], |it| is_empty && it.key == OWNERS[1]);
}

/// A condition that waits until the resource's `readyWhen` holds.
fn gate(resource: &Resource, converter: &mut Converter) -> Option<Term> {
    let tests = resource.ready_when.iter().map(|it| match resource.is_list() {
        true => converter.holds(it.place, &format!("{}.all(each, {})", resource.id, it.source)),
        false => converter.holds(it.place, it.source),
    });
    Some(conjunction(tests.collect())?.or(&Term::none()).filter("wait", &[], Shape::Boolean))
}

/// The variable and the list of a `for`. The definition's variables are in scope afterwards.
fn repetition(resource: &Resource, converter: &mut Converter) -> Option<(String, Term)> {
    let lists = resource
        .for_each
        .iter()
        .map(|(name, it)| (*name, converter.cel.scope.variable(name), converter.value(it.place, it.source)));
    let lists = Vec::from_iter(lists);
    let ((name, last, innermost), outer) = lists.split_last()?;
    if outer.is_empty() {
        converter.cel.scope.enter_loop(slice::from_ref(last), innermost);
        converter.cel.scope.bind(name, innermost.item(last));
        return Some((last.clone(), innermost.clone()));
    }
    // A child has one `for`, so a var holds every combination.
    let each = |variable: &String, list: &Term| ("$for", tree::scalar(head(slice::from_ref(variable), list)));
    let fields =
        lists.iter().map(|(_, variable, list)| (variable.as_str(), tree::scalar(list.item(variable).template())));
    let mut nested = tree::list([tree::map([each(last, innermost)].into_iter().chain(fields))]);
    for (_, variable, list) in outer.iter().rev() {
        nested = tree::list([tree::map([each(variable, list), ("each", nested)])]);
    }
    let combinations = unnested(converter.cel.add_var("combinations", nested), outer.len());
    converter.cel.scope.enter_loop(&["each".into()], &combinations);
    for (name, variable, list) in &lists {
        converter.cel.scope.bind(name, list.item(&format!("each.{variable}")));
    }
    Some(("each".into(), combinations))
}

/// kro leaves out whatever reads something that is left out.
fn inherit(index: usize, steps: &[Step], seen: &mut Vec<usize>, conditions: &mut Vec<Term>) {
    if seen.contains(&index) {
        return;
    }
    seen.push(index);
    steps[index].reads.iter().for_each(|&other| inherit(other, steps, seen, conditions));
    for condition in &steps[index].conditions {
        if conditions.iter().all(|known| known.code != condition.code) {
            conditions.push(condition.clone());
        }
    }
}

fn conjunction(terms: Vec<Term>) -> Option<Term> {
    terms.into_iter().reduce(|all, next| all.and(&next))
}
