//! `bylaw manifests`: what it prints, what it derives, and what it refuses.

use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;
use tempfile::TempDir;

const WIDGET: &str = "watch: {apiVersion: example.com/v1, kind: Widget}\ncrd: {spec: {size: integer}}\n";
const CONFIG: &str = "children: {config: {template: {apiVersion: v1, kind: ConfigMap}}}\n";

/// A folder that the command runs in.
pub struct Project(TempDir);

impl Project {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| project.write(name, text));
        project
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// Exit status, output and errors. Arguments are split at spaces, and `~` stands for a space inside one.
    pub fn run(&self, arguments: &str) -> (i32, String, String) {
        let arguments = arguments.split_whitespace().map(|argument| argument.replace('~', " "));
        let mut bylaw = Command::new(env!("CARGO_BIN_EXE_bylaw"));
        let output = bylaw.args(arguments).current_dir(self.path()).env_clear().output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
    }

    #[track_caller]
    pub fn succeeds(&self, arguments: &str) -> String {
        let (status, output, errors) = self.run(arguments);
        assert_eq!(status, 0, "{errors}");
        output
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, status: i32, parts: &[&str]) {
        let (actual, output, errors) = self.run(arguments);
        assert_eq!((actual, output.as_str()), (status, ""), "{errors}");
        assert!(parts.iter().all(|part| errors.contains(part)), "expected {parts:?} in: {errors}");
    }

    #[track_caller]
    fn manifests(&self, flags: &str) -> Vec<Value> {
        documents(&self.succeeds(&format!("manifests --image bylaw:1 {flags}")))
    }
}

pub fn documents(yaml: &str) -> Vec<Value> {
    let source = bylaw::yaml::Source::new("output", yaml);
    bylaw::yaml::read(&source).unwrap().iter().map(bylaw::yaml::Node::to_json).collect()
}

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

/// Each resource, or `resource:name`, with its verbs.
pub fn grants(role: &Value) -> Vec<String> {
    let words = |list: &Value| -> Vec<String> { serde_json::from_value(list.clone()).unwrap_or_default() };
    let mut lines = Vec::new();
    for rule in role["rules"].as_array().unwrap() {
        let names: String = words(&rule["resourceNames"]).iter().map(|name| format!(":{name}")).collect();
        let verbs = words(&rule["verbs"]).join(" ");
        lines.extend(words(&rule["resources"]).iter().map(|resource| format!("{resource}{names} {verbs}")));
    }
    lines.sort();
    lines
}

#[test]
fn deploy_is_what_manifests_prints_for_the_shipped_rules() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut bylaw = Command::new(env!("CARGO_BIN_EXE_bylaw"));
    let output = bylaw.args(["manifests", "--image", "bylaw:latest"]).current_dir(root).output().unwrap();
    assert!(
        output.stdout == fs::read(root.join("deploy/bylaw.yaml")).unwrap(),
        "run: cargo run -- manifests --image bylaw:latest > deploy/bylaw.yaml\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn a_rule_is_granted_what_it_names_and_nothing_else() {
    let rule = "
lookups:
  pods: {apiVersion: v1, kind: Pod, selector: {app: a}}
  token: {apiVersion: v1, kind: Secret, name: '{{ metadata.name }}'}
children:
  web: {template: {apiVersion: v1, kind: Service}}
  data: {template: {apiVersion: v1, kind: PersistentVolumeClaim}}
  goose: {plural: geese, template: {apiVersion: farm.example.com/v1, kind: Goose}}
permissions:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [view], verbs: [bind]}
";
    let objects = Project::with(&[("rules/a.yaml", &format!("{WIDGET}{rule}"))]).manifests("");
    let expected = [
        "clusterroles:view bind",
        "customresourcedefinitions:widgets.example.com create get patch",
        "events create",
        "geese create delete get list patch watch",
        "persistentvolumeclaims create get list patch watch",
        "pods list watch",
        "secrets get list watch",
        "services create delete get list patch watch",
        "widgets get list watch",
        "widgets/finalizers update",
        "widgets/status patch",
    ];
    assert_eq!(grants(of_kind(&objects, "ClusterRole")[0]), expected);
    assert_eq!(grants(of_kind(&objects, "Role")[0]), ["events create", "leases create", "leases:bylaw get update"]);
}

