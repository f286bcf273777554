//! The functions of CEL and of kro's libraries in Jinja.

use super::names::PARTS;
use super::operators::arithmetic;
use super::term::{Form, Level, Presence, Result, Term, refuse};
use crate::kinds::Shape;

/// A method's receiver is its first operand.
pub fn apply(name: &str, operands: &[Term]) -> Result<Term> {
    let groups = [conversion, optional, text, collection, quantity, random, condition];
    match groups.iter().find_map(|group| group(name, operands)) {
        Some(term) => Ok(term),
        None => refuse(format!("`{name}` has no counterpart")),
    }
}

fn conversion(name: &str, operands: &[Term]) -> Option<Term> {
    let [a] = operands else { return None };
    Some(match (name, &*a.shape) {
        ("dyn", _) | ("string", Shape::String) | ("bool", Shape::Boolean) => a.clone(),
        // CEL prints 2.0 as 2.
        ("string", Shape::Number) => a.filter("string", &[], Shape::String).replaced("[.]0$", ""),
        ("string", _) => a.filter("string", &[], Shape::String),
        ("bool", _) => {
            let text = a.filter("string", &[], Shape::String);
            text.compare("in", &Term::atom("['true', 'True', 'TRUE', 't', '1']", Shape::Any))
        }
        ("int" | "uint", _) => a.filter("int", &[], Shape::Integer),
        ("double", _) => a.filter("float", &[], Shape::Number),
        // Go writes these three as escapes, and a checksum of the text must stay the same.
        ("json.marshal", _) => ["<", ">", "&"].iter().fold(a.filter("to_json", &[], Shape::String), |text, sign| {
            let escape = format!("\\u{:04x}", sign.as_bytes()[0]);
            text.filter("replace", &[&Term::text(sign), &Term::text(&escape)], Shape::String)
        }),
        ("strings.quote", _) => a.filter("to_json", &[], Shape::String),
        ("json.unmarshal", _) => a.filter("from_json", &[], Shape::Any),
        _ => return None,
    })
}

fn optional(name: &str, operands: &[Term]) -> Option<Term> {
    Some(match (name, operands) {
        ("omit" | "optional.none", []) => Term::none(),
        ("optional.of", [a]) => a.clone().with(Presence::Optional),
        ("optional.ofNonZeroValue", [a]) => a.or(&Term::none()).with(Presence::Optional),
        ("hasValue", [a]) => Term { if_true: vec![a.code.clone()], ..a.is("not none") },
        ("optional.unwrap" | "unwrapOpt", [a]) => a.filter("reject('none') | list", &[], a.shape.clone()),
        ("value", [a]) => a.clone().with(Presence::Unsure),
        // A fallback that waits must not be asked unless it is wanted.
        ("orValue" | "or", [a, b]) if !b.needs.is_empty() => a.is("not none").choose(a, b).with(b.presence),
        ("orValue" | "or", [a, b]) => {
            let shape = if *a.shape == Shape::Any { &b.shape } else { &a.shape };
            // What the schema promises of the one may not hold of the other.
            let origin = if ["[]", "none"].contains(&&*b.code) { a.origin.clone() } else { String::new() };
            Term { origin, form: a.form.or(b.form), ..a.filter("default", &[b], shape.clone()).with(b.presence) }
        }
        _ => return None,
    })
}

