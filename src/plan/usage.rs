//! Whether a live object still refers to another.

use serde_json::Value;

use crate::kinds::Kind;
use crate::object::Name;

/// Keys under which a name is a label's value and no reference.
const LABELS: [&str; 3] = ["labels", "matchLabels", "selector"];

/// Whether `user` names the object. Most children have their parent's name, so that name counts only where the
/// field, or a `kind` beside it, tells the kind too.
pub(super) fn refers_to(user: &Value, kind: &Kind, name: &Name, parent: &Name) -> bool {
    let search = Search { kind, word: kind.name.to_lowercase(), name: name.name() };
    let fields =
        user.as_object().into_iter().flatten().filter(|(key, _)| !matches!(key.as_str(), "metadata" | "status"));
    let is_distinct = name.name() != parent.name();
    fields.into_iter().any(|(key, value)| search.finds(value, is_distinct || search.is_told_by(key)))
}

struct Search<'a> {
    kind: &'a Kind,
    /// The kind in lower case.
    word: String,
    name: &'a str,
}

impl Search<'_> {
    fn is_told_by(&self, key: &str) -> bool {
        let key = key.to_lowercase();
        key.contains(&self.word) && (self.word != "service" || !key.contains("serviceaccount"))
    }

    fn finds(&self, value: &Value, is_of_kind: bool) -> bool {
        match value {
            Value::String(text) if is_of_kind => {
                text == self.name
                    || text.split(|c: char| !c.is_alphanumeric() && c != '-').any(|word| word == self.name)
            }
            Value::Array(items) => items.iter().any(|item| self.finds(item, is_of_kind)),
            Value::Object(fields) => {
                let is_of_kind = is_of_kind || fields.get("kind").is_some_and(|kind| *kind == self.kind.name);
                let mut fields = fields.iter().filter(|(key, _)| !LABELS.contains(&key.as_str()));
                fields.any(|(key, field)| self.finds(field, is_of_kind || self.is_told_by(key)))
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_distinct_name_counts_anywhere_and_the_parents_only_with_its_kind() {
        let user = json!({
            "metadata": {"name": "own"},
            "spec": {
                "selector": {"app": "label"},
                "serviceAccountName": "a",
                "containers": [{"name": "a", "args": ["--db=db-1.shop:5432"], "envFrom": [{"configMapRef": {"name": "a"}}]}],
                "target": {"kind": "Role", "name": "a"},
                "volumes": [{"secret": {"secretName": "tls.example"}}],
            },
        });
        let table = [
            ("Service", "db-1", true),
            ("Service", "db", false),
            ("Secret", "tls.example", true),
            ("ConfigMap", "own", false),
            ("ConfigMap", "label", false),
            ("ConfigMap", "a", true),
            ("ServiceAccount", "a", true),
            ("Role", "a", true),
            ("Service", "a", false),
            ("Ingress", "a", false),
        ];
        for (kind, name, expected) in table {
            let found = refers_to(&user, &Kind::new("v1", kind), &Name::new("n", name), &Name::new("n", "a"));
            assert_eq!(found, expected, "{kind} {name}");
        }
    }
}
