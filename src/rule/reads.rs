//! Checking what templates read against what the rule declares.

use std::sync::Arc;

use super::library::Imports;
use super::{Action, Condition, Find, Rule, Step, fields};
use crate::kinds::{self, Kind, Shape};
use crate::object::stamp::previous_key;
use crate::template::{Program, Read, Role, Tree};
use crate::yaml::{Diagnostic, Diagnostics, Severity, suggest};

const ROOTS: [&str; 8] = ["metadata", "spec", "parent", "env", "vars", "lookups", "children", "deleting"];

/// The templates of a step, but for its `for`: those that are taken for true or false, and those that give a value.
pub(super) fn parts(step: &Step) -> (Vec<&Program>, Vec<&Tree>) {
    let (tests, trees) = match &step.action {
        Action::Var(tree) => (vec![], vec![Some(tree)]),
        Action::Lookup(lookup) => {
            let (Find::Name { name: tree, .. } | Find::Selector { selector: tree, .. }) = &lookup.find;
            (vec![&lookup.when], vec![Some(tree), lookup.namespace.as_ref()])
        }
        Action::Child(child) => {
            let mut trees = vec![Some(&child.template), child.delete.as_ref(), child.ignore.as_ref()];
            trees.extend(child.rotate.iter().map(|(_, tree)| Some(tree)));
            if let Some(chart) = child.chart() {
                trees.extend([Some(&chart.values), chart.release.as_ref(), chart.namespace.as_ref()]);
                trees.extend(chart.kinds.iter().map(|kind| kind.ignore.as_ref()));
            }
            (vec![&child.when, &child.ready, &child.failed], trees)
        }
        Action::Patch(patch) => (vec![&patch.lookup.when], vec![Some(&patch.template), patch.delete.as_ref()]),
    };
    (tests.into_iter().flatten().collect(), trees.into_iter().flatten().collect())
}

/// Every program of a step.
pub(super) fn programs(step: &Step) -> Vec<(&Program, Role)> {
    let (tests, trees) = parts(step);
    let items = step.each().into_iter().map(|each| (&each.items, Role::Value));
    let tests = tests.into_iter().map(|program| (program, Role::Test));
    items.chain(tests).chain(trees.into_iter().flat_map(Tree::programs)).collect()
}

pub(super) fn of_step(step: &Step) -> Vec<&Read> {
    programs(step).into_iter().flat_map(|(program, _)| &program.reads).collect()
}

pub(super) fn of_condition(condition: &Condition) -> Vec<&Read> {
    condition.when.reads.iter().chain(of_texts(condition)).collect()
}

/// Of its reason and message.
pub(super) fn of_texts(condition: &Condition) -> Vec<&Read> {
    condition.reason.iter().chain(&condition.message).flat_map(Tree::reads).collect()
}

fn of_reports(rule: &Rule) -> impl Iterator<Item = &Read> {
    let trees = rule.status.iter().map(|part| &part.tree).chain(rule.expire.iter().map(|it| &it.moment));
    trees.flat_map(Tree::reads).chain(rule.conditions.iter().flat_map(of_condition))
}

pub(super) fn all(rule: &Rule) -> Vec<&Read> {
    rule.steps.iter().flat_map(of_step).chain(of_reports(rule)).collect()
}

/// The status, `expire`, and the conditions' reasons and messages.
pub(super) fn trees_of_reports(rule: &Rule) -> impl Iterator<Item = &Tree> {
    let texts = rule.conditions.iter().flat_map(|condition| condition.reason.iter().chain(&condition.message));
    rule.status.iter().map(|part| &part.tree).chain(rule.expire.iter().map(|it| &it.moment)).chain(texts)
}

/// Every program of the steps, the status, the conditions and `expire`.
pub(super) fn all_programs(rule: &Rule) -> impl Iterator<Item = &Program> {
    let reports = trees_of_reports(rule).flat_map(Tree::programs);
    let tests = rule.conditions.iter().map(|condition| &condition.when);
    rule.steps.iter().flat_map(programs).chain(reports).map(|(program, _)| program).chain(tests)
}

pub(super) fn check(rule: &Rule, imports: &Imports, found: &mut Diagnostics) {
    let in_steps = rule.steps.iter().flat_map(|step| of_step(step).into_iter().map(move |read| (read, Some(step))));
    for (read, step) in in_steps.chain(of_reports(rule).map(|read| (read, None))) {
        found.keep(check_read(read, step, rule, imports));
    }
}

