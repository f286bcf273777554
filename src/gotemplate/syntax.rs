//! A parsed template. Functions and variables are resolved already.

use std::sync::Arc;

use super::functions::Function;
use super::text::Str;
use super::value::Value;

/// The place of a variable in its template's frame. Each declaration has its own, and `$` is 0.
pub(crate) type Slot = usize;

#[derive(Debug)]
pub(crate) struct File {
    pub body: Arc<Template>,
    pub definitions: Vec<(Str, Arc<Template>)>,
}

#[derive(Debug)]
pub(crate) struct Template {
    pub nodes: Box<[Node]>,
    pub slots: usize,
}

#[derive(Debug)]
pub(crate) enum Node {
    Text(Str),
    /// Prints its value, unless it sets a variable.
    Action(Action),
    /// An `if` or a `with`, with each `else if` or `else with`, and what follows the last `else`.
    Choice(Box<[Arm]>, Box<[Node]>),
    /// With what follows `else`.
    Range(Box<Arm>, Box<[Node]>),
    /// `template` or `block`.
    Invoke(Str, Action),
    Break,
    Continue,
}

#[derive(Debug)]
pub(crate) struct Arm {
    pub action: Action,
    pub sets_dot: bool,
    pub body: Box<[Node]>,
}

#[derive(Debug)]
pub(crate) struct Action {
    pub pipeline: Pipeline,
    pub line: u32,
    /// What stands between the delimiters, if it calls a function that draws.
    pub source: Option<Box<Str>>,
}

#[derive(Debug, Default)]
pub(crate) struct Pipeline {
    /// The variables that it sets.
    pub targets: Box<[Slot]>,
    /// Each is given the value of the one before as its last argument.
    pub commands: Box<[Expression]>,
}

#[derive(Debug)]
pub(crate) enum Expression {
    Constant(Value),
    Dot,
    Variable(Slot),
    /// `receiver.a.b arguments`. Any of the names may be a method's.
    Fields(Box<Fields>),
    Call(Callee, Box<[Expression]>),
    Group(Pipeline),
    /// What Go parses but cannot run, with the reason. It is an error only if it is reached.
    Invalid(Box<str>),
}

#[derive(Debug)]
pub(crate) struct Fields {
    pub receiver: Expression,
    pub names: Box<[Str]>,
    pub arguments: Box<[Expression]>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Callee {
    Function(&'static Function),
    And,
    Or,
    Include,
    Tpl,
}

impl Callee {
    pub fn name(self) -> &'static str {
        match self {
            Callee::Function(function) => function.name(),
            Callee::And => "and",
            Callee::Or => "or",
            Callee::Include => "include",
            Callee::Tpl => "tpl",
        }
    }
}

impl Template {
    /// A blank template does not replace an earlier one of its name.
    pub fn is_blank(&self) -> bool {
        self.nodes.iter().all(|node| matches!(node, Node::Text(text) if text.trim_ascii().is_empty()))
    }
}

pub(crate) fn each_action<'n>(nodes: &'n [Node], visit: &mut dyn FnMut(&'n Action)) {
    for node in nodes {
        let (arms, otherwise) = match node {
            Node::Choice(arms, otherwise) => (&arms[..], otherwise),
            Node::Range(arm, otherwise) => (std::slice::from_ref(&**arm), otherwise),
            Node::Action(action) | Node::Invoke(_, action) => {
                visit(action);
                continue;
            }
            Node::Text(_) | Node::Break | Node::Continue => continue,
        };
        for arm in arms {
            visit(&arm.action);
            each_action(&arm.body, visit);
        }
        each_action(otherwise, visit);
    }
}

impl Expression {
    /// The expressions directly inside this one.
    pub fn parts(&self) -> impl Iterator<Item = &Expression> {
        let (receiver, rest) = match self {
            Expression::Fields(fields) => (Some(&fields.receiver), &fields.arguments[..]),
            Expression::Call(_, arguments) => (None, &arguments[..]),
            Expression::Group(pipeline) => (None, &pipeline.commands[..]),
            _ => (None, &[][..]),
        };
        receiver.into_iter().chain(rest)
    }
}
