//! Recognising CEL's macros, and those of them that Jinja's filters can say.

use kube_cel::cel::IdedExpr;
use kube_cel::cel::common::ast::{ComprehensionExpr, Expr, LiteralValue, operators as cel};

use super::syntax::{as_call, as_name, as_text, signature};
use super::term::{Level, Term};
use crate::kinds::Shape;

/// The most ways to pass a test that are written out as filters.
const MAX_ALTERNATIVES: usize = 8;
const LACKING: &str = "unknown";

pub struct Loop<'e> {
    pub names: Vec<&'e str>,
    pub range: &'e IdedExpr,
    pub test: Option<&'e IdedExpr>,
    pub gives: Gives<'e>,
}

#[derive(Clone, Copy)]
pub enum Gives<'e> {
    /// Whether any item passes the test.
    Any,
    All,
    One,
    List(&'e IdedExpr),
    /// A map with the same keys.
    Values(&'e IdedExpr),
    /// The maps that this gives, as one.
    Entries(&'e IdedExpr),
    /// The items, in the order of this key.
    Sorted(&'e IdedExpr),
}

/// One `select` or `reject`.
#[derive(Clone)]
pub struct Clause<'e> {
    /// From the item; empty for the item itself.
    pub path: Vec<&'e str>,
    pub test: &'static str,
    pub operand: Option<&'e IdedExpr>,
    pub rejects: bool,
}

impl Clause<'_> {
    /// The one clause that decides, where any other only asks that its field is there.
    pub fn decisive(clauses: &[Self]) -> Option<&Self> {
        match clauses {
            [only] => Some(only),
            [first, last]
                if first.test == "defined" && !first.rejects && last.test == "ne" && first.path == last.path =>
            {
                Some(last)
            }
            _ => None,
        }
    }

    /// The items that pass. `operand` is the clause's own, in Jinja.
    pub fn apply(&self, items: &Term, operand: Option<Term>) -> Term {
        let (test, operand) = match (self.test, self.operand.and_then(as_text)) {
            ("contains", Some(part)) => ("matching", Some(Term::text(&regex::escape(part)))),
            _ => (self.test, operand),
        };
        let path = (!self.path.is_empty()).then(|| Term::text(&self.path.join(".")));
        let filter = [if self.rejects { "reject" } else { "select" }, path.as_ref().map_or("", |_| "attr")].concat();
        let arguments = [path, Some(Term::text(test)), operand];
        items.filter(&filter, &Vec::from_iter(arguments.iter().flatten()), Shape::Any)
    }
}

impl<'e> Loop<'e> {
    pub fn of(expression: &'e IdedExpr) -> Option<Loop<'e>> {
        let call = match &expression.expr {
            Expr::Comprehension(expanded) => return Loop::of_expanded(expanded),
            Expr::Call(call) => call,
            _ => return None,
        };
        // The parser leaves the macros with two variables as calls.
        let (name, operands) = signature(call);
        if let ("sortBy", [range, variable, key]) = (name.as_str(), &operands[..]) {
            return Some(Loop { names: vec![as_name(variable)?], range, test: None, gives: Gives::Sorted(key) });
        }
        let [range, key, value, rest @ ..] = &operands[..] else { return None };
        let (last, filter) = (*rest.last()?, rest.first().copied().filter(|_| rest.len() == 2));
        let (gives, test) = match name.as_str() {
            "exists" => (Gives::Any, Some(last)),
            "all" => (Gives::All, Some(last)),
            "existsOne" | "exists_one" => (Gives::One, Some(last)),
            "transformList" => (Gives::List(last), filter),
            "transformMap" => (Gives::Values(last), filter),
            "transformMapEntry" => (Gives::Entries(last), filter),
            _ => return None,
        };
        Some(Loop { names: vec![as_name(key)?, as_name(value)?], range, test, gives })
    }

    fn of_expanded(expanded: &'e ComprehensionExpr) -> Option<Loop<'e>> {
        let step = &expanded.loop_step;
        let (gives, test) = if let Some([_, test]) = as_call(step, cel::LOGICAL_OR) {
            (Gives::Any, Some(test))
        } else if let Some([_, test]) = as_call(step, cel::LOGICAL_AND) {
            (Gives::All, Some(test))
        } else {
            let (test, sum) = as_call(step, cel::CONDITIONAL).map_or((None, step), |[test, sum, _]| (Some(test), sum));
            let [_, added] = as_call(sum, cel::ADD)?;
            match &added.expr {
                Expr::List(list) => (Gives::List(list.elements.first()?), test),
                _ => (Gives::One, test),
            }
        };
        Some(Loop { names: vec![&expanded.iter_var], range: &expanded.iter_range, test, gives })
    }

    /// What each item gives, if that is more than whether it passes.
    pub fn body(&self) -> Option<&'e IdedExpr> {
        match self.gives {
            Gives::List(body) | Gives::Values(body) | Gives::Entries(body) | Gives::Sorted(body) => Some(body),
            Gives::Any | Gives::All | Gives::One => None,
        }
    }

    /// The fields that lead from an item to its body, if the body is no more than that.
    pub fn path(&self) -> Option<Vec<&'e str>> {
        let [name] = self.names[..] else { return None };
        self.body().map_or(Some(Vec::new()), |body| path_from(name, body))
    }

    /// The ways to pass its test, each as the clauses that must all hold.
    pub fn alternatives(&self) -> Option<Vec<Vec<Clause<'e>>>> {
        let [name] = self.names[..] else { return None };
        self.test.map_or(Some(vec![Vec::new()]), |test| alternatives(name, test, false))
    }

    /// Its clauses and its path, if it needs no variable.
    pub fn as_filters(&self) -> Option<(Vec<Clause<'e>>, Vec<&'e str>)> {
        let [clauses] = <[_; 1]>::try_from(self.alternatives()?).ok()?;
        Some((clauses, self.path()?))
    }
}

