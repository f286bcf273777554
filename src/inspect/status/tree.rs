//! One parent with its children, each with its state and the reason for it.

use serde::Serialize;
use serde_json::Value;

use crate::kinds::{self, Health, Kind};
use crate::object::{Failure, Name};
use crate::plan::record::{Entry, Record};

/// How each problem in the message of the condition Ready starts.
const PROBLEM_STARTS: [&str; 9] =
    ["children.", "lookups.", "vars.", "status", "conditions.", "parent: ", "pruning ", "the rollout ", "the parent "];

const MISSING: &str = "it is missing";

/// The gravest last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum State {
    Ready,
    Unknown,
    Waiting,
    Progressing,
    Stalled,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Parent {
    pub api_version: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub rules: Vec<String>,
    pub state: State,
    /// One word: the reason of its condition Ready, if it has one.
    pub reason: String,
    /// What is wrong that is about no child.
    pub problems: Vec<String>,
    pub children: Vec<Child>,
}

#[derive(Clone, PartialEq, Serialize)]
pub struct Child {
    pub id: String,
    /// None for one that is wanted and was not made yet.
    #[serde(flatten)]
    pub object: Option<Reference>,
    pub state: State,
    pub message: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reference {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub api_version: String,
}

impl Parent {
    /// `reports` says that the engine writes its conditions. `health` is none for a child that is gone.
    pub(super) fn new(
        object: &Value,
        records: &[Record],
        reports: bool,
        health: impl Fn(&Entry) -> Result<Option<Health>, Failure>,
    ) -> Parent {
        let (kind, name) = (Kind::of(object), Name::of(object));
        let entries = records.iter().flat_map(|record| &record.children);
        let mut parent = Parent {
            api_version: kind.api_version,
            kind: kind.name,
            namespace: name.namespace().into(),
            name: name.name().into(),
            rules: records.iter().map(|record| record.rule.clone()).collect(),
            state: State::Progressing,
            reason: "Progressing".into(),
            problems: Vec::new(),
            children: entries.map(|entry| Child::new(entry, health(entry))).collect(),
        };
        parent.children.sort_by(|a, b| a.object.cmp(&b.object));
        if reports {
            parent.take_report(object);
        } else {
            parent.state = parent.children.iter().map(|child| child.state).max().unwrap_or(State::Ready);
            parent.reason = match parent.state {
                State::Ready => "Ready",
                State::Unknown => "Unknown",
                State::Waiting | State::Progressing => "Progressing",
                State::Stalled => "ChildFailed",
            }
            .into();
        }
        parent
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.kind, Name::new(&self.namespace, &self.name))
    }

    fn take_report(&mut self, object: &Value) {
        let ready = match kinds::condition(object, "Ready") {
            None => return self.problems.push("no operator has seen it yet".into()),
            Some(_) if object["status"]["observedGeneration"] != object["metadata"]["generation"] => {
                return self.problems.push("no operator has seen its latest change yet".into());
            }
            Some(ready) => ready,
        };
        self.reason = ready["reason"].as_str().unwrap_or_default().into();
        let mut problems = Vec::new();
        if ready["status"] == "True" {
            self.state = State::Ready;
        } else {
            problems = split(ready["message"].as_str().unwrap_or_default());
        }
        if kinds::condition(object, "Stalled").is_some_and(|stalled| stalled["status"] == "True") {
            self.state = State::Stalled;
        }
        let is_whole = !problems.iter().any(|problem| is_count_of_rest(problem));
        for child in self
            .children
            .iter_mut()
            .filter(|child| is_whole && child.state > State::Unknown && child.message != MISSING)
        {
            // The parent finds no fault with it: its rule has a `ready` of its own, or the operator is down.
            if !problems.iter().any(|problem| problem.starts_with(&format!("children.{}: ", child.id))) {
                child.state = State::Unknown;
            }
        }
        for problem in problems {
            match problem.strip_prefix("children.").and_then(|rest| rest.split_once(": ")) {
                Some((id, text)) => self.blame(id, text),
                None => self.problems.push(problem),
            }
        }
    }

    /// Puts a problem beside the child that it is about.
    fn blame(&mut self, id: &str, text: &str) {
        let about_health = [(" is not ready: ", State::Progressing), (" has failed: ", State::Stalled)];
        let about_health = about_health.iter().find_map(|(words, state)| Some((text.split_once(words)?.1, *state)));
        let (message, state) = about_health.unwrap_or(match text.starts_with("waiting for ") {
            true => (text, State::Waiting),
            false => (text, self.state),
        });
        let is_only = self.children.iter().filter(|child| child.id == id).count() == 1;
        let is_named = |object: &Reference| text.split([' ', '/', '"']).any(|word| word == object.name);
        let is_meant = |child: &&mut Child| {
            child.id == id && child.object.as_ref().map_or(child.message == message, |it| is_only || is_named(it))
        };
        match self.children.iter_mut().find(is_meant) {
            // What the child itself says is newer than what its parent last reported of it.
            Some(child) if about_health.is_some() && child.state > State::Unknown => {}
            Some(child) => (child.state, child.message) = (state, message.into()),
            None => self.children.push(Child { id: id.into(), object: None, state, message: message.into() }),
        }
    }
}

impl Child {
    fn new(entry: &Entry, health: Result<Option<Health>, Failure>) -> Child {
        let (state, message) = match (health, &entry.finished) {
            (Ok(Some(Health::Ready)), _) => (State::Ready, String::new()),
            (Ok(Some(Health::Progressing(why))), _) => (State::Progressing, why.into()),
            (Ok(Some(Health::Failed(why))), _) => (State::Stalled, why.into()),
            (Ok(None), Some(job)) if job.failed => (State::Stalled, "it failed, and was cleaned up".into()),
            (Ok(None), Some(_)) => (State::Ready, "it finished, and was cleaned up".into()),
            (Ok(None), None) => (State::Progressing, MISSING.into()),
            (Err(failure), _) => (State::Unknown, failure.message),
        };
        let Entry { id, api_version, kind, namespace, name, .. } = entry.clone();
        Child { id, object: Some(Reference { api_version, kind, namespace, name }), state, message }
    }
}

fn is_count_of_rest(problem: &str) -> bool {
    problem.starts_with("and ") && problem.ends_with(" more")
}

/// The engine joins problems with semicolons, which a problem can hold too.
fn split(message: &str) -> Vec<String> {
    let mut problems: Vec<String> = Vec::new();
    for part in message.split("; ").filter(|part| !part.is_empty()) {
        match problems.last_mut() {
            Some(last) if !is_count_of_rest(part) && !PROBLEM_STARTS.iter().any(|start| part.starts_with(start)) => {
                last.extend(["; ", part]);
            }
            _ => problems.push(part.into()),
        }
    }
    problems
}
