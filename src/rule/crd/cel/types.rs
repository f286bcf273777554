//! CEL's types, and which of them fit one another.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Type<'a> {
    /// Known only when the rule runs.
    Dyn,
    Null,
    Bool,
    Int,
    Uint,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    List(Box<Type<'a>>),
    Map(Box<Type<'a>>, Box<Type<'a>>),
    Optional(Box<Type<'a>>),
    /// The type of a type.
    Of(Box<Type<'a>>),
    Object(Object<'a>),
    /// One of Kubernetes' own, such as `quantity`.
    Named(&'static str),
    /// A type that is yet to be inferred.
    Variable(usize),
}

/// A map with declared fields. Each place in a schema is a type of its own, even if another has the same fields.
#[derive(Debug, Clone, Copy)]
pub(super) struct Object<'a>(pub &'a Value);

impl PartialEq for Object<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl<'a> Type<'a> {
    pub fn list(self) -> Type<'a> {
        Type::List(Box::new(self))
    }

    pub fn optional(self) -> Type<'a> {
        Type::Optional(Box::new(self))
    }

    pub fn map_to(self, value: Type<'a>) -> Type<'a> {
        Type::Map(Box::new(self), Box::new(value))
    }

    pub fn parameters(&self) -> Vec<&Type<'a>> {
        match self {
            Type::List(inner) | Type::Optional(inner) | Type::Of(inner) => vec![inner],
            Type::Map(key, value) => vec![key, value],
            _ => Vec::new(),
        }
    }

    /// With each variable replaced.
    pub fn replacing(&self, replace: &impl Fn(usize) -> Type<'a>) -> Type<'a> {
        match self {
            Type::Variable(number) => replace(*number),
            Type::List(item) => item.replacing(replace).list(),
            Type::Optional(inner) => inner.replacing(replace).optional(),
            Type::Of(inner) => Type::Of(Box::new(inner.replacing(replace))),
            Type::Map(key, value) => key.replacing(replace).map_to(value.replacing(replace)),
            other => other.clone(),
        }
    }

    /// How many types it is made of.
    pub fn weight(&self) -> usize {
        1 + self.parameters().into_iter().map(Type::weight).sum::<usize>()
    }

    /// The parameters of both, side by side, if both are lists, maps or optionals.
    fn paired<'t>(&'t self, other: &'t Type<'a>) -> Option<impl Iterator<Item = (&'t Type<'a>, &'t Type<'a>)>> {
        let is_alike = std::mem::discriminant(self) == std::mem::discriminant(other);
        let is_container = matches!(self, Type::List(_) | Type::Map(..) | Type::Optional(_));
        (is_alike && is_container).then(|| self.parameters().into_iter().zip(other.parameters()))
    }

    fn is_as_general_as(&self, other: &Type<'a>) -> bool {
        match (self, other) {
            (Type::Dyn | Type::Variable(_), _) | (Type::Of(_), Type::Of(_)) => true,
            _ => self.paired(other).map_or(self == other, |mut pairs| pairs.all(|(a, b)| a.is_as_general_as(b))),
        }
    }

    pub fn most_general(&self, other: &Type<'a>) -> Type<'a> {
        if self.is_as_general_as(other) { self } else { other }.clone()
    }

    fn can_be_null(&self) -> bool {
        matches!(
            self,
            Type::Null | Type::Optional(_) | Type::Object(_) | Type::Named(_) | Type::Duration | Type::Timestamp
        )
    }
}

impl fmt::Display for Type<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::List(item) => write!(f, "list({item})"),
            Type::Map(key, value) => write!(f, "map({key}, {value})"),
            Type::Optional(inner) => write!(f, "optional({inner})"),
            Type::Of(_) => f.write_str("type"),
            Type::Object(_) => f.write_str("object"),
            Type::Named(name) => f.write_str(name),
            Type::Variable(_) => f.write_str("T"),
            simple => f.write_str(&format!("{simple:?}").to_lowercase()),
        }
    }
}

/// What has been inferred of the type variables.
#[derive(Default)]
pub(super) struct Inference<'a> {
    bound: BTreeMap<usize, Type<'a>>,
    /// What the attempt under way has overwritten.
    undo: Vec<(usize, Option<Type<'a>>)>,
    count: usize,
}

impl<'a> Inference<'a> {
    /// The first of so many new variables.
    pub fn reserve(&mut self, count: usize) -> usize {
        self.count += count;
        self.count - count
    }

    pub fn fresh(&mut self) -> Type<'a> {
        Type::Variable(self.reserve(1))
    }

    pub fn resolve(&self, of: &Type<'a>) -> Type<'a> {
        of.replacing(&|number| self.bound.get(&number).map_or(Type::Variable(number), |bound| self.resolve(bound)))
    }

    /// The same, with what is still unknown as `dyn`.
    pub fn finish(&self, of: &Type<'a>) -> Type<'a> {
        self.resolve(of).replacing(&|_| Type::Dyn)
    }

    /// Whether each type fits the other of its pair. Unless all do, nothing is inferred.
    pub fn fit<'t>(&mut self, pairs: impl IntoIterator<Item = (&'t Type<'a>, &'t Type<'a>)>) -> bool
    where
        'a: 't,
    {
        self.undo.clear();
        let fits = pairs.into_iter().all(|(a, b)| self.unify(a, b));
        while let Some((number, before)) = self.undo.pop().filter(|_| !fits) {
            match before {
                Some(before) => self.bound.insert(number, before),
                None => self.bound.remove(&number),
            };
        }
        fits
    }

    fn unify(&mut self, a: &Type<'a>, b: &Type<'a>) -> bool {
        if let Type::Variable(number) = b {
            let was_bound = self.bound.contains_key(number);
            let fits = self.bind(*number, a);
            if fits || was_bound {
                return fits;
            }
        }
        match (a, b) {
            (Type::Variable(number), _) => self.bind(*number, b),
            (Type::Dyn, _) | (_, Type::Dyn) | (Type::Of(_), Type::Of(_)) => true,
            (Type::Null, other) | (other, Type::Null) => other.can_be_null(),
            _ => a.paired(b).map_or(a == b, |mut pairs| pairs.all(|(a, b)| self.unify(a, b))),
        }
    }

    fn bind(&mut self, number: usize, to: &Type<'a>) -> bool {
        let before = self.bound.get(&number).cloned();
        let wanted = match &before {
            _ if *to == Type::Variable(number) => return true,
            Some(before) if before == to => return true,
            Some(before) if !self.unify(to, before) => return false,
            Some(before) => to.most_general(before),
            None => to.clone(),
        };
        if self.mentions(&wanted, number) {
            return before.is_some();
        }
        let overwritten = self.bound.insert(number, wanted);
        self.undo.push((number, overwritten));
        true
    }

    fn mentions(&self, within: &Type<'a>, number: usize) -> bool {
        match within {
            Type::Variable(own) => *own == number || self.bound.get(own).is_some_and(|it| self.mentions(it, number)),
            _ => within.parameters().into_iter().any(|inner| self.mentions(inner, number)),
        }
    }
}
