//! The marker `formerly`: where it stands in a schema, and whether the names that it gives can be kept.

use serde_json::{Value, json};

use super::cel::escape;
use super::effective::compares_with_old;
use super::path::SpecPath;
use super::renames::Rename;
use super::validate::filled_default;
use super::{PRESERVE, apply_defaults};
use crate::yaml::{Diagnostic, Diagnostics, Place};

/// While a schema is being built, a field with the marker has its number under this key.
const TAG: &str = "x-bylaw-formerly";
const MAX_DEPTH: usize = 32;

/// One `formerly=`, as it is written.
pub(super) struct Marker {
    names: Vec<SpecPath>,
    place: Place,
}

impl Marker {
    pub fn parse(text: &str, place: &Place) -> Result<Marker, String> {
        let path = |name: &str| {
            let keys: Vec<String> = name.trim().split('.').map(String::from).collect();
            let is_valid = keys.len() <= MAX_DEPTH && keys.iter().all(|key| escape(key).is_some());
            is_valid.then_some(SpecPath(keys))
        };
        let names = text.split(',').map(path).collect::<Option<_>>();
        let help = "write the field's path from `spec`, such as `size` or `disk.size`, with commas between several";
        Ok(Marker { names: names.ok_or(help)?, place: place.clone() })
    }
}

/// The markers of the schemas that are being built.
#[derive(Default)]
pub(super) struct Markers(Vec<Marker>);

/// A rename, and where its marker is written.
pub(super) struct Placed {
    pub rename: Rename,
    pub place: Place,
}

impl Markers {
    pub fn tag(&mut self, schema: &mut Value, marker: Option<Marker>) {
        if let Some(marker) = marker {
            schema[TAG] = self.0.len().into();
            self.0.push(marker);
        }
    }

    /// Takes the tags out of a spec's schema, and gives the renames that can be made.
    pub fn renames(&self, spec: &mut Value, found: &mut Diagnostics) -> Vec<Placed> {
        let mut renames: Vec<Placed> = Vec::new();
        for (field, marker) in self.untag(spec, Some(SpecPath::default())) {
            let Some((field, schema)) = field.and_then(|path| Some((path.clone(), path.schema(spec)?))) else {
                let error = Diagnostic::error(&marker.place, "a field in the items of a list or map cannot be renamed");
                found.push(error.help("declare both names in the item, and let the templates read either"));
                continue;
            };
            let (default, immutable) = (filled_default(schema), compares_with_old(schema));
            let rename = Rename { field, formerly: marker.names.clone(), default, immutable };
            match check(&rename, &renames, spec) {
                Ok(()) => renames.push(Placed { rename, place: marker.place.clone() }),
                Err((message, help)) => found.push(Diagnostic::error(&marker.place, message).help(help)),
            }
        }
        renames
    }

    /// Takes the tags out of a status's schema, where they are mistakes.
    pub fn refuse_in_status(&self, status: &mut Value, found: &mut Diagnostics) {
        for (_, marker) in self.untag(status, None) {
            let error = Diagnostic::error(&marker.place, "a status field cannot have `formerly`");
            found.push(
                error.help("the engine writes the status anew; write both fields while clients read the old one"),
            );
        }
    }

    /// Outer fields come first. One in the items of a list or map has no path.
    fn untag(&self, schema: &mut Value, path: Option<SpecPath>) -> Vec<(Option<SpecPath>, &Marker)> {
        let Some(keys) = schema.as_object_mut().filter(|_| !self.0.is_empty()) else { return Vec::new() };
        let marker = keys.remove(TAG).and_then(|number| self.0.get(number.as_u64()? as usize));
        let mut tagged = Vec::from_iter(marker.map(|marker| (path.clone(), marker)));
        for (name, field) in keys.get_mut("properties").and_then(Value::as_object_mut).into_iter().flatten() {
            tagged.extend(self.untag(field, path.as_ref().map(|path| path.child(name))));
        }
        for key in ["items", "additionalProperties"] {
            tagged.extend(keys.get_mut(key).into_iter().flat_map(|each| self.untag(each, None)));
        }
        tagged
    }
}

