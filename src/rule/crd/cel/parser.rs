//! CEL tokens to a syntax tree.
//!
//! The `cel` crate's parser differs from the API server's: it reads `!!x` as `!x`, misreads quotes and raw strings, and
//! lacks the macros with two variables.

use super::lexer::{Token, tokens};
use super::syntax::{Builder, Call, Expr, Item, Kind, Literal, Selection, descend};
use super::{library, macros};

/// The server's limits.
const MAX_LEVELS: usize = 250;
const MAX_LENGTH: usize = 100_000;
const RESERVED: [&str; 17] = [
    "as",
    "break",
    "const",
    "continue",
    "else",
    "for",
    "function",
    "if",
    "import",
    "let",
    "loop",
    "package",
    "namespace",
    "return",
    "var",
    "void",
    "while",
];
/// From the loosest to the tightest.
const OPERATORS: [&[&str]; 5] =
    [&["||"], &["&&"], &["<", "<=", ">=", ">", "==", "!=", "in"], &["+", "-"], &["*", "/", "%"]];

/// Why a text is no expression.
#[derive(Debug, thiserror::Error)]
pub(super) enum Refusal {
    #[error("{0}")]
    Syntax(String),
    #[error("it is past the API server's limit of {MAX_LENGTH} characters or {MAX_LEVELS} levels")]
    TooLarge,
}

impl Refusal {
    pub fn help(&self) -> &'static str {
        match self {
            Refusal::Syntax(_) => "CEL is not Jinja: write `&&`, `||`, `!` and `has(self.field)`",
            Refusal::TooLarge => "split it into several",
        }
    }
}

impl From<String> for Refusal {
    fn from(cause: String) -> Refusal {
        Refusal::Syntax(cause)
    }
}

type Parsed<T = Expr> = Result<T, Refusal>;

/// Whether CEL keeps this word for itself.
pub(super) fn is_keyword(word: &str) -> bool {
    RESERVED.contains(&word) || ["true", "false", "null", "in"].contains(&word)
}

pub(super) fn parse(text: &str) -> Parsed {
    if text.chars().count() > MAX_LENGTH {
        return Err(Refusal::TooLarge);
    }
    let mut parser = Parser { tokens: tokens(text)?, at: 0, depth: 0, build: Builder::default() };
    let expr = parser.expression()?;
    if parser.peek().0 == Token::End { Ok(expr) } else { Err(parser.mismatch()) }
}

struct Parser<'a> {
    tokens: Vec<(Token, &'a str)>,
    at: usize,
    depth: usize,
    build: Builder,
}

/// Counts the node as a level.
fn nested(mut expr: Expr) -> Parsed {
    expr.levels += 1;
    if expr.levels > MAX_LEVELS { Err(Refusal::TooLarge) } else { Ok(expr) }
}

impl<'a> Parser<'a> {
    fn ahead(&self, distance: usize) -> &(Token, &'a str) {
        &self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> &(Token, &'a str) {
        self.ahead(0)
    }

    fn mismatch(&self) -> Refusal {
        Refusal::Syntax(format!("mismatched input '{}'", self.peek().1))
    }

    fn take(&mut self, symbol: &str) -> bool {
        let is_next = *self.peek() == (Token::Symbol, symbol);
        self.at += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, symbol: &str) -> Parsed<()> {
        if self.take(symbol) { Ok(()) } else { Err(self.mismatch()) }
    }

    fn name(&mut self) -> Parsed<&'a str> {
        let &(Token::Name, name) = self.peek() else { return Err(self.mismatch()) };
        self.at += 1;
        Ok(name)
    }

    fn expression(&mut self) -> Parsed {
        self.depth += 1;
        if self.depth > MAX_LEVELS {
            return Err(Refusal::TooLarge);
        }
        let mut expr = descend(|| self.binary(0))?;
        if self.take("?") {
            let then = self.binary(0)?;
            self.expect(":")?;
            let otherwise = descend(|| self.expression())?;
            expr = nested(self.build.call("_?_:_", vec![expr, then, otherwise]))?;
        }
        self.depth -= 1;
        Ok(expr)
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(operators) = OPERATORS.get(level) else { return self.unary() };
        let mut args = vec![self.binary(level + 1)?];
        while let Some(operator) = operators.iter().find(|operator| self.take(operator)) {
            args.push(self.binary(level + 1)?);
            if level > 1 || self.peek().1 != *operator {
                let call = self.build.call(&format!("_{operator}_"), args);
                args = vec![if level > 1 { nested(call)? } else { call }];
            }
        }
        Ok(args.swap_remove(0))
    }

    fn is_at_negative_number(&self) -> bool {
        self.peek().1 == "-" && matches!(self.ahead(1).0, Token::Int(_) | Token::Literal(Literal::Double(_)))
    }

