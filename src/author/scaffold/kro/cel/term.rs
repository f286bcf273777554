//! A Jinja expression, with what is known of its value.

use std::sync::Arc;

use crate::kinds::Shape;

/// Why an expression has no counterpart.
#[derive(Debug)]
pub struct Unconvertible(pub String);

pub type Result<T> = std::result::Result<T, Unconvertible>;

pub fn refuse<T>(why: impl Into<String>) -> Result<T> {
    Err(Unconvertible(why.into()))
}

/// How tightly an expression binds, the loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Choice,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Concatenation,
    Product,
    Filter,
    Atom,
}

/// What it means if a term gives `none`.
#[derive(Clone, Copy, PartialEq)]
pub enum Presence {
    /// It never does.
    Sure,
    /// CEL would have failed, and kro would wait.
    Unsure,
    /// The same, for an item of this list.
    UnsureItems,
    /// That is its value: null, an empty optional or `omit()`.
    Optional,
}

/// What a term's text stands for. A list or a map has the form of its items.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    /// An object whose `data` holds bytes.
    Secret,
    /// An object whose `binaryData` holds bytes.
    ConfigMap,
    /// An instance of another definition.
    Instance,
    /// Its status, where kro writes `state`.
    InstanceStatus,
    /// Bytes, in base64.
    Bytes,
    /// Bytes, in hex.
    Hash,
    Url,
    Address,
    /// A CIDR.
    Range,
    Version,
    Moment,
    Duration,
}

impl Form {
    pub fn describe(self) -> &'static str {
        match self {
            Form::Plain | Form::Secret | Form::ConfigMap | Form::Instance | Form::InstanceStatus => "a value",
            Form::Bytes => "bytes",
            Form::Hash => "a hash",
            Form::Url => "a URL",
            Form::Address => "an address",
            Form::Range => "a CIDR",
            Form::Version => "a version",
            Form::Moment => "a timestamp",
            Form::Duration => "a duration",
        }
    }

    pub fn of_field(self, key: &str) -> Form {
        match (self, key) {
            (Form::Secret, "data") | (Form::ConfigMap, "binaryData") => Form::Bytes,
            (Form::Instance, "status") => Form::InstanceStatus,
            _ if self.is_json() => Form::Plain,
            _ => self,
        }
    }

    /// Whether the value is to CEL what it is to Jinja.
    pub fn is_json(self) -> bool {
        matches!(self, Form::Plain | Form::Secret | Form::ConfigMap | Form::Instance | Form::InstanceStatus)
    }

    /// The form of a value that is one of two.
    pub fn or(self, other: Form) -> Form {
        if self == Form::Plain { other } else { self }
    }
}

#[derive(Clone)]
pub struct Term {
    pub code: String,
    pub level: Level,
    pub shape: Arc<Shape>,
    pub form: Form,
    pub presence: Presence,
    /// Its path in a schema, as in `spec.ports[].name`. Empty if it has none.
    pub origin: String,
    /// The tests that hold, in this order, when CEL has all that it reads.
    pub needs: Vec<String>,
    /// The paths that are there if it is true.
    pub if_true: Vec<String>,
    /// The paths that are there if it is false.
    pub if_false: Vec<String>,
    /// Whether it is simply false while a need is not met.
    pub fails_safe: bool,
}

impl Term {
    /// A term that needs all that its parts do.
    pub fn new(code: impl Into<String>, level: Level, shape: impl Into<Arc<Shape>>, parts: &[&Term]) -> Term {
        let (origin, needs, if_true, if_false, fails_safe) = Default::default();
        let (code, shape, presence) = (code.into(), shape.into(), Presence::Sure);
        let mut term =
            Term { code, level, shape, form: Form::Plain, presence, origin, needs, if_true, if_false, fails_safe };
        parts.iter().flat_map(|part| &part.needs).for_each(|need| term.need(need.clone()));
        term
    }

