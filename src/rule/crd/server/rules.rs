//! A schema's `x-kubernetes-validations`: their form, their types, and what they may cost.

use serde_json::{Value, json};

use super::fault::{Fault, Step, Trail};
use crate::object::json;
use crate::rule::crd::cel::{self, Cost, Purpose};
use crate::rule::crd::{IMMUTABLE, VALIDATIONS};

const MAX_RULE_COST: u64 = 10_000_000;
const MAX_TOTAL_COST: u64 = 100_000_000;

/// What the lists and maps around a schema mean for its rules.
#[derive(Clone, Default)]
struct Surroundings {
    /// The bounds that they have.
    bounds: Vec<u64>,
    /// The bounds that they lack.
    missing: Vec<(String, &'static str)>,
    /// The outermost one in which the server cannot pair a value with its last one.
    uncorrelatable: Option<String>,
}

impl Surroundings {
    fn inside(&self, schema: &Value, at: &Trail, step: Option<&Step>) -> Surroundings {
        let mut inner = self.clone();
        let keyword = match schema["type"].as_str() {
            Some("array") => Some("maxItems"),
            Some("object") if !schema["additionalProperties"].is_null() => Some("maxProperties"),
            _ => None,
        };
        match keyword.map(|keyword| (keyword, cel::bound(schema, keyword))) {
            Some((_, Some(bound))) => inner.bounds.push(bound),
            Some((keyword, None)) => inner.missing.push((at.to_string(), keyword)),
            None => {}
        }
        if step == Some(&Step::Items) && schema["x-kubernetes-list-type"] != "map" {
            inner.uncorrelatable.get_or_insert_with(|| at.to_string());
        }
        inner
    }

    /// How many values of this schema one parent can hold.
    fn repeats(&self, schema: &Value) -> u64 {
        match self.missing.is_empty() {
            true => self.bounds.iter().copied().fold(1, u64::saturating_mul),
            false => cel::MAX_REQUEST / (cel::min_bytes(schema) + 1),
        }
    }
}

/// An expression's share of the budget.
struct Charge {
    units: u64,
    /// What is reported if it is too dear, without the message.
    blame: Fault,
}

#[derive(Default)]
struct Walk {
    faults: Vec<Fault>,
    charges: Vec<Charge>,
}

/// Checks the rules of a whole parent's schema.
pub(super) fn check(root: &Value) -> Vec<Fault> {
    let mut walk = Walk::default();
    walk.schema(root, &Trail::default(), &Surroundings::default());
    let Walk { mut faults, charges } = walk;
    let total = charges.iter().map(|charge| charge.units).fold(0, u64::saturating_add);
    let (dear, cheap): (Vec<_>, Vec<_>) = charges.into_iter().partition(|charge| charge.units > MAX_RULE_COST);
    if let Some(Charge { blame, .. }) =
        cheap.into_iter().max_by_key(|charge| charge.units).filter(|_| dear.is_empty() && total > MAX_TOTAL_COST)
    {
        let excess = excess(total, MAX_TOTAL_COST);
        let message = format!("the CEL rules together could cost {excess}, and {} costs most", blame.message);
        faults.push(Fault { message, ..blame });
    }
    faults.extend(dear.into_iter().map(|Charge { units, blame }| Fault {
        message: format!("{} could cost {}", blame.message, excess(units, MAX_RULE_COST)),
        ..blame
    }));
    faults
}

/// Whether the rules of a spec are surely within the server's limits, with room for the status and for renames.
pub(in crate::rule::crd) fn can_afford(spec: &Value) -> bool {
    let mut walk = Walk::default();
    walk.schema(&json!({"properties": {"spec": spec}}), &Trail::default(), &Surroundings::default());
    let units = || walk.charges.iter().map(|charge| charge.units);
    walk.faults.is_empty() && units().all(|it| it <= MAX_RULE_COST) && units().sum::<u64>() <= MAX_TOTAL_COST / 2
}

fn excess(units: u64, limit: u64) -> String {
    match units as f64 / limit as f64 {
        times if times > 100.0 => "over 100 times what the API server allows".into(),
        times if times < 1.1 => "a little more than the API server allows".into(),
        times => format!("{times:.1} times what the API server allows"),
    }
}

impl Walk {
    fn schema(&mut self, schema: &Value, at: &Trail, around: &Surroundings) {
        for (index, validation) in json::items(&schema[VALIDATIONS]).iter().enumerate() {
            let at = at.key(VALIDATIONS).then(Step::Index(index));
            if let Some((key, problem, help)) = malformed(validation, schema) {
                let fault = at.key(key).fault(format!("a validation of `{at}` {problem}"), help);
                self.faults.push(Fault { words: Vec::from_iter(validation[key].as_str().map(String::from)), ..fault });
                continue;
            }
            self.expression(validation, Purpose::Rule, schema, &at, around);
            if validation["messageExpression"].as_str().is_some_and(|text| !text.is_empty()) {
                self.expression(validation, Purpose::Message, schema, &at, around);
            }
        }
        for (inner_at, inner) in at.inside(schema) {
            self.schema(inner, &inner_at, &around.inside(schema, at, inner_at.0.last()));
        }
    }

