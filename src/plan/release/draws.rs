//! What keeps a chart's output still: its random values, and what live objects had in their place.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::successors;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::object::digest::{Digest, hex};
use crate::object::{Name, Object, json};

/// The key of the Secret that holds them.
pub(super) const KEY: &str = "draws";
const MAX_BYTES: usize = 512 << 10;
/// A longer value is no password or certificate, and gets no copy.
const MAX_COPY: usize = 16 << 10;
/// A shorter draw could be in a text by chance.
const MIN_TELLING: usize = 6;
/// How many bytes on each side of a draw tell its place.
const NEIGHBOURS: usize = 32;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Draws {
    /// By the key that the chart asks for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub values: BTreeMap<String, String>,
    /// The data of the release's Secrets, by name, so that one that is deleted comes back as it was.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, Map<String, Value>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pins: Vec<Pin>,
}

/// A field that differs at every render, and that keeps the value which it had when the release was taken over.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Pin {
    /// A hash of the object's kind and name.
    pub object: String,
    pub pointer: String,
    /// It holds while what the chart gives has this hash.
    pub rendered: String,
    pub value: String,
}

/// A field that the chart gives as one text, and that a live object has as another.
#[derive(Debug, PartialEq)]
pub(super) struct Mismatch {
    pub pointer: String,
    pub rendered: String,
    pub live: String,
}

pub(super) fn decode(text: &str) -> Option<String> {
    String::from_utf8(BASE64_STANDARD.decode(text).ok()?).ok()
}

/// What stands in `live` where `drawn` stands in `rendered`: text of the same length, between the most alike neighbours.
fn counterpart<'a>(drawn: &str, rendered: &str, live: &'a str) -> Option<&'a str> {
    if drawn == rendered {
        return Some(live);
    }
    let (before, after) = rendered.split_once(drawn).filter(|_| drawn.len() >= MIN_TELLING && !live.contains(drawn))?;
    let is_plain = |text: &str| text.bytes().all(|it| it.is_ascii_alphanumeric());
    let alike = |ours: &mut dyn Iterator<Item = u8>, theirs: &mut dyn Iterator<Item = u8>| {
        // The edge of the text is a neighbour too.
        let pairs = ours.map(Some).chain([None]).zip(theirs.map(Some).chain([None]));
        Some(pairs.take(NEIGHBOURS).take_while(|(ours, theirs)| ours == theirs).count()).filter(|count| *count > 0)
    };
    let places = (0..live.len()).filter_map(|start| {
        let text = live.get(start..start + drawn.len())?;
        let left = alike(&mut before.bytes().rev(), &mut live[..start].bytes().rev())?;
        let right = alike(&mut after.bytes(), &mut live[start + drawn.len()..].bytes())?;
        (is_plain(text) || !is_plain(drawn)).then_some((left + right, text))
    });
    let mut places = Vec::from_iter(places);
    places.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    let (best, text) = *places.first()?;
    places.iter().all(|(score, other)| *score < best || *other == text).then_some(text)
}

impl Draws {
    /// None if the Secret has something else than draws.
    pub fn of(secret: &Object) -> Option<Draws> {
        let json = secret.to_json();
        json["data"][KEY].as_str().map_or(Some(Draws::default()), |text| serde_json::from_str(&decode(text)?).ok())
    }

