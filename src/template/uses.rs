//! Which values an expression puts to use, and what it does if they are none.

use minijinja::machinery::ast::{BinOpKind, CallArg, Expr};

use super::{Guard, Read};
use crate::yaml::Place;

/// These give some of their input's items, as they are.
const SELECTING: [&str; 7] = ["list", "rejectattr", "reverse", "selectattr", "sort", "unique", "wait"];

/// A variable that a loop or a `set` binds.
#[derive(Clone)]
pub(super) struct Local {
    pub name: String,
    /// The path in the context that it stands for, if that is plain.
    pub source: Option<Read>,
}

impl Local {
    pub fn opaque(name: &str) -> Local {
        Local { name: name.into(), source: None }
    }
}

pub(super) fn literal(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Const(constant) => constant.value.as_str().map(String::from),
        _ => None,
    }
}

/// The path to each item of this list.
pub(super) fn items_of(mut list: Read) -> Read {
    list.path.push(None);
    list
}

/// The path in the context that an expression gives, through variables and the filters that pick from a list.
pub(super) fn source(expression: &Expr, locals: &[Local], place: &Place) -> Option<Read> {
    let below = |outer: &Expr, keys: Vec<Option<String>>| {
        let mut read = source(outer, locals, place)?;
        read.path.extend(keys);
        Some(read)
    };
    match expression {
        Expr::Var(var) => match locals.iter().rfind(|local| local.name == var.id) {
            Some(local) => Some(Read { place: place.clone(), ..local.source.clone()? }),
            None => Some(Read { root: var.id.into(), path: Vec::new(), tested: false, place: place.clone() }),
        },
        Expr::GetAttr(get) => below(&get.expr, vec![Some(get.name.into())]),
        Expr::GetItem(get) => below(&get.expr, vec![literal(&get.subscript_expr)]),
        Expr::Filter(filter) => {
            let attribute = filter.args.iter().find_map(|argument| match argument {
                CallArg::Kwarg("attribute", path) => literal(path),
                _ => None,
            });
            let keys = match (filter.name, attribute) {
                ("map" | "join", Some(path)) => {
                    [None].into_iter().chain(path.split('.').map(|key| Some(key.into()))).collect()
                }
                ("first" | "last", _) => vec![None],
                // Whoever picks by a status has thought of its being absent.
                ("selectattr" | "rejectattr", _) if is_by_status(&filter.args) => return None,
                (name, _) if SELECTING.contains(&name) => Vec::new(),
                _ => return None,
            };
            below(filter.expr.as_ref()?, keys).filter(|read| filter.name != "wait" || !read.is_of_child_status())
        }
        _ => None,
    }
}

fn is_by_status(arguments: &[CallArg]) -> bool {
    matches!(arguments.first(), Some(CallArg::Pos(path)) if literal(path).is_some_and(|it| it.starts_with("status")))
}

/// What an expression does about its first operand being none, if it does anything.
pub(super) fn guard(expression: &Expr) -> Option<Guard> {
    match expression {
        Expr::Filter(filter) => match filter.name {
            "wait" => Some(Guard::Wait),
            "default" | "d" | "required" | "select" | "reject" => Some(Guard::Handled),
            _ if filter.args.iter().any(|argument| matches!(argument, CallArg::Kwarg("default", _))) => {
                Some(Guard::Handled)
            }
            _ => None,
        },
        Expr::BinOp(binary) if matches!(binary.op, BinOpKind::ScOr) => Some(Guard::Handled),
        _ => None,
    }
}
