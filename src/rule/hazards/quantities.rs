//! The warning about comparing or computing with a quantity, which is text such as `512Mi`.

use serde_json::Value;

use crate::rule::late::var;
use crate::rule::sketch::bare_path;
use crate::rule::{Rule, reads};
use crate::template::{Read, Taken, Tree};
use crate::yaml::{Diagnostic, Diagnostics};

/// The pattern of a quantity has this, in our schemas and in those that controller-gen writes.
const BINARY_SUFFIX: &str = "[KMGTPE]i";

pub(super) fn check(rule: &Rule, found: &mut Diagnostics) {
    let uses = reads::all_programs(rule).flat_map(|program| &*program.uses);
    for read in uses.filter(|it| it.taken == Taken::AsNumber).map(|it| &it.read).filter(|it| is_quantity(rule, it)) {
        let message = "this field is a quantity, so it may be text such as `512Mi`, which does not count as a number";
        let help = "put `| quantity` after it, and `| to_quantity` after a result that is to be one again";
        found.push(Diagnostic::warning(&read.place_of(read.path.len()), message).help(help));
    }
}

fn is_quantity(rule: &Rule, read: &Read) -> bool {
    let path = match (read.root.as_str(), read.key(0)) {
        ("spec", _) => &read.path[..],
        ("parent", Some("spec")) => &read.path[1..],
        _ => {
            let Some((Tree::Value(program), true)) = var(rule, read) else { return false };
            return bare_path(program).is_some_and(|source| is_quantity(rule, source));
        }
    };
    let Some(crd) = &rule.crd else { return false };
    let (mut holder, mut schema) = (&Value::Null, &crd.schema()["properties"]["spec"]);
    for key in path {
        let declared = key.as_ref().and_then(|key| schema["properties"].get(key));
        let Some(inner) = declared.or(schema.get("additionalProperties")).or(schema.get("items")) else { return false };
        (holder, schema) = (schema, inner);
    }
    // The `k8s.` types give quantities no pattern. Their `limits` and `requests` are told by name.
    let is_resource = holder.get("additionalProperties").is_some()
        && matches!(path, [.., Some(list), _] if list == "limits" || list == "requests");
    schema["x-kubernetes-int-or-string"] == true
        && (is_resource || schema["pattern"].as_str().is_some_and(|pattern| pattern.contains(BINARY_SUFFIX)))
}
