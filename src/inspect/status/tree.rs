//! One parent with its children, each with its state and the reason for it.

use serde::Serialize;
use serde_json::Value;

use super::earlier;
use crate::kinds::{self, Health, Kind};
use crate::object::{Failure, Name};
use crate::plan::Reason;
use crate::plan::record::Entry;
use crate::plan::stored::{Extras, Listed, PatchEntry, Stored};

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

/// Whose conditions a parent has.
#[derive(Clone, Copy)]
pub(super) enum Conditions<'a> {
    /// The engine's, under this rule.
    Of(&'a str),
    /// The engine's, once it has seen the parent.
    Awaited,
    None,
}

impl Parent {
    /// `health` is none for a child that is gone.
    pub(super) fn new(
        object: &Value,
        records: &[Stored],
        conditions: Conditions,
        health: impl Fn(&Entry) -> Result<Option<Health>, Failure>,
    ) -> Parent {
        let (kind, name) = (Kind::of(object), Name::of(object));
        let mut parent = Parent {
            api_version: kind.api_version,
            kind: kind.name,
            namespace: name.namespace().into(),
            name: name.name().into(),
            rules: records.iter().map(|stored| stored.record.rule.clone()).collect(),
            state: State::Ready,
            reason: "Ready".into(),
            problems: Vec::new(),
            children: Vec::new(),
        };
        let ready = if let Conditions::None = conditions { None } else { parent.take_conditions(object) };
        let reporter = records.iter().find(|it| matches!(conditions, Conditions::Of(rule) if rule == it.record.rule));
        if let (Some(ready), None) = (ready, reporter) {
            // The record is from a later release, and the message is all there is to show.
            parent
                .problems
                .extend(ready["message"].as_str().filter(|_| parent.state != State::Ready).map(String::from));
        }
        for stored in records {
            let mut branch = Branch::new(stored, &health);
            match (reporter == Some(stored), ready) {
                (true, Some(ready)) => branch.take_report(stored, ready),
                // The record is about an earlier spec.
                (true, None) => {}
                (false, _) => {
                    branch.take(&stored.extras);
                    let (state, reason) = branch.state(&stored.extras);
                    if state > parent.state {
                        (parent.state, parent.reason) = (state, reason);
                    }
                }
            }
            parent.problems.extend(branch.problems);
            parent.children.extend(branch.members.into_iter().map(|member| member.child));
        }
        parent.children.sort_by(|a, b| (a.object.is_none(), &a.object).cmp(&(b.object.is_none(), &b.object)));
        parent
    }

    pub fn title(&self) -> String {
        format!("{} {}", self.kind, Name::new(&self.namespace, &self.name))
    }

    /// Gives the condition Ready, if it is current.
    fn take_conditions<'a>(&mut self, object: &'a Value) -> Option<&'a Value> {
        (self.state, self.reason) = (State::Progressing, Reason::Progressing.to_string());
        let is_current = object["status"]["observedGeneration"] == object["metadata"]["generation"];
        let ready = match kinds::condition(object, "Ready") {
            Some(ready) if is_current => ready,
            stale => {
                let unseen = if stale.is_some() { "its latest change" } else { "it" };
                self.problems.push(format!("no operator has seen {unseen} yet"));
                return None;
            }
        };
        self.reason = ready["reason"].as_str().unwrap_or_default().into();
        if kinds::condition(object, "Stalled").is_some_and(|stalled| stalled["status"] == "True") {
            self.state = State::Stalled;
        } else if ready["status"] == "True" {
            self.state = State::Ready;
        }
        Some(ready)
    }
}

/// One rule's children of a parent, and its problems that are about none of them.
struct Branch {
    members: Vec<Member>,
    problems: Vec<String>,
}

struct Member {
    child: Child,
    source: Source,
}

/// Where a child's state comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// It fails the built-in health check.
    FailedCheck,
    /// It fails that check, and its parent counts it ready.
    Overruled,
    /// It passes that check, is gone, or cannot be read.
    Cluster,
    Record,
}

