//! `bylaw new --from` manifests: what follows the parent, what stays, and what is left out.

use crate::packaging::{Project, documents};
use serde_json::{Value, json};

/// An application in `prod`. `@NAME` and `@SPACE` stand wherever its name and namespace have to follow the parent.
const REFERENCES: &str = include_str!("manifests/references.yaml");

struct Imported {
    project: Project,
    said: String,
}

impl Imported {
    #[track_caller]
    fn from(manifests: &str) -> Imported {
        let project = Project::with(&[("given.yaml", manifests)]);
        let said = project.succeeds("new Shop --from given.yaml");
        assert_eq!(project.run("check --strict"), (0, String::new(), String::new()));
        project.succeeds("test");
        Imported { project, said }
    }

    /// Each line is an object, as `API_VERSION KIND NAME` and the rest of its fields. It is in `prod`, unless its
    /// name is `NAMESPACE/NAME`. Its metadata may stand between the name and a `|`.
    #[track_caller]
    fn from_lines(lines: &str) -> Imported {
        let object = |line: &str| {
            let mut words = line.trim().splitn(4, ' ');
            let [version, kind, name, rest] = [(); 4].map(|()| words.next().unwrap_or_default());
            let (namespace, name) = name.split_once('/').unwrap_or(("prod", name));
            let (metadata, rest) = rest.split_once('|').unwrap_or(("", rest));
            let metadata = format!("{{name: {name}, namespace: '{namespace}', {metadata}}}");
            format!("---\n{{apiVersion: {version}, kind: {kind}, metadata: {metadata}, {rest}}}\n")
        };
        Imported::from(&String::from_iter(lines.trim().lines().map(object)))
    }

    /// The children of this parent, without the engine's marks.
    fn render(&self, name: &str, namespace: &str) -> Vec<Value> {
        let metadata = json!({"name": name, "namespace": namespace});
        let parent = json!({"apiVersion": "example.com/v1alpha1", "kind": "Shop", "metadata": metadata});
        self.project.write("parent.yaml", &parent.to_string());
        let mut children = documents(&self.project.succeeds("render parent.yaml"));
        for metadata in children.iter_mut().map(|child| child["metadata"].as_object_mut().unwrap()) {
            for marks in metadata.values_mut().filter_map(Value::as_object_mut) {
                marks.retain(|key, value| !key.starts_with("bylaw.dev/") && value != "bylaw");
            }
            metadata.retain(|key, value| key != "ownerReferences" && *value != json!({}));
        }
        children
    }

    /// The first child of this kind of a parent `other` in `team`.
    fn other(&self, kind: &str) -> Value {
        self.render("other", "team").into_iter().find(|it| it["kind"] == kind).unwrap()
    }

    #[track_caller]
    fn says(&self, words: &str) {
        assert!(self.said.contains(words), "expected {words:?} in: {}", self.said);
    }
}

