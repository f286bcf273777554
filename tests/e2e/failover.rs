//! Two replicas in pods: the leader is stopped, and later killed, while parents are being edited.

use std::fs::{self, File};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use serde_json::{Value, json};

use crate::node::NODE;
use crate::shell::{eventually, stdout_of};
use crate::user::{Namespace, install};

const RULE: &str = r#"
watch: {apiVersion: e2e.example.com/v1, kind: Counter}
crd:
  spec: {value: integer}
children:
  copy:
    template: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {copy: "yes"}}, data: {value: "{{ spec.value }}"}}
"#;
const PARENTS: usize = 5;
const LEASE: SignedDuration = SignedDuration::from_secs(15);

#[test]
#[ignore = "needs a kubelet: use tests/e2e/run"]
fn a_standby_takes_over_from_a_stopped_or_killed_leader_with_no_change_lost_and_never_two_writers() {
    let rule = NODE.write("counter.yaml", RULE);
    install(&["--rules", rule.to_str().unwrap(), "--namespace", "failover", "--replicas", "2"]);
    let namespace = Namespace("failover");
    namespace.wait_for(
        "crd counters.e2e.example.com",
        r#".status.conditions[?(@.type=="Established")].status"#,
        "True",
    );

    let log = fail_over(&namespace, 0, |pod| {
        // Opened first, since it goes with the pod.
        let uid = namespace.kubectl(&format!("get pod {pod} -o jsonpath={{.metadata.uid}}"));
        let log = File::open(format!("/var/log/pods/failover_{pod}_{uid}/bylaw/0.log")).unwrap();
        namespace.kubectl(&format!("delete pod {pod} --wait=false"));
        log
    });
    fail_over(&namespace, 1000, |pod| {
        let container = namespace.get(&format!("pod {pod}"))["status"]["containerStatuses"][0]["containerID"].clone();
        let container = container.as_str().unwrap().trim_start_matches("containerd://");
        // Frozen first, and its pod deleted, so that the kubelet does not start it again under the same name.
        stdout_of(NODE.ctr().args(["tasks", "kill", "--signal", "SIGSTOP", container]));
        namespace.kubectl(&format!("delete pod {pod} --grace-period=1 --wait=false"));
    });

    let writes = writes();
    let terms: Vec<_> = writes.iter().filter(|write| !write.to_lease).collect();
    let terms: Vec<_> = terms.chunk_by(|a, b| a.pod == b.pod).collect();
    assert_eq!(
        terms.len(),
        3,
        "three leaders write one after another: {:?}",
        terms.iter().map(|t| t[0]).collect::<Vec<_>>()
    );
    let elected = |pod: &str| writes.iter().find(|write| write.to_lease && write.pod == pod).unwrap().received;
    for pair in terms.windows(2) {
        let (last_answered, next) = (pair[0].iter().map(|write| write.answered).max().unwrap(), pair[1][0]);
        assert!(last_answered < elected(&next.pod) && elected(&next.pod) < next.received, "{next:?} overlaps");
    }
    let last_of = |pod: &str| writes.iter().rfind(|write| write.to_lease && write.pod == pod).unwrap().received;
    let [released, ran_out] = [0, 1].map(|n| elected(&terms[n + 1][0].pod).duration_since(last_of(&terms[n][0].pod)));
    assert!(released < LEASE, "the stopped leader did not release its Lease: {released:#}");
    assert!(ran_out >= LEASE, "the killed leader's Lease was taken before it ran out: {ran_out:#}");
    let signalled = signalled(log);
    let [released, taken, served] = [last_of(&terms[0][0].pod), elected(&terms[1][0].pod), terms[1][0].received]
        .map(|moment| moment.duration_since(signalled).as_secs_f64());
    eprintln!("After SIGTERM: Lease released {released:.2} s, taken {taken:.2} s, next parent served {served:.2} s");
}

/// When the engine logged that it was stopping.
fn signalled(log: File) -> Timestamp {
    let log = io::read_to_string(log).unwrap();
    let line = log.lines().find(|line| line.ends_with(" stopping")).unwrap_or_else(|| panic!("no clean stop: {log}"));
    line.split(' ').next().unwrap().parse().unwrap()
}

