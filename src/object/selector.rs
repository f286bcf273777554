//! Label selectors, from a map or from kubectl's notation.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use super::{is_dns_subdomain, is_label_value};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Selector(Vec<(String, Test)>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Test {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    Absent,
}

impl Selector {
    /// From a selector string, a map of labels, or Kubernetes' `matchLabels` and `matchExpressions`.
    pub fn from_json(value: &Value) -> Result<Selector, String> {
        let labels = match value {
            Value::String(text) => return text.parse(),
            Value::Object(labels) => labels,
            other => {
                return Err(format!("a selector is a map of labels or a string, not {}", super::json::describe(other)));
            }
        };
        let mut selector = Selector::default();
        for (key, value) in labels {
            match (key.as_str(), value) {
                ("matchLabels", Value::Object(_)) => selector.0.extend(Selector::from_json(value)?.0),
                ("matchExpressions", Value::Array(all)) => all.iter().try_for_each(|it| selector.add_expression(it))?,
                _ => selector.add(key, Test::In(vec![label_text(key, value)?]))?,
            }
        }
        Ok(selector)
    }

    fn add_expression(&mut self, expression: &Value) -> Result<(), String> {
        let key = expression["key"].as_str().unwrap_or_default();
        let values = expression["values"].as_array().into_iter().flatten().map(|value| label_text(key, value));
        let values: Vec<_> = values.collect::<Result<_, _>>()?;
        match expression["operator"].as_str().unwrap_or_default() {
            // Kubernetes refuses this too. Written out for the server, it would stand for the empty value.
            "In" | "NotIn" if values.is_empty() => Err(format!("the expression for `{key}` needs at least one value")),
            "In" => self.add(key, Test::In(values)),
            "NotIn" => self.add(key, Test::NotIn(values)),
            "Exists" => self.add(key, Test::Exists),
            "DoesNotExist" => self.add(key, Test::Absent),
            _ => Err(format!("the operator for `{key}` must be In, NotIn, Exists or DoesNotExist")),
        }
    }

    fn add(&mut self, key: &str, test: Test) -> Result<(), String> {
        let (prefix, name) = key.split_once('/').unwrap_or(("none", key));
        if name.is_empty() || !is_label_value(name) || !is_dns_subdomain(prefix) {
            return Err(format!("`{key}` cannot be a label's key"));
        }
        if let Test::In(values) | Test::NotIn(values) = &test
            && let Some(value) = values.iter().find(|value| !is_label_value(value))
        {
            return Err(format!("`{value}` cannot be a label's value (at most 63 letters, digits, `-`, `_` and `.`)"));
        }
        self.0.push((key.into(), test));
        Ok(())
    }

    /// Also requires `key` to have `value`, or with none to be absent.
    pub fn and(mut self, key: &str, value: Option<&str>) -> Selector {
        self.0.push((key.into(), value.map_or(Test::Absent, |value| Test::In(vec![value.into()]))));
        self
    }

    /// Also requires `key` to be present.
    pub fn and_has(mut self, key: &str) -> Selector {
        self.0.push((key.into(), Test::Exists));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an object with these labels matches.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|(key, test)| {
            let among = |values: &[String]| label(key).is_some_and(|found| values.iter().any(|value| value == found));
            match test {
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Exists => label(key).is_some(),
                Test::Absent => label(key).is_none(),
            }
        })
    }

    pub fn matches_object(&self, object: &Value) -> bool {
        self.matches(|key| object["metadata"]["labels"][key].as_str())
    }

    /// Of the labels that it tests.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(key, _)| key.as_str())
    }

    /// The labels that every match has.
    pub fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(key, test)| match test {
            Test::In(values) if values.len() == 1 => Some((key.as_str(), values[0].as_str())),
            _ => None,
        })
    }
}

fn label_text(key: &str, value: &Value) -> Result<String, String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Number(_) | Value::Bool(_) => Ok(value.to_string()),
        other => Err(format!("the label `{key}` must be text, not {}", super::json::describe(other))),
    }
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(text: &str) -> Result<Selector, String> {
        let mut selector = Selector::default();
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        for term in terms.map(str::trim).filter(|_| !text.trim().is_empty()) {
            let one = |value: &str| vec![value.trim().to_owned()];
            let (key, test) = if let Some((head, set)) = term.split_once('(') {
                let set = set.strip_suffix(')').ok_or_else(|| format!("`{term}` lacks its `)`"))?;
                let values = set.split(',').map(|value| value.trim().to_owned()).collect();
                match head.trim().rsplit_once(' ') {
                    Some((key, "in")) => (key, Test::In(values)),
                    Some((key, "notin")) => (key, Test::NotIn(values)),
                    _ => return Err(format!("`{term}` must read `key in (a, b)` or `key notin (a, b)`")),
                }
            } else if let Some((key, value)) = term.split_once("!=") {
                (key, Test::NotIn(one(value)))
            } else if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
                (key, Test::In(one(value)))
            } else {
                term.strip_prefix('!').map_or((term, Test::Exists), |key| (key, Test::Absent))
            };
            selector.add(key.trim(), test)?;
        }
        Ok(selector)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = self.0.iter().map(|(key, test)| match test {
            Test::In(values) if values.len() == 1 => format!("{key}={}", values[0]),
            Test::In(values) => format!("{key} in ({})", values.join(",")),
            Test::NotIn(values) => format!("{key} notin ({})", values.join(",")),
            Test::Exists => key.clone(),
            Test::Absent => format!("!{key}"),
        });
        f.write_str(&terms.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_operator_of_the_notation_is_read_and_matched() {
        let selector: Selector = "a=1, b==2,c!=3, d in (4, 5), e notin (6), f, !g".parse().unwrap();
        assert_eq!(selector.to_string(), "a=1,b=2,c notin (3),d in (4,5),e notin (6),f,!g");
        let mut object = json!({"metadata": {"labels": {"a": "1", "b": "2", "d": "5", "f": ""}}});
        assert!(selector.matches_object(&object));
        object["metadata"]["labels"]["g"] = "x".into();
        assert!(!selector.matches_object(&object));
    }

    #[test]
    fn an_expression_with_no_values_is_refused() {
        let selector = json!({"matchExpressions": [{"key": "app", "operator": "In", "values": []}]});
        assert!(Selector::from_json(&selector).unwrap_err().contains("at least one value"));
    }

    #[test]
    fn a_value_in_a_map_cannot_add_a_term() {
        assert!(Selector::from_json(&json!({"app": "web,tier=db"})).unwrap_err().contains("cannot be a label's value"));
    }
}
