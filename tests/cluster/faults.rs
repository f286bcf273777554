//! The fault suite: random edits, deletions and reloads while requests fail and processes die, and nothing lost after.
//!
//! `BYLAW_FAULTS` is how many faults to inject, and `BYLAW_SEED` picks the choices. Timing still varies between runs.

use std::collections::BTreeMap;
use std::time::Duration;

use bylaw::object::digest::Digest;
use http::Method;

use crate::harness::*;

const PARENTS: u64 = 12;
/// The Widget whose ConfigMap's name is taken by someone else's object.
const BLOCKED: &str = "w0";
const COLLECTIONS: [&str; 5] = ["configmap", "configmap@$NS-far", "service", "secret", "claim"];

const RULE: &str = r#"
crd:
  spec: {text: string | default=none, items: "[]string", far: boolean}
children:
  secret:
    generate: {password: {length: 24}}
    template: {apiVersion: v1, kind: Secret, stringData: {text: "{{ spec.text }}"}}
  claim:
    template: {apiVersion: v1, kind: PersistentVolumeClaim, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
    ready: "true"
  config:
    template: {apiVersion: v1, kind: ConfigMap, data: {text: "{{ spec.text }}", keyVERSION: set}}
  item:
    for: item in spec.items
    after: [secret]
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ metadata.name }}-{{ item }}"}, data: {text: vVERSION}}
  far:
    if: spec.far
    crossNamespace: true
    template: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS-far}, data: {text: "{{ spec.text }}"}}
"#;
/// Only odd versions have it, so that a whole kind enters and leaves the rule.
const SERVICE: &str = "  service: {template: {apiVersion: v1, kind: Service, spec: {ports: [{port: 8VERSION}]}}}\n";

struct Dice {
    seed: String,
    rolls: u64,
}

impl Dice {
    fn below(&mut self, limit: u64) -> u64 {
        self.rolls += 1;
        Digest::of(&[&self.seed, &self.rolls.to_string()]) % limit
    }

    /// The fate of one request. Three in ten fail.
    fn fault(&mut self, call: &Call) -> Option<Fault> {
        Some(match self.below(40) {
            0 | 1 => Fault::Drop,
            2 | 3 => Fault::Delay(Duration::from_millis(100 + self.below(1500))),
            4 => Fault::Hang,
            5..=8 if call.is_watch() => Fault::Status(410),
            5..=8 => Fault::LoseReply,
            9 => Fault::Status(429),
            10 | 11 => Fault::Status(500),
            _ => return None,
        })
    }
}

fn key(object: &Value) -> String {
    format!("{} {}/{}", object["kind"], object["metadata"]["namespace"], object["metadata"]["name"]).replace('"', "")
}

/// The items of a list of a built-in kind do not say their kind.
fn objects(world: &World, collections: &[&str]) -> Vec<Value> {
    let typed = |collection: &&str| {
        let mut list = world.get(collection);
        let kind = json!(list["kind"].as_str().unwrap().trim_end_matches("List"));
        let mut items: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap();
        items
            .iter_mut()
            .for_each(|item| (item["kind"], item["apiVersion"]) = (kind.clone(), list["apiVersion"].clone()));
        items
    };
    collections.iter().flat_map(typed).collect()
}

/// Whether `live` has all that `wanted` says.
fn covers(live: &Value, wanted: &Value) -> bool {
    match (live, wanted) {
        (_, Value::Object(fields)) => fields.iter().all(|(name, field)| covers(&live[name], field)),
        (Value::Array(all), Value::Array(items)) => {
            all.len() == items.len() && all.iter().zip(items).all(|(live, item)| covers(live, item))
        }
        _ => live == wanted,
    }
}

