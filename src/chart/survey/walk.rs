//! Takes every way through a file, and through the templates that it calls where those may write an object.

use std::collections::BTreeSet;

use super::calls::{constant, each_part};
use super::document::{Document, Kinds};
use super::guess::{Frame, Guesser, Guesses, UNKNOWN, texts};
use crate::gotemplate::syntax::{Arm, Callee, Expression, Node, Pipeline, Template};
use crate::gotemplate::{self, Budget, Str, Value};

const MAX_WAYS: usize = 256;
/// Of templates that call each other.
const MAX_DEPTH: usize = 12;
/// Of blocks, through all those templates.
const MAX_NESTING: usize = 100;

/// Where each way through the template has got to.
type Ways = BTreeSet<Document>;

pub struct Walker<'w> {
    pub guesser: Guesser<'w>,
    pub kinds: Kinds,
    /// The templates whose output this file reads as data, and may then write.
    indirect: BTreeSet<Str>,
    depth: usize,
    nesting: usize,
}

/// What a pipeline does to the text that goes through it.
#[derive(Clone, Copy, PartialEq)]
enum Effect {
    None,
    NewLine,
    /// It can be no object of its own after that.
    Nests,
    /// Something else is made of it, which may be an object.
    Converts,
}

fn effect(command: &Expression) -> Effect {
    let Expression::Call(callee, arguments) = command else { return Effect::None };
    let is_zero = matches!(arguments.first(), Some(Expression::Constant(Value::Int(0, _))));
    match callee.name() {
        "nindent" if is_zero => Effect::NewLine,
        "indent" if is_zero => Effect::None,
        "indent" | "nindent" | "sha256sum" | "sha1sum" | "b64enc" | "quote" => Effect::Nests,
        "trim" | "trimPrefix" | "trimSuffix" | "trimAll" | "replace" | "toString" | "include" | "tpl" => Effect::None,
        _ => Effect::Converts,
    }
}

impl<'w> Walker<'w> {
    pub fn new(guesser: Guesser<'w>) -> Self {
        Walker { guesser, kinds: Kinds::new(), indirect: BTreeSet::new(), depth: 0, nesting: 0 }
    }

    pub fn file(&mut self, path: &[u8], root: Value) {
        self.guesser.start(root.clone());
        let (mut name, mut start, mut seen) = (Str::new(path), Document::default(), BTreeSet::new());
        loop {
            let ways = self.invoke(&name, vec![root.clone()], Ways::from([start]));
            ways.into_iter().for_each(|way| way.close(&mut self.kinds));
            seen.insert(name);
            let Some(next) = self.indirect.difference(&seen).next() else { break };
            (name, start) = (next.clone(), Document::doubtful());
        }
        self.indirect.clear();
        self.kinds.append(&mut self.guesser.built);
        for text in BTreeSet::from_iter(self.guesser.read_files.drain(..)) {
            let mut way = Document::doubtful();
            way.write(&text.lossy(), &mut self.kinds);
            way.close(&mut self.kinds);
        }
    }

    fn invoke(&mut self, name: &[u8], dot: Guesses, ways: Ways) -> Ways {
        match self.guesser.library.get(name) {
            Some(entry) => self.template(&entry.template, dot, ways),
            None => ways,
        }
    }

    fn template(&mut self, template: &Template, dot: Guesses, ways: Ways) -> Ways {
        if self.depth >= MAX_DEPTH || !self.guesser.afford(100) {
            return ways;
        }
        self.depth += 1;
        let ways = self.nodes(&template.nodes, &mut Frame::new(template, dot), ways);
        self.depth -= 1;
        ways
    }

    fn nodes(&mut self, nodes: &[Node], frame: &mut Frame, mut ways: Ways) -> Ways {
        self.nesting += 1;
        for node in nodes.iter().take(if self.nesting > MAX_NESTING { 0 } else { usize::MAX }) {
            ways = match node {
                Node::Text(text) => self.write(std::slice::from_ref(text), ways),
                Node::Action(action) if action.pipeline.targets.is_empty() => self.print(&action.pipeline, frame, ways),
                Node::Action(action) => {
                    self.note_indirect(&action.pipeline);
                    self.guesser.pipeline(&action.pipeline, frame);
                    ways
                }
                Node::Invoke(name, action) => {
                    let dot = self.guesser.pipeline(&action.pipeline, frame);
                    self.note_indirect(&action.pipeline);
                    let matters = self.guesser.calls.writers.contains(name) || ways.iter().any(Document::awaits_value);
                    if matters { self.invoke(name, dot, ways) } else { ways }
                }
                Node::Choice(arms, otherwise) => self.branches(arms, false, otherwise, frame, ways),
                Node::Range(arm, otherwise) => self.branches(std::slice::from_ref(arm), true, otherwise, frame, ways),
                Node::Break | Node::Continue => ways,
            };
        }
        self.nesting -= 1;
        ways
    }

    fn branches(&mut self, arms: &[Arm], is_loop: bool, otherwise: &[Node], frame: &mut Frame, ways: Ways) -> Ways {
        let mut all = Ways::new();
        for arm in arms {
            let outer = self.guesser.enter(arm, is_loop, frame);
            self.note_indirect(&arm.action.pipeline);
            all.append(&mut self.nodes(&arm.body, frame, ways.clone()));
            frame.dot = outer;
        }
        all.append(&mut self.nodes(otherwise, frame, ways));
        self.bounded(all)
    }

