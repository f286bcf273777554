//! One compiled expression or text, and running it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use minijinja::machinery::{self, CodeGenerator, Instruction, Instructions, Token, ast};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, ErrorKind, Value};
use serde_json::Value as Json;

use super::data::{self, Budget, Context};
use super::filters::{self, ENVIRONMENT};
use super::gap::{Fault, gap_of};
use super::reads::Reader;
use super::rewrite::rewrite;
use super::uses::Local;
use super::weigh;
use super::{Read, Use};
use crate::yaml::{Diagnostic, Diagnostics, Place};

/// What starting a program costs, so that loops over tiny ones are bounded too.
const START_FUEL: u64 = 8;
/// minijinja recurses on chains of operators, so an endless one would overflow the stack.
const MAX_TAG_TOKENS: usize = 2000;
/// Likewise on chains of `elif`.
const MAX_BRANCHES: usize = 200;

static SYNTAX: LazyLock<SyntaxConfig> = LazyLock::new(|| {
    let mut syntax = SyntaxConfig::builder();
    syntax.trim_blocks(true).lstrip_blocks(true).keep_trailing_newline(true);
    syntax.build().expect("the default delimiters are valid")
});

/// Not minijinja's `Instructions`, which takes 9 KiB however few it holds.
type Compact<'s> = Vec<Instruction<'s>>;

self_cell::self_cell!(
    struct Code {
        owner: String,
        #[covariant]
        dependent: Compact,
    }
);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Expression,
    Text,
}

#[derive(Clone)]
pub struct Program {
    pub place: Place,
    /// What it reads from its context, loop variables aside.
    pub reads: Vec<Read>,
    pub(crate) uses: Arc<[Use]>,
    /// The path in the context that the whole expression gives, if that is plain.
    pub(super) source: Option<Box<Read>>,
    form: Form,
    code: Arc<Code>,
}

/// A program's source, parsed.
pub(super) enum Syntax<'s> {
    Expression(ast::Expr<'s>),
    Text(ast::Stmt<'s>),
}

impl Syntax<'_> {
    fn parse(source: &str, form: Form) -> Result<Syntax<'_>, minijinja::Error> {
        Ok(match form {
            Form::Expression => Syntax::Expression(machinery::parse_expr(source)?),
            Form::Text => Syntax::Text(machinery::parse(source, "rule", SYNTAX.clone())?),
        })
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message} ({})", place.brief())]
pub struct RenderError {
    pub place: Place,
    pub message: String,
}

impl RenderError {
    pub fn new(place: &Place, message: impl Into<String>) -> RenderError {
        RenderError { place: place.clone(), message: message.into() }
    }

    pub(super) fn from_jinja(place: &Place, error: &minijinja::Error) -> RenderError {
        RenderError::new(
            place,
            match error.kind() {
                ErrorKind::OutOfFuel => "the templates are past the limit on work".into(),
                _ => describe(error),
            },
        )
    }
}

fn describe(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), String::from)
}

/// The expression of a string that is exactly one `{{ expression }}`.
pub(super) fn lone_expression(text: &str) -> Option<&str> {
    if !text.starts_with("{{") || !text.ends_with("}}") {
        return None;
    }
    let tokens: Vec<_> = machinery::tokenize(text, false, SYNTAX.clone()).collect::<Result<_, _>>().ok()?;
    let [(Token::VariableStart, open), inside @ .., (Token::VariableEnd, close)] = &tokens[..] else { return None };
    let alone = !inside.iter().any(|(token, _)| matches!(token, Token::VariableEnd));
    alone.then(|| text.get(open.end_offset as usize..close.start_offset as usize))?
}

impl Program {
    /// Its source: of a lone expression, what stands between the braces.
    pub(crate) fn written(&self) -> &str {
        self.code.borrow_owner()
    }

    pub(super) fn compile(
        source: &str,
        form: Form,
        place: &Place,
        locals: &[Local],
        found: &mut Diagnostics,
    ) -> Option<Program> {
        let (mut reader, mut path) = (Reader::new(place, locals, found), None);
        let code = prepare(source, form).and_then(|source| {
            Code::try_new(source, |source| {
                let mut generator = CodeGenerator::new("rule", source);
                match Syntax::parse(source, form)? {
                    Syntax::Expression(expression) => {
                        reader.expression(&expression, false);
                        let is_traced = |read: &Read| matches!(&*read.root, "children" | "lookups" | "spec");
                        path = reader.source(&expression).filter(is_traced).map(Box::new);
                        generator.compile_expr(&expression);
                    }
                    Syntax::Text(template) => {
                        reader.statement(&template);
                        generator.compile_stmt(&template);
                    }
                }
                Ok(rewrite(&generator.finish().0))
            })
        });
        let (reads, uses) = reader.finish();
        let code = found.keep(code.map_err(|error| syntax_error(source, form, place, &error)))?;
        Some(Program { place: place.clone(), reads, uses: uses.into(), source: path, form, code: Arc::new(code) })
    }