    fn expression(&mut self, validation: &Value, purpose: Purpose, schema: &Value, at: &Trail, around: &Surroundings) {
        let (key, is_marker) = (purpose.key(), validation["message"] == IMMUTABLE);
        let (subject, text) = match purpose {
            Purpose::Rule if is_marker => (format!("`immutable` on `{at}`"), "immutable"),
            Purpose::Rule => (format!("the CEL rule of `{at}`"), validation[key].as_str().unwrap_or_default()),
            Purpose::Message => (format!("the `{key}` of `{at}`"), validation[key].as_str().unwrap_or_default()),
        };
        let fault = |problem: &str, help: &str| Fault {
            words: vec![text.into()],
            ..at.key(key).fault(format!("{subject} {problem}").trim_end(), help)
        };
        let compiled = match cel::compile(validation, purpose, schema) {
            Ok(compiled) => compiled,
            Err(mistake) => {
                let mut fault = fault(&mistake.message, &mistake.help);
                fault.words.extend(mistake.word);
                return self.faults.push(fault);
            }
        };
        if purpose == Purpose::Message {
            let blame = fault("", &cure(&compiled.cost, at, &[]));
            return self.charges.push(Charge { units: compiled.cost.units, blame });
        }
        if let Some(list) = around.uncorrelatable.as_ref().filter(|_| compiled.reads_old_self) {
            let help =
                "give the list a key, with `listMapKey` or `x-kubernetes-list-map-keys`, or put the rule on the list";
            let problem = format!("needs the last value, and the items of `{list}` cannot be paired with theirs");
            return self.faults.push(fault(&problem, help));
        } else if !compiled.reads_old_self && !validation["optionalOldSelf"].is_null() {
            return self.faults.push(fault("has `optionalOldSelf`, and does not read `oldSelf`", "leave that key out"));
        }
        let blame = fault("", &cure(&compiled.cost, at, &around.missing));
        self.charges.push(Charge { units: compiled.cost.units.saturating_mul(around.repeats(schema)), blame });
    }
}

fn cure(cost: &Cost, at: &Trail, around: &[(String, &'static str)]) -> String {
    let own = cost.missing.iter().map(|(path, keyword)| (format!("{at}{path}"), *keyword));
    let missing: Vec<_> = around.iter().cloned().chain(own).collect();
    let bounds =
        missing.iter().map(|(path, keyword)| format!("`{keyword}` to `{path}`")).collect::<Vec<_>>().join(", ");
    if cost.is_incalculable {
        "the server knows no bound for a value that the rule computes, such as the result of `string()`, `orValue()` or \
         `split()`; work on the declared field, or build a message with `format`"
            .into()
    } else if missing.is_empty() {
        "lower the `maxItems`, `maxLength` or `maxProperties` of what it reads or is inside, or simplify it".into()
    } else if missing.iter().any(|(path, _)| path.ends_with("[*]")) {
        format!("add {bounds}; under `spec`, items get their markers from a name in `types`")
    } else {
        format!("add {bounds}")
    }
}

/// The key at fault, what is wrong, and the cure.
fn malformed(validation: &Value, schema: &Value) -> Option<(&'static str, String, &'static str)> {
    let text = |key: &str| validation[key].as_str().unwrap_or_default();
    let is_blank = |key: &&str| text(key).trim().is_empty() && (*key == "rule" || !text(key).is_empty());
    let has_lines = |key| text(key).trim().contains(['\n', '\r']);
    if let Some(key) = ["rule", "message", "messageExpression", "fieldPath"].into_iter().find(is_blank) {
        Some((key, format!("has an empty `{key}`"), "write one, or leave it out"))
    } else if has_lines("message") {
        Some(("message", "has a `message` of several lines".into(), "write it on one"))
    } else if has_lines("rule") && text("message").is_empty() {
        Some(("rule", "has a rule of several lines, and no `message`".into(), "add a `message`"))
    } else if !leads_to_field(text("fieldPath"), schema) {
        let help = "name a field inside the rule's own value, like `.a.b` or `['a.b']`, and no item of a list";
        Some(("fieldPath", format!("has the `fieldPath` `{}`, which is no field", text("fieldPath")), help))
    } else {
        None
    }
}

fn leads_to_field(mut path: &str, mut schema: &Value) -> bool {
    while !path.is_empty() {
        let step = match path.strip_prefix('.') {
            Some(rest) => {
                Some(rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len()))).filter(|_| !rest.is_empty())
            }
            None => path.strip_prefix("['").and_then(|rest| rest.split_once("']")),
        };
        let Some((name, rest)) = step else { return false };
        let inner = match schema["properties"].as_object().filter(|fields| !fields.is_empty()) {
            Some(fields) => fields.get(&name.replace("\\'", "'").replace("\\\\", "\\")),
            None => schema.get("additionalProperties"),
        };
        let Some(inner) = inner else { return false };
        (path, schema) = (rest, inner);
    }
    true
}
