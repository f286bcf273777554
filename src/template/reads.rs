//! What a template reads and calls, found from its syntax, so that mistakes show at load and not at render.

use minijinja::machinery::ast::{BinOpKind, Call, CallArg, CompareOpKind, Expr, Macro, Spanned, Stmt, UnaryOpKind};

use super::filters::{FILTERS, FUNCTIONS, NOTHING, ONCE, TESTS};
use super::path::CLOCK;
use super::uses::{self, Local, literal};
use super::{Guard, JsonPath, Read, Taken, Use, literals};
use crate::yaml::{Diagnostic, Diagnostics, Place, nearest, suggest};

pub(super) struct Reader<'a> {
    place: &'a Place,
    locals: Vec<Local>,
    reads: Vec<Read>,
    uses: Vec<Use>,
    /// That of the innermost expression around the one being read that has one.
    guard: Guard,
    found: &'a mut Diagnostics,
}

impl<'a> Reader<'a> {
    pub(super) fn new(place: &'a Place, locals: &[Local], found: &'a mut Diagnostics) -> Reader<'a> {
        Reader { place, locals: locals.to_vec(), reads: Vec::new(), uses: Vec::new(), guard: Guard::None, found }
    }

    pub(super) fn finish(self) -> (Vec<Read>, Vec<Use>) {
        (self.reads, self.uses)
    }

    pub(super) fn source(&self, expression: &Expr) -> Option<Read> {
        uses::source(expression, &self.locals, self.place)
    }

    fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|local| local.name == name)
    }

    pub(super) fn statement(&mut self, statement: &Stmt) {
        let outer = self.locals.len();
        match statement {
            Stmt::Template(template) => self.body(&template.children),
            Stmt::EmitExpr(emit) => self.expression(&emit.expr, false),
            Stmt::EmitRaw(_) | Stmt::Continue(_) | Stmt::Break(_) => {}
            Stmt::ForLoop(each) => {
                self.expression(&each.iter, false);
                self.bind_to(&each.target, self.source(&each.iter).map(uses::items_of));
                self.locals.push(Local::opaque("loop"));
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
                // Giving a path another name is no use of it.
                let source = self.source(&set.expr);
                if source.is_some() {
                    self.operands(&set.expr, false)
                } else {
                    self.expression(&set.expr, false)
                }
                self.bind_to(&set.target, source);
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
                self.locals.push(Local::opaque(definition.name));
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
        self.locals.extend(["caller", "varargs", "kwargs"].map(Local::opaque));
        self.body(&definition.body);
        self.locals.truncate(outer);
    }

    fn bind(&mut self, target: &Expr) {
        self.bind_to(target, None);
    }

    fn bind_to(&mut self, target: &Expr, source: Option<Read>) {
        match target {
            Expr::Var(var) => self.locals.push(Local { name: var.id.into(), source }),
            Expr::List(list) => list.items.iter().for_each(|item| self.bind(item)),
            Expr::Tuple(tuple) => tuple.items.iter().for_each(|item| self.bind(item)),
            _ => {}
        }
    }

    pub(super) fn expression(&mut self, expression: &Expr, tested: bool) {
        self.value(expression, tested, Taken::AsItIs);
    }

    fn value(&mut self, expression: &Expr, tested: bool, taken: Taken) {
        let outer = self.guard;
        self.guard = uses::guard(expression).unwrap_or(outer);
        // Of any other value, only a message would tell.
        let matters = |read: &Read| {
            matches!(&*read.root, "children" | "vars") || self.guard == Guard::Wait || taken == Taken::AsNumber
        };
        if let Some(read) = self.source(expression).filter(matters) {
            self.uses.push(Use {
                read,
                guard: if tested && self.guard != Guard::Wait { Guard::Tested } else { self.guard },
                taken,
            });
        }
        self.operands(expression, tested);
        self.guard = outer;
    }

    fn operands(&mut self, expression: &Expr, tested: bool) {
        match expression {
            Expr::Const(_) => {}
            Expr::Var(_) | Expr::GetAttr(_) | Expr::GetItem(_) => self.path(expression, tested),
            Expr::Slice(slice) => {
                self.expression(&slice.expr, tested);
                self.all([&slice.start, &slice.stop, &slice.step].into_iter().flatten(), tested);
            }
            Expr::UnaryOp(unary) => self.expression(&unary.expr, tested || matches!(unary.op, UnaryOpKind::Not)),
            Expr::BinOp(binary) => {
                use BinOpKind::{Concat, Eq, Gt, Gte, In, Lt, Lte, Ne, ScAnd, ScOr};
                let tested = tested || matches!(binary.op, Eq | Ne | Lt | Lte | Gt | Gte | In);
                let taken = match binary.op {
                    Eq | Ne | In | Concat | ScAnd | ScOr => Taken::AsItIs,
                    _ => Taken::AsNumber,
                };
                [&binary.left, &binary.right].into_iter().for_each(|operand| self.value(operand, tested, taken));
            }
            Expr::Compare(chain) => {
                use CompareOpKind::{Gt, Gte, Lt, Lte};
                let is_order = chain.ops.iter().all(|op| matches!(op.op, Lt | Lte | Gt | Gte));
                let taken = if is_order { Taken::AsNumber } else { Taken::AsItIs };
                chain.ops.iter().map(|op| &op.expr).chain([&chain.expr]).for_each(|it| self.value(it, true, taken));
            }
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
                self.check_literal_argument(test.name, &test.args);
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
                Expr::Var(var) if [NOTHING, ONCE].contains(&var.id) || self.is_local(var.id) => {
                    return;
                }
                Expr::Var(var) => {
                    path.reverse();
                    let place = self.place.clone();
                    return self.reads.push(Read { root: var.id.into(), path, tested, place });
                }
                other => return self.expression(other, tested),
            }
        }
    }

    fn call(&mut self, call: &Spanned<Call>) {
        self.arguments(&call.args, false);
        match &call.expr {
            Expr::Var(var) if self.is_local(var.id) => {}
            Expr::Var(var) => {
                self.known("function", var.id, FUNCTIONS);
                self.check_literal_argument(var.id, &call.args);
            }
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
        literals::check(filter, arguments, self.place).into_iter().for_each(|fault| self.found.push(fault));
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
            if matches!(name, "past" | "cron" | "between") {
                let (path, place) = (vec![Some(name.into())], self.place.clone());
                self.reads.push(Read { root: CLOCK.into(), path, tested: false, place });
            }
            return;
        }
        let help = match name {
            "now" | "today" => "it would change at every reconcile; use `is past`, `cron` or `between`".into(),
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
