//! Builds the syntax of a template from its tokens.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use super::budget::{Budget, exceeded};
use super::fault::{Fault, Result};
use super::functions;
use super::lexer::{Lexer, Piece, Spaced, Token};
use super::syntax::{Action, Arm, Callee, Expression, Fields, File, Node, Pipeline, Slot, Template};
use super::text::Str;
use super::value::Value;

/// Of blocks and parentheses together.
const MAX_NESTING: usize = 60;
/// Each call of a template makes room for all of them.
const MAX_VARIABLES: usize = 4096;

pub(crate) fn parse(text: &[u8], budget: &mut Budget) -> Result<File> {
    budget.scan(4 * text.len())?;
    budget.allocate(text.len())?;
    let mut parser = Parser {
        lexer: Lexer::new(text),
        budget,
        tokens: Vec::new(),
        source: &[],
        draws: false,
        scope: Scope::new(),
        nesting: 0,
        definitions: BTreeMap::new(),
    };
    match parser.template(Ending::File) {
        Ok(body) => Ok(File { body, definitions: parser.definitions.into_iter().collect() }),
        Err(fault) => Err(fault.on_line(parser.lexer.line)),
    }
}

/// What closed a list of nodes.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    File,
    End,
    /// The rest of its action is still to be read.
    Else,
}

/// The variables of the template that is being read.
struct Scope<'t> {
    visible: Vec<(&'t str, Slot)>,
    /// Go's parser also lets through names that have no value when the template runs, such as one from the branch
    /// before an `else`.
    mentioned: BTreeSet<&'t str>,
    slots: usize,
    loops: usize,
}

impl Scope<'_> {
    fn new() -> Self {
        Scope { visible: vec![("$", 0)], mentioned: BTreeSet::new(), slots: 1, loops: 0 }
    }

    fn find(&self, name: &str) -> Option<Slot> {
        self.visible.iter().rev().find(|(known, _)| *known == name).map(|(_, slot)| *slot)
    }
}

struct Parser<'t> {
    lexer: Lexer<'t>,
    budget: &'t mut Budget,
    /// What is left of the current action, with the next token last.
    tokens: Vec<Spaced<'t>>,
    source: &'t [u8],
    /// Whether the current action calls a function that draws.
    draws: bool,
    scope: Scope<'t>,
    nesting: usize,
    definitions: BTreeMap<Str, Arc<Template>>,
}

fn undefined(name: &str) -> String {
    format!("undefined variable \"{name}\"")
}

