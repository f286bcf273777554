//! How `manifests` and `bundle` ship charts: in the ConfigMap, or in the image.

use crate::packaging::{Project, documents};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use std::fs;

const RULE: &str = "watch: {apiVersion: example.com/v1, kind: Widget}
crd: {}
children:
  release: {chart: ../web, kinds: [Service, Probe.watch.example, Unwritten.watch.example]}
";
const PARENT: &str = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: a}}";
const MANIFESTS: &str = "manifests --image bylaw:1";
const BUNDLE: &str = "bundle --image bylaw:1 --package web --version";

fn project() -> Project {
    Project::with(&[
        ("rules/widget.yaml", RULE),
        ("a.yaml", PARENT),
        ("web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}"),
        ("web/templates/service.yaml", "apiVersion: v1\nkind: Service\nmetadata:\n  name: {{ .Release.Name }}\n"),
        ("web/templates/probe.yaml", "apiVersion: watch.example/v2\nkind: Probe\nmetadata:\n  name: probe\n"),
    ])
}

/// Adds a file that does not get smaller when it is packed.
fn add_ballast(project: &Project, bytes: usize) {
    let mut noise = vec![0; bytes];
    getrandom::fill(&mut noise).unwrap();
    fs::write(project.path().join("web/ballast"), noise).unwrap();
}

fn printed(project: &Project, flags: &str, kind: &str) -> Option<Value> {
    documents(&project.succeeds(&format!("{MANIFESTS} {flags}"))).into_iter().find(|it| it["kind"] == kind)
}

fn csv(project: &Project) -> Value {
    documents(&project.read("bundle/manifests/web.clusterserviceversion.yaml")).remove(0)
}

#[test]
fn the_config_map_alone_renders_as_the_folders_do_and_follows_the_chart() {
    let project = project();
    let config_map = printed(&project, "", "ConfigMap").unwrap();
    assert_eq!(config_map["data"], json!({"widget.yaml": RULE}));
    let mounted = Project::with(&[("rules/widget.yaml", RULE), ("a.yaml", PARENT)]);
    for (name, text) in config_map["binaryData"].as_object().unwrap() {
        let bytes = BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap();
        fs::write(mounted.path().join("rules").join(name), bytes).unwrap();
    }
    assert_eq!(mounted.succeeds("render a.yaml"), project.succeeds("render a.yaml"));

    let deployment = printed(&project, "", "Deployment");
    assert_eq!(printed(&self::project(), "", "ConfigMap").unwrap(), config_map);
    project.write("web/values.yaml", "size: 2");
    assert_ne!(printed(&project, "", "ConfigMap").unwrap(), config_map);
    assert_eq!(printed(&project, "", "Deployment"), deployment);
}

#[test]
fn two_charts_may_share_a_packed_name_only_if_they_are_the_same() {
    let project = Project::with(&[]);
    for kind in ["A", "B"] {
        project.write(&format!("rules/{kind}/{kind}.yaml"), &RULE.replace("Widget", kind).replace("../", ""));
        project.write(&format!("rules/{kind}/web/Chart.yaml"), "{apiVersion: v2, name: web, version: 1.0.0}");
    }
    assert_eq!(printed(&project, "", "ConfigMap").unwrap()["binaryData"].as_object().unwrap().len(), 1);
    project.write("rules/B/web/values.yaml", "size: 2");
    project.refuses(MANIFESTS, 1, &["A.yaml:4", "B.yaml:4", "chart-web.tgz"]);
}

#[test]
fn each_limit_on_size_is_told_with_its_cure() {
    let project = project();
    add_ballast(&project, 200 << 10);
    assert!(project.run(MANIFESTS).2.contains("add --server-side"));
    project.succeeds(&format!("{BUNDLE} 1.0.0"));
    add_ballast(&project, 800 << 10);
    project.succeeds(MANIFESTS);
    project.refuses(&format!("{BUNDLE} 1.0.1"), 1, &["OLM would unpack", "--rules-in-image"]);
    assert_eq!(csv(&project)["spec"]["version"], "1.0.0");
    add_ballast(&project, 1 << 20);
    project.refuses(MANIFESTS, 1, &["the largest chart is ../web", "--rules-in-image"]);
    assert_eq!(project.run(&format!("{MANIFESTS} --rules-in-image /rules")).2, "");
}

