//! The course of a run: rounds of faults, a check after every step, and the calm after.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use bylaw::sandbox::EtcdSnapshot;

use super::admission::{Admission, Neighbour};
use super::backup::{self, Extent};
use super::deletions::History;
use super::dice::Dice;
use super::engines::{Engines, Rival};
use super::ledger::Ledger;
use super::objects::{self, BLOCKED, FOREIGN, Objects, PARENTS, name, reference, remove, tier};
use super::{edits, rendered, rule};
use crate::harness::*;

/// The everyday steps that follow each event.
const STEPS: usize = 6;
/// Beyond the usual patience: a contested parent takes minutes to calm down, and the garbage collector lags.
const CALMING: Duration = Duration::from_secs(180);

/// What happens seldom, and in every round.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    /// It comes the first time, and goes the second.
    Admission(Neighbour),
    /// Likewise.
    Second(Rival),
    /// A snapshot the first time, and its restore the second.
    Etcd,
    Backup(Extent),
    CutFile,
    ApiServerRestart,
}

const ROUND: [(Event, usize); 8] = [
    (Event::Admission(Neighbour::Freeze), 2),
    (Event::Admission(Neighbour::Webhook), 2),
    (Event::Second(Rival::Twin), 2),
    (Event::Etcd, 2),
    (Event::Backup(Extent::Children), 1),
    (Event::Backup(Extent::Family), 1),
    (Event::CutFile, 4),
    (Event::ApiServerRestart, 1),
];

/// Whether `BYLAW_WITHOUT` names a part of this, as one does to find the cause of a failure.
fn is_left_out(fault: &str) -> bool {
    std::env::var("BYLAW_WITHOUT")
        .is_ok_and(|names| names.split(',').any(|name| !name.is_empty() && fault.contains(name)))
}

pub struct Storm {
    engines: Engines,
    admission: Admission,
    world: World,
    dice: Dice,
    ledger: Ledger,
    history: History,
    /// As last seen.
    parents: Vec<Value>,
    children: Objects,
    /// Other people's objects, as they left them.
    foreign: [Value; 2],
    snapshot: Option<(EtcdSnapshot, Ledger)>,
    /// The faults that the proxy does not count, by name.
    blows: BTreeMap<String, usize>,
    began: Instant,
}

impl Storm {
    pub fn new(seed: &str) -> Storm {
        let controllers = vec!["garbage-collector-controller".into()];
        let world = World::alone(Options { controllers, stand_in_node: false, ..Options::default() });
        world.add_namespace("far");
        let (admission, engines) = (Admission::new(&world), Engines::start(&world));
        world.widget("w1", "items: [a]");
        let child = &world.appears("configmap/w1-a")["metadata"];
        let copy = json!({"name": "copy", "labels": child["labels"], "annotations": child["annotations"]});
        let foreign = [json!({"name": BLOCKED}), copy].map(|metadata| {
            world.apply(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string())
        });
        (2..PARENTS / 2).for_each(|number| drop(world.widget(&format!("w{number}"), "items: [b], far: true")));

        let (dice, began) = (Dice::new(seed), Instant::now());
        let (ledger, history, parents, children, snapshot, blows) = Default::default();
        let mut storm = Storm {
            engines,
            admission,
            world,
            dice,
            ledger,
            history,
            parents,
            children,
            foreign,
            snapshot,
            blows,
            began,
        };
        storm.look();
        storm
    }

    /// Plays whole rounds until there have been this many faults.
    pub fn rage(&mut self, faults: usize) {
        let mut dice = self.dice.fork();
        self.engines.proxy.inject(move |call| dice.fault(call));
        while self.faults() < faults {
            let mut round: Vec<_> = ROUND.iter().flat_map(|&(event, times)| vec![event; times]).collect();
            self.dice.shuffle(&mut round);
            self.play(&round);
            self.history.judge(&self.engines.writes());
        }
        // A fight slows the engine down for minutes, which would spare it whatever came after.
        self.play(&[Event::Second(Rival::OtherVersion); 2]);
        self.engines.proxy.heal();
        // A restored etcd can have brought them back.
        [Neighbour::Freeze, Neighbour::Webhook].into_iter().for_each(|neighbour| neighbour.dismiss(&self.world));
        self.tell("the faults end");
    }

