//! Which objects take the parent's name and namespace, and why the others keep their own.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::catalog::Catalog;
use super::fields;
use super::manifest::Manifest;
use super::mention::{Meaning, Site};
use super::text::Reader;
use crate::author::scaffold::edit::{self, entries, items, text};
use crate::yaml::Node;

/// A shorter `caBundle` is a placeholder, such as `Cg==`.
const SHORTEST_CERTIFICATE: usize = 32;

pub(super) struct Naming {
    /// For each object of the catalog.
    pub sites: Vec<Vec<Site>>,
    /// The objects whose names start with the base and stay all the same, each with the reason.
    pub kept: BTreeMap<usize, String>,
    /// The RoleBindings that stay in the application's namespace, because their Role is only there.
    pub anchored: BTreeSet<usize>,
    /// Whether the programs find their objects by names that are built in, and so perhaps by labels too.
    pub has_built_in_names: bool,
    moving: BTreeSet<usize>,
}

impl Naming {
    /// `secrets` and `crds` are left out, so nothing will rewrite what they refer to.
    pub fn new(catalog: &Catalog, secrets: &[Manifest], crds: &[&Manifest]) -> Naming {
        let all = 0..catalog.objects.len();
        let anchored = BTreeSet::from_iter(all.clone().filter(|it| is_anchored(&catalog.objects[*it], catalog)));
        let moves = |it: &usize| catalog.places.is_at_home(&catalog.objects[*it]) && !anchored.contains(it);
        let mut naming = Naming {
            sites: all.clone().map(|index| fields::sites(index, catalog)).collect(),
            moving: all.filter(moves).collect(),
            kept: BTreeMap::new(),
            has_built_in_names: false,
            anchored,
        };
        naming.keep_fixed(catalog);
        naming.keep_doubted(catalog);
        secrets.iter().for_each(|secret| naming.keep_named_in_secret(secret, catalog));
        crds.iter().for_each(|crd| naming.keep_named_in_crd(crd, catalog));
        naming.keep_built_in(catalog);
        naming.keep_namesakes(catalog);
        naming
    }

    /// Whether the object goes in its parent's namespace.
    pub fn moves(&self, index: usize) -> bool {
        self.moving.contains(&index)
    }

    /// Whether a name with this meaning starts with the parent's.
    pub fn follows(&self, meaning: &Meaning, catalog: &Catalog) -> bool {
        let follows = |it: &usize| catalog.starts_with_base(&catalog.objects[*it].name) && !self.kept.contains_key(it);
        match meaning {
            Meaning::Name(objects) | Meaning::Permitted(objects) => objects.iter().all(follows),
            // Operators tie objects to a custom one by a label with its name.
            Meaning::Label(value) => {
                !self.has_built_in_names
                    && catalog.named(value).iter().all(|it| catalog.objects[*it].is_builtin() || follows(it))
            }
            _ => false,
        }
    }

    /// Each mention, with the object and the string that it is in.
    pub fn mentions(&self) -> impl Iterator<Item = (usize, &Site, &Meaning)> {
        let sites = self.sites.iter().enumerate().flat_map(|(holder, sites)| sites.iter().map(move |it| (holder, it)));
        sites.flat_map(|(holder, site)| site.mentions.iter().map(move |it| (holder, site, &it.meaning)))
    }

    /// The first reason for an object is the one that is told.
    fn keep(&mut self, catalog: &Catalog, objects: impl IntoIterator<Item = usize>, reason: &str) {
        for index in objects.into_iter().filter(|it| catalog.starts_with_base(&catalog.objects[*it].name)) {
            self.kept.entry(index).or_insert_with(|| reason.into());
        }
    }

