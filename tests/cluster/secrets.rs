//! Secrets stay secret, and a generated value is generated once.

use crate::fixtures::*;
use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest, Sha256};

const GENERATED: &str = r#"
crd: {spec: {user: string | default="app"}}
children:
  login:
    generate: {password: {length: 24}}
    template: {apiVersion: v1, kind: Secret, stringData: {pair: "{{ spec.user }}:{{ generated.password }}"}}
  client:
    template:
      apiVersion: v1
      kind: Secret
      metadata: {name: "{{ metadata.name }}-client"}
      data: {password: "{{ children.login.data.password }}"}
finalize: {}
"#;

const TOKEN: &str = "correct-horse-battery";
const SOURCE: &str = "lookups: {source: {apiVersion: v1, kind: Secret, name: source}}";

fn decoded(world: &World, secret: &str, key: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(world.get(secret)["data"][key].as_str().unwrap()).unwrap()).unwrap()
}

fn store_token(world: &World, token: &str) {
    let data = BASE64_STANDARD.encode(token);
    world.apply(&format!("{{apiVersion: v1, kind: Secret, metadata: {{name: source}}, data: {{token: '{data}'}}}}"));
}

/// Looks in the log, the metrics, the Events, the parents, and the metadata of the Secrets.
#[track_caller]
fn assert_unseen(world: &World, engine: &Engine, value: &str) {
    let metadata = world.list("secret").into_iter().map(|secret| secret["metadata"].clone());
    let objects = Value::from_iter(metadata.chain(world.list("event")).chain(world.list("widget")));
    let seen = [engine.log(), engine.metrics(), objects.to_string()].join("\n");
    for form in [value.to_owned(), BASE64_STANDARD.encode(value)] {
        let hash: String = Sha256::digest(&form).iter().take(6).map(|byte| format!("{byte:02x}")).collect();
        assert!(!seen.contains(form.trim_end_matches('=')) && !seen.contains(&hash), "{form} shows in:\n{seen}");
    }
}

#[test]
fn a_generated_value_is_random_kept_through_changes_and_shown_nowhere() {
    let world = World::new();
    world.widget_rule(GENERATED);
    let engine = world.engine().args("--log-level debug").start();
    let [password, other] = ["a", "b"].map(|name| {
        world.widget(name, "");
        world.ready(&format!("widget/{name}"));
        decoded(&world, &format!("secret/{name}"), "password")
    });
    assert!(password.len() == 24 && password.chars().all(|letter| letter.is_ascii_alphanumeric()), "{password}");
    assert_ne!(password, other);

    world.widget("a", "user: other");
    world.ready("widget/a");
    assert_eq!(decoded(&world, "secret/a", "pair"), format!("other:{password}"));
    assert_eq!(decoded(&world, "secret/a-client", "password"), password);
    engine.assert_quiet();
    assert_unseen(&world, &engine, &password);
}

#[test]
fn a_value_that_someone_stores_wins_over_the_generated_one() {
    let (world, _engine) = serving(GENERATED, "");
    world.patch("secret/a", "stringData: {password: chosen}");
    world.wait("secret/a-client", "/data/password", BASE64_STANDARD.encode("chosen"));
    world.wait("secret/a", "/data/pair", BASE64_STANDARD.encode("app:chosen"));
}