struct Storm {
    engine: Engine,
    proxy: Proxy,
    world: World,
    dice: Dice,
    version: u64,
    /// The UID and password of each retained child, as first seen.
    retained: BTreeMap<String, (Value, Value)>,
    /// Other people's objects, as they left them.
    foreign: Vec<(&'static str, Value)>,
    /// The faults that the proxy does not count, by name.
    blows: BTreeMap<String, usize>,
    logs: String,
}

impl Storm {
    fn new(seed: &str) -> Storm {
        let controllers = vec!["garbage-collector-controller".into()];
        let world = World::alone(Options { controllers, stand_in_node: false, ..Options::default() });
        world.add_namespace("far");
        world.widget_rule(&RULE.replace("VERSION", "0"));
        let proxy = world.proxy();
        let engine = Storm::spawn(&world, &proxy);
        let dice = Dice { seed: seed.into(), rolls: 0 };
        let (retained, foreign, blows, logs) = Default::default();
        let mut storm = Storm { engine, proxy, world, dice, version: 0, retained, foreign, blows, logs };

        until("the engine to start", || {
            storm.keep_running();
            storm.engine.logged("rule loaded") > 0
        });
        storm.world.widget("w1", "items: [a]");
        let child = storm.world.appears("configmap/w1-a");
        let (labels, annotations) = (&child["metadata"]["labels"], &child["metadata"]["annotations"]);
        let copy = json!({"name": "copy", "labels": labels, "annotations": annotations});
        for (reference, metadata) in [("configmap/copy", copy), ("configmap/w0", json!({"name": BLOCKED}))] {
            let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
            storm.foreign.push((reference, storm.world.apply(&object.to_string())));
        }
        storm
    }

    fn spawn(world: &World, proxy: &Proxy) -> Engine {
        world.engine().through(proxy).args("--request-timeout 2s").spawn()
    }

    fn write_rule(&self) {
        let service = if self.version % 2 == 1 { SERVICE } else { "" };
        self.world.widget_rule(&format!("{RULE}{service}").replace("VERSION", &self.version.to_string()));
    }

    fn restart_engine(&mut self) {
        self.engine.signal(rustix::process::Signal::KILL);
        self.engine.exit();
        self.respawn();
    }

    fn respawn(&mut self) {
        self.logs += &self.engine.log();
        self.write_rule();
        self.engine = Storm::spawn(&self.world, &self.proxy);
    }

    /// An engine that cannot start says so and ends, and its pod would be restarted. One that has started never ends.
    fn keep_running(&mut self) {
        if !self.engine.is_running() {
            assert_eq!(self.engine.logged("rule loaded"), 0, "the engine stopped");
            self.respawn();
        }
    }

    fn count(&mut self, blow: &str) {
        *self.blows.entry(blow.into()).or_default() += 1;
    }

    fn faults(&self) -> usize {
        self.proxy.injected().len() + self.blows.values().sum::<usize>()
    }

    /// What someone does to the cluster or the rule. Its object may not be there, which is no matter.
    fn act(&mut self) {
        let name = format!("w{}", self.dice.below(PARENTS));
        let child = match self.dice.below(4) {
            0 if name != BLOCKED => format!("configmap/{name}"),
            1 => format!("configmap/{name}@$NS-far"),
            2 => format!("service/{name}"),
            _ => format!("configmap/{name}-a"),
        };
        let send = |method, reference: &str, body| {
            drop(self.world.send(method, &self.world.path(reference), "application/merge-patch+json", &body));
        };
        match self.dice.below(40) {
            0..=4 => send(Method::DELETE, &format!("widget/{name}"), Value::Null),
            5..=8 => send(Method::DELETE, &child, Value::Null),
            9..=11 => send(Method::PATCH, &child, json!({"data": {"text": "meddled"}})),
            12 | 13 => {
                self.version = self.dice.below(4);
                self.write_rule();
            }
            14 => self.world.widget_rule("children: {broken"),
            _ => {
                let items: Vec<_> = ["a", "b", "c"].into_iter().filter(|_| self.dice.below(2) == 0).collect();
                let (text, far) = (self.dice.below(1000), self.dice.below(2) == 0);
                drop(self.world.try_widget(&name, &format!("text: t{text}, items: {items:?}, far: {far}")));
            }
        }
    }

    fn rage(&mut self, faults: usize) {
        let mut dice = Dice { seed: format!("{}-proxy", self.dice.seed), rolls: 0 };
        self.proxy.inject(move |call| dice.fault(call));
        let mut restarts = (faults.min(250) / 2..).step_by(250).peekable();
        while self.faults() < faults {
            self.keep_running();
            self.act();
            match self.dice.below(40) {
                0 => {
                    self.restart_engine();
                    self.count("kill -9");
                }
                1 => {
                    self.proxy.cut();
                    self.count("Cut");
                }
                _ => {}
            }
            if restarts.next_if(|due| self.faults() >= *due).is_some() {
                self.world.sandbox.restart_api_server().unwrap();
                self.count("API server restart");
            }
            self.assert_nothing_lost();
            std::thread::sleep(Duration::from_millis(self.dice.below(200)));
        }
        self.proxy.heal();
    }

