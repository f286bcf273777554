//! Giving each selector lookup the fields that its rule reads.

use std::sync::Arc;

use super::{Action, Find, Lookup, Rule, reads};
use crate::kinds::Kind;
use crate::object::{Projection, Selector};
use crate::template::{Flow, Tracer, Tree};

/// The steps must be in dependency order.
pub(super) fn find(rule: &mut Rule) {
    // A patch's fields are hidden from its own template by their paths in the whole object.
    if rule.patches().next().is_some() {
        return;
    }
    // The lookups of one kind get the same fields, so that they can share a watch.
    let mut kinds: Vec<Kind> = Vec::new();
    for (_, lookup) in rule.lookups() {
        // The mask needs all of a Secret's values.
        if selector_of(lookup).is_some() && !lookup.target.kind.is_secret() && !kinds.contains(&lookup.target.kind) {
            kinds.push(lookup.target.kind.clone());
        }
    }
    if kinds.is_empty() {
        return;
    }
    let source = |lookup: &Lookup| selector_of(lookup).and(kinds.iter().position(|kind| *kind == lookup.target.kind));
    let finished = kinds.iter().zip(trace(rule, kinds.len(), &source)).map(|(kind, projection)| {
        let is_judged_by_fields = projection.reads_health && !rule.criteria(kind).is_empty();
        (!projection.keeps_all() && !is_judged_by_fields).then(|| Arc::new(projection))
    });
    let finished = Vec::from_iter(finished);
    for step in &mut rule.steps {
        if let Action::Lookup(lookup) = &mut step.action {
            lookup.projection = source(lookup).and_then(|source| finished[source].clone());
        }
    }
}

fn selector_of(lookup: &Lookup) -> Option<&Tree> {
    if let Find::Selector { selector, .. } = &lookup.find { Some(selector) } else { None }
}

fn trace(rule: &Rule, sources: usize, source: &dyn Fn(&Lookup) -> Option<usize>) -> Vec<Projection> {
    let mut tracer = Tracer::new(sources);
    for step in &rule.steps {
        if let Action::Var(tree) = &step.action {
            let value = tree.trace(&mut tracer).copied();
            tracer.bind("vars", value.under(&step.id));
            continue;
        }
        tracer.scoped(|tracer| {
            let (tests, trees) = reads::parts(step);
            step.each().into_iter().for_each(|each| each.trace(tracer));
            tests.into_iter().for_each(|test| test.trace_test(tracer));
            trees.into_iter().for_each(|tree| tree.trace_whole(tracer));
        });
        if let Action::Lookup(lookup) = &step.action
            && let Some((source, selector)) = source(lookup).zip(selector_of(lookup))
        {
            keep_labels(selector, &mut tracer.projections[source]);
            tracer.bind("lookups", Flow::of_source(source).under(&step.id));
        }
    }
    reads::trees_of_reports(rule).for_each(|tree| tree.trace_whole(&mut tracer));
    rule.conditions.iter().for_each(|condition| condition.when.trace_test(&mut tracer));
    tracer.projections
}

