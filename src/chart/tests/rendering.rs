//! What a render gives that `helm template` does not show.

use serde_json::{Value as Json, json};

use super::support::{Memory, load, print, print_with, render_with};
use crate::chart::DeletePolicy::{BeforeCreation, Failed, Succeeded};
use crate::chart::{Chart, Event};

#[test]
fn hooks_come_by_weight_and_name_without_tests() {
    let hooks = render_with(&load("family"), &Json::Null, &mut Memory::default()).unwrap().hooks;
    let seen = Vec::from_iter(
        hooks.iter().map(|it| (it.manifest.json["metadata"]["name"].as_str().unwrap(), &it.policies[..])),
    );
    assert_eq!(seen, [("c", &[BeforeCreation][..]), ("a", &[Succeeded, Failed]), ("b", &[BeforeCreation])]);
    assert_eq!(hooks[0].events, [Event::PreInstall, Event::PostDelete]);
    assert_eq!(hooks[0].manifest.file, "family/templates/hooks.yaml");
}

#[test]
fn a_chart_tells_its_own_name_defaults_and_crds() {
    fn shared(chart: impl Send + Sync + Into<Chart>) -> Chart {
        chart.into()
    }
    let chart = shared(load("family"));
    assert_eq!((chart.name(), chart.version()), ("family", "0.1.0"));
    assert_eq!(chart.default_values()["cache"], json!({"enabled": true, "memory": 64, "policy": null}));
    assert_eq!(chart.crds().len(), 2);
}

#[test]
fn whole_numbers_of_a_release_and_of_a_lookup_are_int64() {
    let template = "{{ .Values.a }} {{ typeOf .Values.a }} {{ typeOf .Values.b }} {{ lookup `v1` `Echo` `a` `b` }}";
    let text = print_with(template, &json!({"a": 1_000_000, "b": 0.5}), &mut Memory::default()).unwrap();
    assert_eq!(text, "1000000 int64 float64 map[asked:[v1 a b] count:1000000]");
}

#[test]
fn the_time_is_that_of_the_release() {
    assert_eq!(print("{{ now }} {{ ago (dateModify `-90s` now) }}").unwrap(), "2030-01-02 03:04:05 +0000 UTC 1m30s");
}

#[test]
fn a_render_leaves_nothing_for_the_next() {
    let files = [
        ("Chart.yaml", "{name: c, version: 1, annotations: {a: b}, dependencies: [{name: d, version: 1}]}"),
        ("values.yaml", "{map: {inner: {}}, list: [[{}]]}"),
        ("charts/d/Chart.yaml", "{name: d, version: 1}"),
        ("charts/d/values.yaml", "{map: {}}"),
        ("file", ""),
        (
            "templates/a.yaml",
            "kind: A\nseen: {{ list .Values .Chart .Template .Files | toJson }}\n\
             {{ range list .Values.map.inner (index .Values.list 0 0) .Values.d.map .Chart.Annotations .Template }}\
             {{ $_ := set . `changed` `yes` }}{{ end }}{{ $_ := merge . (dict `Files` (dict `changed` `yes`)) }}",
        ),
    ];
    let chart = Chart::load(&super::support::package(&files)).unwrap();
    let [first, second] = [(); 2].map(|()| render_with(&chart, &Json::Null, &mut Memory::default()).unwrap().objects);
    assert_eq!(first, second);
}