    /// The Secret that keeps them. What no render uses any more goes only to make room; none if that is not enough.
    pub fn manifest(&mut self, name: &Name, used: &BTreeSet<String>) -> Option<Value> {
        if json!(self).to_string().len() > MAX_BYTES {
            self.values.retain(|key, _| used.contains(key));
            self.secrets.clear();
        }
        let text = Some(json!(self).to_string()).filter(|text| text.len() <= MAX_BYTES)?;
        let metadata = json!({"name": name.name(), "namespace": name.namespace()});
        Some(
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {KEY: BASE64_STANDARD.encode(text)}}),
        )
    }

    pub fn copy(&mut self, name: &Name, secret: &Value) {
        let mut data = secret["data"].as_object().cloned().unwrap_or_default();
        data.retain(|_, value| value.as_str().is_some_and(|text| text.len() <= MAX_COPY));
        self.secrets.insert(name.to_string(), data);
    }

    /// Where the chart gives one of these draws, as it is or in base64, takes what the live text has in its place for
    /// that draw, and gives its key.
    pub fn recover(&mut self, keys: &BTreeSet<String>, Mismatch { rendered, live, .. }: &Mismatch) -> Option<String> {
        let layers =
            |text: &String| successors(Some(text.clone()), |it| decode(it).filter(|it| !it.is_empty())).take(3);
        let (key, value) = layers(rendered).zip(layers(live)).find_map(|(rendered, live)| {
            keys.iter().find_map(|key| {
                let drawn = self.values.get(key)?;
                counterpart(drawn, &rendered, &live).filter(|it| it != drawn).map(|it| (key.clone(), it.to_owned()))
            })
        })?;
        // The draws have shifted, and the one that had this value would now give it to something else.
        self.values.retain(|other, drawn| *drawn != value || !keys.contains(other));
        self.values.insert(key.clone(), value);
        Some(key)
    }

    /// Whether the live value was made from the same draws as the rendered one, so that only other parts differ.
    pub fn are_in_both(&self, keys: &BTreeSet<String>, mismatch: &Mismatch) -> bool {
        let Some((rendered, live)) = decode(&mismatch.rendered).zip(decode(&mismatch.live)) else { return false };
        let drawn =
            Vec::from_iter(keys.iter().filter_map(|key| self.values.get(key)).filter(|it| rendered.contains(*it)));
        drawn.iter().any(|it| it.len() >= MIN_TELLING) && drawn.iter().all(|it| live.contains(*it))
    }

    /// The same with other values for these keys, to see what depends on them.
    pub fn disturbed(&self, keys: &BTreeSet<String>) -> Draws {
        let next = |c: char| match c {
            'z' | 'Z' | '9' | 'f' => (c as u8 - 1) as char,
            _ if c.is_ascii_alphanumeric() => (c as u8 + 1) as char,
            _ => c,
        };
        let mut other = self.clone();
        other
            .values
            .iter_mut()
            .filter(|(key, _)| keys.contains(*key))
            .for_each(|(_, it)| *it = it.chars().map(next).collect());
        other
    }

    /// True if the field was pinned already, for another rendering.
    pub fn pin(&mut self, object: String, Mismatch { pointer, rendered, live }: Mismatch) -> bool {
        let pin = Pin { object, pointer, rendered: hex(Digest::of(&[&rendered])), value: live };
        match self.pins.iter_mut().find(|old| (&old.object, &old.pointer) == (&pin.object, &pin.pointer)) {
            Some(old) => std::mem::replace(old, pin).rendered != old.rendered,
            None => {
                self.pins.push(pin);
                false
            }
        }
    }

    pub fn apply_pins(&self, object: &str, manifest: &mut Value) {
        let is_identity =
            |pointer: &str| ["/apiVersion", "/kind", "/metadata/name", "/metadata/namespace"].contains(&pointer);
        for pin in self.pins.iter().filter(|pin| pin.object == object && !is_identity(&pin.pointer)) {
            if let Some(Value::String(text)) = manifest.pointer_mut(&pin.pointer)
                && hex(Digest::of(&[text])) == pin.rendered
            {
                text.clone_from(&pin.value);
            }
        }
    }
}

/// The keys of a Secret that have another value than `known` has.
pub(super) fn changed_keys(secret: &Value, known: &Value) -> Vec<Mismatch> {
    let mut found = Vec::new();
    walk(None, &secret["data"], &known["data"], &mut "/data".into(), &mut found);
    found
}

/// The fields on which two renders differ, and on which `rendered` and `live` do too.
pub(super) fn volatile_fields(renders: [&Value; 2], rendered: &Value, live: &Value) -> Vec<Mismatch> {
    let mut found = Vec::new();
    walk(Some(renders), rendered, live, &mut String::new(), &mut found);
    found
}

fn walk(renders: Option<[&Value; 2]>, rendered: &Value, live: &Value, pointer: &mut String, found: &mut Vec<Mismatch>) {
    let length = pointer.len();
    match (rendered, live) {
        _ if rendered == live || renders.is_some_and(|[one, other]| one == other) => {}
        (Value::String(rendered), Value::String(live)) if !live.is_empty() => {
            found.push(Mismatch { pointer: pointer.clone(), rendered: rendered.clone(), live: live.clone() });
        }
        (Value::Object(fields), _) => {
            for (key, field) in fields {
                pointer.extend(["/", &key.replace('~', "~0").replace('/', "~1")]);
                walk(renders.map(|both| both.map(|it| &it[key])), field, &live[key], pointer, found);
                pointer.truncate(length);
            }
        }
        (Value::Array(items), _) => {
            for (index, item) in items.iter().enumerate() {
                let twin = |list| json::twin(item, index, list).unwrap_or(&Value::Null);
                pointer.push_str(&format!("/{index}"));
                walk(renders.map(|both| both.map(twin)), item, twin(live), pointer, found);
                pointer.truncate(length);
            }
        }
        _ => {}
    }
}

