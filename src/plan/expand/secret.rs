//! A Secret's data, and the values that are generated for it. No change of the rule drops one of those.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::rotation::Rotated;
use crate::object::json::map_at;
use crate::object::stamp::{DELETE_ANNOTATION, GENERATED_ANNOTATION, ROTATED_ANNOTATION, previous_key};
use crate::object::{Failure, Object};
use crate::rule::Child;
use crate::template::{Context, Data};

/// Keys of a Secret with their values, in base64.
type Keys = BTreeMap<String, String>;

#[derive(Default)]
pub struct Generated {
    /// Those that the rule generates.
    current: Keys,
    /// Those of them whose value is new.
    drawn: Vec<String>,
    /// Those that an earlier version of the rule generated.
    former: Keys,
    /// Those that look generated, where no record tells. They stay unless the template sets them.
    doubtful: Keys,
    /// What each key that rotates was made for.
    rotated: BTreeMap<String, Rotated>,
    /// The former keys to which the template gives another value.
    overridden: OnceLock<Vec<String>>,
}

impl Generated {
    /// The real values depend on the live Secret, whose name is in the template. These serve to render that name.
    pub fn stand_ins(child: &Child) -> Generated {
        let stand_in = |(key, length): &(String, usize)| (key.clone(), BASE64_STANDARD.encode("x".repeat(*length)));
        Generated { current: child.generate.iter().map(stand_in).collect(), ..Generated::default() }
    }

    /// The Secret is their store: what it holds wins, and `draw` makes what it lacks. `known` has the keys that the
    /// record lists as generated.
    pub fn of(
        child: &Child,
        live: Option<&Object>,
        known: Option<&[String]>,
        mut draw: impl FnMut(usize) -> Result<String, Failure>,
    ) -> Result<Generated, Failure> {
        let mut generated = Generated::default();
        let is_marked = |live: &&Object| {
            let meta = live.meta();
            meta.annotation(GENERATED_ANNOTATION).is_some()
                || (known.is_none() && meta.annotation(DELETE_ANNOTATION).is_some())
        };
        if child.generate.is_empty() && known.is_none_or(<[_]>::is_empty) && live.filter(is_marked).is_none() {
            return Ok(generated);
        }
        let secret = live.map(Object::to_json).unwrap_or_default();
        let mut stored: Keys = serde_json::from_value(secret["data"].clone()).unwrap_or_default();
        stored.retain(|_, value| !value.is_empty());
        for (key, length) in &child.generate {
            let value = match stored.remove(key) {
                Some(value) => value,
                None => {
                    generated.drawn.push(key.clone());
                    BASE64_STANDARD.encode(draw(*length)?)
                }
            };
            generated.current.insert(key.clone(), value);
        }
        let mut rotated = live.filter(|_| !child.rotate.is_empty()).map(Rotated::all_of).unwrap_or_default();
        for (key, _) in &child.rotate {
            generated.current.extend(stored.remove_entry(&previous_key(key)));
            // A value that was lost and drawn again has no past to rotate from.
            generated.rotated.extend(rotated.remove_entry(key).filter(|_| !generated.drawn.contains(key)));
        }
        let annotations = &secret["metadata"]["annotations"];
        let marked: Vec<String> = annotations[GENERATED_ANNOTATION]
            .as_str()
            .and_then(|keys| serde_json::from_str(keys).ok())
            .unwrap_or_default();
        generated.former =
            marked.iter().chain(known.into_iter().flatten()).filter_map(|key| stored.remove_entry(key)).collect();
        if let Some(live) = live.filter(|_| known.is_none() && annotations[DELETE_ANNOTATION] == "retain") {
            let ours = live.provenance.applied_fields();
            let looks_drawn =
                |value: &str| BASE64_STANDARD.decode(value).is_ok_and(|it| it.iter().all(u8::is_ascii_alphanumeric));
            stored.retain(|key, value| ours["f:data"].get(format!("f:{key}")).is_some() && looks_drawn(value));
            generated.doubtful = stored;
        }
        Ok(generated)
    }