#[test]
fn an_operator_for_some_namespaces_has_a_cluster_role_only_for_cluster_scoped_kinds() {
    let project = Project::with(&[("rules/a.yaml", &format!("{WIDGET}{CONFIG}"))]);
    let objects = project.manifests("--namespace home --watch-namespace b,a --watch-namespace b");
    let places = of_kind(&objects, "RoleBinding").into_iter().map(|binding| &binding["metadata"]["namespace"]);
    assert_eq!(places.collect::<Vec<_>>(), ["home", "a", "b"]);
    assert!(of_kind(&objects, "ClusterRole").is_empty());

    let nodes = "lookups: {nodes: {apiVersion: v1, kind: Node, selector: {pool: a}, crossNamespace: true}}\n";
    let volumes = "permissions: [{apiGroups: [''], resources: [persistentvolumes], verbs: [get]}]";
    project.write("rules/a.yaml", &format!("{WIDGET}{CONFIG}{nodes}{volumes}"));
    let objects = project.manifests("--watch-namespace a");
    assert_eq!(grants(of_kind(&objects, "ClusterRole")[0]), ["nodes list watch", "persistentvolumes get"]);
}

#[test]
fn a_rule_with_a_finalizer_has_a_role_of_its_own_to_release_its_parents() {
    let objects = Project::with(&[("rules/a.yaml", &format!("{WIDGET}finalize: {{}}"))]).manifests("");
    let role = of_kind(&objects, "ClusterRole")[1];
    assert_eq!(role["metadata"]["name"], "bylaw:bylaw-system:release-widget");
    assert_eq!(grants(role), ["widgets list patch"]);
}

#[test]
fn a_record_may_be_kept_in_an_annotation_whoever_installed_the_crd() {
    let project = Project::with(&[("rules/a.yaml", WIDGET)]);
    let objects = project.manifests("--no-crds");
    assert_eq!(grants(of_kind(&objects, "ClusterRole")[1]), ["widgets patch"]);
    let objects = project.manifests("--watch-namespace a");
    assert!(grants(of_kind(&objects, "Role")[1]).contains(&"widgets get list patch watch".into()));
}

#[test]
fn a_plural_counts_wherever_it_is_written_and_what_no_role_can_grant_is_granted_in_the_cluster() {
    let rule = "
lookups: {geese: {apiVersion: farm.example.com/v1, kind: Goose, plural: geese, selector: a}}
children:
  goose: {template: {apiVersion: farm.example.com/v1, kind: Goose}}
  data: {adopt: true, template: {apiVersion: v1, kind: PersistentVolumeClaim}}
permissions: [{apiGroups: [example.com], resources: [zones], verbs: [delete]}]
---
watch: {apiVersion: example.com/v1, kind: Zone}
crd: {scope: Cluster}
";
    let objects = Project::with(&[("rules/a.yaml", &format!("{WIDGET}{rule}"))]).manifests("--watch-namespace a");
    let granted = grants(of_kind(&objects, "Role")[1]);
    for resource in ["geese", "persistentvolumeclaims"] {
        assert!(granted.contains(&format!("{resource} create delete get list patch watch")), "{granted:?}");
    }
    assert!(grants(of_kind(&objects, "ClusterRole")[0]).contains(&"zones delete".into()));
}

#[test]
fn no_crds_leaves_out_the_crds_alone_and_warns_if_the_operator_may_not_install_them() {
    let project = Project::with(&[("rules/a.yaml", WIDGET)]);
    let mut objects = project.manifests("");
    objects.retain(|object| object["kind"] != "CustomResourceDefinition");
    assert_eq!(project.manifests("--no-crds"), objects);
    let (status, _, errors) = project.run("manifests --image i --no-crds --watch-namespace a");
    assert!(status == 0 && errors.contains("install them yourself"), "{errors}");
}

