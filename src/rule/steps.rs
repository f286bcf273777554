//! Parsing vars, lookups, children and patches.

use std::sync::Arc;

use serde_json::Value;

use super::charts::Loader;
use super::generate::{self, Generate};
use super::keys;
use super::section::{Section, not_one_of};
use super::{
    Action, Child, DeclaredScope, Find, Inputs, Lookup, Origin, Patch, Reach, Rule, Step, Target, Update, chart,
    fields, kind,
};
use crate::kinds::{self, Kind, Shape};
use crate::object::{FieldPath, Selector, is_label_value};
use crate::template::{Compiler, Loop, Program, Tree};
use crate::yaml::{Diagnostic, Diagnostics, Entry, Place};

pub(super) const SELECTOR_HELP: &str = "write a map such as `{app: web}`, or a string such as `app=web,tier!=db`";

impl Step {
    pub(super) fn new(entry: &Entry, action: Action) -> Step {
        Step { id: entry.key.clone(), place: entry.place.clone(), action, inputs: Inputs::default() }
    }
}

/// The steps in written order.
pub(super) fn parse(
    top: &Section,
    finalize: Option<&Section>,
    parent: &Kind,
    (charts, scopes): (&mut Loader, &mut Vec<DeclaredScope>),
    found: &mut Diagnostics,
) -> Vec<Step> {
    let mut steps = Vec::new();
    for entry in top.entries("vars", found) {
        steps.push(Step::new(entry, Action::Var(Compiler::new(found).tree(&entry.value))));
    }
    for entry in top.entries("lookups", found) {
        steps.push(Step::new(entry, Action::Lookup(Box::new(lookup(entry, scopes, found)))));
    }
    for (section, finalizing) in [(Some(top), false), (finalize, true)] {
        for entry in section.map(|section| section.entries("children", found)).unwrap_or_default() {
            let action = match entry.value.entry("chart") {
                None => Action::Child(Box::new(child(entry, finalizing, scopes, found))),
                Some(chart) => chart_child(entry, finalizing.then_some(&chart.place), charts, scopes, found),
            };
            steps.push(Step::new(entry, action));
        }
    }
    for entry in top.entries("patches", found) {
        steps.push(Step::new(entry, Action::Patch(Box::new(patch(entry, parent, scopes, found)))));
    }
    for (index, step) in steps.iter().enumerate() {
        if step.id.is_empty() || !is_label_value(&step.id) {
            let help = "use at most 63 letters, digits, `_` and `-`; directives go inside a value, not beside ids";
            found.push(Diagnostic::error(&step.place, format!("`{}` cannot be an id", step.id)).help(help));
        } else if step.group() == "children" && steps[..index].iter().any(|other| other.label() == step.label()) {
            let error = Diagnostic::error(&step.place, format!("`{}` is the id of an ordinary child too", step.id));
            found.push(error.help("give it another id"));
        }
    }
    steps
}

/// `for` comes first, so that `if` and all else can read its variables.
fn repetition(section: &Section, compiler: &mut Compiler) -> (Option<Loop>, Option<Program>) {
    (
        section.get("for").and_then(|node| compiler.each(node)),
        section.get("if").and_then(|node| compiler.expression(node)),
    )
}

fn reach(namespace: Option<&Tree>, may_be_merged: bool, cross_namespace: bool) -> Reach {
    match namespace.map(Tree::as_str) {
        Some(Some(literal)) if !literal.is_empty() => Reach::Namespace(literal.into()),
        Some(_) if cross_namespace => Reach::Anywhere,
        None if cross_namespace && may_be_merged => Reach::Anywhere,
        _ => Reach::Parent,
    }
}

