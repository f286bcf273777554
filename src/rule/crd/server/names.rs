//! What a CRD has besides its schema: names, columns and a size.

use serde_json::Value;

use crate::object::json;
use crate::rule::crd::cel::MAX_REQUEST;
use crate::yaml::{Diagnostic, Diagnostics, Node};

/// `KINDList` must be a DNS label.
const MAX_KIND: usize = 59;
const MAX_NAME: usize = 253;
const MAX_STORED: usize = 3 << 19;

pub(super) fn check(crd: &Value, document: &Node, found: &mut Diagnostics) {
    let text = |pointer| crd.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let mut refuse = |keys: &[&str], message: String, help: &str| {
        found.push(Diagnostic::error(&document.at(keys).unwrap_or(document).place, message).help(help));
    };
    let group = text("/spec/group");
    if [".k8s.io", ".kubernetes.io"].iter().any(|domain| format!(".{group}").ends_with(domain)) {
        let help =
            "use a group of your own, such as `example.com/v1`; or install the approved CRD, and leave `crd` out";
        refuse(&["watch", "apiVersion"], format!("a CRD in `{group}` needs the Kubernetes project's approval"), help);
    }
    if text("/metadata/name").len() > MAX_NAME {
        let message = format!("the plural and the group together are past the limit of {MAX_NAME} characters");
        refuse(&["watch", "apiVersion"], message, "shorten the group");
    }
    if text("/spec/names/kind").len() > MAX_KIND {
        refuse(&["watch", "kind"], format!("a CRD's kind is past the limit of {MAX_KIND} characters"), "shorten it");
    }
    let version = &crd["spec"]["versions"][0];
    if json::items(&version["additionalPrinterColumns"]).iter().any(|column| column["name"] == "") {
        refuse(&["crd", "columns", ""], "a column has no title".into(), "write one before the path");
    }
    // The server stores a schema once, however many versions have it.
    if version.to_string().len() > MAX_STORED {
        let help = "use `object` for a part that need not be checked, or fewer `k8s.` types";
        refuse(&["crd"], "the CRD is past etcd's limit of 1.5 MiB for an object".into(), help);
    } else if crd.to_string().len() as u64 > MAX_REQUEST {
        let help = "use `object` for a part that need not be checked, or serve fewer `versions`";
        refuse(&["crd"], "the CRD is past the API server's limit of 3 MiB for a request".into(), help);
    }
}