    fn play(&mut self, events: &[Event]) {
        for (index, &event) in events.iter().enumerate() {
            if !is_left_out(&format!("{event:?}")) {
                self.happen(event, events[..index].contains(&event));
            }
            self.look();
            self.provoke();
            for _ in 0..STEPS {
                self.step();
                self.look();
                std::thread::sleep(Duration::from_millis(self.dice.below(200)));
            }
        }
    }

    fn happen(&mut self, event: Event, is_repeat: bool) {
        let (world, mut dice) = (&self.world, self.dice.fork());
        let blow = match event {
            Event::Admission(neighbour) if is_repeat => {
                neighbour.dismiss(world);
                return self.tell(&format!("the {neighbour:?} goes"));
            }
            Event::Admission(neighbour) => {
                self.admission.admit(world, neighbour);
                format!("{neighbour:?}")
            }
            Event::Second(_) if is_repeat => {
                self.engines.dismiss_second();
                return self.tell("the second engine goes");
            }
            Event::Second(rival) => {
                self.engines.admit(world, rival);
                format!("Second engine ({rival:?})")
            }
            Event::Etcd => {
                let Some((snapshot, ledger)) = self.snapshot.take() else {
                    // All that the ledger knows was seen before the snapshot, and only this thread takes any of it away.
                    self.snapshot = Some((world.sandbox.snapshot_etcd().unwrap(), self.ledger.clone()));
                    return self.tell("a snapshot of etcd");
                };
                world.sandbox.restore_etcd(&snapshot).unwrap();
                self.ledger = ledger;
                "Restored etcd".into()
            }
            Event::Backup(extent) => {
                let Some(parent) = dice.pick(&self.parents) else { return };
                self.tell(&format!("a backup of {}", name(parent)));
                self.engines.while_paused(|| backup::restore(world, parent, extent, &mut self.ledger));
                "Restored backup".into()
            }
            Event::CutFile => {
                let version = if dice.one_in(2) { dice.below(rule::VERSIONS) } else { self.engines.version() };
                self.engines.write_rule_in_two(world, version, &mut dice);
                "Cut file".into()
            }
            Event::ApiServerRestart => {
                world.sandbox.restart_api_server().unwrap();
                "API server restart".into()
            }
        };
        self.tell(&blow);
        self.count(&blow);
    }

    /// What someone does to the cluster or the rule. Its object may have gone, which is no matter.
    fn step(&mut self) {
        let (world, dice) = (&self.world, &mut self.dice.fork());
        let children: Vec<_> = self.children.values().collect();
        match (dice.below(40), dice.pick(&children)) {
            // One engine can release a parent while the other still creates its child, which then stays.
            (0..=2, _) if !self.engines.has_second() => edits::delete_parent(world, dice),
            (3..=5, Some(child)) if !["secret", "claim"].contains(&&*objects::kind(child)) => {
                remove(world, &reference(child))
            }
            (6..=10, Some(&child)) => self.meddle(&child.clone(), dice),
            (11..=13, _) => self.engines.write_rule(world, dice.below(rule::VERSIONS)),
            (14, _) => world.widget_rule("children: {broken"),
            (15, _) => {
                self.engines.kill_and_restart(world);
                self.count("kill -9");
            }
            (16, _) => {
                self.engines.proxy.cut();
                self.count("Cut connections");
            }
            _ => edits::edit_parent(world, dice, &self.parents),
        }
    }

    /// Adds a field, and then mostly changes one of ours, whose repair must leave the first alone.
    fn meddle(&mut self, child: &Value, dice: &mut Dice) {
        if !is_left_out("Additions") && edits::add_field(&self.world, dice, child, &mut self.ledger) {
            self.count("Added field");
        }
        if !is_left_out("Changes") && !dice.one_in(4) && edits::change_field(&self.world, dice, child) {
            self.count("Changed field");
        }
    }

