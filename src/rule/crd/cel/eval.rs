//! Running an expression on a value of a schema.

use std::collections::HashMap;

use kube_cel::cel::Value;
use kube_cel::cel::objects::Key;

use super::input::Unordered;
use super::library;
use super::parser::is_keyword;
use super::syntax::{ACCUMULATOR, Call, Expr, Fold, Item, Kind, Literal, Selection, descend};
use super::values::{self, Evaluated, Stop, held, no_overload, optional};

/// Nodes and the items that they make. The server gives up on a rule before this.
const MAX_WORK: usize = 20_000_000;

pub(super) fn evaluate<'a>(expr: &'a Expr, variables: &[(&'a str, Value)], unordered: &'a Unordered) -> Evaluated {
    let scope = variables.iter().map(|(name, value)| (*name, Ok(value.clone()))).collect();
    Evaluator { scope, unordered, work: 0 }.value(expr)
}

struct Evaluator<'a> {
    /// An accumulator can hold an error, which a later item may overrule.
    scope: Vec<(&'a str, Evaluated)>,
    unordered: &'a Unordered,
    work: usize,
}

impl<'a> Evaluator<'a> {
    fn value(&mut self, expr: &'a Expr) -> Evaluated {
        self.work += 1;
        if self.work > MAX_WORK { Err(Stop::Unsure) } else { descend(|| self.node(expr)) }
    }

    fn node(&mut self, expr: &'a Expr) -> Evaluated {
        Ok(match &expr.kind {
            Kind::Literal(Literal::Null) => Value::Null,
            Kind::Literal(Literal::Bool(flag)) => Value::Bool(*flag),
            Kind::Literal(Literal::Int(number)) => Value::Int(*number),
            Kind::Literal(Literal::Uint(number)) => Value::UInt(*number),
            Kind::Literal(Literal::Double(number)) => Value::Float(*number),
            Kind::Literal(Literal::String(text)) => text.as_str().into(),
            Kind::Literal(Literal::Bytes(bytes)) => bytes.clone().into(),
            Kind::Ident(name) => self.variable(name)?,
            Kind::Select(operand, name, selection) => select(&self.value(operand)?, name, *selection)?,
            Kind::Call(call) => self.call(call)?,
            Kind::List(items) => {
                items.iter().filter_map(|item| self.item(item).transpose()).collect::<Result<Vec<_>, _>>()?.into()
            }
            Kind::Map(entries) => {
                let mut map = HashMap::new();
                for (key, item) in entries {
                    let key = values::key(self.value(key)?)?;
                    map.extend(self.item(item)?.map(|value| (key, value)));
                }
                map.into()
            }
            Kind::Fold(fold) => self.fold(fold)?,
            Kind::OptMap(map) => {
                let target = self.value(&map.target)?;
                let Some(value) = held(&target).ok_or_else(no_overload)? else { return Ok(target) };
                self.scope.push((&map.variable, Ok(value.clone())));
                let body = self.value(&map.body);
                self.scope.pop();
                if map.is_flat { body? } else { optional(Some(body?)) }
            }
            Kind::Message(_) => return Err(Stop::Unsure),
        })
    }

    fn variable(&mut self, name: &str) -> Evaluated {
        match self.scope.iter_mut().rfind(|(known, _)| *known == name) {
            // A step reads it once, and so can add to it without a copy.
            Some((ACCUMULATOR, Ok(built @ (Value::List(_) | Value::Map(_))))) => {
                Ok(std::mem::replace(built, Value::Null))
            }
            Some((_, value)) => value.clone(),
            None => library::type_named(name).map(|of| values::of_type(&of)).ok_or(Stop::Unsure),
        }
    }

    fn item(&mut self, item: &'a Item) -> Result<Option<Value>, Stop> {
        let value = self.value(&item.value)?;
        if item.is_optional { Ok(held(&value).ok_or_else(no_overload)?.cloned()) } else { Ok(Some(value)) }
    }

    fn flag(&mut self, expr: &'a Expr) -> Result<bool, Stop> {
        if let Value::Bool(flag) = self.value(expr)? { Ok(flag) } else { Err(no_overload()) }
    }

    fn call(&mut self, call: &'a Call) -> Evaluated {
        match (call.name.as_str(), &call.args[..]) {
            ("_&&_" | "_||_", args) => self.logical(args, call.name == "_||_"),
            ("_?_:_", [condition, then, otherwise]) => {
                let chosen = if self.flag(condition)? { then } else { otherwise };
                self.value(chosen)
            }
            ("_==_" | "_!=_", [a, b]) => {
                let (a, b) = (self.value(a)?, self.value(b)?);
                Ok(Value::Bool(self.unordered.equal(&a, &b) == (call.name == "_==_")))
            }
            ("@notFalse", [so_far]) => Ok(Value::Bool(self.flag(so_far).unwrap_or(true))),
            ("or" | "orValue", [first, second]) => {
                let first = self.value(first)?;
                match held(&first).ok_or_else(no_overload)? {
                    Some(value) if call.name == "orValue" => Ok(value.clone()),
                    Some(_) => Ok(first),
                    None => self.value(second),
                }
            }
            (_, args) => {
                let args = args.iter().map(|arg| self.value(arg)).collect::<Result<Vec<_>, _>>()?;
                // The server merges such lists.
                if call.name == "_+_" && args.first().is_some_and(|list| self.unordered.has(list)) {
                    return Err(Stop::Unsure);
                }
                let longest = args.iter().filter_map(values::length).max().unwrap_or_default();
                let value = values::call(call, args)?;
                self.work += values::length(&value).unwrap_or_default().saturating_sub(longest);
                Ok(value)
            }
        }
    }

    /// One operand that is `decisive` settles it, whatever errors the others have.
    fn logical(&mut self, args: &'a [Expr], decisive: bool) -> Evaluated {
        let mut outcome = Ok(Value::Bool(!decisive));
        for arg in args {
            match self.flag(arg) {
                Ok(flag) if flag == decisive => return Ok(Value::Bool(decisive)),
                Err(stop) if outcome.is_ok() || matches!(stop, Stop::Unsure) => outcome = Err(stop),
                _ => {}
            }
        }
        outcome
    }

    fn fold(&mut self, fold: &'a Fold) -> Evaluated {
        let rounds: Vec<Vec<Value>> = match self.value(&fold.range)? {
            Value::List(items) if fold.variables.len() == 1 => items.iter().map(|item| vec![item.clone()]).collect(),
            Value::List(items) => items.iter().zip(0..).map(|(item, at)| vec![Value::Int(at), item.clone()]).collect(),
            Value::Map(map) => {
                let mut entries: Vec<(&Key, &Value)> = map.map.iter().collect();
                entries.sort_by_key(|(key, _)| *key);
                entries.into_iter().map(|(key, value)| vec![key.into(), value.clone()]).collect()
            }
            _ => return Err(no_overload()),
        };
        let (start, outer) = (self.value(&fold.start), self.scope.len());
        self.work += rounds.len();
        self.scope.push((ACCUMULATOR, start));
        for round in rounds {
            if !self.flag(&fold.condition).unwrap_or_default() {
                break;
            }
            self.scope.extend(fold.variables.iter().map(String::as_str).zip(round.into_iter().map(Ok)));
            self.scope[outer].1 = self.value(&fold.step);
            self.scope.truncate(outer + 1);
        }
        let result = self.value(&fold.result);
        self.scope.truncate(outer);
        result
    }
}

fn select(operand: &Value, name: &str, selection: Selection) -> Evaluated {
    let inner = held(operand);
    let found = match inner.unwrap_or(Some(operand)) {
        Some(Value::Map(map)) => {
            let escaped = || is_keyword(name).then(|| map.map.get(&Key::from(format!("__{name}__")))).flatten();
            map.map.get(&Key::from(name)).or_else(escaped).cloned()
        }
        Some(_) => return Err(Stop::Unsure),
        None => None,
    };
    match selection {
        Selection::Presence => Ok(Value::Bool(found.is_some())),
        Selection::Value if inner.is_none() => found.ok_or_else(|| Stop::Failed(format!("No such key: {name}"))),
        _ => Ok(optional(found)),
    }
}