/// Ends the leader amid edits, and waits for the last edit to reach the children.
fn fail_over<T>(namespace: &Namespace, first_value: usize, end: impl FnOnce(&str) -> T) -> T {
    namespace.wait_for("pods", ".items[*].status.containerStatuses[*].ready", "true true");
    set_all(namespace, first_value);
    wait_for_copies(namespace, first_value);
    let old_leader = leader(namespace);

    let done = AtomicBool::new(false);
    let (ended, last_value) = std::thread::scope(|scope| {
        let editor = scope.spawn(|| {
            let values = (first_value + 1..first_value + 1000).inspect(|value| set_all(namespace, *value));
            values.into_iter().find(|_| done.load(Ordering::SeqCst)).expect("the leader changes")
        });
        let ended = end(&old_leader);
        eventually(|| match leader(namespace) {
            holder if holder.is_empty() || holder == old_leader => Err(format!("the Lease is held by {holder:?}")),
            _ => Ok(()),
        });
        done.store(true, Ordering::SeqCst);
        (ended, editor.join().unwrap())
    });
    wait_for_copies(namespace, last_value);
    // One parent is made for each edit and never touched again, so no later edit can hide a lost one.
    eventually(|| {
        let copies = namespace.kubectl("get configmaps --selector copy -o name");
        let lost = (first_value..=last_value).find(|value| !copies.contains(&format!("/once-{value}\n")));
        lost.map_or(Ok(()), |value| Err(format!("the parent once-{value} has no child")))
    });
    ended
}

/// Not through kubectl, which is too slow to be sure of an edit while nobody leads.
fn set_all(namespace: &Namespace, value: usize) {
    let kind = GroupVersionKind::gvk("e2e.example.com", "v1", "Counter");
    let mut parent = json!({"apiVersion": kind.api_version(), "kind": kind.kind, "spec": {"value": value}});
    let names = (0..PARENTS).map(|index| format!("edited-{index}")).chain([format!("once-{value}")]);
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let client = bylaw::sandbox::client(&NODE.sandbox.kubeconfig()).await.unwrap();
        let api = Api::<DynamicObject>::namespaced_with(client, namespace.0, &ApiResource::from_gvk(&kind));
        for name in names {
            parent["metadata"] = json!({"name": name});
            api.patch(&name, &PatchParams::apply("e2e"), &Patch::Apply(&parent)).await.unwrap();
        }
    });
    std::thread::sleep(std::time::Duration::from_millis(200));
}

fn wait_for_copies(namespace: &Namespace, value: usize) {
    for index in 0..PARENTS {
        namespace.wait_for(&format!("configmap edited-{index}"), ".data.value", &value.to_string());
    }
}

/// The name of the pod that holds the Lease, or nothing.
fn leader(namespace: &Namespace) -> String {
    let holder = namespace.kubectl("get lease bylaw -o jsonpath={.spec.holderIdentity}");
    holder.split('_').next().unwrap_or_default().to_owned()
}

#[derive(Debug)]
struct Write {
    pod: String,
    to_lease: bool,
    received: Timestamp,
    answered: Timestamp,
}

/// The operator's accepted writes, by the time that they arrived. A pod's token names the pod.
fn writes() -> Vec<Write> {
    let log = fs::read_to_string(NODE.sandbox.folder().join("audit.log")).unwrap();
    let entries = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut writes: Vec<_> = entries
        .filter(|entry| entry["user"]["username"] == "system:serviceaccount:failover:bylaw")
        .filter(|entry| ["create", "update", "patch", "delete"].iter().any(|verb| entry["verb"] == *verb))
        .filter(|entry| entry["responseStatus"]["code"].as_u64() < Some(300))
        .map(|entry| Write {
            pod: entry["user"]["extra"]["authentication.kubernetes.io/pod-name"][0].as_str().unwrap().to_owned(),
            to_lease: entry["objectRef"]["resource"] == "leases",
            received: entry["requestReceivedTimestamp"].as_str().unwrap().parse().unwrap(),
            answered: entry["stageTimestamp"].as_str().unwrap().parse().unwrap(),
        })
        .collect();
    writes.sort_by_key(|write| write.received);
    writes
}
