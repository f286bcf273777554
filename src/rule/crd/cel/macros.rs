//! CEL's macros. Each expands to the server's own tree, since a rule's cost is counted on that.

use super::syntax::{ACCUMULATOR, Builder, Expr, Fold, Item, Kind, Literal, OptMap};

/// How many of a macro's arguments are variables, if a method with so many arguments is one.
fn variables(name: &str, count: usize) -> Option<usize> {
    match (name, count) {
        ("all" | "exists" | "exists_one" | "existsOne", 2 | 3) => Some(count - 1),
        ("map", 2 | 3) | ("filter" | "optMap" | "optFlatMap", 2) => Some(1),
        ("transformList" | "transformMap" | "transformMapEntry", 3 | 4) => Some(2),
        _ => None,
    }
}

pub(super) fn is_macro(name: &str, count: usize) -> bool {
    variables(name, count).is_some()
}

pub(super) fn expand(build: &Builder, range: Expr, name: &str, mut args: Vec<Expr>) -> Result<Expr, String> {
    let misused = || format!("`{name}` takes the name of a variable first, as in `self.{name}(x, ...)`");
    let count = variables(name, args.len()).unwrap_or_default();
    let named = args.drain(..count).map(|arg| if let Kind::Ident(name) = arg.kind { Some(name) } else { None });
    let variables: Vec<String> = named.collect::<Option<_>>().ok_or_else(misused)?;
    let (first, body) = variables.first().cloned().zip(args.pop()).ok_or_else(misused)?;
    if variables.get(1) == Some(&first) {
        return Err(format!("`{name}` has the variable `{first}` twice"));
    }
    let ident = |name: &str| build.node(Kind::Ident(name.into()));
    let (so_far, flag) = (|| ident(ACCUMULATOR), |value| build.literal(Literal::Bool(value)));
    let int = |value| build.literal(Literal::Int(value));
    let only_if = |filter: Option<Expr>, step: Expr| match filter {
        Some(filter) => build.call("_?_:_", vec![filter, step, so_far()]),
        None => step,
    };
    let append =
        |value| build.call("_+_", vec![so_far(), build.node(Kind::List(vec![Item { value, is_optional: false }]))]);
    let insert = |args| build.call("@mapInsert", args);
    let (list, map) = (|| build.node(Kind::List(Vec::new())), || build.node(Kind::Map(Vec::new())));
    let (mut condition, mut result) = (flag(true), so_far());
    let (start, step) = match name {
        "optMap" | "optFlatMap" => {
            let map = OptMap { target: range, variable: first, body, is_flat: name == "optFlatMap" };
            return Ok(build.node(Kind::OptMap(Box::new(map))));
        }
        "all" => {
            condition = build.call("@notFalse", vec![so_far()]);
            (flag(true), build.call("_&&_", vec![so_far(), body]))
        }
        "exists" => {
            condition = build.call("@notFalse", vec![build.call("!_", vec![so_far()])]);
            (flag(false), build.call("_||_", vec![so_far(), body]))
        }
        "exists_one" | "existsOne" => {
            result = build.call("_==_", vec![so_far(), int(1)]);
            (int(0), only_if(Some(body), build.call("_+_", vec![so_far(), int(1)])))
        }
        "filter" => (list(), only_if(Some(body), append(ident(&first)))),
        "transformMap" => (map(), only_if(args.pop(), insert(vec![so_far(), ident(&first), body]))),
        "transformMapEntry" => (map(), only_if(args.pop(), insert(vec![so_far(), body]))),
        _ => (list(), only_if(args.pop(), append(body))),
    };
    Ok(build.node(Kind::Fold(Box::new(Fold { range, variables, start, condition, step, result }))))
}
