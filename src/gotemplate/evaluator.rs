//! Runs templates.

use std::mem;
use std::sync::Arc;

use foldhash::HashMap;
use memchr::memmem;

use super::budget::exceeded;
use super::context::{Context, Site};
use super::fault::{Cause, Fault, Result};
use super::functions::{Argument, Function, check};
use super::library::{Entry, Library};
use super::syntax::{Action, Arm, Callee, Expression, Fields, Node, Pipeline};
use super::text::{Str, split};
use super::value::{IntType, ListType, Record, Value};
use super::{format, methods, parser};

/// Of templates, blocks and parentheses together.
const MAX_DEPTH: usize = 1000;
/// From this depth on, which real charts seldom reach, the evaluator runs on a stack of its own. So it takes at most
/// a few hundred KiB of its caller's.
const DEEP: usize = 100;
const DEEP_STACK_BYTES: usize = 16 << 20;
const STEPS_TO_MAKE_STACK: usize = 2000;
/// What the text of a `tpl` costs, however short it is.
const STEPS_TO_PARSE: usize = 100;
const BYTES_TO_PARSE: usize = 1024;
const NO_VALUE: &[u8] = b"<no value>";
/// The name under which Helm parses the text of a `tpl`.
const TPL: &str = "gotpl";

pub(crate) struct Evaluator<'e, 'c> {
    context: &'e mut Context<'c>,
    library: &'e Library,
    /// What the texts of the `tpl` calls that are running define, the innermost last.
    overlays: Vec<Arc<Library>>,
    parsed: HashMap<Str, Arc<Library>>,
    /// The frames of the running templates.
    variables: Vec<Value>,
    /// The arguments of the running calls.
    arguments: Vec<Value>,
    depth: usize,
    has_own_stack: bool,
    top_file: Str,
    api_versions: Option<Value>,
}

/// Where in a template the evaluator is.
#[derive(Clone, Copy)]
struct Frame<'f> {
    entry: &'f Entry,
    /// Where its variables start.
    base: usize,
    dot: &'f Value,
    /// The source of the action, if that may draw.
    source: Option<&'f Str>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

impl<'e, 'c> Evaluator<'e, 'c> {
    pub fn new(context: &'e mut Context<'c>, library: &'e Library) -> Self {
        Evaluator {
            context,
            library,
            overlays: Vec::new(),
            parsed: HashMap::default(),
            variables: Vec::new(),
            arguments: Vec::new(),
            depth: 0,
            has_own_stack: false,
            top_file: Str::default(),
            api_versions: None,
        }
    }

    /// Renders a file of the library. After an error the evaluator is of no more use.
    pub fn render(&mut self, path: &Str, dot: &Value) -> Result<Vec<u8>> {
        let mut out = Vec::with_capacity(1024);
        self.top_file = path.clone();
        self.invoke(path, dot, &mut out)?;
        Ok(without_no_value(out))
    }

    fn invoke(&mut self, name: &[u8], dot: &Value, out: &mut Vec<u8>) -> Result<()> {
        self.context.budget.scan(name.len() * (1 + self.overlays.len()))?;
        let (library, overlaid) = (self.library, self.overlays.iter().rev().find_map(|it| it.get(name)).cloned());
        let missing = || Fault::new(format!("no template {:?}", String::from_utf8_lossy(&name[..name.len().min(200)])));
        self.run(overlaid.as_ref().or_else(|| library.get(name)).ok_or_else(missing)?, dot, out)
    }