impl Branch {
    fn new(stored: &Stored, health: impl Fn(&Entry) -> Result<Option<Health>, Failure>) -> Branch {
        let member = |entry| {
            let health = health(entry);
            let fails = matches!(&health, Ok(Some(health)) if !health.is_ready());
            Member {
                child: Child::new(entry, health),
                source: if fails { Source::FailedCheck } else { Source::Cluster },
            }
        };
        // Whoever may read the parent need not be allowed to read a patch's target, so the record speaks for it.
        let patch = |it: &PatchEntry| {
            let health = if it.target.applied.is_empty() {
                Health::Progressing("not applied yet".into())
            } else {
                Health::Ready
            };
            Member { child: Child::new(&it.target, Ok(Some(health))), source: Source::Cluster }
        };
        let members = stored.record.children.iter().map(member).chain(stored.extras.patches.iter().map(patch));
        Branch { members: members.collect(), problems: Vec::new() }
    }

    fn take_report(&mut self, stored: &Stored, ready: &Value) {
        if ready["status"] == "True" {
            return self.overrule(|_| true);
        }
        let unready = self.members.iter().filter(|it| it.source == Source::FailedCheck);
        let unready: Vec<&str> = unready.map(|it| it.child.message.as_str()).collect();
        self.take(earlier::extras(stored, ready, &unready).as_ref().unwrap_or(&stored.extras));
    }

    fn take(&mut self, extras: &Extras) {
        extras.problems.iter().flatten().for_each(|problem| self.blame(problem));
        let is_blamed = |child: &Child| extras.problems.iter().flatten().any(|problem| is_about(problem, child));
        self.overrule(|child| extras.own_ready.contains(&child.id) && !is_blamed(child));
    }

    fn overrule(&mut self, is_counted_ready: impl Fn(&Child) -> bool) {
        for member in
            self.members.iter_mut().filter(|it| it.source == Source::FailedCheck && is_counted_ready(&it.child))
        {
            (member.child.state, member.source) = (State::Unknown, Source::Overruled);
        }
    }

    /// Puts a problem beside the child that it is about.
    fn blame(&mut self, problem: &Listed) {
        let more = problem.more.map(|count| format!(" (and {count} more like it)")).unwrap_or_default();
        let message = format!("{}{more}", problem.message);
        let Some(id) = problem.child.clone() else { return self.problems.push(message) };
        let state = match problem.reason {
            Reason::Waiting => State::Waiting,
            reason if reason.is_stalled() => State::Stalled,
            _ => State::Progressing,
        };
        let is_health = matches!(problem.reason, Reason::Progressing | Reason::ChildFailed);
        match self.members.iter_mut().find(|it| it.source != Source::Record && is_about(problem, &it.child)) {
            // What the child itself says is newer than what its parent last reported of it.
            Some(member) if is_health && member.child.state > State::Unknown => {}
            Some(member) => {
                (member.child.state, member.child.message, member.source) = (state, message, Source::Record)
            }
            None => {
                self.members.push(Member { child: Child { id, object: None, state, message }, source: Source::Record })
            }
        }
    }

    /// How a parent stands, and why, where no condition says so.
    fn state(&self, extras: &Extras) -> (State, String) {
        let of_child = |member: &Member| match member.child.state {
            _ if member.source == Source::Record => None,
            State::Stalled => Some(Reason::ChildFailed),
            state => (state > State::Unknown).then_some(Reason::Progressing),
        };
        let listed = extras.problems.iter().flatten().map(|problem| problem.reason);
        let is_unread = |member: &Member| member.child.state == State::Unknown && member.source == Source::Cluster;
        match listed.chain(self.members.iter().filter_map(of_child)).min() {
            Some(reason) => (if reason.is_stalled() { State::Stalled } else { State::Progressing }, reason.to_string()),
            None if self.members.iter().any(is_unread) => (State::Unknown, "Unknown".into()),
            None => (State::Ready, "Ready".into()),
        }
    }
}

fn is_about(problem: &Listed, child: &Child) -> bool {
    let name = child.object.as_ref().map(|it| Name::new(&it.namespace, &it.name).to_string());
    problem.child.as_ref() == Some(&child.id) && name.is_some() && problem.object == name
}

