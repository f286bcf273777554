//! Following Secrets' values through a rule. Where they surely reach a public place, that is an error; where
//! they only may, the place is marked, and the planner masks it.

use std::collections::{HashMap, HashSet};

use super::{Action, Find, Rule, Step, Timing, reads};
use crate::template::{Program, Read, Tree};
use crate::yaml::{Diagnostic, Diagnostics};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default)]
enum Exposure {
    #[default]
    None,
    /// An object that holds such values is read whole, so a filter may or may not pick them.
    Possible,
    Certain,
}

struct Flow<'a> {
    rule: &'a Rule,
    /// By step, for those seen so far.
    steps: Vec<Exposure>,
    /// For a var that is a plain map, by its step and key.
    fields: HashMap<(usize, &'a str), Exposure>,
    /// The lookups that find their objects by a Secret's value, and the steps that draw on those. Such an object's
    /// metadata holds that value.
    found_by_secret: HashSet<usize>,
}

/// The steps must be in dependency order.
pub(super) fn check(rule: &mut Rule, found: &mut Diagnostics) {
    let mut flow = Flow { rule, steps: Vec::new(), fields: HashMap::new(), found_by_secret: HashSet::new() };
    for (index, step) in rule.steps.iter().enumerate() {
        flow.add(index, step);
    }
    let mut refuse = |reads: Vec<&Read>, place: &str| {
        if let Some(read) = reads.into_iter().find(|read| flow.of_read(read) == Exposure::Certain) {
            let error =
                Diagnostic::error(&read.place_of(read.path.len()), format!("a Secret's data would show in {place}"));
            found.push(error.help(
                "more people can read that than the Secret, and a hash is no cover; use the Secret's name instead",
            ));
        }
    };
    for template in rule.steps.iter().filter_map(Step::template) {
        let metadata = template.get("metadata");
        let names = ["name", "namespace"].into_iter().filter_map(|key| metadata?.get(key));
        refuse(names.flat_map(Tree::reads).collect(), "a name");
    }
    for (_, chart) in rule.charts() {
        refuse(chart.release.iter().chain(&chart.namespace).flat_map(Tree::reads).collect(), "a name");
    }
    rule.status.iter().for_each(|part| refuse(part.tree.reads(), "the status"));
    for condition in &rule.conditions {
        refuse(reads::of_texts(condition), "a condition");
    }

    let is_secret = |reads: Vec<&Read>| flow.of(reads) > Exposure::None;
    let status: Vec<bool> = rule.status.iter().map(|part| is_secret(part.tree.reads())).collect();
    let conditions: Vec<_> =
        rule.conditions.iter().map(|it| (is_secret(reads::of_condition(it)), is_secret(reads::of_texts(it)))).collect();
    let (timing, is_expiry_secret) = (flow.timing(), rule.expire.iter().any(|it| is_secret(it.moment.reads())));
    let steps = flow.steps;
    rule.timing = if is_expiry_secret { Timing::Secret } else { timing };
    rule.expire.iter_mut().for_each(|expire| expire.inputs.secret = is_expiry_secret);
    for (step, exposure) in rule.steps.iter_mut().zip(steps) {
        step.inputs.secret =
            exposure > Exposure::None || (step.writes() && is_secret_kind(step)) || reads_secrets(step);
    }
    rule.status.iter_mut().zip(status).for_each(|(part, secret)| part.inputs.secret = secret);
    for (condition, secret) in rule.conditions.iter_mut().zip(conditions) {
        (condition.inputs.secret, condition.may_show_secret) = secret;
    }
}

fn is_secret_kind(step: &Step) -> bool {
    step.target().is_some_and(|target| target.kind.is_secret())
}

fn reads_secrets(step: &Step) -> bool {
    step.chart().is_some_and(|chart| chart.reads.iter().any(|read| read.target.kind.is_secret()))
}

