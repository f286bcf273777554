//! A Helm operator's `overrideValues` as a rule's `values`.

use std::collections::BTreeSet;

use regex::Regex;
use serde_json::{Value, json};

use crate::author::scaffold::edit::{literal, literal_key};
use crate::yaml::{Diagnostic, Entry};

const MAX_INDEX: usize = 100;
/// `$NAME` or `${NAME}`.
const VARIABLE: &str = r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})";

#[derive(Default)]
pub(super) struct Overrides {
    /// A tree of templates; null if there is no override.
    pub values: Value,
    pub variables: BTreeSet<String>,
    /// Those of them that may be empty.
    pub optional: BTreeSet<String>,
    pub notes: Vec<String>,
}

#[derive(Debug, PartialEq)]
enum Part {
    Key(String),
    Index(usize),
}

impl Overrides {
    pub fn read(entries: &[Entry]) -> Result<Overrides, Diagnostic> {
        let mut overrides = Overrides::default();
        for Entry { key, place, value } in entries {
            let refuse = |why: &str| Diagnostic::error(place, format!("`{key}` {why}"));
            let parts = path(key).ok_or_else(|| refuse("is no path").help("write it as in `image.tag` or `a[0].b`"))?;
            let text = if value.is_null() { "" } else { value.text()? };
            let value = overrides.value(text).unwrap_or_else(|| overrides.leave_to_a_variable(key));
            *slot(&mut overrides.values, &parts).ok_or_else(|| refuse("clashes with another override"))? = value;
        }
        Ok(overrides)
    }

    /// The operator reads it as `helm --set-string` does, so it is text, or in braces a list of texts.
    fn value(&mut self, text: &str) -> Option<Value> {
        if text.contains("{{") {
            return self.template(text).map(Value::from);
        }
        let list = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        match (list, &split(list.unwrap_or(text), ',')[..]) {
            (Some(_), items) => Some(items.iter().map(|item| self.text(item)).collect()),
            (None, [only]) => Some(self.text(only).into()),
            // After a comma comes another override.
            (None, _) => None,
        }
    }

    fn text(&mut self, text: &str) -> String {
        let (mut template, mut end) = (String::new(), 0);
        for found in pattern(VARIABLE).captures_iter(text) {
            let (whole, [name]) = found.extract();
            let start = found.get_match().start();
            template += &format!("{}{{{{ env.{name} }}}}", text[end..start].replace('{', "{{ '{' }}"));
            end = start + whole.len();
            self.variables.insert(name.into());
        }
        template + &if end == 0 { literal(text) } else { text[end..].replace('{', "{{ '{' }}") }
    }

    /// The two uses of a Go template that are common here: a part of a variable, and a default for one.
    fn template(&mut self, text: &str) -> Option<String> {
        let action = text.strip_prefix("{{")?.strip_suffix("}}")?.trim();
        let (variable, word) = (r#""\$\{?(?<name>[A-Za-z_]\w*)\}?""#, r#""(?<word>[^"'\\$,{]*)""#);
        let find = |form: String| pattern(&format!("^{}$", form.replace(' ', r"\s*"))).captures(action);
        if let Some(found) = find(format!(r"\( {variable} \| split {word} \)\._(?<index>\d)")) {
            self.variables.insert(found["name"].into());
            return Some(format!(
                "{{{{ (env.{} | split('{}') | list)[{}] }}}}",
                &found["name"], &found["word"], &found["index"]
            ));
        }
        let found =
            find(format!("default {word} {variable}")).or_else(|| find(format!(r"{variable} \| default {word}")))?;
        self.variables.insert(found["name"].into());
        self.optional.insert(found["name"].into());
        Some(format!("{{{{ env.{} | default('{}', true) }}}}", &found["name"], &found["word"]))
    }

    /// Dropping it would change every release, so the rule does not start without its result.
    fn leave_to_a_variable(&mut self, key: &str) -> Value {
        let name =
            format!("OVERRIDE_{}", key.to_ascii_uppercase().replace(|it: char| !it.is_ascii_alphanumeric(), "_"));
        self.notes.push(format!(
            "the override of {key} has no counterpart as it is written: give its result in {name}, or write it in `values`"
        ));
        self.variables.insert(name.clone());
        format!("{{{{ env.{name} }}}}").into()
    }
}

fn pattern(text: &str) -> Regex {
    Regex::new(&text.replace(r"\w", "[A-Za-z0-9_]")).expect("the patterns are written here")
}

/// Splits where no backslash stands before the separator, and drops the backslashes.
fn split(text: &str, separator: char) -> Vec<String> {
    let (mut parts, mut part, mut letters) = (Vec::new(), String::new(), text.chars());
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => part.extend(letters.next()),
            _ if letter == separator => parts.push(std::mem::take(&mut part)),
            _ => part.push(letter),
        }
    }
    parts.push(part);
    parts
}

fn path(key: &str) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    for word in split(key, '.') {
        let mut pieces = word.split('[');
        parts.push(Part::Key(literal_key(pieces.next().filter(|name| !name.is_empty())?)));
        for index in pieces {
            parts.push(Part::Index(index.strip_suffix(']')?.parse().ok().filter(|it| *it <= MAX_INDEX)?));
        }
    }
    (parts.len() <= 30).then_some(parts)
}

/// The empty place at this path. None if a value is there or in the way.
fn slot<'a>(tree: &'a mut Value, parts: &[Part]) -> Option<&'a mut Value> {
    let Some((part, rest)) = parts.split_first() else { return tree.is_null().then_some(tree) };
    if tree.is_null() {
        *tree = if matches!(part, Part::Key(_)) { json!({}) } else { json!([]) };
    }
    match (part, tree) {
        (Part::Key(key), Value::Object(map)) => slot(map.entry(key).or_insert(Value::Null), rest),
        (Part::Index(index), Value::Array(items)) => {
            items.resize(items.len().max(index + 1), Value::Null);
            slot(&mut items[*index], rest)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::{self, Source};

    fn read(text: &str) -> Result<Overrides, Diagnostic> {
        Overrides::read(yaml::read(&Source::new("", text))?[0].map()?)
    }

    #[test]
    fn an_override_becomes_the_template_that_gives_the_same_text() {
        for (given, wanted) in [
            ("a.b: 1.10\na.c: true", json!({"a": {"b": "1.10", "c": "true"}})),
            (r"a\.b.c[1].d: x\,y", json!({"a.b": {"c": [null, {"d": "x,y"}]}})),
            ("a: '{x,$Y}'", json!({"a": ["x", "{{ env.Y }}"]})),
            ("a: ${HOST}/app:$TAG-x", json!({"a": "{{ env.HOST }}/app:{{ env.TAG }}-x"})),
            (r#"a: '{{ ("$I" | split ":")._1 }}'"#, json!({"a": "{{ (env.I | split(':') | list)[1] }}"})),
            (r#"a: '{{ default "x" "${I}" }}'"#, json!({"a": "{{ env.I | default('x', true) }}"})),
            ("a.b: '{{ now }}'\nc: x,d=y", json!({"a": {"b": "{{ env.OVERRIDE_A_B }}"}, "c": "{{ env.OVERRIDE_C }}"})),
        ] {
            assert_eq!(read(given).unwrap().values, wanted);
        }
    }

    #[test]
    fn what_is_no_path_or_clashes_is_refused() {
        for given in ["a..b: x", "a[x]: x", "a[99999]: x", "a: x\na.b: y", "a.b: y\na: x", "a: [x]"] {
            assert!(read(given).is_err(), "{given}");
        }
    }
}
