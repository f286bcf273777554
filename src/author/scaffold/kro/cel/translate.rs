//! Walking a CEL expression, with the variables in scope and the fields that are known to be there.

use std::collections::BTreeSet;
use std::slice;

use kube_cel::cel::IdedExpr;
use kube_cel::cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators as cel};

use super::calls::apply;
use super::loops::{Clause, Gives, Loop, boxed, turns, unboxed};
use super::names::Names;
use super::opaque::shown;
use super::operators::Logic;
use super::scope::{Scope, head};
use super::spelling::Spelling;
use super::syntax::{as_call, as_fields, as_name, as_text, as_type_test, signature};
use super::term::{Form, Level, Presence, Result, Term, refuse};
use super::{functions, literals};
use crate::author::scaffold::edit::{literal, literal_key};
use crate::author::scaffold::identifier::unique;
use crate::author::scaffold::kro::tree;
use crate::kinds::Shape;
use crate::yaml::Node;

const MAX_DEPTH: usize = 64;
/// Some forms repeat an operand, so nesting multiplies.
const MAX_CODE: usize = 8192;
const DECODED_ONCE: &str = "`base64.decode(string(...))` of a Secret's value decodes it once, as in kro's manual; \
                            newer releases of kro decode it twice";

/// What is done about a value that kro would wait for.
#[derive(Clone, Copy, PartialEq)]
pub enum Absence {
    /// It goes through `wait`.
    Waits,
    /// It is among the term's needs, for the parts of a rule that never wait.
    Tested,
}

pub struct Translator {
    pub names: Names,
    pub absence: Absence,
    pub scope: Scope,
    /// The ids of the resources that were read.
    pub reads: Vec<String>,
    /// The loops that cannot stand inside an expression.
    pub vars: Vec<(String, Node)>,
    /// The origins of the values that are waited for.
    pub awaited: BTreeSet<String>,
    /// What the rule's author should know of how something was read.
    pub remarks: BTreeSet<&'static str>,
    depth: usize,
}

impl Translator {
    pub fn new(names: Names) -> Translator {
        let (scope, reads, vars, awaited, remarks) = Default::default();
        Translator { names, absence: Absence::Waits, scope, reads, vars, awaited, remarks, depth: 0 }
    }

    /// The value, once it is there.
    pub fn value(&mut self, expression: &IdedExpr) -> Result<Term> {
        let term = self.term(expression)?;
        Ok(self.demand(term))
    }

    /// A field's whole value. Only here can a loop be written as `$for`.
    pub fn tree(&mut self, expression: &IdedExpr) -> Result<Node> {
        if let Some(text) = as_text(expression) {
            return Ok(tree::scalar(literal(text)));
        }
        if self.absence == Absence::Tested {
            return Ok(tree::scalar(shown(self.or_none(expression)?)?.template()));
        }
        match Loop::of(expression).filter(|it| matches!(it.gives, Gives::List(_)) && it.as_filters().is_none()) {
            Some(each) => Ok(self.repeated(&each)?.0),
            None => Ok(tree::scalar(shown(self.value(expression)?)?.template())),
        }
    }

    /// The value, or `none` while it cannot be had.
    pub fn or_none(&mut self, expression: &IdedExpr) -> Result<Term> {
        let term = self.term(expression)?;
        Ok(if term.presence == Presence::UnsureItems { self.demand(term) } else { term }.guarded())
    }

    /// Whether it has all that it reads, and is true.
    pub fn holds(&mut self, expression: &IdedExpr) -> Result<Term> {
        for (name, logic) in [(cel::LOGICAL_AND, Logic::And), (cel::LOGICAL_OR, Logic::Or)] {
            if let Some([a, b]) = as_call(expression, name) {
                let a = self.holds(a)?;
                let b = if logic == Logic::And { self.assuming(&a, |it| it.holds(b)) } else { self.holds(b) };
                return Ok(logic.join(&a, &b?));
            }
        }
        let term = self.term(expression)?;
        let guard = term.guard().filter(|_| !term.fails_safe);
        let whole = guard.map_or_else(|| term.clone(), |guard| guard.and(&term));
        Ok(Term { needs: Vec::new(), if_true: term.if_true, ..whole })
    }