/// The error is a message and its help.
fn check(rename: &Rename, earlier: &[Placed], spec: &Value) -> Result<(), (String, &'static str)> {
    let field = &rename.field;
    if field.0.iter().any(|key| escape(key).is_none()) {
        return Err((format!("`{field}` cannot have `formerly`"), UNREADABLE_NAME));
    }
    let earlier = || earlier.iter().map(|it| &it.rename);
    if let Some(outer) = earlier().find(|outer| outer.field.holds(field)) {
        let message = format!("`{field}` is renamed inside `{}`, which is renamed too", outer.field);
        return Err((message, "take `formerly` off the map, and give it to each of its fields"));
    }
    for (index, former) in rename.formerly.iter().enumerate() {
        check_former(former, spec)?;
        let mut taken = earlier().flat_map(|other| other.formerly.iter().map(|name| (name, &other.field)));
        let clashes = |name: &SpecPath| name.is_within(former) || former.is_within(name);
        let own = || rename.formerly[..index].iter().find(|name| clashes(name)).map(|name| (name, field));
        if let Some((name, of)) = taken.find(|(name, _)| clashes(name)).or_else(own) {
            let help = "a former name belongs to one field, so a named type with `formerly` can be used only once";
            return Err((format!("`{name}` is a former name of `{of}` already"), help));
        }
    }
    for other in earlier().chain([rename]) {
        let pairs = [(rename, other), (other, rename)].into_iter();
        for (former, holder) in pairs.flat_map(|(a, b)| a.formerly.iter().map(|former| (former, &b.field))) {
            if holder.holds(former) {
                let message = format!("the former name `{former}` is inside `{holder}`, which is renamed");
                return Err((message, "take `formerly` off the map, and give it to each of its fields"));
            }
        }
    }
    check_defaults(rename, spec)
}

pub(super) const UNREADABLE_NAME: &str =
    "validations must be able to name the field: use letters, digits, `_` and `-`, and no digit first";

fn check_former(former: &SpecPath, spec: &Value) -> Result<(), (String, &'static str)> {
    if former.schema(spec).is_some() {
        return Err((format!("`{former}` is still a field"), "remove it: `formerly` keeps it in the CRD"));
    }
    if former.0[0] == "spec" && spec["properties"].get("spec").is_none() {
        return Err(("the path of a former name starts inside `spec`".into(), "leave `spec.` out"));
    }
    let has_fields = |schema: &Value| schema.get("properties").is_some() && schema[PRESERVE] != true;
    match former.holders().find(|holder| holder.schema(spec).is_some_and(|schema| !has_fields(schema))) {
        Some(holder) => Err((
            format!("the former name `{former}` is inside `{holder}`, which is no map of declared fields"),
            "a field cannot move out of a list or an open map, and a map's name cannot be used for another type",
        )),
        None => Ok(()),
    }
}

/// The engine cannot tell whether a map was given or defaulted, so its default must say nothing that a move changes.
fn check_defaults(rename: &Rename, spec: &Value) -> Result<(), (String, &'static str)> {
    for holder in rename.field.holders() {
        let Some((schema, default)) = holder.schema(spec).and_then(|it| Some((it, filled_default(it)?))) else {
            continue;
        };
        let mut empty = json!({});
        apply_defaults(schema, &mut empty);
        let (inner, is_entered) = (rename.field.below(&holder), rename.formerly.iter().any(|it| !holder.holds(it)));
        if inner.get(&default) != inner.get(&empty) || (is_entered && default != empty) {
            let message = format!("`{}` cannot be renamed under the default of `{holder}`", rename.field);
            return Err((message, "give the map `default={}`, and its fields defaults of their own"));
        }
    }
    Ok(())
}
