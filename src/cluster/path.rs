//! The paths of the API server's URLs.

use std::fmt::Write;

use crate::object::Resource;

/// Percent-encodes all that could end a path's segment or a query's value.
pub(super) fn escape(text: &str, into: &mut String) {
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~:".contains(&byte) {
            into.push(byte.into());
        } else {
            let _ = write!(into, "%{byte:02X}");
        }
    }
}

pub(super) fn api_path(api_version: &str) -> String {
    [if api_version.contains('/') { "/apis/" } else { "/api/" }, api_version].concat()
}

/// The path of a resource's objects. A namespace is left out as it is in a name: when it is empty.
pub(super) fn collection_path(resource: &Resource, namespace: &str) -> String {
    let mut path = api_path(&resource.kind.api_version);
    if resource.namespaced && !namespace.is_empty() {
        path.push_str("/namespaces/");
        escape(namespace, &mut path);
    }
    path + "/" + &resource.plural
}
