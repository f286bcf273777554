//! Ordered deletion and patches, while requests fail and the engine dies. The test is the children's slow controller.

use std::collections::BTreeMap;
use std::time::Duration;

use http::Method;
use rustix::process::Signal;

use super::dice::Dice;
use super::objects::{is_deleting, name, parent_of};
use crate::harness::*;

const RULE: &str = r#"
crd: {spec: {chain: boolean, leaf: boolean, text: string, targets: "[]string"}}
finalize: {ordered: true}
children:
  leaf:
    if: spec.leaf
    template: {apiVersion: v1, kind: Secret, metadata: {name: "{{ metadata.name }}-leaf"}}
  base:
    if: spec.chain
    template: {apiVersion: v1, kind: Secret, metadata: {name: "{{ metadata.name }}-0"}}
  middle:
    if: spec.chain
    after: [base]
    template: {apiVersion: v1, kind: Secret, metadata: {name: "{{ metadata.name }}-1", finalizers: [$GROUP/slow]}}
  top:
    if: spec.chain and children.middle
    template: {apiVersion: v1, kind: Secret, metadata: {name: "{{ metadata.name }}-2", finalizers: [$GROUP/slow]}}
patches:
  note:
    for: target in spec.targets
    template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "{{ target }}"}, data: {"{{ metadata.name }}": "{{ spec.text }}"}}
"#;
/// The last never exists.
const TARGETS: [&str; 3] = ["one", "two", "missing"];
const PARENTS: usize = 6;
/// Beyond the usual patience: repairs are slowed, and the garbage collector lags.
const CALMING: Duration = Duration::from_secs(180);

struct Run {
    world: World,
    dice: Dice,
    /// The spec of each parent that has not been deleted. No name is used twice.
    parents: BTreeMap<String, Value>,
    made: usize,
    /// The parents that were deleted with `--cascade=orphan`, each with the UID of its leaf.
    orphaned: BTreeMap<String, String>,
}

#[test]
fn order_holds_and_patches_come_and_go_whatever_fails() {
    let seed = std::env::var("BYLAW_SEED").unwrap_or("1".into());
    let wanted = std::env::var("BYLAW_FAULTS").map_or(100, |faults| faults.parse().unwrap());
    let controllers = vec!["garbage-collector-controller".into()];
    let world = World::alone(Options { controllers, stand_in_node: false, ..Options::default() });
    world.widget_rule(RULE);
    for target in &TARGETS[..2] {
        world.apply(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {target}}}, data: {{theirs: x}}}}"));
    }
    let proxy = world.proxy();
    let spawn = |world: &World| world.engine().through(&proxy).args("--request-timeout 2s").spawn();
    let (mut engine, mut kills) = (spawn(&world), 0);
    let mut run = Run { world, dice: Dice::new(&seed), parents: BTreeMap::new(), made: 0, orphaned: BTreeMap::new() };
    (0..PARENTS).for_each(|_| run.create());

    let mut dice = run.dice.fork();
    proxy.inject(move |call| dice.fault(call));
    while proxy.injected().len() + kills < wanted || run.made < 2 * PARENTS {
        if run.dice.one_in(20) && engine.is_running() {
            engine.signal(Signal::KILL);
            engine.exit();
            kills += 1;
        }
        run.step();
        if !engine.is_running() {
            assert!(!engine.log().contains("panicked"), "{}", engine.log());
            engine = spawn(&run.world);
        }
        std::thread::sleep(Duration::from_millis(run.dice.below(300)));
        run.assert_order();
    }
    proxy.heal();
    within(patience() + CALMING, "the cluster to be as the parents say", || {
        if !engine.is_running() {
            engine = spawn(&run.world);
        }
        run.assert_order();
        run.finish_deletions(1);
        run.answer_doubts();
        run.compare()
    });
    let deleted = run.made - run.parents.len();
    println!(
        "seed {seed}: {} faults, {kills} of them kill -9; {deleted} parents deleted",
        proxy.injected().len() + kills
    );
}

impl Run {
    fn create(&mut self) {
        let leaf = self.dice.one_in(2);
        self.made += 1;
        self.edit(format!("w{}", self.made), leaf);
    }

    fn edit(&mut self, parent: String, leaf: bool) {
        let dice = &mut self.dice;
        let targets = Vec::from_iter(TARGETS.into_iter().filter(|_| dice.one_in(2)));
        let spec =
            json!({"leaf": leaf, "chain": !dice.one_in(3), "text": format!("t{}", dice.below(9)), "targets": targets});
        self.world.widget(&parent, spec.to_string().trim_matches(['{', '}']));
        self.parents.insert(parent, spec);
    }

