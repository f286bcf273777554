//! Warnings about one child: a policy that cannot act, a Job that can be faked, and reads that must not reach it.

use super::sources::{behind_vars, in_parent_metadata};
use crate::rule::{Child, Rule, Step, Update};
use crate::template::{Compiler, Loop, Read, Tree};
use crate::yaml::{Diagnostic, Diagnostics, Node};

pub(super) fn check(rule: &Rule, document: &Node, found: &mut Diagnostics) {
    for (step, child) in rule.children().filter(|(_, child)| !child.is_of_chart()) {
        let section = if child.finalizing { document.get("finalize") } else { Some(document) };
        let Some(written) = section.and_then(|section| section.at(&["children", &step.id])) else { continue };
        let warnings = [
            recreates_retained(child, written),
            trusts_annotation(rule, step, child),
            named_after_secret(rule, child, written),
            reads_resource_version(rule, child),
            misses_rotations(rule, child),
        ];
        warnings.into_iter().flatten().for_each(|warning| found.push(warning));
    }
}

fn recreates_retained(child: &Child, written: &Node) -> Option<Diagnostic> {
    let place = &written.get("update").filter(|_| child.update == Update::Recreate)?.place;
    let (what, cure) = if child.is_retained_by_default() {
        let cure = "to replace the object, delete it by hand or give it a new name";
        (format!("a {}, whatever its `delete` says", child.target.kind.name), cure)
    } else if child.delete.as_ref().and_then(Tree::as_str) == Some("retain") {
        ("a child with `delete: retain`".into(), "or remove `delete: retain` if the object may be deleted")
    } else {
        return None;
    };
    let message = format!("`update: recreate` never replaces {what}, so a change of an immutable field stalls");
    Some(Diagnostic::warning(place, message).help(format!("remove `update: recreate`; {cure}")))
}

fn trusts_annotation(rule: &Rule, step: &Step, child: &Child) -> Option<Diagnostic> {
    let matters = || child.update == Update::Once || child.finalizing || is_awaited(rule, step);
    (rule.crd.is_none() && child.target.kind.is("batch", "Job") && matters()).then(|| {
        let message = format!(
            "whoever can edit a {} can make this Job pass for finished: without `crd`, the record of it is an annotation",
            rule.watch.kind.name
        );
        Diagnostic::warning(&step.place, message).help(format!(
            "run it under a kind of your own, with `crd`; or have an admission policy let only the operator write \
             the annotation `record.bylaw.dev/{}`",
            rule.name
        ))
    })
}

/// Whether another child comes after this one, or reads it by way of any steps.
fn is_awaited(rule: &Rule, job: &Step) -> bool {
    let mut depends = Vec::new();
    for step in &rule.steps {
        let mut needed = step.inputs.steps.iter().chain(&step.inputs.after);
        let is_dependent = needed.any(|&index| depends.get(index) == Some(&true));
        if is_dependent && step.group() == "children" {
            return true;
        }
        depends.push(is_dependent || std::ptr::eq(step, job));
    }
    false
}

fn named_after_secret(rule: &Rule, child: &Child, written: &Node) -> Option<Diagnostic> {
    let (each, metadata) = (child.each.as_ref()?, written.at(&["template", "metadata"])?);
    // Compiled outside the loop, a template lists the loop's variables among its reads.
    let compile = |node| Compiler::new(&mut Diagnostics::default()).tree(node);
    let names: Vec<Tree> = ["name", "namespace"].iter().filter_map(|key| metadata.get(key)).map(compile).collect();
    let read = names.iter().flat_map(Tree::reads).find(|read| !read.tested && is_secret_value(rule, each, read))?;
    let message = format!("`{}` holds a Secret's data, which would show in a name, so the child is refused", read.root);
    Some(Diagnostic::warning(&read.place_of(0), message).help("name it after the Secret, or after the value's key"))
}

/// Whether `read` is of a variable of the loop, and surely gives a Secret's value and not its key or its name.
fn is_secret_value(rule: &Rule, each: &Loop, read: &Read) -> bool {
    let Some(position) = each.names.iter().position(|name| *name == read.root) else { return false };
    let is_data = |key: Option<&str>| matches!(key, Some("data" | "stringData"));
    behind_vars(rule, each.items.reads.iter().collect()).into_iter().any(|source| match in_secret(rule, source) {
        None => false,
        Some([]) => is_data(read.key(0)),
        // Of the pairs of a Secret's data, the first variable is the key.
        Some([field]) => is_data(field.as_deref()) && position == 1,
        Some([field, ..]) => is_data(field.as_deref()) && (each.names.len() == 1 || position == 1),
    })
}

/// The keys that are read below a Secret, if the read is of one.
fn in_secret<'a>(rule: &Rule, read: &'a Read) -> Option<&'a [Option<String>]> {
    if read.root == "parent" {
        return rule.watch.kind.is_secret().then_some(&read.path);
    }
    let step = rule.steps.iter().find(|step| read.key(0).is_some() && step.is_read_by(read))?;
    let indexes = read.path[1..].iter().take_while(|key| key.is_none()).count();
    step.target()?.kind.is_secret().then(|| &read.path[1 + indexes..])
}

fn reads_resource_version(rule: &Rule, child: &Child) -> Option<Diagnostic> {
    let is_version = |read: &&Read| matches!(in_parent_metadata(read), Some([Some(key)]) if key == "resourceVersion");
    let items = child.each.iter().flat_map(|each| &each.items.reads);
    let read = behind_vars(rule, items.chain(child.template.reads()).collect()).into_iter().find(is_version)?;
    let message =
        "the engine's own writes change the parent's `resourceVersion`, so a child that reads it never settles";
    let help = "read `metadata.generation`, or a `sha256` of the fields that matter";
    Some(Diagnostic::warning(&read.place_of(read.path.len()), message).help(help))
}

fn misses_rotations(rule: &Rule, child: &Child) -> Option<Diagnostic> {
    let rotates = |read: &&Read| rule.children().any(|(step, it)| step.is_read_by(read) && !it.rotate.is_empty());
    let name = child.template.get("metadata").and_then(|metadata| metadata.get("name"));
    let is_renamed = behind_vars(rule, name.map(Tree::reads).unwrap_or_default()).iter().any(rotates);
    let is_value = |read: &&Read| rotates(read) && (read.key(1), read.key(2)) != (Some("metadata"), Some("name"));
    let read = behind_vars(rule, child.template.reads()).into_iter().find(is_value);
    read.filter(|_| child.update == Update::Once && !is_renamed).map(|read| {
        let message =
            "with `update: once` this child never gets a rotated value, and still counts as having followed it";
        Diagnostic::warning(&read.place_of(1), message).help("say `update: recreate`")
    })
}