#[test]
fn changing_the_rules_changes_only_the_config_map_crds_and_roles() {
    let project = Project::with(&[("rules/a.yaml", &format!("{WIDGET}{CONFIG}"))]);
    let before = project.manifests("");
    project
        .write("rules/b.yaml", &format!("{}env: {{COLOUR: blue}}\nfinalize: {{}}", WIDGET.replace("Widget", "Gadget")));
    let after = project.manifests("");
    let changed = after.iter().filter(|object| !before.contains(object));
    let kinds: BTreeSet<_> = changed.map(|object| object["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["ClusterRole", "ClusterRoleBinding", "ConfigMap", "CustomResourceDefinition"].into());
}

#[test]
fn the_config_map_holds_rules_and_libraries_as_written_and_no_tests() {
    let rule = format!("# é \"quoted\" \\ \t\n\n{WIDGET}use: [common]\n{CONFIG}---\n\n");
    let library = "  # indented\nlibrary: common\nvars: {on: 'no'}";
    let files = [("rules/a.yaml", &*rule), ("rules/lib/common.YML", library), ("rules/a.test.yaml", "cases: []")];
    let objects = Project::with(&files).manifests("");
    assert_eq!(of_kind(&objects, "ConfigMap")[0]["data"], json!({"a.yaml": rule, "common.YML": library}));
}

#[test]
fn shards_get_deployments_that_select_only_their_own_pods() {
    let objects = Project::with(&[("rules/a.yaml", WIDGET)]).manifests("--shard eu,us --replicas 2");
    let deployments = of_kind(&objects, "Deployment");
    let names: Vec<_> = deployments.iter().map(|deployment| &deployment["metadata"]["name"]).collect();
    assert_eq!(names, ["bylaw", "bylaw-eu", "bylaw-us"]);
    for (deployment, name) in deployments.iter().zip(names) {
        assert_eq!(deployment["spec"]["replicas"], 2);
        assert_eq!(&deployment["spec"]["selector"]["matchLabels"]["app.kubernetes.io/component"], name);
    }
}

#[test]
fn a_required_variable_must_be_given_and_reaches_the_pod_as_text() {
    let project = Project::with(&[("rules/a.yaml", &format!("{WIDGET}env: {{REGION: null}}"))]);
    project.refuses("manifests --image i", 1, &["REGION", "--env"]);
    let objects = project.manifests("--env REGION=a=$(b)");
    let env = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]["env"];
    assert!(env.as_array().unwrap().contains(&json!({"name": "REGION", "value": "a=$$(b)"})), "{env}");
}

#[test]
fn files_that_a_config_map_cannot_hold_are_named() {
    let gadget = WIDGET.replace("Widget", "Gadget");
    let refused =
        |files: &[(&str, &str)], parts: &[&str]| Project::with(files).refuses("manifests --image i", 1, parts);
    refused(
        &[("rules/a/rule.yaml", WIDGET), ("rules/b/rule.yaml", &gadget)],
        &["a/rule.yaml", "b/rule.yaml", "rename"],
    );
    refused(&[("rules/my rule.yaml", WIDGET)], &["my rule.yaml", "letters, digits"]);
    let padding = "# padding\n".repeat(60_000);
    let (a, b) = (format!("{WIDGET}{padding}"), format!("{gadget}{padding}#"));
    refused(&[("rules/a.yaml", &a), ("rules/b.yaml", &b)], &["1048576", "b.yaml"]);
    Project::with(&[("rule.txt", WIDGET)]).refuses("manifests --image i --rules rule.txt", 1, &["would skip rule.txt"]);
}

#[test]
fn rules_too_big_for_a_client_side_apply_come_with_advice() {
    let project = Project::with(&[("rules/a.yaml", &format!("{WIDGET}{}", "# padding\n".repeat(27_000)))]);
    let (status, _, errors) = project.run("manifests --image i");
    assert!(status == 0 && errors.contains("--server-side"), "{errors}");
}

#[test]
fn nothing_is_printed_unless_every_rule_loads() {
    Project::with(&[("rules/a.yaml", WIDGET), ("rules/b.yaml", "wach: {}")]).refuses(
        "manifests --image i",
        1,
        &["b.yaml:1"],
    );
    Project::with(&[("rules/a.yaml", "# nothing yet")]).refuses("manifests --image i", 1, &["no rule"]);
}

#[test]
fn a_name_that_kubernetes_would_refuse_is_wrong_usage() {
    let project = Project::with(&[("rules/a.yaml", WIDGET)]);
    for flag in ["--namespace=Team", "--name=1st", "--watch-namespace=a,,b", "--shard=E_U", "--replicas=0", "--env=A"] {
        project.refuses(&format!("manifests --image i {flag}"), 2, &[flag.split('=').next().unwrap()]);
    }
    project.refuses("manifests --image=", 2, &["--image"]);
    project.refuses("manifests --image i --env POD_NAME=a", 2, &["POD_NAME"]);
}
