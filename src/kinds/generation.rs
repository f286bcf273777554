//! Whether an object's status is about its present spec, however its controller writes `observedGeneration`.

use serde_json::Value;

/// The conditions that stand for the whole object where there is no `Ready`.
const SUMMARIES: [&str; 6] = ["Available", "Accepted", "Programmed", "Synced", "Healthy", "Succeeded"];

/// Whether the status is about an earlier spec.
pub fn is_behind(object: &Value) -> bool {
    let status = &object["status"];
    let dated = || conditions(status).filter(|condition| observed(condition).is_some());
    if is_stale(status, object) {
        return true;
    }
    if let Some(ready) = dated().find(|condition| condition["type"] == "Ready") {
        return is_stale(ready, object);
    }
    let mut summaries = dated().filter(|condition| SUMMARIES.iter().any(|summary| condition["type"] == *summary));
    // The Gateway API's routes and policies have conditions for each object that they attach to.
    let attached = ["parents", "ancestors"].into_iter().filter_map(|key| status[key].as_array()).flatten();
    // Any other condition may be written once and never again, so only the newest tells.
    let newest = dated().chain(attached.flat_map(conditions)).max_by_key(|condition| observed(condition));
    summaries.any(|summary| is_stale(summary, object))
        || (observed(status).is_none() && newest.is_some_and(|condition| is_stale(condition, object)))
}

/// Whether a status or a condition names an earlier generation than the object's. An autoscaler's is not kept up.
pub(crate) fn is_stale(report: &Value, object: &Value) -> bool {
    let generations = observed(report).zip(generation(&object["metadata"]["generation"]));
    generations.is_some_and(|(seen, latest)| seen < latest) && object["kind"] != "HorizontalPodAutoscaler"
}

fn conditions(status: &Value) -> impl Iterator<Item = &Value> {
    status["conditions"].as_array().into_iter().flatten()
}

fn observed(report: &Value) -> Option<i64> {
    generation(&report["observedGeneration"])
}

fn generation(written: &Value) -> Option<i64> {
    let Some(text) = written.as_str() else {
        return written.as_i64().or_else(|| written.as_f64().map(|number| number as i64));
    };
    let digits = text.split_once('.').filter(|(_, zeros)| zeros.bytes().all(|it| it == b'0')).map_or(text, |it| it.0);
    // Some controllers write a hash here, and one such as `0012` or `0e12` must not pass for a small number.
    digits.parse().ok().filter(|number: &i64| number.to_string() == digits)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn lags(status: Value) -> bool {
        is_behind(&json!({"metadata": {"generation": 20}, "status": status}))
    }

    #[test]
    fn a_generation_is_read_in_any_form_and_a_hash_is_none() {
        let stale = json!([19, 19.0, "19", "19.0", "3", 0, -1, "-1"]);
        let others = json!([20, 20.0, "20", "20.0", "5d8f9c", "0e12", "0012", "1e1", "8451276903", "", null, true]);
        for (forms, expected) in [(stale, true), (others, false)] {
            for seen in forms.as_array().unwrap() {
                assert_eq!(lags(json!({"observedGeneration": seen})), expected, "{seen}");
                for kind in ["Ready", "Available", "Other"] {
                    let status = json!({"conditions": [{"type": kind, "observedGeneration": seen}]});
                    assert_eq!(lags(status), expected, "{kind} {seen}");
                }
            }
        }
    }

    #[test]
    fn a_condition_that_was_written_once_holds_nothing_back() {
        for (seen, conditions, expected) in [
            (None, [("Ready", 20), ("Initialized", 1)], false),
            (None, [("Ready", 19), ("Synced", 20)], true),
            (None, [("Accepted", 20), ("Programmed", 19)], true),
            (None, [("Built", 20), ("Initialized", 1)], false),
            (None, [("Built", 19), ("Initialized", 1)], true),
            (Some(20), [("Built", 19), ("Initialized", 1)], false),
            (Some(20), [("Ready", 19), ("Built", 20)], true),
        ] {
            let conditions = conditions.map(|(kind, seen)| json!({"type": kind, "observedGeneration": seen}));
            let status = json!({"observedGeneration": seen, "conditions": conditions});
            assert_eq!(lags(status.clone()), expected, "{status}");
        }
        assert!(lags(json!({"parents": [{"conditions": [{"type": "Accepted", "observedGeneration": 19}]}]})));
    }
}
