//! Where the records of a rule's parents go: as its CRD says, or else as the server's answers show.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::Instant;

use super::crds::RecordPlace;
use crate::object::{Failure, FailureKind, Object, Request, Verb};
use crate::plan::record::ANNOTATION_PREFIX;
use crate::rule::{RECORD_FIELD, Rule};

/// How long after a refused annotation the next is tried.
const REFUSAL_STANDS: Duration = Duration::from_secs(30);

pub struct Records(Mutex<State>);

struct State {
    place: RecordPlace,
    /// When a write to a parent's metadata was last forbidden.
    refused: Option<Instant>,
}

impl Records {
    pub fn new(place: RecordPlace) -> Records {
        Records(Mutex::new(State { place, refused: None }))
    }

    pub fn go_in_status(&self, rule: &Rule, parent: &Object) -> bool {
        let is_annotated = || parent.meta().annotation(&format!("{ANNOTATION_PREFIX}{}", rule.name)).is_some();
        let State { place, refused } = *self.0.lock();
        match place {
            RecordPlace::Status => true,
            // A parent's author can write the annotation. A status without the record shows that the engine did.
            RecordPlace::Unknown => {
                let lacks_record = |status: &Value| status.is_object() && status.get(RECORD_FIELD).is_none();
                !(is_annotated() && lacks_record(&parent.to_json()["status"]))
            }
            // The annotation is written first, and a status that loses its record is better than none.
            RecordPlace::Annotation => {
                rule.crd.is_some() && refused.is_some_and(|at| at.elapsed() < REFUSAL_STANDS) && !is_annotated()
            }
        }
    }

    /// Learns from the answer to any request of a plan.
    pub fn note(&self, rule: &Rule, request: &Request, answer: Result<&Object, &Failure>) {
        if request.resource.kind != rule.watch.kind {
            return;
        }
        let mut state = self.0.lock();
        match (request.verb, answer) {
            (Verb::Patch(_), Err(failure)) if failure.kind == FailureKind::Forbidden => {
                state.refused = Some(Instant::now());
            }
            (Verb::PatchStatus(sent), Ok(stored))
                if state.place == RecordPlace::Unknown && sent["status"][RECORD_FIELD].is_object() =>
            {
                let is_kept = stored.to_json()["status"][RECORD_FIELD]["version"].is_number();
                state.place = if is_kept { RecordPlace::Status } else { RecordPlace::Annotation };
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::object::Resource;
    use crate::rule::RuleSet;

    #[tokio::test(start_paused = true)]
    async fn a_record_that_the_status_drops_goes_in_an_annotation_unless_that_was_just_refused() {
        let rule = &RuleSet::from_text("a.yaml", "watch: {apiVersion: a.example/v1, kind: A}\ncrd: {}").rules[0];
        let resource =
            Resource { kind: rule.watch.kind.clone(), plural: "as".into(), namespaced: true, has_status: true };
        let (resource, sent) = (&Arc::new(resource), json!({"status": {"bylaw": {"version": 1}}}));
        let parent = Object::new(json!({"metadata": {"name": "a"}}));
        let request = |verb| Request { resource, name: &parent.name, verb };

        let records = Records::new(RecordPlace::Unknown);
        assert!(records.go_in_status(rule, &parent));
        records.note(rule, &request(Verb::PatchStatus(&sent)), Ok(&parent));
        assert!(!records.go_in_status(rule, &parent));
        records.note(rule, &request(Verb::Patch(&sent)), Err(&Failure::new(FailureKind::Forbidden, "no")));
        assert!(records.go_in_status(rule, &parent));
        tokio::time::sleep(REFUSAL_STANDS).await;
        assert!(!records.go_in_status(rule, &parent));
    }
}
