//! `bylaw new`, from a chart and from a Helm operator's project.

use crate::packaging::{Project, documents};
use serde_json::{Value, json};
use std::fs;

const WORKLOAD: &str = r#"apiVersion: apps/v1
kind: {{ .Values.kind }}
metadata:
  name: {{ .Release.Name }}
  annotations:
    values: {{ toJson .Values | quote }}
spec:
  replicas: {{ .Values.replicaCount }}
{{- if .Values.ingress }}
---
apiVersion: extensions/v1beta1
kind: Ingress
metadata:
  name: {{ (lookup "v1" "ConfigMap" .Release.Namespace "a").kind }}{{ (lookup "v1" "Secret" .Release.Namespace "a").kind }}
{{- end }}
"#;
const ROLE: &str = "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: reader\n";
const WATCH: &str = "- {group: shop.example, version: v1, kind: Shop, chart: web}\n";
const CRD: &str = "apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Shop, plural: shoppes, shortNames: [sh]}
  versions:
    - {name: v1beta1, served: true}
    - name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {tier: {type: string, default: low}}}
";

fn with_chart(more: &[(&str, &str)]) -> Project {
    let project = Project::with(&[
        ("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("web/values.yaml", "kind: StatefulSet\nreplicaCount: 1\nrbac: {create: true}\n"),
        ("web/templates/workload.yaml", WORKLOAD),
    ]);
    more.iter().for_each(|(name, text)| project.write(name, text));
    project
}

/// What `new` said, once its files have passed without the original chart.
#[track_caller]
fn start(project: &Project, arguments: &str) -> String {
    let said = project.succeeds(&format!("new {arguments}"));
    fs::remove_dir_all(project.path().join("web")).unwrap();
    assert_eq!(project.run("check --strict"), (0, String::new(), String::new()));
    let (status, output, errors) = project.run("test");
    assert_eq!(status, 0, "{output}{errors}");
    said
}

fn rule(project: &Project) -> Value {
    documents(&project.read("rules/shop.yaml")).remove(0)
}

fn all_of(project: &Project, said: &str) -> String {
    let files = ["rules/shop.yaml", "rules/shop.test.yaml", "examples/shop.yaml"].map(|file| project.read(file));
    format!("{said}\n{}", files.join("\n"))
}

#[test]
fn a_chart_gets_all_its_kinds_and_what_needs_trust_is_commented_out() {
    let role = format!("{{{{- if .Values.rbac.create }}}}\n{ROLE}{{{{- end }}}}");
    let project = with_chart(&[("web/templates/role.yaml", &role)]);
    insta::assert_snapshot!("chart", all_of(&project, &start(&project, "Shop --from web")));
}

#[test]
fn with_trusted_nothing_is_commented_out() {
    let project = with_chart(&[("web/templates/role.yaml", ROLE)]);
    assert!(!start(&project, "Shop --from web/Chart.yaml --trusted").contains("note:"));
    let kinds = ["Ingress.networking.k8s.io", "StatefulSet.apps", "ClusterRole.rbac.authorization.k8s.io"];
    assert_eq!(
        rule(&project)["children"]["release"],
        json!({"chart": "charts/web", "kinds": kinds, "reads": ["ConfigMap", "Secret"], "trusted": true})
    );
}

#[test]
fn a_chart_whose_defaults_cannot_be_installed_says_why_and_still_gives_files_that_pass() {
    for (template, why) in [
        (ROLE, "the chart makes ClusterRole"),
        ("{{ required \"give a \\\"host\\\":\\n  any will do\" .Values.host }}", "give a \"host\""),
        ("apiVersion: v1\nkind: Service\nmetadata: {name: a, namespace: kube-system}", "crossNamespace"),
    ] {
        let said = start(&with_chart(&[("web/templates/workload.yaml", template)]), "Shop --from web");
        assert!(said.contains("the sample cannot be installed") && said.contains(why), "{said}");
    }
}

#[test]
fn an_archive_is_copied_as_it_is_and_a_chart_among_the_rules_is_not_copied() {
    let project = with_chart(&[]);
    let file = fs::File::create(project.path().join("web-1.0.0.tgz")).unwrap();
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(file, Default::default()));
    archive.append_dir_all("web", project.path().join("web")).unwrap();
    archive.into_inner().unwrap().finish().unwrap();
    start(&project, "Shop --from web-1.0.0.tgz");
    let bytes = |name: &str| fs::read(project.path().join(name)).unwrap();
    assert_eq!(bytes("rules/charts/web.tgz"), bytes("web-1.0.0.tgz"));
    for arguments in ["Second --from web-1.0.0.tgz", "Third --from rules/charts/web.tgz"] {
        assert!(!project.succeeds(&format!("new {arguments}")).contains("a copy"));
    }
    project.succeeds("test");
}

