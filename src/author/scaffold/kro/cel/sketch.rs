//! Working back from expressions to objects that would satisfy them. It serves stand-ins, and never a rule.

use kube_cel::cel::IdedExpr;
use kube_cel::cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as cel};
use serde_json::{Value, json};

use super::loops::{Gives, Loop};
use super::syntax::{as_name, as_text, parse, signature};

const MAX_DEPTH: usize = 64;
/// The most items that a list gets because one of them is read by its index.
const MAX_ITEMS: u64 = 8;

/// What each name must hold. Null stands for a value of which nothing is known but that it is there.
pub struct Sketch {
    /// The innermost last.
    names: Vec<(String, Value)>,
    depth: usize,
}

impl Sketch {
    pub fn new<'a>(names: impl IntoIterator<Item = &'a str>) -> Sketch {
        Sketch { names: names.into_iter().map(|name| (name.into(), Value::Null)).collect(), depth: 0 }
    }

    /// Adds what the expression needs to give this value. Where two disagree, the earlier wins.
    pub fn add(&mut self, source: &str, wanted: Value) {
        if let Ok(expression) = parse(source) {
            self.want(&expression, wanted);
        }
    }

    /// What a name must hold, which is then forgotten.
    pub fn take(&mut self, name: &str) -> Value {
        self.slot(name).map(Value::take).unwrap_or_default()
    }

    fn slot(&mut self, name: &str) -> Option<&mut Value> {
        self.names.iter_mut().rfind(|(known, _)| known == name).map(|(_, value)| value)
    }

    fn want(&mut self, expression: &IdedExpr, wanted: Value) {
        if self.depth == MAX_DEPTH {
            return;
        }
        self.depth += 1;
        match (Loop::of(expression), &expression.expr) {
            (Some(each), _) => self.looped(&each, wanted),
            (_, Expr::Ident(name)) => self.slot(name).into_iter().for_each(|slot| blend(slot, &wanted)),
            (_, Expr::Select(select)) if select.test && wanted == false => {}
            (_, Expr::Select(select)) => {
                let value = if select.test { Value::Null } else { wanted };
                self.want(&select.operand, json!({select.field.trim_matches('`'): value}));
            }
            (_, Expr::Call(call)) => self.call(call, wanted),
            (_, Expr::List(list)) => list.elements.iter().for_each(|item| self.want(item, Value::Null)),
            (_, Expr::Map(map)) => {
                for entry in &map.entries {
                    let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
                    self.want(&entry.value, Value::Null);
                }
            }
            _ => {}
        }
        self.depth -= 1;
    }

    /// What `work` asks of a new variable.
    fn variable(&mut self, name: &str, work: impl FnOnce(&mut Self)) -> Value {
        self.names.push((name.into(), Value::Null));
        work(self);
        self.names.pop().map(|(_, value)| value).unwrap_or_default()
    }

    fn looped(&mut self, each: &Loop, wanted: Value) {
        let is_test = each.body().is_none();
        if is_test && wanted == false {
            return self.want(each.range, json!([]));
        }
        let item = self.variable(each.names.last().unwrap_or(&""), |it| {
            each.test.iter().for_each(|test| it.want(test, if is_test { wanted.clone() } else { true.into() }));
            let given = if matches!(each.gives, Gives::List(_)) { wanted[0].clone() } else { Value::Null };
            each.body().into_iter().for_each(|body| it.want(body, given.clone()));
        });
        self.want(each.range, json!([item]));
    }

    fn call(&mut self, call: &CallExpr, wanted: Value) {
        let (name, operands) = signature(call);
        match (name.as_str(), &operands[..]) {
            (cel::LOGICAL_NOT, [a]) => self.want(a, wanted.as_bool().map(|it| !it).into()),
            (cel::LOGICAL_AND | cel::LOGICAL_OR, [a, b]) => {
                let needs_both = wanted == (name == cel::LOGICAL_AND);
                // One side is enough, and `!has(a.b) || a.b == 1` is met by its first.
                self.want(a, wanted.clone());
                if needs_both || wanted.is_null() {
                    self.want(b, wanted);
                }
            }
            (cel::CONDITIONAL, [test, yes, no]) => {
                self.want(test, Value::Null);
                [yes, no].iter().for_each(|side| self.want(side, wanted.clone()));
            }
            (cel::EQUALS | cel::NOT_EQUALS, [a, b]) if wanted == (name == cel::EQUALS) => {
                self.want(a, known(b));
                self.want(b, known(a));
            }
            (cel::GREATER | cel::GREATER_EQUALS, [a, b]) | (cel::LESS | cel::LESS_EQUALS, [b, a]) => {
                let [least, most] = [b, a].map(|side| known(side));
                let above = least.as_i64().map(|it| it.saturating_add(1).into());
                self.want(a, above.unwrap_or(if least.is_null() { 1.into() } else { least }));
                self.want(b, most.as_i64().map_or(0, |it| it.saturating_sub(1)).into());
            }
            (cel::IN, [a, IdedExpr { expr: Expr::List(list), .. }]) if wanted == true => {
                self.want(a, list.elements.first().map(known).unwrap_or_default());
            }
            (cel::INDEX | cel::OPT_INDEX | cel::OPT_SELECT, [holder, key]) => match (as_text(key), known(key).as_u64())
            {
                (Some(key), _) => self.want(holder, json!({key: wanted})),
                (_, index) => {
                    self.want(holder, (0..=index.unwrap_or(0).min(MAX_ITEMS)).map(|_| wanted.clone()).collect())
                }
            },
            ("orValue", [a, b]) => self.want(a, if wanted.is_null() { type_of(known(b)) } else { wanted }),
            ("value" | "dyn", [a]) => self.want(a, wanted),
            ("first" | "last" | "join", [list, ..]) => self.want(list, json!([wanted])),
            ("startsWith" | "endsWith" | "contains", [a, b]) if wanted == true => self.want(a, known(b)),
            ("cel.bind", [variable, value, body]) => {
                let needed = self.variable(as_name(variable).unwrap_or_default(), |it| it.want(body, wanted));
                self.want(value, needed);
            }
            _ => {
                let is_arithmetic = [cel::SUBSTRACT, cel::MULTIPLY, cel::DIVIDE, cel::MODULO, "int"].contains(&&*name);
                let is_numeric = is_arithmetic || name == cel::ADD && operands.iter().any(|it| known(it).is_number());
                operands.iter().for_each(|it| self.want(it, is_numeric.then_some(1).into()));
            }
        }
    }
}