fn lookup(entry: &Entry, scopes: &mut Vec<DeclaredScope>, found: &mut Diagnostics) -> Lookup {
    let section = Section::new(&entry.value, keys::LOOKUP, "a lookup", &entry.place, found);
    let kind = kind::parse(section.get("apiVersion"), section.get("kind"), found);
    let (plural, optional) = (kind::plural(&section, found), section.flag("optional", found));
    let cross_namespace = section.flag("crossNamespace", found);
    let mut compiler = Compiler::new(found);
    let (each, when) = repetition(&section, &mut compiler);
    let [namespace, name, selector] = ["namespace", "name", "selector"]
        .map(|key| section.get(key).map(|node| compiler.tree(&node.with_numbers_as_written())));
    let find = match (name, selector) {
        (Some(name), None) => Find::Name { name, optional },
        (None, Some(selector)) => Find::Selector { common: common_selector(&selector, found), selector },
        _ => {
            let error = Diagnostic::error(&entry.place, "a lookup needs either `name` or `selector`");
            found.push(error.help("`name` reads one object, and `selector` a list; `selector: {}` reads all"));
            Find::Name { name: Tree::Literal(Value::Null, entry.place.clone()), optional }
        }
    };
    scopes.extend(kind::scope(&section, &kind, found));
    let is_everywhere = namespace.as_ref().and_then(Tree::as_str) == Some("*");
    if is_everywhere && !(cross_namespace && matches!(find, Find::Selector { .. })) {
        let message = "only a lookup with `selector` and `crossNamespace: true` can look in every namespace";
        found.push(Diagnostic::error(section.place("namespace"), message).help("add those, or name one namespace"));
    }
    let reach = if is_everywhere { Reach::Anywhere } else { reach(namespace.as_ref(), false, cross_namespace) };
    let (target, namespace) = (Target { kind, plural, reach }, namespace.filter(|_| !is_everywhere));
    Lookup { target, each, when, namespace, find, cross_namespace, is_everywhere, projection: None }
}

/// The part of a selector that is the same for every parent.
fn common_selector(selector: &Tree, found: &mut Diagnostics) -> Selector {
    let mut parse = |value: &Value| {
        let parsed = Selector::from_json(value)
            .map_err(|message| Diagnostic::error(selector.place(), message).help(SELECTOR_HELP));
        found.keep(parsed).unwrap_or_default()
    };
    match selector {
        Tree::Literal(value, _) => parse(value),
        Tree::List(..) => parse(&Value::Array(Vec::new())),
        Tree::Map(map) if map.when.is_none() => {
            let entries = || map.entries.iter().filter_map(|(key, value)| Some((key.as_str()?, value)));
            let fixed = entries().filter_map(|(key, value)| match value {
                Tree::Literal(value, _) => Some((key.to_owned(), value.clone())),
                _ => None,
            });
            // A lone expression can leave its label out, unless it reads the parent's name.
            let is_name = |program: &Program| program.place.text().replace([' ', '"', '\''], "") == "{{metadata.name}}";
            let present = entries()
                .filter(|(_, value)| matches!(value, Tree::Text(_)) || matches!(value, Tree::Value(it) if is_name(it)));
            present.fold(parse(&fixed.collect()), |common, (key, _)| common.and_has(key))
        }
        _ => Selector::default(),
    }
}

/// What a child and a patch both have.
struct Manifest {
    target: Target,
    template: Tree,
    shape: Arc<Shape>,
    each: Option<Loop>,
    when: Option<Program>,
    cross_namespace: bool,
}