    fn run(&mut self, entry: &Entry, dot: &Value, out: &mut Vec<u8>) -> Result<()> {
        self.context.budget.work(4 + entry.template.slots / 4)?;
        let base = self.variables.len();
        self.variables.push(dot.clone());
        self.variables.resize(base + entry.template.slots, Value::Missing);
        let frame = Frame { entry, base, dot, source: None };
        if self.depth < DEEP || self.has_own_stack {
            self.nodes(&entry.template.nodes, &frame, out)?;
        } else {
            self.context.budget.work(STEPS_TO_MAKE_STACK)?;
            self.has_own_stack = true;
            stacker::grow(DEEP_STACK_BYTES, || self.nodes(&entry.template.nodes, &frame, out))?;
            self.has_own_stack = false;
        }
        self.variables.truncate(base);
        Ok(())
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            Err(exceeded("templates and blocks are nested", MAX_DEPTH, "levels"))
        } else {
            Ok(())
        }
    }

    fn nodes(&mut self, nodes: &[Node], frame: &Frame, out: &mut Vec<u8>) -> Result<Flow> {
        self.descend()?;
        let mut flow = Flow::Next;
        for node in nodes {
            match node {
                Node::Text(text) => self.write(text, out)?,
                Node::Action(action) => self.print(action, frame, out).map_err(|it| place(it, action, frame))?,
                Node::Invoke(name, action) => {
                    let dot = self.action(action, frame)?;
                    self.invoke(name, &dot, out).map_err(|fault| place(fault, action, frame))?;
                }
                Node::Choice(arms, otherwise) => flow = self.choose(arms, otherwise, frame, out)?,
                Node::Range(arm, otherwise) => match self.range(arm, frame, out) {
                    Ok(0) => flow = self.nodes(otherwise, frame, out)?,
                    Ok(_) => {}
                    Err(fault) => return Err(place(fault, &arm.action, frame)),
                },
                Node::Break => flow = Flow::Break,
                Node::Continue => flow = Flow::Continue,
            }
            if flow != Flow::Next {
                break;
            }
        }
        self.depth -= 1;
        Ok(flow)
    }

    fn write(&mut self, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
        self.context.budget.work(1)?;
        self.context.budget.allocate(text.len())?;
        self.context.budget.allow_text(out.len() + text.len())?;
        out.extend_from_slice(text);
        Ok(())
    }

    fn print(&mut self, action: &Action, frame: &Frame, out: &mut Vec<u8>) -> Result<()> {
        match &self.action(action, frame)? {
            _ if !action.pipeline.targets.is_empty() => Ok(()),
            Value::Str(text) => self.write(text, out),
            Value::Missing => self.write(NO_VALUE, out),
            Value::Record(record) if let Some(text) = record.get(b"String") => self.write(text.bytes(), out),
            value => {
                let start = out.len();
                format::display(out, value, &mut self.context.budget)?;
                self.context.budget.allocate(out.len() - start)
            }
        }
    }

    fn choose(&mut self, arms: &[Arm], otherwise: &[Node], frame: &Frame, out: &mut Vec<u8>) -> Result<Flow> {
        for arm in arms {
            let value = self.action(&arm.action, frame)?;
            if value.is_true() {
                let inner = Frame { dot: if arm.sets_dot { &value } else { frame.dot }, ..*frame };
                return self.nodes(&arm.body, &inner, out).map_err(|fault| place(fault, &arm.action, frame));
            }
        }
        if otherwise.is_empty() { Ok(Flow::Next) } else { self.nodes(otherwise, frame, out) }
    }

    /// Tells how many turns it took.
    fn range(&mut self, arm: &Arm, frame: &Frame, out: &mut Vec<u8>) -> Result<usize> {
        let (whole, targets) = (self.action(&arm.action, frame)?, &arm.action.pipeline.targets);
        let (entries, length) = match &whole {
            Value::Missing => (None, 0),
            Value::Map(map) => (Some(map.entries()), usize::MAX),
            Value::List(_) | Value::Bytes(_) => (None, whole.length().unwrap_or(0)),
            Value::Int(count, _) if targets.len() < 2 => (None, (*count).try_into().unwrap_or(0)),
            _ => return Err(Fault::new(format!("range can't iterate over {}", whole.type_name()))),
        };
        let length = entries.as_ref().map_or(length, |entries| entries.len());
        for index in 0..length {
            self.context.budget.work(2)?;
            let position = Value::int(index as i64);
            let (key, item) = match (&entries, &whole) {
                (Some(entries), _) => (Value::Str(entries[index].0.clone()), entries[index].1.clone()),
                (_, Value::Bytes(bytes)) => (position, Value::Int(bytes[index].into(), IntType::Uint8)),
                (_, Value::Int(_, of)) => (position, Value::Int(index as i64, *of)),
                _ => (position, whole.items()[index].clone()),
            };
            for (slot, value) in targets.iter().rev().zip([&item, &key]) {
                self.variables[frame.base + slot] = value.clone();
            }
            if self.nodes(&arm.body, &Frame { dot: &item, ..*frame }, out)? == Flow::Break {
                break;
            }
        }
        Ok(length)
    }

    fn action(&mut self, action: &Action, frame: &Frame) -> Result<Value> {
        let inner = Frame { source: action.source.as_deref(), ..*frame };
        self.pipeline(&action.pipeline, &inner).map_err(|fault| place(fault, action, frame))
    }

    fn pipeline(&mut self, pipeline: &Pipeline, frame: &Frame) -> Result<Value> {
        let mut piped = None;
        for command in &pipeline.commands {
            let value = self.evaluate(command, piped, frame)?;
            piped = Some(if value.is_nil() { Value::Missing } else { value });
        }
        let value = piped.unwrap_or_default();
        for slot in &pipeline.targets {
            self.variables[frame.base + slot] = value.clone();
        }
        Ok(value)
    }

    fn evaluate(&mut self, expression: &Expression, piped: Option<Value>, frame: &Frame) -> Result<Value> {
        self.context.budget.work(1)?;
        match expression {
            Expression::Constant(value) => Ok(value.clone()),
            Expression::Dot => Ok(frame.dot.clone()),
            Expression::Variable(slot) => Ok(self.variables[frame.base + slot].clone()),
            Expression::Fields(fields) => self.fields(fields, piped, frame),
            Expression::Call(Callee::And, operands) => self.first_that_is(false, operands, piped, frame),
            Expression::Call(Callee::Or, operands) => self.first_that_is(true, operands, piped, frame),
            Expression::Call(callee, arguments) => self.call(*callee, arguments, piped, frame),
            Expression::Group(pipeline) => {
                self.descend()?;
                self.pipeline(pipeline, frame).inspect(|_| self.depth -= 1)
            }
            Expression::Invalid(reason) => Err(Fault::new(&**reason)),
        }
    }

    /// `and` and `or`: the first operand of this truth, or else the last.
    fn first_that_is(
        &mut self,
        truth: bool,
        operands: &[Expression],
        piped: Option<Value>,
        frame: &Frame,
    ) -> Result<Value> {
        let mut last = None;
        for operand in operands {
            match self.evaluate(operand, None, frame)? {
                value if value.is_true() == truth => return Ok(value),
                value => last = Some(value),
            }
        }
        piped.or(last).ok_or_else(|| Fault::new("wrong number of args: want at least 1 got 0"))
    }

    /// Tells where on the stack of arguments these start.
    fn push_arguments(&mut self, arguments: &[Expression], piped: Option<Value>, frame: &Frame) -> Result<usize> {
        let start = self.arguments.len();
        for argument in arguments {
            let value = self.evaluate(argument, None, frame)?;
            self.arguments.push(value);
        }
        self.arguments.extend(piped);
        Ok(start)
    }

    fn call(&mut self, callee: Callee, arguments: &[Expression], piped: Option<Value>, frame: &Frame) -> Result<Value> {
        let start = self.push_arguments(arguments, piped, frame)?;
        let result = match callee {
            Callee::Function(function) => self.apply(function, start, frame),
            _ => check(self.context, "sa", &self.arguments[start..]).and_then(|()| {
                let (text, dot) = (self.arguments[start].string(), mem::take(&mut self.arguments[start + 1]));
                // As an argument of Go's, a nil is no longer one that a map holds.
                let dot = if dot.is_nil() { Value::Missing } else { dot };
                if let Callee::Tpl = callee { self.tpl(text, &dot) } else { self.include(&text, &dot) }
            }),
        };
        self.arguments.truncate(start);
        result.map_err(|fault| blame(fault, callee.name()))
    }

    fn apply(&mut self, function: &Function, start: usize, frame: &Frame) -> Result<Value> {
        if function.draws {
            let (top_file, template) = (self.top_file.clone(), frame.entry.name.clone());
            let action = frame.source.cloned().unwrap_or_default();
            self.context.site = Site { top_file, template, action, function: function.name() };
        }
        function.call(self.context, &self.arguments[start..])
    }

    fn include(&mut self, name: &[u8], dot: &Value) -> Result<Value> {
        let mut out = Vec::with_capacity(128);
        self.invoke(name, dot, &mut out)?;
        Ok(Value::text(out))
    }

    fn tpl(&mut self, text: Str, dot: &Value) -> Result<Value> {
        if memmem::find(&text, b"{{").is_none() && memmem::find(&text, NO_VALUE).is_none() {
            return Ok(Value::Str(text));
        }
        let mut out = Vec::with_capacity(text.len());
        self.run_text(text, dot, &mut out).map_err(|mut fault| {
            // A line of a value means nothing to the reader, so the action that called `tpl` takes the error.
            (fault.file, fault.line, fault.is_inside_tpl) = (None, None, true);
            fault
        })?;
        Ok(Value::text(without_no_value(out)))
    }

    fn run_text(&mut self, text: Str, dot: &Value, out: &mut Vec<u8>) -> Result<()> {
        let own = match self.parsed.get(&text) {
            Some(own) => own.clone(),
            None => {
                self.context.budget.work(STEPS_TO_PARSE)?;
                self.context.budget.allocate(BYTES_TO_PARSE)?;
                let mut own = Library::default();
                own.add(&TPL.into(), &parser::parse(&text, &mut self.context.budget)?);
                self.parsed.entry(text).or_insert(Arc::new(own)).clone()
            }
        };
        self.overlays.push(own);
        self.invoke(TPL.as_bytes(), dot, out)?;
        self.overlays.pop();
        Ok(())
    }

    fn fields(&mut self, fields: &Fields, mut piped: Option<Value>, frame: &Frame) -> Result<Value> {
        let mut value = self.evaluate(&fields.receiver, None, frame)?;
        for (index, name) in fields.names.iter().enumerate() {
            self.context.budget.scan(name.len())?;
            let start = match value {
                Value::Missing => return Ok(value),
                _ if index + 1 < fields.names.len() => self.arguments.len(),
                _ => self.push_arguments(&fields.arguments, piped.take(), frame)?,
            };
            value = match methods::call(self.context, &value, name, &self.arguments[start..]) {
                Ok(Some(result)) => result,
                Ok(None) => field(&value, name, self.arguments.len() > start)?,
                Err(fault) => return Err(blame(fault, &name.lossy())),
            };
            self.arguments.truncate(start);
        }
        self.with_api_versions(value)
    }

    /// The API versions are copied only if a template takes hold of them, or of `.Capabilities`, as a whole.
    fn with_api_versions(&mut self, value: Value) -> Result<Value> {
        let stands_in =
            |value: &Value| matches!(value, Value::List(it) if it.of == ListType::ApiVersions && it.is_empty());
        match &value {
            Value::List(_) if stands_in(&value) => {
                if self.api_versions.is_none() {
                    let all = self.context.texts(self.context.api_versions.iter())?;
                    self.api_versions = Some(Value::list(ListType::ApiVersions, all));
                }
                Ok(self.api_versions.clone().unwrap_or_default())
            }
            Value::Record(record) if record.get(b"APIVersions").is_some_and(stands_in) => {
                let mut fields = record.fields.clone();
                self.context.budget.allocate(size_of_val(&fields[..]))?;
                for field in &mut fields {
                    field.value = self.with_api_versions(mem::take(&mut field.value))?;
                }
                Ok(Value::Record(Arc::new(Record { type_name: record.type_name, fields })))
            }
            _ => Ok(value),
        }
    }
}