    fn step(&mut self) {
        let names = Vec::from_iter(self.parents.keys().cloned());
        let parent = self.dice.pick(&names).unwrap().clone();
        match self.dice.below(10) {
            0 | 1 => {
                // Without a leaf, the one owner reference passes from child to child, and not in one write.
                let leaf = self.world.find(&format!("secret/{parent}-leaf"));
                let ways = if leaf.is_some() { &["Background", "Foreground", "Orphan"][..] } else { &["Background"] };
                let way = *self.dice.pick(ways).unwrap();
                self.world.delete_with(&format!("widget/{parent}"), way);
                self.parents.remove(&parent);
                self.orphaned.extend(leaf.filter(|_| way == "Orphan").map(|leaf| (parent, uid(&leaf).into())));
                self.create();
            }
            2 => drop(self.world.patch("configmap/one", &format!("data: {{{parent}: null}}"))),
            3..=5 => self.finish_deletions(2),
            _ => self.edit(parent.clone(), self.parents[&parent]["leaf"] == true),
        }
    }

    fn finish_deletions(&mut self, one_in: u64) {
        for child in self.world.list("secret").iter().filter(|it| is_deleting(it) && self.dice.one_in(one_in)) {
            let patch = json!({"metadata": {"finalizers": null, "uid": uid(child)}});
            let path = self.world.path(&format!("secret/{}", name(child)));
            drop(self.world.send(Method::PATCH, &path, "application/merge-patch+json", &patch));
        }
    }

    /// Plays the person who is asked about a deletion that no engine saw. An orphaned parent has a leaf that tells.
    fn answer_doubts(&self) {
        let is_asked = |it: &&Value| condition(it, "Stalled")["reason"] == "FinalizeFailed";
        for parent in self.world.list("widget").iter().filter(is_asked) {
            assert!(!self.orphaned.contains_key(name(parent)), "{parent}");
            let patch = json!({"metadata": {"annotations": {"bylaw.dev/cascade": "delete"}}});
            let path = self.world.path(&format!("widget/{}", name(parent)));
            drop(self.world.send(Method::PATCH, &path, "application/merge-patch+json", &patch));
        }
    }

    /// While a link of a chain is there, the one below it is not deleted. One list is one moment.
    fn assert_order(&self) {
        let children = self.world.list("secret");
        for (child, below) in children.iter().flat_map(|it| [("-1", "-0"), ("-2", "-1")].map(|link| (it, link))) {
            let Some(below) = name(child).strip_suffix(below.0).map(|parent| format!("{parent}{}", below.1)) else {
                continue;
            };
            let is_intact = children.iter().any(|it| name(it) == below && !is_deleting(it));
            assert!(is_intact, "{below} was deleted before {child}");
        }
        for (parent, leaf) in &self.orphaned {
            assert!(children.iter().any(|it| uid(it) == leaf && !is_deleting(it)), "{parent} took an orphan with it");
        }
    }

    fn compare(&self) -> Result<(), String> {
        let is_accounted = |object: &str| !self.orphaned.contains_key(parent_of(object));
        let mut found = json!({"parents": Value::from_iter(self.world.list("widget").iter().map(name))});
        found["children"] = self.world.list("secret").iter().map(name).filter(|it| is_accounted(it)).collect();
        for target in self.world.list("configmap") {
            let data = target["data"].as_object().unwrap().iter().filter(|(key, _)| is_accounted(key));
            found[name(&target)] = data.map(|(key, value)| (key.clone(), value.clone())).collect();
        }
        let mut children = Vec::new();
        let mut wanted =
            json!({"parents": Vec::from_iter(self.parents.keys()), "one": {"theirs": "x"}, "two": {"theirs": "x"}});
        for (parent, spec) in &self.parents {
            let ends = [("0", "chain"), ("1", "chain"), ("2", "chain"), ("leaf", "leaf")].into_iter();
            children.extend(ends.filter(|(_, key)| spec[key] == true).map(|(end, _)| format!("{parent}-{end}")));
            for target in TARGETS[..2].iter().filter(|it| spec["targets"].as_array().unwrap().contains(&json!(it))) {
                wanted[target][parent] = spec["text"].clone();
            }
        }
        children.sort();
        wanted["children"] = children.into();
        if found == wanted { Ok(()) } else { Err(format!("wanted {wanted}\n found {found}")) }
    }
}