/// Also compiles the expressions and the templates under these keys, which can read the variables of the `for`.
fn manifest<const E: usize, const T: usize>(
    section: &Section,
    what: &str,
    (expressions, trees): ([&str; E], [&str; T]),
    found: &mut Diagnostics,
) -> (Manifest, [Option<Program>; E], [Option<Tree>; T]) {
    let written = section.get("template").filter(|node| found.keep(node.map()).is_some());
    let [api_version, name] = ["apiVersion", "kind"].map(|key| {
        let node = written?.get(key);
        if node.is_none() {
            let help = "write the object's `apiVersion` and `kind` in the template itself";
            found.push(Diagnostic::error(section.place("template"), format!("the template has no `{key}`")).help(help));
        }
        node
    });
    if let Some(directive) = written.and_then(|node| node.entry("$if")) {
        let error = Diagnostic::error(&directive.place, format!("`$if` cannot drop a whole {what}"));
        found.push(error.help("write `if` beside `template`"));
    }
    let kind = kind::parse(api_version, name, found);
    let mut compiler = Compiler::new(found);
    let (each, when) = repetition(section, &mut compiler);
    let mut template =
        written.map_or_else(|| Tree::Literal(Value::Null, section.place("template").clone()), |it| compiler.tree(it));
    let expressions = expressions.map(|key| compiler.expression(section.get(key)?));
    let trees = trees.map(|key| section.get(key).map(|node| compiler.tree(node)));

    let shape = match kinds::builtin(&kind) {
        Some(known) => known.shape(),
        None => Shape::object([("metadata", kinds::metadata_shape()), ("spec", Arc::new(Shape::Any))]),
    };
    fields::check(&mut template, &shape, &kind, found);
    let cross_namespace = section.flag("crossNamespace", found);
    let namespace = template.get("metadata").and_then(|metadata| metadata.get("namespace"));
    let reach = reach(namespace, !has_fixed_metadata(&template), cross_namespace);
    let target = Target { plural: kind::plural(section, found), kind, reach };
    (Manifest { target, template, shape, each, when, cross_namespace }, expressions, trees)
}

/// False if a directive or a computed key may give the name or the namespace.
fn has_fixed_metadata(template: &Tree) -> bool {
    template.has_fixed_keys() && template.get("metadata").is_none_or(Tree::has_fixed_keys)
}

fn patch(entry: &Entry, parent: &Kind, scopes: &mut Vec<DeclaredScope>, found: &mut Diagnostics) -> Patch {
    let section = Section::new(&entry.value, keys::PATCH, "a patch", &entry.place, found);
    let (manifest, [], [delete]) = manifest(&section, "patch", ([], ["delete"]), found);
    let Manifest { target, template, shape, each, when, cross_namespace } = manifest;
    check_policies(delete.as_ref(), None, found);
    scopes.extend(kind::scope(&section, &target.kind, found));
    let in_metadata = |key| template.get("metadata").and_then(|metadata| metadata.get(key));
    for (tree, message, help) in [
        (template.get("status"), "a patch cannot set `status`", "the parent's is set under the rule's `status`"),
        (
            in_metadata("ownerReferences"),
            "a patch cannot give its target an owner",
            "to own it, make it a child with `adopt: true`",
        ),
    ] {
        tree.into_iter().for_each(|tree| found.push(Diagnostic::error(tree.place(), message).help(help)));
    }
    let is_fixed = has_fixed_metadata(&template);
    let is_of_parent = is_fixed && target.kind == *parent && in_metadata("name").or(in_metadata("namespace")).is_none();
    // Only a literal name is of use to the lookup, whose watch it narrows.
    let name = in_metadata("name").filter(|name| is_fixed && name.as_str().is_some()).cloned();
    let find = Find::Name { name: name.unwrap_or(Tree::Literal(Value::Null, entry.place.clone())), optional: false };
    Patch {
        lookup: Lookup {
            target,
            each,
            when,
            namespace: None,
            find,
            cross_namespace,
            is_everywhere: false,
            projection: None,
        },
        after: section.strings("after", found),
        force: section.flag("force", found),
        template,
        shape,
        delete,
        is_of_parent,
    }
}

