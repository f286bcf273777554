//! Fields of a built-in kind that the API server refuses together, though it takes each alone.

use std::collections::HashSet;

use crate::object::parse_quantity;
use crate::rule::sketch::Sketch;
use crate::yaml::{Diagnostic, Place};

/// How many entries of one map are sought in another, which takes quadratic time.
const MAX_COMPARED: usize = 100;

/// `position` is as in the table of demands.
pub(super) fn check(part: Sketch, position: &str) -> Vec<Diagnostic> {
    match position {
        "Workload" => {
            let claims = part
                .get("volumeClaimTemplates")
                .map_or(part.lacks("volumeClaimTemplates").then(Vec::new), |list| names(list, "metadata.name"));
            let mounts = part.at("template.spec").zip(claims).map(|(pod, claims)| unknown_mounts(pod, claims));
            [unselected_pods(part), mounts.unwrap_or_default(), restart_policy(part, &["Always"])].concat()
        }
        "Job.spec" => {
            let mounts = part.at("template.spec").map(|pod| unknown_mounts(pod, Vec::new()));
            [mounts.unwrap_or_default(), restart_policy(part, &["Never", "OnFailure"])].concat()
        }
        "Pod" => part.get("spec").map(|pod| unknown_mounts(pod, Vec::new())).unwrap_or_default(),
        "Workload.strategy" if part.text_at("type") == Some("Recreate") && part.has("rollingUpdate") => {
            vec![refused(
                part.place_of("rollingUpdate"),
                "the strategy `Recreate` takes no `rollingUpdate`",
                "remove it",
            )]
        }
        "Container.resources" => requests_over_limits(part),
        "Service.spec" => service_ports(part),
        "ClusterRoleBinding.subjects[]"
            if part.text_at("kind") == Some("ServiceAccount") && part.lacks("namespace") =>
        {
            let cure = "add `namespace: \"{{ metadata.namespace }}\"`";
            vec![refused(part.place(), "a ServiceAccount in a ClusterRoleBinding needs its `namespace`", cure)]
        }
        _ => Vec::new(),
    }
}

fn refused(place: &Place, message: impl Into<String>, cure: &str) -> Diagnostic {
    Diagnostic::warning(place, message).help(format!("the API server refuses that; {cure}"))
}

fn restart_policy(owner: Sketch, allowed: &[&str]) -> Vec<Diagnostic> {
    let wrong = owner.at("template.spec.restartPolicy").and_then(|policy| {
        let word = policy.tree.as_str().filter(|word| !word.is_empty() && !allowed.contains(word))?;
        let message = format!("these pods cannot have the `restartPolicy` `{word}`");
        Some(refused(policy.place(), message, &format!("write {}", allowed.join(" or "))))
    });
    Vec::from_iter(wrong)
}

fn unselected_pods(workload: Sketch) -> Vec<Diagnostic> {
    let labels = workload.at("template.metadata.labels");
    let is_unmet = |key: &str, wanted: Sketch| match labels.and_then(|labels| labels.get(key)) {
        Some(label) => label.literal().and(wanted.literal()).is_some() && label.spelling() != wanted.spelling(),
        None => labels.map_or(workload.lacks_at("template.metadata.labels"), |labels| labels.lacks(key)),
    };
    let wanted = workload.at("selector.matchLabels").into_iter().flat_map(Sketch::entries).take(MAX_COMPARED);
    let unmet = wanted.filter_map(|(key, value)| key.as_str().filter(|key| is_unmet(key, value)).zip(Some(value)));
    let explain = |(key, value): (&str, Sketch)| {
        let message = format!("the selector wants a label `{key}` that the pods do not have with this value");
        refused(value.place(), message, "put it in `template.metadata.labels`")
    };
    unmet.map(explain).collect()
}

/// The names of a list's items, if all are written out.
fn names<'a>(list: Sketch<'a>, path: &str) -> Option<Vec<&'a str>> {
    list.items().map(|item| item.text_at(path)).collect::<Option<_>>().filter(|_| list.is_whole_list())
}

fn unknown_mounts<'a>(pod: Sketch<'a>, mut known: Vec<&'a str>) -> Vec<Diagnostic> {
    let volumes = pod.get("volumes").map_or(pod.lacks("volumes").then(Vec::new), |list| names(list, "name"));
    let Some(volumes) = volumes else { return Vec::new() };
    known.extend(volumes);
    let known = HashSet::<&str>::from_iter(known);
    let containers = pod.items_at("containers").chain(pod.items_at("initContainers"));
    let mounted = containers.flat_map(|it| it.items_at("volumeMounts")).filter_map(|mount| mount.get("name"));
    let explain = |name: Sketch| {
        let unknown = name.tree.as_str().filter(|name| !known.contains(name))?;
        Some(refused(name.place(), format!("the pod has no volume `{unknown}`"), "add it to `volumes`"))
    };
    mounted.filter_map(explain).collect()
}

fn requests_over_limits(resources: Sketch) -> Vec<Diagnostic> {
    let amount = |it: Sketch| it.literal().and(it.spelling()).and_then(|text| parse_quantity(&text));
    let over = resources.get("requests").into_iter().flat_map(Sketch::entries).take(MAX_COMPARED).filter_map(
        |(key, request)| {
            let (key, limits) = key.as_str().zip(resources.get("limits"))?;
            // Two spellings of one amount may differ in their last bits.
            let is_over = amount(request)? > amount(limits.get(key)?)? * (1.0 + 1e-9);
            is_over.then(|| refused(request.place(), format!("the request for {key} is above its limit"), "lower it"))
        },
    );
    over.collect()
}

fn service_ports(spec: Sketch) -> Vec<Diagnostic> {
    let (mut found, mut names) = (Vec::new(), HashSet::new());
    let is_plain = spec.lacks("type") || spec.text_at("type") == Some("ClusterIP");
    let has_address = spec.lacks("clusterIP") && spec.lacks("clusterIPs");
    if spec.lacks("ports") && has_address && (is_plain || spec.text_at("type").is_some_and(|it| it != "ExternalName")) {
        found.push(refused(spec.place(), "a Service needs `ports`", "add them, or say `clusterIP: None`"));
    }
    let ports = Vec::from_iter(spec.items_at("ports").filter(|port| port.is_certain()));
    for port in &ports {
        if ports.len() > 1 && port.lacks("name") {
            found.push(refused(port.place(), "each of a Service's several ports needs a `name`", "add one"));
        }
        if let Some(name) = port.text_at("name").filter(|name| !names.insert(*name)) {
            found.push(refused(port.place_of("name"), format!("two ports have the name `{name}`"), "change one"));
        }
        if is_plain && port.get("nodePort").and_then(Sketch::literal).is_some_and(|number| *number != 0) {
            let message = "a Service of the type ClusterIP takes no `nodePort`";
            found.push(refused(port.place_of("nodePort"), message, "say `type: NodePort`"));
        }
    }
    found
}