fn text(name: &str, operands: &[Term]) -> Option<Term> {
    let texts = || Shape::List(Shape::String.into());
    let split = |a: &Term, arguments: &[&Term]| Term {
        origin: PARTS.into(),
        ..a.filter("split", arguments, texts()).filter("list", &[], texts())
    };
    let one = Term::atom("1", Shape::Integer);
    Some(match (name, operands) {
        ("contains", [a, b]) => b.compare("in", a),
        ("startsWith", [a, b]) => a.passes("startingwith", b),
        ("endsWith", [a, b]) => a.passes("endingwith", b),
        ("matches", [a, b]) => a.matches(b),
        ("lowerAscii", [a]) => a.filter("lower", &[], Shape::String),
        ("upperAscii", [a]) => a.filter("upper", &[], Shape::String),
        ("trim", [a]) => a.filter("trim", &[], Shape::String),
        ("replace", [a, b, c]) => a.filter("replace", &[b, c], Shape::String),
        ("replace", [a, b, c, count]) if b.code != "''" && count.code.parse::<u32>().is_ok() => {
            split(a, &[b, count]).filter("join", &[c], Shape::String)
        }
        ("replace", [a, b, c, count]) if count.code.starts_with('-') => a.filter("replace", &[b, c], Shape::String),
        ("split", [a, b, parts]) if parts.code.starts_with('-') => return text(name, &[a.clone(), b.clone()]),
        ("split", [a, b]) if b.code == "''" => a.filter("list", &[], texts()),
        ("split", [a, b]) => split(a, &[b]),
        // CEL counts the parts, and Jinja the cuts.
        ("split", [a, b, parts]) if b.code != "''" => {
            split(a, &[b, &Term::atom(parts.code.parse::<u32>().ok()?.checked_sub(1)?.to_string(), Shape::Integer)])
        }
        ("substring", [a, from]) => Term { shape: Shape::String.into(), ..a.slice(Some(from), None) },
        ("substring", [a, from, to]) => Term { shape: Shape::String.into(), ..a.slice(Some(from), Some(to)) },
        ("charAt", [a, at]) => a.slice(Some(at), Some(&arithmetic(at, "+", &one, Level::Sum))),
        ("indexOf" | "lastIndexOf", [a, b]) if *a.shape == Shape::String => {
            b.compare("in", a).choose(&place(name, a, b), &nowhere())
        }
        ("indexOf", [a, b, from]) => {
            let rest = a.slice(Some(from), None);
            b.compare("in", &rest).choose(&arithmetic(from, "+", &place(name, &rest, b), Level::Sum), &nowhere())
        }
        ("find", [a, b]) => {
            let first = a.filter("regex_findall", &[b], texts()).filter("first", &[], Shape::String);
            first.filter("default", &[&Term::text("")], Shape::String)
        }
        ("findAll", [a, b]) => a.filter("regex_findall", &[b], texts()),
        ("findAll", [a, b, count]) if count.code.parse::<u32>().is_ok() => {
            a.filter("regex_findall", &[b], texts()).slice(None, Some(count))
        }
        ("join", [a]) => a.filter("join", &[], Shape::String),
        ("join", [a, b]) => a.filter("join", &[b], Shape::String),
        _ => return None,
    })
}

fn nowhere() -> Term {
    Term::new("-1", Level::Sum, Shape::Integer, &[])
}

/// `indexOf` or `lastIndexOf`, for a part that is in the text.
fn place(name: &str, text: &Term, part: &Term) -> Term {
    let before = |text: &Term, part: &Term| {
        text.filter("split", &[part], Shape::Any).filter("first", &[], Shape::String).length()
    };
    if name == "indexOf" {
        return before(text, part);
    }
    let [backwards, sought] = [text, part].map(|it| it.filter("reverse", &[], Shape::String));
    let last = arithmetic(&text.length(), "-", &part.length(), Level::Sum);
    arithmetic(&last, "-", &before(&backwards, &sought), Level::Sum)
}

