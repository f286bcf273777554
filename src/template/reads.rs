//! What a template reads and calls, found from its syntax, so that mistakes show at load and not at render.

use minijinja::machinery::ast::{BinOpKind, Call, CallArg, Expr, Macro, Spanned, Stmt, UnaryOpKind};

use super::JsonPath;
use super::filters::{FILTERS, FUNCTIONS, NOTHING, ONCE, TESTS};
use crate::yaml::{Diagnostic, Diagnostics, Place, nearest, suggest};

/// A path into the context, such as `spec.ports[0].name`.
#[derive(Debug, Clone)]
pub struct Read {
    pub root: String,
    /// Each key; none for an index or a computed key.
    pub path: Vec<Option<String>>,
    /// Only a yes, a no or a count is drawn from the value.
    pub tested: bool,
    /// The string that it is in.
    pub place: Place,
}

impl Read {
    pub fn key(&self, index: usize) -> Option<&str> {
        self.path.get(index)?.as_deref()
    }

    /// The place of the root (depth 0) or of one of the keys.
    pub fn place_of(&self, depth: usize) -> Place {
        let words: Vec<&str> =
            std::iter::once(&*self.root).chain((0..depth).filter_map(|index| self.key(index))).collect();
        self.place.find(&words.join(".")).find(words.last().copied().unwrap_or_default())
    }
}

pub(super) struct Reader<'a> {
    place: &'a Place,
    locals: Vec<String>,
    reads: Vec<Read>,
    found: &'a mut Diagnostics,
}

