//! The values that an expression may have, from constants and the chart's defaults. None means that it cannot be told.

use super::calls::{Calls, Subject};
use super::document::{Kinds, api_version, is_kind};
use crate::gotemplate::syntax::{Arm, Callee, Expression, Fields, Node, Pipeline, Template};
use crate::gotemplate::{Budget, Context, Glob, Library, Map, MapType, Str, Value};

const MAX_GUESSES: usize = 64;
const MAX_COMBINATIONS: usize = 16;
/// Of templates that call each other.
const MAX_DEPTH: usize = 8;
/// What stands in a text for a part that cannot be told.
pub const UNKNOWN: &str = "?";

/// The functions that are called for real. None changes its arguments.
#[rustfmt::skip]
const PURE: [&str; 24] = [
    "print", "printf", "quote", "squote", "toString", "trim", "trimPrefix", "trimSuffix", "trunc", "replace", "title",
    "lower", "upper", "camelcase", "dict", "list", "index", "get", "dig", "first", "last", "toYaml", "fromYaml",
    "splitList",
];

pub type Guesses = Vec<Value>;

pub struct Frame {
    pub dot: Guesses,
    variables: Vec<Guesses>,
    template: *const Template,
}

impl Frame {
    pub fn new(template: &Template, dot: Guesses) -> Frame {
        let mut variables = vec![Guesses::new(); template.slots];
        variables[0] = dot.clone();
        Frame { dot, variables, template }
    }
}

pub struct Guesser<'g> {
    /// Its budget is that of one file.
    context: Context<'g>,
    pub library: &'g Library,
    pub calls: &'g Calls,
    pub looked_up: Kinds,
    /// The objects that `dict` puts together.
    pub built: Kinds,
    /// The texts that `.Files.Get` has given.
    pub read_files: Vec<Str>,
    /// The top-level `.` of the file.
    pub root: Value,
    depth: usize,
}

pub fn texts(guesses: &[Value]) -> impl Iterator<Item = Str> {
    guesses.iter().filter_map(|guess| match guess {
        Value::Str(text) => Some(text.clone()),
        Value::Bytes(bytes) => Some(bytes.clone().into()),
        _ => None,
    })
}

fn add(guesses: &mut Guesses, more: impl IntoIterator<Item = Value>) {
    for value in more.into_iter().filter(|value| !value.is_nil()) {
        let is_known = matches!(&value, Value::Str(text) if texts(guesses).any(|known| known == *text));
        if !is_known && guesses.len() < MAX_GUESSES {
            guesses.push(value);
        }
    }
}

fn union(all: impl IntoIterator<Item = Value>) -> Guesses {
    let mut guesses = Guesses::new();
    add(&mut guesses, all);
    guesses
}

impl<'g> Guesser<'g> {
    pub fn new(context: Context<'g>, library: &'g Library, calls: &'g Calls) -> Self {
        Guesser {
            context,
            library,
            calls,
            looked_up: Kinds::new(),
            built: Kinds::new(),
            read_files: Vec::new(),
            root: Value::Nil,
            depth: 0,
        }
    }

    pub fn start(&mut self, root: Value) {
        (self.root, self.context.budget) = (root, Budget::default());
    }

    /// Pays for some work, and tells whether the budget had it.
    pub fn afford(&mut self, steps: usize) -> bool {
        self.context.budget.work(steps).is_ok()
    }

    /// The texts that the nodes may write.
    pub fn outputs(&mut self, nodes: &[Node], frame: &mut Frame) -> Guesses {
        let mut written = vec![Value::text("")];
        for node in nodes {
            let mut next = match node {
                Node::Text(text) => vec![Value::Str(text.clone())],
                Node::Action(action) => match self.pipeline(&action.pipeline, frame) {
                    _ if !action.pipeline.targets.is_empty() => continue,
                    guesses => guesses,
                },
                Node::Invoke(name, action) => {
                    let dot = self.pipeline(&action.pipeline, frame);
                    self.include(name, dot)
                }
                Node::Choice(arms, otherwise) => self.branches(arms, false, otherwise, frame),
                Node::Range(arm, otherwise) => self.branches(std::slice::from_ref(arm), true, otherwise, frame),
                Node::Break | Node::Continue => continue,
            };
            if texts(&next).next().is_none() {
                next = vec![Value::text(UNKNOWN)];
            }
            // Only a word or two can be a kind, an `apiVersion` or a name.
            let joined = texts(&written).flat_map(|start| texts(&next).map(move |end| [&*start, &end].concat()));
            let short = |text: Vec<u8>| Value::text(if text.len() > 200 { UNKNOWN.as_bytes() } else { &text });
            written = union(joined.take(MAX_GUESSES).map(short));
            self.afford(4 * written.len());
        }
        written
    }

