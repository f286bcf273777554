//! The earlier versions that a CRD serves. All have the schema of the current one, so no client can lose a field.

use serde_json::Value;

use super::installed;
use crate::kinds::Kind;
use crate::object::{is_dns_word, json};
use crate::rule::section::Section;
use crate::yaml::{Diagnostic, Diagnostics};

/// The names under `versions`.
pub(super) fn parse(section: &Section, kind: &Kind, found: &mut Diagnostics) -> Vec<String> {
    let mut names = Vec::new();
    for (name, place) in section.strings("versions", found) {
        let help = match &name {
            name if name == kind.version() => "that is the version in `watch.apiVersion`; list only the earlier ones",
            name if names.contains(name) => "it is listed twice",
            name if !is_dns_word(name) => "write the version without its group, such as `v1alpha1`",
            _ => {
                names.push(name);
                continue;
            }
        };
        found.push(Diagnostic::error(&place, format!("`{name}` cannot be in `versions`")).help(help));
    }
    names
}

/// Serves one more version in a CRD's spec, whose first version is the current one.
pub(crate) fn add(spec: &mut Value, name: &str, is_deprecated: bool) {
    let Some(versions) = spec["versions"].as_array_mut() else { return };
    let Some(mut version) = versions.first().filter(|_| versions.iter().all(|it| it["name"] != name)).cloned() else {
        return;
    };
    version["name"] = name.into();
    version["storage"] = false.into();
    if is_deprecated {
        version["deprecated"] = true.into();
    }
    versions.push(version);
}

/// Whether the API server may hold objects in this version, and so refuses a CRD without it.
pub(crate) fn is_stored(live: &Value, version: &Value) -> bool {
    version["storage"] == true || json::items(&live["status"]["storedVersions"]).contains(&version["name"])
}

/// The versions of `live` that `wanted` does not have.
fn unlisted<'a>(live: &'a Value, wanted: &Value) -> impl Iterator<Item = &'a Value> {
    installed::versions(live).filter(|version| installed::versions(wanted).all(|it| it["name"] != version["name"]))
}

/// Whether a version that the rule does not list is served no more. It must have been listed, and so deprecated.
///
/// It stays in the CRD, since the server fails every apply to an object whose `managedFields` name an unknown version.
pub(crate) fn is_retired(live: &Value, version: &Value) -> bool {
    version["deprecated"] == true && !is_stored(live, version)
}

fn is_served(live: &Value, version: &Value) -> bool {
    version["served"] != false && (is_converted(live) || !is_retired(live, version))
}

/// Whether someone has added a webhook, under which the versions may differ on purpose.
fn is_converted(live: &Value) -> bool {
    live["spec"]["conversion"]["strategy"] == "Webhook"
}

/// Whether the versions of `live` that the rule does not list are as [`keep`] would leave them.
pub(super) fn are_kept(live: &Value, wanted: &Value) -> bool {
    let current = installed::stored_version(live).unwrap_or_default();
    let is_kept = |version: &Value| {
        version["schema"] == current["schema"] && is_served(live, version) == (version["served"] != false)
    };
    is_converted(live) || unlisted(live, wanted).all(is_kept)
}

/// Adds the versions of `live` that the rule does not list to its manifest.
pub(super) fn keep(live: &Value, manifest: &mut Value) {
    for version in unlisted(live, &manifest.clone()) {
        add(&mut manifest["spec"], version["name"].as_str().unwrap_or_default(), version["deprecated"] == true);
        let Some(added) = manifest["spec"]["versions"].as_array_mut().and_then(|all| all.last_mut()) else { continue };
        if is_converted(live) {
            *added = version.clone();
        }
        added["storage"] = false.into();
        added["served"] = is_served(live, version).into();
    }
}
