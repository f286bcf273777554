//! Parsing a child that is a Helm chart.

use std::sync::Arc;

use serde_json::Value;

use super::charts::Loader;
use super::section::Section;
use super::{ChartChild, Child, DeclaredScope, Lookup, Origin, Reach, Target, Update, keys};
use crate::chart::Chart;
use crate::kinds::{self, Kind, Shape};
use crate::object::{is_dns_subdomain, is_dns_word};
use crate::template::{Compiler, Tree};
use crate::yaml::{Content, Diagnostic, Diagnostics, Entry, Node, Place, nearest};

/// None if the chart cannot be loaded.
pub(super) fn parse(
    entry: &Entry,
    loader: &mut Loader,
    scopes: &mut Vec<DeclaredScope>,
    found: &mut Diagnostics,
) -> Option<Child> {
    let section = Section::new(&entry.value, keys::CHART, "a child with `chart`", &entry.place, found);
    let (path, place) = (section.string("chart", found)?, &section.get("chart")?.place);
    let chart = found.keep(load(path, place, loader));
    let mut compiler = Compiler::new(found);
    let each = section.get("for").and_then(|node| compiler.each(node));
    let when = section.get("if").and_then(|node| compiler.expression(node));
    let [release, namespace, delete] = ["release", "namespace", "delete"]
        .map(|key| section.get(key).map(|node| compiler.tree(&node.with_numbers_as_written())));
    let whole_spec = Node { place: place.clone(), content: Content::Scalar("{{ spec }}".into()) };
    let values = compiler.tree(section.get("values").unwrap_or(&whole_spec));
    if matches!(values, Tree::Literal(..) | Tree::List(..) | Tree::Text(_)) {
        let error = Diagnostic::error(values.place(), "`values` is a map");
        found.push(error.help("write the values here, as in `{$merge: spec, replicaCount: 2}`"));
    }

    let cross_namespace = section.flag("crossNamespace", found);
    let reach = match namespace.as_ref().and_then(Tree::as_str) {
        _ if cross_namespace => Reach::Anywhere,
        Some(literal) => Reach::Namespace(literal.into()),
        None => Reach::Parent,
    };
    let is_eager = section.one_of("prune", &["eager"], found).is_some();
    let blank = |kind: Kind, plural| Child {
        target: Target { kind, plural, reach: reach.clone() },
        template: Tree::Literal(Value::Null, place.clone()),
        shape: Arc::new(Shape::Any),
        each: None,
        when: None,
        after: Vec::new(),
        ready: None,
        update: Update::Apply,
        delete: delete.clone(),
        adopt: false,
        ignore: None,
        generate: Vec::new(),
        cross_namespace,
        finalizing: false,
        failed: None,
        is_pruned_eagerly: is_eager,
        is_deleted_in_turn: false,
        rotate: Vec::new(),
        is_scheduled: false,
        origin: Origin::KindOfChart,
    };
    let crds = chart.as_ref().map(|chart| chart.crds()).unwrap_or_default();
    let mut describe = |kind: &Kind, place: &Place| {
        let defines = |crd: &&Value| kind.is(text(&crd["spec"]["group"]), text(&crd["spec"]["names"]["kind"]));
        let spec = crds.iter().find(defines).map(|crd| &crd["spec"]);
        let declared = spec.map(|spec| spec["scope"] != "Cluster");
        scopes.extend(declared.map(|namespaced| DeclaredScope {
            kind: kind.clone(),
            namespaced,
            place: place.clone(),
        }));
        let namespaced = declared.or(kinds::builtin(kind).map(|known| known.namespaced));
        // To list a cluster-scoped kind is to allow it.
        (spec.map(|spec| text(&spec["names"]["plural"]).to_owned()), cross_namespace || namespaced == Some(false))
    };
    let adopt = section.flag("adopt", found);
    let mut of_kinds = Vec::new();
    for (kind, place) in listed(&section, "kinds", found) {
        let (plural, cross_namespace) = describe(&kind, &place);
        of_kinds.push(Child { cross_namespace, adopt, ..blank(kind, plural) });
    }
    let reads = listed(&section, "reads", found).into_iter().map(|(kind, place)| {
        let (plural, cross_namespace) = describe(&kind, &place);
        Lookup::computed(Target { kind, plural, reach: reach.clone() }, false, cross_namespace, &place)
    });
    let reads = reads.collect();
    for Entry { key, place, value } in section.entries("ignore", found) {
        let Some(kind) = found.keep(parse_kind(key, place)) else { continue };
        let paths = Compiler::within(each.as_ref(), found).tree(value);
        match of_kinds.iter_mut().find(|child| child.target.kind.same_as(&kind)) {
            Some(child) => child.ignore = Some(paths),
            None => found.push(Diagnostic::error(place, format!("`kinds` does not list {key}")).help("add it there")),
        }
    }

    let chart = chart?;
    let survey = chart.survey();
    if of_kinds.is_empty() && section.items("kinds", &mut Diagnostics::default()).is_empty() {
        let all = survey.kinds.iter().map(|(api_version, name)| Kind::new(api_version, name).qualified());
        let mut all = Vec::from_iter(all);
        all.sort();
        all.dedup();
        let error = Diagnostic::error(
            &entry.place,
            "a child with `chart` needs `kinds`, from which its permissions are derived",
        );
        found.push(error.help(format!("its templates can make `kinds: [{}]`", all.join(", "))));
    }
    let may_draw = survey.may_draw || of_kinds.iter().any(|child| child.target.kind.is_secret());
    let draws = may_draw.then(|| Child {
        generate: vec![("draws".into(), 0)],
        delete: None,
        ..blank(Kind::new("v1", "Secret"), None)
    });
    let head = blank(Kind::new("", ""), None);
    let chart = ChartChild {
        chart,
        place: place.clone(),
        path: path.into(),
        values,
        release,
        namespace,
        kinds: of_kinds,
        draws,
        reads,
        crds: crds.iter().map(|crd| text(&crd["metadata"]["name"]).to_owned()).collect(),
        is_trusted: section.flag("trusted", found),
        has_delete_hooks: survey.has_delete_hooks,
    };
    Some(Child {
        each,
        when,
        after: section.strings("after", found),
        adopt,
        origin: Origin::Chart(Box::new(chart)),
        ..head
    })
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn load(written: &str, place: &Place, loader: &mut Loader) -> Result<Arc<Chart>, Diagnostic> {
    if written.contains("://") || written.contains("{{") {
        let error = Diagnostic::error(place, "`chart` is a path, and no chart is downloaded");
        return Err(error.help("fetch it with `helm pull`, and name the .tgz or the folder"));
    }
    loader.load(&place.source.path, written).map_err(|cause| {
        let help = "`chart` is the path, from this file, of a folder with a Chart.yaml or of a .tgz";
        Diagnostic::error(place, format!("the chart cannot be loaded: {cause}")).help(help)
    })
}

fn listed(section: &Section, key: &str, found: &mut Diagnostics) -> Vec<(Kind, Place)> {
    let mut kinds: Vec<(Kind, Place)> = Vec::new();
    for (text, place) in section.strings(key, found) {
        let kind = found.keep(parse_kind(&text, &place)).filter(|kind| kinds.iter().all(|(other, _)| other != kind));
        kinds.extend(kind.map(|kind| (kind, place)));
    }
    kinds
}

/// Reads `Kind.group`. A kind that is not built in gets whichever version the cluster prefers.
fn parse_kind(text: &str, place: &Place) -> Result<Kind, Diagnostic> {
    let (name, group) = text.split_once('.').unwrap_or((text, ""));
    let known = || kinds::builtins().iter().map(|known| Kind::new(known.api_version, known.kind));
    if let Some(kind) = known().find(|kind| kind.is(group, name)) {
        return Ok(kind);
    }
    let is_valid = name.starts_with(char::is_uppercase) && is_dns_word(&name.to_lowercase()) && is_dns_subdomain(group);
    let all = Vec::from_iter(known().map(|kind| kind.qualified()));
    let meant = known().find(|kind| kind.name.eq_ignore_ascii_case(name)).map(|kind| kind.qualified());
    let meant = meant.as_deref().or_else(|| nearest(text, all.iter().map(String::as_str)));
    if is_valid && (group.contains('.') || meant.is_none()) {
        return Ok(Kind::any_version(group, name));
    }
    let help =
        meant.map_or("write it like `Service` or `Deployment.apps`".into(), |it| format!("did you mean `{it}`?"));
    Err(Diagnostic::error(place, format!("`{text}` is not a kind with its group")).help(help))
}
