//! Following looked-up objects through trees, loops and the statements of a text.

use minijinja::machinery::ast::{Expr, Macro, Stmt};

use super::expression::{self, read_all};
use super::flow::{Flow, Tracer, Wrapper};
use crate::template::program::Syntax;
use crate::template::{Loop, Program, Tree};

impl Tree {
    /// What the rendered value may hold.
    pub(crate) fn trace(&self, tracer: &mut Tracer) -> Flow {
        match self {
            Tree::Literal(..) => Flow::default(),
            Tree::Value(program) | Tree::Text(program) => program.trace(tracer),
            Tree::List(items, _) => items.iter().fold(Flow::default(), |all, item| all.or(item.trace(tracer))).listed(),
            Tree::Map(map) => tracer.scoped(|tracer| {
                map.each.iter().for_each(|each| each.trace(tracer));
                map.when.iter().for_each(|when| when.trace_test(tracer));
                let mut flow = Flow::default();
                for (key, value) in &map.entries {
                    key.trace_whole(tracer);
                    flow = flow.or(value.trace(tracer).wrapped(&Wrapper::Map(key.as_str().map(String::from))));
                }
                match &map.merge {
                    Some(merged) => {
                        let all = merged.trace(tracer).or(flow);
                        tracer.whole(all)
                    }
                    None => flow,
                }
            }),
        }
    }

    /// For a value that leaves the templates.
    pub(crate) fn trace_whole(&self, tracer: &mut Tracer) {
        let flow = self.trace(tracer);
        tracer.whole(flow);
    }
}

impl Loop {
    /// Binds the loop's variables.
    pub(crate) fn trace(&self, tracer: &mut Tracer) {
        let list = self.items.trace(tracer);
        let mut item = tracer.items(list);
        if self.names.len() > 1 {
            item = tracer.items(item);
        }
        self.names.iter().for_each(|name| tracer.bind(name, item.clone()));
    }
}

impl Program {
    fn trace(&self, tracer: &mut Tracer) -> Flow {
        (tracer.assigned, tracer.mentioned, tracer.has_macro) = Default::default();
        match self.syntax() {
            Syntax::Expression(expression) => expression::trace(tracer, &expression),
            Syntax::Text(text) => {
                trace(tracer, &text);
                Flow::default()
            }
        }
    }

    /// For one that is taken for true or false.
    pub(crate) fn trace_test(&self, tracer: &mut Tracer) {
        let flow = self.trace(tracer);
        tracer.truth(&flow);
    }
}

fn trace_all(tracer: &mut Tracer, statements: &[Stmt]) {
    statements.iter().for_each(|statement| trace(tracer, statement));
}

fn trace(tracer: &mut Tracer, statement: &Stmt) {
    match statement {
        Stmt::Template(template) => trace_all(tracer, &template.children),
        Stmt::EmitExpr(emit) => drop(read_all(tracer, [&emit.expr])),
        Stmt::EmitRaw(_) | Stmt::Continue(_) | Stmt::Break(_) => {}
        Stmt::ForLoop(each) => {
            let list = expression::trace(tracer, &each.iter);
            let item = tracer.items(list);
            tracer.scoped(|tracer| {
                match &each.target {
                    Expr::Var(var) if !tracer.has_macro => {
                        tracer.bind("loop", item.clone().under("previtem").or(item.clone().under("nextitem")));
                        tracer.bind(var.id, item);
                    }
                    _ => drop(tracer.whole(item)),
                }
                each.filter_expr.iter().for_each(|filter| drop(expression::test(tracer, filter)));
                trace_all(tracer, &each.body);
                trace_all(tracer, &each.else_body);
            });
        }
        Stmt::IfCond(branch) => {
            expression::test(tracer, &branch.expr);
            trace_all(tracer, &branch.true_body);
            trace_all(tracer, &branch.false_body);
        }
        Stmt::WithBlock(with) => {
            with.assignments.iter().for_each(|(target, value)| assign(tracer, target, value));
            trace_all(tracer, &with.body);
        }
        Stmt::Set(set) => assign(tracer, &set.target, &set.expr),
        Stmt::SetBlock(set) => {
            read_all(tracer, &set.filter);
            trace_all(tracer, &set.body);
        }
        Stmt::AutoEscape(block) => {
            read_all(tracer, [&block.enabled]);
            trace_all(tracer, &block.body);
        }
        Stmt::FilterBlock(block) => {
            read_all(tracer, [&block.filter]);
            trace_all(tracer, &block.body);
        }
        Stmt::Macro(definition) => define(tracer, definition),
        Stmt::CallBlock(block) => {
            expression::call(tracer, &block.call);
            define(tracer, &block.macro_decl);
        }
        Stmt::Do(action) => drop(expression::call(tracer, &action.call)),
    }
}

/// A loop or a macro may come back to a use of the name that has been followed already.
fn assign(tracer: &mut Tracer, target: &Expr, value: &Expr) {
    let flow = expression::trace(tracer, value);
    match target {
        Expr::Var(var) if !tracer.mentioned.contains(var.id) => tracer.assigned.push((var.id.into(), flow)),
        _ => drop(tracer.whole(flow)),
    }
}

/// Its arguments are read whole where it is called.
fn define(tracer: &mut Tracer, definition: &Macro) {
    tracer.has_macro = true;
    read_all(tracer, &definition.defaults);
    trace_all(tracer, &definition.body);
}
