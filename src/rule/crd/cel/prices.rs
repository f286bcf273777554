//! What the server charges for a call, apart from its arguments.

use super::estimate::Estimate;
use super::library::Overload;
use super::syntax::{Call, Kind, Literal};
use super::types::Type;

pub(super) struct Argument<'t> {
    pub of: &'t Type<'t>,
    pub size: Option<Estimate>,
    /// Of its items, as far as the schema tells.
    pub item_size: Estimate,
}

/// The cost of one overload, and the size of its result if the server works that out.
pub(super) fn of_call(call: &Call, overload: &Overload, args: &[Argument]) -> (Estimate, Option<Estimate>) {
    let size = |index: usize| args.get(index).and_then(|arg| arg.size).unwrap_or(Estimate::UNKNOWN);
    let (first, second, one) = (size(0), size(1), Estimate::exactly(1));
    let item = args.first().and_then(|list| Some((*list.of.parameters().first()?, list.item_size)));
    let search = first.and(1).traversed().times(second.scaled(0.25));
    let cost = match (call.name.as_str(), &overload.parameters[..]) {
        ("_?_:_", _) => return (Estimate::default(), Some(second.or(size(2)))),
        ("_+_", [Type::List(_), _]) => return (one, Some(first.plus(second))),
        ("_+_", [Type::String | Type::Bytes, _]) => return (first.plus(second).traversed(), Some(first.plus(second))),
        ("url" | "lowerAscii" | "upperAscii" | "substring" | "trim", _) | ("string", [Type::Bytes]) => {
            return (first.traversed(), Some(first));
        }
        ("bytes", [Type::String]) => return (first.traversed(), Some(first.up_to(first.max.wrapping_mul(4)))),
        ("strings.quote", _) => {
            return (first.traversed(), Some(first.up_to(first.max.wrapping_mul(2).wrapping_add(2))));
        }
        ("replace", _) => return (first.scaled(0.2), Some(replaced(first, second, size(2)))),
        ("split", _) => {
            let parts = match call.args.get(2).map(|limit| &limit.kind) {
                Some(Kind::Literal(Literal::Int(limit))) => Estimate::default().up_to(*limit as u64),
                _ => first.up_to(first.max),
            };
            return (first.scaled(0.2), Some(parts));
        }
        ("join", _) => {
            let items = item.map(|(_, size)| first.times(size)).unwrap_or_default();
            let separators = args.get(1).map(|_| second.times(first.up_to(first.max.saturating_sub(1))));
            let joined = items.plus(separators.unwrap_or_default());
            return (joined.traversed(), Some(joined));
        }
        ("find" | "findAll", _) => return (search, Some(first.up_to(first.max))),
        ("matches", _) if call.is_method => search,
        ("contains", _) => first.traversed().times(second.traversed()),
        ("startsWith" | "endsWith", _) => second.traversed(),
        ("isSorted" | "sum" | "max" | "min" | "indexOf" | "lastIndexOf", _) => match item {
            Some((Type::String | Type::Bytes, size)) => first.times(size.traversed().and(1)),
            Some(_) => first,
            None => first.traversed(),
        },
        ("format" | "cidr" | "isIP" | "isCIDR" | "quantity" | "isQuantity" | "semver" | "isSemver", _)
        | ("ip", [Type::String]) => first.traversed(),
        ("ip.isCanonical", _) => first.scaled(0.2),
        ("containsIP", [_, Type::String]) => second.traversed().and(4),
        ("containsIP", _) => Estimate::exactly(4),
        ("containsCIDR", [_, Type::String]) => second.traversed().and(7),
        ("containsCIDR", _) => Estimate::exactly(7),
        ("validate", _) => second.traversed().scaled(32.0),
        ("sets.contains" | "sets.intersects", _) => first.times(second).and(1),
        ("sets.equivalent", _) => first.times(second).scaled(2.0).and(1),
        ("_in_", [_, Type::List(_)]) => second,
        ("_==_", _) if let Some(cost) = named_equality(args) => cost,
        ("_==_" | "_!=_", _) | ("_<_" | "_<=_" | "_>_" | "_>=_", [Type::String | Type::Bytes, _]) => {
            first.smaller(second).traversed()
        }
        _ => one,
    };
    (cost, None)
}

/// `==` on Kubernetes' own types. The server has no such price for `!=`.
fn named_equality(args: &[Argument]) -> Option<Estimate> {
    let [Argument { of: Type::Named(name), .. }, other] = args else { return None };
    (*other.of == Type::Named(name)).then(|| match *name {
        "url" => other.size.unwrap_or(Estimate::exactly(1)).traversed(),
        "format" => Estimate::exactly(7),
        _ => Estimate::exactly(1),
    })
}

/// The size of a text in which as many parts as can be are replaced.
fn replaced(text: Estimate, old: Estimate, new: Estimate) -> Estimate {
    let size = match old.min {
        0 => text.and(1).times(new).plus(text),
        least if new.max <= least => text,
        least => text.up_to(text.max.div_ceil(least)).times(new),
    };
    size.up_to(size.max)
}
