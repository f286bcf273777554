//! A rule, a test and an example from existing manifests.

use std::collections::{BTreeMap, HashSet};

use anyhow::{Result, bail};

use super::catalog::Catalog;
use super::claims::{self, Claims, Hook};
use super::files::Files;
use super::manifest::Manifest;
use super::naming::Naming;
use super::places::Places;
use super::{cautions, child, clean, mend, names, permissions, settings, sort, verify};
use crate::author::scaffold::Draft;
use crate::kinds::Kind;
use crate::yaml::{Diagnostic, Node};

/// All that a rule can have.
const MAX_CHILDREN: usize = 1000;

/// The input, sorted.
#[derive(Default)]
struct Choice {
    children: Vec<Manifest>,
    /// Those whose values the rule's author has to give again.
    secrets: Vec<Manifest>,
    /// A sentence for each reason to leave objects out.
    left_out: Vec<String>,
    /// A sentence for each change to a child.
    mended: Vec<String>,
}

impl Draft {
    /// A rule whose example parent gives these objects again. It fails rather than give one that does not.
    pub fn from_manifests(kind: &Kind, given: &[Node]) -> Result<Draft> {
        let mut all = Vec::from_iter(given.iter().map(Manifest::new));
        let mended = all.iter_mut().map(mend::mend).collect();
        let places = Places::new(&all);
        let Choice { children: chosen, secrets, left_out, mended } = choose(&all, mended, &places)?;
        let base = names::base(&chosen).map_or_else(|| kind.name.to_lowercase(), String::from);

        let claims = Claims::new(&chosen);
        let cleaned = |object: &Manifest| {
            let mut object = object.clone();
            claims.remove_from(&mut object);
            clean::clean(&mut object, &places);
            object
        };
        let objects = Vec::from_iter(chosen.iter().map(cleaned));
        let catalog = Catalog::new(&objects, &secrets, &places, &base);
        let crds = Vec::from_iter(all.iter().filter(|it| it.is_crd()));
        let naming = Naming::new(&catalog, &secrets, &crds);
        let mut children = child::draft(&catalog, &naming, &chosen);
        let settings = settings::lift(&mut children);
        let permissions = permissions::needed(&catalog);

        let mut notes = left_out.clone();
        let home = all.iter().find(|it| it.is("Namespace") && it.name == places.home);
        notes.extend(home.and_then(|it| cautions::of_home(&cleaned(it))));
        notes.extend(mended.into_iter().chain(chosen.iter().flat_map(cautions::of_given)));
        notes.extend(crds.iter().filter_map(|crd| cautions::of_crd(crd, &catalog)));
        notes.extend(cautions::of_naming(&catalog, &naming, &children));
        notes.extend(cautions::of_children(&catalog, &naming, &children).into_iter().chain(permissions.caution));
        notes.extend(cautions::of_live(&chosen, &catalog));
        let namespace = has_namesake_in_default(&catalog).then_some(catalog.home());
        notes.extend(namespace.map(|home| {
            format!("the example is in {home}, which must exist: in default, two of its children would have one name")
        }));
        let mut told = HashSet::new();
        notes.retain(|note| told.insert(note.clone()));

        let files = Files { kind, base: &base, namespace, settings: &settings, children: &children };
        let rule = files.rule(&left_out, &permissions.text)?;
        let draft = Draft { rule, test: files.test(), example: files.example(), notes };
        verify::verify(&draft, &catalog, &children)?;
        Ok(draft)
    }
}

/// Whether an object that goes with the parent has the kind and name of one that stays in `default`.
fn has_namesake_in_default(catalog: &Catalog) -> bool {
    let mut in_default = catalog.objects.iter().filter(|it| catalog.places.namespace(it) == Some("default"));
    !catalog.is_home("default")
        && in_default.any(|it| !catalog.find(&it.kind.name, catalog.home(), &it.name).is_empty())
}

/// `mended` has the notes of each object.
fn choose(all: &[Manifest], mended: Vec<Vec<String>>, places: &Places) -> Result<Choice> {
    let (mut choice, mut left_out, mut seen) = (Choice::default(), BTreeMap::<_, Vec<_>>::new(), HashSet::new());
    for (object, notes) in all.iter().zip(mended) {
        let error = |message: String, help: &str| Err(Diagnostic::error(&object.node.place, message).help(help).into());
        if let Some(reason) = sort::reason_to_leave_out(object, all, places) {
            left_out.entry((reason, &object.kind.name)).or_default().push(object.title());
            if sort::has_values(object) && sort::maker(object, all).is_none() {
                choice.secrets.push(object.clone());
            }
        } else if object.kind.group() == "kustomize.config.k8s.io" {
            let help = "build it first: `kubectl kustomize FOLDER | bylaw new KIND --from -`";
            return error(format!("this is a {} for kustomize, and no object of a cluster", object.kind.name), help);
        } else if object.name.is_empty() {
            let help = "give it a name, as text: a child must be found again";
            return error("this object has no `metadata.name`".into(), help);
        } else if !seen.insert((object.kind.qualified(), places.namespace(object), &object.name)) {
            return error(format!("{} is given twice", object.title()), "remove one of them");
        } else if choice.children.len() == MAX_CHILDREN {
            return error(format!("this object is past a rule's limit of {MAX_CHILDREN} children"), "split the input");
        } else {
            choice.children.push(object.clone());
            choice.mended.extend(notes);
        }
    }
    choice.left_out.extend(left_out.into_iter().map(|((reason, _), titles)| match titles.len() {
        1 => format!("{} is left out: {reason}", titles[0]),
        all => format!("{} and {} like it are left out: {reason}", titles[0], all - 1),
    }));
    let is_delete_hook = |it: &Manifest| claims::hook(it).is_some_and(|(_, hook)| hook == Hook::Delete);
    match (&choice.children[..], &choice.left_out[..]) {
        ([], []) => bail!("the input has no object"),
        ([], reasons) => bail!("no object of the input can be a child. {}", reasons.join(". ")),
        (children, _) if children.iter().all(is_delete_hook) => bail!("the input has only hooks for a deletion"),
        _ => Ok(choice),
    }
}
