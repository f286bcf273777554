//! A kubeconfig that works for kubectl works for bylaw, and many watches need few connections.

use crate::fixtures::*;
use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Output;

/// A user's kubeconfig, to make others from.
struct Original<'a> {
    world: &'a World,
    config: Value,
}

impl Original<'_> {
    fn of<'a>(world: &'a World, user: &User) -> Original<'a> {
        Original { world, config: serde_json::from_slice(&fs::read(&user.kubeconfig).unwrap()).unwrap() }
    }

    fn field(&self, section: &str, name: &str) -> &str {
        self.config[format!("{section}s")][0][section][name].as_str().unwrap()
    }

    fn pem(&self, section: &str, name: &str) -> String {
        String::from_utf8(BASE64_STANDARD.decode(self.field(section, name)).unwrap()).unwrap()
    }

    fn server(&self) -> SocketAddr {
        self.field("cluster", "server").trim_start_matches("https://").parse().unwrap()
    }

    /// Writes it with other fields of its `cluster` and its `user`. A null removes one.
    fn with(&self, changes: &Value) -> PathBuf {
        let mut config = self.config.clone();
        for (section, changes) in changes.as_object().unwrap() {
            let fields = config[format!("{section}s")][0][section].as_object_mut().unwrap();
            fields.extend(changes.as_object().unwrap().clone());
            fields.retain(|_, value| !value.is_null());
        }
        let path = self.world.folder.join("changed.kubeconfig");
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// What kubectl and bylaw make of it, after a file in `KUBECONFIG` that does not exist.
    fn try_with(&self, changes: &Value, variables: &[(&str, &str)]) -> [Output; 2] {
        let list = std::env::join_paths([self.world.folder.join("absent"), self.with(changes)]).unwrap();
        [self.world.kubectl_command("get configmaps"), self.world.bylaw("status -n $NS")].map(|mut command| {
            let command = command.env_clear().env("HOME", &self.world.folder).env("KUBECONFIG", &list);
            command.envs(variables.iter().copied()).output().unwrap()
        })
    }
}

/// A user with no credential but a plugin that runs this script.
fn plugin(script: &str) -> Value {
    let (version, args) = ("client.authentication.k8s.io/v1", ["-c", script]);
    let exec = json!({"apiVersion": version, "command": "/bin/sh", "args": args, "interactiveMode": "Never"});
    json!({"client-certificate-data": null, "client-key-data": null, "exec": exec})
}

fn credential(status: Value) -> String {
    json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}).to_string()
}