    /// Most neighbours do harm only when the engine has something to write, and most of all to what it may replace.
    fn provoke(&mut self) {
        let mut dice = self.dice.fork();
        let replaceable: Vec<_> = self.children.values().filter(|child| tier(child).is_some()).cloned().collect();
        dice.pick(&replaceable).into_iter().for_each(|child| self.meddle(child, &mut dice));
    }

    /// Reads the cluster, and fails if something is lost.
    fn look(&mut self) {
        self.engines.keep_running(&self.world);
        (self.parents, self.children) = (objects::parents(&self.world), objects::children(&self.world));
        self.history.note(self.engines.versions(), &self.parents, &self.children);
        self.ledger.check(&self.children);
    }

    /// Waits until the cluster is as the last version of the rule says, and returns how many children that makes.
    pub fn recover(&mut self) -> usize {
        // `render` needs a parent.
        self.world.widget("last", "");
        self.engines.write_rule(&self.world, self.engines.version());
        self.settle(Storm::cure_stalled_replacements)
    }

    /// An engine that has lost its record of a child cannot know that the rendering changed, and so must not replace
    /// it. The parent stalls, and someone deletes the child.
    fn cure_stalled_replacements(&self) {
        let is_outdated = |child: &&Value| {
            objects::parent(child, &self.parents).zip(tier(child)).is_some_and(|(parent, tier)| {
                let stalled = condition(parent, "Stalled");
                let says_so =
                    stalled["message"].as_str().is_some_and(|message| message.contains("not known to have changed"));
                parent["spec"]["tier"] != tier && stalled["status"] == "True" && says_so
            })
        };
        for child in self.children.values().filter(is_outdated).map(reference) {
            self.tell(&format!("{child} is replaced by hand"));
            remove(&self.world, &child);
        }
    }

    /// With no fault and no help, the engine must replace each immutable child, and prune a kind.
    pub fn change_everything(&mut self) {
        self.engines.write_rule(&self.world, if self.engines.version() == 0 { 2 } else { 0 });
        for parent in &self.parents {
            self.world.patch(&reference(parent), "spec: {tier: final}");
        }
        self.settle(|_| {});
    }

    fn settle(&mut self, help: fn(&Storm)) -> usize {
        let mut told = Instant::now();
        let children = within(patience() + CALMING, "the cluster to equal what render says", || {
            self.look();
            help(self);
            rendered::compare(&self.world, &self.parents, &self.children, &self.ledger).inspect_err(|wrong| {
                if told.elapsed() > Duration::from_secs(30) {
                    told = Instant::now();
                    self.tell(&format!("{} differences, such as: {:.700}", wrong.lines().count(), wrong));
                }
            })
        });
        self.tell("settled");
        self.history.judge(&self.engines.writes());
        children
    }

    pub fn assert_no_harm(&self) {
        for (reference, object) in FOREIGN.iter().zip(&self.foreign) {
            assert_eq!(&self.world.get(reference), object, "someone else's object was touched");
        }
        let logs = self.engines.logs();
        assert!(!logs.contains("panicked"), "{logs}");
    }

    /// A failing test shows these lines, whose times match the audit log's and the engine's.
    fn tell(&self, news: &str) {
        println!("{:.3} ({:.0?}) {news}", k8s_openapi::jiff::Timestamp::now(), self.began.elapsed());
    }

    fn count(&mut self, blow: &str) {
        *self.blows.entry(blow.into()).or_default() += 1;
    }

    fn faults(&self) -> usize {
        self.engines.proxy.injected().len() + self.blows.values().sum::<usize>()
    }

    pub fn summary(&self) -> String {
        let mut tally = self.blows.clone();
        for (_, fault) in self.engines.proxy.injected() {
            let name = if let Fault::Delay(_) = fault { "Delay".into() } else { format!("{fault:?}") };
            *tally.entry(name).or_default() += 1;
        }
        let deletions = self.history.judge(&self.engines.writes());
        format!("{}; {deletions} deletions, all wanted; {} faults {tally:?}", self.ledger.summary(), self.faults())
    }
}