    /// Names that mean something to Kubernetes, or to a controller.
    fn keep_fixed(&mut self, catalog: &Catalog) {
        for (index, object) in catalog.objects.iter().enumerate() {
            let reason = match object.kind.name.as_str() {
                "Namespace" if object.is_builtin() => "a namespace has other objects in it",
                "APIService" | "CSIDriver" => "Kubernetes goes by that name",
                "ServiceAccount" if object.name == "default" => "Kubernetes goes by that name",
                "Endpoints"
                    if catalog
                        .find("Service", catalog.places.namespace(object).unwrap_or_default(), &object.name)
                        .is_empty() =>
                {
                    "the Service of that name is not in the input"
                }
                "SealedSecret" => "a secret is sealed for its name, and by default for its namespace",
                "Secret" if object.is_builtin() && !super::sort::is_token(object) => {
                    "the program that fills such a Secret may have the name built in"
                }
                _ => continue,
            };
            self.keep(catalog, [index], reason);
        }
    }

    fn keep_doubted(&mut self, catalog: &Catalog) {
        let certified = Vec::from_iter(catalog.objects.iter().map(has_certificate));
        let mut doubted = Vec::new();
        for (holder, Site { field, .. }, meaning) in self.mentions() {
            let title = catalog.objects[holder].title();
            doubted.push(match meaning {
                Meaning::Doubt(objects) => {
                    let others = objects.iter().copied().filter(|it| *it != holder).collect();
                    (others, format!("`{field}` of {title} has that text, which may or may not be a reference"))
                }
                Meaning::Derived(maker) if *maker != holder => {
                    (vec![*maker], format!("`{field}` of {title} may name what a controller makes under that name"))
                }
                Meaning::Name(objects) if certified[holder] => {
                    let services = objects.iter().copied().filter(|it| catalog.objects[*it].is("Service")).collect();
                    (services, format!("{title} trusts a certificate for that name; another namespace needs a new one"))
                }
                _ => continue,
            });
        }
        doubted.into_iter().for_each(|(objects, reason)| self.keep(catalog, objects, &reason));
    }

    /// A connection string names its Service.
    fn keep_named_in_secret(&mut self, secret: &Manifest, catalog: &Catalog) {
        let reader =
            Reader { catalog, namespace: catalog.places.namespace(secret).unwrap_or_default(), is_custom: false };
        let decoded = |node: &Node| String::from_utf8(BASE64_STANDARD.decode(text(node, &[])).ok()?).ok();
        let encoded = entries(&secret.node, &["data"]).iter().filter_map(|it| Some((&it.key, decoded(&it.value)?)));
        let plain = entries(&secret.node, &["stringData"]).iter().map(|it| (&it.key, text(&it.value, &[]).to_owned()));
        for (key, value) in encoded.chain(plain) {
            for mention in reader.mentions(key, &value) {
                let objects = match mention.meaning {
                    Meaning::Name(objects) => objects,
                    Meaning::Derived(maker) => vec![maker],
                    // To say so of a whole value would tell what it is.
                    Meaning::Doubt(objects) if !value.trim().eq(&catalog.objects[objects[0]].name) => objects,
                    _ => continue,
                };
                self.keep(
                    catalog,
                    objects,
                    &format!("{}, which is left out, may have the name in a value", secret.title()),
                );
            }
        }
    }

    /// A CRD names the Service of its conversion webhook, and the Certificate for that.
    fn keep_named_in_crd(&mut self, crd: &Manifest, catalog: &Catalog) {
        let mut objects = Vec::new();
        if let Some((namespace, name)) = crd.conversion_service() {
            objects.extend(catalog.find("Service", namespace, name));
        }
        if let Some((namespace, name)) = crd.annotation("cert-manager.io/inject-ca-from").split_once('/') {
            objects.extend(catalog.find("Certificate", namespace, name));
        }
        self.keep(catalog, objects, &format!("{}, which is left out, has the name in it", crd.title()));
    }

