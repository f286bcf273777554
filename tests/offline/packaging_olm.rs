//! `bylaw bundle` and `bylaw catalog`, on the worked example of the OLM guide.

use crate::packaging::{Project, documents, grants};
use serde_json::{Value, json};
use std::fs;

const BUNDLE: &str = "bundle --image bylaw:1 --package nginx-operator";
const INDEX: &str = "catalog/configs/nginx-operator/catalog.yaml";

fn project() -> Project {
    Project::with(&[
        ("rules/nginx.yaml", include_str!("../../rules/nginx.yaml")),
        ("start.yaml", include_str!("../../examples/nginx.yaml")),
    ])
}

fn csv(project: &Project) -> Value {
    documents(&project.read("bundle/manifests/nginx-operator.clusterserviceversion.yaml")).remove(0)
}

fn manifests(project: &Project) -> Vec<String> {
    let entries = fs::read_dir(project.path().join("bundle/manifests")).unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

fn catalog(version: &str) -> String {
    format!("catalog --bundle-image bundle:{version} --image catalog:latest")
}

fn publish(project: &Project, version: &str, channels: &str) {
    project.succeeds(&format!("{BUNDLE} --version {version} --channel {channels}"));
    project.succeeds(&catalog(version));
}

/// The channel's versions, each with the one that it replaces.
fn edges(project: &Project, channel: &str) -> Vec<String> {
    let index = documents(&project.read(INDEX));
    let channel = index.iter().find(|it| it["schema"] == "olm.channel" && it["name"] == channel).unwrap();
    let version = |name: &Value| name.as_str().unwrap_or_default().replace("nginx-operator.v", "");
    let entries = channel["entries"].as_array().unwrap().iter();
    entries.map(|entry| format!("{}>{}", version(&entry["replaces"]), version(&entry["name"]))).collect()
}

#[test]
fn a_bundle_describes_the_package_its_kinds_and_its_examples() {
    let project = project();
    project.succeeds(&format!(
        "{BUNDLE} --version 0.0.1 --channel alpha --example start.yaml --display-name Nginx --description Runs~nginx. \
         --provider Example --keyword web,nginx --maintainer Platform~team~<platform@example.com>"
    ));
    let csv = csv(&project);
    let spec = &csv["spec"];
    assert_eq!(csv["metadata"]["name"], "nginx-operator.v0.0.1");
    assert_eq!(
        [&spec["displayName"], &spec["description"], &spec["provider"]["name"]],
        ["Nginx", "Runs nginx.", "Example"]
    );
    assert_eq!(spec["keywords"], json!(["web", "nginx"]));
    assert_eq!(spec["maintainers"], json!([{"name": "Platform team", "email": "platform@example.com"}]));
    let examples: Value =
        serde_json::from_str(csv["metadata"]["annotations"]["alm-examples"].as_str().unwrap()).unwrap();
    assert_eq!(examples, json!(documents(&project.read("start.yaml"))));

    let owned = &spec["customresourcedefinitions"]["owned"][0];
    assert_eq!(
        [&owned["name"], &owned["kind"], &owned["version"]],
        ["starts.install.sios.nginx.testing", "Start", "v1"]
    );
    assert_eq!(owned["specDescriptors"][0]["displayName"], "Deployment Name");
    assert_eq!(owned["statusDescriptors"][0]["path"], "conditions");
    let granted = grants(&spec["install"]["spec"]["permissions"][0]);
    assert!(
        granted.contains(&"starts/status patch".into()) && granted.contains(&"leases create".into()),
        "{granted:?}"
    );

    let kinds = ["clusterserviceversion", "configmap", "service"].map(|kind| format!("nginx-operator.{kind}.yaml"));
    let crd = "starts.install.sios.nginx.testing.customresourcedefinition.yaml".to_owned();
    assert_eq!(manifests(&project), [&kinds[..], &[crd]].concat());
    let annotations = documents(&project.read("bundle/metadata/annotations.yaml")).remove(0)["annotations"].take();
    assert_eq!(annotations["operators.operatorframework.io.bundle.channels.v1"], "alpha");
    for (key, value) in annotations.as_object().unwrap() {
        assert!(project.read("bundle/Dockerfile").contains(&format!("LABEL {key}={}\n", value.as_str().unwrap())));
    }
}

#[test]
fn a_rule_that_leaves_its_namespace_can_be_installed_only_for_all() {
    let supported = |project: &Project| {
        project.succeeds(&format!("{BUNDLE} --version 0.0.1"));
        let modes = csv(project)["spec"]["installModes"].as_array().unwrap().clone();
        modes.into_iter().filter(|mode| mode["supported"] == true).map(|mode| mode["type"].clone()).collect::<Vec<_>>()
    };
    let project = project();
    assert_eq!(supported(&project), ["OwnNamespace", "SingleNamespace", "MultiNamespace", "AllNamespaces"]);
    project.write("rules/tenant.yaml", include_str!("../../examples/tenant/rule.yaml"));
    assert_eq!(supported(&project), ["AllNamespaces"]);
    let granted = grants(&csv(&project)["spec"]["install"]["spec"]["clusterPermissions"][0]);
    assert!(granted.iter().any(|line| line.starts_with("namespaces create")), "{granted:?}");
}

#[test]
fn bundling_again_drops_the_crd_of_a_removed_rule_and_keeps_a_persons_files() {
    let project = project();
    project.write("rules/demo.yaml", include_str!("../../rules/demo.yaml"));
    project.succeeds(&format!("{BUNDLE} --version 0.0.1"));
    project.write("bundle/manifests/mine.yaml", "kind: ConfigMap");
    fs::remove_file(project.path().join("rules/demo.yaml")).unwrap();
    project.succeeds(&format!("{BUNDLE} --version 0.0.2"));
    assert!(manifests(&project).iter().all(|name| !name.starts_with("demoes")));
    assert_eq!(project.read("bundle/manifests/mine.yaml"), "kind: ConfigMap");

    project.write("Dockerfile", "FROM mine");
    project.refuses(&format!("{BUNDLE} --version 0.0.2 --output ."), 1, &["Dockerfile was not written by bylaw"]);
    assert_eq!(project.read("Dockerfile"), "FROM mine");
    assert!(!project.path().join("manifests").exists());
}

#[test]
fn a_bad_version_channel_maintainer_or_example_is_named() {
    let project = project();
    project.refuses(&format!("{BUNDLE} --version 1.0"), 2, &["--version"]);
    project.refuses(&format!("{BUNDLE} --version 1.0.0+build"), 2, &["--version"]);
    project.refuses(&format!("{BUNDLE} --version 1.0.0 --channel a~b"), 2, &["--channel"]);
    project.refuses(&format!("{BUNDLE} --version 1.0.0 --maintainer nobody"), 2, &["NAME <EMAIL>"]);
    project.write("demo.yaml", include_str!("../../examples/demo.yaml"));
    project.refuses(&format!("{BUNDLE} --version 1.0.0 --example demo.yaml"), 1, &["demo.yaml", "no parent"]);
    project.refuses(&catalog("1.0.0"), 1, &["bundle is not a usable bundle", "annotations.yaml"]);
}

#[test]
fn examples_may_come_as_a_list() {
    let project = project();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": documents(&project.read("start.yaml"))});
    project.write("list.json", &list.to_string());
    project.succeeds(&format!("{BUNDLE} --version 1.0.0 --example list.json"));
    assert!(project.read("bundle/manifests/nginx-operator.clusterserviceversion.yaml").contains("start-sample"));
}

#[test]
fn a_catalog_has_a_source_for_each_of_its_subscriptions_and_no_other() {
    let project = project();
    let add = |package: &str, flags: &str| {
        project.succeeds(&format!("bundle --image bylaw:1 --package {package} --version 0.0.1 --output {package}"));
        project.succeeds(&format!("catalog --bundle {package} --bundle-image {package}:1 {flags}"));
        let describe = |it: &Value| {
            [&it["metadata"]["namespace"], &it["metadata"]["name"], &it["spec"]["image"]]
                .map(|it| it.as_str().unwrap())
                .join(" ")
        };
        documents(&project.read("catalog/catalog-source.yaml")).iter().map(describe).collect::<Vec<_>>()
    };
    assert_eq!(add("first", "--image c:1"), ["operators bylaw-catalog c:1"]);
    project.write("catalog/mine.subscription.yaml", "spec: {source: theirs, sourceNamespace: olm}");
    assert_eq!(add("second", "--image c:2 -n other --name new"), ["operators bylaw-catalog c:2", "other new c:2"]);
    assert_eq!(add("first", "--image c:2 -n other --name new"), ["other new c:2"]);
}

#[test]
fn each_version_replaces_the_head_of_its_channels() {
    let project = project();
    publish(&project, "0.0.1", "alpha");
    publish(&project, "0.0.2", "alpha");
    publish(&project, "0.0.2", "alpha,stable");
    publish(&project, "0.0.10", "stable");
    assert_eq!(edges(&project, "alpha"), [">0.0.1", "0.0.1>0.0.2"]);
    assert_eq!(edges(&project, "stable"), [">0.0.2", "0.0.2>0.0.10"]);

    let index = documents(&project.read(INDEX));
    assert_eq!(index[0], json!({"schema": "olm.package", "name": "nginx-operator", "defaultChannel": "alpha"}));
    let bundles: Vec<_> = index.iter().filter(|it| it["schema"] == "olm.bundle").collect();
    assert_eq!(
        bundles.iter().map(|it| &it["image"]).collect::<Vec<_>>(),
        ["bundle:0.0.1", "bundle:0.0.2", "bundle:0.0.10"]
    );
    let properties = &bundles[0]["properties"];
    assert_eq!(
        properties[0]["value"],
        json!({"group": "install.sios.nginx.testing", "kind": "Start", "version": "v1"})
    );
    assert_eq!(properties[1]["value"], json!({"packageName": "nginx-operator", "version": "0.0.1"}));

    let source = documents(&project.read("catalog/catalog-source.yaml")).remove(0);
    let subscription = documents(&project.read("catalog/nginx-operator.subscription.yaml")).remove(0);
    assert_eq!(source["spec"]["image"], "catalog:latest");
    assert_eq!(subscription["spec"]["source"], source["metadata"]["name"]);
    assert_eq!(subscription["spec"]["channel"], "alpha");
}

#[test]
fn a_repeat_a_downgrade_or_a_changed_release_leaves_the_catalog_as_it_was() {
    let project = project();
    publish(&project, "0.0.2", "alpha");
    let before = project.read(INDEX);
    publish(&project, "0.0.2", "alpha");
    project.refuses(&catalog("other"), 1, &["nginx-operator.v0.0.2", "raise the version"]);
    project.write("rules/nginx.yaml", &project.read("rules/nginx.yaml").replace("8080", "8081"));
    project.succeeds(&format!("{BUNDLE} --version 0.0.2 --channel alpha"));
    project.refuses(&catalog("0.0.2"), 1, &["raise the version"]);
    project.succeeds(&format!("{BUNDLE} --version 0.0.2-rc.1 --channel alpha"));
    project.refuses(&catalog("0.0.2-rc.1"), 1, &["not newer than 0.0.2"]);
    assert_eq!(project.read(INDEX), before);
}

#[test]
fn what_a_person_added_to_the_catalog_survives_the_next_version() {
    let project = project();
    publish(&project, "0.0.1", "alpha");
    let note = json!({"schema": "olm.deprecations", "package": "nginx-operator", "entries": []});
    project.write(INDEX, &format!("{}---\n{note}\n", project.read(INDEX)));
    publish(&project, "0.0.2", "alpha");
    assert!(documents(&project.read(INDEX)).contains(&note));
}

#[test]
fn each_version_mounts_a_config_map_of_its_own() {
    let project = project();
    for version in ["0.0.1", "0.0.2-rc.1"] {
        project.succeeds(&format!("{BUNDLE} --version {version}"));
        let config_map = documents(&project.read("bundle/manifests/nginx-operator.configmap.yaml")).remove(0);
        assert_eq!(config_map["metadata"]["name"], format!("nginx-operator-rules-v{version}"));
        let pod = &csv(&project)["spec"]["install"]["spec"]["deployments"][0]["spec"]["template"]["spec"];
        assert_eq!(pod["volumes"][0]["configMap"]["name"], config_map["metadata"]["name"]);
    }
}

/// A project that has published 0.0.1 with a rule that holds its parents, and has removed that rule since.
fn after_a_removal() -> Project {
    let project = project();
    project.write("rules/held.yaml", "watch: {apiVersion: example.com/v1, kind: Widget}\ncrd: {}\nfinalize: {}");
    publish(&project, "0.0.1", "alpha");
    fs::remove_file(project.path().join("rules/held.yaml")).unwrap();
    project
}

fn may_release(project: &Project) -> bool {
    grants(&csv(project)["spec"]["install"]["spec"]["permissions"][0]).contains(&"widgets list patch".into())
}

#[test]
fn later_versions_carry_what_the_catalog_says_was_taken_out_until_one_forgets() {
    let project = after_a_removal();
    for (version, channels) in [("0.0.2", "alpha"), ("0.0.3", "alpha"), ("0.0.2", "alpha,stable")] {
        fs::remove_dir_all(project.path().join("bundle")).unwrap();
        publish(&project, version, channels);
        assert!(may_release(&project), "{version}");
    }
    project.succeeds(&format!("{BUNDLE} --version 0.0.4 --forget"));
    project.succeeds(&catalog("0.0.4"));
    publish(&project, "0.0.5", "alpha");
    assert!(!may_release(&project));
}

#[test]
fn a_bundle_that_states_no_history_hands_on_that_of_its_rules() {
    let project = after_a_removal();
    let mut plain = csv(&project);
    plain["metadata"]["annotations"].as_object_mut().unwrap().remove("bylaw.dev/history").unwrap();
    project.write(
        "bundle/manifests/nginx-operator.clusterserviceversion.yaml",
        &format!("# Generated by bylaw.\n{plain}"),
    );
    fs::remove_dir_all(project.path().join("catalog")).unwrap();
    project.succeeds(&catalog("0.0.1"));
    fs::rename(project.path().join("bundle"), project.path().join("old")).unwrap();
    project.succeeds(&format!("{BUNDLE} --version 0.0.2 --previous old"));
    assert!(may_release(&project));
    // From here on, the folder that is written over tells.
    project.succeeds(&format!("{BUNDLE} --version 0.0.2"));
    publish(&project, "0.0.3", "alpha");
    assert!(may_release(&project));
    assert_eq!(edges(&project, "alpha"), [">0.0.1", "0.0.1>0.0.3"]);
}

#[test]
fn a_catalog_warns_of_a_bundle_that_was_made_without_its_history() {
    let project = after_a_removal();
    project.succeeds(&format!("{BUNDLE} --version 0.0.2 --catalog nowhere --output fresh"));
    let (status, _, errors) = project.run(&format!("{} --bundle fresh", catalog("0.0.2")));
    assert!(status == 0 && errors.contains("the finalizer of the rule widget"), "{errors}");
}
