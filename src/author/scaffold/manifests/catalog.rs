//! The objects that become children, indexed to tell what a name or a label refers to.

use std::collections::{HashMap, HashSet};

use super::labels::Labels;
use super::manifest::Manifest;
use super::mention::{Meaning, Mention};
use super::names;
use super::places::Places;
use super::sort;
use crate::author::scaffold::edit::text;

/// These name the program, not this instance of it, and programs find their own objects by them.
const PROGRAM_LABELS: [&str; 3] =
    ["app.kubernetes.io/component", "app.kubernetes.io/name", "app.kubernetes.io/part-of"];

pub(super) struct Catalog<'a> {
    pub objects: &'a [Manifest],
    pub places: &'a Places,
    /// What the names start with. A parent of this name gives them back as they were.
    pub base: String,
    pub labels: Labels,
    by_name: HashMap<&'a str, Vec<usize>>,
    /// The kinds and names of what is no child, and has to be in the parent's namespace all the same.
    expected: HashSet<(&'a str, &'a str)>,
    /// The custom objects whose controllers may make others.
    makers: Vec<usize>,
}

impl<'a> Catalog<'a> {
    /// `secrets` are those that are left for the rule's author to create.
    pub fn new(objects: &'a [Manifest], secrets: &'a [Manifest], places: &'a Places, base: &str) -> Catalog<'a> {
        let (mut by_name, labels) = (HashMap::<_, Vec<_>>::new(), Labels::new(objects, places));
        let mut expected = HashSet::from([("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt")]);
        expected.extend(secrets.iter().filter(|it| places.is_at_home(it)).map(|it| ("Secret", it.name.as_str())));
        for (index, object) in objects.iter().enumerate() {
            by_name.entry(object.name.as_str()).or_default().push(index);
            if object.kind.is("cert-manager.io", "Certificate") && places.is_at_home(object) {
                expected.insert(("Secret", text(&object.node, &["spec", "secretName"])));
            }
        }
        let makers = (0..objects.len()).filter(|index| objects[*index].may_make_others()).collect();
        Catalog { objects, places, base: base.into(), by_name, labels, expected, makers }
    }

    pub fn home(&self) -> &'a str {
        &self.places.home
    }

    /// Whether this is the application's namespace, written out.
    pub fn is_home(&self, word: &str) -> bool {
        !word.is_empty() && word == self.home()
    }

    pub fn starts_with_base(&self, name: &str) -> bool {
        names::suffix(name, &self.base).is_some()
    }

    /// The objects of this name, of any kind and wherever they are.
    pub fn named(&self, name: &str) -> &[usize] {
        self.by_name.get(name).map(Vec::as_slice).unwrap_or_default()
    }

    /// The objects of this name that are in this namespace, or in none.
    pub fn seen_from(&self, namespace: &str, name: &str) -> Vec<usize> {
        let is_seen = |index: &usize| self.places.namespace(&self.objects[*index]).is_none_or(|it| it == namespace);
        self.named(name).iter().copied().filter(is_seen).collect()
    }

    /// More than one only if two groups have a kind of this name.
    pub fn find(&self, kind: &str, namespace: &str, name: &str) -> Vec<usize> {
        self.seen_from(namespace, name).into_iter().filter(|index| self.objects[*index].kind.name == kind).collect()
    }

    /// Whether the notes, Kubernetes or a Certificate already see to it that the parent's namespace has this.
    pub fn is_expected(&self, kind: &str, name: &str) -> bool {
        self.expected.contains(&(kind, name))
    }

    /// Whether an object that was in the application's namespace will be in the parent's. Its kind may be unknown.
    pub fn comes_along(&self, kind: Option<&str>, name: &str) -> bool {
        let is_meant = |its: &str| kind.is_none_or(|kind| kind == its);
        let at_home = |it: &&Manifest| self.places.is_at_home(it);
        let mut given = self.named(name).iter().map(|index| &self.objects[*index]).filter(at_home);
        let mut pods = self.objects.iter().filter(at_home).filter_map(Manifest::pod);
        given.any(|it| is_meant(&it.kind.name))
            || self.expected.iter().any(|it| is_meant(it.0) && it.1 == name)
            || (is_meant("ServiceAccount") && pods.any(|pod| text(pod, &["spec", "serviceAccountName"]) == name))
            || self.maker(self.home(), name).is_some()
    }

    /// The custom object that something of this name may come from, as the Service `db-rw` does from a Cluster `db`.
    pub fn maker(&self, namespace: &str, name: &str) -> Option<usize> {
        let is_source = |index: &usize| {
            let object = &self.objects[*index];
            let is_at_end = name.strip_suffix(&object.name).is_some_and(|start| start.ends_with('-'));
            (names::suffix(name, &object.name).is_some() || is_at_end)
                && self.places.namespace(object).is_none_or(|it| it == namespace)
        };
        self.makers.iter().copied().filter(is_source).max_by_key(|index| self.objects[*index].name.len())
    }

    /// The StatefulSet's name in that of one of its claims.
    pub fn claim(&self, namespace: &str, name: &str) -> Option<Mention> {
        let is_set = |it: &Manifest| it.is("StatefulSet") && self.places.namespace(it) == Some(namespace);
        let mut sets = self.objects.iter().enumerate().filter(|(_, it)| is_set(it));
        sets.find_map(|(index, set)| Some(Meaning::Name(vec![index]).at(sort::claim_of(set, name)?)))
    }

    /// A label that nothing in the input has is for someone else's objects, and stays as it is.
    pub fn label(&self, key: &str, value: &str) -> Option<Meaning> {
        let follows = self.could_follow(key, value) && !self.labels.unsure.contains(&(key.into(), value.into()));
        follows.then(|| Meaning::Label(value.into()))
    }

    /// Whether this label is the input's own, and names the instance.
    pub fn could_follow(&self, key: &str, value: &str) -> bool {
        self.starts_with_base(value) && !PROGRAM_LABELS.contains(&key) && self.labels.has(key, value)
    }
}