impl<'a> Reader<'a> {
    pub(super) fn new(place: &'a Place, locals: &[String], found: &'a mut Diagnostics) -> Reader<'a> {
        Reader { place, locals: locals.to_vec(), reads: Vec::new(), found }
    }

    pub(super) fn finish(self) -> Vec<Read> {
        self.reads
    }

    pub(super) fn statement(&mut self, statement: &Stmt) {
        let outer = self.locals.len();
        match statement {
            Stmt::Template(template) => self.body(&template.children),
            Stmt::EmitExpr(emit) => self.expression(&emit.expr, false),
            Stmt::EmitRaw(_) | Stmt::Continue(_) | Stmt::Break(_) => {}
            Stmt::ForLoop(each) => {
                self.expression(&each.iter, false);
                self.bind(&each.target);
                self.locals.push("loop".into());
                each.filter_expr.iter().for_each(|filter| self.expression(filter, true));
                self.body(&each.body);
                self.locals.truncate(outer);
                self.body(&each.else_body);
            }
            Stmt::IfCond(branch) => {
                self.expression(&branch.expr, true);
                self.body(&branch.true_body);
                self.body(&branch.false_body);
            }
            Stmt::WithBlock(with) => {
                for (target, value) in &with.assignments {
                    self.expression(value, false);
                    self.bind(target);
                }
                self.body(&with.body);
                self.locals.truncate(outer);
            }
            Stmt::Set(set) => {
                self.expression(&set.expr, false);
                self.bind(&set.target);
            }
            Stmt::SetBlock(set) => {
                set.filter.iter().for_each(|filter| self.expression(filter, false));
                self.body(&set.body);
                self.bind(&set.target);
            }
            Stmt::AutoEscape(block) => self.body(&block.body),
            Stmt::FilterBlock(block) => {
                self.expression(&block.filter, false);
                self.body(&block.body);
            }
            Stmt::Macro(definition) => {
                self.locals.push(definition.name.into());
                self.definition(definition);
            }
            Stmt::CallBlock(block) => {
                self.call(&block.call);
                self.definition(&block.macro_decl);
            }
            Stmt::Do(action) => self.call(&action.call),
        }
    }

    fn body(&mut self, statements: &[Stmt]) {
        statements.iter().for_each(|statement| self.statement(statement));
    }

    fn definition(&mut self, definition: &Macro) {
        let outer = self.locals.len();
        definition.defaults.iter().for_each(|default| self.expression(default, false));
        definition.args.iter().for_each(|arg| self.bind(arg));
        self.locals.extend(["caller", "varargs", "kwargs"].map(String::from));
        self.body(&definition.body);
        self.locals.truncate(outer);
    }

    fn bind(&mut self, target: &Expr) {
        match target {
            Expr::Var(var) => self.locals.push(var.id.into()),
            Expr::List(list) => list.items.iter().for_each(|item| self.bind(item)),
            Expr::Tuple(tuple) => tuple.items.iter().for_each(|item| self.bind(item)),
            _ => {}
        }
    }

    pub(super) fn expression(&mut self, expression: &Expr, tested: bool) {
        match expression {
            Expr::Const(_) => {}
            Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) => self.path(expression, tested),
            Expr::Slice(slice) => {
                self.expression(&slice.expr, tested);
                self.all([&slice.start, &slice.stop, &slice.step].into_iter().flatten(), tested);
            }
            Expr::UnaryOp(unary) => self.expression(&unary.expr, tested || matches!(unary.op, UnaryOpKind::Not)),
            Expr::BinOp(binary) => {
                use BinOpKind::{Eq, Gt, Gte, In, Lt, Lte, Ne};
                self.all(
                    [&binary.left, &binary.right],
                    tested || matches!(binary.op, Eq | Ne | Lt | Lte | Gt | Gte | In),
                );
            }
            Expr::Compare(chain) => self.all(chain.ops.iter().map(|op| &op.expr).chain([&chain.expr]), true),
            Expr::IfExpr(choice) => {
                self.expression(&choice.test_expr, true);
                self.all(choice.false_expr.iter().chain([&choice.true_expr]), tested);
            }
            Expr::Filter(filter) => {
                self.known("filter", filter.name, FILTERS);
                self.check_literal_argument(filter.name, &filter.args);
                self.all(&filter.expr, tested || matches!(filter.name, "length" | "count"));
                self.arguments(&filter.args, tested);
            }
            Expr::Test(test) => {
                self.known("test", test.name, TESTS);
                self.expression(&test.expr, true);
                self.arguments(&test.args, true);
            }
            Expr::Call(call) => self.call(call),
            Expr::List(list) => self.all(&list.items, tested),
            Expr::Tuple(tuple) => self.all(&tuple.items, tested),
            Expr::Map(map) => self.all(map.keys.iter().chain(&map.values), tested),
        }
    }

    fn all<'e, 's: 'e>(&mut self, expressions: impl IntoIterator<Item = &'e Expr<'s>>, tested: bool) {
        expressions.into_iter().for_each(|expression| self.expression(expression, tested));
    }

    fn arguments(&mut self, arguments: &[CallArg], tested: bool) {
        use CallArg::{Kwarg, KwargSplat, Pos, PosSplat};
        self.all(arguments.iter().map(|(Pos(it) | Kwarg(_, it) | PosSplat(it) | KwargSplat(it))| it), tested);
    }

    fn path(&mut self, mut expression: &Expr, tested: bool) {
        let mut path = Vec::new();
        loop {
            match expression {
                Expr::GetAttr(get) => {
                    path.push(Some(get.name.into()));
                    expression = &get.expr;
                }
                Expr::GetItem(get) => {
                    path.push(literal(&get.subscript_expr));
                    self.expression(&get.subscript_expr, true);
                    expression = &get.expr;
                }
                Expr::Var(var)
                    if [NOTHING, ONCE].contains(&var.id) || self.locals.iter().any(|local| local == var.id) =>
                {
                    return;
                }
                Expr::Var(var) => {
                    path.reverse();
                    return self.reads.push(Read { root: var.id.into(), path, tested, place: self.place.clone() });
                }
                other => return self.expression(other, tested),
            }
        }
    }

    fn call(&mut self, call: &Spanned<Call>) {
        self.arguments(&call.args, false);
        match &call.expr {
            Expr::Var(var) if self.locals.iter().any(|local| local == var.id) => {}
            Expr::Var(var) => self.known("function", var.id, FUNCTIONS),
            Expr::GetAttr(get) if matches!(&get.expr, Expr::Var(var) if var.id == "loop") => {}
            Expr::GetAttr(get) => {
                let help = match (get.name, nearest(get.name, FILTERS.iter().copied())) {
                    ("get", _) => "a missing key is none already: write `map[key] | default(...)`".into(),
                    ("keys", _) => "write `map | list`".into(),
                    ("startswith", _) => "write `text is startingwith(...)`".into(),
                    ("endswith", _) => "write `text is endingwith(...)`".into(),
                    (_, filter) => format!("use a filter: `value | {}`", filter.unwrap_or("name")),
                };
                let message = format!("values have no methods, so `.{}()` cannot be called", get.name);
                self.found.push(Diagnostic::error(&self.place.find(get.name), message).help(help));
                self.expression(&get.expr, false);
            }
            other => self.expression(other, false),
        }
    }

    fn check_literal_argument(&mut self, filter: &str, arguments: &[CallArg]) {
        let at = usize::from(matches!(filter, "selectattr" | "rejectattr"));
        let Some(CallArg::Pos(argument)) = arguments.get(at) else { return };
        let Some(text) = literal(argument) else { return };
        match filter {
            "jsonpath" => {
                if let Err(message) = text.parse::<JsonPath>() {
                    let help = "write it like `$.items[*].name` or `$[?@.kind == 'Pod']`";
                    self.found.push(Diagnostic::error(&self.place.find(&text), message).help(help));
                }
            }
            "map" => self.known("filter", &text, FILTERS),
            "select" | "reject" | "selectattr" | "rejectattr" if text.starts_with(char::is_alphabetic) => {
                self.known("test", &text, TESTS);
            }
            _ => {}
        }
    }

    fn known(&mut self, what: &str, name: &str, known: &[&str]) {
        if known.contains(&name) {
            return;
        }
        let help = match name {
            "b64enc" => "did you mean `b64encode`?".into(),
            "b64dec" => "did you mean `b64decode`?".into(),
            "sha256sum" => "did you mean `sha256`?".into(),
            "quote" | "toString" => "a value keeps its type; `| string` makes it text".into(),
            "nindent" => "a lone `{{ expression }}` keeps its structure, so nothing needs indenting".into(),
            _ => suggest(name, known.iter().copied()),
        };
        self.found.push(Diagnostic::error(&self.place.find(name), format!("unknown {what} `{name}`")).help(help));
    }
}

fn literal(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Const(constant) => constant.value.as_str().map(String::from),
        _ => None,
    }
}
