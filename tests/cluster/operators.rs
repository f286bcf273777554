//! The five shipped operators, used with real kubectl as their users do.

use crate::fixtures::{assert_controlled_by, edit};
use crate::harness::*;
use bylaw::sandbox::NODE_NAME;
use std::fs;

/// A shipped rule at work on its example.
struct Operator {
    engine: Engine,
    world: World,
    file: &'static str,
    parent: &'static str,
    children: &'static [&'static str],
}

impl Operator {
    /// Applies the example and waits for it.
    fn start(file: &'static str, parent: &'static str, children: &'static [&'static str]) -> Self {
        let world = World::new();
        let operator = Self { engine: Self::launch(&world, file).start(), world, file, parent, children };
        let world = &operator.world;
        eventually("kubectl to know the kind", || {
            let output = world.kubectl_command(&format!("apply -f examples/{file}")).output().unwrap();
            output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
        });
        world.kubectl(&format!("wait {parent} --for=condition=Ready --timeout=90s"));
        for child in children {
            assert_controlled_by(&world.get(child), &world.get(parent));
        }
        operator
    }

    fn launch<'a>(world: &'a World, file: &str) -> Launch<'a> {
        world.engine().rules(repository("rules").join(file)).args("--namespace $NS")
    }

    fn pod_spec(&self) -> Value {
        self.world.get(self.children[0])["spec"]["template"]["spec"].clone()
    }

    fn change(&self, spec: &str) {
        self.world.kubectl(&format!(r#"patch {} --type=merge -p {{"spec":{spec}}}"#, self.parent));
    }

    fn scales_to(&self, size: u64) {
        self.change(&format!(r#"{{"size":{size}}}"#));
        self.world.wait(self.children[0], "/status/readyReplicas", size);
        self.world.ready(self.parent);
    }

    fn refuses(&self, spec: &str, cause: &str) {
        let patch = format!(r#"patch {} --type=merge -p {{"spec":{spec}}}"#, self.parent);
        let output = self.world.kubectl_command(&patch).output().unwrap();
        assert!(!output.status.success());
        assert_says(&String::from_utf8_lossy(&output.stderr), &[cause]);
    }

    fn lists_its_pods(&self, count: usize) {
        self.world.wait_for(self.parent, "to list its pods", |parent| {
            let pods = self.world.list("pod");
            let names = pods.iter().map(|pod| pod["metadata"]["name"].clone());
            pods.len() == count && parent["status"]["nodes"] == Value::from_iter(names)
        });
    }

    #[track_caller]
    fn wait_for_pods(&self, what: &str, may_stay: impl Fn(&Value) -> bool) {
        after_collection(&format!("the pods {what}"), || {
            self.world.list("pod").iter().find(|pod| !may_stay(pod)).map_or(Ok(()), |pod| Err(format!("{pod:#}")))
        });
    }

    /// What holds for every operator: kubectl's views, repair, a stop and a restart, and at last deletion.
    fn lives_and_dies(mut self, field: &str) -> Self {
        let (world, parent) = (&self.world, self.parent);
        let (kind, name) = parent.split_once('/').unwrap();
        self.engine.settle();
        world.ready(parent);
        assert_says(&world.kubectl(&format!("get {kind}")), &["READY", "REASON", "AGE", name, "True"]);
        assert_says(&world.kubectl(&format!("describe {parent}")), &["Conditions:", "Observed Generation:"]);
        until("kubectl to explain the kind", || {
            let output = world.kubectl_command(&format!("explain {kind}.spec")).output().unwrap();
            String::from_utf8_lossy(&output.stdout).contains(field)
        });

        let old_pods = world.list("pod");
        for child in self.children {
            let old = world.get(child);
            world.kubectl(&format!("delete {child} --wait=false"));
            world.replaced(child, &old);
        }
        // A rule that lists its pods writes its status when an old one goes.
        self.wait_for_pods("to be replaced", |pod| old_pods.iter().all(|old| uid(old) != uid(pod)));
        self.engine.settle();
        world.ready(parent);
        self.engine.assert_quiet();

        let before: Vec<_> = self.children.iter().map(|child| world.get(child)).collect();
        self.engine.stop();
        self.engine = Self::launch(world, self.file).start();
        self.engine.assert_quiet();
        assert!(self.engine.user.writes().is_empty(), "writes after a restart: {:#?}", self.engine.user.writes());
        for (child, before) in self.children.iter().zip(&before) {
            assert_eq!(uid(&world.get(child)), uid(before));
        }

        world.kubectl(&format!("delete -f examples/{} --timeout=90s", self.file));
        self.children.iter().for_each(|child| world.collected(child));
        self.wait_for_pods("to go", |_| false);
        self
    }
}

#[test]
fn demo_runs_nginx_behind_a_service_and_lists_its_pods() {
    let demo = Operator::start("demo.yaml", "demo/demo-sample", &["deployment/demo-sample", "service/demo-sample"]);
    let container = &demo.pod_spec()["containers"][0];
    assert_eq!((&container["image"], &container["ports"][0]["containerPort"]), (&json!("nginx:latest"), &json!(80)));
    let service = &demo.world.get("service/demo-sample")["spec"];
    assert_eq!((&service["type"], &service["ports"][0]["port"]), (&json!("ClusterIP"), &json!(80)));
    assert_eq!(service["selector"], json!({"app": "demo-sample"}));
    demo.lists_its_pods(1);
    demo.scales_to(3);
    demo.lists_its_pods(3);
    assert_says(&demo.world.kubectl("get demoes"), &["SIZE"]);
    demo.refuses(r#"{"size":null}"#, "Required");
    demo.lives_and_dies("How many pods");
}

#[test]
fn mackerel_runs_an_agent_on_every_node_with_its_key_from_a_secret() {
    let mackerel = Operator::start("mackerel.yaml", "mackerel/example-mackerel", &["daemonset/example-mackerel"]);
    let pod = mackerel.pod_spec();
    assert_eq!(pod["containers"][0]["image"], "mackerel/mackerel-agent:latest");
    assert_eq!(
        pod["containers"][0]["env"],
        json!([
            {"name": "apikey", "valueFrom": {"secretKeyRef": {"name": "mackerel", "key": "apikey"}}},
            {"name": "opts", "value": "-role=kubernetes:node"},
            {"name": "enable_docker_plugin", "value": "1"},
        ])
    );
    for (index, path) in ["/var/run/docker.sock", "/var/lib/mackerel-agent/"].into_iter().enumerate() {
        assert_eq!(pod["volumes"][index]["hostPath"]["path"], path);
        assert_eq!(pod["containers"][0]["volumeMounts"][index]["mountPath"], path);
    }
    mackerel.change(r#"{"size":3,"role":"shop:web"}"#);
    mackerel.world.wait(mackerel.children[0], "/spec/template/spec/containers/0/env/1/value", "-role=shop:web");
    mackerel.world.ready(mackerel.parent);
    mackerel.lists_its_pods(1);
    mackerel.lives_and_dies("apiKeySecret");
}

#[test]
fn ochacafe_applies_a_changed_image_and_names_each_node_once() {
    let cafe = Operator::start("ochacafe.yaml", "ochacafe/ochacafe-sample", &["deployment/ochacafe-sample"]);
    assert_eq!(cafe.world.get(cafe.children[0])["status"]["readyReplicas"], 2);
    cafe.world.wait(cafe.parent, "/status/nodes", json!([NODE_NAME]));
    cafe.change(r#"{"image":"httpd"}"#);
    cafe.world.wait(cafe.children[0], "/spec/template/spec/containers/0/image", "httpd");
    cafe.scales_to(1);
    assert_says(&cafe.world.kubectl("get ochacaves"), &["ochacafe-sample"]);
    cafe.lives_and_dies("image");
}

#[test]
fn memcached_is_locked_down_reports_availability_and_announces_its_deletion() {
    let mut cache = Operator::start("memcached.yaml", "memcached/memcached-sample", &["deployment/memcached-sample"]);
    let pod = cache.pod_spec();
    assert_eq!(pod["containers"][0]["image"], "memcached:1.6-alpine");
    assert_eq!(pod["containers"][0]["command"], json!(["memcached", "-m", "64", "-o", "modern", "-v", "-p", "11211"]));
    assert_eq!(pod["securityContext"], json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}));
    assert_eq!(
        pod["containers"][0]["securityContext"],
        json!({"runAsUser": 1001, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}})
    );
    assert_eq!(condition(&cache.world.get(cache.parent), "Available")["status"], "True");
    cache.scales_to(2);
    cache.refuses(r#"{"size":6}"#, "less than or equal to 5");

    cache.engine.stop();
    let mut other = Operator::launch(&cache.world, cache.file).env("MEMCACHED_IMAGE", "memcached:other").start();
    cache.world.wait(cache.children[0], "/spec/template/spec/containers/0/image", "memcached:other");
    other.stop();
    cache.engine = Operator::launch(&cache.world, cache.file).start();
    cache.world.wait(cache.children[0], "/spec/template/spec/containers/0/image", "memcached:1.6-alpine");
    cache.world.rolled_out(cache.children[0]);

    // Someone else's finalizer keeps a deleted parent in view.
    let example = fs::read_to_string(repository("examples/memcached.yaml")).unwrap();
    cache.world.apply(&edit(&example, "name: memcached-sample", "name: held\n  finalizers: [test.example/hold]"));
    cache.world.ready("memcached/held");
    cache.world.delete("memcached/held");
    let held = cache.world.wait("memcached/held", "/metadata/finalizers", json!(["test.example/hold"]));
    let degraded = condition(&held, "Degraded");
    assert_eq!((&degraded["status"], &degraded["reason"]), (&json!("True"), &json!("Finalizing")));
    cache.world.patch("memcached/held", "metadata: {finalizers: null}");

    cache.lives_and_dies("containerPort").world.warned("memcached/memcached-sample", "Deleting", &[]);
}

#[test]
fn start_runs_one_nginx_under_the_names_that_the_parent_chooses() {
    let start =
        Operator::start("nginx.yaml", "start/start-sample", &["deployment/nginx-sample", "service/nginx-service"]);
    assert_eq!(start.world.get("deployment/nginx-sample")["spec"]["replicas"], 1);
    assert_eq!(start.world.get("service/nginx-service")["spec"]["ports"][0]["port"], 8080);
    start.change(r#"{"serviceName":"renamed"}"#);
    start.world.appears("service/renamed");
    start.world.gone("service/nginx-service");
    start.change(r#"{"serviceName":null}"#);
    start.world.appears("service/nginx-service");
    start.lives_and_dies("deploymentName");
}

#[test]
fn a_sixth_operator_dropped_into_the_folder_serves_its_first_parent() {
    let world = World::new();
    for file in ["demo.yaml", "mackerel.yaml", "memcached.yaml", "nginx.yaml", "ochacafe.yaml"] {
        fs::copy(repository("rules").join(file), world.rules().join(file)).unwrap();
    }
    let engine = world.engine().args("--namespace $NS").start();
    assert_eq!(engine.logged("rule loaded"), 5);
    world.widget_rule(crate::fixtures::CONFIG);
    crate::fixtures::assert_serves(&world, "sixth");
    assert_eq!(engine.logged("rule loaded"), 6);
}