    pub fn atom(code: impl Into<String>, shape: impl Into<Arc<Shape>>) -> Term {
        Term::new(code, Level::Atom, shape, &[])
    }

    pub fn none() -> Term {
        Term::atom("none", Shape::Any).with(Presence::Optional)
    }

    pub fn text(text: &str) -> Term {
        let escaped = text.chars().map(|c| match c {
            '\\' | '\'' => format!("\\{c}"),
            '\n' => "\\n".into(),
            _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
            _ => c.into(),
        });
        Term::atom(format!("'{}'", escaped.collect::<String>()), Shape::String)
    }

    pub fn with(self, presence: Presence) -> Term {
        Term { presence, ..self }
    }

    pub fn formed(self, form: Form) -> Term {
        Term { form, ..self }
    }

    /// Its text, if it is written out and has no escapes.
    pub fn as_text(&self) -> Option<&str> {
        self.code.strip_prefix('\'')?.strip_suffix('\'').filter(|text| !text.contains(['\'', '\\']))
    }

    pub fn need(&mut self, test: String) {
        if !self.needs.contains(&test) {
            self.needs.push(test);
        }
    }

    /// The code, fit to stand where something of this level is expected.
    pub fn at(&self, level: Level) -> String {
        if self.level >= level { self.code.clone() } else { format!("({})", self.code) }
    }

    /// Whether it is a literal or a path, which cannot fail on `none`.
    pub fn is_plain(&self) -> bool {
        self.level == Level::Atom && !self.code.contains('(')
    }

    pub fn filter(&self, name: &str, arguments: &[&Term], shape: impl Into<Arc<Shape>>) -> Term {
        let written = Vec::from_iter(arguments.iter().map(|it| it.code.as_str())).join(", ");
        let call = if arguments.is_empty() { name.into() } else { format!("{name}({written})") };
        Term::new(format!("{} | {call}", self.at(Level::Filter)), Level::Filter, shape, &[&[self], arguments].concat())
    }

    pub fn length(&self) -> Term {
        self.filter("length", &[], Shape::Integer)
    }

    /// `self is TEST`
    pub fn is(&self, test: &str) -> Term {
        Term::new(format!("{} is {test}", self.at(Level::Filter)), Level::Comparison, Shape::Boolean, &[self])
    }

    /// `self is TEST(operand)`
    pub fn passes(&self, test: &str, operand: &Term) -> Term {
        let code = self.is(&format!("{test}({})", operand.code)).code;
        Term::new(code, Level::Comparison, Shape::Boolean, &[self, operand])
    }

    pub fn matches(&self, pattern: &Term) -> Term {
        self.passes("matching", pattern)
    }

    pub fn replaced(&self, pattern: &str, with: &str) -> Term {
        self.filter("regex_replace", &[&Term::text(pattern), &Term::text(with)], Shape::String)
    }

    /// With the operator between, grouped from the left.
    pub fn infix(&self, operator: &str, other: &Term, level: Level, shape: impl Into<Arc<Shape>>) -> Term {
        let (left, right) = match level {
            Level::Comparison => (Level::Sum, Level::Sum),
            Level::Sum => (level, Level::Concatenation),
            Level::Product => (level, Level::Filter),
            _ => (level, level),
        };
        Term::new(format!("{} {operator} {}", self.at(left), other.at(right)), level, shape, &[self, other])
    }

    pub fn compare(&self, operator: &str, other: &Term) -> Term {
        self.infix(operator, other, Level::Comparison, Shape::Boolean)
    }

    pub fn and(&self, other: &Term) -> Term {
        self.infix("and", other, Level::And, Shape::Boolean)
    }

    pub fn or(&self, other: &Term) -> Term {
        self.infix("or", other, Level::Or, Shape::Boolean)
    }

    pub fn concat(&self, other: &Term) -> Term {
        self.infix("~", other, Level::Concatenation, Shape::String)
    }

