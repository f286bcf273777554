//! Why the server would not compile an expression, and what to write instead.

use serde_json::Value;

use super::library;
use super::syntax::Call;
use super::types::Type;
use super::view::escape;
use crate::rule::crd::PRESERVE;
use crate::yaml::{nearest, suggest};

const MACROS: [&str; 8] = ["has", "all", "exists", "exists_one", "map", "filter", "transformList", "transformMap"];
/// They are in Kubernetes 1.34, which keeps them from new CRDs so that a cluster can be rolled back.
const TOO_NEW: [&str; 7] = ["slice", "flatten", "sort", "sortBy", "distinct", "reverse", "lists.range"];

#[derive(Debug)]
pub(in crate::rule::crd) struct Mistake {
    /// What follows "the CEL rule".
    pub message: String,
    pub help: String,
    /// What to point at in the expression.
    pub word: Option<String>,
}

impl Mistake {
    pub(super) fn new(message: impl Into<String>, help: impl Into<String>) -> Mistake {
        Mistake { message: message.into(), help: help.into(), word: None }
    }

    pub(super) fn at(self, word: &str) -> Mistake {
        Mistake { word: Some(word.into()), ..self }
    }

    pub(super) fn unknown_variable<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Mistake {
        let help = match name {
            "spec" | "object" | "this" | "value" => "the value that is checked is `self`".into(),
            "duration" | "timestamp" => {
                "the types are `google.protobuf.Duration` and `google.protobuf.Timestamp`".into()
            }
            "metadata" | "status" => "a rule sees only the field that it is on, as `self`".into(),
            _ => suggest(name, known),
        };
        Mistake::new(format!("reads `{name}`, which is no variable"), help).at(name)
    }

    pub(super) fn unknown_field(name: &str, schema: &Value) -> Mistake {
        let fields = || schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        if fields().any(|key| key == name) {
            let help = "give it a `type`, and one to its items or values";
            return Mistake::new(format!("reads `{name}`, which has no type that CEL can see"), help).at(name);
        }
        let escaped: Vec<String> = fields().filter_map(escape).collect();
        let help = match fields().find(|key| key.starts_with(&format!("{name}-"))).and_then(escape) {
            Some(spelling) => format!("in CEL a name with a dash is written `{spelling}`"),
            None if name == "spec" => "`self` is the spec already".into(),
            None if schema[PRESERVE] == true => "CEL sees only the fields that are declared; declare it".into(),
            None => suggest(name, escaped.iter().map(String::as_str)),
        };
        Mistake::new(format!("reads `{name}`, which is not declared"), help).at(name)
    }

    pub(super) fn unknown_function(name: &str) -> Mistake {
        let help = match name {
            _ if TOO_NEW.contains(&name) => "Kubernetes 1.34 does not allow it in a new CRD",
            _ if MACROS.contains(&name) => "write it like `has(self.a)`, or like `self.items.all(item, item > 0)`",
            "len" | "length" | "count" => "did you mean `size`?",
            "lower" | "toLower" | "toLowerCase" => "did you mean `lowerAscii`?",
            "upper" | "toUpper" | "toUpperCase" => "did you mean `upperAscii`?",
            _ => "the server has CEL's standard functions and Kubernetes' libraries, and none of Jinja's",
        };
        let near = nearest(name, library::names().chain(MACROS)).filter(|it| *it != name && !TOO_NEW.contains(&name));
        let help = near.map_or(help.into(), |near| format!("did you mean `{near}`?"));
        Mistake::new(format!("calls `{name}`, which the API server does not have"), help).at(name)
    }

    pub(super) fn no_overload(call: &Call, given: &[Type]) -> Mistake {
        let listed = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        let name = &call.name;
        if name.starts_with(char::is_alphabetic) {
            let spell = |is_method, types: &[Type]| match types.split_first().filter(|_| is_method) {
                Some((target, rest)) => format!("`{target}.{name}({})`", listed(rest)),
                None => format!("`{name}({})`", listed(types)),
            };
            let known: Vec<_> = library::overloads(name).iter().map(|it| spell(it.is_method, &it.parameters)).collect();
            let message = format!("calls {}, which does not exist", spell(call.is_method, given));
            return Mistake::new(message, format!("there is {}", known.join(", "))).at(name);
        }
        let symbol = name.replace('_', "");
        let help = match given {
            [_, Type::Null] | [Type::Null, _] => "to see whether a field is set, write `has(self.field)`",
            [Type::Optional(_), ..] | [_, Type::Optional(_)] => "take an optional's value with `.orValue(...)`",
            [Type::Object(_), Type::Object(_)] => "each declared map is a type of its own; compare their fields",
            [Type::Object(_), _] | [_, Type::Object(_)] => {
                "a declared field is read as `self.field`, and tested by `has`"
            }
            [Type::Int, Type::Double] | [Type::Double, Type::Int] => {
                "write `1.0` for a float, or convert with `double(...)`"
            }
            _ if symbol == "?:" => "the condition must be a bool, and both branches of one type",
            _ => "CEL converts nothing by itself; use `int(...)`, `string(...)`, `size(...)` or `quantity(...)`",
        };
        Mistake::new(format!("applies `{symbol}` to ({})", listed(given)), help).at(&symbol)
    }
}
