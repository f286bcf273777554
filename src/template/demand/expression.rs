//! Following looked-up objects through expressions.

use minijinja::machinery::ast::{BinOpKind, Call, CallArg, Expr, UnaryOpKind};

use super::filter;
use super::flow::{Flow, Tracer, Wrapper};
use crate::object::Descent;
use crate::template::uses::literal;

/// What the expression's value may hold.
pub(super) fn trace(tracer: &mut Tracer, expression: &Expr) -> Flow {
    match expression {
        Expr::Const(_) => Flow::default(),
        Expr::Var(var) => tracer.name(var.id),
        Expr::GetAttr(get) => {
            let outer = trace(tracer, &get.expr);
            tracer.descend(outer, &Descent::Field(get.name.into()))
        }
        Expr::GetItem(get) => {
            read_all(tracer, [&get.subscript_expr]);
            let outer = trace(tracer, &get.expr);
            tracer.descend(outer, &literal(&get.subscript_expr).map_or(Descent::Each, Descent::Field))
        }
        Expr::Slice(slice) => {
            read_all(tracer, [&slice.start, &slice.stop, &slice.step].into_iter().flatten());
            let list = trace(tracer, &slice.expr);
            tracer.some_items(list)
        }
        Expr::UnaryOp(unary) if matches!(unary.op, UnaryOpKind::Not) => {
            test(tracer, &unary.expr);
            Flow::default()
        }
        Expr::UnaryOp(unary) => read_all(tracer, [&unary.expr]),
        Expr::BinOp(binary) => match binary.op {
            BinOpKind::ScAnd | BinOpKind::ScOr => test(tracer, &binary.left).or(trace(tracer, &binary.right)),
            BinOpKind::Add => {
                let both = trace(tracer, &binary.left).or(trace(tracer, &binary.right));
                tracer.some_items(both)
            }
            _ => read_all(tracer, [&binary.left, &binary.right]),
        },
        Expr::Compare(chain) => read_all(tracer, chain.ops.iter().map(|op| &op.expr).chain([&chain.expr])),
        Expr::IfExpr(choice) => {
            test(tracer, &choice.test_expr);
            any_of(tracer, choice.false_expr.iter().chain([&choice.true_expr]))
        }
        Expr::Filter(applied) => {
            let subject = any_of(tracer, &applied.expr);
            let arguments = filter::Arguments::new(&applied.args, |argument| trace(tracer, argument));
            filter::trace(tracer, applied.name, subject, arguments)
        }
        Expr::Test(applied) => {
            let subject = trace(tracer, &applied.expr);
            filter::test(tracer, applied.name, subject);
            read_arguments(tracer, &applied.args)
        }
        Expr::Call(called) => call(tracer, called),
        Expr::List(list) => any_of(tracer, &list.items).listed(),
        Expr::Tuple(tuple) => any_of(tracer, &tuple.items).listed(),
        Expr::Map(map) => {
            read_all(tracer, &map.keys);
            let entries = map.keys.iter().zip(&map.values);
            entries.fold(Flow::default(), |all, (key, value)| {
                all.or(trace(tracer, value).wrapped(&Wrapper::Map(literal(key))))
            })
        }
    }
}

/// The same for one that is taken for true or false.
pub(super) fn test(tracer: &mut Tracer, expression: &Expr) -> Flow {
    let flow = trace(tracer, expression);
    tracer.truth(&flow);
    flow
}

pub(super) fn call(tracer: &mut Tracer, call: &Call) -> Flow {
    read_all(tracer, [&call.expr]);
    read_arguments(tracer, &call.args)
}

pub(super) fn read_all<'e, 's: 'e>(tracer: &mut Tracer, expressions: impl IntoIterator<Item = &'e Expr<'s>>) -> Flow {
    let flow = any_of(tracer, expressions);
    tracer.whole(flow)
}

fn read_arguments(tracer: &mut Tracer, arguments: &[CallArg]) -> Flow {
    use CallArg::{Kwarg, KwargSplat, Pos, PosSplat};
    read_all(tracer, arguments.iter().map(|(Pos(it) | Kwarg(_, it) | PosSplat(it) | KwargSplat(it))| it))
}

fn any_of<'e, 's: 'e>(tracer: &mut Tracer, expressions: impl IntoIterator<Item = &'e Expr<'s>>) -> Flow {
    expressions.into_iter().fold(Flow::default(), |all, expression| all.or(trace(tracer, expression)))
}
