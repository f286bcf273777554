//! A credential that is replaced is taken up without a restart.

use crate::fixtures::*;
use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use std::fs;
use std::path::Path;

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn set_user(kubeconfig: &Path, user: Value) {
    let mut config = read_json(kubeconfig);
    config["users"][0]["user"] = user;
    fs::write(kubeconfig, config.to_string()).unwrap();
}

/// Revokes the token that an engine started with. `provide` puts a token in a file, and gives the user that reads it.
fn assert_token_is_renewed(provide: impl Fn(&Path, &str) -> Value) {
    let world = World::new();
    world.widget_rule(CONFIG);
    let (proxy, file) = (world.proxy(), world.folder.join("credential"));
    set_user(&proxy.kubeconfig, provide(&file, "old"));
    let engine = world.engine().through(&proxy).start();
    assert_serves(&world, "before");

    set_user(&proxy.kubeconfig, provide(&file, "new"));
    proxy.inject(|call| (call.token != "new").then_some(Fault::Status(401)));
    assert_serves(&world, "after");
    engine.settle();
    assert_eq!(world.events("widget/a"), [] as [Value; 0]);
}

#[test]
fn a_401_has_a_token_file_read_again() {
    assert_token_is_renewed(|file, token| {
        fs::write(file, format!("{token}\n")).unwrap();
        json!({"tokenFile": file})
    });
}

#[test]
fn a_401_has_an_exec_plugin_run_again_though_its_token_has_not_expired() {
    assert_token_is_renewed(|file, token| {
        let version = "client.authentication.k8s.io/v1";
        let status = json!({"token": token, "expirationTimestamp": "2999-01-01T00:00:00Z"});
        fs::write(file, json!({"apiVersion": version, "kind": "ExecCredential", "status": status}).to_string())
            .unwrap();
        json!({"exec": {"apiVersion": version, "command": "/bin/cat", "args": [file], "interactiveMode": "Never"}})
    });
}

#[test]
fn a_401_has_the_kubeconfig_read_again() {
    assert_token_is_renewed(|_, token| json!({"token": token}));
}

#[test]
fn a_client_certificate_whose_files_are_replaced_is_taken_up() {
    let world = World::new();
    world.widget_rule(CONFIG);
    let [old, new] = [(); 2].map(|()| world.user(Access::Everything));
    let (certificate, key) = (world.folder.join("client.crt"), world.folder.join("client.key"));
    let provide = |user: &User| {
        let user = &read_json(&user.kubeconfig)["users"][0]["user"];
        for (file, field) in [(&certificate, "client-certificate-data"), (&key, "client-key-data")] {
            fs::write(file, BASE64_STANDARD.decode(user[field].as_str().unwrap()).unwrap()).unwrap();
        }
    };
    provide(&old);
    set_user(&old.kubeconfig, json!({"client-certificate": certificate, "client-key": key}));
    let _engine = world.engine().user(&old).args("--leader-elect --leader-election-namespace $NS").start();
    assert_serves(&world, "before");

    provide(&new);
    until("a request with the new certificate", || !new.requests().is_empty());
    assert_serves(&world, "after");
}

#[test]
fn an_exec_plugins_certificate_that_the_server_rejects_is_replaced() {
    let world = World::new();
    world.widget_rule(CONFIG);
    let user = world.user(Access::Everything);
    let decode = |field: &str| {
        let data = &read_json(&user.kubeconfig)["users"][0]["user"][field];
        String::from_utf8(BASE64_STANDARD.decode(data.as_str().unwrap()).unwrap()).unwrap()
    };
    // The server answers a certificate that it does not know as it does one that has ended.
    let unknown = rcgen::generate_simple_self_signed(["unknown".into()]).unwrap();
    let version = "client.authentication.k8s.io/v1";
    for (file, certificate, key) in [
        ("now", unknown.cert.pem(), unknown.signing_key.serialize_pem()),
        ("next", decode("client-certificate-data"), decode("client-key-data")),
    ] {
        let status = json!({"clientCertificateData": certificate, "clientKeyData": key});
        let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
        fs::write(world.folder.join(file), credential.to_string()).unwrap();
    }
    let args = ["-c", "/bin/cat now && /bin/cp next now"];
    set_user(&user.kubeconfig, json!({"exec": {"apiVersion": version, "command": "/bin/sh", "args": args}}));
    let engine = world.engine().user(&user).start();
    assert_serves(&world, "renewed");
    assert_eq!(engine.metric("bylaw_api_requests_total", &[r#"code="401""#]), 1.0);
}
