//! `bylaw new`: the files that it starts, from nothing and from manifests.

use crate::packaging::{Project, documents};
use serde_json::{Value, json};

/// As `kubectl get -o yaml` prints objects that Helm installed.
const LIVE: &str = r#"apiVersion: v1
kind: List
items:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: shop-web
    namespace: prod
    uid: "1"
    resourceVersion: "7"
    generation: 2
    annotations: {deployment.kubernetes.io/revision: "2", meta.helm.sh/release-name: shop}
    labels: {app.kubernetes.io/instance: shop, app.kubernetes.io/managed-by: Helm}
  spec:
    progressDeadlineSeconds: 600
    replicas: 3
    selector: {matchLabels: {app: shop-web}}
    template:
      metadata: {creationTimestamp: null, labels: {app: shop-web}, annotations: {checksum/secret: 9f86d0}}
      spec:
        dnsPolicy: ClusterFirst
        containers:
        - name: web
          image: example/shop-web:2
          resources: {}
          envFrom: [{secretRef: {name: shop-login}}, {configMapRef: {name: shop-settings}}]
          env:
          - {name: SELF, value: "http://shop-web.prod.svc:80/shop-web"}
          - {name: ADMIN_PASSWORD, value: admin}
        - {name: proxy, image: example/proxy:1}
  status: {replicas: 3}
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata: {name: shop-web-5d, namespace: prod, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: shop-web}]}
- apiVersion: v1
  kind: Service
  metadata: {name: shop-web, namespace: prod, uid: "2"}
  spec: {clusterIP: 10.0.0.7, clusterIPs: [10.0.0.7], type: NodePort, selector: {app: shop-web}, ports: [{port: 80, nodePort: 30080}]}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: shop-settings, namespace: prod, annotations: {helm.sh/resource-policy: keep}}
  data: {alert: "{{ $labels.pod }} is down\n"}
- apiVersion: v1
  kind: Secret
  metadata:
    name: shop-login
    namespace: prod
    annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"password":"hunter2"}}'}
  data: {password: aHVudGVyMg==}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: viewers}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
  subjects: [{kind: ServiceAccount, name: default, namespace: prod}]
"#;

fn imported(manifests: &str) -> (Project, String) {
    let project = Project::with(&[("given.yaml", manifests)]);
    let said = project.succeeds("new Shop --from given.yaml");
    project.succeeds("check --strict");
    project.succeeds("test");
    (project, said)
}

#[test]
fn the_starter_passes_check_and_its_own_tests_and_its_example_renders() {
    let project = Project::with(&[]);
    project.succeeds("new web-site --api-version sites.example.org/v1");
    assert_eq!(project.run("check --strict"), (0, String::new(), String::new()));
    assert!(project.succeeds("test").ends_with("3 passed\n"));
    assert!(project.read("examples/website.yaml").starts_with("apiVersion: sites.example.org/v1\nkind: WebSite\n"));
    assert_eq!(documents(&project.succeeds("render examples/website.yaml")).len(), 3);
}

#[test]
fn nothing_is_written_when_any_of_the_files_exists() {
    let project = Project::with(&[("examples/website.yaml", "mine")]);
    project.refuses("new Website", 1, &["examples/website.yaml exists"]);
    assert_eq!(project.read("examples/website.yaml"), "mine");
    assert!(!project.path().join("rules").exists());
}

#[test]
fn what_could_not_work_is_refused() {
    let twice = "{apiVersion: v1, kind: Pod, metadata: {name: a}}\n";
    let project = Project::with(&[("empty.yaml", "# nothing\n"), ("twice.yaml", &[twice; 2].join("---\n"))]);
    project.refuses("new 9lives", 2, &["such as Website"]);
    project.refuses("new service", 2, &["MyService"]);
    project.refuses("new Shop --api-version v1", 2, &["shop.example.com/v1"]);
    project.refuses("new Shop --rules .", 1, &["read as a rule"]);
    project.refuses("new Shop --from empty.yaml", 1, &["the input has no object"]);
    project.refuses("new Shop --from twice.yaml", 1, &["Pod a is given twice", "twice.yaml:3"]);
    assert!(!project.path().join("rules").exists());
}

#[test]
fn live_objects_lose_what_the_cluster_added_and_every_secret_value() {
    let (project, said) = imported(LIVE);
    let files = ["rules/shop.yaml", "rules/shop.test.yaml", "examples/shop.yaml"].map(|file| project.read(file));
    let all = format!("{said}\n{}", files.join("\n"));
    assert!(["hunter2", "aHVudGVyMg", "9f86d0"].iter().all(|secret| !all.contains(secret)), "{all}");
    insta::assert_snapshot!("live", all);
}

#[test]
fn text_that_looks_like_a_template_comes_back_byte_for_byte() {
    let pieces = ["{{", "}}", "{%", "%}", "{#", "{", "\n", " ", "\t", "{% endraw %}", "$x", "'", "\r\n", "é", "#"];
    let texts = pieces.iter().flat_map(|a| pieces.iter().flat_map(move |b| pieces.map(|c| format!("{a}{b}{c}"))));
    let words = ["on", "1.10", "0440", "null", "", "a: b", "${HOME}", "shop-db:5432 ${#all}"].map(String::from);
    let data: Value = texts.chain(words).enumerate().map(|(number, text)| (format!("k{number}"), text)).collect();
    let spec = json!({"$ref": 1, "$if": "{{", "{{ key }}": [true, 0.5], "on": {}});
    let given = [
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shop"}, "data": data}),
        json!({"apiVersion": "other.example/v1", "kind": "Thing", "metadata": {"name": "shop"}, "spec": spec}),
    ];
    let (project, _) = imported(&format!("{}\n---\n{}\n", given[0], given[1]));
    let rendered = documents(&project.succeeds("render examples/shop.yaml"));
    for (key, text) in data.as_object().unwrap() {
        assert_eq!(&rendered[0]["data"][key], text);
    }
    assert_eq!(rendered[1]["spec"], spec);
}

#[test]
fn selectors_still_select_what_they_did() {
    let (project, _) = imported(
        "
{apiVersion: v1, kind: Service, metadata: {name: shop, namespace: shop}, spec: {clusterIP: None, selector: {app.kubernetes.io/managed-by: Helm}}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template: {metadata: {labels: {app: shop, app.kubernetes.io/managed-by: Helm}}, spec: {containers: [{name: a, image: a}]}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: shop, namespace: shop}
spec: {ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop, team: shop}}}]}]}
",
    );
    project.write("other.yaml", &project.read("examples/shop.yaml").replace("name: shop", "name: other"));
    let rendered = documents(&project.succeeds("render other.yaml --namespace elsewhere"));
    let of = |kind: &str| &rendered.iter().find(|object| object["kind"] == kind).unwrap()["spec"];
    assert_eq!(of("Deployment")["template"]["metadata"]["labels"]["app.kubernetes.io/managed-by"], "Helm");
    assert_eq!(
        of("NetworkPolicy")["ingress"][0]["from"][0]["namespaceSelector"]["matchLabels"],
        json!({"kubernetes.io/metadata.name": "elsewhere", "team": "shop"})
    );
}

#[test]
fn the_new_project_takes_a_folder_of_parents_and_a_path_as_a_shell_completes_it() {
    let project = Project::with(&[]);
    project.succeeds("new Website");
    assert_eq!(project.run("render examples"), project.run("render examples/website.yaml"));
    project.succeeds("test ./rules/website.test.yaml");
}