impl Child {
    fn new(entry: &Entry, health: Result<Option<Health>, Failure>) -> Child {
        let (state, message) = match (health, &entry.finished) {
            (Ok(Some(Health::Ready)), _) => (State::Ready, String::new()),
            (Ok(Some(Health::Progressing(why))), _) => (State::Progressing, why.into()),
            (Ok(Some(Health::Failed(why))), _) => (State::Stalled, why.into()),
            (Ok(None), Some(job)) if job.failed => (State::Stalled, "it failed, and was cleaned up".into()),
            (Ok(None), Some(_)) => (State::Ready, "it finished, and was cleaned up".into()),
            (Ok(None), None) => (State::Progressing, "it is missing".into()),
            (Err(failure), _) => (State::Unknown, failure.message),
        };
        let Entry { id, api_version, kind, namespace, name, .. } = entry.clone();
        Child { id, object: Some(Reference { api_version, kind, namespace, name }), state, message }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each line of the tree of a parent whose children are `one` and `two` of the id `each`, and `web`, which is slow.
    fn tree(extras: Value, ready: Option<(&str, &str)>) -> Vec<String> {
        let entry = |id, name| json!({"id": id, "apiVersion": "v1", "kind": "Pod", "namespace": "n", "name": name});
        let children = [entry("each", "one"), entry("each", "two"), entry("web", "web")];
        let mut record = json!({"version": 1, "rule": "r", "children": children});
        crate::object::json::merge(&mut record, extras);
        let conditions =
            ready.map(|(reason, message)| json!([{"type": "Ready", "reason": reason, "message": message}]));
        let object = json!({"status": {"bylaw": record, "conditions": conditions}});
        let records: Vec<_> = Stored::all(&object).into_iter().map(|it| it.record.unwrap()).collect();
        let slow = || Health::Progressing("children.each: slow; children.x: waiting for y".into());
        let health = |entry: &Entry| Ok(Some(if entry.id == "web" { slow() } else { Health::Ready }));
        let parent = Parent::new(&object, &records, ready.map_or(Conditions::None, |_| Conditions::Of("r")), health);
        let line = |child: &Child| {
            format!(
                "{} {}",
                child.object.as_ref().map_or(&child.id, |it| &it.name),
                json!(child.state).as_str().unwrap()
            )
        };
        [parent.reason.clone()]
            .into_iter()
            .chain(parent.problems.clone())
            .chain(parent.children.iter().map(line))
            .collect()
    }

    #[test]
    fn the_tree_follows_the_record_whatever_the_message_says() {
        let problems = json!({"problems": [
            {"reason": "Invalid", "child": "each", "object": "n/two", "message": "one is named here"},
            {"reason": "Waiting", "child": "each", "message": "later"},
            {"reason": "RenderFailed", "message": "vars.a: no"},
        ]});
        let expected = ["RenderFailed", "vars.a: no", "one Ready", "two Stalled", "web Progressing", "each Waiting"];
        assert_eq!(tree(problems.clone(), Some(("RenderFailed", "children.each: Pod one has failed: x"))), expected);
        assert_eq!(tree(problems, None), expected);
    }

    #[test]
    fn without_conditions_a_childs_own_ready_counts() {
        assert_eq!(tree(json!({}), None), ["Progressing", "one Ready", "two Ready", "web Progressing"]);
        assert_eq!(tree(json!({"ownReady": ["web"]}), None), ["Ready", "one Ready", "two Ready", "web Unknown"]);
    }

    #[test]
    fn the_message_of_an_earlier_release_is_read_but_not_what_it_quotes_of_a_child() {
        let message = "children.web: Pod web is not ready: children.each: slow; children.x: waiting for y; \
                       children.each: Pod two is not ready: its `ready` does not hold; children.last: waiting for z";
        let expected = ["Progressing", "one Ready", "two Progressing", "web Progressing", "last Waiting"];
        assert_eq!(tree(json!({}), Some(("Progressing", message))), expected);
    }
}