impl<'a> Flow<'a> {
    fn add(&mut self, index: usize, step: &'a Step) {
        if let Action::Var(Tree::Map(map)) = &step.action
            && map.merge.is_none()
        {
            for (key, value) in map.entries.iter().filter_map(|(key, value)| Some((key.as_str()?, value))) {
                self.fields.insert((index, key), self.of(value.reads()));
            }
        }
        if self.is_found_by_secret(step) {
            self.found_by_secret.insert(index);
        }
        self.steps.push(self.of(reads::of_step(step)));
    }

    fn timing(&self) -> Timing {
        let asks = |program: &&Program| program.reads.iter().any(Read::is_of_clock);
        let checks = self.rule.health.0.iter().flat_map(|(_, check)| check.ready.iter().chain(&check.failed));
        let asking: Vec<_> = reads::all_programs(self.rule).chain(checks).filter(asks).collect();
        // A test gives only a yes or a no, but the wake-up shows the moment that it was asked about.
        let is_secret = |read: &Read| self.of_read(&Read { tested: false, ..read.clone() }) > Exposure::None;
        let loops_over_secret = |step: &Step| {
            let mut items = step.each().into_iter().flat_map(|each| &each.items.reads);
            items.any(is_secret) && reads::of_step(step).into_iter().any(Read::is_of_clock)
        };
        match asking.iter().flat_map(|it| &it.reads).any(is_secret) || self.rule.steps.iter().any(loops_over_secret) {
            true => Timing::Secret,
            false if asking.is_empty() && self.rule.expire.is_none() => Timing::Never,
            false => Timing::Public,
        }
    }

    fn is_found_by_secret(&self, step: &Step) -> bool {
        let Action::Lookup(lookup) = &step.action else {
            return step.inputs.steps.iter().any(|input| self.found_by_secret.contains(input));
        };
        let (Find::Name { name: query, .. } | Find::Selector { selector: query, .. }) = &lookup.find;
        let items = lookup.each.iter().flat_map(|each| &each.items.reads);
        self.of(lookup.namespace.iter().chain([query]).flat_map(Tree::reads).chain(items).collect()) > Exposure::None
    }

    fn of(&self, reads: Vec<&Read>) -> Exposure {
        reads.into_iter().map(|read| self.of_read(read)).max().unwrap_or_default()
    }

    fn of_read(&self, read: &Read) -> Exposure {
        match read.root.as_str() {
            _ if read.tested => Exposure::None,
            "generated" => Exposure::Certain,
            "parent" if self.rule.watch.kind.is_secret() => of_secret(read.key(0)),
            _ => {
                let seen = self.rule.steps.iter().zip(&self.steps).enumerate();
                let named = seen.filter(|(_, (step, _))| step.is_read_by(read));
                named.map(|(index, (step, whole))| self.of_step(read, index, step, *whole)).max().unwrap_or_default()
            }
        }
    }

    fn of_step(&self, read: &Read, index: usize, step: &Step, whole: Exposure) -> Exposure {
        let field = read.path.iter().skip(1).flatten().next().map(String::as_str);
        let is_name = read.key(1) == Some("metadata") && read.key(2) == Some("name");
        let is_written = matches!(step.action, Action::Child(_)) && field != Some("status") && !is_name;
        // A child holds whatever its template put in it.
        let copied = if is_written { whole.min(Exposure::Possible) } else { Exposure::None };
        let exposure = match &step.action {
            Action::Var(_) if read.key(0).is_none() => whole.min(Exposure::Possible),
            Action::Var(_) => match read.key(1).and_then(|key| self.fields.get(&(index, key))) {
                Some(exposure) => *exposure,
                None if whole == Exposure::Possible && field == Some("metadata") => Exposure::None,
                None => whole,
            },
            // Which of a chart's objects is read cannot be told.
            _ if step.chart().is_some() && (step.gives_secrets() || reads_secrets(step)) => Exposure::Possible,
            _ if is_secret_kind(step) => of_secret(field).max(copied),
            _ => copied,
        };
        if self.found_by_secret.contains(&index) { exposure.max(Exposure::Possible) } else { exposure }
    }
}

fn of_secret(field: Option<&str>) -> Exposure {
    match field {
        Some("data" | "stringData") => Exposure::Certain,
        Some(_) => Exposure::None,
        None => Exposure::Possible,
    }
}