#[test]
fn rules_in_the_image_need_no_config_map_and_a_change_of_them_changes_the_pod() {
    let (project, flag) = (project(), "--rules-in-image /opt/rules/");
    assert_eq!(printed(&project, flag, "ConfigMap"), None);
    let pod = || printed(&project, flag, "Deployment").unwrap()["spec"]["template"].take();
    let first = pod();
    assert_eq!(first["spec"]["containers"][0]["args"][1], "--rules=/opt/rules");
    assert!(!first.to_string().contains("volume"), "{first}");
    project.write("web/values.yaml", "size: 2");
    assert_ne!(pod(), first);
    for path in ["rules", "/", "/rules/a.yaml", "/$(HOME)"] {
        project.refuses(&format!("{MANIFESTS} --rules-in-image {path}"), 2, &["such as /rules"]);
    }
}

#[test]
fn a_bundle_names_the_versions_that_a_chart_writes_and_a_published_one_cannot_change_its_chart() {
    let (project, catalog) = (project(), "catalog --bundle-image bundle:1 --image catalog:1");
    project.succeeds(&format!("{BUNDLE} 1.0.0"));
    project.succeeds(catalog);
    assert_eq!(
        csv(&project)["spec"]["customresourcedefinitions"]["owned"][0]["resources"],
        json!([{"kind": "Service", "version": "v1", "name": ""}, {"kind": "Probe", "version": "v2", "name": ""}])
    );
    project.write("web/values.yaml", "size: 2");
    project.succeeds(&format!("{BUNDLE} 1.0.0"));
    project.refuses(catalog, 1, &["1.0.0"]);
}

#[test]
fn a_kind_that_leaves_a_chart_is_carried_even_from_a_bundle_without_history_to_one_without_a_config_map() {
    let project = project();
    project.succeeds(&format!("{BUNDLE} 1.0.0"));
    let mut first = csv(&project);
    first["metadata"]["annotations"].as_object_mut().unwrap().remove("bylaw.dev/history").unwrap();
    project.write("bundle/manifests/web.clusterserviceversion.yaml", &format!("# Generated by bylaw.\n{first}"));

    project.write("rules/widget.yaml", &RULE.replace(" Probe.watch.example,", ""));
    project.succeeds(&format!("{BUNDLE} 1.1.0 --rules-in-image /opt/rules"));
    assert!(!project.path().join("bundle/manifests/web.configmap.yaml").exists());
    let install = csv(&project)["spec"]["install"]["spec"].take();
    assert!(install["permissions"].to_string().contains("\"probes\""), "{install}");
    let pod = &install["deployments"][0]["spec"]["template"];
    assert!(pod["metadata"]["annotations"]["bylaw.dev/former"].as_str().unwrap().contains("watch.example/*"));
    assert_eq!(pod["spec"]["containers"][0]["volumeMounts"][0]["mountPath"], "/opt/rules/bylaw-former.json");
}

#[test]
fn an_operator_with_no_right_to_crds_is_told_of_those_of_its_charts() {
    let project = project();
    let crd =
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: probes.watch.example}";
    project.write(
        "web/crds/probe.yaml",
        &format!("{crd}\nspec: {{group: watch.example, names: {{kind: Probe, plural: probes}}}}"),
    );
    assert_eq!(project.run(MANIFESTS).2, "");
    for command in [format!("{MANIFESTS} --watch-namespace a"), format!("{BUNDLE} 1.0.0")] {
        assert!(project.run(&command).2.contains("install probes.watch.example yourself"));
    }
}

#[test]
fn a_charts_files_are_no_rules_or_tests_but_a_rule_may_be_in_a_chart_yaml() {
    let project = project();
    project.write("rules/vendor/Chart.yaml", "{apiVersion: v2, name: vendor, version: 1.0.0}");
    project.write("rules/vendor/tests/a.test.yaml", "suite: another tool's");
    project.write("rules/more/Chart.yaml", "watch: {apiVersion: example.com/v1, kind: Chart}\ncrd: {}");
    let report: Value = serde_json::from_str(&project.succeeds("check -o json")).unwrap();
    assert_eq!(report["rules"], json!(["chart", "widget"]));
    project.refuses("test", 1, &["has no tests"]);
    project.refuses("check --rules web", 1, &["it is a chart"]);
}