fn collection(name: &str, operands: &[Term]) -> Option<Term> {
    let same = |a: &Term, filter: &str| Term {
        origin: a.origin.clone(),
        form: a.form,
        ..a.filter(filter, &[], a.shape.clone())
    };
    let sorted = |a: &Term| same(a, "sort(case_sensitive=true)");
    let plus = |a: &Term, b: &Term| arithmetic(a, "+", b, Level::Sum);
    let after = |list: &Term, at: &Term| list.slice(Some(&plus(at, &Term::atom("1", Shape::Integer))), None);
    Some(match (name, operands) {
        ("size", [a]) => a.length(),
        ("slice", [a, from, to]) => a.slice(Some(from), Some(to)),
        ("sort", [a]) => sorted(a),
        ("isSorted", [a]) => sorted(a).compare("==", &same(a, "list")),
        ("indexOf" | "lastIndexOf", [a, b]) => {
            let numbered = a.filter("zip", &[&collection("lists.range", &[a.length()])?], Shape::Any);
            let found = numbered.filter("selectattr", &[&Term::text("0"), &Term::text("eq"), b], Shape::Any);
            let end = if name == "indexOf" { "first" } else { "last" };
            let in_list = found.filter(&format!("map('last') | {end} | default(-1)"), &[], Shape::Integer);
            match *a.shape {
                Shape::List(_) => in_list,
                _ => a.is("string").choose(&b.compare("in", a).choose(&place(name, a, b), &nowhere()), &in_list),
            }
        }
        ("distinct", [a]) => same(&same(a, "unique(case_sensitive=true)"), "list"),
        ("reverse", [a]) => same(a, "reverse"),
        ("sum", [a]) => a.filter("sum", &[], a.item_shape()),
        ("min", [a]) => sorted(a).filter("first", &[], a.item_shape()),
        ("max", [a]) => sorted(a).filter("last", &[], a.item_shape()),
        ("first" | "last", [a]) => a.filter(name, &[], a.item_shape()).with(Presence::Optional).formed(a.form),
        // CEL takes off one level, and the filter `flatten` all.
        ("flatten", [a]) if matches!(*a.item_shape(), Shape::List(_) | Shape::Any) => {
            Term::new(format!("[] | chain(*{}) | list", a.at(Level::Atom)), Level::Filter, a.item_shape(), &[a])
        }
        ("flatten", [a, depth]) => {
            let depth = depth.code.parse::<u8>().ok().filter(|depth| *depth <= 8)?;
            return (0..depth).try_fold(a.clone(), |list, _| collection(name, &[list]));
        }
        ("lists.range", [count]) => {
            Term::new(format!("range({})", count.code), Level::Atom, Shape::List(Shape::Integer.into()), &[count])
        }
        ("lists.setAtIndex", [a, at, item]) => {
            plus(&plus(&a.slice(None, Some(at)), &Term::list(&[item])), &after(a, at))
        }
        ("lists.insertAtIndex", [a, at, item]) => {
            plus(&plus(&a.slice(None, Some(at)), &Term::list(&[item])), &a.slice(Some(at), None))
        }
        ("lists.removeAtIndex", [a, at]) => plus(&a.slice(None, Some(at)), &after(a, at)),
        ("merge", [a, b]) => overlay(a, b),
        ("deepMerge", [a, b]) => a.filter("merge", &[b], Shape::Any),
        _ => return None,
    })
}

/// The keys of `b` replace those of `a` whole, which the filter `merge` would not do.
pub fn overlay(a: &Term, b: &Term) -> Term {
    Term::new(format!("dict({}, **{})", a.code, b.at(Level::Atom)), Level::Atom, Shape::Map(Shape::Any.into()), &[a, b])
}

/// -1, 0 or 1, as `a` is less than, equal to or more than `b`.
pub fn sign_of(a: &Term, b: &Term) -> Term {
    let [above, below] = [">", "<"].map(|sign| a.compare(sign, b).filter("int", &[], Shape::Integer));
    arithmetic(&above, "-", &below, Level::Sum)
}