#[test]
fn a_password_is_generated_once_though_the_engine_is_killed_between_any_two_writes() {
    let world = World::new();
    world.widget_rule(GENERATED);
    for allowed in 0.. {
        let name = format!("after-{allowed}");
        let (parent, secret) = (format!("widget/{name}"), format!("secret/{name}"));
        let proxy = world.proxy();
        let doomed = world.engine().through(&proxy).start();
        doomed.settle();
        let mut writes = 0;
        proxy.inject(move |call| {
            writes += usize::from(call.is_write());
            (call.is_write() && writes > allowed).then_some(Fault::Hang)
        });
        world.widget(&name, "");
        let is_ready = || condition(&world.get(&parent), "Ready")["status"] == "True";
        until("the engine to be stuck or done", || !proxy.injected().is_empty() || is_ready());
        drop(doomed);
        let stored = world.find(&secret).map(|_| decoded(&world, &secret, "password"));
        if is_ready() {
            assert!(allowed >= 3, "two children and the status take three writes");
            break;
        }

        let _engine = world.run();
        world.ready(&parent);
        let password = decoded(&world, &secret, "password");
        assert!(stored.is_none_or(|stored| stored == password), "it changed after {allowed} writes");
        assert_eq!(decoded(&world, &format!("{secret}-client"), "password"), password);
    }
}

#[test]
fn a_password_is_kept_when_the_reply_to_its_write_is_lost() {
    let world = World::new();
    world.widget_rule(GENERATED);
    let proxy = world.proxy();
    let _engine = world.engine().through(&proxy).start();
    let mut first = true;
    proxy.hold(|call| call.is_watch() && call.is_about("secrets"));
    proxy.inject(move |call| {
        let writes_secret = call.is_write() && call.is_about("secrets");
        writes_secret.then(|| if std::mem::take(&mut first) { Fault::LoseReply } else { Fault::Drop })
    });
    world.widget("a", "");
    world.appears("secret/a");
    let password = decoded(&world, "secret/a", "password");
    proxy.inject(|_| None);
    world.appears("secret/a-client");
    proxy.heal();
    world.ready("widget/a");
    assert_eq!(decoded(&world, "secret/a", "password"), password);
}

#[test]
fn a_value_that_the_server_echoes_when_it_refuses_a_secret_shows_nowhere() {
    let world = World::new();
    store_token(&world, TOKEN);
    refuse_all(&world, "Secret", &format!("'{TOKEN} is refused, and so is ' + object.data.token"));
    let copy = r#"children: {copy: {template: {apiVersion: v1, kind: Secret, data: "{{ lookups.source.data }}"}}}"#;
    world.widget_rule(&["crd: {}", SOURCE, copy].join("\n"));
    let engine = world.engine().args("--log-level debug").start();
    world.widget("a", "");
    world.stalled("widget/a", "Invalid", &["children.copy"]);
    world.warned("widget/a", "Invalid", &["children.copy"]);
    assert_unseen(&world, &engine, TOKEN);
}

#[test]
fn a_secrets_value_shows_nowhere_when_the_server_echoes_another_child_or_a_template_fails_on_it() {
    let world = World::new();
    store_token(&world, TOKEN);
    let env = r#"name: main, env: [{name: TOKEN, value: "{{ lookups.source.data.token | b64decode }}"}],"#;
    let rule = [&edit(&edit(JOB, "    update: recreate\n", ""), "name: main,", env), SOURCE].concat();
    world.widget_rule(&rule);
    let engine = world.engine().args("--log-level debug").start();
    world.widget("a", "");
    world.ready("widget/a");
    world.widget("a", "image: changed");
    world.stalled("widget/a", "Invalid", &["children.task"]);
    world.warned("widget/a", "Invalid", &["children.task"]);
    assert_unseen(&world, &engine, TOKEN);

    world.widget_rule(&edit(&rule, "b64decode", "b64decode | int"));
    world.stalled("widget/a", "RenderFailed", &["children.task"]);
    world.warned("widget/a", "RenderFailed", &["children.task"]);
    assert_unseen(&world, &engine, TOKEN);
}

#[test]
fn a_changed_secret_wakes_the_parent_that_reads_it() {
    let world = World::new();
    store_token(&world, "first");
    world.widget_rule(&[&edit(CONFIG, "spec.text", "lookups.source.data.token | b64decode | length"), SOURCE].concat());
    let _engine = world.run();
    world.widget("a", "");
    world.wait("configmap/a", "/data/text", "5");
    store_token(&world, "second");
    world.wait("configmap/a", "/data/text", "6");
}
