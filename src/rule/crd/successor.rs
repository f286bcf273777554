//! Whether a cluster's CRD is a rule's, and the manifest that makes it so.

use serde_json::Value;

use super::installed::KINDS_ANNOTATION;
use super::{Crd, DIGEST_ANNOTATION, versions};

impl Crd {
    pub fn is_installed_as(&self, live: &Value) -> bool {
        let [theirs, own] = [live, &self.manifest].map(|crd| &crd["metadata"]["annotations"][DIGEST_ANNOTATION]);
        theirs == own && versions::are_kept(live, &self.manifest)
    }

    /// The manifest to apply over `live`, which is null for none. Earlier versions stay, since objects may be
    /// stored as them, and get the new schema.
    pub fn successor(&self, live: &Value) -> Value {
        let mut manifest = self.manifest.clone();
        manifest["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].as_str().unwrap_or("1").into();
        if let Some(kinds) = live["metadata"]["annotations"].get(KINDS_ANNOTATION) {
            manifest["metadata"]["annotations"][KINDS_ANNOTATION] = kinds.clone();
        }
        versions::keep(live, &mut manifest);
        manifest
    }
}
