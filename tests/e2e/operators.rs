//! The shipped operators, installed from `deploy/` and serving real programs.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};

use crate::images::{BYLAW, MEMCACHED, NGINX, NGINX_GREETING, STAND_IN};
use crate::node::{NODE, NODE_NAME};
use crate::shell::{eventually, stdout_of};
use crate::user::{Namespace, install};

const GREETING_RULE: &str = r#"
watch: {apiVersion: e2e.example.com/v1, kind: Greeting}
crd:
  spec: {name: string}
children:
  card:
    template: {apiVersion: v1, kind: ConfigMap, data: {text: "Hello, {{ spec.name }}"}}
"#;

#[test]
#[ignore = "needs a kubelet: use tests/e2e/run"]
fn the_pod_from_deploy_serves_the_shipped_rules_and_then_an_added_one_without_a_restart() {
    let operator = install_from_deploy();
    let pod = operator.get("pods")["items"][0].clone();
    assert_eq!(pod["spec"]["serviceAccountName"], "bylaw");

    let apps = Namespace::create("apps");
    a_start_gives_an_nginx_that_answers_through_its_service(&apps);
    a_memcached_stores_and_returns_a_key(&apps);
    a_mackerel_runs_its_agent_on_the_node(&apps);
    an_ochacafe_names_its_node(&apps);
    a_rule_added_to_the_config_map_serves_parents(&apps);
    a_broken_rule_shows_in_a_metric_and_an_event(&operator);

    let pods = operator.get("pods")["items"].clone();
    assert_eq!(pods.as_array().unwrap().len(), 1);
    assert_eq!(pods[0]["metadata"]["uid"], pod["metadata"]["uid"]);
    assert_eq!(pods[0]["status"]["containerStatuses"][0]["restartCount"], 0);
}

/// Through an overlay that names the image, as the deployment guide has it.
fn install_from_deploy() -> Namespace {
    let (image, tag) = BYLAW.split_once(':').unwrap();
    let overlay = json!({"resources": ["deploy"], "images": [{"name": "bylaw", "newName": image, "newTag": tag}]});
    let folder = NODE.write("overlay/kustomization.yaml", &overlay.to_string()).with_file_name("");
    stdout_of(Command::new("cp").args(["-r", "deploy"]).arg(&folder));
    stdout_of(NODE.sandbox.kubectl().args(["apply", "-k"]).arg(&folder));

    let operator = Namespace("bylaw-system");
    operator.kubectl(&format!("set env deployment/bylaw MEMCACHED_IMAGE={MEMCACHED}"));
    operator.kubectl("rollout status deployment/bylaw --timeout=240s");
    operator.wait_for("pods", ".items[*].status.phase", "Running");
    operator
}

fn a_start_gives_an_nginx_that_answers_through_its_service(apps: &Namespace) {
    apps.apply(&sample("nginx", json!({"image": NGINX})));
    apps.wait_until_ready("start/start-sample");
    let service = apps.get("service nginx-service");
    let page = exchange(&service["spec"]["clusterIP"], 8080, "GET / HTTP/1.0\r\n\r\n");
    assert!(page.starts_with("HTTP/1.1 200") && page.ends_with(NGINX_GREETING), "{page}");
}

fn a_memcached_stores_and_returns_a_key(apps: &Namespace) {
    apps.apply(&sample("memcached", json!({})));
    apps.wait_until_ready("memcached/memcached-sample");
    let pods = apps.get("pods -l app.kubernetes.io/name=memcached");
    let answer = exchange(&pods["items"][0]["status"]["podIP"], 11211, "set key 0 0 5\r\nvalue\r\nget key\r\nquit\r\n");
    assert_eq!(answer, "STORED\r\nVALUE key 0 5\r\nvalue\r\nEND\r\n");
}

fn a_mackerel_runs_its_agent_on_the_node(apps: &Namespace) {
    apps.kubectl("create secret generic mackerel --from-literal=apikey=not-a-real-key");
    apps.apply(&sample("mackerel", json!({"image": STAND_IN})));
    apps.wait_until_ready("mackerel/example-mackerel");
    let pod = &apps.get("pods -l app=mackerel-agent")["items"][0];
    assert_eq!(pod["spec"]["nodeName"], NODE_NAME);
    let name = pod["metadata"]["name"].as_str().unwrap();
    apps.wait_for("mackerel/example-mackerel", ".status.nodes[*]", name);
    assert_eq!(apps.kubectl(&format!("exec {name} -- env")).matches("apikey=not-a-real-key\n").count(), 1);
}

fn an_ochacafe_names_its_node(apps: &Namespace) {
    apps.apply(&sample("ochacafe", json!({"image": NGINX})));
    apps.wait_until_ready("ochacafe/ochacafe-sample");
    apps.wait_for("ochacafe/ochacafe-sample", ".status.nodes[*]", NODE_NAME);
}

fn a_rule_added_to_the_config_map_serves_parents(apps: &Namespace) {
    let rules = NODE.write("rules/greeting.yaml", GREETING_RULE).with_file_name("");
    for rule in fs::read_dir("rules").unwrap().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        fs::copy(rule.path(), rules.join(rule.file_name())).unwrap();
    }
    install(&["--rules", rules.to_str().unwrap()]);

    apps.apply("{apiVersion: e2e.example.com/v1, kind: Greeting, metadata: {name: first}, spec: {name: world}}");
    apps.wait_until_ready("greeting/first");
    assert_eq!(apps.get("configmap first")["data"]["text"], "Hello, world");
}

fn a_broken_rule_shows_in_a_metric_and_an_event(operator: &Namespace) {
    operator.kubectl(r#"patch configmap bylaw-rules --patch {"data":{"greeting.yaml":"wach:\u0020{}"}}"#);
    let events = "events --field-selector reason=RuleFailed";
    eventually(|| {
        let told = operator.kubectl(&format!("get {events}"));
        if told.contains("wach") { Ok(()) } else { Err(told) }
    });
    operator.wait_for(events, ".items[0].involvedObject.kind", "Pod");
    let service = operator.get("service bylaw-metrics");
    let metrics = exchange(&service["spec"]["clusterIP"], 8080, "GET /metrics HTTP/1.0\r\n\r\n");
    assert!(metrics.lines().any(|line| line == "bylaw_rules_in_error 1"), "{metrics}");
}

/// The shipped sample parent, with images that this cluster has.
fn sample(name: &str, fields: Value) -> String {
    let mut parent: Value =
        serde_saphyr::from_str(&fs::read_to_string(format!("examples/{name}.yaml")).unwrap()).unwrap();
    parent["spec"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    parent.to_string()
}

/// Sends a request and reads until the server hangs up.
fn exchange(address: &Value, port: u16, request: &str) -> String {
    let address = SocketAddr::new(address.as_str().unwrap().parse().unwrap(), port);
    let once = || -> std::io::Result<String> {
        let mut stream = TcpStream::connect_timeout(&address, Duration::from_secs(2))?;
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        stream.write_all(request.as_bytes())?;
        let mut answer = String::new();
        stream.read_to_string(&mut answer)?;
        Ok(answer)
    };
    eventually(|| once().map_err(|error| format!("{address}: {error}")))
}