    /// An object that is there to be used, and that nothing in the input names, is found by a name in some image.
    fn keep_built_in(&mut self, catalog: &Catalog) {
        let (mut named, mut permitted) = (BTreeSet::<usize>::new(), BTreeSet::<usize>::new());
        for (holder, _, meaning) in self.mentions() {
            match meaning {
                Meaning::Name(objects) | Meaning::Doubt(objects) => {
                    named.extend(objects.iter().filter(|it| **it != holder))
                }
                Meaning::Permitted(objects) => permitted.extend(objects),
                _ => {}
            }
        }
        let all = || catalog.objects.iter().enumerate();
        let unnamed = || all().filter(|(index, it)| !named.contains(index) && catalog.starts_with_base(&it.name));
        let can_read = catalog.objects.iter().any(reads_config_maps);
        let is_requested = |index: &usize, it: &Manifest| {
            (can_read && it.is("ConfigMap")) || (permitted.contains(index) && !it.is_rbac() && it.pod().is_none())
        };
        let requested = Vec::from_iter(unnamed().filter(|(index, it)| is_requested(index, it)).map(|(index, _)| index));
        self.keep(
            catalog,
            requested.clone(),
            "a role lets a program read such objects, and nothing tells that program the name",
        );
        if requested.len() > 1 {
            self.has_built_in_names = true;
            let others = all().filter(|(_, it)| it.is("ConfigMap") || it.is("Service") || it.pod().is_some());
            let reason = "the programs have other names built in, so names and labels are left as they are";
            self.keep(catalog, others.map(|(index, _)| index), reason);
        }
        // A workload with a name of its own was not written to be installed under any name.
        if let Some(client) =
            catalog.objects.iter().find(|it| it.pod().is_some() && !catalog.starts_with_base(&it.name))
        {
            let is_inner = |it: &Manifest| {
                it.is("Service") && !["NodePort", "LoadBalancer"].contains(&text(&it.node, &["spec", "type"]))
            };
            let services = unnamed().filter(|(_, it)| is_inner(it)).map(|(index, _)| index);
            self.keep(
                catalog,
                services,
                &format!("{} may have the name built in, since nothing in the input has it", client.title()),
            );
        }
    }

    /// Where one mention can mean several objects, they follow or stay together.
    fn keep_namesakes(&mut self, catalog: &Catalog) {
        let groups = self.mentions().filter_map(|(_, _, meaning)| match meaning {
            Meaning::Name(objects) | Meaning::Permitted(objects) if objects.len() > 1 => Some(objects.clone()),
            _ => None,
        });
        let mut groups = Vec::from_iter(groups.filter(|it| catalog.starts_with_base(&catalog.objects[it[0]].name)));
        while let Some((position, kept)) = groups
            .iter()
            .enumerate()
            .find_map(|(position, group)| Some((position, *group.iter().find(|it| self.kept.contains_key(it))?)))
        {
            let reason = format!("one reference may mean {} too", catalog.objects[kept].title());
            self.keep(catalog, groups.swap_remove(position), &reason);
        }
    }
}

fn is_anchored(object: &Manifest, catalog: &Catalog) -> bool {
    let role = |key| text(&object.node, &["roleRef", key]);
    object.is("RoleBinding")
        && catalog.is_home(object.written_namespace())
        && role("kind") == "Role"
        && catalog.find("Role", catalog.home(), role("name")).is_empty()
}

fn has_certificate(object: &Manifest) -> bool {
    let mut found = false;
    edit::walk(&mut object.node.clone(), &mut |_, node| {
        found |= text(node, &["caBundle"]).len() >= SHORTEST_CERTIFICATE
    });
    found
}

fn reads_config_maps(role: &Manifest) -> bool {
    let is_for_all = |rule: &&Node| items(rule, &["resourceNames"]).is_empty();
    let resources =
        items(&role.node, &["rules"]).iter().filter(is_for_all).flat_map(|rule| items(rule, &["resources"]));
    role.is_rbac() && resources.filter_map(Node::as_str).any(|resource| ["configmaps", "*"].contains(&resource))
}
