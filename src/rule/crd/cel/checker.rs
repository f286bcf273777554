//! Giving each part of an expression its type, as the API server does when it takes a CRD.

use std::collections::HashMap;

use super::library::{self, Overload};
use super::mistake::Mistake;
use super::parser::is_keyword;
use super::syntax::{ACCUMULATOR, Call, Expr, Fold, Item, Kind, Literal, OptMap, Selection, descend};
use super::types::{Inference, Object, Type};
use super::view;

/// A type can double with each `map`, so its size is bounded.
const MAX_TYPE_WEIGHT: usize = 200;

/// What is known of each node, by its id.
#[derive(Default)]
pub(super) struct Typed<'a> {
    types: HashMap<usize, Type<'a>>,
    overloads: HashMap<usize, Vec<&'static Overload>>,
}

impl<'a> Typed<'a> {
    pub fn of(&self, expr: &Expr) -> &Type<'a> {
        self.types.get(&expr.id).unwrap_or(&Type::Dyn)
    }

    /// Those that a call may turn out to be.
    pub fn overloads(&self, call: &Expr) -> &[&'static Overload] {
        self.overloads.get(&call.id).map_or(&[], Vec::as_slice)
    }
}

pub(super) fn check<'a>(expr: &Expr, variables: Vec<(&str, Type<'a>)>) -> Result<Typed<'a>, Mistake> {
    let scope = variables.into_iter().map(|(name, of)| (name.to_owned(), of)).collect();
    let mut checker = Checker { scope, inference: Inference::default(), typed: Typed::default() };
    checker.check(expr)?;
    checker.typed.types.values_mut().for_each(|of| *of = checker.inference.finish(of));
    Ok(checker.typed)
}

struct Checker<'a> {
    /// The innermost variable comes last.
    scope: Vec<(String, Type<'a>)>,
    inference: Inference<'a>,
    typed: Typed<'a>,
}

type Checked<'a> = Result<Type<'a>, Mistake>;