impl<'t> Parser<'t> {
    fn peek(&self) -> Option<&Token<'t>> {
        self.tokens.last().map(|spaced| &spaced.token)
    }

    fn eat(&mut self, is_wanted: impl FnOnce(&Token) -> bool) -> bool {
        self.tokens.pop_if(|spaced| is_wanted(&spaced.token)).is_some()
    }

    fn expect_close(&self, context: &str) -> Result<()> {
        if self.tokens.is_empty() { Ok(()) } else { Err(Fault::new(format!("unexpected token in {context}"))) }
    }

    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.nesting >= MAX_NESTING {
            return Err(exceeded("blocks and parentheses are nested", MAX_NESTING, "levels"));
        }
        self.nesting += 1;
        let result = read(self);
        self.nesting -= 1;
        result
    }

    fn template(&mut self, ending: Ending) -> Result<Arc<Template>> {
        let outer = mem::replace(&mut self.scope, Scope::new());
        let nodes = self.nodes_until(ending)?;
        Ok(Arc::new(Template { nodes, slots: mem::replace(&mut self.scope, outer).slots }))
    }

    fn nodes_until(&mut self, expected: Ending) -> Result<Box<[Node]>> {
        match self.nodes()? {
            (nodes, ending) if ending == expected => Ok(nodes),
            (_, Ending::File) => Err(Fault::new("unexpected EOF")),
            (_, Ending::End) => Err(Fault::new("unexpected {{end}}")),
            (_, Ending::Else) => Err(Fault::new("unexpected {{else}}")),
        }
    }

    fn nodes(&mut self) -> Result<(Box<[Node]>, Ending)> {
        let (mut nodes, visible) = (Vec::new(), self.scope.visible.len());
        let ending = loop {
            match self.lexer.next(self.budget)? {
                Piece::End => break Ending::File,
                Piece::Text(text) => nodes.push(Node::Text(Str::new(text))),
                Piece::Action { mut tokens, source } => {
                    // Each may be a variable, which is looked for among all that are visible.
                    self.budget.work(tokens.len() * (self.scope.visible.len() / 16))?;
                    tokens.reverse();
                    (self.tokens, self.source) = (tokens, source);
                    if self.eat(|token| matches!(token, Token::Word("else"))) {
                        break Ending::Else;
                    } else if self.eat(|token| matches!(token, Token::Word("end"))) {
                        break self.expect_close("end").map(|()| Ending::End)?;
                    }
                    nodes.extend(self.statement()?);
                }
            }
        };
        self.scope.visible.truncate(visible);
        Ok((nodes.into(), ending))
    }

    fn statement(&mut self) -> Result<Option<Node>> {
        let keyword = match self.peek() {
            Some(Token::Word(
                word @ ("if" | "with" | "range" | "define" | "block" | "template" | "break" | "continue"),
            )) => *word,
            _ => return Ok(Some(Node::Action(self.action("command")?))),
        };
        self.tokens.pop();
        let visible = self.scope.visible.len();
        let node = match keyword {
            "if" | "with" => self.nested(|parser| parser.choice(keyword))?,
            "range" => self.nested(Self::range)?,
            "define" | "block" | "template" => return self.named(keyword),
            _ if self.scope.loops == 0 => return Err(Fault::new(format!("{{{{{keyword}}}}} outside {{{{range}}}}"))),
            _ => self.expect_close(keyword).map(|()| if keyword == "break" { Node::Break } else { Node::Continue })?,
        };
        self.scope.visible.truncate(visible);
        Ok(Some(node))
    }

    fn choice(&mut self, keyword: &str) -> Result<Node> {
        let mut arms = Vec::new();
        loop {
            let action = self.action(keyword)?;
            let (body, ending) = self.nodes()?;
            arms.push(Arm { action, sets_dot: keyword == "with", body });
            if ending != Ending::Else || !self.eat(|token| matches!(token, Token::Word(word) if *word == keyword)) {
                return Ok(Node::Choice(arms.into(), self.otherwise(ending)?));
            }
        }
    }

    fn range(&mut self) -> Result<Node> {
        let action = self.action("range")?;
        self.scope.loops += 1;
        let (body, ending) = self.nodes()?;
        self.scope.loops -= 1;
        Ok(Node::Range(Box::new(Arm { action, sets_dot: true, body }), self.otherwise(ending)?))
    }

    fn otherwise(&mut self, ending: Ending) -> Result<Box<[Node]>> {
        match ending {
            Ending::File => Err(Fault::new("unexpected EOF")),
            Ending::End => Ok(Box::default()),
            Ending::Else => self.expect_close("else").and_then(|()| self.nodes_until(Ending::End)),
        }
    }

    /// `define`, `block` or `template`.
    fn named(&mut self, keyword: &str) -> Result<Option<Node>> {
        let Some(Token::Literal(Value::Str(name))) = self.tokens.pop().map(|spaced| spaced.token) else {
            return Err(Fault::new(format!("{keyword} needs a name in quotes")));
        };
        let action = match keyword {
            "define" if self.nesting > 0 => return Err(Fault::new("unexpected <define> in command")),
            "define" => self.expect_close("define clause").map(|()| None)?,
            "template" if self.tokens.is_empty() => {
                Some(Action { pipeline: Pipeline::default(), line: self.lexer.line, source: None })
            }
            _ => Some(self.action(keyword)?),
        };
        if keyword != "template" {
            let template = self.nested(|parser| parser.template(Ending::End))?;
            if self.definitions.get(&name).is_none_or(|earlier| earlier.is_blank()) {
                self.definitions.insert(name.clone(), template);
            } else if !template.is_blank() {
                return Err(Fault::new(format!("multiple definition of template {name:?}")));
            }
        }
        Ok(action.map(|action| Node::Invoke(name, action)))
    }

    fn action(&mut self, context: &str) -> Result<Action> {
        let pipeline = self.pipeline(context)?;
        if !self.tokens.is_empty() {
            return Err(Fault::new("unexpected right paren"));
        }
        let source = mem::take(&mut self.draws).then(|| Box::new(Str::new(self.source)));
        Ok(Action { pipeline, line: self.lexer.line, source })
    }

    /// The names before a `:=` or a `=`, and whether they are new.
    fn targets(&mut self, context: &str) -> (Vec<&'t str>, bool) {
        let ahead = |index: usize| self.tokens.iter().rev().nth(index).map(|spaced| &spaced.token);
        let names = match (ahead(0), ahead(1), ahead(2)) {
            (Some(Token::Variable(key)), Some(Token::Comma), Some(Token::Variable(item))) if context == "range" => {
                vec![*key, *item]
            }
            (Some(Token::Variable(name)), Some(Token::Declare | Token::Assign), _) => vec![*name],
            _ => return (Vec::new(), false),
        };
        let Some(sign @ (Token::Declare | Token::Assign)) = ahead(2 * names.len() - 1) else {
            return (Vec::new(), false);
        };
        let are_new = matches!(sign, Token::Declare);
        self.tokens.truncate(self.tokens.len() - 2 * names.len());
        self.scope.mentioned.extend(&names);
        (names, are_new)
    }

    /// Up to the end of the action, or to a `)`, which is left.
    fn pipeline(&mut self, context: &str) -> Result<Pipeline> {
        let ((names, are_new), mut commands) = (self.targets(context), Vec::new());
        while !matches!(self.peek(), None | Some(Token::Close)) {
            commands.push(self.command(!commands.is_empty())?);
            self.eat(|token| matches!(token, Token::Pipe));
        }
        if commands.is_empty() {
            return Err(Fault::new(format!("missing value for {context}")));
        }
        let mut targets = Vec::new();
        for name in names {
            if are_new && self.scope.slots >= MAX_VARIABLES {
                return Err(exceeded("the variables of a template are", MAX_VARIABLES, "declarations"));
            } else if are_new {
                self.scope.visible.push((name, self.scope.slots));
                self.scope.slots += 1;
            }
            match self.scope.find(name) {
                Some(slot) => targets.push(slot),
                None => commands.push(Expression::Invalid(undefined(name).into())),
            }
        }
        Ok(Pipeline { targets: targets.into(), commands: commands.into() })
    }

    fn command(&mut self, is_piped: bool) -> Result<Expression> {
        let (head, mut arguments) = (self.operand()?, Vec::new());
        while let Some(next) = self.tokens.last().filter(|next| !matches!(next.token, Token::Pipe | Token::Close)) {
            if !next.follows_space {
                return Err(Fault::new("unexpected token in operand"));
            }
            arguments.push(self.operand()?);
        }
        Ok(match head {
            Expression::Call(callee, _) => Expression::Call(callee, arguments.into()),
            Expression::Fields(fields) => {
                Expression::Fields(Box::new(Fields { arguments: arguments.into(), ..*fields }))
            }
            Expression::Constant(_) | Expression::Dot if is_piped => {
                return Err(Fault::new("non executable command in pipeline"));
            }
            Expression::Constant(Value::Missing) => Expression::Invalid("nil is not a command".into()),
            _ if is_piped || !arguments.is_empty() => Expression::Invalid("can't give argument to non-function".into()),
            head => head,
        })
    }

    fn operand(&mut self) -> Result<Expression> {
        let mut names = Vec::new();
        let receiver = match self.tokens.pop().map(|spaced| spaced.token) {
            Some(Token::Field(name)) => {
                names.push(Str::new(name));
                Expression::Dot
            }
            Some(Token::Dot) => return Ok(Expression::Dot),
            Some(Token::Literal(value)) => return Ok(Expression::Constant(value)),
            Some(Token::Word(word @ ("true" | "false"))) => {
                return Ok(Expression::Constant(Value::Bool(word == "true")));
            }
            Some(Token::Word("nil")) => return Ok(Expression::Constant(Value::Missing)),
            Some(Token::Word(name)) => Expression::Call(self.callee(name)?, Box::default()),
            Some(Token::Variable(name)) => match self.scope.find(name) {
                Some(slot) => Expression::Variable(slot),
                None if self.scope.mentioned.contains(name) => Expression::Invalid(undefined(name).into()),
                None => return Err(Fault::new(undefined(name))),
            },
            Some(Token::Open) => {
                let pipeline = self.nested(|parser| parser.pipeline("parenthesized pipeline"))?;
                self.tokens.pop().ok_or_else(|| Fault::new("unclosed left paren"))?;
                Expression::Group(pipeline)
            }
            _ => return Err(Fault::new("unexpected token in command")),
        };
        while let Some(Spaced { token: Token::Field(name), follows_space: false }) = self.tokens.last() {
            names.push(Str::new(name));
            self.tokens.pop();
        }
        Ok(match names.is_empty() {
            true => receiver,
            false => Expression::Fields(Box::new(Fields { receiver, names: names.into(), arguments: Box::default() })),
        })
    }

    fn callee(&mut self, name: &str) -> Result<Callee> {
        if let Some(function) = functions::find(name) {
            self.draws |= function.draws;
            return Ok(Callee::Function(function));
        }
        let special = [Callee::Include, Callee::And, Callee::Or, Callee::Tpl].into_iter().find(|it| it.name() == name);
        special.ok_or_else(|| Fault::new(format!("function \"{name}\" not defined")))
    }
}
