//! The rules that are not running as written. Each error is logged, and sent as an Event on the pod, once.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;

use super::events::PodEvents;
use crate::plan::Event;
use crate::rule::Rule;
use crate::yaml::Diagnostic;

pub struct RuleErrors {
    /// None outside a pod.
    pod: Option<PodEvents>,
    /// Why a rule that compiled cannot run, by its name.
    by_rule: Mutex<BTreeMap<String, String>>,
    files: Mutex<Files>,
}

#[derive(Default)]
struct Files {
    /// The errors and warnings that have been reported and still stand.
    reported: BTreeSet<String>,
    broken: usize,
}

impl RuleErrors {
    pub fn new(pod: Option<PodEvents>) -> RuleErrors {
        RuleErrors { pod, by_rule: Mutex::default(), files: Mutex::default() }
    }

    /// The files with an error, plus the rules that cannot run.
    pub fn count(&self) -> usize {
        self.files.lock().broken + self.by_rule.lock().len()
    }

    /// Whether a rule is counted.
    pub fn has(&self, rule: &str) -> bool {
        self.by_rule.lock().contains_key(rule)
    }

    /// Notes why a rule cannot run, and reports that if it is new.
    pub fn set(&self, rule: &Rule, error: String) {
        if self.by_rule.lock().insert(rule.name.clone(), error.clone()).as_ref() != Some(&error) {
            self.report(format!("{}: {error}", rule.place));
        }
    }

    pub fn clear(&self, rule: &Rule) {
        self.by_rule.lock().remove(&rule.name);
    }

    /// Replaces the diagnostics of the rules' files, and reports the new ones.
    pub fn set_diagnostics(&self, diagnostics: &[Diagnostic]) {
        let mut files = self.files.lock();
        for diagnostic in diagnostics.iter().filter(|it| !files.reported.contains(&it.to_string())) {
            match diagnostic.is_error() {
                true => self.report(diagnostic.to_string()),
                false => tracing::warn!("{diagnostic}"),
            }
        }
        let broken: BTreeSet<_> =
            diagnostics.iter().filter(|it| it.is_error()).map(|it| &it.place.source.path).collect();
        *files = Files { reported: diagnostics.iter().map(Diagnostic::to_string).collect(), broken: broken.len() };
    }

    /// Reports an error without counting it.
    pub fn report(&self, error: String) {
        tracing::error!(error = %error, "rule failed");
        if let Some(pod) = &self.pod {
            pod.send(Event { warning: true, reason: "RuleFailed".into(), message: error });
        }
    }
}