    /// What this key's value was made for, if that is known.
    pub fn last_rotation(&self, key: &str) -> Option<&Rotated> {
        self.rotated.get(key)
    }

    pub fn has_previous(&self, key: &str) -> bool {
        self.current.contains_key(&previous_key(key))
    }

    /// Notes what a key's value is made for. With a new value, the present one becomes the previous one.
    pub fn rotate(&mut self, key: &str, made_for: Rotated, value: Option<&str>) {
        self.rotated.insert(key.into(), made_for);
        let old = value.and_then(|value| self.current.insert(key.into(), BASE64_STANDARD.encode(value)));
        self.current.extend(old.map(|old| (previous_key(key), old)));
    }

    pub fn is_empty(&self) -> bool {
        self.current.is_empty() && self.former.is_empty() && self.doubtful.is_empty()
    }

    pub fn into_drawn(self) -> Vec<String> {
        self.drawn
    }

    /// The former keys to which the template that was rendered with these gives another value, in vain.
    pub fn overridden(&self) -> Vec<String> {
        self.overridden.get().cloned().unwrap_or_default()
    }

    /// The context in which the Secret's template reads them as `generated`.
    pub(super) fn bind(&self, context: &Context) -> Context {
        let plain = |encoded| String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into();
        let values = self.current.iter().map(|(key, encoded)| (key.as_str(), Data::json(&plain(encoded))));
        if self.current.is_empty() { context.clone() } else { context.with("generated", Data::map(values)) }
    }

    /// Puts the values in a Secret's manifest, and gives their keys. An annotation lists those that the rule no longer
    /// generates, so that they outlast the record.
    pub(super) fn fill(&self, manifest: &mut Value) -> Result<Vec<String>, String> {
        let dropped = self.doubtful.iter().filter(|(key, _)| manifest["data"][key].is_null());
        let former: BTreeMap<_, _> = self.former.iter().chain(dropped).collect();
        let is_overridden =
            |(key, value): &(&String, &String)| manifest["data"][key].as_str().is_some_and(|it| it != *value);
        self.overridden.get_or_init(|| self.former.iter().filter(is_overridden).map(|(key, _)| key.clone()).collect());
        let keys = (!former.is_empty()).then(|| (GENERATED_ANNOTATION, json!(Vec::from_iter(former.keys()))));
        let rotated = (!self.rotated.is_empty()).then(|| (ROTATED_ANNOTATION, json!(self.rotated)));
        for (annotation, value) in keys.into_iter().chain(rotated) {
            map_at(manifest, "metadata")?;
            map_at(&mut manifest["metadata"], "annotations")?.insert(annotation.into(), value.to_string().into());
        }
        let all: BTreeMap<_, _> = former.into_iter().chain(&self.current).collect();
        if !all.is_empty() {
            map_at(manifest, "data")?.extend(all.iter().map(|(key, value)| ((*key).clone(), value.as_str().into())));
        }
        Ok(all.into_keys().cloned().collect())
    }
}

/// Moves `stringData` into `data`: the server tracks no ownership through `stringData`, so a key that left the
/// template would stay, and a changed value would go unseen.
pub fn encode_string_data(manifest: &mut Value) -> Result<(), String> {
    let plain = std::mem::take(map_at(manifest, "stringData")?);
    manifest.as_object_mut().map(|fields| fields.remove("stringData"));
    if plain.is_empty() {
        return Ok(());
    }
    let data = map_at(manifest, "data")?;
    for (key, value) in plain.into_iter().filter(|(_, value)| !value.is_null()) {
        let text = value.as_str().ok_or_else(|| format!("`stringData.{key}` must be text; `| to_json` makes it so"))?;
        data.insert(key, BASE64_STANDARD.encode(text).into());
    }
    Ok(())
}