/// What a `for` with these names goes through, and each of its variables.
pub fn turns(range: &Term, names: &[String]) -> (Term, Vec<Term>) {
    let [key, value] = names else { return (range.clone(), names.iter().map(|name| range.item(name)).collect()) };
    let pairs = range.filter("items", &[], Shape::Any);
    let numbers = Term::new(format!("range({})", range.length().code), Level::Atom, Shape::Any, &[]);
    let numbered = numbers.filter("zip", &[range], Shape::Any);
    let (items, shape) = match *range.shape {
        Shape::List(_) => (numbered, Shape::Integer),
        Shape::Any => (range.is("mapping").choose(&pairs, &numbered), Shape::Any),
        _ => (pairs, Shape::String),
    };
    (items, vec![Term::atom(key, shape), range.value(value)])
}

/// What a turn adds to its list where nothing may wait: its item in a map, or a word if the turn lacks a value.
pub fn boxed(test: Option<&Term>, item: &Term) -> Term {
    let added = Term::list(&[&Term::map(&[(&Term::text("item"), item)])]);
    let added = test.map_or_else(|| added.clone(), |test| test.choose(&added, &Term::list(&[])));
    added.guard().map_or_else(|| added.clone(), |guard| guard.choose(&added, &Term::list(&[&Term::text(LACKING)])))
}

/// The items that [`boxed`] gave. It needs every one of them.
pub fn unboxed(mut list: Term) -> Term {
    list.need(list.is("not none").code);
    list.need(Term::text(LACKING).compare("not in", &list).code);
    list.filter("map(attribute='item') | list", &[], Shape::Any)
}

/// The fields that lead from the variable to this value.
fn path_from<'e>(name: &str, expression: &'e IdedExpr) -> Option<Vec<&'e str>> {
    match &expression.expr {
        Expr::Ident(found) if found == name => Some(Vec::new()),
        Expr::Select(select) if !select.test && !select.field.contains('`') && !select.field.contains("__") => {
            Some([path_from(name, &select.operand)?, vec![&select.field]].concat())
        }
        _ => None,
    }
}