    /// Whether a condition's status is `True`; `none` if it is neither that nor `False`.
    pub fn truth(&mut self, status: &IdedExpr) -> Result<Term> {
        match as_call(status, cel::CONDITIONAL) {
            Some([test, yes, no]) if [yes, no].map(as_text) == [Some("True"), Some("False")] => self.or_none(test),
            _ => {
                let status = self.value(status)?;
                Ok(self.names.index(&Term::atom("{'True': true, 'False': false}", Shape::Any), &status).guarded())
            }
        }
    }

    /// Adds a var, and gives the term that reads it.
    pub fn add_var(&mut self, name: &str, value: Node) -> Term {
        let same = self.vars.iter().find(|(_, known)| known.to_json() == value.to_json()).map(|(name, _)| name.clone());
        let name = same.unwrap_or_else(|| {
            let name = unique(name, |name| self.vars.iter().any(|(taken, _)| taken == name));
            self.vars.push((name.clone(), value));
            name
        });
        let term = Term::atom(format!("vars.{name}"), Shape::List(Shape::Any.into()));
        self.demand(term.with(self.presence_of_steps()))
    }

    /// What reads another step waits for it, except in the parts of a rule that never wait.
    fn presence_of_steps(&self) -> Presence {
        if self.absence == Absence::Waits { Presence::Sure } else { Presence::Unsure }
    }

    fn demand(&mut self, mut term: Term) -> Term {
        let need = match term.presence {
            Presence::Sure | Presence::Optional => return term,
            Presence::Unsure if self.scope.has(&term.code) => return term.with(Presence::Sure),
            Presence::Unsure => term.is("not none").code,
            Presence::UnsureItems => format!("{} | select('none') | list | length == 0", term.at(Level::Filter)),
        };
        self.awaited.insert(term.origin.clone());
        term.need(need);
        if self.absence == Absence::Waits {
            (term.code, term.level) = (format!("{} | wait", term.at(Level::Filter)), Level::Filter);
        }
        term.with(Presence::Sure)
    }