fn title(object: &Value) -> String {
    format!("{} {}", object["kind"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
}

fn workload(kind: &str, name: &str, labels: &str, container: &str) -> String {
    let pod =
        format!("{{metadata: {{labels: {{{labels}}}}}, spec: {{containers: [{{name: c, image: i, {container}}}]}}}}");
    format!("apps/v1 {kind} {name} spec: {{selector: {{matchLabels: {{{labels}}}}}, template: {pod}}}")
}

#[test]
fn every_kind_of_reference_follows_and_what_only_looks_like_one_stays() {
    let with = |name, namespace| REFERENCES.replace("@NAME", name).replace("@SPACE", namespace);
    let imported = Imported::from(&with("shop", "prod"));
    for (name, namespace) in [("shop", "prod"), ("other", "team")] {
        let (rendered, expected) = (imported.render(name, namespace), documents(&with(name, namespace)));
        assert_eq!(rendered.len(), expected.len());
        for object in &expected {
            assert_eq!(rendered.iter().find(|it| title(it) == title(object)), Some(object), "{}", imported.said);
        }
    }
}

#[test]
fn a_name_that_may_be_needed_as_it_is_stays_and_a_note_says_why() {
    let client = |variable: &str| workload("Deployment", "shop", "app: shop", &format!("env: [{variable}]"));
    let webhook = "admissionregistration.k8s.io/v1 ValidatingWebhookConfiguration /shop webhooks: [{name: a.b.c, \
        clientConfig: {caBundle: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==, service: {name: shop-db, namespace: prod}}}]";
    let crd = "apiextensions.k8s.io/v1 CustomResourceDefinition /as.b.c \
        spec: {conversion: {webhook: {clientConfig: {service: {name: shop-db, namespace: prod}}}}}";
    let service = "v1 Service shop-db spec: {ports: [{port: 80}]}";
    for (beside, reason) in [
        (client("{name: QUEUE, value: shop-db}"), "`QUEUE` of Deployment shop has that text"),
        (client("{name: AT, value: $(SHOP_DB_SERVICE_HOST)}"), "`AT` of Deployment shop has that text"),
        (client("{name: AT, value: shop-$(PART)}"), "`AT` of Deployment shop has that text"),
        (client("{name: AT, value: http%3A%2F%2Fshop-db%2F}"), "`AT` of Deployment shop has that text"),
        (client("{name: AT, value: '/proxy/shop-db:80'}"), "`AT` of Deployment shop has that text"),
        (workload("Deployment", "web", "app: web", ""), "Deployment web may have the name built in"),
        ("v1 Secret login stringData: {url: 'pg://u:p@shop-db/x'}".into(), "Secret login, which is left out"),
        (client("{name: AT, value: prod/shop-db}") + "\nv1 Secret shop-db data: {a: Yg==}", "`AT` of Deployment shop"),
        (crd.into(), "CustomResourceDefinition as.b.c, which is left out"),
        (webhook.into(), "ValidatingWebhookConfiguration shop trusts a certificate for that name"),
    ] {
        let imported = Imported::from_lines(&format!("{service}\nv1 ServiceAccount shop\n{beside}"));
        imported.says(&format!("Service shop-db keeps its name: {reason}"));
        let children = imported.render("other", "team");
        assert!(!json!(children).to_string().contains("other-db"), "{beside}");
        assert_eq!(title(&imported.other("ServiceAccount")), "ServiceAccount other");
    }
}

#[test]
fn a_custom_object_keeps_its_name_if_something_names_what_is_made_from_it() {
    let client = workload("Deployment", "shop", "app: shop", "env: [{name: DB_HOST, value: shop-db-rw}]");
    let imported = Imported::from_lines(&format!("pg.example/v1 Cluster shop-db\n{client}"));
    imported.says("Cluster shop-db keeps its name: `DB_HOST` of Deployment shop");
    assert_eq!(title(&imported.other("Cluster")), "Cluster shop-db");
}

#[test]
fn programs_that_ask_for_objects_by_name_keep_their_names_and_labels() {
    let role =
        "rbac.authorization.k8s.io/v1 Role shop rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]";
    let controller = workload("Deployment", "shop", "app: shop", "");
    let imported = Imported::from_lines(&format!("v1 ConfigMap shop-a\nv1 ConfigMap shop-b\n{role}\n{controller}"));
    imported.says("ConfigMap shop-a and ConfigMap shop-b keep their names");
    let deployment = imported.other("Deployment");
    assert_eq!(deployment["metadata"], json!({"name": "shop", "namespace": "team"}));
    assert_eq!(deployment["spec"]["selector"]["matchLabels"], json!({"app": "shop"}));
}

#[test]
fn a_selector_follows_only_if_it_is_for_the_inputs_own_pods() {
    let web = workload("Deployment", "shop-web", "app: shop, tier: web", "");
    for (selector, of_service, of_pods, note) in [
        ("tier: web", "other", "other", ""),
        ("pod-template-hash: abc", "other", "other", ""),
        ("tier: db", "shop", "other", "a selector of Service shop matches nothing in the input"),
        ("role: primary", "shop", "shop", "the label app=shop stays"),
    ] {
        let imported = Imported::from_lines(&format!(
            "v1 Service shop spec: {{clusterIP: None, selector: {{app: shop, {selector}}}}}\n{web}"
        ));
        imported.says(note);
        assert_eq!(imported.other("Service")["spec"]["selector"]["app"], of_service, "{selector}");
        assert_eq!(imported.other("Deployment")["spec"]["template"]["metadata"]["labels"]["app"], of_pods);
    }
}

#[test]
fn what_cannot_come_along_is_named() {
    let container = "envFrom: [{configMapRef: {name: shop-base}}], env: [{name: URL, value: 'http://queue.prod.svc'}]";
    let imported = Imported::from_lines(&format!(
        "{}
        rbac.authorization.k8s.io/v1 RoleBinding shop roleRef: {{kind: Role, name: old}}, \
            subjects: [{{kind: ServiceAccount, name: shop}}]
        v1 ServiceAccount shop
        v1 ConfigMap boards/shop",
        workload("Deployment", "shop", "app: shop", container)
    ));
    imported.says("a parent's namespace needs what the input names and does not have: ConfigMap shop-base");
    imported.says("`URL` of Deployment shop still says prod");
    imported.says("RoleBinding shop stays in prod, with its Role old");
    imported.says("the namespace boards must exist, for ConfigMap shop");
    let binding = imported.other("RoleBinding");
    assert_eq!(binding["metadata"]["namespace"], "prod");
    assert_eq!(binding["subjects"], json!([{"kind": "ServiceAccount", "name": "other", "namespace": "team"}]));
}

#[test]
fn only_what_kubernetes_makes_by_itself_is_left_out() {
    let owned = |version, kind| format!("ownerReferences: [{{apiVersion: {version}, kind: {kind}, name: shop}}] |");
    let imported = Imported::from_lines(&format!(
        "v1 Service shop spec: {{clusterIP: None, selector: {{a: b}}}}
        v1 Endpoints shop
        v1 Service shop-legacy
        v1 Endpoints shop-legacy
        discovery.k8s.io/v1 EndpointSlice shop-x {} addressType: IPv4
        discovery.k8s.io/v1 EndpointSlice shop-own addressType: IPv4
        v1 Service default/kubernetes
        v1 Service kubernetes
        v1 ServiceAccount default imagePullSecrets: [{{name: registry}}]
        v1 ServiceAccount default/default
        v1 ConfigMap kube-root-ca.crt
        v1 ConfigMap shop-notes {}
        batch/v1 Job shop-1 {}
        v1 Secret shop-token annotations: {{kubernetes.io/service-account.name: default}} | \
            type: kubernetes.io/service-account-token, data: {{token: aHVudGVyMg==}}",
        owned("v1", "Service"),
        owned("apps/v1", "Deployment"),
        owned("batch/v1", "CronJob"),
    ));
    let mut children = Vec::from_iter(imported.render("shop", "prod").iter().map(title));
    children.sort();
    let expected = "ConfigMap shop-notes, EndpointSlice shop-own, Endpoints shop-legacy, Secret shop-token, \
        Service kubernetes, Service shop, Service shop-legacy, ServiceAccount default";
    assert_eq!(children.join(", "), expected);
    assert!(!imported.project.read("rules/shop.yaml").contains("aHVudGVyMg"));
}

#[test]
fn the_claims_of_other_tools_are_dropped_and_their_wish_to_keep_is_kept() {
    for (labels, annotations, is_retained) in [
        ("app.kubernetes.io/instance: apps", "", false),
        ("argocd.argoproj.io/instance: apps", "argocd.argoproj.io/sync-options: Prune=false", true),
        ("app.kubernetes.io/instance: shop", "argocd.argoproj.io/tracking-id: 'shop:/ConfigMap:prod/shop'", false),
        ("kustomize.toolkit.fluxcd.io/name: apps", "kustomize.toolkit.fluxcd.io/prune: disabled", true),
        ("helm.toolkit.fluxcd.io/name: shop, helm.toolkit.fluxcd.io/namespace: flux", "", false),
        ("app.kubernetes.io/managed-by: Helm, helm.sh/chart: shop-1", "meta.helm.sh/release-name: shop", false),
    ] {
        let marks = format!("uid: '1', labels: {{team: a, {labels}}}, annotations: {{note: b, {annotations}}}");
        let imported = Imported::from_lines(&format!("v1 ConfigMap shop {marks} |"));
        let metadata =
            json!({"name": "other", "namespace": "team", "labels": {"team": "a"}, "annotations": {"note": "b"}});
        assert_eq!(imported.other("ConfigMap")["metadata"], metadata, "{marks}");
        assert_eq!(imported.project.read("rules/shop.yaml").contains("delete: retain"), is_retained, "{marks}");
    }
}

#[test]
fn a_crd_in_the_input_gives_its_kinds_scope_and_plural() {
    let imported = Imported::from_lines(
        "apiextensions.k8s.io/v1 CustomResourceDefinition /geese.farm.example \
            spec: {group: farm.example, scope: Cluster, names: {kind: Goose, plural: geese}}
        farm.example/v1 Goose shop spec: {values: {gone: null}}",
    );
    let goose = imported.other("Goose");
    assert_eq!((&goose["metadata"], &goose["spec"]), (&json!({"name": "other"}), &json!({"values": {"gone": null}})));
    assert!(imported.project.read("rules/shop.yaml").contains("    plural: geese\n    scope: Cluster\n"));
}

#[test]
fn the_example_stays_out_of_default_if_two_children_would_meet_there() {
    let imported = Imported::from_lines("v1 ConfigMap shop\nv1 Service shop\nv1 ConfigMap default/shop");
    imported.says("the example is in prod");
    assert_eq!(documents(&imported.project.succeeds("render examples/shop.yaml")).len(), 3);
}

#[test]
fn what_a_create_accepts_and_an_apply_does_not_is_mended_with_a_note() {
    let imported = Imported::from(
        "apiVersion: extensions/v1beta1
kind: Deployment
metadata: {generateName: shop-}
spec:
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: c, image: i, env: [{name: A, value: first}, {name: A, value: last}]}]}
",
    );
    ["had only `generateName`", "is now apps/v1", "had A twice in `env`"].iter().for_each(|it| imported.says(it));
    let spec = &imported.other("Deployment")["spec"];
    assert_eq!(spec["selector"], json!({"matchLabels": {"app": "other"}}));
    assert_eq!(spec["template"]["spec"]["containers"][0]["env"], json!([{"name": "A", "value": "last"}]));
}

