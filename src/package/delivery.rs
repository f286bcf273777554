//! How rules and their charts reach the pod.

use std::str::FromStr;

use serde_json::{Value, json};

use super::Operator;
use crate::object::digest::sha256_hex;
use crate::rule::footprint::{FORMER_FILE, Trace};

/// On a pod whose rules are in its image.
const DIGEST_ANNOTATION: &str = "bylaw.dev/rules";
const FORMER_ANNOTATION: &str = "bylaw.dev/former";
const MOUNT_PATH: &str = "/rules";

#[derive(Debug, Clone)]
pub(crate) enum Delivery {
    ConfigMap,
    /// The image has them, in this folder.
    Image(ImageFolder),
}

/// An absolute path, with no slash at its end.
#[derive(Debug, Clone)]
pub(crate) struct ImageFolder(String);

impl FromStr for ImageFolder {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let path = text.trim_end_matches('/');
        // The kubelet would expand $(NAME) in the pod's arguments.
        let is_plain = path.starts_with('/') && !path.contains(['$', ':']);
        let is_file = path.ends_with(".yaml") || path.ends_with(".yml");
        (is_plain && !is_file).then(|| Self(path.into())).ok_or("write the whole path of a folder, such as /rules")
    }
}

impl Delivery {
    /// Where the pod finds them.
    pub(super) fn folder(&self) -> &str {
        match self {
            Delivery::ConfigMap => MOUNT_PATH,
            Delivery::Image(ImageFolder(path)) => path,
        }
    }

    /// Adds to a pod's template what it needs to read them. `former` is what a bundle's earlier versions left.
    pub(super) fn equip(&self, pod: &mut Value, operator: &Operator, config_map: &str, former: &[&Trace]) {
        let (volume, mount) = match self {
            Delivery::ConfigMap => (
                json!({"name": "rules", "configMap": {"name": config_map}}),
                // The whole folder: the kubelet does not update a subPath.
                json!({"name": "rules", "mountPath": MOUNT_PATH, "readOnly": true}),
            ),
            Delivery::Image(ImageFolder(folder)) => {
                // Nothing else here follows the rules, and a catalog must tell when a published version has changed.
                let digests = Value::from_iter(operator.rules.iter().map(|rule| rule.digest)).to_string();
                pod["metadata"]["annotations"][DIGEST_ANNOTATION] = sha256_hex(digests.as_bytes())[..16].into();
                if former.is_empty() {
                    return;
                }
                // The image is built before the bundle, so it cannot hold this file.
                pod["metadata"]["annotations"][FORMER_ANNOTATION] = json!(former).to_string().into();
                let field = json!({"fieldPath": format!("metadata.annotations['{FORMER_ANNOTATION}']")});
                let path = format!("{folder}/{FORMER_FILE}");
                (
                    json!({"name": "former", "downwardAPI": {"items": [{"path": FORMER_FILE, "fieldRef": field}]}}),
                    json!({"name": "former", "mountPath": path, "subPath": FORMER_FILE, "readOnly": true}),
                )
            }
        };
        pod["spec"]["volumes"] = json!([volume]);
        pod["spec"]["containers"][0]["volumeMounts"] = json!([mount]);
    }
}