fn alternatives<'e>(name: &str, test: &'e IdedExpr, is_negated: bool) -> Option<Vec<Vec<Clause<'e>>>> {
    if let Some([inner]) = as_call(test, cel::LOGICAL_NOT) {
        return alternatives(name, inner, !is_negated);
    }
    for (operator, needs_both) in [(cel::LOGICAL_AND, !is_negated), (cel::LOGICAL_OR, is_negated)] {
        let Some([a, b]) = as_call(test, operator) else { continue };
        let (a, b) = (alternatives(name, a, is_negated)?, alternatives(name, b, is_negated)?);
        let ways: Vec<_> = match needs_both {
            true => a.iter().flat_map(|one| b.iter().map(move |other| [&one[..], other].concat())).collect(),
            false => [a, b].concat(),
        };
        return (ways.len() <= MAX_ALTERNATIVES).then_some(ways);
    }
    if let Some(clause) = with_fallback(name, test) {
        return Some(vec![vec![Clause { rejects: clause.rejects != is_negated, ..clause }]]);
    }
    let clause = Clause { rejects: is_negated, ..clause(name, test)? };
    // An item that lacks the field must not pass by being unequal, or less.
    let is_open = clause.test != "defined" && (clause.rejects || !["eq", "true"].contains(&clause.test));
    let defined = Clause { path: clause.path.clone(), test: "defined", operand: None, rejects: false };
    Some(vec![(is_open && !clause.path.is_empty()).then_some(defined).into_iter().chain([clause]).collect()])
}

/// A test such as `item.?reason.orValue('') == 'Done'`, where the fallback only keeps an absent field from failing.
fn with_fallback<'e>(name: &str, test: &'e IdedExpr) -> Option<Clause<'e>> {
    fn optional_path<'e>(name: &str, value: &'e IdedExpr) -> Option<Vec<&'e str>> {
        match as_call(value, cel::OPT_SELECT) {
            Some([holder, key]) => Some([optional_path(name, holder)?, vec![as_text(key)?]].concat()),
            None => path_from(name, value),
        }
    }
    if let Some([value, fallback]) = as_call(test, "orValue") {
        let Expr::Literal(LiteralValue::Boolean(passes)) = &fallback.expr else { return None };
        let (test, rejects) = if *passes.inner() { ("false", true) } else { ("true", false) };
        return Some(Clause { path: optional_path(name, value)?, test, operand: None, rejects });
    }
    let ([a, b], rejects) =
        [(cel::EQUALS, false), (cel::NOT_EQUALS, true)].iter().find_map(|it| Some((as_call(test, it.0)?, it.1)))?;
    let [value, fallback] = as_call(a, "orValue")?;
    let path = optional_path(name, value).filter(|_| as_text(fallback).zip(as_text(b)).is_some_and(|(a, b)| a != b))?;
    Some(Clause { path, test: "eq", operand: Some(b), rejects })
}

fn clause<'e>(name: &str, test: &'e IdedExpr) -> Option<Clause<'e>> {
    /// Each with its Jinja test, and the one for operands that have changed places.
    const TESTS: [(&str, &str, Option<&str>); 10] = [
        (cel::EQUALS, "eq", Some("eq")),
        (cel::NOT_EQUALS, "ne", Some("ne")),
        (cel::LESS, "lt", Some("gt")),
        (cel::LESS_EQUALS, "le", Some("ge")),
        (cel::GREATER, "gt", Some("lt")),
        (cel::GREATER_EQUALS, "ge", Some("le")),
        (cel::IN, "in", None),
        ("startsWith", "startingwith", None),
        ("endsWith", "endingwith", None),
        ("matches", "matching", None),
    ];
    let new = |path, test, operand| Some(Clause { path, test, operand, rejects: false });
    if let Expr::Select(select) = &test.expr {
        let path = [path_from(name, &select.operand)?, vec![&select.field]].concat();
        return new(path, if select.test { "defined" } else { "true" }, None);
    }
    if let Some([text, part]) = as_call(test, "contains").filter(|[_, part]| as_text(part).is_some()) {
        return new(path_from(name, text)?, "contains", Some(part));
    }
    let ([a, b], forward, backward) =
        TESTS.iter().find_map(|(cel, forward, backward)| Some((as_call(test, cel)?, *forward, *backward)))?;
    let is_fixed =
        |side: &IdedExpr| !side.references().has_variable(name) && side.expr != Expr::Literal(LiteralValue::Null);
    match (path_from(name, a), path_from(name, b)) {
        (Some(path), None) if is_fixed(b) => new(path, forward, Some(b)),
        (None, Some(path)) if is_fixed(a) => new(path, backward?, Some(a)),
        _ => None,
    }
}