impl<'a> Checker<'a> {
    fn check(&mut self, expr: &Expr) -> Checked<'a> {
        let mut of = descend(|| self.infer(expr))?;
        if of.weight() > MAX_TYPE_WEIGHT {
            of = Type::Dyn;
        }
        self.typed.types.insert(expr.id, of.clone());
        Ok(of)
    }

    fn resolved(&mut self, expr: &Expr) -> Checked<'a> {
        self.check(expr).map(|of| self.inference.resolve(&of))
    }

    fn variable(&self, name: &str) -> Option<Type<'a>> {
        let declared = self.scope.iter().rfind(|(known, _)| known == name).map(|(_, of)| of.clone());
        declared.or_else(|| Some(Type::Of(Box::new(library::type_named(name)?))))
    }

    fn unknown_variable(&self, name: &str) -> Mistake {
        Mistake::unknown_variable(name, self.scope.iter().map(|it| it.0.as_str()).filter(|it| *it != ACCUMULATOR))
    }

    fn infer(&mut self, expr: &Expr) -> Checked<'a> {
        Ok(match &expr.kind {
            Kind::Literal(Literal::Null) => Type::Null,
            Kind::Literal(Literal::Bool(_)) => Type::Bool,
            Kind::Literal(Literal::Int(_)) => Type::Int,
            Kind::Literal(Literal::Uint(_)) => Type::Uint,
            Kind::Literal(Literal::Double(_)) => Type::Double,
            Kind::Literal(Literal::String(_)) => Type::String,
            Kind::Literal(Literal::Bytes(_)) => Type::Bytes,
            Kind::Ident(name) => self.variable(name).ok_or_else(|| self.unknown_variable(name))?,
            Kind::Message(name) => library::type_named(name).ok_or_else(|| self.unknown_variable(name))?,
            Kind::Select(operand, field, selection) => {
                match expr.dotted().and_then(|it| self.variable(&it.join("."))) {
                    Some(named) => named,
                    None => self.select(operand, field, *selection)?,
                }
            }
            Kind::Call(call) if call.name == "_&&_" || call.name == "_||_" => self.logical(call)?,
            Kind::Call(call) => self.call(expr.id, call)?,
            Kind::List(items) => {
                let items = items.iter().map(|item| self.item(item)).collect::<Result<_, _>>()?;
                self.join(items).list()
            }
            Kind::Map(entries) => {
                let entries = entries.iter().map(|(key, item)| Ok((self.check(key)?, self.item(item)?)));
                let (keys, values) = entries.collect::<Result<_, Mistake>>()?;
                self.join(keys).map_to(self.join(values))
            }
            Kind::Fold(fold) => self.fold(fold)?,
            Kind::OptMap(map) => self.opt_map(map)?,
        })
    }

    fn select(&mut self, operand: &Expr, name: &str, selection: Selection) -> Checked<'a> {
        let (holder, is_optional) = match self.resolved(operand)? {
            Type::Optional(inner) => (*inner, true),
            plain => (plain, selection == Selection::Optional),
        };
        let value = match holder {
            Type::Map(_, value) => *value,
            Type::Object(Object(schema)) => {
                let escaped = if is_keyword(name) { format!("__{name}__") } else { name.into() };
                let of = view::field(schema, &escaped).and_then(view::type_of);
                of.ok_or_else(|| Mistake::unknown_field(name, schema))?
            }
            Type::Dyn | Type::Variable(_) => {
                self.inference.fit([(&Type::Dyn, &holder)]);
                Type::Dyn
            }
            other => {
                let help = match other {
                    _ if name == "size" || name == "length" => "write `.size()`",
                    Type::List(_) => "read the fields of its items, as in `.all(item, item.name != '')`",
                    _ => "`self` is the field that the rule is on; a rule about several goes in `crd.validations`",
                };
                return Err(Mistake::new(format!("reads `{name}` of a {other}, which has no fields"), help).at(name));
            }
        };
        Ok(match selection {
            Selection::Presence => Type::Bool,
            _ if is_optional => value.optional(),
            _ => value,
        })
    }

    fn logical(&mut self, call: &Call) -> Checked<'a> {
        for arg in &call.args {
            let of = self.check(arg)?;
            if !self.inference.fit([(&of, &Type::Bool)]) {
                let message = format!("has a condition that is {} and not bool", self.inference.finish(&of));
                return Err(Mistake::new(message, "compare it with something, or test a field with `has(self.field)`"));
            }
        }
        Ok(Type::Bool)
    }

    fn call(&mut self, id: usize, call: &Call) -> Checked<'a> {
        let declared = library::overloads(&call.name);
        if call.is_method
            && let Some(Kind::Ident(prefix)) = call.args.first().map(|target| &target.kind)
            && self.variable(prefix).is_none()
            && (declared.is_empty() || ["math", "lists", "sets", "strings", "format"].contains(&&**prefix))
        {
            return Err(Mistake::unknown_function(&format!("{prefix}.{}", call.name)));
        } else if declared.is_empty() {
            return Err(Mistake::unknown_function(&call.name));
        }
        let given = call.args.iter().map(|arg| self.check(arg)).collect::<Result<Vec<_>, _>>()?;
        let mut result = None;
        for overload in
            declared.iter().filter(|it| it.is_method == call.is_method && it.parameters.len() == given.len())
        {
            let first = self.inference.reserve(library::VARIABLES);
            let fresh = |of: &Type<'a>| of.replacing(&|number| Type::Variable(first + number));
            let wanted: Vec<Type> = overload.parameters.iter().map(fresh).collect();
            if self.inference.fit(given.iter().zip(&wanted)) {
                self.typed.overloads.entry(id).or_default().push(overload);
                let own = self.inference.resolve(&fresh(&overload.result));
                result = Some(if result.is_none_or(|other| other == own) { own } else { Type::Dyn });
            }
        }
        result.ok_or_else(|| {
            Mistake::no_overload(call, &Vec::from_iter(given.iter().map(|it| self.inference.finish(it))))
        })
    }

    /// What an optional holds.
    fn unwrap(&mut self, of: Type<'a>) -> Checked<'a> {
        let inner = self.inference.fresh();
        if self.inference.fit([(&of, &inner.clone().optional())]) {
            return Ok(self.inference.resolve(&inner));
        }
        Err(Mistake::new(format!("takes {of} for an optional"), "get one with `self.?field` or `optional.of(...)`"))
    }

    fn item(&mut self, item: &Item) -> Checked<'a> {
        let of = self.check(&item.value)?;
        if item.is_optional { self.unwrap(of) } else { Ok(of) }
    }

    fn join(&mut self, types: Vec<Type<'a>>) -> Type<'a> {
        let join = |a: Type<'a>, b| if self.inference.fit([(&a, &b)]) { a.most_general(&b) } else { Type::Dyn };
        types.into_iter().reduce(join).unwrap_or_else(|| self.inference.fresh())
    }

    fn fold(&mut self, fold: &Fold) -> Checked<'a> {
        let (range, start) = (self.resolved(&fold.range)?, self.check(&fold.start)?);
        let types = match range {
            Type::List(item) if fold.variables.len() == 1 => vec![*item],
            Type::List(item) => vec![Type::Int, *item],
            Type::Map(key, value) => vec![*key, *value],
            Type::Dyn | Type::Variable(_) => {
                self.inference.fit([(&Type::Dyn, &range)]);
                vec![Type::Dyn; 2]
            }
            other => {
                return Err(Mistake::new(format!("loops over {other}"), "only a list or a `map[string]T` has items"));
            }
        };
        let outer = self.scope.len();
        self.scope.push((ACCUMULATOR.into(), start.clone()));
        self.scope.extend(fold.variables.iter().cloned().zip(types));
        self.check(&fold.condition)?;
        let step = self.check(&fold.step)?;
        self.inference.fit([(&start, &step)]);
        let result = self.resolved(&fold.result);
        self.scope.truncate(outer);
        result
    }

    fn opt_map(&mut self, map: &OptMap) -> Checked<'a> {
        let value = self.check(&map.target).and_then(|target| self.unwrap(target))?;
        self.scope.push((map.variable.clone(), value));
        let body = self.resolved(&map.body)?;
        self.scope.pop();
        match body {
            Type::Dyn if map.is_flat => Ok(Type::Dyn),
            _ if map.is_flat => self.unwrap(body).map(Type::optional),
            _ => Ok(body.optional()),
        }
    }
}