/// Checks what is read of the objects whose kinds have a shape here.
pub(super) fn check_custom(rule: &Rule, shape_of: &dyn Fn(&Kind) -> Option<Arc<Shape>>, found: &mut Diagnostics) {
    let in_steps = rule.steps.iter().flat_map(|step| of_step(step).into_iter().map(move |read| (read, Some(step))));
    for (read, reader) in in_steps.chain(of_reports(rule).map(|read| (read, None))) {
        let start = match read.root.as_str() {
            "parent" => shape_of(&rule.watch.kind).map(|shape| (0, shape)),
            "spec" => shape_of(&rule.watch.kind).and_then(|shape| Some((0, shape.field("spec")?.clone()))),
            "self" => reader.and_then(|step| Some((0, shape_of(&step.target()?.kind)?))),
            _ => rule.steps.iter().find(|step| read.key(0).is_some() && step.is_read_by(read)).and_then(|step| {
                let (kind, is_list) = objects_of(step)?;
                Some((1 + usize::from(is_list), shape_of(kind)?))
            }),
        };
        if let Some((from, shape)) = start
            && let Err(mistake) = follow(read, from, &shape, true)
        {
            // What is not there reads as none, which a rule for several releases of a CRD may count on.
            let is_slip = follow(read, from, &shape, false).is_err_and(|it| it.is_error());
            found.push(Diagnostic { severity: if is_slip { Severity::Error } else { Severity::Warning }, ..mistake });
        }
    }
}

/// Checks a template that is no part of the rule, and may read all its steps.
pub(super) fn check_beside(rule: &Rule, tree: &Tree, found: &mut Diagnostics) {
    tree.reads().into_iter().for_each(|read| _ = found.keep(check_read(read, None, rule, &Imports::default())));
}

fn check_read(read: &Read, step: Option<&Step>, rule: &Rule, imports: &Imports) -> Result<(), Diagnostic> {
    let child = step.and_then(|step| match &step.action {
        Action::Child(child) => Some(child),
        _ => None,
    });
    let is_in = |reads: Vec<&Read>| reads.into_iter().any(|other| std::ptr::eq(other, read));
    let misplaced =
        |help: &str| Diagnostic::error(&read.place_of(0), format!("`{}` is not known here", read.root)).help(help);
    match (read.root.as_str(), &rule.crd) {
        ("deleting", _) => Ok(()),
        _ if read.is_of_clock() => Ok(()),
        ("metadata", _) => follow(read, 0, &kinds::metadata_shape(), false),
        ("spec", Some(crd)) => no_former_name(read, 0, rule).and_then(|()| follow(read, 0, &crd.spec_shape, true)),
        ("parent", Some(crd)) if read.key(0) == Some("spec") => {
            no_former_name(read, 1, rule).and_then(|()| follow(read, 1, &crd.spec_shape, true))
        }
        ("spec", None) => match kinds::builtin(&rule.watch.kind).map(|known| known.shape().field("spec").cloned()) {
            Some(Some(spec)) => follow(read, 0, &spec, false),
            Some(None) => {
                Err(misplaced(&format!("a {} has no spec; read its fields through `parent`", rule.watch.kind.name)))
            }
            None => Ok(()),
        },
        ("parent", _) => follow_kind(read, 0, &rule.watch.kind),
        ("env", _) => declared(read, rule.env.keys().map(String::as_str).collect()),
        ("generated", _) => match child.filter(|child| !child.generate.is_empty() && is_in(child.template.reads())) {
            Some(child) => {
                let previous = Vec::from_iter(child.rotate.iter().map(|(key, _)| previous_key(key)));
                declared(read, child.generate.iter().map(|(key, _)| key).chain(&previous).map(String::as_str).collect())
            }
            None => Err(misplaced(
                "only the template of a Secret with `generate` can read it; elsewhere, refer to that Secret",
            )),
        },
        ("self", _) => match child
            .filter(|child| is_in(child.ready.iter().chain(&child.failed).flat_map(|it| &it.reads).collect()))
        {
            Some(child) => follow_kind(read, 0, &child.target.kind),
            None => Err(misplaced("only `ready` and `failed` can read it; the parent is `parent`")),
        },
        (group @ ("vars" | "lookups" | "children"), _) => {
            let members = || rule.steps.iter().filter(|step| step.group() == group);
            let imported = imports.vars.iter().filter(|_| group == "vars").map(|(var, _)| var.key.as_str());
            declared(read, members().map(|step| step.id.as_str()).chain(imported).collect())?;
            members().find(|step| read.key(0) == Some(&step.id)).map_or(Ok(()), |step| follow_step(read, step))
        }
        (root, crd) => {
            let help = match root {
                _ if crd.as_ref().is_some_and(|crd| crd.spec_shape.field(root).is_some()) => {
                    format!("did you mean `spec.{root}`?")
                }
                "status" => "did you mean `parent.status`?".into(),
                "patches" => "a patch cannot be read; name it in `after`, or look its target up".into(),
                "now" => "it would change at every reconcile; use `is past`, `cron` or `between`".into(),
                "null" | "nil" => "write `none`".into(),
                _ => match rule.steps.iter().find(|step| step.id == root && step.group() != "patches") {
                    Some(step) => format!("did you mean `{}`?", step.label()),
                    None => suggest(root, ROOTS),
                },
            };
            Err(Diagnostic::error(&read.place_of(0), format!("unknown name `{root}`")).help(help))
        }
    }
}

