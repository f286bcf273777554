//! The engine under test, a second one that comes and goes, and their rule files.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::time::Duration;

use bylaw::sandbox::Request;
use rustix::process::Signal;

use super::dice::Dice;
use super::rule;
use crate::harness::*;

const LOADED: &str = "rule loaded";

/// Which rule the second engine runs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rival {
    /// It reads the same files.
    Twin,
    /// It has a version that differs in whether there is a Service.
    OtherVersion,
}

pub struct Engines {
    first: Engine,
    /// With its version, if that is its own.
    second: Option<(Engine, Option<u64>)>,
    pub proxy: Proxy,
    /// The version in the file.
    version: u64,
    /// The versions that a running engine has been given. Faults can keep it on any of them.
    given: BTreeSet<u64>,
    users: Vec<User>,
    /// Of the processes that have ended.
    logs: String,
}

impl Engines {
    pub fn start(world: &World) -> Engines {
        world.widget_rule(&rule::body(0));
        let proxy = world.proxy();
        let (first, users) = (spawn(world, &proxy), vec![proxy.user.clone()]);
        let mut engines =
            Engines { first, second: None, proxy, version: 0, given: [0].into(), users, logs: String::new() };
        engines.wait_until_loaded(world);
        engines
    }

    fn wait_until_loaded(&mut self, world: &World) {
        until("the engine to start", || {
            self.keep_running(world);
            self.first.logged(LOADED) > 0
        });
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn versions(&self) -> BTreeSet<u64> {
        self.given.iter().copied().chain(self.second.as_ref().and_then(|(_, version)| *version)).collect()
    }

    pub fn write_rule(&mut self, world: &World, version: u64) {
        self.version = version;
        self.given.insert(version);
        world.widget_rule(&rule::body(version));
    }

    /// Writes a version over the file in place, with a pause at some byte.
    pub fn write_rule_in_two(&mut self, world: &World, version: u64, dice: &mut Dice) {
        // An engine that starts on half a file has nothing to tell it from a whole one.
        self.write_rule(world, self.version);
        self.wait_until_loaded(world);
        let text = world.widget_rule_text(&rule::body(version));
        let byte = dice.below(text.len() as u64) as usize;
        // Most cuts leave no valid YAML, and those between lines are the ones that can do harm.
        let cut = if dice.one_in(3) { byte } else { text[..byte].rfind('\n').map_or(0, |end| end + 1) };
        let path = world.rules().join("widget.yaml");
        let mut file = File::create(&path).unwrap();
        file.write_all(&text.as_bytes()[..cut]).unwrap();
        // Some writers close the file in between, and so leave no sign that more is to come.
        let kept_open = dice.one_in(2).then_some(file);
        std::thread::sleep(Duration::from_millis(100 + dice.below(1900)));
        let mut file = kept_open.unwrap_or_else(|| File::options().append(true).open(path).unwrap());
        file.write_all(&text.as_bytes()[cut..]).unwrap();
        self.version = version;
        self.given.insert(version);
    }

    pub fn kill_and_restart(&mut self, world: &World) {
        self.first.signal(Signal::KILL);
        self.first.exit();
        self.respawn(world);
    }

    fn respawn(&mut self, world: &World) {
        self.logs += &self.first.log();
        if self.second.is_none() {
            self.given.clear();
        }
        self.write_rule(world, self.version);
        self.first = spawn(world, &self.proxy);
    }

    /// An engine that cannot start says so and ends, and its pod would be restarted. One that has started never ends.
    pub fn keep_running(&mut self, world: &World) {
        if !self.first.is_running() {
            assert_eq!(self.first.logged(LOADED), 0, "the engine stopped");
            self.respawn(world);
        }
        if let Some((second, _)) = &mut self.second {
            assert!(second.is_running(), "the second engine stopped");
        }
    }

    /// Does something that no engine sees until it is done.
    pub fn while_paused(&self, action: impl FnOnce()) {
        let all = || self.second.iter().map(|(second, _)| second).chain([&self.first]);
        all().for_each(|engine| engine.signal(Signal::STOP));
        self.proxy.cut();
        action();
        all().for_each(|engine| engine.signal(Signal::CONT));
    }

    /// The second engine reaches the API server directly.
    pub fn admit(&mut self, world: &World, rival: Rival) {
        self.write_rule(world, self.version);
        let own = (rival == Rival::OtherVersion).then_some(self.version ^ 1);
        let mut launch = world.engine();
        if let Some(version) = own {
            let file = world.folder.join("rival.yaml");
            fs::write(&file, world.widget_rule_text(&rule::body(version))).unwrap();
            launch = launch.rules(file);
        }
        let second = launch.start();
        second.wait_for_log(LOADED);
        self.users.push(second.user.clone());
        self.second = Some((second, own));
    }

    pub fn has_second(&self) -> bool {
        self.second.is_some()
    }

    pub fn dismiss_second(&mut self) {
        self.logs.extend(self.second.take().map(|(second, _)| second.log()));
    }

    /// Of all engines so far, from the audit log.
    pub fn writes(&self) -> Vec<Request> {
        self.users.iter().flat_map(User::writes).collect()
    }

    pub fn logs(&self) -> String {
        self.logs.clone() + &self.first.log()
    }
}

fn spawn(world: &World, proxy: &Proxy) -> Engine {
    world.engine().through(proxy).args("--request-timeout 2s").spawn()
}
