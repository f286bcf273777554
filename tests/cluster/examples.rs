//! The WebApp, Postgres and Tenant examples, each installed by `bylaw manifests` and so held to its derived permissions.

use crate::harness::*;
use crate::packaging_pod::Pod;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use bylaw::sandbox::{NEVER_READY_IMAGE, Request};

fn serve(example: &str) -> (World, Pod) {
    let world = World::new();
    let pod = world.install(&format!("examples/{example}/rule.yaml"), "--watch-namespace $NS");
    (world, pod)
}

/// Applies each object of a file under `examples/`.
fn apply_file(world: &World, file: &str) {
    for object in std::fs::read_to_string(repository("examples").join(file)).unwrap().split("---\n") {
        world.apply(object);
    }
}

fn decoded(secret: &Value, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

fn pod_annotations(workload: &Value) -> &Value {
    &workload["spec"]["template"]["metadata"]["annotations"]
}

#[test]
fn a_postgres_restarts_for_a_setting_and_runs_its_job_for_a_version_once_the_server_is_ready() {
    let (world, mut pod) = serve("postgres");
    apply_file(&world, "postgres/orders.yaml");
    assert_eq!(world.ready("postgres/orders")["status"]["secret"], "orders-connection");
    let secret = world.get("secret/orders-connection");
    let url = format!("postgresql://app:{}@orders.$NS.svc:5432/app", decoded(&secret, "PGPASSWORD"));
    assert_eq!(decoded(&secret, "DATABASE_URL"), world.fill(&url));
    assert_eq!(world.get("cronjob/orders-backup")["spec"]["schedule"], "0 3 * * *");
    let (server, job) = (world.get("statefulset/orders"), world.get("job/orders-upgrade"));

    world.patch("postgres/orders", r#"{spec: {settings: {application_name: "it's"}}}"#);
    world.ready("postgres/orders");
    let config = world.get("configmap/orders-config")["data"]["postgresql.conf"].take();
    assert_says(config.as_str().unwrap(), &["\napplication_name = 'it''s'\n", "\nmax_connections = '50'\n"]);
    assert_ne!(pod_annotations(&world.get("statefulset/orders")), pod_annotations(&server));
    assert_eq!(uid(&world.get("job/orders-upgrade")), uid(&job));

    world.patch("postgres/orders", &format!("{{spec: {{version: '17.7', image: {NEVER_READY_IMAGE}}}}}"));
    world.reconciling("postgres/orders", "Progressing|Waiting", &["database"]);
    world.survives("job/orders-upgrade", &job);
    world.patch("postgres/orders", "{spec: {image: postgres}}");
    let job = world.replaced("job/orders-upgrade", &job);
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["image"], "postgres:17.7");
    world.ready("postgres/orders");

    let major =
        "{apiVersion: db.example.com/v1alpha1, kind: Postgres, metadata: {name: orders}, spec: {version: '18.0'}}";
    assert_says(&world.try_apply(major).unwrap_err(), &["major version"]);
    pod.assert_never_forbidden();
}

#[test]
fn a_deleted_postgres_takes_a_last_backup_and_one_made_again_regains_its_claims_and_password() {
    let (world, mut pod) = serve("postgres");
    apply_file(&world, "postgres/orders.yaml");
    world.ready("postgres/orders");
    let kept = ["claim/orders-data", "claim/orders-backups", "secret/orders-connection"].map(|it| (it, world.get(it)));

    world.delete("postgres/orders");
    world.gone("postgres/orders");
    let is_backup = |request: &Request| request.name == "orders-last-backup" && request.code == 201;
    assert_eq!(pod.audit.requests().unwrap().iter().filter(|request| is_backup(request)).count(), 1);
    world.collected("statefulset/orders");

    apply_file(&world, "postgres/orders.yaml");
    world.ready("postgres/orders");
    for (reference, before) in kept {
        let now = world.get(reference);
        assert_eq!((uid(&now), &now["data"]), (uid(&before), &before["data"]), "{reference}");
    }
    pod.assert_never_forbidden();
}

#[test]
fn a_web_app_has_the_users_containers_and_drops_its_optional_parts_when_they_are_unset() {
    let (world, mut pod) = serve("webapp");
    apply_file(&world, "webapp/shop.yaml");
    assert_eq!(world.ready("webapp/shop")["status"]["url"], "https://shop.example.com");
    let containers = world.get("deployment/shop")["spec"]["template"]["spec"]["containers"].take();
    assert_eq!(containers[0]["env"], json!([{"name": "CURRENCY", "value": "EUR"}]));
    assert_eq!(containers[0]["resources"]["requests"]["cpu"], "100m");
    assert_eq!(containers[0]["readinessProbe"]["httpGet"]["path"], "/");
    assert_eq!(containers[1]["name"], "cache");
    assert_eq!(world.get("ingress/shop")["spec"]["tls"][0]["secretName"], "shop-tls");
    assert_eq!(world.get("hpa/shop")["spec"]["maxReplicas"], 10);
    assert_eq!(world.get("pdb/shop")["spec"]["maxUnavailable"], 1);

    world.patch("webapp/shop", "{spec: {ingress: null, autoscale: null, sidecars: null, replicas: 1}}");
    world.gone("ingress/shop");
    world.gone("hpa/shop");
    assert_eq!(world.ready("webapp/shop")["status"]["url"], world.fill("http://shop.$NS.svc"));
    let deployment = world.wait("deployment/shop", "/spec/replicas", 1);
    assert_eq!(deployment["spec"]["template"]["spec"]["containers"].as_array().unwrap().len(), 1);
    pod.assert_never_forbidden();
}

#[test]
fn a_web_app_waits_for_its_secret_and_restarts_when_that_or_an_optional_one_changes() {
    let (world, mut pod) = serve("webapp");
    let secret = |name: &str, value: &str| {
        world.apply(&format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, stringData: {{key: {value}}}}}"
        ))
    };
    world.apply(
        "{apiVersion: apps.example.com/v1alpha1, kind: WebApp, metadata: {name: a}, spec: {image: web,
          env: [{name: TOKEN, valueFrom: {secretKeyRef: {name: token, key: key}}}],
          envFrom: [{secretRef: {name: extras, optional: true}}]}}",
    );
    world.reconciling("webapp/a", "Waiting", &["token"]);
    assert!(world.find("deployment/a").is_none());
    secret("token", "first");
    world.ready("webapp/a");

    for (name, value) in [("token", "second"), ("extras", "new")] {
        let before = world.get("deployment/a");
        secret(name, value);
        world.wait_for("deployment/a", "to restart", |now| pod_annotations(now) != pod_annotations(&before));
    }
    let before = world.get("deployment/a");
    world.patch("secret/token", "{metadata: {labels: {only: metadata}}}");
    stays("the pods are the same", || pod_annotations(&world.get("deployment/a")) == pod_annotations(&before));
    pod.assert_never_forbidden();
}

