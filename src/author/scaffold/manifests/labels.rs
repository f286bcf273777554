//! The labels that the input's objects and pods have, and whether a selector is for them or for someone else's.

use std::collections::{BTreeSet, HashSet};

use super::manifest::Manifest;
use super::places::Places;
use crate::author::scaffold::edit::{self, entries, text};
use crate::yaml::Node;

/// The labels that Kubernetes' controllers give pods.
const ADDED_TO_PODS: [&str; 6] = [
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-name",
    "controller-revision-hash",
    "job-name",
    "pod-template-hash",
    "statefulset.kubernetes.io/pod-name",
];

pub(super) type Label = (String, String);

/// What a selector can match.
#[derive(Clone, Copy)]
pub(super) enum Reach<'a> {
    Anything,
    Pods,
    PodsIn(&'a str),
}

/// The labels of one object, or of the pods that it makes.
struct Bearer {
    labels: HashSet<Label>,
    /// Only for pods.
    namespace: Option<String>,
}

#[derive(Default)]
pub(super) struct Labels {
    bearers: Vec<Bearer>,
    all: HashSet<Label>,
    /// Those that a selector asks for, and of which nothing says whether it means the input's pods. They stay on
    /// both sides.
    pub unsure: BTreeSet<Label>,
}

impl Labels {
    pub fn new(objects: &[Manifest], places: &Places) -> Labels {
        let (mut labels, mut on_makers, mut selectors) = (Labels::default(), HashSet::new(), Vec::new());
        for object in objects.iter().filter(|it| !it.is("Namespace")) {
            let namespace = places.namespace(object).unwrap_or(&places.home);
            edit::walk(&mut object.node.clone(), &mut |keys, node| {
                if is_selector(keys) {
                    selectors.push((pairs(node), if selects_pods(object) { Reach::Pods } else { Reach::Anything }));
                } else if object.may_make_others() && keys.last().is_some_and(|key| is_labels(key)) {
                    on_makers.extend(pairs(node));
                }
                if let [outer @ .., "metadata", "labels"] = keys {
                    let is_pod = object.is("Pod") || outer.last().is_some_and(|key| *key != "volumeClaimTemplates");
                    labels.all.extend(pairs(node));
                    let namespace = is_pod.then(|| namespace.into());
                    labels.bearers.push(Bearer { labels: HashSet::from_iter(pairs(node)), namespace });
                }
            });
        }
        let keys: HashSet<&String> = labels.all.iter().map(|(key, _)| key).collect();
        let mut unsure = BTreeSet::new();
        for (wanted, reach) in selectors.into_iter().filter(|(wanted, reach)| !labels.matches(wanted, *reach)) {
            // Pods may get a label such as `role: primary` as they run, and a custom object may hand its own on.
            let known = Vec::from_iter(wanted.iter().filter(|(key, _)| keys.contains(key)).cloned());
            let may_match = labels.matches(&known, reach);
            unsure.extend(known.into_iter().filter(|it| may_match || on_makers.contains(it)));
        }
        labels.unsure = unsure;
        labels
    }

    pub fn has(&self, key: &str, value: &str) -> bool {
        self.all.contains(&(key.into(), value.into()))
    }

    /// Whether something in the input has all of these.
    pub fn matches(&self, wanted: &[Label], reach: Reach) -> bool {
        let is_reached = |it: &&Bearer| match reach {
            Reach::Anything => true,
            Reach::Pods => it.namespace.is_some(),
            Reach::PodsIn(namespace) => it.namespace.as_deref() == Some(namespace),
        };
        let written = || wanted.iter().filter(|(key, _)| !ADDED_TO_PODS.contains(&key.as_str()));
        self.bearers.iter().filter(is_reached).any(|it| written().all(|label| it.labels.contains(label)))
    }
}

/// The labels in a map.
pub(super) fn pairs(map: &Node) -> Vec<Label> {
    let labels = entries(map, &[]).iter().filter(|it| it.value.as_str().is_some());
    labels.map(|it| (it.key.clone(), text(&it.value, &[]).into())).collect()
}

/// Whether a map under this key holds labels, as under `matchLabels`, `podLabels` and a Service's `selector`.
pub(super) fn is_labels(key: &str) -> bool {
    ["labels", "Labels", "selector", "Selector"].iter().any(|ending| key.ends_with(ending))
}

/// Whether the map under these keys holds the labels that a selector asks of objects or pods.
pub(super) fn is_selector(keys: &[&str]) -> bool {
    let selects = |key: &str| key == "matchLabels" || key.ends_with("selector") || key.ends_with("Selector");
    let is_for_others = keys.iter().any(|key| *key == "nodeSelector" || key.ends_with("amespaceSelector"));
    !is_for_others
        && match keys {
            [.., outer, "labels"] => selects(outer),
            [.., last] => selects(last),
            [] => false,
        }
}

pub(super) fn selects_pods(object: &Manifest) -> bool {
    object.pod().is_some() || ["NetworkPolicy", "PodDisruptionBudget", "Service"].iter().any(|kind| object.is(kind))
}