/// The path in the spec starts at the key `from`.
fn no_former_name(read: &Read, from: usize, rule: &Rule) -> Result<(), Diagnostic> {
    let is_read = |keys: &[String]| (from..).zip(keys).all(|(at, key)| read.key(at) == Some(key));
    let Some((former, field)) = rule.renames.former_names().find(|(former, _)| is_read(&former.0)) else {
        return Ok(());
    };
    let error = Diagnostic::error(&read.place_of(from + 1), format!("`{former}` is a former name"));
    Err(error.help(format!("read `{field}`, which has the value under either name")))
}

fn declared(read: &Read, names: Vec<&str>) -> Result<(), Diagnostic> {
    let Some(name) = read.key(0).filter(|name| !names.contains(name)) else { return Ok(()) };
    let help = match names.iter().find(|known| known.starts_with(&format!("{name}-"))) {
        Some(hyphenated) => format!("a `-` subtracts: write `{}['{hyphenated}']`", read.root),
        None if names.is_empty() => format!("declare it under the rule's `{}`", read.root),
        None => suggest(name, names),
    };
    Err(Diagnostic::error(&read.place_of(1), format!("`{}` has no `{name}`", read.root)).help(help))
}

/// The kind of the objects that templates read of a step, and whether they are in a list.
fn objects_of(step: &Step) -> Option<(&Kind, bool)> {
    match &step.action {
        Action::Var(_) | Action::Patch(_) => None,
        Action::Lookup(it) => Some((&it.target.kind, it.each.is_some() || matches!(it.find, Find::Selector { .. }))),
        Action::Child(it) => Some((&it.target.kind, it.is_list())),
    }
}

fn follow_step(read: &Read, step: &Step) -> Result<(), Diagnostic> {
    let Some((kind, is_list)) = objects_of(step) else { return Ok(()) };
    if is_list && read.key(1).is_some() {
        return Err(on_list(read, 1));
    }
    follow_kind(read, 1 + usize::from(is_list), kind)
}

fn follow_kind(read: &Read, from: usize, kind: &Kind) -> Result<(), Diagnostic> {
    kinds::builtin(kind).map_or(Ok(()), |known| follow(read, from, &known.shape(), false))
}

fn path_to(read: &Read, depth: usize) -> String {
    let keys = read.path[..depth].iter().map(|key| key.as_ref().map_or("[]".into(), |key| format!(".{key}")));
    format!("`{}{}`", read.root, keys.collect::<String>())
}

fn on_list(read: &Read, depth: usize) -> Diagnostic {
    let key = read.key(depth).unwrap_or_default();
    Diagnostic::error(
        &read.place_of(depth + 1),
        format!("{} is a list, so it has no field `{key}`", path_to(read, depth)),
    )
    .help(format!("take one item with `[0]`, or all with `| map(attribute='{key}')`"))
}

/// Follows the path from its key `from`. `complete` says that the shape is the rule's own, and so has every field.
fn follow(read: &Read, from: usize, mut shape: &Shape, complete: bool) -> Result<(), Diagnostic> {
    for depth in from..read.path.len() {
        let owner = path_to(read, depth);
        shape = match (shape, read.key(depth)) {
            (Shape::List(item), None) | (Shape::Map(item), _) => item,
            (Shape::Any, _) | (_, None) => break,
            (Shape::List(_), Some(_)) => return Err(on_list(read, depth)),
            (Shape::Object(fields), Some(key)) => match fields.get(key) {
                Some(field) => field,
                None if complete => {
                    let error = Diagnostic::error(&read.place_of(depth + 1), format!("{owner} has no field `{key}`"));
                    return Err(error.help(suggest(key, fields.keys().map(|name| &**name))));
                }
                None => {
                    return fields::unknown_field(key, shape, &owner, &read.place_of(depth + 1)).map_or(Ok(()), Err);
                }
            },
            (scalar, Some(key)) => {
                let message = format!("{owner} is {}, so it has no field `{key}`", scalar.describe());
                return Err(Diagnostic::error(&read.place_of(depth + 1), message).help(format!("read {owner} itself")));
            }
        };
    }
    Ok(())
}
