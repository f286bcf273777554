//! Judging each deletion that an engine sent by what the whole rule and the parent then said.

use std::collections::{BTreeMap, BTreeSet};

use bylaw::sandbox::Request;
use k8s_openapi::jiff::{SignedDuration, Timestamp};

use super::objects::{Objects, is_deleting, name, parent_of, tier};
use super::rule;
use crate::harness::Value;

/// How old an engine's view of a parent can be when its delete arrives. It reads the parent afresh first, but the
/// requests that follow in the same reconcile can each be delayed.
const LAG: SignedDuration = SignedDuration::from_secs(15);

/// What the suite saw between two of its steps.
struct Moment {
    at: Timestamp,
    /// The whole versions of the rule that a running engine has been given.
    versions: BTreeSet<u64>,
    /// The spec of each parent, and whether it is being deleted.
    parents: BTreeMap<String, (Value, bool)>,
    /// The immutable value of each child that has one, by its resource and name.
    tiers: BTreeMap<(String, String), String>,
}

/// It describes the past, so no restore rolls it back.
#[derive(Default)]
pub struct History(Vec<Moment>);

impl History {
    pub fn note(&mut self, versions: BTreeSet<u64>, parents: &[Value], children: &Objects) {
        let parents = parents.iter().map(|it| (name(it).into(), (it["spec"].clone(), is_deleting(it)))).collect();
        let resource = |child: &Value| format!("{}s", child["kind"].as_str().unwrap().to_lowercase());
        let tiers = children.values().filter_map(|it| Some(((resource(it), name(it).into()), tier(it)?.into())));
        self.0.push(Moment { at: Timestamp::now(), versions, parents, tiers: tiers.collect() });
    }

    /// Fails on a deletion that took effect and that nothing called for. Gives how many there were up to the last moment.
    pub fn judge(&self, writes: &[Request]) -> usize {
        let is_past = |request: &&Request| self.0.last().is_some_and(|moment| request.received < moment.at);
        let deletes: Vec<_> =
            writes.iter().filter(is_past).filter(|it| it.verb.starts_with("delete") && it.code < 300).collect();
        let unwanted: Vec<_> = deletes.iter().filter(|delete| !self.is_wanted(delete)).collect();
        assert!(unwanted.is_empty(), "the rule did not want these deletions: {unwanted:#?}");
        deletes.len()
    }

    /// From the last moment before the lag to the first one after `time`.
    fn around(&self, time: Timestamp) -> &[Moment] {
        let first = self.0.partition_point(|moment| moment.at < time - LAG).saturating_sub(1);
        let last = self.0.partition_point(|moment| moment.at <= time).min(self.0.len() - 1);
        &self.0[first..=last]
    }

    fn is_wanted(&self, delete: &Request) -> bool {
        let (moments, parent) = (self.around(delete.received), parent_of(&delete.name));
        let states = || moments.iter().map(|moment| moment.parents.get(parent));
        let mut specs = states().flatten().map(|(spec, _)| spec);
        match (delete.resource.as_str(), &delete.name[parent.len()..]) {
            ("services", "") => moments.iter().flat_map(|it| &it.versions).any(|version| !rule::has_service(*version)),
            ("configmaps", "") if delete.namespace.ends_with("-far") => {
                states().any(|state| state.is_none_or(|(spec, is_deleting)| *is_deleting || spec["far"] != true))
            }
            ("configmaps", item @ ("-a" | "-b" | "-c")) => {
                specs.any(|spec| !spec["items"].as_array().into_iter().flatten().any(|it| it == &item[1..]))
            }
            ("configmaps", "-sealed") | ("deployments", "") => {
                let key = (delete.resource.clone(), delete.name.clone());
                let had = moments.iter().filter_map(|moment| moment.tiers.get(&key)).map(String::as_str);
                had.chain(specs.filter_map(|spec| spec["tier"].as_str())).collect::<BTreeSet<_>>().len() > 1
            }
            _ => false,
        }
    }
}