    /// The ways that are given up still count for what they have written.
    fn bounded(&mut self, mut ways: Ways) -> Ways {
        while let Some(way) = (ways.len() > MAX_WAYS).then(|| ways.pop_last()).flatten() {
            way.close(&mut self.kinds);
        }
        ways
    }

    /// Each way goes on with each of the texts.
    fn write(&mut self, choices: &[Str], ways: Ways) -> Ways {
        let mut next = Ways::new();
        for text in choices {
            let text = text.lossy();
            self.guesser.afford(ways.len() * (4 + text.len() / 64));
            next.extend(ways.iter().cloned().map(|mut way| {
                way.write(&text, &mut self.kinds);
                way
            }));
        }
        if choices.is_empty() { ways } else { self.bounded(next) }
    }

    fn print(&mut self, pipeline: &Pipeline, frame: &mut Frame, ways: Ways) -> Ways {
        let (awaiting, others): (Ways, Ways) = ways.into_iter().partition(Document::awaits_value);
        let mut ways = if others.is_empty() { others } else { self.print_lines(pipeline, frame, others) };
        if !awaiting.is_empty() {
            let guesses = self.guesser.pipeline(pipeline, frame);
            let choices = Vec::from_iter(texts(&guesses).chain([Str::new(UNKNOWN)]));
            let known = if choices.len() > 1 { choices.len() - 1 } else { 1 };
            ways.append(&mut self.write(&choices[..known], awaiting));
        }
        ways
    }

    fn print_lines(&mut self, pipeline: &Pipeline, frame: &mut Frame, mut ways: Ways) -> Ways {
        let has = |wanted| pipeline.commands.iter().any(|command| effect(command) == wanted);
        if has(Effect::Nests) {
            if ways.iter().any(Document::is_in_list) {
                self.note_names(&pipeline.commands);
            }
            return self.write_hook(pipeline, frame, ways);
        } else if has(Effect::NewLine) {
            ways = self.write(&[Str::new("\n")], ways);
        }
        let runs = |command: &Expression| matches!(command, Expression::Call(Callee::Include | Callee::Tpl, _));
        let at = pipeline.commands.iter().rposition(runs).filter(|_| !has(Effect::Converts));
        let Some((before, [Expression::Call(callee, arguments), ..])) = at.map(|at| pipeline.commands.split_at(at))
        else {
            self.note_indirect(pipeline);
            let (at_margin, mut ways): (Ways, Ways) = ways.into_iter().partition(Document::is_at_margin);
            if !at_margin.is_empty() {
                let guesses = self.guesser.pipeline(pipeline, frame);
                let choices =
                    Vec::from_iter(texts(&guesses).filter(|text| text.contains(&b'\n') || text.starts_with(b"---")));
                ways.append(&mut self.write(&choices, at_margin));
            }
            return ways;
        };
        let is_include = matches!(callee, Callee::Include);
        let name = arguments.first().and_then(constant).filter(|_| is_include);
        if name.map_or(!ways.iter().any(Document::is_at_margin), |name| !self.guesser.calls.writers.contains(name)) {
            // A helper that writes no object of its own may pass on one from a file.
            self.guesser.arguments(arguments, None, frame);
            return ways;
        }
        self.note_names(before);
        self.note_names(&arguments[usize::from(name.is_some())..]);
        let piped = self.guesser.commands(before, frame);
        let [subjects, dot] = &self.guesser.arguments(arguments, piped, frame)[..] else { return ways };
        let mut all = Ways::new();
        for subject in texts(subjects) {
            if is_include {
                all.append(&mut self.invoke(&subject, dot.clone(), ways.clone()));
            } else if let Ok(file) = gotemplate::parse(&subject, &mut Budget::default()) {
                all.append(&mut self.template(&file.body, dot.clone(), ways.clone()));
            }
        }
        if all.is_empty() { ways } else { self.bounded(all) }
    }

    /// Of a nested text, only a hook's annotation matters.
    fn write_hook(&mut self, pipeline: &Pipeline, frame: &mut Frame, ways: Ways) -> Ways {
        let mut sources = Vec::new();
        match pipeline.commands.first() {
            Some(Expression::Call(Callee::Include, arguments)) => {
                let entry = arguments.first().and_then(constant).and_then(|name| self.guesser.library.get(name));
                let nodes = entry.iter().flat_map(|entry| &entry.template.nodes);
                sources.extend(
                    nodes.filter_map(|node| if let Node::Text(text) = node { Some(text.clone()) } else { None }),
                );
            }
            Some(Expression::Call(callee, _)) if callee.name() == "toYaml" => {
                sources.extend(texts(&self.guesser.pipeline(pipeline, frame)).take(1));
            }
            _ => {}
        }
        let lines = sources.iter().flat_map(|text| text.split(|byte| *byte == b'\n'));
        let mut hooks = lines.filter(|line| {
            [&b"helm.sh/hook:"[..], b"\"helm.sh/hook\":"].iter().any(|key| line.trim_ascii().starts_with(key))
        });
        match hooks.next() {
            Some(line) => self.write(&[Str::new([b"\n    ", line, b"\n#"].concat())], ways),
            None => ways,
        }
    }

    fn note_indirect(&mut self, pipeline: &Pipeline) {
        if !pipeline.commands.iter().any(|command| effect(command) == Effect::Nests) {
            self.note_names(&pipeline.commands);
        }
    }

    fn note_names(&mut self, expressions: &[Expression]) {
        let writers = &self.guesser.calls.writers;
        each_part(expressions, &mut |part| {
            self.indirect.extend(constant(part).filter(|name| writers.contains(*name)).cloned())
        });
    }
}