#[test]
fn nothing_is_written_over_another_chart_or_for_input_that_cannot_work() {
    let project = with_chart(&[("rules/charts/web/mine", ""), ("watches.yaml", WATCH), ("cut.tgz", "")]);
    project.write("pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: a}}");
    for (arguments, status, why) in [
        ("Shop --from web", 1, "rules/charts/web exists"),
        ("--from watches.yaml", 1, "rules/charts/web exists"),
        ("Shop --from cut.tgz", 1, "cut.tgz cannot be loaded"),
        ("Shop --from rules", 1, "Chart.yaml"),
        ("Shop --from web --rules web/rules", 1, "inside the chart"),
        ("Shop --from watches.yaml", 2, "names its own kinds"),
        ("--from web", 2, "give a KIND"),
        ("--from pod.yaml", 2, "give a KIND"),
        ("Shop --from pod.yaml --trusted", 2, "is for a chart"),
        ("", 2, "KIND"),
    ] {
        project.refuses(&format!("new {arguments}"), status, &[why]);
    }
    for (watches, why) in [
        ("# none yet", "watches nothing"),
        (&WATCH.replace("chart", "role"), "Ansible"),
        (&WATCH.replace("version: v1, ", ""), "has no `version`"),
        (&WATCH.replace("web", "absent"), "cannot read the chart absent"),
        (&WATCH.replace("web", "web, selector: {tier: a}"), "matchLabels"),
        (&WATCH.repeat(2), "watched twice"),
    ] {
        project.write("watches.yaml", watches);
        project.refuses("new --from watches.yaml --rules other", 1, &[why]);
    }
    assert!(["examples", "other", "rules/shop.yaml"].iter().all(|name| !project.path().join(name).exists()));
}

#[test]
fn a_helm_operators_project_keeps_its_api_selector_and_overrides() {
    let watches = r#"- group: shop.example
  version: v1
  kind: Shop
  chart: /opt/helm/web
  reconcilePeriod: 1m
  selector:
    matchExpressions: [{key: tier, operator: In, values: [a, b]}]
  overrideValues:
    image.name: '{{ ("$IMAGE" | split ":")._0 }}'
    image.tag: '{{ ("$IMAGE" | split ":")._1 }}'
    proxy: '{{ default "none" "$PROXY" }}'
    debug: true
"#;
    let sample = "{apiVersion: shop.example/v1, kind: Shop, metadata: {name: corner}, spec: {kind: Deployment, image: {tag: x, pull: y1}}}";
    let project = with_chart(&[
        ("watches.yaml", &format!("\u{feff}{}", watches.replace('\n', "\r\n"))),
        ("config/crd/bases/shop.yaml", CRD),
        ("config/samples/shop.yaml", sample),
        (
            "config/manager/manager.yaml",
            "spec: {template: {spec: {containers: [{env: [{name: IMAGE, value: 'web:2'}]}]}}}",
        ),
    ]);
    insta::assert_snapshot!("watches", all_of(&project, &start(&project, "--from watches.yaml")));
    let workload = documents(&project.succeeds("render examples/shop.yaml")).remove(0);
    let values: Value = serde_json::from_str(workload["metadata"]["annotations"]["values"].as_str().unwrap()).unwrap();
    assert_eq!(
        ["image", "proxy", "debug", "tier"].map(|key| values[key].clone()),
        [json!({"name": "web", "tag": "2", "pull": "y1"}), json!("none"), json!("true"), json!("low")]
    );
}

#[test]
fn each_watch_gets_a_rule_and_what_the_project_does_not_tell_must_be_given() {
    let other = WATCH.replace("shop.example", "other.example").replace("web", "web, overrideValues: {a: $NEEDED}");
    let crd = CRD.replace("Namespaced", "Cluster");
    let project = with_chart(&[("watches.yaml", &format!("{WATCH}{other}")), ("config/crd/shop.yaml", &crd)]);
    assert!(start(&project, "--from .").contains("config/crd has no CRD for it"));
    assert_eq!(fs::read_dir(project.path().join("rules/charts")).unwrap().count(), 1);
    project.refuses("manifests --image a --env NEEDED=1", 1, &["RELEASE_NAMESPACE"]);
    project.refuses("manifests --image a --env RELEASE_NAMESPACE=a", 1, &["NEEDED"]);
}