/// A value of the same form that is the same each time, and cannot pass for a real one.
pub(super) fn stand_in(value: &str) -> String {
    if let Some(label) = value.strip_prefix("-----BEGIN ").and_then(|rest| rest.split("-----").next()) {
        return format!("-----BEGIN {label}-----\ngenerated\n-----END {label}-----\n");
    }
    let (prefix, rest) =
        value.find("$2").map_or(("", value), |at| value.split_at_checked(at + 7).unwrap_or((value, "")));
    let is_uuid = value.len() == 36 && value.matches('-').count() == 4;
    let word = if is_uuid || value.bytes().all(|it| it.is_ascii_digit()) { "1" } else { "generated" };
    let padded = rest.len() - rest.trim_end_matches('=').len();
    let is_kept = |index: usize, c: char| {
        (is_uuid && c == '-') || (rest.len() % 4 == 0 && index + padded >= rest.len() && padded > 0)
    };
    let letters = rest
        .char_indices()
        .zip(word.chars().cycle())
        .map(|((index, c), letter)| if is_kept(index, c) { c } else { letter });
    prefix.chars().chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn draws(values: &[(&str, &str)]) -> (Draws, BTreeSet<String>) {
        let values: BTreeMap<String, String> =
            values.iter().map(|(key, value)| ((*key).into(), (*value).into())).collect();
        (Draws { values: values.clone(), ..Draws::default() }, values.into_keys().collect())
    }

    fn mismatch(rendered: &str, live: &str) -> Mismatch {
        Mismatch {
            pointer: String::new(),
            rendered: BASE64_STANDARD.encode(rendered),
            live: BASE64_STANDARD.encode(live),
        }
    }

    #[test]
    fn a_draw_that_has_moved_takes_its_live_value_and_leaves_none_behind() {
        let (mut kept, keys) = draws(&[("first", "password"), ("second", "new draw")]);
        assert_eq!(kept.recover(&keys, &mismatch("given", "password")), None);
        assert_eq!(kept.recover(&keys, &mismatch("new draw", "password")).as_deref(), Some("second"));
        assert_eq!(kept, draws(&[("second", "password")]).0);
    }

    #[test]
    fn a_draw_inside_a_text_is_found_by_its_neighbours_or_not_at_all() {
        for (rendered, live, found) in [
            ("pg://u:DRAWN1@new/db", "pg://u:older2@old/db", Some("older2")),
            ("a=OTHER1 b=DRAWN1", "a=first1 b=second", Some("second")),
            ("DRAWN1\nmem 2", "older2\nmem 1", Some("older2")),
            ("pg://u:DRAWN1@db", "pg://u:of-another-length@db", None),
            ("x=DRAWN1;", "x=first1;x=second;x=third3;.", Some("first1")),
            ("1=DRAWN1;2", "=first1;=second;", None),
            ("é DRAWN1 é", "éé ééé éé", None),
        ] {
            assert_eq!(counterpart("DRAWN1", rendered, live), found, "{rendered} over {live}");
        }
    }

    #[test]
    fn a_text_may_change_around_a_draw_that_the_live_one_has_too() {
        let (kept, keys) = draws(&[("a", "secret1"), ("b", "secret2")]);
        for (rendered, live, may) in [
            ("secret1@new", "secret1@old", true),
            ("secret1@new", "another@old", false),
            ("secret1:secret2", "secret1:another", false),
            ("a hash", "another hash", false),
        ] {
            assert_eq!(kept.are_in_both(&keys, &mismatch(rendered, live)), may, "{rendered} over {live}");
        }
    }

    #[test]
    fn a_field_that_no_two_renders_agree_on_keeps_its_live_value_until_its_rendering_changes() {
        let pod =
            |sum: &str, image: &str| json!({"annotations": {"a/sum": sum}, "list": [{"name": "x", "image": image}]});
        let (mut kept, mut rendered) = (Draws::default(), pod("3", "new"));
        let found = volatile_fields([&pod("1", "new"), &pod("2", "new")], &rendered, &pod("live", "old"));
        found.into_iter().for_each(|it| assert!(!kept.pin("pod".into(), it)));
        let mut later = pod("4", "new");
        [&mut rendered, &mut later].into_iter().for_each(|it| kept.apply_pins("pod", it));
        assert_eq!([rendered, later], [pod("live", "new"), pod("4", "new")]);
    }

    #[test]
    fn a_stand_in_has_the_form_of_what_was_drawn() {
        for (drawn, shown) in [
            ("x7Kq2LmPz0aB", "generatedgen"),
            ("4711", "1111"),
            ("q83vEg==", "genera=="),
            ("0b5c1f2e-8a41-4c57-9d0e-3f6a7b8c9d0e", "11111111-1111-1111-1111-111111111111"),
            ("me:$2a$10$abc.def", "me:$2a$10$generat"),
            ("-----BEGIN X-----\nabc\n-----END X-----\n", "-----BEGIN X-----\ngenerated\n-----END X-----\n"),
        ] {
            assert_eq!(stand_in(drawn), shown);
        }
    }

    #[test]
    fn they_are_stored_as_they_are_frozen() {
        let frozen = include_str!("../../../tests/offline/frozen/draws.json").trim_end();
        let kept: Draws = serde_json::from_str(frozen).unwrap();
        assert_eq!((serde_json::to_string(&kept).unwrap().as_str(), kept.pins.len()), (frozen, 1));
    }
}
