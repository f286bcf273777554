//! The PostgreSQL example with a real server, real volumes and real backups.

use std::fs;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::json;

use crate::images::POSTGRES;
use crate::node::{NODE, NODE_NAME};
use crate::shell::{attempt, eventually, stdout_of};
use crate::user::{Namespace, install};

#[test]
#[ignore = "needs a kubelet: use tests/e2e/run"]
fn a_row_survives_changes_the_parents_deletion_and_rotations_of_the_password() {
    install(&["--rules", "examples/postgres/rule.yaml", "--namespace", "postgres-operator"]);
    let _operator = Namespace("postgres-operator");
    let shop = Namespace::create("shop");
    shop.kubectl("label namespace shop pod-security.kubernetes.io/enforce=restricted");
    let backups = provide_volumes(&shop);

    apply_and_wait(&shop, POSTGRES[0], 50);
    let client = Client::start(&shop);
    client.sql("CREATE TABLE orders (item text); INSERT INTO orders VALUES ('a blue teapot')");
    let refusal = attempt(&mut shop.command("exec -n default client -- env PGPASSWORD=wrong psql -c SELECT"), b"");
    assert!(refusal.unwrap_err().contains("password authentication failed"));

    let first_job = shop.get("job orders-upgrade");
    apply_and_wait(&shop, POSTGRES[0], 60);
    assert_eq!(client.sql("SHOW max_connections"), "60\n");
    assert_eq!(shop.get("job orders-upgrade")["metadata"]["uid"], first_job["metadata"]["uid"]);

    apply_and_wait(&shop, POSTGRES[1], 60);
    let job = shop.get("job orders-upgrade");
    assert_eq!(job["spec"]["template"]["spec"]["containers"][0]["image"], POSTGRES[1]);
    assert_eq!(job["status"]["succeeded"], 1);

    shop.kubectl("create job scheduled --from=cronjob/orders-backup");
    shop.wait_for("job scheduled", ".status.succeeded", "1");
    client.sql("INSERT INTO orders VALUES ('a late saucer')");

    shop.kubectl("delete postgres orders --timeout=240s");
    shop.wait_for("statefulsets,services,cronjobs,pods", ".items[*].metadata.name", "");
    let dumps: Vec<_> = fs::read_dir(backups).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(dumps.len(), 1, "the last backup replaces the scheduled one, as only one is kept: {dumps:?}");
    let mut restore = shop.command("exec -n default -i client -- pg_restore --file=-");
    assert!(attempt(&mut restore, &fs::read(&dumps[0]).unwrap()).unwrap().contains("a late saucer"));

    apply_and_wait(&shop, POSTGRES[1], 60);
    assert_eq!(client.sql("SELECT item FROM orders ORDER BY item"), "a blue teapot\na late saucer\n");
    assert_eq!(shop.get("secret orders-connection")["data"], client.secret);

    follows_rotations(&shop, &client);
}

