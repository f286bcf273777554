//! The status that a test's step, or a stand-in controller, gives an object.

use serde_json::{Value, json};

use crate::template::{Budget, Compiler, Context, Data, Tree};
use crate::yaml::{Content, Diagnostic, Diagnostics, Node, suggest};

const ROOTS: [&str; 3] = ["metadata", "spec", "self"];

/// A template over the object.
pub(super) struct Status(Tree);

impl Status {
    pub fn parse(node: &Node, found: &mut Diagnostics) -> Option<Status> {
        if let [nested] = found.keep(node.map())?
            && nested.key == "status"
            && matches!(nested.value.content, Content::Map(_))
        {
            found.push(Diagnostic::error(&nested.place, "this is the status already").help("leave this `status:` out"));
        }
        let tree = Compiler::new(found).tree(node);
        for read in tree.reads().into_iter().filter(|read| !ROOTS.contains(&&*read.root)) {
            let error = Diagnostic::error(&read.place_of(0), format!("`{}` is not known here", read.root));
            found.push(error.help(suggest(&read.root, ROOTS)));
        }
        Some(Status(tree))
    }

    /// A merge patch of the object's status, which says that it is about this generation.
    pub fn render(&self, object: &Value, generation: i64) -> Result<Value, Diagnostic> {
        let parts = ROOTS.into_iter().zip([&object["metadata"], &object["spec"], object]);
        let context = parts.fold(Context::default(), |context, (name, part)| context.with(name, Data::json(part)));
        match self.0.render(&context, &mut Budget::default()) {
            Ok(Some(status @ Value::Object(_))) => Ok(dated(status, generation)),
            Ok(None) => Ok(json!({})),
            Ok(Some(_)) => Err(Diagnostic::error(self.0.place(), "a status must be a map")),
            Err(error) => Err(Diagnostic::error(&error.place, error.message)),
        }
    }
}

/// Each condition of a status.
pub(super) fn conditions(status: &mut Value) -> impl Iterator<Item = &mut serde_json::Map<String, Value>> {
    status.get_mut("conditions").and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

/// With `observedGeneration` wherever it is not written.
fn dated(mut status: Value, generation: i64) -> Value {
    let Some(fields) = status.as_object_mut() else { return status };
    let observed = fields.entry("observedGeneration").or_insert(generation.into()).clone();
    for condition in conditions(&mut status) {
        condition.entry("observedGeneration").or_insert(observed.clone());
        // YAML reads `True` as a boolean, and a condition's status is text.
        if let Some(truth @ Value::Bool(_)) = condition.get_mut("status") {
            *truth = if *truth == true { "True" } else { "False" }.into();
        }
    }
    status
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_is_about_the_present_generation_unless_it_says_otherwise() {
        let with =
            |generation: Value, condition: Value| json!({"observedGeneration": generation, "conditions": [condition]});
        for (written, expected) in [
            (json!({"id": 1}), json!({"id": 1, "observedGeneration": 3})),
            (
                json!({"conditions": [{"status": true}]}),
                with(json!(3), json!({"status": "True", "observedGeneration": 3})),
            ),
            (
                with(json!(2), json!({"status": false})),
                with(json!(2), json!({"status": "False", "observedGeneration": 2})),
            ),
            (json!({"conditions": [{"observedGeneration": 1}]}), with(json!(3), json!({"observedGeneration": 1}))),
            (json!({"conditions": ["odd"]}), with(json!(3), json!("odd"))),
        ] {
            assert_eq!(dated(written, 3), expected);
        }
    }
}
