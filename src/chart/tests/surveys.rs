//! What a survey tells from the syntax alone.

use std::collections::BTreeSet;

use super::support::{load, package};
use crate::chart::Chart;
use crate::chart::survey::Survey;

fn survey(files: &[(&str, &str)]) -> Survey {
    Chart::load(&package(files)).unwrap().survey()
}

fn listed(kinds: &BTreeSet<(String, String)>) -> String {
    Vec::from_iter(kinds.iter().map(|(api_version, kind)| format!("{api_version}/{kind}"))).join(" ")
}

#[test]
fn a_survey_covers_helpers_branches_and_disabled_subcharts() {
    let survey = load("family").survey();
    let expected = "apps/v1/Deployment apps/v1/StatefulSet apps/v1beta2/Deployment apps/v1beta2/StatefulSet batch/v1/Job \
        example.com/v1/Ant example.com/v1/Zebra v1/ConfigMap v1/Secret v1/Service v1/ServiceAccount";
    assert_eq!(listed(&survey.kinds), expected);
    assert_eq!((&*listed(&survey.looked_up), survey.may_draw, survey.has_delete_hooks), ("v1/Secret", false, true));
}

#[test]
fn kinds_are_found_however_they_are_written() {
    let helpers = "{{ define `object` }}apiVersion: v1\nkind: {{ .kind | default `B` }}\nmetadata: {}\n{{ end }}\
        {{ define `test` }}helm.sh/hook: test{{ end }}";
    let values =
        "{kind: A, extra: [{apiVersion: v1, kind: A, metadata: {}}], text: \"apiVersion: v1\\nkind: {{ `A` }}\"}";
    let cases = [
        ("kind: 'A' # why\napiVersion: \"v1\"", "v1/A"),
        ("apiVersion: {{ .Values.absent }}\nkind: A", "/A"),
        ("apiVersion: v1\nkind: {{ .Values.absent }}", ""),
        ("{{ if .Values.a }}apiVersion: a/v1\nkind: A{{ else }}apiVersion: b/v1\nkind: B{{ end }}", "a/v1/A b/v1/B"),
        ("apiVersion: v1\nkind: {{ if .Values.a }}Cluster{{ end }}Role", "v1/ClusterRole v1/Role"),
        ("{{ $k := ternary `A` `B` .Values.a }}apiVersion: v1\nkind: {{ $k | quote }}", "v1/A v1/B"),
        ("{{ range list `A` `B` }}\n---\napiVersion: v1\nkind: {{ . }}\n{{ end }}", "v1/A v1/B"),
        ("apiVersion: v1\nkind: A\nroleRef:\n  kind: B\nsubjects:\n- kind: C", "v1/A"),
        ("apiVersion: v1\nkind: A\ndata:\n  a: |{{ include `object` . | nindent 4 }}", "v1/A"),
        (
            "apiVersion: v1\nkind: List\nitems:\n{{- range .Values.a }}\n  - apiVersion: v1\n    kind: A\n    of:\n    - kind: B\n{{ end }}",
            "v1/A",
        ),
        ("{{ include `object` (dict `kind` `A`) }}", "v1/A v1/B"),
        ("{{ include (printf `ob%s` `ject`) . | nindent 0 }}", "v1/B"),
        ("{{ $it := include `object` . | fromYaml }}{{ toYaml $it }}", "v1/B"),
        ("{{ toYaml (dict `apiVersion` `v1` `kind` `A` `metadata` .Values.a) }}", "v1/A"),
        ("{{ range .Values.extra }}\n---\n{{ tpl (toYaml .) $ }}{{ end }}", "v1/A"),
        ("{{ tpl .Values.text . }}", "v1/A"),
        ("{{ define `same` }}{{ . }}{{ end }}{{ include `same` (.Files.Get `files/f`) }}", "v1/F"),
        ("{{ $k := .Values.a }}{{ if eq $k `A` }}{{ end }}apiVersion: v1\nkind: {{ $k }}", "v1/A"),
        ("{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"A\",\n  \"metadata\": {}\n}", "v1/A"),
        ("{{ range $path, $_ := .Files.Glob `files/*` }}\n---\n{{ $.Files.Get $path }}{{ end }}", "v1/F"),
        ("apiVersion: v1\nkind: A\nmetadata:\n  annotations:{{ include `test` . | nindent 4 }}", ""),
        ("apiVersion: v1\nkind: A\nmetadata:\n  annotations:\n    helm.sh/hook: test,pre-install", "v1/A"),
        ("{{ block `loop` . }}{{ include `loop` . }}{{ include `loop` . }}\nkind: A\n{{ end }}", "/A"),
    ];
    for (template, expected) in cases {
        let files = [
            ("templates/_h.tpl", helpers),
            ("values.yaml", values),
            ("files/f", "apiVersion: v1\nkind: F\nmetadata: {}"),
        ];
        assert_eq!(
            listed(&survey(&[&files[..], &[("templates/a.yaml", template)]].concat()).kinds),
            expected,
            "{template}"
        );
    }
}

#[test]
fn templates_in_values_and_files_count_for_draws_and_lookups() {
    let text = "a: '{{ randAlpha 3 }}{{ lookup `apps/v1` `Deployment` `a` `b` }}'";
    for path in ["values.yaml", "files/a"] {
        let survey = survey(&[(path, text)]);
        assert_eq!((survey.may_draw, &*listed(&survey.looked_up)), (true, "apps/v1/Deployment"));
    }
    assert_eq!(survey(&[("templates/a.yaml", "{{ now }}")]), Survey::default());
}
