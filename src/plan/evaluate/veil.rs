//! Showing of a value only what comes out the same when Secrets have other values.

use serde_json::{Map, Value};

use crate::object::json;
use crate::plan::HIDDEN;

/// They differ in length and share no letter in either case, so that no part of a real value agrees with both.
pub(super) const STAND_INS: [&str; 2] = [HIDDEN, "QUIZQUIZQUIZ9"];

/// `blind` has the value as each stand-in gave it. All that is shown is taken from those, and is true of `real`.
pub(super) fn veil(real: &Value, blind: [Option<&Value>; 2]) -> Value {
    let [Some(one), Some(other)] = blind else { return HIDDEN.into() };
    match (real, one, other) {
        _ if real == one && real == other => one.clone(),
        (Value::Object(real), Value::Object(one), Value::Object(other)) => {
            let entry = |(key, value): (&String, &Value)| match one.get(key).zip(other.get(key)) {
                Some((one, other)) => (key.clone(), veil(value, [Some(one), Some(other)])),
                None => (HIDDEN.into(), HIDDEN.into()),
            };
            Map::from_iter(real.iter().map(entry)).into()
        }
        (Value::Array(real), Value::Array(one), Value::Array(other))
            if real.len() == one.len() && real.len() == other.len() =>
        {
            real.iter().enumerate().map(|(at, item)| veil(item, [one.get(at), other.get(at)])).collect()
        }
        (Value::String(real), Value::String(one), Value::String(other))
            if one.replace(HIDDEN, STAND_INS[1]) == *other && fits(real, one) =>
        {
            one.as_str().into()
        }
        _ => HIDDEN.into(),
    }
}

/// Whether `text` is `pattern` with something in the place of each stand-in.
fn fits(text: &str, pattern: &str) -> bool {
    let Some((start, rest)) = pattern.split_once(HIDDEN) else { return false };
    let (middle, end) = rest.rsplit_once(HIDDEN).unwrap_or(("", rest));
    let inner = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    inner.and_then(|inner| middle.split(HIDDEN).try_fold(inner, |left, part| Some(left.split_once(part)?.1))).is_some()
}

/// Hides in a live object the fields that are hidden in its manifest, whatever values they have there.
pub(super) fn carry_over(live: &mut Value, manifest: &Value, shown: &Value) {
    match (&mut *live, manifest, shown) {
        _ if manifest == shown => {}
        (Value::Object(fields), Value::Object(_), Value::Object(public)) => {
            if public.contains_key(HIDDEN) {
                fields.retain(|key, _| public.contains_key(key));
                fields.insert(HIDDEN.into(), HIDDEN.into());
            }
            fields.iter_mut().for_each(|(key, field)| carry_over(field, &manifest[key], &shown[key]));
        }
        (Value::Array(items), Value::Array(written), Value::Array(_)) => {
            for (index, item) in items.iter_mut().enumerate() {
                let twin = json::twin(item, index, manifest);
                match written.iter().position(|it| twin.is_some_and(|twin| std::ptr::eq(it, twin))) {
                    Some(at) => carry_over(item, &written[at], &shown[at]),
                    None => *item = HIDDEN.into(),
                }
            }
        }
        (same, ..) if same == manifest => *live = shown.clone(),
        _ => *live = HIDDEN.into(),
    }
}

/// The texts of `real` that `shown` hides.
pub(super) fn hidden_texts<'v>(real: &'v Value, shown: &Value) -> Vec<&'v str> {
    match real {
        _ if real == shown => Vec::new(),
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| hidden_texts(field, &shown[key])).collect(),
        Value::Array(items) => items.iter().enumerate().flat_map(|(at, item)| hidden_texts(item, &shown[at])).collect(),
        _ => real.as_str().into_iter().collect(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_no_stand_in_changes_is_shown() {
        type Template = fn(&str) -> Value;
        let cases: [(Template, Value); 9] = [
            (|_| json!({"a": [1, null]}), json!({"a": [1, null]})),
            (|it| json!({"a": 1, "b": [it, 2]}), json!({"a": 1, "b": [HIDDEN, 2]})),
            (|it| json!(format!("db://{it}:{it}@host")), json!("db://[secret]:[secret]@host")),
            (|it| json!(format!("x-{}", it.to_uppercase())), json!(HIDDEN)),
            (|it| json!(it.chars().nth(1)), json!(HIDDEN)),
            (|it| json!(it.len()), json!(HIDDEN)),
            (|it| json!(Vec::from_iter(it.chars())), json!(HIDDEN)),
            (|it| json!({it: 1, "a": 2}), json!({HIDDEN: HIDDEN, "a": 2})),
            (|it| json!(if it == "asecret9" { format!("a{it}") } else { format!("b{it}") }), json!(HIDDEN)),
        ];
        for (template, wanted) in cases {
            assert_eq!(veil(&template("asecret9"), STAND_INS.map(template).each_ref().map(Some)), wanted);
        }
        assert_eq!(veil(&json!(1), [Some(&json!(1)), None]), HIDDEN);
    }

    #[test]
    fn a_live_object_hides_the_same_fields_though_they_have_older_values() {
        let manifest = json!({"env": [{"name": "A", "value": "new"}, {"name": "B", "value": "b"}], "url": "a:new"});
        let shown = json!({"env": [{"name": "A", "value": HIDDEN}, {"name": "B", "value": "b"}], "url": "a:[secret]"});
        let mut live =
            json!({"env": [{"name": "B", "value": "c"}, {"name": "A", "value": "old"}], "url": "a:new", "n": 1});
        carry_over(&mut live, &manifest, &shown);
        let env = json!([{"name": "B", "value": "c"}, {"name": "A", "value": HIDDEN}]);
        assert_eq!(live, json!({"env": env, "url": "a:[secret]", "n": 1}));
        assert_eq!(hidden_texts(&manifest, &shown), ["new", "a:new"]);
    }
}