    /// What `work` adds to the scope is forgotten afterwards.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let result = work(self);
        self.scope = outer;
        result
    }

    /// Where nothing waits, a var must not ask a test whose needs are not met.
    fn assume(&mut self, test: &Term) {
        match test.guard().filter(|_| self.absence == Absence::Tested) {
            Some(guard) => self.scope.assume(&Term { if_true: test.if_true.clone(), ..guard.and(test) }),
            None => self.scope.assume(test),
        }
    }

    fn assuming<T>(&mut self, test: &Term, work: impl FnOnce(&mut Self) -> T) -> T {
        self.nested(|it| {
            it.assume(test);
            work(it)
        })
    }

    fn binding(&mut self, variable: &IdedExpr, value: Term, body: &IdedExpr) -> Result<Term> {
        let Some(name) = as_name(variable) else { return refuse("a variable needs a plain name") };
        self.nested(|it| {
            it.scope.bind(name, value);
            it.value(body)
        })
    }

    fn term(&mut self, expression: &IdedExpr) -> Result<Term> {
        self.depth += 1;
        let term = if self.depth > MAX_DEPTH { refuse("it is too deeply nested") } else { self.dispatch(expression) };
        self.depth -= 1;
        match term {
            Ok(term) if term.needs.iter().chain([&term.code]).any(|code| code.len() > MAX_CODE) => {
                refuse("it would be too long in Jinja")
            }
            term => term,
        }
    }

    fn dispatch(&mut self, expression: &IdedExpr) -> Result<Term> {
        if let Some(each) = Loop::of(expression) {
            return self.looped(&each);
        }
        match &expression.expr {
            Expr::Literal(value) => Ok(literals::constant(value)),
            Expr::Ident(name) => self.name(name),
            Expr::Select(select) => {
                let (holder, key) = (self.term(&select.operand)?, select.field.trim_matches('`'));
                let field = self.names.field(&holder, key);
                if !select.test {
                    return Ok(field);
                }
                let holder = self.demand(holder);
                let test = self.names.field(&holder, key).is("not none");
                Ok(Term { fails_safe: field.is_plain(), if_true: vec![field.code], ..test })
            }
            Expr::Call(call) => self.call(call),
            Expr::List(list) => Ok(literals::list(&self.values(&list.elements)?)),
            Expr::Map(map) => {
                let entries = map.entries.iter().map(|entry| match &entry.expr {
                    EntryExpr::MapEntry(entry) => Ok((self.value(&entry.key)?, self.value(&entry.value)?)),
                    EntryExpr::StructField(_) => refuse("a message has no counterpart"),
                });
                Ok(literals::map(&entries.collect::<Result<Vec<_>>>()?))
            }
            _ => refuse("this form of CEL has no counterpart"),
        }
    }

    fn name(&mut self, name: &str) -> Result<Term> {
        if let Some(term) = self.scope.local(name) {
            return Ok(term.clone());
        }
        match self.names.resource(name).cloned() {
            Some(resource) => {
                self.reads.push(name.into());
                Ok(resource.with(self.presence_of_steps()))
            }
            None if name == "schema" => Ok(Names::parent()),
            None => refuse(format!("`{name}` is neither `schema`, a resource nor a variable")),
        }
    }

    fn values<'e>(&mut self, expressions: impl IntoIterator<Item = &'e IdedExpr>) -> Result<Vec<Term>> {
        expressions.into_iter().map(|it| self.value(it)).collect()
    }

    /// The calls that do not just take the values of their operands.
    fn call(&mut self, call: &CallExpr) -> Result<Term> {
        let (name, operands) = signature(call);
        if let (Some(logic), [a, b]) = (Logic::of(&name), &operands[..]) {
            let a = self.value(a)?;
            return Ok(logic.apply(&a, &self.assuming(&logic.asks_right(&a), |it| it.value(b))?));
        }
        let is_null = |it: &IdedExpr| it.expr == Expr::Literal(LiteralValue::Null);
        match (name.as_str(), &operands[..]) {
            (cel::CONDITIONAL, [test, yes, no]) => {
                let test = self.value(test)?;
                let yes = self.assuming(&test, |it| it.value(yes))?;
                Ok(test.choose(&yes, &self.assuming(&test.negated(), |it| it.value(no))?))
            }
            (cel::EQUALS | cel::NOT_EQUALS, [a, b]) if is_null(a) || is_null(b) => {
                let term = self.term(if is_null(a) { b } else { a })?;
                let (path, is_equal) = (vec![term.code.clone()], name == cel::EQUALS);
                Ok(if is_equal {
                    Term { if_false: path, ..term.is("none") }
                } else {
                    Term { if_true: path, ..term.is("not none") }
                })
            }
            (cel::EQUALS | cel::NOT_EQUALS, [a, b]) if let Some((value, test)) = as_type_test(a, b) => {
                let is_of_type = self.value(value)?.is(test);
                Ok(if name == cel::EQUALS { is_of_type } else { is_of_type.negated() })
            }
            (cel::IN, [key, map]) if let Some(key) = as_text(key) => {
                let map = self.value(map)?;
                let found = matches!(*map.shape, Shape::Map(_)).then(|| self.names.field(&map, key).code);
                Ok(Term { if_true: Vec::from_iter(found), ..Term::text(key).compare("in", &map) })
            }
            (cel::INDEX, [holder, key]) => {
                let holder = self.term(holder)?;
                self.index(&holder, key)
            }
            (cel::OPT_INDEX | cel::OPT_SELECT, [holder, key]) => {
                let holder = self.value(holder)?;
                Ok(self.index(&holder, key)?.with(Presence::Optional))
            }
            ("cel.bind", [variable, value, body]) => {
                let value = self.term(value)?;
                self.binding(variable, value, body)
            }
            ("optMap" | "optFlatMap", [optional, variable, body]) => {
                let value = self.value(optional)?.with(Presence::Sure);
                let has_value = value.is("not none");
                let mapped = self.assuming(&has_value, |it| it.binding(variable, value, body))?;
                Ok(has_value.choose(&mapped, &Term::none()))
            }
            ("runtime.condition", [object, _]) if as_name(object) == Some("schema") => {
                refuse("a parent's own conditions cannot be read; test the children instead")
            }
            ("format", [pattern, values])
                if let (Some(pattern), Expr::List(list)) = (as_text(pattern), &values.expr) =>
            {
                functions::format(pattern, &self.values(&list.elements)?)
            }
            ("base64.decode", [text]) if let Some([value]) = as_call(text, "string") => {
                let value = self.value(value)?;
                if value.form == Form::Bytes {
                    self.remarks.insert(DECODED_ONCE);
                    return Ok(value);
                }
                apply(&name, &[apply("string", &[value])?])
            }
            _ => {
                let (operands, at) = (self.values(operands)?, self.scope.variable("at"));
                match Spelling::of(&name, &operands, &at) {
                    Some(spelling) => self.spelt(spelling, at),
                    None => apply(&name, &operands),
                }
            }
        }
    }

    fn spelt(&mut self, Spelling { name, length, character, padding }: Spelling, at: String) -> Result<Term> {
        if self.scope.is_in_ready {
            return refuse("this needs a var, which cannot read the object of a `readyWhen`");
        }
        let each = head(&[at], &functions::apply("lists.range", slice::from_ref(&length))?);
        let turn =
            [("$for", each), ("$merge", Term::list(&[&character]).code)].map(|(key, it)| (key, tree::scalar(it)));
        let var = self.add_var(name, self.scope.for_each_turn(tree::list([tree::map(turn)])));
        let mut text = self.scope.of_this_turn(var).filter("join", &[], Shape::String);
        text.needs.splice(..0, Term::list(&[&length, &character]).needs);
        Ok(padding.into_iter().fold(text, |text, padding| text.concat(&padding)))
    }

    fn index(&mut self, holder: &Term, key: &IdedExpr) -> Result<Term> {
        if let Some(key) = as_text(key) {
            return Ok(self.names.field(holder, key));
        }
        let key = self.value(key)?;
        Ok(self.names.index(holder, &key))
    }

    fn looped(&mut self, each: &Loop) -> Result<Term> {
        let number = |digit: &str| Term::atom(digit, Shape::Integer);
        let items = match (each.gives, each.as_filters(), each.alternatives()) {
            (Gives::Sorted(_), Some((_, path)), _) => {
                let attribute =
                    if path.is_empty() { String::new() } else { format!("attribute='{}', ", path.join(".")) };
                let list = self.value(each.range)?;
                let sorted = list.filter(&format!("sort({attribute}case_sensitive=true)"), &[], list.shape.clone());
                return Ok(Term { origin: list.origin, form: list.form, ..sorted });
            }
            (_, Some((clauses, path)), _) => self.filtered(each, &clauses, &path)?,
            // Filters cannot say "or", but several searches can.
            (Gives::Any, _, Some(ways)) => {
                let found =
                    ways.iter().map(|way| Ok(self.filtered(each, way, &[])?.length().compare(">", &number("0"))));
                let found = found.collect::<Result<Vec<_>>>()?;
                return Ok(found.into_iter().reduce(|any, next| any.or(&next)).unwrap_or_else(Term::none));
            }
            // No item may be left once those that pass in one way or another are taken out.
            (Gives::All, _, Some(ways)) if ways.iter().all(|way| Clause::decisive(way).is_some()) => {
                let decisive = ways.iter().filter_map(|way| Clause::decisive(way));
                let others = Vec::from_iter(decisive.map(|it| Clause { rejects: !it.rejects, ..it.clone() }));
                return Ok(self.filtered(each, &others, &[])?.length().compare("==", &number("0")));
            }
            _ => self.hoisted(each)?,
        };
        Ok(match each.gives {
            Gives::Any => Term { fails_safe: items.fails_safe, ..items.length().compare(">", &number("0")) },
            Gives::One => items.length().compare("==", &number("1")),
            Gives::All => items.length().compare("==", &self.value(each.range)?.length()),
            Gives::List(_) => Term { fails_safe: false, ..items },
            Gives::Sorted(_) => {
                let sorted = "sort(attribute='key', case_sensitive=true) | map(attribute='item') | list";
                items.filter(sorted, &[], items.shape.clone()).formed(items.form)
            }
            Gives::Values(_) | Gives::Entries(_) => {
                let code = format!("{{}} | merge(*{})", items.at(Level::Atom));
                Term::new(code, Level::Filter, Shape::Map(items.item_shape()), &[&items]).formed(items.form)
            }
        })
    }

    fn filtered(&mut self, each: &Loop, clauses: &[Clause], path: &[&str]) -> Result<Term> {
        let range = self.value(each.range)?;
        let mut items = range.clone();
        for clause in clauses {
            items = clause.apply(&items, clause.operand.map(|it| self.value(it)).transpose()?);
        }
        let item = path.iter().fold(range.item("item"), |item, key| self.names.field(&item, key));
        if !path.is_empty() {
            items = items.filter(&format!("map(attribute='{}')", path.join(".")), &[], Shape::Any);
        }
        Ok(Term {
            presence: if item.presence == Presence::Sure { Presence::Sure } else { Presence::UnsureItems },
            origin: item.origin.strip_suffix("[]").unwrap_or(&item.origin).into(),
            form: item.form,
            fails_safe: range.is_plain() && items.needs == range.needs,
            ..items.filter("list", &[], Shape::List(item.shape))
        })
    }

    /// A Jinja expression has no loops, so this one becomes a var.
    fn hoisted(&mut self, each: &Loop) -> Result<Term> {
        let parts = Vec::from_iter([Some(each.range), each.test, each.body()].into_iter().flatten());
        let is_read = |name: &&str| parts.iter().any(|part| part.references().has_variable(name));
        let local = self.scope.locals().find(is_read).map(str::to_owned);
        if let Some(name) = local.as_ref().filter(|_| self.scope.is_in_ready) {
            return refuse(format!("filters cannot say this loop, and a var cannot read `{name}` of a `readyWhen`"));
        }
        self.nested(|it| {
            if local.is_none() {
                it.scope.leave_loops();
                it.scope.is_in_ready = false;
            }
            let (list, item) = it.repeated(each)?;
            let var = it.add_var(&format!("{}List", each.names.concat()), it.scope.for_each_turn(list));
            let mut list = it.scope.of_this_turn(var);
            if it.absence == Absence::Tested {
                list = unboxed(Term { needs: item.needs, ..list });
            }
            Ok(Term { shape: Shape::List(item.shape).into(), form: item.form, ..list })
        })
    }

    /// A list of one item that has `$for`, and a term with the type of what each turn gives and the needs of the range.
    fn repeated(&mut self, each: &Loop) -> Result<(Node, Term)> {
        let range = self.value(each.range)?;
        let names = Vec::from_iter(each.names.iter().map(|name| self.scope.variable(name)));
        let (items, variables) = turns(&range, &names);
        let is_tested = self.absence == Absence::Tested;
        let items = match range.guard().filter(|_| is_tested) {
            Some(has_range) => has_range.choose(&items, &Term::list(&[])),
            None => items,
        };
        let mut entries = vec![("$for".to_owned(), tree::scalar(head(&names, &items)))];
        self.nested(|it| {
            it.scope.enter_loop(&names, &items);
            each.names.iter().zip(&variables).for_each(|(name, variable)| it.scope.bind(name, variable.clone()));
            let test = each.test.map(|test| it.value(test)).transpose()?;
            test.iter().for_each(|test| it.assume(test));
            let item = if is_tested {
                let item = it.whole_item(each.gives, &variables[0])?;
                entries.push(("$merge".into(), tree::scalar(boxed(test.as_ref(), &item).code)));
                item
            } else {
                entries.extend(test.map(|test| ("$if".into(), tree::scalar(test.code))));
                it.item(each.gives, &variables[0], &mut entries)?
            };
            Ok((tree::list([tree::map(entries)]), Term { needs: range.needs, ..item }))
        })
    }

    /// What one turn gives, as an expression.
    fn whole_item(&mut self, gives: Gives, key: &Term) -> Result<Term> {
        let item = match gives {
            Gives::List(body) => return self.value(body),
            Gives::Any | Gives::All | Gives::One => return Ok(key.clone()),
            Gives::Sorted(order) => {
                let pair = Term::map(&[(&Term::text("key"), &self.value(order)?), (&Term::text("item"), key)]);
                return Ok(Term { shape: key.shape.clone(), form: key.form, ..pair });
            }
            Gives::Values(body) => Term::map(&[(key, &self.value(body)?)]),
            Gives::Entries(body) => self.value(body)?,
        };
        Ok(Term { shape: Shape::Any.into(), ..item })
    }

    /// Adds the entries beside `$for` that make an item, and gives a term of the item's type.
    fn item(&mut self, gives: Gives, key: &Term, entries: &mut Vec<(String, Node)>) -> Result<Term> {
        let unknown = Term::atom("", Shape::Any);
        let item = match gives {
            Gives::List(body) | Gives::Entries(body) if let Some(fields) = as_fields(body) => {
                for (key, value) in fields {
                    entries.push((literal_key(key), self.tree(value)?));
                }
                return Ok(unknown);
            }
            Gives::Values(body) => {
                entries.push((key.template(), self.tree(body)?));
                return Ok(unknown);
            }
            Gives::Sorted(order) => {
                entries.extend([("key".into(), self.tree(order)?), ("item".into(), tree::scalar(key.template()))]);
                return Ok(key.clone());
            }
            _ => self.whole_item(gives, key)?,
        };
        entries.push(("$merge".into(), tree::scalar(Term::list(&[&item]).code)));
        Ok(item)
    }
}
