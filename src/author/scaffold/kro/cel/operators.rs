//! CEL's operators in Jinja.

use kube_cel::cel::common::ast::operators as cel;

use super::term::{Level, Term};
use crate::kinds::Shape;

/// None if it is no operator.
pub fn apply(name: &str, operands: &[Term]) -> Option<Term> {
    let term = match (name, operands) {
        (cel::LOGICAL_NOT, [a]) => a.negated(),
        (cel::NEGATE, [a]) => Term::new(format!("-{}", a.at(Level::Atom)), Level::Sum, a.shape.clone(), &[a]),
        (cel::EQUALS, [a, b]) => {
            let fails_safe = a.is_plain() && b.is_plain() && (a.needs.is_empty() || b.needs.is_empty());
            Term { fails_safe, ..a.compare("==", b) }
        }
        (cel::NOT_EQUALS | cel::LESS | cel::LESS_EQUALS | cel::GREATER | cel::GREATER_EQUALS, [a, b]) => {
            a.compare(name.trim_matches('_'), b)
        }
        (cel::IN, [a, b]) => a.compare("in", b),
        (cel::ADD, [a, b]) if either(a, b, &Shape::String) => a.concat(b),
        (cel::ADD, [a, b]) => arithmetic(a, "+", b, Level::Sum),
        (cel::SUBSTRACT, [a, b]) => arithmetic(a, "-", b, Level::Sum),
        (cel::MULTIPLY, [a, b]) => arithmetic(a, "*", b, Level::Product),
        (cel::DIVIDE, [a, b]) if either(a, b, &Shape::Number) => arithmetic(a, "/", b, Level::Product),
        (cel::DIVIDE, [a, b]) if either(a, b, &Shape::Integer) => quotient(a, b),
        (cel::DIVIDE, [a, b]) => {
            let are_whole = a.is("integer").and(&b.is("integer"));
            let exact = arithmetic(a, "/", b, Level::Product);
            Term { needs: exact.needs.clone(), shape: Shape::Any.into(), ..are_whole.choose(&quotient(a, b), &exact) }
        }
        (cel::MODULO, [a, b]) => arithmetic(a, "-", &arithmetic(b, "*", &quotient(a, b), Level::Product), Level::Sum),
        _ => return None,
    };
    Some(term)
}

/// CEL's operands are of one type, so either tells it.
fn either(a: &Term, b: &Term, shape: &Shape) -> bool {
    *a.shape == *shape || *b.shape == *shape
}

pub fn arithmetic(a: &Term, operator: &str, b: &Term, level: Level) -> Term {
    a.infix(operator, b, level, if *a.shape == Shape::Any { &b.shape } else { &a.shape }.clone())
}

/// CEL rounds toward zero, where `//` and `%` round down.
fn quotient(a: &Term, b: &Term) -> Term {
    arithmetic(a, "/", b, Level::Product).filter("int", &[], Shape::Integer)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Logic {
    And,
    Or,
}

impl Logic {
    pub fn of(name: &str) -> Option<Logic> {
        [(cel::LOGICAL_AND, Logic::And), (cel::LOGICAL_OR, Logic::Or)].iter().find(|it| it.0 == name).map(|it| it.1)
    }

    /// The paths that are there whenever the right side is asked.
    fn proven_by(self, left: &Term) -> &[String] {
        if self == Logic::And { &left.if_true } else { &left.if_false }
    }

    pub fn join(self, a: &Term, b: &Term) -> Term {
        if self == Logic::And { a.and(b) } else { a.or(b) }
    }

    /// Whether this side settles the result alone.
    fn settles(self, side: &Term) -> Term {
        if self == Logic::And { side.negated() } else { side.clone() }
    }

    /// What holds whenever the right side is asked.
    pub fn asks_right(self, left: &Term) -> Term {
        let is_open = if self == Logic::And { left.clone() } else { left.negated() };
        match left.guard().filter(|_| self.proven_by(left).is_empty()) {
            Some(has_left) => has_left.negated().or(&is_open),
            None => is_open,
        }
    }

    /// In CEL either side settles the result, even if the other lacks a value.
    pub fn apply(self, a: &Term, b: &Term) -> Term {
        let may_overtake = self.proven_by(a).is_empty() && !a.needs.iter().all(|need| b.needs.contains(need));
        let mut term = match a.guard().filter(|_| may_overtake) {
            Some(has_a) => {
                let first = if self == Logic::And { has_a.negated().or(a) } else { has_a.and(a) };
                let with_b = |test: Term| b.guard().map_or_else(|| test.clone(), |has_b| has_b.and(&test));
                let is_known = has_a.and(&self.settles(a)).or(&with_b(self.settles(b).or(&has_a)));
                Term { needs: vec![is_known.at(Level::Atom)], ..self.join(&self.join(&first, b), a) }
            }
            None => {
                let mut term = Term { needs: a.needs.clone(), ..self.join(a, b) };
                let rest =
                    Term { needs: b.needs.iter().filter(|it| !a.needs.contains(it)).cloned().collect(), ..b.clone() };
                term.needs.extend(rest.guard().map(|has_b| self.settles(a).or(&has_b).at(Level::Atom)));
                term
            }
        };
        let proven = [self.proven_by(a), self.proven_by(b)].concat();
        *if self == Logic::And { &mut term.if_true } else { &mut term.if_false } = proven;
        term
    }
}
