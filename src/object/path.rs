//! Paths to fields of an object, as `ignore` names them.

use std::str::FromStr;

use serde_json::Value;

#[derive(Debug, Clone, PartialEq)]
pub struct FieldPath(pub Vec<Segment>);

#[derive(Debug, Clone, PartialEq)]
pub enum Segment {
    Key(String),
    Index(usize),
    /// `[*]`
    Each,
    /// `[?(@.key=='value')]`
    Where(String, String),
}

impl FromStr for FieldPath {
    type Err = String;

    fn from_str(text: &str) -> Result<FieldPath, String> {
        let wrong =
            || format!("`{text}` is not a path such as .spec.replicas or .spec.containers[?(@.name=='web')].image");
        let trimmed = text.trim();
        let bare = trimmed.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(trimmed);
        let mut rest = bare.strip_prefix('$').unwrap_or(bare);
        let mut segments = Vec::new();
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                let (inside, after) = inside.split_once(']').ok_or_else(wrong)?;
                segments.push(bracket(inside.trim()).ok_or_else(wrong)?);
                rest = after;
                continue;
            }
            let name = rest.strip_prefix('.').or(segments.is_empty().then_some(rest)).ok_or_else(wrong)?;
            let ends = |&(at, c): &(usize, char)| c == '[' || (c == '.' && !name[..at].ends_with('\\'));
            let (key, after) = name.split_at(name.char_indices().find(ends).map_or(name.len(), |(at, _)| at));
            if key.is_empty() || key.contains([' ', '*', ']']) {
                return Err(wrong());
            }
            segments.push(Segment::Key(key.replace("\\.", ".")));
            rest = after;
        }
        match segments.last() {
            Some(Segment::Key(_)) => Ok(FieldPath(segments)),
            Some(_) => Err(format!("`{text}` must end in a field's name, not in a list item")),
            None => Err(wrong()),
        }
    }
}

fn unquote(text: &str) -> Option<&str> {
    ['\'', '"'].iter().find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote))
}

fn bracket(inside: &str) -> Option<Segment> {
    if let Some(key) = unquote(inside) {
        return Some(Segment::Key(key.into()));
    }
    if let Some(filter) = inside.strip_prefix('?') {
        let (key, value) = filter.trim_matches(['(', ')', ' ']).strip_prefix("@.")?.split_once("==")?;
        return Some(Segment::Where(key.trim().into(), unquote(value.trim()).unwrap_or(value.trim()).into()));
    }
    if inside == "*" { Some(Segment::Each) } else { inside.parse().ok().map(Segment::Index) }
}

impl Segment {
    fn selects(&self, index: usize, item: &Value) -> bool {
        match self {
            Segment::Key(_) => false,
            Segment::Index(wanted) => index == *wanted,
            Segment::Each => true,
            Segment::Where(key, value) => item[key] == **value || value.parse().is_ok_and(|n: i64| item[key] == n),
        }
    }
}

impl FieldPath {
    /// Takes the field out of `object`.
    pub fn remove(&self, object: &mut Value) {
        carry(&self.0, &Value::Null, object, true);
    }

    /// Gives the field in `manifest` the value that it has in `live`, if it has one there.
    pub fn copy(&self, live: &Value, manifest: &mut Value) {
        carry(&self.0, live, manifest, false);
    }
}

fn carry(path: &[Segment], from: &Value, to: &mut Value, remove: bool) {
    match (path, to) {
        ([Segment::Key(key)], Value::Object(entries)) if remove => drop(entries.remove(key)),
        ([Segment::Key(key), rest @ ..], Value::Object(entries)) => match (rest, from.get(key), entries.get_mut(key)) {
            ([], Some(value), _) => drop(entries.insert(key.clone(), value.clone())),
            (_, _, Some(inner)) => carry(rest, &from[key], inner, remove),
            (_, Some(Value::Object(_)), None) => {
                let mut inner = Value::Object(Default::default());
                carry(rest, &from[key], &mut inner, remove);
                if inner.as_object().is_some_and(|made| !made.is_empty()) {
                    entries.insert(key.clone(), inner);
                }
            }
            _ => {}
        },
        ([segment, rest @ ..], Value::Array(items)) => {
            for (index, item) in items.iter_mut().enumerate().filter(|(index, item)| segment.selects(*index, item)) {
                carry(rest, super::json::twin(item, index, from).unwrap_or(&Value::Null), item, remove);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_live_value_is_copied_to_the_item_of_the_same_name() {
        let live = json!({"pods": [{"name": "proxy", "image": "p"}, {"name": "web", "image": "live"}]});
        for path in [".pods[0].image", "pods[*].image", "$.pods[?(@.name=='web')].image", "{.pods[0]['image']}"] {
            let mut manifest = json!({"pods": [{"name": "web", "image": "rendered"}]});
            path.parse::<FieldPath>().unwrap().copy(&live, &mut manifest);
            assert_eq!(manifest, json!({"pods": [{"name": "web", "image": "live"}]}), "{path}");
        }
    }

    #[test]
    fn a_dot_in_a_key_is_escaped_or_quoted() {
        assert_eq!(r".a.b\.c/d".parse::<FieldPath>(), ".a['b.c/d']".parse());
        assert!(".a..b".parse::<FieldPath>().is_err());
    }
}