    pub(super) fn syntax(&self) -> Syntax<'_> {
        Syntax::parse(self.code.borrow_owner(), self.form).expect("it was parsed when it was compiled")
    }

    fn run(&self, context: &Context, budget: &mut Budget, text: &mut String) -> Result<Value, RenderError> {
        let blocks = BTreeMap::new();
        let mut run = || {
            let code = self.code.borrow_dependent();
            budget.work(START_FUEL + code.len() as u64 / 16)?;
            let mut instructions = Instructions::new("rule", "");
            for instruction in code {
                instructions.add(instruction.clone());
            }
            let mut output = machinery::make_string_output(text);
            let result =
                machinery::eval(&ENVIRONMENT, &instructions, context.root(), &blocks, &mut output, AutoEscape::None);
            let noted = weigh::take_used();
            budget.work(match &result {
                Ok((_, state)) => state.fuel_levels().map_or(0, |(used, _)| used),
                Err(error) if error.kind() == ErrorKind::OutOfFuel => filters::MAX_FUEL,
                Err(_) => noted,
            })?;
            Ok(result?.0.unwrap_or_default())
        };
        run().map_err(|error| {
            budget.note_fault(&self.place, Fault { gap: gap_of(&error), uses: self.uses.clone() });
            self.fail(&error)
        })
    }

    pub(super) fn fail(&self, error: &minijinja::Error) -> RenderError {
        RenderError::from_jinja(&self.place, error)
    }

    pub(super) fn value(&self, context: &Context, budget: &mut Budget) -> Result<Value, RenderError> {
        self.run(context, budget, &mut String::new())
    }

    pub(super) fn text(&self, context: &Context, budget: &mut Budget) -> Result<String, RenderError> {
        let mut text = String::new();
        self.run(context, budget, &mut text)?;
        budget.output(text.len()).map_err(|error| self.fail(&error))?;
        Ok(text)
    }

    /// The expression's value; nothing for none.
    pub fn json(&self, context: &Context, budget: &mut Budget) -> Result<Option<Json>, RenderError> {
        let value = self.value(context, budget)?;
        let json = data::to_json(&value, budget).map_err(|error| self.fail(&error))?;
        Ok(Some(json).filter(|json| !json.is_null()))
    }

    /// Whether the expression is true; nothing for none.
    pub fn truth(&self, context: &Context, budget: &mut Budget) -> Result<Option<bool>, RenderError> {
        let value = self.value(context, budget)?;
        Ok((!data::is_none(&value)).then(|| value.is_true()))
    }

    /// Where it first has this word as a string.
    pub(super) fn mention(&self, word: &str) -> Option<usize> {
        ['\'', '"'].iter().filter_map(|quote| self.code.borrow_owner().find(&format!("{quote}{word}{quote}"))).min()
    }

    pub fn holds(&self, context: &Context, budget: &mut Budget) -> Result<bool, RenderError> {
        Ok(self.truth(context, budget)? == Some(true))
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(self.code.borrow_owner()).finish()
    }
}

/// Puts a variable into each `~` and `*`. Else minijinja would work out constants while compiling, where it prints
/// `True` and has no limit on size.
fn prepare(source: &str, form: Form) -> Result<String, minijinja::Error> {
    let mut prepared = String::new();
    let (mut copied, mut in_tag, mut branches, mut starts_argument) = (0, 0, 0, false);
    for token in machinery::tokenize(source, form == Form::Expression, SYNTAX.clone()) {
        let (token, span) = token?;
        in_tag = if matches!(token, Token::VariableEnd | Token::BlockEnd) { 0 } else { in_tag + 1 };
        branches += usize::from(matches!(token, Token::Ident("elif")));
        if in_tag > MAX_TAG_TOKENS {
            return Err(data::invalid(format!("the expression is past the limit of {MAX_TAG_TOKENS} tokens")));
        }
        if branches > MAX_BRANCHES {
            return Err(data::invalid(format!("the text is past the limit of {MAX_BRANCHES} `elif`")));
        }
        let neutral = match token {
            Token::Tilde => Some((filters::NOTHING, " ~")),
            Token::Mul if !starts_argument => Some((filters::ONCE, " *")),
            _ => None,
        };
        if let (Some((operand, operator)), Some(before)) = (neutral, source.get(copied..span.end_offset as usize)) {
            prepared.extend([before, " ", operand, operator]);
            copied = span.end_offset as usize;
        }
        starts_argument = matches!(token, Token::ParenOpen | Token::Comma);
    }
    Ok(prepared + &source[copied..])
}

fn syntax_error(source: &str, form: Form, place: &Place, error: &minijinja::Error) -> Diagnostic {
    let line = source.lines().nth(error.line().unwrap_or(1).saturating_sub(1)).unwrap_or(source).trim();
    let is_go = ["{{ .", "{{.", "{{- .", "{{ $", "{{$"].iter().any(|start| place.text().contains(start));
    let help = if is_go {
        "this is Jinja, so write `spec.size`, not `.spec.size`; put `{% raw %}` and `{% endraw %}` around braces meant for another program"
    } else if ["&&", "||"].iter().any(|operator| source.contains(operator)) && form == Form::Expression {
        "write `and`, `or` and `not`"
    } else if source.contains("{#") {
        "`{#` opens a Jinja comment; put `{% raw %}` and `{% endraw %}` around text that has it"
    } else if form == Form::Expression && source.contains("{{") {
        "this is an expression already: leave out the inner braces"
    } else {
        "check that every brace, quote and block is closed, and every operator has its operands"
    };
    Diagnostic::error(&place.find(line), format!("invalid template: {}", describe(error))).help(help)
}
