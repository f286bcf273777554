//! The work queue. A parent waits in it at most once, and is never reconciled twice at a time.
//!
//! Edits go before other events, and those before a backlog. Rules alternate, and each can always have one worker.
//! A job whose request hangs gives its worker up to one that waits.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::deadlines::Deadlines;
use super::hung::Hung;
pub use super::job::{Cause, Done, Key, Lane, Subject};
use crate::cluster::delay_after;
use crate::object::{Name, Object};

const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// Of this many jobs, one is taken from the backlog before events, so that a busy cluster cannot starve it.
const BACKLOG_EVERY: u64 = 4;
/// A request that has taken this long counts as hanging.
const HANGS_AFTER: Duration = Duration::from_secs(2);
/// How far a lane is searched for a parent that is unlikely to hang.
const MAX_SEARCH: usize = 1000;
/// How many updates of children are kept for a job. Past that a whole plan costs less.
const MAX_UPDATES: usize = 1000;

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
    deadlines: Deadlines,
    running: usize,
    hung: Hung,
    /// How many jobs have been started.
    started: u64,
}

/// One rule's parents.
#[derive(Default)]
struct Line {
    entries: HashMap<Subject, Entry>,
    /// A subject whose entry has since moved to another lane is skipped.
    lanes: [VecDeque<Subject>; 4],
    running: usize,
    /// The queue's count of started jobs, as of this rule's latest.
    last_started: u64,
}

#[derive(Default)]
struct Entry {
    waiting: Option<Lane>,
    /// While its job runs: what has enqueued it since the job began.
    running: Option<Vec<(Lane, Cause)>>,
    due: Option<Instant>,
    failures: u32,
    /// How many of its jobs in a row have hung and failed.
    hangs: u8,
    /// Its children that were deleted, as they last were, until a reconcile takes them.
    deleted_children: Vec<Arc<Object>>,
    /// The updates of children that it waits for, if it waits for nothing else.
    updates: Option<Vec<Arc<Object>>>,
}