/// A schedule that is moved to a later minute of the past has fired again, so no test waits for the clock.
fn follows_rotations(shop: &Namespace, client: &Client) {
    let began = Timestamp::now() - SignedDuration::from_hours(1);
    let fire = |minute| {
        let schedule = (began + SignedDuration::from_mins(minute)).strftime("%M %H %d %m *").to_string();
        stdout_of(
            shop.command("patch postgres orders --type=merge -p")
                .arg(json!({"spec": {"rotation": schedule}}).to_string()),
        );
    };
    let stored = |key: &str| {
        let encoded = shop.get("secret orders-connection")["data"][key].take();
        String::from_utf8(BASE64_STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap()
    };
    let other_than =
        |old: &str| eventually(|| Some(stored("PGPASSWORD")).filter(|it| it != old).ok_or("the same".into()));
    let assert_only = |password: &str, old: &str| {
        eventually(|| client.rows(password));
        shop.wait_until_ready("postgres/orders");
        assert_eq!(client.rows(password).unwrap(), "a blue teapot\na late saucer\n");
        assert!(client.rows(old).unwrap_err().contains("password authentication failed"));
    };
    let first = stored("PGPASSWORD");
    fire(0);
    shop.wait_until_ready("postgres/orders");
    assert_eq!(stored("PGPASSWORD"), first);
    fire(1);
    let second = other_than(&first);
    assert_only(&second, &first);

    // The engine dies after the Secret has changed, and before the server has.
    let operator = Namespace("postgres-operator").get("pods")["items"][0]["status"]["containerStatuses"][0].take();
    let container = operator["containerID"].as_str().unwrap().trim_start_matches("containerd://");
    shop.apply("{apiVersion: v1, kind: ResourceQuota, metadata: {name: none}, spec: {hard: {count/jobs.batch: 0}}}");
    fire(2);
    let third = other_than(&second);
    stdout_of(NODE.ctr().args(["tasks", "kill", "--signal", "SIGKILL", container]));
    assert!(client.rows(&third).is_err());
    shop.kubectl("delete resourcequota none");
    assert_only(&third, &second);

    let set_connections = |value| {
        shop.kubectl(&format!(
            r#"patch postgres orders --type=merge -p {{"spec":{{"settings":{{"max_connections":{value}}}}}}}"#
        ))
    };
    set_connections(-1);
    shop.wait_for("pod orders-0", ".status.containerStatuses[0].lastState.terminated.exitCode", "1");
    fire(3);
    let fourth = other_than(&third);
    fire(4);
    eventually(|| {
        let status = shop.get("postgres orders")["status"]["conditions"].to_string();
        if status.contains("waiting to rotate PGPASSWORD") { Ok(()) } else { Err(status) }
    });
    assert_eq!([stored("PGPASSWORD"), stored("PGPASSWORD.previous")], [fourth.clone(), third]);
    set_connections(60);
    assert_only(&other_than(&fourth), &fourth);
}

/// Local volumes for the two claims, bound as late as most storage classes do. Returns the backups' folder.
fn provide_volumes(shop: &Namespace) -> PathBuf {
    shop.apply(
        "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local},
          provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}",
    );
    let on_node = json!({"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE_NAME]});
    // The sizes decide which claim gets which.
    let [_, backups] = [("data", "2Gi"), ("backups", "1Gi")].map(|(name, size)| {
        let folder = NODE.folder.join(name);
        fs::create_dir(&folder).unwrap();
        let spec = json!({
            "storageClassName": "local",
            "capacity": {"storage": size},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": folder},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [on_node]}]}},
        });
        shop.apply(
            &json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": spec})
                .to_string(),
        );
        folder
    });
    backups
}

#[track_caller]
fn apply_and_wait(shop: &Namespace, image: &str, max_connections: u32) {
    let (image, version) = image.split_once(':').unwrap();
    let spec = json!({
        "image": image,
        "version": version,
        "settings": {"max_connections": max_connections},
        "storage": {"size": "2Gi", "className": "local"},
        // The 29th of February, so that the schedule all but never fires during the test.
        "backup": {"keep": 1, "schedule": "0 3 29 2 *"},
    });
    let parent = json!({"apiVersion": "db.example.com/v1alpha1", "kind": "Postgres", "metadata": {"name": "orders"}, "spec": spec});
    shop.apply(&parent.to_string());
    shop.wait_until_ready("postgres/orders");
}

/// A pod in another namespace that keeps the connection Secret as it first was.
struct Client {
    secret: serde_json::Value,
}

impl Client {
    fn start(shop: &Namespace) -> Self {
        let secret = shop.get("secret orders-connection")["data"].clone();
        let container = json!({
            "name": "client",
            "image": POSTGRES[0],
            "command": ["sleep", "1000000"],
            "envFrom": [{"secretRef": {"name": "client"}}],
        });
        let default = Namespace("default");
        for object in [
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "client"}, "data": secret}),
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "client"}, "spec": {"containers": [container]}}),
        ] {
            default.apply(&object.to_string());
        }
        Self { secret }
    }

    fn rows(&self, password: &str) -> Result<String, String> {
        let psql = format!("exec client -- env PGPASSWORD={password} PGCONNECT_TIMEOUT=5 psql -qtA --command");
        attempt(Namespace("default").command(&psql).arg("SELECT item FROM orders ORDER BY item"), b"")
    }

    /// Runs the statements once, when the server can be reached.
    #[track_caller]
    fn sql(&self, statements: &str) -> String {
        let default = Namespace("default");
        eventually(|| attempt(&mut default.command("exec client -- pg_isready"), b""));
        stdout_of(default.command("exec client -- psql --quiet --tuples-only --no-align --command").arg(statements))
    }
}
