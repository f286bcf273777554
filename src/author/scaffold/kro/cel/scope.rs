//! What surrounds an expression: its variables, the loops that give them, and the tests that lead to it.

use super::term::{Level, Term};
use crate::author::scaffold::identifier::unique;
use crate::author::scaffold::kro::tree;
use crate::kinds::Shape;
use crate::yaml::Node;

/// What a loop variable must not hide.
const RESERVED: &str = "metadata spec parent env vars lookups children deleting self generated loop range dict \
                        and or not in is if else none None true True false False";

#[derive(Clone, Default)]
pub struct Scope {
    /// By their names in CEL, the innermost last.
    locals: Vec<(String, Term)>,
    /// The paths that a test has found to be there.
    present: Vec<String>,
    /// The outermost first.
    loops: Vec<Frame>,
    /// Whether this is inside a `ready`, whose `self` no var can read.
    pub is_in_ready: bool,
}

#[derive(Clone)]
struct Frame {
    variables: Vec<String>,
    items: Term,
    /// What holds of an item for which the expression is asked.
    test: Option<Term>,
}

impl Scope {
    pub fn bind(&mut self, name: &str, value: Term) {
        self.locals.push((name.into(), value));
    }

    pub fn local(&self, name: &str) -> Option<&Term> {
        self.locals.iter().rfind(|(local, _)| local == name).map(|(_, term)| term)
    }

    pub fn locals(&self) -> impl Iterator<Item = &str> {
        self.locals.iter().map(|(name, _)| name.as_str())
    }

    /// A Jinja name for a new loop variable, which hides nothing.
    pub fn variable(&self, name: &str) -> String {
        let name = if RESERVED.split(' ').any(|word| word == name) { format!("{name}_") } else { name.into() };
        unique(&name, |name| self.loops.iter().any(|frame| frame.variables.iter().any(|it| it == name)))
    }

    pub fn enter_loop(&mut self, variables: &[String], items: &Term) {
        self.loops.push(Frame { variables: variables.into(), items: items.clone(), test: None });
    }

    /// From here on the expression is asked only if `test` holds.
    pub fn assume(&mut self, test: &Term) {
        self.present.extend_from_slice(&test.if_true);
        if let Some(frame) = self.loops.last_mut() {
            frame.test = Some(frame.test.take().map_or_else(|| test.clone(), |earlier| earlier.and(test)));
        }
    }

    /// Whether a test has found this path, or something below it.
    pub fn has(&self, path: &str) -> bool {
        self.present.iter().any(|found| is_within(found, path))
    }

    /// For an expression that reads none of their variables.
    pub fn leave_loops(&mut self) {
        self.loops.clear();
    }

    /// A var cannot see the loops around its reader. So it repeats them, and holds `value` once for each turn.
    pub fn for_each_turn(&self, value: Node) -> Node {
        if self.loops.is_empty() {
            return value;
        }
        let mut entries = vec![("turn", tree::scalar(self.turn().template())), ("value", value)];
        let mut nested = tree::list([]);
        for Frame { variables, items, test } in self.loops.iter().rev() {
            let test = test.as_ref().map(|test| ("$if", tree::scalar(&*test.code)));
            let head = ("$for", tree::scalar(head(variables, items)));
            nested = tree::list([tree::map([head].into_iter().chain(test).chain(entries))]);
            entries = vec![("each", nested.clone())];
        }
        nested
    }

    /// The present turn's value, in a var that [`Scope::for_each_turn`] made.
    pub fn of_this_turn(&self, var: Term) -> Term {
        let Some(depth) = self.loops.len().checked_sub(1) else { return var };
        let chosen = [&Term::text("turn"), &Term::text("eq"), &self.turn()];
        let found = unnested(var.clone(), depth).filter("selectattr", &chosen, Shape::Any);
        found.filter("map(attribute='value') | first", &[], var.shape)
    }

    fn turn(&self) -> Term {
        let variables = self.loops.iter().flat_map(|frame| &frame.variables).map(|name| Term::atom(name, Shape::Any));
        Term::list(&Vec::from_iter(&Vec::from_iter(variables))).filter("sha256", &[], Shape::String)
    }
}

/// The text of a `for`.
pub fn head(variables: &[String], items: &Term) -> String {
    format!("{} in {}", variables.join(", "), items.at(Level::Or))
}

/// The innermost items of loops that were nested under the key `each`.
pub fn unnested(var: Term, depth: usize) -> Term {
    (0..depth).fold(var, |all, _| all.filter("map(attribute='each') | flatten", &[], Shape::Any))
}

/// Whether `path` is `outer`, or leads through it.
pub fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}