#[test]
fn kubectl_scales_a_web_app_and_once_it_autoscales_the_engine_only_reports() {
    let (world, mut pod) = serve("webapp");
    apply_file(&world, "webapp/hello.yaml");
    world.ready("webapp/hello");
    world.kubectl("scale webapp/hello --replicas 4");
    world.wait("deployment/hello", "/spec/replicas", 4);
    world.wait("webapp/hello/scale", "/status/replicas", 4);

    world.patch("webapp/hello", "{spec: {autoscale: {min: 1, max: 9}}}");
    world.ready("webapp/hello");
    assert_eq!(world.get("deployment/hello")["spec"]["replicas"], 4);
    let before = pod.audit.requests().unwrap().len();
    for replicas in [6, 2, 3] {
        world.kubectl(&format!("scale deployment/hello --replicas {replicas}"));
        world.wait("webapp/hello", "/status/replicas", replicas);
        world.ready("webapp/hello");
    }
    stays("the number is the autoscaler's", || world.get("deployment/hello")["spec"]["replicas"] == 3);
    let writes = pod.audit.requests().unwrap()[before..].iter().filter(|request| request.is_write());
    let others: Vec<_> = writes.filter(|write| !["webapps/status", "leases"].contains(&&*write.resource)).collect();
    assert!(others.is_empty(), "{others:#?}");

    let upside_down = "{apiVersion: apps.example.com/v1alpha1, kind: WebApp, metadata: {name: b},
        spec: {image: web, autoscale: {min: 3, max: 2}}}";
    assert_says(&world.try_apply(upside_down).unwrap_err(), &["autoscale.min must not exceed"]);
}

#[test]
fn a_web_app_reaches_a_postgres_through_its_secret_with_both_installed_for_all_namespaces() {
    let world = World::alone(Options::default());
    let mut pods = ["postgres", "webapp"].map(|name| {
        world.apply_manifests(format!("examples/{name}/rule.yaml"), &format!("--name {name}"));
        world.start_pod(name, "$NS-operator")
    });
    world.apply(
        "{apiVersion: apps.example.com/v1alpha1, kind: WebApp, metadata: {name: shop}, spec: {image: web,
          envFrom: [{secretRef: {name: orders-connection}}], ingress: {host: shop.example.com}, autoscale: {max: 3}}}",
    );
    world.reconciling("webapp/shop", "Waiting", &["orders-connection"]);
    apply_file(&world, "postgres/orders.yaml");
    world.ready("postgres/orders");
    world.ready("webapp/shop");
    world.delete("postgres/orders");
    world.gone("postgres/orders");
    pods.iter_mut().for_each(Pod::assert_never_forbidden);
}

