//! What one pass over the syntax of all templates tells, before any of them is followed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use memchr::memmem;

use crate::gotemplate::syntax::{Callee, Expression, Node, Slot, Template, each_action};
use crate::gotemplate::{Library, Str, Value};

#[derive(Default)]
pub struct Calls {
    pub may_draw: bool,
    pub names_delete_hook: bool,
    /// The templates that write a `kind`, themselves or through others.
    pub writers: BTreeSet<Str>,
    /// The texts that `eq` and `ne` compare each subject with.
    pub compared: BTreeMap<Subject, BTreeSet<Str>>,
}

impl Calls {
    pub fn of(library: &Library, templates: &[&Arc<Template>]) -> Calls {
        let mut calls = Calls::default();
        for template in templates {
            each_text(template, &mut |text| calls.names_delete_hook |= names_delete_hook(text));
            each_expression(&template.nodes, &mut |expression| calls.note(expression, template));
        }
        let (mut callers, mut pending) = (BTreeMap::<&Str, Vec<&Str>>::new(), Vec::new());
        for entry in library.entries() {
            let mut may_write = false;
            each_text(&entry.template, &mut |text| {
                may_write |= memmem::find(text, b"kind").is_some() || memmem::find(text, b"helm.sh/hook").is_some();
                callers.entry(text).or_default().extend(library.get(text).map(|_| &entry.name));
            });
            each_expression(&entry.template.nodes, &mut |expression| may_write |= is_open_ended(expression));
            pending.extend(may_write.then_some(&entry.name));
        }
        while let Some(name) = pending.pop() {
            if calls.writers.insert(name.clone()) {
                pending.extend(callers.get(name).into_iter().flatten());
            }
        }
        calls
    }

    fn note(&mut self, expression: &Expression, template: &Template) {
        let Expression::Call(Callee::Function(function), arguments) = expression else { return };
        self.may_draw |= function.draws;
        if matches!(function.name(), "eq" | "ne") {
            for subject in arguments.iter().filter_map(|argument| Subject::of(argument, template)) {
                self.compared.entry(subject).or_default().extend(arguments.iter().filter_map(constant).cloned());
            }
        }
    }
}

/// What an expression reads.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    /// The names from `Values` on, which are the same by whatever way the values were reached.
    Values(Vec<Str>),
    /// These mean something only in one template, which is told by its address.
    Fields(*const Template, Vec<Str>),
    Variable(*const Template, Slot),
}

impl Subject {
    pub fn of(expression: &Expression, template: *const Template) -> Option<Subject> {
        match expression {
            Expression::Variable(slot) => Some(Subject::Variable(template, *slot)),
            Expression::Fields(fields) => Some(match fields.names.iter().position(|name| **name == *b"Values") {
                Some(start) => Subject::Values(fields.names[start..].into()),
                None => Subject::Fields(template, fields.names.to_vec()),
            }),
            _ => None,
        }
    }
}

pub fn constant(expression: &Expression) -> Option<&Str> {
    if let Expression::Constant(Value::Str(text)) = expression { Some(text) } else { None }
}

/// Whether it runs a template that only a guess can name.
fn is_open_ended(expression: &Expression) -> bool {
    match expression {
        Expression::Call(Callee::Include, arguments) => arguments.first().and_then(constant).is_none(),
        Expression::Call(Callee::Tpl, _) => true,
        _ => false,
    }
}

pub fn names_delete_hook(text: &[u8]) -> bool {
    let text = text.to_ascii_lowercase();
    ["pre-delete", "post-delete"].iter().any(|event| memmem::find(&text, event.as_bytes()).is_some())
}

pub fn looks_up(template: &Template) -> bool {
    let mut found = false;
    each_expression(&template.nodes, &mut |it| {
        found |= matches!(it, Expression::Call(callee, _) if callee.name() == "lookup")
    });
    found
}

fn each_expression<'n>(nodes: &'n [Node], visit: &mut dyn FnMut(&'n Expression)) {
    each_action(nodes, &mut |action| each_part(&action.pipeline.commands, visit));
}

pub fn each_part<'n>(expressions: &'n [Expression], visit: &mut dyn FnMut(&'n Expression)) {
    let mut pending = Vec::from_iter(expressions);
    while let Some(expression) = pending.pop() {
        visit(expression);
        pending.extend(expression.parts());
    }
}

/// Its plain text, its string constants, and the names of the templates that it invokes.
fn each_text<'n>(template: &'n Template, visit: &mut dyn FnMut(&'n Str)) {
    let mut pending = vec![&template.nodes];
    while let Some(nodes) = pending.pop() {
        for node in nodes {
            match node {
                Node::Text(text) | Node::Invoke(text, _) => visit(text),
                Node::Choice(arms, otherwise) => pending.extend(arms.iter().map(|arm| &arm.body).chain([otherwise])),
                Node::Range(arm, otherwise) => pending.extend([&arm.body, otherwise]),
                Node::Action(_) | Node::Break | Node::Continue => {}
            }
        }
    }
    each_expression(&template.nodes, &mut |expression| constant(expression).into_iter().for_each(&mut *visit));
}
