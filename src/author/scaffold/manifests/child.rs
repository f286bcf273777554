//! One child of the rule that is being drafted from manifests, and the keys that stand beside its template.

use super::catalog::Catalog;
use super::claims::{self, Hook};
use super::manifest::Manifest;
use super::names;
use super::naming::Naming;
use super::places::Scope;
use super::template;
use crate::author::scaffold::edit::{scalar, text};
use crate::author::scaffold::identifier::{camel_case, unique};
use crate::kinds::Kind;
use crate::yaml::Node;

pub(super) struct Child {
    pub id: String,
    pub kind: Kind,
    /// Its name in the manifests.
    pub name: String,
    /// The lines that stand beside `template`.
    pub options: Vec<String>,
    pub template: Node,
    /// Whether it belongs under `finalize`.
    pub is_finalizing: bool,
    /// Whether an autoscaler of the input sets its number of pods.
    pub is_autoscaled: bool,
}

/// A child for each object of the catalog, in its order. `given` has the same objects before they were cleaned.
pub(super) fn draft(catalog: &Catalog, naming: &Naming, given: &[Manifest]) -> Vec<Child> {
    let ids = ids(catalog);
    let child = |(index, given): (usize, &Manifest)| {
        let object = &catalog.objects[index];
        let is_autoscaled = is_autoscaled(object, catalog);
        let mut options = place_options(index, catalog, naming, &ids);
        options.extend(policy_options(given).into_iter().map(String::from));
        if is_autoscaled && object.node.at(&["spec", "replicas"]).is_some() {
            options.push("ignore: [.spec.replicas] # its autoscaler sets that".into());
        }
        Child {
            id: ids[index].clone(),
            kind: object.kind.clone(),
            name: object.name.clone(),
            template: template::make(index, catalog, naming),
            is_finalizing: claims::hook(given).is_some_and(|(_, hook)| hook == Hook::Delete),
            options,
            is_autoscaled,
        }
    };
    given.iter().enumerate().map(child).collect()
}

fn ids(catalog: &Catalog) -> Vec<String> {
    let mut ids: Vec<String> = Vec::new();
    for object in catalog.objects {
        let is_only = catalog.objects.iter().filter(|other| other.kind.name == object.kind.name).count() == 1;
        let own = if is_only { "" } else { names::suffix(&object.name, &catalog.base).unwrap_or(&object.name) };
        ids.push(unique(&camel_case(&format!("{own}-{}", object.kind.name)), |id| ids.iter().any(|it| it == id)));
    }
    ids
}

fn place_options(index: usize, catalog: &Catalog, naming: &Naming, ids: &[String]) -> Vec<String> {
    let (object, places, mut options) = (&catalog.objects[index], catalog.places, Vec::new());
    let plural = places.plural(&object.kind);
    if plural != object.kind.guess_plural() {
        options.push(format!("plural: {}", scalar(&plural)));
    }
    if !object.is_builtin() && places.scope(&object.kind) == Scope::Cluster {
        options.push("scope: Cluster".into());
    }
    if !naming.moves(index) {
        options.push("crossNamespace: true # it is outside its parent's namespace".into());
        let namespace = places.namespace(object).and_then(|name| catalog.find("Namespace", "", name).pop());
        options.extend(namespace.map(|namespace| format!("after: [{}]", scalar(&ids[namespace]))));
    }
    options
}

fn policy_options(object: &Manifest) -> Vec<&'static str> {
    let is_default_account = object.is("ServiceAccount") && object.name == "default";
    let is_run_once = object.is("Job") || object.is("Pod");
    let is_retained = claims::is_retained(object) || is_default_account;
    let options = [
        (is_run_once && !is_retained, "update: recreate # little of it can change in place"),
        (is_run_once && is_retained, "update: once # little of it can change in place"),
        (object.is("Secret"), "update: once # something else fills it"),
        (is_default_account, "adopt: true # Kubernetes makes it in every namespace"),
        (is_retained, "delete: retain"),
    ];
    options.into_iter().filter_map(|(applies, line)| applies.then_some(line)).collect()
}

fn is_autoscaled(object: &Manifest, catalog: &Catalog) -> bool {
    let beside = catalog.objects.iter().filter(|it| catalog.places.namespace(it) == catalog.places.namespace(object));
    beside.filter_map(|scaler| scaler.node.at(&["spec", "scaleTargetRef"])).any(|target| {
        // KEDA's target is a Deployment unless it says otherwise.
        let kind = Some(text(target, &["kind"])).filter(|kind| !kind.is_empty()).unwrap_or("Deployment");
        kind == object.kind.name && text(target, &["name"]) == object.name
    })
}
