//! Which parent is planned next. A parent waits at most once, and is never planned twice at a time.
//!
//! Edits go before other events, and those before a backlog. Rules take turns, and each can always have one worker.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::cluster::delay_after;
use crate::object::{Name, Object};

const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// Of this many turns, one goes to the backlog before events, so that a busy cluster cannot starve it.
const BACKLOG_TURN: u64 = 4;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub rule: Arc<str>,
    pub parent: Name,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lane {
    Edit,
    Event,
    Backlog,
}

/// What the end of a job means for the next.
#[derive(Default)]
pub struct Done {
    pub failed: bool,
    pub again_in: Option<Duration>,
    /// The versions that its own writes made, which are no news to it.
    pub written: Vec<u64>,
}

pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
    workers: usize,
}

#[derive(Default)]
struct State {
    /// A standby's queue takes nothing.
    open: bool,
    lines: BTreeMap<Arc<str>, Line>,
    /// The rules that are served, by each name that a stamp may give them.
    names: HashMap<String, Arc<str>>,
    timers: BTreeSet<(Instant, Key)>,
    running: usize,
    turn: u64,
}

/// One rule's parents.
#[derive(Default)]
struct Line {
    entries: HashMap<Name, Entry>,
    /// A name whose entry has since moved to another lane is skipped.
    lanes: [VecDeque<Name>; 3],
    running: usize,
    last_turn: u64,
}

#[derive(Default)]
struct Entry {
    waiting: Option<Lane>,
    /// While it is being planned: what has happened since, with the version that it made.
    running: Option<Vec<(Lane, u64)>>,
    due: Option<Instant>,
    failures: u32,
    departed: Vec<Arc<Object>>,
}

impl Line {
    fn push(&mut self, parent: &Name, lane: Lane, version: u64) -> &mut Entry {
        let entry = self.entries.entry(parent.clone()).or_default();
        if let Some(news) = &mut entry.running {
            if !news.contains(&(lane, 0)) {
                news.push((lane, version));
            }
        } else if entry.waiting.is_none_or(|waiting| lane < waiting) {
            entry.waiting = Some(lane);
            self.lanes[lane as usize].push_back(parent.clone());
        }
        entry
    }

    fn has_work(&mut self, lane: Lane) -> bool {
        let names = &mut self.lanes[lane as usize];
        while names.front().is_some_and(|name| self.entries.get(name).is_none_or(|it| it.waiting != Some(lane))) {
            names.pop_front();
        }
        !names.is_empty()
    }
}

impl State {
    fn line(&mut self, rule: &str) -> Option<&mut Line> {
        self.lines.get_mut(self.names.get(rule).filter(|_| self.open)?)
    }

    fn fire(&mut self, key: &Key, lane: Lane) {
        if let Some(line) = self.line(&key.rule) {
            line.push(&key.parent, lane, 0).due = None;
        }
    }
}

impl Queue {
    pub fn new(workers: usize) -> Queue {
        Queue { state: Mutex::default(), changed: Notify::new(), workers }
    }

    pub fn open(&self) {
        self.state.lock().open = true;
    }

    /// Forgets all work. No job may be running.
    pub fn clear(&self) {
        let mut state = self.state.lock();
        state.lines.values_mut().for_each(|line| *line = Line::default());
        (state.running, state.timers) = (0, BTreeSet::new());
    }

    /// Gives out no more jobs.
    pub fn close(&self) {
        self.state.lock().open = false;
    }