    /// Waits until the cluster is as this version of the rule says, and returns how many children that makes.
    fn settle(&mut self, version: u64) -> usize {
        self.version = version;
        self.write_rule();
        after_collection("the cluster to equal what render says", || {
            self.keep_running();
            self.assert_nothing_lost();
            self.compare_with_render()
        })
    }

    fn assert_nothing_lost(&mut self) {
        let mut now = BTreeMap::new();
        for object in objects(&self.world, &["secret", "claim"]) {
            assert!(object["metadata"]["deletionTimestamp"].is_null(), "{} is being deleted", key(&object));
            now.insert(key(&object), (json!(uid(&object)), object["data"]["password"].clone()));
        }
        for (name, first) in &self.retained {
            assert_eq!(now.get(name), Some(first), "{name} did not stay as it was");
        }
        self.retained = now;
    }

    /// The error lists how the cluster differs from what `bylaw render` says of the live parents.
    fn compare_with_render(&self) -> Result<usize, String> {
        let (parents, live) = (self.world.list("widget"), objects(&self.world, &COLLECTIONS));
        let is_settled = |parent: &&Value| {
            let (status, metadata) = (&parent["status"], &parent["metadata"]);
            let reason = if metadata["name"] == BLOCKED { "Conflict" } else { "Ready" };
            let is_current = status["observedGeneration"] == metadata["generation"];
            is_current && metadata["deletionTimestamp"].is_null() && condition(parent, "Ready")["reason"] == reason
        };
        let mut wrong: Vec<_> =
            parents.iter().filter(|it| !is_settled(it)).map(|it| format!("unsettled: {it}")).collect();

        let input: Vec<_> = parents.iter().chain(live.iter().filter(|object| object["kind"] == "Secret")).collect();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": input});
        std::fs::write(self.world.folder.join("live.json"), list.to_string()).unwrap();
        let rendered: Value =
            serde_json::from_str(&succeed(&mut self.world.bylaw("render live.json -o json"))).unwrap();
        let rendered = rendered["items"].as_array().unwrap();

        let mut live: BTreeMap<_, _> = live.iter().map(|object| (key(object), object)).collect();
        let is_foreign = |name: &String| self.foreign.iter().any(|(_, object)| key(object) == *name);
        for wanted in rendered.iter().filter(|wanted| !is_foreign(&key(wanted))) {
            match live.remove(&key(wanted)) {
                Some(object) if covers(object, wanted) && object["data"] == wanted["data"] => {}
                other => wrong.push(format!("wanted {wanted}, found {}", other.unwrap_or(&Value::Null))),
            }
        }
        live.retain(|name, _| !is_foreign(name) && !self.retained.contains_key(name));
        wrong.extend(live.values().map(|object| format!("left over: {object}")));
        if wrong.is_empty() { Ok(rendered.len()) } else { Err(wrong.join("\n")) }
    }
}

#[test]
fn nothing_is_lost_whatever_fails() {
    let seed = std::env::var("BYLAW_SEED").unwrap_or("1".into());
    let mut storm = Storm::new(&seed);
    storm.rage(std::env::var("BYLAW_FAULTS").map_or(100, |faults| faults.parse().unwrap()));

    // `render` needs a parent.
    storm.world.widget("last", "");
    // A child that a fault kept out of its parent's record is found only while its kind is in the rule.
    let children = storm.settle(storm.version | 1);
    storm.settle(0);
    for (reference, object) in &storm.foreign {
        assert_eq!(&storm.world.get(reference), object, "someone else's object was touched");
    }
    storm.logs += &storm.engine.log();
    assert!(!storm.logs.contains("panicked"), "{}", storm.logs);

    let mut tally = storm.blows.clone();
    for (_, fault) in storm.proxy.injected() {
        let name = if let Fault::Delay(_) = fault { "Delay".into() } else { format!("{fault:?}") };
        *tally.entry(name).or_default() += 1;
    }
    let (faults, retained) = (storm.faults(), storm.retained.len());
    println!(
        "seed {seed}: {faults} faults {tally:?}; {children} children as rendered, {retained} retained ones unchanged"
    );
}