/// A constant, or a template for a field of the object's own spec or metadata. Null for anything else.
fn known(expression: &IdedExpr) -> Value {
    let (mut keys, mut rest) = (Vec::new(), expression);
    while let Expr::Select(select) = &rest.expr {
        keys.insert(0, &*select.field);
        rest = &select.operand;
    }
    match (&rest.expr, &keys[..]) {
        (Expr::Literal(LiteralValue::String(text)), []) if !text.inner().contains('{') => text.inner().into(),
        (Expr::Literal(LiteralValue::Boolean(value)), []) => (*value.inner()).into(),
        (Expr::Literal(LiteralValue::Int(value)), []) => (*value.inner()).into(),
        (Expr::Ident(name), ["spec" | "metadata", ..]) if name != "schema" => {
            format!("{{{{ {} }}}}", keys.join(".")).into()
        }
        _ => Value::Null,
    }
}

/// Some value of a fallback's type.
fn type_of(fallback: Value) -> Value {
    match fallback {
        Value::Bool(_) => true.into(),
        Value::Number(_) => 1.into(),
        _ => Value::Null,
    }
}

/// Adds what `into` leaves open. A list's item that fits none of those there becomes a further one.
pub fn blend(into: &mut Value, more: &Value) {
    match (into, more) {
        (into @ Value::Null, _) => *into = more.clone(),
        (Value::Object(into), Value::Object(more)) => {
            more.iter().for_each(|(key, value)| blend(into.entry(key).or_insert(Value::Null), value));
        }
        (Value::Array(into), Value::Array(more)) => {
            for (index, item) in more.iter().enumerate() {
                match into.iter_mut().skip(index).find(|known| fits(known, item)) {
                    Some(known) => blend(known, item),
                    None => into.push(item.clone()),
                }
            }
        }
        _ => {}
    }
}

/// Only the keys of the items themselves tell them apart, so that a collection's objects become one.
fn fits(a: &Value, b: &Value) -> bool {
    let differ = |a: &Value, b: &Value| [a, b].iter().all(|it| it.is_string() || it.is_number()) && a != b;
    !differ(a, b) && a.as_object().into_iter().flatten().all(|(key, value)| !differ(value, &b[key]))
}
