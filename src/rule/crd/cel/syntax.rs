//! The syntax tree of a CEL expression, with its macros expanded as the API server expands them.

/// What a comprehension calls the value that it builds. No rule can spell it.
pub(super) const ACCUMULATOR: &str = "@result";

#[derive(Debug)]
pub(super) struct Expr {
    /// Its index in the tables of the type checker.
    pub id: usize,
    /// How many operators, fields, methods and indexes are inside one another, as the server counts them.
    pub levels: usize,
    pub kind: Kind,
}

#[derive(Debug)]
pub(super) enum Kind {
    Literal(Literal),
    Ident(String),
    Select(Box<Expr>, String, Selection),
    Call(Call),
    List(Vec<Item>),
    Map(Vec<(Expr, Item)>),
    Fold(Box<Fold>),
    OptMap(Box<OptMap>),
    /// `Name{field: value}`
    Message(String),
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Literal {
    Null,
    Bool(bool),
    Int(i64),
    Uint(u64),
    Double(f64),
    String(String),
    Bytes(Vec<u8>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Selection {
    /// `a.b`
    Value,
    /// `has(a.b)`
    Presence,
    /// `a.?b`
    Optional,
}

/// A function or an operator, which has a name such as `_+_`. `&&` and `||` take any number of arguments.
#[derive(Debug)]
pub(super) struct Call {
    pub name: String,
    /// Whether the first argument stands before a dot.
    pub is_method: bool,
    pub args: Vec<Expr>,
}

#[derive(Debug)]
pub(super) struct Item {
    pub value: Expr,
    /// Whether it has a `?`, and is left out where it is none.
    pub is_optional: bool,
}

/// A comprehension, such as `all` or `map`.
#[derive(Debug)]
pub(super) struct Fold {
    pub range: Expr,
    /// An item or a key; or an index or a key, and its value.
    pub variables: Vec<String>,
    pub start: Expr,
    pub condition: Expr,
    pub step: Expr,
    pub result: Expr,
}

/// `optMap` and `optFlatMap`. The server's expansion repeats the target, which would double a chain at each link.
#[derive(Debug)]
pub(super) struct OptMap {
    pub target: Expr,
    pub variable: String,
    pub body: Expr,
    pub is_flat: bool,
}

impl Kind {
    pub fn children(&self) -> Vec<&Expr> {
        match self {
            Kind::Literal(_) | Kind::Ident(_) | Kind::Message(_) => Vec::new(),
            Kind::Select(operand, ..) => vec![operand],
            Kind::Call(call) => call.args.iter().collect(),
            Kind::List(items) => items.iter().map(|item| &item.value).collect(),
            Kind::Map(entries) => entries.iter().flat_map(|(key, item)| [key, &item.value]).collect(),
            Kind::Fold(fold) => vec![&fold.range, &fold.start, &fold.condition, &fold.step, &fold.result],
            Kind::OptMap(map) => vec![&map.target, &map.body],
        }
    }
}

impl Expr {
    /// The names of a chain such as `self.a.b`.
    pub fn dotted(&self) -> Option<Vec<&str>> {
        let (mut names, mut expr) = (Vec::new(), self);
        while let Kind::Select(operand, field, Selection::Value) = &expr.kind {
            names.push(field.as_str());
            expr = operand;
        }
        let Kind::Ident(root) = &expr.kind else { return None };
        names.push(root);
        names.reverse();
        Some(names)
    }

    pub fn text(&self) -> Option<&str> {
        if let Kind::Literal(Literal::String(text)) = &self.kind { Some(text) } else { None }
    }

    /// The expressions in it, itself included, but for those in a macro that has a variable of this name.
    pub fn outside_scopes_of(&self, variable: &str) -> Vec<&Expr> {
        let (mut found, mut left) = (Vec::new(), vec![self]);
        while let Some(expr) = left.pop() {
            found.push(expr);
            match &expr.kind {
                Kind::Fold(fold) if fold.variables.iter().any(|it| it == variable) => left.push(&fold.range),
                Kind::OptMap(map) if map.variable == variable => left.push(&map.target),
                kind => left.extend(kind.children().into_iter().rev()),
            }
        }
        found
    }

    pub fn reads(&self, variable: &str) -> bool {
        self.outside_scopes_of(variable).iter().any(|it| matches!(&it.kind, Kind::Ident(name) if name == variable))
    }
}

/// Makes nodes, and numbers them.
#[derive(Default)]
pub(super) struct Builder {
    count: std::cell::Cell<usize>,
}

impl Builder {
    pub fn node(&self, kind: Kind) -> Expr {
        let levels = kind.children().iter().map(|child| child.levels).max().unwrap_or_default();
        Expr { id: self.count.replace(self.count.get() + 1), levels, kind }
    }

    pub fn literal(&self, literal: Literal) -> Expr {
        self.node(Kind::Literal(literal))
    }

    pub fn call(&self, name: &str, args: Vec<Expr>) -> Expr {
        self.node(Kind::Call(Call { name: name.into(), is_method: false, args }))
    }
}

/// Runs one level of a walk over a tree, on more stack if little is left.
pub(super) fn descend<T>(level: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(128 << 10, 2 << 20, level)
}