    fn branches(&mut self, arms: &[Arm], is_loop: bool, otherwise: &[Node], frame: &mut Frame) -> Guesses {
        let mut all = Guesses::new();
        for arm in arms {
            let outer = self.enter(arm, is_loop, frame);
            add(&mut all, self.outputs(&arm.body, frame));
            frame.dot = outer;
        }
        add(&mut all, self.outputs(otherwise, frame));
        all
    }

    /// Sets the variables and the `.` of a branch, and gives the `.` to put back after it.
    pub fn enter(&mut self, arm: &Arm, is_loop: bool, frame: &mut Frame) -> Guesses {
        let mut subject = self.pipeline(&arm.action.pipeline, frame);
        if is_loop {
            let (mut keys, mut items) = (Guesses::new(), Guesses::new());
            for whole in &subject {
                match whole {
                    Value::List(list) => add(&mut items, list.iter().cloned()),
                    Value::Map(map) => map.entries().iter().for_each(|(key, item)| {
                        add(&mut keys, [Value::Str(key.clone())]);
                        add(&mut items, [item.clone()]);
                    }),
                    _ => {}
                }
            }
            for (slot, guesses) in arm.action.pipeline.targets.iter().rev().zip([&items, &keys]) {
                frame.variables[*slot] = guesses.clone();
            }
            subject = items;
        }
        if arm.sets_dot { std::mem::replace(&mut frame.dot, subject) } else { frame.dot.clone() }
    }

    fn include(&mut self, name: &[u8], dot: Guesses) -> Guesses {
        let Some(entry) = self.library.get(name).filter(|_| self.depth < MAX_DEPTH) else { return Guesses::new() };
        self.depth += 1;
        let outputs = self.outputs(&entry.template.nodes, &mut Frame::new(&entry.template, dot));
        self.depth -= 1;
        outputs
    }

    pub fn pipeline(&mut self, pipeline: &Pipeline, frame: &mut Frame) -> Guesses {
        let guesses = self.commands(&pipeline.commands, frame).unwrap_or_default();
        pipeline.targets.iter().for_each(|slot| add(&mut frame.variables[*slot], guesses.clone()));
        guesses
    }

    /// Nothing if there are no commands.
    pub fn commands(&mut self, commands: &[Expression], frame: &mut Frame) -> Option<Guesses> {
        commands.iter().fold(None, |piped, command| Some(self.expression(command, piped, frame)))
    }

    pub fn arguments(&mut self, arguments: &[Expression], piped: Option<Guesses>, frame: &mut Frame) -> Vec<Guesses> {
        arguments.iter().map(|argument| self.expression(argument, None, frame)).chain(piped).collect()
    }

    fn expression(&mut self, expression: &Expression, piped: Option<Guesses>, frame: &mut Frame) -> Guesses {
        let mut guesses = match expression {
            Expression::Constant(value) => vec![value.clone()],
            _ if !self.afford(20) => Guesses::new(),
            Expression::Dot => frame.dot.clone(),
            Expression::Variable(slot) => frame.variables[*slot].clone(),
            Expression::Fields(fields) => self.fields(fields, piped, frame),
            Expression::Call(callee, arguments) => {
                let arguments = self.arguments(arguments, piped, frame);
                self.call(*callee, arguments)
            }
            Expression::Group(pipeline) => self.pipeline(pipeline, frame),
            Expression::Invalid(_) => Guesses::new(),
        };
        let compared = Subject::of(expression, frame.template).and_then(|subject| self.calls.compared.get(&subject));
        add(&mut guesses, compared.into_iter().flatten().cloned().map(Value::Str));
        guesses
    }