impl Line {
    fn push(&mut self, subject: Subject, lane: Lane, cause: Cause) -> &mut Entry {
        let entry = self.entries.entry(subject.clone()).or_default();
        if let Some(news) = &mut entry.running {
            if !news.contains(&(lane, Cause::Other)) {
                news.push((lane, cause));
            }
            return entry;
        }
        match (cause, &mut entry.updates) {
            (Cause::Update(child), updates) if entry.waiting.is_none() => *updates = Some(vec![child]),
            (Cause::Update(child), Some(updates)) if updates.len() < MAX_UPDATES => updates.push(child),
            (_, updates) => *updates = None,
        }
        if entry.waiting.is_none_or(|waiting| lane < waiting) {
            entry.waiting = Some(lane);
            self.lanes[lane as usize].push_back(subject);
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

    /// The latest subject that is in no namespace where jobs hang, or else the latest of all. Those that came with the
    /// parents that hang, or live beside them, are likely to hang too.
    fn pop_promising(&mut self, lane: Lane, hung: &Hung) -> Option<Subject> {
        let names = &mut self.lanes[lane as usize];
        let waits = |name: &Subject| self.entries.get(name).is_some_and(|entry| entry.waiting == Some(lane));
        let mut latest = names.iter().enumerate().rev().take(MAX_SEARCH);
        let apart = latest.find(|(_, name)| !hung.is_beside(name) && waits(name)).map(|(index, _)| index);
        names.remove(apart.or_else(|| names.iter().rposition(waits))?)
    }
}

impl State {
    fn line(&mut self, rule: &str) -> Option<&mut Line> {
        self.lines.get_mut(self.names.get(rule).filter(|_| self.open)?)
    }

    fn is_running(&self, key: &Key) -> bool {
        let entry = self.lines.get(&key.rule).and_then(|line| line.entries.get(&key.subject));
        entry.is_some_and(|entry| entry.running.is_some())
    }

    fn fire(&mut self, key: &Key, lane: Lane) {
        // A parent that hangs alone may have met a slow moment of the server's, and gets more chances.
        let chances = if self.hung.is_beside(&key.subject) { 1 } else { 3 };
        if let Some(line) = self.line(&key.rule) {
            let lane = match line.entries.get(&key.subject).map_or(0, |entry| entry.hangs) {
                0 => lane,
                hangs if hangs <= chances => Lane::Backlog,
                _ => Lane::Hung,
            };
            line.push(key.subject.clone(), lane, Cause::Other).due = None;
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
        (state.running, state.timers, state.hung) = Default::default();
        state.deadlines.retain(|_| false);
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
        state.deadlines.retain(|key| *key.rule != *rule);
        // The line stays for its running jobs, in case the rule returns before they end.
        state.lines.get_mut(rule).into_iter().for_each(|line| line.entries.retain(|_, it| it.running.is_some()));
    }

    /// Asks for a job, unless the rule is not served or the queue is closed.
    pub fn enqueue(&self, rule: &str, subject: impl Into<Subject>, lane: Lane, cause: Cause) {
        if let Some(line) = self.state.lock().line(rule) {
            line.push(subject.into(), lane, cause);
            self.changed.notify_one();
        }
    }

    /// Enqueues a parent, and keeps for it the last state of a child that was deleted.
    pub fn enqueue_with_deleted(&self, rule: &str, parent: Name, child: &Arc<Object>) {
        if let Some(line) = self.state.lock().line(rule) {
            line.push(parent.into(), Lane::Event, Cause::Other).deleted_children.push(child.clone());
            self.changed.notify_one();
        }
    }

    /// Gives `read` the deleted children that no reconcile has taken yet.
    pub fn deleted_children<T>(&self, key: &Key, read: impl FnOnce(&mut Vec<Arc<Object>>) -> T) -> T {
        match self.state.lock().lines.get_mut(&key.rule).and_then(|line| line.entries.get_mut(&key.subject)) {
            Some(entry) => read(&mut entry.deleted_children),
            None => read(&mut Vec::new()),
        }
    }

    /// The updates of children that a running job was enqueued for. None if it was for more than that.
    pub fn take_updates(&self, key: &Key) -> Option<Vec<Arc<Object>>> {
        self.state.lock().lines.get_mut(&key.rule)?.entries.get_mut(&key.subject)?.updates.take()
    }

    /// Ends every backoff, since what caused it may have passed.
    pub fn hurry(&self) {
        let state = &mut *self.state.lock();
        let has_failed = |key: &Key| state.lines[&key.rule].entries.get(&key.subject).is_some_and(|it| it.failures > 0);
        let failed: Vec<_> = state.timers.extract_if(.., |(_, key)| has_failed(key)).collect();
        failed.iter().for_each(|(_, key)| state.fire(key, Lane::Backlog));
        self.changed.notify_one();
    }

    /// Awaits a running job's request. None if the job must give up its worker, and so for each later request.
    /// A key that is no running job's holds no worker, and just waits.
    pub async fn unless_displaced<T>(&self, key: &Key, request: impl Future<Output = T>) -> Option<T> {
        if self.state.lock().hung.is_displaced(key) {
            return None;
        }
        let mut request = pin!(request);
        if let Ok(answer) = timeout(HANGS_AFTER, &mut request).await {
            return Some(answer);
        }
        if !self.state.lock().is_running(key) {
            return Some(request.await);
        }
        let displaced = self.state.lock().hung.hangs(key);
        self.changed.notify_one();
        tokio::select! {
            biased;
            answer = request => Some(answer),
            Ok(()) = displaced => None,
        }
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

    /// Starts the next job. If none may start, the error is when a timer next fires.
    fn take(&self) -> Result<Key, Option<Instant>> {
        let state = &mut *self.state.lock();
        if !state.open {
            return Err(None);
        }
        let now = Instant::now();
        while state.timers.first().is_some_and(|(due, _)| *due <= now) {
            state.timers.pop_first().into_iter().for_each(|(_, key)| state.fire(&key, Lane::Event));
        }
        // Many parents may share one moment, and nobody is waiting for any of them.
        while let Some(key) = state.deadlines.pop_due() {
            state.line(&key.rule).map(|line| line.push(key.subject, Lane::Backlog, Cause::Other));
        }
        // This many jobs may hang undisturbed, so that what is only slow gets done, and what is stuck gets reported.
        let spared = self.workers.div_ceil(4).min(self.workers.saturating_sub(1));
        let order = match state.started % BACKLOG_EVERY {
            0 => [Lane::Edit, Lane::Backlog, Lane::Event, Lane::Hung],
            1 if state.hung.count() < spared => [Lane::Edit, Lane::Hung, Lane::Event, Lane::Backlog],
            _ => [Lane::Edit, Lane::Event, Lane::Backlog, Lane::Hung],
        };
        // While several hang, only one turn in three goes by the order of arrival.
        let is_picky = state.hung.count() > spared / 2 && !state.started.is_multiple_of(3);
        for lane in order {
            // An edit need not wait for a worker of the backlog to come free.
            let has_room = state.running < self.workers + if lane == Lane::Edit { self.workers / 4 } else { 0 };
            let lines = state.lines.iter_mut().filter(|(_, line)| has_room || line.running == 0);
            let lines = lines.filter_map(|(rule, line)| line.has_work(lane).then_some((rule, line)));
            let Some((rule, line)) = lines.min_by_key(|(_, line)| (line.running, line.last_started)) else { continue };
            let subject = match is_picky && lane != Lane::Hung {
                true => line.pop_promising(lane, &state.hung),
                false => line.lanes[lane as usize].pop_front(),
            };
            let Some(subject) = subject else { continue };
            let entry = line.entries.entry(subject.clone()).or_default();
            let key = Key { rule: rule.clone(), subject };
            (entry.waiting, entry.running) = (None, Some(Vec::new()));
            entry.due.take().map(|due| state.timers.remove(&(due, key.clone())));
            (state.started, state.running) = (state.started + 1, state.running + 1);
            (line.last_started, line.running) = (state.started, line.running + 1);
            if lane == Lane::Hung {
                state.hung.retries(&key);
            }
            return Ok(key);
        }
        let waits = |line: &mut Line| [Lane::Edit, Lane::Event, Lane::Backlog].iter().any(|lane| line.has_work(*lane));
        if state.hung.count() > spared && state.lines.values_mut().any(waits) {
            state.hung.displace(spared);
        }
        Err(state
            .timers
            .first()
            .map(|(due, _)| *due)
            .into_iter()
            .chain(state.deadlines.sleep().map(|it| now + it))
            .min())
    }

    /// Ends a job, and requeues it for what happened meanwhile, or after the delay that it asks for.
    pub fn finish(&self, key: Key, mut done: Done) {
        let state = &mut *self.state.lock();
        done.failed |= state.hung.is_displaced(&key);
        let has_hung = state.hung.finish(&key);
        let Some(line) = state.lines.get_mut(&key.rule) else { return };
        let Some(entry) = line.entries.get_mut(&key.subject) else { return };
        let Some(mut news) = entry.running.take() else { return };
        (state.running, line.running) = (state.running - 1, line.running - 1);
        state.deadlines.set(&key, done.wake);
        entry.failures = if done.failed { entry.failures.saturating_add(1) } else { 0 };
        entry.hangs = if has_hung && done.failed { entry.hangs.saturating_add(1) } else { 0 };
        let backoff = done.failed.then(|| delay_after(entry.failures, MAX_BACKOFF));
        news.retain(|(_, cause)| !cause.is_among(&done.written));
        if let Some(lane) = news.iter().map(|(lane, _)| *lane).min() {
            news.into_iter().for_each(|(_, cause)| _ = line.push(key.subject.clone(), lane, cause));
        } else if let Some(delay) = backoff.into_iter().chain(done.requeue_after).min() {
            state.timers.insert((*entry.due.insert(Instant::now() + delay), key));
        } else {
            line.entries.remove(&key.subject);
            if line.entries.is_empty() && line.entries.capacity() > 256 {
                *line = Line { last_started: line.last_started, ..Line::default() };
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
mod tests;