    pub fn negated(&self) -> Term {
        let term = Term::new(format!("not {}", self.at(Level::Filter)), Level::Not, Shape::Boolean, &[self]);
        Term { if_true: self.if_false.clone(), if_false: self.if_true.clone(), ..term }
    }

    /// One test for all of its needs, if it has any.
    pub fn guard(&self) -> Option<Term> {
        let level = if self.needs.len() == 1 { Level::Comparison } else { Level::And };
        self.needs.first().map(|_| Term::new(self.needs.join(" and "), level, Shape::Boolean, &[]))
    }

    /// `none` while a need is not met.
    pub fn guarded(self) -> Term {
        match self.guard() {
            Some(guard) => Term { needs: Vec::new(), ..guard.choose(&self, &Term::none()) },
            None => self,
        }
    }

    /// `yes if self else no`
    pub fn choose(&self, yes: &Term, no: &Term) -> Term {
        // A test would take the `if` for its argument.
        let code = format!("{} if {} else {}", yes.at(Level::Sum), self.at(Level::Or), no.code);
        let shape = if *yes.shape == Shape::Any { &no.shape } else { &yes.shape };
        let mut term = Term::new(code, Level::Choice, shape.clone(), &[self]).formed(yes.form.or(no.form));
        match (yes.guard(), no.guard()) {
            (Some(one), Some(other)) => term.need(self.choose(&one, &other).at(Level::Atom)),
            (Some(guard), None) => term.need(self.negated().or(&guard).at(Level::Atom)),
            (None, Some(guard)) => term.need(self.or(&guard).at(Level::Atom)),
            (None, None) => {}
        }
        let is_optional = [yes, no].iter().any(|it| it.presence == Presence::Optional);
        if is_optional { term.with(Presence::Optional) } else { term }
    }

    /// `self[from:to]`
    pub fn slice(&self, from: Option<&Term>, to: Option<&Term>) -> Term {
        let [start, end] = [from, to].map(|bound| bound.map(|it| it.at(Level::Sum)).unwrap_or_default());
        let parts = Vec::from_iter([Some(self), from, to].into_iter().flatten());
        Term::new(format!("{}[{start}:{end}]", self.at(Level::Atom)), Level::Atom, self.shape.clone(), &parts)
            .formed(self.form)
    }

    pub fn list(items: &[&Term]) -> Term {
        let code = format!("[{}]", Vec::from_iter(items.iter().map(|it| it.code.as_str())).join(", "));
        let shape = items.first().map_or_else(|| Shape::Any.into(), |it| it.shape.clone());
        Term::new(code, Level::Atom, Shape::List(shape), items).formed(items.first().map_or(Form::Plain, |it| it.form))
    }

    pub fn map(entries: &[(&Term, &Term)]) -> Term {
        let written = Vec::from_iter(entries.iter().map(|(key, value)| format!("{}: {}", key.code, value.code)));
        let parts = Vec::from_iter(entries.iter().flat_map(|(key, value)| [*key, *value]));
        Term::new(format!("{{{}}}", written.join(", ")), Level::Atom, Shape::Map(Shape::Any.into()), &parts)
    }

    /// The shape of a list's items, or of a map's values.
    pub fn item_shape(&self) -> Arc<Shape> {
        match &*self.shape {
            Shape::List(item) | Shape::Map(item) => item.clone(),
            _ => Shape::Any.into(),
        }
    }

    /// The variable of a loop over it.
    pub fn item(&self, code: &str) -> Term {
        match &*self.shape {
            Shape::Map(_) | Shape::Object(_) => Term::atom(code, Shape::String),
            _ => self.value(code),
        }
    }

    /// A variable for a list's items, or for a map's values.
    pub fn value(&self, code: &str) -> Term {
        Term { origin: format!("{}[]", self.origin), form: self.form, ..Term::atom(code, self.item_shape()) }
    }

    /// A template that gives its value.
    pub fn template(&self) -> String {
        format!("{{{{ {} }}}}", self.code)
    }
}