    fn fields(&mut self, fields: &Fields, piped: Option<Guesses>, frame: &mut Frame) -> Guesses {
        let mut guesses = self.expression(&fields.receiver, None, frame);
        let arguments = self.arguments(&fields.arguments, piped, frame).concat();
        for name in &fields.names {
            // Helpers pass the context on in many ways, and it is nearly always the file's own.
            if guesses.is_empty() && matches!(&**name, b"Values" | b"Files" | b"Chart") {
                guesses.push(self.root.clone());
            }
            guesses = union(guesses.iter().flat_map(|receiver| match receiver {
                Value::Map(files) if files.of == MapType::Files => {
                    texts(&arguments).filter_map(|it| read(files, name, &it)).collect()
                }
                Value::Map(map) => Vec::from_iter(map.get(name)),
                Value::Record(record) => Vec::from_iter(record.get(name).cloned()),
                _ => Vec::new(),
            }));
        }
        if fields.names.last().is_some_and(|name| **name == *b"Get") {
            self.read_files.extend(texts(&guesses));
        }
        guesses
    }

    fn call(&mut self, callee: Callee, arguments: Vec<Guesses>) -> Guesses {
        match (callee, callee.name(), &arguments[..]) {
            (Callee::Include, _, [names, dot]) => union(texts(names).flat_map(|name| self.include(&name, dot.clone()))),
            (Callee::Tpl, _, [text, _]) => text.clone(),
            (_, "ternary", [yes, no, _]) => union([yes.clone(), no.clone()].concat()),
            (_, "required" | "deepCopy" | "indent" | "nindent", [.., last]) => last.clone(),
            (_, "default" | "coalesce" | "or" | "merge" | "mergeOverwrite", _) => union(arguments.concat()),
            (_, "lookup", [api_versions, kinds, ..]) => {
                self.looked_up.extend(pairs(api_versions, kinds));
                Guesses::new()
            }
            (Callee::Function(function), name, _) if PURE.contains(&name) => {
                if name == "dict" {
                    self.note_object(&arguments);
                }
                let unknown = [Value::text(UNKNOWN)];
                // Printing a whole context would take long, and give no name.
                let prints = matches!(name, "print" | "printf" | "quote" | "squote" | "toString");
                let mut combinations = vec![Vec::new()];
                for argument in &arguments {
                    let choices = if argument.is_empty() || (prints && argument.iter().any(Value::is_container)) {
                        &unknown[..]
                    } else {
                        argument
                    };
                    let longer = choices
                        .iter()
                        .flat_map(|it| combinations.iter().map(|start| [start, std::slice::from_ref(it)].concat()));
                    combinations =
                        longer.take(if arguments.len() == 1 { MAX_GUESSES } else { MAX_COMBINATIONS }).collect();
                }
                self.afford(combinations.len() * arguments.len() * arguments.len());
                union(combinations.iter().filter_map(|arguments| function.call(&mut self.context, arguments).ok()))
            }
            _ => Guesses::new(),
        }
    }

    fn note_object(&mut self, arguments: &[Guesses]) {
        let value = |key: &str| {
            Some(&arguments.as_chunks().0.iter().find(|[name, _]| texts(name).any(|it| *it == *key.as_bytes()))?[1])
        };
        if let (Some(api_versions), Some(kinds), Some(_)) = (value("apiVersion"), value("kind"), value("metadata")) {
            self.built.extend(pairs(api_versions, kinds));
        }
    }
}

fn pairs(api_versions: &[Value], kinds: &[Value]) -> Kinds {
    let words = |guesses| Vec::from_iter(texts(guesses).map(|text| text.lossy().trim().to_owned()));
    let api_versions =
        Vec::from_iter(words(api_versions).iter().map(|it| api_version(it).to_owned()).chain([String::new()]));
    let kinds = words(kinds).into_iter().filter(|kind| is_kind(kind));
    kinds.flat_map(|kind| api_versions.iter().map(move |api_version| (api_version.clone(), kind.clone()))).collect()
}

/// `.Files.Get` and `.Files.Glob`.
fn read(files: &Map, method: &[u8], argument: &Str) -> Option<Value> {
    if method != b"Glob" {
        return texts(&[files.get(argument)?]).next().map(Value::Str);
    }
    let (glob, all) = (Glob::extended(&argument.lossy())?, files.peek());
    Some(Value::Map(Map::new(MapType::Files, all.iter().filter(|(path, _)| glob.matches(path)).cloned().collect())))
}
