//! A Secret's data, and the values that are generated for it.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use crate::object::json::map_at;
use crate::object::{Failure, Object};
use crate::rule::Child;
use crate::template::{Context, Data};

/// The values of a Secret's generated keys, in base64.
#[derive(Default)]
pub struct Generated(BTreeMap<String, String>);

impl Generated {
    /// The real values depend on the live Secret, whose name is in the template. These serve to render that name.
    pub fn stand_ins(child: &Child) -> Generated {
        let stand_in = |(key, length): &(String, usize)| (key.clone(), BASE64_STANDARD.encode("x".repeat(*length)));
        Generated(child.generate.iter().map(stand_in).collect())
    }

    /// The Secret is their store: what it holds wins, and `draw` makes what it lacks.
    pub fn of(
        child: &Child,
        live: Option<&Object>,
        mut draw: impl FnMut(usize) -> Result<String, Failure>,
    ) -> Result<Generated, Failure> {
        let stored = live.map(Object::to_json).unwrap_or_default();
        let mut values = BTreeMap::new();
        for (key, length) in &child.generate {
            let value = match stored["data"][key].as_str().filter(|value| !value.is_empty()) {
                Some(value) => value.to_owned(),
                None => BASE64_STANDARD.encode(draw(*length)?),
            };
            values.insert(key.clone(), value);
        }
        Ok(Generated(values))
    }

    pub(super) fn keys(&self) -> Vec<String> {
        self.0.keys().cloned().collect()
    }

    /// The context in which the Secret's template reads them as `generated`.
    pub(super) fn bind(&self, context: &Context) -> Context {
        let plain = |encoded| String::from_utf8_lossy(&BASE64_STANDARD.decode(encoded).unwrap_or_default()).into();
        let values = self.0.iter().map(|(key, encoded)| (key.as_str(), Data::json(&plain(encoded))));
        if self.0.is_empty() { context.clone() } else { context.with("generated", Data::map(values)) }
    }
}

/// Moves `stringData` into `data`: the server tracks no ownership through `stringData`, so a key that left the
/// template would stay, and a changed value would go unseen.
pub fn fill_secret(manifest: &mut Value, generated: &Generated) -> Result<(), String> {
    let plain = std::mem::take(map_at(manifest, "stringData")?);
    manifest.as_object_mut().map(|fields| fields.remove("stringData"));
    if plain.is_empty() && generated.0.is_empty() {
        return Ok(());
    }
    let data = map_at(manifest, "data")?;
    for (key, value) in plain.into_iter().filter(|(_, value)| !value.is_null()) {
        let text = value.as_str().ok_or_else(|| format!("`stringData.{key}` must be text; `| to_json` makes it so"))?;
        data.insert(key, BASE64_STANDARD.encode(text).into());
    }
    data.extend(generated.0.iter().map(|(key, value)| (key.clone(), value.as_str().into())));
    Ok(())
}