    pub fn add_rule<'a>(&self, rule: &Arc<str>, names: impl Iterator<Item = &'a str>) {
        let mut state = self.state.lock();
        state.names.retain(|_, known| known != rule);
        state.names.extend(names.map(|name| (name.to_owned(), rule.clone())));
        state.lines.entry(rule.clone()).or_default();
    }

    pub fn remove_rule(&self, rule: &str) {
        let mut state = self.state.lock();
        state.names.retain(|_, known| **known != *rule);
        state.timers.retain(|(_, key)| *key.rule != *rule);
        // The line stays for its running jobs, in case the rule returns before they end.
        state.lines.get_mut(rule).into_iter().for_each(|line| line.entries.retain(|_, it| it.running.is_some()));
    }

    /// `version` is that of the write that caused this, or 0 if the parent must be planned whoever wrote.
    pub fn wake(&self, rule: &str, parent: &Name, lane: Lane, version: u64) {
        if let Some(line) = self.state.lock().line(rule) {
            line.push(parent, lane, version);
            self.changed.notify_one();
        }
    }

    /// Wakes a parent, and keeps for it the last state of a child that is gone.
    pub fn wake_bereaved(&self, rule: &str, parent: &Name, child: &Arc<Object>) {
        if let Some(line) = self.state.lock().line(rule) {
            line.push(parent, Lane::Event, 0).departed.push(child.clone());
            self.changed.notify_one();
        }
    }

    /// Gives `read` the children that have gone, and that no plan has taken yet.
    pub fn departed<T>(&self, key: &Key, read: impl FnOnce(&mut Vec<Arc<Object>>) -> T) -> T {
        match self.state.lock().lines.get_mut(&key.rule).and_then(|line| line.entries.get_mut(&key.parent)) {
            Some(entry) => read(&mut entry.departed),
            None => read(&mut Vec::new()),
        }
    }

    /// Ends every backoff, since what caused it may have passed.
    pub fn hurry(&self) {
        let state = &mut *self.state.lock();
        let has_failed = |key: &Key| state.lines[&key.rule].entries.get(&key.parent).is_some_and(|it| it.failures > 0);
        let failed: Vec<_> = state.timers.extract_if(.., |(_, key)| has_failed(key)).collect();
        failed.iter().for_each(|(_, key)| state.fire(key, Lane::Backlog));
        self.changed.notify_one();
    }

    /// Waits for a job that may start. The caller must [`Queue::finish`] it.
    pub async fn next(&self) -> Key {
        loop {
            match self.take() {
                Ok(key) => return key,
                Err(Some(due)) => drop(tokio::time::timeout_at(due, self.changed.notified()).await),
                Err(None) => self.changed.notified().await,
            }
        }
    }

    /// The error is when a timer next fires.
    fn take(&self) -> Result<Key, Option<Instant>> {
        let state = &mut *self.state.lock();
        if !state.open {
            return Err(None);
        }
        let now = Instant::now();
        while state.timers.first().is_some_and(|(due, _)| *due <= now) {
            state.timers.pop_first().into_iter().for_each(|(_, key)| state.fire(&key, Lane::Event));
        }
        let order = match state.turn % BACKLOG_TURN {
            0 => [Lane::Edit, Lane::Backlog, Lane::Event],
            _ => [Lane::Edit, Lane::Event, Lane::Backlog],
        };
        for lane in order {
            // An edit need not wait for a worker of the backlog to come free.
            let has_room = state.running < self.workers + if lane == Lane::Edit { self.workers / 4 } else { 0 };
            let lines = state.lines.iter_mut().filter(|(_, line)| has_room || line.running == 0);
            let lines = lines.filter_map(|(rule, line)| line.has_work(lane).then_some((rule, line)));
            let Some((rule, line)) = lines.min_by_key(|(_, line)| (line.running, line.last_turn)) else { continue };
            let Some(parent) = line.lanes[lane as usize].pop_front() else { continue };
            let entry = line.entries.entry(parent.clone()).or_default();
            let key = Key { rule: rule.clone(), parent };
            (entry.waiting, entry.running) = (None, Some(Vec::new()));
            entry.due.take().map(|due| state.timers.remove(&(due, key.clone())));
            (state.turn, state.running) = (state.turn + 1, state.running + 1);
            (line.last_turn, line.running) = (state.turn, line.running + 1);
            return Ok(key);
        }
        Err(state.timers.first().map(|(due, _)| *due))
    }

    pub fn finish(&self, key: Key, done: Done) {
        let state = &mut *self.state.lock();
        let Some(line) = state.lines.get_mut(&key.rule) else { return };
        let Some(entry) = line.entries.get_mut(&key.parent) else { return };
        let Some(news) = entry.running.take() else { return };
        (state.running, line.running) = (state.running - 1, line.running - 1);
        entry.failures = if done.failed { entry.failures.saturating_add(1) } else { 0 };
        let backoff = done.failed.then(|| delay_after(entry.failures, MAX_BACKOFF));
        let news = news.iter().filter(|(_, version)| *version == 0 || !done.written.contains(version));
        if let Some(lane) = news.map(|(lane, _)| *lane).min() {
            line.push(&key.parent, lane, 0);
        } else if let Some(delay) = backoff.into_iter().chain(done.again_in).min() {
            state.timers.insert((*entry.due.insert(Instant::now() + delay), key));
        } else {
            line.entries.remove(&key.parent);
            if line.entries.is_empty() && line.entries.capacity() > 256 {
                *line = Line { last_turn: line.last_turn, ..Line::default() };
            }
        }
        self.changed.notify_one();
    }

    /// The parents that wait for a worker.
    pub fn depth(&self) -> usize {
        let state = self.state.lock();
        let entries = state.lines.values().filter(|_| state.open).flat_map(|line| line.entries.values());
        entries.filter(|entry| entry.waiting.is_some()).count()
    }

    pub fn running(&self) -> usize {
        self.state.lock().running
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn queue(workers: usize) -> Queue {
        let queue = Queue::new(workers);
        queue.add_rule(&"one".into(), ["one", "old"].into_iter());
        queue.add_rule(&"two".into(), ["two"].into_iter());
        queue.open();
        queue
    }

    fn wake(queue: &Queue, rule: &str, parent: &str, lane: Lane, version: u64) {
        queue.wake(rule, &Name::new("", parent), lane, version);
    }

    fn drain(queue: &Queue) -> Vec<String> {
        let jobs = std::iter::from_fn(|| queue.take().ok().inspect(|key| queue.finish(key.clone(), Done::default())));
        jobs.map(|key| key.parent.to_string()).collect()
    }

    #[test]
    fn an_edit_overtakes_the_backlog_and_a_parent_waits_only_once() {
        let queue = queue(1);
        ["a", "b", "c", "b"].iter().for_each(|parent| wake(&queue, "one", parent, Lane::Backlog, 0));
        wake(&queue, "old", "c", Lane::Edit, 0);
        assert_eq!(drain(&queue), ["c", "a", "b"]);
    }

    #[test]
    fn a_rule_gets_a_worker_though_another_holds_them_all() {
        let queue = queue(2);
        ["a", "b", "c"].iter().for_each(|parent| wake(&queue, "one", parent, Lane::Event, 0));
        assert!(queue.take().is_ok() && queue.take().is_ok() && queue.take().is_err());
        wake(&queue, "two", "d", Lane::Backlog, 0);
        assert_eq!(drain(&queue), ["d"]);
    }

    #[test]
    fn a_running_parent_is_planned_again_for_others_writes_but_not_for_its_own() {
        let queue = queue(4);
        for (versions, again) in [(vec![7], 0), (vec![7, 8], 1)] {
            wake(&queue, "one", "a", Lane::Event, 0);
            let key = queue.take().unwrap();
            versions.iter().for_each(|version| wake(&queue, "one", "a", Lane::Event, *version));
            assert!(queue.take().is_err());
            queue.finish(key, Done { written: vec![7], ..Done::default() });
            assert_eq!(drain(&queue).len(), again);
        }
    }

    #[test]
    fn a_failing_parent_backs_off_until_it_is_hurried() {
        let queue = queue(1);
        for _ in 0..12 {
            wake(&queue, "one", "a", Lane::Event, 0);
            queue.finish(queue.take().unwrap(), Done { failed: true, ..Done::default() });
        }
        assert!(queue.take().unwrap_err().unwrap() > Instant::now() + MAX_BACKOFF / 2);
        queue.hurry();
        assert_eq!(drain(&queue), ["a"]);
    }
}
