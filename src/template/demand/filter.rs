//! Following looked-up objects through filters and tests.

use minijinja::machinery::ast::{CallArg, Expr};

use super::flow::{Flow, Tracer};
use super::query;
use crate::object::Descent;
use crate::template::JsonPath;
use crate::template::uses::literal;

#[derive(Default)]
pub(super) struct Arguments {
    count: usize,
    /// Each with its text, if that is written out.
    positional: Vec<Option<String>>,
    attribute: Option<String>,
    /// Whether some are spread, so that none can be told.
    is_spread: bool,
    /// What any of them may hold.
    flow: Flow,
}

impl Arguments {
    pub fn new(written: &[CallArg], mut trace: impl FnMut(&Expr) -> Flow) -> Arguments {
        use CallArg::{Kwarg, KwargSplat, Pos, PosSplat};
        let mut all = Arguments { count: written.len(), ..Arguments::default() };
        for argument @ (Pos(value) | Kwarg(_, value) | PosSplat(value) | KwargSplat(value)) in written {
            match argument {
                Pos(_) => all.positional.push(literal(value)),
                Kwarg("attribute", _) => all.attribute = literal(value),
                Kwarg(..) => {}
                PosSplat(_) | KwargSplat(_) => all.is_spread = true,
            }
            all.flow = all.flow.or(trace(value));
        }
        all
    }
}

/// What a filter's result may hold.
pub(super) fn trace(tracer: &mut Tracer, name: &str, subject: Flow, arguments: Arguments) -> Flow {
    let Arguments { count, positional, attribute, is_spread, flow } = arguments;
    if matches!(name, "default" | "d") && !is_spread {
        let either = subject.or(flow);
        // A second argument makes it ask whether the subject is false.
        if count > 1 || positional.is_empty() {
            tracer.truth(&either);
        }
        return either;
    }
    tracer.whole(flow);
    let positional = Vec::from_iter(positional.iter().map(Option::as_deref));
    match (name, &positional[..], attribute.as_deref()) {
        _ if is_spread => tracer.whole(subject),
        ("required", ..) => subject,
        ("wait", ..) => {
            tracer.completeness(&subject);
            subject
        }
        ("condition", ..) => {
            tracer.conditions(subject);
            Flow::default()
        }
        ("length" | "count", ..) => {
            tracer.items(subject);
            Flow::default()
        }
        ("first" | "last", ..) => tracer.items(subject),
        ("list" | "reverse", ..) => tracer.some_items(subject),
        ("attr", [Some(key)], _) => tracer.descend(subject, &Descent::Field((*key).into())),
        ("jsonpath", [Some(path)], _) => match path.parse::<JsonPath>() {
            Ok(path) => query::trace(tracer, path.query(), &subject).listed().copied(),
            Err(_) => tracer.whole(subject),
        },
        ("map", [], Some(path)) => of_items(tracer, &subject, path).listed(),
        ("select" | "reject", [Some(asked), ..], _) => {
            let items = tracer.items(subject);
            test(tracer, asked, items.clone());
            items.listed()
        }
        ("selectattr" | "rejectattr", &[Some(path), ..], _) | ("sort" | "unique", [], Some(path)) => {
            read_of_items(tracer, &subject, path);
            tracer.some_items(subject)
        }
        ("min" | "max", [], Some(path)) => {
            read_of_items(tracer, &subject, path);
            tracer.items(subject)
        }
        ("sum", [], Some(path)) | ("join", _, Some(path)) => {
            read_of_items(tracer, &subject, path);
            Flow::default()
        }
        _ => tracer.whole(subject),
    }
}

pub(super) fn test(tracer: &mut Tracer, name: &str, subject: Flow) {
    match name {
        "defined" | "undefined" | "none" => {}
        "ready" => tracer.readiness(subject),
        _ => drop(tracer.whole(subject)),
    }
}

/// What a dotted path leads to in each item.
fn of_items(tracer: &mut Tracer, list: &Flow, path: &str) -> Flow {
    let step = |key: &str| if key.parse::<usize>().is_ok() { Descent::Each } else { Descent::Field(key.into()) };
    let items = tracer.items(list.clone());
    path.split('.').fold(items, |flow, key| tracer.descend(flow, &step(key)))
}

/// `sort` takes several paths with commas between them, and the other filters one.
fn read_of_items(tracer: &mut Tracer, list: &Flow, paths: &str) {
    for path in paths.split(',').map(str::trim).chain([paths]) {
        let values = of_items(tracer, list, path);
        tracer.whole(values);
    }
}