fn child(entry: &Entry, finalizing: bool, scopes: &mut Vec<DeclaredScope>, found: &mut Diagnostics) -> Child {
    let section = Section::new(&entry.value, keys::CHILD, "a child", &entry.place, found);
    let (manifest, [ready, failed], [delete, ignore]) =
        manifest(&section, "child", (["ready", "failed"], ["delete", "ignore"]), found);
    let Manifest { target, template, shape, each, when, cross_namespace } = manifest;
    check_policies(delete.as_ref(), ignore.as_ref(), found);
    let update = match section.one_of("update", &["apply", "once", "recreate"], found) {
        Some("once") => Update::Once,
        Some("recreate") => Update::Recreate,
        _ => Update::Apply,
    };
    let Generate { lengths, rotate } = generate::parse(&section, &target.kind, each.as_ref(), update, found);
    scopes.extend(kind::scope(&section, &target.kind, found));
    Child {
        is_deleted_in_turn: false,
        is_pruned_eagerly: section.one_of("prune", &["eager"], found).is_some(),
        failed,
        after: section.strings("after", found),
        update,
        adopt: section.flag("adopt", found),
        generate: lengths,
        rotate,
        is_scheduled: false,
        origin: Origin::Template,
        target,
        template,
        shape,
        each,
        when,
        ready,
        delete,
        ignore,
        cross_namespace,
        finalizing,
    }
}

/// `misplaced` is where its `chart` stands, if that is under `finalize`.
fn chart_child(
    entry: &Entry,
    misplaced: Option<&Place>,
    charts: &mut Loader,
    scopes: &mut Vec<DeclaredScope>,
    found: &mut Diagnostics,
) -> Action {
    let error = misplaced.map(|place| Diagnostic::error(place, "a chart cannot stand under `finalize`"));
    error
        .into_iter()
        .for_each(|it| found.push(it.help("make it an ordinary child; its delete hooks run by themselves")));
    // One that failed keeps its id, so that its readers get no error of their own.
    let child = chart::parse(entry, charts, scopes, found);
    let child = child.unwrap_or_else(|| self::child(entry, false, scopes, &mut Diagnostics::default()));
    check_policies(child.delete.as_ref(), None, found);
    child.chart().iter().flat_map(|it| &it.kinds).for_each(|it| check_policies(None, it.ignore.as_ref(), found));
    Action::Child(Box::new(child))
}

fn check_policies(delete: Option<&Tree>, ignore: Option<&Tree>, found: &mut Diagnostics) {
    if let Some(Tree::Literal(policy, place)) =
        delete.filter(|tree| !matches!(tree.as_str(), Some("cascade" | "retain")))
    {
        found.push(not_one_of("delete", policy.as_str().unwrap_or(place.text()), &["cascade", "retain"], place));
    }
    let paths = match ignore {
        Some(Tree::List(paths, _)) => paths.as_slice(),
        one => one.map(std::slice::from_ref).unwrap_or_default(),
    };
    for path in paths {
        if let Some(Err(message)) = path.as_str().map(str::parse::<FieldPath>) {
            found.push(Diagnostic::error(path.place(), message).help("name a field from the object's root"));
        }
    }
}

/// The literal strings of all children and patches. `1.1` and `1.10` are one number, but as text they are two revisions.
pub(super) fn spellings(rule: &Rule) -> Vec<&str> {
    fn collect<'a>(tree: &'a Tree, strings: &mut Vec<&'a str>) {
        match tree {
            Tree::List(items, _) => items.iter().for_each(|item| collect(item, strings)),
            Tree::Map(map) => map.entries.iter().for_each(|(_, value)| collect(value, strings)),
            _ => strings.extend(tree.as_str()),
        }
    }
    let mut strings = Vec::new();
    rule.steps.iter().filter_map(Step::template).for_each(|template| collect(template, &mut strings));
    strings.extend(rule.env.values().filter_map(|variable| variable.default.as_deref()));
    strings.sort_unstable();
    strings
}

/// The fixed parts of all selectors, whose numbers are text too.
pub(super) fn selectors(rule: &Rule) -> Vec<String> {
    let of_lookups = rule.lookups().filter_map(|(_, lookup)| match &lookup.find {
        Find::Selector { common, .. } => Some(common),
        Find::Name { .. } => None,
    });
    of_lookups.chain([&rule.watch.selector]).map(Selector::to_string).collect()
}
