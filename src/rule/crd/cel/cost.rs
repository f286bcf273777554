//! The API server's estimate of what an expression can cost.
//!
//! Its quirks are kept, since they decide: a map's keys count as empty, and a value that the server has lost track of
//! is either without bound or as large as `self`.

use serde_json::Value;

use super::checker::Typed;
use super::estimate::{Estimate, MAX_CAUSES};
use super::prices::{self, Argument};
use super::syntax::{ACCUMULATOR, Call, Expr, Fold, Kind, Literal, OptMap, Selection, descend};
use super::types::Type;
use super::view;

const NEW_LIST: u64 = 10;
const NEW_MAP: u64 = 30;

#[derive(Debug, Default)]
pub(in crate::rule::crd) struct Cost {
    pub units: u64,
    /// The keywords that would lower it, each with the path from `self` to where it is missing.
    pub missing: Vec<(String, &'static str)>,
    /// Whether it depends on the size of a value that no keyword can bound.
    pub is_incalculable: bool,
}

pub(super) fn estimate(expr: &Expr, typed: &Typed, root: &Value) -> Cost {
    let mut estimator = Estimator { typed, root, scope: Vec::new(), missing: Vec::new() };
    let Estimate { max, causes, .. } = estimator.walk(expr).cost;
    let missing = estimator.missing.into_iter().enumerate().filter(|(bit, _)| causes >> bit & 1 == 1);
    Cost { units: max, missing: missing.map(|(_, it)| it).collect(), is_incalculable: causes >> MAX_CAUSES == 1 }
}

/// Where in the schema a value comes from.
#[derive(Clone, Default)]
enum Origin<'a> {
    #[default]
    Computed,
    Declared(&'a Value, String),
    Key,
    Lost,
}

enum Step<'s> {
    Field(&'s str),
    Element,
    Key,
    Index,
}

/// The sizes of what is in a list or map that the rule builds.
#[derive(Clone, Copy)]
struct Contents {
    is_list: bool,
    key: Estimate,
    value: Estimate,
}

impl Contents {
    fn either(a: Option<Contents>, b: Option<Contents>) -> Option<Contents> {
        a.zip(b).map(|(a, b)| Contents { key: a.key.or(b.key), value: a.value.or(b.value), ..a })
    }
}

#[derive(Clone, Default)]
struct Node<'a> {
    cost: Estimate,
    size: Option<Estimate>,
    contents: Option<Contents>,
    origin: Origin<'a>,
}

impl Node<'_> {
    fn costing(cost: Estimate) -> Self {
        Node { cost, ..Node::default() }
    }

    fn size(&self) -> Estimate {
        self.size.unwrap_or(Estimate::UNKNOWN)
    }
}

fn total(nodes: &[Node]) -> Estimate {
    nodes.iter().fold(Estimate::default(), |sum, node| sum.plus(node.cost))
}

fn largest(nodes: &[Node]) -> Estimate {
    nodes.iter().map(Node::size).reduce(Estimate::or).unwrap_or_default()
}

fn scalar_size(of: &Type) -> Option<Estimate> {
    match of {
        Type::Optional(inner) => scalar_size(inner),
        Type::Bool | Type::Int | Type::Uint | Type::Double | Type::Duration | Type::Timestamp => {
            Some(Estimate::exactly(1))
        }
        _ => None,
    }
}

struct Estimator<'a> {
    typed: &'a Typed<'a>,
    root: &'a Value,
    scope: Vec<(&'a str, Node<'a>)>,
    missing: Vec<(String, &'static str)>,
}