/// Keeps the labels that a selector may test.
fn keep_labels(selector: &Tree, projection: &mut Projection) {
    let Tree::Map(map) = selector else {
        return match selector.as_str().and_then(|text| text.parse::<Selector>().ok()) {
            Some(parsed) => parsed.keys().for_each(|key| projection.keep_field(&["metadata", "labels", key])),
            None => projection.keep_field(&["metadata", "labels"]),
        };
    };
    for (key, value) in &map.entries {
        match key.as_str() {
            Some("matchLabels") if matches!(value, Tree::Map(_)) => keep_labels(value, projection),
            Some("matchLabels" | "matchExpressions") | None => projection.keep_field(&["metadata", "labels"]),
            Some(key) => projection.keep_field(&["metadata", "labels", key]),
        }
    }
    if map.merge.is_some() {
        projection.keep_field(&["metadata", "labels"]);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::object::Fetched;
    use crate::rule::RuleSet;

    /// What is kept of a pod besides its identity and its label `app`. None if all is.
    fn kept(body: &str) -> Option<Value> {
        let head = "watch: {apiVersion: a.example/v1, kind: App}\nlookups: {pods: {apiVersion: v1, kind: Pod, selector: {app: a}}}";
        let set = RuleSet::from_text("app.yaml", &format!("{head}\n{body}"));
        assert_eq!(set.errors().map(ToString::to_string).collect::<Vec<_>>(), [""; 0]);
        let projection = set.rules[0].lookups().next().unwrap().1.projection.clone()?;
        let pod = json!({
            "metadata": {"name": "p", "resourceVersion": "1", "labels": {"app": "a", "tier": "t"}, "annotations": {"a": ""}},
            "spec": {"nodeName": "n", "containers": [{"name": "c", "image": "i"}]},
            "status": {"phase": "Running", "podIP": "ip", "conditions": []},
        });
        let mut kept = Fetched::projected(pod, Some(&projection)).object.to_json();
        assert_eq!(kept["metadata"], json!({"name": "p", "labels": {"app": "a"}}), "{body}");
        kept.as_object_mut().unwrap().remove("metadata");
        Some(kept)
    }

    #[test]
    fn only_what_is_read_is_kept() {
        let (nothing, address) = (Some(json!({})), Some(json!({"status": {"podIP": "ip"}})));
        let image = Some(json!({"spec": {"containers": [{"image": "i"}]}}));
        let running = Some(json!({"status": {"phase": "Running", "podIP": "ip"}}));
        let table = [
            ("{{ lookups.pods | length }}", &nothing),
            ("{{ lookups.pods | jsonpath('$[*].metadata.name') }}", &nothing),
            ("{{ lookups.pods | select('ready') | list | length }}", &nothing),
            ("{{ (lookups.pods | first).status.podIP | default('') }}", &address),
            ("{{ lookups.pods | sort(attribute='status.podIP') | join(',', attribute='metadata.name') }}", &address),
            ("{% for pod in lookups.pods %}{% set s = pod.status %}{{ s.podIP }}{% endfor %}", &address),
            ("{{ lookups.pods[0].spec.containers | map(attribute='image') }}", &image),
            ("{{ lookups.pods | jsonpath('{[*].spec.containers[0].image}') }}", &image),
            (
                "{{ lookups.pods | selectattr('status.phase', 'eq', 'Running') | map(attribute='status.podIP') }}",
                &running,
            ),
            ("{{ lookups.pods | jsonpath('$[?@.status.phase == 1].status.podIP') }}", &running),
            ("{{ lookups.pods | condition('Ready') }}", &Some(json!({"status": {"conditions": []}}))),
            ("{{ lookups }}", &None),
            ("{{ lookups.pods | sort | length }}", &None),
            ("{{ lookups.pods | jsonpath('$..name') }}", &None),
            ("{{ lookups.pods | map(attribute=spec.field) }}", &None),
            ("{% macro m(pod) %}{{ pod.kind }}{% endmacro %}{{ m(lookups.pods[0]) }}", &None),
        ];
        for (template, wanted) in table {
            assert_eq!(kept(&format!("status: {{a: {}}}", json!(template))), *wanted, "{template}");
        }
    }

    #[test]
    fn objects_are_followed_through_vars_and_loops() {
        let body = "vars: {all: {up: '{{ lookups.pods }}'}}\nchildren:\n  c:\n    for: pod in vars.all.up\n    if: pod\n    \
                    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ pod.spec.nodeName }}'}}";
        assert_eq!(kept(body), Some(json!({"spec": {"nodeName": "n"}})));
        // A copy is judged by its fields.
        assert_eq!(kept(&body.replace("if: pod", "if: pod is ready")), None);
    }
}