/// A quantity is its number.
fn quantity(name: &str, operands: &[Term]) -> Option<Term> {
    const QUANTITY: &str = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$";
    let exact = |sum: Term| sum.filter("to_quantity | quantity", &[], Shape::Number);
    Some(match (name, operands) {
        ("quantity", [a]) => a.filter("quantity", &[], Shape::Number),
        ("isLessThan", [a, b]) => a.compare("<", b),
        ("isGreaterThan", [a, b]) => a.compare(">", b),
        ("compareTo", [a, b]) => sign_of(a, b),
        ("sign", [a]) => sign_of(a, &Term::atom("0", Shape::Integer)),
        ("isInteger", [a]) => a.compare("==", &a.filter("int", &[], Shape::Integer)),
        ("isQuantity", [a]) => a.matches(&Term::text(QUANTITY)),
        // A float's error would make 100m and 200m more than 300m.
        ("add", [a, b]) => exact(arithmetic(a, "+", b, Level::Sum)),
        ("sub", [a, b]) => exact(arithmetic(a, "-", b, Level::Sum)),
        ("asInteger", [a]) => a.filter("int", &[], Shape::Integer),
        ("asApproximateFloat", [a]) => a.filter("float", &[], Shape::Number),
        _ => return None,
    })
}

/// The very number that kro gives, so that a port outlasts the move.
fn random(name: &str, operands: &[Term]) -> Option<Term> {
    let ("random.seededInt", [low, high, seed]) = (name, operands) else { return None };
    let digits = seed.filter("sha256", &[], Shape::String).slice(None, Some(&Term::atom("16", Shape::Integer)));
    let (drawn, width) = (digits.filter("int(base=16)", &[], Shape::Integer), arithmetic(high, "-", low, Level::Sum));
    Some(arithmetic(low, "+", &arithmetic(&drawn, "%", &width, Level::Product), Level::Sum))
}

/// `runtime.condition` gives empty fields for a condition that is absent.
fn condition(name: &str, operands: &[Term]) -> Option<Term> {
    let ("runtime.condition", [object, kind]) = (name, operands) else { return None };
    let all = Term::new(object.at(Level::Atom) + ".status.conditions", Level::Atom, Shape::Any, &[object]);
    let found = all.filter("selectattr", &[&Term::text("type"), &Term::text("eq"), kind], Shape::Any);
    let empty = Term::atom("{'type': '', 'status': '', 'reason': '', 'message': ''}", Shape::Any);
    Some(empty.filter("merge", &[&found.filter("first", &[], Shape::Any)], Shape::Map(Shape::String.into())))
}

/// `pattern.format([values])`
pub fn format(pattern: &str, values: &[Term]) -> Result<Term> {
    let (mut parts, mut values, mut rest) = (Vec::new(), values.iter(), pattern);
    while let Some((before, after)) = rest.split_once('%') {
        parts.extend((!before.is_empty()).then(|| Term::text(before)));
        let precision = after.len() - after.trim_start_matches(|c: char| c == '.' || c.is_ascii_digit()).len();
        let (verb, after) = after.split_at(after.ceil_char_boundary(precision + 1));
        let part = if verb == "%" { Some(Term::text("%")) } else { values.next().and_then(|it| formatted(verb, it)) };
        let Some(part) = part else { return refuse(format!("`%{verb}` of this value has no counterpart")) };
        parts.push(part);
        rest = after;
    }
    parts.extend((!rest.is_empty()).then(|| Term::text(rest)));
    let joined = parts.into_iter().reduce(|text, part| text.concat(&part));
    apply("string", &[joined.unwrap_or_else(|| Term::text(""))])
}

fn formatted(verb: &str, value: &Term) -> Option<Term> {
    let printf = || Term::text(&format!("%{verb}")).filter("format", &[value], Shape::String);
    let plain = || value.clone().formed(Form::Plain);
    Some(match (verb, value.form, &*value.shape) {
        (_, _, Shape::List(_) | Shape::Map(_) | Shape::Object(_)) => return None,
        ("x", Form::Hash, _) => plain(),
        ("X", Form::Hash, _) => value.filter("upper", &[], Shape::String),
        ("s", Form::Bytes, _) => value.filter("b64decode", &[], Shape::String),
        ("s" | "d", Form::Plain, Shape::Number) => conversion("string", &[plain()])?,
        ("s" | "d", Form::Plain | Form::Moment, _) => plain(),
        ("x" | "X" | "o", Form::Plain, Shape::Integer) => printf(),
        (_, Form::Plain, _) if verb.ends_with('f') => printf(),
        _ => return None,
    })
}