impl<'a> Estimator<'a> {
    fn own(&self) -> Origin<'a> {
        Origin::Declared(self.root, String::new())
    }

    fn follow(&self, from: &Origin<'a>, step: Step) -> Origin<'a> {
        let Origin::Declared(schema, path) = from else {
            return if matches!(from, Origin::Computed) { self.own() } else { Origin::Lost };
        };
        let (inner, path) = match step {
            Step::Field(name) => (view::field(schema, name), format!("{path}.{name}")),
            Step::Element => (view::element(schema), format!("{path}[*]")),
            Step::Key if matches!(view::type_of(schema), Some(Type::Map(..))) => return Origin::Key,
            Step::Key | Step::Index => return Origin::Lost,
        };
        inner.map_or(Origin::Lost, |inner| Origin::Declared(inner, path))
    }

    fn declared_size(&mut self, origin: &Origin) -> Option<Estimate> {
        let Origin::Declared(schema, path) = origin else {
            return matches!(origin, Origin::Key).then(Estimate::default);
        };
        let (max, keyword) = view::max_size(schema);
        let bit = keyword.map(|keyword| {
            self.missing.iter().position(|(known, _)| known == path).unwrap_or_else(|| {
                self.missing.push((path.clone(), keyword));
                self.missing.len() - 1
            })
        });
        self.missing.truncate(MAX_CAUSES);
        Some(Estimate { min: 0, max, causes: bit.filter(|bit| *bit < MAX_CAUSES).map_or(0, |bit| 1 << bit) })
    }

    fn walk(&mut self, expr: &'a Expr) -> Node<'a> {
        let mut node = descend(|| self.node(expr));
        let known = self.declared_size(&node.origin).or_else(|| scalar_size(self.typed.of(expr)));
        node.size = if matches!(expr.kind, Kind::Ident(_)) { known.or(node.size) } else { node.size.or(known) };
        node
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) -> Vec<Node<'a>> {
        exprs.into_iter().map(|expr| self.walk(expr)).collect()
    }

    fn node(&mut self, expr: &'a Expr) -> Node<'a> {
        let (one, sized) = (Estimate::exactly(1), |size: usize| Some(Estimate::exactly(size as u64)));
        match &expr.kind {
            Kind::Literal(Literal::String(text)) => Node { size: sized(text.chars().count()), ..Node::default() },
            Kind::Literal(Literal::Bytes(bytes)) => Node { size: sized(bytes.len()), ..Node::default() },
            Kind::Literal(_) => Node { size: Some(one), ..Node::default() },
            Kind::Ident(name) if let Some((_, local)) = self.scope.iter().rfind(|(known, _)| known == name) => {
                Node { cost: one, ..local.clone() }
            }
            Kind::Ident(_) | Kind::Message(_) => Node { origin: self.own(), ..Node::costing(one) },
            // The name of a type, such as `net.IP`.
            Kind::Select(..) if matches!(self.typed.of(expr), Type::Of(_)) => {
                Node { origin: self.own(), ..Node::costing(one) }
            }
            Kind::Select(operand, name, selection) => {
                let holder = self.walk(operand);
                let has_fields = matches!(self.typed.of(operand), Type::Map(..) | Type::Object(_));
                match selection {
                    Selection::Presence => Node::costing(holder.cost),
                    Selection::Optional => Node::costing(holder.cost.and(1)),
                    Selection::Value => Node {
                        origin: self.follow(&holder.origin, Step::Field(name)),
                        ..Node::costing(holder.cost.and(has_fields.into()))
                    },
                }
            }
            Kind::List(items) => {
                let items = self.all(items.iter().map(|item| &item.value));
                let contents = Some(Contents { is_list: true, key: one, value: largest(&items) });
                Node { size: sized(items.len()), contents, ..Node::costing(total(&items).and(NEW_LIST)) }
            }
            Kind::Map(entries) => {
                let keys = self.all(entries.iter().map(|(key, _)| key));
                let values = self.all(entries.iter().map(|(_, item)| &item.value));
                let contents = Some(Contents { is_list: false, key: largest(&keys), value: largest(&values) });
                Node {
                    size: sized(keys.len()),
                    contents,
                    ..Node::costing(total(&keys).plus(total(&values)).and(NEW_MAP))
                }
            }
            Kind::Call(call) => self.call(expr, call),
            Kind::Fold(fold) => self.fold(fold),
            Kind::OptMap(map) => self.opt_map(map),
        }
    }

    fn call(&mut self, expr: &Expr, call: &'a Call) -> Node<'a> {
        let (args, typed) = (self.all(&call.args), self.typed);
        let mut node = Node::costing(total(&args));
        let is_plain = |of: &Type| matches!(of, Type::List(_) | Type::Map(..));
        match (call.name.as_str(), &args[..]) {
            ("dyn", [arg]) => return Node { cost: arg.cost.and(1), origin: Origin::Computed, ..arg.clone() },
            ("_?_:_", [condition, then, otherwise]) => {
                node.cost = condition.cost.plus(then.cost.or(otherwise.cost));
                node.contents = Contents::either(then.contents, otherwise.contents);
            }
            ("_+_", [left, right]) => node.contents = Contents::either(left.contents, right.contents),
            ("_[_]", [holder, _]) if typed.overloads(expr).iter().any(|it| is_plain(&it.parameters[0])) => {
                node.size = holder.contents.map(|contents| contents.value);
                node.origin = self.follow(&holder.origin, Step::Element);
            }
            _ => {}
        }
        let described = call.args.iter().zip(&args).map(|(expr, arg)| {
            let items = match arg.origin {
                Origin::Declared(..) => self.declared_size(&self.follow(&arg.origin, Step::Element)),
                _ => None,
            };
            Argument { of: typed.of(expr), size: arg.size, item_size: items.unwrap_or(Estimate::UNKNOWN) }
        });
        let (described, mut dearest): (Vec<_>, _) = (described.collect(), Estimate::default());
        for overload in typed.overloads(expr) {
            let (cost, size) = prices::of_call(call, overload, &described);
            dearest = dearest.or(cost);
            node.size = node.size.into_iter().chain(size).reduce(Estimate::or);
        }
        Node { cost: node.cost.plus(dearest), ..node }
    }

    fn fold(&mut self, fold: &'a Fold) -> Node<'a> {
        let (range, start, outer) = (self.walk(&fold.range), self.walk(&fold.start), self.scope.len());
        let is_list = range.contents.map_or(matches!(self.typed.of(&fold.range), Type::List(_)), |it| it.is_list);
        let variable = |step, size| Node { size, origin: self.follow(&range.origin, step), ..Node::default() };
        let key = variable(if is_list { Step::Index } else { Step::Key }, range.contents.map(|it| it.key));
        let value = variable(Step::Element, range.contents.map(|it| it.value));
        let variables = if is_list && fold.variables.len() == 1 { vec![value] } else { vec![key, value] };
        self.scope.push((ACCUMULATOR, start.clone()));
        self.scope.extend(fold.variables.iter().map(String::as_str).zip(variables));
        let (condition, step, result) = (self.walk(&fold.condition), self.walk(&fold.step), self.walk(&fold.result));
        self.scope.truncate(outer);
        let rounds = range.size().times(step.cost.plus(condition.cost));
        let node = Node::costing(range.cost.plus(start.cost).plus(result.cost).plus(rounds));
        if start.contents.is_some() { Node { size: Some(range.size()), contents: step.contents, ..node } } else { node }
    }

    /// As `target.hasValue() ? optional.of(body, with the variable as target.value()) : optional.none()`.
    fn opt_map(&mut self, map: &'a OptMap) -> Node<'a> {
        let target = self.walk(&map.target).cost.and(1);
        self.scope.push((&map.variable, Node::default()));
        let body = self.walk(&map.body).cost;
        self.scope.pop();
        let cost = target.plus(target).plus(body).and(NEW_LIST + u64::from(!map.is_flat));
        Node::costing(cost)
    }
}