    fn unary(&mut self) -> Parsed {
        let operator = if self.peek().1 == "!" { "!" } else { "-" };
        let mut is_applied = false;
        while !self.is_at_negative_number() && self.take(operator) {
            is_applied = !is_applied;
        }
        let operand = self.member()?;
        Ok(if is_applied { self.build.call(&format!("{operator}_"), vec![operand]) } else { operand })
    }

    fn member(&mut self) -> Parsed {
        let mut expr = self.primary()?;
        loop {
            let outer = if self.take(".") {
                let selection = if self.take("?") { Selection::Optional } else { Selection::Value };
                let name = self.name()?;
                if selection == Selection::Value && self.take("(") {
                    self.method(expr, name)?
                } else {
                    self.build.node(Kind::Select(Box::new(expr), name.into(), selection))
                }
            } else if self.take("[") {
                let name = if self.take("?") { "_[?_]" } else { "_[_]" };
                let index = self.expression()?;
                self.expect("]")?;
                self.build.call(name, vec![expr, index])
            } else if let Some(name) = (self.peek().1 == "{").then(|| expr.dotted()).flatten() {
                self.take("{");
                self.sequence("}", |parser| {
                    parser.take("?");
                    parser.name()?;
                    parser.expect(":").and_then(|()| parser.expression())
                })?;
                self.build.node(Kind::Message(name.join(".")))
            } else {
                return Ok(expr);
            };
            expr = nested(outer)?;
        }
    }

    fn method(&mut self, target: Expr, name: &str) -> Parsed {
        let mut args = self.sequence(")", Self::expression)?;
        if macros::is_macro(name, args.len()) {
            return Ok(macros::expand(&self.build, target, name, args)?);
        }
        if let Kind::Ident(namespace) = &target.kind
            && let qualified = format!("{namespace}.{name}")
            && !library::overloads(&qualified).is_empty()
        {
            return Ok(self.build.call(&qualified, args));
        }
        args.insert(0, target);
        Ok(self.build.node(Kind::Call(Call { name: name.into(), is_method: true, args })))
    }

    /// Items up to a closing bracket. A comma may come last, except among arguments.
    fn sequence<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while self.peek().1 != close && self.peek().1 != "," {
            items.push(item(self)?);
            if self.ahead(1).1 == close || !self.take(",") {
                break;
            }
        }
        if close != ")" {
            self.take(",");
        }
        self.expect(close).map(|()| items)
    }

    fn primary(&mut self) -> Parsed {
        let kind = if self.take("(") {
            let inner = self.expression()?;
            return self.expect(")").map(|()| inner);
        } else if self.take("[") {
            Kind::List(self.sequence("]", |parser| {
                let is_optional = parser.take("?");
                Ok(Item { is_optional, value: parser.expression()? })
            })?)
        } else if self.take("{") {
            Kind::Map(self.sequence("}", |parser| {
                let (is_optional, key) = (parser.take("?"), parser.expression()?);
                parser.expect(":")?;
                Ok((key, Item { is_optional, value: parser.expression()? }))
            })?)
        } else if self.take(".") || self.peek().0 == Token::Name {
            self.named()?
        } else {
            Kind::Literal(self.literal()?)
        };
        Ok(self.build.node(kind))
    }

    fn named(&mut self) -> Parsed<Kind> {
        let name = self.name()?;
        if RESERVED.contains(&name) {
            return Err(format!("`{name}` is a reserved word").into());
        }
        if !self.take("(") {
            return Ok(Kind::Ident(name.into()));
        }
        let mut args = self.sequence(")", Self::expression)?;
        if name != "has" || args.len() != 1 {
            return Ok(Kind::Call(Call { name: name.into(), is_method: false, args }));
        }
        match args.swap_remove(0).kind {
            Kind::Select(operand, field, Selection::Value | Selection::Presence) => {
                Ok(Kind::Select(operand, field, Selection::Presence))
            }
            _ => Err(Refusal::Syntax(
                "`has` takes a field, as in `has(self.size)`; for a key write `'key' in self.labels`".into(),
            )),
        }
    }

    fn literal(&mut self) -> Parsed<Literal> {
        let is_negative = self.is_at_negative_number() && self.take("-");
        let literal = match self.peek() {
            (Token::Int(size), text) => {
                let value = if is_negative { -i128::from(*size) } else { i128::from(*size) };
                Literal::Int(value.try_into().map_err(|_| format!("the number {text} is out of range"))?)
            }
            (Token::Literal(Literal::Double(value)), _) if is_negative => Literal::Double(-value),
            (Token::Literal(literal), _) => literal.clone(),
            _ => return Err(self.mismatch()),
        };
        self.at += 1;
        Ok(literal)
    }
}