fn field(receiver: &Value, name: &Str, has_arguments: bool) -> Result<Value> {
    let found = match receiver {
        Value::Map(map) => Some(map.get_or_zero(name)),
        // A record may outlive the render, so what it holds must not be changed.
        Value::Record(record) => record.get(name).map(Value::lazy_copy),
        _ => None,
    };
    match found {
        Some(value) if !has_arguments => Ok(value),
        Some(_) => Err(Fault::new(format!("{} is not a method but has arguments", name.lossy()))),
        None if receiver.is_nil() => Err(Fault::new(format!("nil pointer evaluating interface {{}}.{}", name.lossy()))),
        None => Err(Fault::new(format!("can't evaluate field {} in type {}", name.lossy(), receiver.type_name()))),
    }
}

/// Gives an error the place of this action, unless it has one from further in.
fn place(mut fault: Fault, action: &Action, frame: &Frame) -> Fault {
    if fault.file.is_none() {
        (fault.file, fault.line) = (Some(frame.entry.file.clone()), Some(action.line));
    }
    fault
}

/// Names the function in an error that is its own.
fn blame(mut fault: Fault, function: &str) -> Fault {
    if fault.cause == Cause::Mistake && fault.file.is_none() && !fault.is_inside_tpl {
        fault.message = format!("error calling {function}: {}", fault.message);
    }
    fault
}

fn without_no_value(text: Vec<u8>) -> Vec<u8> {
    match memmem::find(&text, NO_VALUE) {
        Some(_) => Vec::from_iter(split(&text, NO_VALUE, usize::MAX)).concat(),
        None => text,
    }
}