#[test]
fn a_delete_hook_goes_under_finalize_and_a_charts_test_is_left_out() {
    let job = |name, hook| format!("batch/v1 Job {name} annotations: {{helm.sh/hook: {hook}}} |");
    let lines = ["v1 Service shop".into(), job("shop-last", "pre-delete"), job("shop-try", "test")];
    let imported = Imported::from_lines(&lines.join("\n"));
    assert_eq!(Vec::from_iter(imported.render("shop", "prod").iter().map(title)), ["Service shop"]);
    let rule = &documents(&imported.project.read("rules/shop.yaml"))[0];
    assert_eq!(
        rule["finalize"]["children"]["job"]["template"]["metadata"],
        json!({"name": "{{ metadata.name }}-last"})
    );
}

#[test]
fn a_folder_is_read_as_kubectl_reads_it() {
    let object = |kind| json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "shop"}}).to_string();
    let files =
        [("k8s/a.yaml", "Service"), ("k8s/b.json", "ConfigMap"), ("k8s/old/c.yaml", "Pod"), ("k8s/d.txt", "Pod")];
    let project = Project::with(&[]);
    files.into_iter().for_each(|(name, kind)| project.write(name, &object(kind)));
    project.succeeds("new Shop --from k8s");
    let mut children = Vec::from_iter(documents(&project.succeeds("render examples/shop.yaml")).iter().map(title));
    children.sort();
    assert_eq!(children, ["ConfigMap shop", "Service shop"]);
    project.write("k8s/e.yaml", "replicas: 2\n");
    project.refuses("new Other --from k8s", 1, &["k8s/e.yaml", "no `apiVersion`"]);
}

#[test]
fn nothing_is_written_for_manifests_that_could_not_pass_check() {
    let service = "apiVersion: v1\nkind: Service\nmetadata: {name: shop}\nspec:\n  ports: [{port: eighty}]\n";
    let many = String::from_iter(
        (0..1001).map(|it| format!("---\n{{apiVersion: v1, kind: Service, metadata: {{name: s{it}}}}}\n")),
    );
    let large = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "big"}, "data": {"a": "x".repeat(1 << 20)}});
    for (given, parts) in [
        (service, &["is an integer", "given.yaml:5"][..]),
        ("{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization}", &["kubectl kustomize"]),
        (&many, &["limit of 1000 children"]),
        (&large.to_string(), &["the limit is 1024", "ConfigMap big"]),
    ] {
        let project = Project::with(&[("given.yaml", given)]);
        project.refuses("new Shop --from given.yaml", 1, parts);
        assert!(!project.path().join("rules").exists());
    }
}