#[test]
fn what_works_for_kubectl_works() {
    let world = World::bare();
    let original = Original::of(&world, &world.user(Access::Everything));
    let write = |name: &str, text: &str| {
        fs::write(world.folder.join(name), text).unwrap();
        world.folder.join(name).display().to_string()
    };
    let roots = write("roots.pem", &original.pem("cluster", "certificate-authority-data"));
    let [certificate, key] = ["client-certificate-data", "client-key-data"].map(|field| original.pem("user", field));
    let issued = write("issued", &credential(json!({"clientCertificateData": certificate, "clientKeyData": key})));
    let runs = write("runs", "");
    let (head, tail) = original.field("user", "client-key-data").split_at(64);
    let [socks, connect] = [Handshake::Socks, Handshake::Connect].map(|it| Relay::start(original.server(), it));
    let (proxy_url, plain) = (format!("me:p%40ss@{}", connect.address), world.proxy());
    let plain_config: Value = serde_json::from_slice(&fs::read(&plain.kubeconfig).unwrap()).unwrap();
    let plain_server = plain_config["clusters"][0]["cluster"]["server"].as_str().unwrap().replace("http://", "");
    let no_authority = json!({"certificate-authority-data": null});
    for (changes, variables) in [
        (json!({"cluster": {"proxy-url": format!("socks5://{}", socks.address)}}), &[("NO_PROXY", "*")][..]),
        (
            json!({"cluster": {"server": "https://api.invalid", "tls-server-name": "127.0.0.1"}}),
            &[("https_proxy", &proxy_url), ("NO_PROXY", "a.invalid,")],
        ),
        (json!({"cluster": {"server": plain_server}}), &[]),
        (json!({"cluster": no_authority}), &[("SSL_CERT_FILE", &roots)]),
        (json!({"cluster": {"certificate-authority-data": null, "certificate-authority": "roots.pem"}}), &[]),
        (json!({"cluster": {"certificate-authority-data": "", "insecure-skip-tls-verify": true}}), &[]),
        (json!({"user": {"token": "", "tokenFile": "", "as": "", "client-key-data": format!("{head}\n{tail}")}}), &[]),
        (json!({"user": plugin(&format!("echo >>{runs}; /bin/cat {issued}"))}), &[]),
    ] {
        for output in original.try_with(&changes, variables) {
            assert!(output.status.success(), "{changes}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
    assert!(socks.connections() >= 2 && connect.connections() >= 2);
    assert_eq!(fs::read_to_string(runs).unwrap(), "\n\n", "each program runs the plugin once");
}

#[test]
fn what_cannot_work_is_told_in_one_line_without_a_credential() {
    let world = World::new();
    let original = Original::of(&world, &world.user(Access::Everything));
    let (connect, server) = (Relay::start(original.server(), Handshake::Connect), original.server());
    let stranger = rcgen::generate_simple_self_signed(["stranger".into()]).unwrap();
    let [certificate, key] =
        [stranger.cert.pem(), stranger.signing_key.serialize_pem()].map(|it| BASE64_STANDARD.encode(it));
    let broken = credential(json!({"token": "hunter2\u{1}"}));
    for (changes, wanted) in [
        (json!({"cluster": {"server": format!("http://{server}")}}), "no Kubernetes API"),
        (json!({"cluster": {"server": "https://me:hunter2@"}}), "neither an http or https URL"),
        (json!({"cluster": {"proxy-url": format!("http://me:hunter2@{}", connect.address)}}), "the proxy http://127."),
        (json!({"cluster": {"certificate-authority-data": certificate}}), "UnknownIssuer"),
        (json!({"cluster": {"certificate-authority-data": "aGk="}}), "holds no certificate"),
        (json!({"cluster": {"certificate-authority-data": null}}), "no root certificates"),
        (json!({"user": {"client-key-data": key}}), "does not belong"),
        (json!({"user": {"token": "hunter2\nmore"}}), "line break"),
        (json!({"user": plugin(&format!("printf %s '{broken}'"))}), "control character"),
        (json!({"user": plugin("echo hunter2; printf 'log\\nin' >&2; exit 3")}), "log in"),
    ] {
        let mut bylaw = world.bylaw("status");
        let output =
            bylaw.env("KUBECONFIG", original.with(&changes)).env("SSL_CERT_FILE", "/dev/null").output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert_eq!((output.status.code(), said.lines().count()), (Some(1), 1), "{changes}: {said}");
        assert!(said.contains(wanted) && !said.contains("hunter2"), "{changes}: {said}");
    }
}

/// An engine's arguments for so many namespaces, of which only the last exists: the world's own.
fn namespaces(count: usize) -> String {
    format!("--namespace {}$NS", String::from_iter((1..count).map(|number| format!("a{number},"))))
}

#[test]
fn many_watches_share_a_few_connections_and_one_that_falls_silent_is_replaced() {
    let world = World::bare();
    world.widget_rule(CONFIG);
    let user = world.user(Access::Everything);
    let original = Original::of(&world, &user);
    let relay = Relay::start(original.server(), Handshake::None);
    let kubeconfig = original.with(&json!({"cluster": {"server": format!("https://{}", relay.address)}}));
    let engine = world.engine().user(&user).kubeconfig(kubeconfig).args(&namespaces(150)).start();
    assert_serves(&world, "before");
    let files = fs::read_dir(format!("/proc/{}/fd", engine.pid())).unwrap().count();
    assert!(files < 150, "{files} open files for 300 watches");

    let lists = || engine.metric("bylaw_api_requests_total", &[r#"verb="list""#, r#"code="200""#]);
    let before = lists();
    relay.silence_http2();
    until("the watches that shared a connection to list again", || lists() >= before + 250.0);
    assert_serves(&world, "after");
}

#[test]
fn many_watches_work_without_http2() {
    let world = World::new();
    world.widget_rule(CONFIG);
    let proxy = world.proxy();
    let engine = world.engine().through(&proxy).args(&namespaces(25)).start();
    assert_serves(&world, "a");
    assert_eq!(engine.logged("WARN"), 0);
}
