//! Holding a value against a part of it, as a case writes that.

use serde_json::Value;

use super::{Failure, shown};
use crate::object::json;
use crate::yaml::{Content, Diagnostic, Node, Place, suggest};

/// A map needs only the keys written, a list needs all its items in order, and `null` needs there to be nothing.
/// `at` is where a difference is pointed out: the value's key, if it has one.
pub(super) fn compare(expected: &Node, actual: &Value, path: &str, at: &Place, failures: &mut Vec<Failure>) {
    let mut help = None;
    let message = match (&expected.content, actual) {
        (Content::Scalar(value), _) if json::same(value, actual) => return,
        (Content::Map(entries), Value::Object(fields)) => {
            for entry in entries {
                let path = format!("{path}.{}", entry.key);
                if fields.contains_key(&entry.key) || entry.value.is_null() {
                    compare(&entry.value, &actual[&entry.key], &path, &entry.place, failures);
                } else {
                    let help = match suggest(&entry.key, fields.keys().map(String::as_str)) {
                        _ if fields.is_empty() => "the map is empty".into(),
                        help => help.replace("known are", "there are only"),
                    };
                    failures.push(Diagnostic::error(&entry.place, format!("`{path}` is absent")).help(help).into());
                }
            }
            return;
        }
        (Content::List(items), Value::Array(actuals)) if items.len() == actuals.len() => {
            for (index, (item, actual)) in items.iter().zip(actuals).enumerate() {
                compare(item, actual, &format!("{path}[{index}]"), &item.place, failures);
            }
            return;
        }
        (Content::List(items), Value::Array(actuals)) => {
            help = Some("write every item, `{}` for any map; or pick one under `paths`");
            let count = if actuals.len() == 1 { "1 item".into() } else { format!("{} items", actuals.len()) };
            format!("`{path}` has {count}, not {}", items.len())
        }
        (Content::Scalar(Value::Null), _) => format!("`{path}` is not absent"),
        (_, Value::Null) => format!("`{path}` is absent"),
        _ => match (json::describe(&expected.to_json()), json::describe(actual)) {
            (wanted, found) if wanted == found => format!("`{path}` differs"),
            (wanted, found) => format!("`{path}` is {found}, not {wanted}"),
        },
    };
    let text = |value: &Value| if value.is_null() { String::new() } else { shown(value) };
    let diagnostic = Diagnostic { help: help.map(String::from), ..Diagnostic::error(at, message) };
    failures.push(Failure { diagnostic, texts: Some((text(&expected.to_json()), text(actual))) });
}