/// One test, since Tenants are cluster-scoped and two engines would share them.
#[test]
fn a_tenant_gets_a_namespace_members_and_a_current_pull_secret_and_cannot_take_another_namespace() {
    let world = World::new();
    let mut pod = world.install("examples/tenant/rule.yaml", "");
    apply_file(&world, "tenant/payments.yaml");
    world.reconciling("tenant/payments", "Waiting", &["registry"]);
    apply_file(&world, "tenant/platform.yaml");
    world.ready("tenant/payments");
    world.wait("tenant/payments", "/status/pods", "0/50");
    assert_eq!(world.get("resourcequota/tenant@payments")["spec"]["hard"]["requests.cpu"], "8");
    assert_eq!(world.get("serviceaccount/default@payments")["imagePullSecrets"], json!([{"name": "registry"}]));

    let auditor_may = |verb: &str| {
        let question = format!("auth can-i {verb} deployments --namespace payments --as auditor@example.com");
        world.kubectl_command(&question).output().unwrap().status.success()
    };
    until("the auditor may look", || auditor_may("list"));
    assert!(!auditor_may("create"));
    world.patch("tenant/payments", "{spec: {members: [{name: auditor@example.com, role: edit}]}}");
    until("the auditor may edit", || auditor_may("create"));
    until("the other members have left", || world.list("rolebinding@payments").len() == 1);

    let rotated =
        world.patch("secret/registry@platform", r#"{stringData: {.dockerconfigjson: '{"auths": {"a": {}}}'}}"#);
    world.wait("secret/registry@payments", "/data", rotated["data"].clone());
    world.patch("tenant/payments", "{spec: {quota: {pods: 0}}}");
    world.wait_for("tenant/payments", "to be Full", |tenant| condition(tenant, "Full")["status"] == "True");

    world.apply(
        "{apiVersion: platform.example.com/v1alpha1, kind: Tenant, metadata: {name: $NS},
          spec: {members: [{name: somebody, role: admin}]}}",
    );
    world.stalled("tenant/$NS", "Conflict", &["children.namespace"]);
    assert!(world.list("rolebinding").is_empty() && world.list("secret").is_empty());

    let namespace = world.get("namespace/payments");
    world.delete("tenant/payments");
    world.collected("secret/registry@payments");
    world.survives("namespace/payments", &namespace);
    apply_file(&world, "tenant/payments.yaml");
    world.patch("tenant/payments", "{spec: {deleteNamespace: true}}");
    world.ready("tenant/payments");
    world.delete("tenant/payments");
    world.collected("namespace/payments");
    pod.assert_never_forbidden();
}

#[test]
fn the_reloader_rolls_once_for_each_change_and_its_owner_can_apply_the_deployment() {
    let (world, mut pod) = serve("reloader");
    let manifests = std::fs::read_to_string(repository("examples/reloader/web.yaml")).unwrap();
    let deployment = manifests.rsplit("---\n").next().unwrap();
    world.kubectl_apply(&manifests);
    let mut last = world.wait_for("deployment/web", "to be patched", |it| pod_annotations(it).is_object());
    for (object, change) in
        [("configmap/web-settings", "data: {GREETING: hi}"), ("secret/web-token", "stringData: {token: new}")]
    {
        world.patch(object, change);
        last = world.wait_for("deployment/web", "to roll", |it| pod_annotations(it) != pod_annotations(&last));
    }
    world.rolled_out("deployment/web");
    world.kubectl_apply(deployment);
    world.patch("configmap/web-settings", "metadata: {labels: {team: a}}");
    world.delete("secret/web-token");
    stays("the pods are the same", || world.get("deployment/web")["spec"] == last["spec"]);

    world.kubectl("label deployment/web reloader.example.com/enabled-");
    world.wait("deployment/web", "/spec/template/metadata/annotations", Value::Null);
    world.wait("deployment/web", "/metadata/annotations/record.bylaw.dev~1reloader", Value::Null);
    pod.assert_never_forbidden();
}

#[test]
fn the_reflector_copies_a_secret_and_withdraws_it_though_another_namespace_is_in_conflict() {
    // It watches every namespace.
    let world = World::alone(Options::default());
    let mut pod = world.install("examples/reflector/rule.yaml", "");
    apply_file(&world, "reflector/registry.yaml");
    let original = world.get("secret/registry@default");
    world.wait("secret/registry@shop", "/data", original["data"].clone());
    let changed = world.patch("secret/registry@default", "stringData: {.dockerconfigjson: '{}'}");
    world.wait("secret/registry@shop", "/data", changed["data"].clone());

    let theirs = world.apply("{apiVersion: v1, kind: Secret, metadata: {name: registry}}");
    let labels = "reflector.example.com/from=default reflector.example.com/group=apps";
    world.kubectl(&format!("label namespace $NS {labels}"));
    world.kubectl("label namespace shop reflector.example.com/group-");
    world.gone("secret/registry@shop");
    world.kubectl(&format!("label namespace shop {labels}"));
    world.appears("secret/registry@shop");
    world.delete("secret/registry@default");
    ["secret/registry@default", "secret/registry@shop"].into_iter().for_each(|secret| world.gone(secret));
    world.untouched("secret/registry", &theirs);
    pod.assert_never_forbidden();
}
